//! Avro in [lockstep](crate::lockstep). Blocks that give their size are left to the general reader.

use std::hint::select_unpredictable as select;

use frazil_columns::Physical::{Boolean, Bytes, Double, Int32, Int64};
use frazil_schema::{Decimal, Schema, TextForm, Type};

use super::{Nested, Reader};
use crate::Format;
use crate::cursor::{Cursor, unzigzag};
use crate::lockstep::{Absent, Ahead, ByRow, DROP, Gap, Group, Level, Outline, Repeat, Rows, Symbols, Target};

#[derive(Debug)]
pub(crate) struct Steps {
    format: Format,
    root: Step,
}

#[derive(Debug)]
enum Step {
    Value(Value),
    Skip(Type, usize),
    /// With the byte that chooses the value. The other of 0 and 2 chooses null.
    Optional(u8, Option<Gap>, Box<Step>),
    Record(Vec<Step>, Vec<Absent>),
    List(Repeat, Box<Step>),
    Map(Repeat, Value, Box<Step>),
}

#[derive(Debug)]
struct Value {
    quick: Quick,
    target: Target,
    ty: Type,
    depth: usize,
}

#[derive(Debug)]
enum Quick {
    Text,
    Int,
    /// Times a factor.
    Long(i64),
    Double,
    Boolean,
    Symbol(Symbols),
    /// Less than a limit in size.
    Decimal(u64),
    None,
}

impl Steps {
    pub fn new(format: &Format, root: Level, outline: &mut Outline) -> Option<Self> {
        let root = Step::new(format.schema(), &format.schema().root, root, outline)?;
        matches!(root, Step::Record(..)).then(|| Self { format: format.clone(), root })
    }

    pub fn read(&self, group: &mut Group, rows: &Rows) {
        self.root.read(self.format.schema(), group, rows);
    }
}

impl Step {
    fn new(schema: &Schema, ty: &Type, at: Level, outline: &mut Outline) -> Option<Self> {
        if at.is_skipped() {
            return Some(Self::Skip(ty.clone(), at.depth));
        }
        if let (present, Some(branch)) = ty.beside_null() {
            let step = Self::new(schema, present, at, outline)?;
            return Some(Self::Optional(2 * branch as u8, outline.null(at), step.into()));
        }
        if let Some(value) = Value::new(ty, at, outline) {
            return Some(Self::Value(value));
        }
        Some(match ty {
            Type::Record(id) => {
                let (inside, fields) = (at.inside()?, schema.record(*id).fields.iter().enumerate());
                let fields = fields.map(|(index, field)| Self::new(schema, &field.ty, inside.field(index), outline));
                Self::Record(fields.collect::<Option<_>>()?, outline.absent(at))
            }
            Type::List(element) => {
                let (list, items) = outline.repeat(at)?;
                Self::List(list, Self::new(schema, element, items.field(0), outline)?.into())
            }
            Type::Map { key, value } if matches!(**key, Type::String(_)) => {
                let (map, items) = outline.repeat(at)?;
                let key = Value::new(&Type::TEXT, items.field(0), outline)?;
                Self::Map(map, key, Self::new(schema, value, items.field(1), outline)?.into())
            }
            _ => return None,
        })
    }

    fn read(&self, schema: &Schema, group: &mut Group, rows: &Rows) {
        match self {
            _ if rows.is_empty() => {}
            Self::Value(value) => value.read(schema, group, rows),
            Self::Skip(ty, depth) => group.skip(rows, |bytes| {
                let mut reader = Reader { schema, input: Cursor::new(bytes) };
                reader.skip(ty, *depth).map(|()| reader.input.rest.len())
            }),
            Self::Optional(chosen, null, step) => {
                let [present, nulls] = group.split(rows, |ahead, _| {
                    let branch = ahead.window()[0];
                    (branch == *chosen, if branch & !2 == 0 { 1 } else { DROP })
                });
                group.fill_or_drop(&nulls, null.as_ref());
                step.read(schema, group, &present);
            }
            Self::Record(fields, absent) => {
                fields.iter().for_each(|field| field.read(schema, group, rows));
                group.end_record(rows, absent);
            }
            Self::List(list, element) => each_item(group, rows, list, |group, rows| element.read(schema, group, rows)),
            Self::Map(map, key, value) => each_item(group, rows, map, |group, rows| {
                key.read(schema, group, rows);
                group.check_key(rows, &key.target);
                value.read(schema, group, rows);
            }),
        }
    }
}

