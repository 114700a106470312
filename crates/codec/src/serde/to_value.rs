//! A serializer that builds a generic value.

use frazil_schema::value::FieldName;
use frazil_schema::{GenericRecord, Value};
use serde::Serialize;
use serde::ser;

use crate::fault::{Decoded, Fault};

/// A variant without data is its name. One with data is a union's member.
pub fn to_value<T: Serialize + ?Sized>(value: &T) -> Result<Value, Fault> {
    value.serialize(Serializer)
}

struct Serializer;

/// The parts of a list, a map or a struct, which may be a variant's.
struct Parts {
    names: Vec<FieldName>,
    values: Vec<Value>,
    variant: Option<(u32, Name)>,
}

impl Parts {
    fn new(names: usize, values: usize, variant: Option<(u32, Name)>) -> Decoded<Self> {
        Ok(Self { names: Vec::with_capacity(names), values: Vec::with_capacity(values), variant })
    }

    fn push(&mut self, value: &(impl Serialize + ?Sized)) -> Decoded {
        let index = self.values.len();
        self.values.push(to_value(value).map_err(|fault| fault.in_item(index))?);
        Ok(())
    }

    fn push_field(&mut self, name: &'static str, value: &(impl Serialize + ?Sized)) -> Decoded {
        self.values.push(to_value(value).map_err(|fault| fault.in_field(name))?);
        self.names.push(name.into());
        Ok(())
    }

    fn into_list(self) -> Decoded<Value> {
        Ok(in_variant(self.variant, Value::List(self.values)))
    }

    fn into_record(self) -> Decoded<Value> {
        Ok(in_variant(self.variant, GenericRecord::from_parts(self.names.into(), self.values).into()))
    }
}

fn in_variant(variant: Option<(u32, Name)>, value: Value) -> Value {
    match variant {
        Some((index, name)) => Value::Variant(index, name, Box::new(value)),
        None => value,
    }
}

type Name = &'static str;

#[rustfmt::skip]
impl ser::Serializer for Serializer {
    type Ok = Value;
    type Error = Fault;
    type SerializeSeq = Parts;
    type SerializeTuple = Parts;
    type SerializeTupleStruct = Parts;
    type SerializeTupleVariant = Parts;
    type SerializeMap = Parts;
    type SerializeStruct = Parts;
    type SerializeStructVariant = Parts;

    fn serialize_bool(self, value: bool) -> Decoded<Value> { Ok(value.into()) }
    fn serialize_i8(self, value: i8) -> Decoded<Value> { Ok(value.into()) }
    fn serialize_i16(self, value: i16) -> Decoded<Value> { Ok(value.into()) }
    fn serialize_i32(self, value: i32) -> Decoded<Value> { Ok(value.into()) }
    fn serialize_i64(self, value: i64) -> Decoded<Value> { Ok(value.into()) }
    fn serialize_i128(self, value: i128) -> Decoded<Value> { Ok(Value::Decimal(value.to_string())) }
    fn serialize_u8(self, value: u8) -> Decoded<Value> { Ok(Value::Integer(value.into())) }
    fn serialize_u16(self, value: u16) -> Decoded<Value> { Ok(value.into()) }
    fn serialize_u32(self, value: u32) -> Decoded<Value> { Ok(value.into()) }
    fn serialize_u64(self, value: u64) -> Decoded<Value> { Ok(i64::try_from(value).map_or(value.into(), Value::from)) }
    fn serialize_u128(self, value: u128) -> Decoded<Value> { Ok(Value::Decimal(value.to_string())) }
    fn serialize_f32(self, value: f32) -> Decoded<Value> { Ok(value.into()) }
    fn serialize_f64(self, value: f64) -> Decoded<Value> { Ok(value.into()) }
    fn serialize_char(self, value: char) -> Decoded<Value> { Ok(value.to_string().into()) }
    fn serialize_str(self, value: &str) -> Decoded<Value> { Ok(value.into()) }
    fn serialize_bytes(self, value: &[u8]) -> Decoded<Value> { Ok(value.into()) }
    fn serialize_none(self) -> Decoded<Value> { Ok(Value::Null) }
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Decoded<Value> { to_value(value) }
    fn serialize_unit(self) -> Decoded<Value> { Ok(Value::Null) }
    fn serialize_unit_struct(self, _: Name) -> Decoded<Value> { Parts::new(0, 0, None)?.into_record() }
    fn serialize_unit_variant(self, _: Name, _: u32, variant: Name) -> Decoded<Value> { Ok(variant.into()) }
    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: Name, value: &T) -> Decoded<Value> { to_value(value) }
    fn serialize_newtype_variant<T: Serialize + ?Sized>(self, _: Name, index: u32, name: Name, value: &T) -> Decoded<Value> {
        to_value(value).map(|value| in_variant(Some((index, name)), value))
    }
    fn serialize_seq(self, length: Option<usize>) -> Decoded<Parts> { Parts::new(0, length.unwrap_or(0), None) }
    fn serialize_tuple(self, length: usize) -> Decoded<Parts> { Parts::new(0, length, None) }
    fn serialize_tuple_struct(self, _: Name, length: usize) -> Decoded<Parts> { Parts::new(0, length, None) }
    fn serialize_tuple_variant(self, _: Name, index: u32, name: Name, length: usize) -> Decoded<Parts> {
        Parts::new(0, length, Some((index, name)))
    }
    fn serialize_map(self, length: Option<usize>) -> Decoded<Parts> { Parts::new(0, 2 * length.unwrap_or(0), None) }
    fn serialize_struct(self, _: Name, length: usize) -> Decoded<Parts> { Parts::new(length, length, None) }
    fn serialize_struct_variant(self, _: Name, index: u32, name: Name, length: usize) -> Decoded<Parts> {
        Parts::new(length, length, Some((index, name)))
    }
}

macro_rules! list_parts {
    ($($kind:ident::$method:ident),+) => {$(
        impl ser::$kind for Parts {
            type Ok = Value;
            type Error = Fault;

            fn $method<T: Serialize + ?Sized>(&mut self, value: &T) -> Decoded {
                self.push(value)
            }

            fn end(self) -> Decoded<Value> {
                self.into_list()
            }
        }
    )+};
}

list_parts!(
    SerializeSeq::serialize_element,
    SerializeTuple::serialize_element,
    SerializeTupleStruct::serialize_field,
    SerializeTupleVariant::serialize_field
);

macro_rules! record_parts {
    ($($kind:ident),+) => {$(
        impl ser::$kind for Parts {
            type Ok = Value;
            type Error = Fault;

            fn serialize_field<T: Serialize + ?Sized>(&mut self, name: Name, value: &T) -> Decoded {
                self.push_field(name, value)
            }

            fn end(self) -> Decoded<Value> {
                self.into_record()
            }
        }
    )+};
}

record_parts!(SerializeStruct, SerializeStructVariant);

impl ser::SerializeMap for Parts {
    type Ok = Value;
    type Error = Fault;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Decoded {
        self.push(key)
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Decoded {
        self.push(value)
    }

    fn end(self) -> Decoded<Value> {
        let mut parts = self.values.into_iter();
        Ok(Value::Map(std::iter::from_fn(|| parts.next().zip(parts.next())).collect()))
    }
}
