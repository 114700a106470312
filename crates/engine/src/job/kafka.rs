//! The options of a Kafka source.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::path::Path;

use frazil_kafka::{Partition, Settings};
use frazil_pulsar::InitialPosition;

use super::FailurePolicy;
use super::block::{Block, Vocabulary, parse_text};
use super::source::{Broker, SourceOptions, Start, Stop, parse_discovery, read_time};
use super::splits::{self, Bound, Split};
use super::syntax::{Member, Mistake, Parsed, Value};
use super::topics::{Naming, Pattern, Topic, Topics};
use crate::now_millis;

const DEFAULT_GROUP: &str = "SeaTunnel-Consumer-Group";
const CONFIG: &str = "kafka.config";
const OFFSETS: &str = "start_mode.offsets";
const START_TIME: &str = "start_mode.timestamp";
const END_TIME: &str = "start_mode.end_timestamp";

#[rustfmt::skip]
pub(super) const KAFKA: Vocabulary = Vocabulary {
    supported: &[
        "topic", "pattern", "bootstrap.servers", "consumer.group", "commit_on_checkpoint", "kafka.config",
        "kafka.config.*", "partition-discovery.interval-millis", "start_mode", "start_mode.offsets",
        "start_mode.timestamp", "start_mode.end_timestamp", "format_error_handle_way", "ignore_no_leader_partition",
        "splits", "on-data-loss", "accept-gaps", "max-message-size", "source.id",
        "schema", "format", "field_delimiter", "avro_row_nullable", "key.type", "value.type", "schema.directory",
        "little-endian", "columns", "exclude-columns", "max-inferred-columns",
        "schemaRegistryUrl", "schemaRegistryConfig*", "schemaRegistryHttpHeader*", "protobuf_message_name",
        "protobuf_schema", "ignore-key-schema", "debezium_record_include_schema",
        "strip_schema_registry_header", "is_native",
        "tables_configs", "table_list", "table_path", "parallelism", "plugin_output", "result_table_name",
    ],
    unsupported: &["debezium_record_table_filter", "value_converter_schema_enabled"],
    ignored: &["poll.timeout", "reader_cache_queue_size"],
};

#[derive(Debug, Clone)]
pub struct KafkaOptions {
    pub settings: Settings,
    /// Whether the group's offsets follow the table's commits.
    pub(crate) commits_offsets: bool,
    /// For [`Start::Offsets`]. Other partitions are read from their beginning.
    pub(crate) start_offsets: BTreeMap<Partition, i64>,
    /// For a sink that has none of its own.
    pub(super) failure_policy: Option<FailurePolicy>,
}

impl KafkaOptions {
    pub(super) fn new(settings: Settings) -> Self {
        Self { settings, commits_offsets: true, start_offsets: BTreeMap::new(), failure_policy: None }
    }
}

impl SourceOptions {
    pub(super) fn read_kafka(
        source: &Block,
        is_batch: bool,
        job_folder: &Path,
        warnings: &mut Vec<String>,
    ) -> Parsed<Self> {
        let (topics, splits) = read_topics(source)?;
        let policies = [("fail", FailurePolicy::Fail), ("skip", FailurePolicy::Skip)];
        let kafka = KafkaOptions {
            settings: read_settings(source, job_folder, warnings)?,
            commits_offsets: source.flag("commit_on_checkpoint")?.unwrap_or(true),
            start_offsets: read_offsets(source, &topics)?,
            failure_policy: source.choice("format_error_handle_way", &policies)?,
        };
        if source.flag("ignore_no_leader_partition")? == Some(true) {
            let why = "a partition without a leader is waited for, since its messages would be missing from the table";
            return Err(source.mistake("ignore_no_leader_partition", why));
        }
        for (key, instead) in
            [("strip_schema_registry_header", "give schemaRegistryUrl"), ("is_native", "use metadata-columns")]
        {
            if source.flag(key)? == Some(true) {
                return Err(source.mistake(key, format!("it is not supported; {instead}")));
            }
        }
        let start = read_start(source, &kafka, !splits.is_empty(), warnings)?;
        let stop = match (read_past_time(source, END_TIME, source.member(END_TIME).is_some(), warnings)?, start) {
            (Some(until), Start::Time(from)) if until < from => {
                return Err(source.mistake(END_TIME, format!("it lies before {START_TIME}")));
            }
            (Some(until), _) => Stop::Time(until),
            (None, _) if is_batch => Stop::Latest,
            (None, _) => Stop::Never,
        };
        let parse_group = |text: &str| match text.trim().is_empty() || text.contains(char::is_control) {
            true => Err(format!("{text:?} cannot name a group")),
            false => Ok(text.to_owned()),
        };
        let group = source.optional("consumer.group", parse_group)?.unwrap_or_else(|| DEFAULT_GROUP.to_owned());
        let mut options =
            Self { splits, start, stop, subscription: Some(group), ..Self::new(Broker::Kafka(kafka), topics) };

        let key = options.broker.discovery_option();
        match source.optional(key, parse_discovery)?.flatten() {
            Some(_) if options.is_bounded() => warnings.push(format!("{key} has no effect in a job that stops")),
            interval => (options.discovery, options.waits_for_topics) = (interval, interval.is_some()),
        }
        options.read_common(source)?;
        Ok(options)
    }
}

