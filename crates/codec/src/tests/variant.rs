use std::collections::BTreeMap;

use fastrand::Rng;
use frazil_columns::variant::{self, Names, Scalar, Shredded, Shredding};
use frazil_schema::language;

use super::*;
use crate::schema_of_columns;

const ON: NewerTypes = NewerTypes { variants: true, nanoseconds: true };

/// Puts a variant together again by Parquet's rules, and checks that it keeps them.
pub(super) fn assemble(shredding: &Shredding, leaves: &mut [LeafReader], definition: u8, repetition: u8) -> Value {
    let parts = assemble_struct(&variant::parts(shredding), leaves, definition, repetition);
    let metadata: Vec<u8> = serde_json::from_value(parts["metadata"].clone()).unwrap();
    unshred(&parts, &Names::read(&metadata).unwrap()).unwrap()
}

fn unshred(group: &Value, names: &Names) -> Option<Value> {
    let bytes: Option<Vec<u8>> = serde_json::from_value(group["value"].clone()).unwrap();
    match (bytes.map(|bytes| decode(&bytes, names)), &group["typed_value"]) {
        (untyped, Value::Null) => untyped,
        (untyped, Value::Object(fields)) => {
            let mut object = untyped.map_or_else(Map::new, |untyped| untyped.as_object().unwrap().clone());
            assert!(fields.keys().all(|name| !object.contains_key(name)));
            object.extend(fields.iter().filter_map(|(name, field)| Some((name.clone(), unshred(field, names)?))));
            Some(object.into())
        }
        (untyped, typed) => Some(typed.clone()).inspect(|_| assert_eq!(untyped, None)),
    }
}

/// What JSON has no type for comes as the scalar's name.
fn decode(bytes: &[u8], names: &Names) -> Value {
    match variant::Value::read(bytes).unwrap().0 {
        variant::Value::Scalar(Scalar::Null) => Value::Null,
        variant::Value::Scalar(Scalar::Boolean(value)) => value.into(),
        variant::Value::Scalar(Scalar::Long(value)) => value.into(),
        variant::Value::Scalar(Scalar::Double(value)) => value.into(),
        variant::Value::Scalar(Scalar::Text(text)) => str::from_utf8(text).unwrap().into(),
        variant::Value::Scalar(other) => format!("{other:?}").into(),
        variant::Value::Array(items) => {
            (0..items.count).map(|index| decode(items.get(index).unwrap().1, names)).collect()
        }
        variant::Value::Object(members) => {
            let members: Vec<_> = (0..members.count).map(|index| members.get(index).unwrap()).collect();
            assert!(members.is_sorted_by(|one, other| names.get(one.0) < names.get(other.0)));
            let name = |id| str::from_utf8(names.get(id).unwrap()).unwrap();
            members.into_iter().map(|(id, bytes)| (name(id), decode(bytes, names))).collect()
        }
    }
}

fn declared(text: &str, files: &[(&str, String)]) -> Format {
    let files: BTreeMap<_, _> = files.iter().map(|(name, text)| ((*name).to_owned(), text.clone())).collect();
    prepared(language::parse(text, &(Arc::new(files) as _)).unwrap().message)
}

fn bench_for(format: Format) -> Bench {
    Bench::with_types(&[format], 0, ON)
}

fn record(name: &str, fields: Value) -> Value {
    let fields = fields.as_object().unwrap().iter().map(|(name, ty)| json!({"name": name, "type": ty}));
    json!({"type": "record", "name": name, "fields": fields.collect::<Vec<_>>()})
}

fn marked(mut ty: Value, promoted: &[&str]) -> Value {
    (ty["logicalType"], ty["variant-metadata-fields"]) = ("variant".into(), json!(promoted).to_string().into());
    ty
}

fn random_json(random: &mut Rng, depth: usize) -> Value {
    let count = if depth == 1 && random.u8(..12) == 0 { 300 } else { random.usize(..5) };
    match random.u8(..if depth == 0 { 4 } else { 8 }) {
        0 => [Value::Null, true.into(), false.into()][random.usize(..3)].clone(),
        1 => random.i64(..).into(),
        2 => (random.f64() - 0.5).into(),
        3 => "é".repeat([0, 3, 31, 32, 200][random.usize(..5)]).into(),
        4 => (0..count).map(|_| random_json(random, depth - 1)).collect(),
        _ => {
            let name = |random: &mut Rng, index| match random.usize(..8) {
                known @ ..6 => ["a", "b", "c", "", "é", "B"][known].to_owned(),
                _ => format!("k{index}"),
            };
            (0..count).map(|index| (name(random, index), random_json(random, depth - 1))).collect()
        }
    }
}

