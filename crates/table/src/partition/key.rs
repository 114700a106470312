//! A row's partition as bytes. Keys sort as their integers and text do, which keeps each manifest's range narrow. No I/O.

use std::collections::HashMap;
use std::ops::Range;

use frazil_columns::{Batch, Layout, Physical, PlainValues};
use iceberg::spec::{Literal, PrimitiveLiteral, PrimitiveType, Struct, StructType, Transform};

use super::transform::Value;
use super::{Spec, Term};
use crate::schema::iceberg_type;

const NULL: u8 = 0;
const INTEGER: u8 = 1;
const FLOAT: u8 = 2;
const BYTES: u8 = 3;
/// Inside bytes, a zero is followed by this. One that is followed by another zero ends them.
const ESCAPE: u8 = 0xff;

/// A row whose value is so near the end of its type's range that it has no partition.
#[derive(Debug)]
pub struct Overflow(pub Term);

/// The keys of a batch's rows, found as the rows are appended.
#[derive(Default)]
pub(super) struct Keys {
    sources: Vec<Source>,
    /// For each source, where its next value begins.
    offsets: Vec<usize>,
    next_offsets: Vec<usize>,
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

struct Source {
    transform: Transform,
    /// None if the rows are from before the table had the column.
    leaf: Option<(usize, PrimitiveType)>,
}

impl Keys {
    /// To be called at first, and whenever the batch has been widened.
    pub fn bind(&mut self, spec: &Spec, layout: &Layout) {
        let sources = spec.fields.iter().map(|field| {
            let index = layout.leaves.iter().position(|leaf| leaf.column_id == field.source_id);
            let leaf = index.map(|index| (index, iceberg_type(layout.leaves[index].primitive)));
            Source { transform: field.transform, leaf }
        });
        self.sources = sources.collect();
        self.offsets.resize(self.sources.len(), 0);
    }

    pub fn rows(&self) -> usize {
        self.ends.len()
    }

    /// Takes in the batch's new rows: all of them, or none and then gives the index of the field that overflows.
    pub fn extend(&mut self, batch: &Batch) -> Result<(), usize> {
        let (rows, bytes) = (self.ends.len(), self.bytes.len());
        self.next_offsets.clone_from(&self.offsets);
        for row in rows..batch.rows() {
            for (index, (source, offset)) in self.sources.iter().zip(&mut self.next_offsets).enumerate() {
                let Some(value) = source.next_value(batch, row, offset) else {
                    self.ends.truncate(rows);
                    self.bytes.truncate(bytes);
                    return Err(index);
                };
                encode(value, &mut self.bytes);
            }
            self.ends.push(self.bytes.len());
        }
        std::mem::swap(&mut self.offsets, &mut self.next_offsets);
        Ok(())
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        std::iter::once(&0).chain(&self.ends).zip(&self.ends).map(|(start, end)| &self.bytes[*start..*end])
    }

    /// Stretches of rows that have the same key, up to so many rows in a group. Groups come as their first rows do.
    pub fn groups(&self, most_rows: usize) -> Vec<(&[u8], Vec<Range<usize>>)> {
        let mut groups: Vec<(_, Vec<Range<usize>>)> = Vec::new();
        // By key, its last group and the rows in that.
        let mut open = HashMap::<_, _, foldhash::fast::RandomState>::default();
        for (row, key) in self.iter().enumerate() {
            let (group, rows) = open.entry(key).or_insert((0, most_rows));
            if *rows == most_rows {
                (*group, *rows) = (groups.len(), 0);
                groups.push((key, Vec::new()));
            }
            *rows += 1;
            match groups[*group].1.last_mut().filter(|last| last.end == row) {
                Some(last) => last.end += 1,
                None => groups[*group].1.push(row..row + 1),
            }
        }
        groups
    }

    pub fn clear(&mut self) {
        self.offsets.fill(0);
        self.bytes.clear();
        self.ends.clear();
    }
}

impl Source {
    fn next_value<'a>(&self, batch: &'a Batch, row: usize, offset: &mut usize) -> Option<Value<'a>> {
        let Some((index, ty)) = &self.leaf else { return Some(Value::Null) };
        let (leaf, buffer) = (&batch.layout().leaves[*index], &batch.leaves[*index]);
        if leaf.max_definition > 0 && buffer.definitions[row] != leaf.max_definition {
            return Some(Value::Null);
        }
        let plain = PlainValues::new(&buffer.values[*offset..], leaf.physical).next()?;
        *offset += plain.len() + if leaf.physical == Physical::Bytes { 4 } else { 0 };
        Value::read(plain, leaf.physical, ty).transformed(self.transform, ty)
    }
}

fn encode(value: Value, key: &mut Vec<u8>) {
    match value {
        Value::Null => key.push(NULL),
        Value::Integer(integer) => {
            key.push(INTEGER);
            key.extend_from_slice(&(integer ^ i128::MIN).to_be_bytes());
        }
        Value::Float(float) => {
            key.push(FLOAT);
            key.extend_from_slice(&if float.is_nan() { f64::NAN } else { float }.to_be_bytes());
        }
        Value::Bytes(bytes) => {
            key.push(BYTES);
            for byte in bytes {
                key.push(*byte);
                key.extend((*byte == 0).then_some(ESCAPE));
            }
            key.extend_from_slice(&[0, 0]);
        }
    }
}

/// In the types that the table has now, which may be wider than those of the rows.
pub(super) fn decode(mut key: &[u8], ty: &StructType) -> Option<Struct> {
    let values = ty.fields().iter().map(|field| match *key.split_off_first()? {
        NULL => Some(None),
        tag => Some(Some(Literal::Primitive(decode_value(tag, &mut key, field.field_type.as_primitive_type()?)?))),
    });
    values.collect()
}

fn decode_value(tag: u8, key: &mut &[u8], ty: &PrimitiveType) -> Option<PrimitiveLiteral> {
    Some(match tag {
        INTEGER => {
            let integer = i128::from_be_bytes(*key.split_off(..16)?.first_chunk()?) ^ i128::MIN;
            match ty {
                PrimitiveType::Boolean => PrimitiveLiteral::Boolean(integer != 0),
                PrimitiveType::Int | PrimitiveType::Date => PrimitiveLiteral::Int(integer.try_into().ok()?),
                PrimitiveType::Decimal { .. } => PrimitiveLiteral::Int128(integer),
                _ => PrimitiveLiteral::Long(integer.try_into().ok()?),
            }
        }
        FLOAT => match (f64::from_be_bytes(*key.split_off(..8)?.first_chunk()?), ty) {
            (float, PrimitiveType::Float) => PrimitiveLiteral::Float((float as f32).into()),
            (float, _) => PrimitiveLiteral::Double(float.into()),
        },
        _ => {
            let mut bytes = Vec::new();
            loop {
                match *key.split_off_first()? {
                    0 if *key.split_off_first()? != ESCAPE => break,
                    byte => bytes.push(byte),
                }
            }
            match ty {
                PrimitiveType::String => PrimitiveLiteral::String(String::from_utf8(bytes).ok()?),
                _ => PrimitiveLiteral::Binary(bytes),
            }
        }
    })
}
