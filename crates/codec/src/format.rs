//! A message type, made ready for reading and writing.

use std::sync::{Arc, OnceLock};

use frazil_columns::Projection;
use frazil_schema::external::Frame;
use frazil_schema::protobuf::ProtobufSchema;
use frazil_schema::value::FieldName;
use frazil_schema::{KeyValueEncoding, MessageType, RecordId, Schema, SchemaError, Type, Value, WindowLayout, Wire};
use serde::de::DeserializeOwned;

use crate::avro::{AvroMessage, read_directly};
use crate::charset::Charset;
use crate::fault::{Decoded, Fault, FaultKind};
use crate::json::{JsonMessage, JsonSchema, Validator};
use crate::plain::Plain;
use crate::protobuf::{ProtobufMessage, merge_repeats};
use crate::sink::{Discard, Readable, Sink, ValueSink, field_names};
use crate::{Scratch, csv, delimited, pair, window, xml};

/// A schema, and the encoding of the messages that it describes.
#[derive(Debug, Clone)]
pub struct Format(Arc<Prepared>);

#[derive(Debug)]
struct Prepared {
    schema: Schema,
    names: Vec<Arc<[FieldName]>>,
    /// For each record, the names of the first Rust struct that was read from it, and whether they are its own.
    struct_names: Vec<OnceLock<(&'static [&'static str], bool)>>,
    encoding: Encoding,
}

#[derive(Debug)]
pub(crate) enum Encoding {
    Plain(Plain),
    Avro,
    Json(JsonSchema, Option<Validator>),
    Protobuf(ProtobufSchema),
    Csv,
    Delimited(Option<String>),
    Xml { root: String },
    Framed(Frame, Format),
    Optional(Format),
    Pair([Format; 2], KeyValueEncoding),
    Window(Format, WindowLayout),
}

/// The parts of a message that a format may read.
#[derive(Debug, Clone, Copy)]
pub struct Parts<'a> {
    /// Only a format that [`Format::reads_key`] looks at it.
    pub key: Option<&'a [u8]>,
    /// None for a tombstone.
    pub value: Option<&'a [u8]>,
}

impl<'a> From<&'a [u8]> for Parts<'a> {
    fn from(value: &'a [u8]) -> Self {
        Self { key: None, value: Some(value) }
    }
}

impl Format {
    pub fn new(MessageType { schema, wire }: MessageType) -> Result<Self, SchemaError> {
        let encoding = match wire {
            Wire::Plain { integers, charset } => {
                Encoding::Plain(Plain { integers, charset: Charset::named(charset.as_deref().unwrap_or("UTF-8"))? })
            }
            Wire::Avro => Encoding::Avro,
            Wire::Json { dialect, constraints } => {
                let validator = if constraints.is_empty() { None } else { Some(Validator::new(&constraints)?) };
                Encoding::Json(JsonSchema::new(schema.clone(), dialect), validator)
            }
            Wire::Protobuf(protobuf) => Encoding::Protobuf(*protobuf),
            Wire::Csv => Encoding::Csv,
            Wire::Delimited(delimiter) => Encoding::Delimited(delimiter),
            Wire::Xml { root } => Encoding::Xml { root },
            Wire::Framed { frame, data } => Encoding::Framed(frame, Self::new(*data)?),
            Wire::Optional(inner) => Encoding::Optional(Self::new(*inner)?),
            Wire::Pair { halves, encoding } => {
                let [key, value] = *halves;
                Encoding::Pair([Self::new(key)?, Self::new(value)?], encoding)
            }
            Wire::Window { key, layout } => Encoding::Window(Self::new(*key)?, layout),
        };
        Ok(Self::of(schema, encoding))
    }

    /// JSON without a schema, for the columns that `schema` stands for. It can only be read into a table.
    pub fn inferred(schema: Schema, projection: Projection) -> Self {
        Self::of(schema.clone(), Encoding::Json(JsonSchema::inferred(schema, projection), None))
    }

    /// This as the value of a pair whose key is the message's.
    pub fn with_key(self, key: MessageType) -> Result<Self, SchemaError> {
        let (encoding, value) = (KeyValueEncoding::Separated, MessageType::avro(self.schema().clone()));
        let schema = MessageType::pair(key.clone(), value, encoding).schema;
        Ok(Self::of(schema, Encoding::Pair([Self::new(key)?, self], encoding)))
    }

    fn of(schema: Schema, encoding: Encoding) -> Self {
        let struct_names = vec![OnceLock::new(); schema.records().len()];
        Self(Arc::new(Prepared { names: field_names(&schema), struct_names, schema, encoding }))
    }

    #[inline]
    pub fn schema(&self) -> &Schema {
        &self.0.schema
    }

    #[inline]
    pub(crate) fn encoding(&self) -> &Encoding {
        &self.0.encoding
    }

    /// Each record's field names, as its generic values share them.
    pub(crate) fn names(&self) -> &[Arc<[FieldName]>] {
        &self.0.names
    }

