//! Random schemas, each against a small edit of itself.

use fastrand::Rng;
use prost::Message;
use prost_reflect::{DynamicMessage, FieldDescriptor, Kind, MessageDescriptor, ReflectMessage, Value};

use super::{message, parse_with, report, serialized};
use crate::Mode;
use crate::protobuf::names::map_parts;

const TYPES: [&str; 18] = [
    "int32", "int64", "uint32", "uint64", "bool", "E", "sint32", "sint64", "fixed32", "sfixed32", "fixed64",
    "sfixed64", "string", "bytes", "float", "double", "B", "C",
];
const SHAPES: [&str; 7] = ["", "optional", "repeated", "required", "map", "x", "y"];

#[derive(Clone)]
struct Field {
    message: usize,
    name: u8,
    number: u8,
    ty: usize,
    /// A label, a map, or the name of a oneof.
    shape: &'static str,
}

#[derive(Clone)]
struct Model {
    is_proto2: bool,
    fields: Vec<Field>,
    symbols: Vec<(u8, i8)>,
}

impl Model {
    fn random(random: &mut Rng) -> Self {
        let mut model = Self { is_proto2: random.bool(), fields: Vec::new(), symbols: vec![(1, 1), (2, 2)] };
        (0..8).for_each(|_| model.add_field(random));
        model
    }

    fn add_field(&mut self, random: &mut Rng) {
        let number = self.fields.iter().map(|field| field.number).max().unwrap_or(0) + 1;
        let ty = if random.u8(..4) == 0 { 16 + random.usize(..2) } else { random.usize(..TYPES.len()) };
        let shape = SHAPES[random.usize(..SHAPES.len())];
        self.fields.push(Field { message: random.usize(..3), name: number, number, ty, shape });
    }

    fn edit(&mut self, random: &mut Rng) {
        let at = random.usize(..self.fields.len());
        match random.u8(..10) {
            0 => self.add_field(random),
            1 => drop(self.fields.remove(at)),
            2 => self.fields[at].name = random.u8(1..12),
            3 => self.fields[at].number = random.u8(1..12),
            4 | 5 => self.fields[at].ty = (self.fields[at].ty + random.usize(1..3)) % TYPES.len(),
            6 | 7 => self.fields[at].shape = SHAPES[random.usize(..SHAPES.len())],
            8 => self.symbols[1] = (random.u8(2..4), random.i8(2..4)),
            _ => self.is_proto2 ^= true,
        }
    }

    fn text(&self) -> String {
        let symbols: String = self.symbols.iter().map(|(name, number)| format!("S{name} = {number}; ")).collect();
        let mut text = format!("syntax = 'proto{}'; enum E {{ Z = 0; {symbols}}}", if self.is_proto2 { 2 } else { 3 });
        for (index, name) in ["A", "B", "C"].into_iter().enumerate() {
            text += &format!("\nmessage {name} {{ ");
            for shape in SHAPES {
                let fields = self.fields.iter().filter(|field| field.message == index && field.shape == shape);
                let body: String = fields.map(|field| self.declaration(field)).collect();
                text +=
                    &if shape.len() == 1 && !body.is_empty() { format!("oneof {shape} {{ {body}}} ") } else { body };
            }
            text += "}";
        }
        text
    }

    fn declaration(&self, field: &Field) -> String {
        let ty = TYPES[field.ty];
        let head = match field.shape {
            "map" => format!("map<int32, {ty}>"),
            "x" | "y" => ty.to_owned(),
            // A message that requires itself has no record.
            "required" if !self.is_proto2 || field.ty >= 16 => format!("optional {ty}"),
            "" if self.is_proto2 => format!("optional {ty}"),
            label => format!("{label} {ty}"),
        };
        format!("{head} f{} = {}; ", field.name, field.number)
    }
}

fn random_message(described: &MessageDescriptor, depth: usize, random: &mut Rng) -> DynamicMessage {
    let mut message = DynamicMessage::new(described.clone());
    for field in described.fields() {
        if !field.is_required() && (depth == 0 || random.u8(..3) == 0) {
            continue;
        }
        let value = match map_parts(&field) {
            Some((key, value)) => {
                let key = random_value(&key.kind(), depth, random).into_map_key().unwrap();
                Value::Map([(key, random_value(&value.kind(), depth, random))].into())
            }
            None if field.is_list() => {
                Value::List((0..2).map(|_| random_value(&field.kind(), depth, random)).collect())
            }
            None => random_value(&field.kind(), depth, random),
        };
        message.set_field(&field, value);
    }
    message
}

