//! Protobuf descriptors, parsed into the type model and the wire details beside it.

mod built_in;
mod described;
mod descriptor;
mod encoded;
mod file;
mod indexed;
mod link;
mod source;
mod vet;
mod wire;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use base64::Engine;
pub use built_in::is_built_in;
pub(crate) use described::{parse_described, parsing_info};
pub use encoded::{EncodedFiles, json_name};
pub use file::{FileError, imports_of};
pub use indexed::{NativeFile, NativeFiles, ProtoFile};
pub use link::{Compiled, compile, without_panic};
use prost::Message;
use serde::Deserialize;
pub use source::{Descriptor, unused_messages};
pub use wire::{Encoding, FieldWire, FreeForm, MessageWire, Presence};

use self::descriptor::{EnumType, Features, FieldType, FileSet, MessageType};
use crate::model::check_length;
use crate::{Enum, Field, Record, RecordId, Schema, SchemaError, TextForm, TimeUnit, Type};

#[derive(Debug, Clone)]
pub struct ProtobufSchema {
    pub schema: Schema,
    pub root: Encoding,
    messages: Vec<MessageWire>,
}

impl ProtobufSchema {
    #[inline]
    pub fn message(&self, id: RecordId) -> &MessageWire {
        &self.messages[id.0]
    }
}

/// The schema data of a PROTOBUF_NATIVE topic.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PulsarNative {
    file_descriptor_set: String,
    pub root_message_type_name: String,
    pub root_file_descriptor_name: Option<String>,
}

impl PulsarNative {
    pub fn read(data: &[u8]) -> Result<Self, SchemaError> {
        serde_json::from_slice(data)
            .map_err(|error| SchemaError::new(format!("the PROTOBUF_NATIVE schema is malformed: {error}")))
    }

    pub fn file_set(&self) -> Result<Vec<u8>, SchemaError> {
        (base64::engine::general_purpose::STANDARD.decode(&self.file_descriptor_set))
            .map_err(|error| SchemaError::new(format!("fileDescriptorSet is not base64: {error}")))
    }
}

pub fn parse_pulsar_native(data: &[u8]) -> Result<ProtobufSchema, SchemaError> {
    let native = PulsarNative::read(data)?;
    parse(&native.file_set()?, &native.root_message_type_name)
}

/// Parses a serialized `FileDescriptorSet`, whose files may stand in any order.
pub fn parse(file_set: &[u8], root_message: &str) -> Result<ProtobufSchema, SchemaError> {
    let set = FileSet::decode(file_set)
        .map_err(|error| SchemaError::new(format!("the descriptor set is malformed: {error}")))?;
    let mut parser = Parser::default();
    for file in &set.files {
        let mut features = file.options.as_ref().and_then(|options| options.features).unwrap_or_default();
        if file.syntax == "proto3" {
            features.field_presence = Some(descriptor::PRESENCE_IMPLICIT);
        }
        parser.declare(&file.package, &file.messages, &file.enums, features)?;
    }

    let root = parser.message_encoding(root_message.trim_start_matches('.'))?;
    // A work list and not recursion: a long chain of messages must not exhaust the stack.
    let (mut records, mut messages) = (Vec::new(), Vec::new());
    while let Some(name) = parser.reached.get(records.len()).cloned() {
        let (record, wire) = parser.parse_message(&name).map_err(|error| error.within(&name))?;
        records.push(record);
        messages.push(wire);
    }
    Ok(ProtobufSchema { schema: Schema { records, ..Schema::of(type_of(&root)) }, root, messages })
}

#[derive(Default)]
struct Parser<'a> {
    /// Each message by its full name, with its file's features.
    declared: HashMap<String, (&'a MessageType, Features)>,
    enums: HashMap<String, Arc<Enum>>,
    /// The messages that the root leads to, in the order of their ids.
    reached: Vec<String>,
    ids: HashMap<String, RecordId>,
}

impl<'a> Parser<'a> {
    fn declare(
        &mut self,
        scope: &str,
        messages: &'a [MessageType],
        enums: &[EnumType],
        features: Features,
    ) -> Result<(), SchemaError> {
        for declared in enums {
            let name = check_length(scoped(scope, &declared.name))?;
            let mut symbols: Vec<_> = declared.values.iter().map(|value| (value.number, value.name.clone())).collect();
            // Of several names for one number, the first declared counts.
            symbols.sort_by_key(|(number, _)| *number);
            symbols.dedup_by_key(|(number, _)| *number);
            self.enums.insert(name.clone(), Arc::new(Enum { name, symbols, ..Enum::default() }));
        }
        for message in messages {
            let name = check_length(scoped(scope, &message.name))?;
            self.declare(&name, &message.messages, &message.enums, features)?;
            self.declared.insert(name, (message, features));
        }
        Ok(())
    }

