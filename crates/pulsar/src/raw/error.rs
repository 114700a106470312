#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    #[error("cannot reach the broker at {address}: {cause}")]
    Unreachable { address: String, cause: String },
    /// The connection broke, a request timed out, or the topic moved to another broker.
    #[error("{0}")]
    Interrupted(String),
    #[error("the broker refused: {message}")]
    Refused { refusal: Refusal, message: String },
    /// Credentials or a certificate, of either side, were not accepted; or there is no secure way to go on.
    #[error("{0}")]
    Rejected(String),
    /// The broker sent more than the receive budget had room for, and the rest was dropped.
    #[error("the broker sent more than there was memory for")]
    Overflowed,
    /// A URL or a name that is wrong as it stands.
    #[error("{0}")]
    Invalid(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Refusal {
    NotFound,
    /// An exclusive subscription has a consumer already, a subscription is in use as another type, or a producer's
    /// name is taken.
    Busy,
    /// Authentication, permission, a policy or a version. Asking again will not help.
    Denied,
    /// The topic does not take the schema.
    Incompatible,
    /// The broker is starting, stopping or overloaded.
    NotReady,
    Passing,
}

impl Error {
    pub(crate) fn from_server(code: i32, message: String) -> Self {
        let refusal = match code {
            11 => Refusal::NotFound,
            5 | 16 => Refusal::Busy,
            18 => Refusal::Incompatible,
            6 | 14 => Refusal::NotReady,
            // 12 is a missing subscription, where the broker is not allowed to make one.
            3 | 4 | 10 | 12 | 15 | 17 | 22 | 25 => Refusal::Denied,
            _ => Refusal::Passing,
        };
        Self::Refused { refusal, message }
    }

    pub fn refusal(&self) -> Option<Refusal> {
        match self {
            Self::Refused { refusal, .. } => Some(*refusal),
            _ => None,
        }
    }

    /// Whether the same call may succeed later.
    pub fn is_passing(&self) -> bool {
        !matches!(
            self,
            Self::Invalid(_)
                | Self::Rejected(_)
                | Self::Refused { refusal: Refusal::NotFound | Refusal::Denied | Refusal::Incompatible, .. }
        )
    }
}
