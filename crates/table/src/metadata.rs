//! Questions about a table's metadata that the library does not answer. No I/O.

use std::collections::BTreeMap;

use iceberg::spec::{SnapshotRef, SnapshotReference, TableMetadata};
use serde::Deserialize;

use crate::Error;

/// Newest first, beginning with `tip`, as far as they have not expired.
pub(crate) fn ancestors<'a>(
    metadata: &'a TableMetadata,
    tip: Option<&'a SnapshotRef>,
) -> impl Iterator<Item = &'a SnapshotRef> {
    std::iter::successors(tip, |snapshot| metadata.snapshot_by_id(snapshot.parent_snapshot_id()?))
        .take(metadata.snapshots().len())
}

/// A table's branches and tags, which the library lists only in its JSON.
pub(crate) fn references(metadata: &TableMetadata) -> Result<BTreeMap<String, SnapshotReference>, Error> {
    #[derive(Deserialize)]
    struct Listed {
        refs: Option<BTreeMap<String, SnapshotReference>>,
    }
    let listed = serde_json::to_vec(metadata).and_then(|json| serde_json::from_slice::<Listed>(&json));
    let listed =
        listed.map_err(|error| Error::Failed(format!("cannot read the table's tags and branches: {error}")))?;
    Ok(listed.refs.unwrap_or_default())
}
