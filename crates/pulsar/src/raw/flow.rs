//! Flow control in bytes, over a protocol whose permits count messages.
//!
//! A broker with N permits reads up to N entries, sends them all, and goes into debt for the messages in their
//! batches. So a consumer keeps as many permits out as its window has room for *entries* of the size seen lately. If
//! sizes jump and the whole budget would be passed, the consumer fails with `Overflowed` and is opened again.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::raw::Entry;
use crate::raw::connection::Outbox;
use crate::raw::wire::commands::{Command, Flow};
use crate::raw::wire::encode_frame;

/// The memory for entries that have arrived and are not yet dropped, over all of a client's consumers.
#[derive(Debug)]
pub struct ReceiveBudget {
    limit: usize,
    held: AtomicUsize,
}

impl ReceiveBudget {
    pub fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self { limit, held: AtomicUsize::new(0) })
    }

    pub fn is_half_free(&self) -> bool {
        self.held.load(Ordering::Relaxed) <= self.limit / 2
    }

    /// An entry larger than the whole budget gets in when it is alone.
    fn take(&self, bytes: usize) -> bool {
        let take = |held| (held == 0 || held + bytes <= self.limit).then_some(held + bytes);
        self.held.fetch_update(Ordering::Relaxed, Ordering::Relaxed, take).is_ok()
    }
}

/// One consumer's share of the budget.
#[derive(Debug)]
pub(crate) struct Window {
    consumer_id: u64,
    outbox: Outbox,
    budget: Arc<ReceiveBudget>,
    credit: Mutex<Credit>,
}

impl Window {
    pub fn new(consumer_id: u64, outbox: Outbox, budget: Arc<ReceiveBudget>) -> Self {
        Self { consumer_id, outbox, budget, credit: Mutex::default() }
    }

    fn credit(&self) -> MutexGuard<'_, Credit> {
        self.credit.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A size of zero stops the flow, once the permits that are out have been used.
    pub fn resize(&self, bytes: usize) {
        let mut credit = self.credit();
        credit.window = bytes;
        self.grant(credit.top_up());
    }

    pub fn has_permits(&self) -> bool {
        self.credit().permits > 0
    }

    /// Charges the entry to this window until it is dropped. False if the budget has no room.
    pub fn admit(self: &Arc<Self>, entry: &mut Entry) -> bool {
        let bytes = entry.memory();
        if !self.budget.take(bytes) {
            return false;
        }
        self.credit().arrived(bytes, entry.permits());
        entry.charge = Some(Charge { window: self.clone(), bytes });
        true
    }

    /// Charges a message that was joined from chunks, which have given back their own charges.
    pub fn hold(self: &Arc<Self>, entry: &mut Entry) {
        let bytes = entry.memory();
        self.budget.held.fetch_add(bytes, Ordering::Relaxed);
        self.credit().held += bytes;
        entry.charge = Some(Charge { window: self.clone(), bytes });
    }

    fn grant(&self, permits: u32) {
        if permits > 0 {
            let _ = self.outbox.send(encode_frame(Command::Flow(Flow { consumer_id: self.consumer_id, permits })));
        }
    }
}

#[derive(Debug)]
pub(crate) struct Charge {
    pub window: Arc<Window>,
    bytes: usize,
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.window.budget.held.fetch_sub(self.bytes, Ordering::Relaxed);
        let mut credit = self.window.credit();
        credit.held -= self.bytes;
        self.window.grant(credit.top_up());
    }
}

#[derive(Debug, Default)]
struct Credit {
    window: usize,
    held: usize,
    /// Permits given, less messages received. Negative after a batch.
    permits: i64,
    /// Rises at once and falls slowly. Zero before the first entry.
    entry_size: usize,
    /// Doubles with each entry, so that one small entry at the start does not open the gates.
    trusted_entries: usize,
}

impl Credit {
    fn arrived(&mut self, bytes: usize, messages: u32) {
        self.held += bytes;
        self.permits -= i64::from(messages);
        self.entry_size = bytes.max(self.entry_size - self.entry_size / 16);
        self.trusted_entries = self.trusted_entries.saturating_mul(2).max(8);
    }

    /// How many permits to send now. They go in lots, not one for each message.
    fn top_up(&mut self) -> u32 {
        if self.window == 0 || self.held > self.window / 2 {
            return 0;
        }
        let room = (self.window - self.held) / self.entry_size.max(1);
        let target = room.min(self.trusted_entries).max(1) as i64;
        if self.permits > target / 2 {
            return 0;
        }
        let permits = (target - self.permits).min(i64::from(i32::MAX));
        self.permits += permits;
        permits as u32
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Plays a broker that sends as many entries as it has permits, to a consumer that is slower.
    fn most_held(window: usize, entry_bytes: usize, messages: u32) -> usize {
        let mut credit = Credit { window, ..Credit::default() };
        let (mut at_broker, mut most) = (i64::from(credit.top_up()), 0);
        for _ in 0..100_000 {
            for _ in 0..at_broker.max(0) {
                credit.arrived(entry_bytes, messages);
                at_broker -= i64::from(messages);
            }
            most = most.max(credit.held);
            assert!(credit.held > 0, "the flow has stalled");
            credit.held -= entry_bytes;
            at_broker += i64::from(credit.top_up());
        }
        most
    }

    #[test]
    fn the_window_is_used_and_not_passed() {
        for (entry_bytes, messages) in [(500, 1), (60_000, 500), (400_000, 1)] {
            let most = most_held(1 << 20, entry_bytes, messages);
            assert!((1 << 19..=1 << 20).contains(&most), "{most} bytes for entries of {entry_bytes}");
        }
    }

    #[test]
    fn an_entry_larger_than_the_window_still_flows_alone() {
        assert_eq!(most_held(1000, 5000, 7), 5000);
    }
}
