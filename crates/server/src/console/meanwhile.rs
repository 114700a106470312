//! Who has changed what since a form was opened.

use askama::Template;
use askama::filters::HtmlSafe;
use frazil_registry::{AuditEntry, AuditQuery, Error, Scope, Verdict};

use super::frame::Visit;
use super::{links, words};

const CHANGES_SHOWN: i64 = 10;

#[derive(Debug, Default, Template)]
#[template(path = "parts/meanwhile.html")]
pub(super) struct Meanwhile {
    /// The newest first.
    entries: Vec<AuditEntry>,
}

impl HtmlSafe for Meanwhile {}

impl Meanwhile {
    /// A revision is the id of an accepted entry of the audit log.
    pub async fn between(visit: &Visit, scope: &Scope, seen: i64, now: i64) -> Result<Self, Error> {
        let query = AuditQuery {
            subject: Some(scope.to_string()),
            outcome: Some(Verdict::Accepted),
            before: Some(now + 1),
            limit: Some(CHANGES_SHOWN),
        };
        let mut entries = if seen < now { visit.app.registry.audit(&query).await? } else { Vec::new() };
        entries.retain(|entry| entry.id > seen);
        Ok(Self { entries })
    }
}
