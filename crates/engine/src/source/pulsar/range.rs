//! Where a job's options put the start and the stop in one partition's log.

use std::time::Duration;

use frazil_pulsar::raw::EntryId;
use frazil_table::{Coverage, Position, Range};
use tokio::time::sleep;

use super::entries::{entry_at, position_after, position_of};
use super::partition::Partition;
use super::search::Found;
use crate::job::{Bound, Split, Start, Stop};
use crate::source::stretch::{Stretch, Until, Wanted, onward, uncovered};
use crate::{Error, ErrorKind, now_millis};

/// After a time has come, messages that were stamped just before it may still be on their way.
const IN_FLIGHT_MILLIS: u64 = 1000;

/// How long it is until all messages from before a time are in the log. None once they are.
pub(super) fn time_until(millis: u64) -> Option<Duration> {
    (millis + IN_FLIGHT_MILLIS).checked_sub(now_millis()).map(Duration::from_millis)
}

impl Partition {
    /// Where a table's first read begins.
    pub async fn start(&self, start: Start) -> Result<Position, Error> {
        // A durable subscription is made first, so that nothing after the answer can be deleted.
        if self.shared.is_durable() {
            self.hold().await?;
        }
        Ok(match start {
            Start::Earliest | Start::Offsets => Position::BEGINNING,
            Start::Latest => position_after(0, self.present_end().await?),
            Start::Subscription(_) => {
                self.first_from(self.durable_mark().await?.map_or(EntryId::EARLIEST, EntryId::next)).await?.position()
            }
            Start::Time(millis) => self.start_at(millis, self.shared.options.stop != Stop::Latest).await?,
        })
    }

    /// A read that goes on must not begin before its time has come.
    async fn start_at(&self, millis: u64, goes_on: bool) -> Result<Position, Error> {
        let wait = time_until(millis).filter(|_| goes_on);
        match (self.first_since(millis).await?, wait) {
            (Found::End(_), Some(wait)) => sleep(wait).await,
            (found, _) => return Ok(found.position()),
        }
        Ok(self.first_since(millis).await?.position())
    }

    async fn stop(&self) -> Result<Until, Error> {
        let millis = match (self.shared.options.stop, self.stop_cut.get()) {
            (Stop::Never, _) => return Ok(Until::Never),
            (Stop::Latest, _) => return Ok(Until::Present),
            (Stop::Time(_), Some(cut)) => return Ok(Until::Before(*cut)),
            (Stop::Time(millis), None) => millis,
        };
        let has_come = time_until(millis).is_none();
        Ok(match self.first_since(millis).await? {
            Found::End(_) if !has_come => Until::Time(millis),
            found => Until::Before(*self.stop_cut.get_or_init(|| found.position())),
        })
    }

    /// What is left to read, in order. Without splits that is everything after where the job has got to.
    pub async fn stretches(&self, coverage: &Coverage) -> Result<Vec<Stretch>, Error> {
        let covered = coverage.get(&self.key).map_or(&[][..], Vec::as_slice);
        let mut stretches = if self.shared.options.splits.is_empty() {
            onward(covered, self.stop().await?)
        } else {
            let mut splits = self.splits.get_or_try_init(|| self.find_splits(covered)).await?.clone();
            for split in splits.iter_mut().filter(|split| split.until == Until::Never) {
                split.until = match self.stop().await? {
                    Until::Present => Until::Before(position_after(0, self.bounded_end().await?)),
                    until => until,
                };
            }
            uncovered(&splits, covered)
        };
        stretches.retain(|stretch| !self.has_finished(stretch.start(), stretch.until));
        Ok(stretches)
    }

    /// For a stretch that another process is to read.
    pub async fn has_anything_in(&self, stretch: &Stretch) -> Result<bool, Error> {
        let from = Position { log: 0, ..stretch.start() };
        Ok(match stretch.until {
            Until::Never | Until::Time(_) => true,
            Until::Present => from < position_after(0, self.bounded_end().await?),
            Until::Before(limit) => from < Position { log: 0, ..limit },
        })
    }

    async fn bounded_end(&self) -> Result<Option<EntryId>, Error> {
        match self.end.get() {
            Some(end) => Ok(*end),
            None => self.present_end().await.map(|end| *self.end.get_or_init(|| end)),
        }
    }

