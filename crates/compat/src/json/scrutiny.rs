//! What a new schema is held to: its draft's meta-schema.

use frazil_schema::json_schema::{Draft, TYPES};
use jsonschema::ValidationError;
use jsonschema::error::ValidationErrorKind;
use serde_json::{Map, Value, json};

use super::fields::excerpt;
use super::graph::Graph;
use super::text;
use crate::Invalid;

pub(super) fn examine(text: &str, root: &Value) -> Result<(), Invalid> {
    if is_avro(root) {
        let reason = "this is an Avro schema, not a JSON Schema; give it as Avro, in a file that ends in .avsc";
        return Err(text::locate(Invalid::new(reason), text, root, root.get("type").unwrap_or(root)));
    }
    let (draft, outcome) = match Draft::of_document(root) {
        Draft::Four => ("4", jsonschema::draft4::meta::validate(root)),
        Draft::Six => ("6", jsonschema::draft6::meta::validate(root)),
        Draft::Seven => ("7", jsonschema::draft7::meta::validate(root)),
        Draft::Of2019 => ("2019-09", jsonschema::draft201909::meta::validate(root)),
        Draft::Of2020 => ("2020-12", jsonschema::draft202012::meta::validate(root)),
    };
    outcome.map_err(|error| {
        let error = deepest(&error);
        let pointer = error.instance_path().as_str();
        let part = root.pointer(pointer).unwrap_or(root);
        let keyword = pointer.trim_end_matches(|letter: char| letter.is_ascii_digit()).trim_end_matches('/');
        let is_type = keyword.ends_with("/type") && matches!(error.kind(), ValidationErrorKind::Enum { .. });
        let complaint = match part.as_str().filter(|_| is_type) {
            Some(name) => format!("there is no type {}{}", excerpt(part), frazil_schema::suggestion(name, TYPES)),
            None => error.masked_with("the value").to_string(),
        };
        let place = if pointer.is_empty() { "the schema" } else { pointer };
        text::locate(Invalid::new(format!("{place} is not valid in draft {draft}: {complaint}")), text, root, part)
    })
}

/// The later meta-schemas let any text pass for a pattern. `documents` are the schema and its imports, each with its
/// name and text.
pub(super) fn examine_patterns<'d>(
    linked: &Value,
    mut documents: impl Iterator<Item = (Option<&'d str>, &'d str, &'d Value)>,
) -> Result<(), Invalid> {
    let is_malformed = |pattern: &&str| !jsonschema::draft7::meta::is_valid(&json!({"pattern": pattern}));
    let Some(pattern) = Graph::of_one(linked).0.patterns().into_iter().find(is_malformed) else { return Ok(()) };
    let invalid = Invalid::new(format!("the pattern {} is not a regular expression", excerpt(&pattern.into())));
    let located = documents.find_map(|(name, text, root)| {
        let located = text::locate(invalid.clone(), text, root, place_of(pattern, root)?);
        Some(Invalid { file: name.map(str::to_owned), ..located })
    });
    Err(located.unwrap_or(invalid))
}

fn place_of<'v>(pattern: &str, json: &'v Value) -> Option<&'v Value> {
    let here = json.get("pattern").filter(|it| *it == pattern).or(json["patternProperties"].get(pattern));
    let mut inner = json.as_array().into_iter().flatten().chain(json.as_object().into_iter().flat_map(Map::values));
    here.or_else(|| inner.find_map(|inner| place_of(pattern, inner)))
}

fn is_avro(root: &Value) -> bool {
    match root {
        Value::Array(branches) => branches.iter().any(is_avro),
        _ => matches!(root["type"].as_str(), Some("record" | "enum" | "fixed")) && root["name"].is_string(),
    }
}

/// A meta-schema offers alternatives, and the one that got furthest says what is wrong.
fn deepest<'e>(error: &'e ValidationError<'e>) -> &'e ValidationError<'e> {
    let ValidationErrorKind::AnyOf { context } = error.kind() else { return error };
    let inner = context.iter().flatten().map(deepest).rev();
    inner.max_by_key(|inner| inner.instance_path().as_str().len()).unwrap_or(error)
}
