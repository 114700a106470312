//! The task that carries one lane's batches to the broker, and keeps each until it is confirmed.

use std::collections::VecDeque;
use std::sync::Arc;

use bytes::Bytes;
use tokio::sync::Semaphore;
use tokio::time::Instant;

use super::Shared;
use super::batch::{Batch, Outcome};
use super::lane::Lane;
use crate::link::{Link, lock, until};
use crate::raw::{self, Compressor, EntryId, ProducerIdentity, Reply, Sendable};
use crate::{Error, ErrorKind};

pub(super) struct Courier {
    shared: Arc<Shared>,
    lane: Arc<Lane>,
    identity: ProducerIdentity,
    schema_version: Option<i64>,
    link: Link<raw::Producer>,
    /// Oldest first, which is the order of the broker's receipts.
    unconfirmed: VecDeque<Parcel>,
    compressor: Compressor,
}

struct Parcel {
    sendable: Sendable,
    deadline: Option<Instant>,
    outcome: Outcome,
}

/// An entry keeps its room in the buffer for as long as anything holds it. After a timeout, the socket's queue may.
struct Charged {
    entry: Bytes,
    room: Arc<Semaphore>,
    charge: usize,
}

impl AsRef<[u8]> for Charged {
    fn as_ref(&self) -> &[u8] {
        &self.entry
    }
}

impl Drop for Charged {
    fn drop(&mut self) {
        self.room.add_permits(self.charge);
    }
}

enum Event {
    Reply(Reply),
    Reconnected(Result<raw::Producer, raw::Error>),
}

impl Courier {
    pub fn new(shared: Arc<Shared>, lane: Arc<Lane>, producer: raw::Producer) -> Self {
        let (identity, schema_version) = (producer.identity.clone(), producer.schema_version);
        let (link, unconfirmed, compressor) = (Link::Up(producer), VecDeque::new(), Compressor::default());
        Self { shared, lane, identity, schema_version, link, unconfirmed, compressor }
    }

    /// Returns when the lane has ended and all that it took is settled.
    pub async fn run(mut self) {
        loop {
            let load = self.lane.take(&self.shared);
            load.batches.into_iter().for_each(|batch| self.dispatch(batch));
            if load.has_ended && self.unconfirmed.is_empty() {
                break;
            }
            let deadline = self.unconfirmed.front().and_then(|oldest| oldest.deadline);
            let next_event = async {
                match &mut self.link {
                    Link::Up(producer) => Event::Reply(producer.next_reply().await),
                    Link::Down(attempts) => Event::Reconnected(attempts.await),
                }
            };
            tokio::select! {
                biased;
                event = next_event => match event {
                    Event::Reply(reply) => self.take_reply(reply),
                    Event::Reconnected(Ok(producer)) => self.resume(producer),
                    Event::Reconnected(Err(error)) => return self.give_up(error.into()),
                },
                () = self.lane.changed.notified() => {}
                () = until(load.due) => {}
                // All go, so that no later message is stored in front of one that its sender may send again.
                () = until(deadline) => self.fail_all(&ErrorKind::Timeout.because(format_args!(
                    "{} did not confirm a message in time; it may have been stored all the same", self.lane.topic
                ))),
            }
        }
        if let Link::Up(producer) = std::mem::replace(&mut self.link, Link::Down(Box::pin(std::future::pending()))) {
            // Everything is confirmed, and a broker that misses this notices the closed socket.
            let _ = producer.close().await;
        }
    }

    fn dispatch(&mut self, mut batch: Batch) {
        let options = &self.shared.options;
        let mut sendable = batch.encode(
            &self.identity,
            self.schema_version,
            self.shared.schema_id.clone(),
            options.compression,
            &mut self.compressor,
        );
        let (room, charge) = (self.shared.room.clone(), batch.charge);
        sendable.entry = Bytes::from_owner(Charged { entry: sendable.entry, room, charge });
        if let Some(producer) = self.link.up() {
            producer.send(&sendable);
        }
        let deadline = options.send_timeout.and_then(|timeout| batch.opened_at.checked_add(timeout));
        self.unconfirmed.push_back(Parcel { sendable, deadline, outcome: batch.outcome });
    }

    fn take_reply(&mut self, reply: Reply) {
        let awaited = self.unconfirmed.front().map_or(u64::MAX, |oldest| oldest.sendable.sequence);
        match reply {
            // For a batch that has timed out.
            Reply::Stored { sequence, .. } | Reply::Refused { sequence, .. } if sequence < awaited => {}
            Reply::Stored { sequence, id } if sequence == awaited => self.settle_oldest(Ok(id)),
            Reply::Refused { sequence, error } if sequence == awaited && !error.is_passing() => {
                self.settle_oldest(Err(error.into()));
            }
            Reply::Stored { .. } => self.reconnect(&"the broker confirmed messages out of order"),
            Reply::Refused { error, .. } | Reply::Lost(error) => self.reconnect(&error),
        }
    }

    fn reconnect(&mut self, cause: &dyn std::fmt::Display) {
        tracing::warn!("{cause}; reconnecting the producer of {}", self.lane.topic);
        let needs = (self.shared.clone(), self.lane.topic.clone(), self.identity.clone());
        self.link = Link::down(move || {
            let (shared, topic, identity) = needs.clone();
            async move { raw::Producer::open(&shared.client.raw, &topic, identity, &shared.schema).await }
        });
    }

    fn resume(&mut self, producer: raw::Producer) {
        self.unconfirmed.iter().for_each(|parcel| producer.send(&parcel.sendable));
        self.schema_version = producer.schema_version;
        self.link = Link::Up(producer);
    }

    fn give_up(&mut self, error: Error) {
        self.lane.end(error.clone());
        self.lane.take(&self.shared).batches.into_iter().for_each(|batch| self.dispatch(batch));
        self.fail_all(&error);
    }

    fn fail_all(&mut self, error: &Error) {
        while !self.unconfirmed.is_empty() {
            self.settle_oldest(Err(error.clone()));
        }
    }

    fn settle_oldest(&mut self, outcome: Result<EntryId, Error>) {
        let Some(parcel) = self.unconfirmed.pop_front() else { return };
        if let Err(error) = &outcome {
            lock(&self.shared.unreported).get_or_insert_with(|| error.clone());
        }
        let _ = parcel.outcome.set(outcome);
    }
}

impl Drop for Courier {
    /// If the runtime shuts down first, nobody is left waiting for a receipt.
    fn drop(&mut self) {
        self.give_up(ErrorKind::Closed.because("the producer is closed"));
    }
}
