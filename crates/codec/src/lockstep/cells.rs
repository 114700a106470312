//! A group's values and levels, in the order in which they were found.
//!
//! A tier has a slot for each of its items, and one for each list that has none. Its leaves have a cell for each slot.
//! Slots come item by item across the rows, but those of one row are in order, so a stable sort by row is all it takes.

use super::input::{Bytes, Span, window};
use super::outline::{Gap, Outline, Repeat, Target};
use super::rows::{ByRow, Row, Rows};

/// The definition level of a cell that has a value.
pub(super) const PRESENT: u8 = u8::MAX;
/// Each key is compared with those before it.
const MOST_KEYS: u8 = 64;

#[derive(Default)]
pub(super) struct Cells {
    pub tiers: Vec<Slots>,
    pub leaves: Vec<Column>,
    /// How many more cells there may be.
    room: usize,
    /// For the values of one leaf on their way out.
    pub gathered: Vec<u64>,
}

#[derive(Default)]
pub(super) struct Slots {
    repetition: u8,
    /// The slot that each row is filling.
    current: ByRow<u32>,
    rows: Vec<Row>,
    repetitions: Vec<u8>,
    /// Of a map, by slot: a hash of the key, and the slot of the key before.
    keys: Vec<(u64, u32)>,
    /// Of a map, by row: the slot of its last key, and how many it has had.
    last_keys: ByRow<(u32, u8)>,
    /// Once sorted: the slots, their repetition levels, and where each row's begin among them.
    pub order: Vec<u32>,
    pub sorted_repetitions: Vec<u8>,
    pub starts: ByRow<u32>,
}

#[derive(Default)]
pub(super) struct Column {
    pub tier: Option<usize>,
    /// Numbers, or [`Span`]s. One that has no value holds what an earlier group left.
    pub values: Vec<u64>,
    /// Empty while all are present.
    pub definitions: Vec<u8>,
}

impl Cells {
    pub fn reset(&mut self, outline: &Outline, rows: usize) {
        // Groups that are large in different places would otherwise add up.
        if self.leaves.iter().map(|leaf| leaf.values.capacity()).sum::<usize>() > 2 * outline.most_cells {
            *self = Self::default();
        }
        self.tiers.resize_with(outline.tiers.len(), Slots::default);
        for (slots, tier) in self.tiers.iter_mut().zip(&outline.tiers) {
            slots.repetition = tier.repetition;
            slots.rows.clear();
            slots.repetitions.clear();
        }
        self.leaves.resize_with(outline.leaves.len(), Column::default);
        for (leaf, tier) in self.leaves.iter_mut().zip(&outline.leaves) {
            leaf.tier = *tier;
            leaf.definitions.clear();
        }
        self.room = outline.most_cells - rows * outline.leaves.len();
        self.tiers[0].add((0..rows).map(Row::new), |_| 0);
    }

    /// A leaf's cells, and the one that each row is filling.
    #[inline]
    pub fn values(&mut self, target: &Target) -> (&mut [u64], &ByRow<u32>) {
        let (leaf, tier) = (&mut self.leaves[target.leaf], &self.tiers[target.tier]);
        leaf.make_room(tier.rows.len());
        (&mut leaf.values, &tier.current)
    }

    /// A first item repeats at the level of what the list is in.
    fn add_first_items(&mut self, rows: &Rows, outer: usize, inner: usize) {
        let (before, from_inner) = self.tiers.split_at_mut(inner);
        let outer = &before[outer];
        from_inner[0].add(rows.iter(), |row| outer.repetitions[outer.current[row] as usize]);
    }

    /// False if there is no room for them.
    pub fn add_items(&mut self, rows: &Rows, list: &Repeat, are_first: bool) -> bool {
        let Gap { leaves, tier: outer, inner_tiers, .. } = &list.empty;
        let Some(room) = self.room.checked_sub(rows.len() * leaves.len().max(1)) else { return false };
        self.room = room;
        let tier = &mut self.tiers[inner_tiers.start];
        if are_first {
            rows.iter().for_each(|row| tier.last_keys[row] = (0, 0));
            self.add_first_items(rows, *outer, inner_tiers.start);
        } else {
            let repetition = tier.repetition;
            tier.add(rows.iter(), |_| repetition);
        }
        true
    }

