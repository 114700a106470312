//! A table's columns, and what is about to change in them.

use frazil_columns::variant::Shredded;
use frazil_columns::{Column, Kind, Shape};
use frazil_engine::inspect::column_lines;
use serde_json::{Value, json};

use super::grid;

/// With `before`, each column that differs from it says how.
pub fn column_grid(shape: &Shape, before: Option<&Shape>) -> Vec<String> {
    grid(column_lines(shape, before).into_iter().map(|line| {
        let change = line.change.map(|change| format!("<- {change}")).unwrap_or_default();
        vec![line.path, line.ty, if line.required { "required" } else { "optional" }.to_owned(), change]
    }))
}

pub fn columns_json(shape: &Shape) -> Value {
    let describe = |(path, column): (String, &Column)| {
        let mut json = json!({"id": column.id, "name": path, "type": column.kind.name(), "required": column.required});
        if let Kind::Variant(shredding) = &column.kind {
            for (path, ty) in Shredded::list(shredding) {
                json["shredded"][path] = ty.to_string().into();
            }
        }
        json
    };
    shape.paths().into_iter().map(describe).collect()
}
