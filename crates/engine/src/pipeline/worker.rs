//! Decodes deliveries from any partition into one data file and one dead-letter file.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{SystemTime, UNIX_EPOCH};

use frazil_codec::{Parts, Scratch};
use frazil_table::dead_letters::{self, Cause, DeadLetter};
use frazil_table::{DataFile, FileTarget, PartitionKey};
use tokio::sync::{mpsc, oneshot};
use uuid::Uuid;

use super::Budget;
use super::binder::Bindings;
use super::output::{Output, Strays};
use crate::job::FailurePolicy;
use crate::source::{Content, Message, Messages};
use crate::{Counts, Error, ErrorKind, Monitor};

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

/// Durable files, and what became of the messages in them.
#[derive(Default)]
pub(super) struct Sealed {
    pub files: Vec<DataFile>,
    pub dead_letter_files: Vec<DataFile>,
    pub counts: Counts,
}

#[derive(Clone)]
pub(super) struct Workshop {
    pub rows: FileTarget,
    pub dead_letters: FileTarget,
    pub strays: Strays,
    pub budget: Budget,
    pub failure_policy: FailurePolicy,
    pub monitor: Arc<Monitor>,
}

pub(super) async fn work(shop: Workshop, mut tasks: mpsc::Receiver<Task>) -> Result<(), Error> {
    let (rows, dead_letters, scratch, key, done) = Default::default();
    let mut worker = Worker { shop, rows, dead_letters, scratch, key, done };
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
    rows: Option<Output>,
    dead_letters: Option<Output>,
    scratch: Scratch,
    key: Vec<u8>,
    done: Sealed,
}

impl Worker {
    async fn decode(&mut self, work: Work) -> Result<(), Error> {
        let Work { partition, messages, bindings, commit } = work;
        if let Some(outdated) = self.rows.take_if(|rows| !Arc::ptr_eq(rows.batch.layout(), &bindings.layout)) {
            self.done.files.extend(outdated.finish().await?);
        }
        let Workshop { rows: target, budget, strays, .. } = &self.shop;
        let mut rows = match self.rows.take() {
            Some(rows) => rows,
            None => Output::open(target, bindings.layout.clone(), budget.batch_bytes, budget.row_group_bytes, strays)?,
        };

        let before = self.done.counts.read();
        messages.for_each(&mut |message| match self.append(message, &bindings, &mut rows)? {
            None => Ok(()),
            Some(cause) => self.reject(message, cause, &partition, commit.id),
        })?;
        drop(messages);
        self.shop.monitor.add_decoded(self.done.counts.read() - before);

        commit.file_bytes.fetch_add(self.rows.insert(rows).spill().await?, Relaxed);
        if let Some(dead_letters) = &mut self.dead_letters {
            dead_letters.spill().await?;
        }
        Ok(())
    }

    /// Gives the cause if the message cannot be a row.
    #[inline]
    fn append(
        &mut self,
        message: &dyn Message,
        bindings: &Bindings,
        rows: &mut Output,
    ) -> Result<Option<Cause>, Error> {
        let counts = &mut self.done.counts;
        let (value, decoder) = match (message.content(), bindings.decoder(message.schema())) {
            (Content::Value(bytes), Ok(decoder)) => (Some(bytes), decoder),
            (Content::Value(_), Err(cause)) => return Ok(Some(cause.clone())),
            (Content::Damaged(_, cause), _) => return Ok(Some(cause)),
            (Content::Tombstone, Ok(decoder)) if decoder.format().reads_tombstones() => (None, decoder),
            (Content::Tombstone, Err(cause)) if bindings.holds_pairs() => return Ok(Some(cause.clone())),
            (Content::Tombstone, _) => {
                counts.tombstones += 1;
                return Ok(None);
            }
        };
        let key = if decoder.format().reads_key() { message.key(&mut self.key) } else { None };
        match decoder.append(Parts { key, value }, &mut rows.batch, &mut self.scratch) {
            Ok(tally) => {
                counts.written += 1;
                counts.rounded_times += tally.rounded_times;
                counts.unknown_fields += tally.unknown_fields;
                rows.added(tally.bytes).map(|()| None)
            }
            Err(fault) => Ok(Some(Cause {
                kind: fault.kind().name().to_owned(),
                field: Some(fault.path()).filter(|path| !path.is_empty()),
                message: fault.message().to_owned(),
            })),
        }
    }

    #[cold]
    fn reject(
        &mut self,
        message: &dyn Message,
        cause: Cause,
        partition: &PartitionKey,
        commit_id: Uuid,
    ) -> Result<(), Error> {
        match self.shop.failure_policy {
            FailurePolicy::DeadLetter => self.done.counts.dead_lettered += 1,
            FailurePolicy::Skip => {
                self.done.counts.skipped_failures += 1;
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
            Content::Tombstone => (None, true),
        };
        let letter = DeadLetter {
            partition: partition.clone(),
            position: message.position(),
            envelope: message.envelope(),
            value,
            is_whole,
            schema_version: message.schema(),
            cause,
            failed_at_micros: SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_micros() as i64,
            commit_id,
        };
        let Workshop { dead_letters: target, budget, strays, .. } = &self.shop;
        let output = match &mut self.dead_letters {
            Some(output) => output,
            unopened => unopened.insert(Output::open(
                target,
                dead_letters::layout()?,
                budget.batch_bytes / 4,
                budget.row_group_bytes / 4,
                strays,
            )?),
        };
        let bytes = letter.append_to(&mut output.batch);
        output.added(bytes)
    }

    async fn seal(&mut self) -> Result<Sealed, Error> {
        if let Some(rows) = self.rows.take() {
            self.done.files.extend(rows.finish().await?);
        }
        if let Some(dead_letters) = self.dead_letters.take() {
            self.done.dead_letter_files.extend(dead_letters.finish().await?);
        }
        self.scratch = Scratch::default();
        Ok(std::mem::take(&mut self.done))
    }
}
