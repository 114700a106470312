//! A producer's options, and opening it.

use std::time::Duration;

use super::{KeyHash, Producer};
use crate::{Client, Error, Schema};

/// How a producer compresses its batches. One that would not get smaller is sent as it is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each is the codec of that name")]
pub enum Compression {
    #[default]
    None,
    Lz4,
    Zlib,
    Zstd,
    Snappy,
}

#[derive(Debug, Clone)]
pub(super) struct Options {
    pub name: Option<String>,
    pub compression: Compression,
    pub key_hash: KeyHash,
    pub batching: bool,
    pub batch_messages: u32,
    pub batch_bytes: usize,
    pub batch_delay: Duration,
    pub buffer_bytes: usize,
    pub send_timeout: Option<Duration>,
}

/// A producer's options. The defaults are those of Pulsar's Java client.
#[derive(Debug)]
#[must_use]
pub struct ProducerBuilder<T> {
    client: Client,
    topic: String,
    schema: Schema<T>,
    options: Options,
}

impl<T: 'static> ProducerBuilder<T> {
    pub(crate) fn new(client: Client, topic: &str, schema: Schema<T>) -> Self {
        let options = Options {
            name: None,
            compression: Compression::None,
            key_hash: KeyHash::JavaString,
            batching: true,
            batch_messages: 1000,
            batch_bytes: 128 << 10,
            batch_delay: Duration::from_millis(1),
            buffer_bytes: 64 << 20,
            send_timeout: Some(Duration::from_secs(30)),
        };
        Self { client, topic: topic.to_owned(), schema, options }
    }

    /// A name that no other producer on the topic has. By default the broker chooses one.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.options.name = Some(name.into());
        self
    }

    /// Default: none.
    pub fn compression(mut self, compression: Compression) -> Self {
        self.options.compression = compression;
        self
    }

    /// How keys are spread over partitions. It must be the same for all of a topic's producers.
    pub fn key_hash(mut self, hash: KeyHash) -> Self {
        self.options.key_hash = hash;
        self
    }

    /// Whether messages share entries. Default: true.
    pub fn batching(mut self, enabled: bool) -> Self {
        self.options.batching = enabled;
        self
    }

    /// A batch is sent when it has this many messages. Default: 1000.
    pub fn batch_messages(mut self, count: u32) -> Self {
        self.options.batch_messages = count;
        self
    }

    /// A batch is sent before it would pass this size. Default: 128 KiB.
    pub fn batch_bytes(mut self, bytes: usize) -> Self {
        self.options.batch_bytes = bytes;
        self
    }

    /// A batch is sent when its first message has waited this long. Default: 1 ms.
    pub fn batch_delay(mut self, delay: Duration) -> Self {
        self.options.batch_delay = delay;
        self
    }

    /// Sending waits while this many bytes are not yet confirmed. Default: 64 MiB.
    pub fn buffer_bytes(mut self, bytes: usize) -> Self {
        self.options.buffer_bytes = bytes.clamp(1, u32::MAX as usize >> 3);
        self
    }

    /// How long a message may go unconfirmed, through any reconnects. None waits for ever. Default: 30 s.
    pub fn send_timeout(mut self, timeout: Option<Duration>) -> Self {
        self.options.send_timeout = timeout;
        self
    }

    /// Connects to every partition. A topic that does not exist is made, if the broker's policy allows that.
    pub async fn create(self) -> Result<Producer<T>, Error> {
        Producer::open(self.client, self.topic.parse()?, self.schema, self.options).await
    }
}
