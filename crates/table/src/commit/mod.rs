//! The fenced commit.
//!
//! Every attempt loads the table, checks the commit against that very version, and replaces only that version. So a
//! writer that is stale, frozen or doubled is refused by the table itself, and no coordinator is needed.

mod columns;
mod history;
pub(crate) mod records;
mod snapshot;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use frazil_columns::Shape;
use iceberg::spec::DataFile;
pub(crate) use records::{CommitRecord, Head, LetterFile, Progress, Publication, Removal};
pub(crate) use snapshot::{Attempt, AttemptError, Attempted, Replacement};
use uuid::Uuid;

use self::columns::{SchemaStep, schema_step};
use self::history::History;
use crate::dead_letters::Replay;
use crate::partition::{PartitionedFiles, Spec};
use crate::schema::{ColumnMemory, schema_of};
use crate::stored::Stored;
use crate::{Advance, ByPartition, Error, FileTarget, Table};

/// Ranges of the source, and the durable files that hold every message in them.
#[derive(Debug)]
pub struct Commit {
    id: Uuid,
    sweep: u64,
    /// The shape that the table had when the writer began on this commit.
    pub base: Arc<Shape>,
    /// The shape that the files need.
    pub shape: Arc<Shape>,
    pub advances: ByPartition<Advance>,
    /// What the files were written by. It becomes the table's if it was asked for and the table lacks it.
    pub spec: Option<Arc<Spec>>,
    /// Those that have no partition.
    pub files: Vec<DataFile>,
    pub partitioned_files: PartitionedFiles,
    pub dead_letter_files: Vec<DataFile>,
    /// The last publication known to be in the dead-letter table, which the main table can then forget.
    pub published: u64,
    /// The dead letters that the files take the place of.
    pub replay: Option<Replay>,
    pub(crate) expires_before_micros: Option<i64>,
    in_doubt: bool,
}

#[derive(Debug, PartialEq, Eq)]
#[must_use]
pub enum Outcome {
    Landed,
    /// It can never land. Reading must go on from what the table covers.
    Refused(String),
}

impl Commit {
    /// Its files are to be written to `target`.
    pub fn new(target: &FileTarget, base: Arc<Shape>) -> Self {
        let (advances, files, dead_letter_files) = Default::default();
        let (id, shape) = (Uuid::new_v4(), base.clone());
        Self {
            id,
            sweep: target.sweep(),
            base,
            shape,
            advances,
            spec: None,
            files,
            partitioned_files: PartitionedFiles::default(),
            dead_letter_files,
            published: 0,
            replay: None,
            expires_before_micros: None,
            in_doubt: false,
        }
    }

    /// Each of the commit's dead letters carries this.
    pub fn id(&self) -> Uuid {
        self.id
    }

    /// The paths that may be deleted if the commit is given up. None once an attempt's outcome was unknown.
    pub fn deletable_files(&self) -> Vec<String> {
        let files = self.files.iter().chain(&self.dead_letter_files).map(DataFile::file_path);
        files.chain(self.partitioned_files.paths()).filter(|_| !self.in_doubt).map(str::to_owned).collect()
    }
}

impl Table {
    /// After an error, call again with the same commit: if it did land, that is found out first.
    pub async fn commit(&mut self, commit: &mut Commit) -> Result<Outcome, Error> {
        loop {
            self.refresh().await?;
            if commit.in_doubt && self.has_commit(commit.id)? {
                return Ok(Outcome::Landed);
            }
            let (progress, step) = match self.admit(commit)? {
                Ok(admitted) => admitted,
                Err(reason) => return Ok(Outcome::Refused(reason)),
            };
            let dead_letters = commit.dead_letter_files.iter().map(DataFile::record_count).sum();
            let record = CommitRecord {
                id: commit.id,
                previous: progress.head,
                ranges: commit.advances.clone(),
                dead_letters,
                replay: commit.replay.clone(),
            };
            let mut attempt = self.attempt(&commit.files, progress, &record)?;
            attempt.partitioned = commit.spec.as_deref().map(|spec| (spec, &commit.partitioned_files));
            if step == SchemaStep::Evolve {
                attempt.schema =
                    Some(schema_of(&commit.shape, self.metadata().current_schema().identifier_field_ids())?);
                attempt.properties.extend([ColumnMemory::of(&commit.shape).entry()?]);
            }
            // Set first, in case this call is cancelled while the catalog has the request.
            let was_in_doubt = std::mem::replace(&mut commit.in_doubt, true);
            let attempted = attempt.run(self).await;
            commit.in_doubt =
                was_in_doubt || matches!(attempted, Ok(Attempted::Landed) | Err(AttemptError::InDoubt(_)));
            if attempted? == Attempted::Landed {
                return Ok(Outcome::Landed);
            }
        }
    }

