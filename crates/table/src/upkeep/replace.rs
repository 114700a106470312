//! The commit that swaps small files and manifests for merged ones, and changes no row.

use std::collections::HashSet;

use iceberg::spec::{DataFile, ManifestContentType, ManifestFile, PartitionSpecRef, SchemaRef, StructType};

use super::choice::{Growth, group, pack, worth_merging};
use super::compact::SmallFile;
use super::names::metadata_name;
use super::{MAX_ATTEMPTS, Subject, manifests};
use crate::commit::{Attempt, AttemptError, Attempted, Replacement};
use crate::manifest::ManifestWriter;
use crate::{Error, Table};

/// The snapshot that a replacement starts from.
pub(super) struct Survey {
    pub sweep: u64,
    data: Vec<Surveyed>,
    deletes: Vec<ManifestFile>,
}

struct Surveyed {
    manifest: ManifestFile,
    spec: PartitionSpecRef,
    /// The table's, unless the spec's columns have been widened or dropped since.
    schema: SchemaRef,
    partition_type: StructType,
}

pub(super) struct Compacted {
    pub file: DataFile,
    pub sequence: i64,
    pub parts: Vec<SmallFile>,
}

impl Survey {
    pub fn new(sweep: u64, deletes: Vec<ManifestFile>) -> Self {
        Self { sweep, data: Vec::new(), deletes }
    }

    pub fn add(&mut self, table: &Table, manifest: ManifestFile, written_with: SchemaRef) -> Result<(), Error> {
        let (spec, current) =
            (table.spec_by_id(manifest.partition_spec_id)?.clone(), table.metadata().current_schema());
        let partition_type = spec.partition_type(&written_with)?;
        let is_unchanged = spec.partition_type(current).is_ok_and(|now| now == partition_type);
        let schema = if is_unchanged { current.clone() } else { written_with };
        self.data.push(Surveyed { manifest, spec, schema, partition_type });
        Ok(())
    }

    pub fn manifest(&self, index: usize) -> &ManifestFile {
        &self.data[index].manifest
    }

    /// Others may have appended since, but not touched what is to be replaced, nor added deletes, which might name it.
    fn still_holds(&self, replacement: &Replacement, current: &[ManifestFile]) -> bool {
        let is_replaced = |manifest: &&ManifestFile| replacement.replaced.contains(&manifest.manifest_path);
        let is_new_delete = |manifest: &ManifestFile| {
            manifest.content == ManifestContentType::Deletes
                && self.deletes.iter().all(|known| known.manifest_path != manifest.manifest_path)
        };
        current.iter().filter(is_replaced).count() == replacement.replaced.len() && !current.iter().any(is_new_delete)
    }
}

