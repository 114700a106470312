//! Places in a partition's log, for any broker.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// The place just before a message. Ordered as the log is.
///
/// Written `[log/][segment:]offset[:index]`: `12:40` or `12:40:3` on Pulsar, and `40` where there are no segments.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Position {
    /// How many times the log has been replaced under this table, with the user's leave.
    pub log: u32,
    /// Pulsar's ledger.
    pub segment: Option<i64>,
    /// Pulsar's entry, or Kafka's offset.
    pub offset: i64,
    /// Within a batch.
    pub index: u32,
}

impl Position {
    pub const BEGINNING: Self = Self { log: 0, segment: None, offset: 0, index: 0 };

    /// Appends text that sorts as the positions do, and that still parses as one.
    pub fn write_padded(self, out: &mut String) {
        let mut pad = |number: u64, width: usize, mark: &str| {
            let mut digits = itoa::Buffer::new();
            let digits = digits.format(number);
            out.extend([&"0000000000000000000"[..width.saturating_sub(digits.len())], digits, mark]);
        };
        if self.log > 0 {
            pad(self.log.into(), 3, "/");
        }
        if let Some(segment) = self.segment {
            pad(segment as u64, 19, ":");
        }
        pad(self.offset as u64, 19, if self.segment.is_some() { ":" } else { "" });
        if self.segment.is_some() {
            pad(self.index.into(), 10, "");
        }
    }
}

impl fmt::Display for Position {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.log > 0 {
            write!(out, "{}/", self.log)?;
        }
        match (self.segment, self.index) {
            (None, _) => write!(out, "{}", self.offset),
            (Some(segment), 0) => write!(out, "{segment}:{}", self.offset),
            (Some(segment), index) => write!(out, "{segment}:{}:{index}", self.offset),
        }
    }
}

impl FromStr for Position {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse = || {
            let (log, place) = text.split_once('/').unwrap_or(("0", text));
            let numbers = place.split(':').map(|number| number.parse().ok()).collect::<Option<Vec<i64>>>()?;
            let (segment, offset, index) = match numbers[..] {
                [offset] => (None, offset, 0),
                [segment, offset] => (Some(segment), offset, 0),
                [segment, offset, index] => (Some(segment), offset, index),
                _ => return None,
            };
            Some(Self { log: log.parse().ok()?, segment, offset, index: index.try_into().ok()? })
        };
        parse().ok_or_else(|| format!("{text:?} is not a position"))
    }
}

impl From<Position> for String {
    fn from(position: Position) -> Self {
        position.to_string()
    }
}

impl TryFrom<String> for Position {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

/// The end of a range, with all that a reader needs to go on from there.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cut {
    /// The first place that is not covered.
    pub at: Position,
    /// Of the last entry before the cut. It tells this log from another with the same ids.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fingerprint: Option<u32>,
    /// The broker's own count of messages at that entry, if it keeps one. On Kafka that is its offset.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub count: Option<u64>,
    /// Where messages begin whose last chunks lie after the cut, oldest first. Reading resumes at the first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unfinished: Vec<Position>,
    /// For recent producers of chunks, a hash of the name and the highest sequence id.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub chunked: Vec<(u32, u64)>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ids: Option<LogIds>,
}

/// Hashes of the ids that the broker has for a log's cluster and topic.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LogIds {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub topic: Option<u32>,
}

impl Cut {
    pub fn at(at: Position) -> Self {
        Self { at, fingerprint: None, count: None, unfinished: Vec::new(), chunked: Vec::new(), ids: None }
    }
}
