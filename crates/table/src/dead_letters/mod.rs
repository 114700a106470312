//! The dead-letter table, which only ever follows what the main table's commits have decided.
//!
//! A main commit names its dead-letter files as a numbered, pending publication. Any writer may then carry the
//! publications over, in order; the dead-letter table records the last number, so each is carried over once.

mod letter;
mod removal;

use std::sync::Arc;

use futures::stream::BoxStream;
use futures::{Stream, StreamExt, TryStreamExt};
use iceberg::spec::{DataContentType, DataFile, DataFileBuilder, DataFileFormat};
pub use letter::{Cause, DeadLetter, Envelope, layout};
pub use removal::{Replay, expire};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::commit::{Attempt, Attempted, LetterFile, Publication};
use crate::scan::ScanTask;
use crate::stored::Stored;
use crate::{Error, FileTarget, Table, TableName};

/// The dead-letter table's property.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Published {
    /// The main table.
    table: Uuid,
    published: u64,
}

impl Stored for Published {
    const KEY: &str = "frazil.dead-letters";
    const VERSION: u32 = 1;
}

pub fn table_name(main: &TableName) -> TableName {
    TableName { namespace: main.namespace.clone(), name: format!("{}_dlt", main.name) }
}

/// The table whose dead letters a table of this name would hold.
pub fn main_name(letters: &TableName) -> Option<TableName> {
    Some(TableName { namespace: letters.namespace.clone(), name: letters.name.strip_suffix("_dlt")?.to_owned() })
}

pub fn is_dead_letter_table(table: &Table) -> bool {
    table.metadata().properties().contains_key(Published::KEY)
}

/// Where a main table's dead-letter files go. The dead-letter table need not exist yet.
pub fn file_target(main: &Table) -> FileTarget {
    main.file_target_in(&main.catalog.location(&table_name(main.name())))
}

/// The dead-letter table, if there has been a failure. It is an error if the name is taken by something else.
pub async fn load(main: &Table) -> Result<Option<Table>, Error> {
    let table = Table::load(&main.catalog, &table_name(main.name())).await?;
    table.as_ref().map(|table| last_published(table, main)).transpose()?;
    Ok(table)
}

fn last_published(table: &Table, main: &Table) -> Result<u64, Error> {
    match Published::read(table.metadata().properties())? {
        Some(record) if record.table == main.uuid() => Ok(record.published),
        _ => Err(belongs_elsewhere(main.name())),
    }
}

/// For a main table that is yet to be made, any dead-letter table is another's.
pub fn belongs_elsewhere(main: &TableName) -> Error {
    Error::Stopped(format!(
        "the table {} does not hold the dead letters of this {main}; drop or rename it, or choose another table",
        table_name(main)
    ))
}

/// How many dead letters the main table has decided on that are not in the dead-letter table yet.
pub async fn unpublished(main: &Table) -> Result<u64, Error> {
    let published = load(main).await?.map_or(Ok(0), |table| last_published(&table, main))?;
    let pending = main.progress.pending.iter().filter(|publication| publication.number > published);
    Ok(pending.flat_map(|publication| &publication.files).map(|file| file.rows).sum())
}

/// Carries over what is pending, and gives the number of the last publication. Safe to repeat and to race.
pub async fn publish(main: &Table) -> Result<u64, Error> {
    let mut table = match load(main).await? {
        Some(table) => table,
        None if main.progress.pending.is_empty() && main.catalog.can_write_beside(main.name()) => return Ok(0),
        None => {
            let record = Published { table: main.uuid(), published: 0 }.entry()?;
            Table::create_with(&main.catalog, &table_name(main.name()), &layout()?.shape, [record].into()).await?
        }
    };
    loop {
        let published = last_published(&table, main)?;
        let Some(next) = main.progress.pending.iter().find(|publication| publication.number > published) else {
            return Ok(published);
        };
        let base = table.metadata_location().to_owned();
        match publish_one(&mut table, main, next).await {
            Ok(Attempted::Landed) => {}
            Ok(Attempted::Overtaken) => table.refresh().await?,
            // Upkeep may have deleted the files that were being read.
            Err(Error::Failed(_)) if table.refresh().await.is_ok() && table.metadata_location() != base => {}
            Err(error) => return Err(error),
        }
    }
}

async fn publish_one(table: &mut Table, main: &Table, publication: &Publication) -> Result<Attempted, Error> {
    let (removed, mut added) = removal::carry_out(table, main, &publication.removals).await?;
    let rewritten: Vec<_> = added.iter().map(|file| file.file_path().to_owned()).collect();
    for file in &publication.files {
        if table.catalog.files().exists(&file.path).await? {
            added.push(data_file(file)?);
        } else {
            tracing::warn!("{} dead letters are gone: someone deleted their file {}", file.rows, file.path);
        }
    }
    let mut attempt = Attempt::new(table, &added);
    attempt.removed = removed;
    attempt.properties.extend([Published { table: main.uuid(), published: publication.number }.entry()?]);
    let attempted = attempt.run(table).await?;
    if attempted == Attempted::Overtaken {
        file_target(main).delete(&rewritten).await;
    }
    Ok(attempted)
}

fn data_file(file: &LetterFile) -> Result<DataFile, Error> {
    let mut builder = DataFileBuilder::default();
    builder.content(DataContentType::Data).file_format(DataFileFormat::Parquet);
    builder.file_path(file.path.clone()).record_count(file.rows).file_size_in_bytes(file.bytes);
    builder.build().map_err(|error| Error::Failed(error.to_string()))
}

async fn letters_in(
    table: &Table,
    task: &ScanTask,
) -> Result<impl Stream<Item = Result<DeadLetter, Error>> + use<>, Error> {
    let rows = table.read_task(task, Arc::new(layout()?.shape.clone())).await?;
    let misshapen = Error::Failed(format!("the file {} does not hold dead letters as Frazil writes them", task.path()));
    Ok(rows.map(move |row| DeadLetter::from_row(row?).ok_or_else(|| misshapen.clone())))
}

/// The letters in a dead-letter table, from its oldest files on.
pub async fn stream(table: &Table) -> Result<BoxStream<'_, Result<DeadLetter, Error>>, Error> {
    let files = futures::stream::iter(table.scan_tasks().await?);
    Ok(files.then(move |task| async move { letters_in(table, &task).await }).try_flatten().boxed())
}

pub async fn for_each(table: &Table, mut visit: impl FnMut(DeadLetter)) -> Result<(), Error> {
    let mut letters = stream(table).await?;
    while let Some(letter) = letters.try_next().await? {
        visit(letter);
    }
    Ok(())
}
