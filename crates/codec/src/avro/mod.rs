//! Avro's binary encoding: one bare datum.

mod direct;
mod lockstep;
mod skip;

pub(crate) use direct::read_directly;
use frazil_schema::{Enum, RecordId, Schema, TextForm, Type};
pub(crate) use lockstep::Steps;

use crate::block::ascii_prefix;
use crate::connect::scaled_text;
use crate::cursor::Cursor;
use crate::fault::{Decoded, Fault, FaultKind, deeper};
use crate::leaf::{Leaf, timestamp_from_text};
use crate::long_way::takes_short_cuts;
use crate::scalar::{Moment, Text, UNSIGNED, Unscaled, in_range, narrow, parse_uuid, time_of_day};
use crate::sink::{Readable, Sink};

pub(crate) struct AvroMessage<'a> {
    pub schema: &'a Schema,
    pub root: &'a Type,
    pub bytes: &'a [u8],
}

impl Readable for AvroMessage<'_> {
    #[inline]
    fn read_into<S: Sink>(self, sink: &mut S, at: S::Place) -> Decoded {
        let mut reader = Reader { schema: self.schema, input: Cursor::new(self.bytes) };
        reader.value(self.root, sink, at, 0)?;
        match reader.input.rest.len() {
            0 => Ok(()),
            left => Err(FaultKind::TrailingBytes.because(format_args!("{left} bytes are left after the last field"))),
        }
    }
}

#[cold]
fn no_such_branch(index: i64) -> Fault {
    FaultKind::Malformed.because(format_args!("the union has no branch number {index}"))
}

struct Reader<'a> {
    schema: &'a Schema,
    input: Cursor<'a>,
}

