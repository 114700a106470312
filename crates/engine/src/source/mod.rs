//! What the pipeline needs of a broker. It does not know which one it reads.

mod cluster;
mod kafka;
mod pulsar;
mod registry;
mod replay;
mod shared;
mod stretch;
mod turns;

use std::sync::Arc;

use async_trait::async_trait;
pub(crate) use cluster::{Cluster, Listing, partitions_of};
use frazil_codec::{Group, is_json_object};
use frazil_columns::Shape;
use frazil_pulsar::raw::StoredSchema;
use frazil_table::dead_letters::{Cause, DeadLetter, Envelope};
use frazil_table::{Advance, ByPartition, Commit, Coverage, PartitionKey, Position};
pub(crate) use registry::RegistrySource;
pub use registry::needs_registry;
pub(crate) use replay::ReplaySource;
pub(crate) use shared::Terms;
use tokio::sync::mpsc;
use uuid::Uuid;

use crate::binding::WriterSchema;
use crate::{Counts, Error};

const FEW_MESSAGES: usize = 20;
const SAMPLE_MESSAGES: usize = 1000;
/// A topic's first schema and its sample come from this many of its partitions that have any messages.
const SAMPLED_PARTITIONS: usize = 16;
/// Enough to make handing over cheap, and little enough to share one partition among the workers.
const DELIVERY_BYTES: usize = 256 << 10;

/// The schema that a message names. None means the topic's latest.
pub(crate) type SchemaKey = Option<i64>;

#[async_trait]
pub(crate) trait Source: Send + Sync {
    /// Takes in the topics and partitions that have been found since the last call, and waits until there are any.
    async fn gather(&self) -> Result<(), Error>;

    /// Their full names, as in a [`PartitionKey`].
    fn topics(&self) -> Vec<String>;

    /// For people: what is read, and from where.
    fn describe(&self, coverage: &Coverage) -> String;

    /// Whether the table has read anything of this source.
    fn is_known_to(&self, coverage: &Coverage) -> bool;

    /// Whether a new table gets the oldest messages.
    fn starts_at_beginning(&self) -> bool;

    /// The schema of the first messages that a new table would get of a topic.
    async fn first_schema(&self, topic: &str) -> Result<SchemaKey, Error>;

    /// The inner error says why messages of this schema cannot be decoded.
    async fn schema(&self, topic: &str, key: SchemaKey) -> Result<Result<WriterSchema, String>, Error>;

    /// A schema as the broker keeps it, if it keeps any.
    async fn stored_schema(&self, _topic: &str, _key: SchemaKey) -> Result<Option<StoredSchema>, Error> {
        Ok(None)
    }

    /// Those that the topic has had before the one with this number.
    async fn earlier_schemas(&self, _topic: &str, latest: i64) -> Result<Vec<SchemaKey>, Error> {
        Ok((0..latest).map(Some).collect())
    }

    /// Tells the source what a table remembers of its schemas.
    fn recall(&self, _shape: &Shape) -> Result<(), Error> {
        Ok(())
    }

    /// Some payloads that name this schema, from a place in a partition or else from the topic's beginning.
    async fn sample(
        &self,
        topic: &str,
        key: SchemaKey,
        from: Option<(&PartitionKey, Position)>,
    ) -> Result<Vec<Vec<u8>>, Error>;

    /// Whether a message can name its schema only in its own bytes or headers, as on Kafka.
    fn has_frames(&self) -> bool {
        false
    }

    /// The oldest messages of a few partitions. Tombstones may be left out.
    async fn first_messages(&self, _topic: &str) -> Result<Vec<Box<dyn Messages>>, Error> {
        Ok(Vec::new())
    }

    /// Claims the source for a table. Gives the empty ranges to commit if the job does not start at the beginning.
    async fn prepare(&self, table: Uuid, coverage: &Coverage) -> Result<ByPartition<Advance>, Error>;

    /// Sends what `coverage` lacks of this process's partitions, each in order and without a gap, and waits out outages.
    async fn read(&self, coverage: &Coverage, deliveries: mpsc::Sender<Delivery>) -> Result<Reached, Error>;

    /// After a read has reported a loss: whether the table has moved on from where that begins.
    fn is_overtaken(&self, _coverage: &Coverage) -> bool {
        false
    }

    /// Adds the source's last word to a commit that is ready. False if it is not to be made.
    fn conclude(&self, _commit: &mut Commit, _counts: &Counts) -> bool {
        true
    }

    /// Lets the broker forget what is committed. It may fail quietly: the next call makes up for it.
    async fn acknowledge(&self, coverage: &Coverage);

