//! What ties a Rust type to a topic's bytes.

mod builder;
mod data_type;
mod described;
mod key_value;
mod primitive;
mod protobuf;
mod records;

use std::fmt;
use std::sync::Arc;

pub use builder::SchemaBuilder;
pub use data_type::DataType;
pub use described::Described;
use frazil_codec::{Format, Origin, Parts, Scratch, Written};
use frazil_schema::external::{External, placeholder};
use frazil_schema::pulsar::{CHARSET, message_type};
pub use key_value::KeyValue;
pub use protobuf::ProtobufDefinition;
pub use records::SchemaDefinition;

use crate::{Error, ErrorKind, SchemaInfo, SchemaType, Value};

pub(crate) type Write<T> = Arc<dyn Fn(&T, &mut Vec<u8>) -> Result<Written, Error> + Send + Sync>;
type Decode<T> = Arc<dyn Fn(Parts) -> Result<T, Error> + Send + Sync>;
/// From the schema that the producer registers.
type MakeWriter<T> = Arc<dyn Fn(&SchemaInfo) -> Result<Write<T>, Error> + Send + Sync>;
/// From the schema that a message was written with, if it has one.
type MakeReader<T> = Arc<dyn Fn(Option<&SchemaInfo>) -> Result<Read<T>, Error> + Send + Sync>;

/// How to decode the messages of one schema version.
pub(crate) struct Read<T> {
    pub decode: Decode<T>,
    pub needs_key: bool,
    /// It makes no use of the writer's schema, so it does not matter if that has been deleted.
    pub is_schemaless: bool,
}

impl<T> Read<T> {
    fn new(decode: impl Fn(Parts) -> Result<T, Error> + Send + Sync + 'static) -> Self {
        Self { decode: Arc::new(decode), needs_key: false, is_schemaless: false }
    }

    fn schemaless(self) -> Self {
        Self { is_schemaless: true, ..self }
    }
}

impl<T> Clone for Read<T> {
    fn clone(&self) -> Self {
        Self { decode: self.decode.clone(), ..*self }
    }
}

/// Turns values of `T` into payloads and back, and tells the broker what they are.
///
/// | For | Use |
/// |---|---|
/// | Pulsar's primitives | [`string`](Self::string), [`int64`](Self::int64), [`instant`](Self::instant) and their kin |
/// | A Rust struct | [`avro`](Self::avro) or [`json`](Self::json), with [`Described`] |
/// | A struct with options, or schema text | [`avro_from`](Self::avro_from) or [`json_from`](Self::json_from) |
/// | A prost message | [`protobuf_native`](Self::protobuf_native) or [`protobuf`](Self::protobuf) |
/// | Records without a struct | [`generic`](Self::generic), with [`SchemaBuilder`] |
/// | A key and a value | [`key_value`](Self::key_value) |
/// | Bytes that are encoded already | [`native_avro`](Self::native_avro), or checked: [`auto_produce`](Self::auto_produce) |
/// | Any topic | [`auto_consume`](Self::auto_consume) |
pub struct Schema<T> {
    /// None if it is the topic's.
    info: Option<SchemaInfo>,
    /// What a broker is told in its place, if the schema or a half of it is kept in a registry.
    pub(crate) placeholder: Option<SchemaInfo>,
    make_writer: MakeWriter<T>,
    make_reader: MakeReader<T>,
}

impl<T> Schema<T> {
    fn new(
        info: Option<SchemaInfo>,
        make_writer: impl Fn(&SchemaInfo) -> Result<Write<T>, Error> + Send + Sync + 'static,
        make_reader: impl Fn(Option<&SchemaInfo>) -> Result<Read<T>, Error> + Send + Sync + 'static,
    ) -> Self {
        Self { info, placeholder: None, make_writer: Arc::new(make_writer), make_reader: Arc::new(make_reader) }
    }

    /// What is registered with a topic. None for the two automatic schemas, which take the topic's.
    pub fn info(&self) -> Option<&SchemaInfo> {
        self.info.as_ref()
    }

