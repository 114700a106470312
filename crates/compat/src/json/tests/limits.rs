//! Schemas that are made to be slow or deep. Each ends in a verdict or in a refusal that names a limit.

use super::*;

fn defining(count: usize, definition: impl Fn(Value) -> Value, last: Value) -> Value {
    let link = |at: usize| json!({"$ref": format!("#/$defs/{at}")});
    let chain = (0..count).map(|at| (at.to_string(), definition(link(at + 1))));
    let definitions: Value = chain.chain([(count.to_string(), last)]).collect();
    modern(json!({"$ref": "#/$defs/0", "$defs": definitions}))
}

fn numbered(count: usize, each: impl Fn(usize) -> Value) -> Value {
    (0..count).map(|at| (format!("p{at}"), each(at))).collect()
}

/// `make` is given a narrow schema to hold, and then a wider one. The outcome is that of the wider reader and of the
/// narrower: `passes`, or the first problem's kind.
fn outcomes(name: &str, make: impl Fn(Value) -> Value + Send) -> String {
    let run = move || {
        let [narrow, wide] = ["integer", "number"].map(|ty| source(&make(json!({"type": ty}))));
        assert!(narrow.text.len() <= 512 << 10, "{name}: {}", narrow.text.len());
        let (narrow, wide) = match [narrow, wide].map(|source| Schema::parse(&source, Scrutiny::New)) {
            [Ok(narrow), Ok(wide)] => (narrow, wide),
            [Err(invalid), _] | [_, Err(invalid)] => return invalid.reason,
        };
        narrow.fields();
        if let Ok(info) = narrow.to_pulsar() {
            frazil_schema::pulsar::message_type(&info).unwrap();
        }
        let outcome = |(reader, writer): (&Schema, &Schema)| {
            let problems = reader.reads(writer, reading(Direction::Backward, true)).problems;
            problems.first().map_or("passes".to_owned(), |problem| problem.kind.clone())
        };
        [(&wide, &narrow), (&narrow, &wide)].map(outcome).join(", ")
    };
    std::thread::scope(|scope| {
        std::thread::Builder::new().stack_size(16 << 20).spawn_scoped(scope, run).unwrap().join().unwrap()
    })
}

const DECIDED: &str = "passes, type-changed";

#[test]
fn depth() {
    let nested = |levels: usize| move |last| (0..levels).fold(last, |inner, _| object(json!({"a": inner})));
    assert_eq!(outcomes("128 levels", nested(128)), DECIDED);
    assert!(outcomes("129 levels", nested(129)).contains("limit of 128"));
    assert!(outcomes("aliases", |last| defining(10_000, |next| next, last)).contains("limit of 128"));
    let chain = |last| defining(6000, |next| object(json!({"a": next})), last);
    assert_eq!(outcomes("chain", chain), "too-complex, too-complex");
    let beside_chain = |last| {
        let chain = defining(6000, |next| object(json!({"a": next})), json!({}));
        with(chain, json!({"properties": {"b": last}}))
    };
    assert_eq!(outcomes("beside a chain", beside_chain), DECIDED);
}

#[test]
fn references_that_double() {
    let required = |next: Value| with(object(json!({"a": next, "b": next})), json!({"required": ["a", "b"]}));
    assert_eq!(outcomes("properties", |last| defining(100, required, last)), DECIDED);
    assert_eq!(outcomes("allOf", |last| defining(60, |next| json!({"allOf": [next, next]}), last)), DECIDED);
    let containers = |next: Value| json!({"type": ["array", "object"], "items": next, "additionalProperties": next});
    assert_eq!(outcomes("containers", |last| defining(100, containers, last)), DECIDED);
    assert_eq!(outcomes("anyOf", |last| defining(60, twice("anyOf"), last)), "too-complex, too-complex");
}

fn twice(keyword: &'static str) -> impl Fn(Value) -> Value {
    move |next| json!({keyword: [next, with(next.clone(), json!({"minimum": 1}))]})
}

