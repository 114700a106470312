//! A deserializer that takes a generic value apart. It knows the value's type, so a time can also be had as its count.

use chrono::SecondsFormat;
use frazil_schema::{Field, Schema, Type, Value, present_branches};
use serde::de::value::{SeqDeserializer, StrDeserializer};
use serde::de::{self, DeserializeOwned, DeserializeSeed, IntoDeserializer, Visitor};

use crate::fault::{Decoded, Fault, FaultKind};
use crate::leaf::Leaf;
use crate::scalar::{Moment, nanos_of_day};

/// Takes a value that has been read by `schema`.
pub fn from_value<T: DeserializeOwned>(schema: &Schema, value: Value) -> Result<T, Fault> {
    T::deserialize(Typed { schema, ty: &schema.root, value })
}

pub(crate) struct Typed<'s> {
    pub schema: &'s Schema,
    pub ty: &'s Type,
    pub value: Value,
}

impl<'s> Typed<'s> {
    /// Without the union around it, if it is in one.
    #[inline]
    fn member(self) -> Self {
        match (self.ty.present(), self.value) {
            (Type::Union(members), Value::Branch(branch, value)) => {
                let ty = present_branches(members).nth(branch).map_or(self.ty, |(_, ty)| ty);
                Self { schema: self.schema, ty, value: *value }
            }
            (ty, value) => Self { schema: self.schema, ty, value },
        }
    }

    #[inline]
    fn integer<'de, V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        if let Value::Integer(value) = self.value {
            return visitor.visit_i64(value);
        }
        let this = self.member();
        match (&this.value, this.ty) {
            (Value::Date(date), _) => visitor.visit_i32(date.to_epoch_days()),
            (Value::Time(time), Type::Time(unit)) => visitor.visit_i64(nanos_of_day(*time) / unit.nanos()),
            (Value::Timestamp(instant), Type::Timestamp { unit, .. }) => {
                visitor.visit_i64(Moment::from_calendar(instant.naive_utc()).count(*unit)?)
            }
            (Value::LocalTimestamp(reading), Type::Timestamp { unit, .. }) => {
                visitor.visit_i64(Moment::from_calendar(*reading).count(*unit)?)
            }
            // Also a map's key, which travels as text.
            (Value::Decimal(text) | Value::String(text), _) => match (text.parse(), text.parse(), text.parse()) {
                (Ok(value), ..) => visitor.visit_i64(value),
                (_, Ok(value), _) => visitor.visit_u64(value),
                (.., Ok(value)) => visitor.visit_i128(value),
                _ => visitor.visit_str(text),
            },
            _ => de::Deserializer::deserialize_any(this, visitor),
        }
    }

    fn float<'de, V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        match &self.value {
            Value::Decimal(text) if let Ok(value) = text.parse() => visitor.visit_f64(value),
            _ => de::Deserializer::deserialize_any(self, visitor),
        }
    }
}

macro_rules! forward {
    ($target:ident: $($method:ident),+) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
            self.$target(visitor)
        }
    )+};
}

impl<'de> de::Deserializer<'de> for Typed<'_> {
    type Error = Fault;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        let Typed { schema, ty, value } = self.member();
        let fields = if let Type::Record(id) = ty { &schema.record(*id).fields[..] } else { &[] };
        match value {
            Value::Null => visitor.visit_unit(),
            Value::Boolean(value) => visitor.visit_bool(value),
            Value::Integer(value) => visitor.visit_i64(value),
            Value::Unsigned(value) => visitor.visit_u64(value),
            Value::Float(value) => visitor.visit_f32(value),
            Value::Double(value) => visitor.visit_f64(value),
            Value::String(text) | Value::Decimal(text) => visitor.visit_string(text),
            Value::Bytes(bytes) => visitor.visit_byte_buf(bytes),
            Value::Uuid(uuid) => visitor.visit_str(uuid.hyphenated().encode_lower(&mut [0; 36])),
            Value::Date(date) => visitor.visit_string(date.to_string()),
            Value::Time(time) => visitor.visit_string(time.to_string()),
            Value::Timestamp(instant) => visitor.visit_string(instant.to_rfc3339_opts(SecondsFormat::AutoSi, true)),
            Value::LocalTimestamp(reading) => {
                visitor.visit_str(&Leaf::Timestamp(Moment::from_calendar(reading), false).text()?)
            }
            Value::Record(record) => {
                visitor.visit_map(Fields { schema, fields, values: record.into_values().into_iter() })
            }
            Value::List(items) => {
                let element = if let Type::List(element) = ty { element } else { &Type::Any };
                let mut items = Items { schema, element, fields, values: items.into_iter().enumerate() };
                let taken = visitor.visit_seq(&mut items)?;
                match items.values.len() {
                    0 => Ok(taken),
                    left => Err(FaultKind::WrongType.because(format_args!("the list has {left} items too many"))),
                }
            }
            Value::Map(entries) => {
                let element = if let Type::Map { value, .. } = ty { value } else { &Type::Any };
                let entry =
                    |(key, value)| (Typed { schema, ty: &Type::Any, value: key }, Typed { schema, ty: element, value });
                visitor.visit_map(de::value::MapDeserializer::new(entries.into_iter().map(entry)))
            }
            _ => Err(FaultKind::WrongType.because("the value is not of its schema's type")),
        }
    }

    #[inline]
    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        match self.value {
            Value::String(text) => visitor.visit_string(text),
            // The number that Python's client writes for an enum.
            Value::Integer(number) if matches!(self.ty.present(), Type::Enum(_)) => {
                visitor.visit_string(number.to_string())
            }
            _ => self.deserialize_any(visitor),
        }
    }

    #[inline]
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        if self.value.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        let Typed { schema, ty, value } = self.member();
        match value {
            Value::Bytes(bytes) => SeqDeserializer::new(bytes.into_iter()).deserialize_any(visitor),
            Value::Record(record) => Typed { schema, ty, value: record.into_values().into() }.deserialize_any(visitor),
            value => Typed { schema, ty, value }.deserialize_any(visitor),
        }
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, visitor: V) -> Decoded<V::Value> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(self, _: &str, _: usize, visitor: V) -> Decoded<V::Value> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Decoded<V::Value> {
        visitor.visit_unit()
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        visitor.visit_unit()
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Decoded<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, variants: &[&str], visitor: V) -> Decoded<V::Value> {
        match &self.value {
            Value::String(symbol) => visitor.visit_enum(StrDeserializer::new(symbol)),
            Value::Branch(branch, _) => {
                let (place, member) = (*branch as u64, self.member());
                let name = member.schema.variant_name(member.ty).filter(|name| variants.contains(name));
                visitor.visit_enum(Variant { place, name, member })
            }
            Value::Integer(number) if matches!(self.ty.present(), Type::Enum(_)) => {
                Err(FaultKind::InvalidValue.because(format_args!(
                    "the message has the number {number} in place of a symbol, and no variant is declared with that number"
                )))
            }
            _ => self.deserialize_any(visitor),
        }
    }

    forward!(integer: deserialize_i8, deserialize_i16, deserialize_i32, deserialize_i64, deserialize_i128);
    forward!(integer: deserialize_u8, deserialize_u16, deserialize_u32, deserialize_u64, deserialize_u128);
    forward!(float: deserialize_f32, deserialize_f64);
    serde::forward_to_deserialize_any!(bool char str bytes byte_buf unit map struct identifier);
}

