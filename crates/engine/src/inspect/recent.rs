//! A topic's latest messages, within bounds on their number, their bytes and the time.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::collections::btree_map::{BTreeMap, Entry};

use frazil_codec::Parts;
use frazil_pulsar::SchemaInfo;
use frazil_pulsar::raw::{ChunkJoiner, ChunkState, Client, Damage, EntryId, Message, Standing, TopicName, Unpacker};
use futures::{StreamExt, TryStreamExt, stream};

use super::broker::{PARTITIONS_AT_ONCE, open_reader};
use super::{Broker, within_patience};
use crate::Error;

const MAX_MESSAGES: usize = 200;
const MAX_PARTITIONS: u32 = 32;
/// Shared among the partitions.
const MAX_BYTES: usize = 16 << 20;
const MAX_MESSAGE_BYTES: usize = 4 << 20;
const MAX_ENTRIES: i64 = 4096;

#[derive(Debug, Default)]
pub struct Recent {
    /// Newest first.
    pub messages: Vec<RecentMessage>,
    /// What the messages name. None stands for the latest, by which a message that names none is read.
    pub schemas: BTreeMap<Option<i64>, Option<SchemaInfo>>,
    /// How many partitions were not looked into.
    pub partitions_left_out: u32,
}

#[derive(Debug)]
pub struct RecentMessage {
    pub partition: Option<u32>,
    pub position: String,
    pub publish_millis: u64,
    pub key: Option<Vec<u8>>,
    /// None for a tombstone.
    pub value: Option<Vec<u8>>,
    pub schema_version: Option<i64>,
    /// Why the value is not what was sent.
    pub damage: Option<String>,
}

impl RecentMessage {
    fn of(message: &Message, partition: Option<u32>) -> Self {
        let EntryId { ledger, entry } = message.entry.id;
        let index = message.batch_index.map(|index| format!(":{index}")).unwrap_or_default();
        Self {
            partition,
            position: format!("{ledger}:{entry}{index}"),
            publish_millis: message.entry.publish_time_millis(),
            key: message.key(),
            value: message.value.map(<[u8]>::to_vec),
            schema_version: message.entry.schema_version(),
            damage: message.damage.as_ref().map(Damage::to_string),
        }
    }

    pub fn parts(&self) -> Parts<'_> {
        Parts { key: self.key.as_deref(), value: self.value.as_deref() }
    }

    fn bytes(&self) -> usize {
        [&self.key, &self.value].into_iter().flatten().map(Vec::len).sum()
    }
}

impl Broker {
    pub async fn recent(&self, topic: &TopicName) -> Result<Recent, Error> {
        within_patience("Pulsar", async {
            let _turn = self.turns.acquire().await;
            let client = &self.client_for(topic).await?;
            let count = client.partition_count(topic).await?;
            let partitions: Vec<_> = match count {
                0 => vec![topic.clone()],
                _ => (0..count.min(MAX_PARTITIONS)).map(|index| topic.with_partition(Some(index))).collect(),
            };
            let bytes = MAX_BYTES / partitions.len();
            let tails = stream::iter(partitions).map(|name| async move { self.tail(client, &name, bytes).await });
            let mut messages: Vec<_> = tails.buffered(PARTITIONS_AT_ONCE).try_concat().await?;
            messages.sort_by_key(|message| Reverse(message.publish_millis));
            messages.truncate(MAX_MESSAGES);
            let mut schemas = BTreeMap::new();
            for version in messages.iter().map(|message| message.schema_version).collect::<Vec<_>>() {
                if let Entry::Vacant(unknown) = schemas.entry(version) {
                    unknown.insert(client.schema(topic, version).await?.map(|stored| stored.info));
                }
            }
            Ok(Recent { messages, schemas, partitions_left_out: count.saturating_sub(MAX_PARTITIONS) })
        })
        .await
    }

    /// Newest first. An entry may be a batch or a chunk, so this reaches ever further back until it has enough.
    async fn tail(&self, client: &Client, partition: &TopicName, bytes: usize) -> Result<Vec<RecentMessage>, Error> {
        let Some(reader) = open_reader(client, partition, EntryId::EARLIEST).await? else { return Ok(Vec::new()) };
        let Standing { last, mark } = reader.standing().await?;
        let Some(last) = last.filter(|last| *last > mark) else { return Ok(Vec::new()) };
        let (ledgers, mut found, mut entries) = (self.ledgers(partition, last).await, Vec::new(), 1);
        loop {
            let from = ledgers.back(entries);
            let allowed = if found.is_empty() { bytes.max(MAX_MESSAGE_BYTES) } else { bytes };
            match read(client, partition, from.unwrap_or(ledgers.first()), last, allowed).await? {
                Some(more) => found = more,
                None => return Ok(found),
            }
            if from.is_none() || found.len() >= MAX_MESSAGES || entries >= MAX_ENTRIES {
                return Ok(found);
            }
            entries *= 4;
        }
    }
}

/// Newest first. None if the range has more than `allowed` bytes before its last entry.
async fn read(
    client: &Client,
    partition: &TopicName,
    from: EntryId,
    last: EntryId,
    allowed: usize,
) -> Result<Option<Vec<RecentMessage>>, Error> {
    let Some(mut reader) = open_reader(client, partition, from).await? else { return Ok(None) };
    reader.set_window(1 << 20);
    let (mut joiner, mut unpacker) =
        (ChunkJoiner::resume(ChunkState::default(), MAX_MESSAGE_BYTES), Unpacker::default());
    let (mut found, mut bytes) = (VecDeque::new(), 0);
    while bytes <= allowed {
        let (entry, mut whole) = (reader.next().await?, Vec::new());
        let (id, received, mut unpacked) = (entry.id, entry.memory(), 0);
        if id >= from {
            joiner.push(entry, &mut whole);
        }
        for entry in &whole {
            // A message whose first chunks lie before the range is not damaged for that.
            let is_cut_off = |message: &Message| matches!(message.damage, Some(Damage::Unfinished { .. }));
            for message in unpacker.unpack(entry, MAX_MESSAGE_BYTES).filter(|message| !is_cut_off(message)) {
                let message = RecentMessage::of(&message, partition.partition());
                unpacked += message.bytes();
                found.push_front(message);
                found.truncate(MAX_MESSAGES);
            }
        }
        if id >= last {
            return Ok(Some(found.into()));
        }
        bytes += received.max(unpacked);
    }
    Ok(None)
}
