//! How a message names its schemas, and recognising a naming again. No I/O.

use std::borrow::Cow;

use frazil_codec::embedded_schema;
use frazil_confluent::{HEADERS, SchemaId, split_pulsar_id};
use frazil_pulsar::raw::StoredSchema;
use frazil_schema::external::{Frame, placeholders};
use frazil_schema::pulsar::SchemaType;

use crate::source::{Message, SchemaKey};

/// More than an id with the indexes of a Protobuf message that is nested as deep as any may be.
const MOST_FRAME_BYTES: usize = 600;

/// Where the messages of one of the broker's schemas have their own.
#[derive(Debug, Clone)]
pub(super) enum Carrier {
    /// Nowhere: they are read as the broker says.
    Broker,
    /// In a frame, before the data or in a header.
    Frames { has_keys: bool },
    /// In a frame in Pulsar's metadata, for the halves that are placeholders.
    Metadata { placeholder: StoredSchema, halves: [bool; 2] },
    /// In the message, as Kafka Connect writes it.
    Embedded,
}

/// What a key or a value shows of its schema.
#[derive(Debug, Clone)]
pub(super) enum Mark<'a> {
    /// It is null, or not looked at.
    Absent,
    /// Its bytes, which may begin with a frame.
    Inside(Cow<'a, [u8]>),
    Beside(Cow<'a, [u8]>),
    Embedded(Cow<'a, [u8]>),
}

/// A mark that has been understood.
#[derive(Debug, Clone)]
pub(super) enum Sign {
    Absent,
    Unframed,
    Frame(Frame),
    Embedded(Vec<u8>),
}

/// Of a message's key and value.
#[derive(Debug, Clone)]
pub(super) struct Naming<T> {
    /// The broker's.
    pub version: SchemaKey,
    pub halves: [T; 2],
}

impl Carrier {
    pub fn of(stored: Option<StoredSchema>) -> Self {
        match stored.map(|placeholder| (placeholders(&placeholder.info), placeholder)) {
            None | Some(([false, false], _)) => Self::Broker,
            Some((halves, placeholder)) => Self::Metadata { placeholder, halves },
        }
    }

    /// `expected` is an embedded schema that the value is likely to have.
    #[inline]
    pub fn marks<'a>(
        &self,
        message: &'a dyn Message,
        value: Option<&'a [u8]>,
        key_buffer: &'a mut Vec<u8>,
        expected: &[u8],
    ) -> [Mark<'a>; 2] {
        let framed = |header: &str, bytes: Option<&'a [u8]>| match (bytes, message.header(header)) {
            (None, _) => Mark::Absent,
            (Some(_), Some(frame)) => Mark::Beside(frame.into()),
            (Some(bytes), None) => Mark::Inside(bytes.into()),
        };
        match self {
            Self::Broker => [Mark::Absent, Mark::Absent],
            Self::Frames { has_keys: false } => [Mark::Absent, framed(HEADERS[1], value)],
            Self::Frames { has_keys: true } => [framed(HEADERS[0], message.key(key_buffer)), framed(HEADERS[1], value)],
            Self::Metadata { placeholder, halves } => {
                let is_pair = placeholder.info.kind == SchemaType::KeyValue;
                let frames = split_pulsar_id(message.schema_id().unwrap_or_default(), is_pair);
                [0, 1].map(|index| match frames[index].filter(|_| halves[index]) {
                    Some(frame) => Mark::Beside(frame.into()),
                    // A null half of a pair has no id.
                    None if is_pair || index == 0 || value.is_none() => Mark::Absent,
                    None => Mark::Inside(Cow::Borrowed(&[])),
                })
            }
            Self::Embedded => {
                let mark_of = |value| match embedded_schema(value, expected) {
                    Some(schema) => Mark::Embedded(schema.into()),
                    None => Mark::Inside(Cow::Borrowed(&[])),
                };
                [Mark::Absent, value.map_or(Mark::Absent, mark_of)]
            }
        }
    }
}

impl Mark<'_> {
    pub fn id(&self) -> Option<SchemaId> {
        match self {
            Self::Inside(bytes) | Self::Beside(bytes) => SchemaId::split(bytes).map(|(id, _)| id),
            Self::Absent | Self::Embedded(_) => None,
        }
    }

    pub fn to_owned(&self) -> Mark<'static> {
        match self {
            Self::Absent => Mark::Absent,
            Self::Inside(bytes) => Mark::Inside(bytes[..bytes.len().min(MOST_FRAME_BYTES)].to_vec().into()),
            Self::Beside(bytes) => Mark::Beside(bytes.to_vec().into()),
            Self::Embedded(schema) => Mark::Embedded(schema.to_vec().into()),
        }
    }
}

impl Sign {
    /// No frame is the beginning of another, so none has to be taken apart.
    #[inline]
    fn matches(&self, mark: &Mark) -> bool {
        match (self, mark) {
            (Self::Absent, Mark::Absent) => true,
            (Self::Frame(frame), Mark::Inside(bytes)) => frame.is_in_payload && bytes.starts_with(&frame.bytes),
            (Self::Frame(frame), Mark::Beside(bytes)) => !frame.is_in_payload && frame.bytes == **bytes,
            (Self::Unframed, Mark::Inside(_)) => mark.id().is_none(),
            (Self::Embedded(known), Mark::Embedded(schema)) => *known == **schema,
            _ => false,
        }
    }
}

impl Naming<Sign> {
    #[inline]
    pub fn matches(&self, version: SchemaKey, [key, value]: &[Mark; 2]) -> bool {
        self.version == version && self.halves[1].matches(value) && self.halves[0].matches(key)
    }

    pub fn embedded(&self) -> &[u8] {
        if let Sign::Embedded(schema) = &self.halves[1] { schema } else { &[] }
    }
}
