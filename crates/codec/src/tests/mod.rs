mod avro;
mod direct;
mod framed;
mod inferred;
mod json;
mod language;
mod lockstep;
mod plain;
mod projection;
mod protobuf;
mod resolve;
mod seatunnel;
mod short_cuts;
mod variant;
mod writing;

use std::sync::Arc;

use frazil_columns::{
    Batch, Column, Kind, Layout, NewerTypes, Physical, PlainValues, Primitive, SchemaVersion, Shape, WantedRow, fit,
};
use serde_json::{Map, Value, json};

use frazil_schema::MessageType;
use frazil_schema::avro::{self as avro_schema, Payload};

use crate::{Decoder, Format, Group, Origin, Scratch, Setback, Tally, decimal_text, parse_json};

const MAX_ROW_BYTES: usize = 1 << 20;

fn prepared(message: MessageType) -> Format {
    Format::new(message).unwrap()
}

fn avro_format(schema: &(impl ToString + ?Sized)) -> Format {
    prepared(MessageType::avro(avro_schema::parse(schema.to_string().as_bytes(), Payload::Avro).unwrap()))
}

fn json_format(schema: &Value) -> Format {
    let schema = avro_schema::parse(schema.to_string().as_bytes(), Payload::Json).unwrap();
    prepared(MessageType::json(schema, frazil_schema::JsonDialect::Pulsar))
}

/// What `consume` would print.
fn line_of(format: &Format, payload: &[u8]) -> Result<String, String> {
    let (value, mut line) = (format.read(payload.into(), &mut Scratch::default()), Vec::new());
    value.and_then(|value| format.write_json(&value, &mut line)).map_err(|fault| fault.to_string())?;
    Ok(String::from_utf8(line).unwrap())
}

/// What `produce` would send.
fn payload_of(format: &Format, line: &str) -> Result<Vec<u8>, String> {
    let (value, mut payload) = (parse_json(line.as_bytes()).unwrap(), Vec::new());
    format.write(&value, Origin::Text, &mut payload).map(|_| payload).map_err(|fault| fault.to_string())
}

fn hex(text: &str) -> Vec<u8> {
    text.as_bytes().chunks(2).map(|pair| u8::from_str_radix(std::str::from_utf8(pair).unwrap(), 16).unwrap()).collect()
}

/// A decoder with a batch to fill, which it can show as JSON.
struct Bench {
    decoder: Decoder,
    batch: Batch,
    scratch: Scratch,
    sent: Vec<Vec<u8>>,
}

/// So every message that a test has appended, damaged ones too, is also read in a group.
impl Drop for Bench {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            let enough: Vec<_> = self.sent.iter().cycle().take(self.sent.len() + 8).cloned().collect();
            lockstep::taken_in_groups(self, &enough);
        }
    }
}

impl Bench {
    fn of(decoder: Decoder, batch: Batch) -> Self {
        Self { decoder, batch, scratch: Scratch::default(), sent: Vec::new() }
    }

    fn into_batch(mut self) -> Batch {
        let empty = Batch::new(self.batch.layout().clone());
        std::mem::replace(&mut self.batch, empty)
    }

    fn new(format: Format) -> Self {
        Self::for_version(&[format], 0)
    }

    /// Decodes one version into the table that all the versions have made.
    fn for_version(versions: &[Format], index: usize) -> Self {
        Self::with_types(versions, index, NewerTypes::default())
    }

    fn with_types(versions: &[Format], index: usize, newer: NewerTypes) -> Self {
        let (mut shape, mut rows) = (Shape::default(), Vec::new());
        for (number, format) in (0..).zip(versions) {
            let version = SchemaVersion { subject: String::new(), number };
            let fitted = fit(&shape, &WantedRow::with_types(format.schema(), newer).unwrap(), &version).unwrap();
            shape = fitted.shape;
            rows.push(fitted.row);
        }
        let decoder = Decoder::new(versions[index].clone(), &shape, &rows[index], MAX_ROW_BYTES);
        Self::of(decoder, Batch::new(Arc::new(Layout::new(shape).unwrap())))
    }

    /// A fault as `kind at path: message`, after checking that it left no trace in the batch.
    fn append(&mut self, bytes: impl AsRef<[u8]>) -> Result<Tally, String> {
        let lengths = |batch: &Batch| -> Vec<_> {
            batch
                .leaves
                .iter()
                .map(|leaf| (leaf.values.len(), leaf.definitions.len(), leaf.repetitions.len()))
                .collect()
        };
        let before = lengths(&self.batch);
        self.assert_short_cuts_change_nothing(bytes.as_ref());
        self.sent.push(bytes.as_ref().to_vec());
        self.decoder.append(bytes.as_ref().into(), &[], false, &mut self.batch, &mut self.scratch).map_err(|setback| {
            let Setback::Fault(fault) = setback else { panic!("{setback:?}") };
            assert_eq!(lengths(&self.batch), before);
            format!("{} at {}: {}", fault.kind().name(), fault.path(), fault.message())
        })
    }

    /// So every message that a test appends, damaged ones too, is read both ways.
    fn assert_short_cuts_change_nothing(&self, bytes: &[u8]) {
        let [long, short] = [true, false].map(|goes_the_long_way| {
            let (mut batch, mut scratch) = (Batch::new(self.batch.layout().clone()), Scratch::default());
            crate::go_the_long_way(goes_the_long_way);
            let outcome = self.decoder.append(bytes.into(), &[], false, &mut batch, &mut scratch);
            (format!("{outcome:?}"), batch.leaves)
        });
        assert_eq!(short, long, "{}", bytes.escape_ascii());
    }

