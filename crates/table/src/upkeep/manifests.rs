//! Reads what snapshots hold, one manifest at a time.

use std::collections::{HashMap, HashSet};

use iceberg::spec::{DataFile, DataFileBuilder, ManifestFile, SchemaRef, SnapshotRef, TableMetadata};

use super::names::file_name;
use crate::manifest::{has_live_files, parse};
use crate::{Error, Table};

/// A live file, with all that it inherits from its manifest filled in.
pub(super) struct Entry {
    pub file: DataFile,
    pub snapshot: i64,
    pub sequence: i64,
    pub file_sequence: i64,
}

pub(super) struct Contents {
    pub schema: SchemaRef,
    pub entries: Vec<Entry>,
}

/// Each once, the oldest snapshot's first.
pub(super) async fn of_snapshots(table: &Table, mut snapshots: Vec<&SnapshotRef>) -> Result<Vec<ManifestFile>, Error> {
    snapshots.sort_by_key(|snapshot| snapshot.sequence_number());
    let (mut seen, mut manifests) = (HashSet::new(), Vec::new());
    for snapshot in snapshots {
        let listed = table.manifests_of(snapshot).await?;
        manifests.extend(listed.into_iter().filter(|manifest| seen.insert(manifest.manifest_path.clone())));
    }
    Ok(manifests)
}

pub(super) async fn read(table: &Table, manifest: &ManifestFile) -> Result<Contents, Error> {
    let bytes = table.catalog.files().new_input(&manifest.manifest_path)?.read().await?;
    let unreadable = |error| Error::Failed(format!("cannot read the manifest {}: {error}", manifest.manifest_path));
    let (stored, metadata) = parse(bytes).map_err(unreadable)?.into_parts();
    let (mut entries, mut next_row_id) = (Vec::new(), manifest.first_row_id);
    for entry in stored.into_iter().filter(|entry| entry.is_alive()) {
        let mut file = entry.data_file().clone();
        if let (None, Some(row_id)) = (file.first_row_id(), next_row_id) {
            next_row_id = Some(row_id.saturating_add(file.record_count()));
            file = with_first_row_id(&file, row_id as i64)?;
        }
        entries.push(Entry {
            file,
            snapshot: entry.snapshot_id().unwrap_or(manifest.added_snapshot_id),
            sequence: entry.sequence_number().unwrap_or(manifest.sequence_number),
            file_sequence: entry.file_sequence_number.unwrap_or(manifest.sequence_number),
        });
    }
    // The parsed one has stand-ins for variants.
    let schema = table.metadata().schema_by_id(metadata.schema_id).cloned().unwrap_or(metadata.schema);
    Ok(Contents { schema, entries })
}

fn with_first_row_id(file: &DataFile, row_id: i64) -> Result<DataFile, Error> {
    let mut copy = DataFileBuilder::default();
    copy.content(file.content_type()).file_path(file.file_path().to_owned()).file_format(file.file_format());
    copy.partition(file.partition().clone()).record_count(file.record_count());
    copy.file_size_in_bytes(file.file_size_in_bytes()).column_sizes(file.column_sizes().clone());
    copy.value_counts(file.value_counts().clone()).null_value_counts(file.null_value_counts().clone());
    copy.nan_value_counts(file.nan_value_counts().clone());
    copy.lower_bounds(file.lower_bounds().clone()).upper_bounds(file.upper_bounds().clone());
    copy.key_metadata(file.key_metadata().map(<[u8]>::to_vec)).split_offsets(file.split_offsets().map(<[i64]>::to_vec));
    if let Some(order) = file.sort_order_id() {
        copy.sort_order_id(order);
    }
    copy.first_row_id(Some(row_id)).build().map_err(|error| Error::Failed(error.to_string()))
}

pub(super) fn statistics_files(metadata: &TableMetadata) -> impl Iterator<Item = &str> {
    let of_partitions = metadata.partition_statistics_iter().map(|file| file.statistics_path.as_str());
    metadata.statistics_iter().map(|file| file.statistics_path.as_str()).chain(of_partitions)
}

/// Files that are to be deleted unless something turns out to need them.
#[derive(Default)]
pub(super) struct Unclaimed {
    /// By name: the order in which they came, and the path.
    files: HashMap<String, (usize, String)>,
    offered: usize,
}

impl Unclaimed {
    pub fn extend<'a>(&mut self, paths: impl IntoIterator<Item = &'a str>) {
        for path in paths {
            self.offered += 1;
            self.files.entry(file_name(path).to_owned()).or_insert((self.offered, path.to_owned()));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    pub fn claim(&mut self, path: &str) {
        self.files.remove(file_name(path));
    }

    /// Takes out all that a version refers to. `manifests` are those of its snapshots that may have any.
    pub async fn claim_for(
        &mut self,
        table: &Table,
        metadata: &TableMetadata,
        manifests: &[ManifestFile],
    ) -> Result<(), Error> {
        metadata.snapshots().for_each(|snapshot| self.claim(snapshot.manifest_list()));
        metadata.metadata_log().iter().for_each(|entry| self.claim(&entry.metadata_file));
        statistics_files(metadata).for_each(|path| self.claim(path));
        manifests.iter().for_each(|manifest| self.claim(&manifest.manifest_path));
        for manifest in manifests {
            if !self.is_empty() && has_live_files(manifest) {
                read(table, manifest).await?.entries.iter().for_each(|entry| self.claim(entry.file.file_path()));
            }
        }
        Ok(())
    }

    pub fn into_paths(self) -> Vec<String> {
        let mut files: Vec<_> = self.files.into_values().collect();
        files.sort();
        files.into_iter().map(|(_, path)| path).collect()
    }
}
