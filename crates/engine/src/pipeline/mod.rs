//! From a source to a table.
//!
//! A session reads on from what the table covers: readers, a dispatcher, workers and a committer, each a step ahead of
//! the next. The table is the only state. So whatever goes wrong (a refused commit, a failed write), the session is
//! thrown away and another begins. So it is, after a commit, when the partitions to read have changed.

mod budget;
mod committer;
mod dispatcher;
mod keeper;
mod letters;
mod output;
mod partitioning;
mod rows;
mod worker;

use std::sync::{Arc, Mutex};
use std::time::Duration;

pub(crate) use budget::Budget;
use frazil_table::{Catalog, Commit, Coverage, Outcome, Table, TableName, dead_letters};
pub(crate) use keeper::Keeper;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use self::committer::Committer;
use self::dispatcher::Dispatcher;
use self::letters::BadSpell;
use self::output::Strays;
pub(crate) use self::partitioning::{Partitioning, warn_of_unused_properties};
pub(crate) use self::rows::cause_of;
use self::worker::Workshop;
use crate::binding::{Binder, Recipe, check_declared_type, check_projection, first_binder};
use crate::job::FailurePolicy;
use crate::monitor::TableMonitor;
use crate::patience::{Backoff, Patience};
use crate::source::{Reached, RegistrySource, ReplaySource, Source};
use crate::{Error, ErrorKind};

/// An acknowledgement that was lost, or was not yet possible, is made up for this often.
const ACKNOWLEDGE_INTERVAL: Duration = Duration::from_secs(5);
/// The table is complete by then, so a broker that is down does not hold up the end for longer.
pub(crate) const FAREWELL_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) struct Pipeline {
    pub source: Arc<dyn Source>,
    pub catalog: Arc<dyn Catalog>,
    pub table_name: TableName,
    pub recipe: Arc<Recipe>,
    /// Whether the job's options also apply to other tables.
    pub has_siblings: bool,
    pub budget: Budget,
    pub checkpoint_interval: Duration,
    pub failure_policy: FailurePolicy,
    pub bad_spell: Mutex<BadSpell>,
    pub is_bounded: bool,
    pub monitor: Arc<TableMonitor>,
    pub stop: CancellationToken,
    pub keeper: Keeper,
}

/// How a session has ended, short of an error.
enum Ending {
    /// All that was read is committed.
    Committed(Reached),
    Refused(String),
}

/// The table, if it exists and is one that a job may write.
pub(crate) async fn load_for_writing(catalog: &Arc<dyn Catalog>, name: &TableName) -> Result<Option<Table>, Error> {
    // In this order, because another writer may be making both.
    let has_dead_letters = catalog.load(&dead_letters::table_name(name)).await?.is_some();
    let Some(table) = Table::load(catalog, name).await? else {
        return if has_dead_letters { Err(dead_letters::belongs_elsewhere(name).into()) } else { Ok(None) };
    };
    if dead_letters::is_dead_letter_table(&table) {
        return Err(ErrorKind::Failed
            .because(format_args!("the table {name} holds another table's dead letters; choose another name")));
    }
    table.file_target()?;
    dead_letters::load(&table).await?;
    Ok(Some(table))
}

impl Pipeline {
    /// A replay's commit must have all of the letters that it removes, so neither time nor size may cut it.
    pub fn for_replay(mut self, source_id: &str) -> Self {
        let source = ReplaySource::new(self.source, source_id, self.catalog.clone(), self.table_name.clone());
        Arc::make_mut(&mut self.recipe).dead_letters.max_share = 1.0;
        self.budget.file_bytes = u64::MAX;
        let checkpoint_interval = Duration::from_secs(u32::MAX.into());
        Self { source: Arc::new(source), failure_policy: FailurePolicy::DeadLetter, checkpoint_interval, ..self }
    }

