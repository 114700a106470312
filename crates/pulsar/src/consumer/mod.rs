//! Consumers. Each partition has a feed task, and all feeds deliver into one queue.

mod acks;
mod builder;
mod feed;
mod message;

use std::fmt;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

pub use builder::{ConsumerBuilder, InitialPosition, SubscriptionType};
use frazil_schema::external::placeholders;
use futures::future::{join_all, try_join_all};
pub use message::Message;
use tokio::sync::{mpsc, oneshot};
use tokio::task::AbortHandle;
use tokio::time::sleep;

use self::acks::Outstanding;
use self::builder::Options;
use self::feed::{Feed, Order, Partition};
use self::message::Delivery;
use crate::link::{PARTITION_CHECK_INTERVAL, at_first, lock};
use crate::raw::{self, Entry, EntryId, TopicName, Unpacked, Unpacker};
use crate::schema::Read;
use crate::{Client, Error, ErrorKind, Schema};

/// After joining chunks and decompressing.
const MAX_MESSAGE_BYTES: usize = 128 << 20;

/// Receives values of `T` from a topic.
///
/// It reconnects by itself. Whatever was not acknowledged then comes again, so a message can arrive more than once.
pub struct Consumer<T> {
    shared: Arc<Shared<T>>,
    arrivals: mpsc::UnboundedReceiver<Result<Arrival<T>, Error>>,
    /// The entry that is being handed out, and those of its messages that are left.
    current: Option<(Arc<Delivery<T>>, Range<usize>)>,
    unpacker: Unpacker,
    failure: Option<Error>,
    watcher: Option<AbortHandle>,
}

struct Shared<T> {
    client: Client,
    topic: TopicName,
    schema: Schema<T>,
    options: Options,
    partitions: Mutex<Vec<Arc<Partition>>>,
}

/// An entry in the queue, where it still counts against its partition's buffer.
struct Arrival<T> {
    entry: Entry,
    read: Result<Read<T>, Error>,
    partition: Arc<Partition>,
    generation: u64,
    unfinished: Option<EntryId>,
}

impl<T: 'static> Consumer<T> {
    async fn open(client: Client, topic: TopicName, schema: Schema<T>, options: Options) -> Result<Self, Error> {
        let names = client.partitions(&topic, options.subscription.is_some()).await?;
        let shared = Arc::new(Shared { client, topic, schema, options, partitions: Mutex::default() });
        let (sender, arrivals) = mpsc::unbounded_channel();
        // The first may register the schema, which partitions would otherwise race to do.
        shared.add_feed(&names[0], &sender).await?;
        try_join_all(names[1..].iter().map(|name| shared.add_feed(name, &sender))).await?;
        let can_grow = names[0] != shared.topic && !shared.options.is_bounded;
        let watcher = can_grow.then(|| tokio::spawn(shared.clone().watch_partitions(sender)).abort_handle());
        Ok(Self { shared, arrivals, current: None, unpacker: Unpacker::default(), failure: None, watcher })
    }
}

impl<T> Consumer<T> {
    /// Waits for the next message. Cancelling this loses none. It fails only if the consumer cannot go on, as when
    /// permission has been withdrawn.
    pub async fn receive(&mut self) -> Result<Message<T>, Error> {
        loop {
            if let Some(message) = self.try_receive()? {
                return Ok(message);
            }
            let arrival = self.arrivals.recv().await;
            self.open_arrival(arrival.unwrap_or_else(|| Err(ErrorKind::Closed.because("the consumer is closed"))));
        }
    }

    /// The next message, if it has arrived already.
    #[inline]
    pub fn try_receive(&mut self) -> Result<Option<Message<T>>, Error> {
        loop {
            if let Some(message) = self.next_of_current() {
                return Ok(Some(message));
            }
            self.failure.clone().map_or(Ok(()), Err)?;
            let Ok(arrival) = self.arrivals.try_recv() else { return Ok(None) };
            self.open_arrival(arrival);
        }
    }

    #[inline]
    fn next_of_current(&mut self) -> Option<Message<T>> {
        let is_current = |delivery: &Delivery<T>| delivery.generation == delivery.partition.generation.load(Relaxed);
        let (delivery, left) = self.current.as_mut().filter(|(delivery, _)| is_current(delivery))?;
        left.next().map(|index| Message { delivery: delivery.clone(), index })
    }

