//! What a job would do, found out without changing anything.

use std::sync::Arc;

use frazil_columns::Shape;
use frazil_table::catalog::{Access, EmbeddedCatalog};
use frazil_table::{Catalog, Coverage};

use crate::Error;
use crate::job::Job;
use crate::pipeline::{Binder, Budget, first_shape, load_for_writing};
use crate::source::{PulsarSource, Source};

#[derive(Debug)]
pub struct Preview {
    /// The topic, and where reading would begin.
    pub source: String,
    /// None if the table would be made.
    pub current: Option<Arc<Shape>>,
    /// Once the topic's latest schema has been followed.
    pub next: Arc<Shape>,
    /// Why messages of the latest schema would be dead letters.
    pub refusal: Option<String>,
    /// Commits that a rollback has undone, whose ranges would be read again.
    pub rolled_back_commits: usize,
}

pub async fn preview(job: &Job) -> Result<Preview, Error> {
    let budget = Budget::divide(job);
    let source = PulsarSource::connect(job, &budget, Arc::default()).await?;
    let mut table = None;
    if EmbeddedCatalog::exists(&job.sink.warehouse) {
        let catalog = EmbeddedCatalog::open(&job.sink.warehouse, Access::Read).await?;
        catalog.check_home().await?;
        table = load_for_writing(&(Arc::new(catalog) as Arc<dyn Catalog>), &job.sink.table).await?;
    } else {
        EmbeddedCatalog::check_folder(&job.sink.warehouse)?;
    }
    let current = table.as_ref().map(|table| table.shape().clone());
    let shape = match &current {
        Some(shape) => shape.clone(),
        None => Arc::new(first_shape(&source).await?),
    };
    let mut binder = Binder::new(shape, budget.max_row_bytes)?;
    binder.learn(None, source.schema(None).await?)?;
    Ok(Preview {
        source: source.describe(table.as_ref().map_or(&Coverage::default(), |table| table.coverage())),
        current,
        next: binder.shape().clone(),
        refusal: binder.bindings().decoder(None).err().map(|cause| cause.message.clone()),
        rolled_back_commits: table.map_or(Ok(0), |table| table.rolled_back_commits())?,
    })
}
