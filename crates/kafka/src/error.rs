use std::fmt::Display;

use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};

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
    Invalid,
    /// The cluster is out for now. Retried.
    Unavailable,
    /// The credentials or a certificate were refused. An outage in the middle of a handshake looks the same, so this
    /// is believed the second time.
    Login,
    /// Waiting will not cure it.
    Failed,
}

impl ErrorKind {
    pub fn because(self, message: impl Display) -> Error {
        Error { kind: self, message: message.to_string() }
    }

    pub fn of(code: Code) -> Self {
        match code {
            Code::Authentication
            | Code::SaslAuthenticationFailed
            | Code::UnsupportedSASLMechanism
            | Code::IllegalSASLState
            | Code::SSL => Self::Login,
            Code::TopicAuthorizationFailed
            | Code::GroupAuthorizationFailed
            | Code::ClusterAuthorizationFailed
            | Code::InconsistentGroupProtocol
            | Code::InvalidGroupId
            | Code::InvalidSessionTimeout
            | Code::GroupMaxSizeReached
            | Code::InvalidTopic
            | Code::InvalidArgument
            | Code::BadMessage
            | Code::BadCompression
            | Code::InvalidMessage
            | Code::InvalidRecord
            | Code::InvalidTimestamp
            | Code::MessageSizeTooLarge
            | Code::MessageBatchTooLarge
            | Code::PolicyViolation
            | Code::NotImplemented
            | Code::UnsupportedFeature
            | Code::UnsupportedVersion
            | Code::UnsupportedCompressionType
            | Code::Fatal => Self::Failed,
            _ => Self::Unavailable,
        }
    }
}

impl Error {
    /// `what` says what could not be done.
    pub fn of_code(what: impl Display, code: Code) -> Self {
        ErrorKind::of(code).because(format_args!("{what}: {code}"))
    }

    /// `what` says what could not be done.
    pub fn of(what: impl Display, error: &KafkaError) -> Self {
        match (error, error.rdkafka_error_code()) {
            // Its own text would have the value, which may be a secret.
            (KafkaError::ClientConfig(_, _, name, _), _) => {
                ErrorKind::Invalid.because(format_args!("{what}: the value of {name} is not one that it takes"))
            }
            (KafkaError::ClientCreation(why), _) => ErrorKind::Invalid.because(format_args!("{what}: {why}")),
            (_, Some(code)) => Self::of_code(what, code),
            (_, None) => ErrorKind::Failed.because(format_args!("{what}: {error}")),
        }
    }
}
