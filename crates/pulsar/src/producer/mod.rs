//! Producers. Each partition has a lane that senders fill, and a courier task that empties it.

mod batch;
mod builder;
mod courier;
mod lane;
mod message;
mod routing;

use std::borrow::Borrow;
use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError, RwLock, RwLockReadGuard};

pub use builder::{Compression, ProducerBuilder};
use bytes::Bytes;
use frazil_schema::external::{emptied, placeholders};
use futures::future::try_join_all;
pub use message::{MessageBuilder, Receipt};
pub use routing::KeyHash;
use tokio::sync::Semaphore;
use tokio::task::{AbortHandle, JoinHandle};
use tokio::time::sleep;

use self::batch::Outgoing;
use self::builder::Options;
use self::courier::Courier;
use self::lane::Lane;
use crate::external::schema_id_of;
use crate::link::{PARTITION_CHECK_INTERVAL, at_first, lock};
use crate::raw::{self, ProducerIdentity, TopicName};
use crate::schema::{Write, misdescription};
use crate::{Client, Error, ErrorKind, MessageId, Schema, SchemaInfo, SchemaType};

/// Sends values of `T` to a topic. Tasks can share it.
///
/// After a lost connection it sends again, in order, whatever was not confirmed. A message can then be stored twice,
/// unless the topic has deduplication switched on.
///
/// Dropping it lets its messages go out in the background. [`Producer::close`] waits for them.
pub struct Producer<T> {
    shared: Arc<Shared>,
    write: Write<T>,
    watcher: Option<AbortHandle>,
}

struct Shared {
    client: Client,
    topic: TopicName,
    schema: SchemaInfo,
    /// Its id in a registry, if it is kept there.
    schema_id: Option<Bytes>,
    options: Options,
    /// Never empty once the producer is open.
    lanes: RwLock<Vec<Arc<Lane>>>,
    couriers: Mutex<Vec<JoinHandle<()>>>,
    /// Counts batches, to take partitions in turn.
    turn: AtomicUsize,
    /// The bytes that the buffer has free.
    room: Arc<Semaphore>,
    /// The first failure since the last flush.
    unreported: Mutex<Option<Error>>,
}

impl<T> Producer<T> {
    async fn open(client: Client, topic: TopicName, schema: Schema<T>, mut options: Options) -> Result<Self, Error> {
        let partitions = client.partitions(&topic, true).await?;
        let mut info = match schema.announced() {
            Some(info) => info.clone(),
            None => client.schema(&topic.to_string(), None).await?.unwrap_or(SchemaInfo::new(SchemaType::Bytes, "")),
        };
        if schema.placeholder.is_some() || (schema.info().is_none() && placeholders(&info).contains(&true)) {
            info = client.schema_to_write(&topic, &info, schema.info()).await?;
        }
        let write = schema.writer(schema.info().unwrap_or(&info))?;
        let (schema_id, schema) = (schema_id_of(&info).map(Bytes::from), emptied(&info));
        options.batch_bytes = options.batch_bytes.min(client.max_message_bytes);
        let (turn, room) =
            (AtomicUsize::new(fastrand::usize(..1 << 16)), Arc::new(Semaphore::new(options.buffer_bytes)));
        let (lanes, couriers, unreported) = Default::default();
        let shared =
            Arc::new(Shared { client, topic, schema, schema_id, options, lanes, couriers, turn, room, unreported });
        let mut producer = Self { shared: shared.clone(), write, watcher: None };
        shared.add_lanes(&partitions).await?;
        if partitions[0] != shared.topic {
            producer.watcher = Some(tokio::spawn(shared.watch_partitions()).abort_handle());
        }
        Ok(producer)
    }

    /// Sends a value, and waits until the broker has stored it. To send many, see [`MessageBuilder::enqueue`].
    pub async fn send(&self, value: impl Borrow<T>) -> Result<MessageId, Error> {
        self.message(value).send().await
    }

