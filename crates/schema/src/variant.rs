//! Where a schema asks for a variant column. The request changes no type, so only a table looks at it.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::SchemaError;
use crate::visits::{BYTES_FOR_A_LOOK, Visits};

const LOGICAL_TYPE: &str = "logicalType";
const VARIANT: &str = "variant";
const PROMOTED: &str = "variant-metadata-fields";

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct VariantMark {
    /// The way from a field, or from the schema's root, to the marked type. Unions take no step.
    pub path: Vec<Container>,
    /// The fields inside that are to have typed columns.
    pub promoted: Vec<String>,
    /// It stands for a column that a table has already, so no option is needed and nothing is promoted anew.
    pub is_stored: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Container {
    List,
    Map,
}

impl VariantMark {
    /// The mark on this very type or field, of Avro or of JSON Schema.
    pub fn on<'a>(attribute: impl Fn(&str) -> Option<&'a Value>) -> Option<Self> {
        let text = |name| attribute(name).and_then(Value::as_str);
        let is_marked = text(LOGICAL_TYPE) == Some(VARIANT)
            || [text("description"), text("doc")].into_iter().flatten().any(describes_a_variant);
        is_marked.then(|| Self { promoted: names(attribute(PROMOTED)), ..Self::default() })
    }

    /// Writes it into an Avro type or field.
    pub fn put_on(&self, avro: &mut Value) {
        print(self, &self.path, avro);
    }
}

fn describes_a_variant(description: &str) -> bool {
    description.split(LOGICAL_TYPE).skip(1).any(|after| {
        let value = after.trim_start().strip_prefix(':').unwrap_or_default().trim_start();
        value.split(|letter: char| !letter.is_alphanumeric()).next() == Some(VARIANT)
    })
}

/// A list, or text that holds one with any quotes or none.
fn names(listed: Option<&Value>) -> Vec<String> {
    match listed {
        Some(Value::Array(names)) => names.iter().filter_map(Value::as_str).map(str::to_owned).collect(),
        Some(Value::String(text)) => serde_json::from_str(text).unwrap_or_else(|_| {
            let loose = text.split(',').map(|name| name.trim_matches(|letter| " \t\n[]'\"".contains(letter)));
            loose.filter(|name| !name.is_empty()).map(str::to_owned).collect()
        }),
        _ => Vec::new(),
    }
}

/// The marks on a field or type, and inside its lists, maps and unions. `inner` gives what lies one step further in.
fn find<'a>(
    start: &'a Value,
    visits: &mut Visits,
    inner: impl Fn(&'a Value) -> Vec<(Option<Container>, &'a Value)>,
) -> Result<Vec<VariantMark>, SchemaError> {
    let (mut found, mut visited) = (Vec::new(), HashSet::new());
    let mut waiting = vec![(Vec::new(), start)];
    while let Some((path, json)) = waiting.pop() {
        if !visited.insert(std::ptr::from_ref(json)) {
            continue;
        }
        if let Some(mut mark) = VariantMark::on(|name| json.get(name)) {
            if path.is_empty() && mark.promoted.is_empty() {
                mark.promoted = names(start.get(PROMOTED));
            }
            visits.count_bytes(mark.promoted.iter().map(|name| BYTES_FOR_A_LOOK + name.len()).sum())?;
            found.push(VariantMark { path: path.clone(), ..mark });
        }
        let next = inner(json);
        visits.count_bytes(next.len() * (BYTES_FOR_A_LOOK + path.len()))?;
        waiting.extend(next.into_iter().map(|(step, json)| (path.iter().copied().chain(step).collect(), json)));
    }
    Ok(found)
}

pub(crate) fn in_avro(field_or_type: &Value, visits: &mut Visits) -> Result<Vec<VariantMark>, SchemaError> {
    find(field_or_type, visits, |json| match (json, json.get("type")) {
        (Value::Array(branches), _) => branches.iter().map(|branch| (None, branch)).collect(),
        (_, Some(kind)) if kind == "array" => vec![(Some(Container::List), &json["items"])],
        (_, Some(kind)) if kind == "map" => vec![(Some(Container::Map), &json["values"])],
        (_, inner) => inner.map(|inner| (None, inner)).into_iter().collect(),
    })
}

