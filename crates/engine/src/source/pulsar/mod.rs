//! Pulsar topics as the source of one table.
//!
//! Each partition has a reader that is opened where the table ends, and that never outlives an error. A durable
//! subscription beside it is sent nothing: it holds data back from retention, and says which process is to read.

mod claim;
mod cluster;
mod continuity;
mod entries;
mod partition;
mod range;
mod reader;
mod risks;
mod search;
mod turns;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
pub(super) use cluster::Cluster;
use frazil_pulsar::raw::{EntryId, StoredSchema, TopicName};
use frazil_table::{Advance, ByPartition, Coverage, Cut, Origin, PartitionKey, Position};
use futures::future::{join_all, try_join_all};
use tokio::sync::mpsc;
use uuid::Uuid;

use self::claim::Claim;
use self::entries::entry_at;
use self::partition::Partition;
use self::search::Found;
use super::{
    Delivery, Listing, Messages, Reached, SAMPLE_MESSAGES, SAMPLED_PARTITIONS, SchemaKey, Source, partitions_of,
};
use crate::binding::WriterSchema;
use crate::job::{self, Gap, Start};
use crate::{Error, ErrorKind, locked};

type Shared = super::shared::Shared<Cluster>;

impl Shared {
    /// A look at a topic must not acknowledge what a table of the same subscription has yet to read.
    fn is_durable(&self) -> bool {
        self.options.subscription.is_some() && (self.has_table || matches!(self.options.start, Start::Subscription(_)))
    }
}

pub(super) struct PulsarSource {
    shared: Arc<Shared>,
    /// By full name, without a partition.
    topics: Mutex<BTreeMap<String, Topic>>,
}

#[derive(Clone)]
struct Topic {
    name: TopicName,
    /// Zero if it is not partitioned.
    partition_count: u32,
    /// Those that this job reads.
    partitions: Vec<Arc<Partition>>,
    /// Set once the topic has been prepared for the table.
    terms: Option<Terms>,
}

#[derive(Clone)]
struct Terms {
    claim: Option<Arc<Claim>>,
    acknowledges_last_entry: bool,
}

impl PulsarSource {
    pub fn new(shared: Shared) -> Self {
        Self { shared: Arc::new(shared), topics: Mutex::default() }
    }

    fn all_topics(&self) -> Vec<Topic> {
        locked(&self.topics).values().cloned().collect()
    }

    fn topic(&self, name: &str) -> Result<Topic, Error> {
        let topic = locked(&self.topics).get(name).cloned();
        topic.ok_or_else(|| ErrorKind::Failed.because(format_args!("{name} is not among the job's topics")))
    }

    fn partitions(&self) -> Vec<Arc<Partition>> {
        self.all_topics().into_iter().flat_map(|topic| topic.partitions).collect()
    }

    fn claims(&self) -> Vec<Arc<Claim>> {
        self.all_topics().into_iter().filter_map(|topic| topic.terms?.claim).collect()
    }

    fn take_in(&self, listing: &Listing) {
        let mut topics = locked(&self.topics);
        for (name, count) in listing.iter().filter(|(_, count)| count.is_some()) {
            let Some(whole) = name.as_pulsar().map(|name| name.with_partition(None)) else { continue };
            let new = || Topic { name: whole.clone(), partition_count: 0, partitions: Vec::new(), terms: None };
            let topic = topics.entry(whole.to_string()).or_insert_with(new);
            topic.partition_count = count.unwrap_or(0);
            let known: BTreeSet<_> = topic.partitions.iter().map(|partition| partition.name.clone()).collect();
            let listed = partitions_of(name, *count);
            let added = listed.iter().filter_map(job::Topic::as_pulsar).filter(|name| !known.contains(name)).cloned();
            topic.partitions.extend(added.map(|name| Arc::new(Partition::new(self.shared.clone(), name))));
        }
    }

