//! Parsing and printing.

use frazil_schema::pulsar::SchemaType;

use super::*;
use crate::{FieldNode, Import, Invalid};

fn with_imports(text: impl ToString, imports: &[(&str, &Value)]) -> Result<Definition, Invalid> {
    let imports = imports.iter().map(|(name, json)| Import { name: (*name).into(), text: json.to_string() }).collect();
    Definition::parse(&Source { format: Format::Avro, text: text.to_string(), imports }, Scrutiny::New)
}

#[test]
fn printing_has_javas_order_and_keeps_attributes_and_digits() {
    let text = r#"/* Licence */ {"aliases": ["Old", "b.Far", ".Bare"], "z": 1.10, "fields": [
        {"logicalType": "variant", "default": 1E+400, "type": {"type": "double"}, "name": "a", "order": "ascending"},
        {"type": {"a": [123456789012345678901234567890], "type": "string"}, "name": "b", "doc": "é // \"x\""}, // So.
        {"name": "c", "type": {"size": 2, "name": "F", "namespace": "", "type": "fixed"}, "order": "ignore"},
        {"name": "d", "type": ["null", "a.R"], "aliases": ["z", "y"]}
    ], "name": "a.R", "doc": "D", "type": "record"}"#;
    let printed = concat!(
        r#"{"type":"record","name":"R","namespace":"a","doc":"D","fields":["#,
        r#"{"name":"a","type":"double","default":1E+400,"logicalType":"variant"},"#,
        r#"{"name":"b","type":{"type":"string","a":[123456789012345678901234567890]},"doc":"é // \"x\""},"#,
        r#"{"name":"c","type":{"type":"fixed","name":"F","namespace":"","size":2},"order":"ignore"},"#,
        r#"{"name":"d","type":["null","R"],"aliases":["z","y"]}],"z":1.10,"aliases":["Old","b.Far",".Bare"]}"#,
    );
    assert_eq!(parsed(text).printed(), printed);
    assert_eq!(parsed(printed).printed(), printed);
    let normalized = parsed(text).normalized();
    assert!(normalized.starts_with(r#"{"name":"a.R","type":"record""#), "{normalized}");
    assert!(normalized.contains(r#"["null","a.R"],"aliases":["y","z"]"#), "{normalized}");
    assert_eq!(parsed(&normalized).normalized(), normalized);
}

#[test]
fn imports_in_any_order_resolve_to_the_schema_written_inline() {
    let money = json!({"type": "fixed", "name": "base.Money", "size": 8});
    let item = |money: &Value| record("shop.Item", json!([{"name": "price", "type": money}]));
    let order =
        |item: &Value| record("shop.Order", json!([{"name": "a", "type": item}, {"name": "b", "type": "base.Money"}]));
    let (named, inline) = (item(&json!("base.Money")), parsed(order(&item(&money))).printed());
    for imports in
        [[("x", &named), ("y", &money)], [("y", &money), ("x", &named)], [("x", &item(&money)), ("y", &money)]]
    {
        let schema = with_imports(order(&json!("Item")), &imports).unwrap();
        assert_eq!(schema.rendered("resolved").unwrap(), inline);
        assert!(schema.printed().contains(r#"{"name":"a","type":"Item"}"#));
        let info = schema.to_pulsar(None).unwrap();
        assert_eq!((info.kind, info.schema), (SchemaType::Avro, inline.clone().into_bytes()));
    }
    assert_eq!(Source::needs(Format::Avro, &order(&json!("Item")).to_string()).unwrap(), ["shop.Item", "base.Money"]);
    assert_eq!(Source::needs(Format::Avro, &inline).unwrap(), [""; 0]);

    let union = with_imports(r#"["shop.Item", "base.Money"]"#, &[("x", &named), ("y", &money)]).unwrap();
    assert_eq!(union.printed(), r#"["shop.Item","base.Money"]"#);
    assert!(union.to_pulsar(None).unwrap_err().reason.contains("union at the top"));
}

#[test]
fn a_mark_on_an_imported_type_survives_inlining() {
    let schema =
        with_imports(holding(json!({"type": "P", "logicalType": "variant"})), &[("P", &record("P", json!([])))]);
    assert!(schema.unwrap().rendered("resolved").unwrap().contains(r#""fields":[],"logicalType":"variant""#));
}

#[test]
fn faults_of_imports_name_the_import() {
    let user = holding(json!("A"));
    let error = with_imports(&user, &[("a.avsc", &record("A", json!([{"name": "b", "type": "n.B"}])))]).unwrap_err();
    assert_eq!((error.file.as_deref(), error.missing.as_deref()), (Some("a.avsc"), Some("n.B")));
    let (one, other) = (enumeration(&["X"], None), enumeration(&["Y"], None));
    let error = with_imports(&user, &[("E", &one), ("A", &record("A", json!([{"name": "e", "type": other}])))]);
    assert!(error.unwrap_err().to_string().ends_with(r#"the type "E" has another definition in E"#));
}

#[test]
fn a_mistake_is_pointed_at() {
    // The mistake stands at the `^`. Only those marked true are refused in a stored schema too.
    let cases = [
        (r#"{"name": "é", "type": ^"strnig"}"#, "is not defined; the nearest is string", true),
        (r#"{"name": "a", "type": ^"array", "items": "int"}"#, "needs an object of its own", true),
        (r#"{"name": "a", "type": [^null, "int"]}"#, "in quotes", true),
        (r#"{"name": "a", "type": "int"}, {"name": ^"a", "type": "int"}"#, "two fields named", true),
        (r#"{"name": "a", "type": "int" ^"doc": ""}"#, "the JSON is malformed", true),
        (r#"{"name": "a", "type": "int", "doc": ^"\ud800"}"#, "the JSON is malformed", true),
        (r#"^{"name": "a"}"#, "has no \"type\"", true),
        (r#"{"name": "a", "type": ["int", ^["long"]]}"#, "another union", true),
        (r#"{"name": "a", "type": {"type": "fixed", "name": "F", "size": ^-1}}"#, "whole number", true),
        (r#"{"name": "a", "type": {"type": "fixed", "name": ^"R", "size": 1}}"#, "defined twice", true),
        (r#"{"name": "a", "type": [^"F", {"type": "fixed", "name": "F", "size": 1}]}"#, "before its definition", true),
        (r#"{"name": "a", "type": "int", "default": ^3000000000}"#, "does not fit its type, int", false),
        (r#"{"name": "a", "type": "string", "default": ^null}"#, "in a union with", false),
        (r#"{"name": "a", "type": ["null", "R"], "default": ^{"a": 1}}"#, "does not fit", false),
        (r#"{"name": ^"a-b", "type": "int"}"#, "not a valid field name", false),
        (r#"{"name": "a", "type": ["int", ^"int"]}"#, "twice", false),
        (r#"{"name": "a", "type": "int", "order": ^"up"}"#, "ascending", false),
        (r#"{"name": "a", "type": {"type": ^["int"]}}"#, "must be a name", false),
        (r#"{"name": "a", "type": {"type": "enum", "name": "E", "symbols": ["A", ^"A"]}}"#, "twice", false),
        (
            r#"{"name": "a", "type": {"type": "enum", "name": "E", "symbols": [], "default": ^"A"}}"#,
            "one of its",
            false,
        ),
    ];
    for (fields, reason, is_always_refused) in cases {
        let text = format!("{{\"type\": \"record\", \"name\": \"R\", \"fields\": [\r\n{}]}}", fields.replace('^', ""));
        let source = Source::new(Format::Avro, &text);
        let error = Definition::parse(&source, Scrutiny::New).unwrap_err();
        let column = fields.chars().position(|letter| letter == '^').unwrap() + 1;
        assert_eq!((error.line, error.column), (Some(2), Some(column)), "{fields}: {error}");
        assert!(error.reason.contains(reason), "{fields}: {error}");
        assert_eq!(Definition::parse(&source, Scrutiny::Stored).is_err(), is_always_refused, "{fields}");
        let by_the_engine = frazil_schema::avro::parse(text.as_bytes(), frazil_schema::avro::Payload::Avro);
        assert_eq!(by_the_engine.is_err(), is_always_refused, "{fields}");
    }
}

#[test]
fn the_tree_lists_a_type_once_and_a_unions_records_apart() {
    let point =
        |name| record(name, json!([{"name": "n", "type": {"type": "long", "logicalType": "timestamp-millis"}}]));
    let fields = parsed(record(
        "R",
        json!([
            {"name": "a", "type": ["null", {"type": "array", "items": point("P")}], "default": null},
            {"name": "b", "type": ["P", point("Q"), enumeration(&["X", "Y"], None)]},
        ]),
    ))
    .fields();
    let lines: Vec<_> = FieldNode::flatten(&fields).iter().map(|node| format!("{}: {}", node.path, node.ty)).collect();
    let expected = [
        "a: array<P> or null",
        "a.n: long (timestamp-millis)",
        "b: P or Q or enum E {X, Y}",
        "b.P: P",
        "b.Q: Q",
        "b.Q.n: long (timestamp-millis)",
    ];
    assert_eq!(lines, expected);
    assert_eq!((fields[0].optional, fields[0].default.as_deref(), fields[1].optional), (true, Some("null"), false));
}
