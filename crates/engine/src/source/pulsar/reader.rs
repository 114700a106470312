//! Reading one partition without a gap.
//!
//! Whenever there is doubt, the reader is closed and opened again at the last entry that was passed on. If that entry
//! arrives, nothing after it has been deleted.

use std::sync::Arc;
use std::time::Duration;

use frazil_pulsar::{ChunkJoiner, Consumer, Entry, EntryId};
use frazil_table::{Advance, Cut, Origin, Position};
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};

use super::continuity::{Evidence, Oldest, Verdict, judge, resume_entry};
use super::entries::{Entries, chunk_state, cut_after, last_entry, position_of, with_chunks};
use super::partition::Partition;
use crate::patience::Backoff;
use crate::source::Delivery;
use crate::{Error, ErrorKind};

/// Enough to make handing over cheap, and little enough to share one partition among the workers.
const DELIVERY_BYTES: usize = 256 << 10;
const FIRST_IDLE_CHECK: Duration = Duration::from_secs(1);
const LAST_IDLE_CHECK: Duration = Duration::from_secs(16);

pub(super) async fn read(
    partition: Arc<Partition>,
    covered: Option<Cut>,
    out: mpsc::Sender<Delivery>,
) -> Result<(), Error> {
    let origin = covered.map_or_else(|| start_of(&partition), Origin::After);
    partition.set_verified_log(None);
    let mut reading = Reading {
        cut: origin.cut(),
        origin,
        gap_from: None,
        empty_through: None,
        checksums_retried_through: EntryId::EARLIEST,
        hidden_end_seen: false,
        suspects_replacement: false,
        partition,
        out,
    };
    let shared = reading.partition.shared.clone();
    let mut backoff = Backoff::default();
    loop {
        let next = reading.with_one_reader().await;
        if !matches!(next, Ok(Next::Finished)) {
            reading.partition.set_verified_log(None);
        }
        match next {
            Ok(Next::Finished) => break,
            Ok(Next::Reopen) => {}
            Ok(Next::AwaitMemory) => {
                while !shared.receive_budget.is_half_free() {
                    sleep(Duration::from_millis(20)).await;
                }
                continue;
            }
            Err(error) if error.kind == ErrorKind::Unavailable => shared.warn_of_outage(&error),
            Err(error) => return Err(error),
        }
        sleep(backoff.next_pause()).await;
    }
    reading.partition.set_remaining(0);
    Ok(())
}

/// The first commit records this, so even a rollback of it shows whether the log's beginning has gone since.
fn start_of(partition: &Partition) -> Origin {
    Origin::Start(partition.first_entry.get().map_or(Position::BEGINNING, |first| position_of(0, *first)))
}

struct Reading {
    partition: Arc<Partition>,
    out: mpsc::Sender<Delivery>,
    /// Where the next delivery begins.
    origin: Origin,
    /// Where reading goes on. The same place, unless a loss has been accepted since.
    cut: Cut,
    gap_from: Option<Position>,
    empty_through: Option<EntryId>,
    /// A bad checksum may be the network's doing, so such an entry is fetched once more before it is given up.
    checksums_retried_through: EntryId,
    hidden_end_seen: bool,
    suspects_replacement: bool,
}

enum Next {
    Finished,
    Reopen,
    AwaitMemory,
}

/// A consumer that stands just after the cut.
struct Opened {
    reader: Consumer,
    joiner: ChunkJoiner,
    /// An entry after the cut that has had to be taken already.
    first: Option<Entry>,
    /// The last entry that the broker had when the reader was opened.
    last: Option<EntryId>,
}