fn read_topics(source: &Block) -> Parsed<(Topics, Vec<Split>)> {
    let topics = match source.flag("pattern")? {
        Some(true) => Some(Topics::Matching(source.required("topic", Pattern::in_cluster)?, Vec::new())),
        _ => match source.list("topic", |name| Naming::Kafka.parse_topic(name))? {
            Some(named) if named.is_empty() => return Err(source.mistake("topic", "it names no topic")),
            named => named.map(Topics::Named),
        },
    };
    let (topics, splits) = splits::read(source, Naming::Kafka, topics)?.ok_or_else(|| source.lacks("topic"))?;
    if splits.iter().any(|split| matches!(split.start, Some(Bound::Time(millis)) if millis > now_millis())) {
        return Err(source.mistake("splits", "a split starts at a time that is yet to come"));
    }
    Ok((topics, splits))
}

fn read_start(source: &Block, kafka: &KafkaOptions, has_splits: bool, warnings: &mut Vec<String>) -> Parsed<Start> {
    let reset = if kafka.settings.resets_to_latest() { InitialPosition::Latest } else { InitialPosition::Earliest };
    let modes = [
        ("group_offsets", Start::Subscription(reset)),
        ("earliest", Start::Earliest),
        ("latest", Start::Latest),
        ("timestamp", Start::Time(0)),
        ("specific_offsets", Start::Offsets),
    ];
    let mode = source.choice("start_mode", &modes)?;
    let time = read_past_time(source, START_TIME, mode == Some(Start::Time(0)), warnings)?;
    match (mode, kafka.start_offsets.is_empty()) {
        (Some(Start::Offsets), true) => {
            Err(source.mistake("start_mode", format!("specific_offsets needs the option {OFFSETS}")))
        }
        (_, false) if mode != Some(Start::Offsets) => {
            Err(source.mistake(OFFSETS, "it counts only with start_mode = specific_offsets"))
        }
        (None | Some(Start::Earliest), _) if has_splits => Ok(Start::Earliest),
        _ if has_splits => Err(source.mistake("start_mode", "with splits, each split says where it starts")),
        _ => Ok(time.map(Start::Time).or(mode).unwrap_or(Start::Subscription(reset))),
    }
}

/// Kafka can only say where a time lies in its log once it has passed.
fn read_past_time(source: &Block, key: &str, is_wanted: bool, warnings: &mut Vec<String>) -> Parsed<Option<u64>> {
    match read_time(source, key, "start_mode", is_wanted, warnings)? {
        Some(millis) if millis > now_millis() => Err(source.mistake(key, "that time is yet to come")),
        time => Ok(time),
    }
}

fn read_offsets(source: &Block, topics: &Topics) -> Parsed<BTreeMap<Partition, i64>> {
    let read = |member: Member| {
        let name = &member.key[OFFSETS.len() + 1..];
        let partition = name.rsplit_once('-').and_then(|(topic, index)| Some((topic.to_owned(), index.parse().ok()?)));
        parse_text(&member.key, &member, |text| match (partition, text.trim().parse()) {
            (None, _) => Err("name a partition as its topic, a dash and its number, such as orders-0".to_owned()),
            (Some((topic, _)), _) if !topics.include(&Topic::Kafka(topic.clone(), None)) => {
                Err(format!("{topic:?} is not among the source's topics"))
            }
            (Some(partition), Ok(offset @ 0..)) => Ok((partition, offset)),
            _ => Err(format!("{text:?} is not an offset")),
        })
    };
    map_under(source, OFFSETS)?.into_iter().map(read).collect()
}

fn read_settings(source: &Block, job_folder: &Path, warnings: &mut Vec<String>) -> Parsed<Settings> {
    let servers = source.list("bootstrap.servers", |address| Ok::<_, Infallible>(address.to_owned()))?;
    let servers = servers.ok_or_else(|| source.lacks("bootstrap.servers"))?.join(",");
    let mut settings = Settings::new(servers.parse().map_err(|why| source.mistake("bootstrap.servers", why))?);
    for member in map_under(source, CONFIG)? {
        let mistake = |why: &str| Mistake { line: member.line, message: format!("{}: {why}", member.key) };
        // The block's own message would name an unset variable, and what looks like one may be a part of a password.
        let value = parse_text("", &member, |text| Ok::<_, Infallible>(text.to_owned())).map_err(|_| {
            mistake(
                "expected text, in which each ${name} is set with -i; for a secret in the environment, write env:NAME",
            )
        })?;
        settings.set(&member.key[CONFIG.len() + 1..], &value, job_folder).map_err(|why| mistake(&why))?;
    }
    warnings.extend(settings.check().map_err(|why| source.mistake(CONFIG, why))?);
    Ok(settings)
}

