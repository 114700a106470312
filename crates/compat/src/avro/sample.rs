//! The smallest value of a writer's schema that reaches one place.

use frazil_schema::{Decimal, GenericRecord, RecordId, Schema, TextForm, TimeUnit, Type, Value, present_branches};

use super::example::MAX_WAY;
use super::resolution::Step;

/// A larger record would explain nothing.
const MAX_VALUES: usize = 1000;
const MAX_FIXED_BYTES: usize = 256;

/// What is to stand at the place, if its type allows it.
#[derive(Debug, Clone, Copy)]
pub(super) enum Wish<'a> {
    Any,
    /// Beyond the next smaller type.
    Large,
    /// The first whole number that a mantissa of so many bits cannot hold.
    Inexact(u32),
    NotText,
    Symbol(&'a str),
}

pub(super) struct Sampler<'a> {
    schema: &'a Schema,
    values: usize,
    /// The records that are being filled off the way, and so must not recur.
    open: Vec<RecordId>,
    /// What stands at the place.
    pub placed: Value,
}

impl<'a> Sampler<'a> {
    pub fn new(schema: &'a Schema) -> Self {
        Self { schema, values: 0, open: Vec::new(), placed: Value::Null }
    }

    pub fn along(&mut self, ty: &Type, way: &[Step], wish: Wish) -> Option<Value> {
        let Some((step, rest)) = way.split_first() else {
            self.placed = wished(ty, wish).or_else(|| self.smallest(ty))?;
            return Some(self.placed.clone());
        };
        match (*step, ty) {
            (Step::ReadBranch(_), _) => self.along(ty, rest, wish),
            (Step::WrittenBranch(index), Type::Union(branches)) => {
                Some(in_branch(branches, index, self.along(branches.get(index)?, rest, wish)?))
            }
            (Step::Item, Type::List(item)) => Some(Value::List(vec![self.along(item, rest, wish)?])),
            (Step::Item, Type::Map { value, .. }) => {
                Some(Value::Map(vec![("key".into(), self.along(value, rest, wish)?)]))
            }
            (Step::Field { written, .. }, Type::Record(id)) => self.record(*id, |sampler, index, ty| {
                if Some(index) == written { sampler.along(ty, rest, wish) } else { sampler.smallest(ty) }
            }),
            _ => None,
        }
    }

    fn record(
        &mut self,
        id: RecordId,
        mut value: impl FnMut(&mut Self, usize, &Type) -> Option<Value>,
    ) -> Option<Value> {
        let fields = &self.schema.record(id).fields;
        let values =
            fields.iter().enumerate().map(|(index, field)| value(self, index, &field.ty)).collect::<Option<_>>()?;
        Some(GenericRecord::from_parts(fields.iter().map(|field| field.name.clone().into()).collect(), values).into())
    }

    fn smallest(&mut self, ty: &Type) -> Option<Value> {
        self.values += 1 + if let Type::Union(branches) = ty { branches.len() / 64 } else { 0 };
        if self.values > MAX_VALUES || self.open.len() > MAX_WAY {
            return None;
        }
        match ty {
            Type::Union(_) if ty.is_nullable() => Some(Value::Null),
            Type::Union(branches) => {
                let plain = branches.iter().position(|branch| !matches!(branch, Type::Record(_)));
                let mut tried = plain.into_iter().chain(0..branches.len().min(MAX_VALUES));
                tried.find_map(|index| self.smallest(&branches[index]).map(|value| in_branch(branches, index, value)))
            }
            Type::Record(id) if self.open.contains(id) => None,
            Type::Record(id) => {
                self.open.push(*id);
                let record = self.record(*id, |sampler, _, ty| sampler.smallest(ty));
                self.open.pop();
                record
            }
            _ => ordinary(ty),
        }
    }
}

fn in_branch(branches: &[Type], index: usize, value: Value) -> Value {
    if value.is_null() { value } else { Value::Branch(present_branches(&branches[..index]).count(), value.into()) }
}

fn wished(ty: &Type, wish: Wish) -> Option<Value> {
    Some(match (wish, ty) {
        (Wish::Symbol(symbol), _) => symbol.into(),
        (Wish::Large, Type::Long) => Value::Integer(3_000_000_000),
        (Wish::Large, Type::Decimal(decimal)) => {
            // A report's JSON keeps only a few significant digits.
            digits(decimal, &format!("9{}", "0".repeat(decimal.precision as usize - 1)))
        }
        (Wish::Inexact(bits), Type::Int | Type::Long) => Value::Integer((1 << bits) + 1),
        (Wish::NotText, Type::Bytes) => Value::Bytes(vec![0xff]),
        _ => return None,
    })
}

fn ordinary(ty: &Type) -> Option<Value> {
    let counted = |seconds: i64, unit: &TimeUnit| Value::Integer(seconds * (1_000_000_000 / unit.nanos()));
    Some(match ty {
        Type::Null => Value::Null,
        Type::Boolean => true.into(),
        Type::Int | Type::Long => 1.into(),
        Type::Float => Value::Float(0.5),
        Type::Double => Value::Double(0.1),
        Type::String(TextForm::Plain) => "a".into(),
        Type::String(TextForm::Number) => "1".into(),
        Type::Bytes => Value::Bytes(vec![b'a']),
        Type::Fixed { size, .. } if *size <= MAX_FIXED_BYTES => Value::Bytes(vec![b'a'; *size]),
        Type::Uuid { .. } => "00000000-0000-4000-8000-000000000001".into(),
        Type::Decimal(decimal) if decimal.fixed_size.is_none_or(|size| size <= MAX_FIXED_BYTES) => {
            digits(decimal, &"123456789"[..decimal.precision.min(decimal.scale + 2).min(9) as usize])
        }
        Type::Date => 20_000.into(),
        Type::Time(unit) => counted(12 * 3600, unit),
        Type::Timestamp { unit, .. } => counted(20_000 * 86_400, unit),
        Type::Enum(declared) => declared.symbols().next()?.into(),
        Type::List(_) => Value::List(Vec::new()),
        Type::Map { .. } => Value::Map(Vec::new()),
        _ => return None,
    })
}

fn digits(decimal: &Decimal, unscaled: &str) -> Value {
    Value::Decimal(format!("{unscaled}e-{}", decimal.scale))
}