pub(crate) fn in_json_schema<'a>(
    schema: &'a Value,
    document: &'a Value,
    visits: &mut Visits,
) -> Result<Vec<VariantMark>, SchemaError> {
    find(schema, visits, |json| {
        let target = json.get("$ref").and_then(|place| document.pointer(place.as_str()?.strip_prefix('#')?));
        let members = ["oneOf", "anyOf", "allOf"].into_iter().filter_map(|keyword| json.get(keyword)?.as_array());
        let contents = [(Container::List, "items"), (Container::Map, "additionalProperties")];
        let contents = contents.into_iter().filter_map(|(step, keyword)| Some((Some(step), json.get(keyword)?)));
        target.into_iter().chain(members.flatten()).map(|same| (None, same)).chain(contents).collect()
    })
}

/// Writes a mark into an Avro type, or into a record's own definition.
pub(crate) fn print(mark: &VariantMark, path: &[Container], ty: &mut Value) {
    if let Value::Array(branches) = ty {
        return branches.iter_mut().filter(|branch| *branch != "null").for_each(|branch| print(mark, path, branch));
    }
    if let Some((step, rest)) = path.split_first() {
        let keyword = if *step == Container::List { "items" } else { "values" };
        return ty.get_mut(keyword).into_iter().for_each(|inner| print(mark, rest, inner));
    }
    if ty.is_string() {
        *ty = json!({"type": ty.take()});
    }
    // A type has only one logical type.
    match ty.get(LOGICAL_TYPE) {
        Some(other) if other != VARIANT => ty["doc"] = format!("{LOGICAL_TYPE}: {VARIANT}").into(),
        _ => ty[LOGICAL_TYPE] = VARIANT.into(),
    }
    if !mark.promoted.is_empty() {
        ty[PROMOTED] = Value::from(mark.promoted.as_slice()).to_string().into();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::avro::{self, Payload};

    fn summary(marks: &[VariantMark]) -> String {
        marks.iter().map(|mark| format!("{:?}{:?}", mark.path, mark.promoted)).collect()
    }

    #[test]
    fn avro_marks_are_found_in_each_place_and_survive_printing() {
        let map = |names: Value| json!({"type": "map", "values": "int", LOGICAL_TYPE: VARIANT, PROMOTED: names});
        let date = json!({"type": "int", LOGICAL_TYPE: "date"});
        let fields = json!([
            {"name": "a", "type": map(r#"["x,y"]"#.into())},
            {"name": "b", "type": ["null", map("['x', 'y']".into())]},
            {"name": "c", "type": {"type": "array", "items": map(json!(["x"]))}},
            {"name": "d", "type": date, LOGICAL_TYPE: VARIANT},
            {"name": "e", "type": "int", "doc": "Anything. logicalType: variant"},
            {"name": "f", "type": "int", "doc": "logicalType: variants"},
        ]);
        let mut text = json!({"type": "record", "name": "R", "fields": fields}).to_string();
        for _ in 0..2 {
            let schema = avro::parse(text.as_bytes(), Payload::Avro).unwrap();
            let fields = schema.records()[0].fields.iter();
            let found: Vec<_> = fields.map(|field| summary(&field.variants[..field.variants.len().min(1)])).collect();
            assert_eq!(found, [r#"[]["x,y"]"#, r#"[]["x", "y"]"#, r#"[List]["x"]"#, "[][]", "[][]", ""]);
            text = avro::print(&schema).unwrap();
        }
    }

    #[test]
    fn json_schema_marks_are_followed_through_references_that_loop() {
        let marked = json!({"description": "logicalType: variant"});
        let document = json!({"oneOf": [{"items": {"$ref": "#"}}, {"additionalProperties": marked}]});
        assert_eq!(summary(&in_json_schema(&document, &document, &mut Visits::default()).unwrap()), "[Map][]");
    }

    #[test]
    fn names_that_many_marks_share_are_counted_for_each() {
        let branches = vec![json!({"type": "int", LOGICAL_TYPE: VARIANT}); 100];
        let field = json!({"type": branches, PROMOTED: ["n".repeat(1 << 20)]});
        assert!(in_avro(&field, &mut Visits::default()).unwrap_err().to_string().ends_with("limit of 64 MiB"));
    }
}
