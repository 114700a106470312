//! Schemas as a job and the registry read them, and the type language. Text after a NUL is a payload or a second schema.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use frazil_codec::Format;
use frazil_compat::{Definition, Earlier, Mode, Rules, Scrutiny, Source};
use frazil_schema::files::{self, SchemaFiles};
use frazil_schema::pulsar::{self, SchemaInfo, SchemaType};
use frazil_schema::{KeyValueEncoding, MessageType, SchemaError, avro, connect, language};

use crate::Target;
use crate::rows::{Table, reads};

const SAMPLES: [(&str, &str); 5] = [
    ("Order.avsc", include_str!("../samples/Order.avsc")),
    ("Parcel.proto", include_str!("../samples/Parcel.proto")),
    ("Person.json", include_str!("../samples/Person.json")),
    ("Invoice.xsd", include_str!("../samples/Invoice.xsd")),
    ("Visit.csv", "id:long,note,\"rate:union(null, double)\",\"state:enum(A, B)\",seen:boolean"),
];

const CONNECT: &str = r#"{"type": "struct", "name": "Row", "fields": [
    {"field": "id", "type": "int64"}, {"field": "tags", "type": "array", "items": {"type": "string"}, "optional": true},
    {"field": "total", "type": "bytes", "name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "2"}},
    {"field": "at", "type": "int64", "name": "io.debezium.time.MicroTimestamp"},
    {"field": "named", "type": "map", "keys": {"type": "int32"}, "values": {"type": "double"}}]}"#;

static FILES: LazyLock<Arc<dyn SchemaFiles>> =
    LazyLock::new(|| Arc::new(BTreeMap::from(SAMPLES.map(|(name, text)| (name.to_owned(), text.to_owned())))));

pub fn declared(text: &str) -> MessageType {
    language::parse(text, &FILES).unwrap().message
}

pub fn connect_type() -> MessageType {
    connect::parse(CONNECT.as_bytes()).unwrap()
}

fn halves(input: &[u8]) -> (&[u8], &[u8]) {
    input.iter().position(|byte| *byte == 0).map_or((input, &[]), |at| (&input[..at], &input[at + 1..]))
}

/// A type goes on to become a table, and to read the payload.
fn is_usable(message: Result<MessageType, SchemaError>, payload: &[u8]) -> bool {
    let Ok(format) = message.and_then(Format::new) else { return false };
    let _ = avro::print(format.schema());
    for table in Table::all_for(&format) {
        table.takes(payload.into());
    }
    reads(&format, payload.into());
    true
}

/// The first byte chooses a kind of file, Kafka Connect's schema, or one of Pulsar's types.
pub const SCHEMAS: Target = Target {
    run: |input| {
        let Some((&choice, input)) = input.split_first() else { return false };
        let (text, payload) = halves(input);
        if let Some((name, _)) = SAMPLES.get(usize::from(choice)) {
            let file = ((*name).to_owned(), String::from_utf8_lossy(text).into_owned());
            let files: Arc<dyn SchemaFiles> = Arc::new(BTreeMap::from([file]));
            return is_usable(files::load(&files, name).map(|declared| declared.message), payload);
        }
        match SchemaType::from_wire(i32::from(choice) - PULSAR_TYPES_FROM) {
            Some(SchemaType::KeyValue) => {
                is_usable(pulsar::message_type(&SchemaInfo::new(SchemaType::KeyValue, input)), &[])
            }
            Some(kind) => is_usable(pulsar::message_type(&SchemaInfo::new(kind, text)), payload),
            None => is_usable(connect::parse(text), payload),
        }
    },
    seeds: || {
        let seed = |choice: u8, text: &[u8]| [&[choice], text].concat();
        let [order, parcel] = ["avro:Order", "protobuf:Parcel"].map(|ty| language::parse(ty, &FILES).unwrap().info);
        let (order, parcel) = (order.unwrap(), parcel.unwrap());
        let pair = SchemaInfo::key_value(&order, &order, KeyValueEncoding::Inline);
        let mut seeds: Vec<_> = (0..).zip(SAMPLES).map(|(choice, (_, text))| seed(choice, text.as_bytes())).collect();
        seeds.extend([seed(255, CONNECT.as_bytes()), seed(2, pair.to_rest_json().unwrap().as_bytes())]);
        let json = SchemaInfo::new(SchemaType::Json, order.schema.clone());
        seeds.extend([json, parcel].map(|info| seed((info.kind.to_wire() + PULSAR_TYPES_FROM) as u8, &info.schema)));
        seeds
    },
    sources: &["schema/src", "schema/src/avro", "schema/src/json_schema", "schema/src/protobuf", "schema/src/xml"],
};

