//! Schemas that are kept outside the broker: in a registry, or in the messages themselves.
//!
//! This stands around any source. It looks over each delivery, fetches what its messages name, and labels them with
//! schema keys of its own. So the pipeline sees only keys and schemas, and an outage of the registry holds deliveries
//! back before any of their messages is judged.

mod fetch;
mod framing;
mod history;
mod labels;
mod naming;
mod resolve;
mod topic;
mod trial;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use frazil_columns::Shape;
use frazil_pulsar::raw::StoredSchema;
use frazil_schema::external::{External, Frame};
use frazil_schema::pulsar::SchemaType;
use frazil_table::{Advance, ByPartition, Commit, Coverage, PartitionKey, Position};
use tokio::sync::mpsc;
use uuid::Uuid;

use self::naming::{Carrier, Sign};
pub use self::resolve::needs_registry;
use self::topic::{Framing, Half, Recollection, Topic};
use super::{Delivery, Reached, SchemaKey, Source};
use crate::binding::{Recipe, WriterSchema};
use crate::job::Decoding;
use crate::{Counts, Error, ErrorKind, locked};

pub(crate) struct RegistrySource {
    inner: Arc<dyn Source>,
    decoding: Decoding,
    source_id: String,
    /// Without one, a topic may have several Protobuf message types.
    has_table: bool,
    topics: Mutex<HashMap<String, Topic>>,
    /// What each of its own keys stands for, from [`FIRST_LABEL`] on.
    schemas: Mutex<Vec<Result<WriterSchema, String>>>,
}

/// A broker counts its versions from zero.
const FIRST_LABEL: i64 = i64::MIN;

impl RegistrySource {
    pub fn around(inner: Arc<dyn Source>, recipe: &Recipe, has_table: bool) -> Arc<dyn Source> {
        let (decoding, source_id, (topics, schemas)) =
            (recipe.decoding.clone(), recipe.source_id.clone(), Default::default());
        Arc::new(Self { inner, decoding, source_id, has_table, topics, schemas })
    }

    fn with_topic<T>(&self, topic: &str, look: impl FnOnce(&mut Topic) -> T) -> T {
        look(locked(&self.topics).entry(topic.to_owned()).or_default())
    }

    fn history_prefix(&self, topic: &str) -> String {
        format!("{}/{topic}", self.source_id)
    }

    fn own_schema(&self, key: SchemaKey) -> Option<Result<WriterSchema, String>> {
        locked(&self.schemas).get(usize::try_from(key?.checked_sub(FIRST_LABEL)?).ok()?).cloned()
    }

    /// None while nothing says what the values are.
    async fn latest(&self, topic: &str, carrier: &Carrier) -> Result<Option<[Option<Half>; 2]>, Error> {
        if self.with_topic(topic, |state| state.labels.is_empty()) {
            self.first_schemas(topic).await?;
        }
        let mut halves = self.with_topic(topic, |state| state.last_seen.clone());
        for (index, half) in halves.iter_mut().enumerate().filter(|(index, _)| carrier.names(*index)) {
            *half = self.stand_in(topic, index, true).await?;
        }
        let lacks = |index: usize| carrier.names(index) && halves[index].is_none();
        let is_known = halves.iter().any(Option::is_some) && !lacks(0) && !lacks(1);
        Ok(is_known.then_some(halves))
    }

    /// Pulsar describes JSON by an Avro schema, which says less than the one that its author gave the registry.
    async fn by_its_author(&self, topic: &str, key: SchemaKey) -> Result<Option<StoredSchema>, Error> {
        let Some(client) = self.decoding.registry.client.as_ref().filter(|_| !self.decoding.is_declared()) else {
            return Ok(None);
        };
        let stored = self.inner.stored_schema(topic, key).await?;
        let Some(StoredSchema { version, .. }) = stored.filter(|stored| stored.info.kind == SchemaType::Json) else {
            return Ok(None);
        };
        Ok(client.authors_json_schema(topic, version).await?.map(|definition| StoredSchema {
            version,
            info: External { definition, message: None, frame: Frame::default() }.to_info(),
        }))
    }
}

#[async_trait]
impl Source for RegistrySource {
    async fn gather(&self) -> Result<(), Error> {
        self.inner.gather().await
    }

    fn topics(&self) -> Vec<String> {
        self.inner.topics()
    }

    fn describe(&self, coverage: &Coverage) -> String {
        self.inner.describe(coverage)
    }

    fn is_known_to(&self, coverage: &Coverage) -> bool {
        self.inner.is_known_to(coverage)
    }

    fn starts_at_beginning(&self) -> bool {
        self.inner.starts_at_beginning()
    }

    fn recall(&self, shape: &Shape) -> Result<(), Error> {
        for topic in self.topics() {
            let table = Recollection::of(shape, &self.history_prefix(&topic));
            let remembered = table.history.as_ref().and_then(|history| history.message.as_ref());
            if let Some((own, named)) = remembered.zip(self.decoding.registry.message.as_ref())
                && !resolve::is_named(own, named)
            {
                return Err(ErrorKind::Usage.because(format_args!(
                    "protobuf_message_name is {named}, and the table holds {own} from {topic}; name another table"
                )));
            }
            let drops_keys = self.decoding.registry.ignores_keys && self.decoding.types.key.is_none();
            if drops_keys && self.inner.has_frames() && table.has_keys() == Some(true) {
                return Err(ErrorKind::Usage.because(format_args!(
                    "ignore-key-schema is set, and the table holds {topic} in the columns key and value; leave it \
                     out, or name another table"
                )));
            }
            self.with_topic(&topic, |state| state.recall(table));
        }
        Ok(())
    }

