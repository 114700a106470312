mod corpus;
mod limits;
mod random;
mod rules;
mod text;

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::definition::compare;
use crate::reading::{Findings, Reading};
use crate::{Definition, Direction, Earlier, Format, Mode, Report, Rules, Scrutiny, Source, check};

pub(crate) fn parsed(schema: impl ToString) -> Definition {
    Definition::parse(&Source::new(Format::Avro, schema.to_string()), Scrutiny::New).unwrap()
}

pub(crate) fn record(name: &str, fields: Value) -> Value {
    json!({"type": "record", "name": name, "fields": fields})
}

/// A record with the one field `x`.
fn holding(ty: Value) -> Value {
    record("R", json!([{"name": "x", "type": ty}]))
}

fn enumeration(symbols: &[&str], default: Option<&str>) -> Value {
    json!({"type": "enum", "name": "E", "symbols": symbols, "default": default})
}

fn report(old: &Value, new: &Value, mode: Mode) -> Report {
    let earlier = [Earlier { label: "old", definition: &parsed(old) }];
    check(&earlier, &parsed(new), Rules { mode, strict: false, examples: true })
}

/// With all the time that examples may need.
fn found(old: &Definition, new: &Definition, direction: Direction) -> Findings {
    compare(old, new, Reading { direction, strict: false, examples_until: Instant::now() + Duration::from_secs(3600) })
}
