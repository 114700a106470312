//! What a job says about a source, whichever broker it is.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use frazil_pulsar::InitialPosition;
use frazil_schema::parse_interval;
use frazil_table::Position;

use super::block::Block;
use super::sink::parse_name;
use super::splits::Split;
use super::syntax::Parsed;
use super::topics::{Naming, Topic, Topics};
use super::units::{parse_message_size, parse_timestamp};
use super::{KafkaOptions, PulsarOptions};

#[derive(Debug, Clone)]
pub struct SourceOptions {
    pub broker: Broker,
    pub(crate) topics: Topics,
    /// How often to look for new topics and partitions.
    pub discovery: Option<Duration>,
    /// Whether a named topic that does not exist is waited for.
    pub(crate) waits_for_topics: bool,
    /// On Kafka, the consumer group.
    pub subscription: Option<String>,
    pub(crate) source_id: String,
    /// Only for a table that has nothing of these topics yet.
    pub(crate) start: Start,
    pub stop: Stop,
    /// If there are any, only these are read.
    pub(crate) splits: Vec<Split>,
    pub(crate) poll: Poll,
    pub on_data_loss: DataLossPolicy,
    pub accepted_gaps: Vec<GapName>,
    pub(crate) max_message_bytes: usize,
}

#[derive(Debug, Clone)]
pub enum Broker {
    Pulsar(Box<PulsarOptions>),
    Kafka(KafkaOptions),
}

impl Broker {
    pub(crate) fn naming(&self) -> Naming {
        match self {
            Self::Pulsar(_) => Naming::Pulsar,
            Self::Kafka(_) => Naming::Kafka,
        }
    }

    pub(crate) fn discovery_option(&self) -> &'static str {
        match self {
            Self::Pulsar(_) => "topic-discovery.interval",
            Self::Kafka(_) => "partition-discovery.interval-millis",
        }
    }
}

/// Its URL.
impl fmt::Display for Broker {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pulsar(pulsar) => pulsar.service_url.fmt(out),
            Self::Kafka(kafka) => kafka.settings.servers().fmt(out),
        }
    }
}

/// Times are publish times, in milliseconds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Start {
    Earliest,
    Latest,
    /// Where the subscription stands, or where a new one is to begin.
    Subscription(InitialPosition),
    Time(u64),
    /// Those in the Kafka options.
    Offsets,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stop {
    Never,
    Latest,
    Time(u64),
}

/// How a partition's messages are gathered before they are decoded.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Poll {
    /// The longest that the first waits for more.
    pub timeout: Duration,
    /// The pause after a fetch that timed out.
    pub interval: Duration,
    pub batch_size: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DataLossPolicy {
    Fail,
    Continue,
}

/// A partition and the place where its gap begins, so that no later gap has the same name.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Gap {
    pub partition: Topic,
    pub from: Position,
}

impl fmt::Display for Gap {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}@{}", self.partition.to_string().trim_start_matches("persistent://"), self.from)
    }
}

/// A gap as a user has written it, for any of a job's sources.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct GapName {
    partition: String,
    from: Position,
}

impl GapName {
    pub(crate) fn names(&self, gap: &Gap) -> bool {
        self.from == gap.from
            && match &gap.partition {
                Topic::Pulsar(name) => self.partition.parse().ok().as_ref() == Some(name),
                kafka => self.partition == kafka.to_string(),
            }
    }
}

impl FromStr for GapName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse = |(partition, from): (&str, &str)| {
            // Pulsar would take any name of Kafka's.
            Naming::Pulsar.parse_topic(partition).ok()?;
            Some(Self { partition: partition.to_owned(), from: from.parse().ok()? })
        };
        (text.trim().rsplit_once('@').and_then(parse))
            .ok_or_else(|| format!("{text:?} does not name a gap; copy the name from the error, such as orders@12:40"))
    }
}

impl SourceOptions {
    pub(super) fn new(broker: Broker, topics: Topics) -> Self {
        Self {
            broker,
            topics,
            discovery: None,
            waits_for_topics: false,
            subscription: None,
            source_id: "default".to_owned(),
            start: Start::Earliest,
            stop: Stop::Latest,
            splits: Vec::new(),
            poll: Poll { timeout: Duration::from_millis(100), interval: Duration::from_millis(50), batch_size: 500 },
            on_data_loss: DataLossPolicy::Fail,
            accepted_gaps: Vec::new(),
            max_message_bytes: 128 << 20,
        }
    }

    pub(crate) fn is_bounded(&self) -> bool {
        self.stop != Stop::Never || (!self.splits.is_empty() && self.splits.iter().all(|split| split.stop.is_some()))
    }

    /// The options that have the same name for every broker.
    pub(super) fn read_common(&mut self, source: &Block) -> Parsed<()> {
        let policies = [("fail", DataLossPolicy::Fail), ("continue", DataLossPolicy::Continue)];
        self.on_data_loss = source.choice("on-data-loss", &policies)?.unwrap_or(self.on_data_loss);
        self.accepted_gaps = source.list("accept-gaps", str::parse)?.unwrap_or_default();
        self.max_message_bytes =
            source.optional("max-message-size", parse_message_size)?.unwrap_or(self.max_message_bytes);
        let parse_id = |text: &str| parse_name(text).map_err(|_| "use up to 200 letters, digits, _ and -");
        self.source_id = source.optional("source.id", parse_id)?.unwrap_or(self.source_id.clone());
        Ok(())
    }
}

/// An interval; or zero or less, for none.
pub(super) fn parse_discovery(text: &str) -> Result<Option<Duration>, String> {
    match text.trim().parse::<i64>() {
        Ok(..=0) => Ok(None),
        _ => parse_interval(text).map(Some),
    }
}

/// The time under `key`, which is wanted if the option `mode` is TIMESTAMP.
pub(super) fn read_time(
    source: &Block,
    key: &str,
    mode: &str,
    is_wanted: bool,
    warnings: &mut Vec<String>,
) -> Parsed<Option<u64>> {
    match (source.optional(key, parse_timestamp)?, is_wanted) {
        (None, true) => Err(source.mistake(mode, format!("TIMESTAMP needs the option {key}"))),
        (Some(_), false) => Err(source.mistake(key, format!("it counts only with {mode} = TIMESTAMP"))),
        (time, _) => {
            if let Some(1_000_000_000..10_000_000_000) = time {
                warnings.push(format!("{key} is in milliseconds, so it means a time in 1970"));
            }
            Ok(time)
        }
    }
}

pub fn parse_subscription(text: &str) -> Result<String, String> {
    if text.trim().is_empty() || text.contains(|letter: char| letter == '/' || letter.is_control()) {
        return Err(format!("{text:?} cannot name a subscription"));
    }
    Ok(text.to_owned())
}