    async fn first_schema(&self, topic: &str) -> Result<SchemaKey, Error> {
        let brokers = self.inner.first_schema(topic).await?;
        if !self.inner.has_frames() && matches!(self.carrier(topic, brokers, &[]).await?, Carrier::Broker) {
            return Ok(brokers);
        }
        let mut named = self.first_schemas(topic).await?;
        // Events without a schema are sampled under the broker's key.
        for label in self.with_topic(topic, |state| state.labels.clone()) {
            if self.decoding.is_debezium() && matches!(label.naming.halves[1], Sign::Unframed) {
                named.retain(|key| *key != label.key);
            }
        }
        let ranked = named.into_iter().filter_map(|key| {
            let version = self.own_schema(key)?.ok()?.version;
            Some((version.yields_to.is_some(), version.own.number, key))
        });
        Ok(ranked.min().map_or(brokers, |(.., key)| key))
    }

    async fn schema(&self, topic: &str, key: SchemaKey) -> Result<Result<WriterSchema, String>, Error> {
        if let Some(own) = self.own_schema(key) {
            return Ok(own);
        }
        let carrier = self.carrier(topic, key, &[]).await?;
        let halves = if matches!(carrier, Carrier::Broker) { None } else { self.latest(topic, &carrier).await? };
        match (halves, &carrier) {
            (Some(halves), _) => Ok(self.writer_schema(topic, &carrier, halves)),
            (None, Carrier::Frames { .. } | Carrier::Metadata { .. }) if !self.decoding.is_declared() => {
                Ok(Ok(WriterSchema::unknown()))
            }
            (None, _) => match self.by_its_author(topic, key).await? {
                Some(stored) => Ok(WriterSchema::of(&self.decoding, self.history_prefix(topic), Some(stored))),
                None => self.inner.schema(topic, key).await,
            },
        }
    }

    async fn stored_schema(&self, topic: &str, key: SchemaKey) -> Result<Option<StoredSchema>, Error> {
        let carrier = self.carrier(topic, key, &[]).await?;
        if matches!(carrier, Carrier::Broker | Carrier::Embedded) {
            return self.inner.stored_schema(topic, key).await;
        }
        Ok(self.latest(topic, &carrier).await?.map(|halves| StoredSchema { version: 0, info: carrier.filled(halves) }))
    }

    async fn earlier_schemas(&self, topic: &str, latest: i64) -> Result<Vec<SchemaKey>, Error> {
        let carrier = self.carrier(topic, None, &[]).await?;
        if !carrier.names(1) {
            return self.inner.earlier_schemas(topic, latest).await;
        }
        let ((client, subjects), mut keys) = (self.subjects(topic)?, Vec::new());
        let key = if carrier.names(0) { self.stand_in(topic, 0, false).await? } else { None };
        for version in client.versions(subjects.value()).await? {
            let value = self.by_subject(topic, 1, Some(version)).await?;
            keys.extend(
                value.map(|value| self.add_schema(self.writer_schema(topic, &carrier, [key.clone(), Some(value)]))),
            );
        }
        Ok(keys)
    }

    async fn sample(
        &self,
        topic: &str,
        key: SchemaKey,
        from: Option<(&PartitionKey, Position)>,
    ) -> Result<Vec<Vec<u8>>, Error> {
        if self.inner.has_frames() && key.is_none() && from.is_none() {
            if self.with_topic(topic, |state| state.framing == Framing::Unknown) {
                self.look_at_beginning(topic).await?;
            }
            if let Some(sample) = self.with_topic(topic, |state| state.sample.take()) {
                return Ok(sample);
            }
        }
        // The broker cannot tell which messages have a label.
        if self.own_schema(key).is_some() || self.carrier(topic, key, &[]).await?.names(1) {
            return Ok(Vec::new());
        }
        self.inner.sample(topic, key, from).await
    }

    async fn prepare(&self, table: Uuid, coverage: &Coverage) -> Result<ByPartition<Advance>, Error> {
        self.inner.prepare(table, coverage).await
    }

    async fn read(&self, coverage: &Coverage, deliveries: mpsc::Sender<Delivery>) -> Result<Reached, Error> {
        let (sender, mut unlabelled) = mpsc::channel(1);
        // What was read before an error is still passed on, so the reader's outcome is not this one's.
        let reading = async { Ok(self.inner.read(coverage, sender).await) };
        let labelling = async move {
            while let Some(delivery) = unlabelled.recv().await {
                if deliveries.send(self.label_delivery(delivery).await?).await.is_err() {
                    break;
                }
            }
            Ok::<_, Error>(())
        };
        tokio::try_join!(reading, labelling)?.0
    }

    fn is_overtaken(&self, coverage: &Coverage) -> bool {
        self.inner.is_overtaken(coverage)
    }

    fn conclude(&self, commit: &mut Commit, counts: &Counts) -> bool {
        self.inner.conclude(commit, counts)
    }

    async fn acknowledge(&self, coverage: &Coverage) {
        self.inner.acknowledge(coverage).await;
    }

    async fn close(&self) {
        self.inner.close().await;
    }
}
