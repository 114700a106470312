//! A column chunk's distinct values, for as long as keeping them pays.
//!
//! Every value of most columns is looked up here. A general hash table branches on the length of each key, once to hash
//! it and once to compare it, and those branches cannot be predicted. This one reads a fixed number of words, and masks
//! what lies beyond the value.

use std::hash::BuildHasher;
use std::hint::select_unpredictable;

use foldhash::fast::RandomState;
use frazil_columns::Physical;

/// Readers hold a dictionary in memory.
const MAX_BYTES: usize = 4 << 20;
const INDEX_BITS: u32 = 18;
const MAX_ENTRIES: u32 = (1 << INDEX_BITS) - 1;
/// If nearly all of a page's first so many values are new, it has too few repeats, and the rest is not looked at.
const SAMPLE: usize = 1024;
/// A dictionary with fewer entries than this stays in the processor's cache.
const CACHED_ENTRIES: u32 = 2048;
/// Of a larger one, the memory for so many values is asked for at a time.
const GROUP: usize = 64;
/// A first page of this many values is likely to be followed by more, which will find its values known.
const LARGE_PAGE: usize = 8192;
/// The most words that are read of a value. Enough zeros for that follow the last entry.
const MOST_WORDS: usize = 6;
const PADDING: usize = 4 + 8 * MOST_WORDS;

pub(super) struct Dictionary {
    physical: Physical,
    /// The values as in a page, so with their lengths, and then the padding.
    entries: Vec<u8>,
    len: u32,
    /// How many words are read of each value. Settled by the first page.
    words: usize,
    /// Open addressing. A power of two of them, and at most half are taken.
    slots: Vec<Slot>,
    /// Random, so that a sender cannot choose values that collide.
    keys: [u64; MOST_WORDS],
    long_hasher: RandomState,
}

#[derive(Clone, Copy, Default)]
struct Slot {
    start: u32,
    /// A hash's tag, above the entry's index. Zero in a free slot.
    mark: u32,
}

#[derive(Clone, Copy, Default)]
struct Hash {
    place: u32,
    /// Never zero, and zero where a mark has its index.
    tag: u32,
}

impl Hash {
    #[inline(always)]
    fn new(bits: u64) -> Self {
        Self { place: bits as u32, tag: (bits >> 32) as u32 & !MAX_ENTRIES | 1 << 31 }
    }

    #[inline(always)]
    fn marks(self, slot: Slot) -> bool {
        slot.mark & !MAX_ENTRIES == self.tag
    }
}

/// How values lie in a page: each with its length if `WIDTH` is zero. Up to `WORDS` of each are compared at once.
#[derive(Clone, Copy)]
struct Form<const WORDS: usize, const WIDTH: usize> {
    /// Where `WIDTH` is [`ANY_WIDTH`].
    width: usize,
}

const ANY_WIDTH: usize = usize::MAX;

impl<const WORDS: usize, const WIDTH: usize> Form<WORDS, WIDTH> {
    const PREFIX: usize = if WIDTH == 0 { 4 } else { 0 };

    /// Of the value that `values` begins with, without the bytes that say so.
    #[inline(always)]
    fn length(self, values: &[u8]) -> usize {
        match WIDTH {
            0 => values.first_chunk().map_or(0, |length| u32::from_le_bytes(*length) as usize),
            ANY_WIDTH => self.width,
            _ => WIDTH,
        }
    }

    /// With those bytes.
    #[inline(always)]
    fn size(self, values: &[u8]) -> usize {
        Self::PREFIX + self.length(values)
    }

    /// With zeros after the value. None if it is too long, or too near the end.
    #[inline(always)]
    fn words(self, values: &[u8], length: usize) -> Option<[u64; WORDS]> {
        const ONES_THEN_ZEROS: &[[u8; 8 * MOST_WORDS]; 2] = &[[0xff; _], [0; _]];
        let all = whole_words::<WORDS>(&values.get(..Self::PREFIX + 8 * WORDS)?[Self::PREFIX..]);
        let mask = (length <= 8 * WORDS).then(|| &ONES_THEN_ZEROS.as_flattened()[8 * MOST_WORDS - length..])?;
        let mask = whole_words::<WORDS>(mask);
        Some(std::array::from_fn(|index| all[index] & mask[index]))
    }
}

impl Dictionary {
    pub fn new(physical: Physical) -> Self {
        let long_hasher = RandomState::default();
        let keys = std::array::from_fn(|index| long_hasher.hash_one(index));
        Self { physical, entries: Vec::new(), len: 0, words: 0, slots: Vec::new(), keys, long_hasher }
    }

