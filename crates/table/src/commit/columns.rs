//! Whether files written for one shape may go into the table as it is now. No I/O.

use std::collections::{HashMap, HashSet};

use frazil_columns::{Column, Kind, Shape};

#[derive(Debug, PartialEq, Eq)]
pub(super) enum SchemaStep {
    Keep,
    /// The table is as the writer found it, and takes on the writer's shape.
    Evolve,
    /// The files' field ids no longer mean the same columns.
    Refuse,
}

/// `base` is the shape that the writer found, and `written` what it made of that.
pub(super) fn schema_step(table: &Shape, base: &Shape, written: &Shape) -> SchemaStep {
    if table == written {
        SchemaStep::Keep
    } else if table == base {
        SchemaStep::Evolve
    } else if holds(&table.columns, &written.columns, base) {
        SchemaStep::Keep
    } else {
        SchemaStep::Refuse
    }
}

fn holds(table: &[Column], written: &[Column], base: &Shape) -> bool {
    let by_id: HashMap<_, _> = table.iter().map(|column| (column.id, column)).collect();
    let written_ids: HashSet<_> = written.iter().map(|column| column.id).collect();
    let is_held = |ours: &Column| {
        let Some(theirs) = by_id.get(&ours.id) else { return false };
        // Two writers may each have given a new id to a field of their own.
        let is_same_field = ours.id <= base.last_id || theirs.name == ours.name;
        let holds_values = match (&theirs.kind, &ours.kind) {
            (Kind::Primitive(stored), Kind::Primitive(written)) => stored.holds(*written),
            (stored, written) => stored.name() == written.name() && holds(theirs.children(), ours.children(), base),
        };
        is_same_field && holds_values && (ours.required || !theirs.required)
    };
    written.iter().all(is_held) && table.iter().all(|theirs| !theirs.required || written_ids.contains(&theirs.id))
}

#[cfg(test)]
mod tests {
    use frazil_columns::Primitive::{self, Int, Long};

    use super::*;

    fn shape(columns: &[(&str, Primitive, bool)]) -> Shape {
        let columns = (1..)
            .zip(columns)
            .map(|(id, (name, ty, required))| Column::new(id, *name, *required, Kind::Primitive(*ty)));
        let columns: Vec<_> = columns.collect();
        Shape { last_id: columns.len() as i32, columns, ..Shape::default() }
    }

    #[test]
    fn files_go_in_only_where_their_ids_mean_the_same() {
        let id = ("id", Int, true);
        let (base, written) = (shape(&[id]), shape(&[id, ("a", Int, false)]));
        let step = |table: &[_]| schema_step(&shape(table), &base, &written);
        assert_eq!(step(&[id]), SchemaStep::Evolve);
        assert_eq!(step(&[("renamed", Long, false), ("a", Long, false), ("b", Int, false)]), SchemaStep::Keep);
        assert_eq!(step(&[id, ("b", Int, false)]), SchemaStep::Refuse, "the new id went to another field");
        assert_eq!(step(&[id, ("a", Int, true)]), SchemaStep::Refuse, "our nulls would not fit");
        assert_eq!(step(&[id, ("a", Int, false), ("b", Int, true)]), SchemaStep::Refuse, "we lack a required column");
        assert_eq!(step(&[("id", Long, true)]), SchemaStep::Refuse, "our change would undo theirs");
    }

    #[test]
    fn the_widest_table_is_matched_by_id_in_any_order() {
        let written = shape(&vec![("a", Int, true); frazil_columns::MAX_COLUMNS]);
        let mut table = written.clone();
        table.columns.reverse();
        assert_eq!(schema_step(&table, &written, &written), SchemaStep::Keep);
        table.columns.pop();
        assert_eq!(schema_step(&table, &written, &written), SchemaStep::Refuse);
    }
}
