//! Finding the broker that owns a topic, and asking about topics.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use bytes::Bytes;
use frazil_schema::pulsar::SchemaInfo;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::sync::{Mutex, Semaphore};
use tokio::time::timeout;

use crate::Security;
use crate::raw::connection::{Connection, unexpected_answer};
use crate::raw::entry::schema_version;
use crate::raw::handshake::Handshake;
use crate::raw::wire::commands::{self, Command, GetSchema, Lookup, LookupAnswer, Partitions, Topics};
use crate::raw::{Consumer, Error, ReceiveBudget, Refusal, ServiceUrl, Subscription, TopicName};

const MAX_REDIRECTS: usize = 20;
/// Whoever learns the count sets something aside for each.
const MAX_PARTITIONS: u32 = 100_000;
/// More at once would only queue in the broker, and time out there.
const CONCURRENT_SUBSCRIBES: usize = 32;
/// A host that is silent for so long is not given up on, but the next one is dialled too.
const HEAD_START: Duration = Duration::from_secs(1);

/// An address to dial, and the broker behind it if it is a proxy.
type Route = (String, Option<String>);
/// Each route has a lock of its own, so that dialling a dead broker holds up no other.
type Slot = Arc<Mutex<Option<Arc<Connection>>>>;

#[derive(Debug)]
pub struct Client {
    url: ServiceUrl,
    /// Which of its hosts answered last.
    preferred_host: AtomicUsize,
    security: Security,
    budget: Arc<ReceiveBudget>,
    connections: Mutex<HashMap<Route, Slot>>,
    subscribing: Semaphore,
}

#[derive(Debug, Clone)]
pub struct StoredSchema {
    pub version: i64,
    pub info: SchemaInfo,
}

impl Client {
    /// Connects when first asked for something, and again whenever a connection has been lost.
    pub fn new(url: ServiceUrl, security: Security, budget: Arc<ReceiveBudget>) -> Self {
        Self {
            url,
            preferred_host: AtomicUsize::new(0),
            security,
            budget,
            connections: Mutex::default(),
            subscribing: Semaphore::new(CONCURRENT_SUBSCRIBES),
        }
    }

    /// Zero for a topic that is not partitioned. Does not create the topic.
    pub async fn partition_count(&self, topic: &TopicName) -> Result<u32, Error> {
        self.count_partitions(topic, false).await
    }

    /// With `create`, a topic that does not exist is made as the broker's policy says.
    pub(crate) async fn count_partitions(&self, topic: &TopicName, create: bool) -> Result<u32, Error> {
        let (_, connection) = self.service().await?;
        let ask = |request_id| {
            Command::Partitions(Partitions { topic: topic.to_string(), request_id, create_topic: Some(create) })
        };
        match connection.request(ask).await? {
            Command::PartitionsAnswer(answer) => within_limit(topic, answer.partitions),
            _ => Err(unexpected_answer()),
        }
    }

    /// The persistent topics of `tenant/namespace`, with each partition by itself.
    pub async fn topics(&self, namespace: &str) -> Result<Vec<TopicName>, Error> {
        let (_, connection) = self.service().await?;
        let ask = |request_id| Command::Topics(Topics { request_id, namespace: namespace.to_owned() });
        match connection.request(ask).await? {
            Command::TopicsAnswer(answer) => Ok(answer.topics.iter().filter_map(|name| name.parse().ok()).collect()),
            _ => Err(unexpected_answer()),
        }
    }

