//! Reading one partition without a gap.
//!
//! Whenever there is doubt, the reader is closed and opened again at the last entry that was passed on. If that entry
//! arrives, nothing after it has been deleted.

mod following;
mod opening;

use std::sync::Arc;
use std::time::Duration;

use frazil_pulsar::raw::{ChunkJoiner, Consumer, Entry, EntryId};
use frazil_table::{Cut, Origin, Position};
use tokio::sync::mpsc;
use tokio::time::sleep;

use super::entries::{last_entry, position_after, position_of};
use super::partition::Partition;
use crate::patience::Backoff;
use crate::source::Delivery;
use crate::source::stretch::{Stretch, Until};
use crate::{Error, ErrorKind};

pub(super) async fn read(
    partition: Arc<Partition>,
    Stretch { origin, until }: Stretch,
    out: mpsc::Sender<Delivery>,
) -> Result<(), Error> {
    let origin = origin.unwrap_or_else(|| start_of(&partition));
    partition.set_verified_log(None);
    let mut reading = Reading {
        cut: origin.cut(),
        origin,
        until,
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
                while !shared.cluster.receive_budget.is_half_free() {
                    sleep(Duration::from_millis(20)).await;
                }
                continue;
            }
            Err(error) if error.kind == ErrorKind::Unavailable => {
                shared.monitor.reading(&reading.partition.key, Some(&error));
                shared.cluster.warn_of_outage(&error);
            }
            Err(error) => return Err(error),
        }
        sleep(backoff.next_pause()).await;
    }
    reading.partition.set_remaining(0);
    if !reading.out.is_closed() {
        reading.partition.note_finished(reading.origin.cut().at, until);
    }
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
    until: Until,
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
        let opened = self.open().await?;
        self.partition.shared.monitor.reading(&self.partition.key, None);
        let opened = match opened {
            Ok(opened) => opened,
            Err(next) => return Ok(next),
        };
        self.suspects_replacement = false;
        self.partition.set_verified_log(Some(self.cut.at.log));
        let wanted = (self.until == Until::Present).then(|| *self.partition.end.get_or_init(|| opened.last));
        if let (Some(Some(wanted)), None, None) = (wanted, opened.last, last_entry(&self.cut)) {
            self.accept_loss(format!(
                "the messages in {} through {wanted} were deleted before any was read",
                self.partition.key
            ))?;
        }
        let log = self.cut.at.log;
        let end = self.limit().or(wanted.map(|wanted| position_after(log, wanted)));
        let end = end.map(|end| end.min(position_after(log, opened.last)));
        if end.is_some_and(|end| end > self.cut.at) {
            self.partition.set_remaining(opened.reader.backlog().await.unwrap_or(0));
        }
        self.follow(opened, end).await
    }

    fn is_bounded(&self) -> bool {
        matches!(self.until, Until::Present | Until::Before(_))
    }

    /// The first place that must not be passed on, even if it has arrived.
    fn limit(&self) -> Option<Position> {
        let Until::Before(limit) = self.until else { return None };
        Some(Position { log: self.cut.at.log, ..limit })
    }

    fn accept_loss(&mut self, what: String) -> Result<(), Error> {
        let from = self.origin.cut().at;
        match self.gap_from.replace(from) {
            None => self.partition.shared.accept_loss(&what, self.partition.gap_name(from)),
            Some(_) => Ok(()),
        }
    }

    fn should_fetch_again(&mut self, entry: &Entry) -> bool {
        let is_first_failure = entry.has_bad_checksum() && entry.id > self.checksums_retried_through;
        if is_first_failure {
            self.checksums_retried_through = entry.id;
        }
        is_first_failure
    }
}
