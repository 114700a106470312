//! How `memory-limit` is divided.

use crate::job::Job;

const MIB: usize = 1 << 20;
/// The least that a worker can do something with.
const MIN_WORKER_BYTES: usize = 8 * MIB;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Budget {
    /// Entries that have arrived and are not yet decoded.
    pub receive_bytes: usize,
    pub workers: usize,
    /// For each worker: decoded rows that are not yet pages.
    pub batch_bytes: usize,
    /// For each worker: compressed pages and dictionaries that are not yet written.
    pub row_group_bytes: usize,
    /// One row is decoded whole, whatever its size.
    pub max_row_bytes: usize,
    /// Until a commit has had this much input, one worker takes it all, and writes one file.
    pub small_commit_bytes: usize,
    /// A commit is made once its files have this size for each worker.
    pub file_bytes: u64,
}

impl Budget {
    /// A quarter for receiving, a half for the workers, and the rest for the program, its metadata and the allocator.
    /// The caps are where more memory stops buying speed or smaller files.
    pub fn divide(job: &Job) -> Self {
        let workers = job.parallelism.min(job.memory_limit / 2 / MIN_WORKER_BYTES).max(1);
        let share = job.memory_limit / 2 / workers;
        Self {
            receive_bytes: job.memory_limit / 4,
            workers,
            batch_bytes: (share / 16).min(8 * MIB),
            row_group_bytes: (share / 2).min(32 * MIB),
            max_row_bytes: job.source.max_message_bytes.saturating_mul(2).clamp(16 * MIB, 1024 * MIB),
            small_commit_bytes: 2 * MIB,
            file_bytes: 256 * MIB as u64,
        }
    }

    /// A partition's share of the receiving. Half is kept back, since the broker can overshoot a window.
    pub fn window(&self, partitions: usize) -> usize {
        ((self.receive_bytes / 2).min(self.workers * 8 * MIB) / partitions.max(1)).max(1)
    }
}
