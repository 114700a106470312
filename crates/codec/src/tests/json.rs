use fastrand::Rng;
use serde_json::{Value, json};

use super::avro::{random_type, random_value, record};
use super::{Bench, survives_damage};

fn bench_for(schema: &Value) -> Bench {
    Bench::new(super::json_format(schema))
}

/// The cell that `{"v": text}` gives, or the fault.
fn outcome(ty: Value, text: &str) -> Value {
    let mut bench = bench_for(&record(&[("v", ty)]));
    bench.append(format!("{{\"v\":{text}}}")).map_or_else(Value::from, |_| bench.rows()[0]["v"].clone())
}

fn logical(base: &str, name: &str) -> Value {
    json!({"type": base, "logicalType": name})
}

#[test]
fn random_documents_written_by_serde_json_come_out_the_same_among_damaged_ones() {
    for seed in 0..300 {
        let (mut random, mut names) = (Rng::with_seed(seed), 0);
        let schema = record(&["a", "b", "c"].map(|name| (name, random_type(&mut random, 4, &mut names))));
        let mut bench = bench_for(&schema);
        for _ in 0..5 {
            let (_, sent, cell) = random_value(&schema, &mut random);
            let text = if random.bool() { format!("{sent}") } else { format!("{sent:#}") };
            assert_eq!(bench.row(&text), cell, "seed {seed}: {text}");
            survives_damage(&mut bench, text.as_bytes(), &mut random, 4);
        }
    }
}

#[test]
fn syntax_is_judged_as_serde_json_judges_it() {
    let document = r#"{"x":[1,-0.5e+3,true,null,{"k":"a\u00e9\ud83e\uddca\n é"},[],{}], "y" : false}"#;
    let (mut random, mut bench) = (Rng::with_seed(1), bench_for(&record(&[("v", json!(["null", "int"]))])));
    for _ in 0..20_000 {
        let mut bytes = document.as_bytes().to_vec();
        let place = random.usize(1..bytes.len());
        let stray = *random.choice(b"\"\\{}[],:0-.eu \x01\xc3n").unwrap();
        bytes.splice(place..place + random.usize(..2), random.bool().then_some(stray));
        let theirs = serde_json::from_slice::<Value>(&bytes);
        if !theirs.as_ref().is_err_and(|error| error.to_string().contains("out of range")) {
            assert_eq!(bench.append(&bytes).is_ok(), theirs.is_ok(), "{}", String::from_utf8_lossy(&bytes));
        }
    }
}

#[test]
fn numbers_are_stored_exactly_or_not_at_all() {
    let decimal = || json!({"type": "bytes", "logicalType": "decimal", "precision": 12, "scale": 2});
    let cases = [
        (json!("int"), "1.5", json!("invalid_value at v: 1.5 is not a whole number")),
        (json!("int"), "2.0", json!(2)),
        (json!("int"), "25e2", json!(2500)),
        (json!("int"), "2147483648", json!("invalid_value at v: 2147483648 does not fit in 32 bits")),
        (json!("int"), "\"1\"", json!("wrong_type at v: expected an integer, found a string")),
        (json!("int"), "null", json!("wrong_type at v: expected an integer, found null")),
        (json!("long"), "-9223372036854775808", json!(i64::MIN)),
        (
            json!("long"),
            "9223372036854775808",
            json!("invalid_value at v: 9223372036854775808 does not fit in 64 bits"),
        ),
        (json!("long"), "1e999999999999", json!("invalid_value at v: 1e999999999999 does not fit in 64 bits")),
        (
            json!("double"),
            "9007199254740993",
            json!("invalid_value at v: 9007199254740993 cannot be stored exactly in a double"),
        ),
        (json!("double"), "123456789012345680000", json!("1.2345678901234568e20")),
        (json!("double"), "1e-999", json!("invalid_value at v: 1e-999 is out of the range of a double")),
        (json!("double"), "-0.0", json!("-0.0")),
        (json!("double"), "\"NaN\"", json!("NaN")),
        (json!("float"), "-Infinity", json!("-inf")),
        (json!("float"), "1e39", json!("invalid_value at v: 1e39 is out of the range of a float")),
        (json!("float"), "16777217", json!("invalid_value at v: 16777217 cannot be stored exactly in a float")),
        (decimal(), "12.3400", json!("12.34")),
        (decimal(), "-1E+3", json!("-1000.00")),
        (decimal(), "\"0.1\"", json!("0.10")),
        (decimal(), "0.001", json!("invalid_value at v: 0.001 has more than 2 decimal places")),
        (decimal(), "10000000000", json!("invalid_value at v: the number has more digits than decimal(12,2) holds")),
        (json!("string"), "7", json!("wrong_type at v: expected a string, found a number")),
        (json!({"type": "string", "java-class": "java.math.BigDecimal"}), "12.3400", json!("12.3400")),
    ];
    for (ty, text, expected) in cases {
        assert_eq!(outcome(ty, text), expected, "{text}");
    }
}

