//! Which messages of an entry an application has yet to acknowledge.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicI64};

use crate::raw::{Acknowledgement, EntryId, Unpacked};

#[derive(Debug)]
pub(super) struct Outstanding {
    id: EntryId,
    /// Every chunk's id, or else empty.
    chunks: Vec<EntryId>,
    /// A bit for each message, by its index in the batch. A message outside a batch has the first.
    bits: Box<[AtomicI64]>,
    /// Whether the feed knows that there is something to tell the broker.
    is_reported: AtomicBool,
}

impl Outstanding {
    pub fn new(unpacked: &Unpacked) -> Self {
        let indexes = unpacked.batch_indexes().map(|index| index.unwrap_or(0) as usize);
        let mut bits = vec![0_i64; indexes.clone().next_back().map_or(0, |last| last / 64 + 1)];
        indexes.for_each(|index| bits[index / 64] |= 1 << (index % 64));
        let bits = bits.into_iter().map(AtomicI64::new).collect();
        Self { id: unpacked.entry.id, chunks: unpacked.entry.chunks.clone(), bits, is_reported: AtomicBool::new(false) }
    }

    pub fn entries(&self) -> &[EntryId] {
        if self.chunks.is_empty() { std::slice::from_ref(&self.id) } else { &self.chunks }
    }

    /// True if the feed has to be told.
    #[inline]
    pub fn acknowledge(&self, batch_index: Option<u32>) -> bool {
        let index = batch_index.unwrap_or(0) as usize;
        self.bits[index / 64].fetch_and(!(1 << (index % 64)), AcqRel);
        !self.is_reported.swap(true, AcqRel)
    }

    /// For a cumulative acknowledgement.
    pub fn acknowledge_through(&self, batch_index: Option<u32>) -> Acknowledgement {
        let index = batch_index.unwrap_or(0) as usize;
        self.bits[..index / 64].iter().for_each(|word| word.store(0, Release));
        self.bits[index / 64].fetch_and(-2 << (index % 64), AcqRel);
        (self.id, self.remaining())
    }

    /// What to tell the broker now. Any later acknowledgement reports itself anew.
    pub fn take_report(&self) -> impl Iterator<Item = Acknowledgement> {
        self.is_reported.swap(false, AcqRel);
        let remaining = self.remaining();
        self.entries().iter().map(move |id| (*id, remaining.clone()))
    }

    /// Empty if nothing remains.
    fn remaining(&self) -> Vec<i64> {
        let words: Vec<_> = self.bits.iter().map(|word| word.load(Acquire)).collect();
        if words.iter().all(|word| *word == 0) { Vec::new() } else { words }
    }
}
