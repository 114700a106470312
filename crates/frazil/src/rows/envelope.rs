//! What a line says of its message besides the value. `consume` writes these members, and `produce` takes them back.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use chrono::{DateTime, SecondsFormat, Utc};
use frazil_codec::{Fault, FaultKind};
use frazil_schema::Value;
use serde_json::json;

pub const VALUE: &str = "__value";
/// A payload without a schema that is not JSON, as text or in base64.
pub const TEXT: &str = "__text";
pub const BASE64_PAYLOAD: &str = "__base64";
pub const KEY: &str = "__key";
const BASE64_KEY: &str = "__key_base64";
pub const PROPERTIES: &str = "__properties";
/// Kafka's headers as pairs of a name and base64.
pub const HEADERS: &str = "__headers_base64";
pub const EVENT_TIME: &str = "__event_time";
pub const SCHEMA_VERSION: &str = "__schema_version";

/// The last five are the broker's to decide, so `produce` passes over them.
#[rustfmt::skip]
pub const MEMBERS: [&str; 14] = [
    VALUE, TEXT, BASE64_PAYLOAD, KEY, BASE64_KEY, PROPERTIES, HEADERS, EVENT_TIME, SCHEMA_VERSION,
    "__topic", "__partition", "__position", "__publish_time", "__producer",
];

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Key {
    Text(String),
    Bytes(Vec<u8>),
}

impl Key {
    pub fn of_bytes(key: Vec<u8>) -> Self {
        match str::from_utf8(&key) {
            Ok(text) if !text.contains(char::is_control) => Self::Text(text.to_owned()),
            _ => Self::Bytes(key),
        }
    }

    pub fn into_bytes(self) -> Vec<u8> {
        match self {
            Self::Text(text) => text.into(),
            Self::Bytes(bytes) => bytes,
        }
    }
}

pub type Header = (String, Option<Vec<u8>>);

#[derive(Debug, Default)]
pub struct Envelope {
    pub key: Option<Key>,
    pub properties: BTreeMap<String, String>,
    pub headers: Vec<Header>,
    pub event_time: Option<DateTime<Utc>>,
    pub schema_version: Option<i64>,
    /// In place of a value.
    pub payload: Option<Vec<u8>>,
}

/// Whether `produce` would take some of this value's members for an envelope's.
pub fn looks_like_one(value: &Value) -> bool {
    MEMBERS.iter().any(|name| value.get(name).is_some())
}

impl Envelope {
    /// Parts a row from its envelope, whose members stand around `__value` or among the row's own fields.
    pub fn open(row: Value) -> Result<(Self, Value), Fault> {
        let mut envelope = Self::default();
        let Value::Map(members) = row else { return Ok((envelope, row)) };
        let (mut fields, mut value) = (Vec::with_capacity(members.len()), None);
        for (name, member) in members {
            match MEMBERS.into_iter().find(|known| name.as_str() == Some(known)) {
                Some(VALUE) => value = Some(member),
                Some(name) => envelope.take(name, member).map_err(|fault| fault.in_field(name))?,
                None => fields.push((name, member)),
            }
        }
        match (fields.first(), usize::from(value.is_some()) + usize::from(envelope.payload.is_some())) {
            (_, 0) => Ok((envelope, Value::Map(fields))),
            (None, 1) => Ok((envelope, value.unwrap_or_default())),
            (other, _) => Err(FaultKind::Duplicate
                .because("the line has its value in another member already")
                .in_field(other.and_then(|(name, _)| name.as_str()).unwrap_or(VALUE))),
        }
    }

