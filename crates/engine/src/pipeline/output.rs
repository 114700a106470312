//! A worker's open file or sorted rows, and the record of files that no commit has taken.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use frazil_columns::{Batch, Layout};
use frazil_table::dead_letters::Cause;
use frazil_table::partition::{Overflow, Sorter, Spec};
use frazil_table::{DataFile, FileTarget, FileWriter};

use super::budget::Buffers;
use super::partitioning::Written;
use super::rows::Unstored;
use crate::{Counts, Error, locked};

/// About how much larger sorted rows are than the files that they become.
const SORTED_PER_FILE_BYTE: u64 = 4;

/// Files to delete if the session ends before they are committed.
#[derive(Debug, Clone, Default)]
pub(super) struct Strays(Arc<Mutex<Numbered>>);

/// They are deleted in the order in which they came. That of their random names would defeat the simulation's seeds.
#[derive(Debug, Default)]
struct Numbered {
    paths: HashMap<String, u64>,
    added: u64,
}

impl Strays {
    pub fn add(&self, paths: impl IntoIterator<Item = String>) {
        let Numbered { paths: known, added } = &mut *locked(&self.0);
        for path in paths {
            known.insert(path, *added);
            *added += 1;
        }
    }

    pub fn remove(&self, taken: &[String]) {
        let paths = &mut locked(&self.0).paths;
        for path in taken {
            paths.remove(path);
        }
    }

    pub fn take_all(&self) -> Vec<String> {
        let mut paths: Vec<_> = locked(&self.0).paths.drain().collect();
        paths.sort_unstable_by_key(|(_, number)| *number);
        paths.into_iter().map(|(path, _)| path).collect()
    }
}

pub(super) struct Output {
    pub batch: Batch,
    batch_bytes: usize,
    buffers: Buffers,
    target: FileTarget,
    strays: Strays,
    /// Begun with the first page.
    file: Option<FileWriter>,
    /// Those that have reached the table's target size.
    full_files: Vec<DataFile>,
    /// Takes the place of the file if the rows are partitioned.
    sorter: Option<Sorter>,
    counted_sorted_bytes: u64,
}

impl Output {
    pub fn new(target: &FileTarget, layout: Arc<Layout>, buffers: Buffers, strays: &Strays) -> Self {
        let (target, strays) = (target.clone(), strays.clone());
        let buffers = buffers.within(target.options());
        let (file, full_files, sorter, counted_sorted_bytes) = Default::default();
        Self {
            batch: Batch::new(layout),
            batch_bytes: 0,
            buffers,
            target,
            strays,
            file,
            full_files,
            sorter,
            counted_sorted_bytes,
        }
    }

    /// For a table's rows. It is to be ended by [`Self::finish_rows`].
    pub fn for_rows(
        target: &FileTarget,
        layout: Arc<Layout>,
        spec: Option<Arc<Spec>>,
        buffers: Buffers,
        strays: &Strays,
    ) -> Self {
        let Some(spec) = spec.filter(|spec| !spec.fields.is_empty()) else {
            return Self::new(target, layout, buffers, strays);
        };
        let sorter = Some(Sorter::new(spec, layout.clone(), buffers.half().row_group_bytes));
        Self { sorter, ..Self::new(target, layout, buffers.half(), strays) }
    }

    /// Whether this can go on in the given layout. Until it has a page it can gain columns, so that a trickle of
    /// messages with new keys does not make a file for each.
    pub fn follow(&mut self, layout: &Arc<Layout>) -> bool {
        if Arc::ptr_eq(self.batch.layout(), layout) {
            return true;
        }
        self.batch_bytes += 2 * self.batch.rows() * layout.leaves.len().saturating_sub(self.batch.leaves.len());
        match &mut self.sorter {
            _ if self.batch_bytes >= self.buffers.batch_bytes => false,
            Some(sorter) => sorter.follow(&mut self.batch, layout),
            // Only with its first columns does a table show how it is partitioned.
            None => self.file.is_none() && !self.batch.leaves.is_empty() && self.batch.widen(layout),
        }
    }

    /// How many more rows the page takes.
    pub fn room(&self) -> usize {
        Batch::FULL_ROWS.saturating_sub(self.batch.rows())
    }

    /// Has `fill` append some rows, and takes them and their counts back if one of them has no partition.
    #[inline]
    pub fn append(
        &mut self,
        counts: &mut Counts,
        fill: impl FnOnce(&mut Batch, &mut Counts) -> Result<usize, Unstored>,
    ) -> Result<usize, Unstored> {
        let sorting = self.sorter.as_mut().map(|sorter| (sorter, *counts));
        let bytes = fill(&mut self.batch, counts)?;
        if let Some((sorter, before)) = sorting
            && let Err(Overflow(term)) = sorter.place(&mut self.batch)
        {
            *counts = before;
            let message = format!("the value is so near the end of its type's range that {term} has no result");
            return Err(Unstored::Bad(Cause { kind: "partition".to_owned(), field: Some(term.column), message }));
        }
        Ok(bytes)
    }

    /// To be called each time that rows have been appended to the batch.
    #[inline]
    pub fn added(&mut self, bytes: usize) -> Result<(), Error> {
        self.batch_bytes += bytes;
        if self.batch_bytes >= self.buffers.batch_bytes || self.batch.rows() >= Batch::FULL_ROWS {
            self.add_page()?;
        }
        Ok(())
    }

    fn add_page(&mut self) -> Result<(), Error> {
        if let Some(sorter) = &mut self.sorter {
            self.batch_bytes = 0;
            return Ok(sorter.add(&mut self.batch)?);
        }
        let file = match &mut self.file {
            _ if self.batch.rows() == 0 => return Ok(()),
            Some(file) => file,
            unopened => {
                let file = FileWriter::new(&self.target, self.batch.layout().clone(), self.buffers.row_group_bytes)?;
                self.strays.add([file.path().to_owned()]);
                unopened.insert(file)
            }
        };
        self.batch_bytes = 0;
        Ok(file.add(&mut self.batch)?)
    }

    /// Writes out a full row group, and gives how many bytes that was.
    pub async fn spill(&mut self) -> Result<u64, Error> {
        if let Some(sorter) = &self.sorter {
            let before = std::mem::replace(&mut self.counted_sorted_bytes, sorter.size());
            return Ok((sorter.size() - before) / SORTED_PER_FILE_BYTE);
        }
        let Some(file) = &mut self.file else { return Ok(0) };
        let before = file.size();
        file.spill().await?;
        let size = file.size();
        if let Some(full) = self.file.take_if(|_| size >= self.target.options().file_bytes) {
            self.full_files.extend(full.finish().await?);
        }
        Ok(size - before)
    }

    pub async fn finish(mut self) -> Result<Vec<DataFile>, Error> {
        self.add_page()?;
        if let Some(file) = self.file {
            self.full_files.extend(file.finish().await?);
        }
        Ok(self.full_files)
    }

    pub async fn finish_rows(mut self) -> Result<Vec<Written>, Error> {
        self.add_page()?;
        Ok(match self.sorter.take() {
            Some(sorter) => vec![Written::Runs(sorter.finish()?)],
            None => self.finish().await?.into_iter().map(|file| Written::File(Box::new(file))).collect(),
        })
    }
}
