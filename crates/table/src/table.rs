//! A table as last loaded from its catalog.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use frazil_columns::Shape;
use iceberg::spec::{
    FormatVersion, PartitionSpecRef, SortOrder, TableMetadata, TableMetadataBuilder, UnboundPartitionSpec,
};
use uuid::Uuid;

use crate::catalog::{Swap, Version};
use crate::commit::{CommitRecord, Progress};
use crate::dead_letters::Published;
use crate::metadata::ancestors;
use crate::schema::{ColumnMemory, schema_of, shape_of};
use crate::stored::Stored;
use crate::{Catalog, Coverage, Error, FileTarget, TableName};

#[derive(Debug, Clone)]
pub struct Table {
    pub(crate) catalog: Arc<dyn Catalog>,
    name: TableName,
    pub(crate) version: Version,
    shape: Arc<Shape>,
    pub(crate) progress: Progress,
}

/// From the current snapshot's summary. Another engine may leave a figure out.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Totals {
    pub rows: Option<u64>,
    pub files: Option<u64>,
    pub bytes: Option<u64>,
    pub snapshots: usize,
    pub updated_millis: i64,
}

/// A snapshot that added rows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Growth {
    pub millis: i64,
    pub added_rows: u64,
    pub total_rows: u64,
}

impl Table {
    pub async fn load(catalog: &Arc<dyn Catalog>, name: &TableName) -> Result<Option<Self>, Error> {
        catalog.load(name).await?.map(|version| Self::new(catalog.clone(), name.clone(), version)).transpose()
    }

    #[cfg(test)]
    pub(crate) async fn create(catalog: &Arc<dyn Catalog>, name: &TableName, shape: &Shape) -> Result<Self, Error> {
        Self::create_with_properties(catalog, name, shape, &BTreeMap::new()).await
    }

    /// Makes the table, unless someone else is quicker. Either way, gives the table that is there.
    pub async fn create_with_properties(
        catalog: &Arc<dyn Catalog>,
        name: &TableName,
        shape: &Shape,
        properties: &BTreeMap<String, String>,
    ) -> Result<Self, Error> {
        let properties = properties.clone().into_iter().chain([ColumnMemory::of(shape).entry()?]);
        Self::create_with(catalog, name, shape, properties.collect()).await
    }

    pub(crate) async fn create_with(
        catalog: &Arc<dyn Catalog>,
        name: &TableName,
        shape: &Shape,
        mut properties: HashMap<String, String>,
    ) -> Result<Self, Error> {
        properties.entry("write.parquet.compression-codec".to_owned()).or_insert_with(|| "zstd".to_owned());
        let (schema, unpartitioned) = (schema_of(shape, [])?, UnboundPartitionSpec::builder().build());
        let (unsorted, location) = (SortOrder::unsorted_order(), catalog.location(name));
        let first = TableMetadataBuilder::new(
            schema.clone(),
            unpartitioned,
            unsorted,
            location,
            crate::version3::format_for(None, &schema),
            properties,
        )?;
        // The builder numbers the fields anew, perhaps in another order than the shape's.
        let first = first.add_current_schema(schema)?.build()?;
        match catalog.swap(name, None, first).await? {
            Swap::Landed(version) => Self::new(catalog.clone(), name.clone(), version),
            Swap::Unknown(error) => Err(error),
            Swap::Refused => (Self::load(catalog, name).await?)
                .ok_or_else(|| Error::Unavailable(format!("the table {name} was made and dropped at the same moment"))),
        }
    }

    fn new(catalog: Arc<dyn Catalog>, name: TableName, version: Version) -> Result<Self, Error> {
        let progress = Progress::read(version.metadata.properties())?.unwrap_or_default();
        Published::check_version(version.metadata.properties())?;
        // No Frazil commits on top of a newer one, so the last commit speaks for all.
        if let Some(last) = progress.head.and_then(|head| version.metadata.snapshot_by_id(head.snapshot)) {
            CommitRecord::check_version(&last.summary().additional_properties)?;
        }
        Ok(Self { shape: Arc::new(shape_of(&version.metadata)?), progress, catalog, name, version })
    }

    pub(crate) fn adopt(&mut self, version: Version) -> Result<(), Error> {
        *self = Self::new(self.catalog.clone(), self.name.clone(), version)?;
        Ok(())
    }

