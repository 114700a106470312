//! Kafka topics as the source of one table.
//!
//! Each round begins with a look at the logs, and then fetches from where the table ends, on a client that never
//! outlives an error. A member of the consumer group beside it fetches nothing: it says which process is to read.

mod cluster;
mod continuity;
mod group;
mod lane;
mod messages;
mod range;
mod reader;
mod round;
mod sample;
mod transactions;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, OnceLock};

use async_trait::async_trait;
pub(super) use cluster::Cluster;
use frazil_kafka::{Partition, off_thread};
use frazil_table::{Advance, ByPartition, Coverage, PartitionKey, Position};
use tokio::sync::mpsc;
use tokio_util::task::TaskTracker;
use uuid::Uuid;

use self::group::Group;
use self::messages::Batch;
use self::range::Bounds;
use super::{Delivery, Listing, Messages, Reached, SAMPLED_PARTITIONS, SchemaKey, Source, partitions_of};
use crate::binding::WriterSchema;
use crate::job::{Start, Topic};
use crate::{Error, ErrorKind, locked};

type Shared = super::shared::Shared<Cluster>;

pub(super) struct KafkaSource {
    shared: Arc<Shared>,
    /// Those that this job reads.
    partitions: Mutex<BTreeSet<Partition>>,
    bounds: Mutex<BTreeMap<Partition, Bounds>>,
    group: OnceLock<Group>,
    threads: TaskTracker,
}

fn topic_of((topic, index): &Partition) -> Topic {
    Topic::Kafka(topic.clone(), (*index).try_into().ok())
}

impl KafkaSource {
    pub fn new(shared: Shared) -> Self {
        let (partitions, bounds, group, threads) = Default::default();
        Self { shared: Arc::new(shared), partitions, bounds, group, threads }
    }

    /// In order.
    fn partitions(&self) -> Vec<Partition> {
        locked(&self.partitions).iter().cloned().collect()
    }

    fn key(&self, partition: &Partition) -> PartitionKey {
        topic_of(partition).key(&self.shared.options.source_id)
    }

    fn take_in(&self, listing: &Listing) {
        let listed = listing.iter().flat_map(|(name, count)| partitions_of(name, *count));
        let keys = listed.map(|partition| partition.key(&self.shared.options.source_id));
        locked(&self.partitions).extend(keys.map(|key| (key.topic, key.partition)));
    }

    fn spawn(&self, name: &str, work: impl FnOnce() + Send + 'static) -> Result<(), Error> {
        let (token, span) = (self.threads.token(), tracing::Span::current());
        let spawned = std::thread::Builder::new().name(name.to_owned()).spawn(move || {
            span.in_scope(work);
            drop(token);
        });
        spawned.map(drop).map_err(|error| ErrorKind::Failed.because(format_args!("cannot start a thread: {error}")))
    }

    /// From a place in a partition, or else from the beginning of a few.
    async fn batches_from(&self, topic: &str, from: Option<(&PartitionKey, Position)>) -> Result<Vec<Batch>, Error> {
        let (cluster, mut partitions) = (&self.shared.cluster, self.partitions());
        partitions.retain(|(own, index)| own == topic && from.is_none_or(|(only, _)| only.partition == *index));
        let survey = cluster.survey(&partitions).await?;
        let start_in = |partition: Partition| {
            let log = survey.log(&partition)?;
            let start = from.map_or(log.start, |(_, place)| place.offset.max(log.start));
            (start < log.end).then_some((partition, start))
        };
        let starts: Vec<_> = partitions.into_iter().filter_map(start_in).take(SAMPLED_PARTITIONS).collect();
        let (settings, limit) = (cluster.options.settings.clone(), self.shared.options.max_message_bytes);
        let sampled = off_thread(move || sample::sample(&settings, &starts, limit)).await;
        let sampled = sampled.map_err(|error| cluster.second_chance(error))?;
        Ok(sampled.into_iter().map(|records| Batch { records, log: 0, max_message_bytes: limit }).collect())
    }