    /// Keeps an `AVRO` or `PROTOBUF_NATIVE` schema in the client's [registry](crate::Client::with_schema_registry),
    /// on a topic of type `EXTERNAL`. A producer registers it there. For a pair, call this on its halves.
    pub fn external(self) -> Result<Self, Error> {
        match self.own_info()?.kind {
            SchemaType::Avro | SchemaType::ProtobufNative => Ok(Self { placeholder: Some(placeholder()), ..self }),
            kind => {
                Err(ErrorKind::Schema.because(format_args!("a schema of type {kind} cannot be kept in a registry")))
            }
        }
    }

    /// What a broker is told.
    pub(crate) fn announced(&self) -> Option<&SchemaInfo> {
        self.placeholder.as_ref().or(self.info())
    }

    /// The payload for a value, without a broker. For a separated pair that is the value half.
    pub fn encode(&self, value: &T) -> Result<Vec<u8>, Error> {
        let mut payload = Vec::new();
        self.writer(self.own_info()?)?(value, &mut payload).map(|_| payload)
    }

    /// The value in a payload that was written with this same schema, without a broker.
    pub fn decode(&self, payload: &[u8]) -> Result<T, Error> {
        (self.reader(Some(self.own_info()?))?.decode)(payload.into())
    }

    fn own_info(&self) -> Result<&SchemaInfo, Error> {
        self.info().ok_or_else(|| ErrorKind::Invalid.because("an automatic schema works only on a whole topic"))
    }

    pub(crate) fn writer(&self, registered: &SchemaInfo) -> Result<Write<T>, Error> {
        (self.make_writer)(registered)
    }

    pub(crate) fn reader(&self, written: Option<&SchemaInfo>) -> Result<Read<T>, Error> {
        (self.make_reader)(written)
    }
}

impl<T> Clone for Schema<T> {
    fn clone(&self) -> Self {
        Self {
            info: self.info.clone(),
            placeholder: self.placeholder.clone(),
            make_writer: self.make_writer.clone(),
            make_reader: self.make_reader.clone(),
        }
    }
}

impl<T> fmt::Debug for Schema<T> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Schema").field("kind", &self.info().map(|info| info.kind)).finish_non_exhaustive()
    }
}

impl Schema<Vec<u8>> {
    /// No schema: payloads are sent and received as they are.
    pub fn bytes() -> Self {
        Self::passing(Some(SchemaInfo::new(SchemaType::Bytes, "")), |_| Ok(None))
    }

    /// Registers an Avro schema, and sends payloads that are already encoded by it without checking them.
    pub fn native_avro(schema_text: &str) -> Result<Self, Error> {
        let info = SchemaInfo::new(SchemaType::Avro, schema_text);
        format_of(&info).map(|_| Self::passing(Some(info), |_| Ok(None)))
    }

    /// Sends payloads that are already encoded, under the topic's latest schema. One that does not decode by that
    /// schema is refused. JSON must have the schema's fields and types.
    pub fn auto_produce() -> Self {
        Self::passing(None, |latest| format_of(latest).map(Some))
    }

    fn passing(info: Option<SchemaInfo>, checker: fn(&SchemaInfo) -> Result<Option<Format>, Error>) -> Self {
        let make_writer = move |registered: &SchemaInfo| -> Result<Write<Vec<u8>>, Error> {
            let checker = checker(registered)?;
            Ok(Arc::new(move |payload, out| {
                if let Some(format) = &checker {
                    format.check(payload.as_slice().into(), &mut Scratch::default())?;
                }
                out.extend_from_slice(payload);
                Ok(Written::default())
            }))
        };
        Self::new(info, make_writer, |_| Ok(Read::new(|parts| payload_of(parts).map(<[u8]>::to_vec)).schemaless()))
    }
}

#[doc(hidden)]
impl Schema<(Vec<u8>, Written)> {
    /// Registers any schema, and sends what a format has written.
    pub fn written(info: SchemaInfo) -> Self {
        let write: Write<(Vec<u8>, Written)> = Arc::new(|(payload, written), out| {
            out.extend_from_slice(payload);
            Ok(written.clone())
        });
        Self::new(
            Some(info),
            move |_| Ok(write.clone()),
            |_| Err(ErrorKind::Invalid.because("this schema only writes")),
        )
    }
}

