//! Where a job's options put the start and the stop in the partitions' logs.

use std::collections::BTreeMap;

use frazil_kafka::{Member, Partition, off_thread};
use frazil_pulsar::InitialPosition;
use frazil_table::{Advance, ByPartition, Cut, Origin, Range};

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

impl KafkaSource {
    /// Where a table's first read begins.
    pub(super) async fn find_starts(&self, start: Start) -> Result<ByPartition<Advance>, Error> {
        let (partitions, cluster) = (self.partitions(), &self.shared.cluster);
        let survey = cluster.survey(&partitions).await?;
        let given = match start {
            Start::Earliest | Start::Latest => BTreeMap::new(),
            Start::Time(millis) => cluster.offsets_at(millis, &partitions, &survey).await?,
            Start::Subscription(_) => self.group_offsets(&partitions).await?,
            Start::Offsets => self.given_offsets(&survey)?,
        };
        let mut starts = ByPartition::default();
        for (partition, log) in partitions.iter().filter_map(|partition| Some((partition, survey.log(partition)?))) {
            let is_latest = matches!(start, Start::Latest | Start::Subscription(InitialPosition::Latest));
            let otherwise = if is_latest { log.end } else { log.start };
            // A consumer that also reads open transactions can have left its group beyond the end.
            let at = position_of(0, given.get(partition).map_or(otherwise, |offset| log.end.min(*offset)));
            let to = Cut { ids: Some(log.ids), ..Cut::at(at) };
            starts.insert(
                &self.key(partition),
                Advance { from: Origin::Start(at), to, gaps: Vec::new(), in_split: false },
            );
        }
        Ok(starts)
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
    pub(super) fn stretches(&self, partition: &Partition, covered: &[Range], log: Log) -> Vec<(Origin, Option<i64>)> {
        let Some(Bounds { stop, splits }) = locked(&self.bounds).get(partition).cloned() else { return Vec::new() };
        // A hole in a log that has been replaced cannot be filled any more.
        let generation = covered.last().map_or(0, |range| range.to.at.log);
        let covered = &covered[covered.partition_point(|range| range.to.at.log < generation)..];
        let is_bounded = self.shared.options.is_bounded();
        let stretches = if splits.is_empty() { onward(covered, stop) } else { uncovered(&splits, covered) };
        let in_offsets = |Stretch { origin, until }| {
            let limit = if let Until::Before(limit) = until { Some(limit.offset) } else { None };
            let origin = origin.unwrap_or(Origin::Start(position_of(0, log.start)));
            (origin, limit.map(|limit| if is_bounded { limit.min(log.end) } else { limit }))
        };
        let has_work = |(origin, limit): &(Origin, Option<i64>)| {
            matches!(origin, Origin::Start(_)) || limit.is_none_or(|limit| origin.cut().at.offset < limit)
        };
        stretches.into_iter().map(in_offsets).filter(has_work).collect()
    }
}