impl Subject<'_> {
    /// The places in the survey of the manifests that are to become one, for each new manifest.
    pub(super) fn choose_manifests(&self, survey: &Survey, removed: &[&SmallFile]) -> Vec<Vec<usize>> {
        let touched: HashSet<_> = removed.iter().map(|file| file.manifest).collect();
        let mut kinds = Vec::new();
        for (index, surveyed) in survey.data.iter().enumerate() {
            group(&mut kinds, (surveyed.spec.spec_id(), &surveyed.partition_type), index);
        }
        let bytes = |index: &usize| survey.manifest(*index).manifest_length.unsigned_abs();
        let files = |index: &usize| {
            let ManifestFile { added_files_count, existing_files_count, .. } = survey.manifest(*index);
            u64::from(added_files_count.unwrap_or(0)) + u64::from(existing_files_count.unwrap_or(0))
        };
        let growth = if self.upkeep.is_thorough { Growth::ANY } else { Growth::BUSY };
        let merges = self.policy.merges_manifests && survey.data.len() >= self.policy.min_manifests;
        let limit = if self.policy.merges_manifests { self.policy.manifest_bytes } else { 0 };
        let mut bins = Vec::new();
        for (_, indexes) in kinds {
            let (mut chosen, mut others): (Vec<_>, Vec<_>) = indexes.into_iter().partition(|at| touched.contains(at));
            others.retain(|index| merges && bytes(index) < limit / 2);
            chosen.extend(worth_merging(others, growth, files));
            chosen.sort_by_key(|index| survey.manifest(*index).min_sequence_number);
            bins.extend(pack(chosen, limit, bytes));
        }
        bins.retain(|bin| bin.len() > 1 || bin.iter().any(|index| touched.contains(index)));
        bins
    }

    /// Afterwards `made` holds the files that are sure not to be in the table.
    pub(super) async fn replace(
        &mut self,
        survey: &Survey,
        compacted: &[Compacted],
        made: &mut Vec<String>,
    ) -> Result<(), Error> {
        let snapshot = Attempt::new(&self.table, &[]).head.snapshot;
        let replacement = self.write_manifests(survey, compacted, snapshot, made).await?;
        if replacement.replaced.is_empty() {
            return Ok(());
        }
        let version = self.table.metadata().format_version();
        for _ in 0..MAX_ATTEMPTS {
            let _turn = self.upkeep.turn.lock().await;
            self.refresh().await?;
            if self.sweep_number() != survey.sweep
                || self.table.metadata().format_version() != version
                || !survey.still_holds(&replacement, &self.table.live_manifests().await?)
            {
                let name = self.table.name();
                return Err(Error::Failed(format!("another writer changed the files of {name} during compaction")));
            }
            let mut attempt = Attempt::new(&self.table, &[]);
            (attempt.head.snapshot, attempt.replacement) = (snapshot, Some(replacement.clone()));
            let attempted = attempt.run(&mut self.table).await;
            if matches!(attempted, Ok(Attempted::Landed) | Err(AttemptError::InDoubt(_))) {
                made.clear();
            }
            if attempted? == Attempted::Landed {
                self.report.merged_manifests += replacement.replaced.len();
                self.report.compacted_files += compacted.iter().map(|new| new.parts.len()).sum::<usize>();
                self.report.written_files += compacted.len();
                return Ok(());
            }
        }
        Err(self.too_busy())
    }

    /// They serve for every attempt, so that one takes no longer than any other writer's.
    async fn write_manifests(
        &self,
        survey: &Survey,
        compacted: &[Compacted],
        snapshot: i64,
        made: &mut Vec<String>,
    ) -> Result<Replacement, Error> {
        let parts: Vec<_> = compacted.iter().flat_map(|new| &new.parts).collect();
        let removed: HashSet<_> = parts.iter().map(|file| file.path.as_str()).collect();
        let mut replacement = Replacement::default();
        for bin in self.choose_manifests(survey, &parts) {
            // Removals go into a manifest of their own, which the next snapshot drops.
            let (mut live, mut gone) = (Vec::new(), Vec::new());
            for index in &bin {
                replacement.replaced.insert(survey.manifest(*index).manifest_path.clone());
                for entry in manifests::read(&self.table, survey.manifest(*index)).await?.entries {
                    if removed.contains(entry.file.file_path()) { &mut gone } else { &mut live }.push(entry);
                }
            }
            let added: Vec<_> = compacted.iter().filter(|new| bin.contains(&new.parts[0].manifest)).collect();
            let like = &survey.data[bin[0]];
            if !live.is_empty() || !added.is_empty() {
                let mut writer = self.manifest_writer(like, snapshot, made)?;
                for entry in live {
                    writer.add_existing_file(entry.file, entry.snapshot, entry.sequence, Some(entry.file_sequence))?;
                }
                for new in added {
                    replacement.added.add(&new.file);
                    writer.add_file(new.file.clone(), new.sequence)?;
                }
                replacement.manifests.push(writer.write_manifest_file().await?);
            }
            if !gone.is_empty() {
                let mut writer = self.manifest_writer(like, snapshot, made)?;
                for entry in gone {
                    replacement.removed.add(&entry.file);
                    writer.add_delete_file(entry.file, entry.sequence, Some(entry.file_sequence))?;
                }
                replacement.manifests.push(writer.write_manifest_file().await?);
            }
        }
        Ok(replacement)
    }

    fn manifest_writer(&self, like: &Surveyed, snapshot: i64, made: &mut Vec<String>) -> Result<ManifestWriter, Error> {
        let metadata = self.table.metadata();
        let path = format!("{}/{}", metadata.metadata_location()?, metadata_name(metadata.uuid()));
        let output = self.table.catalog.files().new_output(&path)?;
        made.push(path);
        ManifestWriter::new(output, snapshot, like.schema.clone(), &like.spec, metadata.format_version())
    }
}
