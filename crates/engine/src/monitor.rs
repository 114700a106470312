//! What a running job shows of itself.

use std::ops::AddAssign;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Of messages whose commit has landed. Each was written, dead-lettered or skipped.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Counts {
    pub written: u64,
    pub dead_lettered: u64,
    pub tombstones: u64,
    /// Under the `skip` policy.
    pub skipped_failures: u64,
    /// Times whose nanoseconds were cut to microseconds.
    pub rounded_times: u64,
    /// JSON keys and Protobuf fields that their message's schema does not have.
    pub unknown_fields: u64,
    pub commits: u64,
}

impl Counts {
    pub fn skipped(&self) -> u64 {
        self.tombstones + self.skipped_failures
    }

    pub fn read(&self) -> u64 {
        self.written + self.dead_lettered + self.skipped()
    }
}

impl AddAssign for Counts {
    fn add_assign(&mut self, more: Self) {
        self.written += more.written;
        self.dead_lettered += more.dead_lettered;
        self.tombstones += more.tombstones;
        self.skipped_failures += more.skipped_failures;
        self.rounded_times += more.rounded_times;
        self.unknown_fields += more.unknown_fields;
        self.commits += more.commits;
    }
}

#[derive(Debug, Default)]
pub struct Monitor {
    committed: Mutex<Counts>,
    decoded: AtomicU64,
    /// In whatever unit the source can count its backlog.
    received: AtomicU64,
    remaining: AtomicI64,
}

impl Monitor {
    fn counts(&self) -> MutexGuard<'_, Counts> {
        self.committed.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn committed(&self) -> Counts {
        *self.counts()
    }

    /// Messages decoded so far, committed or not.
    pub fn decoded(&self) -> u64 {
        self.decoded.load(Relaxed)
    }

    /// For a bounded job: how much has been received, and of how much.
    pub fn completion(&self) -> (u64, u64) {
        let received = self.received.load(Relaxed);
        (received, received + self.remaining.load(Relaxed).max(0) as u64)
    }

    pub(crate) fn add_committed(&self, counts: Counts) {
        *self.counts() += counts;
    }

    pub(crate) fn add_decoded(&self, messages: u64) {
        self.decoded.fetch_add(messages, Relaxed);
    }

    pub(crate) fn add_progress(&self, received: u64, change_in_remaining: i64) {
        self.received.fetch_add(received, Relaxed);
        self.remaining.fetch_add(change_in_remaining, Relaxed);
    }
}
