//! Who did what, when, and how it ended.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{Actor, Error, Registry};

/// Stands for whoever went to the broker directly.
pub(crate) const BROKER_ACTOR: &str = "pulsar";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct AuditEntry {
    pub id: i64,
    #[schema(value_type = String, format = DateTime)]
    pub time: DateTime<Utc>,
    pub actor: String,
    pub action: Action,
    /// Or the scope of a default. Empty for a change of accounts.
    pub subject: String,
    pub version: Option<i64>,
    pub outcome: Verdict,
    pub detail: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    /// A new version, through any API.
    Upload,
    Restore,
    Import,
    /// What was done on the broker directly.
    Discover,
    Retire,
    Delete,
    Recover,
    /// A permanent delete.
    Purge,
    Policy,
    Mode,
    Account,
    Export,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Accepted,
    Refused,
    /// Through no fault of the actor's.
    Failed,
}

#[derive(Debug, Clone, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct AuditQuery {
    pub subject: Option<String>,
    pub outcome: Option<Verdict>,
    /// Only entries with a lower id, for the next page.
    pub before: Option<i64>,
    /// Default 100, at most 1000.
    pub limit: Option<i64>,
}

/// Something that is being tried. If it is accepted, its entry is written in the transaction that makes it so.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Attempt {
    pub actor: String,
    pub action: Action,
    pub subject: String,
}

impl Attempt {
    pub fn new(actor: &Actor, action: Action, subject: impl ToString) -> Self {
        Self { actor: actor.name.clone(), action, subject: subject.to_string() }
    }
}

impl Registry {
    /// Newest first.
    pub async fn audit(&self, query: &AuditQuery) -> Result<Vec<AuditEntry>, Error> {
        self.store.read().audit_entries(query).await
    }

    /// For an attempt that was turned away before it got here.
    pub async fn record_refusal(&self, actor: &Actor, action: Action, subject: &str, why: &str) {
        self.record_end(&Attempt::new(actor, action, subject), Verdict::Refused, why).await;
    }

    /// Records the attempt if it ends in an error.
    pub(crate) async fn audited<T>(&self, attempt: &Attempt, outcome: Result<T, Error>) -> Result<T, Error> {
        if let Err(error) = &outcome {
            let verdict = if error.kind.is_ours() { Verdict::Failed } else { Verdict::Refused };
            self.record_end(attempt, verdict, &error.to_string()).await;
        }
        outcome
    }

    /// The caller is better served by the first error than by one from here.
    pub(crate) async fn record_end(&self, attempt: &Attempt, verdict: Verdict, detail: &str) {
        let write = async {
            let mut sql = self.store.write().await?;
            sql.append_audit(attempt, None, verdict, detail).await?;
            sql.commit().await
        };
        if let Err(error) = write.await {
            tracing::warn!("an attempt by {} on {} is not in the audit log: {error}", attempt.actor, attempt.subject);
        }
    }
}
