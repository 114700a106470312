//! Changing a contract, alike for topics and subjects: uploads, restores and policy.

mod imports;
mod keywords;
mod policy;
mod upload;

use std::collections::BTreeMap;

use frazil_compat::{Change, Format, Import, Report};
pub use policy::PolicyChange;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::json::null_as_empty;
use crate::store::Sql;
use crate::{Error, ErrorKind, Reference, Scope};

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Upload {
    /// Its extension gives the format.
    pub file_name: Option<String>,
    /// For a text that has no file name.
    pub format: Option<Format>,
    pub text: String,
    /// The files that it uses. For a Confluent subject, each becomes a subject of its name.
    #[serde(default, deserialize_with = "null_as_empty")]
    pub imports: Vec<Import>,
    /// The versions of other subjects that it uses.
    #[serde(default, deserialize_with = "null_as_empty")]
    pub references: Vec<Reference>,
    /// Without them, the latest version's stay.
    pub properties: Option<BTreeMap<String, String>>,
    /// Which message of a .proto file a topic holds. Default: as before, or the first that no other uses.
    pub message: Option<String>,
    /// Refuses the upload if the subject has changed since it had this revision.
    pub revision: Option<i64>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Outcome {
    pub status: Status,
    pub subject: String,
    /// The version that was made, or that has this schema already.
    pub version: Option<i64>,
    pub id: Option<i64>,
    #[serde(flatten)]
    pub report: Report,
    /// Against the latest version before it.
    pub changes: Vec<Change>,
    /// What else the author should know.
    pub notes: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Created,
    /// It is the latest version already.
    Unchanged,
    /// A dry run passed.
    Acceptable,
    Refused,
}

async fn check_revision(sql: &mut Sql, scope: &Scope, seen: Option<i64>) -> Result<(), Error> {
    match seen {
        Some(seen) if seen != sql.revision(scope).await? => Err(ErrorKind::Outdated.because(format_args!(
            "Someone has changed '{scope}' since you opened it. Look at it again, and then repeat this."
        ))),
        _ => Ok(()),
    }
}
