//! JSON in [lockstep](crate::lockstep): known keys in one order, on one line, with at most a space after each comma
//! and colon. The order is at first the schema's, and is learnt from messages that have another.

use std::hint::select_unpredictable as select;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use frazil_columns::Physical::{Boolean, Bytes, Double, Int32, Int64};
use frazil_schema::{Decimal, JsonDialect, RecordId, TextForm, TimeUnit, Type};

use super::keys::FieldKey;
use super::number::{Number, short_integer};
use super::tokens::Tokens;
use super::{JsonSchema, Nested, Reader};
use crate::Format;
use crate::block::{plain_ascii_prefix, plain_run};
use crate::fault::Decoded;
use crate::format::Encoding;
use crate::lenient::LIKELY_MILLIS;
use crate::lockstep::{Absent, Ahead, ByRow, DROP, Gap, Group, Level, Outline, Repeat, Rows, Target};
use crate::scalar::Unscaled;

#[derive(Debug)]
pub(crate) struct Steps {
    format: Format,
    root: Record,
}

#[derive(Debug)]
enum Step {
    Value(Value),
    Skip,
    Optional(Option<Gap>, Box<Step>),
    Record(Record),
    List(Repeat, Box<Step>),
    Map(Repeat, Value, Box<Step>),
}

#[derive(Debug)]
struct Record {
    id: RecordId,
    /// Each with whether it may be left out.
    fields: Vec<(Step, bool)>,
    /// Of the fields' indexes.
    order: Mutex<Arc<[usize]>>,
    absent: Vec<Absent>,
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
    /// In a range, and times a factor.
    Integer(Range<i64>, i64),
    Double,
    Decimal(Decimal),
    Boolean,
    None,
}

fn schema_of(format: &Format) -> Option<&JsonSchema> {
    if let Encoding::Json(schema, _) = format.encoding() { Some(schema) } else { None }
}

impl Steps {
    pub fn new(format: &Format, root: Level, outline: &mut Outline) -> Option<Self> {
        let schema = schema_of(format)?;
        let Type::Record(id) = schema.schema.root else { return None };
        Some(Self { format: format.clone(), root: Record::new(schema, id, root, outline)? })
    }

    pub fn read(&self, group: &mut Group, rows: &Rows) {
        let Some(schema) = schema_of(&self.format) else { return group.drop_rows(rows) };
        self.root.read(schema, group, rows);
        group.skip(rows, |bytes| Tokens::within(bytes).end().map(|()| 0));
    }
}

impl Step {
    fn new(schema: &JsonSchema, ty: &Type, at: Level, outline: &mut Outline) -> Option<Self> {
        if at.is_skipped() {
            return Some(Self::Skip);
        }
        if let (present, Some(_)) = ty.beside_null() {
            return Some(Self::Optional(outline.null(at), Self::new(schema, present, at, outline)?.into()));
        }
        Some(match (ty, at.target()) {
            // Inference has its own rules for what is inside these.
            (Type::Record(_) | Type::List(_) | Type::Union(_), Some(_)) if schema.inferred.is_some() => return None,
            (_, Some(target)) => Self::Value(Value::new(schema, ty, target, at.depth)),
            (Type::Record(id), _) => Self::Record(Record::new(schema, *id, at, outline)?),
            (Type::List(element), _) => {
                let (list, items) = outline.repeat(at)?;
                Self::List(list, Self::new(schema, element, items.field(0), outline)?.into())
            }
            (Type::Map { key, value }, _) if matches!(**key, Type::String(_)) => {
                let (map, items) = outline.repeat(at)?;
                let key = Value::new(schema, &Type::TEXT, items.field(0).target()?, items.depth);
                Self::Map(map, key, Self::new(schema, value, items.field(1), outline)?.into())
            }
            _ => return None,
        })
    }

    fn read(&self, schema: &JsonSchema, group: &mut Group, rows: &Rows) {
        match self {
            _ if rows.is_empty() => {}
            Self::Value(value) => value.read(schema, group, rows),
            Self::Skip => group.skip(rows, |bytes| Ok(Tokens::within(bytes).passed()?.left())),
            Self::Optional(null, step) => {
                let [nulls, present] = group.split(rows, |ahead, _| {
                    let is_null = ahead.window().starts_with(b"null");
                    (is_null, select(is_null, 4, 0))
                });
                group.fill_or_drop(&nulls, null.as_ref());
                step.read(schema, group, &present);
            }
            Self::Record(record) => record.read(schema, group, rows),
            Self::List(list, element) => {
                each_item(group, rows, list, b'[', |group, rows| element.read(schema, group, rows))
            }
            Self::Map(map, key, value) => each_item(group, rows, map, b'{', |group, rows| {
                expect(group, rows, b'"', |_| 0);
                key.read(schema, group, rows);
                group.check_key(rows, &key.target);
                expect(group, rows, b':', |ahead| with_space(ahead, 1));
                value.read(schema, group, rows);
            }),
        }
    }
}

