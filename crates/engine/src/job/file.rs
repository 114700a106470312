//! From a job file to a [`Job`].

use std::collections::BTreeMap;
use std::path::Path;

use frazil_schema::parse_interval;

use super::block::{Block, Vocabulary};
use super::kafka::KAFKA;
use super::pulsar::PULSAR;
use super::sink::{CONSOLE, ICEBERG};
use super::syntax::{self, Member, Mistake, Parsed, TABLE_NAME, Value};
use super::text::read_text;
use super::units::{bare_number, parse_count, parse_listen_address, parse_memory_limit};
use super::wiring::wire;
use super::{
    Broker, ConsoleOptions, Decoding, Feed, Job, Sink, SourceOptions, TableOptions, Topic, Topics, advice, all_cores,
    schema_block,
};
use crate::{Error, ErrorKind};

const MAX_PARALLELISM: usize = 1024;
/// The second is the older name, and only Kafka has it.
const TABLE_LISTS: [&str; 2] = ["tables_configs", "table_list"];

#[rustfmt::skip]
pub(super) const ENV: Vocabulary = Vocabulary {
    supported: &["parallelism", "checkpoint.interval", "memory-limit", "metrics.listen", "job.mode", "job.name"],
    unsupported: &["read_limit.*"],
    ignored: &[
        "checkpoint.timeout", "job.retry.*", "savemode.*", "jars", "custom_parameters", "tag_filter", "shade.*",
        "flink*", "spark*", "execution*",
    ],
};

#[derive(Debug)]
pub struct Loaded {
    pub job: Job,
    pub warnings: Vec<String>,
}

/// Each variable is `key=value`.
pub fn load(path: &Path, variables: &[String]) -> Result<Loaded, Error> {
    let usage = |why: String| ErrorKind::Usage.because(why);
    let variables = variables.iter().map(|pair| parse_variable(pair)).collect::<Result<_, _>>().map_err(usage)?;
    let text = read_text(path).map_err(|why| usage(format!("cannot read the job file {}: {why}", path.display())))?;
    from_text(&text, &variables, path.parent().unwrap_or(Path::new("")))
        .map_err(|mistake| usage(format!("{}, line {}: {}", path.display(), mistake.line, mistake.message)))
}

/// For the fuzzer, which has no file.
pub fn parse(text: &str, folder: &Path) -> Result<Loaded, String> {
    from_text(text, &BTreeMap::new(), folder).map_err(|mistake| mistake.message)
}

fn parse_variable(pair: &str) -> Result<(String, String), String> {
    match pair.split_once('=') {
        Some((TABLE_NAME, _)) => Err(format!("-i cannot set {TABLE_NAME}, which the sink fills in")),
        Some((key, value)) => Ok((key.trim().to_owned(), value.to_owned())),
        None => Err("-i takes key=value".to_owned()),
    }
}

/// `folder` is where the job file lies.
pub(super) fn from_text(text: &str, variables: &BTreeMap<String, String>, folder: &Path) -> Parsed<Loaded> {
    let (mut env, mut sources, mut sinks) = (Vec::new(), Vec::new(), Vec::new());
    for section in syntax::parse(text, variables)? {
        let mistake = |message| Err(Mistake { line: section.line, message });
        match (section.key.to_lowercase().as_str(), &section.value) {
            ("env", Value::Object(members)) => env.extend(members.iter().cloned()),
            ("env", _) => return mistake("env must be a block, in { }".to_owned()),
            ("source", _) => sources.extend(plugins(section)?),
            ("sink", _) => sinks.extend(plugins(section)?),
            ("transform", _) => {
                if let Some(transform) = plugins(section)?.first() {
                    return Err(Mistake {
                        line: transform.line,
                        message: format!("Frazil has no transform {:?}", transform.key),
                    });
                }
            }
            _ => {
                return mistake(format!(
                    "a job has no section {:?}; {}",
                    section.key,
                    advice::for_section(&section.key)
                ));
            }
        }
    }
    let env = Block::new("env", 1, env, &ENV)?;
    if sources.is_empty() {
        let message = "the job needs a source: source { Pulsar { ... } } or source { Kafka { ... } }".to_owned();
        return Err(Mistake { line: text.lines().count().max(1), message });
    }
    let sources = blocks_of(&sources, "source", &[("Pulsar", &PULSAR), ("Kafka", &KAFKA)])?;
    let sinks = blocks_of(&sinks, "sink", &[("Iceberg", &ICEBERG), ("Console", &CONSOLE)])?;
    let parallelism = env.optional("parallelism", parse_count(MAX_PARALLELISM))?.unwrap_or_else(all_cores);
    let is_batch = env.choice("job.mode", &[("BATCH", true), ("STREAMING", false)])?;

    let (mut job, mut warnings) = (Job::new(Vec::new()), Vec::new());
    for (source, readers) in sources.iter().zip(wire(&sources, &sinks, &mut warnings)?) {
        let feeds = read_feeds(source, parallelism, is_batch.unwrap_or(true), folder, &mut warnings)?;
        let sinks = readers.iter().map(|index| &sinks[*index]);
        let feeds = connect(feeds, sinks, folder)?;
        if feeds.iter().any(|feed| job.feeds.iter().any(|earlier| would_be_confused(feed, earlier))) {
            return Err(source.mistake(
                "source.id",
                "another cluster feeds the same table from a topic of the same name; give each its own id",
            ));
        }
        job.feeds.extend(feeds);
    }
    job.checkpoint_interval = env.optional("checkpoint.interval", parse_interval)?.unwrap_or(job.checkpoint_interval);
    job.memory_limit = env.optional("memory-limit", parse_memory_limit)?.unwrap_or(job.memory_limit);
    job.metrics_listen = env.optional("metrics.listen", parse_listen_address)?;

    if let Some(Some(millis @ ..100)) =
        env.optional("checkpoint.interval", |text| Ok::<_, String>(bare_number(text)))?
    {
        warnings.push(format!("checkpoint.interval is in milliseconds; for seconds, write {millis}s"));
    }
    if is_batch == Some(true) && !job.is_bounded() {
        warnings.push("job.mode is BATCH, but a Pulsar source ends only by its cursor.stop.mode".to_owned());
    }
    let ignored: Vec<_> = [env].into_iter().chain(sources).chain(sinks).flat_map(|block| block.ignored).collect();
    if !ignored.is_empty() {
        warnings.push(format!("ignoring options that only concern SeaTunnel's engines: {}", ignored.join(", ")));
    }
    warnings.dedup();
    Ok(Loaded { job, warnings })
}

