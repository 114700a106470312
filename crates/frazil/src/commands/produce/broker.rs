//! The topic on either broker: what it has, and sending to it.

use frazil_codec::Written;
use frazil_confluent::HEADERS;
use frazil_engine::{Error, ErrorKind};
use frazil_kafka::{Cluster, Outgoing, Settings};
use frazil_pulsar::raw::{Refusal, TopicName, parse_topic_url};
use frazil_pulsar::{Client, Schema, SchemaInfo};
use frazil_schema::external::Frame;

use super::target::Encoded;
use crate::arguments::Produce;
use crate::rows::envelope::Key;

/// Kafka's default, for a topic whose settings cannot be seen.
const KAFKA_MAX_BYTES: usize = (1 << 20) + 12;
/// For the header of a batch of one, and for frames.
const KAFKA_ROOM: usize = 200;

pub enum Broker {
    Pulsar { client: Client, topic: TopicName },
    Kafka { settings: Settings, topic: String, exists: bool, max_bytes: usize },
}

pub enum Producer {
    Pulsar(frazil_pulsar::Producer<(Vec<u8>, Written)>),
    Kafka(frazil_kafka::Producer),
}

impl Broker {
    pub async fn connect(options: &Produce) -> Result<Self, Error> {
        if !frazil_kafka::is_url(&options.url) {
            if options.schema_id_in_header {
                return Err(ErrorKind::Usage.because("--schema-id-in-header needs a URL that begins with kafka://"));
            }
            let (url, topic) = parse_topic_url(&options.url).map_err(|error| ErrorKind::Usage.because(error))?;
            let client = Client::connect_with(&url.to_string(), options.security.load(&url)?).await?;
            return Ok(Self::Pulsar { client, topic });
        }
        let (servers, topic) = frazil_kafka::parse_topic_url(&options.url)?;
        let (settings, names) = (options.security.load_for_kafka(servers)?, [topic.clone()]);
        let asked = names.clone();
        let found = Cluster::new(settings.clone()).ask(move |client| client.topics(&asked)).await;
        let exists = found.map_err(|error| ErrorKind::Failed.because(error))?.iter().any(Option::is_some);
        let own = if exists { frazil_kafka::topic_settings(&settings, &names).await.ok() } else { None };
        let max_bytes = own.and_then(|own| own.first()?.get("max.message.bytes")?.parse().ok());
        Ok(Self::Kafka { settings, topic, exists, max_bytes: max_bytes.unwrap_or(KAFKA_MAX_BYTES) })
    }

    pub fn is_kafka(&self) -> bool {
        matches!(self, Self::Kafka { .. })
    }

    /// With the partition, if the URL names one.
    pub fn destination(&self) -> String {
        match self {
            Self::Pulsar { topic, .. } => topic.to_string(),
            Self::Kafka { topic, .. } => topic.clone(),
        }
    }

    pub fn topic(&self) -> String {
        if let Self::Pulsar { topic, .. } = self { topic.with_partition(None).to_string() } else { self.destination() }
    }

    pub async fn lacks_topic(&self) -> bool {
        match self {
            Self::Pulsar { client, topic } => (client.raw().partition_count(&topic.with_partition(None)).await)
                .is_err_and(|error| error.refusal() == Some(Refusal::NotFound)),
            Self::Kafka { exists, .. } => !exists,
        }
    }

    /// A version of the schema that the broker keeps, or its latest.
    pub async fn schema(&self, version: Option<i64>) -> Result<Option<SchemaInfo>, Error> {
        match self {
            Self::Pulsar { client, topic } => Ok(client.schema(&topic.to_string(), version).await?),
            Self::Kafka { .. } => Ok(None),
        }
    }

    pub fn max_message_bytes(&self) -> usize {
        match self {
            Self::Pulsar { client, .. } => client.max_message_bytes(),
            Self::Kafka { max_bytes, .. } => max_bytes.saturating_sub(KAFKA_ROOM),
        }
    }

    pub async fn producer(&self, info: SchemaInfo) -> Result<Producer, Error> {
        Ok(match self {
            // An outage is waited out. Giving up on some messages and going on with others would leave a gap.
            Self::Pulsar { client, topic } => Producer::Pulsar(
                client.producer(&topic.to_string(), Schema::written(info)).send_timeout(None).create().await?,
            ),
            Self::Kafka { settings, topic, max_bytes, .. } => {
                Producer::Kafka(frazil_kafka::Producer::new(settings, topic, *max_bytes)?)
            }
        })
    }
}

impl Producer {
    /// `frames` are those of the key and the value. A Pulsar producer has them from its schema.
    pub async fn send(&self, Encoded { message, envelope }: Encoded, frames: [Option<&Frame>; 2]) -> Result<(), Error> {
        match self {
            Self::Pulsar(producer) => {
                let mut message = producer.message(message).schema_version(envelope.schema_version);
                message = match envelope.key {
                    Some(Key::Text(key)) => message.key(key),
                    Some(Key::Bytes(key)) => message.key_bytes(key),
                    None => message,
                };
                for (name, text) in envelope.properties {
                    message = message.property(name, text);
                }
                message = envelope.event_time.into_iter().fold(message, |message, time| message.event_time(time));
                message.enqueue().await?;
            }
            Self::Kafka(producer) => {
                let (payload, written) = message;
                let key = envelope.key.map(Key::into_bytes).or(written.key.flatten());
                let mut halves = [key, Some(payload).filter(|_| !written.is_null)];
                let properties = envelope.properties.into_iter().map(|(name, text)| (name, Some(text.into())));
                let mut headers: Vec<_> = properties.chain(envelope.headers).collect();
                for ((half, frame), header) in halves.iter_mut().zip(frames).zip(HEADERS) {
                    let Some((bytes, frame)) = half.as_mut().zip(frame) else { continue };
                    // Readers go by a header before all else.
                    headers.retain(|(name, _)| name != header);
                    match frame.is_in_payload {
                        true => drop(bytes.splice(..0, frame.bytes.iter().copied())),
                        false => headers.push((header.to_owned(), Some(frame.bytes.clone()))),
                    }
                }
                let [key, value] = halves.each_ref().map(Option::as_deref);
                let timestamp_millis = envelope.event_time.map(|time| time.timestamp_millis());
                let sent = producer.send(Outgoing { key, value, headers: &headers, timestamp_millis }).await;
                sent.map_err(|error| ErrorKind::Failed.because(error))?;
            }
        }
        Ok(())
    }

    pub async fn close(self) -> Result<(), Error> {
        match self {
            Self::Pulsar(producer) => Ok(producer.close().await?),
            Self::Kafka(producer) => Ok(producer.close().await?),
        }
    }
}
