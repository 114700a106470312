//! The eight compatibility modes.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case", try_from = "String")]
pub enum Mode {
    Backward,
    Forward,
    Full,
    BackwardTransitive,
    ForwardTransitive,
    FullTransitive,
    AlwaysCompatible,
    AlwaysIncompatible,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    /// The new schema reads what the old one wrote.
    Backward,
    /// The old schema reads what the new one writes.
    Forward,
}

impl Mode {
    pub const ALL: [Self; 8] = [
        Self::Backward,
        Self::Forward,
        Self::Full,
        Self::BackwardTransitive,
        Self::ForwardTransitive,
        Self::FullTransitive,
        Self::AlwaysCompatible,
        Self::AlwaysIncompatible,
    ];

    pub fn directions(self) -> &'static [Direction] {
        match self.against_latest() {
            Self::Backward => &[Direction::Backward],
            Self::Forward => &[Direction::Forward],
            Self::Full => &[Direction::Backward, Direction::Forward],
            _ => &[],
        }
    }

    pub fn is_transitive(self) -> bool {
        self != self.against_latest()
    }

    /// The same test, of the latest version alone.
    pub fn against_latest(self) -> Self {
        match self {
            Self::BackwardTransitive => Self::Backward,
            Self::ForwardTransitive => Self::Forward,
            Self::FullTransitive => Self::Full,
            other => other,
        }
    }

    /// For people, such as `Backward transitive`.
    pub fn title(self) -> &'static str {
        match self {
            Self::Backward => "Backward",
            Self::Forward => "Forward",
            Self::Full => "Full",
            Self::BackwardTransitive => "Backward transitive",
            Self::ForwardTransitive => "Forward transitive",
            Self::FullTransitive => "Full transitive",
            Self::AlwaysCompatible => "Always compatible",
            Self::AlwaysIncompatible => "Always incompatible",
        }
    }

    /// As Pulsar spells it, such as `BACKWARD_TRANSITIVE`.
    pub fn strategy(self) -> String {
        self.title().replace(' ', "_").to_uppercase()
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.title().replace(' ', "-").to_lowercase())
    }
}

impl FromStr for Mode {
    type Err = String;

    /// In any case, with `-`, `_` or a space. Confluent's `NONE` is always compatible.
    fn from_str(text: &str) -> Result<Self, String> {
        let name = text.trim().replace(['_', ' '], "-").to_lowercase();
        let name = if name == "none" { "always-compatible" } else { &name };
        Self::ALL.into_iter().find(|mode| mode.to_string() == name).ok_or_else(|| {
            format!("there is no mode {text:?}; the modes are {}", Self::ALL.map(|mode| mode.to_string()).join(", "))
        })
    }
}

impl TryFrom<String> for Mode {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl Direction {
    pub(crate) fn reader_and_writer<T>(self, old: T, new: T) -> (T, T) {
        if self == Self::Backward { (new, old) } else { (old, new) }
    }

    pub(crate) fn old_and_new<T>(self, reader: T, writer: T) -> (T, T) {
        if self == Self::Backward { (writer, reader) } else { (reader, writer) }
    }

    /// What a finding calls the reader and the writer.
    pub(crate) fn schemas(self) -> (&'static str, &'static str) {
        self.reader_and_writer("the old schema", "the new schema")
    }
}

impl fmt::Display for Direction {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(if *self == Self::Backward { "backward" } else { "forward" })
    }
}
