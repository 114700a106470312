//! A column chunk's distinct values, for as long as keeping them pays.

use std::hash::{BuildHasher, Hasher};

use frazil_columns::{Physical, PlainValues};
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

/// Readers hold a dictionary in memory, and a larger one no longer fits the writer's cache.
const MAX_BYTES: usize = 1 << 20;
/// So many new values in a row show that a column has no repeats, without waiting for the end of the page.
const SAMPLE: usize = 1024;

pub(super) struct Dictionary {
    physical: Physical,
    /// The dictionary page.
    pub plain: Vec<u8>,
    pub len: u32,
    slots: HashTable<Slot>,
    hasher: foldhash::fast::RandomState,
}

#[derive(Clone, Copy)]
struct Slot {
    start: u32,
    end: u32,
    index: u32,
}

impl Dictionary {
    pub fn new(physical: Physical) -> Self {
        Self { physical, plain: Vec::new(), len: 0, slots: HashTable::new(), hasher: Default::default() }
    }

    pub fn memory(&self) -> usize {
        self.plain.capacity() + self.slots.allocation_size()
    }

    /// Replaces a page's values by indexes. False if the page is better left plain: the dictionary then has what it
    /// had before, and takes no more.
    pub fn encode(&mut self, values: &[u8], indexes: &mut Vec<u32>) -> bool {
        let before = (self.plain.len(), self.len);
        indexes.clear();
        // Numbers get a loop of their own, in which their length is a constant.
        let finished = match self.physical.width() {
            Some(4) => self.look_up(values.as_chunks::<4>().0.iter().map(|value| &value[..]), indexes),
            Some(8) => self.look_up(values.as_chunks::<8>().0.iter().map(|value| &value[..]), indexes),
            _ => self.look_up(PlainValues::new(values, self.physical), indexes),
        };
        let pays = finished && 2 * (self.len - before.1) as usize <= indexes.len();
        if !pays {
            self.plain.truncate(before.0);
            self.plain.shrink_to_fit();
            (self.len, self.slots) = (before.1, HashTable::new());
        }
        pays
    }

    #[inline]
    fn look_up<'a>(&mut self, values: impl Iterator<Item = &'a [u8]>, indexes: &mut Vec<u32>) -> bool {
        let Self { physical, plain, len, slots, hasher } = self;
        let hash = |value: &[u8]| {
            let mut state = hasher.build_hasher();
            state.write(value);
            state.finish()
        };
        let len_before = *len;
        for value in values {
            let held = |slot: &Slot| &plain[slot.start as usize..slot.end as usize];
            let index = match slots.entry(hash(value), |slot| held(slot) == value, |slot| hash(held(slot))) {
                Entry::Occupied(slot) => slot.get().index,
                Entry::Vacant(slot) => {
                    let added = (*len - len_before) as usize;
                    if plain.len() + value.len() > MAX_BYTES || (added == SAMPLE && added * 16 > indexes.len() * 15) {
                        return false;
                    }
                    if *physical == Physical::Bytes {
                        plain.extend_from_slice(&(value.len() as u32).to_le_bytes());
                    }
                    slot.insert(Slot {
                        start: plain.len() as u32,
                        end: (plain.len() + value.len()) as u32,
                        index: *len,
                    });
                    plain.extend_from_slice(value);
                    *len += 1;
                    *len - 1
                }
            };
            indexes.push(index);
        }
        true
    }
}
