//! From a folder, a URL or a job file to the table that is meant.

use std::collections::BTreeSet;

use frazil_engine::job::{Job, Sink, parse_table_name};
use frazil_engine::{Error, ErrorKind};
use frazil_table::catalog::{Access, CatalogAddress, Service};
use frazil_table::{Table, TableName, dead_letters};

use crate::arguments::Place;

pub async fn locate(place: &Place) -> Result<Table, Error> {
    locate_for(place, Access::Read).await
}

pub async fn locate_for(place: &Place, access: Access) -> Result<Table, Error> {
    let (address, wanted) = if let Some(url) = place.path.to_str().filter(|text| Service::is_url(text)) {
        (place.catalog.address(url)?, place.table.clone())
    } else if !place.catalog.properties.is_empty() {
        return Err(ErrorKind::Usage.because("--catalog needs a catalog's URL"));
    } else if place.path.is_file() {
        in_job(&place.variables.load_job(&place.path)?, place.table.as_deref())?
    } else {
        (CatalogAddress::Embedded(place.path.clone()), place.table.clone())
    };
    let shown = address.to_string();
    if let Some(folder) = address.folder().filter(|_| !address.exists()) {
        let why = if folder.is_dir() { "it has no catalog.db" } else { "it does not exist" };
        return Err(ErrorKind::Failed.because(format_args!("there are no tables in {shown}: {why}")));
    }
    let catalog = address.open(access).await?;
    // A shared catalog may have more tables than can be listed, or than this user may list.
    if let Some(name) = wanted.as_deref().filter(|name| name.contains('.')).and_then(|name| parse_table_name(name).ok())
        && let Some(table) = Table::load(&catalog, &name).await?
    {
        return Ok(table);
    }
    let tables = catalog.tables().await?;
    let candidates: Vec<_> = match &wanted {
        Some(wanted) => tables.iter().filter(|name| is_called(name, wanted)).collect(),
        None => main_tables(&tables),
    };
    let listed = |names: Vec<&TableName>| names.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
    let missing = || match &wanted {
        Some(wanted) if !tables.is_empty() => ErrorKind::Failed
            .because(format_args!("there is no table {wanted} in {shown}, only {}", listed(tables.iter().collect()))),
        _ => ErrorKind::Failed.because(format_args!("there are no tables in {shown} yet")),
    };
    match candidates[..] {
        [name] => Table::load(&catalog, name).await?.ok_or_else(missing),
        [] => Err(missing()),
        _ => {
            Err(ErrorKind::Usage
                .because(format_args!("{shown} has several tables; name one of {}", listed(candidates))))
        }
    }
}

/// Those that are not named as the dead letters of another.
fn main_tables(tables: &[TableName]) -> Vec<&TableName> {
    let letters: BTreeSet<_> = tables.iter().map(dead_letters::table_name).collect();
    tables.iter().filter(|name| !letters.contains(name)).collect()
}

fn is_called(name: &TableName, wanted: &str) -> bool {
    name.to_string() == wanted || name.name == wanted
}

/// The catalog, and the table if it is named or the job has only one.
fn in_job(job: &Job, wanted: Option<&str>) -> Result<(CatalogAddress, Option<String>), Error> {
    let sinks = job.feeds.iter().filter_map(|feed| match &feed.sink {
        Sink::Table(sink) => Some((sink.catalog.clone(), feed.known_tables())),
        Sink::Console(_) => None,
    });
    let sinks: Vec<_> = sinks.collect();
    let has_wanted = |(_, tables): &&(_, Vec<TableName>)| {
        tables.iter().any(|name| wanted.is_some_and(|wanted| is_called(name, wanted)))
    };
    let (catalog, tables) = (sinks.iter().find(has_wanted).or(sinks.first()))
        .ok_or_else(|| ErrorKind::Usage.because("the job prints its rows, and has no table"))?;
    let only = (tables.len() == 1 && sinks.iter().all(|(_, others)| others == tables)).then(|| tables[0].to_string());
    Ok((catalog.clone(), wanted.map(str::to_owned).or(only)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dead_letter_tables_are_told_apart_in_a_large_catalog() {
        let names = (0..10_000).flat_map(|number| [format!("t{number}"), format!("t{number}_dlt")]);
        let names = names.chain(["alone_dlt".to_owned()]);
        let tables: Vec<_> = names.map(|name| TableName { namespace: "default".to_owned(), name }).collect();
        assert!(main_tables(&tables).into_iter().eq(tables.iter().step_by(2)));
    }
}
