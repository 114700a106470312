//! Protobuf's wire format, as its own encoders write it: by field number, packed, and without implicit zeros.

use std::collections::BTreeMap;

use frazil_schema::protobuf::{Encoding, FieldWire, FreeForm, Presence, ProtobufSchema};
use frazil_schema::{RecordId, Type, Value};
use prost::encoding::{encode_varint, encoded_len_varint};

use super::Fit;
use super::fit::untyped_leaf;
use crate::fault::{Decoded, FaultKind, deeper};
use crate::leaf::Leaf;
use crate::protobuf::fields::{DELIMITED, END_GROUP, START_GROUP, wire_type};
use crate::scalar::narrow;

pub(super) fn write(fit: &Fit, schema: &ProtobufSchema, value: &Value, out: &mut Vec<u8>) -> Decoded {
    Writer { fit, schema, out }.contents(&schema.root, &schema.schema.root, value, 0)
}

struct Writer<'a> {
    fit: &'a Fit<'a>,
    schema: &'a ProtobufSchema,
    out: &'a mut Vec<u8>,
}

impl Writer<'_> {
    fn message(&mut self, id: RecordId, value: &Value, depth: usize) -> Decoded {
        let (wire, fields) = (self.schema.message(id), &self.schema.schema.record(id).fields);
        let given = self.fit.put_in_order(id, value)?;
        let mut oneofs = BTreeMap::new();
        for index in wire.in_number_order() {
            let (wire, field) = (&wire.fields[index], &fields[index]);
            let outcome = match given[index].filter(|value| !value.is_null()) {
                None if matches!(wire.presence, Presence::Required) => {
                    Err(FaultKind::MissingField.because("the field is required"))
                }
                None => Ok(()),
                Some(value) => match wire.oneof.and_then(|oneof| oneofs.insert(oneof, &field.name)) {
                    Some(other) => Err(FaultKind::Duplicate
                        .because(format_args!("{other} is set too, and the two are alternatives of a oneof"))),
                    None => self.field(wire, field.ty.present(), value, deeper(depth)?),
                },
            };
            outcome.map_err(|fault| fault.in_field(&field.name))?;
        }
        Ok(())
    }

    fn field(&mut self, field: &FieldWire, ty: &Type, value: &Value, depth: usize) -> Decoded {
        let (fit, number, encoding) = (self.fit, field.number, &field.encoding);
        match (&field.presence, ty) {
            (Presence::Repeated, Type::List(element)) => {
                let items = fit.items(ty, value)?;
                let is_packed = !matches!(wire_type(encoding), DELIMITED | START_GROUP) && !items.is_empty();
                let write_items = |writer: &mut Self| {
                    items.iter().enumerate().try_for_each(|(index, item)| {
                        let outcome = match is_packed {
                            true => writer.contents(encoding, element, item, depth),
                            false => writer.tagged(number, encoding, element, item, depth),
                        };
                        outcome.map_err(|fault| fault.in_item(index))
                    })
                };
                if is_packed { self.delimited(number, write_items) } else { write_items(self) }
            }
            (Presence::Map { key: key_encoding }, Type::Map { key, value: element }) => {
                fit.each_entry(ty, value, |text, item| {
                    self.delimited(number, |writer| {
                        writer.framed(1, key_encoding, |writer| writer.leaf(key_encoding, Leaf::parse(key, text)?))?;
                        writer.tagged(2, encoding, element, item, depth)
                    })
                })
            }
            (Presence::Implicit, _) => self.unless_zero(number, encoding, ty, value),
            _ => self.tagged(number, encoding, ty, value, depth),
        }
    }

    fn unless_zero(&mut self, number: u32, encoding: &Encoding, ty: &Type, value: &Value) -> Decoded {
        let start = self.out.len();
        self.tagged(number, encoding, ty, value, 0)?;
        if self.out[start + encoded_len_varint(u64::from(number) << 3)..].iter().all(|byte| *byte == 0) {
            self.out.truncate(start);
        }
        Ok(())
    }

    fn tagged(&mut self, number: u32, encoding: &Encoding, ty: &Type, value: &Value, depth: usize) -> Decoded {
        self.framed(number, encoding, |writer| writer.contents(encoding, ty, value, depth))
    }

    fn framed(&mut self, number: u32, encoding: &Encoding, write: impl FnOnce(&mut Self) -> Decoded) -> Decoded {
        let wire_type = wire_type(encoding);
        if wire_type == DELIMITED {
            return self.delimited(number, write);
        }
        self.tag(number, wire_type);
        write(self)?;
        if wire_type == START_GROUP {
            self.tag(number, END_GROUP);
        }
        Ok(())
    }

    fn tag(&mut self, number: u32, wire_type: u8) {
        encode_varint(u64::from(number) << 3 | u64::from(wire_type), self.out);
    }

    /// The length comes first but is known last, so one byte is kept for it and more are made if need be.
    fn delimited(&mut self, number: u32, write: impl FnOnce(&mut Self) -> Decoded) -> Decoded {
        self.tag(number, DELIMITED);
        let start = self.out.len();
        self.out.push(0);
        write(self)?;
        match self.out.len() - start - 1 {
            length @ ..0x80 => self.out[start] = length as u8,
            length => {
                let mut prefix = Vec::new();
                encode_varint(length as u64, &mut prefix);
                self.out.splice(start..=start, prefix);
            }
        }
        Ok(())
    }

    /// A value without its tag or length.
    fn contents(&mut self, encoding: &Encoding, ty: &Type, value: &Value, depth: usize) -> Decoded {
        match encoding {
            Encoding::Message(id) | Encoding::Group(id) => self.message(*id, value, depth),
            Encoding::Wrapper(inner) => self.unless_zero(1, inner, ty, value),
            Encoding::FreeForm(form) => self.free_form(*form, value, deeper(depth)?),
            _ => self.leaf(encoding, self.fit.leaf(ty, value)?),
        }
    }

    fn leaf(&mut self, encoding: &Encoding, leaf: Leaf) -> Decoded {
        let out = &mut *self.out;
        match (encoding, leaf) {
            (Encoding::Uint32, Leaf::Integer(value)) => encode_varint(narrow::<u32>(value)?.into(), out),
            (Encoding::Enum(_), Leaf::Integer(value)) => encode_varint(narrow::<i32>(value)? as u64, out),
            (Encoding::Sint32 | Encoding::Sint64, Leaf::Integer(value)) => {
                encode_varint(((value << 1) ^ (value >> 63)) as u64, out);
            }
            (Encoding::Fixed32, Leaf::Integer(value)) => out.extend(narrow::<u32>(value)?.to_le_bytes()),
            (Encoding::Sfixed32, Leaf::Integer(value)) => out.extend(narrow::<i32>(value)?.to_le_bytes()),
            (Encoding::Sfixed64, Leaf::Integer(value)) => out.extend(value.to_le_bytes()),
            (_, Leaf::Integer(value)) => encode_varint(value as u64, out),
            (Encoding::Fixed64, Leaf::Unsigned(value)) => out.extend(value.to_le_bytes()),
            (_, Leaf::Unsigned(value)) => encode_varint(value, out),
            (_, Leaf::Symbol(number, _)) => encode_varint(number as u64, out),
            (_, Leaf::Boolean(value)) => out.push(value.into()),
            (_, Leaf::Float(value)) => out.extend(value.to_le_bytes()),
            (_, Leaf::Double(value)) => out.extend(value.to_le_bytes()),
            (_, Leaf::Bytes(bytes)) => out.extend_from_slice(&bytes),
            (_, Leaf::Timestamp(moment, _)) => {
                self.unless_zero(1, &Encoding::Int64, &Type::Long, &moment.seconds.into())?;
                self.unless_zero(2, &Encoding::Int32, &Type::Int, &moment.nanos.into())?;
            }
            (_, leaf) => out.extend_from_slice(leaf.text()?.as_bytes()),
        }
        Ok(())
    }

    /// `google.protobuf.Struct`, `ListValue` and `Value`.
    fn free_form(&mut self, form: FreeForm, value: &Value, depth: usize) -> Decoded {
        let (fit, any) = (self.fit, Encoding::FreeForm(FreeForm::Value));
        let (number, encoding, ty) = match (form, value) {
            (FreeForm::Struct, _) => {
                return fit.each_entry(&Type::AnyObject, value, |key, item| {
                    self.delimited(1, |writer| {
                        writer.framed(1, &Encoding::String, |writer| {
                            writer.leaf(&Encoding::String, Leaf::Text(key.into()))
                        })?;
                        writer.tagged(2, &any, &Type::Any, item, depth - 1)
                    })
                });
            }
            (FreeForm::List, _) => {
                let mut items = fit.items(&Type::List(Box::new(Type::Any)), value)?.iter();
                return items.try_for_each(|item| self.tagged(1, &any, &Type::Any, item, depth - 1));
            }
            (_, Value::Null) => return self.tagged(1, &Encoding::Int32, &Type::Int, &0.into(), depth),
            (_, Value::Integer(_) | Value::Unsigned(_) | Value::Float(_) | Value::Double(_) | Value::Decimal(_)) => {
                (2, Encoding::Double, Type::Double)
            }
            (_, Value::Boolean(_)) => (4, Encoding::Bool, Type::Boolean),
            (_, Value::Map(_) | Value::Record(_)) => (5, Encoding::FreeForm(FreeForm::Struct), Type::AnyObject),
            (_, Value::List(_)) => (6, Encoding::FreeForm(FreeForm::List), Type::Any),
            (_, Value::Branch(_, inner)) => return self.free_form(form, inner, deeper(depth)?),
            _ => {
                return self
                    .delimited(3, |writer| writer.leaf(&Encoding::String, Leaf::Text(untyped_leaf(value).text()?)));
            }
        };
        self.tagged(number, &encoding, &ty, value, depth)
    }
}
