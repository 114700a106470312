//! Two schemas, field by field.

mod pairing;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};
use std::time::Instant;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use self::pairing::{Pair, pair_fields};
use crate::definition::compare;
use crate::reading::Reading;
use crate::{Definition, Direction, FieldNode, Mode, Rules};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Change {
    /// Empty for the schema as a whole.
    pub field: String,
    pub kind: ChangeKind,
    /// The field as it was, such as `int`.
    pub before: Option<String>,
    pub after: Option<String>,
    pub safety: Safety,
    /// Why it is risky or breaking.
    pub reason: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum ChangeKind {
    Added,
    Removed,
    Renamed,
    Changed,
    /// Only its doc.
    Documented,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Safety {
    Safe,
    /// It alters meaning, or breaks in a direction that the mode does not protect.
    Risky,
    /// The mode refuses it.
    Breaking,
}

/// In the order of the new schema's fields. Every problem and warning of either direction is in some change's reason.
pub fn diff(old: &Definition, new: &Definition, rules: Rules) -> Vec<Change> {
    let (old_fields, new_fields) = (old.fields(), new.fields());
    let pairs = pair_fields(&old_fields, &new_fields);
    let mut changes: Vec<_> = pairs.iter().map(|pair| change(*pair)).collect();
    // The new schema's paths come last, and so win.
    let old_paths = pairs.iter().enumerate().filter_map(|(index, pair)| Some((pair.old?.path.clone(), index)));
    let new_paths = pairs.iter().enumerate().filter_map(|(index, pair)| Some((pair.new?.path.clone(), index)));
    let mut places: HashMap<_, _> = old_paths.chain(new_paths).collect();

    let mut said = HashSet::new();
    for direction in [Direction::Backward, Direction::Forward] {
        let found = compare(old, new, Reading { direction, strict: rules.strict, examples_until: Instant::now() });
        let harm = if rules.mode.directions().contains(&direction) { Safety::Breaking } else { Safety::Risky };
        let problems = found.problems.into_iter().map(|finding| (finding, harm));
        for (finding, safety) in problems.chain(found.warnings.into_iter().map(|finding| (finding, Safety::Risky))) {
            let index = *places.entry(finding.field.clone()).or_insert(changes.len());
            changes.resize(changes.len().max(index + 1), None);
            let unchanged =
                || between(&finding.field, ChangeKind::Changed, pairs.get(index).copied().unwrap_or_default());
            let change = changes[index].get_or_insert_with(unchanged);
            change.safety = change.safety.max(safety);
            if change.kind == ChangeKind::Documented {
                change.kind = ChangeKind::Changed;
            }
            if said.insert((index, finding.reason.clone())) {
                let reason = change.reason.get_or_insert_default();
                reason.extend([if reason.is_empty() { "" } else { "; " }, &finding.reason]);
            }
        }
    }

    let mut changes: Vec<_> = changes.into_iter().flatten().collect();
    if changes.is_empty() && old.printed() != new.printed() {
        changes.push(between("", ChangeKind::Changed, Pair::default()));
    }
    for change in changes.iter_mut().filter(|_| rules.mode == Mode::AlwaysIncompatible) {
        change.safety = Safety::Breaking;
        change.reason.get_or_insert_with(|| "the mode takes no new version".to_owned());
    }
    changes
}

fn change(pair: Pair) -> Option<Change> {
    let kind = match (pair.old, pair.new) {
        (None, _) => ChangeKind::Added,
        (_, None) => ChangeKind::Removed,
        (Some(old), Some(new)) if old.name != new.name => ChangeKind::Renamed,
        (Some(old), Some(new)) if words(old, Some(new)) != words(new, Some(old)) => ChangeKind::Changed,
        (Some(old), Some(new)) if old.doc != new.doc => ChangeKind::Documented,
        _ => return None,
    };
    Some(between(&pair.new.or(pair.old)?.path, kind, pair))
}

fn between(field: &str, kind: ChangeKind, Pair { old, new }: Pair) -> Change {
    let (before, after) = (old.map(|old| words(old, new)), new.map(|new| words(new, old)));
    Change { field: field.to_owned(), kind, before, after, safety: Safety::Safe, reason: None }
}

/// The type and the default, and whatever else sets the field apart from its counterpart.
fn words(node: &FieldNode, other: Option<&FieldNode>) -> String {
    let other = other.unwrap_or(node);
    let mut words = if node.name == other.name { node.ty.clone() } else { format!("{}: {}", node.name, node.ty) };
    words.extend(node.default.iter().flat_map(|default| [" = ", default]));
    if let Some(number) = node.number.filter(|_| node.number != other.number) {
        words += &format!(", number {number}");
    }
    if node.optional != other.optional && node.ty == other.ty {
        words += if node.optional { ", optional" } else { ", required" };
    }
    if node.aliases != other.aliases && !node.aliases.is_empty() && node.name == other.name {
        words += &format!(", formerly {}", node.aliases.join(" or "));
    }
    words
}
