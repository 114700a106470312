use std::collections::BTreeMap;

use frazil_columns::Projection;
use frazil_schema::files::SchemaFiles;
use frazil_schema::language;

use super::*;

const FILES: [(&str, &str); 3] = [
    (
        "R.avsc",
        r#"{"type": "record", "name": "R", "fields": [
            {"name": "id", "type": "long"}, {"name": "note", "type": ["null", "string"]}, {"name": "rate", "type": "double"},
            {"name": "tags", "type": {"type": "map", "values": "int"}}, {"name": "flag", "type": "boolean"},
            {"name": "items", "type": {"type": "array", "items": {"type": "record", "name": "Item", "fields": [
                {"name": "sku", "type": "string"}, {"name": "count", "type": "int"}]}}}]}"#,
    ),
    (
        "R.proto",
        r#"syntax = "proto3";
        message R { int64 id = 1; optional string note = 2; double rate = 3; map<string, int32> tags = 4; bool flag = 5;
            repeated Item items = 6; message Item { string sku = 1; int32 count = 2; } }"#,
    ),
    ("C.csv", "id:long,note,rate:double"),
];
const NESTED: &str = r#"{"id": 7, "note": "a \"}] \\", "rate": 0.5, "tags": {"k": 1, "l": 2}, "flag": false,
    "items": [{"sku": "x", "count": 1}, {"sku": "y", "count": 0}]}"#;

fn format_of(text: &str) -> Format {
    let files: Arc<dyn SchemaFiles> =
        Arc::new(BTreeMap::from(FILES.map(|(name, text)| (name.to_owned(), text.to_owned()))));
    prepared(language::parse(text, &files).unwrap().message)
}

fn projected(format: &Format, projection: &Projection) -> Bench {
    let mut row = WantedRow::of(format.schema()).unwrap();
    projection.apply(&mut row);
    let fitted = fit(&Shape::default(), &row, &SchemaVersion { subject: String::new(), number: 0 }).unwrap();
    let decoder = Decoder::new(format.clone(), &fitted.shape, &fitted.row, MAX_ROW_BYTES);
    Bench::of(decoder, Batch::new(Arc::new(Layout::new(fitted.shape).unwrap())))
}

fn without_markers(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(without_markers).collect(),
        Value::Object(members) => members
            .into_iter()
            .filter(|(key, _)| key != "_present")
            .map(|(key, value)| (key, without_markers(value)))
            .collect(),
        scalar => scalar,
    }
}

#[test]
fn every_format_gives_the_kept_fields_just_as_it_gives_them_among_all() {
    let cases = [
        ("avro:R", NESTED),
        ("protobuf:R", NESTED),
        ("json:[avro:R]", &format!("[{NESTED}]")),
        ("xml:[avro:R]", &format!("[{NESTED}]")),
        ("csv:C", r#"{"id": 7, "note": "a,b", "rate": 0.5}"#),
        ("json:(int, string, [long])", r#"[1, "a", [2, 3]]"#),
        ("windowed(string, session)", r#"{"start": 1, "end": 2, "key": "k"}"#),
        ("long", "5"),
    ];
    let mut random = fastrand::Rng::with_seed(1);
    for (ty, line) in cases {
        let format = format_of(ty);
        let payload = payload_of(&format, line).unwrap();
        let whole = Bench::new(format.clone()).row(&payload).to_string();
        let paths: Vec<_> =
            WantedRow::of(format.schema()).unwrap().synonyms().into_iter().map(|mut names| names.remove(0)).collect();
        for _ in 0..40 {
            let chosen: Vec<_> = paths.iter().filter(|_| random.u8(..3) == 0).cloned().collect();
            let projection = match random.bool() {
                true => Projection { kept: Some(chosen), excluded: Vec::new() },
                false => Projection { kept: None, excluded: chosen },
            };
            let (mut bench, mut expected) = (projected(&format, &projection), Vec::new());
            crate::select_json(whole.as_bytes(), &projection, &mut expected).unwrap();
            let expected: Value = serde_json::from_slice(&expected).unwrap();
            assert_eq!(without_markers(bench.row(&payload)), expected, "{ty} under {projection:?}");
            survives_damage(&mut bench, &payload, &mut random, 20);
        }
    }
}

#[test]
fn a_path_follows_its_field_through_renames() {
    let groups = [vec!["b", "a"], vec!["c", "b"], vec!["c.x", "c.#1"], vec!["c.y", "c.#1"], vec!["ab"]];
    let synonyms = groups.iter().map(|names| names.iter().map(ToString::to_string).collect()).collect();
    let projection = Projection { kept: None, excluded: vec!["c.y".into()] }.with_synonyms(&synonyms);
    assert_eq!(projection.within("a").unwrap().within("x"), None);
    assert!(projection.within("ab").unwrap().keeps_all());
}

#[test]
fn a_field_that_is_left_out_is_not_decoded_and_a_new_name_does_not_bring_it_back() {
    let fields = json!([{"name": "taxid", "type": "string", "aliases": ["ssn"]}, {"name": "id", "type": "long"},
        {"name": "nulls", "type": {"type": "array", "items": "null"}}]);
    let format = avro_format(&json!({"type": "record", "name": "R", "fields": fields}));
    let mut bench = projected(&format, &Projection { kept: None, excluded: vec!["ssn".into(), "nulls".into()] });
    // The text is not UTF-8, and the list has 2^61 items.
    assert_eq!(bench.row(hex("02ff0e80808080808080804000")), json!({"id": 7}));
}

#[test]
fn a_record_that_doubles_at_every_level_and_takes_no_bytes_comes_to_an_end() {
    let mut doubling = json!({"type": "record", "name": "L0", "fields": []});
    for level in 1..60 {
        let fields = json!([{"name": "a", "type": doubling}, {"name": "b", "type": format!("L{}", level - 1)}]);
        doubling = json!({"type": "record", "name": format!("L{level}"), "fields": fields});
    }
    doubling["logicalType"] = "variant".into();
    let format = avro_format(&avro::record(&[("left_out", doubling), ("id", json!("long"))]));
    let (payload, mut scratch) = (&[2_u8][..], Scratch::default());
    let fault = format.check(payload.into(), &mut scratch).unwrap_err();
    assert_eq!(fault.message(), "the value has more than the limit of 16777216 items");
    let fault = format.read(payload.into(), &mut scratch).unwrap_err();
    assert_eq!(fault.message(), "the value has more than the limit of 1048592 items");

    let mut row = WantedRow::with_types(format.schema(), NewerTypes { variants: true, nanoseconds: false }).unwrap();
    row.fields.remove(0);
    let fitted = fit(&Shape::default(), &row, &SchemaVersion { subject: String::new(), number: 0 }).unwrap();
    let decoder = Decoder::new(format, &fitted.shape, &fitted.row, MAX_ROW_BYTES);
    let batch = Batch::new(Arc::new(Layout::new(fitted.shape).unwrap()));
    let mut bench = Bench::of(decoder, batch);
    bench.scratch = scratch;
    assert_eq!(bench.row(payload), json!({"id": 1}));
}
