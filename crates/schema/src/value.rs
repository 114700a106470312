//! Values of any type, for code that learns its schemas as it runs.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, Utc};
use uuid::Uuid;

/// A value of any schema's type.
#[derive(Debug, Clone, PartialEq, Default)]
#[non_exhaustive]
pub enum Value {
    /// No value.
    #[default]
    Null,
    /// True or false.
    Boolean(bool),
    /// A signed integer of any width. Also an enum's number that has no symbol, and the count of a date or time that
    /// lies beyond the calendar.
    Integer(i64),
    /// Protobuf's `uint64` and `fixed64`.
    Unsigned(u64),
    /// A 32-bit floating-point number.
    Float(f32),
    /// A 64-bit floating-point number.
    Double(f64),
    /// An exact number as text, such as `12.30`.
    Decimal(String),
    /// Text, or an enum's symbol.
    String(String),
    /// Bytes, also of a fixed length.
    Bytes(Vec<u8>),
    /// A UUID.
    Uuid(Uuid),
    /// A day of the calendar.
    Date(NaiveDate),
    /// A time of day.
    Time(NaiveTime),
    /// An instant.
    Timestamp(DateTime<Utc>),
    /// A date and a time of day, in no zone.
    LocalTimestamp(NaiveDateTime),
    /// A list, or a tuple.
    List(Vec<Value>),
    /// A map's entries, in the order of the message.
    Map(Vec<(Value, Value)>),
    /// A record. A key/value pair is one with the fields `key` and `value`.
    Record(GenericRecord),
    /// A value of a union that has several members besides null, and which of those it is, counted from zero.
    Branch(usize, Box<Value>),
    /// A Rust enum's variant on its way to a writer: its place, its name and its data.
    #[doc(hidden)]
    Variant(u32, &'static str, Box<Value>),
}

impl Value {
    /// A record's field, or the value under a map's key.
    pub fn get(&self, name: &str) -> Option<&Value> {
        match self.inside_union() {
            Value::Record(record) => record.get(name),
            Value::Map(entries) => entries.iter().find(|(key, _)| key.as_str() == Some(name)).map(|(_, value)| value),
            _ => None,
        }
    }

    /// The text, if this is a string.
    pub fn as_str(&self) -> Option<&str> {
        match self.inside_union() {
            Value::String(text) => Some(text),
            _ => None,
        }
    }

    /// The number, if this is an integer that fits.
    pub fn as_i64(&self) -> Option<i64> {
        match self.inside_union() {
            Value::Integer(number) => Some(*number),
            Value::Unsigned(number) => i64::try_from(*number).ok(),
            _ => None,
        }
    }

    /// Whether this is [`Value::Null`].
    pub fn is_null(&self) -> bool {
        matches!(self, Value::Null)
    }

    fn inside_union(&self) -> &Value {
        match self {
            Value::Branch(_, value) => value,
            value => value,
        }
    }
}

macro_rules! value_from {
    ($($variant:ident: $($source:ty),+;)+) => {$($(
        impl From<$source> for Value {
            fn from(value: $source) -> Self {
                Value::$variant(value.into())
            }
        }
    )+)+};
}

value_from! {
    Boolean: bool;
    Integer: i8, i16, i32, i64, u16, u32;
    Unsigned: u64;
    Float: f32;
    Double: f64;
    String: String, &str;
    Bytes: Vec<u8>, &[u8];
    Uuid: Uuid;
    Date: NaiveDate;
    Time: NaiveTime;
    Timestamp: DateTime<Utc>;
    LocalTimestamp: NaiveDateTime;
    List: Vec<Value>;
    Record: GenericRecord;
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Value::Null, Into::into)
    }
}

pub type FieldName = Cow<'static, str>;

/// Named values. Two are equal if they have the same fields, in any order.
#[derive(Clone)]
pub struct GenericRecord {
    /// Shared by all records that one schema gives. There is one for each value.
    names: Arc<[FieldName]>,
    values: Vec<Value>,
}

impl GenericRecord {
    /// Starts a record. It is checked against a schema when it is sent.
    pub fn builder() -> RecordBuilder {
        RecordBuilder::default()
    }

    /// The value of a field.
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.iter().find(|(known, _)| *known == name).map(|(_, value)| value)
    }

    /// The fields and their values.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &Value)> {
        self.names.iter().map(AsRef::as_ref).zip(&self.values)
    }

    #[doc(hidden)]
    #[inline]
    pub fn from_parts(names: Arc<[FieldName]>, values: Vec<Value>) -> Self {
        Self { names, values }
    }

    #[doc(hidden)]
    #[inline]
    pub fn parts(&self) -> (&[FieldName], &[Value]) {
        (&self.names, &self.values)
    }

    #[doc(hidden)]
    #[inline]
    pub fn into_values(self) -> Vec<Value> {
        self.values
    }
}

impl PartialEq for GenericRecord {
    fn eq(&self, other: &Self) -> bool {
        self.values.len() == other.values.len() && self.iter().all(|(name, value)| other.get(name) == Some(value))
    }
}

impl fmt::Debug for GenericRecord {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_map().entries(self.iter()).finish()
    }
}

/// Builds a [`GenericRecord`] field by field.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct RecordBuilder {
    names: Vec<FieldName>,
    values: Vec<Value>,
}

impl RecordBuilder {
    /// Sets a field, in place of any earlier value.
    pub fn set(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        let name = name.into();
        match self.names.iter().position(|known| *known == name) {
            Some(index) => self.values[index] = value.into(),
            None => {
                self.names.push(name.into());
                self.values.push(value.into());
            }
        }
        self
    }

    /// A field that was not set takes its default when the record is sent, or null if it may be null.
    pub fn build(self) -> GenericRecord {
        GenericRecord { names: self.names.into(), values: self.values }
    }
}
