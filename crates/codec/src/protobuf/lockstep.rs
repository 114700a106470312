//! Protobuf in [lockstep](crate::lockstep): known fields, in the order of their numbers, as encoders write them.

use std::collections::HashMap;
use std::hint::select_unpredictable as select;

use frazil_columns::Physical::{Boolean, Bytes, Double, Int32, Int64};
use frazil_schema::protobuf::{Encoding, FieldWire, Presence, ProtobufSchema};
use frazil_schema::{RecordId, TimeUnit};

use super::fields::{DELIMITED, FIXED_32, FIXED_64, Tag, VARINT, wire_type};
use super::{Reader, ZEROS};
use crate::cursor::{Cursor, short_varint, unzigzag};
use crate::fault::Decoded;
use crate::lockstep::{Absent, Ahead, ByRow, Gap, Group, Level, Outline, Repeat, Rows, Symbols, Target};
use crate::sink::{ColumnSink, Readable, Sink};
use crate::{Format, Scratch, format};

#[derive(Debug)]
pub(crate) struct Steps {
    format: Format,
    root: Message,
}

#[derive(Debug)]
struct Message {
    fields: Vec<Field>,
    oneofs: usize,
    absent: Vec<Absent>,
}

#[derive(Debug)]
struct Field {
    tag: WrittenTag,
    /// Numbered from zero within the message.
    oneof: Option<usize>,
    step: Step,
}

#[derive(Debug)]
enum Step {
    Single(Item, Missing),
    /// With the tag of its packed form, if it has one.
    List(Repeat, Item, Option<WrittenTag>),
    Map(Repeat, Box<[Field; 2]>),
    Skip {
        depth: usize,
        packed: Option<WrittenTag>,
        is_repeated: bool,
    },
}

#[derive(Debug)]
enum Item {
    Value(Value),
    Message(Message),
}

/// What a row gets that lacks the field.
#[derive(Debug)]
enum Missing {
    Zero(u64),
    Null(Gap),
    Dropped,
}

#[derive(Debug)]
struct Value {
    quick: Quick,
    target: Target,
    encoding: Encoding,
    depth: usize,
}

#[derive(Debug)]
enum Quick {
    Text,
    Int,
    Long,
    Zigzag,
    EightBytes,
    Boolean,
    Symbol(Symbols),
    Timestamp,
    None,
}

/// A tag with its bytes, the first lowest.
#[derive(Debug, Clone, Copy)]
struct WrittenTag {
    tag: Tag,
    bytes: u64,
    size: u32,
}

impl WrittenTag {
    fn new(number: u32, wire_type: u8) -> Self {
        let mut bytes = Vec::new();
        prost::encoding::encode_varint(u64::from(number) << 3 | u64::from(wire_type), &mut bytes);
        let word = bytes.iter().rev().fold(0, |word, byte| word << 8 | u64::from(*byte));
        Self { tag: Tag { number, wire_type }, bytes: word, size: bytes.len() as u32 }
    }

    /// The rows that have it next, which move past it; and the others.
    fn find(self, group: &mut Group, rows: &Rows) -> [Rows; 2] {
        let mask = u64::MAX >> (64 - 8 * self.size);
        group.split(rows, move |ahead, _| {
            let is_next = (ahead.word(0) & mask == self.bytes) & ahead.has_more();
            (is_next, select(is_next, self.size, 0))
        })
    }
}

fn schema_of(format: &Format) -> Option<&ProtobufSchema> {
    if let format::Encoding::Protobuf(schema) = format.encoding() { Some(schema) } else { None }
}

impl Steps {
    pub fn new(format: &Format, root: Level, outline: &mut Outline) -> Option<Self> {
        let schema = schema_of(format)?;
        let Encoding::Message(id) = schema.root else { return None };
        Some(Self { format: format.clone(), root: Message::new(schema, id, root, outline)? })
    }

