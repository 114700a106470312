//! What the pipeline needs of a broker. It does not know which one it reads.

mod pulsar;

use std::sync::Arc;

use async_trait::async_trait;
use frazil_codec::Format;
use frazil_columns::SchemaVersion;
use frazil_table::dead_letters::{Cause, Envelope};
use frazil_table::{Advance, ByPartition, Coverage, PartitionKey};
pub(crate) use pulsar::PulsarSource;
use tokio::sync::mpsc;
use uuid::Uuid;

use crate::Error;

/// The schema that a message names. None means the topic's latest.
pub(crate) type SchemaKey = Option<i64>;

#[async_trait]
pub(crate) trait Source: Send + Sync {
    /// For people: what is read, and from where.
    fn describe(&self, coverage: &Coverage) -> String;

    /// Whether the table has read anything of this source.
    fn is_known_to(&self, coverage: &Coverage) -> bool;

    /// Whether the job says what the values are, in place of their schemas.
    fn has_declared_type(&self) -> bool {
        false
    }

    /// The schema of the oldest messages that a new table would get.
    async fn first_schema(&self) -> Result<SchemaKey, Error>;

    /// The inner error says why messages of this schema cannot be decoded.
    async fn schema(&self, key: SchemaKey) -> Result<Result<WriterSchema, String>, Error>;

    /// Claims the source for a table. Gives the empty ranges to commit if the job does not start at the beginning.
    async fn prepare(&self, table: Uuid, coverage: &Coverage) -> Result<ByPartition<Advance>, Error>;

    /// Sends everything after `coverage`, each partition in order and without a gap, and waits out outages. Returns
    /// at the end of a bounded range, which is the same on every call.
    async fn read(&self, coverage: &Coverage, deliveries: mpsc::Sender<Delivery>) -> Result<(), Error>;

    /// Lets the broker forget what is committed. It may fail quietly: the next call makes up for it.
    async fn acknowledge(&self, coverage: &Coverage);

    /// Returns once the broker has seen all acknowledgements and let go of this job.
    async fn close(&self);
}

#[derive(Debug, Clone)]
pub(crate) struct WriterSchema {
    /// For people, such as `schema version 3`.
    pub title: String,
    pub version: SchemaVersion,
    pub format: Format,
}

/// A stretch of one partition's log.
pub(crate) struct Delivery {
    pub partition: Arc<PartitionKey>,
    pub advance: Advance,
    /// Every schema that the messages name.
    pub schemas: Vec<SchemaKey>,
    /// As received, perhaps compressed.
    pub bytes: usize,
    pub messages: Box<dyn Messages>,
}

/// Messages still in the broker's packing, which is opened on a worker.
pub(crate) trait Messages: Send {
    fn for_each(&self, visit: &mut dyn FnMut(&dyn Message) -> Result<(), Error>) -> Result<(), Error>;
}

pub(crate) trait Message {
    fn content(&self) -> Content<'_>;

    fn key<'b>(&self, buffer: &'b mut Vec<u8>) -> Option<&'b [u8]>;

    fn schema(&self) -> SchemaKey;

    /// As the broker's own tools write it.
    fn position(&self) -> String;

    fn envelope(&self) -> Envelope;
}

pub(crate) enum Content<'a> {
    Value(&'a [u8]),
    Tombstone,
    /// The value cannot be had. These are the bytes that there are.
    Damaged(&'a [u8], Cause),
}
