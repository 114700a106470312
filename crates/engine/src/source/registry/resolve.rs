//! From a naming that has not been met before to the schema that it stands for.

use std::collections::BTreeMap;
use std::sync::Arc;

use frazil_confluent::{Client, Placement, Registered, SchemaId, Subjects};
use frazil_pulsar::raw::StoredSchema;
use frazil_schema::connect::row_of_change;
use frazil_schema::external::{self, Definition, External, Frame, Language};
use frazil_schema::pulsar::SchemaInfo;
use frazil_schema::{KeyValueEncoding, short_name};
use frazil_table::dead_letters::Cause;

use super::history::History;
use super::labels::{Label, Verdict};
use super::naming::{Carrier, Mark, Naming, Sign};
use super::topic::{Fetched, Half};
use super::{FIRST_LABEL, RegistrySource};
use crate::binding::WriterSchema;
use crate::{Error, ErrorKind, locked};

/// Each has a decoder, and senders decide how many there are.
const MAX_LABELS: usize = 5000;
const HALVES: [&str; 2] = ["key", "value"];

/// Ids that cannot be used, and why. They are asked for again with the next delivery, which is younger than the answer.
pub(super) type Misses = BTreeMap<SchemaId, String>;

impl RegistrySource {
    pub(super) async fn verdict(
        &self,
        topic: &str,
        carrier: &Carrier,
        Naming { version, halves: marks }: &Naming<Mark<'_>>,
        misses: &mut Misses,
    ) -> Result<Verdict, Error> {
        let (known, count) = self.with_topic(topic, |state| {
            (state.labels.iter().find(|label| label.naming.matches(*version, marks)).cloned(), state.labels.len())
        });
        match known {
            Some(label) => return Ok(Verdict::Labelled(label)),
            None if count >= MAX_LABELS => {
                let why = format!("the topic's messages name more than the limit of {MAX_LABELS} schemas");
                return Ok(Verdict::Refused(cause("limit", 1, why)));
            }
            None => {}
        }
        let (mut signs, mut halves) = ([Sign::Absent, Sign::Absent], [None, None]);
        for index in 0..2 {
            (signs[index], halves[index]) = match self.half(topic, index, &marks[index], misses).await? {
                Ok(understood) => understood,
                Err(cause) => return Ok(Verdict::Refused(cause)),
            };
        }
        let version_in_subject = halves[1].as_ref().and_then(|half| half.version).filter(|_| self.inner.has_frames());
        for (index, half) in halves.iter_mut().enumerate() {
            match (&half, &signs[index]) {
                // Any sender can put in a schema, and a broken one must not be taken for the topic's.
                (Some(half), Sign::Embedded(_)) if half.schema.bare_type().and_then(row_of_change).is_err() => {}
                (Some(_), _) => self.with_topic(topic, |state| state.last_seen[index].clone_from(half)),
                (None, Sign::Absent) if carrier.names(index) => {
                    *half = self.stand_in(topic, index, false).await?;
                    // A pair's column would get a type that later messages do not fit.
                    if half.is_none() && carrier.names(0) {
                        let why = format!("the {} is null, and nothing has shown its schema yet", HALVES[index]);
                        return Ok(Verdict::Refused(cause("schema", index, why)));
                    }
                }
                (None, _) => {}
            }
        }
        let key = match (&halves[1], &signs[1]) {
            (None, Sign::Absent) if !carrier.names(0) => *version,
            _ => self.add_schema(self.writer_schema(topic, carrier, halves)),
        };
        let naming = Naming { version: *version, halves: signs };
        let label = Arc::new(Label { naming, key, version: version_in_subject });
        self.with_topic(topic, |state| state.labels.push(label.clone()));
        Ok(Verdict::Labelled(label))
    }

    pub(super) fn add_schema(&self, schema: Result<WriterSchema, String>) -> Option<i64> {
        let mut schemas = locked(&self.schemas);
        schemas.push(schema);
        Some(FIRST_LABEL + schemas.len() as i64 - 1)
    }

