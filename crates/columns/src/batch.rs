//! Rows on their way to a file, already split into Parquet's levels and values.

use std::sync::Arc;

use crate::{Layout, Leaf, Physical};

#[derive(Debug)]
pub struct Batch {
    pub(crate) layout: Arc<Layout>,
    /// In the order of the layout's leaves.
    pub leaves: Vec<LeafBuffer>,
    pub(crate) rows: usize,
}

#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct LeafBuffer {
    /// The values that are not null, as [`Physical`] describes.
    pub values: Vec<u8>,
    /// Empty when the leaf's highest definition level is zero.
    pub definitions: Vec<u8>,
    /// Empty when the leaf is in no list or map.
    pub repetitions: Vec<u8>,
    /// Where the last abandoned row began. Finding the next one starts here, so good rows pay nothing for rollback.
    whole: Extent,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
struct Extent {
    rows: usize,
    levels: usize,
    value_bytes: usize,
}

impl Batch {
    /// A batch becomes one page, and readers skip and buffer by the page. Iceberg's Java writer has the same.
    pub const FULL_ROWS: usize = 20_000;

    pub fn new(layout: Arc<Layout>) -> Self {
        Self { leaves: vec![LeafBuffer::default(); layout.leaves.len()], layout, rows: 0 }
    }

    pub fn layout(&self) -> &Arc<Layout> {
        &self.layout
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Of its levels and values.
    pub fn bytes(&self) -> usize {
        self.leaves.iter().map(|leaf| leaf.values.len() + leaf.definitions.len() + leaf.repetitions.len()).sum()
    }

    /// To be called once every leaf has been given the row.
    #[inline]
    pub fn finish_row(&mut self) {
        self.rows += 1;
    }

    #[inline]
    pub fn finish_rows(&mut self, count: usize) {
        self.rows += count;
    }

    /// Takes back whatever was appended since the last finished row.
    pub fn abandon_row(&mut self) {
        self.truncate(self.rows);
    }

    /// Keeps only the first rows.
    pub fn truncate(&mut self, rows: usize) {
        self.rows = rows;
        for (buffer, leaf) in self.leaves.iter_mut().zip(&self.layout.leaves) {
            buffer.truncate(leaf, self.rows);
        }
    }

    /// Empties the batch. Each buffer keeps room for about what it held, and gives back the rest.
    pub fn clear(&mut self) {
        self.rows = 0;
        for leaf in &mut self.leaves {
            leaf.whole = Extent::default();
            for buffer in [&mut leaf.values, &mut leaf.definitions, &mut leaf.repetitions] {
                buffer.shrink_to(2 * buffer.len());
                buffer.clear();
            }
        }
    }
}

impl LeafBuffer {
    #[inline]
    pub fn push_bytes(&mut self, bytes: &[u8]) {
        self.values.reserve(4 + bytes.len());
        self.values.extend_from_slice(&(bytes.len() as u32).to_le_bytes());
        self.values.extend_from_slice(bytes);
    }

    fn truncate(&mut self, leaf: &Leaf, rows: usize) {
        let from = if self.whole.rows <= rows { self.whole } else { Extent::default() };
        let levels = if leaf.max_repetition == 0 {
            rows
        } else {
            let mut starts = self.repetitions.iter().enumerate().skip(from.levels).filter(|(_, level)| **level == 0);
            starts.nth(rows - from.rows).map_or(self.repetitions.len(), |(index, _)| index)
        };
        let values = match leaf.max_definition {
            0 => levels - from.levels,
            present => self.definitions[from.levels..levels].iter().filter(|level| **level == present).count(),
        };
        let added_bytes = size_of_values(&self.values[from.value_bytes..], leaf.physical, values);
        self.whole = Extent { rows, levels, value_bytes: from.value_bytes + added_bytes };
        self.values.truncate(self.whole.value_bytes);
        self.definitions.truncate(levels);
        self.repetitions.truncate(levels);
    }
}

/// The bytes that the first `count` values take.
#[inline]
fn size_of_values(values: &[u8], physical: Physical, count: usize) -> usize {
    match physical.width() {
        Some(width) => count * width,
        None => PlainValues::new(values, physical).take(count).map(|value| 4 + value.len()).sum(),
    }
}

/// The values in a leaf's buffer, one by one, without their lengths.
#[derive(Debug, Clone)]
pub struct PlainValues<'a> {
    rest: &'a [u8],
    width: Option<usize>,
}

impl<'a> PlainValues<'a> {
    #[inline]
    pub fn new(values: &'a [u8], physical: Physical) -> Self {
        Self { rest: values, width: physical.width() }
    }
}

impl<'a> Iterator for PlainValues<'a> {
    type Item = &'a [u8];

    #[inline]
    fn next(&mut self) -> Option<&'a [u8]> {
        let (length, rest) = match self.width {
            Some(width) => (width, self.rest),
            None => self.rest.split_first_chunk().map(|(length, rest)| (u32::from_le_bytes(*length) as usize, rest))?,
        };
        let (value, rest) = rest.split_at_checked(length)?;
        self.rest = rest;
        Some(value)
    }
}