    /// The dictionary page.
    pub fn page(&self) -> &[u8] {
        &self.entries[..self.entries.len().saturating_sub(PADDING)]
    }

    pub fn len(&self) -> u32 {
        self.len
    }

    pub fn memory(&self) -> usize {
        self.entries.capacity() + self.slots.len() * size_of::<Slot>()
    }

    /// Replaces a page's `count` values by indexes. False if the page is better left plain: the dictionary then has
    /// what it had before, and takes no more.
    pub fn encode(&mut self, values: &[u8], count: usize, indexes: &mut Vec<u32>) -> bool {
        let (bytes_before, len_before) = (self.page().len(), self.len);
        if self.slots.is_empty() {
            self.entries.resize(PADDING, 0);
            self.slots = vec![Slot::default(); 64];
            let usual_length = (values.len() / count.max(1)).saturating_sub(4);
            self.words = (usual_length * 5 / 4).div_ceil(16).clamp(1, MOST_WORDS / 2) * 2;
        }
        indexes.resize(count, 0);
        let width = self.physical.width().unwrap_or(0);
        let finished = match (self.physical.width(), self.words) {
            (Some(4), _) => self.look_up(Form::<1, 4> { width }, values, indexes),
            (Some(8), _) => self.look_up(Form::<1, 8> { width }, values, indexes),
            (Some(_), _) => self.look_up(Form::<2, ANY_WIDTH> { width }, values, indexes),
            (None, 2) => self.look_up(Form::<2, 0> { width }, values, indexes),
            (None, 4) => self.look_up(Form::<4, 0> { width }, values, indexes),
            (None, _) => self.look_up(Form::<MOST_WORDS, 0> { width }, values, indexes),
        };
        let most_new = if len_before == 0 && count >= LARGE_PAGE { count * 3 / 4 } else { count / 2 };
        let pays = finished.is_some() && (self.len - len_before) as usize <= most_new;
        if !pays {
            self.entries.truncate(bytes_before + PADDING);
            self.entries.shrink_to_fit();
            (self.len, self.slots) = (len_before, Vec::new());
        }
        pays
    }

    /// None if it gives up.
    #[inline(never)]
    fn look_up<const WORDS: usize, const WIDTH: usize>(
        &mut self,
        form: Form<WORDS, WIDTH>,
        mut values: &[u8],
        indexes: &mut [u32],
    ) -> Option<()> {
        let (len_before, mut hashes) = (self.len, [Hash::default(); GROUP]);
        for (number, group) in indexes.chunks_mut(GROUP).enumerate() {
            let (hashes, is_large) = (&mut hashes[..group.len()], self.len >= CACHED_ENTRIES);
            if is_large {
                self.foresee(form, values, hashes);
            }
            let mut done = 0;
            loop {
                let rest = &mut group[done..];
                done += match is_large {
                    true => self.find_known(form, &mut values, rest, |place, _, _| hashes[done + place]),
                    false => {
                        self.find_known(form, &mut values, rest, |_, words, length| self.hash_words(words, length))
                    }
                };
                let Some(index) = group.get_mut(done) else { break };
                *index = self.find_or_add(form, values)?;
                (values, done) = (&values[form.size(values)..], done + 1);
            }
            if number + 1 == SAMPLE / GROUP && (self.len - len_before) as usize > SAMPLE - SAMPLE / 128 {
                return None;
            }
        }
        Some(())
    }

    /// Hashes the first values, and asks for their slots and then for their entries, so as to wait for all at once.
    #[inline(never)]
    fn foresee<const WORDS: usize, const WIDTH: usize>(
        &self,
        form: Form<WORDS, WIDTH>,
        mut values: &[u8],
        hashes: &mut [Hash],
    ) {
        let (slots, entries, prefix) = (&self.slots[..], &self.entries[..], Form::<WORDS, WIDTH>::PREFIX);
        let Some(last) = slots.len().checked_sub(1) else { return };
        for hash in &mut *hashes {
            let length = form.length(values);
            *hash = form.words(values, length).map_or(*hash, |words| self.hash_words(words, length));
            prefetch(&slots[hash.place as usize & last]);
            values = values.get(prefix + length..).unwrap_or_default();
        }
        for hash in hashes {
            let [first, second] = [0, 1].map(|step| slots[(hash.place as usize + step) & last]);
            let start = select_unpredictable(hash.marks(first), first.start, second.start) as usize;
            prefetch(&entries[start]);
            if WORDS > 1 {
                prefetch(&entries[start + prefix + 8 * WORDS - 1]);
            }
        }
    }