    async fn agree_on_terms(&self, topic: Topic, table: Uuid, coverage: &Coverage) -> Result<(), Error> {
        self.check_partitions(&topic, coverage)?;
        let mut terms = Terms { claim: None, acknowledges_last_entry: !self.shared.has_table };
        if let Some(subscription) = self.shared.options.subscription.as_ref().filter(|_| self.shared.is_durable()) {
            // The topic's first partition, even for a job that reads another, so that all jobs meet there.
            let first = topic.name.with_partition((topic.partition_count > 0).then_some(0));
            let claim = Claim::take(Partition::new(self.shared.clone(), first), subscription, table).await?;
            // The broker takes a second to say that a partition is ours, and none to say that it is not.
            if claim.is_held().await {
                topic.partitions.iter().for_each(|partition| partition.presume_ours());
            }
            terms.claim = Some(Arc::new(claim));
            terms.acknowledges_last_entry |= self.decide_on_last_entry(&topic.name).await;
        }
        if let Some(topic) = locked(&self.topics).get_mut(&topic.name.to_string()) {
            topic.terms = Some(terms);
        }
        Ok(())
    }

    async fn decide_on_last_entry(&self, topic: &TopicName) -> bool {
        let options = &self.shared.cluster.options;
        let (None, Some(admin)) = (options.ack_last_entry, &options.admin) else {
            return options.ack_last_entry == Some(true);
        };
        let _turn = self.shared.cluster.probes.acquire().await;
        match admin.has_backlog_quota_by_age(topic).await {
            Ok(true) => {
                tracing::info!("{topic} has a backlog quota by age, so its last entry is acknowledged too");
                true
            }
            Ok(false) => false,
            Err(error) => {
                tracing::warn!("{error}; if the topic has a backlog quota by age, set ack-last-entry = true");
                false
            }
        }
    }

    /// A topic never loses partitions, unless it is made again.
    fn check_partitions(&self, topic: &Topic, coverage: &Coverage) -> Result<(), Error> {
        let (name, count) = (topic.name.to_string(), topic.partition_count);
        let is_own = |key: &PartitionKey| key.source == self.shared.options.source_id && key.topic == name;
        let exists = |key: &PartitionKey| {
            if count == 0 { key.partition == -1 } else { (0..count as i32).contains(&key.partition) }
        };
        let mut outcome = Ok(());
        for (key, ranges) in coverage.iter().filter(|(key, _)| is_own(key)) {
            let Some(last) = ranges.last() else { continue };
            if !exists(&key) {
                let gap = Gap {
                    partition: job::Topic::Pulsar(topic.name.with_partition(key.partition.try_into().ok())),
                    from: last.to.at,
                };
                let what = format!(
                    "the topic was made again with other partitions, and messages that {key} had after the table's end are possibly lost"
                );
                outcome = outcome.and(self.shared.accept_loss(&what, gap));
            }
        }
        outcome
    }

    async fn find_starts(&self, start: Start) -> Result<ByPartition<Advance>, Error> {
        let partitions = self.partitions();
        partitions.iter().for_each(|partition| partition.is_first_start.store(true, Relaxed));
        let places = try_join_all(partitions.iter().map(|partition| partition.start(start))).await;
        partitions.iter().for_each(|partition| partition.is_first_start.store(false, Relaxed));
        let mut starts = ByPartition::default();
        for (partition, at) in partitions.iter().zip(places?) {
            starts.insert(
                &partition.key,
                Advance { from: Origin::Start(at), to: Cut::at(at), gaps: Vec::new(), in_split: false },
            );
        }
        Ok(starts)
    }

    async fn prepare_topics(&self, table: Uuid, coverage: &Coverage) -> Result<ByPartition<Advance>, Error> {
        let unprepared = self.all_topics().into_iter().filter(|topic| topic.terms.is_none());
        join_all(unprepared.map(|topic| self.agree_on_terms(topic, table, coverage)))
            .await
            .into_iter()
            .try_for_each(|outcome| outcome)?;
        let starts = match self.shared.start() {
            // A late topic's start is committed too, or another process would take it for one that was there all along.
            _ if self.shared.options.start == Start::Earliest || self.is_known_to(coverage) => ByPartition::default(),
            start => self.find_starts(start).await?,
        };
        let held = join_all(self.partitions().iter().map(|partition| partition.hold())).await;
        let error = held.into_iter().filter_map(Result::err).find(|error| error.kind != ErrorKind::Unavailable);
        error.map_or(Ok(starts), Err)
    }
}

#[async_trait]
impl Source for PulsarSource {
    async fn gather(&self) -> Result<(), Error> {
        self.shared.gather(|listing| self.take_in(listing)).await
    }

    fn topics(&self) -> Vec<String> {
        locked(&self.topics).keys().cloned().collect()
    }

    fn describe(&self, coverage: &Coverage) -> String {
        let partitions: Vec<_> = self.partitions().iter().map(|partition| partition.topic()).collect();
        self.shared.describe(&partitions, coverage)
    }

