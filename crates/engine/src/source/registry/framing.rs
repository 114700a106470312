//! Finding out where a topic's messages have their schemas, and labelling them.

use frazil_schema::Wire;
use frazil_schema::language::Declared;

use super::RegistrySource;
use super::labels::Labelled;
use super::naming::{Carrier, Mark};
use super::resolve::{Misses, needs_registry};
use super::topic::{Framing, Tally};
use crate::Error;
use crate::source::{Delivery, Messages, SchemaKey};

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
                let may_have_keys = !self.decoding.registry.ignores_keys
                    && !self.decoding.has_changes()
                    && !is_verbatim(&self.decoding.types.key);
                let has_keys = match table.has_keys() {
                    _ if !may_have_keys => false,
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
        let mut schemas = Vec::new();
        for (_, versions, messages) in dated {
            schemas.extend(self.label(topic, &versions, messages).await?.1);
        }
        Ok(schemas)
    }

    pub(super) async fn label_delivery(&self, delivery: Delivery) -> Result<Delivery, Error> {
        let (messages, schemas) = self.label(&delivery.partition.topic, &delivery.schemas, delivery.messages).await?;
        Ok(Delivery { messages, schemas, ..delivery })
    }

    async fn label(
        &self,
        topic: &str,
        versions: &[SchemaKey],
        messages: Box<dyn Messages>,
    ) -> Result<(Box<dyn Messages>, Vec<SchemaKey>), Error> {
        let mut carriers = Vec::new();
        for version in if self.inner.has_frames() { &[None] } else { versions } {
            carriers.push((*version, self.carrier(topic, *version, &[&*messages]).await?));
        }
        let is_untouched = |(_, carrier): &&(_, Carrier)| matches!(carrier, Carrier::Broker);
        if carriers.iter().all(|carrier| is_untouched(&carrier)) {
            return Ok((messages, versions.to_vec()));
        }
        let known = self.with_topic(topic, |state| state.labels.clone());
        let (mut labelled, mut open) = Labelled::scan(messages, &carriers, &known)?;
        // A null half goes by the schema that others have shown.
        open.sort_by_key(|(_, naming)| naming.halves.iter().filter(|mark| matches!(mark, Mark::Absent)).count());
        let mut misses = Misses::new();
        for (run, naming) in open {
            if let Some((_, carrier)) = carriers.iter().find(|(version, _)| *version == naming.version) {
                labelled.runs[run].1 = self.verdict(topic, carrier, &naming, &mut misses).await?;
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
