//! One worker's rows, sorted into runs by partition.
//!
//! A run is a row of pieces in the order of their keys. A piece is the length of its key and of its rows, in four bytes
//! each, then the key, then the packed rows.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use frazil_columns::{Batch, Layout, RowPacker};

use super::key::Keys;
use super::spool::Spool;
use super::{Overflow, Spec};
use crate::Error;

/// A piece is read whole, so it has no more rows than take about this much.
const PIECE_BYTES: usize = 128 << 10;
/// Smaller packs are joined, so that there are few pieces to read. Larger ones would be copied for little gain.
const FULL_PIECE_BYTES: usize = 32 << 10;
/// What a partition costs to hold, besides its key and rows.
const PARTITION_BYTES: usize = 256;
/// A commit with less than this for each worker needs no temporary file.
const MOST_UNSPOOLED_BYTES: usize = 4 << 20;

pub struct Sorter {
    spec: Arc<Spec>,
    keys: Keys,
    /// By key, the pieces of the next run.
    held: HashMap<Vec<u8>, Vec<Vec<u8>>, foldhash::fast::RandomState>,
    held_bytes: usize,
    run_bytes: usize,
    runs: Runs,
}

/// All of a worker's rows of one layout.
pub struct Runs {
    pub(super) layout: Arc<Layout>,
    pub(super) spool: Spool,
    pub(super) ranges: Vec<Range<u64>>,
}

impl Sorter {
    /// A run is set aside when it takes `run_bytes` of memory.
    pub fn new(spec: Arc<Spec>, layout: Arc<Layout>, run_bytes: usize) -> Self {
        let mut keys = Keys::default();
        keys.bind(&spec, &layout);
        let runs = Runs { layout, spool: Spool::new((run_bytes / 8).min(MOST_UNSPOOLED_BYTES)), ranges: Vec::new() };
        Self { spec, keys, held: HashMap::default(), held_bytes: 0, run_bytes, runs }
    }

    /// Widens the batch, if that is possible and no rows have been taken from it yet.
    pub fn follow(&mut self, batch: &mut Batch, layout: &Arc<Layout>) -> bool {
        let is_widened = self.held.is_empty() && self.runs.ranges.is_empty() && batch.widen(layout);
        if is_widened {
            self.keys.bind(&self.spec, layout);
            self.runs.layout = layout.clone();
        }
        is_widened
    }

    /// Finds the partitions of the batch's new rows. If one of them has none, they are all taken off the batch again.
    pub fn place(&mut self, batch: &mut Batch) -> Result<(), Overflow> {
        self.keys.extend(batch).map_err(|field| {
            batch.truncate(self.keys.rows());
            Overflow(self.spec.fields[field].term(&batch.layout().shape))
        })
    }

    /// Takes the batch's rows, and clears it.
    pub fn add(&mut self, batch: &mut Batch) -> Result<(), Error> {
        self.place(batch).map_err(|Overflow(term)| Error::Failed(format!("a row has no partition by {term}")))?;
        let too_large = || Error::Failed("one message has made 4 GiB of a column".to_owned());
        let (mut keys, packer) = (std::mem::take(&mut self.keys), RowPacker::new(batch).ok_or_else(too_large)?);
        let (most_rows, mut packed) = ((batch.rows() * PIECE_BYTES / batch.bytes().max(1)).max(1), Vec::new());
        for (key, rows) in keys.groups(most_rows) {
            packed.clear();
            packer.pack(&rows, &mut packed);
            self.hold(key, &packed);
            if self.held_bytes >= self.run_bytes {
                self.end_run()?;
            }
        }
        keys.clear();
        batch.clear();
        self.keys = keys;
        Ok(())
    }

    fn hold(&mut self, key: &[u8], pack: &[u8]) {
        let Some(pieces) = self.held.get_mut(key) else {
            self.held.insert(key.to_vec(), vec![pack.to_vec()]);
            self.held_bytes += PARTITION_BYTES + key.len() + pack.len();
            return;
        };
        match pieces.last_mut().filter(|piece| piece.len() + pack.len() <= piece.capacity().max(FULL_PIECE_BYTES)) {
            Some(piece) => {
                let before = piece.capacity();
                piece.extend_from_slice(pack);
                self.held_bytes += piece.capacity() - before;
            }
            None => {
                pieces.push(pack.to_vec());
                self.held_bytes += pack.len();
            }
        }
    }

    fn end_run(&mut self) -> Result<(), Error> {
        let mut partitions: Vec<_> = self.held.drain().collect();
        partitions.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        let (start, spool) = (self.runs.spool.size(), &mut self.runs.spool);
        for (key, pieces) in partitions {
            for rows in pieces {
                let lengths = [key.len(), rows.len()].map(|length| (length as u32).to_le_bytes());
                [lengths.as_flattened(), &key[..], &rows[..]].into_iter().try_for_each(|part| spool.append(part))?;
            }
        }
        self.runs.ranges.push(start..spool.size());
        self.held_bytes = 0;
        Ok(())
    }

    /// The bytes of the runs so far.
    pub fn size(&self) -> u64 {
        self.runs.spool.size()
    }

    pub fn finish(mut self) -> Result<Runs, Error> {
        self.end_run().map(|()| self.runs)
    }
}
