//! Pulsar's PROTOBUF schema: an Avro description of a message, and a property with its top-level field numbers.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Encoding, FieldWire, MessageWire, Presence, ProtobufSchema, field_of};
use crate::avro::{self, Payload};
use crate::{Record, Schema, SchemaError, Type};

#[derive(Serialize, Deserialize)]
struct FieldInfo {
    number: u32,
    name: String,
    #[serde(rename = "type")]
    kind: String,
    label: String,
    #[serde(default)]
    definition: Value,
}

/// Nested messages are read as bytes and enums as numbers, because nothing records the numbers inside them.
pub(crate) fn parse_described(avro_text: &[u8], parsing_info: Option<&str>) -> Result<ProtobufSchema, SchemaError> {
    let parsing_info = parsing_info.ok_or_else(|| {
        SchemaError::new(
            "this PROTOBUF schema has no field numbers, as the Go client writes it; \
             name the .proto file in the value's type, as protobuf:Name",
        )
    })?;
    let infos: Vec<FieldInfo> = serde_json::from_str(parsing_info)
        .map_err(|error| SchemaError::new(format!("__PARSING_INFO__ is malformed: {error}")))?;
    let description = avro::parse(avro_text, Payload::Avro)?;
    let Type::Record(id) = description.root else { return Err(SchemaError::new("a PROTOBUF schema must be a record")) };
    let described = description.record(id);

    let defaults: HashMap<_, _> =
        described.fields.iter().map(|field| (&field.name, field.default.as_deref())).collect();
    let (mut fields, mut wires, mut names) = (Vec::new(), Vec::new(), HashSet::new());
    for info in &infos {
        if info.name.is_empty() || !names.insert(&info.name) {
            return Err(SchemaError::new(format!("the field name {:?} is empty or used twice", info.name)));
        }
        let default = defaults.get(&info.name).copied().flatten();
        let wire = wire_of(info, default).map_err(|error| error.within(&info.name))?;
        fields.push(field_of(&info.name, &wire));
        wires.push(wire);
    }
    let wire = MessageWire::new(wires).ok_or_else(|| SchemaError::new("two fields have the same number"))?;
    let mut schema = Schema::of(Type::Null);
    let root = schema.add_record(Record::new(&described.name, fields));
    schema.root = Type::Record(root);
    Ok(ProtobufSchema { schema, root: Encoding::Message(root), messages: vec![wire] })
}

fn wire_of(info: &FieldInfo, default: Option<&str>) -> Result<FieldWire, SchemaError> {
    let encoding = match info.kind.as_str() {
        "ENUM" => Encoding::Int32,
        "MESSAGE" => Encoding::Bytes,
        kind => (SCALARS.into_iter().find(|encoding| kind_of(encoding) == kind))
            .ok_or_else(|| SchemaError::new(format!("a field of type {kind:?} cannot be read without its .proto")))?,
    };
    // A proto2 field with a default of its own is not zero when it is absent.
    let is_zero_when_absent =
        info.kind == "ENUM" || default.is_none_or(|text| ["0", "0.0", "false", "\"\"", "null"].contains(&text));
    let presence = match info.label.as_str() {
        "LABEL_REPEATED" => Presence::Repeated,
        "LABEL_REQUIRED" => Presence::Required,
        _ if info.kind != "MESSAGE" && is_zero_when_absent => Presence::Implicit,
        _ => Presence::Explicit,
    };
    Ok(FieldWire { number: info.number, presence, encoding, oneof: None })
}

const SCALARS: [Encoding; 15] = {
    use Encoding::*;
    [
        Double, Float, Int32, Int64, Uint32, Uint64, Sint32, Sint64, Fixed32, Fixed64, Sfixed32, Sfixed64, Bool,
        String, Bytes,
    ]
};

/// The type's name in `descriptor.proto`.
fn kind_of(encoding: &Encoding) -> String {
    match encoding {
        Encoding::Enum(_) => "ENUM".to_owned(),
        Encoding::Group(_) => "GROUP".to_owned(),
        Encoding::Message(_) | Encoding::Timestamp | Encoding::Wrapper(_) | Encoding::FreeForm(_) => "MESSAGE".into(),
        scalar => format!("{scalar:?}").to_uppercase(),
    }
}

/// The Avro description of a message, and the value of `__PARSING_INFO__`.
pub(crate) fn parsing_info(protobuf: &ProtobufSchema) -> Result<(String, String), SchemaError> {
    let Encoding::Message(root) = protobuf.root else {
        return Err(SchemaError::new("a well-known type cannot be the message of a PROTOBUF schema"));
    };
    let fields = protobuf.message(root).fields.iter().zip(&protobuf.schema.record(root).fields);
    let infos = fields.map(|(wire, field)| {
        let (kind, label) = match wire.presence {
            Presence::Map { .. } => ("MESSAGE".to_owned(), "LABEL_REPEATED"),
            Presence::Repeated => (kind_of(&wire.encoding), "LABEL_REPEATED"),
            Presence::Required => (kind_of(&wire.encoding), "LABEL_REQUIRED"),
            Presence::Implicit | Presence::Explicit => (kind_of(&wire.encoding), "LABEL_OPTIONAL"),
        };
        FieldInfo { number: wire.number, name: field.name.clone(), kind, label: label.into(), definition: Value::Null }
    });
    let infos = serde_json::to_string(&infos.collect::<Vec<_>>()).map_err(|why| SchemaError::new(why.to_string()))?;

    let mut description = protobuf.schema.clone();
    description.records.iter_mut().flat_map(|record| &mut record.fields).for_each(|field| simplify(&mut field.ty));
    Ok((avro::print(&description)?, infos))
}

fn simplify(ty: &mut Type) {
    match ty {
        Type::UnsignedLong => *ty = Type::Long,
        Type::Any | Type::AnyObject => *ty = Type::Bytes,
        Type::List(inner) | Type::Map { value: inner, .. } => simplify(inner),
        Type::Union(branches) => branches.iter_mut().for_each(simplify),
        _ => {}
    }
}
