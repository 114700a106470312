//! The registry itself: opening it, and what it does in the background.

use std::io::BufRead;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::sync::{Semaphore, mpsc};

use crate::accounts::Gate;
use crate::audit::Attempt;
use crate::find::IdCache;
use crate::store::Store;
use crate::{Action, Actor, Broker, Database, Error, ErrorKind, Verdict};

/// How long a replica may take to notice a permanent delete, or the first account.
const REFRESH: Duration = Duration::from_secs(1);

pub struct Registry {
    pub(crate) store: Store,
    pub(crate) broker: Option<Broker>,
    pub(crate) gate: Gate,
    pub(crate) by_id: IdCache,
    /// The store's count, as last seen. What was cached under an earlier one is not used.
    pub(crate) removals: AtomicI64,
    thinkers: Arc<Semaphore>,
}

impl Registry {
    pub async fn open(database: &Database, broker: Option<Broker>) -> Result<Self, Error> {
        let store = Store::open(database).await?;
        store.migrate().await?;
        // More than there are cores, so that a few long checks do not make a short one wait.
        let thinkers = Semaphore::new(4 * Handle::current().metrics().num_workers()).into();
        let (gate, by_id, removals) = Default::default();
        let registry = Self { store, broker, gate, by_id, removals, thinkers };
        registry.refresh().await?;
        Ok(registry)
    }

    /// Fills a new database from what [`Self::export`] gave. Gives the number of rows.
    pub async fn load_backup(database: &Database, backup: impl BufRead) -> Result<u64, Error> {
        let store = Store::open(database).await?;
        let outcome = store.restore(backup).await;
        store.close().await;
        outcome
    }

    /// All that is stored, in pieces of text.
    pub async fn export(self: Arc<Self>, actor: &Actor) -> mpsc::Receiver<Result<String, Error>> {
        self.record_end(&Attempt::new(actor, Action::Export, ""), Verdict::Accepted, "").await;
        let (pages, receiver) = mpsc::channel(2);
        tokio::spawn(async move {
            if let Err(error) = self.store.export(&pages).await {
                let _ = pages.send(Err(error)).await;
            }
        });
        receiver
    }

    /// Keeps up with other replicas and with the broker, for as long as it is polled.
    pub async fn keep_up(self: Arc<Self>) {
        let follow_replicas = async {
            loop {
                tokio::time::sleep(REFRESH).await;
                // An outage is reported by the requests that meet it, and by the health probe.
                let _ = self.refresh().await;
            }
        };
        tokio::join!(follow_replicas, self.follow_broker());
    }

    /// Fails if the database does not answer.
    pub async fn refresh(&self) -> Result<(), Error> {
        let mut sql = self.store.read();
        let removals = sql.removals().await?;
        if self.removals.fetch_max(removals, Ordering::AcqRel) < removals {
            self.by_id.clear();
        }
        if sql.has_accounts().await? {
            self.gate.close();
        }
        Ok(())
    }

    pub async fn close(&self) {
        self.store.close().await;
    }

    /// Runs parsing, a check or other long work beside the threads that answer requests.
    pub async fn think<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Result<T, Error> {
        let turn = self.thinkers.clone().acquire_owned().await.map_err(|error| ErrorKind::Failed.because(error))?;
        Ok(tokio::task::spawn_blocking(move || (work(), turn).0).await?)
    }
}
