use super::*;
use crate::Direction::{Backward, Forward};
use crate::Finding;

/// In both directions, the wider schema reads the narrower one without a word, and the reverse is shown to break.
#[track_caller]
fn widens(narrow: Value, wide: Value) {
    for direction in [Backward, Forward] {
        let findings = reads(&wide, &narrow, direction, true);
        assert!(findings.problems.is_empty() && findings.warnings.is_empty(), "{narrow} to {wide}: {findings:?}");
    }
    breaks(&narrow, &wide);
}

#[track_caller]
fn breaks(reader: &Value, writer: &Value) {
    for direction in [Backward, Forward] {
        let problems = reads(reader, writer, direction, true).problems;
        assert!(problems.first().is_some_and(|it| it.example.is_some()), "{reader} reads {writer}: {problems:?}");
    }
}

#[track_caller]
fn equal(one: Value, other: Value) {
    for (reader, writer) in [(&one, &other), (&other, &one)] {
        let findings = reads(reader, writer, Backward, true);
        assert!(findings.problems.is_empty() && findings.warnings.is_empty(), "{reader} reads {writer}: {findings:?}");
    }
}

fn typed(name: &str, more: Value) -> Value {
    with(json!({"type": name}), more)
}

fn closed(properties: Value) -> Value {
    with(object(properties), json!({"additionalProperties": false}))
}

fn summary(findings: &[Finding]) -> Vec<String> {
    findings.iter().map(|finding| format!("{} {}", finding.field, finding.kind)).collect()
}

#[test]
fn scalars() {
    equal(json!({"type": "string", "title": "a", "$id": "a.json"}), json!({"type": "string", "description": "b"}));
    widens(json!({"type": "string"}), json!({}));
    widens(json!(false), json!({"type": "string"}));
    widens(json!({"type": "integer"}), json!({"type": "number"}));
    widens(json!({"type": "string"}), json!({"type": ["string", "null"]}));
    for (ty, endings) in [("string", "Length"), ("array", "Items"), ("object", "Properties")] {
        for (keyword, narrow, wide) in [(format!("max{endings}"), 2, 3), (format!("min{endings}"), 3, 2)] {
            widens(typed(ty, json!({&keyword: narrow})), typed(ty, json!({&keyword: wide})));
            widens(typed(ty, json!({&keyword: narrow})), json!({"type": ty}));
        }
    }
    for ty in ["integer", "number"] {
        for (keyword, wide) in [("maximum", 6), ("exclusiveMaximum", 6), ("minimum", 4), ("exclusiveMinimum", 4)] {
            widens(typed(ty, json!({keyword: 5})), typed(ty, json!({keyword: wide})));
            widens(typed(ty, json!({keyword: 5})), json!({"type": ty}));
        }
        widens(typed(ty, json!({"multipleOf": 6})), typed(ty, json!({"multipleOf": 3})));
    }
    widens(json!({"multipleOf": 0.3}), json!({"multipleOf": 0.1}));
    widens(json!({"maximum": i64::MAX - 1}), json!({"maximum": i64::MAX}));
    widens(json!({"exclusiveMaximum": 5}), json!({"maximum": 5}));
    equal(typed("integer", json!({"exclusiveMaximum": 5})), typed("integer", json!({"maximum": 4.5})));
    let draft4 = json!({"$schema": "http://json-schema.org/draft-04/schema#", "minimum": 1, "exclusiveMinimum": true});
    equal(draft4, json!({"exclusiveMinimum": 1}));
    widens(typed("string", json!({"pattern": "^[A-Z]{3}-\\d+$"})), json!({"type": "string"}));
    breaks(&json!({"pattern": "^[a-z]+$"}), &json!({"pattern": "^(?!x)[a-z0-9]+$"}));
    assert_eq!(reads(&json!({"pattern": "^a*$"}), &json!({"pattern": "^a+$"}), Backward, true).problems.len(), 1);
    widens(json!({"enum": ["a", 1]}), json!({"enum": [1.0, "b", "a"]}));
    widens(json!({"enum": ["ab"]}), typed("string", json!({"maxLength": 2})));
    equal(json!({"enum": [1, 2, 3]}), typed("integer", json!({"minimum": 1, "maximum": 3})));
    breaks(&json!({"const": "a"}), &json!({"const": "b"}));
}

#[test]
fn arrays() {
    let (integer, number, text) = (json!({"type": "integer"}), json!({"type": "number"}), json!({"type": "string"}));
    let tuple = |items: Value, rest: Value| typed("array", json!({"items": items, "additionalItems": rest}));
    widens(json!({"uniqueItems": true}), json!({}));
    widens(json!({"items": integer}), json!({"items": number}));
    widens(json!({"items": integer}), json!({}));
    let rests = [json!(false), integer.clone(), number.clone(), json!(true)];
    for pair in rests.windows(2) {
        widens(tuple(json!([text]), pair[0].clone()), tuple(json!([text]), pair[1].clone()));
        let unevaluated = |rest| modern(json!({"allOf": [{"prefixItems": [text]}], "unevaluatedItems": rest}));
        widens(unevaluated(&pair[0]), unevaluated(&pair[1]));
    }
    widens(tuple(json!([text, integer]), true.into()), tuple(json!([text]), true.into()));
    widens(tuple(json!([text]), false.into()), tuple(json!([text, integer]), false.into()));
    widens(tuple(json!([text]), integer.clone()), tuple(json!([text, number]), integer.clone()));
    equal(tuple(json!([text]), false.into()), modern(typed("array", json!({"prefixItems": [text], "items": false}))));
    widens(json!({"contains": integer}), json!({"contains": number}));
    widens(modern(json!({"contains": text, "maxContains": 1})), modern(json!({"contains": text, "maxContains": 2})));
}

