//! Random schemas, random edits to them, and random documents, with the validator as the judge.

use fastrand::Rng;

use super::*;
use crate::FieldNode;

const NAMES: [&str; 4] = ["a", "b", "x-c", "xy"];
const TYPES: [&str; 7] = ["null", "boolean", "integer", "number", "string", "array", "object"];
const PATTERNS: [&str; 4] = ["^x", "^a", "b$", "^x-"];

pub(super) fn rounds(usual: u64) -> u64 {
    std::env::var("FRAZIL_TEST_ROUNDS").map_or(usual, |rounds| rounds.parse().unwrap())
}

fn pick<T: Clone>(random: &mut Rng, choice: &[T]) -> T {
    choice[random.usize(..choice.len())].clone()
}

fn document(random: &mut Rng, depth: usize) -> Value {
    match random.u8(..if depth == 0 { 5 } else { 10 }) {
        0 => pick(random, &[Value::Null, true.into(), false.into()]),
        1 => random.i64(-1..6).into(),
        2 => pick(random, &[json!(0.5), json!(2.5), json!(2), json!(100)]),
        3 | 4 => pick(random, &["", "a", "b", "ab", "xy", "x-c", "abab"]).into(),
        5 | 6 => (0..random.usize(..4)).map(|_| document(random, depth - 1)).collect(),
        _ => {
            let name = |random: &mut Rng| pick(random, &["a", "b", "x-c", "xy", "a", "b", "z", "ab"]);
            (0..random.usize(..4)).map(|_| (name(random), document(random, depth - 1))).collect()
        }
    }
}

/// `is_inside` once it applies to a property or an item, where it may refer to the root.
fn keyword(random: &mut Rng, depth: usize, is_inside: bool) -> (&'static str, Value) {
    let inner = |random: &mut Rng| schema(random, depth - 1, true);
    let beside = |random: &mut Rng| schema(random, depth - 1, is_inside);
    let names = |random: &mut Rng| NAMES.into_iter().filter(|_| random.u8(..3) == 0).collect::<Value>();
    match random.u8(..if depth == 0 { 12 } else { 30 }) {
        0..=2 => ("type", pick(random, &TYPES).into()),
        3 => ("type", json!([pick(random, &TYPES[..3]), pick(random, &TYPES[3..])])),
        4 => ("enum", json!([document(random, 1), "abab"])),
        5 => ("const", document(random, 0)),
        6 => (
            pick(random, &["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"]),
            json!(random.u8(..8) as f64 / 2.0),
        ),
        7 => {
            let sizes = ["minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"];
            (pick(random, &[&sizes[..], &["minContains", "maxContains"]].concat()), random.u8(..3).into())
        }
        8 => pick(random, &[("multipleOf", json!(2)), ("multipleOf", json!(0.5)), ("uniqueItems", json!(true))]),
        9 => ("pattern", pick(random, &PATTERNS).into()),
        10 => ("required", names(random)),
        11 if is_inside => ("$ref", "#".into()),
        11 => ("dependentRequired", json!({pick(random, &NAMES): names(random)})),
        12..=15 => ("properties", (0..2).map(|_| (pick(random, &NAMES), inner(random))).collect()),
        16 => ("patternProperties", json!({pick(random, &PATTERNS): inner(random)})),
        17 => (
            pick(random, &["additionalProperties", "unevaluatedProperties", "items", "unevaluatedItems"]),
            false.into(),
        ),
        18 | 19 => (pick(random, &["additionalProperties", "unevaluatedProperties", "propertyNames"]), inner(random)),
        20 | 21 => (pick(random, &["items", "items", "contains", "unevaluatedItems"]), inner(random)),
        22 => ("prefixItems", (0..random.usize(1..3)).map(|_| inner(random)).collect()),
        23..=26 => {
            (pick(random, &["anyOf", "oneOf", "allOf"]), (0..random.usize(1..4)).map(|_| beside(random)).collect())
        }
        27 => ("not", beside(random)),
        28 => ("allOf", json!([{"if": beside(random), "then": beside(random), "else": beside(random)}])),
        _ => ("dependentSchemas", json!({pick(random, &NAMES): beside(random)})),
    }
}

fn schema(random: &mut Rng, depth: usize, is_inside: bool) -> Value {
    (0..random.usize(1..4)).map(|_| keyword(random, depth, is_inside)).collect()
}

/// Adds, replaces or removes a keyword somewhere.
fn edit(random: &mut Rng, schema: &mut Value) {
    let Some(keywords) = schema.as_object_mut() else { return };
    let mut inner = Vec::new();
    for (keyword, value) in
        keywords.iter_mut().filter(|(keyword, _)| !["enum", "dependentRequired"].contains(&keyword.as_str()))
    {
        match value {
            Value::Array(list) => inner.extend(list.iter_mut().filter(|it| it.is_object())),
            _ if ["properties", "patternProperties", "dependentSchemas"].contains(&keyword.as_str()) => {
                inner.extend(value.as_object_mut().unwrap().values_mut());
            }
            Value::Object(_) => inner.push(value),
            _ => {}
        }
    }
    if !inner.is_empty() && random.u8(..3) > 0 {
        let chosen = inner.swap_remove(random.usize(..inner.len()));
        return edit(random, chosen);
    }
    if !keywords.is_empty() && random.bool() {
        let name = keywords.keys().nth(random.usize(..keywords.len())).unwrap().clone();
        keywords.remove(&name);
    } else {
        let (name, value) = keyword(random, 1, false);
        keywords.insert(name.to_owned(), value);
    }
}

#[test]
fn what_passes_does_not_break_and_what_is_shown_does() {
    let (mut passed, mut refused, mut shown) = (0, 0, 0);
    let mut random = Rng::with_seed(7);
    let documents: Vec<_> = (0..1500).map(|_| document(&mut random, 3)).collect();
    for seed in 0..rounds(500) {
        let mut random = Rng::with_seed(seed);
        let old = schema(&mut random, 2, false);
        let mut new = old.clone();
        (0..random.usize(1..3)).for_each(|_| edit(&mut random, &mut new));
        let (old, new) = (modern(old), modern(new));
        for (reader, writer) in [(&old, &new), (&new, &old)] {
            let findings = reads(reader, writer, Direction::Backward, true);
            let hurried = Reading { examples_until: Instant::now(), ..reading(Direction::Backward, true) };
            let hurried = parsed(reader).reads(&parsed(writer), hurried);
            assert_eq!((hurried.problems.len(), &hurried.warnings), (findings.problems.len(), &findings.warnings));
            let fields = [parsed(reader).fields(), parsed(writer).fields()].concat();
            for problem in &findings.problems {
                assert_ne!(problem.kind, "too-complex", "{reader} {writer}");
                assert!(
                    problem.field.is_empty() || FieldNode::flatten(&fields).iter().any(|it| it.path == problem.field)
                );
            }
            if !findings.problems.is_empty() {
                refused += 1;
                shown += usize::from(findings.problems.iter().any(|problem| problem.example.is_some()));
            } else if findings.warnings.is_empty() {
                passed += 1;
                let (takes, gives) = (validator(reader), validator(writer));
                let broken = documents.iter().find(|document| gives.is_valid(document) && !takes.is_valid(document));
                assert_eq!(broken, None, "seed {seed}\nreader {reader}\nwriter {writer}");
            }
        }
    }
    println!("{passed} passed, {refused} refused, {shown} of them with a document");
    assert!(passed > refused / 2 && shown * 10 > refused * 8, "{passed} {refused} {shown}");
}
