//! One round of reading: the partitions that are this process's, until they are done or others are.
//! The failover subscription says whose turn it is.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use frazil_table::Coverage;
use futures::future::{join_all, try_join_all};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tracing::Instrument;

use super::claim::Claim;
use super::partition::Partition;
use super::range::time_until;
use super::{PulsarSource, reader};
use crate::job::Stop;
use crate::source::stretch::Until;
use crate::source::turns::Awaited;
use crate::source::{Delivery, Reached};
use crate::{Error, ErrorKind};

const TURN_CHECK_INTERVAL: Duration = Duration::from_millis(200);
const HOLD_INTERVAL: Duration = Duration::from_secs(1);
/// After one partition's gap, the others get this long to report theirs, so that one run names them all.
const OTHER_GAPS_TIMEOUT: Duration = Duration::from_secs(1);

impl PulsarSource {
    pub(super) async fn read_round(&self, coverage: &Coverage, out: mpsc::Sender<Delivery>) -> Result<Reached, Error> {
        let partitions = self.partitions();
        let takes_all = self.shared.turns.takes_all();
        let turns: Vec<_> = partitions.iter().map(|partition| takes_all || partition.is_ours()).collect();
        if self.shared.turns.note(partitions.iter().map(|partition| &partition.key), &turns) {
            return Ok(Reached::TakeOver);
        }

        let is_bounded = self.shared.options.is_bounded();
        let plan = async |(partition, is_ours): (&Arc<Partition>, &bool)| -> Result<_, Error> {
            let mut stretches = if *is_ours || is_bounded { partition.stretches(coverage).await? } else { Vec::new() };
            if let Some(theirs) = stretches.first().filter(|_| !is_ours)
                && !partition.has_anything_in(theirs).await?
            {
                stretches.clear();
            }
            Ok(stretches)
        };
        let plans = try_join_all(partitions.iter().zip(&turns).map(plan)).await?;

        let (mut readers, mut awaited, mut awaits_time) = (JoinSet::new(), BTreeMap::new(), false);
        for ((partition, is_ours), stretches) in partitions.iter().zip(&turns).zip(plans) {
            let (has_more, Some(first)) = (stretches.len() > 1, stretches.into_iter().next()) else { continue };
            awaits_time |= matches!(first.until, Until::Time(_));
            if *is_ours {
                let reading = reader::read(partition.clone(), first, out.clone());
                readers.spawn(async move { reading.await.map(|()| has_more) }.in_current_span());
            } else {
                awaited.insert(partition.key.clone(), first.start());
            }
        }
        let stop_time = match self.shared.options.stop {
            Stop::Time(millis) if awaits_time => Some(time_until(millis).unwrap_or_default()),
            _ => None,
        };
        let (claims, mut listing) = (self.claims(), self.shared.listing.lock().await);
        let reached = tokio::select! {
            outcome = self.finish(&mut readers, awaited) => outcome?,
            error = Claim::keep(&claims) => return Err(error),
            error = keep_holding(&partitions) => return Err(error),
            () = self.change_of_turns(&partitions, &turns), if !takes_all => Reached::Turn,
            Ok(()) = listing.changed() => Reached::Turn,
            () = sleep(stop_time.unwrap_or_default()), if stop_time.is_some() => Reached::Turn,
        };
        // A reader that is only told to end could still send, and the next round begins where the table ends.
        readers.shutdown().await;
        Ok(reached)
    }

    /// Each reader tells whether its partition has another stretch.
    async fn finish(&self, readers: &mut JoinSet<Result<bool, Error>>, awaited: Awaited) -> Result<Reached, Error> {
        let (is_bounded, mut has_more) = (self.shared.options.is_bounded(), false);
        while (is_bounded || !has_more)
            && let Some(outcome) = readers.join_next().await
        {
            match outcome? {
                Ok(more) => has_more |= more,
                Err(error) => {
                    if error.kind == ErrorKind::Stopped {
                        let _ =
                            timeout(OTHER_GAPS_TIMEOUT, async { while readers.join_next().await.is_some() {} }).await;
                    }
                    return Err(error);
                }
            }
        }
        match (has_more, is_bounded) {
            (true, _) => Ok(Reached::Turn),
            (false, false) => std::future::pending().await,
            (false, true) => Ok(self.shared.turns.await_others(awaited).await),
        }
    }

    async fn change_of_turns(&self, partitions: &[Arc<Partition>], turns: &[bool]) {
        let now = || partitions.iter().map(|partition| partition.is_ours()).collect::<Vec<_>>();
        while now() == turns {
            sleep(TURN_CHECK_INTERVAL).await;
        }
        // The notices for one change come one by one.
        sleep(TURN_CHECK_INTERVAL).await;
    }
}

/// A process that has no reader on a partition must still be there to be given it.
async fn keep_holding(partitions: &[Arc<Partition>]) -> Error {
    loop {
        sleep(HOLD_INTERVAL).await;
        let others: Vec<_> = partitions.iter().filter(|partition| !partition.is_ours()).collect();
        let outcomes = join_all(others.iter().map(|partition| partition.hold())).await;
        for (partition, outcome) in others.into_iter().zip(outcomes) {
            let shared = &partition.shared;
            match outcome {
                Ok(()) => shared.monitor.handed_over(&partition.key),
                Err(error) if error.kind == ErrorKind::Unavailable => {
                    shared.monitor.reading(&partition.key, Some(&error));
                    shared.cluster.warn_of_outage(&error);
                }
                Err(error) => return error,
            }
        }
    }
}
