//! Which topics a source reads.

use std::fmt;

use frazil_pulsar::raw::TopicName;
use frazil_table::PartitionKey;
use regex::Regex;

/// Whose rules a name follows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Naming {
    Pulsar,
    Kafka,
}

impl Naming {
    pub fn parse_topic(self, text: &str) -> Result<Topic, String> {
        match self {
            Self::Pulsar => text.trim().parse::<TopicName>().map(Topic::Pulsar).map_err(|error| error.to_string()),
            Self::Kafka => frazil_kafka::parse_topic_name(text)
                .map(|name| Topic::Kafka(name, None))
                .map_err(|error| error.to_string()),
        }
    }
}

/// A topic, or one partition of it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Topic {
    Pulsar(TopicName),
    Kafka(String, Option<u32>),
}

impl Topic {
    pub fn partition(&self) -> Option<u32> {
        match self {
            Self::Pulsar(name) => name.partition(),
            Self::Kafka(_, partition) => *partition,
        }
    }

    pub fn with_partition(&self, partition: Option<u32>) -> Self {
        match self {
            Self::Pulsar(name) => Self::Pulsar(name.with_partition(partition)),
            Self::Kafka(name, _) => Self::Kafka(name.clone(), partition),
        }
    }

    /// Its namespace, if the broker has such things, and its own name.
    pub fn path(&self) -> Vec<&str> {
        match self {
            Self::Pulsar(name) => vec![name.namespace(), name.short_name()],
            Self::Kafka(name, _) => vec![name],
        }
    }

    pub fn as_pulsar(&self) -> Option<&TopicName> {
        if let Self::Pulsar(name) = self { Some(name) } else { None }
    }

    /// What a table keeps its progress under.
    pub fn key(&self, source_id: &str) -> PartitionKey {
        PartitionKey {
            source: source_id.to_owned(),
            topic: self.with_partition(None).to_string(),
            partition: self.partition().map_or(-1, |index| index as i32),
        }
    }
}

/// In full, as the broker's own tools write it.
impl fmt::Display for Topic {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pulsar(name) => name.fmt(out),
            Self::Kafka(name, None) => out.write_str(name),
            Self::Kafka(name, Some(partition)) => write!(out, "{name}-{partition}"),
        }
    }
}

#[derive(Debug, Clone)]
pub(crate) enum Topics {
    /// Never empty.
    Named(Vec<Topic>),
    /// Those that match the first pattern and none of the others, which have come earlier in the job.
    Matching(Pattern, Vec<Pattern>),
}

impl Topics {
    /// `topic` names no partition.
    pub fn include(&self, topic: &Topic) -> bool {
        match self {
            Self::Named(names) => names.iter().any(|name| name.with_partition(None) == *topic),
            Self::Matching(own, earlier) => own.matches(topic) && !earlier.iter().any(|other| other.matches(topic)),
        }
    }
}

/// Matches a topic's whole name, without any partition.
#[derive(Debug, Clone)]
pub(crate) struct Pattern {
    /// On Pulsar, the `tenant/namespace` that it is confined to.
    pub namespace: Option<String>,
    text: String,
    name: Regex,
}

impl Pattern {
    pub fn in_cluster(text: &str) -> Result<Self, String> {
        Self::new(None, text.trim())
    }

    pub fn in_namespace(text: &str) -> Result<Self, String> {
        let bare = text.trim().trim_start_matches('^');
        let is_literal = |part: &str| !part.is_empty() && !part.contains(|letter| "*+?[](){}|\\^$".contains(letter));
        let (namespace, name) =
            match bare.strip_prefix("persistent://").unwrap_or(bare).splitn(3, '/').collect::<Vec<_>>()[..] {
                _ if bare.starts_with("non-persistent://") => {
                    return Err("a non-persistent topic keeps no log".to_owned());
                }
                [tenant, namespace, name] if is_literal(tenant) && is_literal(namespace) => {
                    (format!("{tenant}/{namespace}"), name)
                }
                [_, _, _] => {
                    return Err("only the topic's own name can be a pattern, not its tenant or namespace".to_owned());
                }
                _ if bare.starts_with("persistent://") => {
                    return Err("write persistent://tenant/namespace/PATTERN".to_owned());
                }
                _ => ("public/default".to_owned(), bare),
            };
        Self::new(Some(namespace), name)
    }

    fn new(namespace: Option<String>, name: &str) -> Result<Self, String> {
        // Alone first, since `a)(b` would pass once it is wrapped.
        let compiled = Regex::new(name).and_then(|_| Regex::new(&format!("^(?:{name})$"))).map_err(|error| {
            let reason = error.to_string();
            let reason = reason.lines().last().unwrap_or_default().trim_start_matches("error: ");
            format!("{name:?} is not a regular expression: {reason}")
        })?;
        Ok(Self { namespace, text: name.to_owned(), name: compiled })
    }

    /// The broker's own topics, such as `__change_events`, never match.
    pub fn matches(&self, topic: &Topic) -> bool {
        let name = match (topic, &self.namespace) {
            (Topic::Pulsar(topic), Some(own)) if topic.to_string().starts_with(&format!("persistent://{own}/")) => {
                topic.short_name()
            }
            (Topic::Kafka(name, _), None) => name,
            _ => return false,
        };
        !name.starts_with("__") && self.name.is_match(name)
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(out, "persistent://{namespace}/{}", self.text),
            None => out.write_str(&self.text),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_matches_whole_names_in_its_namespace() {
        let topics = ["orders", "orders-eu", "old-orders", "a/b/orders", "__change_events", "x"];
        let matched = |pattern: &str| {
            let pattern = Pattern::in_namespace(pattern).unwrap();
            topics
                .into_iter()
                .filter(|topic| pattern.matches(&Topic::Pulsar(topic.parse().unwrap())))
                .collect::<Vec<_>>()
        };
        assert_eq!(matched("orders"), ["orders"]);
        assert_eq!(matched("orders|x"), ["orders", "x"]);
        assert_eq!(matched("^persistent://public/default/orders.*$"), ["orders", "orders-eu"]);
        assert_eq!(matched("[^/]+"), ["orders", "orders-eu", "old-orders", "x"]);
        assert_eq!(matched("a/b/.*"), ["a/b/orders"]);
        for wrong in ["orders(", "a)(b", "public/.*/orders", "persistent://.*", "*"] {
            assert!(Pattern::in_namespace(wrong).is_err(), "{wrong}");
        }
    }
}
