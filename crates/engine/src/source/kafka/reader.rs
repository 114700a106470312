//! Fetching on a thread of its own, which copies the messages into deliveries.
//!
//! librdkafka reads on in a topic that was made again as if it were the old one. So deliveries are held back until the
//! cluster has confirmed the topics' ids, after they were fetched. That question also shows an outage.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use frazil_kafka::{Appetite, Event, Fetcher, TopicInfo};
use tokio::sync::mpsc;

use super::Shared;
use super::lane::{Lane, Rewritten};
use crate::source::{DELIVERY_BYTES, Delivery};
use crate::{Error, ErrorKind};

const POLL_WAIT: Duration = Duration::from_millis(50);
/// While messages trickle, they are gathered for a tenth of the checkpoint interval, within these bounds.
const LINGER: (Duration, Duration) = (Duration::from_millis(20), Duration::from_millis(500));
const IDLE_CHECK_INTERVAL: Duration = Duration::from_secs(2);

pub(super) enum Ending {
    /// Every lane has reached its limit.
    Finished,
    /// A topic is not what it was, a partition's next stretch is due, or nobody listens any more.
    Changed,
    Rewritten(Box<Lane>),
}

pub(super) struct Reader {
    pub shared: Arc<Shared>,
    pub lanes: Vec<Lane>,
    /// As they were when the lanes were planned.
    pub topics: BTreeMap<String, Option<TopicInfo>>,
    pub out: mpsc::Sender<Delivery>,
}

/// What has come since the last confirmation.
#[derive(Default)]
struct Held {
    deliveries: Vec<Delivery>,
    /// Also those still in the lanes.
    bytes: usize,
    since: Option<Instant>,
    finished: Vec<usize>,
    trouble: Option<(usize, Trouble)>,
}

enum Trouble {
    Rewritten,
    Failed(Error),
}

impl Reader {
    pub fn run(mut self) -> Result<Ending, Error> {
        let shared = self.shared.clone();
        shared.monitor.pace.add_progress(0, self.remaining());
        let mut shown = self.remaining();
        let ending = self.read(&mut shown);
        shared.monitor.pace.add_progress(0, -shown);
        ending
    }

    fn remaining(&self) -> i64 {
        self.lanes.iter().map(Lane::remaining).sum()
    }

    /// `shown` is what the progress bar has been told remains.
    fn read(&mut self, shown: &mut i64) -> Result<Ending, Error> {
        let shared = self.shared.clone();
        let (window, options) = ((shared.budget.window() * self.lanes.len()).max(4 * DELIVERY_BYTES), &shared.options);
        let linger = (shared.checkpoint_interval / 10).clamp(LINGER.0, LINGER.1);
        let mut fetcher = self.start(Appetite::new(window))?;
        let mut open = self.lanes.iter().filter(|lane| !lane.is_finished()).count();
        loop {
            if let Some(appetite) = fetcher.better_appetite() {
                drop(fetcher);
                fetcher = self.start(appetite)?;
            }
            let (mut held, began) = (Held::default(), Instant::now());
            while held.bytes <= window / 4
                && held.trouble.is_none()
                && (open > held.finished.len() || self.lanes.is_empty())
                && held.since.map_or(began.elapsed() < IDLE_CHECK_INTERVAL, |since| since.elapsed() < linger)
            {
                if self.out.is_closed() {
                    return Ok(Ending::Changed);
                }
                if fetcher.poll(POLL_WAIT.min(linger), |tag, event| self.take(tag, event, &mut held)) {
                    held.since.get_or_insert_with(Instant::now);
                }
            }
            held.finished.iter().for_each(|tag| fetcher.stop(*tag));
            open -= held.finished.len();
            if !self.are_topics_the_same(&fetcher)? {
                return Ok(Ending::Changed);
            }
            held.deliveries.extend(self.lanes.iter_mut().filter_map(|lane| lane.seal(options)));
            if held.deliveries.into_iter().any(|delivery| self.out.blocking_send(delivery).is_err()) {
                return Ok(Ending::Changed);
            }
            let done = std::mem::replace(shown, self.remaining()) - *shown;
            shared.monitor.pace.add_progress(done as u64, -done);
            match held.trouble {
                Some((tag, Trouble::Rewritten)) => return Ok(Ending::Rewritten(self.lanes.swap_remove(tag).into())),
                Some((_, Trouble::Failed(error))) => return Err(error),
                None if open == 0 && !self.lanes.is_empty() => return Ok(Ending::Finished),
                None if self.lanes.iter().any(|lane| lane.has_more && lane.is_finished()) && !options.is_bounded() => {
                    return Ok(Ending::Changed);
                }
                None => self.lanes.iter().for_each(|lane| shared.monitor.reading(&lane.key, None)),
            }
        }
    }

    fn start(&self, appetite: Appetite) -> Result<Fetcher, Error> {
        let Shared { cluster, options, .. } = &*self.shared;
        let mut fetcher = Fetcher::new(&cluster.options.settings, appetite, options.max_message_bytes)?;
        for (tag, lane) in self.lanes.iter().enumerate().filter(|(_, lane)| !lane.is_finished()) {
            fetcher.start(&lane.partition, lane.first_offset(), tag)?;
        }
        Ok(fetcher)
    }

    fn take(&mut self, tag: usize, event: Event, held: &mut Held) {
        let lane = &mut self.lanes[tag];
        if lane.is_finished() || held.trouble.is_some() {
            return;
        }
        let size = lane.size();
        let failure = |kind: ErrorKind, lane: &Lane, why: &dyn std::fmt::Display| {
            Some((tag, Trouble::Failed(kind.because(format_args!("cannot read {}: {why}", lane.key)))))
        };
        match event {
            Event::Message(message) => {
                if let Err(Rewritten) = lane.take(&message) {
                    held.trouble = Some((tag, Trouble::Rewritten));
                }
            }
            Event::End(end) if end < lane.log.end => {
                held.trouble = failure(ErrorKind::Unavailable, lane, &"its log has become shorter");
            }
            Event::End(end) => lane.pass(end),
            Event::Failed(error) => {
                let error = self.shared.cluster.second_chance(error);
                held.trouble = failure(error.kind, lane, &error);
            }
        }
        held.bytes += lane.size() - size;
        // Twice the usual, since these bytes are already decompressed.
        if lane.size() >= 2 * DELIVERY_BYTES {
            held.deliveries.extend(lane.seal(&self.shared.options));
        }
        if lane.is_finished() {
            held.finished.push(tag);
        }
    }

    fn are_topics_the_same(&self, fetcher: &Fetcher) -> Result<bool, Error> {
        let names: Vec<_> = self.topics.keys().cloned().collect();
        let now = fetcher.client().topics(&names).map_err(|error| self.shared.cluster.second_chance(error))?;
        let id = |topic: &Option<TopicInfo>| topic.map(|topic| topic.id);
        Ok(now.iter().map(id).eq(self.topics.values().map(id)))
    }
}