    /// One that has no stop of its own is wanted for ever.
    async fn find_splits(&self, covered: &[Range]) -> Result<Vec<Wanted>, Error> {
        let mut found = Vec::new();
        for split in self.own_splits() {
            let until = match split.stop {
                None => Until::Never,
                Some(Bound::Time(millis)) => Until::Before(self.first_since(millis).await?.position()),
                Some(Bound::At(at)) => Until::Before(self.find_message(at).await?),
            };
            found.push(Wanted { from: self.find_start(split, until, covered).await?, until });
        }
        Ok(found)
    }

    /// The place before that message, or before the next one that there is.
    async fn find_message(&self, at: Position) -> Result<Position, Error> {
        let (id, index) = (entry_at(at).unwrap_or(EntryId::EARLIEST), at.index);
        Ok(match self.first_from(id).await? {
            Found::Entry(entry) if entry.id == id && index < entry.messages => Position { index, ..position_of(0, id) },
            Found::Entry(entry) if entry.id == id && entry.messages == 1 && Some(index) == self.name.partition() => {
                let why = "the third number is an index in a batch, and not the partition";
                return Err(ErrorKind::Usage.because(format_args!("{} has no message {id}:{index}; {why}", self.key)));
            }
            Found::Entry(entry) if entry.id == id => self.first_from(id.next()).await?.position(),
            found => found.position(),
        })
    }

    async fn find_start(&self, split: &Split, until: Until, covered: &[Range]) -> Result<Position, Error> {
        let goes_on = split.stop.is_none() && self.shared.options.stop != Stop::Latest;
        let from = match split.start {
            None => self.first_from(EntryId::EARLIEST).await?.position(),
            Some(Bound::Time(millis)) => self.start_at(millis, goes_on).await?,
            Some(Bound::At(at)) => self.find_message(at).await?,
        };
        let log = covered.last().map_or(0, |range| range.to.at.log);
        let here = |place: Position| Position { log: 0, ..place };
        let mut ranges = covered.iter().filter(|range| range.to.at.log == log);
        let earlier = ranges.clone().map(|range| here(range.to.at)).rfind(|end| *end < from);
        if let Some(Bound::At(asked)) = split.start
            && let Some(id) = entry_at(asked)
        {
            if ranges.any(|range| here(range.from) <= asked && asked <= here(range.to.at)) {
                return Ok(asked);
            }
            // An id that is meant for all partitions cannot be an entry of each.
            if split.topic == self.topic() {
                self.check_start(id, from, goes_on, until).await?;
            }
            return self
                .bridge(earlier.filter(|end| end.segment == from.segment || id == entry_at(from).unwrap_or(id)), from)
                .await;
        }
        self.bridge(earlier, from).await
    }

    /// With no entry between an earlier range's end and a start, they are one place, and must leave no hole. If
    /// retention has taken what was there, a reader that goes on from that end finds out.
    async fn bridge(&self, earlier_end: Option<Position>, from: Position) -> Result<Position, Error> {
        let Some((end, entry)) = earlier_end.filter(|end| end.index == 0).and_then(|end| Some((end, entry_at(end)?)))
        else {
            return Ok(from);
        };
        Ok(if self.first_from(entry).await?.position() == from { end } else { from })
    }

    async fn check_start(&self, asked: EntryId, found: Position, goes_on: bool, until: Until) -> Result<(), Error> {
        let (place, key) = (position_of(0, asked), &self.key);
        if found.segment == place.segment && found >= place {
            return Ok(());
        }
        let oldest = self.first_from(EntryId::EARLIEST).await?;
        let is_before_all = match oldest {
            Found::Entry(oldest) => asked < oldest.id,
            Found::End(_) => asked <= self.last_written().await?,
        };
        if is_before_all {
            let to = if matches!(oldest, Found::Entry(_)) {
                format!("before {found}")
            } else {
                "its present end".to_owned()
            };
            let what =
                format!("a split starts at {asked}, but any messages in {key} from there to {to} are possibly lost");
            return self.shared.accept_loss(&what, self.gap_name(place));
        }
        match (found < place, goes_on && until == Until::Never) {
            (true, true) => {
                Err(ErrorKind::Failed
                    .because(format_args!("a split starts at {asked}, which is beyond the end of {key}")))
            }
            (true, false) => {
                tracing::warn!("a split starts at {asked}, which is beyond the end of {key}");
                Ok(())
            }
            (false, _) => Ok(()),
        }
    }
}