/// A table keeps its progress by the source's id and the topic's name.
fn would_be_confused(one: &Feed, other: &Feed) -> bool {
    let shares_topics = match (&one.source.topics, &other.source.topics) {
        (Topics::Named(named), others) | (others, Topics::Named(named)) => {
            named.iter().any(|topic| others.include(&topic.with_partition(None)))
        }
        (Topics::Matching(own, _), Topics::Matching(theirs, _)) => own.to_string() == theirs.to_string(),
    };
    shares_topics
        && one.source.source_id == other.source.source_id
        && one.source.broker.to_string() != other.source.broker.to_string()
        && one.known_tables().iter().any(|table| other.known_tables().contains(table))
}

/// One for the source, or one for each of its `tables_configs`. They lead to the console until they are connected.
fn read_feeds(
    source: &Block,
    parallelism: usize,
    is_batch: bool,
    folder: &Path,
    warnings: &mut Vec<String>,
) -> Parsed<Vec<Feed>> {
    source.at_most_one_of(&TABLE_LISTS)?;
    let list = TABLE_LISTS.into_iter().find(|key| source.member(key).is_some()).unwrap_or(TABLE_LISTS[0]);
    ["topic", "topic-pattern", "splits"].iter().try_for_each(|key| source.at_most_one_of(&[list, key]))?;
    let is_kafka = source.title == "Kafka";
    let mut read = |block: &Block| {
        let path = block.optional("table_path", |path| Ok::<_, String>(path.trim().to_owned()))?;
        Ok(Feed {
            parallelism: block.optional("parallelism", parse_count(MAX_PARALLELISM))?.unwrap_or(parallelism),
            source: match is_kafka {
                true => SourceOptions::read_kafka(block, is_batch, folder, warnings)?,
                false => SourceOptions::read_pulsar(block, folder, warnings)?,
            },
            decoding: Decoding::read(block, folder, warnings)?,
            table_path: path.or(schema_block::table_path(block)?),
            sink: Sink::Console(ConsoleOptions::default()),
        })
    };
    let items = source.blocks(list, &format!("an item of {list}"), if is_kafka { &KAFKA } else { &PULSAR })?;
    let mut feeds = if items.is_empty() { vec![read(source)?] } else { Vec::new() };
    for item in items {
        if let Some(key) = TABLE_LISTS.into_iter().find(|key| item.member(key).is_some()) {
            return Err(item.mistake(key, "it cannot stand inside another"));
        }
        let item = source.overlaid(item);
        let mut feed = read(&item)?;
        set_apart(&mut feed, &feeds, &item)?;
        feeds.push(feed);
    }
    Ok(feeds)
}

