//! From all workers' runs to the rows of each partition, and from those to its file.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;
use std::sync::Arc;

use frazil_columns::{Batch, Layout, RowPacker};
use iceberg::spec::DataFile;

use super::Runs;
use super::spool::damaged;
use crate::{Error, FileTarget, FileWriter};

/// Enough for a piece's lengths and most keys.
const HEAD_BYTES: u64 = 128;

/// Gives the partitions in the order of their keys. It holds only the next key of each run.
pub struct Portions {
    sources: Arc<[Runs]>,
    next: BinaryHeap<Reverse<Head>>,
    most_bytes: u64,
}

/// A run's next piece.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Head {
    key: Vec<u8>,
    /// The source in whose layout the rows are to be written.
    layout: usize,
    source: usize,
    rows: (u64, u64),
    run_end: u64,
}

/// Rows of one partition that can share a file.
pub struct Portion {
    sources: Arc<[Runs]>,
    key: Vec<u8>,
    layout: Arc<Layout>,
    pieces: Vec<(usize, Range<u64>)>,
    /// Of the packed rows.
    pub bytes: u64,
}

/// A durable file with the key of its partition.
pub struct WrittenFile {
    pub(super) key: Vec<u8>,
    pub(super) file: DataFile,
}

impl Portions {
    /// A partition with more than `least_bytes` may be divided, so that each of the `writers` has a share of it.
    pub fn new(mut sources: Vec<Runs>, writers: usize, least_bytes: u64) -> Result<Self, Error> {
        sources.sort_by_key(|runs| Reverse(runs.layout.leaves.len()));
        let total: u64 = sources.iter().map(|runs| runs.spool.size()).sum();
        let most_bytes = total.div_ceil(writers.max(1) as u64).max(least_bytes);
        let (sources, next) = (Arc::<[Runs]>::from(sources), BinaryHeap::new());
        let mut portions = Self { sources: sources.clone(), next, most_bytes };
        for (source, runs) in sources.iter().enumerate() {
            // Rows from before the table gained columns need no files of their own.
            let holds_rows = |other: &Runs| Batch::new(runs.layout.clone()).widen(&other.layout);
            let layout = sources.iter().position(holds_rows).unwrap_or(source);
            runs.ranges.iter().try_for_each(|run| portions.look_at(layout, source, run.clone()))?;
        }
        Ok(portions)
    }

    fn look_at(&mut self, layout: usize, source: usize, rest: Range<u64>) -> Result<(), Error> {
        if rest.is_empty() {
            return Ok(());
        }
        let (spool, mut bytes) = (&self.sources[source].spool, Vec::new());
        spool.read(&(rest.start..rest.end.min(rest.start + HEAD_BYTES)), &mut bytes)?;
        let lengths: [[u8; 4]; 2] = *bytes.as_chunks::<4>().0.first_chunk().ok_or_else(damaged)?;
        let [key_bytes, row_bytes] = lengths.map(|length| u64::from(u32::from_le_bytes(length)));
        let key_end = 8 + key_bytes;
        if key_end > HEAD_BYTES {
            spool.read(&(rest.start..rest.start + key_end), &mut bytes)?;
        }
        let key = bytes.get(8..key_end as usize).ok_or_else(damaged)?.to_vec();
        let rows = (rest.start + key_end, rest.start + key_end + row_bytes);
        self.next.push(Reverse(Head { key, layout, source, rows, run_end: rest.end }));
        Ok(())
    }

    pub fn try_next(&mut self) -> Result<Option<Portion>, Error> {
        let Some(Reverse(first)) = self.next.peek() else { return Ok(None) };
        let (key, layout, mut pieces, mut bytes) = (first.key.clone(), first.layout, Vec::new(), 0);
        while bytes < self.most_bytes
            && self.next.peek().is_some_and(|Reverse(head)| head.key == key && head.layout == layout)
            && let Some(Reverse(Head { source, rows: (start, end), run_end, .. })) = self.next.pop()
        {
            pieces.push((source, start..end));
            bytes += end - start;
            self.look_at(layout, source, end..run_end)?;
        }
        let (sources, layout) = (self.sources.clone(), self.sources[layout].layout.clone());
        Ok(Some(Portion { sources, key, layout, pieces, bytes }))
    }
}

impl Portion {
    /// One file, or more if it reaches the table's target size. Each path is announced before anything is written to it.
    pub async fn write(
        self,
        target: &FileTarget,
        batch_bytes: usize,
        row_group_bytes: usize,
        announce: impl Fn(&str),
    ) -> Result<Vec<WrittenFile>, Error> {
        let (mut batch, mut packed, mut unpacked_bytes) = (Batch::new(self.layout.clone()), Vec::new(), 0);
        let (mut open, mut files) = (None, Vec::new());
        for (index, (source, range)) in self.pieces.iter().enumerate() {
            self.read(&self.sources[*source], range, &mut packed)?;
            batch.unpack(&packed).ok_or_else(damaged)?;
            unpacked_bytes += packed.len();
            let is_last = index + 1 == self.pieces.len();
            if !is_last && unpacked_bytes < batch_bytes && batch.rows() < Batch::FULL_ROWS {
                continue;
            }
            let mut writer = match open.take() {
                Some(writer) => writer,
                None => FileWriter::new(target, self.layout.clone(), row_group_bytes)
                    .inspect(|writer| announce(writer.path()))?,
            };
            writer.add(&mut batch)?;
            writer.spill().await?;
            unpacked_bytes = 0;
            if is_last || writer.size() >= target.options().file_bytes {
                files.extend(writer.finish().await?.map(|file| WrittenFile { key: self.key.clone(), file }));
            } else {
                open = Some(writer);
                tokio::task::yield_now().await;
            }
        }
        Ok(files)
    }

    /// Packed in this portion's layout.
    fn read(&self, runs: &Runs, range: &Range<u64>, packed: &mut Vec<u8>) -> Result<(), Error> {
        runs.spool.read(range, packed)?;
        if runs.layout.leaves.len() != self.layout.leaves.len() {
            let mut narrow = Batch::new(runs.layout.clone());
            narrow.unpack(packed).filter(|()| narrow.widen(&self.layout)).ok_or_else(damaged)?;
            packed.clear();
            RowPacker::new(&narrow).ok_or_else(damaged)?.pack(std::slice::from_ref(&(0..narrow.rows())), packed);
        }
        Ok(())
    }
}
