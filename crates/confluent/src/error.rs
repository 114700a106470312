use std::fmt;

use serde_json::Value;

/// Its text has no secret in it.
#[derive(Clone, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
    answer: Option<Box<(u16, Value)>>,
}

/// What happens next.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    /// A URL or a setting is wrong as it stands.
    Invalid,
    /// An outage: the same call may succeed later.
    Unavailable,
    /// Credentials or a certificate, of either side, were not accepted.
    Denied,
    /// A registry says that it has no such subject, version or schema. A 404 from anything else is `Refused`.
    NotFound,
    /// Any other answer that asking again will not change.
    Refused,
    /// The registry has the schema, but it cannot be used.
    Schema,
}

impl ErrorKind {
    pub fn because(self, message: impl fmt::Display) -> Error {
        Error { kind: self, message: message.to_string(), answer: None }
    }
}

impl Error {
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// HTTP's, if there was an answer.
    pub fn status(&self) -> Option<u16> {
        self.answer.as_ref().map(|answer| answer.0)
    }

    /// As the server sent it. Null if there was no answer, or it was not JSON.
    pub fn body(&self) -> &Value {
        self.answer.as_ref().map_or(&Value::Null, |answer| &answer.1)
    }

    pub(crate) fn answered(self, status: u16, body: Value) -> Self {
        Self { answer: Some(Box::new((status, body))), ..self }
    }
}

/// Without the body, which may quote the request.
impl fmt::Debug for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:?}: {}", self.kind, self.message)
    }
}
