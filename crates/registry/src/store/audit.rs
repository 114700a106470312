//! The audit log. The database itself refuses to change or delete an entry.

use super::sql::{Cell, Row, Sql, cells};
use crate::audit::Attempt;
use crate::time::{now_millis, time_of};
use crate::{AuditEntry, AuditQuery, Error, Scope, Verdict};

const MAX_DETAIL_LETTERS: usize = 2000;

impl Sql {
    pub async fn append_audit(
        &mut self,
        attempt: &Attempt,
        version: Option<i64>,
        verdict: Verdict,
        detail: &str,
    ) -> Result<(), Error> {
        let row = cells![
            now_millis(),
            &attempt.actor,
            Cell::word(attempt.action),
            &attempt.subject,
            version.unwrap_or(-1),
            Cell::word(verdict),
            detail.chars().take(MAX_DETAIL_LETTERS).collect::<String>(),
        ];
        let statement =
            "INSERT INTO audit VALUES ((SELECT COALESCE(MAX(id), 0) + 1 FROM audit), $1, $2, $3, $4, $5, $6, $7)";
        self.run(statement, row).await
    }

    pub async fn audit_entries(&mut self, query: &AuditQuery) -> Result<Vec<AuditEntry>, Error> {
        let mut cells = cells![query.before.unwrap_or(i64::MAX), query.limit.unwrap_or(100).clamp(0, 1000)].to_vec();
        let mut condition = "id < $1".to_owned();
        // The unary plus keeps SQLite to the subject's index, which is the narrower one.
        let outcome = if query.subject.is_some() && !self.is_postgres() { "+outcome" } else { "outcome" };
        for (column, value) in
            [("subject", query.subject.as_ref().map(Cell::from)), (outcome, query.outcome.map(Cell::word))]
        {
            if let Some(value) = value {
                cells.push(value);
                condition += &format!(" AND {column} = ${}", cells.len());
            }
        }
        let read = |row: &mut Row| {
            Ok(AuditEntry {
                id: row.int()?,
                time: time_of(row.int()?),
                actor: row.text()?,
                action: row.word()?,
                subject: row.text()?,
                version: row.optional_int()?,
                outcome: row.word()?,
                detail: row.text()?,
            })
        };
        self.all(&format!("SELECT * FROM audit WHERE {condition} ORDER BY id DESC LIMIT $2"), &cells, read).await
    }

    /// The id of the last accepted change, which rises with every other.
    pub async fn revision(&mut self, scope: &Scope) -> Result<i64, Error> {
        let (subject, outcome) = (Some(scope.to_string()), Some(Verdict::Accepted));
        let last = self.audit_entries(&AuditQuery { subject, outcome, before: None, limit: Some(1) }).await?;
        Ok(last.first().map_or(0, |entry| entry.id))
    }
}
