//! Whether a generic value is of a type, and what it is then. Nothing is changed to make it fit, except that a
//! program's times are cut to their type's unit, as Java cuts them.

use std::borrow::Cow;
use std::cell::Cell;
use std::collections::HashSet;

use frazil_schema::{Field, RecordId, Schema, TextForm, TimeUnit, Type, Value, suggestion};

use super::default_value;
use crate::fault::{Decoded, Fault, FaultKind, excerpt};
use crate::leaf::{Leaf, not_finite};
use crate::scalar::{Moment, NANOS_PER_SECOND, Unscaled, in_range, nanos_of_day, narrow, time_of_day};

/// Where a value comes from, which decides what a string in it can stand for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Program,
    /// JSON or CSV: bytes are base64, and a union's member may be named by an object around it.
    Text,
    /// A default in an Avro schema: bytes and decimals are strings with one character for each byte.
    AvroDefault,
}

pub(crate) struct Fit<'s> {
    pub schema: &'s Schema,
    pub origin: Origin,
    /// Whether the encoding can hold an enum's number that has no symbol.
    pub takes_enum_numbers: bool,
    /// Whether the encoding holds times finer than their type's unit.
    pub keeps_every_digit: bool,
    /// How many values have been tried against members of unions.
    pub(super) trials: Cell<usize>,
}

impl<'s> Fit<'s> {
    pub fn new(schema: &'s Schema, origin: Origin) -> Self {
        Self { schema, origin, takes_enum_numbers: false, keeps_every_digit: false, trials: Cell::new(0) }
    }

