//! A table's place in a consumer group, kept up by a thread of its own.
//!
//! The group says which process reads which partition, and its offsets follow the table's commits. A member's client
//! id ends in its table's UUID, so that no partition is left to a member that writes another table or none.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use frazil_kafka::{Member, Partition, Peer, Settings};
use tokio::sync::watch;
use tokio::time::timeout;
use uuid::Uuid;

use crate::{Error, ErrorKind};

const POLL_WAIT: Duration = Duration::from_millis(50);
const RETRY_PAUSE: Duration = Duration::from_millis(500);
/// A group with a killed member takes longer to answer. Until it does, this process reads everything.
const JOIN_PATIENCE: Duration = Duration::from_secs(4);
/// How long the last offsets are tried for.
const LEAVE_PATIENCE: Duration = Duration::from_secs(8);

#[derive(Debug, Clone)]
enum Share {
    /// The group may yet turn out to serve another table.
    Unclaimed,
    Unknown,
    All,
    Only(BTreeSet<Partition>),
    Refused(Error),
}

#[derive(Debug, Clone, Default)]
struct Wishes {
    topics: Vec<String>,
    offsets: BTreeMap<Partition, i64>,
    is_leaving: bool,
}

pub(super) struct Group {
    wishes: watch::Sender<Wishes>,
    share: watch::Receiver<Share>,
}

impl Group {
    /// Also gives the work for its thread.
    pub fn new(
        settings: &Settings,
        name: &str,
        table: Uuid,
        topics: Vec<String>,
    ) -> Result<(Self, impl FnOnce() + use<>), Error> {
        let mark = format!("-{}", table.simple());
        let member = Member::new(settings, name, &mark)?;
        let (wishes, wished) = watch::channel(Wishes { topics, ..Wishes::default() });
        let (shared, share) = watch::channel(Share::Unclaimed);
        let keeper = Keeper { member, name: name.to_owned(), mark, wishes: wished, share: shared };
        let work = move || {
            if let Err(error) = keeper.keep() {
                keeper.share.send_replace(Share::Refused(error));
            }
        };
        Ok((Self { wishes, share }, work))
    }

    pub async fn subscribe(&self, topics: Vec<String>, checkpoint_interval: Duration) -> Result<(), Error> {
        self.wishes.send_modify(|wishes| wishes.topics = topics);
        let (mut share, patience) = (self.share.clone(), JOIN_PATIENCE.min(checkpoint_interval));
        let _ = share.wait_for(|share| !matches!(share, Share::Unclaimed)).await;
        let _ = timeout(patience, share.wait_for(|share| !matches!(share, Share::Unknown))).await;
        self.turns(&[]).map(drop)
    }

    /// Whether each partition is this process's.
    pub fn turns(&self, partitions: &[Partition]) -> Result<Vec<bool>, Error> {
        match &*self.share.borrow() {
            Share::Unclaimed | Share::Unknown | Share::All => Ok(vec![true; partitions.len()]),
            Share::Only(ours) => Ok(partitions.iter().map(|partition| ours.contains(partition)).collect()),
            Share::Refused(error) => Err(error.clone()),
        }
    }

    /// Waits for other turns than these.
    pub async fn change(&self, partitions: &[Partition], turns: &[bool]) -> Result<(), Error> {
        let mut share = self.share.clone();
        loop {
            if self.turns(partitions)? != turns {
                return Ok(());
            }
            share.changed().await.or_else(|_| {
                self.turns(&[])?;
                Err(ErrorKind::Failed.because("a fault in Frazil itself: the group's thread has ended"))
            })?;
        }
    }

    pub fn commit(&self, offsets: BTreeMap<Partition, i64>) {
        self.wishes.send_modify(|wishes| wishes.offsets = offsets);
    }

    pub fn leave(&self) {
        self.wishes.send_modify(|wishes| wishes.is_leaving = true);
    }
}

struct Keeper {
    member: Member,
    name: String,
    mark: String,
    wishes: watch::Receiver<Wishes>,
    share: watch::Sender<Share>,
}

