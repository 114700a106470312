//! The names of subjects, and of what settings apply to.

use std::fmt;
use std::str::FromStr;

use frazil_pulsar::raw::TopicName;

use crate::{Error, ErrorKind, Role};

pub(crate) const DEFAULT_CONTEXT: &str = ".";
pub(crate) const TOPIC_PREFIX: &str = "persistent://";
const GLOBAL_CONTEXT: &str = ".__GLOBAL";
/// PostgreSQL cannot index much more.
const MAX_NAME_BYTES: usize = 1024;

/// A Pulsar topic's full name, or a Confluent subject in its context.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Subject {
    context: String,
    name: String,
}

impl Subject {
    pub fn context(&self) -> &str {
        &self.context
    }

    /// Without its context.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn is_topic(&self) -> bool {
        self.name.starts_with(TOPIC_PREFIX)
    }

    pub fn topic(&self) -> Option<TopicName> {
        self.name.parse().ok().filter(|_| self.is_topic())
    }

    /// A name that this subject's schema or settings give, which is in the same context unless it has its own.
    pub fn beside(&self, name: &str) -> Result<Self, Error> {
        if name.starts_with(":.") || name.starts_with(TOPIC_PREFIX) {
            return name.parse();
        }
        format!(":{}:{name}", self.context).parse()
    }
}

impl FromStr for Subject {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let invalid = |why: &dyn fmt::Display| {
            let shown: String = text.chars().take(100).collect();
            ErrorKind::InvalidSubject.because(format_args!("The specified subject {shown:?} is not valid: {why}."))
        };
        let (context, name) = split_context(text);
        if text.len() > MAX_NAME_BYTES {
            return Err(invalid(&format_args!("it is longer than the limit of {MAX_NAME_BYTES} bytes")));
        } else if text.contains(char::is_control) {
            return Err(invalid(&"it has a control character"));
        } else if name.is_empty() {
            return Err(invalid(&"it has no name"));
        } else if ["__GLOBAL", "__EMPTY", ".", ".."].contains(&name) || context == GLOBAL_CONTEXT {
            return Err(invalid(&"that name is reserved"));
        } else if name.starts_with(":.") {
            return Err(invalid(&"it names two contexts"));
        }
        if name.starts_with("persistent:") && !name.starts_with(TOPIC_PREFIX) {
            return Err(invalid(&"a Pulsar topic is written persistent://tenant/namespace/topic"));
        } else if name.starts_with(TOPIC_PREFIX) || name.starts_with("non-persistent://") {
            let topic = name.parse::<TopicName>().map_err(|error| invalid(&error))?;
            if topic.partition().is_some() {
                return Err(invalid(&format_args!("partitions share the schema of {}", topic.with_partition(None))));
            } else if context != DEFAULT_CONTEXT {
                return Err(invalid(&"a Pulsar topic is in no context"));
            }
        }
        Ok(Self { context: context.to_owned(), name: name.to_owned() })
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.context.as_str() {
            DEFAULT_CONTEXT => out.write_str(&self.name),
            context => write!(out, ":{context}:{}", self.name),
        }
    }
}

/// `:.prod:orders` is `orders` in `.prod`.
pub(crate) fn split_context(text: &str) -> (&str, &str) {
    match text.strip_prefix(':').filter(|rest| rest.starts_with('.')) {
        Some(rest) => rest.split_once(':').unwrap_or((rest, "")),
        None => (DEFAULT_CONTEXT, text),
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Scope {
    Subject(Subject),
    Context(String),
    /// Every context.
    Global,
    /// Every Pulsar topic.
    Topics,
}

impl Scope {
    /// The Confluent subjects that name no context.
    pub fn default_context() -> Self {
        Self::Context(DEFAULT_CONTEXT.to_owned())
    }

    /// A subject's policy is its writers'; defaults are the admins'.
    pub fn role_to_change(&self) -> Role {
        if matches!(self, Self::Subject(_)) { Role::Write } else { Role::Admin }
    }

    /// Itself, and then those that it inherits from.
    pub(crate) fn lineage(&self) -> Vec<Self> {
        let parent = |scope: &Self| match scope {
            Self::Subject(subject) if subject.is_topic() => Some(Self::Topics),
            Self::Subject(subject) => Some(Self::Context(subject.context.clone())),
            Self::Context(_) => Some(Self::Global),
            Self::Global | Self::Topics => None,
        };
        std::iter::successors(Some(self.clone()), parent).collect()
    }

    pub(crate) fn is_of_topics(&self) -> bool {
        self.lineage().contains(&Self::Topics)
    }
}

impl From<&Subject> for Scope {
    fn from(subject: &Subject) -> Self {
        Self::Subject(subject.clone())
    }
}

impl FromStr for Scope {
    type Err = Error;

    /// As the Confluent API names it.
    fn from_str(text: &str) -> Result<Self, Error> {
        match split_context(text) {
            (GLOBAL_CONTEXT, "") => Ok(Self::Global),
            (context, "") => Ok(Self::Context(format!(":{context}:any").parse::<Subject>()?.context)),
            _ => text.parse().map(Self::Subject),
        }
    }
}

/// This is also its key in the store.
impl fmt::Display for Scope {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Subject(subject) => subject.fmt(out),
            Self::Context(context) => write!(out, ":{context}:"),
            Self::Global => write!(out, ":{GLOBAL_CONTEXT}:"),
            Self::Topics => out.write_str(TOPIC_PREFIX),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_subject_has_one_spelling() {
        for (text, context, shown) in [
            ("a/b c:d.proto", ".", "a/b c:d.proto"),
            (":.:orders", ".", "orders"),
            (":.prod:a:b", ".prod", ":.prod:a:b"),
            (":odd", ".", ":odd"),
            ("persistent://a/b/c", ".", "persistent://a/b/c"),
        ] {
            let subject: Subject = text.parse().unwrap();
            assert_eq!((subject.context(), subject.to_string().as_str()), (context, shown));
        }
    }

    #[test]
    fn no_subject_has_the_key_of_another_scope() {
        let long = "x".repeat(1025);
        let scopes = [Scope::default_context(), Scope::Global, Scope::Topics].map(|scope| scope.to_string());
        let others = [
            "",
            "a\0",
            "__GLOBAL",
            "persistent:/a/b/c",
            ":.::.prod:",
            "persistent://a/b/c-partition-0",
            ":.x:persistent://a/b/c",
        ];
        for text in scopes.iter().map(String::as_str).chain(others).chain([long.as_str()]) {
            assert_eq!(text.parse::<Subject>().unwrap_err().kind, ErrorKind::InvalidSubject, "{text}");
        }
    }
}
