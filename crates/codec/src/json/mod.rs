//! Ordinary JSON, read by a schema. Unions are not wrapped in a branch name.

mod any;
mod calendar;
mod canal;
mod coerce;
mod constraints;
mod debezium;
mod inferred;
mod keys;
mod lockstep;
mod members;
mod number;
mod select;
mod short_cuts;
mod tokens;
mod union;

pub(crate) use any::AnyJson;
pub use any::{json_documents, json_items};
use base64::Engine;
pub use canal::{Change, canal_changes};
pub(crate) use constraints::Validator;
pub use debezium::{debezium_changes, embedded_schema};
use frazil_schema::{Enum, Field, JsonDialect, RecordId, TextForm, Type};
pub use inferred::{Sightings, is_json_object, schema_of_columns};
pub(crate) use keys::JsonSchema;
pub(crate) use lockstep::Steps;
pub(crate) use number::Number;
pub use select::select_json;

use self::any::AnyValue;
use self::keys::RecordKeys;
use self::tokens::Tokens;
use crate::connect::{scaled_text, whole_text};
use crate::fault::{Decoded, FaultKind, deeper, excerpt};
use crate::leaf::{Leaf, not_a_symbol, timestamp_from_text};
use crate::long_way::takes_short_cuts;
use crate::scalar::{Text, UNSIGNED, Unscaled, in_range, narrow, parse_uuid};
use crate::scratch::Scratch;
use crate::sink::{Readable, Sink};

/// How Pulsar's Python client begins an object. It alone writes bytes as text and not as base64.
const PYTHON_OPENING: &[u8] = b"{\n \"";
/// Java describes a value of any type as a record of this name, without fields.
const JAVA_OBJECT: &str = "java.lang.Object";

pub(crate) struct JsonMessage<'a> {
    pub schema: &'a JsonSchema,
    pub bytes: &'a [u8],
    pub scratch: &'a mut Scratch,
}

impl Readable for JsonMessage<'_> {
    #[inline]
    fn read_into<S: Sink>(self, sink: &mut S, at: S::Place) -> Decoded {
        let mut reader = Reader {
            bytes_are_text: self.schema.dialect == JsonDialect::Pulsar && self.bytes.starts_with(PYTHON_OPENING),
            trial_budget: union::trial_budget(self.bytes.len()),
            ..Reader::new(self.schema, Tokens::new(self.bytes), self.scratch)
        };
        match &self.schema.inferred {
            Some(root) => reader.inferred_root(root, sink, at)?,
            None => reader.value(&self.schema.schema.root, sink, at, 0)?,
        }
        reader.tokens.end()
    }
}

struct Reader<'a> {
    schema: &'a JsonSchema,
    tokens: Tokens<'a>,
    scratch: &'a mut Scratch,
    bytes_are_text: bool,
    is_lenient: bool,
    /// How many more bytes may be read on trial, to choose among a union's branches.
    trial_budget: usize,
    in_trial: bool,
}

