//! What a message is decoded by: first what the job says, and then the schema that its topic has for it. No I/O.

use std::hash::{DefaultHasher, Hash, Hasher};

use frazil_codec::{Format, Scratch};
use frazil_columns::{Projection, SchemaVersion, Shape};
use frazil_pulsar::SchemaType;
use frazil_pulsar::raw::StoredSchema;
use frazil_schema::external::External;
use frazil_schema::language::Declared;
use frazil_schema::pulsar::Overrides;
use frazil_schema::{MessageType, Type, connect};

use crate::job::{Decoding, PayloadFormat};

#[derive(Debug, Clone)]
pub(crate) struct WriterSchema {
    /// For people, such as `schema version 3`.
    pub title: String,
    pub version: Lineage,
    /// For a pair whose key has a history of its own.
    pub key_version: Option<Lineage>,
    pub layouts: Layouts,
    /// The fields that the job's `schema` lists, where the message's own schema says how to read them.
    pub listed: Projection,
}

/// A schema's place among those that a table follows.
#[derive(Debug, Clone)]
pub(crate) struct Lineage {
    pub own: SchemaVersion,
    /// Once the table has followed this subject, the schema counts as older than all of its versions.
    pub yields_to: Option<String>,
}

impl Lineage {
    pub fn within(&self, table: &Shape) -> SchemaVersion {
        let senior = self.yields_to.clone().filter(|subject| table.newest_versions.contains_key(subject));
        senior.map_or_else(|| self.own.clone(), |subject| SchemaVersion { subject, number: 0 })
    }
}

impl From<SchemaVersion> for Lineage {
    fn from(own: SchemaVersion) -> Self {
        Self { own, yields_to: None }
    }
}

#[derive(Debug, Clone)]
pub(crate) enum Layouts {
    /// The first messages choose among several. Never empty.
    Known(Vec<Format>),
    /// JSON with inferred columns; or these bytes, if the first messages are no JSON objects.
    Unknown { bytes: Option<Format> },
}

impl WriterSchema {
    /// `subject` is the source's id and the topic's name.
    pub fn of(decoding: &Decoding, subject: String, stored: Option<StoredSchema>) -> Result<Self, String> {
        let title = stored.as_ref().map(|stored| format!("schema version {}", stored.version));
        Self::titled(decoding, subject, stored, title.unwrap_or_default())
    }

    /// For messages of which nothing is known until some have come.
    pub fn unknown() -> Self {
        let (title, version) = (String::new(), SchemaVersion { subject: String::new(), number: 0 });
        Self {
            title,
            version: version.into(),
            key_version: None,
            layouts: Layouts::Unknown { bytes: None },
            listed: Projection::default(),
        }
    }

    /// For the rows in Debezium's events of this schema. All of their fields are optional, so versions need no order.
    pub fn of_changes(decoding: &Decoding, subject: String, event: &External, title: String) -> Result<Self, String> {
        if event.kind() != SchemaType::Json {
            return Err(format!("format is debezium_json, and {title} is not for JSON; leave format out"));
        }
        let row = event.bare_type().and_then(connect::row_of_change).map(|message| Declared { message, info: None });
        let format = row.and_then(|row| Overrides { value: Some(row), ..decoding.types.clone() }.message_type(None));
        let format = format.and_then(Format::new).map_err(|error| format!("{title} cannot be used: {error}"))?;
        let (version, layouts) = (SchemaVersion { subject, number: 0 }, Layouts::Known(vec![format]));
        Ok(Self { title, version: version.into(), key_version: None, layouts, listed: listed_fields(decoding) })
    }

    /// `title` is that of the stored schema.
    pub fn titled(
        decoding: &Decoding,
        subject: String,
        stored: Option<StoredSchema>,
        title: String,
    ) -> Result<Self, String> {
        let is_avro = decoding.format == Some(PayloadFormat::Avro);
        let kind = stored.as_ref().map(|stored| External::of(&stored.info).map_or(stored.info.kind, |own| own.kind()));
        let (mut declared, mut listed) = (&decoding.layouts[..], Projection::default());
        // Avro that is read by any other layout than its writer's comes out as other values.
        if is_avro && kind == Some(SchemaType::Avro) {
            (declared, listed) = (&[], listed_fields(decoding));
        }
        let prepare = |value: Option<Declared>| {
            let types = Overrides { value, ..decoding.types.clone() };
            let format = types.message_type(stored.as_ref().map(|stored| &stored.info)).and_then(Format::new);
            format.map_err(|error| match &stored {
                Some(_) => format!("{title} cannot be used: {error}"),
                None => format!("the job's types cannot be used: {error}"),
            })
        };
        let formats = match declared {
            [] => vec![prepare(decoding.types.value.clone())?],
            _ => {
                let declare = |message: &MessageType| prepare(Some(Declared { message: message.clone(), info: None }));
                declared.iter().map(declare).collect::<Result<_, _>>()?
            }
        };
        let is_declared = decoding.types.value.is_some() || !declared.is_empty();
        let (title, version) = match &stored {
            Some(stored) if !is_declared || kind == Some(SchemaType::KeyValue) => {
                (title, SchemaVersion { subject, number: stored.version })
            }
            // It has no number, so each form that it is given counts as the newest when the table first meets it.
            _ => {
                let mut hasher = DefaultHasher::new();
                format!("{:?}", formats[0].schema()).hash(&mut hasher);
                let title = if is_declared { "the value's type" } else { "a value without a schema" };
                (
                    title.to_owned(),
                    SchemaVersion { subject: format!("{subject}#{:08x}", hasher.finish() as u32), number: 0 },
                )
            }
        };
        let layouts = match (decoding.format, kind) {
            _ if is_declared => Layouts::Known(formats),
            _ if decoding.has_changes() => Layouts::Unknown { bytes: None },
            (Some(PayloadFormat::Json), None | Some(SchemaType::String | SchemaType::Bytes)) => {
                Layouts::Unknown { bytes: None }
            }
            (_, None) if is_avro => {
                return Err("format is avro, but neither the job nor the topic has a schema".to_owned());
            }
            (_, None) => Layouts::Unknown { bytes: formats.into_iter().next() },
            (_, Some(_)) => Layouts::Known(formats),
        };
        Ok(Self { title, version: version.into(), key_version: None, layouts, listed })
    }
}

fn listed_fields(decoding: &Decoding) -> Projection {
    let names = decoding.layouts.first().map(field_names);
    let in_pair =
        |names: Vec<String>| names.iter().map(|name| format!("value.{name}")).chain(["key".to_owned()]).collect();
    Projection { kept: if decoding.types.key.is_some() { names.map(in_pair) } else { names }, excluded: Vec::new() }
}

fn field_names(message: &MessageType) -> Vec<String> {
    let Type::Record(id) = message.schema.root else { return Vec::new() };
    message.schema.record(id).fields.iter().map(|field| field.name.clone()).collect()
}

/// The first of those that decode the most of the sample.
pub(crate) fn best_layout(formats: Vec<Format>, sample: &[Vec<u8>]) -> Option<Format> {
    let mut scratch = Scratch::default();
    let decoded = |format: &Format| {
        sample.iter().filter(|payload| format.check(payload[..].into(), &mut scratch).is_ok()).count()
    };
    formats.into_iter().rev().max_by_key(decoded)
}
