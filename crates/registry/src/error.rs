use std::fmt::Display;

use frazil_compat::Invalid;

#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: ErrorKind,
    message: String,
    /// Where a schema is wrong.
    pub invalid: Option<Box<Invalid>>,
}

/// Fine enough for the Confluent API, whose clients branch on its codes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    NoSubject,
    NoVersion,
    NoSchema,
    NoConfig,
    NoMode,
    NoAccount,
    SubjectDeleted,
    SubjectNotDeleted,
    VersionDeleted,
    VersionNotDeleted,
    Incompatible,
    /// Someone else has changed the subject since the caller looked at it.
    Outdated,
    InvalidSchema,
    InvalidVersion,
    InvalidLevel,
    InvalidMode,
    InvalidSubject,
    InvalidRules,
    /// Any other value that is wrong as it stands.
    InvalidValue,
    NotPermitted,
    Referenced,
    IdMismatch,
    TooLarge,
    ContextNotEmpty,
    /// The database or the broker is out for now.
    Unavailable,
    Failed,
}

impl ErrorKind {
    pub fn because(self, message: impl Display) -> Error {
        Error { kind: self, message: message.to_string(), invalid: None }
    }

    /// Whether the caller did nothing wrong.
    pub fn is_ours(self) -> bool {
        matches!(self, Self::Unavailable | Self::Failed)
    }
}

// Confluent's clients match on the first words of these.
impl Error {
    pub(crate) fn no_subject(subject: impl Display) -> Self {
        ErrorKind::NoSubject.because(format_args!("Subject '{subject}' not found."))
    }

    pub(crate) fn no_version(subject: impl Display, version: impl Display) -> Self {
        ErrorKind::NoVersion.because(format_args!("Version {version} not found in '{subject}'."))
    }

    pub(crate) fn no_schema(name: impl Display) -> Self {
        ErrorKind::NoSchema.because(format_args!("Schema {name} not found."))
    }
}

impl From<Invalid> for Error {
    fn from(invalid: Invalid) -> Self {
        let error = ErrorKind::InvalidSchema.because(format_args!("Invalid schema: {invalid}"));
        Self { invalid: Some(invalid.into()), ..error }
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(error: tokio::task::JoinError) -> Self {
        ErrorKind::Failed.because(format_args!("a fault in Frazil itself: {error}"))
    }
}
