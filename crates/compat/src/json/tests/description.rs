//! The Avro description that Pulsar is given.

use apache_avro::schema_compatibility::SchemaCompatibility;
use fastrand::Rng;
use frazil_codec::{Parts, Scratch};

use super::*;

fn described(schema: &Value) -> Value {
    serde_json::from_slice(&parsed(schema).to_pulsar().unwrap().schema).unwrap()
}

fn engine(schema: &Value) -> frazil_codec::Format {
    let message = frazil_schema::pulsar::message_type(&parsed(schema).to_pulsar().unwrap()).unwrap();
    frazil_codec::Format::new(message).unwrap()
}

pub(super) fn engine_reads(format: &frazil_codec::Format, document: &Value) -> Result<Value, String> {
    let text = document.to_string();
    let value = format.read(Parts { key: None, value: Some(text.as_bytes()) }, &mut Scratch::default());
    Ok(frazil_codec::from_value(format.schema(), value.map_err(|fault| fault.to_string())?).unwrap())
}

#[test]
fn it_has_the_form_that_clients_expect() {
    let properties = json!({
        "id": {"type": "integer", "description": "The key"},
        "first-name": {"type": "string"},
        "tags": {"type": "object", "additionalProperties": {"type": "string"}, "logicalType": "variant"},
    });
    let fields = json!([
        {"name": "id", "type": "long", "doc": "The key"},
        {"name": "first_x2Dname", "type": ["null", "string"], "default": null, "json-name": "first-name"},
        {"name": "tags", "type": ["null", {"type": "map", "values": "string", "logicalType": "variant"}], "default": null},
    ]);
    let schema = with(object(properties), json!({"title": "My order!", "required": ["id"]}));
    assert_eq!(described(&schema), json!({"type": "record", "name": "Object", "namespace": "json", "fields": fields}));
    assert_eq!(described(&json!({"type": ["string", "integer"]}))["type"], "record");
}

#[test]
fn the_engine_reads_documents_by_it_unchanged() {
    let schema = object(json!({
        "at": {"type": "string", "format": "date-time"}, "state": {"enum": ["in progress", "done"]},
        "é-1": {"type": "integer"}, "_xE9_x2D1": {"type": "boolean"}, "either": {"type": ["string", "number"]},
        "any": {}, "free": {"type": "object"}, "pair": {"type": "array", "items": [{"type": "string"}]},
        "nested": {"$ref": "#/definitions/nested"},
    }));
    let nested = json!({"type": "array", "items": {"$ref": "#/definitions/nested"}});
    let format = engine(&with(schema, json!({"definitions": {"nested": nested}})));
    let document = json!({
        "at": "2024-01-31T12:00:00.50+02:00", "state": "in progress", "é-1": i64::MAX, "_xE9_x2D1": true, "either": 1.5,
        "any": [[{"a": [1, null]}]], "free": {"a": {"b": "c"}}, "pair": ["a", 1], "nested": [[[]], []],
    });
    assert_eq!(engine_reads(&format, &document).unwrap(), document);
}

#[test]
fn variant_marks_reach_the_engine_and_only_at_their_own_place() {
    let mark = json!({"logicalType": "variant", "variant-metadata-fields": "[\"a\"]"});
    let (shared, marked) = (json!({"$ref": "#/definitions/shared"}), |schema| with(schema, mark.clone()));
    let properties = json!({
        "a": marked(shared.clone()), "b": shared, "c": marked(json!({})), "d": marked(json!({"type": "object"})),
        "e": {"type": "array", "items": marked(shared.clone())}, "f": {"description": "logicalType: variant"},
    });
    let format = engine(&with(object(properties), json!({"definitions": {"shared": object(json!({"a": {}}))}})));
    let records = format.schema().records();
    let marks =
        records[0].fields.iter().map(|field| field.variants.first().map(|it| (it.path.len(), it.promoted.len())));
    assert_eq!(marks.collect::<Vec<_>>(), [Some((0, 1)), None, Some((0, 1)), Some((0, 1)), Some((1, 1)), Some((0, 0))]);
    assert!(records.iter().all(|record| record.variant.is_none()));
}