impl Schema<Value> {
    /// Reads any topic. Each message is decoded by its own schema version: a record to [`Value::Record`], and a message
    /// without a schema on a topic without one to [`Value::Bytes`]. A producer with this schema writes generic values
    /// by the topic's latest.
    pub fn auto_consume() -> Self {
        let bytes = SchemaInfo::new(SchemaType::Bytes, "");
        let make_writer = |latest: &SchemaInfo| -> Result<Write<Value>, Error> {
            let format = format_of(latest)?;
            Ok(Arc::new(move |value, out| Ok(format.write(value, Origin::Program, out)?)))
        };
        let reading = Self::reading_by(move |written| format_of(written.unwrap_or(&bytes)), false, |_, value, _| value);
        Self { make_writer: Arc::new(make_writer), ..reading }
    }
}

impl<T: 'static> Schema<T> {
    /// Reads by a format that the caller derives from each schema version, or with `is_schemaless` can do without.
    #[doc(hidden)]
    pub fn reading_by(
        choose: impl Fn(Option<&SchemaInfo>) -> Result<Format, Error> + Send + Sync + 'static,
        is_schemaless: bool,
        convert: fn(&Format, Value, &Scratch) -> T,
    ) -> Self {
        let make_reader = move |written: Option<&SchemaInfo>| {
            let format = choose(written)?;
            let needs_key = format.reads_key();
            let decode = move |parts: Parts| {
                let mut scratch = Scratch::default();
                Ok(convert(&format, format.read(parts, &mut scratch)?, &scratch))
            };
            Ok(Read { needs_key, is_schemaless, ..Read::new(decode) })
        };
        Self::new(None, |_| Err(ErrorKind::Invalid.because("this schema only reads")), make_reader)
    }
}

fn format_of(info: &SchemaInfo) -> Result<Format, Error> {
    Ok(Format::new(message_type(info)?)?)
}

fn payload_of<'a>(parts: Parts<'a>) -> Result<&'a [u8], Error> {
    parts.value.ok_or_else(|| ErrorKind::Value.because("the message's value is null; ask is_null() first"))
}

fn kind_of(info: &SchemaInfo) -> SchemaType {
    External::of(info).map_or(info.kind, |external| external.kind())
}

/// Whether a consumer of one kind of schema can read what was written with another.
fn check_kind(own: SchemaType, written: Option<&SchemaInfo>) -> Result<(), Error> {
    use SchemaType::{Avro, Bytes, Date, Json, Protobuf, ProtobufNative, Time, Timestamp};
    match (written.map_or(Bytes, kind_of), own) {
        (Bytes, _) | (Avro | Json, Avro | Json) | (Date | Time | Timestamp, Date | Time | Timestamp) => Ok(()),
        (Protobuf | ProtobufNative, Protobuf | ProtobufNative) => Ok(()),
        (written, own) if written == own => Ok(()),
        (written, own) => {
            Err(ErrorKind::Value.because(format_args!("the message is {written}, and the consumer reads {own}")))
        }
    }
}

/// How a stored schema differs from a producer's in what only properties say.
pub(crate) fn misdescription(stored: &SchemaInfo, own: &SchemaInfo) -> Option<String> {
    let charset =
        |info: &SchemaInfo| info.properties.get(CHARSET).map_or("UTF-8".to_owned(), |name| name.to_uppercase());
    let differ = |stored: String, own: String| {
        (stored != own).then(|| format!("its schema says {stored}, and the producer's {own}"))
    };
    match (stored.halves(), own.halves()) {
        (Ok(stored), Ok(own)) => differ(format!("{:?}", stored.2), format!("{:?}", own.2))
            .or_else(|| misdescription(&stored.0, &own.0))
            .or_else(|| misdescription(&stored.1, &own.1)),
        _ => differ(stored.kind.to_string(), own.kind.to_string()).or_else(|| differ(charset(stored), charset(own))),
    }
}