    pub fn leaf<'v>(&self, ty: &Type, value: &'v Value) -> Decoded<Leaf<'v>> {
        let is_number = matches!(ty, Type::Byte | Type::Short | Type::Int | Type::Long | Type::UnsignedLong)
            || matches!(ty, Type::Float | Type::Double | Type::Decimal(_) | Type::String(TextForm::Number))
            || matches!(ty, Type::String(TextForm::ScaledDecimal | TextForm::Rounded { .. }));
        let from_number = |text: &str| match Leaf::parse(ty, text)? {
            Leaf::Text(_) => Ok(Leaf::Text(text.to_owned().into())),
            Leaf::Integer(value) => Ok(Leaf::Integer(value)),
            Leaf::Unsigned(value) => Ok(Leaf::Unsigned(value)),
            Leaf::Float(value) => Ok(Leaf::Float(value)),
            Leaf::Double(value) => Ok(Leaf::Double(value)),
            Leaf::Decimal(value, scale) => Ok(Leaf::Decimal(value, scale)),
            _ => Err(self.mismatch(ty, value)),
        };
        let leaf = match (ty, value) {
            (Type::Null, Value::Null) => Leaf::Null,
            (Type::Boolean, Value::Boolean(value)) => Leaf::Boolean(*value),
            (Type::Byte | Type::Short | Type::Int | Type::Long, Value::Integer(value)) => {
                Leaf::Integer(in_range(ty, *value)?)
            }
            (Type::UnsignedLong, Value::Unsigned(value)) => Leaf::Unsigned(*value),
            (Type::Float, Value::Float(value)) => Leaf::Float(*value),
            (Type::Double, Value::Float(value)) => Leaf::Double((*value).into()),
            (Type::Double, Value::Double(value)) => Leaf::Double(*value),
            (Type::String(TextForm::Instant | TextForm::ScaledDecimal), Value::String(text)) => Leaf::parse(ty, text)?,
            (Type::String(_), Value::String(text)) => Leaf::Text(text.into()),
            (Type::String(_), Value::Uuid(uuid)) => Leaf::Text(uuid.to_string().into()),
            (_, Value::Integer(value)) if is_number => from_number(itoa::Buffer::new().format(*value))?,
            (_, Value::Unsigned(value)) if is_number => from_number(itoa::Buffer::new().format(*value))?,
            (_, Value::Float(value)) if is_number => from_number(&Leaf::Float(*value).text()?)?,
            (_, Value::Double(value)) if is_number => from_number(&Leaf::Double(*value).text()?)?,
            (_, Value::Decimal(text)) if is_number => from_number(text)?,
            (_, Value::String(text)) => self.spelled(ty, text).ok_or_else(|| self.mismatch(ty, value))??,
            (Type::Enum(_), Value::Integer(number)) if self.takes_enum_numbers => Leaf::Integer(*number),
            (Type::Bytes | Type::Fixed { .. }, Value::Bytes(bytes)) => Leaf::bytes(ty, bytes.into())?,
            // Serde gives a Vec<u8> item by item.
            (Type::Bytes | Type::Fixed { .. }, Value::List(items)) if self.origin == Origin::Program => {
                let bytes: Option<_> = items.iter().map(|item| u8::try_from(item.as_i64()?).ok()).collect();
                Leaf::bytes(ty, Cow::Owned(bytes.ok_or_else(|| self.mismatch(ty, value))?))?
            }
            (Type::Uuid { .. }, Value::Uuid(uuid)) => Leaf::Uuid(uuid.into_bytes()),
            (Type::Date, Value::Date(date)) => Leaf::Date(date.to_epoch_days()),
            (Type::Date, Value::Integer(days)) => Leaf::Date(narrow(*days)?),
            (Type::Time(_), Value::Time(time)) => Leaf::Time(time_of_day(nanos_of_day(*time), TimeUnit::Nanos)?),
            (Type::Time(unit), Value::Integer(count)) => Leaf::Time(time_of_day(*count, *unit)?),
            (Type::Timestamp { zoned: true, .. } | Type::String(TextForm::Instant), Value::Timestamp(instant)) => {
                Leaf::Timestamp(Moment::from_calendar(instant.naive_utc()), true)
            }
            (Type::Timestamp { zoned: false, .. }, Value::LocalTimestamp(reading)) => {
                Leaf::Timestamp(Moment::from_calendar(*reading), false)
            }
            (Type::Timestamp { unit, zoned }, Value::Integer(count)) => {
                Leaf::Timestamp(Moment::from_count(*count, *unit), *zoned)
            }
            _ => return Err(self.mismatch(ty, value)),
        };
        self.check_digits(ty, &leaf).map(|()| leaf)
    }

    /// A value of a type that neither JSON nor serde has, given as a string. None if no string can be one.
    fn spelled<'v>(&self, ty: &Type, text: &'v str) -> Option<Decoded<Leaf<'v>>> {
        let bytewise = || text.chars().map(|letter| u8::try_from(letter).ok()).collect::<Option<Vec<u8>>>();
        Some(match (ty, self.origin) {
            (Type::Bytes | Type::Fixed { .. }, Origin::AvroDefault) => Leaf::bytes(ty, bytewise()?.into()),
            (Type::Uuid { binary: true }, Origin::AvroDefault) => Ok(Leaf::Uuid(bytewise()?.try_into().ok()?)),
            (Type::Decimal(decimal), Origin::AvroDefault) => {
                Unscaled::from_bytes(&bytewise()?, decimal).map(|value| Leaf::Decimal(value, decimal.scale))
            }
            (Type::Float | Type::Double, _) if not_finite(text).is_some() => Leaf::parse(ty, text),
            (Type::Bytes | Type::Fixed { .. }, Origin::Text)
            | (Type::Enum(_) | Type::Uuid { .. } | Type::Decimal(_), _)
            | (Type::Date | Type::Time(_) | Type::Timestamp { .. }, _) => Leaf::parse(ty, text),
            _ => return None,
        })
    }

    fn check_digits(&self, ty: &Type, leaf: &Leaf) -> Decoded {
        let (nanos, unit) = match (leaf, ty) {
            (Leaf::Time(nanos), Type::Time(unit)) => (nanos % NANOS_PER_SECOND, unit),
            (Leaf::Timestamp(moment, _), Type::Timestamp { unit, .. }) => (moment.nanos.into(), unit),
            _ => return Ok(()),
        };
        if nanos >= NANOS_PER_SECOND {
            return Err(FaultKind::InvalidValue.because("a leap second cannot be stored"));
        }
        if self.origin == Origin::Text && !self.keeps_every_digit && nanos % unit.nanos() != 0 {
            let unit = if *unit == TimeUnit::Millis { "milliseconds" } else { "microseconds" };
            return Err(FaultKind::InvalidValue.because(format_args!("the time is finer than the {unit} of its type")));
        }
        Ok(())
    }

    #[inline]
    pub fn items<'v>(&self, ty: &Type, value: &'v Value) -> Decoded<&'v [Value]> {
        if let Value::List(items) = value { Ok(items) } else { Err(self.mismatch(ty, value)) }
    }

    /// Visits a map's entries, each with its key as text, which is how all encodings but Protobuf hold it.
    pub fn each_entry(&self, ty: &Type, value: &Value, mut visit: impl FnMut(&str, &Value) -> Decoded) -> Decoded {
        const COMPARED_IN_PAIRS: usize = 8;
        let entries = match value {
            Value::Map(entries) => entries,
            Value::Record(record) => {
                return record.iter().try_for_each(|(key, value)| visit(key, value).map_err(|why| why.in_field(key)));
            }
            _ => return Err(self.mismatch(ty, value)),
        };
        let mut seen = HashSet::new();
        for (index, (key, value)) in entries.iter().enumerate() {
            let text = match key {
                Value::String(text) => Cow::from(text),
                Value::Boolean(_) | Value::Integer(_) | Value::Unsigned(_) | Value::Uuid(_) => {
                    untyped_leaf(key).text()?
                }
                _ => return Err(self.mismatch(&Type::TEXT, key).in_item(index)),
            };
            let is_repeated = match entries.len() {
                // Free-form JSON is stored as it was written, whatever its keys.
                _ if !matches!(ty, Type::Map { .. }) => false,
                ..=COMPARED_IN_PAIRS => entries[..index].iter().any(|(earlier, _)| earlier == key),
                _ => !seen.insert(text.clone()),
            };
            if is_repeated {
                return Err(FaultKind::Duplicate
                    .because(format_args!("the map has the key {} twice", excerpt(text.as_bytes()))));
            }
            visit(&text, value).map_err(|fault| fault.in_field(&text))?;
        }
        Ok(())
    }

    /// Visits a record's fields in their order. One that is not given has its default, or else is null if it may be.
    #[inline]
    pub fn each_field(
        &self,
        id: RecordId,
        value: &Value,
        depth: usize,
        mut visit: impl FnMut(&'s Field, &Value) -> Decoded,
    ) -> Decoded {
        self.each_given(id, value, |_, field, given| match given {
            Some(value) => visit(field, value),
            None => match default_value(self.schema, field, depth) {
                Some(default) => visit(field, &default),
                None if field.ty.is_nullable() => visit(field, &Value::Null),
                None => Err(FaultKind::MissingField.because("the field is missing, and has no default")),
            },
        })
    }

    #[inline]
    pub fn each_given<'v>(
        &self,
        id: RecordId,
        value: &'v Value,
        mut visit: impl FnMut(usize, &'s Field, Option<&'v Value>) -> Decoded,
    ) -> Decoded {
        let record = self.schema.record(id);
        let fields = &record.fields;
        let mut visit =
            |index: usize, given| visit(index, &fields[index], given).map_err(|why| why.in_field(&fields[index].name));
        let in_order = match value {
            Value::Record(given) => {
                let (names, values) = given.parts();
                names.iter().eq(fields.iter().map(|field| &field.name)).then_some(values)
            }
            Value::List(items) if record.is_tuple && items.len() == fields.len() => Some(items.as_slice()),
            _ => None,
        };
        match in_order {
            Some(values) => values.iter().enumerate().try_for_each(|(index, value)| visit(index, Some(value))),
            None => {
                self.put_in_order(id, value)?.into_iter().enumerate().try_for_each(|(index, given)| visit(index, given))
            }
        }
    }

    pub(super) fn put_in_order<'v>(&self, id: RecordId, value: &'v Value) -> Decoded<Vec<Option<&'v Value>>> {
        let fields = &self.schema.record(id).fields;
        let (mut ordered, mut expected) = (vec![None; fields.len()], 0);
        let mut put = |name: &str, value| {
            let Some(index) = (expected..fields.len()).chain(0..expected).find(|index| fields[*index].name == name)
            else {
                let hint = suggestion(name, fields.iter().map(|field| field.name.as_str()));
                return Err(FaultKind::WrongType
                    .because(format_args!("the schema has no such field{hint}"))
                    .in_field(name));
            };
            expected = index + 1;
            match ordered[index].replace(value) {
                Some(_) => Err(FaultKind::Duplicate.because("the field is given twice").in_field(name)),
                None => Ok(()),
            }
        };
        match value {
            Value::Record(record) => record.iter().try_for_each(|(name, value)| put(name, value))?,
            Value::Map(entries) => entries.iter().try_for_each(|(key, value)| {
                put(key.as_str().ok_or_else(|| self.mismatch(&Type::TEXT, key))?, value)
            })?,
            _ => return Err(self.mismatch(&Type::Record(id), value)),
        }
        Ok(ordered)
    }

    #[cold]
    pub fn mismatch(&self, ty: &Type, value: &Value) -> Fault {
        FaultKind::WrongType.because(format_args!("expected {}, found {}", self.describe(ty), describe(value)))
    }

    fn describe(&self, ty: &Type) -> String {
        let words = match ty {
            Type::Null => "null",
            Type::Boolean => "true or false",
            Type::Byte | Type::Short | Type::Int | Type::Long | Type::UnsignedLong => "an integer",
            Type::Float | Type::Double | Type::Decimal(_) => "a number",
            Type::String(_) => "a string",
            Type::Bytes | Type::Fixed { .. } if self.origin == Origin::Text => "bytes in base64",
            Type::Bytes | Type::Fixed { .. } => "bytes",
            Type::Uuid { .. } => "a UUID",
            Type::Date => "a date",
            Type::Time(_) => "a time of day",
            Type::Timestamp { zoned: true, .. } => "a timestamp with a zone",
            Type::Timestamp { zoned: false, .. } => "a timestamp without a zone",
            Type::Enum(_) => "one of the enum's symbols",
            Type::List(_) => "a list",
            Type::Record(id) if self.schema.record(*id).is_tuple => {
                return format!("a list of {} items", self.schema.record(*id).fields.len());
            }
            Type::Record(_) | Type::Map { .. } | Type::AnyObject | Type::Any => "an object",
            Type::Union(members) => {
                let mut words: Vec<_> = members.iter().map(|member| self.describe(member)).collect();
                words.dedup();
                return words.join(" or ");
            }
        };
        words.to_owned()
    }
}

