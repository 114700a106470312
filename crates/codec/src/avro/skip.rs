//! Moving past a value that is left out, without looking into it.

use std::collections::BTreeSet;

use frazil_schema::{Decimal, RecordId, TextForm, Type};

use super::{Reader, no_such_branch};
use crate::fault::{Decoded, deeper};

impl Reader<'_> {
    #[inline(always)]
    pub(super) fn skip(&mut self, ty: &Type, depth: usize) -> Decoded {
        match ty {
            Type::String(TextForm::Plain) => self.bytes().map(drop),
            Type::Long | Type::Int | Type::Enum(_) | Type::Timestamp { .. } => self.input.varint().map(drop),
            _ => self.skip_other(ty, depth),
        }
    }

    fn skip_other(&mut self, ty: &Type, depth: usize) -> Decoded {
        let size = match ty {
            Type::Null | Type::Any | Type::AnyObject => 0,
            Type::Boolean => 1,
            Type::Float => 4,
            Type::Double => 8,
            Type::Uuid { binary: true } => 16,
            Type::Fixed { size, .. } | Type::Decimal(Decimal { fixed_size: Some(size), .. }) => *size,
            Type::String(TextForm::ScaledDecimal) => return self.input.varint().and_then(|_| self.bytes()).map(drop),
            Type::String(_) | Type::Bytes | Type::Uuid { .. } | Type::Decimal(_) | Type::UnsignedLong => {
                return self.bytes().map(drop);
            }
            Type::Byte | Type::Short | Type::Int | Type::Long | Type::Enum(_) => return self.input.varint().map(drop),
            Type::Date | Type::Time(_) | Type::Timestamp { .. } => return self.input.varint().map(drop),
            Type::Union(branches) => {
                let index = self.input.zigzag()?;
                let branch = usize::try_from(index).ok().and_then(|index| branches.get(index));
                return self.skip(branch.ok_or_else(|| no_such_branch(index))?, depth);
            }
            Type::Record(id) => return self.skip_record(*id, &mut BTreeSet::new(), depth),
            Type::List(element) => return self.skip_items(false, element, deeper(depth)?),
            Type::Map { value, .. } => return self.skip_items(true, value, deeper(depth)?),
        };
        self.input.take(size as u64).map(drop)
    }

    /// Records that take no bytes can double at every level, so those that were found `empty` are not entered again.
    fn skip_record(&mut self, id: RecordId, empty: &mut BTreeSet<usize>, depth: usize) -> Decoded {
        let (depth, before) = (deeper(depth)?, self.input.rest.len());
        for field in &self.schema.record(id).fields {
            match &field.ty {
                Type::Record(inner) if empty.contains(&inner.index()) => {}
                Type::Record(inner) => self.skip_record(*inner, empty, depth)?,
                other => self.skip(other, depth)?,
            }
        }
        if self.input.rest.len() == before {
            empty.insert(id.index());
        }
        Ok(())
    }

    fn skip_items(&mut self, has_keys: bool, ty: &Type, depth: usize) -> Decoded {
        loop {
            let count = match self.input.zigzag()? {
                0 => return Ok(()),
                ..0 => self.bytes().map(|_| 0)?,
                count => count,
            };
            for _ in 0..count {
                let before = self.input.rest.len();
                if has_keys {
                    self.bytes()?;
                }
                self.skip(ty, depth)?;
                // Items of no size could go on for ever.
                if self.input.rest.len() == before {
                    break;
                }
            }
        }
    }
}