/// The size of some bytes, and of the space that may follow them.
#[inline(always)]
fn with_space(ahead: Ahead, size: usize) -> u32 {
    size as u32 + u32::from(ahead.window().get(size) == Some(&b' '))
}

/// How far it is to the key's value, if the key is next. A row stands at a comma, or at its object's `start`.
#[inline(always)]
fn past_key(ahead: Ahead, key: &FieldKey, start: u32) -> Option<u32> {
    let window = ahead.window();
    if window[0] != b',' && ahead.at != start {
        return None;
    }
    let key_start =
        if key.begins(&window[1..]) { 1 } else { (window[1] == b' ' && key.begins(&window[2..])).then_some(2)? };
    Some(with_space(ahead, key_start + key.len()))
}

fn expect(group: &mut Group, rows: &Rows, byte: u8, size: impl Fn(Ahead) -> u32) {
    group.advance(rows, |ahead, _| if ahead.window()[0] == byte { size(ahead) } else { DROP });
}

/// In ASCII a closing bracket is two after its opening one.
#[inline(never)]
fn each_item(group: &mut Group, rows: &Rows, list: &Repeat, bracket: u8, item: impl Fn(&mut Group, &Rows)) {
    let [empty, filled] = group.split(rows, |ahead, _| {
        let is_empty = ahead.window()[1] == bracket + 2;
        (is_empty, if ahead.window()[0] == bracket { 1 + u32::from(is_empty) } else { DROP })
    });
    group.fill(&empty, &list.empty);
    group.each_item(filled, list, |group, rows| {
        item(group, rows);
        let [more, _] = group.split(rows, |ahead, _| {
            let next = ahead.window()[0];
            let has_more = (next == b',') & ahead.has_more();
            (has_more, select(has_more, with_space(ahead, 1), select(next == bracket + 2, 1, DROP)))
        });
        more
    });
}

impl Record {
    fn new(schema: &JsonSchema, id: RecordId, at: Level, outline: &mut Outline) -> Option<Self> {
        let (inside, record) = (at.inside()?, Some(schema.schema.record(id)).filter(|record| !record.is_tuple)?);
        let fields = record.fields.iter().enumerate().map(|(index, field)| {
            let step = Step::new(schema, &field.ty, inside.field(index), outline)?;
            Some((step, schema.dialect != JsonDialect::Lenient || field.default.is_none()))
        });
        let order = Mutex::new((0..record.fields.len()).collect());
        Some(Self { id, fields: fields.collect::<Option<_>>()?, order, absent: outline.absent(at) })
    }

    #[inline(never)]
    fn read(&self, schema: &JsonSchema, group: &mut Group, rows: &Rows) {
        let (keys, mut starts) = (&schema.keys(self.id).written, ByRow::default());
        group.advance(rows, |ahead, row| {
            starts[row] = ahead.at;
            if ahead.window()[0] == b'{' { 0 } else { DROP }
        });
        let order = self.order.lock().unwrap_or_else(PoisonError::into_inner).clone();
        for (key, (step, may_be_null)) in order.iter().map(|index| (&keys[*index], &self.fields[*index])) {
            let find = |ahead: Ahead, row| past_key(ahead, key, starts[row]);
            let may_be_missing = match step {
                Step::Optional(..) => *may_be_null,
                _ => matches!(step, Step::Skip),
            };
            if !may_be_missing {
                group.advance(rows, |ahead, row| find(ahead, row).unwrap_or(DROP));
                step.read(schema, group, rows);
                continue;
            }
            let [found, others] =
                group.split(rows, |ahead, row| find(ahead, row).map_or((false, 0), |size| (true, size)));
            step.read(schema, group, &found);
            if let Step::Optional(null, _) = step {
                group.fill_or_drop(&others, null.as_ref());
            }
        }
        let [_, dropped] = group.split(rows, |ahead, row| {
            let brace = usize::from(ahead.at == starts[row]);
            let is_closed = (ahead.window()[brace] == b'}') & ahead.has_more();
            (is_closed, if is_closed { brace as u32 + 1 } else { DROP })
        });
        if let Some(row) = dropped.iter().find(|row| starts[*row] != DROP).filter(|_| dropped.len() > rows.len() / 8) {
            let _ = self.learn(schema, &order, group.bytes_from(row, starts[row]));
        }
        group.end_record(rows, &self.absent);
    }

    /// Gives the object's keys the order that they have in it. The fields that it lacks keep their places.
    #[cold]
    fn learn(&self, schema: &JsonSchema, order: &[usize], object: &[u8]) -> Decoded {
        let (mut tokens, mut has, mut sent) = (Tokens::within(object), vec![false; order.len()], Vec::new());
        let mut more = tokens.open(b'{')?;
        while more {
            let index = schema.keys(self.id).indexes.get(tokens.key(&mut Vec::new())?.bytes()).copied();
            sent.extend(index.filter(|index| !std::mem::replace(&mut has[*index], true)));
            tokens.pass()?;
            more = tokens.more(b'{')?;
        }
        let mut sent = sent.into_iter();
        let learnt = order.iter().map(|index| if has[*index] { sent.next().unwrap_or(*index) } else { *index });
        *self.order.lock().unwrap_or_else(PoisonError::into_inner) = learnt.collect();
        Ok(())
    }
}