    pub fn read(&self, group: &mut Group, rows: &Rows) {
        match schema_of(&self.format) {
            Some(schema) => self.root.read(schema, group, rows),
            None => group.drop_rows(rows),
        }
    }
}

impl Message {
    fn new(schema: &ProtobufSchema, id: RecordId, at: Level, outline: &mut Outline) -> Option<Self> {
        let (inside, wire, mut oneofs) = (at.inside()?, schema.message(id), HashMap::new());
        let fields = wire.in_number_order().map(|index| {
            let (field, count) = (&wire.fields[index], oneofs.len());
            let oneof = field.oneof.map(|oneof| *oneofs.entry(oneof).or_insert(count));
            Some(Field { oneof, ..Field::new(schema, field, inside.field(index), outline)? })
        });
        Some(Self { fields: fields.collect::<Option<_>>()?, oneofs: oneofs.len(), absent: outline.absent(at) })
    }

    fn read(&self, schema: &ProtobufSchema, group: &mut Group, rows: &Rows) {
        let mut has_member = vec![ByRow::<bool>::default(); self.oneofs];
        for field in &self.fields {
            let found = field.read(schema, group, rows);
            if let Some(oneof) = field.oneof {
                let [twice, _] = found.split(|row| std::mem::replace(&mut has_member[oneof][row], true));
                group.drop_rows(&twice);
            }
        }
        group.end_record(rows, &self.absent);
    }
}

impl Field {
    fn new(schema: &ProtobufSchema, field: &FieldWire, at: Level, outline: &mut Outline) -> Option<Self> {
        let FieldWire { number, presence, encoding, .. } = field;
        let own_type = if matches!(presence, Presence::Map { .. }) { DELIMITED } else { wire_type(encoding) };
        let is_packable = matches!((presence, own_type), (Presence::Repeated, VARINT | FIXED_32 | FIXED_64));
        let packed = is_packable.then(|| WrittenTag::new(*number, DELIMITED));
        let step = match presence {
            _ if at.is_skipped() => {
                let is_repeated = matches!(presence, Presence::Repeated | Presence::Map { .. });
                Step::Skip { depth: at.depth, packed, is_repeated }
            }
            Presence::Repeated => {
                let (list, items) = outline.repeat(at)?;
                Step::List(list, Item::new(schema, encoding, items.field(0), outline)?, packed)
            }
            Presence::Map { key } => {
                let (map, items) = outline.repeat(at)?;
                let mut part = |index: usize, encoding: &Encoding| {
                    let (number, encoding) = (index as u32 + 1, encoding.clone());
                    let field = FieldWire { number, presence: Presence::Implicit, encoding, oneof: None };
                    Self::new(schema, &field, items.field(index), outline)
                };
                Step::Map(map, [part(0, key)?, part(1, encoding)?].into())
            }
            _ => {
                let item = Item::new(schema, encoding, at, outline)?;
                let missing = match (presence, &item) {
                    (Presence::Implicit, Item::Value(value)) => value.zero(schema, outline).map(Missing::Zero),
                    (Presence::Explicit, _) => outline.null(at).map(Missing::Null),
                    _ => None,
                };
                Step::Single(item, missing.unwrap_or(Missing::Dropped))
            }
        };
        Some(Self { tag: WrittenTag::new(*number, own_type), oneof: None, step })
    }

