//! One message on its way out, and the receipt for it.

use std::borrow::Borrow;
use std::cell::Cell;
use std::fmt;
use std::pin::Pin;

use base64::Engine;
use chrono::{DateTime, Utc};
use frazil_codec::Written;
use prost::Message as _;

use super::Producer;
use super::batch::{Outcome, Outgoing};
use crate::raw::wire::metadata::{BatchedMetadata, Property};
use crate::{Error, ErrorKind, MessageId};

/// Room for the part of a batched message's header that every message has.
const HEADER_BYTES: usize = 24;
/// A thread keeps its buffer for encoding unless a message has grown it past this.
const KEPT_BUFFER_BYTES: usize = 1 << 20;

thread_local! {
    static BUFFER: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

/// A message that has been encoded, and can be given a key, properties and an event time before it is sent.
#[must_use = "a message does nothing until it is sent or enqueued"]
pub struct MessageBuilder<'a, T> {
    producer: &'a Producer<T>,
    payload: Vec<u8>,
    written: Result<Written, Error>,
    metadata: BatchedMetadata,
    schema_version: Option<i64>,
}

impl<'a, T> MessageBuilder<'a, T> {
    #[inline]
    pub(super) fn new(producer: &'a Producer<T>, value: Option<impl Borrow<T>>) -> Self {
        let mut payload = BUFFER.take();
        payload.clear();
        let written = value.map_or(Ok(Written::NULL), |value| (producer.write)(value.borrow(), &mut payload));
        Self { producer, payload, written, metadata: BatchedMetadata::default(), schema_version: None }
    }

    /// Messages with the same key go to the same partition, and stay in order.
    pub fn key(mut self, key: impl Into<String>) -> Self {
        (self.metadata.key, self.metadata.key_is_base64) = (Some(key.into().into()), false);
        self
    }

    /// A key that is not text.
    pub fn key_bytes(mut self, key: impl AsRef<[u8]>) -> Self {
        self = self.key(base64::engine::general_purpose::STANDARD.encode(key));
        self.metadata.key_is_base64 = true;
        self
    }

    /// Sets a property, in place of any earlier one of that name.
    pub fn property(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        let property = Property::new(name, value);
        self.metadata.properties.retain(|earlier| earlier.key != property.key);
        self.metadata.properties.push(property);
        self
    }

    /// When the event happened. Pulsar keeps milliseconds, and only times after the start of 1970.
    pub fn event_time(mut self, time: impl Into<DateTime<Utc>>) -> Self {
        match u64::try_from(time.into().timestamp_millis()) {
            Ok(millis @ 1..) => self.metadata.event_time = millis,
            _ => self.written = Err(ErrorKind::Value.because("an event time must be after the start of 1970")),
        }
        self
    }

    /// For a payload that was encoded by another of the topic's schema versions than the producer's.
    #[doc(hidden)]
    pub fn schema_version(self, version: Option<i64>) -> Self {
        Self { schema_version: version, ..self }
    }

    /// Sends the message, and waits until the broker has stored it.
    pub async fn send(self) -> Result<MessageId, Error> {
        self.enqueue().await?.await
    }

    /// Adds the message to its batch, waiting only if the producer's buffer is full. This is the way to send many:
    /// await the receipts later, or drop them and call [`Producer::flush`]. If this or [`send`](Self::send) is
    /// cancelled, the message may go out all the same.
    pub async fn enqueue(mut self) -> Result<Receipt, Error> {
        let Written { is_null, key } = std::mem::replace(&mut self.written, Ok(Written::NULL))?;
        match key {
            Some(_) if self.metadata.key.is_some() => {
                return Err(ErrorKind::Invalid.because("the key of a separated pair is the message's key"));
            }
            Some(Some(key)) => self = self.key_bytes(key),
            Some(None) => self.metadata.null_key = true,
            None => {}
        }
        let Self { producer, payload, metadata, schema_version, .. } = self;
        let shared = &producer.shared;
        let size = payload.len() + metadata.encoded_len();
        if size > shared.client.max_message_bytes {
            let limit = shared.client.max_message_bytes;
            return Err(
                ErrorKind::Value.because(format_args!("the message has {size} bytes, and the broker takes {limit}"))
            );
        }

        let (size, closed) = (size + HEADER_BYTES, |_| ErrorKind::Closed.because("the producer is closed"));
        let charge = size.min(shared.options.buffer_bytes);
        let room = match shared.room.try_acquire_many(charge as u32) {
            Ok(room) => room,
            Err(_) => shared.room.acquire_many(charge as u32).await.map_err(closed)?,
        };
        let message = Outgoing { metadata, payload: (!is_null).then_some(&payload), schema_version, charge };
        let (receipt, has_sealed) = shared.push(message, size)?;
        room.forget();
        if payload.capacity() <= KEPT_BUFFER_BYTES {
            BUFFER.set(payload);
        }
        if has_sealed {
            // A sender that never waits would otherwise keep the courier from its thread.
            tokio::task::yield_now().await;
        }
        Ok(receipt)
    }
}

impl<T> fmt::Debug for MessageBuilder<'_, T> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("MessageBuilder").field("bytes", &self.payload.len()).finish_non_exhaustive()
    }
}

/// Await it to learn that a message is stored. Dropping it does not stop the message.
#[derive(Debug)]
pub struct Receipt {
    outcome: Outcome,
    partition: Option<u32>,
    batch_index: Option<u32>,
}

impl Receipt {
    #[inline]
    pub(super) fn new(outcome: Outcome, partition: Option<u32>, batch_index: Option<u32>) -> Self {
        Self { outcome, partition, batch_index }
    }
}

impl IntoFuture for Receipt {
    type Output = Result<MessageId, Error>;
    type IntoFuture = Pin<Box<dyn Future<Output = Self::Output> + Send>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(
            async move { Ok(MessageId::new(self.partition, self.outcome.wait().await.clone()?, self.batch_index)) },
        )
    }
}