/// No topic is read by two items. Of two patterns that match it, the first has it.
fn set_apart(feed: &mut Feed, earlier: &[Feed], item: &Block) -> Parsed<()> {
    let pattern_key = if item.member("pattern").is_some() { "pattern" } else { "topic-pattern" };
    if feed.table_path.is_none() && matches!(feed.source.topics, Topics::Matching(..)) {
        return Err(item.lacks(&format!("table_path, since it has a {pattern_key}")));
    }
    for other in earlier {
        if feed.table_path.is_some() && feed.table_path == other.table_path {
            return Err(item.mistake("table_path", "an earlier item has the same"));
        }
        let in_both = |named: &[Topic], others: &Topics| {
            named.iter().find(|topic| others.include(&topic.with_partition(None))).cloned()
        };
        let (key, shared) = match (&mut feed.source.topics, &other.source.topics) {
            (Topics::Named(named), others) => ("topic", in_both(named, others).map(|topic| topic.to_string())),
            (own, Topics::Named(named)) => (pattern_key, in_both(named, own).map(|topic| topic.to_string())),
            (Topics::Matching(own, yielded), Topics::Matching(theirs, _)) => {
                yielded.push(theirs.clone());
                (pattern_key, Some(own.to_string()).filter(|own| *own == theirs.to_string()))
            }
        };
        if let Some(shared) = shared {
            return Err(item.mistake(key, format!("an earlier item reads {shared} too")));
        }
    }
    Ok(())
}

/// A subscription serves one table. So of a source's sinks the first table has it, each later one has another that is
/// named after it, and a console beside a table has none.
fn connect<'a>(feeds: Vec<Feed>, sinks: impl Iterator<Item = &'a Block>, folder: &Path) -> Parsed<Vec<Feed>> {
    let (tables, consoles): (Vec<_>, Vec<_>) = sinks.partition(|sink| sink.title == "Iceberg");
    let mut connected = Vec::new();
    for (index, block) in tables.iter().enumerate() {
        let (options, mut taken) = (TableOptions::read(block, folder)?, Vec::new());
        for mut feed in feeds.iter().cloned() {
            feed.decoding.registry.add_sink(block, folder)?;
            let mut table = options.clone();
            if let (Broker::Kafka(kafka), None) = (&feed.source.broker, block.member("failure-policy")) {
                table.failure_policy = kafka.failure_policy.unwrap_or(table.failure_policy);
            }
            feed.sink = Sink::Table(table.into());
            if let Some(name) = feed.source.subscription.as_mut().filter(|_| index > 0) {
                name.push_str(&format!("-{}", options.table.to_string().replace(['$', '{', '}'], "")));
            }
            let own = feed.known_tables();
            if let Some(table) = own.iter().find(|table| options.has_table_name() && taken.contains(*table)) {
                return Err(
                    block.mistake("table", format!("two items of tables_configs would both be the table {table}"))
                );
            }
            taken.extend(own);
            connected.push(feed);
        }
    }
    let consoles = consoles.into_iter().map(ConsoleOptions::read).collect::<Parsed<Vec<_>>>()?;
    let default = (tables.is_empty() && consoles.is_empty()).then(ConsoleOptions::default);
    for options in consoles.into_iter().chain(default) {
        let is_beside_another = !connected.is_empty();
        for mut feed in feeds.iter().cloned() {
            feed.sink = Sink::Console(options);
            feed.source.waits_for_topics |= !feed.source.is_bounded();
            feed.source.subscription.take_if(|_| is_beside_another);
            connected.push(feed);
        }
    }
    Ok(connected)
}

/// Named blocks; or, as a JSON file has them, a list of objects with a `plugin_name`.
fn plugins(section: Member) -> Parsed<Vec<Member>> {
    let named = |item: Member| {
        let unnamed = Mistake { line: item.line, message: format!("each {} needs a plugin_name", section.key) };
        let Value::Object(mut members) = item.value else { return Err(unnamed) };
        match members.iter().position(|member| member.key == "plugin_name").map(|index| members.remove(index).value) {
            Some(Value::Text(key)) => Ok(Member { key, line: item.line, value: Value::Object(members) }),
            _ => Err(unnamed),
        }
    };
    match section.value {
        Value::Object(blocks) => Ok(blocks),
        Value::List(items) => items.into_iter().map(named).collect(),
        _ => Err(Mistake { line: section.line, message: format!("{} must be a block, in {{ }}", section.key) }),
    }
}

fn blocks_of(plugins: &[Member], role: &str, known: &[(&str, &Vocabulary)]) -> Parsed<Vec<Block>> {
    let names: Vec<_> = known.iter().map(|(name, _)| *name).collect();
    let block_of = |plugin: &Member| {
        let message = match (&plugin.value, known.iter().find(|(name, _)| name.eq_ignore_ascii_case(&plugin.key))) {
            (Value::Object(_), Some((name, vocabulary))) => return Block::of(name, plugin, vocabulary),
            (Value::Object(_), None) => {
                format!("the {role} {:?} is not supported; Frazil has {}", plugin.key, names.join(" and "))
            }
            _ => format!("the option {} belongs inside {} {{ }}", plugin.key, names.join(" { } or ")),
        };
        Err(Mistake { line: plugin.line, message })
    };
    plugins.iter().map(block_of).collect()
}
