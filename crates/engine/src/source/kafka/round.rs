//! One round of reading: the partitions that are this process's, until they are done or others are.

use std::collections::BTreeSet;
use std::sync::Arc;

use frazil_kafka::{Partition, Records};
use frazil_table::{Advance, Coverage, Cut, LogIds, Origin, PartitionKey};
use tokio::sync::{mpsc, oneshot};

use super::cluster::Survey;
use super::continuity::{Loss, Standing, check_log, check_start};
use super::lane::{Lane, delivery_of};
use super::reader::{Ending, Reader};
use super::{KafkaSource, topic_of};
use crate::job::Gap;
use crate::source::turns::Awaited;
use crate::source::{Delivery, Reached, Source};
use crate::{Error, ErrorKind};

#[derive(Default)]
struct Plan {
    followed: BTreeSet<String>,
    lanes: Vec<Lane>,
    awaited: Awaited,
    breaks: Vec<Break>,
}

/// A loss that reading cannot go past by itself.
struct Break {
    partition: Partition,
    from: Origin,
    loss: Loss,
    /// Of the log that there is now.
    ids: Option<LogIds>,
}

impl KafkaSource {
    pub(super) async fn read_round(&self, coverage: &Coverage, out: mpsc::Sender<Delivery>) -> Result<Reached, Error> {
        let (partitions, shared) = (self.partitions(), &self.shared);
        let keys: Vec<_> = partitions.iter().map(|partition| Arc::new(self.key(partition))).collect();
        let group = self.group.get().filter(|_| !shared.turns.takes_all());
        let turns = group.map_or_else(|| Ok(vec![true; partitions.len()]), |group| group.turns(&partitions))?;
        if shared.turns.note(keys.iter(), &turns) {
            return Ok(Reached::TakeOver);
        }

        let mut listing = shared.listing.lock().await;
        let change_of_turns = async {
            let Some(group) = group else { return std::future::pending().await };
            group.change(&partitions, &turns).await
        };
        let outcome = tokio::select! {
            outcome = self.read_share(&partitions, &keys, &turns, coverage, &out) => outcome,
            changed = change_of_turns => changed.map(|()| Reached::Turn),
            Ok(()) = listing.changed() => Ok(Reached::Turn),
        };
        if let Err(error @ Error { kind: ErrorKind::Unavailable, .. }) = &outcome {
            let ours = keys.iter().zip(&turns).filter(|(_, is_ours)| **is_ours);
            ours.for_each(|(key, _)| shared.monitor.reading(key, Some(error)));
        }
        outcome
    }

    async fn read_share(
        &self,
        partitions: &[Partition],
        keys: &[Arc<PartitionKey>],
        turns: &[bool],
        coverage: &Coverage,
        out: &mpsc::Sender<Delivery>,
    ) -> Result<Reached, Error> {
        // The table may have partitions that are no longer listed, since their topic was made again with fewer.
        let topics = self.topics();
        let is_own = |key: &PartitionKey| key.source == self.shared.options.source_id && topics.contains(&key.topic);
        let covered = coverage.iter().filter(|(key, _)| is_own(key)).map(|(key, _)| (key.topic, key.partition));
        let unlisted: Vec<_> = covered.filter(|partition| partitions.binary_search(partition).is_err()).collect();
        self.await_bounds(partitions).await?;
        let survey = self.shared.cluster.survey(&[partitions, &unlisted].concat()).await?;
        self.settle_bounds(partitions, &survey).await?;

        let mut plan = Plan { followed: self.followed_topics(coverage), ..Plan::default() };
        for ((partition, key), is_ours) in partitions.iter().zip(keys).zip(turns) {
            self.plan(partition, key, *is_ours, coverage, &survey, &mut plan);
        }
        let gone = unlisted.iter().filter(|partition| survey.log(partition).is_none());
        plan.breaks.extend(gone.filter_map(|partition| self.find_break(partition, coverage, &survey)));
        if self.mend(plan.breaks, out).await? {
            return Ok(Reached::Turn);
        }

        let is_bounded = self.shared.options.is_bounded();
        let has_more = plan.lanes.iter().any(|lane| lane.has_more);
        let ending = match plan.lanes.is_empty() && is_bounded {
            true => Ending::Finished,
            false => self.fetch(plan.lanes, survey, out).await?,
        };
        match ending {
            Ending::Finished if is_bounded && !has_more => Ok(self.shared.turns.await_others(plan.awaited).await),
            Ending::Finished | Ending::Changed => Ok(Reached::Turn),
            Ending::Rewritten(lane) => {
                let Lane { partition, key, log, .. } = *lane;
                let from = coverage.end(&key).cloned().map(Origin::After);
                let found = from.map(|from| Break { partition, from, loss: Loss::Rewritten, ids: Some(log.ids) });
                self.mend(found.into_iter().collect(), out).await.map(|_| Reached::Turn)
            }
        }
    }

