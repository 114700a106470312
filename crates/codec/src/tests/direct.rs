use std::collections::BTreeMap;

use fastrand::Rng;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::avro::record;
use super::avro_format;
use crate::write::{Fit, write_directly};
use crate::{Format, Origin, Resolver, Scratch, from_value, to_value};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Sample {
    number: i32,
    note: Option<String>,
    raw: Vec<u8>,
    level: Level,
    at: chrono::DateTime<chrono::Utc>,
    lists: BTreeMap<String, Vec<Option<u64>>>,
    either: Option<Either>,
    more: Vec<Sample>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
enum Level {
    Low,
    High,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
enum Either {
    Flag(bool),
    Pair { small: i8 },
}

fn fields() -> Vec<(&'static str, Value)> {
    vec![
        ("number", json!("int")),
        ("note", json!(["string", "null"])),
        ("raw", json!("bytes")),
        ("level", json!({"type": "enum", "name": "Level", "symbols": ["High", "Low"]})),
        ("at", json!({"type": "long", "logicalType": "timestamp-micros"})),
        ("lists", json!({"type": "map", "values": {"type": "array", "items": ["null", "long"]}})),
        (
            "either",
            json!(["boolean", "null", {"type": "record", "name": "Pair", "fields": [{"name": "small", "type": "int"}]}]),
        ),
        ("more", json!({"type": "array", "items": "R"})),
    ]
}

fn random_sample(random: &mut Rng, depth: usize) -> Sample {
    let list =
        |random: &mut Rng| (0..random.usize(..3)).map(|_| random.bool().then(|| random.u64(..1 << 63))).collect();
    Sample {
        number: random.i32(..),
        note: random.bool().then(|| "é".repeat(random.usize(..80))),
        raw: (0..random.usize(..3)).map(|_| random.u8(..)).collect(),
        level: if random.bool() { Level::Low } else { Level::High },
        at: chrono::DateTime::from_timestamp_micros(random.i64(-1 << 55..1 << 55)).unwrap(),
        lists: (0..random.usize(..3)).map(|key| (key.to_string(), list(random))).collect(),
        either: [None, Some(Either::Flag(true)), Some(Either::Pair { small: -1 })]
            .into_iter()
            .nth(random.usize(..3))
            .flatten(),
        more: (0..random.usize(..=depth)).map(|_| random_sample(random, depth - 1)).collect(),
    }
}

fn the_long_way(format: &Format, payload: &[u8]) -> Option<Sample> {
    from_value(format.schema(), format.read(payload.into(), &mut Scratch::default()).ok()?).ok()
}

#[test]
fn the_short_cuts_agree_with_the_reader_and_the_writer_also_on_damaged_messages() {
    let format = avro_format(&record(&fields()));
    let reversed = avro_format(&record(&Vec::from_iter(fields().into_iter().rev())));
    for seed in 0..300 {
        let mut random = Rng::with_seed(seed);
        let (sample, mut quick) = (random_sample(&mut random, 2), Vec::new());
        write_directly(&Fit::new(format.schema(), Origin::Program), &sample, &mut quick).unwrap();
        for format in [&reversed, &format] {
            let (mut payload, mut either_way) = (Vec::new(), Vec::new());
            format.write(&to_value(&sample).unwrap(), Origin::Program, &mut payload).unwrap();
            format.write_serde(&sample, &mut either_way).unwrap();
            assert_eq!(
                (format.read_directly(&payload).as_ref(), &either_way),
                (Some(&sample), &payload),
                "seed {seed}"
            );
            for _ in 0..20 {
                let mut damaged = payload.clone();
                damaged[random.usize(..payload.len())] = random.u8(..);
                if let Some(direct) = format.read_directly(&damaged) {
                    assert_eq!(Some(direct), the_long_way(format, &damaged), "seed {seed}");
                }
            }
        }
        assert_eq!(the_long_way(&format, &quick), Some(sample), "seed {seed}");
    }
}

#[test]
fn resolving_is_left_out_only_where_serde_would_do_the_same() {
    let is_needless = |writer: &[(&str, Value)], reader: Value| {
        let reader = json!({"type": "record", "name": "R", "fields": [reader]});
        Resolver::new(avro_format(&record(writer)), avro_format(&reader)).is_needless_for_serde()
    };
    let time = |unit: &str| json!({"type": "long", "logicalType": format!("timestamp-{unit}")});
    let symbols = |symbols: Value| json!({"type": "enum", "name": "E", "symbols": symbols, "default": "A"});
    assert!(is_needless(
        &[("other", json!("int")), ("a", json!(["null", "string"]))],
        json!({"name": "a", "type": "string"})
    ));
    assert!(is_needless(&[], json!({"name": "a", "type": ["null", "int"], "default": null})));
    assert!(!is_needless(&[], json!({"name": "a", "type": "int", "default": 1})));
    assert!(!is_needless(&[("a", json!("long"))], json!({"name": "a", "type": "int"})));
    assert!(!is_needless(&[("a", time("millis"))], json!({"name": "a", "type": time("micros")})));
    assert!(!is_needless(&[("a", json!(["int", "string"]))], json!({"name": "a", "type": ["string", "int"]})));
    assert!(!is_needless(&[("a", symbols(json!(["A", "B"])))], json!({"name": "a", "type": symbols(json!(["A"]))})));
}

#[test]
fn text_that_travels_as_a_number_is_not_taken_for_its_bytes() {
    use frazil_schema::{MessageType, Schema, TextForm, Type};

    let format = super::prepared(MessageType::avro(Schema::of(Type::String(TextForm::Rounded { zeros: 2 }))));
    let mut payload = Vec::new();
    write_directly(&Fit::new(format.schema(), Origin::Program), "4900", &mut payload).unwrap();
    assert_eq!(payload, [2, 49]);
    assert_eq!(format.read_directly::<String>(&payload).as_deref(), Some("4900"));
}
