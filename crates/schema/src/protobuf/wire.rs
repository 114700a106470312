//! How a message's fields travel, which the type model does not say.

use std::sync::Arc;

use crate::{Enum, RecordId};

/// The fields of one message, in the order of its record's fields.
#[derive(Debug, Clone, Default)]
pub struct MessageWire {
    pub fields: Vec<FieldWire>,
    /// Field numbers with their indexes, sorted.
    by_number: Vec<(u32, usize)>,
    /// Oneofs with the indexes of their members, sorted.
    by_oneof: Vec<(i32, usize)>,
}

impl MessageWire {
    /// None if two fields share a number.
    pub(super) fn new(fields: Vec<FieldWire>) -> Option<Self> {
        let mut by_number: Vec<_> = fields.iter().enumerate().map(|(index, field)| (field.number, index)).collect();
        by_number.sort_unstable();
        let mut by_oneof: Vec<_> =
            fields.iter().enumerate().filter_map(|(index, field)| Some((field.oneof?, index))).collect();
        by_oneof.sort_unstable();
        by_number.windows(2).all(|pair| pair[0].0 != pair[1].0).then_some(Self { fields, by_number, by_oneof })
    }

    /// The fields' indexes, in the order in which encoders write them.
    pub fn in_number_order(&self) -> impl Iterator<Item = usize> {
        self.by_number.iter().map(|(_, index)| *index)
    }

    /// The indexes of the fields in a oneof.
    #[inline]
    pub fn members_of(&self, oneof: i32) -> impl Iterator<Item = usize> {
        let from_first = &self.by_oneof[self.by_oneof.partition_point(|(known, _)| *known < oneof)..];
        from_first.iter().take_while(move |(known, _)| *known == oneof).map(|(_, index)| *index)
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_oneof_has_its_members_wherever_they_stand() {
        let field =
            |(number, oneof)| FieldWire { number, presence: Presence::Explicit, encoding: Encoding::Bool, oneof };
        let wire = MessageWire::new((1..).zip([Some(1), None, Some(0), Some(1)]).map(field).collect()).unwrap();
        assert_eq!([0, 1, 2].map(|oneof| wire.members_of(oneof).collect::<Vec<_>>()), [vec![2], vec![0, 3], vec![]]);
    }
}