    async fn half(
        &self,
        topic: &str,
        index: usize,
        mark: &Mark<'_>,
        misses: &mut Misses,
    ) -> Result<Result<(Sign, Option<Half>), Cause>, Error> {
        let is_declared = if index == 0 { self.decoding.types.key.is_some() } else { self.decoding.is_declared() };
        let (bytes, id) = match (mark, mark.id()) {
            (Mark::Absent, _) => return Ok(Ok((Sign::Absent, None))),
            (Mark::Embedded(text), _) => {
                let definition = Definition::new(Language::Connect, String::from_utf8_lossy(text));
                let schema = External { definition, message: None, frame: Frame::default() };
                return Ok(Ok((Sign::Embedded(text.to_vec()), Some(Half { schema, id: None, version: None }))));
            }
            (Mark::Inside(_), None) if is_declared => return Ok(Ok((Sign::Unframed, None))),
            (Mark::Inside(_), None) => {
                let why = format!("the {} does not name its schema, as the others on this topic do", HALVES[index]);
                return Ok(Err(cause("unframed", index, why)));
            }
            (Mark::Beside(_), None) => {
                let why = format!("the id of the {}'s schema is not in Confluent's form", HALVES[index]);
                return Ok(Err(cause("unframed", index, why)));
            }
            (Mark::Inside(bytes) | Mark::Beside(bytes), Some(id)) => (bytes, id),
        };
        let (registered, version) = match self.fetch(topic, index, id, misses).await? {
            Ok(fetched) => fetched,
            Err(why) => return Ok(Err(cause("schema", index, why))),
        };
        let schema = match registered.named_by(bytes, matches!(mark, Mark::Inside(_))) {
            Ok(schema) => schema,
            Err(why) => return Ok(Err(cause("schema", index, why))),
        };
        if let Some(why) = schema.message.as_ref().filter(|_| index == 1).and_then(|name| self.other_type(topic, name))
        {
            return Ok(Err(cause("incompatible_schema", index, why)));
        }
        Ok(Ok((Sign::Frame(schema.frame.clone()), Some(Half { schema, id: Some(id), version }))))
    }

    /// The first Protobuf message type that is met becomes the topic's. Says why a message of this one is refused.
    fn other_type(&self, topic: &str, found: &str) -> Option<String> {
        let own = match &self.decoding.registry.message {
            Some(named) if is_named(found, named) => return None,
            Some(named) => named.clone(),
            None if !self.has_table => return None,
            None => self.with_topic(topic, |state| state.message.get_or_insert_with(|| found.to_owned()).clone()),
        };
        (own != found).then(|| {
            format!(
                "the record is a Protobuf {found}, and the topic's message type is {own}; a table takes one type, so \
                 read these into another with protobuf_message_name = {}",
                short_name(found)
            )
        })
    }

    async fn fetch(
        &self,
        topic: &str,
        index: usize,
        id: SchemaId,
        misses: &mut Misses,
    ) -> Result<Result<Fetched, String>, Error> {
        let known = self.with_topic(topic, |state| state.fetched[index].get(&id).cloned());
        if let Some(settled) = known.map(Ok).or_else(|| misses.get(&id).cloned().map(Err)) {
            return Ok(settled);
        }
        let (client, subjects) = self.subjects(topic)?;
        let registered = match unless_unusable(client.schema_by_id(id, &subjects.0[index]).await)? {
            Ok(registered) => registered,
            Err(why) => return Ok(Err(misses.entry(id).or_insert(why).clone())),
        };
        let version = client.version_of(&registered, &subjects.0[index]).await?;
        let fetched = (Arc::new(registered), version);
        self.with_topic(topic, |state| state.fetched[index].insert(id, fetched.clone()));
        Ok(Ok(fetched))
    }

    pub(super) fn subjects(&self, topic: &str) -> Result<(&Client, Subjects), Error> {
        Ok((self.decoding.registry.client.as_ref().ok_or_else(|| needs_registry(topic))?, Subjects::of(topic)))
    }

    /// The schema for a half that names none: the last that was seen or the subject's latest, in either order.
    pub(super) async fn stand_in(&self, topic: &str, index: usize, wants_latest: bool) -> Result<Option<Half>, Error> {
        let last_seen = self.with_topic(topic, |state| state.last_seen[index].clone());
        if last_seen.is_some() && !wants_latest {
            return Ok(last_seen);
        }
        Ok(self.by_subject(topic, index, None).await?.or(last_seen))
    }

