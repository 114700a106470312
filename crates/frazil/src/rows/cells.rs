//! Values as people spell them. What can be read in two ways is settled by a flag or by the rest of the file, and is
//! never guessed.

use std::cell::Cell;
use std::collections::HashMap;

use chrono::FixedOffset;
use frazil_codec::{Fault, FaultKind, excerpt, parse_json, value_of_text};
use frazil_schema::{Field, JsonKind, Schema, TextForm, Type, Value};

use super::Reading;
use super::columns::loosely;
use super::dates::{self, DateOrder};
use super::numbers::{self, DecimalMark};

pub struct Speller {
    pub(super) date_order: Convention<DateOrder>,
    /// Dates with points come from other countries than those with slashes.
    pub(super) dotted_date_order: Convention<DateOrder>,
    pub(super) decimal_mark: Convention<DecimalMark>,
    pub(super) zone: Option<FixedOffset>,
    skips_unknown_fields: bool,
}

/// One of two ways to write something, which a file is expected to keep to.
pub(super) struct Convention<T> {
    given: Option<T>,
    /// If the file shows neither.
    fallback: Option<T>,
    /// The way that was first seen, and whether the other was seen too.
    seen: Cell<Option<(T, bool)>>,
    /// Until the whole file has been seen, a question gets a makeshift answer.
    is_open: Cell<bool>,
    was_asked: Cell<bool>,
}

impl<T: Copy + PartialEq> Convention<T> {
    fn new(given: Option<T>, fallback: Option<T>, is_open: bool) -> Self {
        Self { given, fallback, seen: Cell::new(None), is_open: Cell::new(is_open), was_asked: Cell::new(false) }
    }

    pub fn observe(&self, way: T) {
        self.seen
            .set(Some(self.seen.get().map_or((way, false), |(first, is_mixed)| (first, is_mixed || first != way))));
    }

    pub fn given(&self) -> Option<T> {
        self.given
    }

    /// None if it is ambiguous. One odd cell cannot overrule what is `usual`, only put it in doubt.
    pub fn decide(&self, usual: Option<T>, makeshift: T) -> Option<T> {
        self.was_asked.set(self.given.is_none());
        self.given.or(match self.seen.get() {
            _ if self.is_open.get() => Some(makeshift),
            Some((way, is_mixed)) => {
                Some(way).filter(|way| !is_mixed && usual.or(self.fallback).is_none_or(|usual| usual == *way))
            }
            None => usual.or(self.fallback),
        })
    }

    fn close(&self) -> bool {
        self.is_open.replace(false) && self.was_asked.get()
    }
}

impl Speller {
    /// With `sees_all_first`, every row is read once before [`Speller::settle`] is called.
    pub fn new(reading: &Reading, likely_decimal_mark: Option<DecimalMark>, sees_all_first: bool) -> Self {
        Self {
            date_order: Convention::new(reading.date_order, None, sees_all_first),
            dotted_date_order: Convention::new(reading.date_order, Some(DateOrder::Dmy), sees_all_first),
            decimal_mark: Convention::new(reading.decimal_mark, likely_decimal_mark, sees_all_first),
            zone: reading.time_zone,
            skips_unknown_fields: reading.skip_unknown_fields,
        }
    }

    /// True if some rows got a makeshift reading, and all must be checked again.
    pub fn settle(&self) -> bool {
        self.date_order.close() | self.dotted_date_order.close() | self.decimal_mark.close()
    }

    /// None for an empty cell of a type that has no empty value.
    pub(super) fn cell(&self, schema: &Schema, ty: &Type, whole_text: &str) -> Result<Option<Value>, Fault> {
        let text = whole_text.trim();
        let invalid =
            |what| FaultKind::InvalidValue.because(format_args!("{} is not {what}", excerpt(text.as_bytes())));
        Ok(Some(match ty.present() {
            Type::String(TextForm::Plain) => whole_text.into(),
            Type::Bytes => text.into(),
            _ if text.is_empty() => return Ok(None),
            Type::Enum(declared) if declared.has_symbol(text.as_bytes()) => text.into(),
            _ if ty.is_nullable() && ["null", "NULL", "\\N"].contains(&text) => Value::Null,
            Type::Enum(declared) => {
                let mut alike = declared.symbols().filter(|symbol| loosely(symbol) == loosely(text));
                alike.next().filter(|_| alike.next().is_none()).unwrap_or(text).into()
            }
            Type::Boolean => match text.to_lowercase().as_str() {
                "true" | "t" | "yes" | "y" | "1" => true.into(),
                "false" | "f" | "no" | "n" | "0" => false.into(),
                _ => return Err(invalid("true or false")),
            },
            ty @ (Type::Byte | Type::Short | Type::Int | Type::Long | Type::UnsignedLong) => {
                value_of_text(ty, &numbers::plain(text, true, &self.decimal_mark)?)?
            }
            ty @ (Type::Float | Type::Double | Type::Decimal(_) | Type::String(TextForm::Number)) => {
                value_of_text(ty, &numbers::plain(text, false, &self.decimal_mark)?)?
            }
            ty @ (Type::Date | Type::Time(_) | Type::Timestamp { .. }) => dates::iso(ty, text, self)?.into(),
            Type::Union(members) => member(schema, members, whole_text),
            Type::Any => parse_json(text.as_bytes()).unwrap_or_else(|_| whole_text.into()),
            ty if ty.is_scalar() => text.into(),
            _ => parse_json(text.as_bytes())
                .map_err(|_| invalid("JSON, which a list, map or record in a cell must be"))?,
        }))
    }

