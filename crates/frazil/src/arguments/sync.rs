//! The flags of `sync`, which stand for a job file.

use std::time::Duration;

use clap::{Args, ValueEnum};
use frazil_engine::Error;
use frazil_engine::job::{
    self, DataLossPolicy, FailurePolicy, Feed, Job, MetadataColumn, PartitionSetting, Sink, Stop, TableOptions,
};
use frazil_table::TableName;
use frazil_table::partition::Term;

use super::values::mistake;
use super::{CatalogFlags, FramingFlags, Gaps, SecurityFlags, Types};

/// How often `--follow` looks for new partitions.
pub const DISCOVERY_INTERVAL: Duration = Duration::from_secs(5);

#[derive(Debug, Args)]
pub struct Sync {
    /// pulsar://HOST:6650/TOPIC, pulsar://HOST:6650/TENANT/NAMESPACE/TOPIC or kafka://HOST:9092/TOPIC
    url: String,
    /// The folder for the catalog and its tables, made if it is missing; or the URL of a REST or PostgreSQL catalog
    #[arg(long, value_name = "DIR|URL")]
    to: String,
    #[command(flatten)]
    catalog: CatalogFlags,
    /// Keep reading new messages until interrupted
    #[arg(long)]
    follow: bool,
    #[command(flatten)]
    types: Types,
    /// The table, as NAME or NAMESPACE.NAME [default: the topic's name]
    #[arg(long, value_parser = job::parse_table_name)]
    table: Option<TableName>,
    /// Keep only these fields, such as id,address.city
    #[arg(long, value_name = "FIELDS", value_delimiter = ',')]
    columns: Option<Vec<String>>,
    /// Leave these fields out
    #[arg(long, value_name = "FIELDS", value_delimiter = ',')]
    exclude_columns: Vec<String>,
    /// Add any of topic, partition, position, key, publish_time, event_time, properties, schema_version, producer
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    metadata_columns: Vec<MetadataColumn>,
    /// Partition the table, such as "region, day(created_at), bucket(id, 16)", or none [default: as the table is]
    #[arg(long, value_name = "KEYS")]
    partition_by: Vec<String>,
    /// Store free-form values, and types marked `logicalType: variant`, in variant columns
    #[arg(long, alias = "variantTypeEnabled")]
    variant_type_enabled: bool,
    /// The precision of new columns for timestamps that have nanoseconds
    #[arg(long, value_name = "UNIT", default_value = "us", ignore_case = true)]
    timestamp_precision: Precision,
    /// Keep a subscription that holds unread messages back from retention; on Kafka, join this consumer group
    #[arg(long, value_name = "NAME", value_parser = job::parse_subscription)]
    subscription: Option<String>,
    /// What becomes of a message that cannot be a row
    #[arg(long, value_name = "POLICY", default_value = "dead-letter", ignore_case = true)]
    failure_policy: OnFailure,
    /// Stop when more than this share of the messages are dead letters [default: 50%, beyond 1,000 of them]
    #[arg(long, value_name = "SHARE", value_parser = job::parse_share)]
    max_dead_letter_share: Option<f64>,
    /// Give a new required field an optional column, in place of making dead letters of its messages
    #[arg(long)]
    make_new_fields_optional: bool,
    /// Feed the table's dead letters through again, in place of reading the topic
    #[arg(long, conflicts_with = "follow")]
    replay: bool,
    /// What to do when the broker no longer has messages that were not read
    #[arg(long, value_name = "POLICY", default_value = "fail", ignore_case = true)]
    on_data_loss: OnDataLoss,
    #[command(flatten)]
    gaps: Gaps,
    /// The longest that a row waits for its commit [default: 30s]
    #[arg(long, value_name = "DURATION", value_parser = job::parse_interval)]
    checkpoint_interval: Option<Duration>,
    /// One budget over all buffers [default: 512MiB]
    #[arg(long, value_name = "SIZE", value_parser = job::parse_memory_limit)]
    memory_limit: Option<usize>,
    /// Serve /metrics and /health here, such as 127.0.0.1:9464
    #[arg(long, value_name = "ADDRESS", value_parser = job::parse_listen_address)]
    metrics_listen: Option<String>,
    /// End with one line of JSON that has the counts
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    security: SecurityFlags,
    #[command(flatten)]
    registry: FramingFlags,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
enum OnFailure {
    DeadLetter,
    Skip,
    Fail,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
enum OnDataLoss {
    Fail,
    Continue,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Precision {
    Us,
    Ns,
}

impl Sync {
    pub fn job(&self) -> Result<Job, Error> {
        let mut table = TableOptions::new(self.catalog.address_for_writing(&self.to)?);
        table.table = self.table.clone().unwrap_or(table.table);
        table.metadata_columns = self.metadata_columns.clone();
        table.columns.rules.makes_new_fields_optional = self.make_new_fields_optional;
        if let Some(share) = self.max_dead_letter_share {
            table.dead_letters = table.dead_letters.with_max_share(share);
        }
        if !self.partition_by.is_empty() {
            let origin = "--partition-by".to_owned();
            let terms = Term::parse_list(&self.partition_by.join(","));
            let terms = terms.map_err(|why| mistake(&origin, why))?;
            table.settings.partitioning = Some(PartitionSetting { terms, origin });
        }
        table.newer_types.variants = self.variant_type_enabled;
        table.newer_types.nanoseconds = self.timestamp_precision == Precision::Ns;
        table.failure_policy = match self.failure_policy {
            OnFailure::DeadLetter => FailurePolicy::DeadLetter,
            OnFailure::Skip => FailurePolicy::Skip,
            OnFailure::Fail => FailurePolicy::Fail,
        };

        let mut feed = Feed::from_url(&self.url, Sink::Table(table.into()))?;
        feed.decoding.types = self.types.load()?;
        feed.decoding.registry = self.registry.load()?;
        feed.decoding.projection = job::projection_of(self.columns.clone(), self.exclude_columns.clone())
            .map_err(|why| mistake("--columns", why))?;
        let source = &mut feed.source;
        self.security.apply(&mut source.broker)?;
        if self.follow {
            (source.stop, source.discovery) = (Stop::Never, Some(DISCOVERY_INTERVAL));
        }
        source.subscription = self.subscription.clone();
        source.accepted_gaps = self.gaps.accept_gap.clone();
        source.on_data_loss = match self.on_data_loss {
            OnDataLoss::Fail => DataLossPolicy::Fail,
            OnDataLoss::Continue => DataLossPolicy::Continue,
        };

        let mut job = Job::new(vec![feed]);
        job.checkpoint_interval = self.checkpoint_interval.unwrap_or(job.checkpoint_interval);
        job.memory_limit = self.memory_limit.unwrap_or(job.memory_limit);
        job.metrics_listen = self.metrics_listen.clone();
        if self.replay { job.into_replay() } else { Ok(job) }
    }
}
