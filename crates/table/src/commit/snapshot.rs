//! One attempt at a new snapshot: its manifests, its summary, and the swap.

use std::collections::{HashMap, HashSet};
use std::time::{SystemTime, UNIX_EPOCH};

use iceberg::spec::{
    DataFile, FormatVersion, MAIN_BRANCH, ManifestContentType, ManifestFile, Operation, PartitionSpec, Schema,
    Snapshot, Summary, TableMetadataBuildResult, TableMetadataBuilder, UNASSIGNED_SEQUENCE_NUMBER,
};
use uuid::Uuid;

use super::records::Head;
use crate::catalog::Swap;
use crate::manifest::{self, ManifestWriter};
use crate::partition::{PartitionedFiles, Spec};
use crate::upkeep::{delete_old_metadata, metadata_name};
use crate::{Error, Table, version3};

/// Built against one version of a table, and able to replace only that one.
pub(crate) struct Attempt<'a> {
    pub head: Head,
    pub added: &'a [DataFile],
    /// More files to add, and the spec that all of them were written by.
    pub partitioned: Option<(&'a Spec, &'a PartitionedFiles)>,
    /// Paths of data files to take out of the table.
    pub removed: HashSet<String>,
    pub schema: Option<Schema>,
    pub properties: HashMap<String, String>,
    pub summary: HashMap<String, String>,
    pub replacement: Option<Replacement>,
    /// The metadata files made so far.
    made: Vec<String>,
}

/// Manifests, already written for this snapshot, that hold the same rows as those that they replace.
#[derive(Default, Clone)]
pub(crate) struct Replacement {
    pub replaced: HashSet<String>,
    pub manifests: Vec<ManifestFile>,
    pub added: Amounts,
    pub removed: Amounts,
}

#[derive(Debug, PartialEq, Eq)]
#[must_use]
pub(crate) enum Attempted {
    Landed,
    /// Someone else changed the table first. Nothing of this attempt is left.
    Overtaken,
}

#[derive(Debug)]
pub(crate) enum AttemptError {
    NotLanded(Error),
    /// It may have landed, or may yet. Its files are kept.
    InDoubt(Error),
}

impl From<AttemptError> for Error {
    fn from((AttemptError::NotLanded(error) | AttemptError::InDoubt(error)): AttemptError) -> Self {
        error
    }
}

/// Files, rows and bytes.
#[derive(Default, Clone, Copy)]
pub(crate) struct Amounts([u64; 3]);

impl Amounts {
    pub fn add(&mut self, file: &DataFile) {
        let [files, rows, bytes] = self.0;
        self.0 = [files + 1, rows + file.record_count(), bytes + file.file_size_in_bytes()];
    }
}

impl<'a> Attempt<'a> {
    pub fn new(table: &Table, added: &'a [DataFile]) -> Self {
        let (high, low) = Uuid::new_v4().as_u64_pair();
        let head = Head { snapshot: ((high ^ low) >> 1) as i64, sequence: table.metadata().next_sequence_number() };
        let (removed, properties, summary) = Default::default();
        Self {
            head,
            added,
            partitioned: None,
            removed,
            schema: None,
            properties,
            summary,
            replacement: None,
            made: Vec::new(),
        }
    }

    /// When it lands, `table` is at the new version.
    pub async fn run(mut self, table: &mut Table) -> Result<Attempted, AttemptError> {
        let swap =
            async { table.catalog.swap(table.name(), Some(&table.version), self.build(table).await?).await }.await;
        let failure = match swap {
            Ok(Swap::Landed(version)) => {
                let before = table.version.metadata.clone();
                table.adopt(version).map_err(AttemptError::InDoubt)?;
                delete_old_metadata(table, &before).await;
                return Ok(Attempted::Landed);
            }
            Ok(Swap::Unknown(error)) => return Err(AttemptError::InDoubt(error)),
            Ok(Swap::Refused) => None,
            Err(error) => Some(error),
        };
        for path in &self.made {
            let _ = table.catalog.files().delete(path).await;
        }
        let base = table.version.location.clone();
        match failure {
            // Another engine may have expired the snapshot that this was being built on.
            Some(Error::Failed(_)) if table.refresh().await.is_ok() && table.version.location != base => {
                Ok(Attempted::Overtaken)
            }
            Some(error) => Err(AttemptError::NotLanded(error)),
            None => Ok(Attempted::Overtaken),
        }
    }

