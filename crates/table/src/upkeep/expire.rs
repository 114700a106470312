//! Expires snapshots, and deletes the files that only they had.

use std::collections::HashSet;
use std::time::{SystemTime, UNIX_EPOCH};

use iceberg::spec::{SnapshotRef, TableMetadata};

use super::manifests::{self, Unclaimed, statistics_files};
use super::names::{file_name, is_inside, sweep_of};
use super::policy::Policy;
use super::retention::{Expiry, expiry, heirs};
use super::{MAX_ATTEMPTS, Subject};
use crate::catalog::Swap;
use crate::metadata::ancestors;
use crate::{Error, Table};

impl Subject<'_> {
    pub(super) async fn expire(&mut self) -> Result<(), Error> {
        for _ in 0..MAX_ATTEMPTS {
            let turn = self.upkeep.turn.lock().await;
            self.refresh().await?;
            let before = self.table.version.metadata.clone();
            let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as i64;
            let Expiry { mut snapshots, references } = expiry(&before, &self.policy, now)?;
            let replayed = self.main.as_ref().map_or(Ok(Vec::new()), Table::replayed_snapshots)?;
            snapshots.retain(|snapshot| !replayed.contains(&snapshot.snapshot_id()));
            if !self.policy.may_delete || (snapshots.is_empty() && references.is_empty()) {
                return Ok(());
            }
            let ids: Vec<_> = snapshots.iter().map(|snapshot| snapshot.snapshot_id()).collect();
            let mut next = TableMetadata::clone(&before).into_builder(Some(self.table.version.location.clone()));
            next = references.iter().fold(next, |next, name| next.remove_ref(name));
            next = ids.iter().fold(next, |next, id| next.remove_statistics(*id).remove_partition_statistics(*id));
            let next = next.remove_snapshots(&ids).build()?;
            let after = if self.upkeep.is_dry_run {
                next.metadata.into()
            } else {
                match self.table.catalog.swap(self.table.name(), Some(&self.table.version), next).await? {
                    Swap::Landed(version) => self.table.adopt(version)?,
                    Swap::Refused => continue,
                    Swap::Unknown(error) => return Err(error),
                }
                delete_old_metadata(&self.table, &before).await;
                self.table.version.metadata.clone()
            };
            drop(turn);
            self.report.expired_snapshots += snapshots.len();
            let garbage = self.garbage(&snapshots, &before, &after).await?;
            self.report.expired_files += self.delete(&garbage).await;
            return Ok(());
        }
        Err(self.too_busy())
    }

    async fn garbage(
        &self,
        expired: &[SnapshotRef],
        before: &TableMetadata,
        after: &TableMetadata,
    ) -> Result<Vec<String>, Error> {
        let on_main: HashSet<_> = ancestors(before, before.current_snapshot()).map(|old| old.snapshot_id()).collect();
        let kept = manifests::of_snapshots(&self.table, heirs(after, expired)).await?;
        let mut seen: HashSet<_> = kept.iter().map(|manifest| manifest.manifest_path.clone()).collect();
        let mut unclaimed = Unclaimed::default();
        for snapshot in expired {
            let Some(list) = gone_is_none(self.table.manifests_of(snapshot).await)? else { continue };
            for manifest in list.into_iter().filter(|manifest| seen.insert(manifest.manifest_path.clone())) {
                let contents = gone_is_none(manifests::read(&self.table, &manifest).await)?;
                // The writer of a commit that was rolled back may still be trying it, so only a sweep may take its files.
                let may_go =
                    |path: &&str| on_main.contains(&snapshot.snapshot_id()) || sweep_of(path, self.owner()).is_none();
                let entries = contents.iter().flat_map(|contents| &contents.entries);
                unclaimed.extend(entries.map(|entry| entry.file.file_path()).filter(may_go));
                unclaimed.extend([manifest.manifest_path.as_str()]);
            }
            unclaimed.extend([snapshot.manifest_list()]);
        }
        unclaimed.extend(statistics_files(before));
        unclaimed.claim_for(&self.table, after, &kept).await?;
        // What lies elsewhere was only lent to the table.
        let folders = [after.location().to_owned(), after.metadata_location()?];
        let is_the_tables =
            |path: &String| sweep_of(path, self.owner()).is_some() || folders.iter().any(|ours| is_inside(path, ours));
        Ok(unclaimed.into_paths().into_iter().filter(is_the_tables).collect())
    }
}

/// What cannot be read of an expired snapshot only means that less is deleted.
fn gone_is_none<T>(outcome: Result<T, Error>) -> Result<Option<T>, Error> {
    if matches!(outcome, Err(Error::Failed(_))) { Ok(None) } else { outcome.map(Some) }
}

/// After a change has landed: deletes the metadata files that it pushed out of the table's log.
pub(crate) async fn delete_old_metadata(table: &Table, before: &TableMetadata) {
    let policy = Policy::read(&[table.metadata().properties()]);
    if !policy.is_ok_and(|policy| policy.is_enabled && policy.may_delete && policy.deletes_old_metadata) {
        return;
    }
    let log = table.metadata().metadata_log().iter().map(|entry| entry.metadata_file.as_str());
    let kept: HashSet<_> = log.chain([table.metadata_location()]).map(file_name).collect();
    for old in before.metadata_log().iter().filter(|old| !kept.contains(file_name(&old.metadata_file))) {
        let _ = table.catalog.files().delete(&old.metadata_file).await;
    }
}