    /// Returns once the broker has seen all acknowledgements and let go of this job.
    async fn close(&self);
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reached {
    /// Of a bounded range, which is the same on every call.
    End,
    /// What there is to read has changed. Reading goes on once all that was sent is committed.
    Turn,
    /// The same, because partitions have come from another process, which may yet commit some of them.
    TakeOver,
}

/// A stretch of one partition's log.
pub(crate) struct Delivery {
    pub partition: Arc<PartitionKey>,
    /// None for messages that are read again.
    pub advance: Option<Advance>,
    /// Every schema that the messages name.
    pub schemas: Vec<SchemaKey>,
    /// As received, perhaps compressed.
    pub bytes: usize,
    /// Of the first message.
    pub publish_millis: u64,
    pub messages: Box<dyn Messages>,
}

impl Delivery {
    /// Payloads from here on. A delivery may be only one message, so the source is asked for more.
    pub async fn sample(&self, source: &dyn Source, key: SchemaKey) -> Result<Vec<Vec<u8>>, Error> {
        let from = self.advance.as_ref().map(|advance| (&*self.partition, advance.from.cut().at));
        let mut sample = source.sample(&self.partition.topic, key, from).await?;
        if sample.is_empty() {
            self.messages.add_payloads(key, &mut sample)?;
        }
        // On a topic that trickles, one stray message must not settle for good how all are read.
        if (1..FEW_MESSAGES).contains(&sample.len()) && !sample.iter().all(|payload| is_json_object(payload)) {
            sample.extend(source.sample(&self.partition.topic, key, None).await?);
        }
        Ok(sample)
    }
}

/// Messages still in the broker's packing, which is opened on a worker.
pub(crate) trait Messages: Send + Sync {
    /// Shows them in order, some at a time.
    fn for_each_group(&self, visit: &mut VisitGroup) -> Result<(), Error>;

    fn for_each(&self, visit: &mut dyn FnMut(&dyn Message) -> Result<(), Error>) -> Result<(), Error> {
        self.for_each_group(&mut |group| group.iter().try_for_each(|message| visit(*message)))
    }

    fn add_payloads(&self, key: SchemaKey, payloads: &mut Vec<Vec<u8>>) -> Result<(), Error> {
        self.for_each(&mut |message| {
            if let (Content::Value(payload), true) = (message.content(), message.schema() == key) {
                payloads.push(payload.to_vec());
            }
            Ok(())
        })
    }
}

pub(crate) type VisitGroup<'a> = dyn FnMut(&[&dyn Message]) -> Result<(), Error> + 'a;

/// Shows as many at a time as can be decoded together.
pub(crate) fn in_groups<M: Message>(
    mut messages: impl Iterator<Item = M>,
    visit: &mut VisitGroup,
) -> Result<(), Error> {
    let mut group = Vec::with_capacity(Group::MOST_MESSAGES);
    messages.try_for_each(|message| {
        if group.len() == Group::MOST_MESSAGES {
            show(&group, visit)?;
            group.clear();
        }
        group.push(message);
        Ok::<_, Error>(())
    })?;
    show(&group, visit)
}

fn show(group: &[impl Message], visit: &mut VisitGroup) -> Result<(), Error> {
    visit(&group.iter().map(|message| message as &dyn Message).collect::<Vec<_>>())
}

impl<M: Message + Send + Sync> Messages for Vec<M> {
    fn for_each_group(&self, visit: &mut VisitGroup) -> Result<(), Error> {
        show(self, visit)
    }
}

pub(crate) trait Message {
    fn content(&self) -> Content<'_>;

    fn key<'b>(&self, buffer: &'b mut Vec<u8>) -> Option<&'b [u8]>;

    /// The value of the last header of this name, on a broker whose headers are bytes.
    fn header(&self, _name: &str) -> Option<&[u8]> {
        None
    }

    fn schema(&self) -> SchemaKey;

    /// For people, and for reading a dead letter again.
    fn schema_version(&self) -> Option<i64> {
        self.schema()
    }

    /// Its schema's id in a registry, where the broker carries that.
    fn schema_id(&self) -> Option<&[u8]> {
        None
    }

    /// As the broker's own tools write it.
    fn position(&self) -> String;

    fn place(&self) -> Position;

    fn publish_time_micros(&self) -> Option<i64>;

    fn envelope(&self) -> Envelope;

    /// For one that has failed before.
    fn as_dead_letter(&self) -> Option<&DeadLetter> {
        None
    }
}

pub(crate) enum Content<'a> {
    Value(&'a [u8]),
    Tombstone,
    /// The value cannot be had. These are the bytes that there are.
    Damaged(&'a [u8], Cause),
    /// It is whole, but there is no schema to read it by.
    Refused(Option<&'a [u8]>, &'a Cause),
}
