//! The way to one partition: senders fill its batches, and its courier takes them.

use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;

use tokio::sync::Notify;
use tokio::time::Instant;

use super::Shared;
use super::batch::{Batch, Outcome, Outgoing};
use crate::link::lock;
use crate::raw::TopicName;
use crate::{Error, Receipt};

pub(super) struct Lane {
    pub topic: TopicName,
    /// Tells the courier that there is a new batch, or an end.
    pub changed: Notify,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    open: Option<Batch>,
    sealed: Vec<Batch>,
    next_sequence: u64,
    /// The next batch is likely to be as large.
    last_size: usize,
    last_outcome: Option<Outcome>,
    /// Why nothing more is taken.
    end: Option<Error>,
}

/// What the courier finds.
pub(super) struct Load {
    pub batches: Vec<Batch>,
    /// When the open batch has waited long enough.
    pub due: Option<Instant>,
    pub has_ended: bool,
}

impl State {
    /// Messages without a key move on to another partition with every batch.
    fn seal(&mut self, shared: &Shared) {
        if let Some(batch) = self.open.take() {
            self.last_size = batch.payload.len();
            self.sealed.push(batch);
            shared.turn.fetch_add(1, Relaxed);
        }
    }
}

impl Lane {
    pub fn new(topic: TopicName, next_sequence: u64) -> Self {
        Self { topic, changed: Notify::new(), state: Mutex::new(State { next_sequence, ..State::default() }) }
    }

    /// Also tells whether a batch is now waiting for the courier.
    #[inline]
    pub fn push(&self, message: Outgoing, size: usize, shared: &Shared) -> Result<(Receipt, bool), Error> {
        let (options, mut guard) = (&shared.options, lock(&self.state));
        let state = &mut *guard;
        if let Some(end) = &state.end {
            shared.turn.fetch_add(1, Relaxed);
            return Err(end.clone());
        }
        let sealed_before = state.sealed.len();
        let has_no_room = |open: &Batch| {
            open.payload.len() + size > options.batch_bytes || open.schema_version != message.schema_version
        };
        if state.open.as_ref().is_some_and(has_no_room) {
            state.seal(shared);
        }
        let batch = state.open.get_or_insert_with(|| {
            let capacity = if options.batching { (state.last_size * 5 / 4).min(options.batch_bytes) } else { 0 };
            let batch = Batch::new(state.next_sequence, message.schema_version, capacity.max(size));
            state.last_outcome = Some(batch.outcome.clone());
            batch
        });
        let receipt =
            Receipt::new(batch.outcome.clone(), self.topic.partition(), options.batching.then_some(batch.count));
        batch.push(message, options.batching);
        state.next_sequence += 1;
        let count = batch.count;
        if !options.batching || count >= options.batch_messages {
            state.seal(shared);
        }
        let has_sealed = state.sealed.len() > sealed_before;
        drop(guard);
        if has_sealed || count == 1 {
            self.changed.notify_one();
        }
        Ok((receipt, has_sealed))
    }

    /// Gives the outcome of the last batch, which is settled after all before it. None if it is settled.
    pub fn flush(&self, shared: &Shared) -> Option<Outcome> {
        let mut state = lock(&self.state);
        state.seal(shared);
        self.changed.notify_one();
        state.last_outcome.clone().filter(|outcome| !outcome.initialized())
    }

    pub fn end(&self, reason: Error) {
        lock(&self.state).end.get_or_insert(reason);
        self.changed.notify_one();
    }

    pub fn has_ended(&self) -> bool {
        lock(&self.state).end.is_some()
    }

    pub fn take(&self, shared: &Shared) -> Load {
        let mut state = lock(&self.state);
        let due = |state: &State| state.open.as_ref()?.opened_at.checked_add(shared.options.batch_delay);
        if state.end.is_some() || due(&state).is_some_and(|due| due <= Instant::now()) {
            state.seal(shared);
        }
        Load { batches: std::mem::take(&mut state.sealed), due: due(&state), has_ended: state.end.is_some() }
    }
}
