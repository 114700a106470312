use frazil_schema::{Decimal, Field, JsonDialect, Record, Schema, TimeUnit, Type, Wire};

use super::*;
use crate::canal_changes;

const TIMESTAMP: Type = Type::Timestamp { unit: TimeUnit::Millis, zoned: false };
/// 2024-02-29T13:05:09
const MICROS: i64 = 1_709_211_909_000_000;

fn row_of(types: Vec<Type>) -> Schema {
    let mut schema = Schema::of(Type::Null);
    let fields = types.into_iter().zip('a'..).map(|(ty, name)| Field::new(name, ty.or_null())).collect();
    schema.root = Type::Record(schema.add_record(Record::new("Row", fields)));
    schema
}

#[test]
fn a_value_is_taken_in_any_spelling_that_keeps_its_meaning() {
    let money = Type::Decimal(Decimal { precision: 4, scale: 2, fixed_size: None });
    let cases = [
        (
            Type::Int,
            vec!["12", "\"12\"", "\" 12 \"", "12.0"],
            json!(12),
            vec!["12.5", "\"\"", "2147483648", "true", "[12]"],
        ),
        (Type::Byte, vec!["-128"], json!(-128), vec!["128", "\"128\""]),
        (Type::Boolean, vec!["true", "\"TRUE\"", "1", "\"1\""], json!(true), vec!["2", "\"yes\""]),
        (Type::TEXT, vec!["1.50", "\"1.50\""], json!("1.50"), vec!["tru"]),
        (Type::TEXT, vec!["{ \"k\": [1, null] }"], json!("{\"k\":[1,null]}"), vec![]),
        (money, vec!["12.5", "\"12.50\""], json!("12.50"), vec!["12.501", "123.4"]),
        (
            Type::Date,
            vec!["\"2024-02-29\"", "\"2024/2/29\"", "\"2024.02.29\"", "\"20240229\"", "20240229", "\"2024年2月29日\""],
            json!(19782),
            vec!["\"2023-02-29\"", "\"02/03/2024\"", "19782", "\"2024-02-29 10:00:00\""],
        ),
        (
            TIMESTAMP,
            vec![
                "\"2024-02-29 13:05:09\"",
                "\"2024-02-29T13:05:09.000\"",
                "\"2024/02/29 13:05:09\"",
                "\"20240229130509\"",
                "\"2024年02月29日 13时05分09秒\"",
                "\"2024-02-29T14:05:09+01:00\"",
                "\"2024-02-29T13:05:09Z\"",
                "1709211909000",
            ],
            json!(MICROS),
            vec![
                "1709211909",
                "1709211909000000",
                "20240229",
                "20240231130509",
                "\"2024-02-29 25:00:00\"",
                "\"soon\"",
                "\"2024年\"",
                "\"20240229é3050\"",
            ],
        ),
        (Type::List(Box::new(Type::Long)), vec!["[1, \"2\"]"], json!([1, 2]), vec!["1"]),
    ];
    for (ty, spellings, stored, wrong) in cases {
        let mut bench = Bench::new(prepared(MessageType::json(row_of(vec![ty]), JsonDialect::Lenient)));
        for spelling in spellings {
            assert_eq!(bench.row(format!("{{\"a\": {spelling}}}"))["a"], stored, "{spelling}");
            assert_eq!(bench.row(format!("[{spelling}]"))["a"], stored, "{spelling} by its position");
        }
        for spelling in wrong {
            assert!(bench.fault(format!("{{\"a\": {spelling}}}")).contains(" at a"), "{spelling}");
        }
    }
}

#[test]
fn text_is_split_level_by_level() {
    let list = Type::List(Box::new(Type::Int.or_null()));
    let schema = row_of(vec![Type::Long, Type::TEXT, list, Type::map_of(Type::Int.or_null()), TIMESTAMP]);
    let mut bench = Bench::new(prepared(MessageType { schema, wire: Wire::Delimited(Some("|".into())) }));
    let message = "7| a,b |1\u{2}\u{2}3|k\u{3}1\u{2}l|2024-02-29 13:05:09";
    let entries = json!([{"key": "k", "value": 1}, {"key": "l", "value": null}]);
    assert_eq!(bench.row(message), json!({"a": 7, "b": " a,b ", "c": [1, null, 3], "d": entries, "e": MICROS}));
    assert_eq!(bench.row(" |x"), json!({"a": null, "b": "x", "c": null, "d": null, "e": null}));
    assert_eq!(bench.append("1|||||more|").unwrap().unknown_fields, 1);
    assert_eq!(bench.fault("1|x|1\u{2}y"), "invalid_value at c[1]: \"y\" is not a number");
    survives_damage(&mut bench, message.as_bytes(), &mut fastrand::Rng::with_seed(1), 2000);
}

#[test]
fn a_canal_event_is_its_changes_in_either_wrapping() {
    let changes = |event: &Value| -> Result<Vec<String>, String> {
        let changes = canal_changes(event.to_string().as_bytes()).map_err(|fault| fault.to_string())?;
        Ok(changes.iter().map(|change| format!("{} {}", change.kind, str::from_utf8(&change.row).unwrap())).collect())
    };
    let expected = [
        r#"UPDATE_BEFORE {"id":"1","x":null}"#,
        r#"UPDATE_AFTER {"id":"1","x":"b"}"#,
        r#"UPDATE_BEFORE {"id":"9","x":"d"}"#,
        r#"UPDATE_AFTER {"id":"2","x":"d"}"#,
    ];
    let data = json!([{"id": "1", "x": "b"}, {"id": "2", "x": "d"}]);
    assert_eq!(changes(&json!({"type": "UPDATE", "data": data, "old": [{"x": null}, {"id": "9"}]})).unwrap(), expected);

    let cell = |index: usize, value: Option<&str>| json!({"columnName": (["id", "x"][index]), "columnValue": value, "index": index.to_string()});
    let flat = [cell(0, Some("1")), cell(1, Some("b")), cell(0, Some("2")), cell(1, Some("d"))];
    let events = json!([{"type": "UPDATE", "data": flat, "old": [cell(1, None), cell(0, Some("9"))]}, {"type": "QUERY", "data": null}]);
    assert_eq!(changes(&json!({"id": 1, "message": events.to_string()})).unwrap(), expected);

    assert_eq!(changes(&json!({"type": "ALTER", "data": null})), Ok(Vec::new()));
    assert_eq!(changes(&json!({"type": "INSERT"})).unwrap_err(), "data: a Canal event needs this field");
    assert!(
        changes(&json!({"type": "UPDATE", "data": data, "old": [{}]}))
            .unwrap_err()
            .contains("for 1 rows, and new ones for 2")
    );
    assert!(changes(&json!({"type": "UPSERT", "data": data})).unwrap_err().contains("is not INSERT"));
}

#[test]
fn a_canal_row_may_be_very_wide() {
    let row = |value: u8| (0..30_000).map(move |index| (format!("c{index}"), json!(value)));
    let flat =
        |value| row(value).map(|(name, value)| json!({"columnName": name, "columnValue": value})).collect::<Value>();
    let events = json!([{"type": "UPDATE", "data": flat(2), "old": flat(1)}]);
    let changes = canal_changes(json!({"message": events.to_string()}).to_string().as_bytes()).unwrap();
    let rows = changes.iter().map(|change| serde_json::from_slice::<Value>(&change.row).unwrap());
    assert!(rows.eq([1, 2].map(|value| row(value).collect::<Value>())));
}
