//! What a topic's messages are encoded by, and the encoding of one row.

use std::collections::hash_map::{Entry, HashMap};

use frazil_codec::{Fault, FaultKind, Format, Origin, Parts, Scratch, Written};
use frazil_engine::{Error, ErrorKind};
use frazil_pulsar::raw::{Refusal, TopicName};
use frazil_pulsar::{Client, KeyValueEncoding, SchemaInfo, SchemaType};
use frazil_schema::pulsar::Overrides;
use frazil_schema::{JsonDialect, MessageType, Schema, Type, Value, suggestion};
use serde_json::value::RawValue;

use crate::rows::envelope::{self, Envelope, Key, looks_like_one, scalar_text};
use crate::rows::{Content, Row, Speller};

pub struct Target {
    client: Client,
    topic: TopicName,
    types: Overrides,
    /// What the producer registers.
    pub info: SchemaInfo,
    pub format: Format,
    /// The topic has no schema and no type is given, so JSON is sent as it stands.
    is_schemaless: bool,
    /// The topic's own format, if payloads are written by another and will be read by this one.
    guard: Option<Format>,
    key_field: Option<String>,
}

/// The topic's schema versions that rows have named. None for one that it lacks.
pub type Versions = HashMap<i64, Option<Format>>;

pub struct Encoded {
    pub message: (Vec<u8>, Written),
    /// Its schema version is one that the payload was written by.
    pub envelope: Envelope,
}

impl Target {
    /// Changes nothing on the broker.
    pub async fn find(
        client: &Client,
        topic: &TopicName,
        types: Overrides,
        key_field: Option<&str>,
    ) -> Result<Self, Error> {
        if types.value.is_none()
            && let Err(error) = client.raw().partition_count(&topic.with_partition(None)).await
            && error.refusal() == Some(Refusal::NotFound)
        {
            return Err(ErrorKind::Failed.because(format_args!(
                "the topic {topic} does not exist; to make it, give --schema FILE or --type TYPE (json for no schema)"
            )));
        }
        let latest = client.schema(&topic.to_string(), None).await?.filter(|info| info.kind != SchemaType::Bytes);
        let unusable = |error| ErrorKind::Failed.because(format_args!("the schema of {topic} cannot be used: {error}"));
        let is_schemaless = latest.is_none() && types.value.is_none() && types.key.is_none();
        let message = match is_schemaless {
            true => MessageType::json(Schema::of(Type::Any), JsonDialect::Plain),
            false => types.message_type(latest.as_ref()).map_err(unusable)?,
        };
        let format = Format::new(message.clone()).map_err(unusable)?;
        let (info, guard) = match (own_schema(&types, latest.as_ref()), latest) {
            (Some(info), _) => (info, None),
            (None, None) => (SchemaInfo::new(SchemaType::Bytes, ""), None),
            (None, Some(latest)) => {
                let theirs = Overrides { integers: types.integers, ..Overrides::default() }.message_type(Some(&latest));
                if theirs.as_ref().is_ok_and(|theirs| !message.is_encoded_like(theirs)) {
                    return Err(ErrorKind::Failed.because(format_args!(
                        "{topic} has a schema of type {}, whose readers would misread the given type; leave the type out",
                        latest.kind
                    )));
                }
                (latest, theirs.and_then(Format::new).ok().filter(|_| types.value.is_some() || types.key.is_some()))
            }
        };
        let (client, topic, key_field) = (client.clone(), topic.with_partition(None), key_field.map(str::to_owned));
        let target = Self { client, topic, types, info, format, is_schemaless, guard, key_field };
        target.check_key_field().map(|()| target)
    }

    fn check_key_field(&self) -> Result<(), Error> {
        let (Some(path), Type::Record(id)) = (&self.key_field, self.format.schema().root.present()) else {
            return Ok(());
        };
        let name = path.split('.').next().unwrap_or(path);
        let names = || self.format.schema().record(*id).fields.iter().map(|field| field.name.as_str());
        if names().any(|known| known == name) {
            return Ok(());
        }
        Err(ErrorKind::Usage
            .because(format_args!("--key: the schema has no field {name:?}{}", suggestion(name, names()))))
    }

    /// The inner error says why the row does not fit.
    pub async fn encode(
        &self,
        row: &Row<'_>,
        speller: &Speller,
        versions: &mut Versions,
    ) -> Result<Result<Encoded, Fault>, Error> {
        let opened = row.value(speller).map(|value| (looks_like_one(&value), Envelope::open(value)));
        let (has_envelope, mut envelope, value) = match opened {
            Ok((has_envelope, Ok((envelope, value)))) => (has_envelope, envelope, value),
            Ok((_, Err(fault))) | Err(fault) => return Ok(Err(fault)),
        };
        // A line that names a schema version is written by it if it can be, and so comes back as it was.
        if let Some(version) =
            envelope.schema_version.take().filter(|_| self.types.value.is_none() && !self.is_schemaless)
            && let Some(format) = self.version(version, versions).await?
            && let Ok(message) = write(format, value.clone(), speller)
            && envelope.payload.is_none()
        {
            return Ok(self.finish(message, Envelope { schema_version: Some(version), ..envelope }, &value));
        }
        let key_source = if self.key_field.is_some() { value.clone() } else { Value::Null };
        let as_it_stands = match &row.content {
            Content::Json(text) if self.is_schemaless && !value.is_null() => value_text(text, has_envelope),
            _ => None,
        };
        let message = match (envelope.payload.take(), as_it_stands) {
            (Some(payload), _) if self.info.kind == SchemaType::Bytes => Ok((payload, Written::default())),
            (Some(payload), _) => {
                self.format.check(payload[..].into(), &mut Scratch::default()).map(|()| (payload, Written::default()))
            }
            (None, Some(text)) => Ok((text.into(), Written::default())),
            (None, None) => write(&self.format, value, speller),
        };
        Ok(message.and_then(|message| self.finish(message, envelope, &key_source)))
    }

