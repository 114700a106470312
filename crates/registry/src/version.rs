//! One step in a subject's history.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use chrono::{DateTime, Utc};
use frazil_compat::Format;
use frazil_schema::SchemaError;
use frazil_schema::pulsar::SchemaInfo;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::topics::BrokerSchema;
use crate::{Error, ErrorKind, Schema, Subject};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Live,
    /// Past the policy's maximum: out of the history and of checks, but still found by its id or number.
    Retired,
    /// Still found by its id.
    Deleted,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct VersionSummary {
    /// A topic's versions have the broker's numbers, which begin at 0.
    pub version: i64,
    pub id: i64,
    pub state: State,
    pub format: Option<Format>,
    /// For a topic, such as `PROTOBUF_NATIVE`.
    pub pulsar_type: Option<String>,
    #[schema(value_type = String, format = DateTime)]
    pub created: DateTime<Utc>,
    pub author: String,
    pub restored_from: Option<i64>,
}

#[derive(Debug, Clone)]
pub struct Version {
    pub subject: Subject,
    pub summary: VersionSummary,
    pub schema: Schema,
    /// Empty where it would only repeat the content's text.
    pub(crate) written: String,
    pub(crate) on_broker: Option<BrokerSchema>,
}

impl Version {
    /// As its author wrote it, with comments and layout.
    pub fn text(&self) -> &str {
        if self.written.is_empty() { &self.schema.content.text } else { &self.written }
    }

    /// For a topic's version: what the broker has.
    pub fn pulsar_schema(&self) -> Option<Result<SchemaInfo, SchemaError>> {
        self.on_broker.as_ref().map(|stored| SchemaInfo::from_rest_json(&stored.body().to_string()))
    }

    /// The message of a .proto file that a topic holds.
    pub fn root_message(&self) -> Option<String> {
        self.on_broker.as_ref()?.root_message()
    }

    pub(crate) fn properties(&self) -> BTreeMap<String, String> {
        match (&self.on_broker, &self.schema.content.metadata) {
            (Some(stored), _) => stored.properties.clone(),
            (None, metadata) => crate::Metadata::unstamped(metadata.as_ref()).unwrap_or_default().properties,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Which {
    /// The newest that is live.
    Latest,
    Number(i64),
}

impl Which {
    pub fn parse(text: &str, subject: &Subject) -> Result<Self, Error> {
        text.parse().ok().filter(|which| *which != Self::Number(0) || subject.is_topic()).ok_or_else(|| invalid(text))
    }
}

impl FromStr for Which {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match text.parse::<i32>() {
            Ok(-1) => Ok(Self::Latest),
            Ok(number @ 0..) => Ok(Self::Number(number.into())),
            _ if text.eq_ignore_ascii_case("latest") => Ok(Self::Latest),
            _ => Err(invalid(text)),
        }
    }
}

fn invalid(text: &str) -> Error {
    ErrorKind::InvalidVersion.because(format_args!(
        "The specified version '{text}' is not a valid version id. Give a version's number, or \"latest\"."
    ))
}

impl fmt::Display for Which {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Latest => out.write_str("latest"),
            Self::Number(number) => number.fmt(out),
        }
    }
}

/// A subject's versions in every state, oldest first.
#[derive(Debug, Clone, Default)]
pub(crate) struct History(pub Vec<VersionSummary>);

impl History {
    pub fn live(&self) -> impl DoubleEndedIterator<Item = &VersionSummary> {
        self.0.iter().filter(|version| version.state == State::Live)
    }

    pub fn latest(&self) -> Option<&VersionSummary> {
        self.live().next_back()
    }

    pub fn find(&self, number: i64) -> Option<&VersionSummary> {
        self.0.binary_search_by_key(&number, |version| version.version).ok().map(|index| &self.0[index])
    }

    pub fn next_number(&self) -> i64 {
        self.0.last().map_or(1, |last| last.version + 1)
    }

    pub fn has(&self, state: State) -> bool {
        self.0.iter().any(|version| version.state == state)
    }
}
