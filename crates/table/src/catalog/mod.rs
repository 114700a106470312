//! Where a table's current metadata is recorded, and replaced atomically.

mod address;
mod embedded;
mod pointer;
mod postgres;
mod rest;
mod service;

use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

pub use address::CatalogAddress;
use async_trait::async_trait;
pub(crate) use embedded::EmbeddedCatalog;
use iceberg::MetadataLocation;
use iceberg::io::FileIO;
use iceberg::spec::{FormatVersion, TableMetadata, TableMetadataBuildResult};
pub use postgres::parse_postgres_url;
pub use service::{Flaw, Service};

use crate::Error;
pub use crate::remote::settings::Settings;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct TableName {
    pub namespace: String,
    pub name: String,
}

impl fmt::Display for TableName {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}.{}", self.namespace, self.name)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    /// Makes the folder and the catalog if they are missing.
    Write,
}

/// One version of a table's metadata.
#[derive(Debug, Clone)]
pub struct Version {
    pub location: String,
    pub metadata: Arc<TableMetadata>,
}

#[derive(Debug)]
#[must_use]
pub enum Swap {
    Landed(Version),
    /// The table is no longer at the version that was named. Nothing changed.
    Refused,
    /// It may have landed, or may yet.
    Unknown(Error),
}

#[async_trait]
pub trait Catalog: Send + Sync + fmt::Debug {
    fn files(&self) -> &FileIO;

    /// Where a new table of this name goes.
    fn location(&self, name: &TableName) -> String;

    /// Whether files can be written for a table beside this one before that table is made. Not so where the catalog
    /// chooses the locations, or hands out credentials table by table.
    fn can_write_beside(&self, _name: &TableName) -> bool {
        true
    }

    /// In the order of their names.
    async fn tables(&self) -> Result<Vec<TableName>, Error>;

    async fn load(&self, name: &TableName) -> Result<Option<Version>, Error>;

    /// Every file under a folder, at any depth, by its full path and with the time it was written.
    async fn list(&self, prefix: &str) -> Result<Vec<(String, SystemTime)>, Error>;

    /// Replaces exactly `base`, or without one creates the table. An error means that nothing changed.
    async fn swap(
        &self,
        name: &TableName,
        base: Option<&Version>,
        next: TableMetadataBuildResult,
    ) -> Result<Swap, Error>;
}

impl Version {
    pub(crate) async fn read(files: &FileIO, location: String) -> Result<Self, Error> {
        let bytes = files.new_input(&location)?.read().await?;
        // The library's own reader also takes compressed files, but only schemas up to 42 levels deep.
        let metadata = if bytes.starts_with(b"{") {
            frazil_schema::read_deep_json(&bytes).map_err(|error| match newer_format(&bytes) {
                Some(format) => Error::Stopped(format!(
                    "the table's metadata in {location} has Iceberg's format version {format}, which needs a newer Frazil"
                )),
                None => Error::Failed(format!("cannot read the table's metadata in {location}: {error}")),
            })?
        } else {
            TableMetadata::read_from(files, &location).await?
        };
        Ok(Self { location, metadata: Arc::new(metadata) })
    }

    /// For catalogs that only keep a pointer: writes the metadata file that is to follow `base`.
    pub async fn write(files: &FileIO, base: Option<&Version>, metadata: TableMetadata) -> Result<Self, Error> {
        let location = match base.and_then(|base| base.location.parse::<MetadataLocation>().ok()) {
            Some(base) => base.with_next_version().try_with_new_metadata(&metadata)?,
            None => MetadataLocation::try_new_with_metadata(&metadata)?,
        };
        if let Err(error) = metadata.write_to(files, &location).await {
            let _ = files.delete(location.to_string()).await;
            return Err(error.into());
        }
        Ok(Self { location: location.to_string(), metadata: Arc::new(metadata) })
    }
}

/// The library would only say that the metadata matches none of the versions that it knows.
fn newer_format(metadata: &[u8]) -> Option<u64> {
    let format = frazil_schema::read_deep_json::<serde_json::Value>(metadata).ok()?["format-version"].as_u64()?;
    (format > FormatVersion::V3 as u64).then_some(format)
}