    /// Fails if the name no longer means this table.
    pub async fn refresh(&mut self) -> Result<(), Error> {
        match self.catalog.load(&self.name).await? {
            Some(version) if version.location == self.version.location => Ok(()),
            Some(version) if version.metadata.uuid() == self.uuid() => self.adopt(version),
            Some(_) => Err(Error::Failed(format!("the table {} was dropped and made again under this job", self.name))),
            None => Err(Error::Failed(format!("the table {} was dropped under this job", self.name))),
        }
    }

    pub(crate) fn metadata(&self) -> &TableMetadata {
        &self.version.metadata
    }

    pub fn name(&self) -> &TableName {
        &self.name
    }

    pub fn uuid(&self) -> Uuid {
        self.metadata().uuid()
    }

    pub fn location(&self) -> &str {
        self.metadata().location()
    }

    pub fn metadata_location(&self) -> &str {
        &self.version.location
    }

    /// Rises with each snapshot, on any branch.
    pub fn sequence_number(&self) -> i64 {
        self.metadata().last_sequence_number()
    }

    pub fn shape(&self) -> &Arc<Shape> {
        &self.shape
    }

    pub fn coverage(&self) -> &Coverage {
        &self.progress.coverage
    }

    pub fn totals(&self) -> Totals {
        let figure = |key: &str| match self.metadata().current_snapshot() {
            Some(snapshot) => snapshot.summary().additional_properties.get(key)?.parse().ok(),
            None => Some(0),
        };
        Totals {
            rows: figure("total-records"),
            files: figure("total-data-files"),
            bytes: figure("total-files-size"),
            snapshots: self.metadata().snapshots().len(),
            updated_millis: self.metadata().last_updated_ms(),
        }
    }

    /// Oldest first, as far back as the current snapshot's ancestors are kept.
    pub fn growth(&self) -> Vec<Growth> {
        let metadata = self.metadata();
        let steps = ancestors(metadata, metadata.current_snapshot()).filter_map(|snapshot| {
            let figure = |key: &str| snapshot.summary().additional_properties.get(key)?.parse::<u64>().ok();
            let added_rows = figure("added-records")?.saturating_sub(figure("deleted-records").unwrap_or(0));
            let total_rows = figure("total-records")?;
            (added_rows > 0).then_some(Growth { millis: snapshot.timestamp_ms(), added_rows, total_rows })
        });
        let mut growth: Vec<_> = steps.collect();
        growth.reverse();
        growth
    }

    /// Where new data files go. Fails for a table that Frazil cannot write.
    pub fn file_target(&self) -> Result<FileTarget, Error> {
        if self.metadata().format_version() == FormatVersion::V1 {
            let (name, version) = (&self.name, self.metadata().format_version());
            return Err(Error::Failed(format!(
                "the table {name} has Iceberg's format {version}, which Frazil cannot write yet"
            )));
        }
        if self.metadata().properties().contains_key("encryption.key-id") {
            let name = &self.name;
            return Err(Error::Failed(format!(
                "the table {name} is encrypted (encryption.key-id), and Frazil would write its files in the clear"
            )));
        }
        Ok(self.file_target_in(self.location()).with_options(self.write_options().0))
    }

    pub(crate) fn file_target_in(&self, location: &str) -> FileTarget {
        FileTarget::new(self.catalog.files().clone(), location, self.uuid(), self.progress.sweep)
    }

    pub(crate) fn spec_by_id(&self, id: i32) -> Result<&PartitionSpecRef, Error> {
        let spec = self.metadata().partition_spec_by_id(id);
        spec.ok_or_else(|| Error::Failed(format!("the table {} lacks its partition spec {id}", self.name)))
    }

    /// Files may be added under any of a table's specs, so one that was partitioned later can still be written.
    pub(crate) fn unpartitioned_spec_id(&self) -> Result<i32, Error> {
        let specs = self.metadata().partition_specs_iter().filter(|spec| spec.fields().is_empty());
        specs
            .map(|spec| spec.spec_id())
            .min()
            .ok_or_else(|| Error::Failed(format!("the table {} has no spec for unpartitioned files", self.name)))
    }
}
