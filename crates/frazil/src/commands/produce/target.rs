//! What a topic's messages are encoded by, and the encoding of one row.

use std::collections::hash_map::{Entry, HashMap};

use frazil_codec::{Fault, FaultKind, Format, Origin, Parts, Scratch, Written};
use frazil_engine::job::RegistryOptions;
use frazil_engine::{Error, ErrorKind};
use frazil_pulsar::{KeyValueEncoding, SchemaInfo, SchemaType};
use frazil_schema::external::Frame;
use frazil_schema::pulsar::Overrides;
use frazil_schema::{JsonDialect, MessageType, Schema, Type, Value, suggestion};
use serde_json::value::RawValue;

use super::broker::{Broker, Producer};
use super::registry::Framing;
use crate::arguments::Produce;
use crate::rows::envelope::{self, Envelope, Key, looks_like_one, scalar_text};
use crate::rows::{Content, Row, Speller};

pub struct Target {
    pub broker: Broker,
    framing: Option<Framing>,
    types: Overrides,
    /// What the producer registers.
    info: SchemaInfo,
    pub format: Format,
    /// The topic has no schema and no type is given, so JSON is sent as it stands.
    is_schemaless: bool,
    /// The topic's own format, if payloads are written by another and will be read by this one.
    guard: Option<Format>,
    key_field: Option<String>,
}

/// The topic's schema versions that rows have named. None for one that it lacks.
pub type Versions = HashMap<i64, Option<Version>>;

pub struct Version {
    format: Format,
    /// The value's, if the version is a registry's.
    pub frame: Option<Frame>,
}

pub struct Encoded {
    pub message: (Vec<u8>, Written),
    /// Its schema version is one that the payload was written by.
    pub envelope: Envelope,
}

impl Target {
    /// Changes nothing on the broker or in the registry.
    pub async fn find(
        broker: Broker,
        options: &Produce,
        types: Overrides,
        registry: RegistryOptions,
    ) -> Result<Self, Error> {
        let (topic, lacks_topic) = (broker.destination(), types.value.is_none() && broker.lacks_topic().await);
        let stored = if lacks_topic { None } else { broker.schema(None).await? };
        let stored = stored.filter(|info| info.kind != SchemaType::Bytes);
        let framing = Framing::find(&broker, stored.as_ref(), &types, registry, options.schema_id_in_header).await?;
        if lacks_topic && framing.is_none() {
            return Err(ErrorKind::Failed.because(format_args!(
                "the topic {topic} does not exist; to make it, give --schema FILE or --type TYPE (json for no schema)"
            )));
        }
        let latest = framing.as_ref().map(Framing::latest).or(stored);
        let unusable = |error| ErrorKind::Failed.because(format_args!("the schema of {topic} cannot be used: {error}"));
        let is_schemaless = latest.is_none() && types.value.is_none() && types.key.is_none();
        let message = match is_schemaless {
            true => MessageType::json(Schema::of(Type::Any), JsonDialect::Plain),
            false => types.message_type(latest.as_ref()).map_err(unusable)?,
        };
        let format = Format::new(message.clone()).map_err(unusable)?;
        let (info, guard) = match (own_schema(&types, latest.as_ref()).filter(|_| framing.is_none()), latest) {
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
        let key_field = options.key.clone();
        let target = Self { broker, framing, types, info, format, is_schemaless, guard, key_field };
        target.check_key_field().map(|()| target)
    }

    /// Registers the schema. Also gives the frames of keys and of values.
    pub async fn open(&self) -> Result<(Producer, [Option<Frame>; 2]), Error> {
        let (info, frames) = match &self.framing {
            Some(framing) => framing.register().await?,
            None => (self.info.clone(), [None, None]),
        };
        Ok((self.broker.producer(info).await?, frames))
    }

    fn check_key_field(&self) -> Result<(), Error> {
        if self.key_field.is_some() && self.framing.is_some() && self.format.reads_key() {
            return Err(ErrorKind::Usage
                .because(r#"--key: the topic's keys have a schema, so write each row as {"key": ..., "value": ...}"#));
        }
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
            let found = match &self.framing {
                Some(framing) if self.broker.is_kafka() => {
                    framing.version(version).await?.map(|(info, frame)| (info, Some(frame)))
                }
                None if version >= 0 => self.broker.schema(Some(version)).await?.map(|info| (info, None)),
                // Pulsar's number is only its placeholder's.
                _ => None,
            };
            let format_of = |info| self.types.message_type(Some(&info)).and_then(Format::new).ok();
            unknown.insert(found.and_then(|(info, frame)| Some(Version { format: format_of(info)?, frame })));
        }
        Ok(versions.get(&version).and_then(Option::as_ref).map(|version| &version.format))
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
            envelope.key = Some(Key::of_bytes(key));
        }
        if !envelope.headers.is_empty() && !self.broker.is_kafka() {
            return Err(FaultKind::WrongType.because("Pulsar has only properties of text").in_field(envelope::HEADERS));
        }
        let key_size = match (&envelope.key, &written.key) {
            (Some(Key::Text(text)), _) => text.len(),
            (Some(Key::Bytes(key)), _) | (_, Some(Some(key))) => key.len().div_ceil(3) * 4,
            _ => 0,
        };
        let headers = envelope.headers.iter().map(|(name, value)| name.len() + value.as_ref().map_or(0, Vec::len));
        let properties = envelope.properties.iter().map(|(name, text)| name.len() + text.len());
        let properties_size: usize = properties.chain(headers).map(|size| size + 16).sum();
        let (size, limit) = (payload.len() + key_size + properties_size + 32, self.broker.max_message_bytes());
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
