//! What each kind of change is told, and shown.

use super::*;
use crate::Finding;

/// The kind, the field, and any record with its outcome.
fn summary(findings: &[Finding]) -> Vec<String> {
    let line = |finding: &Finding| {
        let example = finding.example.as_ref().map(|example| format!(" {} {}", example.record, example.outcome));
        format!("{} {}{}", finding.kind, finding.field, example.unwrap_or_default())
    };
    findings.iter().map(line).collect()
}

fn logical(ty: &str, name: &str) -> Value {
    json!({"type": ty, "logicalType": name})
}

fn decimal(precision: u32, scale: u32) -> Value {
    json!({"type": "bytes", "logicalType": "decimal", "precision": precision, "scale": scale})
}

#[test]
fn a_problem_shows_the_record_that_breaks() {
    let fixed = |size| json!({"type": "fixed", "name": "F", "size": size});
    let empty = |name| record(name, json!([]));
    let map = |ty| json!({"type": "map", "values": {"type": "array", "items": ty}});
    let cases = [
        (json!("long"), json!("int"), r#"type-mismatch x {"x":3000000000} the reader fails: the message has long"#),
        (map("double"), map("float"), r#"type-mismatch x {"x":{"key":[0.1]}} the reader fails"#),
        (json!(["null", "int"]), json!("int"), r#"missing-branch x {"x":null} the reader fails: the message has null"#),
        (
            json!(["null", empty("A"), empty("B")]),
            json!(["null", empty("A")]),
            r#"missing-branch x {"x":{"B":{}}} the reader fails"#,
        ),
        (enumeration(&["A", "B"], None), enumeration(&["A"], None), r#"missing-symbol x {"x":"B"} the reader fails"#),
        (fixed(1), fixed(2), r#"fixed-size x {"x":"YQ=="} the reader fails"#),
        (empty("A"), empty("B"), "name-mismatch x"),
        (
            empty("A"),
            record("A", json!([{"name": "y", "type": "int"}])),
            r#"missing-default x.y {"x":{}} the reader fails"#,
        ),
    ];
    for (written, read, expected) in cases {
        let (written, read) = (holding(written), holding(read));
        for report in [report(&written, &read, Mode::Backward), report(&read, &written, Mode::Forward)] {
            let lines = summary(&report.problems);
            assert!(lines.len() == 1 && lines[0].starts_with(expected), "{expected}: {lines:?}");
            assert!(report.problems[0].fix.is_some());
        }
    }
}

#[test]
fn a_warning_is_said_once_and_shows_the_misreading() {
    let cases = [
        (
            logical("long", "timestamp-millis"),
            logical("long", "timestamp-micros"),
            Mode::Full,
            r#"logical-type x {"x":"2024-10-04T00:00:00Z"} the reader sees "1970-01-21T00:00:00Z""#,
        ),
        (json!("string"), logical("string", "uuid"), Mode::Full, r#"logical-type x {"x":"a"} the reader fails"#),
        (decimal(9, 2), decimal(9, 4), Mode::Full, r#"decimal-scale x {"x":12.34} the reader sees 0.1234"#),
        (decimal(3, 1), decimal(4, 1), Mode::Full, r#"decimal-precision x {"x":900.0} the reader fails"#),
        (json!("int"), json!("float"), Mode::Backward, r#"lossy-promotion x {"x":16777217} the reader sees 16777216"#),
        (
            json!("long"),
            json!("double"),
            Mode::Backward,
            r#"lossy-promotion x {"x":9007199254740993} the reader sees 9007199254740992"#,
        ),
        (json!("string"), json!("bytes"), Mode::Full, r#"bytes-as-text x {"x":"/w=="} the reader fails"#),
        (
            enumeration(&["A"], Some("A")),
            enumeration(&["A", "B"], Some("A")),
            Mode::Full,
            r#"enum-default x {"x":"B"} the reader sees "A""#,
        ),
        (json!("string"), logical("string", "variant"), Mode::Full, "variant-mark x"),
    ];
    for (old, new, mode, expected) in cases {
        let report = report(&holding(old), &holding(new), mode);
        let lines = summary(&report.warnings);
        assert!(report.compatible && lines.len() == 1 && lines[0].starts_with(expected), "{expected}: {lines:?}");
    }
    assert_eq!(report(&holding(json!("int")), &holding(json!(["null", "double"])), Mode::Backward).warnings, []);
}

#[test]
fn each_of_several_problems_has_its_own_outcome() {
    let pair = |a, b| record("R", json!([{"name": "a", "type": a}, {"name": "b", "type": b}]));
    let lines = summary(&report(&pair("long", "string"), &pair("int", "boolean"), Mode::Backward).problems);
    assert!(lines[0].ends_with("read as int") && lines[1].ends_with("read as boolean"), "{lines:?}");
}

#[test]
fn a_rename_is_recognized_in_both_directions() {
    let with = |field: Value| record("R", json!([field]));
    let old = with(json!({"name": "a", "type": "int"}));
    let fix = |new, mode| report(&old, &with(new), mode).problems.pop().and_then(|problem| problem.fix);
    assert!(fix(json!({"name": "b", "type": "int"}), Mode::Backward).unwrap().contains(r#""aliases": ["a"]"#));
    assert_eq!(fix(json!({"name": "b", "type": "int", "aliases": ["a"]}), Mode::Backward), None);
    assert!(
        fix(json!({"name": "b", "type": "long", "aliases": ["a"]}), Mode::Forward).unwrap().contains("keep the name a")
    );

    let defaulted = |name| with(json!({"name": name, "type": "int", "default": 0}));
    assert_eq!(summary(&report(&defaulted("a"), &defaulted("b"), Mode::Full).warnings), ["field-renamed b"]);
    let both = record(
        "R",
        json!([{"name": "b", "type": "int", "aliases": ["a"], "default": 0}, {"name": "a", "type": "int"}]),
    );
    assert_eq!(summary(&report(&old, &both, Mode::Backward).problems), ["alias-clash a"]);
}

#[test]
fn a_union_takes_the_branch_with_the_full_name() {
    let event = |name, ty| record(name, json!([{"name": "n", "type": ty}]));
    let union = json!([event("v1.Event", "int"), event("v2.Event", "string")]);
    assert!(report(&union, &union, Mode::Full).compatible);
    assert!(report(&event("v2.Event", "string"), &union, Mode::Backward).compatible);
    assert_eq!(report(&event("v3.Event", "string"), &union, Mode::Backward).problems[0].field, "Event.n");
}

#[test]
fn a_recursive_schema_gets_a_finite_record() {
    let list = |ty| record("L", json!([{"name": "next", "type": ["L", "boolean"]}, {"name": "n", "type": ty}]));
    let problems = report(&list("string"), &list("int"), Mode::Backward).problems;
    assert_eq!(problems[0].example.as_ref().unwrap().bytes.as_deref(), Some("02010261"));
    let endless = |ty| record("L", json!([{"name": "next", "type": "L"}, {"name": "n", "type": ty}]));
    assert_eq!(summary(&report(&endless("string"), &endless("int"), Mode::Backward).problems), ["type-mismatch n"]);
}

#[test]
fn only_a_transitive_mode_looks_past_the_latest() {
    let versions = [holding(json!("string")), record("R", json!([]))].map(parsed);
    let earlier = [Earlier { label: "1", definition: &versions[0] }, Earlier { label: "2", definition: &versions[1] }];
    let new = parsed(record("R", json!([{"name": "x", "type": "int", "default": 0}])));
    let refusers = |mode| {
        let problems = check(&earlier, &new, Rules { mode, strict: false, examples: false }).problems;
        assert!(problems.iter().all(|problem| problem.example.is_none()));
        problems.into_iter().map(|problem| problem.against).collect::<String>()
    };
    assert_eq!(Mode::ALL.map(refusers), ["", "", "", "1", "1", "11", "", "2"]);
}
