//! A message's type: its schema, and how a value of that is laid out in bytes.

use std::mem::discriminant;
use std::sync::Arc;

use crate::external::Frame;
use crate::protobuf::ProtobufSchema;
use crate::{Field, Record, Schema, Type};

#[derive(Debug, Clone)]
pub struct MessageType {
    pub schema: Schema,
    pub wire: Wire,
}

#[derive(Debug, Clone)]
pub enum Wire {
    /// One scalar that fills the payload. A union's members differ in width.
    Plain {
        integers: ByteOrder,
        /// Java's name for it. None is UTF-8.
        charset: Option<String>,
    },
    Avro,
    Json {
        dialect: JsonDialect,
        constraints: Vec<Constraint>,
    },
    Protobuf(Box<ProtobufSchema>),
    Csv,
    /// SeaTunnel's `text`. Without a delimiter there is one field.
    Delimited(Option<String>),
    Xml {
        root: String,
    },
    /// The inner type, or a message without a value.
    Optional(Box<MessageType>),
    /// A key and a value, either of which may be null.
    Pair {
        halves: Box<[MessageType; 2]>,
        encoding: KeyValueEncoding,
    },
    /// Data behind the id of its schema.
    Framed {
        frame: Frame,
        data: Box<MessageType>,
    },
    /// A key as Kafka Streams writes it, with its window behind it.
    Window {
        key: Box<MessageType>,
        layout: WindowLayout,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum ByteOrder {
    #[default]
    BigEndian,
    /// What Pulsar's Go client writes for INT16, INT32 and INT64.
    LittleEndian,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum JsonDialect {
    /// With what Pulsar's Python client does: numbers for enums, and text for bytes.
    Pulsar,
    Plain,
    /// As SeaTunnel reads it: numbers may be quoted, any value fits a string, and dates have several forms.
    Lenient,
    /// As Kafka Connect writes it: times are counts, and a decimal in quotes is its unscaled bytes in base64.
    Connect,
}

/// A JSON Schema that the values at one place in a message must satisfy.
#[derive(Debug, Clone)]
pub struct Constraint {
    pub place: Vec<Step>,
    pub json_schema: Arc<serde_json::Value>,
}

#[derive(Debug, Clone, Copy)]
pub enum Step {
    /// Every item of an array, or every value of an object.
    Each,
    Index(usize),
    Key(&'static str),
    /// The value itself, unless it is null.
    Present,
}

/// Where a key/value pair's key travels.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum KeyValueEncoding {
    /// In the payload, before the value.
    Inline,
    /// As the message's key.
    Separated,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WindowLayout {
    /// The start. In a window store's changelog a sequence number follows it.
    Time { size_millis: i64, has_sequence: bool },
    /// The end, and then the start.
    Session,
}

impl MessageType {
    pub fn plain(root: Type) -> Self {
        Self { schema: Schema::of(root), wire: Wire::Plain { integers: ByteOrder::BigEndian, charset: None } }
    }

    pub fn avro(schema: Schema) -> Self {
        Self { schema, wire: Wire::Avro }
    }

    pub fn json(schema: Schema, dialect: JsonDialect) -> Self {
        Self { schema, wire: Wire::Json { dialect, constraints: Vec::new() } }
    }

    pub fn protobuf(protobuf: ProtobufSchema) -> Self {
        Self { schema: protobuf.schema.clone(), wire: Wire::Protobuf(Box::new(protobuf)) }
    }

    pub fn pair(key: Self, value: Self, encoding: KeyValueEncoding) -> Self {
        let mut schema = Schema::of(Type::Null);
        let fields = [("key", &key), ("value", &value)].map(|(name, half)| Field {
            variants: half.schema.variants.clone(),
            ..Field::new(name, schema.import(&half.schema).or_null())
        });
        schema.root = Type::Record(schema.add_record(Record::new("KeyValue", fields.into())));
        Self { schema, wire: Wire::Pair { halves: Box::new([key, value]), encoding } }
    }

    pub(crate) fn optional(self) -> Self {
        let schema = Schema { root: self.schema.root.clone().or_null(), ..self.schema.clone() };
        Self { schema, wire: Wire::Optional(Box::new(self)) }
    }

    pub(crate) fn window(key: Self, layout: WindowLayout) -> Self {
        let mut schema = Schema::of(Type::Null);
        let key_type = schema.import(&key.schema);
        schema.root = add_window(&mut schema, key_type);
        Self { schema, wire: Wire::Window { key: Box::new(key), layout } }
    }

    /// Whether a reader of `other` could take this type's payloads for what they are. Only the encodings are compared.
    pub fn is_encoded_like(&self, other: &Self) -> bool {
        let (own_root, other_root) = (self.schema.root.present(), other.schema.root.present());
        match (&self.wire, &other.wire, own_root, other_root) {
            (Wire::Plain { .. }, _, Type::Bytes, _) | (_, Wire::Plain { .. }, _, Type::Bytes) => true,
            (Wire::Optional(inner) | Wire::Framed { data: inner, .. }, ..) => inner.is_encoded_like(other),
            (_, Wire::Framed { data, .. }, ..) => self.is_encoded_like(data),
            (Wire::Pair { halves, .. }, Wire::Pair { halves: others, .. }, ..) => {
                halves.iter().zip(others.iter()).all(|(half, other)| half.is_encoded_like(other))
            }
            (Wire::Pair { halves, .. }, ..) => halves[1].is_encoded_like(other),
            (Wire::Json { .. } | Wire::Csv | Wire::Xml { .. }, Wire::Plain { .. }, _, Type::String(_))
            | (Wire::Plain { .. }, Wire::Plain { .. }, Type::Enum(_), Type::String(_)) => true,
            (Wire::Plain { .. }, Wire::Plain { .. }, ..) => discriminant(own_root) == discriminant(other_root),
            (own, other, ..) => discriminant(own) == discriminant(other),
        }
    }

    pub fn set_integer_order(&mut self, order: ByteOrder) {
        match &mut self.wire {
            Wire::Plain { integers, .. } => *integers = order,
            Wire::Optional(inner) | Wire::Window { key: inner, .. } => inner.set_integer_order(order),
            Wire::Pair { halves, .. } => halves.iter_mut().for_each(|half| half.set_integer_order(order)),
            _ => {}
        }
    }
}

/// The record that stands for a windowed key, under the name that KSML gives it.
pub(crate) fn add_window(schema: &mut Schema, key: Type) -> Type {
    let mut key_name = crate::short_name(schema.type_name(&key)).chars();
    let capital: String = key_name.next().into_iter().flat_map(char::to_uppercase).collect();
    let name = format!("io.axual.ksml.data.Windowed{capital}{}", key_name.as_str());
    let fields =
        [("start", Type::Long), ("end", Type::Long), ("startTime", Type::TEXT), ("endTime", Type::TEXT), ("key", key)];
    Type::Record(schema.add_record(Record::new(name, fields.map(|(name, ty)| Field::new(name, ty)).into())))
}
