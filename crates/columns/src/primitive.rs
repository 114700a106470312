//! The types of a column that holds no others, and which of them each of a schema's types gets.

use std::fmt;

use frazil_schema::{TextForm, Type};

/// The widest decimal that Iceberg has. Wider ones are stored as text.
const MAX_DECIMAL_DIGITS: u32 = 38;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Primitive {
    Boolean,
    Int,
    Long,
    Float,
    Double,
    Decimal { precision: u32, scale: u32 },
    Date,
    Time,
    Timestamp,
    TimestampTz,
    TimestampNs,
    TimestampTzNs,
    String,
    Uuid,
    Fixed(usize),
    Binary,
}

impl Primitive {
    pub fn timestamp(zoned: bool, in_nanos: bool) -> Self {
        match (zoned, in_nanos) {
            (false, false) => Primitive::Timestamp,
            (true, false) => Primitive::TimestampTz,
            (false, true) => Primitive::TimestampNs,
            (true, true) => Primitive::TimestampTzNs,
        }
    }

    pub fn is_instant(self) -> bool {
        matches!(self, Primitive::TimestampTz | Primitive::TimestampTzNs)
    }

    pub fn is_in_nanos(self) -> bool {
        matches!(self, Primitive::TimestampNs | Primitive::TimestampTzNs)
    }

    /// Whether the two are the same but for a timestamp's precision. Iceberg cannot change that, so the column's stays.
    pub(crate) fn is_like(self, other: Primitive) -> bool {
        let coarse = |ty: Primitive| if ty.is_in_nanos() { Primitive::timestamp(ty.is_instant(), false) } else { ty };
        coarse(self) == coarse(other)
    }

    /// Whether a column of this type stores every value of `other` exactly, by a promotion that Iceberg allows.
    pub fn holds(self, other: Primitive) -> bool {
        match (self, other) {
            (Primitive::Long, Primitive::Int) | (Primitive::Double, Primitive::Float) => true,
            (Primitive::Decimal { precision, scale }, Primitive::Decimal { precision: digits, scale: places }) => {
                scale == places && precision >= digits
            }
            _ => self == other,
        }
    }
}

impl fmt::Display for Primitive {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Primitive::Decimal { precision, scale } => return write!(out, "decimal({precision},{scale})"),
            Primitive::Fixed(size) => return write!(out, "fixed[{size}]"),
            Primitive::Boolean => "boolean",
            Primitive::Int => "int",
            Primitive::Long => "long",
            Primitive::Float => "float",
            Primitive::Double => "double",
            Primitive::Date => "date",
            Primitive::Time => "time",
            Primitive::Timestamp => "timestamp",
            Primitive::TimestampTz => "timestamptz",
            Primitive::TimestampNs => "timestamp_ns",
            Primitive::TimestampTzNs => "timestamptz_ns",
            Primitive::String => "string",
            Primitive::Uuid => "uuid",
            Primitive::Binary => "binary",
        })
    }
}

/// None for a type that holds others.
pub(crate) fn primitive_of(ty: &Type) -> Option<Primitive> {
    Some(match ty {
        Type::Boolean => Primitive::Boolean,
        Type::Byte | Type::Short | Type::Int => Primitive::Int,
        Type::Long => Primitive::Long,
        Type::UnsignedLong => Primitive::Decimal { precision: 20, scale: 0 },
        Type::Float => Primitive::Float,
        Type::Double => Primitive::Double,
        Type::String(TextForm::Instant) => Primitive::TimestampTz,
        Type::Null | Type::String(_) | Type::Enum(_) => Primitive::String,
        Type::Bytes | Type::Fixed { size: 0, .. } => Primitive::Binary,
        Type::Fixed { size, .. } => Primitive::Fixed(*size),
        Type::Uuid { .. } => Primitive::Uuid,
        Type::Decimal(decimal) if decimal.precision > MAX_DECIMAL_DIGITS => Primitive::String,
        Type::Decimal(decimal) => Primitive::Decimal { precision: decimal.precision, scale: decimal.scale },
        Type::Date => Primitive::Date,
        Type::Time(_) => Primitive::Time,
        Type::Timestamp { zoned: true, .. } => Primitive::TimestampTz,
        Type::Timestamp { zoned: false, .. } => Primitive::Timestamp,
        Type::Any | Type::AnyObject | Type::Record(_) | Type::Union(_) | Type::List(_) | Type::Map { .. } => {
            return None;
        }
    })
}
