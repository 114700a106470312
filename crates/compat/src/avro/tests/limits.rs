//! Schemas that would take a naive checker forever, or its whole stack.

use super::*;
use crate::{Import, diff};

/// Checks and diffs on a stack as large as the server's.
fn kinds(old: Value, new: Value) -> Vec<String> {
    let run = move || {
        assert!([&old, &new].iter().all(|schema| schema.to_string().len() <= 512 << 10));
        let report = report(&old, &new, Mode::Full);
        let changes = diff(&parsed(&old), &parsed(&new), Rules { mode: Mode::Full, strict: false, examples: false });
        assert_eq!(changes.is_empty(), old == new);
        let mut kinds: Vec<_> = report.problems.into_iter().map(|problem| problem.kind).collect();
        kinds.dedup();
        kinds
    };
    std::thread::Builder::new().stack_size(16 << 20).spawn(run).unwrap().join().unwrap()
}

fn refusal(text: String, imports: Vec<Import>) -> String {
    let run = || Definition::parse(&Source { format: Format::Avro, text, imports }, Scrutiny::New).unwrap_err().reason;
    std::thread::Builder::new().stack_size(16 << 20).spawn(run).unwrap().join().unwrap()
}

#[test]
fn doubling_at_each_of_128_levels() {
    let tower = |leaf: &str| {
        (1..128).fold(record("R0", json!([{"name": "n", "type": leaf}])), |inner, level| {
            let mut outer =
                record(&format!("R{level}"), json!([{"name": "a"}, {"name": "b", "type": format!("R{}", level - 1)}]));
            outer["fields"][0]["type"] = inner;
            outer
        })
    };
    assert_eq!(kinds(tower("int"), tower("string")), ["type-mismatch"]);
}

#[test]
fn a_chain_of_thousands_of_records() {
    let chain = |leaf: &str| {
        let link = |n: usize| {
            record(
                &format!("R{n}"),
                json!([{"name": "a", "type": if n == 0 { leaf.to_owned() } else { format!("R{}", n - 1) }}]),
            )
        };
        (0..6000).map(link).collect::<Value>()
    };
    assert_eq!(kinds(chain("int"), chain("long")), ["type-mismatch"]);
}

#[test]
fn thousands_of_branches_symbols_and_fields() {
    let union = |space: &str| (0..9000).map(|n| record(&format!("{space}.R{n}"), json!([]))).collect::<Value>();
    assert_eq!(kinds(union("a"), union("b")), [""; 0]);
    let symbols = |from| json!({"type": "enum", "name": "E", "symbols": (from..from + 50_000).map(|n| format!("S{n}")).collect::<Value>()});
    assert_eq!(kinds(symbols(0), symbols(1)), ["missing-symbol"]);
    let wide = |ty| record("R", (0..15_000).map(|n| json!({"name": format!("f{n}"), "type": ty})).collect());
    assert_eq!(kinds(wide("int"), wide("long")), ["type-mismatch"]);
}

#[test]
fn too_many_pairs_are_refused_by_name() {
    let names: Vec<_> = (0..3000).map(|n| format!("R{n}")).collect();
    let old = Value::from_iter(names.iter().map(|name| record(name, json!([]))));
    let mut new =
        record("All", (0..9000).map(|n| json!({"name": format!("f{n}"), "type": "int", "default": 0})).collect());
    new["aliases"] = names.into();
    assert_eq!(kinds(old, new)[0], "too-complex");
}

#[test]
fn each_limit_of_the_parser_is_named() {
    let nested = |levels| format!("{}\"int\"{}", r#"{"type":"array","items":"#.repeat(levels), "}".repeat(levels));
    assert_eq!(parsed(nested(128)).printed(), nested(128));
    for text in [nested(129), nested(20_000), "[".repeat(200_000) + &"]".repeat(200_000)] {
        assert!(refusal(text, Vec::new()).contains("limit of 128"));
    }
    let link = |n: usize| Import {
        name: String::new(),
        text: record(&format!("R{n}"), json!([{"name": "a", "type": format!("R{}", n + 1)}])).to_string(),
    };
    assert!(refusal("\"R0\"".into(), (0..1000).map(link).collect()).contains("limit of 128"));
    assert!(refusal(record(&"a".repeat(2000), json!([])).to_string(), Vec::new()).contains("limit of 1024"));
    assert!(
        refusal(record("R", json!([{"name": "a".repeat(5000), "type": "int"}])).to_string(), Vec::new())
            .contains("limit of 4096")
    );

    let inner = record("B", json!([{"name": "a", "type": ["A", "B"]}]));
    let forked = record("A", json!([{"name": "a", "type": ["A", inner]}]));
    let default = (0..60).fold(json!(1), |inner, _| json!({"a": inner}));
    assert!(
        refusal(record("R", json!([{"name": "x", "type": forked, "default": default}])).to_string(), Vec::new())
            .contains("limit of 3000000")
    );
}

#[test]
fn a_record_among_many_alike_branches_is_still_shown() {
    let tower = |leaf: &str| {
        (0..10).fold(json!(leaf), |inner, level| {
            let holder = |name: String, ty| record(&name, json!([{"name": "a", "type": ty}]));
            let decoys = (0..8).map(|n| format!("D{n}"));
            let mut branches: Vec<_> = decoys.map(Value::from).collect();
            branches.push(holder(format!("R{level}"), inner));
            branches.into()
        })
    };
    let decoys = (0..8).rev().fold(json!("boolean"), |inner, n| {
        let mut branches: Vec<_> = (0..=n).map(|outer| json!(format!("D{outer}"))).collect();
        branches.push(inner);
        record(&format!("D{n}"), json!([{"name": "a", "type": branches}]))
    });
    let schema = |leaf| {
        parsed(record("Top", json!([{"name": "d", "type": ["null", decoys]}, {"name": "x", "type": tower(leaf)}])))
    };
    let problems = found(&schema("string"), &schema("int"), Direction::Backward).problems;
    let record = &problems[0].example.as_ref().unwrap().record;
    assert_eq!(record.pointer(&format!("/x{}", "/a".repeat(10))), Some(&json!("a")));
}