    /// Compilers write full names, but a descriptor may also name a type relative to where it is used.
    fn resolve(&self, type_name: &str, mut scope: &str) -> String {
        if let Some(full) = type_name.strip_prefix('.') {
            return full.to_owned();
        }
        loop {
            let name = scoped(scope, type_name);
            if scope.is_empty() || self.declared.contains_key(&name) || self.enums.contains_key(&name) {
                return name;
            }
            scope = scope.rsplit_once('.').map_or("", |(outer, _)| outer);
        }
    }

    fn message_encoding(&mut self, name: &str) -> Result<Encoding, SchemaError> {
        if let Some(encoding) = well_known(name) {
            return Ok(encoding);
        }
        if !self.declared.contains_key(name) {
            return Err(SchemaError::new(format!("the message {name:?} is not in the descriptor set")));
        }
        let id = *self.ids.entry(name.to_owned()).or_insert_with(|| {
            self.reached.push(name.to_owned());
            RecordId(self.reached.len() - 1)
        });
        Ok(Encoding::Message(id))
    }

    fn parse_message(&mut self, name: &str) -> Result<(Record, MessageWire), SchemaError> {
        let (message, features) = self.declared[name];
        let mut names = HashSet::new();
        let (mut fields, mut wires) = (Vec::new(), Vec::new());
        for declared in &message.fields {
            if declared.name.is_empty() || !names.insert(&declared.name) {
                return Err(SchemaError::new(format!("the field name {:?} is empty or used twice", declared.name)));
            }
            let wire = self.parse_field(declared, name, features).map_err(|error| error.within(&declared.name))?;
            fields.push(field_of(&declared.name, &wire));
            wires.push(wire);
        }
        let wire = MessageWire::new(wires).ok_or_else(|| SchemaError::new("two fields have the same number"))?;
        Ok((Record::new(name, fields), wire))
    }

    fn parse_field(&mut self, field: &FieldType, scope: &str, file: Features) -> Result<FieldWire, SchemaError> {
        let oneof = field.oneof_index.filter(|_| !field.proto3_optional);
        if let Some((key, value)) = self.map_entry(field, scope)? {
            let presence = Presence::Map { key: self.encoding(key, scope)? };
            return Ok(FieldWire { number: field.number, presence, encoding: self.encoding(value, scope)?, oneof });
        }

        let own = field.options.as_ref().and_then(|options| options.features).unwrap_or_default();
        let delimited = own.message_encoding.or(file.message_encoding) == Some(descriptor::ENCODING_DELIMITED);
        let encoding = match self.encoding(field, scope)? {
            Encoding::Message(id) if delimited => Encoding::Group(id),
            encoding => encoding,
        };
        let is_message = matches!(
            encoding,
            Encoding::Message(_)
                | Encoding::Group(_)
                | Encoding::Timestamp
                | Encoding::Wrapper(_)
                | Encoding::FreeForm(_)
        );
        let presence = match (field.label, own.field_presence.or(file.field_presence)) {
            (descriptor::LABEL_REPEATED, _) => Presence::Repeated,
            (descriptor::LABEL_REQUIRED, _) | (_, Some(descriptor::PRESENCE_REQUIRED)) => Presence::Required,
            (_, Some(descriptor::PRESENCE_IMPLICIT)) if !is_message && field.oneof_index.is_none() => {
                Presence::Implicit
            }
            _ => Presence::Explicit,
        };
        Ok(FieldWire { number: field.number, presence, encoding, oneof })
    }

    fn map_entry(&self, field: &FieldType, scope: &str) -> Result<Option<(&'a FieldType, &'a FieldType)>, SchemaError> {
        let Some(&(entry, _)) = self.declared.get(&self.resolve(&field.type_name, scope)) else { return Ok(None) };
        if field.label != descriptor::LABEL_REPEATED || !entry.options.as_ref().is_some_and(|options| options.map_entry)
        {
            return Ok(None);
        }
        let numbered = |number| entry.fields.iter().find(|field| field.number == number);
        match (numbered(1), numbered(2)) {
            (Some(key), Some(value)) if key.type_name.is_empty() => Ok(Some((key, value))),
            _ => Err(SchemaError::new("a map entry needs a scalar key and a value")),
        }
    }

