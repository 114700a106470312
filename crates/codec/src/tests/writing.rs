use fastrand::Rng;
use prost::Message;
use prost_reflect::DynamicMessage;
use serde_json::json;

use super::avro::{random_type, random_value, record};
use super::protobuf::{EVERYTHING, compile, random_message};
use super::{Bench, avro_format, json_format, line_of, payload_of};
use crate::{Format, Origin, Scratch};

/// Through a generic value, and through a line of JSON.
fn rewritten(format: &Format, payload: &[u8]) -> [Vec<u8>; 2] {
    let (value, mut again) = (format.read(payload.into(), &mut Scratch::default()).unwrap(), Vec::new());
    format.write(&value, Origin::Program, &mut again).unwrap();
    [again, payload_of(format, &line_of(format, payload).unwrap()).unwrap()]
}

#[test]
fn random_values_are_written_as_apache_avro_writes_them_and_as_json_that_reads_the_same() {
    for seed in 0..300 {
        let (mut random, mut names) = (Rng::with_seed(seed), 0);
        let schema = record(&["a", "b", "c"].map(|name| (name, random_type(&mut random, 4, &mut names))));
        let (theirs, avro, json) =
            (apache_avro::Schema::parse(&schema).unwrap(), avro_format(&schema), json_format(&schema));
        let printed = apache_avro::Schema::parse_str(&frazil_schema::avro::print(avro.schema()).unwrap()).unwrap();
        for _ in 0..5 {
            let (datum, sent, cell) = random_value(&schema, &mut random);
            let bytes = apache_avro::to_avro_datum(&theirs, datum.clone()).unwrap();
            assert_eq!(rewritten(&avro, &bytes), [&bytes[..]; 2], "seed {seed}");
            assert_eq!(payload_of(&avro, &sent.to_string()).unwrap(), bytes, "seed {seed}");
            assert_eq!(apache_avro::from_avro_datum(&printed, &mut &bytes[..], None).unwrap(), datum, "seed {seed}");
            for payload in rewritten(&json, sent.to_string().as_bytes()) {
                assert_eq!(Bench::new(json.clone()).row(payload), cell, "seed {seed}");
            }
        }
    }
}

#[test]
fn random_messages_are_written_so_that_prost_reflect_reads_them_the_same() {
    let (bench, descriptor) = compile(EVERYTHING);
    for seed in 0..500 {
        let bytes = random_message(&descriptor, &mut Rng::with_seed(seed)).encode_to_vec();
        let theirs = DynamicMessage::decode(descriptor.clone(), &bytes[..]).unwrap();
        for payload in rewritten(bench.decoder.format(), &bytes) {
            assert_eq!(DynamicMessage::decode(descriptor.clone(), &payload[..]).unwrap(), theirs, "seed {seed}");
        }
    }
}

