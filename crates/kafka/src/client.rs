//! Questions to a cluster, with errors that say why it did not answer.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::{ClientConfig, ClientContext, Offset, TopicPartitionList};

use crate::native::describe_topics;
use crate::{Error, ErrorKind, Servers, Settings, locked};

pub(crate) const TIMEOUT: Duration = Duration::from_secs(15);
/// Once every broker has failed, another of a host's addresses may still work.
const TIMEOUT_WHEN_DOWN: Duration = Duration::from_millis(1500);
/// Whatever a cluster says about this topic shows that it answers.
const ANY_TOPIC: &str = "__consumer_offsets";

/// A topic's name, and a partition's number.
pub type Partition = (String, i32);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TopicInfo {
    /// None before Kafka 2.8.
    pub id: Option<u128>,
    pub partitions: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Moment {
    /// The oldest offset that is still kept.
    Start,
    /// The end of the log, or the beginning of its oldest open transaction.
    End,
    /// The first message with this timestamp in milliseconds, or with a later one.
    Time(u64),
}

/// Runs a call that blocks.
pub async fn off_thread<T: Send + 'static>(
    call: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    let outcome = tokio::task::spawn_blocking(call).await;
    outcome.map_err(|error| ErrorKind::Failed.because(format_args!("a fault in Frazil itself: {error}")))?
}

/// Keeps a client for as long as it answers.
pub struct Cluster {
    settings: Settings,
    client: Mutex<Option<Arc<Client>>>,
}

impl Cluster {
    pub fn new(settings: Settings) -> Arc<Self> {
        Arc::new(Self { settings, client: Mutex::default() })
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// After a failure the question is asked once more on a new client, whose errors cannot be old ones.
    pub async fn ask<T: Send + 'static>(
        self: &Arc<Self>,
        question: impl Fn(&Client) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let cluster = self.clone();
        off_thread(move || {
            let attempt = || question(&*cluster.client()?).inspect_err(|_| cluster.reconnect());
            attempt().or_else(|_| attempt())
        })
        .await
    }

    /// Makes the next question log in anew.
    pub fn reconnect(&self) {
        let _old = locked(&self.client).take();
    }

    fn client(&self) -> Result<Arc<Client>, Error> {
        let mut client = locked(&self.client);
        match &*client {
            Some(client) => Ok(client.clone()),
            None => {
                let new = Client::with_config(&self.settings, &self.settings.client_config(&[])?)?;
                Ok(client.insert(Arc::new(new)).clone())
            }
        }
    }
}

/// Its calls block.
pub struct Client {
    consumer: BaseConsumer<Troubles>,
    servers: Servers,
}

/// librdkafka tells why it cannot connect only in events, while its calls wait until they time out.
#[derive(Default)]
struct Troubles(Mutex<Heard>);

#[derive(Default)]
struct Heard {
    refusal: Option<String>,
    latest_failure: Option<String>,
    is_all_down: bool,
}

impl ClientContext for Troubles {
    fn error(&self, error: KafkaError, reason: &str) {
        // What follows says how librdkafka's own state machine stood.
        let reason = reason.rsplit_once(" (after ").map_or(reason, |(reason, _)| reason).to_owned();
        match (error.rdkafka_error_code(), &mut *locked(&self.0)) {
            (Some(Code::AllBrokersDown), heard) => heard.is_all_down = true,
            (Some(code), heard) if ErrorKind::of(code) == ErrorKind::Login => heard.refusal = Some(reason),
            (_, heard) => heard.latest_failure = Some(reason),
        }
    }
}

impl ConsumerContext for Troubles {}

impl Client {
    pub(crate) fn with_config(settings: &Settings, config: &ClientConfig) -> Result<Self, Error> {
        let servers = settings.servers().clone();
        let consumer = config.create_with_context(Troubles::default());
        let consumer =
            consumer.map_err(|error| Error::of(format_args!("cannot make a client for {servers}"), &error))?;
        Ok(Self { consumer, servers })
    }