    async fn version<'v>(&self, version: i64, versions: &'v mut Versions) -> Result<Option<&'v Format>, Error> {
        if let Entry::Vacant(unknown) = versions.entry(version) {
            let info =
                if version < 0 { None } else { self.client.schema(&self.topic.to_string(), Some(version)).await? };
            unknown.insert(info.and_then(|info| self.types.message_type(Some(&info)).and_then(Format::new).ok()));
        }
        Ok(versions.get(&version).and_then(Option::as_ref))
    }

    fn finish(
        &self,
        (payload, mut written): (Vec<u8>, Written),
        mut envelope: Envelope,
        value: &Value,
    ) -> Result<Encoded, Fault> {
        if let Some(guard) = self.guard.as_ref().filter(|_| !written.is_null) {
            let parts = Parts { key: written.key.as_ref().and_then(Option::as_deref), value: Some(&payload) };
            guard.check(parts, &mut Scratch::default()).map_err(|fault| {
                fault
                    .kind()
                    .because(format_args!("encoded by the given type, it is not of the topic's own schema: {fault}"))
            })?;
        }
        if let Some(path) = self.key_field.as_ref().filter(|_| envelope.key.is_none() && !written.is_null) {
            let field = value.get(path).or_else(|| path.split('.').try_fold(value, |value, name| value.get(name)));
            let missing = || FaultKind::MissingField.because("a key needs a string or a number here").in_field(path);
            envelope.key = Some(Key::Text(field.and_then(scalar_text).ok_or_else(missing)?));
        }
        if written.key.is_some() && envelope.key.is_some() {
            return Err(FaultKind::Duplicate.because("the pair's key is the message's key, and there is another"));
        }
        // Outside a KEY_VALUE topic, other readers expect a key of text as text.
        if self.info.kind != SchemaType::KeyValue
            && let Some(key) = written.key.take().flatten()
        {
            envelope.key = Some(match str::from_utf8(&key) {
                Ok(text) if !text.contains(char::is_control) => Key::Text(text.to_owned()),
                _ => Key::Bytes(key),
            });
        }
        let key_size = match (&envelope.key, &written.key) {
            (Some(Key::Text(text)), _) => text.len(),
            (Some(Key::Bytes(key)), _) | (_, Some(Some(key))) => key.len().div_ceil(3) * 4,
            _ => 0,
        };
        let properties_size: usize = envelope.properties.iter().map(|(name, text)| name.len() + text.len() + 16).sum();
        let (size, limit) = (payload.len() + key_size + properties_size + 32, self.client.max_message_bytes());
        if size > limit {
            return Err(
                FaultKind::Limit.because(format_args!("the message has {size} bytes, and the broker takes {limit}"))
            );
        }
        Ok(Encoded { message: (payload, written), envelope })
    }
}

fn write(format: &Format, mut value: Value, speller: &Speller) -> Result<(Vec<u8>, Written), Fault> {
    let mut payload = Vec::new();
    speller.respell(format.schema(), &format.schema().root, &mut value)?;
    format.write(&value, Origin::Text, &mut payload).map(|written| (payload, written))
}

/// The value's own text in a line. None if the envelope's members stand among its fields.
fn value_text(line: &str, has_envelope: bool) -> Option<&str> {
    if !has_envelope {
        return Some(line);
    }
    serde_json::from_str::<HashMap<String, &RawValue>>(line).ok()?.get(envelope::VALUE).map(|value| value.get())
}

/// The Pulsar schema for the given types. None if they have none, or only say how to write what the topic has.
fn own_schema(types: &Overrides, latest: Option<&SchemaInfo>) -> Option<SchemaInfo> {
    let value = types.value.as_ref()?.info.clone()?;
    match (latest.map(|info| info.kind), value.kind, &types.key) {
        (_, SchemaType::KeyValue, _) => Some(value),
        (Some(SchemaType::KeyValue), ..) | (Some(SchemaType::Protobuf), SchemaType::ProtobufNative, _) => None,
        (Some(_), SchemaType::Bytes, _) => None,
        (None, _, Some(key)) => Some(SchemaInfo::key_value(key.info.as_ref()?, &value, KeyValueEncoding::Separated)),
        _ => Some(value),
    }
}
