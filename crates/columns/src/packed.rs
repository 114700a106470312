//! A batch's rows one by one, as bytes that can be sorted and set aside. They mean nothing without the layout.

use crate::Batch;
use crate::batch::size_of_values;

/// Goes through a batch's rows in order.
pub struct RowPacker<'a> {
    batch: &'a Batch,
    /// For each leaf, the levels and the bytes of values that have been passed.
    passed: Vec<(usize, usize)>,
}

impl<'a> RowPacker<'a> {
    pub fn new(batch: &'a Batch) -> Self {
        Self { batch, passed: vec![(0, 0); batch.leaves.len()] }
    }

    /// To be called at most once for each of the batch's rows.
    pub fn pack_next(&mut self, packed: &mut Vec<u8>) {
        let leaves = self.batch.layout.leaves.iter().zip(&self.batch.leaves);
        for ((leaf, buffer), (level, byte)) in leaves.zip(&mut self.passed) {
            let mut levels = 1;
            if leaf.max_repetition > 0 {
                levels += buffer.repetitions[*level + 1..].iter().take_while(|level| **level != 0).count();
                packed.extend_from_slice(&(levels as u32).to_le_bytes());
                append(packed, &buffer.repetitions[*level..], levels);
            }
            let mut values = levels;
            if leaf.max_definition > 0 {
                let definitions = &buffer.definitions[*level..][..levels];
                append(packed, &buffer.definitions[*level..], levels);
                values = definitions.iter().filter(|level| **level == leaf.max_definition).count();
            }
            let bytes = size_of_values(&buffer.values[*byte..], leaf.physical, values);
            append(packed, &buffer.values[*byte..], bytes);
            (*level, *byte) = (*level + levels, *byte + bytes);
        }
    }
}

impl Batch {
    /// Appends rows that were packed from this layout. None if they end in the middle of one.
    pub fn unpack(&mut self, mut packed: &[u8]) -> Option<()> {
        while !packed.is_empty() {
            for (leaf, buffer) in self.layout.leaves.iter().zip(&mut self.leaves) {
                let mut levels = 1;
                if leaf.max_repetition > 0 {
                    levels = u32::from_le_bytes(*packed.split_off(..4)?.first_chunk()?) as usize;
                    take(&mut buffer.repetitions, &mut packed, levels)?;
                }
                let mut values = levels;
                if leaf.max_definition > 0 {
                    let definitions = take(&mut buffer.definitions, &mut packed, levels)?;
                    values = definitions.iter().filter(|level| **level == leaf.max_definition).count();
                }
                let bytes = size_of_values(packed, leaf.physical, values);
                take(&mut buffer.values, &mut packed, bytes)?;
            }
            self.finish_row();
        }
        Some(())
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

/// Moves bytes off the front of `from`, and gives them.
#[inline(always)]
fn take<'a>(to: &mut Vec<u8>, from: &mut &'a [u8], length: usize) -> Option<&'a [u8]> {
    let all = *from;
    from.split_off(..length).inspect(|_| append(to, all, length))
}