    pub(crate) fn servers(&self) -> &Servers {
        &self.servers
    }

    pub(crate) fn native(&self) -> *mut rdkafka::types::RDKafka {
        self.consumer.client().native_ptr()
    }

    /// Fails once the client has been refused, or has `waited` long enough.
    fn check(&self, waited: Duration) -> Result<(), Error> {
        while self.consumer.poll(Duration::ZERO).is_some() {}
        let (heard, servers) = (locked(&self.consumer.context().0), &self.servers);
        if let Some(why) = &heard.refusal {
            return Err(ErrorKind::Login.because(format_args!("cannot log in to {servers}: {why}")));
        }
        if waited < if heard.is_all_down { TIMEOUT_WHEN_DOWN } else { TIMEOUT } {
            return Ok(());
        }
        let why = heard.latest_failure.as_deref().unwrap_or("it does not answer, or expects another security.protocol");
        Err(ErrorKind::Unavailable.because(format_args!("cannot reach {servers}: {why}")))
    }

    /// In the order of `names`, with None for one that does not exist. No topic is made.
    pub fn topics(&self, names: &[String]) -> Result<Vec<Option<TopicInfo>>, Error> {
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let asked = Instant::now();
        let topics = describe_topics(self, names, || self.check(asked.elapsed()))?;
        self.check(Duration::ZERO)?;
        *locked(&self.consumer.context().0) = Heard::default();
        Ok(topics)
    }

    /// Each topic with its number of partitions.
    pub fn all_topics(&self) -> Result<Vec<(String, u32)>, Error> {
        self.connect()?;
        let metadata = self.consumer.fetch_metadata(None, TIMEOUT);
        let metadata = metadata.map_err(|error| Error::of(format_args!("cannot list {}", self.servers), &error))?;
        Ok(metadata.topics().iter().map(|topic| (topic.name().to_owned(), topic.partitions().len() as u32)).collect())
    }

    /// For before a call that could only time out if there is no connection to be had.
    pub fn connect(&self) -> Result<(), Error> {
        match self.topics(&[ANY_TOPIC.to_owned()]) {
            Err(error) if error.kind != ErrorKind::Failed => Err(error),
            _ => Ok(()),
        }
    }

    /// Known once the cluster has answered anything.
    pub fn cluster_id(&self) -> Option<String> {
        self.consumer.client().fetch_cluster_id(Duration::from_secs(1))
    }

    /// In the order of `partitions`. None where no message is as late as a time.
    pub fn offsets(&self, partitions: &[Partition], moment: Moment) -> Result<Vec<Option<i64>>, Error> {
        if partitions.is_empty() {
            return Ok(Vec::new());
        }
        let asked = match moment {
            Moment::Start => Offset::Beginning,
            Moment::End => Offset::End,
            Moment::Time(millis) => Offset::Offset(millis.try_into().unwrap_or(i64::MAX)),
        };
        let answer = list_of(partitions.iter().map(|partition| (partition, asked)))
            .and_then(|list| self.consumer.offsets_for_times(list, TIMEOUT));
        answer
            .and_then(offsets_in)
            .map_err(|error| Error::of(format_args!("cannot get offsets from {}", self.servers), &error))
    }
}

pub(crate) fn list_of<'a>(
    offsets: impl Iterator<Item = (&'a Partition, Offset)>,
) -> Result<TopicPartitionList, KafkaError> {
    let mut list = TopicPartitionList::new();
    for ((topic, partition), offset) in offsets {
        list.add_partition(topic, *partition).set_offset(offset)?;
    }
    Ok(list)
}

pub(crate) fn offsets_in(list: TopicPartitionList) -> Result<Vec<Option<i64>>, KafkaError> {
    let offsets = list.elements().into_iter().map(|element| {
        element.error().map(|()| if let Offset::Offset(offset) = element.offset() { Some(offset) } else { None })
    });
    offsets.collect()
}
