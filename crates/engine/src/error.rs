use std::fmt::Display;

#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: ErrorKind,
    message: String,
}

/// What happens next.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    /// The command or the job file is wrong.
    Usage,
    /// The broker, registry, catalog or storage is out for now. Retried.
    Unavailable,
    /// The storage has no room. An endless job waits for some; a bounded one fails.
    Full,
    Failed,
    /// A restart will not cure it.
    Stopped,
}

impl ErrorKind {
    pub fn because(self, message: impl Display) -> Error {
        Error { kind: self, message: message.to_string() }
    }
}

impl From<frazil_table::Error> for Error {
    fn from(error: frazil_table::Error) -> Self {
        let kind = match error {
            frazil_table::Error::Unavailable(_) => ErrorKind::Unavailable,
            frazil_table::Error::Full(_) => ErrorKind::Full,
            frazil_table::Error::Failed(_) => ErrorKind::Failed,
            frazil_table::Error::Stopped(_) => ErrorKind::Stopped,
        };
        kind.because(error)
    }
}

impl From<frazil_pulsar::raw::Error> for Error {
    fn from(error: frazil_pulsar::raw::Error) -> Self {
        if error.is_passing() { ErrorKind::Unavailable } else { ErrorKind::Failed }.because(error)
    }
}

impl From<frazil_pulsar::Error> for Error {
    fn from(error: frazil_pulsar::Error) -> Self {
        if error.kind() == frazil_pulsar::ErrorKind::Invalid { ErrorKind::Usage } else { ErrorKind::Failed }
            .because(error)
    }
}

impl From<frazil_kafka::Error> for Error {
    fn from(error: frazil_kafka::Error) -> Self {
        let kind = match error.kind {
            frazil_kafka::ErrorKind::Invalid => ErrorKind::Usage,
            frazil_kafka::ErrorKind::Unavailable => ErrorKind::Unavailable,
            frazil_kafka::ErrorKind::Login | frazil_kafka::ErrorKind::Failed => ErrorKind::Failed,
        };
        kind.because(error)
    }
}

impl From<frazil_confluent::Error> for Error {
    fn from(error: frazil_confluent::Error) -> Self {
        match error.kind() {
            frazil_confluent::ErrorKind::Invalid => ErrorKind::Usage,
            frazil_confluent::ErrorKind::Unavailable => ErrorKind::Unavailable,
            _ => ErrorKind::Failed,
        }
        .because(error)
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(error: tokio::task::JoinError) -> Self {
        ErrorKind::Failed.because(format_args!("a fault in Frazil itself: {error}"))
    }
}
