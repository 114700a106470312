//! Hands deliveries to workers, and cuts the stream into commits.
//!
//! A commit is a cut through every worker's queue: the ranges dispatched before it are exactly the messages in the
//! files that the workers seal at it. So any worker may take any partition.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use frazil_table::Commit;
use futures::future::select_all;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep_until};

use super::Pipeline;
use super::committer::{Cut, Waiting};
use super::worker::{OpenCommit, Task, Work, Workshop};
use crate::Error;
use crate::source::Delivery;

/// `checkpoint.interval` is the longest that a row waits, so the cut comes early enough to write and commit it.
const MOST_TIME_TO_COMMIT: Duration = Duration::from_secs(3);

pub(super) struct Dispatcher<'a> {
    pub pipeline: &'a Pipeline,
    pub shop: Workshop,
    /// After a refusal the first commit comes soon, or a rival that keeps changing the columns would win every time.
    /// So it does after a take-over, so that little is read in vain if the former reader's last commit was late.
    pub is_hurried: bool,
    pub workers: Vec<mpsc::Sender<Task>>,
    pub cuts: mpsc::Sender<Cut>,
    pub filling: Option<Filling>,
}

pub(super) struct Filling {
    commit: Commit,
    shared: Arc<OpenCommit>,
    input_bytes: usize,
    deadline: Instant,
    waiting: Waiting,
}

/// A worker or the committer has ended, and has the reason.
struct Gone;

impl Dispatcher<'_> {
    /// Runs until the deliveries end. What was dispatched before an error is still committed.
    pub async fn run(mut self, mut deliveries: mpsc::Receiver<Delivery>) -> Result<(), Error> {
        let outcome = loop {
            let deadline = self.filling.as_ref().map(|filling| filling.deadline);
            let delivery = tokio::select! {
                biased;
                () = self.cuts.closed() => return Ok(()),
                _ = select_all(self.workers.iter().map(|worker| Box::pin(worker.closed()))) => return Ok(()),
                () = sleep_until(deadline.unwrap_or_else(Instant::now)), if deadline.is_some() => None,
                delivery = deliveries.recv() => match delivery {
                    None => break Ok(()),
                    delivery => delivery,
                },
            };
            let step = match delivery {
                Some(delivery) => match self.learn_schemas(&delivery).await {
                    Ok(()) => self.dispatch(delivery).await,
                    Err(error) => break Err(error),
                },
                None => self.cut().await,
            };
            if step.is_err() {
                return Ok(());
            }
        };
        drop(deliveries);
        let _ = self.cut().await;
        outcome
    }

    async fn learn_schemas(&self, delivery: &Delivery) -> Result<(), Error> {
        let (source, topic) = (&self.pipeline.source, delivery.partition.topic.as_str());
        for &key in &delivery.schemas {
            if self.shop.binder().knows(topic, key) {
                continue;
            }
            let (schema, mut sample) = (source.schema(topic, key).await?, Vec::new());
            if schema.as_ref().is_ok_and(|schema| self.shop.binder().needs_sample(schema)) {
                sample = delivery.sample(&**source, key).await?;
                // Tombstones say nothing about the values, and unless they are rows there is no hurry.
                if sample.is_empty() && self.shop.recipe.decoding.types.key.is_none() {
                    continue;
                }
            }
            let mut binder = self.shop.binder();
            binder.learn(topic, key, schema, &sample);
            if let Some(cause) = binder.refusal(topic, key) {
                tracing::warn!("{topic}: {}", cause.message);
            }
        }
        Ok(())
    }

    async fn dispatch(&mut self, delivery: Delivery) -> Result<(), Gone> {
        let Delivery { partition, advance, bytes, messages, publish_millis, .. } = delivery;
        let Pipeline { budget, checkpoint_interval: interval, monitor, .. } = self.pipeline;
        let filling = self.filling.get_or_insert_with(|| {
            let commit = Commit::new(&self.shop.rows, Arc::default());
            let shared = Arc::new(OpenCommit { id: commit.id(), file_bytes: AtomicU64::new(0) });
            let wait = *interval - (*interval / 10).min(MOST_TIME_TO_COMMIT);
            let deadline = Instant::now() + if std::mem::take(&mut self.is_hurried) { wait / 10 } else { wait };
            Filling { waiting: Waiting(monitor.clone(), commit.id()), commit, shared, input_bytes: 0, deadline }
        });
        monitor.dispatched(filling.commit.id(), &partition, publish_millis);
        monitor.pace.add_bytes(bytes);
        let candidates =
            if filling.input_bytes < budget.small_commit_bytes { &self.workers[..1] } else { &self.workers };
        let (place, ..) = select_all(candidates.iter().map(|worker| Box::pin(worker.reserve()))).await;

        match (filling.commit.advances.get_mut(&partition), advance) {
            (Some(earlier), Some(advance)) => earlier.extend(advance),
            (None, Some(advance)) => filling.commit.advances.insert(&partition, advance),
            (_, None) => {}
        }
        filling.input_bytes += bytes;
        let bindings = self.shop.binder().bindings(&partition.topic);
        let work = Work { partition, messages, bindings, commit: filling.shared.clone() };
        place.map_err(|_| Gone)?.send(Task::Decode(work));
        if filling.shared.file_bytes.load(Relaxed) >= budget.file_bytes.saturating_mul(self.workers.len() as u64) {
            self.cut().await?;
        }
        Ok(())
    }

    async fn cut(&mut self) -> Result<(), Gone> {
        let Some(Filling { commit, waiting, .. }) = self.filling.take() else { return Ok(()) };
        let mut parts = Vec::new();
        for worker in &self.workers {
            let (answer, part) = oneshot::channel();
            worker.send(Task::Seal(answer)).await.map_err(|_| Gone)?;
            parts.push(part);
        }
        self.cuts.send(Cut { commit, parts, waiting }).await.map_err(|_| Gone)
    }
}