fn ordinary(random: &mut Rng, depth: usize) -> Value {
    match random.u8(..if depth == 0 { 7 } else { 12 }) {
        0..=2 => json!({"type": (["string", "integer", "number", "boolean"][random.usize(..4)])}),
        3 => json!({"type": [(["integer", "number", "null"][random.usize(..3)]), "string"]}),
        4 => json!({"enum": (["a", "b c", "d"][..random.usize(1..4)])}),
        5 => json!({"type": "string", "format": (["date-time", "uuid"][random.usize(..2)])}),
        6 => json!({"type": "object"}),
        7 => json!({"type": "array", "items": ordinary(random, depth - 1)}),
        8 => json!({"anyOf": [record(random, depth - 1), {"type": "null"}]}),
        _ => record(random, depth - 1),
    }
}

fn record(random: &mut Rng, depth: usize) -> Value {
    let names: Vec<_> = ["a", "b", "c-d", "9"].into_iter().filter(|_| random.u8(..4) > 0).collect();
    let property = |random: &mut Rng| if random.u8(..10) == 0 { json!({}) } else { ordinary(random, depth) };
    let properties: Value = names.iter().map(|name| (*name, property(random))).collect();
    let required: Value = names.into_iter().filter(|_| random.u8(..4) == 0).collect();
    json!({"type": "object", "title": random.u8(..).to_string(), "properties": properties, "required": required,
        "additionalProperties": random.bool()})
}

/// The same, but for one place.
fn edited(random: &mut Rng, schema: &Value) -> Value {
    let mut edited = schema.clone();
    let names: Vec<_> = schema["properties"].as_object().into_iter().flatten().map(|(name, _)| name).collect();
    let Some(name) = random.choice(names) else { return ordinary(random, 1) };
    match random.u8(..7) {
        0 => edited["properties"]["new"] = ordinary(random, 1),
        1 => edited["required"] = json!([]),
        2 if schema["required"] == json!([]) => drop(edited["properties"].as_object_mut().unwrap().remove(name)),
        3 if schema["properties"][name]["type"] != "array" => edited["properties"][name] = json!({}),
        _ => edited["properties"][name] = self::edited(random, &schema["properties"][name]),
    }
    edited
}

/// With each name replaced by its definition, since apache-avro compares names where a broker follows them.
fn in_full(description: &Value, count: &mut usize) -> Value {
    match description {
        Value::String(name) if name == "any.Object" => {
            *count += 1;
            json!({"type": "record", "name": "Object", "namespace": format!("any{count}"), "fields": []})
        }
        Value::Array(items) => items.iter().map(|item| in_full(item, count)).collect(),
        Value::Object(members) => members.iter().map(|(key, member)| (key, in_full(member, count))).collect(),
        other => other.clone(),
    }
}

#[test]
fn a_change_that_the_checker_accepts_is_one_that_avro_accepts() {
    let mut accepted = 0;
    for seed in 0..random::rounds(400) {
        let mut random = Rng::with_seed(seed);
        let old = record(&mut random, 2);
        let new = edited(&mut random, &old);
        let avro = |schema| {
            apache_avro::Schema::parse(&described(schema)).unwrap();
            apache_avro::Schema::parse(&in_full(&described(schema), &mut 0)).unwrap()
        };
        for (reader, writer) in [(&old, &new), (&new, &old)] {
            if reads(reader, writer, Direction::Backward, false).problems.is_empty() {
                accepted += 1;
                let outcome = SchemaCompatibility::can_read(&avro(writer), &avro(reader));
                assert!(outcome.is_ok(), "seed {seed}\nreader {reader}\nwriter {writer}\n{outcome:?}");
            }
        }
    }
    assert!(accepted > 200, "{accepted}");
}
