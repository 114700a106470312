//! The options of a Pulsar source.

use std::path::Path;

use frazil_pulsar::raw::{Admin, ServiceUrl};
use frazil_pulsar::{InitialPosition, Security};

use super::block::{Block, Vocabulary};
use super::security::read_security;
use super::source::{Broker, SourceOptions, Start, Stop, parse_discovery, parse_subscription, read_time};
use super::splits::{self, Split};
use super::syntax::Parsed;
use super::topics::{Naming, Pattern, Topics};
use super::units::{parse_count, parse_pause};

#[rustfmt::skip]
pub(super) const PULSAR: Vocabulary = Vocabulary {
    supported: &[
        "topic", "topic-pattern", "topic-discovery.interval", "subscription.name", "client.service-url",
        "admin.service-url", "poll.timeout", "poll.interval", "poll.batch.size", "cursor.startup.mode",
        "cursor.startup.timestamp", "cursor.reset.mode", "cursor.stop.mode", "cursor.stop.timestamp", "splits",
        "on-data-loss", "accept-gaps", "ack-last-entry", "max-message-size", "source.id",
        "schema", "format", "field_delimiter", "avro_row_nullable", "key.type", "value.type", "schema.directory",
        "little-endian", "columns", "exclude-columns", "max-inferred-columns",
        "auth.plugin-class", "auth.params", "tls.ca-file", "tls.verify-host-name",
        "schemaRegistryUrl", "schemaRegistryConfig*", "schemaRegistryHttpHeader*", "protobuf_message_name",
        "protobuf_schema", "ignore-key-schema", "debezium_record_include_schema",
        "tables_configs", "table_path", "parallelism", "plugin_output", "result_table_name",
    ],
    unsupported: &[],
    ignored: &[],
};

#[derive(Debug, Clone)]
pub struct PulsarOptions {
    pub service_url: ServiceUrl,
    pub security: Security,
    pub(crate) admin: Option<Admin>,
    /// None leaves it to the topic's backlog quota.
    pub(crate) ack_last_entry: Option<bool>,
}

impl PulsarOptions {
    pub(super) fn new(service_url: ServiceUrl) -> Self {
        Self { service_url, security: Security::default(), admin: None, ack_last_entry: None }
    }
}

impl SourceOptions {
    pub(super) fn read_pulsar(source: &Block, job_folder: &Path, warnings: &mut Vec<String>) -> Parsed<Self> {
        let service_url = source.required("client.service-url", str::parse)?;
        let (topics, splits) = read_topics(source)?;
        let security = read_security(source, job_folder)?;
        let subscription = Some(source.required("subscription.name", parse_subscription)?);
        let admin = Some(source.required("admin.service-url", |url| Admin::new(url, security.clone()))?);
        let pulsar = PulsarOptions { service_url, security, admin, ack_last_entry: source.flag("ack-last-entry")? };
        let mut options = Self { splits, subscription, ..Self::new(Broker::Pulsar(pulsar.into()), topics) };
        options.read_range(source, warnings)?;
        options.read_discovery(source, warnings)?;

        let poll = &mut options.poll;
        poll.timeout = source.optional("poll.timeout", parse_pause)?.unwrap_or(poll.timeout);
        poll.interval = source.optional("poll.interval", parse_pause)?.unwrap_or(poll.interval);
        poll.batch_size =
            source.optional("poll.batch.size", parse_count(i32::MAX as usize))?.unwrap_or(poll.batch_size);

        options.read_common(source)?;
        Ok(options)
    }

    fn read_range(&mut self, source: &Block, warnings: &mut Vec<String>) -> Parsed<()> {
        let (earliest, latest) = (InitialPosition::Earliest, InitialPosition::Latest);
        let reset = source.choice("cursor.reset.mode", &[("EARLIEST", earliest), ("LATEST", latest)])?;
        let starts = [
            ("EARLIEST", Start::Earliest),
            ("LATEST", Start::Latest),
            ("SUBSCRIPTION", Start::Subscription(reset.unwrap_or(latest))),
            ("TIMESTAMP", Start::Time(0)),
        ];
        let start = source.choice("cursor.startup.mode", &starts)?.unwrap_or(Start::Latest);
        let stops = [("NEVER", Stop::Never), ("LATEST", Stop::Latest), ("TIMESTAMP", Stop::Time(0))];
        let stop = source.choice("cursor.stop.mode", &stops)?.unwrap_or(Stop::Never);
        let from =
            read_time(source, "cursor.startup.timestamp", "cursor.startup.mode", start == Start::Time(0), warnings)?;
        let until = read_time(source, "cursor.stop.timestamp", "cursor.stop.mode", stop == Stop::Time(0), warnings)?;
        if from.zip(until).is_some_and(|(from, until)| until < from) {
            return Err(source.mistake("cursor.stop.timestamp", "it lies before cursor.startup.timestamp"));
        }
        (self.start, self.stop) = (from.map_or(start, Start::Time), until.map_or(stop, Stop::Time));

        if reset.is_some() && !matches!(start, Start::Subscription(_)) {
            warnings.push("cursor.reset.mode has no effect unless cursor.startup.mode is SUBSCRIPTION".to_owned());
        }
        if !self.splits.is_empty() {
            if matches!(start, Start::Subscription(_) | Start::Time(_)) {
                return Err(source.mistake("cursor.startup.mode", "with splits, each split says where it starts"));
            }
            self.start = Start::Earliest;
        }
        Ok(())
    }

    fn read_discovery(&mut self, source: &Block, warnings: &mut Vec<String>) -> Parsed<()> {
        const KEY: &str = "topic-discovery.interval";
        match (source.optional(KEY, parse_discovery)?.flatten(), self.is_bounded(), &self.topics) {
            (Some(_), true, Topics::Matching(..)) => {
                return Err(source.mistake(
                    KEY,
                    "a job that stops cannot discover topics; set cursor.stop.mode = NEVER, or leave this out",
                ));
            }
            (Some(_), true, _) => warnings.push(format!("{KEY} has no effect in a job that stops")),
            (interval, ..) => (self.discovery, self.waits_for_topics) = (interval, interval.is_some()),
        }
        Ok(())
    }
}

fn read_topics(source: &Block) -> Parsed<(Topics, Vec<Split>)> {
    source.at_most_one_of(&["topic", "topic-pattern"])?;
    let parse_topic = |text: &str| Naming::Pulsar.parse_topic(text);
    let parse_several = |text: &str| -> Result<_, String> {
        text.split(';').filter(|name| !name.trim().is_empty()).map(parse_topic).collect()
    };
    let named: Option<Vec<Vec<_>>> = source.list("topic", parse_several)?;
    let topics = match named.map(|named| named.concat()) {
        Some(named) if named.is_empty() => return Err(source.mistake("topic", "it names no topic")),
        Some(named) => Some(Topics::Named(named)),
        None => source
            .optional("topic-pattern", Pattern::in_namespace)?
            .map(|pattern| Topics::Matching(pattern, Vec::new())),
    };
    splits::read(source, Naming::Pulsar, topics)?.ok_or_else(|| source.lacks("topic or topic-pattern"))
}
