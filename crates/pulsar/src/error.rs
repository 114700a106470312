use std::fmt::Display;

use frazil_codec::Fault;
use frazil_schema::SchemaError;

use crate::raw::{self, Refusal};

/// Why a call failed.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{}{message}", field.as_ref().map_or(String::new(), |field| format!("{field}: ")))]
pub struct Error {
    kind: ErrorKind,
    message: Box<str>,
    field: Option<Box<str>>,
}

/// What kind of thing went wrong, for code that decides what to do next.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A URL, a name or a call is wrong as it stands.
    Invalid,
    /// A schema is malformed, or cannot be used for this.
    Schema,
    /// A value does not fit its schema, or a payload is not a value of it. Other messages are not affected.
    Value,
    /// The topic's compatibility rules refuse the schema.
    IncompatibleSchema,
    /// The topic does not exist, and the broker does not create it.
    NotFound,
    /// The subscription has an exclusive consumer or is of another type, or the producer's name is in use.
    Busy,
    /// Credentials or a certificate are not accepted, or the broker refuses for lack of permission or by a policy.
    Denied,
    /// The broker cannot be reached or cannot serve now. Trying again may help.
    Unavailable,
    /// A message was not confirmed in time. It may have been stored all the same.
    Timeout,
    /// The producer or consumer has been closed.
    Closed,
}

impl Error {
    /// What kind of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The place in a value that is at fault, such as `items[2].sku`.
    pub fn field(&self) -> Option<&str> {
        self.field.as_deref()
    }

    pub(crate) fn in_field(self, name: &str) -> Self {
        let field = self.field.map_or_else(|| name.to_owned(), |inner| format!("{name}.{inner}"));
        Self { field: Some(field.into()), ..self }
    }
}

impl ErrorKind {
    #[doc(hidden)]
    pub fn because(self, message: impl Display) -> Error {
        Error { kind: self, message: message.to_string().into(), field: None }
    }
}

impl From<SchemaError> for Error {
    fn from(error: SchemaError) -> Self {
        ErrorKind::Schema.because(error)
    }
}

#[doc(hidden)]
impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        let field = Some(fault.path().into_boxed_str()).filter(|path| !path.is_empty());
        Self { field, ..ErrorKind::Value.because(fault.message()) }
    }
}

#[doc(hidden)]
impl From<frazil_confluent::Error> for Error {
    fn from(error: frazil_confluent::Error) -> Self {
        use frazil_confluent::ErrorKind as Theirs;
        let kind = match (error.kind(), error.status()) {
            (_, Some(409)) => ErrorKind::IncompatibleSchema,
            (Theirs::Schema, _) | (_, Some(422)) => ErrorKind::Schema,
            (Theirs::Invalid | Theirs::Refused, _) => ErrorKind::Invalid,
            (Theirs::Unavailable, _) => ErrorKind::Unavailable,
            (Theirs::Denied, _) => ErrorKind::Denied,
            (Theirs::NotFound, _) => ErrorKind::NotFound,
        };
        kind.because(error)
    }
}

#[doc(hidden)]
impl From<raw::Error> for Error {
    fn from(error: raw::Error) -> Self {
        let kind = match (&error, error.refusal()) {
            (raw::Error::Invalid(_), _) => ErrorKind::Invalid,
            (_, Some(Refusal::NotFound)) => ErrorKind::NotFound,
            (_, Some(Refusal::Busy)) => ErrorKind::Busy,
            (raw::Error::Rejected(_), _) | (_, Some(Refusal::Denied)) => ErrorKind::Denied,
            (raw::Error::Refused { message, .. }, Some(Refusal::Incompatible)) => {
                // The rest is Java's exceptions, and both schemas in full, twice.
                let reason =
                    message.lines().next().unwrap_or_default().rsplit("Exception: ").next().unwrap_or_default();
                let reason: String = reason
                    .replace(
                        "Unable to read schema: ",
                        "it and the topic's cannot read each other's messages as required",
                    )
                    .chars()
                    .take(200)
                    .collect();
                return ErrorKind::IncompatibleSchema
                    .because(format_args!("the topic's compatibility rules refuse this schema: {reason}"));
            }
            _ => ErrorKind::Unavailable,
        };
        kind.because(error)
    }
}
