//! `frazil table show` and `frazil table head`.

use frazil_engine::Error;
use frazil_engine::inspect::{count_dead_letters, range_text};
use frazil_table::{Cell, Table};
use indicatif::{HumanBytes, HumanCount};
use serde_json::{Value, json};

use super::locate::locate;
use crate::arguments::Place;
use crate::show::{
    cell_text, column_grid, columns_json, counted, duckdb_query, grid, indented, local_path, row_json, shortened,
};
use crate::terminal::print;

/// Longer values are cut in the grid. `--json` has them whole.
const CELL_LETTERS: usize = 40;

pub async fn show_table(place: &Place, json: bool) -> Result<(), Error> {
    let table = locate(place).await?;
    let dead_letters = count_dead_letters(&table).await?;
    match table.rolled_back_commits() {
        Ok(0) => {}
        Ok(commits) => {
            tracing::warn!("the positions include {} that a rollback has undone", counted(commits as u64, "commit"))
        }
        Err(error) => tracing::warn!("{error}"),
    }
    if json { print([table_json(&table, dead_letters).to_string()]) } else { print(table_lines(&table, dead_letters)) }
}

fn table_lines(table: &Table, dead_letters: Option<u64>) -> Vec<String> {
    let totals = table.totals();
    let figure = |figure: Option<u64>| figure.map_or("unknown".to_owned(), |figure| HumanCount(figure).to_string());
    let updated =
        cell_text(&Cell::Timestamp { micros: (totals.updated_millis / 1000).saturating_mul(1_000_000), zoned: true });
    let facts = [
        ("Table", table.name().to_string()),
        ("Location", local_path(table.location()).to_owned()),
        ("Partitioning", table.spec().describe(table.shape())),
        ("Rows", figure(totals.rows)),
        ("Dead letters", figure(dead_letters)),
        ("Data files", figure(totals.files)),
        ("Size", totals.bytes.map_or("unknown".to_owned(), |bytes| HumanBytes(bytes).to_string())),
        ("Snapshots", totals.snapshots.to_string()),
        ("Updated", updated),
        ("In DuckDB", duckdb_query(table.metadata_location())),
    ];
    let mut lines = grid(facts.map(|(label, fact)| vec![label.to_owned(), fact]));
    lines.extend([String::new(), "Columns".to_owned()]);
    lines.extend(indented(column_grid(table.shape(), None)));
    if !table.coverage().is_empty() {
        lines.extend([String::new(), "Positions".to_owned()]);
        let positions = table.coverage().iter().map(|(key, ranges)| {
            let source = if key.source == "default" { String::new() } else { format!(" in {}", key.source) };
            vec![format!("{key}{source}"), ranges.iter().map(range_text).collect::<Vec<_>>().join("; ")]
        });
        lines.extend(indented(grid(positions)));
    }
    lines
}

fn table_json(table: &Table, dead_letters: Option<u64>) -> Value {
    let totals = table.totals();
    let positions = table.coverage().iter().map(|(key, ranges)| {
        let ranges: Value =
            ranges.iter().map(|range| json!({"from": range.from.to_string(), "to": range.to.at.to_string()})).collect();
        json!({"source": key.source, "topic": key.topic, "partition": key.partition, "ranges": ranges})
    });
    let partitioning = table.spec().fields.into_iter().map(|field| {
        json!({"column": field.term(table.shape()).column, "transform": field.transform.to_string(), "name": field.name})
    });
    json!({
        "table": table.name().to_string(),
        "uuid": table.uuid().to_string(),
        "location": table.location(),
        "metadata_location": table.metadata_location(),
        "rows": totals.rows,
        "dead_letters": dead_letters,
        "files": totals.files,
        "bytes": totals.bytes,
        "snapshots": totals.snapshots,
        "columns": columns_json(table.shape()),
        "partitioning": partitioning.collect::<Value>(),
        "positions": positions.collect::<Value>(),
    })
}

pub async fn head(place: &Place, limit: usize, json: bool) -> Result<(), Error> {
    let table = locate(place).await?;
    let (columns, rows) = (&table.shape().columns, table.head(limit).await?);
    if json {
        return print(rows.iter().map(|row| row_json(columns, row)));
    }
    let names = || columns.iter().map(|column| column.name.clone());
    let texts =
        |row: &Vec<Cell>, letters| row.iter().map(|cell| shortened(&cell_text(cell), letters)).collect::<Vec<_>>();
    let lines = grid([names().collect()].into_iter().chain(rows.iter().map(|row| texts(row, CELL_LETTERS))));
    let screen = console::Term::stdout().size_checked().map_or(usize::MAX, |(_, width)| width.into());
    if rows.is_empty() || lines.iter().all(|line| console::measure_text_width(line) <= screen) {
        return print(lines);
    }
    // Too wide for the terminal, so each row gets a paragraph with a line for each column.
    let letters =
        screen.saturating_sub(names().map(|name| name.chars().count()).max().unwrap_or(0) + 5).max(CELL_LETTERS / 2);
    let paragraphs = rows.iter().map(|row| grid(names().zip(texts(row, letters)).map(|(name, text)| vec![name, text])));
    print(paragraphs.collect::<Vec<_>>().join(&String::new()))
}
