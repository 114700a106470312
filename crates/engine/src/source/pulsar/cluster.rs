//! A cluster, and which of a source's topics it has.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use frazil_pulsar::raw::{Client, ReceiveBudget, Refusal, TopicName, unique_name};
use futures::{StreamExt, TryStreamExt};
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep};

use super::risks::risks;
use crate::Error;
use crate::job::{PulsarOptions, Topic, Topics};
use crate::patience::{Backoff, OutageWarning};
use crate::source::Listing;

/// Not for ever, since some lasting faults have the same code.
const READINESS_PATIENCE: Duration = Duration::from_secs(60);

/// What all tables of one source share.
pub(crate) struct Cluster {
    pub(super) options: PulsarOptions,
    pub(super) client: Client,
    pub(super) receive_budget: Arc<ReceiveBudget>,
    /// Limits how many looks into a log there are, and so how many entries are held for them, at once.
    pub(super) probes: Semaphore,
    /// The broker orders a subscription's consumers by name, so one name for all partitions spreads them evenly.
    pub(super) consumer_name: String,
    outage: OutageWarning,
}

impl Cluster {
    pub fn new(options: &PulsarOptions, receive_budget: Arc<ReceiveBudget>) -> Self {
        let client = Client::new(options.service_url.clone(), options.security.clone(), receive_budget.clone());
        Self {
            client,
            receive_budget,
            probes: Semaphore::new(8),
            consumer_name: unique_name(),
            outage: OutageWarning::default(),
            options: options.clone(),
        }
    }

    /// A broker that is starting or stopping has been reached, so even a job that has only just begun waits for it.
    pub async fn list(&self, topics: &Topics) -> Result<Listing, Error> {
        let (began, mut backoff) = (Instant::now(), Backoff::default());
        loop {
            match self.try_to_list(topics).await {
                Err(error) if error.refusal() == Some(Refusal::NotReady) && began.elapsed() < READINESS_PATIENCE => {
                    self.warn_of_outage(&error.into());
                    sleep(backoff.next_pause()).await;
                }
                outcome => return Ok(outcome?),
            }
        }
    }

    async fn try_to_list(&self, topics: &Topics) -> Result<Listing, frazil_pulsar::raw::Error> {
        let names: BTreeSet<_> = match topics {
            Topics::Named(names) => names.iter().filter_map(Topic::as_pulsar).cloned().collect(),
            Topics::Matching(pattern, _) => {
                let all = self.client.topics(pattern.namespace.as_deref().unwrap_or_default()).await?;
                all.iter()
                    .map(|name| name.with_partition(None))
                    .filter(|name| topics.include(&Topic::Pulsar(name.clone())))
                    .collect()
            }
        };
        let count = async |name: TopicName| match self.client.partition_count(&name.with_partition(None)).await {
            Ok(count) => Ok((
                Topic::Pulsar(name.clone()),
                Some(count).filter(|count| name.partition().is_none_or(|index| index < *count)),
            )),
            Err(error) if error.refusal() == Some(Refusal::NotFound) => Ok((Topic::Pulsar(name), None)),
            Err(error) => Err(error),
        };
        futures::stream::iter(names).map(count).buffer_unordered(16).try_collect().await
    }

    pub fn warn_of_outage(&self, error: &Error) {
        self.outage.give(error);
    }

    pub async fn risks(&self, topics: &BTreeSet<Topic>) -> Vec<String> {
        let (Some(admin), mut found) = (&self.options.admin, Vec::new()) else { return Vec::new() };
        for topic in topics.iter().filter_map(Topic::as_pulsar) {
            match risks(admin, topic).await {
                Ok(risks) => found.extend(risks),
                Err(error) => {
                    return [found, vec![format!("{error}, so retention and expiry are not checked")]].concat();
                }
            }
        }
        found
    }
}
