//! What the partitions that feed one table have in common, on any broker.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use frazil_table::Coverage;
use tokio::sync::watch;

use super::Listing;
use super::turns::Turns;
use crate::job::{DataLossPolicy, Decoding, Feed, Gap, Naming, Sink, SourceOptions, Start, Stop, Topic, Topics};
use crate::monitor::TableMonitor;
use crate::pipeline::Budget;
use crate::{Error, ErrorKind, locked};

/// What a source is made for.
pub(crate) struct Terms<'a> {
    pub feed: &'a Feed,
    pub budget: Budget,
    pub checkpoint_interval: Duration,
    pub monitor: Arc<TableMonitor>,
    /// The table's topics, as they are found.
    pub listing: watch::Receiver<Listing>,
    /// Whether the topics came after the job's first start, so that all of their messages are new.
    pub is_late: bool,
}

pub(super) struct Shared<Cluster> {
    pub cluster: Arc<Cluster>,
    pub options: SourceOptions,
    pub decoding: Decoding,
    pub budget: Budget,
    pub checkpoint_interval: Duration,
    /// False for the console, which stores no progress.
    pub has_table: bool,
    pub monitor: Arc<TableMonitor>,
    pub listing: tokio::sync::Mutex<watch::Receiver<Listing>>,
    pub turns: Turns,
    is_late: AtomicBool,
    has_gathered: AtomicBool,
    /// Those that the last read has found, and that nobody has accepted.
    gaps: Mutex<BTreeSet<Gap>>,
}

impl<Cluster> Shared<Cluster> {
    pub fn new(cluster: Arc<Cluster>, terms: Terms) -> Self {
        let Terms { feed, budget, checkpoint_interval, monitor, listing, is_late } = terms;
        Self {
            cluster,
            options: feed.source.clone(),
            decoding: feed.decoding.clone(),
            budget,
            checkpoint_interval,
            has_table: matches!(feed.sink, Sink::Table(_)),
            turns: Turns::new(monitor.clone(), checkpoint_interval),
            monitor,
            listing: listing.into(),
            is_late: is_late.into(),
            has_gathered: false.into(),
            gaps: Mutex::default(),
        }
    }

    /// Waits until any topic of the listing exists.
    pub async fn gather(&self, take_in: impl Fn(&Listing)) -> Result<(), Error> {
        let (url, mut listing) = (&self.options.broker, self.listing.lock().await);
        let is_first = !self.has_gathered.load(Relaxed);
        for (name, _) in listing.borrow().iter().filter(|(_, count)| is_first && count.is_none()) {
            if !self.options.waits_for_topics {
                return Err(ErrorKind::Failed.because(format_args!("the topic {name} does not exist on {url}")));
            }
            tracing::warn!(
                "the topic {name} does not exist on {url} yet; it will be read from its beginning once it does"
            );
        }
        while listing.borrow_and_update().values().all(Option::is_none) {
            self.is_late.store(true, Relaxed);
            let changed = listing.changed().await;
            changed.map_err(|_| ErrorKind::Failed.because(format_args!("there is no topic to read on {url}")))?;
        }
        take_in(&listing.borrow_and_update());
        self.has_gathered.store(true, Relaxed);
        self.turns.await_hand_over().await;
        Ok(())
    }

    pub fn start(&self) -> Start {
        if self.is_late.load(Relaxed) { Start::Earliest } else { self.options.start }
    }

    pub fn starts_at_beginning(&self) -> bool {
        self.start() == Start::Earliest && self.options.splits.is_empty()
    }

    /// A topic that a pattern matched counts even after it is gone.
    pub fn is_known_to(&self, topics: &[String], coverage: &Coverage) -> bool {
        let options = &self.options;
        let is_matched =
            |topic: &str| options.broker.naming().parse_topic(topic).is_ok_and(|topic| options.topics.include(&topic));
        match &options.topics {
            Topics::Named(_) => topics.iter().any(|topic| coverage.has_topic(&options.source_id, topic)),
            Topics::Matching(..) => {
                coverage.iter().any(|(key, _)| key.source == options.source_id && is_matched(&key.topic))
            }
        }
    }

