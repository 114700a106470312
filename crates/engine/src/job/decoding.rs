//! What a job says about its messages' values, whichever broker they come from.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use frazil_codec::{Change, Fault, canal_changes, debezium_changes};
use frazil_columns::{MAX_COLUMNS, Projection};
use frazil_schema::protobuf::Descriptor;
use frazil_schema::pulsar::Overrides;
use frazil_schema::{ByteOrder, Field, JsonDialect, MessageType, Record, Schema, Type, Wire};

use super::block::Block;
use super::registry::RegistryOptions;
use super::schema_block::{self, Nulls};
use super::syntax::Parsed;
use super::types::parse_type;
use super::units::parse_count;

/// SeaTunnel has these too.
const UNSUPPORTED_FORMATS: [&str; 5] =
    ["ogg_json", "maxwell_json", "compatible_kafka_connect_json", "compatible_debezium_json", "native"];

#[derive(Debug, Clone)]
pub struct Decoding {
    pub types: Overrides,
    pub format: Option<PayloadFormat>,
    /// What `schema` and `format` declare. Where they leave the layout open there are several, the likeliest first.
    pub(crate) layouts: Vec<MessageType>,
    pub projection: Projection,
    pub registry: RegistryOptions,
    pub(crate) max_inferred_columns: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PayloadFormat {
    Json,
    Text,
    Avro,
    Protobuf,
    CanalJson,
    DebeziumJson,
}

impl Default for Decoding {
    fn default() -> Self {
        let (types, projection, registry) = Default::default();
        Self { types, format: None, layouts: Vec::new(), projection, registry, max_inferred_columns: MAX_COLUMNS }
    }
}

impl Decoding {
    /// Whether the job says what the values are, in place of their schemas.
    pub(crate) fn is_declared(&self) -> bool {
        self.types.value.is_some() || !self.layouts.is_empty()
    }

    /// Whether each message is an event that holds changes to rows.
    pub(crate) fn has_changes(&self) -> bool {
        matches!(self.format, Some(PayloadFormat::CanalJson | PayloadFormat::DebeziumJson))
    }

    pub(crate) fn is_debezium(&self) -> bool {
        self.format == Some(PayloadFormat::DebeziumJson)
    }

    pub(crate) fn changes(&self, event: &[u8]) -> Result<Vec<Change>, Fault> {
        if self.is_debezium() { debezium_changes(event) } else { canal_changes(event) }
    }

