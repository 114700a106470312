//! A parsed schema of any format.

use frazil_schema::pulsar::SchemaInfo;

use crate::{FieldNode, Format, Invalid, Source, avro, json, protobuf};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scrutiny {
    /// Someone offers it now: its names, defaults and keywords must be right.
    New,
    /// A broker or another registry has taken it, and messages may depend on it.
    Stored,
}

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
