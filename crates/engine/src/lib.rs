//! Job files, sources, and the pipeline that turns a source into a table.
//!
//! This crate is shared by Frazil's own crates and is not a public API.
#![doc(hidden)]

mod error;
pub mod job;
mod monitor;
mod patience;
mod pipeline;
mod preview;
#[cfg(test)]
mod simulation;
mod source;

use std::sync::Arc;

pub use error::{Error, ErrorKind};
use frazil_table::catalog::{Access, EmbeddedCatalog};
use frazil_table::{Catalog, Table};
pub use monitor::{Counts, Monitor};
pub use preview::{Preview, preview};
use tokio_util::sync::CancellationToken;

use crate::job::Job;
use crate::patience::Patience;
use crate::pipeline::{Budget, Pipeline};
use crate::source::PulsarSource;

/// Runs a job until its range is in the table, or until `stop`, after which it commits what has been read. Gives the
/// table, unless it was stopped before there was one.
pub async fn run(job: &Job, monitor: Arc<Monitor>, stop: CancellationToken) -> Result<Option<Table>, Error> {
    let budget = Budget::divide(job);
    let connect = PulsarSource::connect(job, &budget, monitor.clone());
    let Some(source) = stop.run_until_cancelled(connect).await.transpose()? else { return Ok(None) };
    let open = async || EmbeddedCatalog::open(&job.sink.warehouse, Access::Write).await;
    let catalog: Arc<dyn Catalog> = Arc::new(Patience::new(!job.source.is_bounded, &stop).retry(open).await?);
    Pipeline::new(job, budget, Arc::new(source), catalog, monitor, stop).run().await
}
