//! A job: what to read, where to write it, and within what limits.

mod advice;
mod block;
mod catalog;
mod decoding;
mod file;
mod kafka;
mod pulsar;
#[cfg(test)]
mod reference;
mod registry;
mod schema_block;
mod security;
mod sink;
mod source;
mod splits;
mod syntax;
mod table_rules;
mod table_settings;
#[cfg(test)]
mod tests;
mod text;
mod topics;
mod types;
mod units;
mod wiring;

use std::num::NonZero;
use std::time::Duration;

pub use catalog::parse_catalog;
pub use decoding::{Decoding, PayloadFormat, projection_of};
pub use file::{Loaded, load, parse};
pub use frazil_schema::parse_interval;
pub use kafka::KafkaOptions;
pub use pulsar::PulsarOptions;
pub use registry::RegistryOptions;
pub use schema_block::print_schema_block;
pub use sink::{ConsoleOptions, FailurePolicy, MetadataColumn, Sink, TableOptions, parse_table_name};
pub use source::{Broker, DataLossPolicy, GapName, SourceOptions, Stop, parse_subscription};
pub(crate) use source::{Gap, Start};
pub(crate) use splits::{Bound, Split};
pub use table_rules::{ColumnOptions, DeadLetterOptions, parse_share};
pub use table_settings::{PartitionSetting, TableSettings};
pub use text::{decode_lines, decode_text, describe_read_error, read_text};
pub(crate) use topics::{Naming, Topic, Topics};
pub use types::{load_schema_file, parse_type};
pub use units::{parse_listen_address, parse_memory_limit, parse_pause};

use crate::{Error, ErrorKind, Tap};

#[derive(Debug, Clone)]
pub struct Job {
    pub checkpoint_interval: Duration,
    pub memory_limit: usize,
    /// `host:port`, for `/metrics` and `/health`.
    pub metrics_listen: Option<String>,
    /// Whether it reads its tables' dead letters in place of its topics.
    pub is_replay: bool,
    /// Where messages go in place of the console.
    pub tap: Option<Tap>,
    /// Never empty.
    pub feeds: Vec<Feed>,
}

/// Some topics on their way to one sink, where they may become one table or one each.
#[derive(Debug, Clone)]
pub struct Feed {
    /// How many workers decode and write for a table.
    pub parallelism: usize,
    pub source: SourceOptions,
    pub decoding: Decoding,
    /// What `${table_name}` and its kin stand for, in place of each topic's name.
    pub(crate) table_path: Option<String>,
    pub sink: Sink,
}

impl Job {
    pub fn new(feeds: Vec<Feed>) -> Self {
        Self {
            checkpoint_interval: Duration::from_secs(30),
            memory_limit: 512 << 20,
            metrics_listen: None,
            is_replay: false,
            tap: None,
            feeds,
        }
    }

    /// The job that feeds this one's dead letters through again. It can run beside it.
    pub fn into_replay(mut self) -> Result<Self, Error> {
        self.feeds.retain(|feed| matches!(feed.sink, Sink::Table(_)));
        if self.feeds.is_empty() {
            return Err(ErrorKind::Usage.because("the job prints its rows, and has no dead letters"));
        }
        for source in self.feeds.iter_mut().map(|feed| &mut feed.source) {
            (source.stop, source.discovery, source.waits_for_topics) = (Stop::Latest, None, false);
        }
        Ok(Self { is_replay: true, metrics_listen: None, ..self })
    }

    pub fn is_bounded(&self) -> bool {
        self.feeds.iter().all(|feed| feed.source.is_bounded())
    }

    pub fn parallelism(&self) -> usize {
        self.feeds.iter().map(|feed| feed.parallelism).max().unwrap_or(1)
    }
}

impl Feed {
    /// A whole topic, from its beginning to its present end. The URL is such as `pulsar://localhost:6650/orders` or
    /// `kafka://localhost:9092/orders`.
    pub fn from_url(url: &str, sink: Sink) -> Result<Self, Error> {
        let (broker, topic) = if frazil_kafka::is_url(url) {
            let (servers, topic) = frazil_kafka::parse_topic_url(url)?;
            (Broker::Kafka(KafkaOptions::new(frazil_kafka::Settings::new(servers))), Topic::Kafka(topic, None))
        } else {
            let parsed = frazil_pulsar::raw::parse_topic_url(url);
            let other = if url.contains("pulsar") { "" } else { "; or, for Kafka, kafka://localhost:9092" };
            let (service_url, topic) =
                parsed.map_err(|error| ErrorKind::Usage.because(format_args!("{error}{other}")))?;
            (Broker::Pulsar(PulsarOptions::new(service_url).into()), Topic::Pulsar(topic))
        };
        let source = SourceOptions::new(broker, Topics::Named(vec![topic]));
        Ok(Self { parallelism: all_cores(), source, decoding: Decoding::default(), table_path: None, sink })
    }
}

pub fn all_cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZero::get)
}
