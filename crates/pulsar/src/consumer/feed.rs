//! The task that holds one partition's subscription: entries come in through it, and acknowledgements go out.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;

use super::acks::Outstanding;
use super::{Arrival, MAX_MESSAGE_BYTES, Shared};
use crate::link::{Link, at_first, until};
use crate::raw::unique_name;
use crate::raw::{self, Acknowledgement, ChunkJoiner, ChunkState, Entry, EntryId, Refusal, Subscription, TopicName};
use crate::schema::Read;
use crate::{Error, ErrorKind, SubscriptionType};

/// Acknowledgements are gathered for this long, or until there are this many entries'.
const ACK_DELAY: Duration = Duration::from_millis(20);
const ACKS_PER_COMMAND: usize = 1000;
/// A bounded reader that hears nothing for this long asks whether the rest has expired.
const IDLE_CHECK: Duration = Duration::from_secs(2);
/// Senders choose the ids, so there is no end to them.
const MAX_READERS: usize = 5000;

/// A schema version, and the id in a registry if there is one.
type Naming = (Option<i64>, Vec<u8>);

pub(super) enum Order {
    Acknowledge(Arc<Outstanding>),
    AcknowledgeThrough(Acknowledgement),
    Redeliver(Arc<Outstanding>),
    Close { unsubscribe: bool, done: oneshot::Sender<Result<(), Error>> },
}

/// What a partition's messages know of their feed.
#[derive(Debug)]
pub(super) struct Partition {
    pub topic: TopicName,
    pub kind: SubscriptionType,
    pub orders: mpsc::UnboundedSender<Order>,
    /// Goes up whenever the broker is about to start over. What arrived under an earlier number will come again.
    pub generation: AtomicU64,
}

pub(super) struct Feed<T> {
    shared: Arc<Shared<T>>,
    partition: Arc<Partition>,
    orders: mpsc::UnboundedReceiver<Order>,
    arrivals: mpsc::UnboundedSender<Result<Arrival<T>, Error>>,
    joiner: ChunkJoiner,
    readers: HashMap<Naming, Result<Read<T>, Error>>,
    unsent: Vec<Arc<Outstanding>>,
    unsent_through: Option<Acknowledgement>,
    acks_due: Option<Instant>,
    generation: u64,
    /// Whether the subscription is to be taken anew, which is the sure way to have everything sent again in order.
    starts_over: bool,
    last_entry: Option<EntryId>,
    /// A bounded reader's last entry.
    end: Option<EntryId>,
}

#[allow(clippy::large_enum_variant, reason = "it is matched at once, and never stored")]
enum Event {
    Entry(Result<Entry, raw::Error>),
    Reconnected(Result<raw::Consumer, raw::Error>),
}