#[test]
fn times_mean_what_their_sender_meant() {
    let (instant, local) = (|| logical("long", "timestamp-millis"), || logical("long", "local-timestamp-millis"));
    let cases = [
        (instant(), "1700000000123", json!(1_700_000_000_123_000_i64)),
        (instant(), "1700000000.123456000", json!(1_700_000_000_123_456_i64)),
        (instant(), "0.0", json!(0)),
        (instant(), "-1.500000000", json!(-500_000)),
        (instant(), "-1.5", json!(-1_500_000)),
        (instant(), "\"1970-01-01T01:00:00.5+01:00\"", json!(500_000)),
        (
            instant(),
            "\"1970-01-01T00:00:00\"",
            json!("invalid_value at v: \"1970-01-01T00:00:00\" is not a timestamp with a zone in ISO 8601"),
        ),
        (json!({"type": "record", "name": "java.util.Date", "fields": []}), "5", json!(5000)),
        (local(), "[1970,1,2,0,1]", json!(86_460_000_000_i64)),
        (local(), "\"1970-01-01 00:00:01\"", json!(1_000_000)),
        (logical("int", "date"), "[2024,2,29]", json!(19_782)),
        (logical("int", "date"), "[2023,2,29]", json!("invalid_value at v: [2023, 2, 29] is not a date")),
        (logical("int", "time-millis"), "[13,45,30,123456000]", json!(49_530_123_456_i64)),
        (
            logical("int", "time-millis"),
            "\"23:59:60\"",
            json!("invalid_value at v: \"23:59:60\" is not a time of day in ISO 8601"),
        ),
    ];
    for (ty, text, expected) in cases {
        assert_eq!(outcome(ty, text), expected, "{text}");
    }
}

#[test]
fn missing_unknown_and_repeated_keys() {
    let fields = json!([
        {"name": "id", "type": "int"},
        {"name": "note", "type": ["string", "null"], "default": "not for a null that Java left out"},
        {"name": "count", "type": "int", "default": 3},
    ]);
    let mut bench = bench_for(&json!({"type": "record", "name": "R", "fields": fields}));
    assert_eq!(bench.row(r#"{"\u0069d":1}"#), json!({"id": 1, "note": null, "count": 3}));
    assert_eq!(bench.append(r#"{"a":{"id":[]},"id":1,"b":2}"#).unwrap().unknown_fields, 2);
    assert_eq!(bench.fault("{}"), "missing_field at id: the field is missing, and has no default that can stand in");
    assert_eq!(bench.fault(r#"{"id":1,"id":2}"#), "duplicate at id: the key is given twice");
    assert_eq!(bench.fault(r#"{"id":1}{"id":2}"#), "trailing_bytes at : 8 bytes are left after the JSON value");
    assert_eq!(
        bench.fault(r#"{"id":1,"note":"ab"#),
        "truncated at note: the message ends where the string's closing quote should be"
    );
    assert_eq!(
        bench.fault(b"{\"id\":1,\"note\":\"a\xff\"}"),
        "invalid_utf8 at note: the text is not UTF-8 from byte 1 on"
    );
    assert!(bench.fault(format!("{{\"a\":{}", "[".repeat(100_000))).ends_with("limit of 128 levels"));
}

#[test]
fn each_clients_own_habits() {
    let pair = json!({"type": "record", "name": "P", "fields": [{"name": "key", "type": "int"}, {"name": "value", "type": "string"}]});
    assert_eq!(outcome(json!({"type": "array", "items": pair}), r#"{"1":"a"}"#), json!([{"key": 1, "value": "a"}]));
    let colour = || json!({"type": "enum", "name": "C", "symbols": ["RED"]});
    assert_eq!(outcome(colour(), "1"), json!("1"));
    assert_eq!(
        outcome(colour(), "\"red\""),
        json!("invalid_value at v: \"red\" is not a symbol of C; the nearest is RED")
    );
    let mut bytes = bench_for(&record(&[("v", json!("bytes"))]));
    assert_eq!(bytes.row("{\"v\":\"YWJj\"}")["v"], json!(b"abc"));
    assert_eq!(bytes.row("{\n \"v\": \"YWJj\"\n}")["v"], json!(b"YWJj"));
}

#[test]
fn a_union_takes_the_branch_that_keeps_the_most_and_cannot_be_made_to_search_for_ever() {
    assert_eq!(outcome(json!(["double", "long"]), "7"), json!({"double": null, "long": 7}));
    let named = |name: &str, fields: Value| json!({"type": "record", "name": name, "fields": fields});
    let (a, b) = (named("A", json!([])), named("B", json!([{"name": "x", "type": "int"}])));
    assert_eq!(outcome(json!([a, b]), r#"{"x":1}"#), json!({"A": null, "B": {"x": 1}}));

    let twin = named("T", json!([{"name": "v", "type": ["R", "T"]}]));
    let bottomless = format!("{}true{}", "{\"v\":".repeat(100), "}".repeat(100));
    assert!(outcome(json!(["R", twin]), &bottomless).as_str().unwrap().starts_with("limit"));
}