#[test]
fn content_models() {
    let (integer, number, text) = (json!({"type": "integer"}), json!({"type": "number"}), json!({"type": "string"}));
    let (one, two) = (json!({"a": text}), json!({"a": text, "b": number}));
    let partly =
        |properties: &Value, rest: &Value| with(object(properties.clone()), json!({"additionalProperties": rest}));
    let requiring = |schema: Value| with(schema, json!({"required": ["b"]}));
    widens(object(two.clone()), object(one.clone()));
    equal(object(json!({"a": text, "b": {}})), object(one.clone()));
    widens(closed(one.clone()), closed(two.clone()));
    equal(closed(json!({"a": text, "b": false})), closed(one.clone()));
    widens(partly(&one, &integer), partly(&two, &integer));
    widens(partly(&two, &json!({"type": ["number", "null"]})), partly(&one, &json!({"type": ["number", "null"]})));
    let patterned = |properties: &Value, by: &Value| with(closed(properties.clone()), json!({"patternProperties": by}));
    widens(
        patterned(&json!({"b": integer}), &json!({"^x": text})),
        patterned(&json!({}), &json!({"^x": text, "^b": number})),
    );
    widens(patterned(&one, &json!({"^x-": integer})), patterned(&one, &json!({"^x-": number, "^y-": text})));
    widens(requiring(object(two.clone())), object(two.clone()));
    breaks(&requiring(closed(two.clone())), &closed(one.clone()));
    let rests = [json!(false), integer, number, json!(true)];
    for pair in rests.windows(2) {
        widens(partly(&one, &pair[0]), partly(&one, &pair[1]));
        let unevaluated = |rest| modern(json!({"allOf": [object(one.clone())], "unevaluatedProperties": rest}));
        widens(unevaluated(&pair[0]), unevaluated(&pair[1]));
    }
    widens(json!({"dependencies": {"a": ["b", "c"]}}), json!({"dependencies": {"a": ["b"]}}));
    widens(json!({"dependencies": {"a": ["b"]}}), json!({}));
    widens(json!({"dependencies": {"a": object(two)}}), modern(json!({"dependentSchemas": {"a": object(one)}})));
}

#[test]
fn combinators() {
    let (integer, number, text) = (json!({"type": "integer"}), json!({"type": "number"}), json!({"type": "string"}));
    for keyword in ["anyOf", "oneOf"] {
        widens(json!({keyword: [integer, text]}), json!({keyword: [text, number]}));
        widens(json!({keyword: [integer, text]}), json!({keyword: [{"type": "null"}, integer, text]}));
        widens(text.clone(), json!({keyword: [integer, text]}));
        equal(json!({keyword: [integer, text]}), json!({"type": ["integer", "string"]}));
        equal(json!({keyword: [text]}), json!({"allOf": [text]}));
        widens(
            json!({keyword: [{"const": 1}, {"const": 2}]}),
            json!({keyword: [{"const": 1}, {"const": 2}, {"const": 3}]}),
        );
    }
    widens(json!({"allOf": [text, {"maxLength": 3}]}), json!({"allOf": [text]}));
    widens(json!({"allOf": [text, {"maxLength": 3}]}), json!({"anyOf": [text, {"maxLength": 3}]}));
    widens(json!({"oneOf": [integer, number]}), json!({"anyOf": [integer, number]}));
    widens(json!({"not": number}), json!({"not": integer}));
    let event = |tag: &str, body: &Value| {
        with(object(json!({"tag": {"const": tag}, "body": body})), json!({"required": ["tag", "body"]}))
    };
    let events = |body| json!({"oneOf": [event("a", &text), event("b", body)]});
    widens(events(&integer), events(&number));
    widens(events(&text), json!({"oneOf": [event("c", &text), event("a", &text), event("b", &text)]}));
    assert_eq!(summary(&reads(&events(&integer), &events(&number), Forward, true).problems), ["body type-changed"]);
}