#[test]
fn the_validator_is_not_kept_busy() {
    let with_definitions = |keyword, properties: Value| {
        let definitions = defining(50, twice(keyword), json!({"type": "null"}))["$defs"].take();
        modern(json!({"properties": properties, "$defs": definitions}))
    };
    let errors =
        |last| with_definitions("anyOf", json!({"a": {"anyOf": [last, {"type": "null", "$ref": "#/$defs/0"}]}}));
    assert_eq!(outcomes("errors", errors), DECIDED);
    let closed = json!({"$ref": "#/$defs/0", "unevaluatedProperties": false, "unevaluatedItems": false});
    assert_eq!(outcomes("unevaluated", |last| with_definitions("allOf", json!({"a": last, "b": closed}))), DECIDED);
}

#[test]
fn many_properties_and_values() {
    assert_eq!(outcomes("many properties", |last| object(numbered(10_000, |_| last.clone()))), DECIDED);
    let listed = |last| object(json!({"a": last, "b": {"enum": (0..60_000).collect::<Value>()}}));
    assert_eq!(outcomes("enum", listed), DECIDED);
    let constants = |last: Value| {
        let count = if last["type"] == "number" { 5001 } else { 5000 };
        json!({"oneOf": (0..count).map(|at| json!({"const": at})).collect::<Value>()})
    };
    assert_eq!(outcomes("constants", constants), "passes, value-not-allowed");
}

#[test]
fn many_alternatives() {
    let events = |count: usize, is_tagged: bool| {
        move |last: Value| {
            let event = |at: usize| {
                let tag = if is_tagged { "tag".to_owned() } else { format!("p{at}") };
                with(object(json!({&tag: {"const": at}, "n": last})), json!({"required": [tag]}))
            };
            json!({"oneOf": (0..count).map(event).collect::<Value>()})
        }
    };
    assert_eq!(outcomes("300 events", events(300, true)), DECIDED);
    assert_eq!(outcomes("untagged", events(1000, false)), "too-complex, too-complex");
}

#[test]
fn many_conditions() {
    let conditions = |last| {
        let condition = |at| json!({"if": {"required": [format!("p{at}")]}, "then": {"required": [format!("q{at}")]}});
        with(object(json!({"a": last})), json!({"allOf": (0..200).map(condition).collect::<Value>()}))
    };
    assert_eq!(outcomes("conditions", conditions), DECIDED);
}

#[test]
fn many_parts() {
    let parts =
        |last: Value| json!({"allOf": (0..6000).map(|at| object(json!({format!("p{at}"): last}))).collect::<Value>()});
    assert_eq!(outcomes("parts", parts), "too-complex, too-complex");
}

#[test]
fn long_notes_at_many_places() {
    let repeated = |last: Value| {
        let long = json!({"description": "x".repeat(100_000), "default": (0..20_000).collect::<Value>()});
        let properties = with(numbered(6000, |_| json!({"$ref": "#/definitions/a"})), json!({"a": last}));
        with(object(properties), json!({"definitions": {"a": long}}))
    };
    assert_eq!(outcomes("repeated notes", repeated), DECIDED);
}

#[test]
fn patterns_and_sizes() {
    let beside = |other: Value| move |last| with(object(json!({"a": last, "b": other})), json!({"required": ["b"]}));
    for (name, other) in [
        ("backtracking", json!({"type": "string", "pattern": "^(?=a)(a*)*\\1b$", "minLength": 200})),
        ("repetition", json!({"type": "string", "pattern": "((\\p{L}{1000}){1000}){1000}"})),
        ("empty repetition", json!({"type": "string", "pattern": "((){1000}){1000}"})),
        ("escapes", object(numbered(100, |at| json!({"pattern": format!("{at}{}", "\\0".repeat(1500))})))),
        ("many patterns", object(numbered(2000, |at| json!({"pattern": format!("\\p{{L}}{{20}}{at}")})))),
        ("pattern properties", json!({"patternProperties": numbered(5000, |_| json!({})), "minProperties": 900})),
        ("one long pattern", json!({"pattern": "\\0".repeat(160_000)})),
        ("long name", object(json!({"n".repeat(200_000): {}}))),
        ("length", json!({"type": "string", "minLength": u64::MAX})),
        ("items", json!({"type": "array", "minItems": 1_000_000_000_000_u64})),
        (
            "nested items",
            (0..20).fold(json!({}), |items, _| json!({"type": "array", "minItems": 1000, "items": items})),
        ),
        ("step", json!({"type": "number", "multipleOf": 1e-308, "minimum": 1e308})),
    ] {
        assert_eq!(outcomes(name, beside(other)), DECIDED, "{name}");
    }
}
