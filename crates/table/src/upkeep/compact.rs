//! Merges Frazil's own small data files, within one partition and one Parquet schema.

use std::collections::{BTreeSet, HashMap};
use std::hash::{BuildHasher, RandomState};

use iceberg::spec::{
    DataContentType, DataFile, DataFileBuilder, DataFileFormat, FormatVersion, ManifestContentType, ManifestFile,
    Struct,
};

use super::choice::{Growth, group, pack, worth_merging};
use super::deletes::Deletes;
use super::metrics::Metrics;
use super::names::{data_path_beside, sweep_of};
use super::replace::{Compacted, Survey};
use super::{Subject, manifests};
use crate::Error;
use crate::parquet::merge::{FileSchema, Merge, Source};

/// One commit takes up to this many new files, or this many times the target size, so that a lost one costs little.
const ROUND_FILES: usize = 1000;
const ROUND_TARGETS: u64 = 4;
/// A partition has settled when it has had nothing new for this many intervals of upkeep.
const SETTLING_INTERVALS: i64 = 10;

/// Only what choosing needs, since a table may have very many.
#[derive(Debug, Clone)]
pub(super) struct SmallFile {
    pub path: String,
    /// Its place in the survey.
    pub manifest: usize,
    bytes: u64,
    rows: u64,
    sequence: i64,
    first_row_id: Option<i64>,
}

impl SmallFile {
    fn source(&self) -> Source<'_> {
        Source { path: &self.path, bytes: self.bytes, first_row_id: self.first_row_id, sequence: self.sequence }
    }
}

/// The files that are to become one.
struct Bin {
    partition: Struct,
    schema: FileSchema,
    files: Vec<SmallFile>,
}