    /// Whether a Rust struct has a record's fields, in their order. Its names are compared once, and then known by
    /// their address.
    #[inline]
    pub(crate) fn has_fields(&self, id: RecordId, names: &'static [&'static str]) -> bool {
        let compare = || names.iter().eq(self.names()[id.index()].iter());
        let (first, has_them) = self.0.struct_names[id.index()].get_or_init(|| (names, compare()));
        if std::ptr::eq(*first, names) { *has_them } else { compare() }
    }

    /// Whether the message's key is part of the value.
    #[inline]
    pub fn reads_key(&self) -> bool {
        matches!(self.encoding(), Encoding::Pair(_, KeyValueEncoding::Separated))
    }

    /// Whether a message without a value stands for something of this type.
    pub fn reads_tombstones(&self) -> bool {
        matches!(self.encoding(), Encoding::Pair(..)) || self.schema().root.is_nullable()
    }

    /// A message without a value is null, whatever the type. Only a key that travels apart from it makes it a pair.
    pub fn read(&self, parts: Parts, scratch: &mut Scratch) -> Result<Value, Fault> {
        if parts.value.is_none() && (parts.key.is_none() || !self.reads_key()) {
            return Ok(Value::Null);
        }
        self.attempt(parts, scratch, |message| ValueSink::collect(self.schema(), self.names(), message))
    }

    /// A quicker way to what [`Format::read`] and [`from_value`](crate::from_value) give. None where there is none,
    /// as for a message that has a fault.
    #[inline]
    pub fn read_directly<T: DeserializeOwned>(&self, payload: &[u8]) -> Option<T> {
        matches!(self.encoding(), Encoding::Avro).then(|| read_directly(self, payload).ok())?
    }

    pub fn check(&self, parts: Parts, scratch: &mut Scratch) -> Result<(), Fault> {
        self.attempt(parts, scratch, |message| message.read_into(&mut Discard::default(), ()))
    }

    /// Protobuf allows a field to come again. That is rare, so it is settled outside the reader, by a second attempt.
    #[inline]
    pub(crate) fn attempt<T>(
        &self,
        parts: Parts,
        scratch: &mut Scratch,
        mut read: impl FnMut(Message) -> Decoded<T>,
    ) -> Decoded<T> {
        let mut merges_repeats = false;
        loop {
            match read(Message { format: self, parts, scratch: scratch.reset(), merges_repeats }) {
                Err(fault) if fault.kind() == FaultKind::Duplicate && !merges_repeats => merges_repeats = true,
                outcome => return outcome,
            }
        }
    }
}

#[inline]
fn unframe<'a>(frame: &Frame, data: &Format, payload: &'a [u8]) -> Decoded<&'a [u8]> {
    match payload.strip_prefix(&frame.bytes[..]) {
        Some(rest) if frame.is_in_payload => Ok(rest),
        None if frame.is_in_payload => Err(FaultKind::Malformed.because("it does not begin with its schema's id")),
        // Avro's data may begin with the very same bytes.
        Some(rest) if data.check(payload.into(), &mut Scratch::default()).is_err() => Ok(rest),
        _ => Ok(payload),
    }
}

pub(crate) struct Message<'a> {
    format: &'a Format,
    pub parts: Parts<'a>,
    scratch: &'a mut Scratch,
    merges_repeats: bool,
}

impl Message<'_> {
    /// Reads a part of this message, which has a format of its own.
    pub fn read_part<S: Sink>(&mut self, format: &Format, bytes: &[u8], sink: &mut S, at: S::Place) -> Decoded {
        let merges_repeats = self.merges_repeats;
        Message { format, parts: bytes.into(), scratch: self.scratch, merges_repeats }.read_into(sink, at)
    }

    /// For a place whose type is the part's, or null.
    pub fn read_optional_part<S: Sink>(
        &mut self,
        format: &Format,
        bytes: Option<&[u8]>,
        sink: &mut S,
        at: S::Place,
    ) -> Decoded {
        if sink.skips(at) {
            return Ok(());
        }
        let Some(bytes) = bytes else { return sink.null(at) };
        let at = if matches!(format.schema().root, Type::Union(_) | Type::Null) { at } else { sink.branch(at, 0) };
        self.read_part(format, bytes, sink, at)
    }
}

impl Readable for Message<'_> {
    fn most_bytes(&self) -> usize {
        [self.parts.key, self.parts.value].into_iter().flatten().map(<[u8]>::len).sum()
    }

    fn read_into<S: Sink>(mut self, sink: &mut S, at: S::Place) -> Decoded {
        let schema = self.format.schema();
        match (self.format.encoding(), self.parts.value) {
            (Encoding::Pair(halves, encoding), _) => pair::read(&mut self, halves, *encoding, sink, at),
            (_, None) => sink.null(at),
            (Encoding::Avro, Some(bytes)) => AvroMessage { schema, root: &schema.root, bytes }.read_into(sink, at),
            (Encoding::Json(schema, validator), Some(bytes)) => {
                JsonMessage { schema, bytes, scratch: self.scratch }.read_into(sink, at)?;
                validator.as_ref().map_or(Ok(()), |validator| validator.check(bytes))
            }
            (Encoding::Protobuf(schema), Some(bytes)) => {
                let merged = if self.merges_repeats { Some(merge_repeats(schema, bytes)?) } else { None };
                let bytes = merged.as_deref().unwrap_or(bytes);
                ProtobufMessage { schema, bytes, scratch: self.scratch }.read_into(sink, at)
            }
            (Encoding::Plain(plain), Some(bytes)) => plain.read(&schema.root, bytes, self.scratch, sink, at),
            (Encoding::Csv, Some(bytes)) => csv::read(schema, bytes, self.scratch, sink, at),
            (Encoding::Delimited(delimiter), Some(bytes)) => {
                delimited::read(schema, delimiter.as_deref(), bytes, self.scratch, sink, at)
            }
            (Encoding::Xml { .. }, Some(bytes)) => xml::read(schema, bytes, self.scratch, sink, at),
            (Encoding::Framed(frame, data), Some(bytes)) => {
                self.read_part(data, unframe(frame, data, bytes)?, sink, at)
            }
            (Encoding::Optional(inner), bytes) => self.read_optional_part(inner, bytes, sink, at),
            (Encoding::Window(key, layout), Some(bytes)) => window::read(&mut self, key, *layout, bytes, sink, at),
        }
    }
}