impl Reading {
    async fn with_one_reader(&mut self) -> Result<Next, Error> {
        self.partition.hold().await?;
        let opened = match self.open().await? {
            Ok(opened) => opened,
            Err(next) => return Ok(next),
        };
        self.suspects_replacement = false;
        self.partition.set_verified_log(Some(self.cut.at.log));
        let wanted = self.is_bounded().then(|| *self.partition.end.get_or_init(|| opened.last));
        if let (Some(Some(wanted)), None, None) = (wanted, opened.last, last_entry(&self.cut)) {
            self.accept_loss(format!(
                "the messages in {} through {wanted} were deleted before any was read",
                self.partition.key
            ))?;
        }
        let end = wanted.map(|wanted| wanted.min(opened.last));
        if end.is_some_and(|end| end > last_entry(&self.cut)) {
            self.partition.set_remaining(opened.reader.backlog().await.unwrap_or(0));
        }
        self.follow(opened, end).await
    }

    fn is_bounded(&self) -> bool {
        self.partition.shared.options.is_bounded
    }

    async fn open(&mut self) -> Result<Result<Opened, Next>, Error> {
        let resume = resume_entry(&self.cut);
        let Some(mut opened) = self.open_at(resume.unwrap_or(EntryId::EARLIEST), resume.is_some()).await? else {
            return self.without_partition().await.map(Err);
        };
        if opened.first.as_ref().map(|entry| entry.id) != resume {
            drop(opened);
            let Some(from_oldest) = self.open_at(EntryId::EARLIEST, true).await? else { return Ok(Err(Next::Reopen)) };
            opened = from_oldest;
            let verdict = judge(&self.cut, &self.gather_evidence(&opened).await?);
            // Expiry can move a reader just as it opens, so that it is not sent an entry that is there.
            if verdict == Verdict::Replaced && !std::mem::replace(&mut self.suspects_replacement, true) {
                return Ok(Err(Next::Reopen));
            }
            self.settle(verdict, opened.first.as_ref().map(|entry| entry.id))?;
            if verdict == Verdict::Replaced {
                return Ok(Err(Next::Reopen));
            }
            opened.joiner = self.joiner();
            if opened.first.as_ref().is_none_or(|first| Some(first.id) > last_entry(&self.cut)) {
                // Nothing is left up to here, so the reader's mark standing here is no sign of a further loss.
                self.empty_through = Some(opened.reader.standing().await?.mark.min(match &opened.first {
                    Some(first) => first.id.previous(),
                    None => self.partition.last_written().await?,
                }));
            }
        }
        Ok(if self.replay(&mut opened).await? { Ok(opened) } else { Err(Next::Reopen) })
    }

    /// With `take_first`, waits for the first entry if the broker has one at or after `start`.
    async fn open_at(&self, start: EntryId, take_first: bool) -> Result<Option<Opened>, Error> {
        let Some((mut reader, standing)) = self.partition.open_reader(start).await? else { return Ok(None) };
        reader.set_window(self.partition.shared.window);
        let has_first = take_first && standing.last.is_some_and(|last| last >= start && last > standing.mark);
        let first = if has_first { Some(self.partition.next_entry(&mut reader).await?) } else { None };
        Ok(Some(Opened { reader, joiner: self.joiner(), first, last: standing.last }))
    }

    fn joiner(&self) -> ChunkJoiner {
        ChunkJoiner::resume(chunk_state(&self.cut), self.partition.shared.options.max_message_bytes)
    }

    async fn without_partition(&mut self) -> Result<Next, Error> {
        let key = &self.partition.key;
        if last_entry(&self.cut).is_some() {
            self.accept_loss(format!(
                "{key} was deleted, and any messages after {} are possibly lost",
                self.last_read()
            ))?;
            self.restart_log();
        } else if self.is_bounded() && !self.partition.topic_exists().await? {
            return Err(ErrorKind::Failed.because(format_args!("{key} does not exist")));
        }
        Ok(if self.is_bounded() { Next::Finished } else { Next::Reopen })
    }

