//! From a folder or a job file to the table that is meant.

use std::sync::Arc;

use frazil_engine::{Error, ErrorKind};
use frazil_table::catalog::{Access, EmbeddedCatalog};
use frazil_table::{Catalog, Table, TableName, dead_letters};

use crate::arguments::Place;

pub async fn locate(place: &Place) -> Result<Table, Error> {
    let (folder, wanted) = if place.path.is_file() {
        let sink = place.variables.load_job(&place.path)?.sink;
        (sink.warehouse, place.table.clone().or(Some(sink.table.to_string())))
    } else {
        (place.path.clone(), place.table.clone())
    };
    let shown = folder.display();
    if !EmbeddedCatalog::exists(&folder) {
        let why = if folder.is_dir() { "it has no catalog.db" } else { "it does not exist" };
        return Err(ErrorKind::Failed.because(format_args!("there are no tables in {shown}: {why}")));
    }
    let catalog = EmbeddedCatalog::open(&folder, Access::Read).await?;
    let tables = catalog.tables().await?;
    let is_dead_letter_table = |name: &TableName| tables.iter().any(|main| dead_letters::table_name(main) == *name);
    let candidates: Vec<_> = match &wanted {
        Some(wanted) => tables.iter().filter(|name| name.to_string() == *wanted || name.name == *wanted).collect(),
        None => tables.iter().filter(|name| !is_dead_letter_table(name)).collect(),
    };
    let listed = |names: Vec<&TableName>| names.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
    let missing = || match &wanted {
        Some(wanted) if !tables.is_empty() => ErrorKind::Failed
            .because(format_args!("there is no table {wanted} in {shown}, only {}", listed(tables.iter().collect()))),
        _ => ErrorKind::Failed.because(format_args!("there are no tables in {shown} yet")),
    };
    match candidates[..] {
        [name] => Table::load(&(Arc::new(catalog) as Arc<dyn Catalog>), name).await?.ok_or_else(missing),
        [] => Err(missing()),
        _ => {
            Err(ErrorKind::Usage
                .because(format_args!("{shown} has several tables; name one of {}", listed(candidates))))
        }
    }
}