impl IntoDeserializer<'_, Fault> for Typed<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

struct Fields<'s> {
    schema: &'s Schema,
    /// Those whose values have not been taken.
    fields: &'s [Field],
    values: std::vec::IntoIter<Value>,
}

impl<'de> de::MapAccess<'de> for Fields<'_> {
    type Error = Fault;

    #[inline]
    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Decoded<Option<K::Value>> {
        self.fields.first().map(|field| seed.deserialize(StrDeserializer::new(&field.name))).transpose()
    }

    #[inline]
    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Decoded<V::Value> {
        let (field, value) = (self.fields.split_off_first().zip(self.values.next()))
            .ok_or_else(|| FaultKind::MissingField.because("the record has no more fields"))?;
        seed.deserialize(Typed { schema: self.schema, ty: &field.ty, value })
            .map_err(|fault| fault.in_field(&field.name))
    }
}

struct Items<'s> {
    schema: &'s Schema,
    element: &'s Type,
    /// A tuple's members. Empty for a list.
    fields: &'s [Field],
    values: std::iter::Enumerate<std::vec::IntoIter<Value>>,
}

impl<'de> de::SeqAccess<'de> for Items<'_> {
    type Error = Fault;

    #[inline]
    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Decoded<Option<T::Value>> {
        let Some((index, value)) = self.values.next() else { return Ok(None) };
        let ty = self.fields.get(index).map_or(self.element, |field| &field.ty);
        seed.deserialize(Typed { schema: self.schema, ty, value }).map(Some).map_err(|fault| fault.in_item(index))
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.values.len())
    }
}

struct Variant<'s> {
    place: u64,
    /// The member's, if a variant has it.
    name: Option<&'s str>,
    member: Typed<'s>,
}

impl<'de, 's> de::EnumAccess<'de> for Variant<'s> {
    type Error = Fault;
    type Variant = Typed<'s>;

    fn variant_seed<V: DeserializeSeed<'de>>(self, seed: V) -> Decoded<(V::Value, Typed<'s>)> {
        let variant: Decoded<_> = match self.name {
            Some(name) => seed.deserialize(name.into_deserializer()),
            None => seed.deserialize(self.place.into_deserializer()),
        };
        Ok((variant?, self.member))
    }
}

impl<'de> de::VariantAccess<'de> for Typed<'_> {
    type Error = Fault;

    fn unit_variant(self) -> Decoded {
        Err(FaultKind::WrongType.because("the union's member has a value, and its variant has none"))
    }

    fn newtype_variant_seed<T: DeserializeSeed<'de>>(self, seed: T) -> Decoded<T::Value> {
        seed.deserialize(self)
    }

    fn tuple_variant<V: Visitor<'de>>(self, _: usize, visitor: V) -> Decoded<V::Value> {
        de::Deserializer::deserialize_seq(self, visitor)
    }

    fn struct_variant<V: Visitor<'de>>(self, _: &[&str], visitor: V) -> Decoded<V::Value> {
        de::Deserializer::deserialize_any(self, visitor)
    }
}
