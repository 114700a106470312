//! Some of a batch's rows as bytes that can be set aside. They mean nothing without the layout.
//!
//! A pack is its number of rows, and then for each leaf: its number of levels if it repeats, the size of its values,
//! its levels, and its values. So unpacking copies whole stretches.

use std::ops::Range;

use crate::{Batch, Leaf, LeafBuffer, Physical};

/// Knows where each of a batch's rows begins.
pub struct RowPacker<'a> {
    batch: &'a Batch,
    starts: Vec<Starts>,
}

/// In one leaf: for each row, and then for the end.
struct Starts {
    /// Empty if each row has one level.
    levels: Vec<u32>,
    value_bytes: Vec<u32>,
}

impl<'a> RowPacker<'a> {
    /// None if a leaf has 4 GiB or more.
    pub fn new(batch: &'a Batch) -> Option<Self> {
        let leaves = batch.layout.leaves.iter().zip(&batch.leaves);
        let starts = leaves.map(|(leaf, buffer)| Starts::find(leaf, buffer, batch.rows())).collect::<Option<_>>()?;
        Some(Self { batch, starts })
    }

    /// Appends one pack with these stretches of rows.
    pub fn pack(&self, rows: &[Range<usize>], packed: &mut Vec<u8>) {
        push_count(rows.iter().map(Range::len).sum(), packed);
        for ((leaf, buffer), starts) in self.batch.layout.leaves.iter().zip(&self.batch.leaves).zip(&self.starts) {
            let (levels, values) = (spans(&starts.levels, rows), spans(&starts.value_bytes, rows));
            if leaf.max_repetition > 0 {
                push_count(levels.clone().map(|span| span.len()).sum(), packed);
            }
            push_count(values.clone().map(|span| span.len()).sum(), packed);
            if leaf.max_repetition > 0 {
                gather(&buffer.repetitions, levels.clone(), packed);
                gather(&buffer.definitions, levels, packed);
            } else if leaf.max_definition > 0 {
                gather(&buffer.definitions, rows.iter().cloned(), packed);
            }
            gather(&buffer.values, values, packed);
        }
    }
}

impl Starts {
    fn find(leaf: &Leaf, buffer: &LeafBuffer, rows: usize) -> Option<Self> {
        u32::try_from(buffer.values.len().max(buffer.definitions.len())).ok()?;
        // Without a branch on whether a value is there, which could not be predicted.
        let (mut end, width) = (0, leaf.physical.width().unwrap_or(4));
        let mut pass = |is_present: bool| {
            let length = buffer.values[end..].first_chunk().filter(|_| leaf.physical == Physical::Bytes);
            let start = end;
            end += usize::from(is_present) * (width + length.map_or(0, |length| u32::from_le_bytes(*length) as usize));
            start as u32
        };
        let presence = buffer.definitions.iter().map(|level| *level == leaf.max_definition);
        let (mut levels, mut value_bytes) = (Vec::new(), Vec::with_capacity(rows + 1));
        if leaf.max_repetition > 0 {
            (levels, value_bytes) = (vec![0; rows + 1], vec![0; rows + 1]);
            // Each level is written as if it began the next row, and stays only if it does.
            let mut next = 0;
            for (level, (repetition, is_present)) in buffer.repetitions.iter().zip(presence).enumerate() {
                (levels[next], value_bytes[next]) = (level as u32, pass(is_present));
                next += usize::from(*repetition == 0);
            }
            levels[rows] = buffer.repetitions.len() as u32;
            value_bytes.truncate(rows);
        } else if leaf.max_definition > 0 {
            value_bytes.extend(presence.map(pass));
        } else {
            value_bytes.extend((0..rows).map(|_| pass(true)));
        }
        value_bytes.push(buffer.values.len() as u32);
        Some(Self { levels, value_bytes })
    }
}

impl Batch {
    /// Appends packs of this layout. None if they end in the middle of one.
    pub fn unpack(&mut self, mut packed: &[u8]) -> Option<()> {
        while !packed.is_empty() {
            let rows = take_count(&mut packed)?;
            for (leaf, buffer) in self.layout.leaves.iter().zip(&mut self.leaves) {
                let levels = if leaf.max_repetition > 0 { take_count(&mut packed)? } else { rows };
                let value_bytes = take_count(&mut packed)?;
                if leaf.max_repetition > 0 {
                    take(&mut buffer.repetitions, &mut packed, levels)?;
                }
                if leaf.max_definition > 0 {
                    take(&mut buffer.definitions, &mut packed, levels)?;
                }
                take(&mut buffer.values, &mut packed, value_bytes)?;
            }
            self.rows += rows;
        }
        Some(())
    }
}

#[inline(always)]
fn spans<'a>(starts: &'a [u32], rows: &'a [Range<usize>]) -> impl Iterator<Item = Range<usize>> + Clone + 'a {
    rows.iter().map(|rows| starts[rows.start] as usize..starts[rows.end] as usize)
}

#[inline(always)]
fn gather(from: &[u8], spans: impl Iterator<Item = Range<usize>>, to: &mut Vec<u8>) {
    for span in spans {
        append(to, &from[span.start..], span.len());
    }
}

/// Appends the first bytes of `from`. They are mostly few, and a copy of a fixed length needs neither a call nor a
/// branch that depends on how few.
#[inline(always)]
fn append(to: &mut Vec<u8>, from: &[u8], length: usize) {
    match from.first_chunk::<32>() {
        Some(block) if length <= block.len() => {
            let end = to.len() + length;
            to.extend_from_slice(block);
            to.truncate(end);
        }
        _ => to.extend_from_slice(&from[..length]),
    }
}

/// Moves bytes off the front of `from`.
#[inline(always)]
fn take(to: &mut Vec<u8>, from: &mut &[u8], length: usize) -> Option<()> {
    let all = *from;
    from.split_off(..length).map(|_| append(to, all, length))
}

/// One byte, or a mark and four more. With many partitions, most packs have a single row.
#[inline(always)]
fn push_count(count: usize, packed: &mut Vec<u8>) {
    packed.push(count.min(u8::MAX.into()) as u8);
    if count >= u8::MAX.into() {
        packed.extend_from_slice(&(count as u32).to_le_bytes());
    }
}

#[inline(always)]
fn take_count(packed: &mut &[u8]) -> Option<usize> {
    match *packed.split_off_first()? {
        u8::MAX => Some(u32::from_le_bytes(*packed.split_off(..4)?.first_chunk()?) as usize),
        count => Some(count.into()),
    }
}