fn describe(value: &Value) -> String {
    match value {
        Value::Null => "null".to_owned(),
        Value::String(text) => format!("the string {}", excerpt(text.as_bytes())),
        Value::Bytes(_) => "bytes".to_owned(),
        Value::List(items) => format!("a list of {}", items.len()),
        Value::Map(_) | Value::Record(_) => "an object".to_owned(),
        Value::Variant(_, name, _) => format!("the variant {name}"),
        Value::Branch(index, _) => format!("member {index} of a union"),
        scalar => {
            untyped_leaf(scalar).text().map_or_else(|_| "a date".to_owned(), |text| text.chars().take(48).collect())
        }
    }
}

/// A value as it is, where no type says what it should be. A decimal is its text, and what is not a scalar is null.
pub(super) fn untyped_leaf(value: &Value) -> Leaf<'_> {
    match value {
        Value::Boolean(value) => Leaf::Boolean(*value),
        Value::Integer(value) => Leaf::Integer(*value),
        Value::Unsigned(value) => Leaf::Unsigned(*value),
        Value::Float(value) => Leaf::Float(*value),
        Value::Double(value) => Leaf::Double(*value),
        Value::Decimal(text) | Value::String(text) => Leaf::Text(text.into()),
        Value::Bytes(bytes) => Leaf::Bytes(bytes.into()),
        Value::Uuid(uuid) => Leaf::Uuid(uuid.into_bytes()),
        Value::Date(date) => Leaf::Date(date.to_epoch_days()),
        Value::Time(time) => Leaf::Time(nanos_of_day(*time)),
        Value::Timestamp(instant) => Leaf::Timestamp(Moment::from_calendar(instant.naive_utc()), true),
        Value::LocalTimestamp(reading) => Leaf::Timestamp(Moment::from_calendar(*reading), false),
        _ => Leaf::Null,
    }
}