    /// Takes values off the front until one is new or unusual, and gives their number.
    #[inline(always)]
    fn find_known<const WORDS: usize, const WIDTH: usize>(
        &self,
        form: Form<WORDS, WIDTH>,
        values: &mut &[u8],
        indexes: &mut [u32],
        hash: impl Fn(usize, [u64; WORDS], usize) -> Hash,
    ) -> usize {
        let (slots, entries, mut rest) = (&self.slots[..], &self.entries[..], *values);
        let Some(last) = slots.len().checked_sub(1) else { return 0 };
        let find = |(done, index): (usize, &mut u32)| {
            let length = form.length(rest);
            let words = form.words(rest, length)?;
            let hash = hash(done, words, length);
            let (mut place, mut slot) = (hash.place as usize, slots[hash.place as usize & last]);
            while !hash.marks(slot) {
                (place, slot) = (slot.mark != 0).then(|| (place + 1, slots[(place + 1) & last]))?;
            }
            let entry = entries.get(slot.start as usize..)?;
            (are_equal(form.words(entry, length)?, words) & (form.length(entry) == length)).then_some(())?;
            (*index, rest) = (slot.mark & MAX_ENTRIES, &rest[form.size(rest)..]);
            Some(())
        };
        let count = indexes.iter_mut().enumerate().map_while(find).count();
        *values = rest;
        count
    }

    /// The index of the first of `values`. None if it is new, and there is no room.
    #[inline(never)]
    fn find_or_add<const WORDS: usize, const WIDTH: usize>(
        &mut self,
        form: Form<WORDS, WIDTH>,
        values: &[u8],
    ) -> Option<u32> {
        let (value, hash) = (values.get(..form.size(values))?, self.hash(form, values));
        let mut place = hash.place as usize;
        loop {
            place &= self.slots.len() - 1;
            let slot = self.slots[place];
            if slot.mark == 0 {
                break;
            }
            // A value's length is among its bytes, so one that begins with another is that other.
            if hash.marks(slot) && self.entries[slot.start as usize..].starts_with(value) {
                return Some(slot.mark & MAX_ENTRIES);
            }
            place += 1;
        }
        if self.len == MAX_ENTRIES || self.entries.len() + value.len() > MAX_BYTES {
            return None;
        }
        let (start, index) = (self.entries.len() - PADDING, self.len);
        (self.slots[place], self.len) = (Slot { start: start as u32, mark: hash.tag | index }, index + 1);
        self.entries.truncate(start);
        self.entries.extend_from_slice(value);
        self.entries.extend_from_slice(&[0; PADDING]);
        if self.is_crowded() {
            self.grow(form);
        }
        Some(index)
    }

    /// A small table is kept sparse: its few values come again and again, and so would each collision.
    #[inline]
    fn is_crowded(&self) -> bool {
        let sparseness = match self.slots.len() {
            ..4096 => 16,
            4096..32_768 => 4,
            _ => 2,
        };
        self.len as usize * sparseness > self.slots.len()
    }

    #[cold]
    fn grow<const WORDS: usize, const WIDTH: usize>(&mut self, form: Form<WORDS, WIDTH>) {
        let count = 2 * self.slots.len();
        self.slots = vec![Slot::default(); count];
        let mut start = 0;
        for index in 0..self.len {
            let rest = &self.entries[start..];
            let hash = self.hash(form, rest);
            let mut place = hash.place as usize;
            while self.slots[place & (count - 1)].mark != 0 {
                place += 1;
            }
            self.slots[place & (count - 1)] = Slot { start: start as u32, mark: hash.tag | index };
            start += form.size(rest);
        }
    }

    /// Of the value that `values` begins with.
    #[inline(always)]
    fn hash<const WORDS: usize, const WIDTH: usize>(&self, form: Form<WORDS, WIDTH>, values: &[u8]) -> Hash {
        let length = form.length(values);
        if let Some(words) = form.words(values, length) {
            return self.hash_words(words, length);
        }
        let (value, mut padded) = (&values[Form::<WORDS, WIDTH>::PREFIX..][..length], [[0; 8]; WORDS]);
        match padded.as_flattened_mut().get_mut(..length) {
            Some(start) => start.copy_from_slice(value),
            None => return Hash::new(self.long_hasher.hash_one(value)),
        }
        self.hash_words(padded.map(u64::from_le_bytes), length)
    }