    pub fn fill(&mut self, rows: &Rows, gap: &Gap) {
        gap.inner_tiers.clone().for_each(|inner| self.add_first_items(rows, gap.tier, inner));
        for leaf in &mut self.leaves[gap.leaves.clone()] {
            let tier = &self.tiers[leaf.tier.unwrap_or(0)];
            leaf.definitions.resize(tier.rows.len(), PRESENT);
            let definitions = &mut leaf.definitions[..];
            rows.iter().for_each(|row| definitions[tier.current[row] as usize] = gap.definition);
        }
    }

    /// The rows whose newest key looks like an earlier one of its map, or comes after too many.
    pub fn repeated_keys(&mut self, rows: &Rows, key: &Target, bytes: &Bytes) -> Rows {
        let (leaf, tier) = (&mut self.leaves[key.leaf], &mut self.tiers[key.tier]);
        leaf.make_room(tier.rows.len());
        tier.keys.resize(tier.rows.len(), (0, 0));
        let (values, keys, has_spans, mut repeated) =
            (&leaf.values[..], &mut tier.keys[..], key.has_spans(), Rows::default());
        for row in rows.iter() {
            let (slot, (last, count)) = (tier.current[row], tier.last_keys[row]);
            let cell = values[slot as usize];
            // Of a number only the lower half counts, since the upper half of a narrow one may hold anything.
            let hash = if has_spans { hash_of_ends(bytes, Span::of(cell)) } else { u64::from(cell as u32) };
            (keys[slot as usize], tier.last_keys[row]) = ((hash, last), (slot, (count + 1).min(MOST_KEYS)));
            let (is_known, _) = (0..count).fold((false, last), |(is_known, earlier), _| {
                let (known, before) = keys[earlier as usize];
                (is_known | (known == hash), before)
            });
            if is_known || count == MOST_KEYS {
                repeated.push(row);
            }
        }
        repeated
    }

    pub fn sort(&mut self) {
        self.tiers.iter_mut().for_each(Slots::sort);
        for leaf in &mut self.leaves {
            let slots = self.tiers[leaf.tier.unwrap_or(0)].rows.len();
            leaf.make_room(slots);
            if !leaf.definitions.is_empty() {
                leaf.definitions.resize(slots, PRESENT);
            }
        }
    }
}

impl Column {
    #[inline]
    fn make_room(&mut self, slots: usize) {
        if self.values.len() < slots {
            self.values.resize(slots, 0);
        }
    }
}

impl Slots {
    #[inline]
    fn add(&mut self, rows: impl Iterator<Item = Row>, repetition: impl Fn(Row) -> u8) {
        let first = self.rows.len();
        self.rows.extend(rows);
        self.repetitions.extend(self.rows[first..].iter().copied().map(repetition));
        (self.rows[first..].iter().zip(first as u32..)).for_each(|(row, slot)| self.current[*row] = slot);
    }

    fn sort(&mut self) {
        let mut next = ByRow::<u32>::default();
        self.rows.iter().for_each(|row| next[*row] += 1);
        next.iter_mut().fold(0, |before, count| before + std::mem::replace(count, before));
        self.starts.clone_from(&next);
        self.order.resize(self.rows.len(), 0);
        self.sorted_repetitions.resize(self.rows.len(), 0);
        let (order, sorted_repetitions) = (&mut self.order[..], &mut self.sorted_repetitions[..]);
        for (slot, (row, repetition)) in (0..).zip(self.rows.iter().zip(&self.repetitions)) {
            let place = next[*row] as usize;
            (order[place], sorted_repetitions[place]) = (slot, *repetition);
            next[*row] += 1;
        }
    }
}

/// Of its length, and its first and last eight bytes. Keys that it confuses only make a message be read alone.
#[inline(always)]
fn hash_of_ends(bytes: &Bytes, Span { start, len }: Span) -> u64 {
    let word = |at: u32| {
        let word = u64::from_le_bytes(*window(bytes, at).first_chunk().unwrap_or(&[0; _]));
        word.unbounded_shl(64 - 8 * len.min(8))
    };
    word(start).wrapping_mul(0x9e37_79b9_7f4a_7c15) ^ word(start.wrapping_add(len.saturating_sub(8))) ^ u64::from(len)
}
