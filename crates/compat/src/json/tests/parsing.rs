use super::*;
use crate::{FieldNode, Import, Invalid};

fn importing(text: &str, imports: &[(&str, &str)]) -> Source {
    let imports = imports.iter().map(|(name, text)| Import { name: (*name).to_owned(), text: (*text).to_owned() });
    Source { imports: imports.collect(), ..Source::new(Format::Json, text) }
}

fn refusal(text: &str, imports: &[(&str, &str)]) -> Invalid {
    Schema::parse(&importing(text, imports), Scrutiny::New).unwrap_err()
}

fn fields(schema: &Schema) -> Vec<String> {
    let line = |field: &FieldNode| format!("{}{}: {}", field.path, if field.optional { "?" } else { "" }, field.ty);
    FieldNode::flatten(&schema.fields()).into_iter().map(line).collect()
}

#[test]
fn printing_keeps_order_and_digits() {
    let text = "{ \"maximum\": 1.10,\r\n \"enum\": [12345678901234567890123, 1E2, \"\\u00e9 x\"], \"default\": {\"b\": [], \"a\": {}} }";
    let schema = Schema::parse(&importing(text, &[]), Scrutiny::New).unwrap();
    assert_eq!(
        schema.printed(),
        r#"{"maximum":1.10,"enum":[12345678901234567890123,1E2,"é x"],"default":{"b":[],"a":{}}}"#
    );
    assert_eq!(
        schema.normalized(),
        r#"{"default":{"a":{},"b":[]},"enum":[12345678901234567890123,1E2,"é x"],"maximum":1.10}"#
    );
}