    /// The given version, or the latest. None if the topic has no such schema.
    pub async fn schema(&self, topic: &TopicName, version: Option<i64>) -> Result<Option<StoredSchema>, Error> {
        let (_, connection) = self.service().await?;
        let (topic, version) =
            (topic.to_string(), version.map(|version| Bytes::copy_from_slice(&version.to_be_bytes())));
        match connection.request(|request_id| Command::GetSchema(GetSchema { request_id, topic, version })).await {
            Ok(Command::SchemaAnswer(answer)) => {
                let version = schema_version(&answer.version).unwrap_or(0);
                Ok(answer.schema.map(|schema| StoredSchema { version, info: schema.into() }))
            }
            Ok(_) => Err(unexpected_answer()),
            Err(error) if error.refusal() == Some(Refusal::NotFound) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Subscribes to one partition, or to a topic without partitions. Only an application's subscription creates it.
    pub async fn subscribe(&self, topic: &TopicName, subscription: Subscription<'_>) -> Result<Consumer, Error> {
        let _turn = self.subscribing.acquire().await;
        Consumer::open(self.owner(topic).await?, self.budget.clone(), topic, subscription).await
    }

    /// Opens a connection, to learn whether the URL leads to a broker. Gives the largest message that it takes.
    pub async fn max_message_bytes(&self) -> Result<usize, Error> {
        Ok(self.service().await?.1.max_message_bytes)
    }

    pub(crate) async fn owner(&self, topic: &TopicName) -> Result<Arc<Connection>, Error> {
        let (service, mut connection) = self.service().await?;
        let mut authoritative = Some(false);
        for _ in 0..MAX_REDIRECTS {
            let ask = |request_id| Command::Lookup(Lookup { topic: topic.to_string(), request_id, authoritative });
            let Command::LookupAnswer(answer) = connection.request(ask).await? else { return Err(unexpected_answer()) };
            let broker = self.broker_address(&answer, topic)?;
            connection = self
                .connection(if answer.through_proxy { (service.to_owned(), Some(broker)) } else { (broker, None) })
                .await?;
            if answer.outcome != commands::REDIRECT {
                return Ok(connection);
            }
            authoritative = Some(answer.authoritative);
        }
        Err(Error::Interrupted(format!("looking up {topic} was redirected {MAX_REDIRECTS} times")))
    }

    /// The URL only gives the address. Whether it is dialled with TLS is never up to the answer.
    fn broker_address(&self, answer: &LookupAnswer, topic: &TopicName) -> Result<String, Error> {
        let (wanted, other, kind) = match self.url.is_tls() {
            true => (&answer.broker_url_tls, &answer.broker_url, "with"),
            false => (&answer.broker_url, &answer.broker_url_tls, "without"),
        };
        // How a proxy reaches its brokers is its own affair.
        let url = if wanted.is_empty() && answer.through_proxy { other } else { wanted };
        if url.is_empty() {
            return Err(Error::Rejected(format!("the broker that has {topic} offers no port {kind} TLS")));
        }
        Ok(url.parse::<ServiceUrl>()?.addresses.swap_remove(0))
    }

    /// The first of the service's hosts that answers, beginning with the one that did last time.
    async fn service(&self) -> Result<(&str, Arc<Connection>), Error> {
        let hosts = &self.url.addresses;
        let mut untried =
            hosts.iter().enumerate().cycle().skip(self.preferred_host.load(Ordering::Relaxed)).take(hosts.len());
        let (mut attempts, mut failure) = (FuturesUnordered::new(), unexpected_answer());
        loop {
            if let Some((index, host)) = untried.next() {
                attempts.push(async move { (index, host, self.connection((host.clone(), None)).await) });
            }
            match timeout(HEAD_START, attempts.next()).await {
                Ok(Some((index, host, Ok(connection)))) => {
                    self.preferred_host.store(index, Ordering::Relaxed);
                    return Ok((host, connection));
                }
                Ok(Some((.., Err(error)))) if error.is_passing() => failure = error,
                Ok(Some((.., Err(error)))) => return Err(error),
                Ok(None) => return Err(failure),
                Err(_) => {}
            }
        }
    }

    async fn connection(&self, route: Route) -> Result<Arc<Connection>, Error> {
        let slot = self.connections.lock().await.entry(route.clone()).or_default().clone();
        let mut slot = slot.lock().await;
        if let Some(open) = slot.as_ref().filter(|connection| connection.is_open()) {
            return Ok(open.clone());
        }
        let (address, proxy_to_broker) = (&route.0, route.1.as_deref());
        let handshake = Handshake { address, proxy_to_broker, is_tls: self.url.is_tls(), security: &self.security };
        Ok(slot.insert(Arc::new(Connection::open(handshake).await?)).clone())
    }
}

fn within_limit(topic: &TopicName, partitions: u32) -> Result<u32, Error> {
    if partitions > MAX_PARTITIONS {
        let why = format!("{topic} has {partitions} partitions, more than the limit of {MAX_PARTITIONS}");
        return Err(Error::Invalid(why));
    }
    Ok(partitions)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_count_of_partitions_past_the_limit_is_refused() {
        let topic = "orders".parse().unwrap();
        assert_eq!(within_limit(&topic, MAX_PARTITIONS).unwrap(), MAX_PARTITIONS);
        assert!(!within_limit(&topic, u32::MAX).unwrap_err().is_passing());
    }
}