/// The entries of a map, however their names are divided between blocks and dots. Each has its whole name.
fn map_under(source: &Block, key: &str) -> Parsed<Vec<Member>> {
    fn flatten(member: Member, entries: &mut Vec<Member>) {
        match member.value {
            Value::Absent => {}
            Value::Object(members) => (members.into_iter())
                .for_each(|inner| flatten(Member { key: format!("{}.{}", member.key, inner.key), ..inner }, entries)),
            _ => entries.push(member),
        }
    }
    let mut entries = Vec::new();
    let is_under =
        |member: &&Member| member.key.strip_prefix(key).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
    source.members().iter().filter(is_under).for_each(|member| flatten(member.clone(), &mut entries));
    match entries.iter().any(|entry| entry.key == key) {
        true => Err(source.mistake(key, "it must be a block, in { }")),
        false => Ok(entries),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::job::file::{Loaded, from_text};
    use crate::job::{GapName, Sink};

    /// The options are on line 3.
    fn load(env: &str, options: &str) -> Result<Loaded, String> {
        let source = format!("Kafka {{\n topic = orders, bootstrap.servers = \"a:1,b:2\"\n {options} }}");
        let text = format!("env {{ {env} }}, source {{ {source} }}\nsink {{ Iceberg {{ warehouse = lake }} }}");
        let loaded = from_text(&text, &BTreeMap::new(), ".".as_ref());
        loaded.map_err(|mistake| format!("{}: {}", mistake.line, mistake.message))
    }

    #[test]
    fn the_defaults_are_seatunnels() {
        let Loaded { job, warnings } = load("", "").unwrap();
        let source = &job.feeds[0].source;
        assert_eq!((source.start, source.stop), (Start::Subscription(InitialPosition::Earliest), Stop::Latest));
        assert_eq!((source.subscription.as_deref(), source.discovery), (Some(DEFAULT_GROUP), None));
        assert_eq!((&*source.broker.to_string(), warnings.len()), ("kafka://a:1,b:2", 0));
        assert!(!load("job.mode = STREAMING", "").unwrap().job.is_bounded());

        let job = load("", "format_error_handle_way = skip").unwrap().job;
        assert!(matches!(&job.feeds[0].sink, Sink::Table(sink) if sink.failure_policy == FailurePolicy::Skip));
    }

    #[test]
    fn a_map_may_be_written_in_any_of_hocons_ways() {
        for options in [
            "kafka.config = { client.id = x }",
            "kafka.config { \"client.id\": \"x\" }",
            "kafka.config.client.id = x",
            "kafka { config { client { id = x } } }",
        ] {
            let Broker::Kafka(kafka) = load("", options).unwrap().job.feeds.remove(0).source.broker else { panic!() };
            assert_eq!(kafka.settings.client_config(&[]).unwrap().get("client.id"), Some("x"), "{options}");
        }
    }

    #[test]
    fn a_mistake_names_its_line_and_no_secret() {
        for (options, why) in [
            ("topic = \"a/b\"", "cannot name a Kafka topic"),
            ("topic = \"a(\", pattern = true", "not a regular expression"),
            ("bootstrap.servers = \"u:hunter2@a\"", "sasl.username"),
            ("start_mode = timestamp", "needs the option start_mode.timestamp"),
            ("start_mode = specific_offsets", "needs the option start_mode.offsets"),
            ("start_mode.offsets { orders-0 = 1 }", "counts only with"),
            ("start_mode = specific_offsets, start_mode.offsets { orders = 1 }", "such as orders-0"),
            ("start_mode = specific_offsets, start_mode.offsets { order-0 = 1 }", "not among"),
            ("start_mode = specific_offsets, start_mode.offsets { orders-0 = -2 }", "not an offset"),
            ("start_mode.end_timestamp = \"2999-01-01\"", "yet to come"),
            ("start_mode = latest, splits = [{ stop = 3 }]", "each split says"),
            ("splits = [{ start = \"12:40\" }]", "neither an offset"),
            ("splits = [{ start = 4, stop = 3 }]", "before the split's start"),
            ("kafka.config = hunter2", "must be a block"),
            ("kafka.config { isolation.level = read_uncommitted }", "kafka.config.isolation.level: it can only be"),
            ("kafka.config { sasl.password = \"a${hunter2}\" }", "env:NAME"),
            ("kafka.config { sasl.username = u, sasl.password = hunter2 }", "needs security.protocol"),
            ("consumer.groups = g", "the nearest is consumer.group"),
        ] {
            let mistake = load("", options).unwrap_err();
            assert!(mistake.starts_with("3: ") && mistake.contains(why) && !mistake.contains("hunter2"), "{mistake}");
        }
    }

    #[test]
    fn a_gaps_name_is_of_one_partition_and_place() {
        let gap = crate::job::Gap { partition: Topic::Kafka("a-1".into(), Some(2)), from: "1/40".parse().unwrap() };
        let names = |text: &str| text.parse::<GapName>().unwrap().names(&gap);
        assert!(names(&gap.to_string()) && !names("a-1-2@40") && !names("a-1@1/40"));
    }
}
