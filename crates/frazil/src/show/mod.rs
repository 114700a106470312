//! Values, columns and figures as text for people.

mod cells;
mod columns;
pub mod registry;
pub mod report;

use std::path::Path;

pub use cells::{cell_text, row_json};
pub use columns::{column_grid, columns_json};
use comfy_table::presets::NOTHING;
use frazil_table::catalog::CatalogAddress;
use indicatif::HumanCount;

use crate::terminal::inert;

/// Lines with their columns aligned.
pub fn grid(rows: impl IntoIterator<Item = Vec<String>>) -> Vec<String> {
    let mut table = comfy_table::Table::new();
    table
        .load_preset(NOTHING)
        .add_rows(rows.into_iter().map(|row| row.iter().map(|text| inert(text)).collect::<Vec<_>>()));
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    table.lines().map(|line| line.trim_end().to_owned()).collect()
}

pub fn indented(lines: Vec<String>) -> impl Iterator<Item = String> {
    lines.into_iter().map(|line| format!("  {line}"))
}

/// `1 row`, `1,200 rows`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(count), if count == 1 { "" } else { "s" })
}

pub fn shortened(text: &str, letters: usize) -> String {
    match text.char_indices().nth(letters) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}

pub fn local_path(location: &str) -> &str {
    location.strip_prefix("file://").unwrap_or(location)
}

/// For a command that the user may paste.
pub fn shell_word(path: &Path) -> String {
    match path.to_string_lossy() {
        text if text.chars().all(|letter| letter.is_alphanumeric() || "/._-".contains(letter)) => text.into_owned(),
        text => format!("'{}'", text.replace('\'', r"'\''")),
    }
}

/// For a command that the user may paste. A server's properties may be secrets, so they are left to the user.
pub fn catalog_words(catalog: &CatalogAddress) -> String {
    catalog.folder().map_or_else(|| format!("{catalog} [--catalog KEY=VALUE]..."), |folder| shell_word(folder))
}

pub fn duckdb_query(metadata_location: &str) -> String {
    format!("SELECT * FROM iceberg_scan('{}');", local_path(metadata_location).replace('\'', "''"))
}
