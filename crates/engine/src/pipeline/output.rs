//! A worker's open file, and the record of files that no commit has taken.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use frazil_columns::{Batch, Layout};
use frazil_table::{DataFile, FileTarget, FileWriter};

use crate::Error;

/// As in Iceberg's Java writer. Readers skip and buffer by the page.
const MAX_PAGE_ROWS: usize = 20_000;

/// Files to delete if the session ends before they are committed.
#[derive(Debug, Clone, Default)]
pub(super) struct Strays(Arc<Mutex<BTreeSet<String>>>);

impl Strays {
    fn paths(&self) -> MutexGuard<'_, BTreeSet<String>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn add(&self, paths: impl IntoIterator<Item = String>) {
        self.paths().extend(paths);
    }

    pub fn remove(&self, taken: &[String]) {
        self.paths().retain(|path| !taken.contains(path));
    }

    pub fn take_all(&self) -> Vec<String> {
        std::mem::take(&mut *self.paths()).into_iter().collect()
    }
}

pub(super) struct Output {
    pub batch: Batch,
    batch_bytes: usize,
    max_batch_bytes: usize,
    file: FileWriter,
}

impl Output {
    pub fn open(
        target: &FileTarget,
        layout: Arc<Layout>,
        max_batch_bytes: usize,
        row_group_bytes: usize,
        strays: &Strays,
    ) -> Result<Self, Error> {
        let file = FileWriter::new(target, layout.clone(), row_group_bytes)?;
        strays.add([file.path().to_owned()]);
        Ok(Self { batch: Batch::new(layout), batch_bytes: 0, max_batch_bytes, file })
    }

    /// To be called after each row that is appended to the batch.
    #[inline]
    pub fn added(&mut self, bytes: usize) -> Result<(), Error> {
        self.batch_bytes += bytes;
        if self.batch_bytes >= self.max_batch_bytes || self.batch.rows() >= MAX_PAGE_ROWS {
            self.batch_bytes = 0;
            self.file.add(&mut self.batch)?;
        }
        Ok(())
    }

    /// Writes out a full row group, and gives how many bytes that was.
    pub async fn spill(&mut self) -> Result<u64, Error> {
        let before = self.file.size();
        self.file.spill().await?;
        Ok(self.file.size() - before)
    }

    pub async fn finish(mut self) -> Result<Option<DataFile>, Error> {
        self.file.add(&mut self.batch)?;
        Ok(self.file.finish().await?)
    }
}
