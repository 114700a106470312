//! Which snapshots and references have had their time. No I/O.

use std::collections::HashSet;

use iceberg::spec::{MAIN_BRANCH, SnapshotRef, SnapshotRetention, TableMetadata};

use super::names::is_own_metadata;
use super::policy::Policy;
use crate::Error;
use crate::metadata::ancestors;

pub(super) struct Expiry {
    /// Oldest first.
    pub snapshots: Vec<SnapshotRef>,
    pub references: Vec<String>,
}

/// Iceberg's rules, and a limit on the length of the main branch.
pub(super) fn expiry(metadata: &TableMetadata, policy: &Policy, now_millis: i64) -> Result<Expiry, Error> {
    let is_within = |snapshot: &SnapshotRef, own: Option<i64>, default: u64| {
        let age = now_millis.saturating_sub(snapshot.timestamp_ms()).max(0);
        own.map_or(age.unsigned_abs() < default, |limit| age < limit)
    };
    let (mut kept, mut on_a_branch) = (HashSet::new(), HashSet::new());
    let mut references = Vec::new();
    for (name, reference) in crate::metadata::references(metadata)? {
        let Some(tip) = metadata.snapshot_by_id(reference.snapshot_id) else { continue };
        let (SnapshotRetention::Tag { max_ref_age_ms } | SnapshotRetention::Branch { max_ref_age_ms, .. }) =
            reference.retention;
        if name != MAIN_BRANCH && !is_within(tip, max_ref_age_ms, policy.max_reference_age) {
            references.push(name);
            continue;
        }
        kept.insert(tip.snapshot_id());
        let SnapshotRetention::Branch { min_snapshots_to_keep, max_snapshot_age_ms, .. } = reference.retention else {
            continue;
        };
        let least = min_snapshots_to_keep.map_or(policy.min_snapshots, |count| count.max(1) as usize);
        let is_limited = name == MAIN_BRANCH && max_snapshot_age_ms.is_none();
        let most = if is_limited { policy.max_snapshots } else { usize::MAX };
        on_a_branch.extend(ancestors(metadata, Some(tip)).map(|snapshot| snapshot.snapshot_id()));
        let recent = ancestors(metadata, Some(tip)).enumerate().take_while(|(depth, snapshot)| {
            *depth < least || (*depth < most && is_within(snapshot, max_snapshot_age_ms, policy.max_snapshot_age))
        });
        kept.extend(recent.map(|(_, snapshot)| snapshot.snapshot_id()));
    }
    kept.extend(metadata.current_snapshot_id());
    // One that is on no branch may be staged, and waiting to be published.
    let has_expired = |snapshot: &&SnapshotRef| {
        let id = snapshot.snapshot_id();
        !kept.contains(&id) && (on_a_branch.contains(&id) || !is_within(snapshot, None, policy.max_snapshot_age))
    };
    let mut snapshots: Vec<_> = metadata.snapshots().filter(has_expired).cloned().collect();
    snapshots.sort_by_key(|snapshot| snapshot.sequence_number());
    Ok(Expiry { snapshots, references })
}

/// The snapshots that between them have every file which the table still has of the expired ones. A later snapshot of
/// Frazil's has only its parent's files and new ones, so it need not be read if the parent is.
pub(super) fn heirs<'a>(metadata: &'a TableMetadata, expired: &[SnapshotRef]) -> Vec<&'a SnapshotRef> {
    let newest = expired.iter().map(|snapshot| snapshot.sequence_number()).max();
    let adds_only_new_files = |snapshot: &SnapshotRef| {
        Some(snapshot.sequence_number()) > newest
            && is_own_metadata(snapshot.manifest_list(), metadata.uuid())
            && snapshot.parent_snapshot_id().is_some_and(|parent| metadata.snapshot_by_id(parent).is_some())
    };
    metadata.snapshots().filter(|snapshot| !adds_only_new_files(snapshot)).collect()
}