const PULSAR_TYPES_FROM: i32 = 64;

/// The first byte chooses the language. A schema prints as text that reads again, and is compared with the second.
pub const REGISTRY_SCHEMAS: Target = Target {
    run: |input| {
        let Some((&choice, input)) = input.split_first() else { return false };
        let format = frazil_compat::Format::ALL[usize::from(choice) % 3];
        let parse = |text: &str, scrutiny| Definition::parse(&Source::new(format, text), scrutiny);
        let (old, new) = halves(input);
        let (old, new) = (String::from_utf8_lossy(old), String::from_utf8_lossy(new));
        let _ = Source::needs(format, &old);
        let Ok(old) = parse(&old, Scrutiny::New) else { return false };
        for text in [old.printed(), old.normalized()] {
            assert_eq!(parse(&text, Scrutiny::Stored).map(drop).map_err(|why| why.to_string()), Ok(()), "{text}");
        }
        let _ = (old.fields(), old.to_pulsar(None), ["resolved", "serialized"].map(|form| old.rendered(form)));
        if let Ok(new) = parse(&new, Scrutiny::Stored) {
            let rules = Rules { mode: Mode::Full, strict: choice & 4 != 0, examples: choice & 8 != 0 };
            frazil_compat::check(&[Earlier { label: "1", definition: &old }], &new, rules);
            frazil_compat::diff(&old, &new, rules);
        }
        true
    },
    seeds: || {
        let small = [
            [r#"{"type":"record","name":"A","fields":[{"name":"a","type":["null","int"]}]}"#, r#""long""#],
            ["message A { optional int32 a = 1 [default = 2]; }", "message A { required string a = 1; }"],
            [r#"{"properties":{"a":{"type":"integer"}}}"#, r#"{"anyOf":[{"required":["a"]},{"not":{"const":1}}]}"#],
        ];
        let large = SAMPLES.map(|(_, text)| [text.to_owned(), text.replacen("string", "boolean", 2)]);
        let pairs = small.map(|pair| pair.map(str::to_owned)).into_iter().chain(large.into_iter().take(3));
        (9..)
            .zip(pairs)
            .map(|(choice, [old, new])| [&[choice], old.as_bytes(), &[0], new.as_bytes()].concat())
            .collect()
    },
    sources: &["compat/src/avro", "compat/src/json", "compat/src/protobuf"],
};

pub const TYPES: Target = Target {
    run: |input| {
        let (text, payload) = halves(input);
        let declared = language::parse(&String::from_utf8_lossy(text), &FILES);
        is_usable(declared.map(|declared| declared.message), payload)
    },
    seeds: || {
        let types = [
            "long\0\0\0\0\0\0\0\0\x01",
            "union(null, enum(A, \"B c\"))\0A",
            "[(long, map(?), union(struct, [double]))]\0[[1, {\"a\": null}, [2.5]]]",
            "avro:(list(int), union(null, bytes), windowed(string))",
            "windowed(string, 5m, changelog)",
            "json:[avro:Order]",
            "csv:(long, string)\x001,a",
            "xml:[short]",
        ];
        types.map(|text| text.as_bytes().to_vec()).into()
    },
    sources: &["schema/src/language"],
};