#[test]
fn any_json_comes_back_unchanged_whatever_is_shredded() {
    let mut random = Rng::with_seed(6);
    for promoted in [&[][..], &["b"], &["a.b", "a.c.a", "c", "B", "zz"]] {
        let any = marked(json!({}), promoted);
        let schema = json!({"required": ["v"], "properties": {"v": any, "list": {"type": "array", "items": any}}});
        let mut bench = bench_for(declared("jsonschema:S", &[("S.json", schema.to_string())]));
        let mut row =
            || json!({"v": random_json(&mut random, 3), "list": [random_json(&mut random, 2), {"a": {"b": "x"}}]});
        let mut rows: Vec<_> = (0..100).map(|_| row()).collect();
        rows.push(json!({"v": {"a": "x".repeat(70_000), "b": 1}, "list": []}));
        rows.iter().for_each(|row| assert!(bench.append(row.to_string()).is_ok(), "{row}"));
        assert_eq!(bench.rows(), rows);
        survives_damage(&mut bench, br#"{"v":{"a":{"b":"x","d":[1]},"c":2},"list":[{"b":"y"}]}"#, &mut random, 200);
    }
}

#[test]
fn a_whole_record_keeps_its_types_and_only_matching_values_are_shredded() {
    let fields = json!({
        "z": "int", "either": ["null", "long", "string"], "tags": {"type": "map", "values": "string"},
        "at": {"type": "long", "logicalType": "timestamp-nanos"}, "next": ["null", "R"],
    });
    let format = avro_format(&marked(record("R", fields), &["either", "tags.a.b", "tags"]));
    let mut bench = bench_for(format.clone());
    let [column] = &bench.batch.layout().shape.columns[..] else { panic!() };
    let Kind::Variant(shredding) = &column.kind else { panic!() };
    let expected = [("either".to_owned(), Primitive::Long), ("tags.a.b".to_owned(), Primitive::String)];
    assert_eq!(Shredded::list(shredding), expected);

    let inner = json!({"z": 2, "either": "s", "tags": {"z": "y"}, "at": "1970-01-01T00:00:01Z", "next": null});
    let outer =
        json!({"z": 1, "either": 7, "tags": {"a.b": "x"}, "at": "1970-01-01T00:00:00.000000001Z", "next": inner});
    let stored_inner = json!({"z": "Int(2)", "either": "s", "tags": {"z": "y"}, "next": null,
        "at": "Timestamp { micros: 1000000, zoned: true }"});
    let stored_outer = json!({"z": "Int(1)", "either": 7, "tags": {"a.b": "x"}, "next": stored_inner,
        "at": "TimestampNanos { nanos: 1, zoned: true }"});
    for (sent, stored) in [(inner, stored_inner), (outer, stored_outer)] {
        assert_eq!(bench.row(payload_of(&format, &sent.to_string()).unwrap()), json!({"value": stored}));
    }
    let [untyped, typed] = &bench.batch.leaves[2..4] else { panic!() };
    assert_eq!((&untyped.definitions[..], &typed.definitions[..]), (&[2, 1][..], &[1, 2][..]));
}

#[test]
fn json_objects_stay_as_sent() {
    let inner = marked(record("I", json!({"b": "long", "gone": ["null", "long"]})), &[]);
    let mut bench = bench_for(json_format(&record("R", json!({"v": inner}))));
    let sent = json!({"v": {"c": [1], "b": 2, "a": {"b": null}}});
    assert_eq!(bench.row(sent.to_string()), sent);
    assert_eq!(bench.fault(r#"{"v":{"b":1,"x":1,"x":2}}"#), r#"duplicate at v: the object has the key "x" twice"#);
}

#[test]
fn numbers_keep_their_digits_or_are_refused() {
    let mut bench = bench_for(declared("json:any", &[]));
    let decimals = ["18446744073709551616", "0.1234567890123456789012"].map(|sent| bench.row(sent)["value"].clone());
    let expected = ["18446744073709551616, scale: 0", "1234567890123456789012, scale: 22"];
    assert_eq!(decimals, expected.map(|parts| json!(format!("Decimal {{ unscaled: {parts} }}"))));
    assert!(bench.fault("[1e999]").ends_with("1e999 cannot be stored exactly in a variant"));
}

#[test]
fn protobuf_structs_and_recursion_become_objects() {
    let text = r#"syntax = "proto3"; import "google/protobuf/struct.proto";
        message M { google.protobuf.Struct s = 1; M next = 2; map<sint32, bool> m = 3; }"#;
    let format = declared("protobuf:M", &[("M.proto", text.to_owned())]);
    let sent = json!({"s": {"b": [1.5, null], "a": "x"}, "next": {"s": {}, "next": null, "m": {"-1": true}}, "m": {}});
    let row = bench_for(format.clone()).row(payload_of(&format, &sent.to_string()).unwrap());
    assert_eq!([&row["s"], &row["next"]], [&sent["s"], &sent["next"]]);
}

#[test]
fn a_few_bytes_cannot_make_an_endless_variant() {
    let mut bench = bench_for(avro_format(&marked(json!({"type": "array", "items": "null"}), &[])));
    assert!(bench.fault(hex("feffffffff0f00")).starts_with("limit at ["));
}

#[test]
fn the_column_decides_the_precision_of_timestamps() {
    let timestamp = |unit: &str| json!({"type": "long", "logicalType": format!("timestamp-{unit}")});
    let versions = ["nanos", "millis"].map(|unit| avro_format(&record("R", json!({"at": timestamp(unit)}))));
    assert_eq!(Bench::with_types(&versions, 0, ON).row([2]), json!({"at": 1}));
    let mut coarse = Bench::with_types(&versions, 1, ON);
    assert_eq!(coarse.row([2]), json!({"at": 1_000_000}));
    assert!(coarse.fault(hex("80808080808080808001")).contains("out of a timestamp's range"));
    let reversed = [versions[1].clone(), versions[0].clone()];
    assert_eq!(Bench::with_types(&reversed, 1, ON).append([2]).unwrap().rounded_times, 1);
}

#[test]
fn inferred_json_fills_variants_while_the_table_grows() {
    let any = marked(json!({"type": "map", "values": "string"}), &["a"]);
    let fields = json!({"v": any, "list": {"type": "array", "items": any}});
    let mut batch = bench_for(json_format(&record("R", fields))).into_batch();
    let rows = [json!({"v": {"a": "x", "b": [1]}, "list": [2, {"a": 3}]}), json!({"v": "text", "list": null, "n": 1})];
    for (number, row) in (0..).zip(&rows) {
        let (mut sightings, shape) = (crate::Sightings::default(), &batch.layout().shape);
        let mut schema = schema_of_columns(&shape.columns);
        sightings.observe(row.to_string().as_bytes());
        sightings.extend(&mut schema, &Default::default(), 10, []);
        let version = SchemaVersion { subject: "inferred".to_owned(), number };
        let fitted = fit(shape, &WantedRow::of(&schema).unwrap(), &version).unwrap();
        assert_eq!(fitted.shape.columns[0].kind, shape.columns[0].kind);
        let layout = Arc::new(Layout::new(fitted.shape.clone()).unwrap());
        match number {
            0 => batch = Batch::new(layout),
            _ => assert!(batch.widen(&layout)),
        }
        let decoder =
            Decoder::new(Format::inferred(schema, Default::default()), &fitted.shape, &fitted.row, MAX_ROW_BYTES);
        let mut bench = Bench::of(decoder, batch);
        assert_eq!(bench.row(row.to_string()), *row);
        assert_eq!(bench.rows()[0]["list"], rows[0]["list"]);
        batch = bench.into_batch();
    }
}

#[test]
fn a_map_or_a_list_in_xml_may_be_a_variant() {
    let map = marked(json!({"type": "map", "values": "long"}), &[]);
    let list = marked(json!({"type": "array", "items": "long"}), &[]);
    let files = [("R.avsc", record("R", json!({"m": map, "l": list})).to_string())];
    let row = bench_for(declared("xml:[avro:R]", &files)).row("<a><item><m><k>1</k></m><l>2</l><l>3</l></item></a>");
    assert_eq!(row, json!({"value": [{"m": {"k": 1}, "l": [2, 3]}]}));
}