    /// Starts a message with this value. If the value does not fit the schema, sending it gives the error.
    #[inline]
    pub fn message(&self, value: impl Borrow<T>) -> MessageBuilder<'_, T> {
        MessageBuilder::new(self, Some(value))
    }

    /// Starts a message without a value. With a key, that is a tombstone.
    pub fn null_message(&self) -> MessageBuilder<'_, T> {
        MessageBuilder::new(self, None::<T>)
    }

    /// Waits for all that has been enqueued. Fails if any message has failed since the last flush. An earlier
    /// failure is reported only once, so tasks that share a producer should await their own receipts.
    pub async fn flush(&self) -> Result<(), Error> {
        let outcomes: Vec<_> = self.shared.lanes().iter().filter_map(|lane| lane.flush(&self.shared)).collect();
        let mut failure = None;
        for outcome in outcomes {
            failure = failure.or(outcome.wait().await.clone().err());
        }
        lock(&self.shared.unreported).take().or(failure).map_or(Ok(()), Err)
    }

    /// Flushes, and lets go of the topic.
    pub async fn close(self) -> Result<(), Error> {
        let (flushed, shared) = (self.flush().await, self.shared.clone());
        drop(self);
        let couriers = std::mem::take(&mut *lock(&shared.couriers));
        for courier in couriers {
            let _ = courier.await;
        }
        flushed
    }
}

impl<T> Drop for Producer<T> {
    fn drop(&mut self) {
        self.watcher.iter().for_each(AbortHandle::abort);
        self.shared.lanes().iter().for_each(|lane| lane.end(ErrorKind::Closed.because("the producer is closed")));
    }
}

impl<T> fmt::Debug for Producer<T> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Producer").field("topic", &self.shared.topic.to_string()).finish_non_exhaustive()
    }
}

impl Shared {
    fn lanes(&self) -> RwLockReadGuard<'_, Vec<Arc<Lane>>> {
        self.lanes.read().unwrap_or_else(PoisonError::into_inner)
    }

    #[inline]
    fn push(&self, message: Outgoing, size: usize) -> Result<(Receipt, bool), Error> {
        let lanes = self.lanes();
        let index = match (&message.metadata.key, lanes.len()) {
            (_, 1) => 0,
            (Some(key), count) => self.options.key_hash.partition(key, count),
            (None, count) => self.turn.load(Relaxed) % count,
        };
        lanes[index].push(message, size, self)
    }

    /// All at once, so that keys never go by a count between the old one and the new.
    async fn add_lanes(self: &Arc<Self>, partitions: &[TopicName]) -> Result<(), Error> {
        let open = async |topic| {
            let identity = ProducerIdentity::new(self.options.name.clone());
            at_first(|| raw::Producer::open(&self.client.raw, topic, identity.clone(), &self.schema)).await
        };
        let Some((first, others)) = partitions.split_first() else { return Ok(()) };
        // The first registers the schema, which partitions would otherwise race to do.
        let first_producer = open(first).await?;
        self.check_stored_schema(first_producer.schema_version).await?;
        let producers = [first_producer].into_iter().chain(try_join_all(others.iter().map(open)).await?);

        let mut lanes = self.lanes.write().unwrap_or_else(PoisonError::into_inner);
        if lanes.iter().any(|lane| lane.has_ended()) {
            return Ok(());
        }
        for (topic, producer) in partitions.iter().zip(producers) {
            let lane = Arc::new(Lane::new(topic.clone(), producer.next_sequence));
            lock(&self.couriers).push(tokio::spawn(Courier::new(self.clone(), lane.clone(), producer).run()));
            lanes.push(lane);
        }
        Ok(())
    }

    /// A broker takes schemas that differ only in their properties for the same, and readers would be misled.
    async fn check_stored_schema(&self, version: Option<i64>) -> Result<(), Error> {
        if version.is_none() || !matches!(self.schema.kind, SchemaType::String | SchemaType::KeyValue) {
            return Ok(());
        }
        let stored = self.client.schema(&self.topic.to_string(), version).await?;
        match stored.and_then(|stored| misdescription(&stored, &self.schema)) {
            Some(difference) => Err(ErrorKind::IncompatibleSchema
                .because(format_args!("{} would describe these messages wrongly: {difference}", self.topic))),
            None => Ok(()),
        }
    }

    async fn watch_partitions(self: Arc<Self>) {
        loop {
            sleep(PARTITION_CHECK_INTERVAL).await;
            let Ok(partitions) = self.client.partitions(&self.topic, false).await else { continue };
            let known = self.lanes().len();
            if let Err(error) = self.add_lanes(partitions.get(known..).unwrap_or_default()).await {
                tracing::warn!("cannot use the new partitions of {} yet: {error}", self.topic);
            }
        }
    }
}
