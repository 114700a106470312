//! A short cut from a Rust type to Avro, for a struct whose fields stand in the schema's order.
//!
//! Scalars other than the plainest go through the writer. What it does not expect is a fault, after which the caller
//! takes the long way and gets the real one.

use frazil_schema::{Field, TextForm, Type, Value};
use serde::Serialize;
use serde::ser::{self, Impossible};

use super::avro::{sized, zigzag};
use super::{Fit, write_avro};
use crate::fault::{Decoded, Fault, deeper, no_short_cut};
use crate::to_value;

pub(crate) fn write_directly(fit: &Fit, value: &(impl Serialize + ?Sized), out: &mut Vec<u8>) -> Decoded {
    value.serialize(Place { state: &mut State { fit, out, depth: 0 }, ty: &fit.schema.root })
}

struct State<'a> {
    fit: &'a Fit<'a>,
    out: &'a mut Vec<u8>,
    depth: usize,
}

/// Where the next value goes.
struct Place<'r, 'a> {
    state: &'r mut State<'a>,
    ty: &'a Type,
}

impl<'r, 'a> Place<'r, 'a> {
    #[inline(always)]
    fn generic(self, value: impl Into<Value>) -> Decoded {
        write_avro(self.state.fit, self.ty, &value.into(), self.state.out, self.state.depth)
    }

    /// Writes that the value is not null, if its type may be.
    #[inline(always)]
    fn present(&mut self) -> &'a Type {
        match self.ty {
            Type::Union(branches) if matches!(branches[..], [Type::Null, _]) => self.choose(1, &branches[1]),
            Type::Union(branches) if matches!(branches[..], [_] | [_, Type::Null]) => self.choose(0, &branches[0]),
            _ => {}
        }
        self.ty
    }

    #[inline(always)]
    fn choose(&mut self, index: usize, branch: &'a Type) {
        zigzag(index as i64, self.state.out);
        self.ty = branch;
    }

    fn variant(mut self, place: u32, name: &str) -> Decoded<Self> {
        let Type::Union(branches) = self.ty else { return Err(no_short_cut()) };
        let index = self.state.fit.schema.variant_member(branches, place, name).ok_or_else(no_short_cut)?;
        self.choose(index, &branches[index]);
        Ok(self)
    }

    #[inline(always)]
    fn items(self, element: Option<&'a Type>, length: Option<usize>) -> Decoded<Items<'r, 'a>> {
        let left = length.ok_or_else(no_short_cut)?;
        if left > 0 || element.is_none() {
            zigzag(left as i64, self.state.out);
        }
        self.state.depth = deeper(self.state.depth)?;
        Ok(Items { state: self.state, element, left })
    }
}

macro_rules! shorthand {
    ($($method:ident($this:ident $(, $argument:ident: $kind:ty)*) => $body:expr;)+) => {$(
        #[inline]
        fn $method(self $(, $argument: $kind)*) -> Decoded {
            let $this = self;
            $body
        }
    )+};
}

type Name = &'static str;
type Never = Impossible<(), Fault>;

impl<'r, 'a> ser::Serializer for Place<'r, 'a> {
    type Ok = ();
    type Error = Fault;
    type SerializeSeq = Items<'r, 'a>;
    type SerializeMap = Items<'r, 'a>;
    type SerializeStruct = Fields<'r, 'a>;
    type SerializeStructVariant = Fields<'r, 'a>;
    type SerializeTuple = Items<'r, 'a>;
    type SerializeTupleStruct = Never;
    type SerializeTupleVariant = Never;

    #[inline]
    fn serialize_bool(mut self, value: bool) -> Decoded {
        let Type::Boolean = self.present() else { return self.generic(value) };
        self.state.out.push(value.into());
        Ok(())
    }

    #[inline]
    fn serialize_i32(mut self, value: i32) -> Decoded {
        let (Type::Int | Type::Long) = self.present() else { return self.generic(value) };
        zigzag(value.into(), self.state.out);
        Ok(())
    }

    #[inline]
    fn serialize_i64(mut self, value: i64) -> Decoded {
        let Type::Long = self.present() else { return self.generic(value) };
        zigzag(value, self.state.out);
        Ok(())
    }

    #[inline]
    fn serialize_f64(mut self, value: f64) -> Decoded {
        let Type::Double = self.present() else { return self.generic(value) };
        self.state.out.extend_from_slice(&value.to_le_bytes());
        Ok(())
    }

    #[inline]
    fn serialize_str(mut self, value: &str) -> Decoded {
        match self.present() {
            Type::String(TextForm::Plain | TextForm::Number) => sized(value.as_bytes(), self.state.out),
            Type::Enum(declared) => zigzag(declared.number_of(value).ok_or_else(no_short_cut)?.into(), self.state.out),
            _ => return self.generic(value),
        }
        Ok(())
    }

    #[inline]
    fn serialize_seq(mut self, length: Option<usize>) -> Decoded<Items<'r, 'a>> {
        match self.present() {
            Type::List(element) => self.items(Some(element), length),
            Type::Bytes => self.items(None, length),
            _ => Err(no_short_cut()),
        }
    }

    #[inline]
    fn serialize_map(mut self, length: Option<usize>) -> Decoded<Items<'r, 'a>> {
        match self.present() {
            Type::Map { key, value } if matches!(**key, Type::String(_)) => self.items(Some(value), length),
            _ => Err(no_short_cut()),
        }
    }

