//! An entry: what a broker stores and sends. It holds one message, a batch of them, or a chunk of one.

mod chunks;
mod compression;
mod messages;
#[cfg(test)]
mod tests;
mod unpacked;

use std::fmt;

use bytes::{Buf, Bytes};
pub use chunks::{ChunkJoiner, ChunkState};
pub use compression::Compressor;
pub use messages::{Message, Unpacker};
use prost::Message as _;
pub use unpacked::Unpacked;

use crate::raw::flow::Charge;
use crate::raw::wire::commands::MessageId;
use crate::raw::wire::metadata::{BrokerMetadata, EntryMetadata};
use crate::raw::wire::{CHECKSUM_MAGIC, split_sized};

const BROKER_METADATA_MAGIC: &[u8] = &[0x0e, 0x02];

/// Ordered as the log is. Ledger ids have gaps. An entry of -1 stands before a ledger's first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct EntryId {
    pub ledger: i64,
    pub entry: i64,
}

impl EntryId {
    pub const EARLIEST: Self = Self { ledger: -1, entry: -1 };

    pub fn next(self) -> Self {
        Self { entry: self.entry.saturating_add(1), ..self }
    }

    pub fn previous(self) -> Self {
        Self { entry: self.entry.saturating_sub(1), ..self }
    }
}

impl fmt::Display for EntryId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}:{}", self.ledger, self.entry)
    }
}

impl From<MessageId> for EntryId {
    fn from(id: MessageId) -> Self {
        Self { ledger: id.ledger, entry: id.entry }
    }
}

impl From<EntryId> for MessageId {
    fn from(id: EntryId) -> Self {
        Self { ledger: id.ledger, entry: id.entry, unacknowledged: Vec::new() }
    }
}

/// Why a message's own bytes cannot be had.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Damage {
    #[error("the entry's checksum does not match its bytes")]
    Checksum,
    #[error("{0}")]
    Corrupt(String),
    #[error("the message is encrypted")]
    Encrypted,
    #[error("the message has {size} bytes, more than the limit of {limit}")]
    TooLarge { size: usize, limit: usize },
    #[error("only {received} of the message's {total} chunks are in the log")]
    Unfinished { received: i32, total: i32 },
}

#[derive(Debug)]
pub struct Entry {
    pub id: EntryId,
    /// The broker's count of messages up to this entry's last, if it keeps one.
    pub index: Option<u64>,
    metadata: EntryMetadata,
    payload: Bytes,
    damage: Option<Damage>,
    memory: usize,
    pub(crate) charge: Option<Charge>,
    /// A bit for each message of a batch that the subscription still lacks. Empty if it lacks them all.
    pub(crate) unacknowledged: Vec<i64>,
    /// Every chunk's id, if this was joined from chunks.
    pub(crate) chunks: Vec<EntryId>,
}

impl Entry {
    /// Never fails: an entry that makes no sense is still a place in the log, and is marked as damaged.
    pub fn parse(id: EntryId, mut bytes: Bytes) -> Self {
        let memory = bytes.len() + size_of::<Self>() + 64;
        let (mut index, mut damage) = (None, None);
        if bytes.starts_with(BROKER_METADATA_MAGIC) {
            bytes.advance(2);
            index = split_sized(&mut bytes).and_then(|metadata| BrokerMetadata::decode(metadata).ok()?.index);
        }
        if bytes.starts_with(CHECKSUM_MAGIC) && bytes.len() >= 6 {
            bytes.advance(2);
            damage = (bytes.get_u32() != crc32c::crc32c(&bytes)).then_some(Damage::Checksum);
        }
        let mut payload = bytes.clone();
        let metadata = split_sized(&mut payload).and_then(|metadata| EntryMetadata::decode(metadata).ok());
        if metadata.is_none() {
            payload = bytes;
            damage = damage.or(Some(Damage::Corrupt("the entry's metadata cannot be read".to_owned())));
        }
        let (metadata, unacknowledged, chunks) = (metadata.unwrap_or_default(), Vec::new(), Vec::new());
        Self { id, index, metadata, payload, damage, memory, charge: None, unacknowledged, chunks }
    }

    /// About how many bytes holding this entry takes.
    pub fn memory(&self) -> usize {
        self.memory
    }

    pub fn message_count(&self) -> u32 {
        self.metadata.batch_size.unwrap_or(1).max(1) as u32
    }

    /// A broker does not count the messages that are acknowledged already.
    pub(crate) fn permits(&self) -> u32 {
        match &self.unacknowledged[..] {
            [] => self.message_count(),
            words => words.iter().map(|word| word.count_ones()).sum(),
        }
    }

    pub fn publish_time_millis(&self) -> u64 {
        self.metadata.publish_time
    }

    pub fn producer_name(&self) -> &[u8] {
        &self.metadata.producer_name
    }

    pub fn schema_version(&self) -> Option<i64> {
        schema_version(&self.metadata.schema_version)
    }

    /// The id of a schema that is kept outside Pulsar.
    pub fn schema_id(&self) -> Option<&[u8]> {
        self.metadata.schema_id.as_deref()
    }

    /// It no longer counts against the receive budget.
    pub fn uncharged(self) -> Self {
        Self { charge: None, ..self }
    }

    pub fn has_bad_checksum(&self) -> bool {
        self.damage == Some(Damage::Checksum)
    }

    /// Whether its messages can be decoded at all, so that their schema is worth having.
    pub fn holds_messages(&self) -> bool {
        self.damage.is_none() && self.metadata.marker.is_none()
    }

    /// Tells this entry from one with the same id in another log. Tables store it, so the recipe never changes.
    pub fn fingerprint(&self) -> u32 {
        let numbers = [self.metadata.publish_time, self.metadata.sequence_id].map(u64::to_be_bytes);
        crc32c::crc32c_append(crc32c::crc32c(numbers.as_flattened()), &self.metadata.producer_name)
    }
}

/// Old brokers wrote 64 bytes, with the number in the first eight.
pub(crate) fn schema_version(bytes: &[u8]) -> Option<i64> {
    bytes.first_chunk().map(|number| i64::from_be_bytes(*number))
}