    #[inline(always)]
    fn hash_words<const WORDS: usize>(&self, words: [u64; WORDS], length: usize) -> Hash {
        let keyed = |index: usize| words.get(index).copied().unwrap_or(0) ^ self.keys[index];
        let pairs = (0..WORDS).step_by(2).map(|index| folded_product(keyed(index), keyed(index + 1)));
        // Without the last product, some keys leave numbers that count up in clusters.
        Hash::new(folded_product(pairs.fold(length as u64, |all, pair| all ^ pair), 0x9e37_79b9_7f4a_7c15))
    }
}

/// Begins to bring it into the processor's cache.
#[inline(always)]
fn prefetch<T: Copy>(item: &T) {
    #[cfg(target_arch = "x86_64")]
    safe_arch::prefetch_t0(item);
    #[cfg(not(target_arch = "x86_64"))]
    std::hint::black_box(*item);
}

#[inline(always)]
fn folded_product(a: u64, b: u64) -> u64 {
    let product = u128::from(a) * u128::from(b);
    product as u64 ^ (product >> 64) as u64
}

#[inline(always)]
fn whole_words<const WORDS: usize>(bytes: &[u8]) -> [u64; WORDS] {
    let words = bytes[..8 * WORDS].as_chunks::<8>().0;
    std::array::from_fn(|index| u64::from_le_bytes(words[index]))
}

#[inline(always)]
fn are_equal<const WORDS: usize>(a: [u64; WORDS], b: [u64; WORDS]) -> bool {
    (0..WORDS).fold(0, |differences, index| differences | (a[index] ^ b[index])) == 0
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use frazil_columns::{LeafBuffer, PlainValues};

    use super::*;

    /// Values that differ in one byte or in their length alone, and that end in zeros, are what masking could confuse.
    #[test]
    fn indexes_are_those_of_a_plain_hash_map() {
        let mut pages_encoded = 0;
        for seed in 0..120 {
            let mut random = fastrand::Rng::with_seed(seed);
            let kinds = [Physical::Int32, Physical::Int64, Physical::Fixed(9), Physical::Fixed(20), Physical::Bytes];
            let physical = kinds[(seed as usize % 8).min(4)];
            let (longest, distinct) = (random.usize(1..80), 1 << random.u8(..11));
            let mut value = |_| {
                let mut bytes = vec![0; physical.width().unwrap_or_else(|| random.usize(..=longest))];
                bytes
                    .iter_mut()
                    .rev()
                    .skip(random.usize(..longest.min(4)))
                    .take(2)
                    .for_each(|byte| *byte = random.u8(..40));
                bytes
            };
            let pool: Vec<_> = (0..distinct).map(&mut value).collect();
            let (mut dictionary, mut plain, mut indexes) = (Dictionary::new(physical), HashMap::new(), Vec::new());
            for _ in 0..3 {
                let chosen: Vec<_> = (0..random.usize(1..3000)).map(|_| &pool[random.usize(..distinct)]).collect();
                let mut page = LeafBuffer::default();
                for value in &chosen {
                    if physical == Physical::Bytes { page.push_bytes(value) } else { page.values.extend(*value) }
                }
                let before = dictionary.page().to_vec();
                if !dictionary.encode(&page.values, chosen.len(), &mut indexes) {
                    assert_eq!((dictionary.page(), dictionary.len() as usize), (&before[..], plain.len()));
                    break;
                }
                let entries: Vec<_> = PlainValues::new(dictionary.page(), physical).collect();
                for (value, index) in chosen.iter().zip(&indexes) {
                    let next = plain.len() as u32;
                    assert_eq!(index, plain.entry(*value).or_insert(next), "seed {seed}");
                    assert_eq!(entries[*index as usize], **value, "seed {seed}");
                }
                assert_eq!(entries.len(), plain.len());
                pages_encoded += 1;
            }
        }
        assert!(pages_encoded > 250, "{pages_encoded}");
    }

    #[test]
    fn a_full_dictionary_keeps_what_it_had() {
        let (mut dictionary, mut indexes) = (Dictionary::new(Physical::Int32), Vec::new());
        let page =
            |number: u32| (0..1 << 17).flat_map(|at: u32| (number << 16 | at >> 1).to_le_bytes()).collect::<Vec<_>>();
        let taken = (0..9).take_while(|number| dictionary.encode(&page(*number), 1 << 17, &mut indexes)).count();
        assert_eq!((taken, dictionary.len()), (3, 3 << 16));
        assert!(dictionary.page().iter().copied().eq((0..3_u32 << 16).flat_map(u32::to_le_bytes)));
    }
}
