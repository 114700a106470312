//! A consumer group, used only to share partitions out and to show progress. Its members fetch nothing.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer, ConsumerContext};
use rdkafka::types::RDKafkaRespErr;
use rdkafka::{ClientContext, Offset, TopicPartitionList};

use crate::client::{TIMEOUT, list_of, offsets_in};
use crate::{Error, Partition, Settings, locked};

/// A process that is killed keeps its partitions for the session's length, and brokers take no shorter one by default.
const DEFAULTS: [(&str, &str); 6] = [
    ("session.timeout.ms", "6000"),
    ("heartbeat.interval.ms", "1000"),
    ("group.protocol", "classic"),
    ("partition.assignment.strategy", "roundrobin"),
    ("enable.auto.commit", "false"),
    ("topic.metadata.refresh.interval.ms", "3000"),
];

const PEERS_TIMEOUT: Duration = Duration::from_secs(3);

/// Any member of a group.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Peer {
    pub client_id: String,
    pub topics: Vec<String>,
}

/// The consumer protocol's subscription begins with a version, and then has a count and that many strings.
fn subscribed_topics(metadata: &[u8]) -> Option<Vec<String>> {
    let (count, mut rest) = metadata.get(2..)?.split_first_chunk()?;
    let next = |_| {
        let (length, after) = rest.split_first_chunk()?;
        rest = after;
        rest.split_off(..usize::from(u16::from_be_bytes(*length)))
            .map(|name| String::from_utf8_lossy(name).into_owned())
    };
    (0..u32::from_be_bytes(*count)).map(next).collect()
}

/// Its calls block. It is in the group from its first subscription until it is dropped.
pub struct Member {
    consumer: BaseConsumer<Assignments>,
    group: String,
}

#[derive(Default)]
struct Assignments(Mutex<Option<BTreeSet<Partition>>>);

impl ClientContext for Assignments {}

impl ConsumerContext for Assignments {
    fn rebalance(&self, consumer: &BaseConsumer<Self>, event: RDKafkaRespErr, list: &mut TopicPartitionList) {
        // The protocol goes on once it is told what to fetch. It can only fail to while the client is closing.
        let _ = if event == RDKafkaRespErr::RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS {
            let partitions = list.elements().into_iter().map(|item| (item.topic().to_owned(), item.partition()));
            *locked(&self.0) = Some(partitions.collect());
            consumer.assign(&TopicPartitionList::new())
        } else {
            consumer.unassign()
        };
    }
}

impl Member {
    /// Its client id ends in the `mark`.
    pub fn new(settings: &Settings, group: &str, mark: &str) -> Result<Self, Error> {
        let mut config = settings.client_config(&DEFAULTS)?;
        let client_id = format!("{}{mark}", config.get("client.id").unwrap_or_default());
        let consumer =
            config.set("group.id", group).set("client.id", client_id).create_with_context(Assignments::default());
        let consumer = consumer.map_err(|error| Error::of(format_args!("cannot use the group {group:?}"), &error))?;
        Ok(Self { consumer, group: group.to_owned() })
    }

    pub fn peers(&self) -> Result<Vec<Peer>, Error> {
        let list = self.consumer.fetch_group_list(Some(&self.group), PEERS_TIMEOUT);
        let list = list.map_err(|error| self.failure("look at", &error))?;
        let peers = list.groups().iter().flat_map(|group| group.members()).map(|member| Peer {
            client_id: member.client_id().to_owned(),
            topics: member.metadata().and_then(subscribed_topics).unwrap_or_default(),
        });
        Ok(peers.collect())
    }

    pub fn subscribe(&self, topics: &[String]) -> Result<(), Error> {
        let topics: Vec<_> = topics.iter().map(String::as_str).collect();
        self.consumer.subscribe(&topics).map_err(|error| self.failure("join", &error))
    }

    /// Keeps up the membership. Gives this member's partitions whenever the group has shared them out anew.
    pub fn poll(&self, wait: Duration) -> Result<Option<BTreeSet<Partition>>, Error> {
        match self.consumer.poll(wait) {
            Some(Err(error)) => Err(self.failure("join", &error)),
            _ => Ok(locked(&self.consumer.context().0).take()),
        }
    }

    /// In the order of `partitions`.
    pub fn offsets(&self, partitions: &[Partition]) -> Result<Vec<Option<i64>>, Error> {
        let list = list_of(partitions.iter().map(|partition| (partition, Offset::Invalid)));
        let answer = list.and_then(|list| self.consumer.committed_offsets(list, TIMEOUT));
        answer.and_then(offsets_in).map_err(|error| self.failure("get the offsets of", &error))
    }

    pub fn commit(&self, offsets: &[(Partition, i64)]) -> Result<(), Error> {
        let list = list_of(offsets.iter().map(|(partition, offset)| (partition, Offset::Offset(*offset))));
        let answer = list.and_then(|list| self.consumer.commit(&list, CommitMode::Sync));
        answer.map_err(|error| self.failure("set the offsets of", &error))
    }

    fn failure(&self, verb: &str, error: &rdkafka::error::KafkaError) -> Error {
        Error::of(format_args!("cannot {verb} the group {:?}", self.group), error)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_subscription_gives_its_topics_unless_it_is_cut_short() {
        let metadata = b"\0\x03\0\0\0\x02\0\x01a\0\x02bc\xff\xff\xff\xff";
        assert_eq!(subscribed_topics(metadata).unwrap(), ["a", "bc"]);
        assert!((0..13).all(|length| subscribed_topics(&metadata[..length]).is_none()));
    }
}