struct Nested<'r, 'a>(&'r mut Reader<'a>, &'r Type, usize);

impl Readable for Nested<'_, '_> {
    fn read_into<S: Sink>(self, sink: &mut S, at: S::Place) -> Decoded {
        self.0.other_value(self.1, sink, at, self.2)
    }
}

impl<'a> Reader<'a> {
    /// The commonest types, read without a call.
    #[inline(always)]
    fn value<S: Sink>(&mut self, ty: &Type, sink: &mut S, at: S::Place, depth: usize) -> Decoded {
        match ty {
            _ if !takes_short_cuts() => return self.other_value(ty, sink, at, depth),
            Type::String(TextForm::Plain) => self.string(sink, at)?,
            Type::Long => sink.integer(at, self.input.zigzag()?),
            Type::Int => sink.integer(at, narrow::<i32>(self.input.zigzag()?)?.into()),
            Type::Double => sink.double(at, f64::from_le_bytes(self.input.array()?)),
            Type::Timestamp { unit, zoned } => sink.counted_time(at, self.input.zigzag()?, *unit, *zoned)?,
            Type::Record(id) if !sink.takes_whole(at) => return self.record(*id, sink, at, depth),
            Type::Union(branches) => return self.union(branches, sink, at, depth),
            _ => return self.other_value(ty, sink, at, depth),
        }
        Ok(())
    }

    fn other_value<S: Sink>(&mut self, ty: &Type, sink: &mut S, at: S::Place, depth: usize) -> Decoded {
        match ty {
            Type::Null => sink.null(at)?,
            Type::Boolean => sink.boolean(at, self.boolean()?),
            Type::Int => sink.integer(at, narrow::<i32>(self.input.zigzag()?)?.into()),
            Type::Byte | Type::Short => sink.integer(at, in_range(ty, self.input.zigzag()?)?),
            Type::Long => sink.integer(at, self.input.zigzag()?),
            Type::Float => sink.float(at, f32::from_le_bytes(self.input.array()?)),
            Type::Double => sink.double(at, f64::from_le_bytes(self.input.array()?)),
            Type::String(form @ (TextForm::Instant | TextForm::ScaledDecimal | TextForm::Rounded { .. })) => {
                return self.spelled(*form, sink, at);
            }
            Type::String(_) => self.other_string(sink, at)?,
            Type::Bytes => sink.bytes(at, self.bytes()?),
            Type::Fixed { size, .. } => sink.bytes(at, self.input.take(*size as u64)?),
            Type::Uuid { binary: true } => sink.uuid(at, self.input.array()?),
            Type::Uuid { binary: false } => sink.uuid(at, parse_uuid(self.bytes()?)?),
            Type::Decimal(decimal) => {
                let bytes = match decimal.fixed_size {
                    Some(size) => self.input.take(size as u64)?,
                    None => self.bytes()?,
                };
                sink.decimal(at, Unscaled::from_bytes(bytes, decimal)?, decimal.scale);
            }
            Type::Date => sink.date(at, narrow(self.input.zigzag()?)?)?,
            Type::Time(unit) => sink.time(at, time_of_day(self.input.zigzag()?, *unit)?)?,
            Type::Timestamp { unit, zoned } => {
                sink.timestamp(at, Moment::from_count(self.input.zigzag()?, *unit), *zoned)?
            }
            Type::Enum(declared) => sink.text(at, self.symbol(declared)?.into()),
            Type::Union(branches) => return self.union(branches, sink, at, depth),
            Type::Record(_) | Type::List(_) | Type::Map { .. } if sink.takes_whole(at) => {
                return sink.whole(at, Nested(self, ty, depth));
            }
            Type::Record(id) => return self.record(*id, sink, at, depth),
            Type::List(element) => return self.list(element, sink, at, deeper(depth)?),
            Type::Map { key, value } => return self.map([key, value], sink, at, deeper(depth)?),
            Type::UnsignedLong => {
                sink.decimal(at, Unscaled::Narrow(Unscaled::from_bytes(self.bytes()?, &UNSIGNED)?.to_u64()?.into()), 0)
            }
            Type::Any | Type::AnyObject => {
                return Err(FaultKind::WrongType.because("Avro has no encoding for this type"));
            }
        }
        Ok(())
    }

    /// Apart, so that it takes no room on the stack at each level of nesting.
    #[inline(never)]
    fn spelled<S: Sink>(&mut self, form: TextForm, sink: &mut S, at: S::Place) -> Decoded {
        match form {
            TextForm::ScaledDecimal => sink.text(at, scaled_text(self.input.zigzag()?, self.bytes()?)?.as_str().into()),
            TextForm::Rounded { zeros } => {
                sink.text(at, scaled_text(-i64::from(zeros), self.bytes()?)?.as_str().into())
            }
            _ => sink.timestamp(at, timestamp_from_text(Text::checked(self.bytes()?)?.as_str(), true)?, true)?,
        }
        Ok(())
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn string<S: Sink>(&mut self, sink: &mut S, at: S::Place) -> Decoded {
        // An even byte is a length that is not negative, and one that fits a block is the whole varint.
        if let [doubled, rest @ ..] = self.input.rest
            && let Some(block) = rest.first_chunk().filter(|_| takes_short_cuts())
            && let length = usize::from(doubled.rotate_right(1))
            && length <= ascii_prefix(block)
        {
            self.input.rest = &rest[length..];
            sink.ascii(at, block, length);
            return Ok(());
        }
        self.other_string(sink, at)
    }

    #[inline(never)]
    fn other_string<S: Sink>(&mut self, sink: &mut S, at: S::Place) -> Decoded {
        Text::checked(self.bytes()?).map(|text| sink.text(at, text))
    }

    #[inline(always)]
    fn boolean(&mut self) -> Decoded<bool> {
        match self.input.array()? {
            [byte @ (0 | 1)] => Ok(byte == 1),
            [byte] => Err(FaultKind::Malformed.because(format_args!("the byte {byte} is not a boolean"))),
        }
    }

    #[inline(always)]
    fn symbol<'e>(&mut self, declared: &'e Enum) -> Decoded<&'e str> {
        let index = self.input.zigzag()?;
        i32::try_from(index).ok().and_then(|index| declared.symbol(index)).ok_or_else(|| {
            FaultKind::InvalidValue.because(format_args!("the enum {} has no symbol number {index}", declared.name))
        })
    }

    #[inline(always)]
    fn bytes(&mut self) -> Decoded<&'a [u8]> {
        match self.input.zigzag()? {
            length @ 0.. => self.input.take(length as u64),
            length => Err(FaultKind::Malformed.because(format_args!("the length {length} is negative"))),
        }
    }

    #[inline(never)]
    fn union<S: Sink>(&mut self, branches: &[Type], sink: &mut S, at: S::Place, depth: usize) -> Decoded {
        let index = self.input.zigzag()?;
        match usize::try_from(index).ok().and_then(|index| branches.get(index)) {
            Some(Type::Null) => sink.null(at),
            Some(branch) => {
                let at = sink.branch(at, index as usize);
                self.value(branch, sink, at, depth)
            }
            None => Err(no_such_branch(index)),
        }
    }

    #[inline(never)]
    fn record<S: Sink>(&mut self, id: RecordId, sink: &mut S, at: S::Place, depth: usize) -> Decoded {
        let depth = deeper(depth)?;
        sink.begin_record(at);
        for (index, field) in self.schema.record(id).fields.iter().enumerate() {
            let place = sink.field(at, index, &field.name);
            let read =
                if sink.skips(place) { self.skip(&field.ty, depth) } else { self.value(&field.ty, sink, place, depth) };
            read.map_err(|fault| fault.in_field(&field.name))?;
        }
        sink.end_record(at)
    }

    #[inline(never)]
    fn list<S: Sink>(&mut self, element: &Type, sink: &mut S, at: S::Place, depth: usize) -> Decoded {
        let mut list = sink.begin_list(at);
        self.each_item(|reader| {
            let place = sink.item(&mut list)?;
            reader.value(element, sink, place, depth)
        })?;
        sink.end_list(list);
        Ok(())
    }

    #[inline(never)]
    fn map<S: Sink>(&mut self, [key, value]: [&Type; 2], sink: &mut S, at: S::Place, depth: usize) -> Decoded {
        let mut map = sink.begin_map(at);
        self.each_item(|reader| {
            let place = sink.key(&mut map)?;
            match key {
                Type::String(_) => reader.string(sink, place)?,
                _ => Leaf::parse(key, Text::checked(reader.bytes()?)?.as_str())?.read_into(sink, place)?,
            }
            let place = sink.value(&map);
            reader.value(value, sink, place, depth)
        })?;
        sink.end_map(map)
    }

    /// Items come in blocks. A negative count is followed by the block's size in bytes.
    #[inline(always)]
    fn each_item(&mut self, mut read: impl FnMut(&mut Self) -> Decoded) -> Decoded {
        let mut index = 0;
        loop {
            let count = self.input.zigzag()?;
            if count == 0 {
                return Ok(());
            }
            let claimed_size = if count < 0 { Some(self.input.zigzag()?) } else { None };
            let before = self.input.rest.len();
            for _ in 0..count.unsigned_abs() {
                read(self).map_err(|fault| fault.in_item(index))?;
                index += 1;
            }
            let size = (before - self.input.rest.len()) as i64;
            if let Some(claimed) = claimed_size.filter(|claimed| *claimed != size) {
                return Err(
                    FaultKind::Malformed.because(format_args!("a block of {size} bytes claims to have {claimed}"))
                );
            }
        }
    }
}