    /// Gives the rows that have it, unless it is packed.
    fn read(&self, schema: &ProtobufSchema, group: &mut Group, rows: &Rows) -> Rows {
        let [found, others] = self.tag.find(group, rows);
        let again = |group: &mut Group, rows: &Rows| {
            let [more, _] = self.tag.find(group, rows);
            more
        };
        match &self.step {
            Step::Single(item, missing) => {
                item.read(schema, group, &found);
                match (missing, item) {
                    (Missing::Zero(zero), Item::Value(value)) => group.set(&others, &value.target, *zero),
                    (Missing::Null(gap), _) => group.fill(&others, gap),
                    _ => group.drop_rows(&others),
                }
            }
            Step::List(list, item, packed) => {
                group.each_item(found.clone(), list, |group, rows| {
                    item.read(schema, group, rows);
                    again(group, rows)
                });
                let empty = packed.map(|tag| read_packed(schema, group, &others, tag, list, item)).unwrap_or(others);
                group.fill(&empty, &list.empty);
            }
            Step::Map(map, entry) => {
                group.each_item(found.clone(), map, |group, rows| {
                    read_entry(schema, group, rows, entry);
                    again(group, rows)
                });
                group.fill(&others, &map.empty);
            }
            Step::Skip { depth, packed, is_repeated } => {
                let mut rows = found.clone();
                while !rows.is_empty() {
                    skip(group, &rows, self.tag.tag, *depth);
                    rows = if *is_repeated { again(group, &rows) } else { Rows::default() };
                }
                if let Some(packed) = packed {
                    let [rows, _] = packed.find(group, &others);
                    skip(group, &rows, packed.tag, *depth);
                }
            }
        }
        found
    }
}

fn skip(group: &mut Group, rows: &Rows, tag: Tag, depth: usize) {
    group.skip(rows, |bytes| {
        let mut input = Cursor::new(bytes);
        tag.skip(&mut input, depth).map(|_| input.rest.len())
    });
}

/// Gives the rows that have no items.
#[inline(never)]
fn read_packed(
    schema: &ProtobufSchema,
    group: &mut Group,
    rows: &Rows,
    tag: WrittenTag,
    list: &Repeat,
    item: &Item,
) -> Rows {
    let [packed, empty] = tag.find(group, rows);
    let outer = group.enter(&packed);
    // One that is packed with no items reads past its end, and so is dropped.
    group.each_item(packed.clone(), list, |group, rows| {
        item.read(schema, group, rows);
        let [more, _] = group.split(rows, |ahead, _| (ahead.has_more(), 0));
        more
    });
    group.leave(&packed, &outer);
    empty
}

#[inline(never)]
fn read_entry(schema: &ProtobufSchema, group: &mut Group, rows: &Rows, [key, value]: &[Field; 2]) {
    let outer = group.enter(rows);
    key.read(schema, group, rows);
    match &key.step {
        Step::Single(Item::Value(key), _) => group.check_key(rows, &key.target),
        _ => group.drop_rows(rows),
    }
    value.read(schema, group, rows);
    group.leave(rows, &outer);
}

impl Item {
    fn new(schema: &ProtobufSchema, encoding: &Encoding, at: Level, outline: &mut Outline) -> Option<Self> {
        match (at.target(), encoding) {
            (Some(target), _) => Some(Self::Value(Value::new(encoding, target, at.depth, outline))),
            (None, Encoding::Message(id)) => Message::new(schema, *id, at, outline).map(Self::Message),
            _ => None,
        }
    }

    fn read(&self, schema: &ProtobufSchema, group: &mut Group, rows: &Rows) {
        match self {
            _ if rows.is_empty() => {}
            Self::Value(value) => value.read(schema, group, rows),
            Self::Message(message) => {
                let outer = group.enter(rows);
                message.read(schema, group, rows);
                group.leave(rows, &outer);
            }
        }
    }
}

impl Value {
    fn new(encoding: &Encoding, target: Target, depth: usize, outline: &mut Outline) -> Self {
        let quick = match (encoding, target.physical) {
            (Encoding::String, Bytes) => Quick::Text,
            (Encoding::Int32, Int32 | Int64) => Quick::Int,
            (Encoding::Int64, Int64) => Quick::Long,
            (Encoding::Sint64, Int64) => Quick::Zigzag,
            (Encoding::Double, Double) | (Encoding::Sfixed64, Int64) => Quick::EightBytes,
            (Encoding::Bool, Boolean) => Quick::Boolean,
            (Encoding::Enum(declared), Bytes) => Quick::Symbol(outline.symbols(declared)),
            (Encoding::Timestamp, _) if target.micros_per(TimeUnit::Micros).is_some() => Quick::Timestamp,
            _ => Quick::None,
        };
        Self { quick, target, encoding: encoding.clone(), depth }
    }