#[test]
fn what_a_comparison_of_keywords_lets_pass_is_refused_with_a_document() {
    let text = json!({"type": "string"});
    breaks(&json!({"required": ["a"]}), &json!({}));
    breaks(&with(closed(json!({"a": {"default": 1}})), json!({"required": ["a"]})), &closed(json!({})));
    breaks(&json!({"oneOf": [text, {"type": "string", "maxLength": 3}]}), &json!({"oneOf": [text]}));
    let conditional = |most| json!({"if": {"required": ["a"]}, "then": object(json!({"b": {"maximum": most}}))});
    widens(conditional(1), conditional(2));
    widens(json!({"propertyNames": {"maxLength": 3}}), json!({"propertyNames": {"maxLength": 4}}));
    breaks(&json!({"patternProperties": {"^x": text}}), &json!({"patternProperties": {"^y": text}}));
}

#[test]
fn what_cannot_be_told_is_a_warning() {
    let names = |pattern| json!({"propertyNames": {"pattern": pattern}});
    let findings = reads(&names("^a*$"), &names("^a+$"), Backward, true);
    assert_eq!((summary(&findings.problems), summary(&findings.warnings)), (vec![], vec![" undecided".to_owned()]));
}

#[test]
fn recursion() {
    let tree = |ty: &str| object(json!({"value": {"type": ty}, "children": {"items": {"$ref": "#"}}}));
    widens(tree("integer"), tree("number"));
    // The second property meets a pair that was assumed to hold while the first alternative was tried.
    let knot = |ty: &str| {
        let (a, b) = (json!({"$ref": "#/definitions/a"}), json!({"$ref": "#/definitions/b"}));
        let definitions = json!({"a": object(json!({"b": b, "n": {"type": ty}})), "b": object(json!({"a": a}))});
        json!({"properties": {"p": {"anyOf": [a, {"type": "object"}]}, "q": b}, "definitions": definitions})
    };
    widens(knot("integer"), knot("number"));
}

#[test]
fn a_lenient_check_lets_optional_properties_come_and_go_and_nothing_else() {
    let (one, two) = (json!({"a": {"type": "string"}}), json!({"a": {"type": "string"}, "b": {"type": "integer"}}));
    for model in [object, closed] {
        let nested =
            |properties: &Value| object(json!({"list": {"type": "array", "items": model(properties.clone())}}));
        for (old, new, kind) in [(&one, &two, "added"), (&two, &one, "removed")] {
            let (old, new) = (nested(old), nested(new));
            let both = [reads(&new, &old, Backward, false), reads(&old, &new, Forward, false)];
            assert!(both.iter().all(|findings| findings.problems.is_empty()));
            let warnings: Vec<_> = both.iter().flat_map(|findings| summary(&findings.warnings)).collect();
            assert_eq!(warnings, [format!("list.b property-{kind}")]);
        }
        let required = with(model(two.clone()), json!({"required": ["b"]}));
        assert_eq!(summary(&reads(&required, &model(one.clone()), Backward, false).problems), ["b required-property"]);
    }
    let required = with(closed(two.clone()), json!({"required": ["b"]}));
    assert_eq!(summary(&reads(&closed(one.clone()), &required, Backward, false).problems), ["b property-removed"]);
    assert_eq!(summary(&reads(&closed(one.clone()), &object(one), Backward, false).problems), [" other-properties"]);
    let branches = |ty: &str| json!({"anyOf": [object(json!({"a": {"type": ty}})), {"type": "null"}]});
    assert_eq!(
        summary(&reads(&branches("string"), &branches("integer"), Backward, false).problems),
        ["a type-changed"]
    );
}

#[test]
fn a_problem_names_the_field_and_is_worded_for_the_direction() {
    let order = |ty: &str| {
        let item =
            with(object(json!({"sku": {"format": "uuid"}, "count": {"type": ty}})), json!({"required": ["sku"]}));
        object(json!({"items": {"type": "array", "items": item}}))
    };
    let (narrow, wide) = (order("integer"), order("number"));
    let [backward, forward] = [Backward, Forward].map(|it| reads(&narrow, &wide, it, true).problems.remove(0));
    assert_eq!(backward.field, "items.count");
    assert_eq!(backward.reason, "the old schema allows a fraction, and the new schema takes only an integer");
    assert_eq!(forward.reason, "the new schema allows a fraction, and the old schema takes only an integer");
    assert_eq!(forward.fix.unwrap(), "keep to an integer, or put the new type in a new property");
    let example = backward.example.unwrap();
    assert_eq!(example.record, json!({"items": [{"sku": "123e4567-e89b-42d3-a456-426614174000", "count": 1.5}]}));
    assert_eq!(example.outcome, r#"the reader fails: at /items/0/count, the value is not of type "integer""#);
}

#[test]
fn changes_of_meaning_are_warned_of_alike_in_both_directions() {
    let old = object(json!({"at": {"format": "date"}, "n": {"default": 1}, "v": {}, "same": {"default": 1}}));
    let new = json!({"at": {"format": "time"}, "n": {"default": 2}, "v": {"logicalType": "variant"}, "same": {"default": 1.0}});
    let new = object(new);
    let (backward, forward) = (reads(&new, &old, Backward, true), reads(&old, &new, Forward, true));
    assert_eq!(summary(&backward.warnings), ["at format-keyword-changed", "n default-changed", "v variant-changed"]);
    assert_eq!((backward.problems, backward.warnings), (vec![], forward.warnings));
}