    fn encoding(&mut self, field: &FieldType, scope: &str) -> Result<Encoding, SchemaError> {
        Ok(match field.kind {
            1 => Encoding::Double,
            2 => Encoding::Float,
            3 => Encoding::Int64,
            4 => Encoding::Uint64,
            5 => Encoding::Int32,
            6 => Encoding::Fixed64,
            7 => Encoding::Fixed32,
            8 => Encoding::Bool,
            9 => Encoding::String,
            12 => Encoding::Bytes,
            13 => Encoding::Uint32,
            15 => Encoding::Sfixed32,
            16 => Encoding::Sfixed64,
            17 => Encoding::Sint32,
            18 => Encoding::Sint64,
            // Group, message and enum; the kind may be left out when a type is named.
            0 | 10 | 11 | 14 => {
                let name = self.resolve(&field.type_name, scope);
                match self.enums.get(&name) {
                    Some(declared) => Encoding::Enum(declared.clone()),
                    None => match self.message_encoding(&name)? {
                        Encoding::Message(id) if field.kind == 10 => Encoding::Group(id),
                        encoding => encoding,
                    },
                }
            }
            other => return Err(SchemaError::new(format!("the field type {other} is unknown"))),
        })
    }
}

fn scoped(scope: &str, name: &str) -> String {
    if scope.is_empty() { name.to_owned() } else { format!("{scope}.{name}") }
}

fn well_known(name: &str) -> Option<Encoding> {
    let wrapper = |inner| Some(Encoding::Wrapper(Box::new(inner)));
    match name.strip_prefix("google.protobuf.")? {
        "Timestamp" => Some(Encoding::Timestamp),
        "Struct" => Some(Encoding::FreeForm(FreeForm::Struct)),
        "ListValue" => Some(Encoding::FreeForm(FreeForm::List)),
        "Value" => Some(Encoding::FreeForm(FreeForm::Value)),
        "DoubleValue" => wrapper(Encoding::Double),
        "FloatValue" => wrapper(Encoding::Float),
        "Int64Value" => wrapper(Encoding::Int64),
        "UInt64Value" => wrapper(Encoding::Uint64),
        "Int32Value" => wrapper(Encoding::Int32),
        "UInt32Value" => wrapper(Encoding::Uint32),
        "BoolValue" => wrapper(Encoding::Bool),
        "StringValue" => wrapper(Encoding::String),
        "BytesValue" => wrapper(Encoding::Bytes),
        _ => None,
    }
}

fn field_of(name: &str, wire: &FieldWire) -> Field {
    let value = type_of(&wire.encoding);
    let ty = match &wire.presence {
        Presence::Implicit | Presence::Required => value,
        Presence::Explicit => Type::Union(vec![Type::Null, value]),
        Presence::Repeated => Type::List(Box::new(value)),
        Presence::Map { key } => Type::Map { key: Box::new(type_of(key)), value: Box::new(value) },
    };
    // Only its existence matters: a field that may be left off the wire can be added to a table.
    let default = (!matches!(wire.presence, Presence::Required)).then(|| "null".to_owned());
    Field { number: Some(wire.number), default, ..Field::new(name, ty) }
}

fn type_of(encoding: &Encoding) -> Type {
    match encoding {
        Encoding::Double => Type::Double,
        Encoding::Float => Type::Float,
        Encoding::Int32 | Encoding::Sint32 | Encoding::Sfixed32 => Type::Int,
        Encoding::Int64 | Encoding::Sint64 | Encoding::Sfixed64 | Encoding::Uint32 | Encoding::Fixed32 => Type::Long,
        Encoding::Uint64 | Encoding::Fixed64 => Type::UnsignedLong,
        Encoding::Bool => Type::Boolean,
        Encoding::String => Type::String(TextForm::Plain),
        Encoding::Bytes => Type::Bytes,
        Encoding::Enum(declared) => Type::Enum(declared.clone()),
        Encoding::Message(id) | Encoding::Group(id) => Type::Record(*id),
        Encoding::Timestamp => Type::Timestamp { unit: TimeUnit::Nanos, zoned: true },
        Encoding::Wrapper(inner) => type_of(inner),
        Encoding::FreeForm(FreeForm::Struct) => Type::AnyObject,
        Encoding::FreeForm(_) => Type::Any,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_name_is_limited() {
        let message = MessageType { name: "M".to_owned(), ..Default::default() };
        let file = descriptor::File { package: "p".repeat(1023), messages: vec![message], ..Default::default() };
        let error = parse(&FileSet { files: vec![file] }.encode_to_vec(), "M").unwrap_err();
        assert_eq!(error.to_string(), "a full name is longer than the limit of 1024 bytes");
    }
}
