//! Whether a default is a value of its type.

use std::collections::HashMap;

use super::model::{Body, Primitive, Schema, Shape, Type};
use crate::typed_json::{Json, Value};

/// Unions inside unions could take exponential time.
pub(super) const MAX_STEPS: usize = 3_000_000;

pub(super) struct Defaults<'a> {
    schema: &'a Schema,
    steps: usize,
}

impl<'a> Defaults<'a> {
    pub fn new(schema: &'a Schema) -> Self {
        Self { schema, steps: 0 }
    }

    pub fn is_exhausted(&self) -> bool {
        self.steps > MAX_STEPS
    }

    /// The default of a union may be of any branch, as Avro has allowed since 1.12.
    pub fn fits(&mut self, ty: &Type, json: &Json) -> bool {
        self.steps += 1 + if let Value::Text(text) | Value::Number(text) = &json.value { text.len() / 32 } else { 0 };
        !self.is_exhausted()
            && match (&ty.shape, &json.value) {
                (Shape::Primitive(primitive), _) => fits_primitive(*primitive, json),
                (Shape::Union(branches), _) => branches.iter().any(|branch| self.fits(branch, json)),
                (Shape::Array(inner), Value::List(items)) => items.iter().all(|item| self.fits(inner, item)),
                (Shape::Map(inner), Value::Object(entries)) => entries.iter().all(|(_, item)| self.fits(inner, item)),
                (Shape::Named(id), _) => self.fits_named(&self.schema.named[*id].body, json),
                _ => false,
            }
    }

    fn fits_named(&mut self, body: &Body, json: &Json) -> bool {
        match (body, &json.value) {
            (Body::Enum { known, .. }, Value::Text(symbol)) => known.contains(symbol),
            (Body::Fixed { size }, Value::Text(text)) => is_bytes(text) && text.chars().count() == *size,
            (Body::Record { fields, .. }, Value::Object(members)) => {
                let names = members.iter().map(|(name, _)| name).chain(fields.iter().map(|field| &field.name));
                self.steps += names.map(|name| 1 + name.len() / 32).sum::<usize>();
                let given: HashMap<_, _> = members.iter().map(|(name, value)| (name, value)).collect();
                fields.iter().all(|field| match given.get(&field.name) {
                    Some(value) => self.fits(&field.ty, value),
                    None => field.default.is_some(),
                })
            }
            _ => false,
        }
    }
}

fn fits_primitive(primitive: Primitive, json: &Json) -> bool {
    match (primitive, &json.value) {
        (Primitive::Null, Value::Null)
        | (Primitive::Boolean, Value::Boolean(_))
        | (Primitive::Float | Primitive::Double, Value::Number(_))
        | (Primitive::String, Value::Text(_)) => true,
        (Primitive::Int, _) => json.integer().is_some_and(|number| i32::try_from(number).is_ok()),
        (Primitive::Long, _) => json.integer().is_some(),
        (Primitive::Float | Primitive::Double, Value::Text(text)) => {
            ["NaN", "Infinity", "-Infinity"].contains(&&**text)
        }
        (Primitive::Bytes, Value::Text(text)) => is_bytes(text),
        _ => false,
    }
}

/// Each character stands for one byte.
fn is_bytes(text: &str) -> bool {
    text.chars().all(|letter| u8::try_from(letter).is_ok())
}