    async fn build(&mut self, table: &Table) -> Result<TableMetadataBuildResult, Error> {
        let base = table.metadata();
        let format = version3::format_for(Some(base), self.schema.as_ref().unwrap_or(base.current_schema()));
        let builder = || base.clone().into_builder(Some(table.version.location.clone())).upgrade_format_version(format);
        let (builder, schema) = match self.schema.take() {
            Some(schema) => {
                let schema = version3::with_defaults_of(base.current_schema(), schema)?;
                let evolved = builder()?.add_current_schema(schema.clone())?.build()?;
                (builder()?.add_current_schema(schema)?, evolved.metadata.current_schema().clone())
            }
            None => (builder()?, base.current_schema().clone()),
        };

        let (mut added, mut removed) = (Amounts::default(), Amounts::default());
        let (builder, mut manifests) = self.add_files(table, builder, &schema, &mut added).await?;
        for manifest in table.live_manifests().await? {
            manifests.push(self.without_removed(table, &schema, manifest, &mut removed).await?);
        }
        if let Some(replacement) = &self.replacement {
            manifests.retain(|manifest| !replacement.replaced.contains(&manifest.manifest_path));
            manifests.splice(..0, replacement.manifests.iter().cloned());
            (added, removed) = (replacement.added, replacement.removed);
        }

        let list_path = self.new_path(table, &format!("snap-{}-", self.head.snapshot))?;
        let output = table.catalog.files().new_output(&list_path)?.writer().await?;
        let (first_row, rows) = version3::write_manifest_list(output, format, base, self.head, manifests).await?;

        // A clock that is behind another writer's must not make the table's log run backwards.
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as i64;
        let snapshot = Snapshot::builder()
            .with_snapshot_id(self.head.snapshot)
            .with_parent_snapshot_id(base.current_snapshot_id())
            .with_sequence_number(self.head.sequence)
            .with_timestamp_ms(now.max(base.last_updated_ms()))
            .with_manifest_list(list_path)
            .with_summary(self.summarize(base.current_snapshot().map(|parent| parent.summary()), added, removed))
            .with_schema_id(schema.schema_id());
        let snapshot = if format == FormatVersion::V3 {
            snapshot.with_row_range(first_row, rows).build()
        } else {
            snapshot.build()
        };
        Ok(builder.set_branch_snapshot(snapshot, MAIN_BRANCH)?.set_properties(self.properties.clone())?.build()?)
    }

