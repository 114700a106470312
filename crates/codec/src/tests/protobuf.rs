use fastrand::Rng;
use frazil_schema::protobuf;
use prost::Message;
use prost_reflect::{
    DescriptorPool, DynamicMessage, FieldDescriptor, Kind, MapKey, MessageDescriptor, ReflectMessage, Value as Dynamic,
};
use protox::file::{ChainFileResolver, File, FileResolver, GoogleFileResolver};
use serde_json::{Map, Value, json};

use super::{Bench, survives_damage};
use frazil_schema::MessageType;

struct Text(String);

impl FileResolver for Text {
    fn open_file(&self, name: &str) -> Result<File, protox::Error> {
        if name == "test.proto" { File::from_source(name, &self.0) } else { Err(protox::Error::file_not_found(name)) }
    }
}

/// For the message `M` of a file.
pub(super) fn compile(text: &str) -> (Bench, MessageDescriptor) {
    let mut files = ChainFileResolver::new();
    files.add(Text(text.to_owned()));
    files.add(GoogleFileResolver::new());
    let mut set = protox::Compiler::with_file_resolver(files)
        .include_imports(true)
        .open_file("test.proto")
        .unwrap()
        .file_descriptor_set();
    let theirs = DescriptorPool::from_file_descriptor_set(set.clone()).unwrap().get_message_by_name("M").unwrap();
    // Java fills the set in no order.
    set.file.reverse();
    (Bench::new(super::prepared(MessageType::protobuf(protobuf::parse(&set.encode_to_vec(), "M").unwrap()))), theirs)
}

pub(super) const EVERYTHING: &str = r#"syntax = "proto3";
    enum E { ZERO = 0; FAR = 1000; BELOW = -1; }
    message Inner { optional sint32 a = 1; repeated string b = 2; map<bool, E> c = 3; }
    message M {
        double f1 = 1; float f2 = 2; int32 f3 = 3; int64 f4 = 4; uint32 f5 = 5; uint64 f6 = 6; sint32 f7 = 7;
        sint64 f8 = 8; fixed32 f9 = 9; fixed64 f10 = 10; sfixed32 f11 = 11; sfixed64 f12 = 12; bool f13 = 13;
        string f14 = 14; bytes f15 = 15; E f16 = 16; optional int32 f17 = 17; Inner f18 = 2000;
        repeated sint64 packed = 19; repeated fixed32 unpacked = 20 [packed = false]; repeated Inner inners = 21;
        map<int32, Inner> by_number = 22; map<string, uint64> by_name = 23;
        oneof choice { string left = 24; Inner middle = 25; bool right = 26; }
    }"#;

pub(super) fn random_message(descriptor: &MessageDescriptor, random: &mut Rng) -> DynamicMessage {
    let mut message = DynamicMessage::new(descriptor.clone());
    for field in descriptor.fields() {
        let count = random.usize(..4);
        let value = match field.kind() {
            _ if random.bool() => continue,
            Kind::Message(entry) if field.is_map() => {
                let mut part = |field: FieldDescriptor| random_value(&field.kind(), random);
                let pairs = (0..count).map(|_| {
                    (part(entry.map_entry_key_field()).into_map_key().unwrap(), part(entry.map_entry_value_field()))
                });
                Dynamic::Map(pairs.collect())
            }
            kind if field.is_list() => Dynamic::List((0..count).map(|_| random_value(&kind, random)).collect()),
            kind => random_value(&kind, random),
        };
        message.set_field(&field, value);
    }
    message
}

