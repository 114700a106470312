//! Choosing the member of a union that a generic value belongs to.

use frazil_schema::{JsonKind, Type, Value, present_branches};

use super::fit::{Fit, Origin};
use crate::fault::{Decoded, FaultKind, deeper};

/// Unions inside unions could take exponential time.
const MAX_TRIALS: usize = 1 << 24;

impl Fit<'_> {
    /// The type and the value once any union is settled.
    pub fn member<'t, 'v>(&self, ty: &'t Type, value: &'v Value, depth: usize) -> Decoded<(&'t Type, &'v Value)> {
        match ty {
            Type::Union(members) => {
                self.choose(ty, members, value, depth).map(|(index, value)| (&members[index], value))
            }
            _ => Ok((ty, value)),
        }
    }

    /// The member's index, and the value without anything around it that names the member.
    #[inline]
    pub fn choose<'v>(
        &self,
        union: &Type,
        members: &[Type],
        value: &'v Value,
        depth: usize,
    ) -> Decoded<(usize, &'v Value)> {
        let chosen = match (value, members) {
            (Value::Null, _) => (members.iter().position(Type::is_nullable))
                .or_else(|| members.iter().position(|member| matches!(member, Type::Any)))
                .map(|index| (index, value)),
            (Value::Branch(branch, inner), _) => {
                present_branches(members).nth(*branch).map(|(index, _)| (index, &**inner))
            }
            (Value::Variant(place, name, inner), _) => {
                self.schema.variant_member(members, *place, name).map(|index| (index, &**inner))
            }
            (_, [Type::Null, _]) => Some((1, value)),
            (_, [_] | [_, Type::Null]) => Some((0, value)),
            _ => match self.named_member(members, value) {
                Some(named) => Some(named),
                None => self.likeliest_member(members, value, depth)?.map(|index| (index, value)),
            },
        };
        chosen.ok_or_else(|| self.mismatch(union, value))
    }

    /// `{"long": 5}`, by the names that the table's columns have.
    pub(super) fn named_member<'v>(&self, members: &[Type], value: &'v Value) -> Option<(usize, &'v Value)> {
        let (Origin::Text, Value::Map(entries)) = (self.origin, value) else { return None };
        let [(name, inner)] = &entries[..] else { return None };
        let mut named = self.schema.named_branches(members).into_iter();
        named.find(|(_, known, _)| name.as_str() == Some(known)).map(|(index, ..)| (index, inner))
    }

    /// The first member that fits, among those most like the value. If none fits, the fault is the likeliest one's.
    fn likeliest_member(&self, members: &[Type], value: &Value, depth: usize) -> Decoded<Option<usize>> {
        let mut ranked: Vec<_> =
            present_branches(members).map(|(index, ty)| (self.distance(ty, value), index)).collect();
        ranked.sort_unstable();
        let mut first_fault = None;
        for (distance, index) in ranked {
            match self.try_against(&members[index], value, depth) {
                Ok(()) => return Ok(Some(index)),
                Err(fault) if fault.kind() == FaultKind::Limit => return Err(fault),
                Err(fault) if distance < 3 => drop(first_fault.get_or_insert(fault)),
                Err(_) => {}
            }
        }
        first_fault.map_or(Ok(None), Err)
    }

    fn distance(&self, ty: &Type, value: &Value) -> u8 {
        let kind = JsonKind::of(self.schema, ty);
        match (ty, value) {
            (Type::Record(id), _) if self.put_in_order(*id, value).is_ok() => 0,
            (Type::Byte | Type::Short | Type::Int | Type::Long, Value::Integer(_))
            | (Type::UnsignedLong, Value::Unsigned(_))
            | (Type::Float, Value::Float(_))
            | (Type::Double, Value::Double(_))
            | (Type::Decimal(_), Value::Decimal(_))
            | (Type::String(_) | Type::Enum(_), Value::String(_))
            | (Type::Uuid { .. }, Value::Uuid(_))
            | (Type::List(_), Value::List(_)) => 0,
            (Type::Double, Value::Decimal(_) | Value::Integer(_)) | (Type::Map { .. }, Value::Map(_)) => 1,
            (_, Value::Integer(_) | Value::Decimal(_)) if kind == Some(JsonKind::Number) => 2,
            (_, Value::String(_)) if kind == Some(JsonKind::String) => 2,
            (_, Value::List(_)) if kind == Some(JsonKind::Array) => 2,
            (_, Value::Map(_) | Value::Record(_)) if kind == Some(JsonKind::Object) => 2,
            _ => 3,
        }
    }

    fn try_against(&self, ty: &Type, value: &Value, depth: usize) -> Decoded {
        if self.trials.replace(self.trials.get() + 1) > MAX_TRIALS {
            return Err(FaultKind::Limit.because(format_args!(
                "choosing among union members took more than the limit of {MAX_TRIALS} trials"
            )));
        }
        let inner = |ty, value: &Value| self.try_against(ty, value, deeper(depth)?);
        match self.member(ty, value, depth)? {
            (Type::Record(id), value) => self.each_field(*id, value, depth, |field, value| inner(&field.ty, value)),
            (ty @ Type::List(element), value) => (self.items(ty, value)?.iter().enumerate())
                .try_for_each(|(index, item)| inner(element, item).map_err(|fault| fault.in_item(index))),
            (ty @ Type::Map { value: element, .. }, value) => {
                self.each_entry(ty, value, |_, item| inner(element, item))
            }
            (ty @ Type::AnyObject, value) => self.each_entry(ty, value, |_, _| Ok(())),
            (Type::Any, _) => Ok(()),
            (ty, value) => self.leaf(ty, value).map(drop),
        }
    }
}