impl<T: 'static> Feed<T> {
    /// Subscribes, and leaves the feed running. None for a bounded reader that has nothing to read.
    pub async fn start(
        shared: Arc<Shared<T>>,
        topic: TopicName,
        arrivals: mpsc::UnboundedSender<Result<Arrival<T>, Error>>,
    ) -> Result<Option<Arc<Partition>>, Error> {
        let consumer = match at_first(|| subscribe(&shared, &topic, EntryId::EARLIEST)).await {
            // A partition is made by its first producer or subscription, and a reader does not make it.
            Err(error) if error.refusal() == Some(Refusal::NotFound) && shared.options.subscription.is_none() => None,
            consumer => Some(consumer?),
        };
        let end = match &consumer {
            Some(consumer) if shared.options.is_bounded => consumer.standing().await?.last,
            _ => None,
        };
        if shared.options.is_bounded && end.is_none() {
            return Ok(None);
        }
        let (sender, orders) = mpsc::unbounded_channel();
        let partition = Arc::new(Partition { topic, kind: shared.options.kind, orders: sender, generation: 0.into() });
        let (joiner, (readers, unsent, unsent_through, acks_due, last_entry)) = (new_joiner(), Default::default());
        #[rustfmt::skip]
        let mut feed = Self {
            shared, partition: partition.clone(), orders, arrivals, joiner, readers, unsent, unsent_through, acks_due,
            last_entry, end, generation: 0, starts_over: false,
        };
        let link = match consumer {
            Some(consumer) => feed.resume(consumer),
            None => feed.reconnect(),
        };
        tokio::spawn(feed.run(link));
        Ok(Some(partition))
    }

    async fn run(mut self, mut link: Link<raw::Consumer>) {
        while self.end.is_none() || self.last_entry < self.end {
            let idle_check = self.end.map(|_| Instant::now() + IDLE_CHECK);
            let next_event = async {
                match &mut link {
                    Link::Up(consumer) => Event::Entry(consumer.next().await),
                    Link::Down(attempts) => Event::Reconnected(attempts.await),
                }
            };
            let outcome = tokio::select! {
                event = next_event => match event {
                    Event::Entry(Ok(entry)) => self.forward(entry).await,
                    Event::Entry(Err(error)) | Event::Reconnected(Err(error)) => Err(error),
                    Event::Reconnected(Ok(consumer)) => {
                        link = self.resume(consumer);
                        Ok(())
                    }
                },
                Some(order) = self.orders.recv() => match self.obey(order, link.up()) {
                    Some((unsubscribe, done)) => return drop(done.send(self.close(link, unsubscribe).await)),
                    None => Ok(()),
                },
                () = until(self.acks_due) => {
                    self.send_acks(link.up());
                    Ok(())
                }
                () = until(idle_check) => self.notice_expiry(&mut link).await,
                () = self.arrivals.closed() => return drop(self.close(link, false).await),
            };
            match outcome {
                Ok(()) if self.starts_over => link = self.reconnect(),
                Ok(()) => {}
                Err(error) if error.is_passing() => {
                    tracing::warn!("{error}; reconnecting the consumer of {}", self.partition.topic);
                    link = self.reconnect();
                }
                Err(error) => return drop(self.arrivals.send(Err(error.into()))),
            }
        }
        let _ = self.close(link, false).await;
    }

    fn reconnect(&mut self) -> Link<raw::Consumer> {
        if self.shared.options.subscription.is_some() {
            self.generation = self.partition.generation.fetch_add(1, Relaxed) + 1;
            self.starts_over = false;
            self.joiner = new_joiner();
        }
        let start = self.last_entry.map_or(EntryId::EARLIEST, EntryId::next);
        let (shared, topic) = (self.shared.clone(), self.partition.topic.clone());
        let awaits_partition = shared.options.subscription.is_none() && self.last_entry.is_none() && self.end.is_none();
        Link::down(move || {
            let (shared, topic) = (shared.clone(), topic.clone());
            async move {
                subscribe(&shared, &topic, start).await.map_err(|error| match error.refusal() {
                    Some(Refusal::NotFound) if awaits_partition => raw::Error::Interrupted(error.to_string()),
                    _ => error,
                })
            }
        })
    }

    /// Acknowledgements go before permits, so that their messages do not come again.
    fn resume(&mut self, consumer: raw::Consumer) -> Link<raw::Consumer> {
        self.send_acks(Some(&consumer));
        consumer.set_window(self.shared.options.buffer_bytes);
        Link::Up(consumer)
    }

    async fn forward(&mut self, entry: Entry) -> Result<(), raw::Error> {
        let naming = naming_of(&entry);
        // A registry may have been given a schema since it was last asked.
        let is_settled = |read: &Result<_, _>| read.is_ok() || naming.1.is_empty();
        if entry.holds_messages() && !self.readers.get(&naming).is_some_and(is_settled) {
            let read = self.shared.reader(naming.0, &naming.1).await?;
            remember(&mut self.readers, naming, read);
        }
        // After a reconnect, a reader is sent the whole topic again if the place that it asks for is gone.
        if self.shared.options.subscription.is_none() && Some(entry.id) <= self.last_entry {
            return Ok(());
        }
        self.last_entry = Some(entry.id);
        let mut whole = Vec::with_capacity(1);
        let window = entry.charge.as_ref().map(|charge| charge.window.clone());
        self.joiner.push(entry, &mut whole);
        for mut entry in whole {
            if let (Some(window), None) = (&window, &entry.charge) {
                window.hold(&mut entry);
            }
            let unknown = || Err(ErrorKind::Value.because("the message's schema version cannot be read"));
            let read = self.readers.get(&naming_of(&entry)).cloned().unwrap_or_else(unknown);
            let (partition, generation) = (self.partition.clone(), self.generation);
            let unfinished = self.joiner.oldest_unfinished().filter(|first| *first < entry.id);
            let _ = self.arrivals.send(Ok(Arrival { entry, read, partition, generation, unfinished }));
        }
        Ok(())
    }

    async fn notice_expiry(&mut self, link: &mut Link<raw::Consumer>) -> Result<(), raw::Error> {
        let Link::Up(consumer) = link else { return Ok(()) };
        if let Some(last) = self.last_entry {
            // The mark then moves over any hidden entries that follow.
            consumer.acknowledge_through(last);
        }
        let standing = consumer.standing().await?;
        if consumer.is_waiting() && (standing.last <= self.last_entry || Some(standing.mark) >= self.end) {
            self.last_entry = self.end;
        }
        Ok(())
    }

    /// Gives back an order to close.
    fn obey(
        &mut self,
        order: Order,
        consumer: Option<&raw::Consumer>,
    ) -> Option<(bool, oneshot::Sender<Result<(), Error>>)> {
        match order {
            Order::Acknowledge(outstanding) => self.unsent.push(outstanding),
            Order::AcknowledgeThrough(last) if self.unsent_through.as_ref().is_some_and(|(id, _)| *id > last.0) => {}
            Order::AcknowledgeThrough(last) => self.unsent_through = Some(last),
            Order::Redeliver(outstanding) => {
                self.send_acks(consumer);
                self.starts_over = self.partition.kind != SubscriptionType::Shared;
                // Without a connection, everything comes again anyway.
                if let Some(consumer) = consumer.filter(|_| !self.starts_over) {
                    consumer.redeliver(outstanding.entries());
                }
            }
            Order::Close { unsubscribe, done } => return Some((unsubscribe, done)),
        }
        self.acks_due.get_or_insert_with(|| Instant::now() + ACK_DELAY);
        if self.unsent.len() >= ACKS_PER_COMMAND {
            self.send_acks(consumer);
        }
        None
    }

    fn send_acks(&mut self, consumer: Option<&raw::Consumer>) {
        self.acks_due = None;
        let Some(consumer) = consumer else { return };
        for entries in std::mem::take(&mut self.unsent).chunks(ACKS_PER_COMMAND) {
            consumer.acknowledge_each(entries.iter().flat_map(|entry| entry.take_report()).collect());
        }
        if let Some(last) = self.unsent_through.take() {
            consumer.acknowledge_through_part(last);
        }
    }

    async fn close(mut self, link: Link<raw::Consumer>, unsubscribe: bool) -> Result<(), Error> {
        self.orders.close();
        while let Ok(order) = self.orders.try_recv() {
            self.obey(order, link.up());
        }
        self.send_acks(link.up());
        match link {
            Link::Up(consumer) if unsubscribe => Ok(consumer.unsubscribe().await?),
            Link::Up(consumer) => Ok(consumer.close().await?),
            Link::Down(_) if !unsubscribe && self.unsent.is_empty() && self.unsent_through.is_none() => Ok(()),
            Link::Down(_) => Err(ErrorKind::Unavailable
                .because(format_args!("{} is not connected, so the broker was not told", self.partition.topic))),
        }
    }
}