fn random_value(kind: &Kind, random: &mut Rng) -> Dynamic {
    let bits = random.i64(..) >> random.choice([0, 20, 40, 62]).unwrap();
    match kind {
        Kind::Double => Dynamic::F64(random.f64()),
        Kind::Float => Dynamic::F32(random.f32()),
        Kind::Int32 | Kind::Sint32 | Kind::Sfixed32 => Dynamic::I32(bits as i32),
        Kind::Int64 | Kind::Sint64 | Kind::Sfixed64 => Dynamic::I64(bits),
        Kind::Uint32 | Kind::Fixed32 => Dynamic::U32(bits as u32),
        Kind::Uint64 | Kind::Fixed64 => Dynamic::U64(bits as u64),
        Kind::Bool => Dynamic::Bool(random.bool()),
        Kind::String => Dynamic::String("é".repeat(random.usize(..3))),
        Kind::Bytes => Dynamic::Bytes(vec![0xff; random.usize(..3)].into()),
        Kind::Enum(_) => Dynamic::EnumNumber(random.choice([0, 1000, -1, 7]).unwrap()),
        Kind::Message(inner) => Dynamic::Message(random_message(inner, random)),
    }
}

fn cells(message: &DynamicMessage) -> Value {
    let cell_of = |field: FieldDescriptor| {
        let is_null = field.supports_presence() && !message.has_field(&field);
        (field.name().to_owned(), if is_null { Value::Null } else { cell(&message.get_field(&field), &field.kind()) })
    };
    message.descriptor().fields().map(cell_of).collect::<Map<_, _>>().into()
}

fn cell(value: &Dynamic, kind: &Kind) -> Value {
    match value {
        Dynamic::Bool(value) => json!(value),
        Dynamic::I32(value) => json!(value),
        Dynamic::I64(value) => json!(value),
        Dynamic::U32(value) => json!(value),
        Dynamic::U64(value) => json!(value.to_string()),
        Dynamic::F32(value) => json!(format!("{value:?}")),
        Dynamic::F64(value) => json!(format!("{value:?}")),
        Dynamic::String(value) => json!(value),
        Dynamic::Bytes(value) => json!(value.to_vec()),
        Dynamic::EnumNumber(number) => {
            json!(
                kind.as_enum().unwrap().get_value(*number).map_or(number.to_string(), |value| value.name().to_owned())
            )
        }
        Dynamic::Message(message) => cells(message),
        Dynamic::List(items) => items.iter().map(|item| cell(item, kind)).collect(),
        Dynamic::Map(entries) => {
            let values = kind.as_message().unwrap().map_entry_value_field().kind();
            let entry = |(key, value): (&MapKey, _)| json!({"key": cell(&key.clone().into(), kind), "value": cell(value, &values)});
            entries.iter().map(entry).collect()
        }
    }
}

fn with_sorted_maps(value: Value) -> Value {
    match value {
        Value::Object(fields) => fields.into_iter().map(|(name, value)| (name, with_sorted_maps(value))).collect(),
        Value::Array(mut items) => {
            items.sort_by_key(|item| item["key"].to_string());
            items.into_iter().map(with_sorted_maps).collect()
        }
        other => other,
    }
}

/// Messages that are joined must be merged, which makes fields, oneofs and map keys come again.
#[test]
fn random_messages_alone_and_joined_read_as_prost_reflect_reads_them() {
    let (mut bench, descriptor) = compile(EVERYTHING);
    for seed in 0..500 {
        let mut random = Rng::with_seed(seed);
        let bytes: Vec<u8> =
            (0..random.usize(1..4)).flat_map(|_| random_message(&descriptor, &mut random).encode_to_vec()).collect();
        let theirs = DynamicMessage::decode(descriptor.clone(), &bytes[..]).unwrap();
        bench.batch.clear();
        assert_eq!(with_sorted_maps(bench.row(&bytes)), with_sorted_maps(cells(&theirs)), "seed {seed}");
        survives_damage(&mut bench, &bytes, &mut random, 8);
    }
}

fn nested(number: u8, contents: &[u8]) -> Vec<u8> {
    [&[number << 3 | 2, contents.len() as u8], contents].concat()
}