impl Keeper {
    fn keep(&self) -> Result<(), Error> {
        self.share.send_replace(self.claim()?);
        let (mut topics, mut assigned, mut committed) = (Vec::new(), None::<BTreeSet<Partition>>, Vec::new());
        let (mut is_checked, mut has_strangers, mut next_try, mut leaving_since) = (true, false, Instant::now(), None);
        let (mut wishes, mut wished) = (self.wishes.clone(), self.wishes.borrow().clone());
        loop {
            match wishes.has_changed() {
                Ok(false) => {}
                Ok(true) => wished = wishes.borrow_and_update().clone(),
                Err(_) => wished = Wishes { is_leaving: true, ..wishes.borrow().clone() },
            }
            if topics != wished.topics && unless_passing(self.member.subscribe(&wished.topics))?.is_some() {
                topics.clone_from(&wished.topics);
            }
            if let Some(ours) = unless_passing(self.member.poll(POLL_WAIT))?.flatten() {
                (assigned, committed, is_checked, next_try) = (Some(ours), Vec::new(), false, Instant::now());
            }
            let mut is_settled = wished.offsets.is_empty();
            if let Some(ours) = assigned.as_ref().filter(|_| Instant::now() >= next_try) {
                if !is_checked {
                    let peers = self.member.peers().ok();
                    // While a group is rebalancing, it does not say what its members read.
                    is_checked = peers.as_ref().is_some_and(|peers| peers.iter().all(|peer| !peer.topics.is_empty()));
                    has_strangers = self.share_out(ours, self.stranger(&peers.unwrap_or_default(), &topics));
                }
                let offsets =
                    wished.offsets.iter().filter(|(partition, _)| ours.contains(*partition) && !has_strangers);
                let offsets: Vec<_> = offsets.map(|(partition, offset)| (partition.clone(), *offset)).collect();
                is_settled = offsets.is_empty()
                    || offsets == committed
                    || unless_passing(self.member.commit(&offsets))?.is_some();
                if is_settled {
                    committed = offsets;
                }
                if !is_settled || !is_checked {
                    next_try = Instant::now() + RETRY_PAUSE;
                }
            }
            if wished.is_leaving
                && (is_settled || leaving_since.get_or_insert_with(Instant::now).elapsed() > LEAVE_PATIENCE)
            {
                return Ok(());
            }
        }
    }

    /// A group serves one table. One that cannot be looked at now is looked at again with the first assignment.
    fn claim(&self) -> Result<Share, Error> {
        let Ok(peers) = self.member.peers() else { return Ok(Share::Unknown) };
        let topics = self.wishes.borrow().topics.clone();
        if let Some(stranger) = self.stranger(&peers, &topics) {
            return Err(ErrorKind::Failed.because(format_args!(
                "the group {:?} is in use by a running consumer that does not write this table ({stranger:?}); give each \
                 table its own, with consumer.group or --subscription",
                self.name
            )));
        }
        let has_company = peers.iter().any(|peer| peer.client_id.ends_with(&self.mark));
        Ok(if has_company { Share::Unknown } else { Share::All })
    }

    /// The client id of a member that reads any of the topics, and not for this table.
    fn stranger(&self, peers: &[Peer], topics: &[String]) -> Option<String> {
        let is_stranger = |peer: &&Peer| {
            !peer.client_id.ends_with(&self.mark) && peer.topics.iter().any(|topic| topics.contains(topic))
        };
        peers.iter().find(is_stranger).map(|peer| peer.client_id.clone())
    }

    /// Gives whether there is a stranger.
    fn share_out(&self, ours: &BTreeSet<Partition>, stranger: Option<String>) -> bool {
        self.share.send_replace(if stranger.is_some() { Share::All } else { Share::Only(ours.clone()) });
        stranger.inspect(|stranger| {
            tracing::warn!(
                "{stranger:?} has joined the group {:?} and does not write this table; until it leaves, this process reads \
                 every partition and leaves the group's offsets alone",
                self.name
            );
        })
        .is_some()
    }
}

/// An outage or a refused login is for the reader to report.
fn unless_passing<T>(outcome: Result<T, frazil_kafka::Error>) -> Result<Option<T>, Error> {
    match outcome {
        Err(error) if error.kind == frazil_kafka::ErrorKind::Failed => Err(error.into()),
        outcome => Ok(outcome.ok()),
    }
}
