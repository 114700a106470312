//! Iceberg tables: their Parquet files, their record of progress, the fenced commit, and dead letters.
//!
//! This crate is shared by Frazil's own crates and is not a public API.
#![doc(hidden)]

pub mod catalog;
mod commit;
mod configure;
pub mod dead_letters;
mod error;
mod manifest;
mod metadata;
mod parquet;
pub mod partition;
mod progress;
pub mod properties;
mod remote;
mod scan;
mod schema;
mod storage;
mod stored;
mod table;
pub mod upkeep;
mod version3;

pub use catalog::{Catalog, TableName};
pub use commit::records::stored_positions;
pub use commit::{Commit, Outcome};
pub use error::Error;
pub use iceberg::spec::DataFile;
pub use progress::{Advance, ByPartition, Coverage, Cut, LogIds, Origin, PartitionKey, Position, Range};
pub use scan::Cell;
pub use table::{Growth, Table, Totals};

pub use self::parquet::{FileTarget, FileWriter};