impl Value {
    fn new(schema: &JsonSchema, ty: &Type, target: Target, depth: usize) -> Self {
        let counted = |range, unit| target.micros_per(unit).map_or(Quick::None, |factor| Quick::Integer(range, factor));
        let quick = match (ty, target.physical) {
            (Type::String(TextForm::Plain) | Type::Enum(_), Bytes) => Quick::Text,
            (Type::Int, Int32 | Int64) => Quick::Integer(-1 << 31..1 << 31, 1),
            (Type::Long, Int64) => Quick::Integer(i64::MIN..i64::MAX, 1),
            (Type::Timestamp { .. }, _) if schema.dialect == JsonDialect::Lenient => {
                counted(LIKELY_MILLIS, TimeUnit::Millis)
            }
            (Type::Timestamp { unit, .. }, _) => counted(i64::MIN..i64::MAX, *unit),
            (Type::Double, Double) => Quick::Double,
            (Type::Decimal(decimal), Int32 | Int64) => Quick::Decimal(*decimal),
            (Type::Boolean, Boolean) => Quick::Boolean,
            _ => Quick::None,
        };
        Self { quick, target, ty: ty.clone(), depth }
    }

    #[inline(never)]
    fn read(&self, schema: &JsonSchema, group: &mut Group, rows: &Rows) {
        let (into, is_inferred) = (&self.target, schema.inferred.is_some());
        let missed = match (&self.quick, &self.ty) {
            (Quick::Text, Type::Enum(declared)) => group.take(rows, into, |ahead| {
                text(ahead).filter(|(_, size)| {
                    ahead.rest().get(1..*size as usize - 1).is_some_and(|text| declared.has_symbol(text))
                })
            }),
            (Quick::Text, _) => group.take(rows, into, text),
            (Quick::Integer(range, factor), _) => {
                let (range, factor) = (range.clone(), *factor);
                group.take(rows, into, move |ahead| {
                    let (value, size) = short_integer(ahead.block(0)).filter(|(value, _)| range.contains(value))?;
                    Some((value.checked_mul(factor)? as u64, size as u32))
                })
            }
            (Quick::Double, _) => group.take(rows, into, |ahead| {
                let number = Number::scan(ahead.rest())?;
                let value = if is_inferred { number.to_whole_double() } else { number.to_double().ok() };
                Some((value?.to_bits(), number.text.len() as u32))
            }),
            (Quick::Decimal(decimal), _) => group.take(rows, into, |ahead| {
                let number = Number::scan(ahead.rest())?;
                let Ok(Unscaled::Narrow(unscaled)) = number.to_decimal(decimal) else { return None };
                Some((unscaled as u64, number.text.len() as u32))
            }),
            (Quick::Boolean, _) => group.take(rows, into, |ahead| {
                let [is_true, is_false] = [&b"true"[..], b"false"].map(|word| ahead.window().starts_with(word));
                (is_true | is_false).then_some((is_true.into(), 4 + u32::from(is_false)))
            }),
            (Quick::None, _) => rows.clone(),
        };
        // Inference takes fewer spellings of these than a schema does.
        if is_inferred && matches!(self.ty, Type::Double | Type::Float | Type::Decimal(_)) {
            return group.drop_rows(&missed);
        }
        group.take_slowly(&missed, into, |bytes, scratch, sink| {
            // A union's trials are limited for the whole message, so none is made here.
            let mut reader = Reader::new(schema, Tokens::within(bytes), scratch);
            if reader.tokens.peek() == b'n' {
                return Err(reader.tokens.wrong_type("a value"));
            }
            sink.append_row(Nested(&mut reader, &self.ty, self.depth)).map(|()| reader.tokens.left())
        });
    }
}

/// A string without escapes.
#[inline(always)]
fn text(ahead: Ahead) -> Option<(u64, u32)> {
    #[inline(never)]
    fn long_or_not_ascii(rest: &[u8]) -> Option<usize> {
        let inside = rest.strip_prefix(b"\"")?;
        let (length, is_ascii) = plain_run(inside);
        let is_text = is_ascii || simdutf8::basic::from_utf8(&inside[..length]).is_ok();
        (is_text && inside.get(length) == Some(&b'"')).then_some(length)
    }
    let (window, length) = (ahead.window(), plain_ascii_prefix(ahead.block(1)));
    let length =
        if window[0] == b'"' && window[1 + length] == b'"' { length } else { long_or_not_ascii(ahead.rest())? };
    Some((ahead.span(1, length as u32), length as u32 + 2))
}
