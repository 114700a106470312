//! What a check finds.

use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Direction, Mode};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Report {
    pub compatible: bool,
    pub mode: Mode,
    pub problems: Vec<Finding>,
    /// Changes that pass, but alter what a record means.
    pub warnings: Vec<Finding>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Finding {
    /// The path of a node in the field tree. Empty for the schema as a whole.
    pub field: String,
    /// The earlier schema: `version 3`, or a file's name.
    pub against: String,
    /// None where the finding does not depend on who reads.
    pub direction: Option<Direction>,
    /// A stable name for the rule, such as `missing-default`.
    pub kind: String,
    pub reason: String,
    pub fix: Option<String>,
    pub example: Option<Example>,
}

/// A record that the writer's schema allows, and that was really run through the reader.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Example {
    /// As JSON.
    #[schema(value_type = Value)]
    pub record: serde_json::Value,
    /// As it is sent, in hexadecimal. None for JSON.
    pub bytes: Option<String>,
    /// The reader's error, or what it made of the record.
    pub outcome: String,
}

impl Report {
    /// Of problems, and of warnings. More would bury the first ones.
    pub const MAX_FINDINGS: usize = 20;

    pub fn passed(mode: Mode) -> Self {
        Self { compatible: true, mode, problems: Vec::new(), warnings: Vec::new() }
    }
}

impl Example {
    pub(crate) fn binary(record: serde_json::Value, bytes: &[u8], outcome: String) -> Self {
        Self { record, bytes: Some(bytes.iter().map(|byte| format!("{byte:02x}")).collect()), outcome }
    }
}

impl Finding {
    /// The check fills in the version and the direction.
    pub fn new(kind: &str, field: impl Into<String>, reason: impl Into<String>) -> Self {
        let (kind, field, reason) = (kind.to_owned(), field.into(), reason.into());
        Self { field, against: String::new(), direction: None, kind, reason, fix: None, example: None }
    }

    pub fn fixed_by(self, fix: impl Into<String>) -> Self {
        Self { fix: Some(fix.into()), ..self }
    }

    /// Such as `total: backward, against version 3`.
    pub fn heading(&self) -> String {
        let field = if self.field.is_empty() { "the schema" } else { &self.field };
        match self.direction {
            Some(direction) => format!("{field}: {direction}, against {}", self.against),
            None => format!("{field}: against {}", self.against),
        }
    }
}

/// On one line.
impl fmt::Display for Finding {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}: {}.", self.heading(), self.reason)?;
        if let Some(example) = &self.example {
            write!(out, " Record: {} ({}).", example.record, example.outcome)?;
        }
        self.fix.iter().try_for_each(|fix| write!(out, " Fix: {fix}."))
    }
}
