//! A schema as its author wrote it, and why one may be of no use.

use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Avro,
    Protobuf,
    Json,
}

impl Format {
    pub const ALL: [Self; 3] = [Self::Avro, Self::Protobuf, Self::Json];

    pub fn extension(self) -> &'static str {
        match self {
            Self::Avro => "avsc",
            Self::Protobuf => "proto",
            Self::Json => "json",
        }
    }

    pub fn of_file(name: &str) -> Result<Self, Invalid> {
        let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
        Self::ALL.into_iter().find(|format| format.extension().eq_ignore_ascii_case(extension)).ok_or_else(|| {
            Invalid::new("a schema file ends in .avsc (Avro), .proto (Protobuf) or .json (JSON Schema)").in_file(name)
        })
    }
}

impl fmt::Display for Format {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Avro => "Avro",
            Self::Protobuf => "Protobuf",
            Self::Json => "JSON Schema",
        })
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Source {
    pub format: Format,
    /// Protobuf may also be one file's descriptor, in base64.
    pub text: String,
    /// Those of imports too, in any order. Some may be unused.
    pub imports: Vec<Import>,
}

/// Another schema that a schema uses.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
pub struct Import {
    /// An Avro type's full name, a Protobuf import's path, or the target of a `$ref`.
    pub name: String,
    pub text: String,
}

impl Source {
    pub fn new(format: Format, text: impl Into<String>) -> Self {
        Self { format, text: text.into(), imports: Vec::new() }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scrutiny {
    /// Someone offers it now: its names, defaults and keywords must be right.
    New,
    /// A broker or another registry has taken it, and messages may depend on it.
    Stored,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema, thiserror::Error)]
pub struct Invalid {
    pub reason: String,
    /// The import that is at fault, or the schema's own file where that has a name.
    pub file: Option<String>,
    /// From 1.
    pub line: Option<usize>,
    /// In characters, from 1.
    pub column: Option<usize>,
    /// The name of an import that was not given.
    pub missing: Option<String>,
}

impl Invalid {
    pub fn new(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), file: None, line: None, column: None, missing: None }
    }

    pub fn at(self, line: usize, column: usize) -> Self {
        Self { line: Some(line), column: Some(column), ..self }
    }

    /// Unless it names one already.
    pub fn in_file(self, file: &str) -> Self {
        Self { file: self.file.or_else(|| Some(file.to_owned())), ..self }
    }

    pub fn lacking(self, import: &str) -> Self {
        Self { missing: Some(import.to_owned()), ..self }
    }
}

impl fmt::Display for Invalid {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let position = self.line.zip(self.column).map(|(line, column)| format!("line {line}, column {column}"));
        match (&self.file, position) {
            (Some(file), Some(position)) => write!(out, "{file}, {position}: {}", self.reason),
            (Some(file), None) => write!(out, "{file}: {}", self.reason),
            (None, Some(position)) => write!(out, "{position}: {}", self.reason),
            (None, None) => out.write_str(&self.reason),
        }
    }
}
