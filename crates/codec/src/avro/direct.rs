//! A short cut from Avro into a Rust type, for values that need no conversion.
//!
//! Serde pulls where the reader pushes, so this walks records, lists and maps itself. Every other type goes through
//! the reader. What it does not expect is a fault, after which the caller takes the long way and gets the real one.

use frazil_schema::{Field, TextForm, Type};
use serde::de::value::StrDeserializer;
use serde::de::{self, DeserializeOwned, DeserializeSeed, Visitor};

use super::Reader;
use crate::Format;
use crate::cursor::Cursor;
use crate::fault::{Decoded, Fault, deeper, no_short_cut};
use crate::scalar::narrow;
use crate::serde::Typed;
use crate::sink::{Discard, Readable, Sink, ValueSink};

pub(crate) fn read_directly<T: DeserializeOwned>(format: &Format, bytes: &[u8]) -> Decoded<T> {
    let mut state = State { format, reader: Reader { schema: format.schema(), input: Cursor::new(bytes) }, depth: 0 };
    let value = T::deserialize(Next { state: &mut state, ty: &format.schema().root })?;
    if state.reader.input.is_empty() { Ok(value) } else { Err(no_short_cut()) }
}

struct State<'a> {
    format: &'a Format,
    reader: Reader<'a>,
    depth: usize,
}

/// The value that the input is at.
struct Next<'r, 'a> {
    state: &'r mut State<'a>,
    ty: &'a Type,
}

impl Readable for Next<'_, '_> {
    fn read_into<S: Sink>(self, sink: &mut S, at: S::Place) -> Decoded {
        self.state.reader.value(self.ty, sink, at, self.state.depth)
    }

    fn most_bytes(&self) -> usize {
        self.state.reader.input.rest.len()
    }
}

impl<'a> Next<'_, 'a> {
    /// Reads which branch it is, if the choice is between null and one type.
    #[inline(always)]
    fn settle(&mut self) -> Decoded<&'a Type> {
        if let Type::Union(branches) = self.ty
            && matches!(branches[..], [_] | [Type::Null, _] | [_, Type::Null])
        {
            self.ty = branches.get(self.state.reader.input.zigzag()? as usize).ok_or_else(no_short_cut)?;
        }
        Ok(self.ty)
    }

    #[inline(always)]
    fn text(&mut self) -> Decoded<&'a str> {
        str::from_utf8(self.state.reader.bytes()?).map_err(|_| no_short_cut())
    }

    #[inline(never)]
    fn generic(self) -> Decoded<Typed<'a>> {
        let (format, ty) = (self.state.format, self.ty);
        let value = ValueSink::collect_as(ty, format.schema(), format.names(), self)?;
        Ok(Typed { schema: format.schema(), ty, value })
    }

    #[inline(always)]
    fn inside<T>(self, visit: impl FnOnce(&mut State<'a>) -> Decoded<T>) -> Decoded<T> {
        self.state.depth = deeper(self.state.depth)?;
        let value = visit(self.state)?;
        self.state.depth -= 1;
        Ok(value)
    }
}

/// Each method has its short cuts by the value's type, and for any other type does what a generic value would.
macro_rules! methods {
    ($this:ident, $visitor:ident; $($method:ident($($argument:ident: $kind:ty),*) { $($ty:pat => $direct:expr,)* })+) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, $($argument: $kind,)* $visitor: V) -> Decoded<V::Value> {
            let mut $this = self;
            #[allow(clippy::match_single_binding, reason = "some methods have no short cut")]
            match $this.settle()? {
                $($ty => $direct,)*
                _ => $this.generic()?.$method($($argument,)* $visitor),
            }
        }
    )+};
}

type Names = &'static [&'static str];

impl<'de> de::Deserializer<'de> for Next<'_, '_> {
    type Error = Fault;

