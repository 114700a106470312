//! A group's cells into a batch's buffers, one leaf at a time.

use std::ops::Range;

use frazil_columns::{Batch, Physical};

use super::cells::{Cells, PRESENT};
use super::input::{Bytes, Span, window};
use super::rows::Row;
use crate::sink::CELL_BYTES;

/// Gives about how many bytes the batch has gained.
pub(super) fn append(cells: &mut Cells, bytes: &Bytes, rows: Range<usize>, batch: &mut Batch) -> usize {
    let (layout, mut added) = (batch.layout().clone(), 0);
    for ((column, leaf), buffer) in cells.leaves.iter().zip(&layout.leaves).zip(&mut batch.leaves) {
        let Some(tier) = column.tier.map(|tier| &cells.tiers[tier]) else { continue };
        let range = tier.starts[Row::new(rows.start)] as usize..tier.starts[Row::new(rows.end)] as usize;
        let (slots, gathered, values) = (&tier.order[range.clone()], &mut cells.gathered, &column.values[..]);
        if leaf.max_repetition > 0 {
            buffer.repetitions.extend_from_slice(&tier.sorted_repetitions[range.clone()]);
        }
        let first_level = buffer.definitions.len();
        if leaf.max_definition > 0 {
            buffer.definitions.resize(first_level + slots.len(), leaf.max_definition);
        }
        gathered.clear();
        let present = if !column.definitions.is_empty() {
            gathered.resize(slots.len(), 0);
            let (gathered, definitions, mut count) = (&mut gathered[..], &column.definitions[..], 0);
            for (slot, level) in slots.iter().zip(&mut buffer.definitions[first_level..]) {
                let definition = definitions[*slot as usize];
                (*level, gathered[count]) = (definition.min(*level), values[*slot as usize]);
                count += usize::from(definition == PRESENT);
            }
            &gathered[..count]
        } else if leaf.max_repetition > 0 {
            gathered.extend(slots.iter().map(|slot| values[*slot as usize]));
            gathered
        } else {
            &values[range]
        };
        added += slots.len() * CELL_BYTES + put(present, leaf.physical, bytes, &mut buffer.values);
    }
    batch.finish_rows(rows.len());
    added
}

/// Gives the bytes of text among them.
fn put(cells: &[u64], physical: Physical, bytes: &Bytes, out: &mut Vec<u8>) -> usize {
    let spans = || cells.iter().copied().map(Span::of);
    let value = |span: Span| &bytes[span.start as usize..][..span.len as usize];
    match physical {
        Physical::Boolean => out.extend(cells.iter().map(|cell| *cell as u8)),
        Physical::Int32 | Physical::Float => out.extend(cells.iter().flat_map(|cell| (*cell as u32).to_le_bytes())),
        Physical::Int64 | Physical::Double => out.extend(cells.iter().flat_map(|cell| cell.to_le_bytes())),
        Physical::Fixed(size) => {
            spans().for_each(|span| out.extend_from_slice(value(span)));
            return size * cells.len();
        }
        Physical::Bytes => {
            let (total, any_bits) = spans().fold((0, 0), |(total, bits), span| (total + span.len, bits | span.len));
            match any_bits {
                ..16 => put_short::<16>(cells, total as usize, bytes, out),
                16..32 => put_short::<32>(cells, total as usize, bytes, out),
                32..64 => put_short::<64>(cells, total as usize, bytes, out),
                _ => spans().for_each(|span| {
                    out.extend_from_slice(&span.len.to_le_bytes());
                    out.extend_from_slice(value(span));
                }),
            }
            return total as usize;
        }
    }
    0
}

/// Copies `SIZE` bytes for each value, and lets the next overwrite what is too much.
#[inline(never)]
fn put_short<const SIZE: usize>(cells: &[u64], total: usize, bytes: &Bytes, out: &mut Vec<u8>) {
    let (mut at, end) = (out.len(), out.len() + 4 * cells.len() + total);
    out.resize(end + SIZE, 0);
    let room = &mut out[..];
    for Span { start, len } in cells.iter().copied().map(Span::of) {
        let (length, text) = room[at..][..4 + SIZE].split_at_mut(4);
        length.copy_from_slice(&len.to_le_bytes());
        text.copy_from_slice(&window(bytes, start)[..SIZE]);
        at += 4 + len as usize;
    }
    out.truncate(end);
}
