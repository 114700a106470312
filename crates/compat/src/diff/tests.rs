use serde_json::{Value, json};

use super::*;
use crate::avro::tests::{parsed, record};
use crate::{Format, Scrutiny, Source};

fn changes(old: Value, new: Value, mode: Mode) -> Vec<String> {
    let changes =
        diff(&parsed(record("R", old)), &parsed(record("R", new)), Rules { mode, strict: false, examples: false });
    let line = |change: Change| {
        let (before, after) = (change.before.unwrap_or_default(), change.after.unwrap_or_default());
        format!("{:?} {} {:?}: {before} > {after}", change.kind, change.field, change.safety)
    };
    changes.into_iter().map(line).collect()
}

#[test]
fn each_kind_of_change_has_the_safety_of_its_mode() {
    let old = json!([{"name": "a", "type": "int"}, {"name": "b", "type": "int"}, {"name": "c", "type": "int", "default": 1},
        {"name": "d", "type": "int"}, {"name": "same", "type": "int"}]);
    let new = json!([{"name": "a", "type": "long"}, {"name": "z", "type": "int", "aliases": ["b"]},
        {"name": "d", "type": "int", "doc": "D"}, {"name": "same", "type": "int"}, {"name": "e", "type": "string"}]);
    let expected = [
        "Changed a Risky: int > long",
        "Renamed z Risky: b: int > z: int",
        "Documented d Safe: int > int",
        "Added e Breaking:  > string",
        "Removed c Safe: int = 1 > ",
    ];
    assert_eq!(changes(old.clone(), new.clone(), Mode::Backward), expected);
    assert_eq!(changes(old.clone(), new, Mode::Full)[0], "Changed a Breaking: int > long");
    assert_eq!(changes(old.clone(), old, Mode::Full), [""; 0]);
}

#[test]
fn a_type_whose_first_use_moves_is_still_compared_with_itself() {
    let point = |ty| record("P", json!([{"name": "n", "type": ty}, {"name": "m", "type": "int"}]));
    let old = json!([{"name": "b", "type": point("int")}]);
    let new = json!([{"name": "a", "type": ["null", point("long")], "default": null}, {"name": "b", "type": "P"}]);
    assert_eq!(
        changes(old.clone(), new.clone(), Mode::Backward),
        ["Added a Safe:  > P or null = null", "Changed a.n Risky: int > long"]
    );
    assert_eq!(
        changes(new, old, Mode::Backward),
        ["Changed b.n Breaking: long > int", "Removed a Safe: P or null = null > "]
    );
}

#[test]
fn a_union_that_gains_a_record_keeps_the_fields_of_the_first() {
    let named = |name| record(name, json!([{"name": "n", "type": "int"}]));
    let (old, new) = (
        json!([{"name": "x", "type": ["null", named("A")]}]),
        json!([{"name": "x", "type": ["null", named("A"), named("B")]}]),
    );
    assert_eq!(
        changes(old, new, Mode::Backward),
        ["Changed x Risky: A or null > A or B or null", "Added x.B Safe:  > B"]
    );
}

#[test]
fn protobuf_fields_are_matched_by_number_and_then_by_name() {
    let message = |fields| {
        let text = format!("syntax = 'proto3'; message M {{ {fields} }}");
        Definition::parse(&Source::new(Format::Protobuf, text), Scrutiny::New).unwrap()
    };
    let (old, new) =
        (message("int32 a = 1; int32 b = 2; int32 c = 3;"), message("int32 z = 1; int32 b = 4; string c = 3;"));
    let changes = diff(&old, &new, Rules { mode: Mode::Full, strict: false, examples: false });
    let kinds: Vec<_> = changes.iter().map(|change| format!("{:?} {}", change.kind, change.field)).collect();
    assert_eq!(kinds, ["Renamed M.z", "Changed M.b", "Changed M.c"]);
    assert_eq!((changes[1].after.as_deref(), changes[2].safety), (Some("int32, number 4"), Safety::Breaking));
}

#[test]
fn json_properties_are_matched_by_name() {
    let object = |ty, required: &[&str]| {
        let schema =
            json!({"type": "object", "properties": {"a": {"type": ty}, "b": {"type": "string"}}, "required": required});
        Definition::parse(&Source::new(Format::Json, schema.to_string()), Scrutiny::New).unwrap()
    };
    let changes = diff(
        &object("integer", &[]),
        &object("number", &["b"]),
        Rules { mode: Mode::Backward, strict: false, examples: false },
    );
    let kinds: Vec<_> = changes.iter().map(|change| format!("{} {:?}", change.field, change.safety)).collect();
    assert_eq!(kinds, ["a Risky", "b Breaking"]);
}
