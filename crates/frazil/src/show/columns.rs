//! A table's columns, and what is about to change in them.

use std::collections::HashMap;

use frazil_columns::{Column, Shape};
use serde_json::{Value, json};

use super::grid;

/// With `before`, each column that differs from it says how.
pub fn column_grid(shape: &Shape, before: Option<&Shape>) -> Vec<String> {
    let earlier: Option<HashMap<_, _>> =
        before.map(|shape| shape.paths().into_iter().map(|(_, column)| (column.id, column)).collect());
    grid(shape.paths().into_iter().map(|(path, column)| {
        let change = earlier.as_ref().map_or(String::new(), |earlier| change(earlier.get(&column.id).copied(), column));
        vec![path, column.kind.name(), if column.required { "required" } else { "optional" }.to_owned(), change]
    }))
}

fn change(before: Option<&Column>, after: &Column) -> String {
    let Some(before) = before else { return "<- new".to_owned() };
    let differences = [
        (before.name != after.name).then(|| format!("named {}", before.name)),
        (before.kind.name() != after.kind.name()).then(|| before.kind.name()),
        (before.required != after.required).then(|| "required".to_owned()),
    ];
    match differences.into_iter().flatten().collect::<Vec<_>>().join(", ") {
        same if same.is_empty() => same,
        was => format!("<- was {was}"),
    }
}

pub fn columns_json(shape: &Shape) -> Value {
    let describe = |(path, column): (String, &Column)| json!({"id": column.id, "name": path, "type": column.kind.name(), "required": column.required});
    shape.paths().into_iter().map(describe).collect()
}