    async fn gather_evidence(&self, opened: &Opened) -> Result<Evidence, Error> {
        let oldest = opened.first.as_ref().map(|entry| Oldest {
            id: entry.id,
            count_before: entry.index.and_then(|index| index.checked_sub(entry.message_count().into())),
        });
        let last_written = if oldest.is_none() { Some(self.partition.last_written().await?) } else { None };
        if oldest.is_none() && opened.reader.standing().await?.last.is_some() {
            return Err(ErrorKind::Unavailable
                .because(format_args!("{} changed while it was being examined", self.partition.key)));
        }
        Ok(Evidence {
            oldest,
            last_written,
            durable_mark: self.partition.durable_mark().await?,
            empty_through: self.empty_through,
        })
    }

    fn last_read(&self) -> EntryId {
        last_entry(&self.cut).unwrap_or(EntryId::EARLIEST)
    }

    fn settle(&mut self, verdict: Verdict, oldest: Option<EntryId>) -> Result<(), Error> {
        let (key, last_read) = (&self.partition.key, self.last_read());
        let until = oldest.map_or("its present end".to_owned(), |oldest| oldest.to_string());
        match verdict {
            Verdict::Continuous => return Ok(()),
            Verdict::PossiblyLost => self.accept_loss(format!(
                "messages in {key} after {last_read} and before {until} are possibly lost: \
                 retention or expiry has removed the entries there, or the topic was made again"
            ))?,
            Verdict::ChunksLost => self.accept_loss(format!(
                "the chunks in {key} from {} to before {until} are lost, and their message was not yet complete",
                resume_entry(&self.cut).unwrap_or(last_read)
            ))?,
            Verdict::Replaced => {
                self.accept_loss(format!(
                    "{key} is not the log that the table has read up to {last_read}: the topic or the cluster was replaced, \
                     and any messages of the old one after that are possibly lost"
                ))?;
                self.restart_log();
            }
        }
        // Chunks that are left of those messages then come as dead letters.
        self.cut.unfinished.retain(|first| oldest.is_some_and(|oldest| *first >= position_of(first.log, oldest)));
        self.cut.chunked.clear();
        Ok(())
    }

    fn accept_loss(&mut self, what: String) -> Result<(), Error> {
        match self.gap_from.replace(self.origin.cut().at) {
            None => self.partition.shared.accept_loss(&what),
            Some(_) => Ok(()),
        }
    }

    /// A new log is read from its beginning. Its positions sort after all of the old one's.
    fn restart_log(&mut self) {
        self.cut = Cut::at(Position { log: self.cut.at.log + 1, ..Position::BEGINNING });
        self.empty_through = None;
    }

    /// Goes over the entries up to the cut, for their chunks and the last one's fingerprint. False if the reader has
    /// to be opened again.
    async fn replay(&mut self, opened: &mut Opened) -> Result<bool, Error> {
        let Some(last_read) = last_entry(&self.cut) else { return Ok(true) };
        let Some(mut entry) = opened.first.take_if(|first| first.id <= last_read) else { return Ok(true) };
        let first = entry.id;
        while entry.id < last_read {
            opened.joiner.replay(&entry);
            drop(entry);
            entry = self.partition.next_entry(&mut opened.reader).await?;
        }
        if (first < last_read && opened.reader.standing().await?.mark >= first) || self.should_fetch_again(&entry) {
            return Ok(false);
        }
        if entry.id != last_read || self.cut.fingerprint.is_some_and(|stored| stored != entry.fingerprint()) {
            return self.settle(Verdict::Replaced, None).map(|()| false);
        }
        opened.joiner.replay(&entry);
        Ok(true)
    }

    fn should_fetch_again(&mut self, entry: &Entry) -> bool {
        let is_first_failure = entry.has_bad_checksum() && entry.id > self.checksums_retried_through;
        if is_first_failure {
            self.checksums_retried_through = entry.id;
        }
        is_first_failure
    }

    /// `end` is None for an endless read, and Some(None) for a bounded one that has nothing to read.
    async fn follow(&mut self, mut opened: Opened, end: Option<Option<EntryId>>) -> Result<Next, Error> {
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
                Ok(Err(frazil_pulsar::Error::Overflowed)) => return Ok(Err(Next::AwaitMemory)),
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