    methods! { this, visitor;
        deserialize_i32() { Type::Int => visitor.visit_i32(narrow(this.state.reader.input.zigzag()?)?), }
        deserialize_i64() { Type::Long => visitor.visit_i64(this.state.reader.input.zigzag()?), }
        deserialize_u32() { Type::Long => visitor.visit_i64(this.state.reader.input.zigzag()?), }
        deserialize_u64() { Type::Long => visitor.visit_i64(this.state.reader.input.zigzag()?), }
        deserialize_f32() { Type::Float => visitor.visit_f32(f32::from_le_bytes(this.state.reader.input.array()?)), }
        deserialize_f64() { Type::Double => visitor.visit_f64(f64::from_le_bytes(this.state.reader.input.array()?)), }
        deserialize_bool() { Type::Boolean => visitor.visit_bool(this.state.reader.boolean()?), }
        deserialize_str() { Type::String(TextForm::Plain | TextForm::Number) => visitor.visit_str(this.text()?), }
        deserialize_string() { Type::String(TextForm::Plain | TextForm::Number) => visitor.visit_str(this.text()?), }
        deserialize_enum(name: &'static str, variants: Names) {
            Type::Enum(declared) => visitor.visit_enum(StrDeserializer::new(this.state.reader.symbol(declared)?)),
        }
        deserialize_seq() {
            Type::List(element) => this.inside(|state| Items::visit(state, element, |items| visitor.visit_seq(items))),
        }
        deserialize_map() {
            Type::Map { value, .. } => this.inside(|state| Items::visit(state, value, |items| visitor.visit_map(items))),
        }
        deserialize_struct(name: &'static str, names: Names) {
            Type::Record(id) => this.inside(|state| {
                let (is_in_order, fields) = (state.format.has_fields(*id, names), &state.reader.schema.record(*id).fields);
                let mut fields = Fields { state, fields };
                let value = if is_in_order { visitor.visit_seq(&mut fields) } else { visitor.visit_map(&mut fields) };
                if fields.fields.is_empty() { value } else { Err(no_short_cut()) }
            }),
        }
        deserialize_any() {} deserialize_unit() {} deserialize_char() {} deserialize_identifier() {}
        deserialize_i8() {} deserialize_i16() {} deserialize_i128() {}
        deserialize_u8() {} deserialize_u16() {} deserialize_u128() {}
        deserialize_bytes() {} deserialize_byte_buf() {} deserialize_tuple(length: usize) {}
        deserialize_unit_struct(name: &'static str) {} deserialize_tuple_struct(name: &'static str, length: usize) {}
    }

    #[inline]
    fn deserialize_option<V: Visitor<'de>>(mut self, visitor: V) -> Decoded<V::Value> {
        match self.settle()? {
            Type::Null => visitor.visit_none(),
            Type::Union(_) => self.generic()?.deserialize_option(visitor),
            _ => visitor.visit_some(self),
        }
    }

    #[inline]
    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Decoded<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        self.read_into(&mut Discard::default(), ()).and_then(|()| visitor.visit_unit())
    }
}

struct Fields<'r, 'a> {
    state: &'r mut State<'a>,
    /// Those that have not been read.
    fields: &'a [Field],
}

impl<'de> de::SeqAccess<'de> for Fields<'_, '_> {
    type Error = Fault;

    #[inline(always)]
    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Decoded<Option<T::Value>> {
        de::MapAccess::next_value_seed(self, seed).map(Some)
    }
}

impl<'de> de::MapAccess<'de> for Fields<'_, '_> {
    type Error = Fault;

    #[inline]
    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Decoded<Option<K::Value>> {
        self.fields.first().map(|field| seed.deserialize(StrDeserializer::new(&field.name))).transpose()
    }

    #[inline(always)]
    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Decoded<V::Value> {
        let field = self.fields.split_off_first().ok_or_else(no_short_cut)?;
        seed.deserialize(Next { state: self.state, ty: &field.ty })
    }
}

/// A list's items, or a map's entries.
struct Items<'r, 'a> {
    state: &'r mut State<'a>,
    element: &'a Type,
    /// In this block. Zero once the last has been read.
    left: usize,
}

impl<'r, 'a> Items<'r, 'a> {
    #[inline(always)]
    fn visit<T>(
        state: &'r mut State<'a>,
        element: &'a Type,
        visit: impl FnOnce(&mut Self) -> Decoded<T>,
    ) -> Decoded<T> {
        let mut items = Self { state, element, left: 0 };
        items.begin_block()?;
        let value = visit(&mut items)?;
        if items.left == 0 { Ok(value) } else { Err(no_short_cut()) }
    }

    /// Blocks that give their size, and items that take no bytes, are left to the reader.
    #[inline(always)]
    fn begin_block(&mut self) -> Decoded {
        let input = &mut self.state.reader.input;
        self.left = input.zigzag()? as usize;
        if self.left <= input.rest.len() { Ok(()) } else { Err(no_short_cut()) }
    }
}

impl<'de> de::SeqAccess<'de> for Items<'_, '_> {
    type Error = Fault;

    #[inline]
    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Decoded<Option<T::Value>> {
        (self.left > 0).then(|| de::MapAccess::next_value_seed(self, seed)).transpose()
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.left)
    }
}

impl<'de> de::MapAccess<'de> for Items<'_, '_> {
    type Error = Fault;

    #[inline]
    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Decoded<Option<K::Value>> {
        (self.left > 0).then(|| seed.deserialize(Next { state: self.state, ty: &Type::TEXT })).transpose()
    }

    #[inline]
    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Decoded<V::Value> {
        let before = self.state.reader.input.rest.len();
        let value = seed.deserialize(Next { state: self.state, ty: self.element })?;
        self.left = self
            .left
            .checked_sub(1)
            .filter(|_| self.state.reader.input.rest.len() < before)
            .ok_or_else(no_short_cut)?;
        if self.left == 0 {
            self.begin_block()?;
        }
        Ok(value)
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.left)
    }
}
