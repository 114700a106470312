//! A schema that is kept outside the broker, with all that is needed to read and write by it.
//!
//! A broker has only a placeholder for it: a schema of type EXTERNAL without a definition. Whoever has asked the
//! registry fills one of these in as the definition, and from there on it is used like any other schema.

use serde::{Deserialize, Serialize};

use crate::protobuf::ProtoFile;
use crate::pulsar::{SchemaInfo, SchemaType};
use crate::{MessageType, SchemaError, Wire, avro, connect, json_schema};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Language {
    Avro,
    JsonSchema,
    Protobuf,
    /// What Kafka Connect's JSON converter puts in each message.
    Connect,
}

/// A schema as a registry has it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Definition {
    pub language: Language,
    pub text: String,
    /// Names and texts, each after those that it uses.
    pub imports: Vec<(String, String)>,
}

/// The bytes by which a message names its schema.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Frame {
    pub bytes: Vec<u8>,
    /// Otherwise they travel beside the payload, and only some writers repeat them in it.
    pub is_in_payload: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct External {
    pub definition: Definition,
    /// For Protobuf: the message's full name.
    pub message: Option<String>,
    pub frame: Frame,
}

impl Definition {
    pub fn new(language: Language, text: impl Into<String>) -> Self {
        Self { language, text: text.into(), imports: Vec::new() }
    }

    /// For Protobuf.
    pub fn proto_file(&self) -> Result<ProtoFile, SchemaError> {
        ProtoFile::compile(&self.text, &self.imports)
    }
}

impl External {
    /// None for any other schema, and for a placeholder.
    pub fn of(info: &SchemaInfo) -> Option<Self> {
        (info.kind == SchemaType::External).then(|| serde_json::from_slice(&info.schema).ok())?
    }

    pub fn to_info(&self) -> SchemaInfo {
        SchemaInfo::new(SchemaType::External, serde_json::to_vec(self).unwrap_or_default())
    }

    /// Of the data alone.
    pub fn bare_type(&self) -> Result<MessageType, SchemaError> {
        let Definition { language, text, imports } = &self.definition;
        match language {
            Language::Avro => avro::parse_registered(text, imports).map(MessageType::avro),
            Language::JsonSchema => json_schema::parse_registered(text, imports),
            Language::Protobuf => self
                .definition
                .proto_file()?
                .parse(self.message.as_deref().unwrap_or_default())
                .map(MessageType::protobuf),
            Language::Connect => connect::parse(text.as_bytes()),
        }
    }

    /// The nearest of Pulsar's own types.
    pub fn kind(&self) -> SchemaType {
        match self.definition.language {
            Language::Avro => SchemaType::Avro,
            Language::JsonSchema | Language::Connect => SchemaType::Json,
            Language::Protobuf => SchemaType::ProtobufNative,
        }
    }
}

impl Frame {
    /// A type that takes the payload as it is, such as bytes, keeps the frame.
    pub fn around(&self, data: MessageType) -> MessageType {
        if self.bytes.is_empty() || matches!(data.wire, Wire::Plain { .. }) {
            return data;
        }
        MessageType { schema: data.schema.clone(), wire: Wire::Framed { frame: self.clone(), data: Box::new(data) } }
    }
}

/// A pair's key and value, or else no key and the schema itself.
pub fn halves(info: &SchemaInfo) -> [Option<SchemaInfo>; 2] {
    info.halves().map_or_else(|_| [None, Some(info.clone())], |(key, value, _)| [Some(key), Some(value)])
}

/// Whether the key's and the value's schema are kept outside the broker.
pub fn placeholders(info: &SchemaInfo) -> [bool; 2] {
    halves(info).map(|half| half.is_some_and(|half| half.kind == SchemaType::External))
}

/// A placeholder for which nothing is given becomes bytes.
pub fn fill(info: &SchemaInfo, given: [Option<External>; 2]) -> SchemaInfo {
    let bytes = || SchemaInfo::new(SchemaType::Bytes, "");
    replace(info, |index| given[index].as_ref().map_or_else(bytes, External::to_info))
}

/// As a broker is to have it.
pub fn emptied(info: &SchemaInfo) -> SchemaInfo {
    replace(info, |_| placeholder())
}

pub fn placeholder() -> SchemaInfo {
    SchemaInfo::new(SchemaType::External, "")
}

fn replace(info: &SchemaInfo, by: impl Fn(usize) -> SchemaInfo) -> SchemaInfo {
    let half = |index, half: SchemaInfo| if half.kind == SchemaType::External { by(index) } else { half };
    match info.halves() {
        _ if placeholders(info) == [false; 2] => info.clone(),
        Ok((key, value, encoding)) => SchemaInfo::key_value(&half(0, key), &half(1, value), encoding),
        Err(_) => by(1),
    }
}