    /// None too where the version cannot be used, or does not say which Protobuf message is meant.
    pub(super) async fn by_subject(
        &self,
        topic: &str,
        index: usize,
        version: Option<i64>,
    ) -> Result<Option<Half>, Error> {
        let (client, subjects) = self.subjects(topic)?;
        let subject = &subjects.0[index];
        let named = self.decoding.registry.message.clone().filter(|_| index == 1);
        let message = named.clone().or_else(|| {
            self.with_topic(topic, |state| {
                let last_seen = state.last_seen[index].as_ref().and_then(|half| half.schema.message.clone());
                state.message.clone().filter(|_| index == 1).or(last_seen)
            })
        });
        let half = |registered: Registered| {
            let schema = registered.framed(message.as_deref(), Placement::Beside)?;
            Ok(Half { schema, id: Some(registered.id), version: registered.version })
        };
        let registered = unless_unusable(client.schema_by_subject(subject, version).await)?;
        match registered.and_then(|registered| registered.map(half).transpose()) {
            Ok(half) => Ok(half),
            Err(_) if version.is_some() => Ok(None),
            Err(why) if named.is_some() => Err(ErrorKind::Usage.because(format_args!("protobuf_message_name: {why}"))),
            Err(why) => {
                tracing::warn!("{subject} gives the table no columns, so its first records will: {why}");
                Ok(None)
            }
        }
    }

    pub(super) fn writer_schema(
        &self,
        topic: &str,
        carrier: &Carrier,
        halves: [Option<Half>; 2],
    ) -> Result<WriterSchema, String> {
        let topic = self.history_prefix(topic);
        let [key, value] = halves.each_ref().map(Option::as_ref);
        if let (Carrier::Embedded, Some(value)) = (carrier, value) {
            let title = "the schema in the message".to_owned();
            return WriterSchema::of_changes(&self.decoding, format!("{topic} debezium"), &value.schema, title);
        }
        let history = History {
            has_keys: carrier.names(0),
            is_by_id: value.is_some_and(|value| value.version.is_none()),
            message: value.and_then(|value| value.schema.message.clone()),
        };
        let order = |half: Option<&Half>| match half.map(|half| (half.version, half.id)) {
            Some((Some(version), _)) => version,
            Some((None, Some(SchemaId::Number(id)))) => id.into(),
            _ => 0,
        };
        let title = match value.map(|value| (value.version, value.id)) {
            Some((Some(version), Some(id))) => format!("schema version {version} ({id})"),
            Some((None, Some(id))) => format!("the schema with {id}"),
            _ => "the key's schema".to_owned(),
        };
        if let Some(value) = value.filter(|_| self.decoding.is_debezium()) {
            return WriterSchema::of_changes(&self.decoding, history.name(&topic), &value.schema, title);
        }
        let version = history.number([order(key), order(value)]);
        let stored = StoredSchema { version, info: carrier.filled(halves) };
        WriterSchema::titled(&self.decoding, history.name(&topic), Some(stored), title)
    }
}

impl Carrier {
    /// Whether the key, or else the value, has a schema in the registry.
    pub(super) fn names(&self, index: usize) -> bool {
        match self {
            Self::Broker | Self::Embedded => false,
            Self::Frames { has_keys } => *has_keys || index == 1,
            Self::Metadata { halves, .. } => halves[index],
        }
    }

    pub(super) fn filled(&self, halves: [Option<Half>; 2]) -> SchemaInfo {
        let one = external::placeholder();
        let placeholder = match self {
            Self::Metadata { placeholder, .. } => placeholder.info.clone(),
            Self::Frames { has_keys: true } => SchemaInfo::key_value(&one, &one, KeyValueEncoding::Separated),
            _ => one,
        };
        external::fill(&placeholder, halves.map(|half| half.map(|half| half.schema)))
    }
}

/// A message may be named without its package.
pub(super) fn is_named(full: &str, name: &str) -> bool {
    full.strip_suffix(name.trim_start_matches('.')).is_some_and(|before| before.is_empty() || before.ends_with('.'))
}

pub fn needs_registry(topic: &str) -> Error {
    ErrorKind::Usage.because(format_args!(
        "the messages of {topic} name their schemas in a schema registry; give its address as schemaRegistryUrl, or \
         with --schema-registry (or else give their type, such as bytes, as value.type or with --type)"
    ))
}

/// The inner error is about one schema. Any other is about the registry, and makes no dead letter.
fn unless_unusable<T>(outcome: Result<T, frazil_confluent::Error>) -> Result<Result<T, String>, Error> {
    use frazil_confluent::ErrorKind::{NotFound, Schema};
    match outcome {
        Err(error) if matches!(error.kind(), NotFound | Schema) => Ok(Err(error.to_string())),
        outcome => Ok(Ok(outcome?)),
    }
}

fn cause(kind: &str, index: usize, message: String) -> Cause {
    Cause { kind: kind.to_owned(), field: (index == 0).then(|| HALVES[0].to_owned()), message }
}