    /// If the table was rolled back, takes back the progress of the commits that are gone, so that their ranges are
    /// read again. Gives the number of those commits.
    pub async fn recover(&mut self) -> Result<usize, Error> {
        loop {
            self.refresh().await?;
            let Some((rewound, commits)) = self.rewound()? else { return Ok(0) };
            let record = CommitRecord {
                id: Uuid::new_v4(),
                previous: rewound.head,
                ranges: ByPartition::default(),
                dead_letters: 0,
                replay: None,
            };
            if self.attempt(&[], rewound, &record)?.run(self).await? == Attempted::Landed {
                return Ok(commits);
            }
        }
    }

    /// How many of Frazil's commits a rollback has undone, without doing anything about it.
    pub fn rolled_back_commits(&self) -> Result<usize, Error> {
        Ok(self.rewound()?.map_or(0, |(_, commits)| commits))
    }

    /// The dead-letter table's snapshots from which letters would come back, if this table were rolled back.
    pub(crate) fn replayed_snapshots(&self) -> Result<Vec<i64>, Error> {
        let mut snapshots = Vec::new();
        for snapshot in self.metadata().snapshots() {
            snapshots.extend(history::record_of(snapshot)?.and_then(|record| Some(record.replay?.snapshot)));
        }
        for removal in self.progress.pending.iter().flat_map(|publication| &publication.removals) {
            if let Removal::Undo(replay) = removal {
                snapshots.push(replay.snapshot);
            }
        }
        Ok(snapshots)
    }

    fn rewound(&self) -> Result<Option<(Progress, usize)>, Error> {
        match history::examine(self.metadata(), &self.progress)? {
            History::Intact => Ok(None),
            History::RolledBack { rewound, commits } => Ok(Some((rewound, commits))),
            History::Untraceable(why) => Err(Error::Stopped(format!("the table {} {why}", self.name()))),
        }
    }

    fn has_commit(&self, id: Uuid) -> Result<bool, Error> {
        for snapshot in self.metadata().snapshots() {
            if history::record_of(snapshot)?.is_some_and(|record| record.id == id) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The fence. Gives the progress with the commit in it, or the reason for refusing. No I/O.
    fn admit(&self, commit: &Commit) -> Result<Result<(Progress, SchemaStep), String>, Error> {
        if self.rewound()?.is_some() {
            return Ok(Err("the table was rolled back".to_owned()));
        }
        if commit.sweep < self.progress.sweep {
            return Ok(Err("the table's orphan files were swept while these were being written".to_owned()));
        }
        if commit.replay.as_ref().is_some_and(|replay| Some(replay.published) < self.progress.last_removal) {
            return Ok(Err("dead letters were replayed or removed meanwhile".to_owned()));
        }
        let step = schema_step(self.shape(), &commit.base, &commit.shape);
        if step == SchemaStep::Refuse {
            return Ok(Err("someone else changed the table's columns".to_owned()));
        }
        if let Some(reason) = commit.spec.as_ref().and_then(|spec| spec.refusal(self.metadata(), &commit.shape)) {
            return Ok(Err(reason.to_owned()));
        }
        let mut progress = self.progress.clone();
        progress.pending.retain(|publication| publication.number > commit.published);
        let letter_file = |file: &DataFile| LetterFile {
            path: file.file_path().to_owned(),
            bytes: file.file_size_in_bytes(),
            rows: file.record_count(),
        };
        let replayed = commit.replay.iter().flat_map(|replay| &replay.commits).copied().map(Removal::Commit);
        let removals = replayed.chain(commit.expires_before_micros.map(Removal::FailedBefore)).collect();
        progress.announce(commit.dead_letter_files.iter().map(letter_file).collect(), removals);
        Ok(progress.coverage.add(&commit.advances).map(|()| (progress, step)))
    }

    /// Even without files this is an append: a change to a property alone is not fenced by every catalog.
    fn attempt<'a>(
        &self,
        files: &'a [DataFile],
        progress: Progress,
        record: &CommitRecord,
    ) -> Result<Attempt<'a>, Error> {
        let mut attempt = Attempt::new(self, files);
        attempt.properties.extend([Progress { head: Some(attempt.head), ..progress }.entry()?]);
        attempt.summary.extend([record.entry()?]);
        Ok(attempt)
    }
}
