//! What a job would do, found out without changing anything.

use std::sync::Arc;

use frazil_columns::{SchemaVersion, Shape};
use frazil_schema::language::Declared;
use frazil_table::catalog::{Access, CatalogAddress};
use frazil_table::{Coverage, Table, TableName};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::binding::{Binder, Recipe, WriterSchema, check_projection, first_binder, is_inferred, learn};
use crate::feeds::{FeedRun, Site};
use crate::job::{Feed, Job, Sink};
use crate::pipeline::{Partitioning, load_for_writing, warn_of_unused_properties};
use crate::source::{Cluster, Listing, RegistrySource, Source};
use crate::{Error, ErrorKind, Monitor};

/// For one table, or for the console.
#[derive(Debug)]
pub struct Preview {
    /// The topics, and where reading would begin.
    pub source: String,
    /// With its catalog. None is the console.
    pub table: Option<(TableName, CatalogAddress)>,
    pub exists: bool,
    /// The table's columns; or, where a draft is tried, those that it has once it has followed its topics.
    pub current: Option<Arc<Shape>>,
    /// Once the topics' latest schemas have been followed.
    pub next: Arc<Shape>,
    pub is_inferred: bool,
    /// As it would be written in a job.
    pub partitioning: String,
    /// The table's, if the job would change it.
    pub former_partitioning: Option<String>,
    /// Why messages of a latest schema would be dead letters.
    pub refusal: Option<String>,
    /// Commits that a rollback has undone, whose ranges would be read again.
    pub rolled_back_commits: usize,
    /// The broker's settings that could lose data.
    pub risks: Vec<String>,
}

/// What is wrong with one table does not hide the others. `draft` is tried as each topic's next schema version.
pub async fn preview(job: &Job, draft: Option<&Declared>) -> Vec<Result<Preview, Error>> {
    let (monitor, stop, mut previews) = (Monitor::default(), CancellationToken::new(), Vec::new());
    let site = Site::new(job, &monitor, &stop);
    for feed in &job.feeds {
        let run = FeedRun::new(&site, feed);
        let routes = run.first_routes().await.unwrap_or_else(|error| {
            previews.push(Err(error));
            Default::default()
        });
        previews.extend(routes.refused.values().map(|why| Err(ErrorKind::Usage.because(why))));
        for (table, listing) in &routes.listings {
            // With the sender gone, a topic that is missing is not waited for.
            let source =
                run.source(monitor.table("", job.checkpoint_interval), watch::channel(listing.clone()).1, false);
            match source.gather().await {
                Err(_) if feed.source.waits_for_topics => {}
                Err(error) => previews.push(Err(error)),
                Ok(()) => previews.push(
                    preview_table(feed, &run.cluster, source, table.clone(), listing, run.has_siblings(&routes), draft)
                        .await,
                ),
            }
        }
    }
    previews
}

async fn preview_table(
    feed: &Feed,
    cluster: &Cluster,
    source: Arc<dyn Source>,
    name: Option<TableName>,
    listing: &Listing,
    has_siblings: bool,
    draft: Option<&Declared>,
) -> Result<Preview, Error> {
    let recipe = Arc::new(Recipe::new(feed));
    let source = &*RegistrySource::around(source, &recipe, matches!(feed.sink, Sink::Table(_)));
    let place = if let Sink::Table(sink) = &feed.sink { name.map(|name| (name, sink.catalog.clone())) } else { None };
    let table = match &place {
        Some((name, catalog)) => load(catalog, name).await?,
        None => None,
    };
    table.iter().try_for_each(|table| source.recall(table.shape()))?;
    check_projection(source, &recipe, has_siblings).await?;
    let mut current = table.as_ref().map(|table| table.shape().clone());
    let mut binder = match &current {
        Some(shape) => Binder::new(shape.clone(), recipe.clone())?,
        None => first_binder(source, &recipe, true).await?,
    };
    let partitioning = Partitioning::settle(&mut binder, source, &recipe, table.as_ref()).await?;
    warn_of_unused_properties(&recipe);
    let mut refusal = None;
    for topic in source.topics() {
        if !binder.knows(&topic, None) {
            learn(&mut binder, source, &topic, None, true).await?;
        }
        refusal = refusal.or(binder.refusal(&topic, None).map(|cause| format!("{topic}: {}", cause.message)));
    }
    if let Some(draft) = draft {
        current = Some(binder.shape().clone()).filter(|shape| !shape.columns.is_empty());
        refusal = try_draft(feed, source, &mut binder, draft).await?;
    }
    partitioning.spec_for(binder.shape())?;
    let partitioning = partitioning.describe(binder.shape());
    let former_partitioning = table.as_ref().map(|table| table.spec().describe(binder.shape()));
    Ok(Preview {
        former_partitioning: former_partitioning.filter(|former| *former != partitioning),
        partitioning,
        exists: table.is_some(),
        source: source.describe(table.as_ref().map_or(&Coverage::default(), |table| table.coverage())),
        risks: if place.is_some() { cluster.risks(listing).await } else { Vec::new() },
        table: place,
        current,
        next: binder.shape().clone(),
        is_inferred: is_inferred(binder.shape()),
        refusal,
        rolled_back_commits: table.map_or(Ok(0), |table| table.rolled_back_commits())?,
    })
}

/// Gives the reason if its messages would be dead letters.
async fn try_draft(
    feed: &Feed,
    source: &dyn Source,
    binder: &mut Binder,
    draft: &Declared,
) -> Result<Option<String>, Error> {
    const NEXT: i64 = i64::MAX;
    let mut decoding = feed.decoding.clone();
    (decoding.types.value, decoding.layouts, decoding.format) = (Some(draft.clone()), Vec::new(), None);
    for topic in source.topics() {
        let version = SchemaVersion { subject: format!("{}/{topic}", feed.source.source_id), number: NEXT };
        let schema = WriterSchema::of(&decoding, String::new(), source.stored_schema(&topic, None).await?);
        binder.learn(
            &topic,
            Some(NEXT),
            schema.map(|schema| WriterSchema { title: "the schema".to_owned(), version: version.into(), ..schema }),
            &[],
        );
        if let Some(cause) = binder.refusal(&topic, Some(NEXT)) {
            return Ok(Some(cause.message.clone()));
        }
    }
    Ok(None)
}

async fn load(catalog: &CatalogAddress, name: &TableName) -> Result<Option<Table>, Error> {
    catalog.check_writable().await?;
    if !catalog.exists() {
        return Ok(None);
    }
    load_for_writing(&catalog.open(Access::Read).await?, name).await
}
