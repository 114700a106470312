//! Decodes deliveries from any partition into one data file and one dead-letter file.

use std::cell::RefCell;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{SystemTime, UNIX_EPOCH};

use frazil_codec::{Group, Sightings};
use frazil_table::dead_letters::{self, Cause, DeadLetter};
use frazil_table::{DataFile, FileTarget, PartitionKey};
use tokio::sync::{mpsc, oneshot};
use uuid::Uuid;

use super::Budget;
use super::output::{Output, Strays};
use super::partitioning::{Partitioning, Written};
use super::rows::{RowMaker, Unstored};
use crate::binding::{Binder, Bindings, Recipe};
use crate::job::FailurePolicy;
use crate::monitor::{Findings, TableMonitor};
use crate::source::{Content, Message, Messages};
use crate::{Error, ErrorKind};

thread_local! {
    /// Not a worker's own, since a job with many tables has many more workers than threads.
    static GROUP: RefCell<Group> = RefCell::default();
}

pub(super) enum Task {
    Decode(Work),
    /// Ends a commit's share of the work: every earlier task's messages are in the answer.
    Seal(oneshot::Sender<Sealed>),
}

pub(super) struct Work {
    pub partition: Arc<PartitionKey>,
    pub messages: Box<dyn Messages>,
    pub bindings: Arc<Bindings>,
    pub commit: Arc<OpenCommit>,
}

/// What the workers share about the commit that is being filled.
pub(super) struct OpenCommit {
    pub id: Uuid,
    pub file_bytes: AtomicU64,
}

/// Files and sorted rows, and what became of the messages in them.
#[derive(Default)]
pub(super) struct Sealed {
    pub files: Vec<Written>,
    pub dead_letter_files: Vec<DataFile>,
    pub findings: Findings,
    /// Its shape holds all of the files.
    pub newest: Option<Arc<Bindings>>,
}

#[derive(Clone)]
pub(super) struct Workshop {
    pub rows: FileTarget,
    pub dead_letters: FileTarget,
    pub strays: Strays,
    pub budget: Budget,
    pub recipe: Arc<Recipe>,
    pub binder: Arc<Mutex<Binder>>,
    pub partitioning: Arc<Partitioning>,
    pub failure_policy: FailurePolicy,
    pub monitor: Arc<TableMonitor>,
}

impl Workshop {
    pub fn binder(&self) -> MutexGuard<'_, Binder> {
        crate::locked(&self.binder)
    }
}

pub(super) async fn work(shop: Workshop, mut tasks: mpsc::Receiver<Task>) -> Result<(), Error> {
    let (rows, dead_letters, done) = Default::default();
    let mut worker = Worker { maker: RowMaker::new(shop.recipe.clone()), shop, rows, dead_letters, done };
    while let Some(task) = tasks.recv().await {
        match task {
            Task::Decode(work) => worker.decode(work).await?,
            Task::Seal(answer) => drop(answer.send(worker.seal().await?)),
        }
        // Decoding does not wait for anything, so the socket's task would otherwise seldom get this thread.
        tokio::task::yield_now().await;
    }
    Ok(())
}

struct Worker {
    shop: Workshop,
    maker: RowMaker,
    rows: Option<Output>,
    dead_letters: Option<Output>,
    done: Sealed,
}

/// How far one delivery has got, and how the table has grown for it. Each kind of growth is tried once.
#[derive(Default)]
struct Pass {
    messages_done: usize,
    has_added_keys: bool,
    has_added_rest: bool,
    /// Why there is no rest column, although one was asked for.
    refusal: Option<Cause>,
}