    fn zero(&self, schema: &ProtobufSchema, outline: &mut Outline) -> Option<u64> {
        let read = |sink: &mut ColumnSink| self.read_alone(schema, ZEROS, &mut Scratch::default(), sink).map(drop);
        outline.constant(&self.target, read)
    }

    #[inline(never)]
    fn read(&self, schema: &ProtobufSchema, group: &mut Group, rows: &Rows) {
        let into = &self.target;
        let missed = match &self.quick {
            Quick::Text => group.take(rows, into, |ahead| ahead.text(0)),
            Quick::Int => {
                group.take(rows, into, |ahead| ahead.varint().filter(|(value, _)| i32::try_from(*value as i64).is_ok()))
            }
            Quick::Long => group.take(rows, into, |ahead| ahead.varint()),
            Quick::Zigzag => {
                group.take(rows, into, |ahead| ahead.varint().map(|(zigzag, size)| (unzigzag(zigzag) as u64, size)))
            }
            Quick::EightBytes => group.take(rows, into, |ahead| Some((ahead.word(0), 8))),
            Quick::Boolean => group.take(rows, into, |ahead| ahead.small_varint().filter(|(value, _)| *value < 2)),
            Quick::Symbol(symbols) => group.take(rows, into, |ahead| {
                let (number, size) = ahead.small_varint()?;
                Some((symbols.get(number)?, size))
            }),
            Quick::Timestamp => group.take(rows, into, timestamp),
            Quick::None => rows.clone(),
        };
        group.take_slowly(&missed, into, |bytes, scratch, sink| self.read_alone(schema, bytes, scratch, sink));
    }

    /// Gives how many of the bytes are left.
    fn read_alone(
        &self,
        schema: &ProtobufSchema,
        bytes: &[u8],
        scratch: &mut Scratch,
        sink: &mut ColumnSink,
    ) -> Decoded<usize> {
        let mut input = Cursor::new(bytes);
        sink.append_row(Alone(Reader { schema, scratch }, self, &mut input)).map(|()| input.rest.len())
    }
}

struct Alone<'a, 'b>(Reader<'a>, &'a Value, &'a mut Cursor<'b>);

impl Readable for Alone<'_, '_> {
    fn read_into<S: Sink>(mut self, sink: &mut S, at: S::Place) -> Decoded {
        let Value { encoding, depth, .. } = self.1;
        self.0.other_value(encoding, Tag { number: 1, wire_type: wire_type(encoding) }, self.2, sink, at, *depth)
    }
}

/// One that has seconds, and perhaps a whole number of microseconds after them.
#[inline(always)]
fn timestamp(ahead: Ahead) -> Option<(u64, u32)> {
    const SECONDS: u8 = 1 << 3;
    const NANOS: u8 = 2 << 3;
    let (window, (seconds, size)) = (ahead.window(), short_varint(ahead.word(2))?);
    let (end, second_tag) = (1 + u32::from(window[0]), 2 + size as usize);
    let (nanos, nanos_size) = short_varint(ahead.word(second_tag + 1)).unwrap_or((u64::MAX, 0));
    let has_nanos = (window[second_tag] == NANOS) & (end == 3 + size + nanos_size);
    let nanos = select(has_nanos, nanos, 0);
    let is_usual = (window[1] == SECONDS) & (has_nanos | (end == 2 + size)) & (seconds < 1 << 40);
    (is_usual & (nanos < 1_000_000_000) & (nanos % 1_000 == 0)).then(|| (seconds * 1_000_000 + nanos / 1_000, end))
}
