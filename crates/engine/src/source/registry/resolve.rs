//! From a naming that has not been met before to the schema that it stands for.

use std::sync::Arc;

use frazil_columns::SchemaVersion;
use frazil_confluent::{Client, Placement, Registered, SchemaId, Subjects};
use frazil_pulsar::raw::StoredSchema;
use frazil_schema::external::{self, Definition, External, Frame, Language};
use frazil_schema::pulsar::SchemaInfo;
use frazil_schema::{KeyValueEncoding, short_name};
use frazil_table::dead_letters::Cause;

use super::fetch::{Misses, unless_unusable};
use super::history::{History, Rank};
use super::labels::{Label, Open, Verdict};
use super::naming::{Carrier, Mark, Naming, Sign};
use super::topic::Half;
use super::trial::{Candidates, try_out};
use super::{FIRST_LABEL, RegistrySource};
use crate::binding::{EMBEDDED, Lineage, WriterSchema};
use crate::pipeline::cause_of;
use crate::{Error, ErrorKind, locked};

/// Each has a decoder, and senders decide how many there are.
const MAX_LABELS: usize = 5000;
const HALVES: [&str; 2] = ["key", "value"];

impl RegistrySource {
    pub(super) async fn verdict(
        &self,
        topic: &str,
        carrier: &Carrier,
        open: &Open,
        misses: &Misses,
        candidates: &mut Candidates,
    ) -> Result<Verdict, Error> {
        let Naming { version, halves: marks } = &open.naming;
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
            (signs[index], halves[index]) = match self.half(topic, carrier, index, &marks[index], misses) {
                Ok(understood) => understood,
                Err(cause) => return Ok(Verdict::Refused(cause)),
            };
        }
        let shown = halves.clone();
        for (index, half) in halves.iter_mut().enumerate() {
            if matches!(signs[index], Sign::Absent) && carrier.names(index) {
                *half = self.stand_in(topic, index, false).await?;
                // A pair's column would get a type that later messages do not fit.
                if half.is_none() && carrier.names(0) {
                    let why = format!("the {} is null, and nothing has shown its schema yet", HALVES[index]);
                    return Ok(Verdict::Refused(cause("schema", index, why)));
                }
            }
        }
        let is_null = halves[1].is_none() && matches!(signs[1], Sign::Absent) && !carrier.names(0);
        let (naming, mut key) = (Naming { version: *version, halves: signs }, *version);
        if !is_null {
            let tried = candidates.iter().position(|(naming, _)| naming.matches(*version, marks));
            let schema = match (tried, carrier, &halves[1]) {
                (Some(place), ..) => Ok(candidates.swap_remove(place).1),
                // The schema in one event says nothing about another.
                (None, Carrier::Embedded, None) => self.inner.schema(topic, *version).await?,
                (None, ..) => self.writer_schema(topic, carrier, halves),
            };
            if let Ok(schema) = &schema {
                if self.needs_trial(topic, &shown)
                    && let Err(fault) = try_out(schema, open, &self.decoding)
                {
                    candidates.push((naming, schema.clone()));
                    return Ok(Verdict::Refused(cause_of(&fault)));
                }
                self.with_topic(topic, |state| state.adopt(&shown, self.has_table));
            }
            key = self.add_schema(schema);
        }
        let rank = shown[1].as_ref().and_then(|half| half.rank).filter(|_| self.inner.has_frames());
        let label = Arc::new(Label { naming, key, version: rank.map(Rank::version) });
        self.with_topic(topic, |state| state.labels.push(label.clone()));
        Ok(Verdict::Labelled(label))
    }

    /// Whether the table would follow another subject's schema, or be tied to a Protobuf type.
    fn needs_trial(&self, topic: &str, shown: &[Option<Half>; 2]) -> bool {
        let is_open =
            self.decoding.registry.message.is_none() && self.with_topic(topic, |state| state.message.is_none());
        let would_tie = is_open && shown[1].as_ref().is_some_and(|value| value.schema.message.is_some());
        self.has_table && (would_tie || shown.iter().flatten().any(Half::is_foreign))
    }

    pub(super) fn add_schema(&self, schema: Result<WriterSchema, String>) -> Option<i64> {
        let mut schemas = locked(&self.schemas);
        schemas.push(schema);
        Some(FIRST_LABEL + schemas.len() as i64 - 1)
    }

    fn half(
        &self,
        topic: &str,
        carrier: &Carrier,
        index: usize,
        mark: &Mark<'_>,
        misses: &Misses,
    ) -> Result<(Sign, Option<Half>), Cause> {
        let is_declared = if index == 0 { self.decoding.types.key.is_some() } else { self.decoding.is_declared() };
        let (bytes, id) = match (mark, mark.id()) {
            (Mark::Absent, _) => return Ok((Sign::Absent, None)),
            (Mark::Embedded(text), _) => {
                let definition = Definition::new(Language::Connect, String::from_utf8_lossy(text));
                let schema = External { definition, message: None, frame: Frame::default() };
                return Ok((Sign::Embedded(text.to_vec()), Some(Half { schema, id: None, rank: None })));
            }
            (Mark::Inside(_), None) if is_declared || !carrier.names(index) => return Ok((Sign::Unframed, None)),
            (Mark::Inside(_), None) => {
                let advice = ["; to read the values alone, give --ignore-key-schema and name another table", ""][index];
                let half = HALVES[index];
                let why = format!("the {half} does not name its schema, as the others on this topic do{advice}");
                return Err(cause("unframed", index, why));
            }
            (Mark::Beside(_), None) => {
                let why = format!("the id of the {}'s schema is not in Confluent's form", HALVES[index]);
                return Err(cause("unframed", index, why));
            }
            (Mark::Inside(bytes) | Mark::Beside(bytes), Some(id)) => (bytes, id),
        };
        let unusable = |why| cause("schema", index, why);
        let (registered, rank) = self.fetched(topic, index, id, misses).map_err(unusable)?;
        let schema = registered.named_by(bytes, matches!(mark, Mark::Inside(_))).map_err(unusable)?;
        if let Some(why) = schema.message.as_ref().filter(|_| index == 1).and_then(|name| self.other_type(topic, name))
        {
            return Err(cause("incompatible_schema", index, why));
        }
        Ok((Sign::Frame(schema.frame.clone()), Some(Half { schema, id: Some(id), rank })))
    }

    /// Says why a message of this Protobuf type is refused.
    fn other_type(&self, topic: &str, found: &str) -> Option<String> {
        let own = match &self.decoding.registry.message {
            Some(named) if is_named(found, named) => return None,
            Some(named) => named.clone(),
            None => self.with_topic(topic, |state| state.message.clone())?,
        };
        (own != found).then(|| {
            format!(
                "the record is a Protobuf {found}, and the topic's message type is {own}; a table takes one type, so \
                 read these into another with protobuf_message_name = {}",
                short_name(found)
            )
        })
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
        let with_frame =
            |registered: Registered| Ok((registered.framed(message.as_deref(), Placement::Beside)?, registered));
        let registered = unless_unusable(client.schema_by_subject(subject, version).await)?;
        match registered.and_then(|registered| registered.map(with_frame).transpose()) {
            Ok(None) => Ok(None),
            Ok(Some((schema, registered))) => {
                let rank = self.rank(topic, index, &registered, registered.version).await?;
                Ok(Some(Half { schema, id: Some(registered.id), rank }))
            }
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
            return WriterSchema::of_changes(&self.decoding, format!("{topic}{EMBEDDED}"), &value.schema, title);
        }
        let history = History {
            has_keys: carrier.names(0),
            is_by_id: value.is_some_and(Half::is_foreign),
            message: value.and_then(|value| value.schema.message.clone()),
        };
        let title = match value.map(|value| (value.rank.map(Rank::version), value.id)) {
            Some((Some(version), Some(id))) => format!("schema version {version} ({id})"),
            Some((None, Some(id))) => format!("the schema with {id}"),
            _ => "the key's schema".to_owned(),
        };
        if let Some(value) = value.filter(|_| self.decoding.is_debezium()) {
            return WriterSchema::of_changes(&self.decoding, history.name(&topic), &value.schema, title);
        }
        let key_version = key.map(|key| {
            let name = |is_by_id| History::name_for_keys(&topic, is_by_id);
            let own = SchemaVersion { subject: name(key.is_foreign()), number: order(key) };
            Lineage { own, yields_to: key.is_foreign().then(|| name(false)) }
        });
        let version = match (value, carrier) {
            (Some(value), _) => order(value),
            (None, Carrier::Metadata { placeholder, halves: [_, false] }) => placeholder.version,
            (None, _) => 0,
        };
        let (name, stored) = (history.name(&topic), StoredSchema { version, info: carrier.filled(halves) });
        let mut schema = WriterSchema::titled(&self.decoding, name.clone(), Some(stored), title)?;
        // A type that the job declares is counted under another name, and yields to nothing.
        if history.is_by_id && schema.version.own.subject == name {
            schema.version.yields_to = Some(History { is_by_id: false, ..history }.name(&topic));
        }
        Ok(WriterSchema { key_version, ..schema })
    }
}

fn order(half: &Half) -> i64 {
    match (half.rank, half.id) {
        (Some(Rank(number)), _) => number,
        (None, Some(SchemaId::Number(id))) => id.into(),
        (None, _) => 0,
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

fn cause(kind: &str, index: usize, message: String) -> Cause {
    Cause { kind: kind.to_owned(), field: (index == 0).then(|| HALVES[0].to_owned()), message }
}