#[test]
fn well_known_types_become_what_they_stand_for() {
    let (mut bench, _) = compile(
        r#"syntax = "proto3";
        import "google/protobuf/timestamp.proto"; import "google/protobuf/wrappers.proto";
        import "google/protobuf/struct.proto"; import "google/protobuf/empty.proto";
        message M {
            google.protobuf.Timestamp at = 1; google.protobuf.Int32Value count = 2; google.protobuf.Struct free = 3;
            google.protobuf.Empty nothing = 4; M next = 5;
        }"#,
    );
    assert_eq!(bench.row([]), json!({"at": null, "count": null, "free": null, "nothing": null, "next": null}));
    let list = nested(6, &[nested(1, &[8, 0]), nested(1, &[32, 1])].concat());
    let free = nested(1, &[nested(1, b"k"), nested(2, &list)].concat());
    let at = nested(1, &[8, 2, 16, 0xe9, 7]);
    let bytes = [at.clone(), nested(2, &[]), nested(3, &free), nested(4, &[]), nested(5, &at)].concat();
    let next = r#"{"at":"1970-01-01T00:00:02.000001001Z","count":null,"free":null,"nothing":null,"next":null}"#;
    assert_eq!(
        bench.row(&bytes),
        json!({"at": 2_000_001, "count": 0, "free": r#"{"k":[null,true]}"#, "nothing": {"_present": true}, "next": next})
    );
    assert_eq!(bench.append(&bytes).unwrap().rounded_times, 1);
    survives_damage(&mut bench, &bytes, &mut Rng::with_seed(1), 2000);
}

#[test]
fn proto2_has_required_fields_and_groups() {
    let (mut bench, _) = compile(
        r#"syntax = "proto2"; message M { required int32 id = 1; optional int32 n = 2 [default = 5]; repeated group G = 3 { optional bool b = 4; } }"#,
    );
    assert_eq!(bench.row([8, 1, 27, 32, 1, 28, 27, 28]), json!({"id": 1, "n": null, "g": [{"b": true}, {"b": null}]}));
    assert_eq!(bench.fault([16, 1]), "missing_field at id: the field is required");
    assert!(bench.fault([27; 100_000]).ends_with("limit of 128 levels"));
}

#[test]
fn each_kind_of_bad_value_names_its_field() {
    let (mut bench, _) = compile(EVERYTHING);
    assert_eq!(
        bench.fault([24, 0x80, 0x80, 0x80, 0x80, 0x08]),
        "invalid_value at f3: 2147483648 does not fit in 32 bits"
    );
    assert_eq!(bench.fault(nested(4, b"x")), "wrong_type at f4: expected wire type 0, found 2");
    assert_eq!(bench.fault([114, 9, b'a']), "truncated at f14: the value needs 9 bytes, but only 1 are left");
    assert_eq!(
        bench.fault([170, 1, 0, 170, 1, 3, 18, 1, 0xff]),
        "invalid_utf8 at inners[1].b[0]: the text is not UTF-8 from byte 0 on"
    );
    assert_eq!(bench.fault([0]), "malformed at : 0 is not a field number");
    assert_eq!(bench.append([0xf8, 7, 1]).unwrap().unknown_fields, 1);
}

#[test]
fn an_edition_file_says_which_fields_have_presence() {
    let field = |name: u8, number: u8, options: &[u8]| {
        nested(2, &[&nested(1, &[name]), &[24, number, 32, 1, 40, 5][..], options].concat())
    };
    let implicit = nested(8, &[0xaa, 1, 2, 8, 2]);
    let message = nested(4, &[nested(1, b"M"), field(b'a', 1, &[]), field(b'b', 2, &implicit)].concat());
    let set = nested(1, &[message, nested(12, b"editions")].concat());
    assert_eq!(
        Bench::new(super::prepared(MessageType::protobuf(protobuf::parse(&set, "M").unwrap()))).row([]),
        json!({"a": null, "b": 0})
    );
}
