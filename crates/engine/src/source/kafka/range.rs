//! Where a job's options put the start and the stop in the partitions' logs.

use std::collections::{BTreeMap, BTreeSet};

use frazil_kafka::{Member, Partition, off_thread};
use frazil_pulsar::InitialPosition;
use frazil_table::{Advance, ByPartition, Coverage, Cut, Origin, Range};

use super::cluster::Survey;
use super::continuity::Log;
use super::messages::position_of;
use super::{KafkaSource, topic_of};
use crate::job::{Bound, Start, Stop};
use crate::source::stretch::{Stretch, Until, Wanted, onward, uncovered};
use crate::{Error, ErrorKind, locked};

/// What a job wants of one partition. It is settled once, so that a bounded job's end does not move.
#[derive(Debug, Clone)]
pub(super) struct Bounds {
    stop: Until,
    splits: Vec<Wanted>,
}

fn start_at(offset: i64, log: Log) -> Advance {
    let at = position_of(0, offset);
    Advance {
        from: Origin::Start(at),
        to: Cut { ids: Some(log.ids), ..Cut::at(at) },
        gaps: Vec::new(),
        in_split: false,
    }
}

impl KafkaSource {
    /// Where a table's first read begins.
    pub(super) async fn find_starts(&self, start: Start) -> Result<ByPartition<Advance>, Error> {
        let (partitions, cluster) = (self.partitions(), &self.shared.cluster);
        let times = if let Start::Time(millis) = start { vec![millis] } else { Vec::new() };
        let offsets = cluster.options.start_offsets.clone().into_iter().filter(|_| start == Start::Offsets);
        cluster.await_transactions(&partitions, &times, offsets.collect()).await?;
        let survey = cluster.survey(&partitions).await?;
        let given = match start {
            Start::Earliest | Start::Latest => BTreeMap::new(),
            Start::Time(millis) => cluster.offsets_at(millis, &partitions, &survey).await?,
            Start::Subscription(_) => self.group_offsets(&partitions).await?,
            Start::Offsets => self.given_offsets(&survey)?,
        };
        let (mut starts, mut passed_over) = (ByPartition::default(), 0);
        for (partition, log) in partitions.iter().filter_map(|partition| Some((partition, survey.log(partition)?))) {
            passed_over += given.get(partition).map_or(0, |offset| (log.end.min(*offset) - log.start).max(0));
            let is_latest = matches!(start, Start::Latest | Start::Subscription(InitialPosition::Latest));
            let otherwise = if is_latest { log.end } else { log.start };
            // A consumer that also reads open transactions can have left its group beyond the end.
            let offset = given.get(partition).map_or(otherwise, |offset| log.end.min(*offset));
            starts.insert(&self.key(partition), start_at(offset, log));
        }
        if let (Start::Subscription(_), Some(group), 1..) = (start, &self.shared.options.subscription, passed_over) {
            tracing::warn!(
                "the group {group} has read before, so the table will lack {passed_over} older offsets that Kafka still \
                 has; for all of them, begin a new table with start_mode = earliest"
            );
        }
        Ok(starts)
    }

    /// The starts of a topic that is new to the table, if retention has taken any of it. Once they are recorded, a
    /// partition without a start can only have been added since, and is wanted from offset 0.
    pub(super) async fn find_oldest(&self, coverage: &Coverage) -> Result<ByPartition<Advance>, Error> {
        let (followed, mut new, mut starts) =
            (self.followed_topics(coverage), self.partitions(), ByPartition::default());
        new.retain(|partition| !followed.contains(&partition.0) && coverage.end(&self.key(partition)).is_none());
        if new.is_empty() || !self.shared.options.splits.is_empty() {
            return Ok(starts);
        }
        let survey = self.shared.cluster.survey(&new).await?;
        let logs: Vec<_> = new.iter().filter_map(|partition| Some((partition, survey.log(partition)?))).collect();
        if logs.iter().any(|(_, log)| log.start > 0) {
            logs.iter().for_each(|(partition, log)| starts.insert(&self.key(partition), start_at(log.start, *log)));
        }
        Ok(starts)
    }

    /// Those that the table has read, other than by splits.
    pub(super) fn followed_topics(&self, coverage: &Coverage) -> BTreeSet<String> {
        let own = coverage.iter().filter(|(key, _)| key.source == self.shared.options.source_id);
        own.filter(|(_, ranges)| ranges.iter().any(|range| !range.is_split)).map(|(key, _)| key.topic).collect()
    }

    /// Before bounds are settled, so that none of them lies behind an open transaction.
    pub(super) async fn await_bounds(&self, partitions: &[Partition]) -> Result<(), Error> {
        let options = &self.shared.options;
        let new: Vec<_> =
            partitions.iter().filter(|partition| !locked(&self.bounds).contains_key(*partition)).cloned().collect();
        let (mut times, mut offsets) = (Vec::new(), Vec::new());
        times.extend(if let Stop::Time(millis) = options.stop { Some(millis) } else { None });
        for split in &options.splits {
            for bound in [split.start, split.stop.filter(|stop| options.is_bounded() || matches!(stop, Bound::Time(_)))]
            {
                match bound {
                    Some(Bound::Time(millis)) => times.push(millis),
                    Some(Bound::At(place)) => {
                        let included = new.iter().filter(|partition| split.includes(&topic_of(partition)));
                        offsets.extend(included.map(|partition| (partition.clone(), place.offset)));
                    }
                    None => {}
                }
            }
        }
        self.shared.cluster.await_transactions(&new, &times, offsets).await
    }