    pub async fn run(mut self) -> Result<Option<Table>, Error> {
        self.source = RegistrySource::around(self.source, &self.recipe, true);
        let mut table = None;
        let outcome = self.run_sessions(&mut table).await;
        let farewell = async {
            if let Some(table) = table.as_ref().filter(|_| outcome.is_ok()) {
                self.source.acknowledge(table.coverage()).await;
            }
            self.source.close().await;
        };
        let _ = timeout(FAREWELL_TIMEOUT, farewell).await;
        if let Some(table) = table.as_mut().filter(|_| outcome.is_ok()) {
            self.stop.run_until_cancelled(self.keeper.finish(table)).await;
        }
        outcome.map(|()| table)
    }

    async fn run_sessions(&self, table: &mut Option<Table>) -> Result<(), Error> {
        let (mut patience, mut backoff) = (self.patience(), Backoff::default());
        let (mut was_prepared, mut is_hurried) = (false, false);
        while !self.stop.is_cancelled() {
            let Some(prepared) = self.stop.run_until_cancelled(self.prepare(table)).await else { break };
            // Trouble that began in a session is over only with a commit.
            if !std::mem::replace(&mut was_prepared, prepared.is_ok()) && was_prepared {
                self.monitor.recovered();
            }
            let outcome = match prepared {
                Ok((table, published)) => self.session(table, published, is_hurried).await,
                Err(error) => Err(error),
            };
            is_hurried = matches!(outcome, Ok(Ending::Refused(_) | Ending::Committed(Reached::TakeOver)));
            match outcome {
                Ok(Ending::Committed(Reached::End)) => break,
                Ok(Ending::Committed(Reached::Turn | Reached::TakeOver)) => {}
                Ok(Ending::Refused(reason)) => {
                    tracing::warn!("a commit was refused, because {reason}; reading on from what the table covers");
                    self.stop.run_until_cancelled(sleep(backoff.next_pause().min(self.checkpoint_interval))).await;
                }
                Err(error) if self.stop.is_cancelled() => return Err(error),
                Err(error) => patience.wait_out(error).await?,
            }
        }
        Ok(())
    }

