//! Passing entries on, and noticing when the broker has moved the reader over some.

use std::time::Duration;

use frazil_pulsar::raw::{ChunkJoiner, Consumer, Entry};
use frazil_table::{Advance, Cut, Origin, Position};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::{Next, Opened, Reading, start_of};
use crate::Error;
use crate::source::pulsar::entries::{Entries, cut_after, entry_at, last_entry, position_of, with_chunks};
use crate::source::stretch::Until;
use crate::source::{DELIVERY_BYTES, Delivery};

const FIRST_IDLE_CHECK: Duration = Duration::from_secs(1);
const LAST_IDLE_CHECK: Duration = Duration::from_secs(16);

struct Fetched {
    entries: Vec<Entry>,
    has_timed_out: bool,
}

impl Reading {
    /// `end` is None for an endless read.
    pub(super) async fn follow(&mut self, mut opened: Opened, mut end: Option<Position>) -> Result<Next, Error> {
        while end.is_none_or(|end| self.cut.at < end) {
            let first = match opened.first.take() {
                Some(entry) => entry,
                None => match self.await_entry(&mut opened.reader).await? {
                    Ok(entry) => entry,
                    Err(next) => return Ok(next),
                },
            };
            let Fetched { entries, has_timed_out } = self.fetch(first, &mut opened.reader, &mut end).await;
            if entries.iter().filter(|entry| self.should_fetch_again(entry)).count() > 0
                || self.may_have_skipped(&entries, &opened.reader).await?
            {
                return Ok(Next::Reopen);
            }
            if let Some(last) = entries.last() {
                opened.reader.acknowledge_through(last.id.previous());
            }
            self.partition.count_received(entries.len());
            let delivery = self.pack(entries, &mut opened.joiner);
            if self.out.send(delivery).await.is_err() {
                break;
            }
            if has_timed_out {
                sleep(self.partition.shared.options.poll.interval).await;
            }
        }
        Ok(Next::Finished)
    }

    /// Gathers entries until there are enough, the range ends, or no more can come in time.
    async fn fetch(&mut self, first: Entry, reader: &mut Consumer, end: &mut Option<Position>) -> Fetched {
        let (poll, log) = (self.partition.shared.options.poll, self.cut.at.log);
        let (mut next, mut deadline) = (first, None);
        let (mut entries, mut bytes, mut messages) = (Vec::new(), 0, 0);
        loop {
            if matches!(self.until, Until::Time(stop) if next.publish_time_millis() >= stop) {
                let cut = *self.partition.stop_cut.get_or_init(|| position_of(0, next.id));
                self.until = Until::Before(cut);
                *end = self.limit();
            }
            let is_at_end = end.is_some_and(|end| position_of(log, next.id.next()) >= end);
            (bytes, messages) = (bytes + next.memory(), messages + next.message_count() as usize);
            entries.push(next);
            if is_at_end || bytes >= DELIVERY_BYTES || messages >= poll.batch_size {
                return Fetched { entries, has_timed_out: false };
            }
            next = match reader.try_next() {
                Some(entry) => entry,
                // The broker sends no more until these have been decoded.
                None if !reader.is_waiting() => return Fetched { entries, has_timed_out: false },
                None => match timeout_at(*deadline.get_or_insert_with(|| Instant::now() + poll.timeout), reader.more())
                    .await
                {
                    Ok(Some(entry)) => entry,
                    outcome => return Fetched { entries, has_timed_out: outcome.is_err() },
                },
            };
        }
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

    fn pack(&mut self, mut received: Vec<Entry>, joiner: &mut ChunkJoiner) -> Delivery {
        let (log, from, limit) = (self.cut.at.log, self.cut.at, self.limit());
        let resumed_at =
            received.first().map(|first| position_of(log, first.id)).map(|at| limit.map_or(at, |limit| at.min(limit)));
        if let (Origin::Start(Position::BEGINNING), Some(first)) = (&self.origin, resumed_at.and_then(entry_at)) {
            self.partition.first_entry.get_or_init(|| first);
            self.origin = start_of(&self.partition);
        }
        let publish_millis = received.first().map_or(0, Entry::publish_time_millis);
        let mut end = received.last().map_or_else(|| self.cut.clone(), |last| cut_after(log, last));
        if let Some(limit) = limit.filter(|limit| end.at > *limit) {
            received.retain(|entry| position_of(log, entry.id) < limit);
            let divided = received.last().filter(|last| Some(last.id) == entry_at(limit));
            end = Cut { fingerprint: divided.map(Entry::fingerprint), ..Cut::at(limit) };
        }
        let only = (from.index > 0 || end.at.index > 0).then_some(from..end.at);
        let (bytes, mut entries) = (received.iter().map(Entry::memory).sum(), Vec::with_capacity(received.len()));
        received.into_iter().for_each(|entry| joiner.push(entry, &mut entries));
        let mut schemas: Vec<_> =
            entries.iter().filter(|entry| entry.holds_messages()).map(Entry::schema_version).collect();
        schemas.sort_unstable();
        schemas.dedup();

        self.cut = with_chunks(end, joiner.state());
        self.hidden_end_seen = false;
        let from = std::mem::replace(&mut self.origin, Origin::After(self.cut.clone()));
        let advance = Advance {
            from,
            to: self.cut.clone(),
            gaps: self.gap_from.take().zip(resumed_at).into_iter().collect(),
            in_split: !self.partition.shared.options.splits.is_empty(),
        };
        let messages = Box::new(Entries {
            entries,
            log,
            max_message_bytes: self.partition.shared.options.max_message_bytes,
            only,
        });
        Delivery {
            partition: self.partition.key.clone(),
            advance: Some(advance),
            schemas,
            bytes,
            publish_millis,
            messages,
        }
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