    async fn group_offsets(&self, partitions: &[Partition]) -> Result<BTreeMap<Partition, i64>, Error> {
        let Some(group) = self.shared.options.subscription.clone() else { return Ok(BTreeMap::new()) };
        let (settings, asked) = (self.shared.cluster.options.settings.clone(), partitions.to_vec());
        let offsets = off_thread(move || Member::new(&settings, &group, "")?.offsets(&asked)).await?;
        Ok(partitions
            .iter()
            .zip(offsets)
            .filter_map(|(partition, offset)| Some((partition.clone(), offset?)))
            .collect())
    }

    fn given_offsets(&self, survey: &Survey) -> Result<BTreeMap<Partition, i64>, Error> {
        let offsets = &self.shared.cluster.options.start_offsets;
        for (partition, offset) in offsets.iter().filter(|((topic, _), _)| survey.topics.contains_key(topic)) {
            let why = match survey.log(partition) {
                None => "there is no such partition".to_owned(),
                Some(log) if *offset > log.end => format!("it ends at {}", log.end),
                Some(_) => continue,
            };
            let key = self.key(partition);
            return Err(
                ErrorKind::Failed.because(format_args!("start_mode.offsets has offset {offset} for {key}, but {why}"))
            );
        }
        Ok(offsets.clone())
    }

    /// Does nothing for the partitions that have theirs.
    pub(super) async fn settle_bounds(&self, partitions: &[Partition], survey: &Survey) -> Result<(), Error> {
        let options = &self.shared.options;
        let is_new = |partition: &&Partition| !locked(&self.bounds).contains_key(*partition);
        let new: Vec<_> = partitions.iter().filter(is_new).cloned().collect();
        if new.is_empty() {
            return Ok(());
        }
        let stop_time = if let Stop::Time(millis) = options.stop { Some(Bound::Time(millis)) } else { None };
        let mut by_time = BTreeMap::new();
        for bound in options.splits.iter().flat_map(|split| [split.start, split.stop]).chain([stop_time]) {
            if let Some(Bound::Time(millis)) = bound {
                by_time.insert(millis, self.shared.cluster.offsets_at(millis, &new, survey).await?);
            }
        }
        for (partition, log) in new.iter().filter_map(|partition| Some((partition, survey.log(partition)?))) {
            let place = |bound| match bound {
                Bound::At(place) => place,
                Bound::Time(millis) => position_of(0, by_time[&millis][partition]),
            };
            let stop = match stop_time {
                Some(bound) => Until::Before(place(bound)),
                None if options.is_bounded() => Until::Before(position_of(0, log.end)),
                None => Until::Never,
            };
            let mut splits = Vec::new();
            for split in options.splits.iter().filter(|split| split.includes(&topic_of(partition))) {
                let from = split.start.map_or(position_of(0, log.start), place);
                if from.offset > log.end {
                    let (key, end) = (self.key(partition), log.end);
                    let complaint = format!("a split starts at {from}, which is beyond the end of {key} at {end}");
                    if !options.is_bounded() {
                        return Err(ErrorKind::Failed.because(complaint));
                    }
                    tracing::warn!("{complaint}");
                }
                let until = match split.stop.map(place) {
                    Some(stop) if options.is_bounded() => Until::Before(stop.min(position_of(0, log.end))),
                    Some(stop) => Until::Before(stop),
                    None => stop,
                };
                splits.push(Wanted { from, until });
            }
            locked(&self.bounds).insert(partition.clone(), Bounds { stop, splits });
        }
        Ok(())
    }

    /// What is left to read, in order, each stretch with the first offset that is not wanted.
    /// A partition that the table lacks begins at `first`.
    pub(super) fn stretches(
        &self,
        partition: &Partition,
        covered: &[Range],
        log: Log,
        first: i64,
    ) -> Vec<(Origin, Option<i64>)> {
        let Some(Bounds { stop, splits }) = locked(&self.bounds).get(partition).cloned() else { return Vec::new() };
        // A hole in a log that has been replaced cannot be filled any more.
        let generation = covered.last().map_or(0, |range| range.to.at.log);
        let covered = &covered[covered.partition_point(|range| range.to.at.log < generation)..];
        let is_bounded = self.shared.options.is_bounded();
        let stretches = if splits.is_empty() { onward(covered, stop) } else { uncovered(&splits, covered) };
        let in_offsets = |Stretch { origin, until }| {
            let limit = if let Until::Before(limit) = until { Some(limit.offset) } else { None };
            let origin = origin.unwrap_or(Origin::Start(position_of(0, first)));
            (origin, limit.map(|limit| if is_bounded { limit.min(log.end) } else { limit }))
        };
        let has_work = |(origin, limit): &(Origin, Option<i64>)| {
            matches!(origin, Origin::Start(_)) || limit.is_none_or(|limit| origin.cut().at.offset < limit)
        };
        stretches.into_iter().map(in_offsets).filter(has_work).collect()
    }
}
