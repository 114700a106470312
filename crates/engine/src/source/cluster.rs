//! A cluster of either broker: which topics it has, and a source for some of them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use frazil_pulsar::raw::ReceiveBudget;

use super::kafka::{self, KafkaSource};
use super::pulsar::{self, PulsarSource};
use super::shared::Shared;
use super::{Source, Terms};
use crate::Error;
use crate::job::{Broker, Topic, Topics};

/// For each topic, or partition that is named by itself, how many partitions the topic has: zero if it is not
/// partitioned, and None if it does not exist.
pub(crate) type Listing = BTreeMap<Topic, Option<u32>>;

/// The logs that a topic in a listing stands for.
pub(crate) fn partitions_of(name: &Topic, count: Option<u32>) -> Vec<Topic> {
    match (count, name.partition()) {
        (None, _) => Vec::new(),
        (Some(count @ 1..), None) => (0..count).map(|index| name.with_partition(Some(index))).collect(),
        (Some(_), _) => vec![name.clone()],
    }
}

/// What all tables of one source share.
pub(crate) enum Cluster {
    Pulsar(Arc<pulsar::Cluster>),
    Kafka(Arc<kafka::Cluster>),
}

impl Cluster {
    pub fn new(broker: &Broker, receive_budget: &Arc<ReceiveBudget>) -> Self {
        match broker {
            Broker::Pulsar(options) => Self::Pulsar(Arc::new(pulsar::Cluster::new(options, receive_budget.clone()))),
            Broker::Kafka(options) => Self::Kafka(Arc::new(kafka::Cluster::new(options))),
        }
    }

    pub fn source(&self, terms: Terms) -> Arc<dyn Source> {
        match self {
            Self::Pulsar(cluster) => Arc::new(PulsarSource::new(Shared::new(cluster.clone(), terms))),
            Self::Kafka(cluster) => Arc::new(KafkaSource::new(Shared::new(cluster.clone(), terms))),
        }
    }

    pub async fn list(&self, topics: &Topics) -> Result<Listing, Error> {
        let mut listing = match self {
            Self::Pulsar(cluster) => cluster.list(topics).await?,
            Self::Kafka(cluster) => cluster.list(topics).await?,
        };
        listing.retain(|_, count| count.is_some() || matches!(topics, Topics::Named(_)));
        Ok(listing)
    }

    /// For a listing that has failed. On Kafka the readers say it at every attempt of their own.
    pub fn warn_of_outage(&self, error: &Error) {
        if let Self::Pulsar(cluster) = self {
            cluster.warn_of_outage(error);
        }
    }

    /// The settings under which these topics can lose messages that a job has not read. Each is a sentence.
    pub async fn risks(&self, listing: &Listing) -> Vec<String> {
        let existing = listing.iter().filter(|(_, count)| count.is_some());
        let topics: BTreeSet<_> = existing.map(|(topic, _)| topic.with_partition(None)).collect();
        match self {
            Self::Pulsar(cluster) => cluster.risks(&topics).await,
            Self::Kafka(cluster) => cluster.risks(&topics).await,
        }
    }
}
