use std::sync::Arc;

use crate::link::at_first;
use crate::raw::{self, ReceiveBudget, ServiceUrl, TopicName};
use crate::{ConsumerBuilder, Error, ProducerBuilder, Schema, SchemaInfo, Security};

/// For the headers that the producer and the broker add. A broker that cannot store an entry asks for it for ever.
const HEADER_ROOM: usize = 1024;

/// Connections to a Pulsar cluster. Clones share them.
///
/// A topic is named `orders`, `tenant/namespace/orders` or `persistent://tenant/namespace/orders`.
#[derive(Debug, Clone)]
pub struct Client {
    pub(crate) raw: Arc<raw::Client>,
    pub(crate) max_message_bytes: usize,
    pub(crate) registry: Option<frazil_confluent::Client>,
}

impl Client {
    /// Connects to `pulsar://host:6650`, or to the first that answers of several hosts with commas between them.
    /// `pulsar+ssl://host:6651` is with TLS.
    pub async fn connect(url: &str) -> Result<Self, Error> {
        Self::connect_with(url, Security::default()).await
    }

    /// As [`connect`](Self::connect), with credentials or TLS settings. If the credentials or the broker's certificate
    /// are not accepted, the error is [`Denied`](crate::ErrorKind::Denied).
    pub async fn connect_with(url: &str, security: Security) -> Result<Self, Error> {
        let url: ServiceUrl = url.parse()?;
        security.check_against(&url)?;
        // Each consumer's own buffer limits what it holds.
        let raw = raw::Client::new(url, security, ReceiveBudget::new(usize::MAX / 2));
        let max_message_bytes = raw.max_message_bytes().await?.saturating_sub(HEADER_ROOM);
        Ok(Self { max_message_bytes, raw: Arc::new(raw), registry: None })
    }

    /// Starts to set up a producer. Creating it registers the schema with the topic.
    pub fn producer<T: 'static>(&self, topic: &str, schema: Schema<T>) -> ProducerBuilder<T> {
        ProducerBuilder::new(self.clone(), topic, schema)
    }

    /// Starts to set up a consumer. The broker keeps the subscription, and what it has yet to acknowledge.
    pub fn consumer<T: 'static>(&self, topic: &str, subscription: &str, schema: Schema<T>) -> ConsumerBuilder<T> {
        ConsumerBuilder::new(self.clone(), topic, Some(subscription), schema)
    }

    /// A version of a topic's schema, or its latest. None if there is no such schema.
    pub async fn schema(&self, topic: &str, version: Option<i64>) -> Result<Option<SchemaInfo>, Error> {
        let topic = topic.parse::<TopicName>()?.with_partition(None);
        Ok(at_first(|| self.raw.schema(&topic, version)).await?.map(|stored| stored.info))
    }

    /// A consumer that reads from the start and leaves no subscription behind.
    #[doc(hidden)]
    pub fn reader<T: 'static>(&self, topic: &str, schema: Schema<T>) -> ConsumerBuilder<T> {
        ConsumerBuilder::new(self.clone(), topic, None, schema)
    }

    /// The size of the largest message that the broker takes, with its key and properties.
    pub fn max_message_bytes(&self) -> usize {
        self.max_message_bytes
    }

    #[doc(hidden)]
    pub fn raw(&self) -> &raw::Client {
        &self.raw
    }

    /// The topic's partitions; or the topic itself, if it has none or names one.
    pub(crate) async fn partitions(&self, topic: &TopicName, create: bool) -> Result<Vec<TopicName>, raw::Error> {
        let whole = topic.with_partition(None);
        let count = at_first(|| self.raw.count_partitions(&whole, create && topic.partition().is_none())).await?;
        match topic.partition() {
            Some(index) if index >= count => Err(raw::Error::Invalid(format!("{whole} has no partition {index}"))),
            None if count > 0 => Ok((0..count).map(|index| topic.with_partition(Some(index))).collect()),
            _ => Ok(vec![topic.clone()]),
        }
    }
}
