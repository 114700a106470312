//! A payload that is one scalar: Pulsar's primitive schemas, and the type language's binary notation.

use frazil_schema::{ByteOrder, TimeUnit, Type, plain_width};

use crate::Scratch;
use crate::charset::Charset;
use crate::cursor::Cursor;
use crate::fault::{Decoded, Fault, FaultKind};
use crate::leaf::{Leaf, not_a_symbol};
use crate::scalar::{Moment, NANOS_PER_SECOND, SECONDS_PER_DAY, narrow, time_of_day};
use crate::sink::Sink;

#[derive(Debug)]
pub(crate) struct Plain {
    pub integers: ByteOrder,
    pub charset: Charset,
}

impl Plain {
    pub fn read<S: Sink>(&self, ty: &Type, bytes: &[u8], scratch: &mut Scratch, sink: &mut S, at: S::Place) -> Decoded {
        if plain_width(ty).is_some_and(|width| width != bytes.len()) {
            return Err(wrong_length(std::slice::from_ref(ty), bytes.len()));
        }
        let mut input = Cursor::new(bytes);
        let mut long = || input.array().map(i64::from_be_bytes);
        match ty {
            Type::Null => sink.null(at)?,
            Type::Boolean => sink.boolean(at, bytes != [0]),
            Type::Byte | Type::Short | Type::Int | Type::Long => {
                let shift_in = |value: i64, byte: &u8| value << 8 | i64::from(*byte);
                let unused_bits = 64 - 8 * bytes.len();
                let unsigned = match self.integers {
                    ByteOrder::BigEndian => bytes.iter().fold(0, shift_in),
                    ByteOrder::LittleEndian => bytes.iter().rfold(0, shift_in),
                };
                sink.integer(at, unsigned << unused_bits >> unused_bits);
            }
            Type::Float => sink.float(at, f32::from_be_bytes(input.array()?)),
            Type::Double => sink.double(at, f64::from_be_bytes(input.array()?)),
            Type::Bytes => sink.bytes(at, bytes),
            Type::String(_) | Type::Enum(_) => match (ty, self.charset.decode(bytes, &mut scratch.text)?) {
                (Type::Enum(declared), text) if !declared.has_symbol(text.bytes()) => {
                    return Err(not_a_symbol(declared, text.as_str()));
                }
                (_, text) => sink.text(at, text),
            },
            Type::Date => sink.date(at, narrow(long()?)?)?,
            Type::Time(unit) => sink.time(at, time_of_day(long()?, *unit)?)?,
            Type::Timestamp { unit: unit @ TimeUnit::Millis, zoned } => {
                sink.timestamp(at, Moment::from_count(long()?, *unit), *zoned)?;
            }
            Type::Timestamp { zoned: true, .. } => {
                let (seconds, nanos) = (long()?, u32::from_be_bytes(input.array()?));
                if i64::from(nanos) >= NANOS_PER_SECOND {
                    return Err(
                        FaultKind::InvalidValue.because(format_args!("an instant cannot have {nanos} nanoseconds"))
                    );
                }
                sink.timestamp(at, Moment { seconds, nanos }, true)?;
            }
            Type::Timestamp { zoned: false, .. } => {
                let (day, time) = (narrow::<i32>(long()?)?, time_of_day(long()?, TimeUnit::Nanos)?);
                let Moment { seconds, nanos } = Moment::from_count(time, TimeUnit::Nanos);
                sink.timestamp(at, Moment { seconds: i64::from(day) * SECONDS_PER_DAY + seconds, nanos }, false)?;
            }
            Type::Union(members) => {
                // An empty payload is empty text or bytes before it is null.
                let of_width = |width| members.iter().position(|member| plain_width(member) == width);
                let index = of_width(None).or_else(|| of_width(Some(bytes.len())));
                let index = index.ok_or_else(|| wrong_length(members, bytes.len()))?;
                let at = if matches!(members[index], Type::Null) { at } else { sink.branch(at, index) };
                self.read(&members[index], bytes, scratch, sink, at)?;
            }
            _ => return Err(not_plain()),
        }
        Ok(())
    }

    pub fn write(&self, ty: &Type, leaf: Leaf, out: &mut Vec<u8>) -> Decoded {
        let mut long = |value: i64| out.extend_from_slice(&value.to_be_bytes());
        match (leaf, ty) {
            (Leaf::Null, _) => {}
            (Leaf::Boolean(value), _) => out.push(value.into()),
            (Leaf::Integer(value), _) => {
                let width = plain_width(ty).ok_or_else(not_plain)?;
                match self.integers {
                    ByteOrder::BigEndian => out.extend_from_slice(&value.to_be_bytes()[8 - width..]),
                    ByteOrder::LittleEndian => out.extend_from_slice(&value.to_le_bytes()[..width]),
                }
            }
            (Leaf::Float(value), _) => out.extend_from_slice(&value.to_be_bytes()),
            (Leaf::Double(value), _) => out.extend_from_slice(&value.to_be_bytes()),
            (Leaf::Bytes(bytes), _) => out.extend_from_slice(&bytes),
            (Leaf::Text(text), _) => self.charset.encode(&text, out)?,
            (Leaf::Symbol(_, symbol), _) => self.charset.encode(symbol, out)?,
            (Leaf::Date(days), _) => long(days.into()),
            (Leaf::Time(nanos), _) => long(nanos),
            (Leaf::Timestamp(moment, _), Type::Timestamp { unit: unit @ TimeUnit::Millis, .. }) => {
                long(moment.count(*unit)?);
            }
            (Leaf::Timestamp(moment, true), _) => {
                long(moment.seconds);
                out.extend_from_slice(&moment.nanos.to_be_bytes());
            }
            (Leaf::Timestamp(Moment { seconds, nanos }, false), _) => {
                long(seconds.div_euclid(SECONDS_PER_DAY));
                long(seconds.rem_euclid(SECONDS_PER_DAY) * NANOS_PER_SECOND + i64::from(nanos));
            }
            (Leaf::Unsigned(_) | Leaf::Uuid(_) | Leaf::Decimal(..), _) => return Err(not_plain()),
        }
        Ok(())
    }
}

fn not_plain() -> Fault {
    FaultKind::WrongType.because("a value of this type cannot be a payload by itself")
}

#[cold]
fn wrong_length(types: &[Type], found: usize) -> Fault {
    let widths = || types.iter().filter_map(plain_width);
    let kind = if widths().all(|width| width < found) { FaultKind::TrailingBytes } else { FaultKind::Truncated };
    let expected: Vec<_> = widths().map(|width| width.to_string()).collect();
    kind.because(format_args!("expected {} bytes for this type, found {found}", expected.join(" or ")))
}
