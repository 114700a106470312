//! Schemas from a registry: data behind its id, references, and Debezium's own forms.

use frazil_schema::Value;
use frazil_schema::external::{Definition, External, Frame, Language};
use frazil_schema::pulsar::message_type;

use crate::connect::{scaled_parts, scaled_text};
use crate::{Format, Origin, Scratch, debezium_changes, embedded_schema};

const ID: [u8; 5] = [0, 0, 0, 0, 2];

fn format(text: &str, imports: &[&str], is_in_payload: bool) -> Format {
    let imports = imports.iter().map(|text| ("import".to_owned(), (*text).to_owned())).collect();
    let definition = Definition { language: Language::Avro, text: text.to_owned(), imports };
    let external = External { definition, message: None, frame: Frame { bytes: ID.into(), is_in_payload } };
    Format::new(message_type(&external.to_info()).unwrap()).unwrap()
}

fn read(format: &Format, payload: &[u8]) -> Option<Value> {
    format.read(payload.into(), &mut Scratch::default()).ok()
}

#[test]
fn an_id_in_the_payload_is_written_and_required() {
    let (format, mut payload) = (format(r#""long""#, &[], true), Vec::new());
    format.write(&Value::Integer(1), Origin::Program, &mut payload).unwrap();
    assert_eq!(payload, [0, 0, 0, 0, 2, 2]);
    assert_eq!((read(&format, &payload), read(&format, &[2])), (Some(Value::Integer(1)), None));
}

#[test]
fn data_that_begins_like_its_id_is_still_data() {
    let format = format(r#"{"type": "fixed", "name": "F", "size": 6}"#, &[], false);
    let data = [&ID[..], &[9]].concat();
    for payload in [data.clone(), [&ID[..], &data].concat()] {
        assert_eq!(read(&format, &payload), Some(Value::Bytes(data.clone())));
    }
}

#[test]
fn a_schema_may_define_again_what_it_imports() {
    let money = |ty| format!(r#"{{"type": "record", "name": "Money", "fields": [{{"name": "a", "type": "{ty}"}}]}}"#);
    let format = format(&format!(r#"["null", {}]"#, money("boolean")), &[&money("long"), &money("int")], false);
    assert_eq!(read(&format, &[2, 1]).unwrap().get("a"), Some(&Value::Boolean(true)));
}

#[test]
fn a_scaled_decimal_keeps_every_digit() {
    let long = "-12345678901234567890123456789012345678901234567890.10";
    for (given, expected) in [("0", "0"), ("0.050", "0.050"), ("1e3", "1000"), ("1.5e-3", "0.0015"), (long, long)] {
        let (scale, unscaled) = scaled_parts(given).unwrap();
        assert_eq!(scaled_text(scale, &unscaled).unwrap(), expected);
    }
    assert!(scaled_text(i64::MIN, &[1]).is_err() && scaled_text(10_001, &[1]).is_err() && scaled_text(0, &[]).is_err());
    assert!(scaled_parts("1e-99999999999").is_err() && scaled_parts("1e99999999999").is_err());
}

#[test]
fn no_part_of_an_event_is_taken_for_one() {
    let (schema, row) = (br#"{"a": "}"}"#, br#"{"id": 1}"#);
    for event in [
        r#"{"schema": {"a": "}"}, "payload": {"op": "c", "after": {"id": 1}}}"#,
        r#" {"payload": {"op": "c", "after": {"id": 1}}, "schema":{"a": "}"}}"#,
    ] {
        for expected in [&b""[..], schema, b"{}"] {
            assert_eq!(embedded_schema(event.as_bytes(), expected), Some(&schema[..]));
        }
        assert_eq!(debezium_changes(event.as_bytes()).unwrap()[0].row, row);
        for part in (0..event.len()).map(|end| &event.as_bytes()[..end]) {
            assert!(debezium_changes(part).is_err());
            assert!(embedded_schema(part, schema).is_none_or(|found| found == schema));
        }
    }
}