    /// Rewrites the dates and times in a value as ISO 8601, and takes the quotes off numbers.
    pub fn respell(&self, schema: &Schema, ty: &Type, value: &mut Value) -> Result<(), Fault> {
        match (ty.present(), value) {
            (ty @ (Type::Date | Type::Time(_) | Type::Timestamp { .. }), Value::String(text)) => {
                *text = dates::iso(ty, text.trim(), self)?;
            }
            (ty @ (Type::Date | Type::Timestamp { .. }), Value::Integer(count)) => dates::check_count(ty, *count)?,
            // Protobuf's JSON quotes every 64-bit integer, and many exports quote everything.
            (
                ty @ (Type::Byte | Type::Short | Type::Int | Type::Long | Type::UnsignedLong),
                value @ Value::String(_),
            )
            | (ty @ (Type::Float | Type::Double | Type::Boolean), value @ Value::String(_)) => {
                *value = value_of_text(ty, value.as_str().unwrap_or_default())?;
            }
            (Type::List(element), Value::List(items)) => {
                for (index, item) in items.iter_mut().enumerate() {
                    self.respell(schema, element, item).map_err(|fault| fault.in_item(index))?;
                }
            }
            (Type::Record(id), Value::Map(members)) => {
                let mut fields = Fields::of(&schema.record(*id).fields);
                members.retain_mut(|(key, _)| fields.rename(key) || !self.skips_unknown_fields);
                for (name, member) in members.iter_mut().filter_map(|(name, member)| Some((name.as_str()?, member))) {
                    let Some(field) = fields.named(name) else { continue };
                    self.respell(schema, &field.ty, member).map_err(|fault| fault.in_field(name))?;
                }
            }
            (Type::Map { value: inner, .. }, Value::Map(members)) => {
                for (name, member) in members.iter_mut().filter_map(|(name, member)| Some((name.as_str()?, member))) {
                    self.respell(schema, inner, member).map_err(|fault| fault.in_field(name))?;
                }
            }
            _ => {}
        }
        Ok(())
    }
}

/// Finds the fields of a record for the keys of one value.
struct Fields<'s> {
    all: &'s [Field],
    /// Keys mostly come in the fields' order, so a search begins after the last find.
    next: usize,
    /// Made when first needed. None stands for several fields.
    by_loose_name: Option<HashMap<String, Option<&'s Field>>>,
}

impl<'s> Fields<'s> {
    fn of(all: &'s [Field]) -> Self {
        Self { all, next: 0, by_loose_name: None }
    }

    fn named(&mut self, name: &str) -> Option<&'s Field> {
        let index = (self.next..self.all.len()).chain(0..self.next).find(|index| self.all[*index].name == name)?;
        self.next = index + 1;
        Some(&self.all[index])
    }

    /// Gives a key the spelling of the one field that it loosely names, as `userId` does `user_id`. False if it names
    /// none.
    fn rename(&mut self, key: &mut Value) -> bool {
        let name = key.as_str().unwrap_or_default();
        if self.named(name).is_some() {
            return true;
        }
        let by_loose_name = self.by_loose_name.get_or_insert_with(|| {
            let mut found = HashMap::new();
            for field in self.all {
                found.entry(loosely(&field.name)).and_modify(|only| *only = None).or_insert(Some(field));
            }
            found.remove("");
            found
        });
        let field = by_loose_name.get(&loosely(name)).copied().flatten();
        field.map(|field| *key = field.name.as_str().into()).is_some()
    }
}

/// In a union, a cell is text only if it is not JSON of a kind that some member has.
fn member(schema: &Schema, members: &[Type], text: &str) -> Value {
    let value = parse_json(text.as_bytes()).unwrap_or_default();
    let kind = match value {
        Value::Boolean(_) => JsonKind::Boolean,
        // 12E4 is more likely a code.
        Value::Integer(_) | Value::Decimal(_) if !text.contains('E') => JsonKind::Number,
        Value::List(_) => JsonKind::Array,
        Value::Map(_) => JsonKind::Object,
        _ => return text.into(),
    };
    if members.iter().any(|ty| JsonKind::of(schema, ty) == Some(kind)) { value } else { text.into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_find_their_fields_in_any_order_and_loosely_only_where_one_fits() {
        let all = ["user_id", "a_b", "ab", "_"].map(|name| Field::new(name.to_owned(), Type::Int));
        let mut fields = Fields::of(&all);
        let renamed = ["_", "ab", "a_b", "userId", "AB", "-"].map(|name| {
            let mut key = Value::from(name);
            if fields.rename(&mut key) { key.as_str().unwrap().to_owned() } else { String::new() }
        });
        assert_eq!(renamed, ["_", "ab", "a_b", "user_id", "", ""]);
    }
}
