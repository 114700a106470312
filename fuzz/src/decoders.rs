//! Each decoder, on fixed schemas. The first byte of an input chooses the schema, and the rest is the payload.

use std::sync::LazyLock;

use frazil_codec::{Format, Origin, Parts, Sightings, parse_json, schema_of_columns};
use frazil_columns::{Projection, REST, WantedRow};
use frazil_schema::{ByteOrder, JsonDialect, KeyValueEncoding, MessageType, Schema, Type, Wire};

use crate::Target;
use crate::rows::{Table, reads};
use crate::schemas::{connect_type, declared};

const ORDER: &str = include_str!("../samples/order.json");
const PARCEL: &str = include_str!("../samples/parcel.json");
const PERSON: &str = r#"{"name": "Al", "age": 3, "born": "2020-01-02", "kind": "a", "either": [true],
    "home": {"city": "a", "within": {"city": "b"}}, "scores": {"a": 1e2}, "extra": {"x": [1, 2.5, "y", null]}}"#;

struct Case {
    format: Format,
    tables: Vec<Table>,
    seed: Vec<u8>,
}

impl Case {
    fn new(message: MessageType, seed: impl Into<Vec<u8>>) -> Self {
        let format = Format::new(message).unwrap();
        Self { tables: Table::all_for(&format), format, seed: seed.into() }
    }

    /// With a seed that is written from JSON.
    fn of(message: MessageType, json: &str) -> Self {
        let mut case = Self::new(message, []);
        case.format.write(&parse_json(json.as_bytes()).unwrap(), Origin::Text, &mut case.seed).unwrap();
        case
    }
}

fn run(cases: &[Case], input: &[u8]) -> bool {
    let Some((&choice, payload)) = input.split_first() else { return false };
    let case = &cases[usize::from(choice) % cases.len()];
    let _ = case.format.read_directly::<serde_json::Value>(payload);
    let taken = case.tables.iter().filter(|table| table.takes(payload.into())).count();
    reads(&case.format, payload.into()) && taken == case.tables.len()
}

fn seeds(cases: &[Case]) -> Vec<Vec<u8>> {
    (0..).zip(cases).map(|(choice, case)| [&[choice], &case.seed[..]].concat()).collect()
}

macro_rules! over {
    ($cases:ident) => {
        Target { run: |input| run(&$cases, input), seeds: || seeds(&$cases), sources: &[] }
    };
}

pub const AVRO: Target = over!(AVRO_CASES);
pub const PROTOBUF: Target = over!(PROTOBUF_CASES);
pub const XML: Target = Target { sources: &["codec/src"], ..over!(XML_CASES) };
/// Scalars, CSV, delimited text, pairs and windows.
pub const PLAIN: Target = over!(PLAIN_CASES);

pub const JSON: Target = Target {
    run: |input| match input.split_first() {
        Some((128.., payload)) => read_without_schema(payload),
        _ => run(&JSON_CASES, input),
    },
    seeds: || {
        let schemaless = [
            ORDER,
            r#"{"schema": {"type": "struct"}, "payload": {"op": "u", "before": {"a": 1}, "after": {"a": 2}}}"#,
            r#"{"type": "UPDATE", "database": "d", "table": "t", "data": [{"a": "2"}], "old": [{"a": "1"}], "ts": 1}"#,
        ];
        [seeds(&JSON_CASES), schemaless.map(|json| [&[128], json.as_bytes()].concat()).into()].concat()
    },
    sources: &["codec/src/json"],
};

