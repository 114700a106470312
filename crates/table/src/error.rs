use std::error::Error as _;
use std::io;

/// Classified by what happens next.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    /// The catalog or the storage is out for now. Try again.
    #[error("{0}")]
    Unavailable(String),
    /// The storage has no room. Trying again helps once someone has made some.
    #[error("{0}")]
    Full(String),
    #[error("{0}")]
    Failed(String),
    /// Going on could lose or double rows, and a restart will not change that.
    #[error("{0}")]
    Stopped(String),
}

impl Error {
    pub(crate) fn from_outage(doing: &str, cause: impl std::fmt::Display) -> Self {
        Self::Unavailable(explained(doing, cause))
    }

    /// `doing` is what failed, such as "cannot write /lake/x".
    pub(crate) fn from_io(doing: &str, error: &io::Error) -> Self {
        use io::ErrorKind::*;
        let message = explained(doing, error);
        match error.kind() {
            StorageFull | QuotaExceeded | FileTooLarge => Self::Full(message),
            NotFound | PermissionDenied | ReadOnlyFilesystem | NotADirectory | IsADirectory | AlreadyExists
            | InvalidInput | InvalidFilename => Self::Failed(message),
            _ => Self::Unavailable(message),
        }
    }
}

fn explained(doing: &str, cause: impl std::fmt::Display) -> String {
    let text = cause.to_string();
    format!("{doing}: {}", text.split(" (os error").next().unwrap_or(&text).to_lowercase())
}

impl From<iceberg::Error> for Error {
    fn from(error: iceberg::Error) -> Self {
        // Our storage passes its errors through the library whole.
        let mut causes = std::iter::successors(error.source(), |cause| (*cause).source());
        match causes.find_map(|cause| cause.downcast_ref::<Self>()) {
            Some(ours) => ours.clone(),
            None if error.retryable() => Self::Unavailable(error.to_string()),
            None => Self::Failed(error.to_string()),
        }
    }
}

impl From<Error> for iceberg::Error {
    fn from(error: Error) -> Self {
        iceberg::Error::new(iceberg::ErrorKind::Unexpected, "storage").with_source(error)
    }
}

impl From<parquet::errors::ParquetError> for Error {
    fn from(error: parquet::errors::ParquetError) -> Self {
        match error {
            parquet::errors::ParquetError::External(cause) => match cause.downcast::<iceberg::Error>() {
                Ok(cause) => (*cause).into(),
                Err(cause) => Self::Failed(cause.to_string()),
            },
            other => Self::Failed(other.to_string()),
        }
    }
}