struct Nested<'r, 'a>(&'r mut Reader<'a>, &'a Type, usize);

impl Readable for Nested<'_, '_> {
    fn read_into<S: Sink>(self, sink: &mut S, at: S::Place) -> Decoded {
        self.0.other_value(self.1, sink, at, self.2)
    }
}

impl<'a> Reader<'a> {
    /// It has no budget for trials yet.
    #[inline]
    fn new(schema: &'a JsonSchema, tokens: Tokens<'a>, scratch: &'a mut Scratch) -> Self {
        let is_lenient = schema.dialect == JsonDialect::Lenient;
        Self { schema, tokens, scratch, bytes_are_text: false, is_lenient, trial_budget: 0, in_trial: false }
    }

    fn other_value<S: Sink>(&mut self, ty: &'a Type, sink: &mut S, at: S::Place, depth: usize) -> Decoded {
        if self.is_lenient && self.coerce(ty, sink, at, depth)? {
            return Ok(());
        }
        let (tokens, unescaped) = (&mut self.tokens, &mut self.scratch.text);
        tokens.peek();
        match ty {
            Type::Null if tokens.eat_word(b"null") => sink.null(at)?,
            Type::Null => return Err(tokens.wrong_type("null")),
            Type::Boolean if tokens.eat_word(b"true") => sink.boolean(at, true),
            Type::Boolean if tokens.eat_word(b"false") => sink.boolean(at, false),
            Type::Boolean => return Err(tokens.wrong_type("a boolean")),
            Type::Int => sink.integer(at, narrow::<i32>(self.integer()?)?.into()),
            Type::Byte | Type::Short | Type::Long => sink.integer(at, in_range(ty, self.integer()?)?),
            Type::UnsignedLong => {
                sink.decimal(at, Unscaled::Narrow(self.decimal_number()?.to_decimal(&UNSIGNED)?.to_u64()?.into()), 0)
            }
            Type::Float => match not_finite(tokens) {
                Some(value) => sink.float(at, value as f32),
                None => sink.float(at, tokens.number("a number")?.to_float("float")?),
            },
            Type::Double => match not_finite(tokens) {
                Some(value) => sink.double(at, value),
                None => sink.double(at, tokens.number("a number")?.to_double()?),
            },
            Type::String(TextForm::Number) if tokens.at_number() => {
                sink.text(at, Text::ascii(tokens.number("a number")?.text))
            }
            Type::String(TextForm::Instant | TextForm::ScaledDecimal | TextForm::Rounded { .. }) => {
                return self.connect_value(ty, sink, at);
            }
            Type::String(_) => sink.text(at, tokens.string(unescaped)?),
            Type::Bytes => sink.bytes(at, self.bytes()?),
            Type::Fixed { .. } => Leaf::bytes(ty, self.bytes()?.into())?.read_into(sink, at)?,
            Type::Uuid { .. } => sink.uuid(at, parse_uuid(tokens.string(unescaped)?.bytes())?),
            Type::Decimal(_) if self.schema.dialect == JsonDialect::Connect && tokens.peek() == b'"' => {
                return self.connect_value(ty, sink, at);
            }
            Type::Decimal(decimal) => sink.decimal(at, self.decimal_number()?.to_decimal(decimal)?, decimal.scale),
            Type::Date => sink.date(at, calendar::date(tokens, unescaped)?)?,
            Type::Time(unit) => sink.time(at, calendar::time(tokens, unescaped, *unit)?)?,
            Type::Timestamp { unit, zoned } => {
                sink.timestamp(at, calendar::timestamp(tokens, unescaped, *unit, *zoned)?, *zoned)?
            }
            Type::Enum(declared) => sink.text(at, self.symbol(declared)?),
            Type::Union(branches) => return self.union(branches, sink, at, depth),
            Type::Record(_) | Type::List(_) | Type::Map { .. } if sink.takes_whole(at) => {
                return sink.whole(at, Nested(self, ty, depth));
            }
            Type::Record(id) if S::KEEPS_OBJECTS_AS_SENT && self.schema.schema.record(*id).name == JAVA_OBJECT => {
                return sink.whole(at, AnyValue { tokens, unescaped, depth });
            }
            Type::Record(id) => return self.record(*id, sink, at, depth),
            Type::List(element) => return self.list(element, sink, at, deeper(depth)?),
            Type::Map { key, value } => return self.map([key, value], sink, at, deeper(depth)?),
            Type::AnyObject if tokens.peek() != b'{' => return Err(tokens.wrong_type("an object")),
            Type::Any | Type::AnyObject => return sink.whole(at, AnyValue { tokens, unescaped, depth }),
        }
        Ok(())
    }

    /// Apart, so that it takes no room on the stack at each level of nesting.
    #[inline(never)]
    fn connect_value<S: Sink>(&mut self, ty: &Type, sink: &mut S, at: S::Place) -> Decoded {
        let (tokens, unescaped) = (&mut self.tokens, &mut self.scratch.text);
        match ty {
            Type::Decimal(decimal) => sink.decimal(at, Unscaled::from_bytes(self.bytes()?, decimal)?, decimal.scale),
            Type::String(TextForm::ScaledDecimal) => {
                sink.text(at, debezium::scaled_decimal(tokens.take(unescaped, 0)?)?.as_str().into())
            }
            Type::String(TextForm::Rounded { zeros }) => {
                let text = match tokens.peek() {
                    b'"' => scaled_text(-i64::from(*zeros), self.bytes()?)?,
                    _ => whole_text(tokens.number("a decimal number")?)?,
                };
                sink.text(at, text.as_str().into())
            }
            _ => sink.timestamp(at, timestamp_from_text(tokens.string(unescaped)?.as_str(), true)?, true)?,
        }
        Ok(())
    }

    #[inline(always)]
    fn integer(&mut self) -> Decoded<i64> {
        self.tokens.number("an integer")?.to_i64()
    }

    /// Senders quote decimals to keep them from being read as floats.
    #[inline]
    fn decimal_number(&mut self) -> Decoded<Number<'_>> {
        if self.tokens.peek() != b'"' {
            return self.tokens.number("a decimal number");
        }
        let text = self.tokens.string(&mut self.scratch.text)?.bytes();
        Number::whole(text)
            .ok_or_else(|| FaultKind::InvalidValue.because(format_args!("{} is not a decimal number", excerpt(text))))
    }

    fn bytes(&mut self) -> Decoded<&[u8]> {
        let text = self.tokens.string(&mut self.scratch.text)?.bytes();
        if self.bytes_are_text {
            return Ok(text);
        }
        self.scratch.bytes.clear();
        (base64::engine::general_purpose::STANDARD.decode_vec(text, &mut self.scratch.bytes))
            .map_err(|_| FaultKind::InvalidValue.because(format_args!("{} is not base64", excerpt(text))))?;
        Ok(&self.scratch.bytes)
    }

    /// Python writes an enum's value, which the schema does not record. So the number is kept, not guessed at.
    #[inline]
    fn symbol(&mut self, declared: &'a Enum) -> Decoded<Text<'_>> {
        if self.tokens.at_number() && (self.schema.dialect == JsonDialect::Pulsar || !declared.values.is_empty()) {
            let number = self.tokens.number("a symbol")?;
            return Ok(declared.symbol_for_value(number.to_i64()?).map_or(Text::ascii(number.text), Text::from));
        }
        let text = self.tokens.string(&mut self.scratch.text)?;
        if !declared.has_symbol(text.bytes()) {
            return Err(not_a_symbol(declared, text.as_str()));
        }
        Ok(text)
    }

    #[inline(never)]
    fn record<S: Sink>(&mut self, id: RecordId, sink: &mut S, at: S::Place, depth: usize) -> Decoded {
        let depth = deeper(depth)?;
        let (record, keys) = (self.schema.schema.record(id), self.schema.keys(id));
        let fields = &record.fields;
        if record.is_tuple {
            return self.tuple(fields, sink, at, depth);
        }
        let (mut in_order, mut more) = (0, self.tokens.open(b'{')?);
        sink.begin_record(at);
        if more && takes_short_cuts() {
            (in_order, more) = self.fields_in_order(fields, &keys.written, sink, at, depth)?;
        }
        if more || in_order < fields.len() {
            self.rest_of_record(id, in_order, more, sink, at, depth)?;
        }
        sink.end_record(at)
    }

    /// Goes on after the record's first `done` fields, with keys in any order.
    #[inline(never)]
    fn rest_of_record<S: Sink>(
        &mut self,
        id: RecordId,
        done: usize,
        mut more: bool,
        sink: &mut S,
        at: S::Place,
        depth: usize,
    ) -> Decoded {
        let (fields, keys) = (&self.schema.schema.record(id).fields, self.schema.keys(id));
        let seen = self.scratch.open_record_after(fields.len(), done);
        let (mut expected, mut missing) = (done, fields.len() - done);
        while more {
            self.tokens.peek();
            let at_key = self.tokens;
            if let Some(index) = self.field_index(keys, expected)? {
                let field = &fields[index];
                if !self.scratch.mark(seen, index) {
                    return Err(FaultKind::Duplicate.because("the key is given twice").in_field(&field.name));
                }
                (expected, missing) = (index + 1, missing - 1);
                let place = sink.field(at, index, &field.name);
                self.field(&field.ty, sink, place, depth).map_err(|fault| fault.in_field(&field.name))?;
            } else if S::KEEPS_OBJECTS_AS_SENT {
                let place = sink.field(at, fields.len(), { at_key }.key(&mut self.scratch.text)?.as_str());
                AnyValue { tokens: &mut self.tokens, unescaped: &mut self.scratch.text, depth }
                    .read_into(sink, place)?;
            } else {
                let key = at_key.until(self.tokens);
                self.tokens.skip(&mut self.scratch.text, depth)?;
                if self.in_trial {
                    self.scratch.unknown_fields += 1;
                } else {
                    self.scratch.count_unknown_key(key);
                }
            }
            more = self.tokens.more(b'{')?;
        }
        if missing > 0 {
            for (index, field) in fields.iter().enumerate() {
                if !(self.scratch.has(seen, index) || S::KEEPS_OBJECTS_AS_SENT && field.ty.is_nullable()) {
                    let place = sink.field(at, index, &field.name);
                    self.absent(field, sink, place, depth).map_err(|fault| fault.in_field(&field.name))?;
                }
            }
        }
        self.scratch.close_record(seen);
        Ok(())
    }

    /// Reads a key. Senders mostly keep to one order, so the `expected` field is tried first.
    #[inline(always)]
    fn field_index(&mut self, keys: &RecordKeys, expected: usize) -> Decoded<Option<usize>> {
        Ok(match keys.written.get(expected) {
            Some(written) if self.tokens.eat_key(written) => Some(expected),
            _ => keys.indexes.get(self.tokens.key(&mut self.scratch.text)?.bytes()).copied(),
        })
    }

    #[inline(always)]
    fn field<S: Sink>(&mut self, ty: &'a Type, sink: &mut S, at: S::Place, depth: usize) -> Decoded {
        if sink.skips(at) { self.tokens.pass() } else { self.value(ty, sink, at, depth) }
    }

    #[inline(never)]
    fn tuple<S: Sink>(&mut self, members: &'a [Field], sink: &mut S, at: S::Place, depth: usize) -> Decoded {
        let wrong_length = |found: &dyn std::fmt::Display| {
            FaultKind::WrongType.because(format_args!("expected {} items, found {found}", members.len()))
        };
        let mut more = self.tokens.open(b'[')?;
        sink.begin_record(at);
        for (index, member) in members.iter().enumerate() {
            if !more {
                return Err(wrong_length(&index));
            }
            let place = sink.field(at, index, &member.name);
            self.field(&member.ty, sink, place, depth).map_err(|fault| fault.in_field(&member.name))?;
            more = self.tokens.more(b'[')?;
        }
        if more { Err(wrong_length(&"more")) } else { sink.end_record(at) }
    }

    /// Java leaves out nulls, so a nullable field that is missing is null whatever its default.
    fn absent<S: Sink>(&mut self, field: &'a Field, sink: &mut S, at: S::Place, depth: usize) -> Decoded {
        let missing = || FaultKind::MissingField.because("the field is missing, and has no default that can stand in");
        match (&field.ty, &field.default) {
            _ if sink.skips(at) => Ok(()),
            (ty, default) if ty.is_nullable() && !(self.is_lenient && default.is_some()) => sink.null(at),
            // The default of these is written in an encoding of its own, and would be misread here.
            (Type::Bytes | Type::Fixed { .. } | Type::Decimal(_), _) if !self.is_lenient => Err(missing()),
            (_, None) => Err(missing()),
            (ty, Some(default)) => {
                let message = std::mem::replace(&mut self.tokens, Tokens::new(default.as_bytes()));
                let outcome = self.other_value(ty, sink, at, depth);
                self.tokens = message;
                outcome.map_err(|_| missing())
            }
        }
    }

    #[inline(never)]
    fn list<S: Sink>(&mut self, element: &'a Type, sink: &mut S, at: S::Place, depth: usize) -> Decoded {
        let java_map = if self.tokens.peek() == b'{' { self.pair_fields(element) } else { None };
        let bracket = if java_map.is_some() { b'{' } else { b'[' };
        let (mut more, mut index) = (self.tokens.open(bracket)?, 0);
        let mut list = sink.begin_list(at);
        while more {
            let place = sink.item(&mut list)?;
            match java_map {
                Some(fields) => self.pair(fields, sink, place, depth),
                None => self.value(element, sink, place, depth),
            }
            .map_err(|fault| fault.in_item(index))?;
            (more, index) = (self.tokens.more(bracket)?, index + 1);
        }
        sink.end_list(list);
        Ok(())
    }

    /// Java describes a map whose keys are not strings as a list of pairs, and then writes it as an object.
    fn pair_fields(&self, element: &Type) -> Option<[&'a Field; 2]> {
        let Type::Record(id) = element else { return None };
        match &self.schema.schema.record(*id).fields[..] {
            [key, value] if key.name == "key" && value.name == "value" => Some([key, value]),
            _ => None,
        }
    }

    fn pair<S: Sink>(&mut self, [key, value]: [&'a Field; 2], sink: &mut S, at: S::Place, depth: usize) -> Decoded {
        if sink.takes_whole(at) {
            return Err(self.tokens.wrong_type("an array"));
        }
        sink.begin_record(at);
        let place = sink.field(at, 0, &key.name);
        if !sink.skips(place) && matches!(key.ty, Type::Boolean | Type::Int | Type::Long | Type::Float | Type::Double) {
            let quoted = self.tokens.eat(b'"');
            self.other_value(&key.ty, sink, place, depth)?;
            if !(quoted && self.tokens.eat_word(b"\"")) {
                return Err(FaultKind::WrongType.because("the key is not of the map's key type"));
            }
        } else {
            self.field(&key.ty, sink, place, depth)?;
        }
        self.tokens.colon()?;
        let place = sink.field(at, 1, &value.name);
        self.field(&value.ty, sink, place, depth)?;
        sink.end_record(at)
    }

    #[inline(never)]
    fn map<S: Sink>(&mut self, [key, value]: [&'a Type; 2], sink: &mut S, at: S::Place, depth: usize) -> Decoded {
        let (mut more, mut index) = (self.tokens.open(b'{')?, 0);
        let mut map = sink.begin_map(at);
        while more {
            let mut entry = || {
                let place = sink.key(&mut map)?;
                match (key, self.tokens.key(&mut self.scratch.text)?) {
                    (Type::String(_), text) => sink.text(place, text),
                    (_, text) => Leaf::parse(key, text.as_str())?.read_into(sink, place)?,
                }
                let place = sink.value(&map);
                self.value(value, sink, place, depth)
            };
            entry().map_err(|fault| fault.in_item(index))?;
            (more, index) = (self.tokens.more(b'{')?, index + 1);
        }
        sink.end_map(map)
    }
}

/// Java quotes these words, and Python does not.
#[inline]
fn not_finite(tokens: &mut Tokens) -> Option<f64> {
    if tokens.peek().is_ascii_digit() {
        return None;
    }
    let spellings = [("\"NaN\"", f64::NAN), ("\"Infinity\"", f64::INFINITY), ("\"-Infinity\"", f64::NEG_INFINITY)];
    let mut eat = |word: &str| tokens.eat_word(word.as_bytes());
    spellings.into_iter().find(|(quoted, _)| eat(quoted) || eat(quoted.trim_matches('"'))).map(|(_, value)| value)
}