impl Subject<'_> {
    pub(super) async fn compact(&mut self) -> Result<(), Error> {
        loop {
            self.refresh().await?;
            let (survey, partitions) = self.survey().await?;
            let (bins, is_all) = self.choose(partitions).await?;
            if self.upkeep.is_dry_run {
                let files: Vec<_> = bins.iter().flat_map(|bin| &bin.files).collect();
                self.report.merged_manifests +=
                    self.choose_manifests(&survey, &files).iter().map(Vec::len).sum::<usize>();
                self.report.compacted_files += files.len();
                self.report.written_files += bins.len();
                return Ok(());
            }
            let (mut made, before) = (Vec::new(), self.report.written_files);
            let outcome = match self.merge(&survey, bins, &mut made).await {
                Ok(compacted) => self.replace(&survey, &compacted, &mut made).await,
                Err(error) => Err(error),
            };
            self.delete(&made).await;
            outcome?;
            if is_all || self.report.written_files == before {
                return Ok(());
            }
        }
    }

    /// Also gives the small files that may be merged, by spec, partition and set of columns.
    async fn survey(&self) -> Result<(Survey, Vec<(Struct, Vec<SmallFile>)>), Error> {
        let is_data = |manifest: &ManifestFile| manifest.content == ManifestContentType::Data;
        let (data, delete_manifests): (Vec<_>, Vec<_>) =
            self.table.live_manifests().await?.into_iter().partition(is_data);
        let mut deletes = Deletes::default();
        for manifest in &delete_manifests {
            for entry in manifests::read(&self.table, manifest).await?.entries {
                deletes.add(manifest.partition_spec_id, &entry.file, entry.sequence);
            }
        }
        let mut survey = Survey::new(self.sweep_number(), delete_manifests);
        let (mut places, mut partitions, hasher) = (HashMap::new(), Vec::new(), RandomState::new());
        for (index, manifest) in data.into_iter().enumerate() {
            let (contents, spec) = (manifests::read(&self.table, &manifest).await?, manifest.partition_spec_id);
            survey.add(&self.table, manifest, contents.schema)?;
            for manifests::Entry { file, sequence, .. } in contents.entries {
                // Another engine's files may be sorted or clustered, which merging would undo.
                if !self.policy.compacts
                    || sweep_of(file.file_path(), self.owner()).is_none()
                    || file.file_size_in_bytes() >= self.policy.file_bytes / 4
                    || deletes.may_apply(spec, &file, sequence)
                {
                    continue;
                }
                // Dead letters all have the same columns, but only a file that a removal has rewritten has counts.
                let counted = file.value_counts().keys().filter(|_| self.main.is_none());
                let columns = hasher.hash_one(counted.collect::<BTreeSet<_>>());
                let place = *places.entry((spec, file.partition().clone(), columns)).or_insert(partitions.len());
                if place == partitions.len() {
                    partitions.push((file.partition().clone(), Vec::new()));
                }
                partitions[place].1.push(SmallFile {
                    path: file.file_path().to_owned(),
                    manifest: index,
                    bytes: file.file_size_in_bytes(),
                    rows: file.record_count(),
                    sequence,
                    first_row_id: file.first_row_id(),
                });
            }
        }
        Ok((survey, partitions))
    }

    /// Also says whether that is all, or only as much as one commit takes.
    async fn choose(&mut self, partitions: Vec<(Struct, Vec<SmallFile>)>) -> Result<(Vec<Bin>, bool), Error> {
        let settled = self.table.sequence_number() - SETTLING_INTERVALS * i64::from(self.policy.interval.get());
        let (mut bins, mut bytes, target) = (Vec::new(), 0, self.policy.file_bytes);
        for (partition, mut files) in partitions {
            files.sort_by_key(|file| file.sequence);
            let growth = match files.last() {
                _ if self.upkeep.is_thorough => Growth::ANY,
                Some(newest) if newest.sequence < settled => Growth::SETTLED,
                _ => Growth::BUSY,
            };
            let mut by_schema = Vec::new();
            for file in worth_merging(files, growth, |file| file.rows) {
                let schema = FileSchema::read(self.table.catalog.files(), &file.source()).await;
                if let Some(schema) = self.note(schema)? {
                    group(&mut by_schema, schema, file);
                }
            }
            for (schema, files) in by_schema {
                let packed = pack(worth_merging(files, growth, |file| file.rows), target, |file| file.bytes);
                for files in packed.into_iter().filter(|files| files.len() > 1) {
                    if !self.upkeep.is_dry_run && (bins.len() >= ROUND_FILES || bytes / ROUND_TARGETS >= target) {
                        return Ok((bins, false));
                    }
                    bytes += files.iter().map(|file| file.bytes).sum::<u64>();
                    bins.push(Bin { partition: partition.clone(), schema: schema.clone(), files });
                }
            }
        }
        Ok((bins, true))
    }

    async fn merge(
        &mut self,
        survey: &Survey,
        bins: Vec<Bin>,
        made: &mut Vec<String>,
    ) -> Result<Vec<Compacted>, Error> {
        let mut compacted = Vec::new();
        let all_metrics = self.metrics(survey, &bins).await?;
        for (bin, metrics) in bins.into_iter().zip(all_metrics) {
            let (Some(first), Some(metrics)) = (bin.files.first(), metrics) else { continue };
            let path = data_path_beside(&first.path, self.owner(), survey.sweep);
            made.push(path.clone());
            let written = self.write(&bin, metrics, &path).await;
            match self.note(written)? {
                Some(file) => {
                    // No delete file reaches any of the parts, so none reaches the newest part's number.
                    let sequence = bin.files.iter().map(|file| file.sequence).max().unwrap_or_default();
                    compacted.push(Compacted { file, sequence, parts: bin.files });
                }
                None => drop(self.delete(made.pop().as_slice()).await),
            }
        }
        Ok(compacted)
    }

    async fn metrics(&self, survey: &Survey, bins: &[Bin]) -> Result<Vec<Option<Metrics>>, Error> {
        let (mut places, mut sources) = (HashMap::new(), BTreeSet::new());
        for (place, bin) in bins.iter().enumerate() {
            places.extend(bin.files.iter().map(|file| (file.path.as_str(), place)));
            sources.extend(bin.files.iter().map(|file| file.manifest));
        }
        let mut all: Vec<Option<Metrics>> = bins.iter().map(|_| None).collect();
        for index in sources {
            for entry in manifests::read(&self.table, survey.manifest(index)).await?.entries {
                let Some(place) = places.get(entry.file.file_path()) else { continue };
                let metrics = Metrics::of(&entry.file, self.table.metadata().current_schema());
                match &mut all[*place] {
                    Some(sum) => sum.add(metrics),
                    none => *none = Some(metrics),
                }
            }
        }
        Ok(all)
    }

    async fn write(&self, bin: &Bin, metrics: Metrics, path: &str) -> Result<DataFile, Error> {
        let merge = Merge {
            files: self.table.catalog.files(),
            schema: &bin.schema,
            keeps_lineage: self.table.metadata().format_version() >= FormatVersion::V3,
            without_nans: metrics.without_nans(),
            row_group_bytes: self.upkeep.row_group_bytes,
        };
        let sources: Vec<_> = bin.files.iter().map(SmallFile::source).collect();
        let failed = |why: String| {
            Error::Failed(format!("cannot merge {} files from {} on: {why}", sources.len(), sources[0].path))
        };
        let merged = match merge.write(&sources, path).await {
            Err(Error::Failed(why)) => return Err(failed(why)),
            outcome => outcome?,
        };
        let rows: u64 = bin.files.iter().map(|file| file.rows).sum();
        if merged.rows != rows {
            return Err(failed(format!("they hold {} rows, and their manifests say {rows}", merged.rows)));
        }
        let mut file = DataFileBuilder::default();
        file.content(DataContentType::Data).file_format(DataFileFormat::Parquet).file_path(path.to_owned());
        file.partition(bin.partition.clone()).record_count(rows).file_size_in_bytes(merged.bytes);
        file.column_sizes(merged.column_sizes.into_iter().collect()).split_offsets(Some(merged.split_offsets));
        metrics.describe(&mut file);
        file.build().map_err(|error| Error::Failed(error.to_string()))
    }
}
