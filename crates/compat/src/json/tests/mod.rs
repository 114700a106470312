mod corpora;
mod description;
mod limits;
mod parsing;
mod random;
mod rules;

use std::time::{Duration, Instant};

use jsonschema::Validator;
use serde_json::{Value, json};

use super::Schema;
use crate::reading::{Findings, Reading};
use crate::{Direction, Format, Scrutiny, Source};

const DRAFT_2020: &str = "https://json-schema.org/draft/2020-12/schema";

fn source(schema: &Value) -> Source {
    Source::new(Format::Json, schema.to_string())
}

fn parsed(schema: &Value) -> Schema {
    Schema::parse(&source(schema), Scrutiny::New).unwrap_or_else(|invalid| panic!("{schema}: {invalid}"))
}

fn modern(mut schema: Value) -> Value {
    schema["$schema"] = DRAFT_2020.into();
    schema
}

fn reading(direction: Direction, strict: bool) -> Reading {
    Reading { direction, strict, examples_until: Instant::now() + Duration::from_secs(3600) }
}

/// Of the author's own text, so that it owes nothing to the linking.
fn validator(schema: &Value) -> Validator {
    let options = jsonschema::options().should_validate_formats(false);
    let options = if schema.get("$schema").is_some() { options } else { options.with_draft(jsonschema::Draft::Draft7) };
    options.build(schema).unwrap()
}

/// Asserts that each document that it shows does break.
fn reads(reader: &Value, writer: &Value, direction: Direction, strict: bool) -> Findings {
    let findings = parsed(reader).reads(&parsed(writer), reading(direction, strict));
    for example in findings.problems.iter().filter_map(|problem| problem.example.as_ref()) {
        let record = &example.record;
        assert!(
            validator(writer).is_valid(record) && !validator(reader).is_valid(record),
            "{record} {reader} {writer}"
        );
    }
    findings
}

fn object(properties: Value) -> Value {
    json!({"type": "object", "properties": properties})
}

fn with(mut schema: Value, more: Value) -> Value {
    schema.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    schema
}
