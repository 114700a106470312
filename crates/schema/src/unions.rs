//! Whether an encoding can tell a union's members apart.

use std::collections::HashSet;

use crate::{Decimal, Record, Schema, TextForm, TimeUnit, Type};

/// What JSON's own syntax says of a value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum JsonKind {
    Null,
    Boolean,
    Number,
    String,
    Array,
    Object,
}

impl JsonKind {
    /// The kind that values of a type are written as. None if they can be of any.
    pub fn of(schema: &Schema, ty: &Type) -> Option<Self> {
        Some(match ty {
            Type::Null => Self::Null,
            Type::Boolean => Self::Boolean,
            Type::Byte | Type::Short | Type::Int | Type::Long | Type::UnsignedLong => Self::Number,
            Type::Float | Type::Double | Type::Decimal(_) => Self::Number,
            Type::String(_) | Type::Bytes | Type::Fixed { .. } | Type::Uuid { .. } | Type::Enum(_) => Self::String,
            Type::Date | Type::Time(_) | Type::Timestamp { .. } => Self::String,
            Type::List(_) => Self::Array,
            Type::Record(id) if schema.record(*id).is_tuple => Self::Array,
            Type::Record(_) | Type::Map { .. } | Type::AnyObject => Self::Object,
            Type::Union(_) | Type::Any => return None,
        })
    }
}

/// The size of a payload that holds one such value and nothing else. None if it varies.
pub fn plain_width(ty: &Type) -> Option<usize> {
    match ty {
        Type::Null => Some(0),
        Type::Boolean | Type::Byte => Some(1),
        Type::Short => Some(2),
        Type::Int | Type::Float => Some(4),
        Type::Long | Type::Double | Type::Date | Type::Time(_) => Some(8),
        Type::Timestamp { unit: TimeUnit::Millis, .. } => Some(8),
        Type::Timestamp { zoned, .. } => Some(if *zoned { 12 } else { 16 }),
        _ => None,
    }
}

pub(crate) fn differ_in_width(_: &Schema, first: &Type, second: &Type) -> bool {
    matches!((plain_width(first), plain_width(second)), (Some(first), Some(second)) if first != second)
}

/// Avro writes the member's number, but allows only one of each unnamed type.
pub fn differ_in_avro(schema: &Schema, first: &Type, second: &Type) -> bool {
    let name = |ty| match ty {
        &Type::Byte | &Type::Short | &Type::Date | &Type::Time(TimeUnit::Millis) => "int",
        &Type::Time(_) | &Type::Timestamp { .. } => "long",
        &Type::Uuid { binary: false } => "string",
        &Type::UnsignedLong | &Type::Decimal(Decimal { fixed_size: None, .. }) => "bytes",
        ty => schema.type_name(ty),
    };
    let is_anonymous = |ty: &Type| match ty {
        Type::Record(id) => schema.record(*id).is_tuple,
        ty => matches!(ty, Type::Enum(_)),
    };
    name(first) != name(second) || (is_anonymous(first) && differ_in_json(schema, first, second))
}

pub fn differ_in_json(schema: &Schema, first: &Type, second: &Type) -> bool {
    let (Some(first_kind), Some(second_kind)) = (JsonKind::of(schema, first), JsonKind::of(schema, second)) else {
        return false;
    };
    match (first, second) {
        (Type::String(TextForm::Number), _) | (_, Type::String(TextForm::Number))
            if [first_kind, second_kind].contains(&JsonKind::Number) =>
        {
            false
        }
        _ if first_kind != second_kind => true,
        (Type::Enum(first), Type::Enum(second)) => first.symbols().all(|symbol| second.number_of(symbol).is_none()),
        (Type::Record(first), Type::Record(second)) => {
            let (first, second) = (schema.record(*first), schema.record(*second));
            needs_a_field_beyond(first, second) || needs_a_field_beyond(second, first)
        }
        _ => false,
    }
}

fn needs_a_field_beyond(record: &Record, other: &Record) -> bool {
    const COMPARED_IN_PAIRS: usize = 16;
    let needed = record.fields.iter().filter(|field| record.is_tuple || !field.ty.is_nullable());
    let mut needed = needed.filter(|field| field.default.is_none()).map(|field| &field.name);
    if other.fields.len() <= COMPARED_IN_PAIRS {
        return needed.any(|name| other.fields.iter().all(|known| known.name != *name));
    }
    let known: HashSet<_> = other.fields.iter().map(|known| &known.name).collect();
    needed.any(|name| !known.contains(name))
}

/// The indexes of the first two members, null aside, that do not `differ`.
pub fn first_clash(
    schema: &Schema,
    members: &[Type],
    differ: fn(&Schema, &Type, &Type) -> bool,
) -> Option<(usize, usize)> {
    let present = || crate::present_branches(members);
    present().find_map(|(later, second)| {
        let mut before = present().take_while(|(earlier, _)| *earlier < later);
        before.find(|(_, first)| !differ(schema, first, second)).map(|(earlier, _)| (earlier, later))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wide_records_differ_by_their_last_field() {
        let mut schema = Schema::of(Type::Null);
        let [short, same, long] = [50_000, 50_000, 50_001]
            .map(|count| Type::Record(schema.add_record(Record::tuple(vec![Type::Int; count]))));
        assert!(!differ_in_json(&schema, &short, &same));
        assert!(differ_in_json(&schema, &short, &long));
    }
}
