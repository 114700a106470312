//! A new version of a table in the protocol's terms, and whether a table has taken it. No I/O.

use std::collections::BTreeMap;

use iceberg::spec::{MAIN_BRANCH, Snapshot, TableMetadata, TableMetadataBuildResult};
use iceberg::{TableRequirement, TableUpdate};
use serde::Serialize;

use crate::Error;
use crate::metadata::references;

#[derive(Debug, Serialize)]
pub(super) struct Change {
    requirements: Vec<TableRequirement>,
    updates: Vec<TableUpdate>,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Fate {
    Landed,
    /// It has not landed, and a copy that is still on its way cannot.
    Refused,
    Open,
}

impl Change {
    pub fn new(base: &TableMetadata, next: &TableMetadataBuildResult) -> Result<Self, Error> {
        let mut refs: BTreeMap<_, _> =
            references(base)?.into_iter().map(|(name, at)| (name, Some(at.snapshot_id))).collect();
        refs.entry(MAIN_BRANCH.to_owned()).or_insert(base.current_snapshot_id());
        for update in &next.changes {
            if let TableUpdate::SetSnapshotRef { ref_name, .. } = update {
                refs.entry(ref_name.clone()).or_default();
            }
        }
        let mut requirements = vec![
            TableRequirement::UuidMatch { uuid: base.uuid() },
            TableRequirement::CurrentSchemaIdMatch { current_schema_id: base.current_schema_id() },
            TableRequirement::LastAssignedFieldIdMatch { last_assigned_field_id: base.last_column_id() },
            TableRequirement::DefaultSpecIdMatch { default_spec_id: base.default_partition_spec_id() },
            TableRequirement::LastAssignedPartitionIdMatch { last_assigned_partition_id: base.last_partition_id() },
            TableRequirement::DefaultSortOrderIdMatch { default_sort_order_id: base.default_sort_order_id() },
        ];
        requirements.extend(
            refs.into_iter().map(|(r#ref, snapshot_id)| TableRequirement::RefSnapshotIdMatch { r#ref, snapshot_id }),
        );
        let updates = next.changes.iter().flat_map(|update| for_server(update, base, &next.metadata)).collect();
        Ok(Self { requirements, updates })
    }

    pub fn removes_snapshots(&self) -> bool {
        self.updates.iter().any(|update| matches!(update, TableUpdate::RemoveSnapshots { .. }))
    }

    /// Something between us and the catalog may have sent the request twice, so a refusal can be of the second copy.
    pub fn fate(&self, now: &TableMetadata) -> Fate {
        let can_land = self.requirements.iter().all(|requirement| requirement.check(Some(now)).is_ok());
        let is_same_table = !self
            .requirements
            .iter()
            .any(|requirement| matches!(requirement, TableRequirement::UuidMatch { uuid } if *uuid != now.uuid()));
        match self.snapshot().filter(|_| is_same_table) {
            Some(ours) if now.snapshot_by_id(ours.snapshot_id()).is_some() => Fate::Landed,
            // Each number is given out once.
            Some(ours) if now.snapshots().any(|other| other.sequence_number() == ours.sequence_number()) => {
                Fate::Refused
            }
            // Whoever took the number has expired since, and may have been us.
            Some(ours) if now.last_sequence_number() >= ours.sequence_number() => Fate::Open,
            _ if can_land => Fate::Open,
            _ => Fate::Refused,
        }
    }

    fn snapshot(&self) -> Option<&Snapshot> {
        self.updates.iter().find_map(|update| match update {
            TableUpdate::AddSnapshot { snapshot } => Some(snapshot),
            _ => None,
        })
    }
}

/// Java's builder, which most servers run, reads some of the library's updates in another way.
fn for_server(update: &TableUpdate, base: &TableMetadata, next: &TableMetadata) -> Vec<TableUpdate> {
    let (schema_id, spec_id) = (next.current_schema_id(), next.default_partition_spec_id());
    vec![match update {
        // One that the table had before does not count as the last added.
        TableUpdate::SetCurrentSchema { .. } if base.schema_by_id(schema_id).is_some() => {
            TableUpdate::SetCurrentSchema { schema_id }
        }
        TableUpdate::SetDefaultSpec { .. } if base.partition_spec_by_id(spec_id).is_some() => {
            TableUpdate::SetDefaultSpec { spec_id }
        }
        // Fields without ids would be numbered from the start again.
        TableUpdate::AddSpec { spec } => match spec.spec_id().and_then(|id| next.partition_spec_by_id(id)) {
            Some(bound) => TableUpdate::AddSpec { spec: (**bound).clone().into_unbound() },
            None => update.clone(),
        },
        // Older servers take only one at a time.
        TableUpdate::RemoveSnapshots { snapshot_ids } => {
            return snapshot_ids.iter().map(|id| TableUpdate::RemoveSnapshots { snapshot_ids: vec![*id] }).collect();
        }
        _ => update.clone(),
    }]
}
