//! What a process keeps in mind while it shares a table's partitions with others.
//!
//! The broker only says whose turn it is. It fences nobody; the table's commit does that.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use frazil_table::{PartitionKey, Position};
use tokio::time::{Instant, sleep};

use super::Reached;
use crate::locked;
use crate::monitor::TableMonitor;

/// The process that loses a partition hears of it at the same moment, and is given this long to commit.
const HAND_OVER_PAUSE: Duration = Duration::from_secs(1);
/// How often a bounded job that has done its share looks whether the others have.
const PEER_CHECK_INTERVAL: Duration = Duration::from_millis(500);
/// It reads their share too if that has stood still for a checkpoint interval and this long.
const PEER_PATIENCE: Duration = Duration::from_secs(10);

/// Where the table stands in the partitions that others have yet to finish.
pub(super) type Awaited = BTreeMap<Arc<PartitionKey>, Position>;

pub(super) struct Turns {
    monitor: Arc<TableMonitor>,
    patience: Duration,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The partitions of the last round that were others', and how many were not. None before the first.
    division: Option<(BTreeSet<Arc<PartitionKey>>, usize)>,
    /// How far the others had got, and since when.
    others: Option<(Awaited, Instant)>,
    has_given_up_on_others: bool,
    /// Whether this process has gained a partition that another may still be committing.
    is_taking_over: bool,
}

impl Turns {
    pub fn new(monitor: Arc<TableMonitor>, checkpoint_interval: Duration) -> Self {
        Self { monitor, patience: checkpoint_interval + PEER_PATIENCE, state: Mutex::default() }
    }

    pub fn takes_all(&self) -> bool {
        locked(&self.state).has_given_up_on_others
    }

    /// At the beginning of a round: whether each partition is this process's. True if it has gained one that another
    /// may still be committing, as it also has when it joins others. The round must then end, to begin after that commit.
    #[must_use]
    pub fn note<'a>(&self, partitions: impl Iterator<Item = &'a Arc<PartitionKey>>, turns: &[bool]) -> bool {
        let (mut ours, mut theirs) = (Vec::new(), BTreeSet::new());
        for (partition, is_ours) in partitions.zip(turns) {
            if *is_ours {
                ours.push(partition);
            } else {
                self.monitor.handed_over(partition);
                theirs.insert(partition.clone());
            }
        }
        let (mut state, is_shared) = (locked(&self.state), !theirs.is_empty());
        let earlier = state.division.replace((theirs, ours.len()));
        if earlier.as_ref().map_or(is_shared, |_| earlier != state.division) {
            let (table, all) = (&self.monitor.name, turns.len());
            tracing::info!("this process now reads {} of the {all} partitions for {table}", ours.len());
        }
        let was_theirs = |partition| earlier.as_ref().map_or(is_shared, |(theirs, _)| theirs.contains(partition));
        state.is_taking_over = ours.into_iter().any(was_theirs);
        state.is_taking_over
    }

    pub async fn await_hand_over(&self) {
        if std::mem::take(&mut locked(&self.state).is_taking_over) {
            sleep(HAND_OVER_PAUSE).await;
        }
    }

    /// For a bounded job that has done its share.
    pub async fn await_others(&self, awaited: Awaited) -> Reached {
        if awaited.is_empty() {
            return Reached::End;
        }
        self.note_others(awaited);
        sleep(PEER_CHECK_INTERVAL).await;
        Reached::Turn
    }

    fn note_others(&self, awaited: Awaited) {
        let mut state = locked(&self.state);
        match &state.others {
            Some((before, since)) if *before == awaited => {
                state.has_given_up_on_others = since.elapsed() > self.patience
            }
            _ => state.others = Some((awaited, Instant::now())),
        }
    }
}
