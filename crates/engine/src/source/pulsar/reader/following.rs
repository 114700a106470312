//! Passing entries on, and noticing when the broker has moved the reader over some.

use std::time::Duration;

use frazil_pulsar::raw::{ChunkJoiner, Consumer, Entry, EntryId};
use frazil_table::{Advance, Origin, Position};
use tokio::time::timeout;

use super::{Next, Opened, Reading, start_of};
use crate::Error;
use crate::source::Delivery;
use crate::source::pulsar::entries::{Entries, cut_after, last_entry, position_of, with_chunks};

/// Enough to make handing over cheap, and little enough to share one partition among the workers.
const DELIVERY_BYTES: usize = 256 << 10;
const FIRST_IDLE_CHECK: Duration = Duration::from_secs(1);
const LAST_IDLE_CHECK: Duration = Duration::from_secs(16);

impl Reading {
    /// `end` is None for an endless read, and Some(None) for a bounded one that has nothing to read.
    pub(super) async fn follow(&mut self, mut opened: Opened, end: Option<Option<EntryId>>) -> Result<Next, Error> {
        let is_at_end = |id: Option<EntryId>| end.is_some_and(|end| id >= end);
        while !is_at_end(last_entry(&self.cut)) {
            let first = match opened.first.take() {
                Some(entry) => entry,
                None => match self.await_entry(&mut opened.reader).await? {
                    Ok(entry) => entry,
                    Err(next) => return Ok(next),
                },
            };
            let (mut bytes, mut last, mut entries) = (first.memory(), first.id, vec![first]);
            while bytes < DELIVERY_BYTES
                && !is_at_end(Some(last))
                && let Some(entry) = opened.reader.try_next()
            {
                (bytes, last) = (bytes + entry.memory(), entry.id);
                entries.push(entry);
            }
            if entries.iter().filter(|entry| self.should_fetch_again(entry)).count() > 0
                || self.may_have_skipped(&entries, &opened.reader).await?
            {
                return Ok(Next::Reopen);
            }
            opened.reader.acknowledge_through(last.previous());
            self.partition.count_received(entries.len());
            let delivery = self.pack(entries, bytes, &mut opened.joiner);
            if self.out.send(delivery).await.is_err() {
                break;
            }
        }
        Ok(Next::Finished)
    }

    /// Expiry and truncation move a connected reader without a word. The jump looks just like a new ledger or a
    /// transaction's hidden entries, except that the reader's mark has passed it.
    async fn may_have_skipped(&self, entries: &[Entry], reader: &Consumer) -> Result<bool, Error> {
        let ids = || last_entry(&self.cut).into_iter().chain(entries.iter().map(|entry| entry.id));
        let Some((before_jump, _)) = ids().zip(ids().skip(1)).find(|(before, after)| before.next() != *after) else {
            return Ok(false);
        };
        Ok(Some(reader.standing().await?.mark) > Some(before_jump).max(self.empty_through))
    }

    fn pack(&mut self, received: Vec<Entry>, bytes: usize, joiner: &mut ChunkJoiner) -> Delivery {
        if let (Origin::Start(Position::BEGINNING), Some(first)) = (&self.origin, received.first()) {
            self.partition.first_entry.get_or_init(|| first.id);
            self.origin = start_of(&self.partition);
        }
        let log = self.cut.at.log;
        let resumed_at = received.first().map(|first| position_of(log, first.id));
        let end = received.last().map_or_else(|| self.cut.clone(), |last| cut_after(log, last));
        let mut entries = Vec::with_capacity(received.len());
        received.into_iter().for_each(|entry| joiner.push(entry, &mut entries));
        let mut schemas: Vec<_> =
            entries.iter().filter(|entry| entry.holds_messages()).map(Entry::schema_version).collect();
        schemas.sort_unstable();
        schemas.dedup();

        self.cut = with_chunks(end, joiner.state());
        self.hidden_end_seen = false;
        let from = std::mem::replace(&mut self.origin, Origin::After(self.cut.clone()));
        let advance =
            Advance { from, to: self.cut.clone(), gaps: self.gap_from.take().zip(resumed_at).into_iter().collect() };
        let messages =
            Box::new(Entries { entries, log, max_message_bytes: self.partition.shared.options.max_message_bytes });
        Delivery { partition: self.partition.key.clone(), advance, schemas, bytes, messages }
    }

    /// While nothing arrives, asks the broker why.
    async fn await_entry(&mut self, reader: &mut Consumer) -> Result<Result<Entry, Next>, Error> {
        let last_read = last_entry(&self.cut);
        let (mut pause, mut has_caught_up, mut has_acknowledged) = (FIRST_IDLE_CHECK, false, false);
        loop {
            match timeout(pause, reader.next()).await {
                Ok(Err(frazil_pulsar::raw::Error::Overflowed)) => return Ok(Err(Next::AwaitMemory)),
                Ok(entry) => return Ok(Ok(entry?)),
                Err(_) if !reader.is_waiting() => continue,
                Err(_) => {}
            }
            let standing = reader.standing().await?;
            if !reader.is_waiting() {
                continue;
            }
            let mark_has_passed = Some(standing.mark) > last_read.max(self.empty_through);
            if standing.last <= last_read && !self.is_bounded() {
                // Anything written since the reader caught up would have been sent to it.
                has_caught_up |= standing.last == last_read || !mark_has_passed;
                // Unless it was held back behind an open transaction, and a mark inside a ledger may mean just that.
                if !has_caught_up || (mark_has_passed && standing.mark.entry >= 0) {
                    return Ok(Err(Next::Reopen));
                }
                self.empty_through = self.empty_through.max(Some(standing.mark));
            } else if self.is_bounded()
                && (has_acknowledged || last_read.is_none())
                && Some(standing.mark) >= standing.last
            {
                // Older brokers name a hidden entry as the last, and move the mark over it. Expiry moves the mark too,
                // but would not do so twice.
                return Ok(Err(if std::mem::replace(&mut self.hidden_end_seen, true) {
                    Next::Finished
                } else {
                    Next::Reopen
                }));
            } else if (mark_has_passed && last_read.is_some()) || pause >= LAST_IDLE_CHECK && !has_caught_up {
                return Ok(Err(Next::Reopen));
            } else if let Some(last_read) = last_read.filter(|_| self.is_bounded()) {
                reader.acknowledge_through(last_read);
                has_acknowledged = true;
            } else {
                has_caught_up = false;
            }
            pause = (2 * pause).min(LAST_IDLE_CHECK);
        }
    }
}
