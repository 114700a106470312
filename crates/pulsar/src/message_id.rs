use std::fmt;

use crate::raw::EntryId;

/// A message's place in its topic. Ids of one partition are ordered as their messages are.
///
/// It prints as `ledger:entry`, or as `ledger:entry:index` for a message in a batch.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MessageId {
    partition: Option<u32>,
    ledger: i64,
    entry: i64,
    batch_index: Option<u32>,
}

impl MessageId {
    pub(crate) fn new(partition: Option<u32>, id: EntryId, batch_index: Option<u32>) -> Self {
        Self { partition, ledger: id.ledger, entry: id.entry, batch_index }
    }

    /// None in a topic without partitions.
    pub fn partition(&self) -> Option<u32> {
        self.partition
    }

    /// The segment of the partition's log. It is -1 for a resent message that the broker knew for a duplicate.
    pub fn ledger(&self) -> i64 {
        self.ledger
    }

    /// The entry within the ledger.
    pub fn entry(&self) -> i64 {
        self.entry
    }

    /// None outside a batch.
    pub fn batch_index(&self) -> Option<u32> {
        self.batch_index
    }
}

impl fmt::Display for MessageId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}:{}", self.ledger, self.entry)?;
        self.batch_index.map_or(Ok(()), |index| write!(out, ":{index}"))
    }
}