    fn open_arrival(&mut self, arrival: Result<Arrival<T>, Error>) {
        let Arrival { entry, read, partition, generation, unfinished } = match arrival {
            Ok(arrival) => arrival,
            Err(failure) => return self.failure = Some(failure),
        };
        if generation != partition.generation.load(Relaxed) {
            return;
        }
        let unpacked = Unpacked::new(entry, &mut self.unpacker, MAX_MESSAGE_BYTES);
        let (count, outstanding) = (unpacked.batch_indexes().len(), Arc::new(Outstanding::new(&unpacked)));
        if count == 0 {
            let _ = partition.orders.send(Order::Acknowledge(outstanding.clone()));
        }
        self.current =
            Some((Arc::new(Delivery { unpacked, read, outstanding, partition, generation, unfinished }), 0..count));
    }

    /// Returns once the broker has the acknowledgements, other than any that a broken connection swallowed.
    /// The subscription stays. Dropping a consumer closes it in the
    /// background, which a program that ends at once does not wait for.
    pub async fn close(self) -> Result<(), Error> {
        self.end(false).await
    }

    /// Closes the consumer and deletes its subscription, with all that it has not acknowledged.
    pub async fn unsubscribe(self) -> Result<(), Error> {
        self.end(true).await
    }

    async fn end(self, unsubscribe: bool) -> Result<(), Error> {
        self.watcher.iter().for_each(AbortHandle::abort);
        let ask = |partition: &Arc<Partition>| {
            let (done, outcome) = oneshot::channel();
            let _ = partition.orders.send(Order::Close { unsubscribe, done });
            outcome
        };
        let outcomes: Vec<_> = lock(&self.shared.partitions).iter().map(ask).collect();
        let ended = |_| Err(ErrorKind::Closed.because("the consumer had failed, so the broker was not told"));
        join_all(outcomes).await.into_iter().try_for_each(|answer| answer.unwrap_or_else(ended))
    }
}

impl<T> Drop for Consumer<T> {
    fn drop(&mut self) {
        self.watcher.iter().for_each(AbortHandle::abort);
    }
}

impl<T> fmt::Debug for Consumer<T> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Consumer").field("topic", &self.shared.topic.to_string()).finish_non_exhaustive()
    }
}

type Sender<T> = mpsc::UnboundedSender<Result<Arrival<T>, Error>>;

impl<T: 'static> Shared<T> {
    async fn add_feed(self: &Arc<Self>, name: &TopicName, arrivals: &Sender<T>) -> Result<(), Error> {
        let partition = Feed::start(self.clone(), name.clone(), arrivals.clone()).await?;
        lock(&self.partitions).extend(partition);
        Ok(())
    }

    async fn watch_partitions(self: Arc<Self>, arrivals: Sender<T>) {
        loop {
            sleep(PARTITION_CHECK_INTERVAL).await;
            let Ok(names) = self.client.partitions(&self.topic, false).await else { continue };
            let known = lock(&self.partitions).len();
            for name in names.iter().skip(known) {
                if let Err(error) = self.add_feed(name, &arrivals).await {
                    tracing::warn!("cannot read {name} yet: {error}");
                    break;
                }
            }
        }
    }

    /// How to decode messages of a schema version. The inner error says why they cannot be.
    async fn reader(&self, version: Option<i64>, schema_id: &[u8]) -> Result<Result<Read<T>, Error>, raw::Error> {
        // A message without a version is read by the consumer's own schema, or failing that by the topic's latest.
        if version.is_none() && self.schema.info().is_some() {
            return Ok(self.schema.reader(None));
        }
        let topic = self.topic.with_partition(None);
        let mut stored = match at_first(|| self.client.raw.schema(&topic, version)).await {
            // Any other consumer waits, since an application would take a decoding error for a bad message.
            Err(raw::Error::Refused { .. }) if self.schema.reader(None).is_ok_and(|read| read.is_schemaless) => None,
            stored => stored?,
        };
        if let Some(stored) = stored.as_mut().filter(|stored| placeholders(&stored.info) != [false; 2]) {
            match at_first(|| self.client.schema_named(&topic, &stored.info, schema_id)).await? {
                Ok(filled) => stored.info = filled,
                Err(error) => return Ok(self.schema.reader(None).ok().filter(|read| read.is_schemaless).ok_or(error)),
            }
        }
        Ok(self.schema.reader(stored.as_ref().map(|stored| &stored.info)).and_then(|read| match (&stored, version) {
            (None, Some(version)) if !read.is_schemaless => {
                Err(ErrorKind::Schema.because(format_args!("the broker does not have schema version {version}")))
            }
            _ => Ok(read),
        }))
    }
}
