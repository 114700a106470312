//! Kafka's records in the pipeline's terms.

use frazil_kafka::{Record, Records};
use frazil_table::Position;
use frazil_table::dead_letters::{Cause, Envelope};

use crate::Error;
use crate::source::{Content, Message, Messages, SchemaKey, VisitGroup, in_groups};

pub(super) fn position_of(log: u32, offset: i64) -> Position {
    Position { log, offset, ..Position::BEGINNING }
}

/// Tells a message from another that has taken its offset. Compaction changes none of these.
pub(super) fn fingerprint(timestamp_millis: Option<i64>, key: Option<&[u8]>, value: Option<&[u8]>) -> u32 {
    let time = crc32c::crc32c(&timestamp_millis.unwrap_or(-1).to_be_bytes());
    [key, value].into_iter().flatten().fold(time, crc32c::crc32c_append)
}

pub(super) struct Batch {
    pub records: Records,
    pub log: u32,
    pub max_message_bytes: usize,
}

impl Messages for Batch {
    fn for_each_group(&self, visit: &mut VisitGroup) -> Result<(), Error> {
        in_groups(self.records.iter().map(|record| InBatch { record, batch: self }), visit)
    }
}

struct InBatch<'a> {
    record: Record<'a>,
    batch: &'a Batch,
}

impl Message for InBatch<'_> {
    fn content(&self) -> Content<'_> {
        let limit = self.batch.max_message_bytes;
        match self.record.value {
            None => Content::Tombstone,
            Some(value) if value.len() <= limit => Content::Value(value),
            Some(value) => {
                let message = format!("the message has {} bytes, and max-message-size is {limit}", value.len());
                Content::Damaged(value, Cause { kind: "limit".to_owned(), field: None, message })
            }
        }
    }

    fn key<'b>(&self, buffer: &'b mut Vec<u8>) -> Option<&'b [u8]> {
        self.record.key?.clone_into(buffer);
        Some(buffer)
    }

    fn header(&self, name: &str) -> Option<&[u8]> {
        self.record.headers().filter(|(own, _)| *own == name.as_bytes()).last()?.1
    }

    fn schema(&self) -> SchemaKey {
        None
    }

    fn position(&self) -> String {
        self.place().to_string()
    }

    fn place(&self) -> Position {
        position_of(self.batch.log, self.record.offset)
    }

    fn publish_time_micros(&self) -> Option<i64> {
        self.record.timestamp_millis?.checked_mul(1000)
    }

    fn envelope(&self) -> Envelope {
        Envelope {
            key: self.record.key.map(<[u8]>::to_vec),
            headers: self.record.headers().map(|(name, value)| (name.to_vec(), value.map(<[u8]>::to_vec))).collect(),
            publish_time_micros: self.publish_time_micros(),
            ..Envelope::default()
        }
    }
}
