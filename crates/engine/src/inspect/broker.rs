//! A Pulsar broker that is looked into: where its logs end, and how far a table is behind them.

use std::time::Duration;

use frazil_pulsar::raw::{
    Admin, Client, Consumer, EntryId, Method, ReceiveBudget, Refusal, ServiceUrl, Subscription, TopicName, unique_name,
};
use frazil_table::{PartitionKey, Position};
use futures::{StreamExt, TryStreamExt, stream};
use tokio::sync::Semaphore;

use super::within_patience;
use crate::{Error, now_millis};

pub(super) const PARTITIONS_AT_ONCE: usize = 8;
const RECEIVE_BYTES: usize = 32 << 20;

#[derive(Debug)]
pub struct Broker {
    admin: Admin,
    /// None leaves it to the admin API's lookup.
    url: Option<ServiceUrl>,
    /// Bounds the memory that all looks take together.
    pub(super) turns: Semaphore,
}

/// What a partition has beyond a table's position.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Lag {
    None,
    /// An entry is a message, or a batch of them. Their number is known only where the admin API gives it.
    Behind {
        entries: Option<i64>,
        age: Duration,
    },
}

/// The ids of a log's entries, as far as they are known: the number of entries in each ledger, oldest first.
#[derive(Debug)]
pub(super) struct Ledgers(Vec<(i64, i64)>);

impl Ledgers {
    /// The broker lists no size for the open ledger, and may have gone on since `last`.
    fn new(listed: impl Iterator<Item = (i64, i64)>, last: EntryId) -> Self {
        Self(listed.filter(|(id, _)| *id < last.ledger).chain([(last.ledger, last.entry + 1)]).collect())
    }

    /// Where the last `count` entries begin. None if there are fewer.
    pub fn back(&self, mut count: i64) -> Option<EntryId> {
        self.0.iter().rev().find_map(|&(ledger, entries)| {
            count -= entries;
            (count <= 0).then_some(EntryId { ledger, entry: -count })
        })
    }

    pub fn first(&self) -> EntryId {
        self.0.first().map_or(EntryId::EARLIEST, |&(ledger, _)| EntryId { ledger, entry: 0 })
    }

    fn count_from(&self, from: EntryId) -> Option<i64> {
        let later = self.0.iter().filter(|(ledger, _)| *ledger >= from.ledger);
        (self.first() <= from).then(|| later.map(|(_, entries)| entries).sum::<i64>() - from.entry)
    }
}

impl Broker {
    pub fn new(admin: Admin, url: Option<ServiceUrl>) -> Self {
        Self { admin, url, turns: Semaphore::new(4) }
    }

    pub(super) fn admin(&self) -> &Admin {
        &self.admin
    }

    pub(super) async fn url_for(&self, topic: &TopicName) -> Result<ServiceUrl, Error> {
        match &self.url {
            Some(url) => Ok(url.clone()),
            None => Ok(self.admin.service_url(topic).await?),
        }
    }

    pub(super) async fn client_for(&self, topic: &TopicName) -> Result<Client, Error> {
        Ok(Client::new(self.url_for(topic).await?, self.admin.security().clone(), ReceiveBudget::new(RECEIVE_BYTES)))
    }

    /// A role that may not see a topic's statistics is left with the last ledger.
    pub(super) async fn ledgers(&self, partition: &TopicName, last: EntryId) -> Ledgers {
        let route = format!("persistent/{}/internalStats", partition.admin_path());
        let stats = self.admin.call(Method::GET, &route, None).await.map(|answer| answer.body).unwrap_or_default();
        let listed = stats["ledgers"].as_array().into_iter().flatten();
        Ledgers::new(listed.filter_map(|ledger| ledger["ledgerId"].as_i64().zip(ledger["entries"].as_i64())), last)
    }

    /// For each partition and the end of what a table has of it. None for one that this broker does not have.
    pub async fn lags(&self, ends: Vec<(PartitionKey, Position)>) -> Result<Vec<Option<Lag>>, Error> {
        let name_of = |key: &PartitionKey| {
            let topic = key.topic.parse::<TopicName>().ok().filter(|_| key.topic.contains("://"))?;
            Some(topic.with_partition(key.partition.try_into().ok()))
        };
        let ends: Vec<_> = ends.iter().map(|(key, end)| name_of(key).zip(Some(*end))).collect();
        let Some((first, _)) = ends.iter().flatten().next().cloned() else { return Ok(vec![None; ends.len()]) };
        within_patience("Pulsar", async {
            let _turn = self.turns.acquire().await;
            let client = &self.client_for(&first).await?;
            let each = stream::iter(ends).map(|end| async move {
                match end {
                    Some((partition, end)) => self.lag(client, &partition, end).await,
                    None => Ok(None),
                }
            });
            each.buffered(PARTITIONS_AT_ONCE).try_collect().await
        })
        .await
    }

    async fn lag(&self, client: &Client, partition: &TopicName, end: Position) -> Result<Option<Lag>, Error> {
        let from = end.segment.map_or(EntryId::EARLIEST, |ledger| EntryId { ledger, entry: end.offset });
        let Some(mut reader) = open_reader(client, partition, from).await? else { return Ok(None) };
        let standing = reader.standing().await?;
        let Some(last) = standing.last.filter(|last| *last >= from && *last > standing.mark) else {
            return Ok(Some(Lag::None));
        };
        reader.set_window(1);
        let oldest = loop {
            let entry = reader.next().await?;
            if entry.id >= from {
                break entry;
            }
        };
        let age = Duration::from_millis(now_millis().saturating_sub(oldest.publish_time_millis()));
        Ok(Some(Lag::Behind { entries: self.ledgers(partition, last).await.count_from(oldest.id), age }))
    }
}

/// None if the partition does not exist.
pub(super) async fn open_reader(
    client: &Client,
    partition: &TopicName,
    start: EntryId,
) -> Result<Option<Consumer>, Error> {
    match client.subscribe(partition, Subscription::Reader { name: &unique_name(), start }).await {
        Err(error) if error.refusal() == Some(Refusal::NotFound) => Ok(None),
        other => Ok(Some(other?)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_are_counted_across_ledgers() {
        let id = |ledger, entry| EntryId { ledger, entry };
        let ledgers = Ledgers::new([(3, 10), (5, 0), (8, 0), (9, 4)].into_iter(), id(8, 1));
        assert_eq!([1, 2, 3, 12].map(|count| ledgers.back(count)), [id(8, 1), id(8, 0), id(3, 9), id(3, 0)].map(Some));
        assert_eq!(ledgers.back(13), None);
        assert_eq!([id(8, 1), id(3, 4), id(2, 0)].map(|from| ledgers.count_from(from)), [Some(1), Some(8), None]);
    }
}