    /// Writes the manifests of the new files, and gives the table their spec if it lacks it.
    async fn add_files(
        &mut self,
        table: &Table,
        mut builder: TableMetadataBuilder,
        schema: &Schema,
        added: &mut Amounts,
    ) -> Result<(TableMetadataBuilder, Vec<ManifestFile>), Error> {
        let spec = match self.partitioned.map(|(spec, _)| (spec, spec.find_in(table.metadata()))) {
            None if self.added.is_empty() => return Ok((builder, Vec::new())),
            None => table.spec_by_id(table.unpartitioned_spec_id()?)?.clone(),
            Some((_, Some(found))) => found.clone(),
            Some((new, None)) => {
                builder = builder.add_default_partition_spec(new.unbound()?)?;
                builder.clone().build()?.metadata.default_partition_spec().clone()
            }
        };
        if !self.added.is_empty() && !spec.fields().is_empty() {
            return Err(Error::Failed(format!("files without a partition cannot go into {}", table.name())));
        }
        let partitioned = self.partitioned.map(|(_, files)| files.in_groups(&spec, schema)).transpose()?;
        let mut groups: Box<dyn Iterator<Item = Result<Vec<DataFile>, Error>> + Send + '_> = match partitioned {
            Some(groups) if !spec.fields().is_empty() => Box::new(groups),
            _ => Box::new(Some(self.added.to_vec()).filter(|files| !files.is_empty()).map(Ok).into_iter()),
        };
        let mut manifests = Vec::new();
        while let Some(files) = groups.next().transpose()? {
            let mut writer = self.manifest_writer(table, schema, &spec)?;
            for file in files {
                added.add(&file);
                writer.add_file(file, UNASSIGNED_SEQUENCE_NUMBER)?;
            }
            manifests.push(writer.write_manifest_file().await?);
        }
        Ok((builder, manifests))
    }

    fn new_path(&mut self, table: &Table, prefix: &str) -> Result<String, Error> {
        let path = format!("{}/{prefix}{}", table.metadata().metadata_location()?, metadata_name(table.uuid()));
        self.made.push(path.clone());
        Ok(path)
    }

    fn manifest_writer(
        &mut self,
        table: &Table,
        schema: &Schema,
        spec: &PartitionSpec,
    ) -> Result<ManifestWriter, Error> {
        let output = table.catalog.files().new_output(self.new_path(table, "")?)?;
        ManifestWriter::new(
            output,
            self.head.snapshot,
            schema.clone().into(),
            spec,
            version3::format_for(Some(table.metadata()), schema),
        )
    }

    async fn without_removed(
        &mut self,
        table: &Table,
        schema: &Schema,
        manifest: ManifestFile,
        removed: &mut Amounts,
    ) -> Result<ManifestFile, Error> {
        if self.removed.is_empty() || manifest.content != ManifestContentType::Data {
            return Ok(manifest);
        }
        let bytes = table.catalog.files().new_input(&manifest.manifest_path)?.read().await?;
        let contents = manifest::parse(bytes)?;
        let live = || contents.entries().iter().filter(|entry| entry.is_alive());
        if !live().any(|entry| self.removed.contains(entry.file_path())) {
            return Ok(manifest);
        }
        let mut writer = self.manifest_writer(table, schema, table.spec_by_id(manifest.partition_spec_id)?)?;
        for entry in live() {
            let sequence = entry.sequence_number().unwrap_or(manifest.sequence_number);
            let file_sequence = entry.file_sequence_number.or(Some(manifest.sequence_number));
            if self.removed.contains(entry.file_path()) {
                removed.add(entry.data_file());
                writer.add_delete_file(entry.data_file().clone(), sequence, file_sequence)?;
            } else {
                let snapshot = entry.snapshot_id().unwrap_or(manifest.added_snapshot_id);
                writer.add_existing_file(entry.data_file().clone(), snapshot, sequence, file_sequence)?;
            }
        }
        writer.write_manifest_file().await
    }

    fn summarize(&self, parent: Option<&Summary>, added: Amounts, removed: Amounts) -> Summary {
        const KEYS: [[&str; 3]; 3] = [
            ["added-data-files", "deleted-data-files", "total-data-files"],
            ["added-records", "deleted-records", "total-records"],
            ["added-files-size", "removed-files-size", "total-files-size"],
        ];
        // A total that the parent lacks cannot be known, and is left out.
        let inherited =
            |key: &str| parent.map_or(Some(0), |parent| parent.additional_properties.get(key)?.parse::<u64>().ok());
        let mut figures = Vec::new();
        for (([added_key, removed_key, total_key], added), removed) in KEYS.into_iter().zip(added.0).zip(removed.0) {
            figures
                .extend([(added_key, Some(added).filter(|n| *n > 0)), (removed_key, Some(removed).filter(|n| *n > 0))]);
            figures.push((
                total_key,
                inherited(total_key).and_then(|total| total.checked_add(added)?.checked_sub(removed)),
            ));
        }
        figures.extend(
            ["total-delete-files", "total-position-deletes", "total-equality-deletes"].map(|key| (key, inherited(key))),
        );
        let mut summary = self.summary.clone();
        summary.extend(figures.into_iter().filter_map(|(key, figure)| Some((key.to_owned(), figure?.to_string()))));
        let operation = match (self.removed.is_empty(), added.0[0] == 0) {
            _ if self.replacement.is_some() => Operation::Replace,
            (true, _) => Operation::Append,
            (false, true) => Operation::Delete,
            (false, false) => Operation::Overwrite,
        };
        Summary { operation, additional_properties: summary }
    }
}
