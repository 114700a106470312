//! Finding out where a topic's messages have their schemas, and labelling them.

use frazil_confluent::SchemaId;
use frazil_schema::Wire;
use frazil_schema::language::Declared;

use super::RegistrySource;
use super::fetch::Misses;
use super::labels::Labelled;
use super::naming::{Carrier, Mark};
use super::resolve::needs_registry;
use super::topic::{Framing, Tally};
use super::trial::Candidates;
use crate::Error;
use crate::source::{Delivery, Messages, SchemaKey};

/// A look at a topic's beginning gives up after so many ids that cannot be used. It judges no message.
const MOST_MISSES_IN_A_LOOK: usize = 32;

impl RegistrySource {
    /// Whether the job's own type reads the values as they are, frames or none.
    fn is_bypassed(&self) -> bool {
        let is_declared_alone = self.decoding.is_declared() && !self.decoding.is_debezium();
        is_verbatim(&self.decoding.types.value) || (is_declared_alone && self.decoding.registry.client.is_none())
    }

    /// `in_hand` are the messages that it is wanted for, if there are any yet.
    pub(super) async fn carrier(
        &self,
        topic: &str,
        version: SchemaKey,
        in_hand: &[&dyn Messages],
    ) -> Result<Carrier, Error> {
        let carrier = match self.with_topic(topic, |state| state.carriers.get(&version).cloned()) {
            _ if self.is_bypassed() => Carrier::Broker,
            _ if self.inner.has_frames() => match self.framing(topic, in_hand).await? {
                Framing::Framed { has_keys } => Carrier::Frames { has_keys },
                Framing::Unknown | Framing::Plain => Carrier::Broker,
            },
            Some(known) => known,
            None => {
                let carrier = Carrier::of(self.inner.stored_schema(topic, version).await?);
                self.with_topic(topic, |state| state.carriers.insert(version, carrier.clone()));
                carrier
            }
        };
        match carrier {
            Carrier::Broker if self.decoding.is_debezium() => Ok(Carrier::Embedded),
            Carrier::Metadata { halves, .. } if self.decoding.registry.client.is_none() => match halves {
                [true, false] if self.decoding.types.key.is_some() => Ok(Carrier::Broker),
                _ => Err(needs_registry(topic)),
            },
            carrier => Ok(carrier),
        }
    }

    /// A Kafka topic has frames if its table or its subject says so, or else most of its first messages.
    async fn framing(&self, topic: &str, in_hand: &[&dyn Messages]) -> Result<Framing, Error> {
        let (before, table) = self.with_topic(topic, |state| (state.framing, state.table.clone()));
        let has_registry = self.decoding.registry.client.is_some();
        if matches!((before, has_registry), (Framing::Framed { .. }, _) | (Framing::Plain, false)) {
            return Ok(before);
        }
        let tally = Tally::of(in_hand.iter().copied())?;
        if before == Framing::Plain && tally.framed == 0 {
            return Ok(before);
        }
        let is_framed = table.history.is_some()
            || (before == Framing::Unknown && table.is_convinced_by(&tally))
            || (has_registry && self.has_subject(topic, 1).await?);
        let framing = match (is_framed, tally.values) {
            (true, _) if !has_registry => return Err(needs_registry(topic)),
            (true, _) => {
                let has_keys = match table.has_keys() {
                    _ if !self.may_have_keys() => false,
                    Some(has_keys) => has_keys,
                    None => tally.has_key_header || self.has_subject(topic, 0).await?,
                };
                Framing::Framed { has_keys }
            }
            (false, 0) => before,
            (false, _) => Framing::Plain,
        };
        self.with_topic(topic, |state| state.framing = framing);
        Ok(framing)
    }

    fn may_have_keys(&self) -> bool {
        !self.decoding.registry.ignores_keys && !self.decoding.has_changes() && !is_verbatim(&self.decoding.types.key)
    }

    /// For a topic that is read as values alone. Its first key speaks for the others.
    async fn warn_of_framed_keys(&self, topic: &str, messages: &dyn Messages) -> Result<(), Error> {
        let is_unsaid = self.may_have_keys() && self.decoding.types.key.is_none();
        if !is_unsaid || self.with_topic(topic, |state| std::mem::replace(&mut state.has_looked_at_keys, true)) {
            return Ok(());
        }
        let (mut first, mut buffer) = (None, Vec::new());
        messages.for_each(&mut |message| {
            first = first.or_else(|| message.key(&mut buffer).map(|key| SchemaId::split(key).map(|(id, _)| id)));
            Ok(())
        })?;
        let (client, subjects) = self.subjects(topic)?;
        let subject = &subjects.0[0];
        if let Some(id) = first.flatten()
            && client.schema_by_id(id, subject).await.is_ok()
        {
            tracing::warn!(
                "the keys of {topic} name a schema ({id}), but only the values are read; for keys too, register it \
                 under {subject} and begin a new table, or else give --ignore-key-schema"
            );
        }
        Ok(())
    }