    fn find_break(&self, partition: &Partition, coverage: &Coverage, survey: &Survey) -> Option<Break> {
        let (cut, standing) = (coverage.end(&self.key(partition))?, survey.standing(partition));
        let ids = match standing {
            Standing::Present(log) => Some(log.ids),
            Standing::Absent(ids) => Some(ids),
            Standing::Deleted => None,
        };
        Some(Break {
            partition: partition.clone(),
            from: Origin::After(cut.clone()),
            loss: check_log(cut, standing)?,
            ids,
        })
    }

    fn plan(
        &self,
        partition: &Partition,
        key: &Arc<PartitionKey>,
        is_ours: bool,
        coverage: &Coverage,
        survey: &Survey,
        plan: &mut Plan,
    ) {
        if let Some(found) = self.find_break(partition, coverage, survey) {
            match is_ours {
                true => plan.breaks.push(found),
                false => drop(plan.awaited.insert(key.clone(), found.from.cut().at)),
            }
            return;
        }
        let Some(log) = survey.log(partition) else { return };
        let first = if plan.followed.contains(&partition.0) { 0 } else { log.start };
        let mut stretches =
            self.stretches(partition, coverage.get(key).map_or(&[], Vec::as_slice), log, first).into_iter();
        let Some((from, limit)) = stretches.next() else { return };
        let start = from.cut().at;
        if !is_ours {
            plan.awaited.extend((Some(start.offset) < limit).then(|| (key.clone(), start)));
        } else if let Some(loss) = check_start(start.offset, limit, log) {
            plan.breaks.push(Break { partition: partition.clone(), from, loss, ids: Some(log.ids) });
        } else {
            let mut lane = Lane::new(partition.clone(), key.clone(), log, from, limit);
            lane.has_more = stretches.next().is_some();
            plan.lanes.push(lane);
        }
    }

    /// Fails unless every loss is accepted, and then moves the table over them. True if that needs a commit.
    async fn mend(&self, breaks: Vec<Break>, out: &mpsc::Sender<Delivery>) -> Result<bool, Error> {
        let (options, mut outcome, mut deliveries) = (&self.shared.options, Ok(()), Vec::new());
        for Break { partition, from, loss, ids } in breaks {
            let (key, start) = (self.key(&partition), from.cut().at);
            let gap = Gap { partition: topic_of(&partition), from: start };
            outcome = outcome.and(self.shared.accept_loss(&loss.describe(&key, start), gap));
            let Some(at) = loss.resumes_at(start) else { continue };
            let to = Cut { ids, ..Cut::at(at) };
            let advance = Advance { from, to, gaps: vec![(start, at)], in_split: !options.splits.is_empty() };
            deliveries.push(delivery_of(Arc::new(key), advance, Records::default(), options));
        }
        outcome?;
        let has_any = !deliveries.is_empty();
        for delivery in deliveries {
            // Whoever has stopped listening has the reason.
            let _ = out.send(delivery).await;
        }
        Ok(has_any)
    }

    /// The thread has a channel of its own, so that nothing of it reaches `out` once this is dropped.
    async fn fetch(&self, lanes: Vec<Lane>, survey: Survey, out: &mpsc::Sender<Delivery>) -> Result<Ending, Error> {
        let ((sender, mut deliveries), (answer, ending)) = (mpsc::channel(1), oneshot::channel());
        let reader = Reader { shared: self.shared.clone(), lanes, topics: survey.topics, out: sender };
        self.spawn("kafka-reader", move || drop(answer.send(reader.run())))?;
        while let Some(delivery) = deliveries.recv().await {
            if out.send(delivery).await.is_err() {
                return Ok(Ending::Changed);
            }
        }
        ending.await.map_err(|_| ErrorKind::Failed.because("a fault in Frazil itself: the reader has ended"))?
    }
}
