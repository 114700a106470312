//! Why one message could not be decoded.

use std::fmt::{self, Write};

use frazil_schema::MAX_NESTING;

pub(crate) type Decoded<T = ()> = Result<T, Fault>;

/// Boxed, so that results on the hot path stay small.
#[derive(Debug, Clone)]
pub struct Fault(Box<Detail>);

#[derive(Debug, Clone)]
struct Detail {
    kind: FaultKind,
    message: String,
    /// Innermost first.
    path: Vec<Step>,
}

#[derive(Debug, Clone)]
enum Step {
    Field(String),
    Item(usize),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FaultKind {
    /// The message ends early, or a length points past its end.
    Truncated,
    TrailingBytes,
    InvalidUtf8,
    /// The bytes are not in the format at all.
    Malformed,
    WrongType,
    /// The type is right, but the value cannot be stored exactly.
    InvalidValue,
    MissingField,
    /// A field or a map's key is given twice.
    Duplicate,
    Limit,
}

impl FaultKind {
    /// The name in the dead-letter table. These are stored, so they never change.
    pub fn name(self) -> &'static str {
        match self {
            FaultKind::Truncated => "truncated",
            FaultKind::TrailingBytes => "trailing_bytes",
            FaultKind::InvalidUtf8 => "invalid_utf8",
            FaultKind::Malformed => "malformed",
            FaultKind::WrongType => "wrong_type",
            FaultKind::InvalidValue => "invalid_value",
            FaultKind::MissingField => "missing_field",
            FaultKind::Duplicate => "duplicate",
            FaultKind::Limit => "limit",
        }
    }

    #[cold]
    pub fn because(self, message: impl fmt::Display) -> Fault {
        Fault(Box::new(Detail { kind: self, message: message.to_string(), path: Vec::new() }))
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.path().as_str() {
            "" => out.write_str(self.message()),
            path => write!(out, "{path}: {}", self.message()),
        }
    }
}

impl std::error::Error for Fault {}

impl Fault {
    pub fn kind(&self) -> FaultKind {
        self.0.kind
    }

    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// Such as `items[2].sku`. Empty when the message as a whole is at fault.
    pub fn path(&self) -> String {
        let mut path = String::new();
        for step in self.0.path.iter().rev() {
            let _ = match step {
                Step::Field(name) if path.is_empty() => write!(path, "{name}"),
                Step::Field(name) => write!(path, ".{name}"),
                Step::Item(index) => write!(path, "[{index}]"),
            };
        }
        path
    }

    #[cold]
    pub fn in_field(mut self, name: &str) -> Self {
        self.0.path.push(Step::Field(name.to_owned()));
        self
    }

    #[cold]
    pub fn in_item(mut self, index: usize) -> Self {
        self.0.path.push(Step::Item(index));
        self
    }
}

/// The depth of a value inside one at `depth`.
#[inline]
pub(crate) fn deeper(depth: usize) -> Decoded<usize> {
    if depth >= MAX_NESTING {
        return Err(
            FaultKind::Limit.because(format_args!("the value nests deeper than the limit of {MAX_NESTING} levels"))
        );
    }
    Ok(depth + 1)
}

/// Ends a short cut. Nobody sees it: the long way is taken next.
#[cold]
pub(crate) fn no_short_cut() -> Fault {
    FaultKind::WrongType.because("")
}

#[cold]
pub(crate) fn is_not(text: &str, expected: &str) -> Fault {
    FaultKind::InvalidValue.because(format_args!("{} is not {expected}", excerpt(text.as_bytes())))
}

/// A sender's text for an error message: quoted, escaped and cut short.
pub fn excerpt(text: &[u8]) -> String {
    const SHOWN: usize = 48;
    let shown = String::from_utf8_lossy(&text[..text.len().min(SHOWN)]);
    format!("{shown:?}{}", if text.len() > SHOWN { "..." } else { "" })
}