    /// A look at a topic, or a backfill, must neither take partitions from a table's job nor move its offsets.
    async fn join_group(&self, table: Uuid) -> Result<(), Error> {
        let Shared { options, cluster, has_table, .. } = &*self.shared;
        let Some(name) = options.subscription.as_ref().filter(|_| *has_table && options.splits.is_empty()) else {
            return Ok(());
        };
        let group = match self.group.get() {
            Some(group) => group,
            None => {
                let (group, work) = Group::new(&cluster.options.settings, name, table, self.topics())?;
                self.spawn("kafka-group", work)?;
                self.group.get_or_init(|| group)
            }
        };
        group.subscribe(self.topics(), self.shared.checkpoint_interval).await
    }
}

#[async_trait]
impl Source for KafkaSource {
    async fn gather(&self) -> Result<(), Error> {
        self.shared.gather(|listing| self.take_in(listing)).await
    }

    fn topics(&self) -> Vec<String> {
        let topics: BTreeSet<_> = locked(&self.partitions).iter().map(|(topic, _)| topic.clone()).collect();
        topics.into_iter().collect()
    }

    fn describe(&self, coverage: &Coverage) -> String {
        self.shared.describe(&self.partitions().iter().map(topic_of).collect::<Vec<_>>(), coverage)
    }

    fn is_known_to(&self, coverage: &Coverage) -> bool {
        self.shared.is_known_to(&self.topics(), coverage)
    }

    fn starts_at_beginning(&self) -> bool {
        self.shared.starts_at_beginning()
    }

    async fn first_schema(&self, _topic: &str) -> Result<SchemaKey, Error> {
        Ok(None)
    }

    async fn schema(&self, topic: &str, _key: SchemaKey) -> Result<Result<WriterSchema, String>, Error> {
        Ok(WriterSchema::of(&self.shared.decoding, format!("{}/{topic}", self.shared.options.source_id), None))
    }

    async fn sample(
        &self,
        topic: &str,
        key: SchemaKey,
        from: Option<(&PartitionKey, Position)>,
    ) -> Result<Vec<Vec<u8>>, Error> {
        let mut payloads = Vec::new();
        self.batches_from(topic, from).await?.iter().try_for_each(|batch| batch.add_payloads(key, &mut payloads))?;
        Ok(payloads)
    }

    fn has_frames(&self) -> bool {
        true
    }

    async fn first_messages(&self, topic: &str) -> Result<Vec<Box<dyn Messages>>, Error> {
        Ok(self.batches_from(topic, None).await?.into_iter().map(|batch| Box::new(batch) as _).collect())
    }

    async fn prepare(&self, table: Uuid, coverage: &Coverage) -> Result<ByPartition<Advance>, Error> {
        self.shared.forget_gaps();
        self.join_group(table).await?;
        // A late topic's start is committed too, or another process would take it for one that was there all along.
        if self.shared.options.start == Start::Earliest || self.is_known_to(coverage) {
            return self.find_oldest(coverage).await;
        }
        self.find_starts(self.shared.start()).await
    }

    async fn read(&self, coverage: &Coverage, deliveries: mpsc::Sender<Delivery>) -> Result<Reached, Error> {
        self.read_round(coverage, deliveries).await.map_err(|error| self.shared.with_advice(error))
    }

    fn is_overtaken(&self, coverage: &Coverage) -> bool {
        self.shared.is_overtaken(coverage)
    }

    /// A group's offset is the end of the job's own range, and never lies beyond a hole.
    async fn acknowledge(&self, coverage: &Coverage) {
        let Some(group) = self.group.get().filter(|_| self.shared.cluster.options.commits_offsets) else { return };
        let offset_of = |partition: Partition| {
            let ranges = coverage.get(&self.key(&partition))?;
            let log = ranges.last()?.to.at.log;
            let own = ranges.iter().find(|range| !range.is_split && range.to.at.log == log)?;
            Some((partition, own.to.at.offset))
        };
        group.commit(self.partitions().into_iter().filter_map(offset_of).collect());
    }

    async fn close(&self) {
        self.group.get().into_iter().for_each(Group::leave);
        self.threads.close();
        self.threads.wait().await;
    }
}