impl Worker {
    async fn decode(&mut self, mut work: Work) -> Result<(), Error> {
        let (before, topic) = (self.done.findings.counts.read(), work.partition.topic.clone());
        if self.done.newest.as_ref().is_some_and(|newest| newest.generation > work.bindings.generation) {
            work.bindings = self.shop.binder().bindings(&topic);
        }
        let mut pass = Pass::default();
        loop {
            let mut rows = self.output_for(&work.bindings).await?;
            let sightings = self.decode_from(&work, &mut pass, &mut rows)?;
            work.commit.file_bytes.fetch_add(self.rows.insert(rows).spill().await?, Relaxed);
            let Some(sightings) = sightings else { break };
            let mut binder = self.shop.binder();
            pass.refusal = binder.grow(&sightings, pass.has_added_rest).err();
            work.bindings = binder.bindings(&topic);
        }
        drop(work);
        self.shop.monitor.pace.add_decoded(self.done.findings.counts.read() - before);
        if let Some(dead_letters) = &mut self.dead_letters {
            dead_letters.spill().await?;
        }
        Ok(())
    }

    async fn output_for(&mut self, bindings: &Arc<Bindings>) -> Result<Output, Error> {
        self.done.newest = Some(bindings.clone());
        if let Some(outdated) = self.rows.take_if(|rows| !rows.follow(&bindings.layout)) {
            self.done.files.extend(outdated.finish_rows().await?);
        }
        let Workshop { rows: target, budget, strays, .. } = &self.shop;
        let spec = self.shop.partitioning.spec_for(&bindings.shape)?;
        let open = || {
            // A table that had no columns at the start has only now got its partition fields.
            self.shop.partitioning.reserve_names(&mut self.shop.binder());
            Output::for_rows(target, bindings.layout.clone(), spec, budget.buffers(), strays)
        };
        Ok(self.rows.take().unwrap_or_else(open))
    }

    /// Stops at a message for which the table has to grow. It then gives what there is to see in the rest of the
    /// delivery, so that one step is enough for all of it.
    fn decode_from(&mut self, work: &Work, pass: &mut Pass, rows: &mut Output) -> Result<Option<Sightings>, Error> {
        let (mut to_pass, mut sightings) = (pass.messages_done, None::<Sightings>);
        work.messages.for_each_group(&mut |messages| {
            let (passed, mut messages) = messages.split_at(to_pass.min(messages.len()));
            to_pass -= passed.len();
            while sightings.is_none() && !messages.is_empty() {
                let before = pass.messages_done;
                let flow = GROUP.with_borrow_mut(|group| self.decode_some(messages, work, pass, rows, group))?;
                messages = &messages[pass.messages_done - before..];
                sightings = flow.is_break().then(Sightings::default);
            }
            for message in messages.iter().filter(|message| work.bindings.is_inferred(message.schema())) {
                if let (Content::Value(payload), Some(sightings)) = (message.content(), &mut sightings) {
                    self.shop.recipe.observe(payload, sightings);
                }
            }
            Ok(())
        })?;
        Ok(sightings)
    }

    /// Takes as many of the first messages as are read together. Breaks at one for which the table has to grow.
    fn decode_some(
        &mut self,
        messages: &[&dyn Message],
        work: &Work,
        pass: &mut Pass,
        rows: &mut Output,
        group: &mut Group,
    ) -> Result<ControlFlow<()>, Error> {
        let ((count, decoder), mut next) = (self.maker.read_group(messages, work, group), 0);
        while next < count {
            let run = next..next + decoder.map_or(0, |_| group.rows_from(next).min(rows.room()));
            let appended = decoder.filter(|_| !run.is_empty()).and_then(|decoder| {
                let append = |batch: &mut _, counts: &mut _| {
                    self.maker.append_read((group, run.clone()), messages, (decoder, work), batch, counts)
                };
                rows.append(&mut self.done.findings.counts, append).ok()
            });
            let taken = &messages[next..run.end.max(next + 1)];
            if let Some(bytes) = appended {
                rows.added(bytes)?;
                pass.messages_done += taken.len();
            } else {
                // Also where a run was refused, for a fault in one row's metadata or partition.
                for message in taken {
                    if self.decode_alone(*message, work, pass, rows)?.is_break() {
                        return Ok(ControlFlow::Break(()));
                    }
                    pass.messages_done += 1;
                }
            }
            next += taken.len();
        }
        Ok(ControlFlow::Continue(()))
    }

