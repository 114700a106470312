//! Rust's types and their schemas, without a broker.
#![cfg(test)]

use std::collections::{BTreeMap, HashMap};

use apache_avro::types::Value as Datum;
use frazil_pulsar::chrono::{DateTime, NaiveDate, Utc};
use frazil_pulsar::uuid::Uuid;
use frazil_pulsar::{DataType, Described, ErrorKind, GenericRecord, Schema, SchemaBuilder, SchemaDefinition};
use frazil_pulsar::{SchemaInfo, SchemaType, Value};
use serde::{Deserialize, Serialize};
use serde_json::json;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, Described)]
#[serde(rename_all = "camelCase")]
#[pulsar(namespace = "shop")]
struct Everything {
    small_number: i8,
    large_number: u64,
    id: Id,
    raw: Vec<u8>,
    digest: [u8; 2],
    at: DateTime<Utc>,
    day: Option<NaiveDate>,
    #[pulsar(data_type = SchemaType::Timestamp)]
    millis: i64,
    #[pulsar(data_type = DataType::decimal(5, 2))]
    amount: String,
    by_number: BTreeMap<i32, Vec<Option<f32>>>,
    level: Level,
    shapes: Vec<Shape>,
    first: Tree<String>,
    second: Tree<bool>,
    #[serde(skip)]
    cached: usize,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, Described)]
struct Id(Uuid);

#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize, Described)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
enum Level {
    VeryLow = 10,
    #[default]
    #[serde(other)]
    Unknown = 20,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, Described)]
enum Shape {
    Point {},
    Circle { radius: f64 },
    Named(String),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, Described)]
struct Tree<T> {
    value: T,
    next: Option<Box<Tree<T>>>,
}

fn everything() -> Everything {
    Everything {
        small_number: -128,
        large_number: i64::MAX as u64,
        id: Id(Uuid::from_u128(7)),
        raw: vec![0, 255],
        digest: [1, 2],
        at: DateTime::from_timestamp_micros(-1).unwrap(),
        day: NaiveDate::from_ymd_opt(2024, 2, 29),
        millis: 1_700_000_000_123,
        amount: "-1.50".to_owned(),
        by_number: [(-1, vec![None, Some(0.1)])].into(),
        level: Level::VeryLow,
        shapes: vec![Shape::Circle { radius: 1.5 }, Shape::Point {}, Shape::Named("n".to_owned())],
        first: Tree { value: "a".to_owned(), next: Some(Box::new(Tree { value: "b".to_owned(), next: None })) },
        second: Tree { value: true, next: None },
        cached: 0,
    }
}

fn avro_text<T>(schema: &Schema<T>) -> &str {
    str::from_utf8(&schema.info().unwrap().schema).unwrap()
}

#[test]
fn a_derived_type_comes_back_from_avro_and_json_and_apache_avro_reads_it() {
    for schema in [Schema::<Everything>::avro().unwrap(), Schema::json().unwrap()] {
        assert_eq!(schema.decode(&schema.encode(&everything()).unwrap()).unwrap(), everything());
    }
    let schema = Schema::<Everything>::avro().unwrap();
    let (theirs, payload) = (apache_avro::Schema::parse_str(avro_text(&schema)).unwrap(), schema.encode(&everything()));
    let Datum::Record(fields) = apache_avro::from_avro_datum(&theirs, &mut &payload.unwrap()[..], None).unwrap() else {
        panic!("not a record")
    };
    let fields: HashMap<_, _> = fields.into_iter().collect();
    assert_eq!(fields["at"], Datum::TimestampMicros(-1));
    assert_eq!(fields["millis"], Datum::TimestampMillis(1_700_000_000_123));
    assert_eq!(fields["amount"], Datum::Decimal((-150_i16).to_be_bytes().into()));
    assert_eq!(fields["level"], Datum::Enum(0, "VERY_LOW".to_owned()));
    assert_eq!(fields["raw"], Datum::Bytes(vec![0, 255]));
    assert_eq!(fields.len(), 14);
}

#[test]
fn a_value_that_does_not_fit_names_its_field_and_damaged_payloads_are_errors() {
    let schema = Schema::<Everything>::avro().unwrap();
    let cases = [
        (
            Everything { large_number: u64::MAX, ..everything() },
            "largeNumber: 18446744073709551615 does not fit in 64 bits",
        ),
        (Everything { amount: "1.234".to_owned(), ..everything() }, "amount: 1.234 has more than 2 decimal places"),
    ];
    for (value, message) in cases {
        let error = schema.encode(&value).unwrap_err();
        assert_eq!((error.kind(), error.to_string()), (ErrorKind::Value, message.to_owned()));
    }
    let (payload, mut random) = (schema.encode(&everything()).unwrap(), fastrand::Rng::with_seed(1));
    assert!((0..payload.len()).all(|length| schema.decode(&payload[..length]).is_err()));
    let survivors = (0..3000).filter(|_| {
        let mut damaged = payload.clone();
        damaged[random.usize(..payload.len())] = random.u8(..);
        schema.decode(&damaged).is_ok()
    });
    assert!((1..3000).contains(&survivors.count()));
    assert_eq!(Schema::int32().decode(&[0; 8]).unwrap_err().to_string(), "expected 4 bytes for this type, found 8");
}