    fn patience(&self) -> Patience<'_> {
        Patience::new(!self.is_bounded, &self.stop, &self.monitor)
    }

    /// Brings both tables to a state from which reading can go on. Also gives the last publication of dead letters.
    async fn prepare<'a>(&self, table: &'a mut Option<Table>) -> Result<(&'a mut Table, u64), Error> {
        self.source.gather().await?;
        let table = match table {
            Some(table) => table,
            unopened => {
                let mut table = self.open_table().await?;
                self.recipe.dead_letters.expire(&mut table).await?;
                unopened.insert(table)
            }
        };
        let undone = table.recover().await?;
        if undone > 0 {
            tracing::warn!(
                "the table {} was rolled back; reading the ranges of {undone} commits again",
                self.table_name
            );
        }
        let published = dead_letters::publish(table).await?;
        let start = self.source.prepare(table.uuid(), table.coverage()).await?;
        if !start.is_empty() {
            let mut commit = Commit::new(&table.file_target()?, table.shape().clone());
            commit.advances = start;
            // If it is refused, another writer's start stands.
            if let Outcome::Refused(reason) = self.commit(table, &mut commit).await?
                && !self.source.is_known_to(table.coverage())
            {
                return Err(
                    ErrorKind::Unavailable.because(format_args!("the job's start was not recorded, because {reason}"))
                );
            }
        }
        Ok((table, published))
    }

    async fn open_table(&self) -> Result<Table, Error> {
        let (source, recipe) = (&*self.source, &self.recipe);
        let existing = load_for_writing(&self.catalog, &self.table_name).await?;
        existing.iter().try_for_each(|table| source.recall(table.shape()))?;
        check_projection(source, recipe, self.has_siblings).await?;
        let mut table = match existing {
            Some(table) if self.source.is_known_to(table.coverage()) => table,
            // Even where the table exists, a topic that cannot be read at all is an error and not a run of dead letters.
            existing => match (existing, first_binder(source, recipe, source.starts_at_beginning()).await?) {
                (Some(table), _) => table,
                (None, mut binder) => {
                    Partitioning::settle(&mut binder, source, recipe, None).await?;
                    let properties = &recipe.table.first_properties;
                    Table::create_with_properties(&self.catalog, &self.table_name, binder.shape(), properties).await?
                }
            },
        };
        check_declared_type(source, table.shape(), recipe).await?;
        self.bind(&table).await?;
        partitioning::configure(&mut table, recipe).await?;
        tracing::info!("reading {} into {}", self.source.describe(table.coverage()), self.table_name);
        Ok(table)
    }

    async fn bind(&self, table: &Table) -> Result<(Binder, Partitioning), Error> {
        self.source.recall(table.shape())?;
        let mut binder = Binder::new(table.shape().clone(), self.recipe.clone())?;
        let partitioning = Partitioning::settle(&mut binder, &*self.source, &self.recipe, Some(table)).await?;
        Ok((binder, partitioning))
    }

    async fn commit(&self, table: &mut Table, commit: &mut Commit) -> Result<Outcome, Error> {
        let _turn = self.keeper.turn().await;
        self.patience().retry(async || table.commit(commit).await).await
    }

    async fn session(&self, table: &mut Table, published: u64, is_hurried: bool) -> Result<Ending, Error> {
        let (target, strays, coverage) = (table.file_target()?, Strays::default(), table.coverage().clone());
        let (binder, partitioning) = self.bind(table).await?;
        let shop = Workshop {
            rows: target.clone(),
            dead_letters: dead_letters::file_target(table),
            strays: strays.clone(),
            budget: self.budget.clone(),
            recipe: self.recipe.clone(),
            binder: Arc::new(Mutex::new(binder)),
            partitioning: Arc::new(partitioning),
            failure_policy: self.failure_policy,
            monitor: self.monitor.clone(),
        };
        let (mut running, mut workers) = (JoinSet::new(), Vec::new());
        for _ in 0..self.budget.workers() {
            let (sender, tasks) = mpsc::channel(4);
            running.spawn(worker::work(shop.clone(), tasks));
            workers.push(sender);
        }
        let (deliver, deliveries) = mpsc::channel(2);
        let (cut, cuts) = mpsc::channel(1);
        let (committed, to_acknowledge) = watch::channel(coverage.clone());
        let dispatcher =
            Dispatcher { pipeline: self, shop: shop.clone(), is_hurried, workers, cuts: cut, filling: None };
        let expiring = self.recipe.dead_letters.keep_expiring(table.clone());
        let committer = Committer { pipeline: self, table, shop, published, committed };

        let reading = async move {
            tokio::select! {
                biased;
                () = self.stop.cancelled() => Ok(Reached::End),
                () = deliver.closed() => Ok(Reached::End),
                outcome = self.source.read(&coverage, deliver.clone()) => outcome,
            }
        };
        let stages = futures::future::join3(reading, dispatcher.run(deliveries), committer.run(cuts));
        let (read, dispatched, committed) = tokio::select! {
            biased;
            outcomes = stages => outcomes,
            never = expiring => match never {},
            never = self.keep_acknowledging(to_acknowledge) => match never {},
        };
        let mut worked = Ok(());
        while let Some(outcome) = running.join_next().await {
            worked = worked.and(outcome.map_err(Error::from).flatten());
        }
        target.delete(&strays.take_all()).await;
        if read.as_ref().is_err_and(|error| error.kind == ErrorKind::Stopped) {
            // What looks like a loss may have been read, committed and acknowledged by another writer.
            table.refresh().await?;
            if self.source.is_overtaken(table.coverage()) {
                return Ok(Ending::Refused("another writer has read further".to_owned()));
            }
        }
        match committed? {
            Outcome::Landed => worked.and(dispatched).and(read).map(Ending::Committed),
            Outcome::Refused(reason) => Ok(Ending::Refused(reason)),
        }
    }

    async fn keep_acknowledging(&self, mut committed: watch::Receiver<Coverage>) -> std::convert::Infallible {
        loop {
            if let Ok(Err(_)) = timeout(ACKNOWLEDGE_INTERVAL, committed.changed()).await {
                return std::future::pending().await;
            }
            let coverage = committed.borrow_and_update().clone();
            self.source.acknowledge(&coverage).await;
        }
    }
}