    /// Each topic's `partitions` stand together.
    pub fn describe(&self, partitions: &[Topic], coverage: &Coverage) -> String {
        let options = &self.options;
        let mut topics: Vec<_> = partitions.iter().map(|name| name.with_partition(None).to_string()).collect();
        topics.dedup();
        let what = match (partitions, &topics[..]) {
            ([only @ Topic::Kafka(..)], _) => only.key(&options.source_id).to_string(),
            ([only], _) => only.to_string(),
            (_, [_] | [_, _] | [_, _, _]) => format!("{} ({} partitions)", topics.join(", "), partitions.len()),
            _ => format!("{} topics ({} partitions)", topics.len(), partitions.len()),
        };
        let time = |millis: u64| {
            frazil_codec::iso_timestamp((millis / 1000) as i64, (millis % 1000) as u32 * 1_000_000, true)
                .unwrap_or_default()
        };
        let start = match self.start() {
            _ if !options.splits.is_empty() => return format!("what the table lacks of the splits in {what}"),
            _ if self.is_known_to(&topics, coverage) => "where the table ends".to_owned(),
            Start::Earliest => "its earliest message".to_owned(),
            Start::Latest => "its next new message".to_owned(),
            Start::Offsets => "the offsets that the job gives".to_owned(),
            Start::Subscription(_) if options.broker.naming() == Naming::Kafka => "where its group stands".to_owned(),
            Start::Subscription(_) => "where its subscription stands".to_owned(),
            Start::Time(millis) if millis > crate::now_millis() => format!("{}, which is yet to come,", time(millis)),
            Start::Time(millis) => time(millis),
        };
        match options.stop {
            Stop::Never => format!("{what} from {start} on"),
            Stop::Latest => format!("{what} from {start} to its present end"),
            Stop::Time(millis) if millis > crate::now_millis() => {
                format!("{what} from {start} until it is {}", time(millis))
            }
            Stop::Time(millis) => format!("{what} from {start} to before {}", time(millis)),
        }
    }

    pub fn forget_gaps(&self) {
        locked(&self.gaps).clear();
    }

    /// Whether the table has moved on from where a reported gap begins.
    pub fn is_overtaken(&self, coverage: &Coverage) -> bool {
        locked(&self.gaps).iter().any(|gap| {
            let ranges = coverage.get(&gap.partition.key(&self.options.source_id));
            ranges.into_iter().flatten().any(|range| range.from <= gap.from && gap.from < range.to.at)
        })
    }

    pub fn accept_loss(&self, what: &str, gap: Gap) -> Result<(), Error> {
        let reason = match self.options.on_data_loss {
            _ if self.options.accepted_gaps.iter().any(|name| name.names(&gap)) => format!("the gap {gap} is accepted"),
            DataLossPolicy::Continue => "on-data-loss is continue".to_owned(),
            DataLossPolicy::Fail => {
                locked(&self.gaps).insert(gap);
                return Err(ErrorKind::Stopped.because(what));
            }
        };
        tracing::warn!("{what}; going on without them, since {reason}");
        Ok(())
    }

    /// Adds the way out to an error that reports a gap.
    pub fn with_advice(&self, error: Error) -> Error {
        let names: Vec<_> = locked(&self.gaps).iter().map(Gap::to_string).collect();
        let (others, these) = match names.len() {
            0 => return error,
            1 => (String::new(), "this gap"),
            count => (format!(", and {count} partitions have gaps in all"), "these gaps"),
        };
        error.kind.because(format_args!(
            "{error}{others}; to go on past {these} alone, pass --accept-gap {}, and past any gap, set on-data-loss to continue",
            names.join(",")
        ))
    }
}