#[test]
fn defaults_docs_aliases_and_options_reach_the_schema() {
    #[derive(Serialize, Deserialize, Described)]
    struct Settings {
        /// How often to try.
        #[serde(default = "three", alias = "retries")]
        tries: Option<i32>,
        #[serde(default)]
        level: Level,
        at: DateTime<Utc>,
    }
    fn three() -> Option<i32> {
        Some(3)
    }
    let definition = SchemaDefinition::<Settings>::of_type().always_allow_null(true).jsr310_conversion(true);
    let schema = Schema::avro_from(definition.property("owner", "me")).unwrap();
    let level = json!({"type": "enum", "name": "Level", "namespace": "", "symbols": ["VERY_LOW", "UNKNOWN"],
                       "default": "UNKNOWN", "values": [10, 20]});
    let fields = json!([
        {"name": "tries", "type": ["int", "null"], "doc": "How often to try.", "default": 3, "aliases": ["retries"]},
        {"name": "level", "type": [level, "null"], "default": "UNKNOWN"},
        {"name": "at", "type": ["null", {"type": "long", "logicalType": "timestamp-millis"}], "default": null},
    ]);
    assert_eq!(serde_json::from_str::<serde_json::Value>(avro_text(&schema)).unwrap()["fields"], fields);
    let properties = json!({"__alwaysAllowNull": "true", "__jsr310ConversionEnabled": "true", "owner": "me"});
    assert_eq!(json!(schema.info().unwrap().properties), properties);
}

#[test]
fn a_struct_is_matched_to_schema_text_by_its_names() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct User {
        name: String,
        age: u8,
    }
    let text = r#"{"type":"record","name":"User","fields":[{"name":"age","type":"long"},
        {"name":"city","type":"string","default":"?"},{"name":"name","type":["null","string"]}]}"#;
    let schema = Schema::<User>::avro_from(SchemaDefinition::from_text(text)).unwrap();
    let user = User { name: "a".to_owned(), age: 1 };
    assert_eq!(schema.encode(&user).unwrap(), b"\x02\x02?\x02\x02a");
    assert_eq!(schema.decode(b"\x02\x02?\x02\x02a").unwrap(), user);
    assert_eq!(schema.decode(b"\x02\x02?\0").unwrap_err().field(), Some("name"));
    assert_eq!(Schema::<User>::avro_from(SchemaDefinition::from_text("{")).unwrap_err().kind(), ErrorKind::Schema);
}

#[test]
fn a_built_schema_fills_in_defaults_and_reports_its_mistakes() {
    let builder = SchemaBuilder::record("R")
        .field("id", SchemaType::Int64)
        .field("raw", SchemaType::Bytes)
        .default_value(vec![255_u8])
        .field("price", DataType::decimal(4, 2))
        .default_value("1.5")
        .field("inner", SchemaBuilder::record("Inner").field("day", SchemaType::Date))
        .optional();
    for kind in [SchemaType::Avro, SchemaType::Json] {
        let schema = Schema::generic(builder.clone().build(kind).unwrap()).unwrap();
        let record = GenericRecord::builder().set("id", 1);
        let filled = record
            .clone()
            .set("raw", vec![255_u8])
            .set("price", Value::Decimal("1.50".into()))
            .set("inner", Value::Null);
        assert_eq!(schema.decode(&schema.encode(&record.build()).unwrap()).unwrap(), filled.build());
    }
    let mistakes = [
        (builder.clone().field("id", SchemaType::Int32), r#""R" has two fields named "id""#),
        (
            builder.clone().field("n", SchemaType::Int32).default_value("x"),
            r#"n: the default does not fit: expected an integer, found the string "x""#,
        ),
        (builder.field("n", SchemaType::KeyValue), "n: KEY_VALUE cannot be the type of a field"),
        (SchemaBuilder::record("R").optional(), "a field's option stands before any field"),
    ];
    for (builder, message) in mistakes {
        assert_eq!(builder.build(SchemaType::Avro).unwrap_err().to_string(), message);
    }
    assert!(Schema::generic(SchemaInfo::new(SchemaType::Int32, "")).is_err());
}

#[test]
fn a_variant_never_comes_back_as_another() {
    #[derive(Debug, PartialEq, Serialize, Deserialize, Described)]
    enum Event {
        Created { id: i64 },
        Deleted { id: i64 },
    }
    #[derive(Debug, PartialEq, Serialize, Deserialize, Described)]
    struct Change {
        event: Event,
    }
    #[derive(Serialize, Deserialize, Described)]
    enum Nested {
        Inner(Event),
        Other(i32),
    }
    let refusal = Schema::<Change>::json().unwrap_err().to_string();
    assert_eq!(refusal, "event: Created and Deleted cannot be told apart in JSON; Avro can hold both");
    assert!(Schema::<Nested>::avro().unwrap_err().to_string().starts_with("a variant cannot hold"));

    let member = |name| json!({"type": "record", "name": name, "fields": [{"name": "id", "type": "long"}]});
    let event = json!({"name": "event", "type": [member("Deleted"), member("Created")]});
    // With a field that the struct lacks, it is written the long way.
    for fields in [json!([event]), json!([event, {"name": "n", "type": "null"}])] {
        let text = json!({"type": "record", "name": "Change", "fields": fields}).to_string();
        let (schema, change) =
            (Schema::avro_from(SchemaDefinition::from_text(text)).unwrap(), Change { event: Event::Created { id: 7 } });
        assert_eq!((schema.encode(&change).unwrap(), schema.decode(&[2, 14]).unwrap()), (vec![2, 14], change));
    }
}