fn naming_of(entry: &Entry) -> Naming {
    (entry.schema_version(), entry.schema_id().unwrap_or_default().to_vec())
}

/// A reader that is forgotten is made again for the next entry that names it.
fn remember<R>(readers: &mut HashMap<Naming, R>, naming: Naming, read: R) {
    if readers.len() >= MAX_READERS {
        readers.clear();
    }
    readers.insert(naming, read);
}

fn new_joiner() -> ChunkJoiner {
    ChunkJoiner::resume(ChunkState::default(), MAX_MESSAGE_BYTES)
}

/// Only a reader goes by `start`.
async fn subscribe<T>(shared: &Shared<T>, topic: &TopicName, start: EntryId) -> Result<raw::Consumer, raw::Error> {
    let (options, reader_name) = (&shared.options, unique_name());
    let subscription = match &options.subscription {
        None => Subscription::Reader { name: &reader_name, start },
        Some(name) => Subscription::Application {
            name,
            consumer_name: &options.name,
            kind: options.kind,
            start: options.start,
            schema: shared.schema.announced(),
        },
    };
    shared.client.raw.subscribe(topic, subscription).await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ever_new_schema_ids_do_not_pile_up() {
        let mut readers = HashMap::new();
        for id in 0..3 * MAX_READERS {
            let naming = (Some(0), id.to_be_bytes().to_vec());
            remember(&mut readers, naming.clone(), ());
            assert!(readers.contains_key(&naming) && readers.len() <= MAX_READERS);
        }
    }
}
