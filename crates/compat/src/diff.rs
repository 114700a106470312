//! Two schemas, field by field.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Definition, Rules};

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

pub fn diff(_old: &Definition, _new: &Definition, _rules: Rules) -> Vec<Change> {
    unimplemented!()
}