    fn decode_alone(
        &mut self,
        message: &dyn Message,
        work: &Work,
        pass: &mut Pass,
        rows: &mut Output,
    ) -> Result<ControlFlow<()>, Error> {
        let (counts, may_grow) = (&mut self.done.findings.counts, !pass.has_added_keys);
        match rows.append(counts, |batch, counts| self.maker.append(message, work, may_grow, batch, counts)) {
            Ok(bytes) => rows.added(bytes)?,
            Err(Unstored::NewKeys) => {
                pass.has_added_keys = true;
                return Ok(ControlFlow::Break(()));
            }
            Err(Unstored::NoRestColumn) if !pass.has_added_rest => {
                pass.has_added_rest = true;
                return Ok(ControlFlow::Break(()));
            }
            Err(Unstored::NoRestColumn) => self.reject(message, pass.refusal.clone().unwrap_or_else(no_room), work)?,
            Err(Unstored::Bad(cause)) => self.reject(message, cause, work)?,
        }
        Ok(ControlFlow::Continue(()))
    }

    #[cold]
    fn reject(&mut self, message: &dyn Message, cause: Cause, work: &Work) -> Result<(), Error> {
        let (findings, partition, options) =
            (&mut self.done.findings, &*work.partition, &self.shop.recipe.dead_letters);
        let cause = options.as_kept(cause);
        match self.shop.failure_policy {
            FailurePolicy::DeadLetter => {
                findings.counts.dead_lettered += 1;
                *findings.dead_letters_by_cause.entry(cause.kind.clone()).or_default() += 1;
                findings.example.get_or_insert_with(|| cause.clone());
            }
            FailurePolicy::Skip => {
                findings.counts.skipped_failures += 1;
                return Ok(());
            }
            FailurePolicy::Fail => {
                let field = cause.field.map_or(String::new(), |field| format!(" at {field}"));
                return Err(ErrorKind::Stopped.because(format_args!(
                    "message {} in {partition} cannot be stored{field}, and failure-policy is fail: {}",
                    message.position(),
                    cause.message
                )));
            }
        }
        let (value, is_whole) = match message.content() {
            Content::Value(bytes) => (Some(bytes.to_vec()), true),
            Content::Damaged(bytes, _) => (Some(bytes.to_vec()), false),
            Content::Refused(bytes, _) => (bytes.map(<[u8]>::to_vec), true),
            Content::Tombstone => (None, true),
        };
        let mut letter = DeadLetter {
            partition: partition.clone(),
            position: message.position(),
            envelope: message.envelope(),
            value,
            is_whole,
            schema_version: message.schema_version(),
            cause,
            failed_at_micros: SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_micros() as i64,
            commit_id: work.commit.id,
        };
        if let Some(earlier) = message.as_dead_letter() {
            letter = DeadLetter { cause: letter.cause, commit_id: letter.commit_id, ..earlier.clone() };
        }
        options.strip(&mut letter);
        let Workshop { dead_letters: target, budget, strays, .. } = &self.shop;
        let output = match &mut self.dead_letters {
            Some(output) => output,
            unopened => {
                unopened.insert(Output::new(target, dead_letters::layout()?, budget.buffers().quarter(), strays))
            }
        };
        let bytes = letter.append_to(&mut output.batch);
        output.added(bytes)
    }

    async fn seal(&mut self) -> Result<Sealed, Error> {
        if let Some(rows) = self.rows.take() {
            self.done.files.extend(rows.finish_rows().await?);
        }
        if let Some(dead_letters) = self.dead_letters.take() {
            self.done.dead_letter_files.extend(dead_letters.finish().await?);
        }
        let used = std::mem::replace(&mut self.maker, RowMaker::new(self.shop.recipe.clone()));
        self.done.findings.unknown_keys.extend(used.into_unknown_keys());
        Ok(std::mem::take(&mut self.done))
    }
}

fn no_room() -> Cause {
    Cause { kind: "limit".to_owned(), field: None, message: "the table has no column for what does not fit".to_owned() }
}
