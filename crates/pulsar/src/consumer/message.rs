//! A message that has arrived.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use chrono::{DateTime, Utc};
use frazil_codec::Parts;

use super::acks::Outstanding;
use super::feed::{Order, Partition};
use crate::raw::{self, EntryId, Unpacked};
use crate::schema::Read;
use crate::{Error, ErrorKind, MessageId, SubscriptionType};

/// An entry, which its messages share.
pub(super) struct Delivery<T> {
    pub unpacked: Unpacked,
    pub read: Result<Read<T>, Error>,
    pub outstanding: Arc<Outstanding>,
    pub partition: Arc<Partition>,
    pub generation: u64,
    /// An earlier chunk, of a message that was not complete when this one came.
    pub unfinished: Option<EntryId>,
}

/// A message. It can be kept, or handed to another task, and be acknowledged from there.
pub struct Message<T> {
    pub(super) delivery: Arc<Delivery<T>>,
    pub(super) index: usize,
}

impl<T> Message<T> {
    #[inline]
    fn raw(&self) -> raw::Message<'_> {
        self.delivery.unpacked.message(self.index)
    }

    /// Decodes the payload by the schema version that it was written with, and resolves it to the consumer's schema.
    /// An error concerns this message alone, which can still be acknowledged.
    pub fn value(&self) -> Result<T, Error> {
        let message = self.raw();
        if let Some(damage) = &message.damage {
            return Err(ErrorKind::Value.because(damage));
        }
        let read = self.delivery.read.as_ref().map_err(Error::clone)?;
        let key = if read.needs_key { message.key() } else { None };
        (read.decode)(Parts { key: key.as_deref(), value: message.value })
    }

    /// The payload as it was sent. None if the value is null.
    pub fn bytes(&self) -> Option<&[u8]> {
        self.raw().value
    }

    /// Whether the value is null. With a key, that makes a tombstone.
    pub fn is_null(&self) -> bool {
        self.bytes().is_none()
    }

    /// The key as text. One that was sent as bytes is in base64, as in Java.
    pub fn key(&self) -> Option<String> {
        self.raw().own_metadata().key.map(|key| text(&key))
    }

    /// The key as bytes.
    pub fn key_bytes(&self) -> Option<Vec<u8>> {
        self.raw().key()
    }

    #[doc(hidden)]
    pub fn has_binary_key(&self) -> bool {
        self.raw().own_metadata().key_is_base64
    }

    /// Whether the sender said that the key is null, and did not just give none.
    #[doc(hidden)]
    pub fn has_null_key(&self) -> bool {
        self.raw().own_metadata().null_key
    }

    /// The properties that the sender set.
    pub fn properties(&self) -> BTreeMap<String, String> {
        self.raw().properties().iter().map(|(name, value)| (text(name), text(value))).collect()
    }

    /// When the event happened, if the sender said so.
    pub fn event_time(&self) -> Option<DateTime<Utc>> {
        self.raw().event_time_millis().map(instant)
    }

    /// When it was sent, by the sender's clock.
    pub fn publish_time(&self) -> DateTime<Utc> {
        instant(self.delivery.unpacked.entry.publish_time_millis())
    }

    /// The name of the producer that sent it.
    pub fn producer_name(&self) -> String {
        text(self.delivery.unpacked.entry.producer_name())
    }

    /// None if it was sent without a schema.
    pub fn schema_version(&self) -> Option<i64> {
        self.delivery.unpacked.entry.schema_version()
    }

    /// Its place in the topic.
    pub fn id(&self) -> MessageId {
        MessageId::new(
            self.delivery.partition.topic.partition(),
            self.delivery.unpacked.entry.id,
            self.raw().batch_index,
        )
    }

    /// Marks the message as done. The broker is told within milliseconds, and at the latest by
    /// [`Consumer::close`](crate::Consumer::close).
    #[inline]
    pub fn ack(&self) -> Result<(), Error> {
        let outstanding = &self.delivery.outstanding;
        if outstanding.acknowledge(self.raw().batch_index) || self.delivery.partition.orders.is_closed() {
            return self.order(Order::Acknowledge(outstanding.clone()));
        }
        Ok(())
    }

    /// Marks this message as done, and all before it in its partition. A shared subscription cannot do that.
    pub fn ack_cumulative(&self) -> Result<(), Error> {
        if self.delivery.partition.kind == SubscriptionType::Shared {
            return Err(ErrorKind::Invalid.because("a shared subscription acknowledges messages one by one"));
        }
        let through = self.delivery.outstanding.acknowledge_through(self.raw().batch_index);
        let before_chunk = self.delivery.unfinished.map(|chunk| (chunk.previous(), Vec::new()));
        self.order(Order::AcknowledgeThrough(before_chunk.unwrap_or(through)))
    }

    /// Asks for the message again. A shared subscription sends what is unacknowledged of its batch, to any
    /// consumer. The other types start over, in order, at the first message of its partition that is unacknowledged.
    pub fn negative_ack(&self) -> Result<(), Error> {
        let partition = &self.delivery.partition;
        if partition.kind != SubscriptionType::Shared {
            // At once, so that nothing that was fetched ahead is handed out before this message.
            partition.generation.fetch_add(1, Relaxed);
        }
        self.order(Order::Redeliver(self.delivery.outstanding.clone()))
    }

    fn order(&self, order: Order) -> Result<(), Error> {
        self.delivery.partition.orders.send(order).map_err(|_| ErrorKind::Closed.because("the consumer is closed"))
    }
}

impl<T> fmt::Debug for Message<T> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Message").field("id", &self.id()).field("key", &self.key()).finish_non_exhaustive()
    }
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// A sender can write any number.
fn instant(millis: u64) -> DateTime<Utc> {
    i64::try_from(millis).ok().and_then(DateTime::from_timestamp_millis).unwrap_or(DateTime::<Utc>::MAX_UTC)
}