    async fn has_subject(&self, topic: &str, index: usize) -> Result<bool, Error> {
        let (client, subjects) = self.subjects(topic)?;
        Ok(!client.versions(&subjects.0[index]).await?.is_empty())
    }

    /// Those of the first messages that a new table would get, where they can be known.
    pub(super) async fn first_schemas(&self, topic: &str) -> Result<Vec<SchemaKey>, Error> {
        let is_worth_a_look = self.inner.starts_at_beginning() || self.decoding.is_debezium();
        if is_worth_a_look { self.look_at_beginning(topic).await } else { Ok(Vec::new()) }
    }

    /// Labels a topic's oldest messages, oldest first, and gives the schemas that they name.
    pub(super) async fn look_at_beginning(&self, topic: &str) -> Result<Vec<SchemaKey>, Error> {
        if self.is_bypassed() {
            return Ok(Vec::new());
        }
        let mut dated = Vec::new();
        for messages in self.inner.first_messages(topic).await? {
            let (mut first, mut versions) = (None, Vec::new());
            messages.for_each(&mut |message| {
                first = first.or(message.publish_time_micros());
                versions.extend(Some(message.schema()).filter(|version| !versions.contains(version)));
                Ok(())
            })?;
            dated.push((first, versions, messages));
        }
        dated.sort_by_key(|(first, ..)| *first);
        let all: Vec<_> = dated.iter().map(|(.., messages)| &**messages).collect();
        if self.inner.has_frames() && self.framing(topic, &all).await? == Framing::Plain {
            let mut sample = Vec::new();
            all.iter().try_for_each(|messages| messages.add_payloads(None, &mut sample))?;
            self.with_topic(topic, |state| state.sample = Some(sample));
        }
        let (mut schemas, mut misses) = (Vec::new(), Misses::up_to(MOST_MISSES_IN_A_LOOK));
        for (_, versions, messages) in dated {
            schemas.extend(self.label(topic, &versions, messages, &mut misses).await?.1);
        }
        Ok(schemas)
    }

    pub(super) async fn label_delivery(&self, delivery: Delivery) -> Result<Delivery, Error> {
        let (topic, mut misses) = (&delivery.partition.topic, Misses::up_to(usize::MAX));
        let (messages, schemas) = self.label(topic, &delivery.schemas, delivery.messages, &mut misses).await?;
        Ok(Delivery { messages, schemas, ..delivery })
    }

    async fn label(
        &self,
        topic: &str,
        versions: &[SchemaKey],
        messages: Box<dyn Messages>,
        misses: &mut Misses,
    ) -> Result<(Box<dyn Messages>, Vec<SchemaKey>), Error> {
        let mut carriers = Vec::new();
        for version in if self.inner.has_frames() { &[None] } else { versions } {
            carriers.push((*version, self.carrier(topic, *version, &[&*messages]).await?));
        }
        let is_untouched = |(_, carrier): &&(_, Carrier)| matches!(carrier, Carrier::Broker);
        if carriers.iter().all(|carrier| is_untouched(&carrier)) {
            return Ok((messages, versions.to_vec()));
        }
        if matches!(carriers[..], [(_, Carrier::Frames { has_keys: false })]) {
            self.warn_of_framed_keys(topic, &*messages).await?;
        }
        let known = self.with_topic(topic, |state| state.labels.clone());
        let (mut labelled, mut open) = Labelled::scan(messages, &carriers, &known)?;
        // A null half goes by the schema that others have shown.
        open.sort_by_key(|open| open.naming.halves.iter().filter(|mark| matches!(mark, Mark::Absent)).count());
        self.fetch_all(topic, &open, misses).await?;
        let mut candidates = Candidates::new();
        for open in open {
            if let Some((_, carrier)) = carriers.iter().find(|(version, _)| *version == open.naming.version) {
                labelled.runs[open.run].1 = self.verdict(topic, carrier, &open, misses, &mut candidates).await?;
            }
        }
        let schemas = labelled.schemas(carriers.iter().filter(is_untouched).map(|(version, _)| *version));
        Ok((Box::new(labelled), schemas))
    }
}

/// Whether it is a type such as bytes or string, which takes a whole payload.
fn is_verbatim(declared: &Option<Declared>) -> bool {
    declared.as_ref().is_some_and(|declared| matches!(declared.message.wire, Wire::Plain { .. }))
}