#[inline(never)]
fn each_item(group: &mut Group, rows: &Rows, list: &Repeat, item: impl Fn(&mut Group, &Rows)) {
    let mut left = ByRow::default();
    let [filled, empty] = next_items(group, rows, &mut left);
    group.fill(&empty, &list.empty);
    group.each_item(filled, list, |group, rows| {
        item(group, rows);
        let [more, _] = next_items(group, rows, &mut left);
        more
    });
}

/// The rows that have another item, and the others. Where no item is `left` of a block, the next block's count is read.
fn next_items(group: &mut Group, rows: &Rows, left: &mut ByRow<u32>) -> [Rows; 2] {
    group.split(rows, |ahead, row| {
        let is_due = left[row] == 0;
        let (mut count, mut size) = (select(is_due, u32::from(ahead.window()[0]), 0), u32::from(is_due));
        if count & 0x81 != 0 {
            let long = ahead.small_varint().filter(|(doubled, _)| doubled % 2 == 0 && *doubled <= u32::MAX.into());
            (count, size) = long.map_or((0, DROP), |(doubled, size)| (doubled as u32, size));
        }
        let count = left[row] + count / 2;
        left[row] = count.wrapping_sub(1);
        // A list ends in a byte of its own.
        if ahead.has_more() { (count > 0, size) } else { (false, DROP) }
    })
}

impl Value {
    fn new(ty: &Type, at: Level, outline: &mut Outline) -> Option<Self> {
        let target = at.target()?;
        let quick = match (ty, target.physical) {
            (Type::String(TextForm::Plain), Bytes) => Quick::Text,
            (Type::Int, Int32 | Int64) | (Type::Date, Int32) => Quick::Int,
            (Type::Long, Int64) => Quick::Long(1),
            (Type::Timestamp { unit, .. }, _) => target.micros_per(*unit).map_or(Quick::None, Quick::Long),
            (Type::Double, Double) => Quick::Double,
            (Type::Boolean, Boolean) => Quick::Boolean,
            (Type::Enum(declared), Bytes) => Quick::Symbol(outline.symbols(declared)),
            (Type::Decimal(Decimal { precision: precision @ ..=18, fixed_size: None, .. }), Int32 | Int64) => {
                Quick::Decimal(10_u64.pow(*precision))
            }
            _ => Quick::None,
        };
        Some(Self { quick, target, ty: ty.clone(), depth: at.depth })
    }

    #[inline(never)]
    fn read(&self, schema: &Schema, group: &mut Group, rows: &Rows) {
        let into = &self.target;
        let missed = match &self.quick {
            Quick::Text => group.take(rows, into, |ahead| ahead.text(1)),
            Quick::Int => group.take(rows, into, |ahead| {
                let (zigzag, size) = ahead.varint().filter(|(zigzag, _)| *zigzag <= u32::MAX.into())?;
                Some((unzigzag(zigzag) as u64, size))
            }),
            &Quick::Long(factor) => group.take(rows, into, move |ahead| {
                let (zigzag, size) = ahead.varint()?;
                Some((unzigzag(zigzag).checked_mul(factor)? as u64, size))
            }),
            Quick::Double => group.take(rows, into, |ahead| Some((ahead.word(0), 8))),
            Quick::Boolean => {
                group.take(rows, into, |ahead| Some((ahead.window()[0].into(), 1)).filter(|(bit, _)| *bit < 2))
            }
            Quick::Symbol(symbols) => group.take(rows, into, |ahead| {
                let (zigzag, size) = ahead.small_varint()?;
                Some((symbols.get(zigzag.rotate_right(1))?, size))
            }),
            &Quick::Decimal(limit) => group.take(rows, into, move |ahead| decimal(ahead, limit)),
            Quick::None => rows.clone(),
        };
        group.take_slowly(&missed, into, |bytes, _, sink| {
            let mut reader = Reader { schema, input: Cursor::new(bytes) };
            sink.append_row(Nested(&mut reader, &self.ty, self.depth)).map(|()| reader.input.rest.len())
        });
    }
}

#[inline(always)]
fn decimal(ahead: Ahead, limit: u64) -> Option<(u64, u32)> {
    let length = Some(u32::from(ahead.window()[0].rotate_right(1))).filter(|length| (1..=8).contains(length))?;
    let unscaled = ahead.word(1).swap_bytes().cast_signed() >> (64 - 8 * length);
    (unscaled.unsigned_abs() < limit).then_some((unscaled as u64, 1 + length))
}
