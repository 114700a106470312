use fastrand::Rng;
use serde_json::{Value, json};

use super::avro::{random_type, random_value, record};
use super::{avro_format, payload_of};
use crate::{Format, Origin, Resolver, Scratch};

/// The payload as the reader's schema would have it.
fn resolved(writer: &Format, reader: &Format, payload: &[u8]) -> Result<Vec<u8>, String> {
    let value = writer.read(payload.into(), &mut Scratch::default()).unwrap();
    let (value, mut again) = (Resolver::new(writer.clone(), reader.clone()).resolve(value), Vec::new());
    reader.write(&value.map_err(|fault| fault.to_string())?, Origin::Program, &mut again).unwrap();
    Ok(again)
}

/// A schema that can read this one. Unions are only reordered: apache-avro picks their branches by value, not by type.
fn evolved(ty: &Value, random: &mut Rng) -> Value {
    let mut ty = ty.clone();
    match ty.as_str().or(ty["type"].as_str()) {
        None => ty.as_array_mut().unwrap().reverse(),
        Some("int") => ty = json!(random.choice(["int", "long", "float", "double"])),
        Some("long" | "float") if random.bool() => ty = json!("double"),
        Some("string") => ty = random.choice([json!("bytes"), json!(["null", "string"])]).unwrap(),
        Some("enum") => (ty["symbols"], ty["default"]) = (json!(["D", "C", "A"]), json!("D")),
        Some("array") => ty["items"] = evolved(&ty["items"], random),
        Some("map") => ty["values"] = evolved(&ty["values"], random),
        Some("record") => {
            let fields = ty["fields"].as_array_mut().unwrap();
            fields.retain(|_| random.u8(..4) > 0);
            fields.iter_mut().for_each(|field| field["type"] = evolved(&field["type"], random));
            fields.push(json!({"name": "added", "type": {"type": "array", "items": "double"}, "default": [1.5]}));
            random.shuffle(fields);
        }
        _ => {}
    }
    ty
}

#[test]
fn random_changes_resolve_as_apache_avro_resolves_them() {
    for seed in 0..300 {
        let (mut random, mut names) = (Rng::with_seed(seed), 0);
        let old = record(&["a", "b", "c"].map(|name| (name, random_type(&mut random, 3, &mut names))));
        let new = evolved(&old, &mut random);
        let [their_old, their_new] = [&old, &new].map(|schema| apache_avro::Schema::parse(schema).unwrap());
        for _ in 0..5 {
            let bytes = apache_avro::to_avro_datum(&their_old, random_value(&old, &mut random).0).unwrap();
            let theirs = apache_avro::from_avro_datum(&their_old, &mut &bytes[..], Some(&their_new)).unwrap();
            let ours = resolved(&avro_format(&old), &avro_format(&new), &bytes).unwrap();
            assert_eq!(apache_avro::from_avro_datum(&their_new, &mut &ours[..], None).unwrap(), theirs, "seed {seed}");
        }
    }
}

#[test]
fn aliases_unions_and_logical_types_resolve_by_the_rules() {
    let time = |unit: &str| json!({"type": "long", "logicalType": format!("timestamp-{unit}")});
    let named = |name: &str, aliases: Value| json!({"type": "record", "name": name, "aliases": aliases, "fields": []});
    let renamed = json!({"type": "record", "name": "R", "fields": [{"name": "b", "aliases": ["a"], "type": "long"}]});
    let symbols = |symbols: Value| json!({"type": "enum", "name": "E", "symbols": symbols});
    let cases = [
        (record(&[("a", json!("int"))]), renamed, r#"{"a":1}"#, Ok(r#"{"b":1}"#)),
        (json!("int"), json!(["double", "long", "int"]), "1", Ok(r#"{"int":1}"#)),
        (json!(["null", "int"]), json!("long"), "1", Ok("1")),
        (
            named("Old", json!([])),
            json!([named("Other", json!([])), named("New", json!(["Old"]))]),
            "{}",
            Ok(r#"{"New":{}}"#),
        ),
        (time("millis"), time("micros"), "1000", Ok(r#""1970-01-01T00:00:01Z""#)),
        (json!("long"), time("millis"), "1000", Ok(r#""1970-01-01T00:00:01Z""#)),
        (time("millis"), json!("long"), "1000", Ok("1000")),
        (json!("long"), json!("int"), "1", Err("the message has long, which cannot be read as int")),
        (json!("bytes"), json!("string"), r#""/w==""#, Err("the text is not UTF-8 from byte 0 on")),
        (
            symbols(json!(["A", "B"])),
            symbols(json!(["A"])),
            r#""B""#,
            Err(r#""B" is not a symbol of E; the nearest is A"#),
        ),
        (
            record(&[("a", json!(["null", "int"]))]),
            record(&[("a", json!("int"))]),
            "{}",
            Err("a: the message has null, which cannot be read as int"),
        ),
        (
            record(&[]),
            record(&[("a", json!("int"))]),
            "{}",
            Err("a: the message's schema has no such field, and the reader's gives no default"),
        ),
    ];
    for (writer, reader, line, expected) in cases {
        let (writer, reader) = (avro_format(&writer), avro_format(&reader));
        let expected = expected.map(|line| payload_of(&reader, line).unwrap()).map_err(str::to_owned);
        assert_eq!(resolved(&writer, &reader, &payload_of(&writer, line).unwrap()), expected, "{line}");
    }
}

#[test]
fn a_union_prefers_the_member_of_the_same_namespace() {
    let event = |name, ty| json!({"type": "record", "name": name, "fields": [{"name": "n", "type": ty}]});
    let format = avro_format(&json!([event("v1.Event", "int"), event("v2.Event", "string")]));
    assert_eq!(resolved(&format, &format, b"\x02\x02a").unwrap(), b"\x02\x02a");
}