    pub(super) fn read(source: &Block, job_folder: &Path, warnings: &mut Vec<String>) -> Parsed<Self> {
        use PayloadFormat::{Avro, CanalJson, DebeziumJson, Json, Protobuf, Text};
        source.at_most_one_of(&["value.type", "schema"])?;
        source.at_most_one_of(&["value.type", "format"])?;
        source.optional("format", |word| match UNSUPPORTED_FORMATS.contains(&&*word.to_lowercase()) {
            true => Err(format!("{word} is not supported; without a format, JSON is stored as it is")),
            false => Ok(()),
        })?;
        let format = source.choice(
            "format",
            &[
                ("json", Json),
                ("text", Text),
                ("avro", Avro),
                ("protobuf", Protobuf),
                ("canal_json", CanalJson),
                ("debezium_json", DebeziumJson),
            ],
        )?;
        // Each message shows by itself whether it has its schema.
        source.flag("debezium_record_include_schema")?;
        for (key, needed, word) in [
            ("field_delimiter", Text, "text"),
            ("avro_row_nullable", Avro, "avro"),
            ("protobuf_schema", Protobuf, "protobuf"),
        ] {
            if source.member(key).is_some() && format != Some(needed) {
                warnings.push(format!("{key} has no effect unless format is {word}"));
            }
        }
        if format == Some(Protobuf) && source.member("schema").is_some() {
            warnings.push("schema has no effect when format is protobuf; to choose fields, use columns".to_owned());
        }
        let [kept, excluded] =
            ["columns", "exclude-columns"].map(|key| source.list(key, |path| Ok::<_, String>(path.to_owned())));
        let projection =
            projection_of(kept?, excluded?.unwrap_or_default()).map_err(|why| source.mistake("columns", why))?;
        Ok(Self {
            types: read_types(source, job_folder)?,
            format,
            layouts: read_layouts(source, format.unwrap_or(Json))?,
            projection,
            registry: RegistryOptions::read(source, job_folder)?,
            max_inferred_columns: source
                .optional("max-inferred-columns", parse_count(MAX_COLUMNS))?
                .unwrap_or(MAX_COLUMNS),
        })
    }
}

/// With both, each exclusion must lie inside a field that is kept.
pub fn projection_of(kept: Option<Vec<String>>, excluded: Vec<String>) -> Result<Projection, String> {
    let is_inside = |path: &str, outer: &String| path.strip_prefix(outer).is_some_and(|rest| rest.starts_with('.'));
    match &kept {
        Some(kept) if kept.is_empty() => Err("it names no field".to_owned()),
        Some(kept)
            if let Some(path) = excluded.iter().find(|path| !kept.iter().any(|outer| is_inside(path, outer))) =>
        {
            Err(format!(
                "beside it, exclude-columns can only name fields inside those that it keeps, and {path:?} is not one"
            ))
        }
        _ => Ok(Projection { kept, excluded }),
    }
}

fn read_types(source: &Block, job_folder: &Path) -> Parsed<Overrides> {
    let folder = source.optional("schema.directory", |text| match job_folder.join(text) {
        folder if folder.is_dir() => Ok(folder),
        folder => Err(format!("{} is not a folder", folder.display())),
    })?;
    let folder = folder.as_deref().unwrap_or(job_folder);
    Ok(Overrides {
        key: source.optional("key.type", |text| parse_type(text, folder))?,
        value: source.optional("value.type", |text| parse_type(text, folder))?,
        integers: if source.flag("little-endian")? == Some(true) {
            ByteOrder::LittleEndian
        } else {
            ByteOrder::BigEndian
        },
    })
}

fn read_layouts(source: &Block, format: PayloadFormat) -> Parsed<Vec<MessageType>> {
    let read = |nulls| schema_block::read(source, nulls);
    Ok(match (format, read(Nulls::AsDeclared)?) {
        (PayloadFormat::Text, Some(schema)) => {
            let delimiter = source.optional("field_delimiter", parse_delimiter)?.unwrap_or_else(|| ",".to_owned());
            vec![MessageType { schema, wire: Wire::Delimited(Some(delimiter)) }]
        }
        (PayloadFormat::Text, None) => {
            let mut schema = Schema::of(Type::Null);
            schema.root = Type::Record(schema.add_record(Record::new("Row", vec![Field::new("content", Type::TEXT)])));
            vec![MessageType { schema, wire: Wire::Delimited(None) }]
        }
        (PayloadFormat::Protobuf, _) => Vec::from_iter(read_protobuf(source)?),
        (_, None) => Vec::new(),
        (PayloadFormat::Json | PayloadFormat::CanalJson | PayloadFormat::DebeziumJson, Some(schema)) => {
            vec![MessageType::json(schema, JsonDialect::Lenient)]
        }
        // SeaTunnel makes every value a union with null, and its earlier releases none.
        (PayloadFormat::Avro, Some(_)) => {
            let nulls =
                if source.flag("avro_row_nullable")? == Some(true) { Nulls::Everywhere } else { Nulls::ExceptRows };
            [read(nulls)?, read(Nulls::Nowhere)?].into_iter().flatten().map(MessageType::avro).collect()
        }
    })
}

/// None leaves it to the schemas that the messages name.
fn read_protobuf(source: &Block) -> Parsed<Option<MessageType>> {
    const FILE: &str = "the text";
    let name = source.optional("protobuf_message_name", |name| Ok::<_, String>(name.trim().to_owned()))?;
    source.optional("protobuf_schema", |text| {
        let files = Arc::new(BTreeMap::from([(FILE.to_owned(), text.to_owned())]));
        let schema = Descriptor::compile(files, FILE, name.as_deref()).and_then(|descriptor| descriptor.parse());
        schema
            .map(MessageType::protobuf)
            .map_err(|error| error.to_string().replace("as protobuf:Name", "in protobuf_message_name"))
    })
}

/// SeaTunnel takes it as a regular expression, so its users write `\|` and `\t`.
fn parse_delimiter(text: &str) -> Result<String, &'static str> {
    let (mut letters, mut delimiter) = (text.chars(), String::new());
    while let Some(letter) = letters.next() {
        delimiter.push(match (letter == '\\').then(|| letters.next()).flatten() {
            None => letter,
            Some('t') => '\t',
            Some('n') => '\n',
            Some(form @ ('u' | 'x')) => {
                let digits: String = letters.by_ref().take(if form == 'u' { 4 } else { 2 }).collect();
                u32::from_str_radix(&digits, 16).ok().and_then(char::from_u32).ok_or("its escape is no character")?
            }
            Some(other) if other.is_alphanumeric() => return Err("it is plain text, and not a regular expression"),
            Some(other) => other,
        });
    }
    if delimiter.is_empty() { Err("it is empty") } else { Ok(delimiter) }
}