fn random_value(kind: &Kind, depth: usize, random: &mut Rng) -> Value {
    let bits = if random.u8(..4) == 0 { 0 } else { random.u64(..) };
    match kind {
        Kind::Double => Value::F64(bits as f64),
        Kind::Float => Value::F32(bits as f32),
        Kind::Int32 | Kind::Sint32 | Kind::Sfixed32 => Value::I32(bits as i32),
        Kind::Int64 | Kind::Sint64 | Kind::Sfixed64 => Value::I64(bits as i64),
        Kind::Uint32 | Kind::Fixed32 => Value::U32(bits as u32),
        Kind::Uint64 | Kind::Fixed64 => Value::U64(bits),
        Kind::Bool => Value::Bool(bits != 0),
        Kind::String => Value::String(bits.to_string()),
        Kind::Bytes => Value::Bytes(bits.to_le_bytes().to_vec().into()),
        Kind::Enum(declared) => Value::EnumNumber(random.choice(declared.values()).unwrap().number()),
        Kind::Message(described) => Value::Message(random_message(described, depth - 1, random)),
    }
}

/// Each of the reader's fields holds what the writer's field of that name or number did.
fn assert_same(read: &DynamicMessage, written: &DynamicMessage, context: &str) {
    let value = |message: &DynamicMessage, field: &FieldDescriptor| {
        message.has_field(field).then(|| message.get_field(field).into_owned())
    };
    for field in read.descriptor().fields() {
        assert!(!field.is_required() || read.has_field(&field), "{context}");
        let source = written.descriptor().get_field_by_name(field.name());
        assert_eq!(source, written.descriptor().get_field(field.number()), "{context}");
        match (value(read, &field), source.and_then(|source| value(written, &source))) {
            (Some(read), Some(written)) => assert_same_value(&read, &written, context),
            (read, written) => assert_eq!(read, written, "{context}"),
        }
    }
}

fn assert_same_value(read: &Value, written: &Value, context: &str) {
    let plain = |value: &Value| match value {
        Value::String(text) => format!("{:?}", text.as_bytes()),
        Value::Bytes(bytes) => format!("{:?}", &bytes[..]),
        other => other.to_string(),
    };
    match (read, written) {
        (Value::Message(read), Value::Message(written)) => assert_same(read, written, context),
        (Value::List(read), Value::List(written)) if read.len() == written.len() => {
            read.iter().zip(written).for_each(|(read, written)| assert_same_value(read, written, context));
        }
        (Value::Map(read), Value::Map(written)) if read.len() == written.len() => {
            written.iter().for_each(|(key, written)| assert_same_value(&read[key], written, context));
        }
        _ => assert_eq!(plain(read), plain(written), "{context}"),
    }
}

#[test]
fn what_passes_cleanly_reads_the_same_and_what_is_shown_breaks() {
    let (mut random, mut clean, mut shown) = (Rng::with_seed(11), 0, 0);
    for _ in 0..600 {
        let before = Model::random(&mut random);
        let mut after = before.clone();
        (0..random.u8(1..3)).for_each(|_| after.edit(&mut random));
        let (Ok(old), Ok(new)) = (parse_with(&before.text(), &[]), parse_with(&after.text(), &[])) else { continue };
        let context = format!("{}\n{}", before.text(), after.text());
        assert_eq!(parse_with(&serialized(&new), &[]).unwrap().printed(), new.printed());

        for (mode, reader, writer) in [(Mode::Backward, &new, &old), (Mode::Forward, &old, &new)] {
            let found = report(&old, &new, mode, true);
            shown += found.problems.iter().chain(&found.warnings).filter(|found| found.example.is_some()).count();
            if !found.compatible || !found.warnings.is_empty() {
                continue;
            }
            clean += 1;
            for name in ["A", "B", "C"].repeat(8) {
                let written = random_message(&message(writer, name), 3, &mut random);
                let read = DynamicMessage::decode(message(reader, name), &written.encode_to_vec()[..]);
                assert_same(&read.expect(&context), &written, &context);
            }
        }
    }
    assert!(clean > 100 && shown > 400, "{clean} passed cleanly, {shown} were shown");
}