    fn row(&mut self, bytes: impl AsRef<[u8]>) -> Value {
        self.append(bytes).unwrap();
        self.rows().pop().unwrap()
    }

    fn fault(&mut self, bytes: impl AsRef<[u8]>) -> String {
        self.append(bytes).unwrap_err()
    }

    /// Puts the rows together again from their levels, as any Parquet reader would.
    fn rows(&self) -> Vec<Value> {
        let layout = self.batch.layout();
        let leaves = layout.leaves.iter().zip(&self.batch.leaves).map(|(leaf, buffer)| LeafReader {
            values: PlainValues::new(&buffer.values, leaf.physical),
            definitions: &buffer.definitions,
            repetitions: &buffer.repetitions,
        });
        let mut leaves: Vec<_> = leaves.collect();
        let rows = (0..self.batch.rows()).map(|_| assemble_struct(&layout.shape.columns, &mut leaves, 0, 0)).collect();
        for leaf in &mut leaves {
            assert!(leaf.values.next().is_none() && leaf.definitions.is_empty() && leaf.repetitions.is_empty());
        }
        rows
    }
}

struct LeafReader<'a> {
    values: PlainValues<'a>,
    definitions: &'a [u8],
    repetitions: &'a [u8],
}

impl LeafReader<'_> {
    fn advance(&mut self) {
        self.definitions.split_off_first();
        self.repetitions.split_off_first();
    }
}

fn leaf_count(column: &Column) -> usize {
    if let Kind::Variant(shredding) = &column.kind {
        return 2 + frazil_columns::variant::Shredded::leaf_count(shredding);
    }
    column.children().iter().map(leaf_count).sum::<usize>().max(1)
}

fn assemble_struct(columns: &[Column], mut leaves: &mut [LeafReader], definition: u8, repetition: u8) -> Value {
    let mut object = Map::new();
    for column in columns {
        let own = leaves.split_off_mut(..leaf_count(column)).unwrap();
        object.insert(column.name.clone(), assemble(column, own, definition, repetition));
    }
    object.into()
}

/// A list comes as an array, and a map as an array of `key` and `value`.
fn assemble(column: &Column, leaves: &mut [LeafReader], parent_definition: u8, repetition: u8) -> Value {
    let definition = parent_definition + u8::from(!column.required);
    let reached = leaves[0].definitions.first().copied().unwrap_or(0);
    let ends_here =
        reached < definition || (reached == definition && matches!(column.kind, Kind::List(_) | Kind::Map(_)));
    if ends_here {
        assert!(reached >= parent_definition && leaves.iter().all(|leaf| leaf.definitions[0] == reached));
        leaves.iter_mut().for_each(LeafReader::advance);
        return if reached < definition { Value::Null } else { json!([]) };
    }
    let item = |leaves: &mut [LeafReader]| match &column.kind {
        Kind::List(element) => assemble(element, leaves, definition + 1, repetition + 1),
        _ => assemble_struct(column.children(), leaves, definition + 1, repetition + 1),
    };
    match &column.kind {
        Kind::Variant(shredding) => variant::assemble(shredding, leaves, definition, repetition),
        Kind::Primitive(primitive) => {
            leaves[0].advance();
            primitive_json(*primitive, leaves[0].values.next().unwrap())
        }
        Kind::Struct(columns) => assemble_struct(columns, leaves, definition, repetition),
        Kind::List(_) | Kind::Map(_) => {
            let mut items = vec![item(leaves)];
            while leaves[0].repetitions.first() == Some(&(repetition + 1)) {
                assert!(leaves.iter().all(|leaf| leaf.repetitions[0] == repetition + 1));
                items.push(item(leaves));
            }
            items.into()
        }
    }
}

/// Dates and times come as their counts, floats and decimals as text, and bytes as arrays.
fn primitive_json(primitive: Primitive, bytes: &[u8]) -> Value {
    let integer = match Physical::of(primitive) {
        Physical::Int32 => i32::from_le_bytes(bytes.try_into().unwrap()).into(),
        Physical::Int64 => i64::from_le_bytes(bytes.try_into().unwrap()).into(),
        _ => num_bigint::BigInt::from_signed_bytes_be(bytes),
    };
    match primitive {
        Primitive::Boolean => json!(bytes == [1]),
        Primitive::Float => json!(format!("{:?}", f32::from_le_bytes(bytes.try_into().unwrap()))),
        Primitive::Double => json!(format!("{:?}", f64::from_le_bytes(bytes.try_into().unwrap()))),
        Primitive::Decimal { scale, .. } => json!(decimal_text(integer, scale)),
        Primitive::String => json!(std::str::from_utf8(bytes).unwrap()),
        Primitive::Uuid => json!(uuid::Uuid::from_slice(bytes).unwrap().to_string()),
        Primitive::Fixed(_) | Primitive::Binary => json!(bytes),
        _ => json!(i64::try_from(integer).unwrap()),
    }
}

/// Feeds damaged copies of a message. Each must become a whole row or leave no trace.
fn survives_damage(bench: &mut Bench, message: &[u8], random: &mut fastrand::Rng, copies: usize) {
    for _ in 0..copies {
        let mut bytes = message.to_vec();
        let place = random.usize(..=bytes.len());
        match random.u8(..4) {
            0 => bytes.truncate(place),
            1 => bytes.insert(place, random.u8(..)),
            2 => drop(bytes.splice(place..place, message[random.usize(..=place)..place].to_vec())),
            _ => bytes.iter_mut().skip(place).take(1).for_each(|byte| *byte = random.u8(..)),
        }
        let _ = line_of(bench.decoder.format(), &bytes);
        let _ = bench.append(bytes);
    }
    assert_eq!(bench.rows().len(), bench.batch.rows());
}
