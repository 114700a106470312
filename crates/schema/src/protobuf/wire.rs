//! How a message's fields travel, which the type model does not say.

use std::sync::Arc;

use crate::{Enum, RecordId};

/// The fields of one message, in the order of its record's fields.
#[derive(Debug, Clone, Default)]
pub struct MessageWire {
    pub fields: Vec<FieldWire>,
    /// Field numbers with their indexes, sorted.
    by_number: Vec<(u32, usize)>,
}

impl MessageWire {
    /// None if two fields share a number.
    pub(super) fn new(fields: Vec<FieldWire>) -> Option<Self> {
        let mut by_number: Vec<_> = fields.iter().enumerate().map(|(index, field)| (field.number, index)).collect();
        by_number.sort_unstable();
        by_number.windows(2).all(|pair| pair[0].0 != pair[1].0).then_some(Self { fields, by_number })
    }

    /// The fields' indexes, in the order in which encoders write them.
    pub fn in_number_order(&self) -> impl Iterator<Item = usize> {
        self.by_number.iter().map(|(_, index)| *index)
    }

    #[inline]
    pub fn index_of(&self, number: u32) -> Option<usize> {
        // Most messages number their fields 1, 2, 3...
        match self.by_number.get((number as usize).wrapping_sub(1)) {
            Some(&(found, index)) if found == number => Some(index),
            _ => Some(self.by_number[self.by_number.binary_search_by_key(&number, |(number, _)| *number).ok()?].1),
        }
    }
}

#[derive(Debug, Clone)]
pub struct FieldWire {
    pub number: u32,
    pub presence: Presence,
    /// For a map, the encoding of its values.
    pub encoding: Encoding,
    pub oneof: Option<i32>,
}

#[derive(Debug, Clone)]
pub enum Presence {
    /// Absent means zero, or empty.
    Implicit,
    /// Absent means null.
    Explicit,
    Required,
    Repeated,
    Map {
        key: Encoding,
    },
}

#[derive(Debug, Clone)]
pub enum Encoding {
    Double,
    Float,
    Int32,
    Int64,
    Uint32,
    Uint64,
    Sint32,
    Sint64,
    Fixed32,
    Fixed64,
    Sfixed32,
    Sfixed64,
    Bool,
    String,
    Bytes,
    Enum(Arc<Enum>),
    Message(RecordId),
    Group(RecordId),
    Timestamp,
    /// `google.protobuf.Int32Value` and its kin: a message around one value.
    Wrapper(Box<Encoding>),
    FreeForm(FreeForm),
}

/// The well-known types that hold JSON.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FreeForm {
    Struct,
    List,
    Value,
}
