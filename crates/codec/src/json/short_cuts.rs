//! The commonest values, as they are commonly written, read without a call. All else is left to the general reader,
//! and the tests hold the two to the same rows and the same faults.

use frazil_schema::{Field, JsonDialect, TextForm, TimeUnit, Type};

use super::Reader;
use super::keys::FieldKey;
use super::tokens::Tokens;
use crate::fault::{Decoded, Fault, deeper};
use crate::lenient::LIKELY_MILLIS;
use crate::long_way::takes_short_cuts;
use crate::sink::Sink;

#[derive(Debug, Clone, Copy)]
pub(super) struct ShortCut {
    kind: Kind,
    /// Where the type is a union with null, the index of the other branch.
    branch: Option<u8>,
}

#[derive(Debug, Clone, Copy)]
enum Kind {
    Text,
    Long,
    Int,
    Double,
    Boolean,
    Timestamp {
        unit: TimeUnit,
        zoned: bool,
    },
    /// Under a `schema` block, where some counts are refused and some are a date's digits.
    LikelyMillis {
        zoned: bool,
    },
    None,
}

impl ShortCut {
    #[inline]
    pub fn new(ty: &Type, dialect: JsonDialect) -> Self {
        let (present, branch) = ty.beside_null();
        let kind = match *present {
            Type::String(TextForm::Plain) => Kind::Text,
            Type::Long => Kind::Long,
            Type::Int => Kind::Int,
            Type::Double => Kind::Double,
            Type::Boolean => Kind::Boolean,
            Type::Timestamp { zoned, .. } if dialect == JsonDialect::Lenient => Kind::LikelyMillis { zoned },
            Type::Timestamp { unit, zoned } => Kind::Timestamp { unit, zoned },
            _ => Kind::None,
        };
        Self { kind, branch: branch.map(|index| index as u8) }
    }

    /// False, with nothing read, if the value is for the general reader.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn take<S: Sink>(self, tokens: &mut Tokens, sink: &mut S, at: S::Place) -> Decoded<bool> {
        macro_rules! give {
            ($found:expr, |$value:pat_param, $at:ident| $give:expr) => {
                if let Some($value) = $found {
                    let $at = if let Some(index) = self.branch { sink.branch(at, index.into()) } else { at };
                    $give;
                    return Ok(true);
                }
            };
        }
        let first = tokens.peek();
        match self.kind {
            Kind::Text => give!(tokens.eat_short_ascii(), |(block, length), at| sink.ascii(at, block, length)),
            Kind::Long => give!(tokens.eat_integer_in(i64::MIN..i64::MAX), |value, at| sink.integer(at, value)),
            Kind::Int => give!(tokens.eat_integer_in(-1 << 31..1 << 31), |value, at| sink.integer(at, value)),
            Kind::Double => give!(tokens.eat_double(), |value, at| sink.double(at, value)),
            Kind::Boolean => give!(tokens.eat_boolean(), |value, at| sink.boolean(at, value)),
            Kind::Timestamp { unit, zoned } => {
                give!(tokens.eat_integer_in(i64::MIN..i64::MAX), |count, at| sink
                    .counted_time(at, count, unit, zoned)?)
            }
            Kind::LikelyMillis { zoned } => give!(tokens.eat_integer_in(LIKELY_MILLIS), |count, at| {
                sink.counted_time(at, count, TimeUnit::Millis, zoned)?
            }),
            Kind::None => {}
        }
        if first == b'n' && self.branch.is_some() && tokens.eat_word(b"null") {
            return sink.null(at).map(|()| true);
        }
        Ok(false)
    }
}

impl<'a> Reader<'a> {
    /// Reads an open record's fields for as long as they come in the schema's order, so that none can be missing or
    /// given twice. Gives their number, and whether a key follows.
    #[inline(always)]
    pub(super) fn fields_in_order<S: Sink>(
        &mut self,
        fields: &'a [Field],
        keys: &[FieldKey],
        sink: &mut S,
        at: S::Place,
        depth: usize,
    ) -> Decoded<(usize, bool)> {
        // A copy can stay in registers.
        let (mut tokens, mut done, mut more) = (self.tokens, 0, true);
        for (field, key) in fields.iter().zip(keys) {
            if !(more && tokens.peek() == b'"' && tokens.eat_key(key)) {
                break;
            }
            let (place, in_field) = (sink.field(at, done, &field.name), |fault: Fault| fault.in_field(&field.name));
            if sink.skips(place) {
                tokens = tokens.passed().map_err(in_field)?;
            } else if !key.short_cut.take(&mut tokens, sink, place).map_err(in_field)? {
                self.tokens = tokens;
                self.missed_value(&field.ty, sink, place, depth).map_err(in_field)?;
                tokens = self.tokens;
            }
            (done, more) = (done + 1, tokens.more(b'{')?);
        }
        self.tokens = tokens;
        Ok((done, more))
    }

    #[inline(never)]
    pub(super) fn value<S: Sink>(&mut self, ty: &'a Type, sink: &mut S, at: S::Place, depth: usize) -> Decoded {
        if !takes_short_cuts() {
            return self.other_value(ty, sink, at, depth);
        }
        if ShortCut::new(ty, self.schema.dialect).take(&mut self.tokens, sink, at)? {
            return Ok(());
        }
        self.missed_value(ty, sink, at, depth)
    }

    /// Goes past a union with null, and straight into a long string or a value that holds others.
    #[inline(never)]
    fn missed_value<S: Sink>(&mut self, ty: &'a Type, sink: &mut S, at: S::Place, depth: usize) -> Decoded {
        let (first, (present, branch)) = (self.tokens.peek(), ty.beside_null());
        if first == b'n' {
            return self.other_value(ty, sink, at, depth);
        }
        let at = branch.map_or(at, |index| sink.branch(at, index));
        match (present, first) {
            (Type::String(TextForm::Plain), b'"') => sink.text(at, self.tokens.string(&mut self.scratch.text)?),
            (Type::Record(id), b'{') if !S::KEEPS_OBJECTS_AS_SENT && !sink.takes_whole(at) => {
                self.record(*id, sink, at, depth)?
            }
            (Type::List(element), b'[') if !sink.takes_whole(at) => self.list(element, sink, at, deeper(depth)?)?,
            (Type::Map { key, value }, b'{') if !sink.takes_whole(at) => {
                self.map([key, value], sink, at, deeper(depth)?)?
            }
            _ => self.other_value(present, sink, at, depth)?,
        }
        Ok(())
    }
}
