//! Pulsar's schemas in the type model.

mod info;

pub use info::{SchemaInfo, SchemaType};

use crate::avro::{self, Payload};
use crate::external::External;
use crate::language::Declared;
use crate::protobuf::{self, Descriptor};
use crate::{ByteOrder, JsonDialect, KeyValueEncoding, MessageType, Schema, SchemaError, TimeUnit, Type, Wire};

pub const CHARSET: &str = "__charset";
const PARSING_INFO: &str = "__PARSING_INFO__";

pub fn message_type(info: &SchemaInfo) -> Result<MessageType, SchemaError> {
    Overrides::default().message_type(Some(info))
}

/// What a user says of a topic's messages, which counts before what its schema says.
#[derive(Debug, Clone, Default)]
pub struct Overrides {
    pub key: Option<Declared>,
    pub value: Option<Declared>,
    pub integers: ByteOrder,
}

impl Overrides {
    /// Without a schema or a declared type, the value is bytes.
    pub fn message_type(&self, info: Option<&SchemaInfo>) -> Result<MessageType, SchemaError> {
        let half = |declared: &Option<Declared>, info: Option<&SchemaInfo>| match (declared, info) {
            (Some(declared), info) => {
                let frame = info.and_then(External::of).map(|external| external.frame);
                Ok(frame.unwrap_or_default().around(declared.message.clone()))
            }
            (None, Some(info)) => single_type(info),
            (None, None) => Ok(MessageType::plain(Type::Bytes)),
        };
        let mut message = match (info, &self.key) {
            _ if self.value.as_ref().is_some_and(|value| matches!(value.message.wire, Wire::Pair { .. })) => {
                half(&self.value, None)?
            }
            (Some(pair), _) if pair.kind == SchemaType::KeyValue => {
                let (key, value, encoding) = pair.halves()?;
                let key = half(&self.key, Some(&key)).map_err(|error| error.within("key"))?;
                let value = half(&self.value, Some(&value)).map_err(|error| error.within("value"))?;
                MessageType::pair(key, value, encoding)
            }
            (_, Some(key)) => {
                MessageType::pair(key.message.clone(), half(&self.value, info)?, KeyValueEncoding::Separated)
            }
            (_, None) => half(&self.value, info)?,
        };
        message.set_integer_order(self.integers);
        Ok(message)
    }
}

fn single_type(info: &SchemaInfo) -> Result<MessageType, SchemaError> {
    let property = |name: &str| info.properties.get(name).filter(|text| !text.is_empty());
    Ok(match info.kind {
        SchemaType::Avro => MessageType::avro(avro::parse(&info.schema, Payload::Avro)?),
        SchemaType::Json => MessageType::json(avro::parse(&info.schema, Payload::Json)?, JsonDialect::Pulsar),
        SchemaType::ProtobufNative => MessageType::protobuf(protobuf::parse_pulsar_native(&info.schema)?),
        SchemaType::Protobuf => {
            MessageType::protobuf(protobuf::parse_described(&info.schema, property(PARSING_INFO).map(String::as_str))?)
        }
        SchemaType::String => MessageType {
            schema: Schema::of(Type::TEXT),
            wire: Wire::Plain { integers: ByteOrder::BigEndian, charset: property(CHARSET).cloned() },
        },
        SchemaType::External if let Some(external) = External::of(info) => external.frame.around(external.bare_type()?),
        SchemaType::KeyValue => return Err(SchemaError::new("a key/value pair cannot hold another")),
        kind => MessageType::plain(primitive_type(kind).ok_or_else(|| {
            SchemaError::new(format!("a schema of type {kind} is kept outside Pulsar; give the schema registry's URL"))
        })?),
    })
}

/// None for a type that is not primitive.
pub fn primitive_type(kind: SchemaType) -> Option<Type> {
    Some(match kind {
        SchemaType::Bytes => Type::Bytes,
        SchemaType::String => Type::TEXT,
        SchemaType::Boolean => Type::Boolean,
        SchemaType::Int8 => Type::Byte,
        SchemaType::Int16 => Type::Short,
        SchemaType::Int32 => Type::Int,
        SchemaType::Int64 => Type::Long,
        SchemaType::Float => Type::Float,
        SchemaType::Double => Type::Double,
        SchemaType::Date | SchemaType::Time | SchemaType::Timestamp => {
            Type::Timestamp { unit: TimeUnit::Millis, zoned: true }
        }
        SchemaType::Instant => Type::Timestamp { unit: TimeUnit::Nanos, zoned: true },
        SchemaType::LocalDate => Type::Date,
        SchemaType::LocalTime => Type::Time(TimeUnit::Nanos),
        SchemaType::LocalDateTime => Type::Timestamp { unit: TimeUnit::Nanos, zoned: false },
        _ => return None,
    })
}

/// The schema that says the same as a type of the type language, if Pulsar has one.
pub(crate) fn primitive_info(ty: &Type) -> Option<SchemaInfo> {
    let kind = match ty {
        Type::Bytes => SchemaType::Bytes,
        Type::String(_) | Type::Enum(_) => SchemaType::String,
        Type::Boolean => SchemaType::Boolean,
        Type::Byte => SchemaType::Int8,
        Type::Short => SchemaType::Int16,
        Type::Int => SchemaType::Int32,
        Type::Long => SchemaType::Int64,
        Type::Float => SchemaType::Float,
        Type::Double => SchemaType::Double,
        _ => return None,
    };
    Some(SchemaInfo::new(kind, ""))
}

pub fn protobuf_native_info(descriptor: &Descriptor) -> SchemaInfo {
    SchemaInfo::new(SchemaType::ProtobufNative, descriptor.to_pulsar_native())
}

pub fn protobuf_info(descriptor: &Descriptor) -> Result<SchemaInfo, SchemaError> {
    let (description, parsing_info) = protobuf::parsing_info(&descriptor.parse()?)?;
    let mut info = SchemaInfo::new(SchemaType::Protobuf, description);
    info.properties.insert(PARSING_INFO.to_owned(), parsing_info);
    Ok(info)
}