    #[inline]
    fn serialize_struct(mut self, _: Name, _: usize) -> Decoded<Fields<'r, 'a>> {
        let Type::Record(id) = self.present() else { return Err(no_short_cut()) };
        self.state.depth = deeper(self.state.depth)?;
        Ok(Fields { fields: &self.state.fit.schema.record(*id).fields, state: self.state })
    }

    fn serialize_struct_variant(self, name: Name, place: u32, variant: Name, length: usize) -> Decoded<Fields<'r, 'a>> {
        self.variant(place, variant)?.serialize_struct(name, length)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: Name,
        place: u32,
        variant: Name,
        value: &T,
    ) -> Decoded {
        value.serialize(self.variant(place, variant)?)
    }

    shorthand! {
        serialize_i8(this, value: i8) => this.serialize_i32(value.into());
        serialize_i16(this, value: i16) => this.serialize_i32(value.into());
        serialize_u8(this, value: u8) => this.serialize_i32(value.into());
        serialize_u16(this, value: u16) => this.serialize_i32(value.into());
        serialize_u32(this, value: u32) => this.serialize_i64(value.into());
        serialize_u64(this, value: u64) => this.generic(to_value(&value)?);
        serialize_f32(this, value: f32) => this.generic(value);
        serialize_char(this, value: char) => this.generic(value.to_string());
        serialize_bytes(this, value: &[u8]) => this.generic(value);
        serialize_none(this) => this.generic(Value::Null);
        serialize_unit(this) => this.generic(Value::Null);
        serialize_unit_struct(this, name: Name) => ser::SerializeStruct::end(this.serialize_struct(name, 0)?);
        serialize_unit_variant(this, _name: Name, _index: u32, variant: Name) => this.serialize_str(variant);
    }

    #[inline]
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Decoded {
        value.serialize(self)
    }

    #[inline]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: Name, value: &T) -> Decoded {
        value.serialize(self)
    }

    fn serialize_tuple(self, length: usize) -> Decoded<Items<'r, 'a>> {
        self.serialize_seq(Some(length))
    }

    fn serialize_tuple_struct(self, _: Name, _: usize) -> Decoded<Never> {
        Err(no_short_cut())
    }

    fn serialize_tuple_variant(self, _: Name, _: u32, _: Name, _: usize) -> Decoded<Never> {
        Err(no_short_cut())
    }
}

struct Fields<'r, 'a> {
    state: &'r mut State<'a>,
    /// Those that have not been written.
    fields: &'a [Field],
}

impl ser::SerializeStruct for Fields<'_, '_> {
    type Ok = ();
    type Error = Fault;

    #[inline(always)]
    fn serialize_field<T: Serialize + ?Sized>(&mut self, name: Name, value: &T) -> Decoded {
        let field = self.fields.split_off_first().filter(|field| field.name == name).ok_or_else(no_short_cut)?;
        value.serialize(Place { state: self.state, ty: &field.ty })
    }

    #[inline]
    fn end(self) -> Decoded {
        self.state.depth -= 1;
        if self.fields.is_empty() { Ok(()) } else { Err(no_short_cut()) }
    }
}

impl ser::SerializeStructVariant for Fields<'_, '_> {
    type Ok = ();
    type Error = Fault;

    fn serialize_field<T: Serialize + ?Sized>(&mut self, name: Name, value: &T) -> Decoded {
        ser::SerializeStruct::serialize_field(self, name, value)
    }

    fn end(self) -> Decoded {
        ser::SerializeStruct::end(self)
    }
}

/// A list's items, or a map's entries.
struct Items<'r, 'a> {
    state: &'r mut State<'a>,
    /// None for bytes, which serde gives one by one.
    element: Option<&'a Type>,
    left: usize,
}

impl ser::SerializeSeq for Items<'_, '_> {
    type Ok = ();
    type Error = Fault;

    #[inline]
    fn serialize_element<T: Serialize + ?Sized>(&mut self, value: &T) -> Decoded {
        self.left = self.left.checked_sub(1).ok_or_else(no_short_cut)?;
        if let Some(ty) = self.element {
            return value.serialize(Place { state: self.state, ty });
        }
        let byte = to_value(value)?.as_i64().and_then(|number| u8::try_from(number).ok());
        self.state.out.push(byte.ok_or_else(no_short_cut)?);
        Ok(())
    }

    #[inline]
    fn end(self) -> Decoded {
        self.state.depth -= 1;
        self.state.out.extend(self.element.map(|_| 0));
        if self.left == 0 { Ok(()) } else { Err(no_short_cut()) }
    }
}

impl ser::SerializeTuple for Items<'_, '_> {
    type Ok = ();
    type Error = Fault;

    fn serialize_element<T: Serialize + ?Sized>(&mut self, value: &T) -> Decoded {
        ser::SerializeSeq::serialize_element(self, value)
    }

    fn end(self) -> Decoded {
        ser::SerializeSeq::end(self)
    }
}

impl ser::SerializeMap for Items<'_, '_> {
    type Ok = ();
    type Error = Fault;

    #[inline]
    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Decoded {
        key.serialize(Place { state: self.state, ty: &Type::TEXT })
    }

    #[inline]
    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Decoded {
        ser::SerializeSeq::serialize_element(self, value)
    }

    #[inline]
    fn end(self) -> Decoded {
        ser::SerializeSeq::end(self)
    }
}
