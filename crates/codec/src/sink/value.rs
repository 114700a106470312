//! The sink that builds a generic value.

use std::sync::Arc;

use chrono::{DateTime, NaiveDate};
use frazil_schema::value::FieldName;
use frazil_schema::{GenericRecord, Schema, Type, Value, present_branches};

use super::{ItemCount, Readable, Sink};
use crate::fault::{Decoded, Fault};
use crate::json::AnyJson;
use crate::leaf::beyond_the_calendar;
use crate::scalar::{Moment, Text, Unscaled, clock_time};

/// Objects become maps. A number that is not a 64-bit integer keeps its text, as a decimal.
pub fn parse_json(text: &[u8]) -> Result<Value, Fault> {
    ValueSink::collect(&Schema::of(Type::Any), &[], AnyJson(text))
}

pub(crate) fn field_names(schema: &Schema) -> Vec<Arc<[FieldName]>> {
    schema
        .records()
        .iter()
        .map(|record| record.fields.iter().map(|field| field.name.clone().into()).collect())
        .collect()
}

pub(crate) struct ValueSink<'a> {
    schema: &'a Schema,
    names: &'a [Arc<[FieldName]>],
    /// The root, and then the parts of each record, list and map that is open.
    slots: Vec<Value>,
    /// Where each open record's fields begin among the slots.
    open_records: Vec<usize>,
    items: ItemCount,
}

#[derive(Clone, Copy)]
pub(crate) struct Place<'a> {
    ty: &'a Type,
    slot: usize,
    /// Among a union's members other than null, if it has several.
    branch: Option<u32>,
}

pub(crate) struct Items<'a> {
    at: Place<'a>,
    first_slot: usize,
}

impl<'a> ValueSink<'a> {
    pub fn collect(schema: &'a Schema, names: &'a [Arc<[FieldName]>], value: impl Readable) -> Decoded<Value> {
        Self::collect_as(&schema.root, schema, names, value)
    }

    pub fn collect_as(
        ty: &'a Type,
        schema: &'a Schema,
        names: &'a [Arc<[FieldName]>],
        value: impl Readable,
    ) -> Decoded<Value> {
        let slots = Vec::with_capacity(if ty.is_scalar() { 1 } else { 32 });
        let items = ItemCount::in_proportion_to(value.most_bytes());
        let mut sink = Self { schema, names, slots, open_records: Vec::new(), items };
        let root = sink.new_place(ty);
        value.read_into(&mut sink, root)?;
        Ok(sink.slots.swap_remove(0))
    }

    #[inline]
    fn new_place(&mut self, ty: &'a Type) -> Place<'a> {
        self.slots.push(Value::Null);
        Place { ty, slot: self.slots.len() - 1, branch: None }
    }

    #[inline]
    fn put(&mut self, at: Place, value: Value) {
        self.slots[at.slot] = match at.branch {
            Some(branch) => Value::Branch(branch as usize, Box::new(value)),
            None => value,
        };
    }
}

impl<'a> Sink for ValueSink<'a> {
    type Place = Place<'a>;
    type Items = Items<'a>;

    fn null(&mut self, _at: Place) -> Decoded {
        Ok(())
    }

    fn boolean(&mut self, at: Place, value: bool) {
        self.put(at, Value::Boolean(value));
    }

    #[inline]
    fn integer(&mut self, at: Place, value: i64) {
        self.put(at, Value::Integer(value));
    }

    fn float(&mut self, at: Place, value: f32) {
        self.put(at, Value::Float(value));
    }

    fn double(&mut self, at: Place, value: f64) {
        self.put(at, Value::Double(value));
    }

    #[inline]
    fn text(&mut self, at: Place, value: Text) {
        let text = value.as_str();
        let number = match at.ty.present() {
            Type::Enum(declared) => text.parse().ok().filter(|_| !declared.has_symbol(value.bytes())),
            _ => None,
        };
        self.put(at, number.map_or_else(|| text.into(), Value::Integer));
    }

    fn bytes(&mut self, at: Place, value: &[u8]) {
        self.put(at, value.into());
    }

    fn uuid(&mut self, at: Place, value: [u8; 16]) {
        self.put(at, Value::Uuid(uuid::Uuid::from_bytes(value)));
    }

    fn decimal(&mut self, at: Place, value: Unscaled, scale: u32) {
        match (at.ty.present(), value) {
            (Type::UnsignedLong, Unscaled::Narrow(value)) => self.put(at, Value::Unsigned(value as u64)),
            (_, value) => self.put(at, Value::Decimal(value.text(scale))),
        }
    }

