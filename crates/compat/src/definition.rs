//! A parsed schema of any format, and all else that is handed on to one of the formats.

use frazil_schema::pulsar::{SchemaInfo, SchemaType};

use crate::reading::{Findings, Reading};
use crate::{FieldNode, Finding, Format, Invalid, Scrutiny, Source, avro, json, protobuf};

#[derive(Debug)]
pub struct Definition(pub(crate) Parsed);

#[derive(Debug)]
pub(crate) enum Parsed {
    Avro(Box<avro::Schema>),
    Protobuf(Box<protobuf::Schema>),
    Json(Box<json::Schema>),
}

macro_rules! each {
    ($definition:expr, $schema:ident => $call:expr) => {
        match &$definition.0 {
            Parsed::Avro($schema) => $call,
            Parsed::Protobuf($schema) => $call,
            Parsed::Json($schema) => $call,
        }
    };
}

impl Definition {
    pub fn parse(source: &Source, scrutiny: Scrutiny) -> Result<Self, Invalid> {
        if source.text.trim().is_empty() {
            return Err(Invalid::new("the schema is empty"));
        }
        Ok(Self(match source.format {
            Format::Avro => Parsed::Avro(avro::Schema::parse(source, scrutiny)?.into()),
            Format::Protobuf => Parsed::Protobuf(protobuf::Schema::parse(source, scrutiny)?.into()),
            Format::Json => Parsed::Json(json::Schema::parse(source, scrutiny)?.into()),
        }))
    }

    pub fn format(&self) -> Format {
        match self.0 {
            Parsed::Avro(_) => Format::Avro,
            Parsed::Protobuf(_) => Format::Protobuf,
            Parsed::Json(_) => Format::Json,
        }
    }

    /// As the Confluent API stores and serves it: in one layout, with imports left as names and every annotation kept.
    pub fn printed(&self) -> String {
        each!(self, schema => schema.printed())
    }

    /// As [`Self::printed`], under `normalize=true`.
    pub fn normalized(&self) -> String {
        each!(self, schema => schema.normalized())
    }

    /// Under the Confluent API's `format=`. None for a format that does not apply.
    pub fn rendered(&self, format: &str) -> Option<String> {
        match (&self.0, format) {
            (Parsed::Avro(schema), "resolved") => Some(schema.resolved()),
            (Parsed::Protobuf(schema), "serialized") => Some(schema.serialized()),
            (Parsed::Protobuf(schema), "ignore_extensions") => Some(schema.without_extensions()),
            _ => None,
        }
    }

    pub fn fields(&self) -> Vec<FieldNode> {
        each!(self, schema => schema.fields())
    }

    /// What a broker is given, with its imports inside. `message` picks one of a Protobuf file's messages.
    pub fn to_pulsar(&self, message: Option<&str>) -> Result<SchemaInfo, Invalid> {
        match &self.0 {
            Parsed::Avro(schema) => schema.to_pulsar(),
            Parsed::Protobuf(schema) => schema.to_pulsar(message),
            Parsed::Json(schema) => schema.to_pulsar(),
        }
    }
}

pub(crate) fn compare(old: &Definition, new: &Definition, reading: Reading) -> Findings {
    let (reader, writer) = reading.direction.reader_and_writer(old, new);
    match (&reader.0, &writer.0) {
        (Parsed::Avro(reader), Parsed::Avro(writer)) => reader.reads(writer, reading),
        (Parsed::Protobuf(reader), Parsed::Protobuf(writer)) => reader.reads(writer, reading),
        (Parsed::Json(reader), Parsed::Json(writer)) => reader.reads(writer, reading),
        _ => {
            let reason = format!("the format changes from {} to {}", old.format(), new.format());
            let fix = format!("keep to {}, or use a new subject", old.format());
            Findings { problems: vec![Finding::new("format-changed", "", reason).fixed_by(fix)], warnings: Vec::new() }
        }
    }
}

impl Source {
    /// The names of the imports that the text itself needs, without those that are built in.
    pub fn needs(format: Format, text: &str) -> Result<Vec<String>, Invalid> {
        match format {
            Format::Avro => avro::needs(text),
            Format::Protobuf => protobuf::needs(text),
            Format::Json => json::needs(text),
        }
    }

    /// The full names of the types that an Avro file defines, by which others may import it.
    pub fn avro_types(text: &str) -> Result<Vec<String>, Invalid> {
        avro::defines(text)
    }

    /// What a client has registered with a broker. None for a type that has no definition of its own.
    pub fn from_pulsar(info: &SchemaInfo) -> Option<Self> {
        match info.kind {
            SchemaType::Avro | SchemaType::Json | SchemaType::Protobuf => {
                Some(Self::new(Format::Avro, String::from_utf8_lossy(&info.schema)))
            }
            SchemaType::ProtobufNative => protobuf::from_pulsar(&info.schema),
            _ => None,
        }
    }
}