#[test]
fn well_known_types_and_groups_come_back_as_they_went() {
    let (bench, descriptor) = compile(
        r#"import "google/protobuf/struct.proto"; import "google/protobuf/timestamp.proto";
        import "google/protobuf/wrappers.proto";
        message M {
            optional google.protobuf.Struct free = 1; optional google.protobuf.Timestamp at = 2;
            optional google.protobuf.Int32Value zero = 3; optional group G = 4 { required uint32 n = 1; }
            oneof one { string a = 5; string b = 6; }
        }"#,
    );
    let format = bench.decoder.format();
    let long = "x".repeat(200);
    let line = json!({"free": {"k": [null, 1.5, true, {"s": long}]}, "at": "1969-12-31T23:59:59.500Z", "zero": 0, "g": {"n": 1}, "a": "", "b": null});
    let payload = payload_of(format, &line.to_string()).unwrap();
    assert_eq!(DynamicMessage::decode(descriptor, &payload[..]).unwrap().encode_to_vec(), payload);
    assert_eq!(line_of(format, &payload).unwrap(), line.to_string());
    assert_eq!(payload_of(format, r#"{"g":{"n":-1}}"#).unwrap_err(), "g.n: -1 does not fit in 32 unsigned bits");
    assert_eq!(payload_of(format, r#"{"g":{}}"#).unwrap_err(), "g.n: the field is required");
    assert!(payload_of(format, r#"{"a":"","b":""}"#).unwrap_err().starts_with("b: a is set too"));
}

#[test]
fn logical_types_are_written_as_apache_avro_writes_them() {
    use apache_avro::types::Value as Datum;
    let logical = |base: &str, name: &str| json!({"type": base, "logicalType": name});
    let fixed = json!({"type": "fixed", "name": "F", "size": 3, "logicalType": "decimal", "precision": 5, "scale": 2});
    let uuid = "123e4567-e89b-12d3-a456-426614174000";
    let cases = [
        (logical("int", "date"), json!("1969-12-31"), Datum::Date(-1)),
        (logical("int", "time-millis"), json!("00:00:01.500"), Datum::TimeMillis(1500)),
        (logical("long", "timestamp-micros"), json!("1969-12-31T23:59:59.999999Z"), Datum::TimestampMicros(-1)),
        (logical("long", "timestamp-micros"), json!(i64::MAX), Datum::TimestampMicros(i64::MAX)),
        (logical("long", "local-timestamp-millis"), json!("1970-01-01T00:00:01"), Datum::LocalTimestampMillis(1000)),
        (logical("string", "uuid"), json!(uuid), Datum::Uuid(uuid.parse().unwrap())),
        (
            json!({"type": "bytes", "logicalType": "decimal", "precision": 5, "scale": 2}),
            json!(1.28),
            Datum::Decimal([0, 128].into()),
        ),
        (fixed, json!(-0.01), Datum::Decimal([255, 255, 255].into())),
    ];
    for (ty, line, datum) in cases {
        let bytes = apache_avro::to_avro_datum(&apache_avro::Schema::parse(&ty).unwrap(), datum).unwrap();
        assert_eq!(payload_of(&avro_format(&ty), &line.to_string()).unwrap(), bytes, "{ty}");
        assert_eq!(line_of(&avro_format(&ty), &bytes).unwrap(), line.to_string());
    }
}

#[test]
fn a_line_names_a_unions_member_only_where_the_value_would_not_tell_it() {
    let tricky = json!({"type": "map", "values": "int"});
    let format = avro_format(&json!(["int", "long", "boolean", "string", tricky]));
    for line in [r#"{"int":5}"#, r#"{"long":5}"#, "true", r#""5""#, r#"{"a":5}"#, r#"{"map":{"long":5}}"#] {
        assert_eq!(line_of(&format, &payload_of(&format, line).unwrap()).unwrap(), line);
    }
    assert_eq!(line_of(&format, &payload_of(&format, "5000000000").unwrap()).unwrap(), r#"{"long":5000000000}"#);
    let format = avro_format(&json!(["double", "string"]));
    for line in [r#"{"double":"NaN"}"#, r#""NaN""#, "1.5"] {
        assert_eq!(line_of(&format, &payload_of(&format, line).unwrap()).unwrap(), line);
    }
}

#[test]
fn a_field_that_is_left_out_takes_its_default_and_one_too_many_is_refused() {
    let format = avro_format(&json!({"type": "record", "name": "R", "fields": [
        {"name": "name", "type": "string"},
        {"name": "raw", "type": "bytes", "default": "\u{ff}"},
        {"name": "day", "type": [{"type": "int", "logicalType": "date"}, "null"], "default": 1},
        {"name": "note", "type": ["null", "string"]},
        {"name": "endless", "type": ["R", "null"], "default": {"name": ""}},
    ]}));
    let line = line_of(&format, &payload_of(&format, r#"{"name":"a","endless":null}"#).unwrap()).unwrap();
    assert_eq!(line, r#"{"name":"a","raw":"/w==","day":"1970-01-02","note":null,"endless":null}"#);
    assert!(payload_of(&format, r#"{"name":"a"}"#).is_ok());
    assert_eq!(payload_of(&format, "{}").unwrap_err(), "name: the field is missing, and has no default");
    assert_eq!(
        payload_of(&format, r#"{"nmae":"a"}"#).unwrap_err(),
        "nmae: the schema has no such field; the nearest is name"
    );
    assert_eq!(payload_of(&format, r#"{"name":"a","name":"b"}"#).unwrap_err(), "name: the field is given twice");
}
