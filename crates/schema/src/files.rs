//! Schemas that are kept in files, and found by name.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use serde_json::Value;

use crate::avro::{self, Payload};
use crate::language::Declared;
use crate::protobuf::Descriptor;
use crate::pulsar::{self, SchemaInfo, SchemaType};
use crate::{Field, MessageType, Record, Schema, SchemaError, Type, Wire};
use crate::{json_schema, language, read_deep_json, short_name, suggestion, xml};

/// A folder of schema files.
pub trait SchemaFiles: Send + Sync {
    /// None if there is no such file.
    fn read(&self, file: &str) -> Result<Option<String>, SchemaError>;

    /// The files directly in the folder.
    fn list(&self) -> Vec<String>;

    /// For people: where the files are.
    fn place(&self) -> String;
}

impl SchemaFiles for BTreeMap<String, String> {
    fn read(&self, file: &str) -> Result<Option<String>, SchemaError> {
        Ok(self.get(file).cloned())
    }

    fn list(&self) -> Vec<String> {
        self.keys().cloned().collect()
    }

    fn place(&self) -> String {
        "the given files".to_owned()
    }
}

/// The schema in a file, in the language that its extension stands for.
pub fn load(files: &Arc<dyn SchemaFiles>, file: &str) -> Result<Declared, SchemaError> {
    load_message(files, file, None)
}

/// `shop.Order` is in `shop.Order.avsc` or `Order.avsc`, in any letter case and with or without `_` and `-`. A
/// Protobuf message may also be in a file of any other name.
pub(crate) fn find(files: &Arc<dyn SchemaFiles>, name: &str, extension: &str) -> Result<Declared, SchemaError> {
    let (name, listed) = (name.strip_suffix(extension).unwrap_or(name), files.list());
    let stems = || listed.iter().filter_map(|file| Some((file.strip_suffix(extension)?, file)));
    let names = || std::iter::successors(Some(name), |name| name.split_once('.').map(|(_, rest)| rest));
    let loosely = |text: &str| text.to_lowercase().replace(['_', '-'], "");
    let declares_it = |file: &&String| {
        let text = files.read(file).ok().flatten().unwrap_or_default();
        let words: Vec<_> = text.split(|letter: char| letter.is_whitespace() || "{};".contains(letter)).collect();
        words.windows(2).any(|pair| pair == ["message", short_name(name)])
    };
    let found = (names().find_map(|name| stems().find(|(stem, _)| *stem == name)))
        .or_else(|| names().find_map(|name| stems().find(|(stem, _)| loosely(stem) == loosely(name))))
        .map(|(_, file)| file)
        .or_else(|| stems().map(|(_, file)| file).filter(|_| extension == ".proto").find(declares_it));
    match found {
        Some(file) => load_message(files, file, Some(name)),
        None => {
            let hint = suggestion(name, stems().map(|(stem, _)| stem));
            Err(SchemaError::new(format!("there is no {name}{extension} in {}{hint}", files.place())))
        }
    }
}

fn load_message(files: &Arc<dyn SchemaFiles>, file: &str, name: Option<&str>) -> Result<Declared, SchemaError> {
    let missing = || SchemaError::new(format!("there is no {file} in {}", files.place()));
    let text = files.read(file)?.ok_or_else(missing)?;
    let (stem, extension) = file.rsplit_once('.').unwrap_or((file, ""));
    let unregistered = |message| Declared { message, info: None };
    let declared = match extension.to_lowercase().as_str() {
        "avsc" => avro_file(text),
        // Its errors name their file, which may be an imported one.
        "proto" => return from_info(pulsar::protobuf_native_info(&Descriptor::compile(files.clone(), file, name)?)),
        "json" if name.is_none() => any_json_file(text, stem),
        "json" => json_schema::parse(&text, stem).map(unregistered),
        "csv" => csv_columns(&text, stem).map(unregistered),
        "xsd" => xml::parse_xsd(&text, short_name(name.unwrap_or(stem))).map(unregistered),
        _ => Err(SchemaError::new("a schema file ends in .avsc, .proto, .json, .csv or .xsd")),
    };
    declared.map_err(|error| SchemaError::new(format!("{file}: {error}")))
}

fn from_info(info: SchemaInfo) -> Result<Declared, SchemaError> {
    Ok(Declared { message: pulsar::message_type(&info)?, info: Some(info) })
}

fn avro_file(text: String) -> Result<Declared, SchemaError> {
    let message = MessageType::avro(avro::parse(text.as_bytes(), Payload::Avro)?);
    let is_registrable = !matches!(message.schema.root, Type::Union(_));
    Ok(Declared { message, info: is_registrable.then(|| SchemaInfo::new(SchemaType::Avro, text)) })
}

/// Three languages are kept in `.json` files.
fn any_json_file(text: String, stem: &str) -> Result<Declared, SchemaError> {
    match read_deep_json::<Value>(text.as_bytes())?.get("type").and_then(Value::as_str) {
        Some("record" | "enum" | "fixed") => avro_file(text),
        Some(kind) if kind == kind.to_uppercase() => from_info(SchemaInfo::from_rest_json(&text)?),
        _ => Ok(Declared { message: json_schema::parse(&text, stem)?, info: None }),
    }
}

/// One line of column names. A column is text, unless its name is followed by a colon and a type.
fn csv_columns(text: &str, name: &str) -> Result<MessageType, SchemaError> {
    let is_remark =
        |line: &str| line.starts_with('#') || line.starts_with("sep=") || !line.contains(char::is_alphanumeric);
    let [line] = text.lines().map(str::trim).filter(|line| !is_remark(line)).collect::<Vec<_>>()[..] else {
        return Err(SchemaError::new("it must hold one line of column names, and nothing else"));
    };
    let (mut depth, mut in_quotes) = (0_usize, false);
    let columns = line.split(|letter| {
        in_quotes ^= letter == '"';
        depth = (depth + usize::from(letter == '(')).saturating_sub(usize::from(letter == ')'));
        matches!(letter, ',' | ';' | '\t') && depth == 0 && !in_quotes
    });
    let mut columns: Vec<_> = columns.map(|column| column.trim().trim_matches('"').trim()).collect();
    columns.truncate(columns.iter().rposition(|column| !column.is_empty()).map_or(0, |last| last + 1));
    let (mut fields, mut names) = (Vec::new(), HashSet::new());
    for column in columns {
        let (column, ty) = match column.split_once(':') {
            Some((column, ty)) => (column.trim(), language::cell_type(ty).map_err(|error| error.within(column))?),
            None => (column, Type::TEXT),
        };
        if column.is_empty() || !names.insert(column) {
            return Err(SchemaError::new(format!("the column name {column:?} is empty or used twice")));
        }
        fields.push(Field::new(column, ty));
    }
    let mut schema = Schema::of(Type::Null);
    schema.root = Type::Record(schema.add_record(Record::new(name, fields)));
    Ok(MessageType { schema, wire: Wire::Csv })
}
