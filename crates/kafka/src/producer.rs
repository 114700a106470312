//! Sending messages to one topic, each once and in order.

use std::sync::Mutex;
use std::time::Duration;

use rdkafka::ClientContext;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::message::{DeliveryResult, Header, OwnedHeaders};
use rdkafka::producer::{BaseRecord, Producer as _, ProducerContext, ThreadedProducer};
use rdkafka::util::Timeout;

use crate::{Error, Settings, locked, off_thread};

/// For a batch's own header.
const BATCH_ROOM: usize = 512;
const MOST_BATCH_BYTES: usize = 1_000_000;

pub struct Outgoing<'a> {
    pub key: Option<&'a [u8]>,
    /// None is a tombstone.
    pub value: Option<&'a [u8]>,
    pub headers: &'a [(String, Option<Vec<u8>>)],
    /// None is the present.
    pub timestamp_millis: Option<i64>,
}

/// An outage is waited out, since giving up on some messages and going on with others would leave a gap.
pub struct Producer {
    client: ThreadedProducer<Reports>,
    topic: String,
}

#[derive(Default)]
struct Reports {
    first_failure: Mutex<Option<KafkaError>>,
}

impl ClientContext for Reports {
    fn error(&self, error: KafkaError, _reason: &str) {
        if error.rdkafka_error_code() == Some(Code::AllBrokersDown) {
            tracing::warn!("no Kafka broker can be reached; waiting for one");
        }
    }
}

impl ProducerContext for Reports {
    type DeliveryOpaque = ();

    fn delivery(&self, outcome: &DeliveryResult<'_>, (): ()) {
        if let Err((error, _)) = outcome {
            locked(&self.first_failure).get_or_insert_with(|| error.clone());
        }
    }
}

impl Producer {
    /// `max_bytes` is the topic's limit for a batch.
    pub fn new(settings: &Settings, topic: &str, max_bytes: usize) -> Result<Self, Error> {
        let (largest, batch) = (max_bytes.clamp(1000, 1_000_000_000), max_bytes.min(MOST_BATCH_BYTES));
        let config = settings.client_config(&[
            ("enable.idempotence", "true"),
            ("message.timeout.ms", "0"),
            // Keys go where Java's producers send them.
            ("partitioner", "murmur2_random"),
            ("message.max.bytes", &largest.to_string()),
            ("batch.size", &batch.saturating_sub(BATCH_ROOM).max(1).to_string()),
            ("queue.buffering.max.kbytes", &(64 * 1024).max(largest / 512).to_string()),
        ])?;
        let client = config.create_with_context(Reports::default());
        let client =
            client.map_err(|error| Error::of(format_args!("cannot send to {}", settings.servers()), &error))?;
        Ok(Self { client, topic: topic.to_owned() })
    }

    /// Waits only while the buffer is full. Fails once any message has been refused.
    pub async fn send(&self, message: Outgoing<'_>) -> Result<(), Error> {
        let add = |all: OwnedHeaders, (key, value): &(String, Option<Vec<u8>>)| {
            all.insert(Header { key, value: value.as_ref() })
        };
        let mut record = BaseRecord::<[u8], [u8]>::to(&self.topic);
        (record.key, record.payload, record.timestamp) = (message.key, message.value, message.timestamp_millis);
        record.headers = (!message.headers.is_empty()).then(|| message.headers.iter().fold(OwnedHeaders::new(), add));
        loop {
            self.check()?;
            match self.client.send(record) {
                Ok(()) => return Ok(()),
                Err((KafkaError::MessageProduction(Code::QueueFull), unsent)) => record = unsent,
                Err((error, _)) => return Err(self.failure(&error)),
            }
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    }

    /// Returns once the broker has every message.
    pub async fn close(self) -> Result<(), Error> {
        off_thread(move || self.client.flush(Timeout::Never).map_err(|error| self.failure(&error)).and(self.check()))
            .await
    }

    fn check(&self) -> Result<(), Error> {
        locked(&self.client.context().first_failure).as_ref().map_or(Ok(()), |error| Err(self.failure(error)))
    }

    fn failure(&self, error: &KafkaError) -> Error {
        Error::of(format_args!("cannot send to {}", self.topic), error)
    }
}
