//! Whether a table still holds the commits that its progress speaks of. No I/O.

use iceberg::spec::{Snapshot, TableMetadata};

use super::records::{CommitRecord, Head, Progress, Removal};
use crate::Error;
use crate::metadata::ancestors;
use crate::stored::Stored;

#[derive(Debug)]
pub(super) enum History {
    Intact,
    /// The progress as it was before the commits that are gone, with their dead letters to be removed.
    RolledBack {
        rewound: Progress,
        commits: usize,
    },
    /// Something is gone, but the table no longer shows what. The text goes on from "the table X ...".
    Untraceable(String),
}

pub(super) fn examine(metadata: &TableMetadata, progress: &Progress) -> Result<History, Error> {
    let main = Main::of(metadata);
    let mut rewound = progress.clone();
    let (mut commits, mut removals) = (0, Vec::new());
    while let Some(head) = rewound.head {
        let snapshot = metadata.snapshot_by_id(head.snapshot);
        match main.holds(head) {
            Held::Yes => break,
            Held::OnlyIfNotReplaced if snapshot.is_none() => break,
            Held::OnlyIfNotReplaced => {
                return Ok(History::Untraceable(format!(
                    "begins anew after Frazil's snapshot {}, so it may have been replaced; if it does hold those rows, \
                     expire that snapshot",
                    head.snapshot
                )));
            }
            Held::No => {}
        }
        let record = snapshot.map(|snapshot| record_of(snapshot)).transpose()?.flatten();
        let undone = record.filter(|record| record.previous.is_none_or(|previous| previous.sequence < head.sequence));
        let Some(record) = undone.filter(|record| rewound.coverage.remove(&record.ranges).is_some()) else {
            return Ok(History::Untraceable(format!(
                "was rolled back, and snapshot {}, which says what to read again, has expired; write to a new table",
                head.snapshot
            )));
        };
        removals.extend((record.dead_letters > 0).then_some(Removal::Commit(record.id)));
        // By itself, since the undoing of an earlier commit may remove the letters that this brings back.
        if let Some(replay) = record.replay {
            rewound.announce(Vec::new(), std::mem::take(&mut removals));
            rewound.announce(Vec::new(), vec![Removal::Undo(replay)]);
        }
        (rewound.head, commits) = (record.previous, commits + 1);
    }

    let surviving = rewound.head.map_or(0, |head| head.sequence);
    let is_ours = |snapshot: &Snapshot| snapshot.summary().additional_properties.contains_key(CommitRecord::KEY);
    if let Some(unknown) = main.0.iter().find(|snapshot| snapshot.sequence_number() > surviving && is_ours(snapshot)) {
        return Ok(History::Untraceable(format!(
            "holds snapshot {}, which its property {} does not account for; set it back to where Frazil left it",
            unknown.snapshot_id(),
            Progress::KEY
        )));
    }
    if commits == 0 {
        return Ok(History::Intact);
    }
    rewound.announce(Vec::new(), removals);
    Ok(History::RolledBack { rewound, commits })
}

pub(super) fn record_of(snapshot: &Snapshot) -> Result<Option<CommitRecord>, Error> {
    CommitRecord::read(&snapshot.summary().additional_properties)
}

/// The current snapshot and its ancestors, newest first, as far as they have not expired.
struct Main<'a>(Vec<&'a Snapshot>);

enum Held {
    /// Seen among the ancestors, or so far back that nothing speaks against it.
    Yes,
    No,
    /// The ancestors end in a snapshot that began from nothing. Replacing a table leaves that picture, and so does
    /// rewriting it and then expiring snapshots with a tool that clears the links to them.
    OnlyIfNotReplaced,
}

impl<'a> Main<'a> {
    fn of(metadata: &'a TableMetadata) -> Self {
        Self(ancestors(metadata, metadata.current_snapshot()).map(AsRef::as_ref).collect())
    }

    fn holds(&self, head: Head) -> Held {
        let Some(oldest) = self.0.last() else { return Held::No };
        let figure = |key: &str| oldest.summary().additional_properties.get(key);
        if self.0.iter().any(|snapshot| snapshot.snapshot_id() == head.snapshot) {
            Held::Yes
        } else if oldest.sequence_number() < head.sequence {
            Held::No
        } else if oldest.parent_snapshot_id().is_none() && figure("total-records") == figure("added-records") {
            Held::OnlyIfNotReplaced
        } else if oldest.sequence_number() == head.sequence + 1
            && oldest.parent_snapshot_id().is_some_and(|id| id != head.snapshot)
        {
            Held::No
        } else {
            Held::Yes
        }
    }
}
