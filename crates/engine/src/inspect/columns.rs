//! A table's columns, and what is about to change in them.

use std::collections::HashMap;

use frazil_columns::variant::Shredded;
use frazil_columns::{Column, Kind, Shape};

#[derive(Debug, Clone)]
pub struct ColumnLine {
    pub path: String,
    pub ty: String,
    pub required: bool,
    /// Such as `new` or `was int`.
    pub change: Option<String>,
}

/// With `before`, each column that differs from it says how.
pub fn column_lines(shape: &Shape, before: Option<&Shape>) -> Vec<ColumnLine> {
    let earlier: Option<HashMap<_, _>> =
        before.map(|shape| shape.paths().into_iter().map(|(_, column)| (column.id, column)).collect());
    let line = |(path, column): (String, &Column)| {
        let change = earlier.as_ref().and_then(|earlier| change(earlier.get(&column.id).copied(), column));
        ColumnLine { path, ty: type_text(column), required: column.required, change }
    };
    shape.paths().into_iter().map(line).collect()
}

fn type_text(column: &Column) -> String {
    let shredded = if let Kind::Variant(shredding) = &column.kind { Shredded::list(shredding) } else { Vec::new() };
    let fields: Vec<_> = shredded.into_iter().map(|(path, ty)| format!("{path} {ty}")).collect();
    if fields.is_empty() { column.kind.name() } else { format!("variant ({})", fields.join(", ")) }
}

fn change(before: Option<&Column>, after: &Column) -> Option<String> {
    let Some(before) = before else { return Some("new".to_owned()) };
    let differences = [
        (before.name != after.name).then(|| format!("named {}", before.name)),
        (type_text(before) != type_text(after)).then(|| type_text(before)),
        (before.required != after.required).then(|| "required".to_owned()),
    ];
    let was = differences.into_iter().flatten().collect::<Vec<_>>().join(", ");
    (!was.is_empty()).then(|| format!("was {was}"))
}