    fn is_known_to(&self, coverage: &Coverage) -> bool {
        self.shared.is_known_to(&self.topics(), coverage)
    }

    fn starts_at_beginning(&self) -> bool {
        self.shared.starts_at_beginning()
    }

    async fn first_schema(&self, topic: &str) -> Result<SchemaKey, Error> {
        let mut keys = Vec::new();
        let start = match self.shared.start() {
            Start::Latest | Start::Subscription(_) => return Ok(None),
            start => start,
        };
        for partitions in self.topic(topic)?.partitions.chunks(SAMPLED_PARTITIONS) {
            let first = async |partition: &Arc<Partition>| match start {
                Start::Time(millis) => partition.first_since(millis).await,
                _ => partition.first_from(EntryId::EARLIEST).await,
            };
            for found in try_join_all(partitions.iter().map(first)).await? {
                keys.extend(if let Found::Entry(entry) = found { Some(entry.schema) } else { None });
            }
            if keys.len() >= SAMPLED_PARTITIONS {
                break;
            }
        }
        Ok(keys.into_iter().flatten().min())
    }

    async fn schema(&self, topic: &str, key: SchemaKey) -> Result<Result<WriterSchema, String>, Error> {
        let stored = self.stored_schema(topic, key).await?;
        if let (None, Some(version), false) = (&stored, key, self.shared.decoding.is_declared()) {
            return Ok(Err(format!("the broker does not have schema version {version} of {topic}")));
        }
        Ok(WriterSchema::of(&self.shared.decoding, format!("{}/{topic}", self.shared.options.source_id), stored))
    }

    async fn stored_schema(&self, topic: &str, key: SchemaKey) -> Result<Option<StoredSchema>, Error> {
        Ok(self.shared.cluster.client.schema(&self.topic(topic)?.name, key).await?)
    }

    async fn first_messages(&self, topic: &str) -> Result<Vec<Box<dyn Messages>>, Error> {
        let partitions = self.topic(topic)?.partitions;
        let firsts = try_join_all(partitions.iter().take(SAMPLED_PARTITIONS).map(|partition| partition.first_entry()));
        Ok(firsts.await?.into_iter().map(|entries| Box::new(entries) as _).collect())
    }

    async fn sample(
        &self,
        topic: &str,
        key: SchemaKey,
        from: Option<(&PartitionKey, Position)>,
    ) -> Result<Vec<Vec<u8>>, Error> {
        let mut partitions = self.topic(topic)?.partitions;
        partitions.retain(|partition| from.is_none_or(|(only, _)| *partition.key == *only));
        let start = from.and_then(|(_, place)| entry_at(place)).unwrap_or(EntryId::EARLIEST);
        let (share, mut payloads, mut sampled) =
            (SAMPLE_MESSAGES / partitions.len().clamp(1, SAMPLED_PARTITIONS), Vec::new(), 0);
        for partition in partitions {
            let before = payloads.len();
            partition.sample(key, start, before + share, &mut payloads).await?;
            sampled += usize::from(payloads.len() > before);
            if sampled == SAMPLED_PARTITIONS {
                break;
            }
        }
        Ok(payloads)
    }

    async fn prepare(&self, table: Uuid, coverage: &Coverage) -> Result<ByPartition<Advance>, Error> {
        self.shared.forget_gaps();
        self.prepare_topics(table, coverage).await.map_err(|error| self.shared.with_advice(error))
    }

    async fn read(&self, coverage: &Coverage, deliveries: mpsc::Sender<Delivery>) -> Result<Reached, Error> {
        self.read_round(coverage, deliveries).await.map_err(|error| self.shared.with_advice(error))
    }

    fn is_overtaken(&self, coverage: &Coverage) -> bool {
        self.shared.is_overtaken(coverage)
    }

    async fn acknowledge(&self, coverage: &Coverage) {
        let topics = self.all_topics();
        let covered = topics.iter().flat_map(|topic| {
            let last_too = topic.terms.as_ref().is_some_and(|terms| terms.acknowledges_last_entry);
            topic
                .partitions
                .iter()
                .filter_map(move |partition| Some(partition.acknowledge(coverage.get(&partition.key)?, last_too)))
        });
        join_all(covered.collect::<Vec<_>>()).await;
    }

    async fn close(&self) {
        join_all(self.partitions().iter().map(|partition| partition.close())).await;
    }
}