    fn take(&mut self, name: &str, member: Value) -> Result<(), Fault> {
        let expected = |what| FaultKind::WrongType.because(format_args!("expected {what}"));
        let bytes = |text: &str| BASE64.decode(text).map_err(|_| expected("base64"));
        match (name, member) {
            (_, Value::Null) => {}
            (KEY, key) => self.key = Some(Key::Text(scalar_text(&key).ok_or_else(|| expected("a string"))?)),
            (BASE64_KEY, Value::String(text)) => self.key = Some(Key::Bytes(bytes(&text)?)),
            (TEXT, Value::String(text)) => self.payload = Some(text.into()),
            (BASE64_PAYLOAD, Value::String(text)) => self.payload = Some(bytes(&text)?),
            (BASE64_KEY | TEXT | BASE64_PAYLOAD, _) => return Err(expected("a string")),
            (PROPERTIES, properties) => {
                let text_of = |(name, value): &(Value, Value)| scalar_text(name).zip(scalar_text(value));
                let texts =
                    if let Value::Map(entries) = properties { entries.iter().map(text_of).collect() } else { None };
                self.properties = texts.ok_or_else(|| expected("an object of strings"))?;
            }
            (HEADERS, headers) => {
                let header = |pair: &Value| match pair {
                    Value::List(pair) => match &pair[..] {
                        [Value::String(name), Value::String(text)] => Some((name.clone(), Some(bytes(text).ok()?))),
                        [Value::String(name), Value::Null] => Some((name.clone(), None)),
                        _ => None,
                    },
                    _ => None,
                };
                let pairs = if let Value::List(pairs) = headers { pairs.iter().map(header).collect() } else { None };
                self.headers = pairs.ok_or_else(|| expected("a list of pairs, each a name and base64"))?;
            }
            (EVENT_TIME, time) => {
                let time = time
                    .as_i64()
                    .and_then(DateTime::from_timestamp_millis)
                    .or(time.as_str().and_then(|text| text.parse().ok()));
                let time =
                    time.filter(|time| time.timestamp_millis() > 0 && time.timestamp_subsec_nanos() % 1_000_000 == 0);
                self.event_time =
                    Some(time.ok_or_else(|| expected("a time after 1970, with a zone and in whole milliseconds"))?);
            }
            (SCHEMA_VERSION, version) => {
                self.schema_version = Some(version.as_i64().ok_or_else(|| expected("an integer"))?)
            }
            _ => {}
        }
        Ok(())
    }
}

/// As a key or a property has it.
pub fn scalar_text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) | Value::Decimal(text) => Some(text.clone()),
        Value::Integer(number) => Some(number.to_string()),
        Value::Unsigned(number) => Some(number.to_string()),
        Value::Boolean(truth) => Some(truth.to_string()),
        Value::Uuid(uuid) => Some(uuid.to_string()),
        _ => None,
    }
}

pub type Member = (&'static str, serde_json::Value);

pub fn key_member(key: Option<Key>) -> Member {
    match key {
        Some(Key::Text(text)) => (KEY, text.into()),
        Some(Key::Bytes(bytes)) => (BASE64_KEY, BASE64.encode(bytes).into()),
        None => (KEY, serde_json::Value::Null),
    }
}

pub struct Metadata<'a> {
    pub headers: Vec<Header>,
    pub event_time: Option<DateTime<Utc>>,
    pub publish_time: Option<DateTime<Utc>>,
    pub topic: &'a str,
    pub partition: Option<u32>,
    pub position: String,
    pub producer: Option<String>,
    pub schema_version: Option<i64>,
}

impl Metadata<'_> {
    pub fn members(self) -> [Member; 8] {
        let iso = |time: DateTime<Utc>| time.to_rfc3339_opts(SecondsFormat::Millis, true);
        [
            headers_member(&self.headers),
            (EVENT_TIME, self.event_time.map(iso).into()),
            ("__publish_time", self.publish_time.map(iso).into()),
            ("__topic", self.topic.into()),
            ("__partition", self.partition.into()),
            ("__position", self.position.into()),
            ("__producer", self.producer.into()),
            (SCHEMA_VERSION, self.schema_version.into()),
        ]
    }
}

/// As properties, unless an object of strings would lose something.
fn headers_member(headers: &[Header]) -> Member {
    let texts = headers.iter().filter_map(|(name, value)| Some((name, str::from_utf8(value.as_ref()?).ok()?)));
    let properties: BTreeMap<_, _> = texts.collect();
    if properties.len() == headers.len() {
        return (PROPERTIES, json!(properties));
    }
    (
        HEADERS,
        headers.iter().map(|(name, value)| json!([name, value.as_ref().map(|bytes| BASE64.encode(bytes))])).collect(),
    )
}
