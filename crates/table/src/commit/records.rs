//! What the main table stores about Frazil's commits. `docs/stored-format.md` describes it.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::dead_letters::Replay;
use crate::stored::Stored;
use crate::{Advance, ByPartition, Coverage, Error};

/// The table property. It outlives other engines' compaction and expiry.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Progress {
    /// The snapshot that this was written with. If the table no longer descends from it, it was rolled back.
    pub head: Option<Head>,
    /// Files that carry a lower number may have been deleted as orphans, and cannot be committed.
    pub sweep: u64,
    pub coverage: Coverage,
    /// The number of the latest [`Publication`].
    pub publications: u64,
    /// Publications that may not have reached the dead-letter table yet, in order.
    pub pending: Vec<Publication>,
    /// The number of the latest publication that removes letters. It fences a replay that has read them before.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_removal: Option<u64>,
}

impl Stored for Progress {
    const KEY: &str = "frazil.progress";
    const VERSION: u32 = 1;
}

impl Progress {
    pub fn announce(&mut self, files: Vec<LetterFile>, removals: Vec<Removal>) {
        if !files.is_empty() || !removals.is_empty() {
            self.publications += 1;
            self.last_removal = if removals.is_empty() { self.last_removal } else { Some(self.publications) };
            self.pending.push(Publication { number: self.publications, files, removals });
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Head {
    pub snapshot: i64,
    pub sequence: i64,
}

/// One change that the main table has decided on for its dead-letter table.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Publication {
    pub number: u64,
    pub files: Vec<LetterFile>,
    pub removals: Vec<Removal>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct LetterFile {
    pub path: String,
    pub bytes: u64,
    pub rows: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Removal {
    /// Every dead letter that this commit made.
    Commit(Uuid),
    /// Every one that failed before this time, in microseconds.
    FailedBefore(i64),
    /// Brings back what a replay has removed.
    Undo(Replay),
}

/// In a snapshot's summary: that commit's own part, which is enough to undo it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct CommitRecord {
    pub id: Uuid,
    /// Frazil's commit before this one.
    pub previous: Option<Head>,
    pub ranges: ByPartition<Advance>,
    pub dead_letters: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replay: Option<Replay>,
}

impl Stored for CommitRecord {
    const KEY: &str = "frazil.commit";
    const VERSION: u32 = 1;
}

/// For the fuzzer: what the table's property covers, and what a commit's record adds.
pub fn stored_positions(records: &HashMap<String, String>) -> Result<(Coverage, ByPartition<Advance>), Error> {
    let (progress, commit) = (Progress::read(records)?, CommitRecord::read(records)?);
    Ok((progress.unwrap_or_default().coverage, commit.map(|commit| commit.ranges).unwrap_or_default()))
}
