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

use super::entries::{last_entry, position_of};
use super::partition::Partition;
use crate::patience::Backoff;
use crate::source::Delivery;
use crate::{Error, ErrorKind};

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

    fn accept_loss(&mut self, what: String) -> Result<(), Error> {
        match self.gap_from.replace(self.origin.cut().at) {
            None => self.partition.shared.accept_loss(&what),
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