    fn number(&mut self, at: Place, value: Text) {
        let text = value.as_str();
        let integer = text.parse().ok().filter(|_| text != "-0");
        self.put(at, integer.map_or_else(|| Value::Decimal(text.to_owned()), Value::Integer));
    }

    fn date(&mut self, at: Place, days: i32) -> Decoded {
        self.put(at, NaiveDate::from_epoch_days(days).map_or(days.into(), Value::Date));
        Ok(())
    }

    fn time(&mut self, at: Place, nanos: i64) -> Decoded {
        self.put(at, Value::Time(clock_time(nanos).ok_or_else(beyond_the_calendar)?));
        Ok(())
    }

    fn timestamp(&mut self, at: Place, value: Moment, zoned: bool) -> Decoded {
        let value = match (DateTime::from_timestamp(value.seconds, value.nanos), at.ty.present()) {
            (Some(instant), _) if zoned => Value::Timestamp(instant),
            (Some(instant), _) => Value::LocalTimestamp(instant.naive_utc()),
            (None, Type::Timestamp { unit, .. }) => Value::Integer(value.count(*unit)?),
            (None, _) => return Err(beyond_the_calendar()),
        };
        self.put(at, value);
        Ok(())
    }

    fn takes_whole(&self, _at: Place) -> bool {
        false
    }

    fn whole(&mut self, at: Place<'a>, value: impl Readable) -> Decoded {
        value.read_into(self, at)
    }

    #[inline]
    fn begin_record(&mut self, at: Place) {
        let first = self.slots.len();
        self.open_records.push(first);
        if let Type::Record(id) = at.ty.present() {
            self.slots.resize_with(first + self.schema.record(*id).fields.len(), Value::default);
        }
    }

    #[inline]
    fn field(&mut self, record: Place<'a>, index: usize, _name: &str) -> Place<'a> {
        match (record.ty.present(), self.open_records.last()) {
            (Type::Record(id), Some(first)) => {
                Place { ty: &self.schema.record(*id).fields[index].ty, slot: first + index, branch: None }
            }
            _ => self.new_place(&Type::Any),
        }
    }

    fn end_record(&mut self, at: Place) -> Decoded {
        let values = self.slots.split_off(self.open_records.pop().unwrap_or(self.slots.len()));
        self.items.add(values.len())?;
        let value = match at.ty.present() {
            Type::Record(id) if !self.schema.record(*id).is_tuple => {
                Value::Record(GenericRecord::from_parts(self.names[id.index()].clone(), values))
            }
            _ => Value::List(values),
        };
        self.put(at, value);
        Ok(())
    }

    #[inline]
    fn branch(&mut self, at: Place<'a>, index: usize) -> Place<'a> {
        match at.ty.present() {
            Type::Union(members) => {
                let branch = present_branches(&members[..index]).count() as u32;
                Place { ty: &members[index], slot: at.slot, branch: Some(branch) }
            }
            ty => Place { ty, ..at },
        }
    }

    fn begin_list(&mut self, at: Place<'a>) -> Items<'a> {
        Items { at, first_slot: self.slots.len() }
    }

    #[inline]
    fn item(&mut self, list: &mut Items<'a>) -> Decoded<Place<'a>> {
        self.items.add(1)?;
        Ok(self.new_place(match list.at.ty.present() {
            Type::List(element) => element,
            Type::Map { key, .. } => key,
            _ => &Type::Any,
        }))
    }

    fn end_list(&mut self, list: Items) {
        let items = self.slots.split_off(list.first_slot);
        self.put(list.at, Value::List(items));
    }

    fn begin_map(&mut self, at: Place<'a>) -> Items<'a> {
        self.begin_list(at)
    }

    fn key(&mut self, map: &mut Items<'a>) -> Decoded<Place<'a>> {
        self.item(map)
    }

    fn value(&mut self, map: &Items<'a>) -> Place<'a> {
        self.new_place(if let Type::Map { value, .. } = map.at.ty.present() { value } else { &Type::Any })
    }

    fn end_map(&mut self, map: Items) -> Decoded {
        let pairs = self.slots[map.first_slot..].as_chunks_mut().0.iter_mut();
        let entries = pairs.map(|[key, value]| (std::mem::take(key), std::mem::take(value))).collect();
        self.slots.truncate(map.first_slot);
        self.put(map.at, Value::Map(entries));
        Ok(())
    }
}
