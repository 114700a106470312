//! Hands deliveries to workers, and cuts the stream into commits.
//!
//! A commit is a cut through every worker's queue: the ranges dispatched before it are exactly the messages in the
//! files that the workers seal at it. So any worker may take any partition.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use frazil_columns::Shape;
use frazil_table::{Commit, FileTarget};
use futures::future::select_all;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep_until};

use super::Pipeline;
use super::binder::Binder;
use super::committer::Cut;
use super::worker::{OpenCommit, Task, Work};
use crate::Error;
use crate::source::Delivery;

/// `checkpoint.interval` is the longest that a row waits, so the cut comes early enough to write and commit it.
const MOST_TIME_TO_COMMIT: Duration = Duration::from_secs(3);

pub(super) struct Dispatcher<'a> {
    pub pipeline: &'a Pipeline,
    pub target: FileTarget,
    pub binder: Binder,
    /// The table's shape once all earlier commits have landed.
    pub base: Arc<Shape>,
    pub workers: Vec<mpsc::Sender<Task>>,
    pub cuts: mpsc::Sender<Cut>,
    pub filling: Option<Filling>,
}

pub(super) struct Filling {
    commit: Commit,
    shared: Arc<OpenCommit>,
    input_bytes: usize,
    deadline: Instant,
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

    async fn learn_schemas(&mut self, delivery: &Delivery) -> Result<(), Error> {
        for &key in &delivery.schemas {
            if !self.binder.knows(key) {
                self.binder.learn(key, self.pipeline.source.schema(key).await?)?;
                if let Err(cause) = self.binder.bindings().decoder(key) {
                    tracing::warn!("{}", cause.message);
                }
            }
        }
        Ok(())
    }

    async fn dispatch(&mut self, delivery: Delivery) -> Result<(), Gone> {
        let Delivery { partition, advance, bytes, messages, .. } = delivery;
        let (budget, interval) = (self.pipeline.budget, self.pipeline.checkpoint_interval);
        let filling = self.filling.get_or_insert_with(|| {
            let commit = Commit::new(&self.target, self.base.clone());
            let shared = Arc::new(OpenCommit { id: commit.id(), file_bytes: AtomicU64::new(0) });
            let deadline = Instant::now() + (interval - (interval / 10).min(MOST_TIME_TO_COMMIT));
            Filling { commit, shared, input_bytes: 0, deadline }
        });
        let candidates =
            if filling.input_bytes < budget.small_commit_bytes { &self.workers[..1] } else { &self.workers };
        let (place, ..) = select_all(candidates.iter().map(|worker| Box::pin(worker.reserve()))).await;

        match filling.commit.advances.get_mut(&partition) {
            Some(earlier) => earlier.extend(advance),
            None => filling.commit.advances.insert(&partition, advance),
        }
        filling.commit.shape = self.binder.shape().clone();
        filling.input_bytes += bytes;
        let work =
            Work { partition, messages, bindings: self.binder.bindings().clone(), commit: filling.shared.clone() };
        place.map_err(|_| Gone)?.send(Task::Decode(work));
        if filling.shared.file_bytes.load(Relaxed) >= budget.file_bytes * self.workers.len() as u64 {
            self.cut().await?;
        }
        Ok(())
    }

    async fn cut(&mut self) -> Result<(), Gone> {
        let Some(Filling { commit, .. }) = self.filling.take() else { return Ok(()) };
        let mut parts = Vec::new();
        for worker in &self.workers {
            let (answer, part) = oneshot::channel();
            worker.send(Task::Seal(answer)).await.map_err(|_| Gone)?;
            parts.push(part);
        }
        self.base = commit.shape.clone();
        self.cuts.send(Cut { commit, parts }).await.map_err(|_| Gone)
    }
}