static AVRO_CASES: LazyLock<Vec<Case>> = LazyLock::new(|| {
    vec![
        Case::of(declared("avro:Order"), ORDER),
        Case::of(declared("avro:[[union(null, string, map(double))]]"), r#"[["a", null, {"b": 1.5}], []]"#),
    ]
});

static PROTOBUF_CASES: LazyLock<Vec<Case>> = LazyLock::new(|| vec![Case::of(declared("protobuf:Parcel"), PARCEL)]);

static JSON_CASES: LazyLock<Vec<Case>> = LazyLock::new(|| {
    let order = |dialect| MessageType::json(declared("avro:Order").schema, dialect);
    let mut cases: Vec<_> = [JsonDialect::Pulsar, JsonDialect::Plain, JsonDialect::Lenient]
        .map(|dialect| Case::of(order(dialect), ORDER))
        .into();
    cases.extend([
        Case::new(
            connect_type(),
            r#"{"id": 1, "tags": ["a"], "total": "BOI=", "at": 1700000000000000, "named": [[1, 2.5]]}"#,
        ),
        Case::new(declared("jsonschema:Person"), PERSON),
        Case::new(declared("?"), PERSON),
    ]);
    cases
});

static XML_CASES: LazyLock<Vec<Case>> = LazyLock::new(|| {
    let invoice = r#"<?xml version="1.0"?><Invoice id="1"><!-- a --><day>2024-02-29</day><at>2024-02-29T08:30:00Z</at>
        <state><![CDATA[NEW]]></state><paid>1</paid><price unit="&amp;&#233;">1.5</price><price>2</price></Invoice>"#;
    vec![
        Case::new(declared("xml:Invoice"), invoice),
        Case::of(declared("xml:(long, [string], union(null, double))"), r#"[1, ["a", "<"], 2.5]"#),
    ]
});

static PLAIN_CASES: LazyLock<Vec<Case>> = LazyLock::new(|| {
    let text = |charset: &str| MessageType {
        schema: Schema::of(Type::TEXT),
        wire: Wire::Plain { integers: ByteOrder::BigEndian, charset: Some(charset.to_owned()) },
    };
    let delimited = MessageType { wire: Wire::Delimited(Some("|".to_owned())), ..declared("csv:Visit") };
    let pair = MessageType::pair(declared("string"), declared("union(int, long)"), KeyValueEncoding::Inline);
    let mut cases = vec![
        Case::new(declared("csv:Visit"), "1,\"a \"\"b\"\"\",2.5,A,true"),
        Case::new(delimited, "1|a|2.5|A|true"),
        Case::of(pair, r#"{"key": "a", "value": 1}"#),
        Case::new(declared("windowed(string, 5m, changelog)"), *b"key\0\0\0\0\0\0\0\x01\0\0\0\0"),
        Case::new(declared("windowed(string, session)"), *b"key\0\0\0\0\0\0\0\x02\0\0\0\0\0\0\0\x01"),
        Case::new(declared("double"), [0; 8]),
        Case::new(declared("boolean"), [1]),
        Case::new(declared("enum(A, B)"), "A"),
    ];
    cases.extend(["UTF-16", "ISO-8859-1", "Shift_JIS"].map(|charset| Case::of(text(charset), "\"ab\"")));
    cases
});

/// Change events, and inference: a table whose columns come from a message takes that message.
fn read_without_schema(payload: &[u8]) -> bool {
    let _ = (frazil_codec::debezium_changes(payload), frazil_codec::canal_changes(payload));
    let _ = frazil_codec::embedded_schema(payload, b"{}");
    let projection = Projection { kept: None, excluded: vec!["lines.sku".to_owned()] };
    let _ = frazil_codec::select_json(payload, &projection, &mut Vec::new());

    let (mut sightings, mut schema) = (Sightings::default(), schema_of_columns([]));
    sightings.observe(payload);
    sightings.extend(&mut schema, &projection, 100, [REST.to_owned()]);
    let Ok(mut row) = WantedRow::of(&schema) else { return false };
    projection.apply(&mut row);
    row.add_extra(REST, Type::TEXT).unwrap();
    Table::new(&Format::inferred(schema, projection), &row).unwrap().takes(Parts::from(payload))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Otherwise the fuzzer would never get there.
    #[test]
    fn seeds_reach_the_reading_in_lockstep() {
        for (index, case) in [&AVRO_CASES[..1], &PROTOBUF_CASES, &JSON_CASES[..3]].into_iter().flatten().enumerate() {
            // The case's own tables may be pausing, after another test's damaged messages.
            assert!(Table::all_for(&case.format).iter().any(|table| table.check_in_group(&case.seed)), "case {index}");
        }
    }
}
