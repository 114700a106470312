//! What the SQL catalogs have in common: a row that points to each table's metadata file.

use iceberg::io::FileIO;

use super::{Swap, Version};
use crate::Error;

/// Reads the version that the row points to. `pointer` asks the database, and gives None if there is no row.
pub(super) async fn follow<F>(files: &FileIO, pointer: impl Fn() -> F) -> Result<Option<Version>, Error>
where
    F: Future<Output = Result<Option<String>, Error>>,
{
    let mut latest = pointer().await?;
    while let Some(location) = latest {
        let error = match Version::read(files, location.clone()).await {
            Ok(version) => return Ok(Some(version)),
            Err(error) => error,
        };
        // Another engine may have replaced the file and deleted it in between.
        latest = pointer().await?;
        if latest == Some(location) {
            return Err(error);
        }
    }
    Ok(None)
}

/// `has_moved` is what the database says of the statement that was to point the row at `next`.
pub(super) async fn conclude(files: &FileIO, next: Version, has_moved: Result<bool, Error>) -> Swap {
    match has_moved {
        Ok(true) => Swap::Landed(next),
        Ok(false) => {
            let _ = files.delete(&next.location).await;
            Swap::Refused
        }
        Err(error) => Swap::Unknown(error),
    }
}