#[test]
fn a_mistake_has_its_line_and_column() {
    for (text, message) in [
        ("{\n \"é\": 1,}", "line 2, column 9: the JSON is malformed: trailing comma"),
        (
            "{\"properties\": {\n  \"a\": {\"type\": [\"null\", \"strnig\"]}}}",
            r#"line 2, column 26: /properties/a/type/1 is not valid in draft 7: there is no type "strnig"; the nearest is string"#,
        ),
        (
            r#"{"items": {"required": true}}"#,
            r#"line 1, column 24: /items/required is not valid in draft 7: the value is not of type "array""#,
        ),
        (r##"{"items": {"$ref": "#/nowhere"}}"##, r##"line 1, column 20: there is no schema at "#/nowhere""##),
        (r##"{"allOf": [{"$ref": "#"}]}"##, "line 1, column 1: the schema refers to itself without going into"),
        (r#"{"type": "record", "name": "A", "fields": []}"#, "line 1, column 10: this is an Avro schema"),
        (r#"{"pattern": "(a"}"#, "line 1, column 13: "),
        (
            r#"{"$schema": "https://json-schema.org/draft/2020-12/schema", "not": {"pattern": "(a"}}"#,
            r#"line 1, column 80: the pattern "(a" is not a regular expression"#,
        ),
        ("7", "line 1, column 1: the schema is not valid in draft 7"),
    ] {
        let found = refusal(text, &[]).to_string();
        assert!(found.starts_with(message), "{found}");
    }
}

#[test]
fn a_stored_schema_is_read_without_its_malformed_keywords() {
    let stored = json!({"properties": {"a": {"type": "string", "required": true, "maxLength": "7"}, "b": 3}});
    assert_eq!(fields(&Schema::parse(&source(&stored), Scrutiny::Stored).unwrap()), ["a?: string"]);
}

#[test]
fn a_target_that_is_not_given_is_missing_and_is_never_fetched() {
    for name in ["https://schemas.invalid/a.json", "file:///nowhere/a.json", "../a.json"] {
        let text =
            json!({"$schema": "https://schemas.invalid/meta", "definitions": {"a": {"$ref": format!("{name}#/b")}}});
        assert_eq!(crate::json::needs(&text.to_string()).unwrap(), [name]);
        assert_eq!(refusal(&text.to_string(), &[]).missing.as_deref(), Some(name));
    }
    let invalid = refusal(r#"{"$ref": "a.json"}"#, &[("a.json", "{\n\"$ref\": \"b.json\"}")]);
    assert_eq!(invalid.to_string(), r#"a.json, line 2, column 9: the schema refers to "b.json", which was not given"#);
    assert!(crate::json::needs(r#"{"const": {"$ref": "a"}, "properties": {"$ref": {}}}"#).unwrap().is_empty());
}

#[test]
fn references_are_followed_by_the_registry_and_the_engine_alike() {
    let root = modern(json!({
        "$id": "https://shop.example/v1/order.json",
        "type": "object",
        "required": ["pointer"],
        "properties": {
            "pointer": {"$ref": "#/$defs/a~1b%20c"},
            "anchor": {"$ref": "#flag"},
            "embedded": {"$ref": "inner/count.json"},
            "beside": {"$ref": "common/address.json"},
            "url": {"$ref": "https://shop.example/money.json#/definitions/amount"},
            "next": {"$ref": "order.json"},
        },
        "$defs": {
            "a/b c": {"type": "string"},
            "f": {"$anchor": "flag", "type": "boolean"},
            "c": {"$id": "inner/count.json", "$ref": "#/$defs/n", "$defs": {"n": {"type": "integer"}}},
        },
    }));
    let money = r#"{"$schema": "http://json-schema.org/draft-04/schema#",
        "definitions": {"amount": {"type": "number", "minimum": 0, "exclusiveMinimum": true}}}"#;
    let imports = [
        ("common/address.json", r#"{"properties": {"zip": {"$ref": "zip.json", "maxLength": 1}}}"#),
        ("common/zip.json", r#"{"type": "string", "format": "email", "minLength": 2}"#),
        ("https://shop.example/money.json", money),
    ];
    let text = root.to_string();
    let needed = ["common/address.json", "https://shop.example/money.json"];
    assert_eq!(crate::json::needs(&text).unwrap(), needed);
    assert_eq!(
        fields(&Schema::parse(&importing(&text, &imports), Scrutiny::New).unwrap()).join(", "),
        "pointer: string, anchor?: boolean, embedded?: integer, beside?: object, beside.zip?: string (email), \
         url?: number, next?: object"
    );

    let imports = imports.map(|(name, text)| (name.to_owned(), text.to_owned()));
    let message = frazil_schema::json_schema::parse_with_imports(&text, "Order", &imports).unwrap();
    let format = frazil_codec::Format::new(message).unwrap();
    let read = |more| description::engine_reads(&format, &with(json!({"pointer": "p"}), more));
    assert_eq!(read(json!({"beside": {"zip": "12"}, "url": 0.5})).unwrap()["beside"]["zip"], "12");
    assert!(read(json!({"beside": {"zip": "1"}})).unwrap_err().contains("shorter than 2"));
    assert!(read(json!({"next": {"pointer": "p", "url": 0}})).unwrap_err().contains("minimum of 0"));
}

#[test]
fn alternatives_and_parts_are_merged_into_one_tree_of_fields() {
    let schema = parsed(&json!({
        "allOf": [with(object(json!({"id": {"type": "integer"}})), json!({"required": ["id"]}))],
        "oneOf": [
            {"properties": {"tags": {"type": "array", "items": {"type": ["string", "null"]}}}, "required": ["tags"]},
            {"properties": {"sizes": {"type": "object", "additionalProperties": object(json!({"v": {"enum": ["S", "M"]}}))}}},
        ],
    }));
    let expected =
        ["tags?: array of (string or null)", "id: integer", "sizes?: map of object", r#"sizes.v?: string ("S", "M")"#];
    let mut found = fields(&schema);
    found.sort_by_key(|line| expected.iter().position(|known| known == line));
    assert_eq!(found, expected);
}
