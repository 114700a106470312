//! Subjects' versions.

use std::collections::BTreeMap;

use super::Store;
use super::schemas::{Keys, SCHEMA, read_schema};
use super::sql::{Cell, Row, Sql, cells};
use crate::audit::Attempt;
use crate::json::json_of;
use crate::time::time_of;
use crate::topics::BrokerSchema;
use crate::version::History;
use crate::{Action, Content, Error, ErrorKind, State, Subject, Verdict, Version, VersionSummary};

#[derive(Debug, Clone)]
pub(crate) struct NewVersion {
    pub subject: Subject,
    pub number: i64,
    pub content: Content,
    pub keys: Keys,
    /// The id and GUID that another registry gave it.
    pub imported: Option<(i64, Option<String>)>,
    pub written: String,
    pub created: i64,
    pub restored_from: Option<i64>,
    pub on_broker: Option<BrokerSchema>,
}

pub(super) const SUMMARY: &str =
    "v.version, v.id, v.state, v.format, v.pulsar_type, v.created, v.author, v.restored_from";

pub(super) fn read_summary(row: &mut Row) -> Result<VersionSummary, Error> {
    Ok(VersionSummary {
        version: row.int()?,
        id: row.int()?,
        state: row.word()?,
        format: row.word()?,
        pulsar_type: row.word()?,
        created: time_of(row.int()?),
        author: row.text()?,
        restored_from: row.optional_int()?,
    })
}

fn read_use(row: &mut Row) -> Result<(Subject, VersionSummary), Error> {
    Ok((row.text()?.parse()?, read_summary(row)?))
}

impl Store {
    /// All or none. Gives the last one's id.
    pub async fn add_versions(&self, all: &[NewVersion], attempt: &Attempt, detail: &str) -> Result<i64, Error> {
        let (mut sql, mut id) = (self.write().await?, 0);
        for new in all {
            id = sql.add_version(new, attempt, detail).await?;
            sql.settle(&new.subject, attempt).await?;
        }
        sql.commit().await.map(|()| id)
    }
}

impl Sql {
    pub async fn history(&mut self, subject: &Subject) -> Result<History, Error> {
        let statement = format!("SELECT {SUMMARY} FROM versions v WHERE subject = $1 ORDER BY version");
        self.all(&statement, cells![subject], read_summary).await.map(History)
    }

    async fn versions_where(&mut self, condition: &str, cells: &[Cell]) -> Result<Vec<Version>, Error> {
        let statement = format!(
            "SELECT v.subject, {SUMMARY}, {SCHEMA}, v.written, v.on_broker
             FROM versions v JOIN schemas s ON s.context = v.context AND s.id = v.id WHERE {condition}"
        );
        let read = |row: &mut Row| {
            let (subject, summary) = read_use(row)?;
            Ok(Version { subject, summary, schema: read_schema(row)?, written: row.text()?, on_broker: row.json()? })
        };
        self.all(&statement, cells, read).await
    }

    pub async fn version(&mut self, subject: &Subject, number: i64) -> Result<Option<Version>, Error> {
        Ok(self.versions_where("v.subject = $1 AND v.version = $2", cells![subject, number]).await?.pop())
    }

    pub async fn latest(&mut self, subject: &Subject) -> Result<Option<Version>, Error> {
        let condition = "v.subject = $1 AND v.state = 'live' ORDER BY v.version DESC LIMIT 1";
        Ok(self.versions_where(condition, cells![subject]).await?.pop())
    }

    /// Those with this text and these references, newest first.
    pub async fn versions_like(
        &mut self,
        subject: &Subject,
        keys: &Keys,
        normalize: bool,
    ) -> Result<Vec<Version>, Error> {
        let condition =
            "v.subject = $1 AND ($2 IN (s.printed, s.inlined) OR s.normalized = $3) ORDER BY v.version DESC";
        let normalized = if normalize { &keys.normalized } else { "none" };
        self.versions_where(condition, cells![subject, &keys.printed, normalized]).await
    }

    /// The versions that have an id, in any context.
    pub async fn uses_of(&mut self, id: i64) -> Result<Vec<(Subject, VersionSummary)>, Error> {
        let statement = format!("SELECT v.subject, {SUMMARY} FROM versions v WHERE id = $1 ORDER BY subject, version");
        self.all(&statement, cells![id], read_use).await
    }

    /// The versions that refer to this one.
    pub async fn referrers(&mut self, subject: &Subject, number: i64) -> Result<Vec<(Subject, VersionSummary)>, Error> {
        let statement = format!(
            "SELECT v.subject, {SUMMARY} FROM schema_references r JOIN versions v ON v.context = r.context AND v.id = r.id
             WHERE r.subject = $1 AND r.version = $2 ORDER BY v.subject, v.version"
        );
        self.all(&statement, cells![subject, number], read_use).await
    }

    /// Of a topic's versions that the broker had when it was last asked.
    pub async fn broker_fingerprints(&mut self, subject: &Subject) -> Result<BTreeMap<i64, String>, Error> {
        let statement = "SELECT version, broker_fingerprint FROM versions WHERE subject = $1 AND state <> 'deleted'";
        Ok(self.all(statement, cells![subject], |row| Ok((row.int()?, row.text()?))).await?.into_iter().collect())
    }

    /// Gives its id. The subject is to be [settled](Self::settle) before the commit.
    pub async fn add_version(&mut self, new: &NewVersion, attempt: &Attempt, detail: &str) -> Result<i64, Error> {
        let NewVersion { subject, number, content, on_broker, .. } = new;
        let outdated =
            |what| ErrorKind::Outdated.because(format_args!("{what} while '{subject}' was checked: try again."));
        if self.version(subject, *number).await?.is_some() {
            return Err(outdated(format!("Version {number} was taken")));
        }
        for reference in &content.references {
            let target = self.version(&subject.beside(&reference.subject)?, reference.version).await?;
            if target.is_none_or(|target| target.summary.state == State::Deleted && new.imported.is_none()) {
                return Err(outdated(format!("Version {} of '{}' was deleted", reference.version, reference.subject)));
            }
        }
        let id = self.keep_schema(subject, (content, &new.keys), new.imported.as_ref()).await?;
        let row = cells![
            subject,
            *number,
            subject.context(),
            id,
            Cell::word(State::Live),
            Cell::word(content.format),
            on_broker.as_ref().map_or("", |stored| &stored.kind),
            new.created,
            &attempt.actor,
            new.restored_from.unwrap_or(-1),
            on_broker.as_ref().map(BrokerSchema::fingerprint).unwrap_or_default(),
            if new.written == content.text { "" } else { &new.written },
            json_of(on_broker),
        ];
        self.run("INSERT INTO versions VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)", row).await?;
        let attempt = Attempt { subject: subject.to_string(), ..attempt.clone() };
        self.append_audit(&attempt, Some(*number), Verdict::Accepted, detail).await?;
        Ok(id)
    }

    pub async fn set_state(&mut self, subject: &Subject, number: i64, state: State) -> Result<(), Error> {
        let statement = "UPDATE versions SET state = $3 WHERE subject = $1 AND version = $2";
        self.run(statement, cells![subject, number, Cell::word(state)]).await
    }

    pub async fn purge_version(&mut self, subject: &Subject, version: &VersionSummary) -> Result<(), Error> {
        self.run("DELETE FROM versions WHERE subject = $1 AND version = $2", cells![subject, version.version]).await?;
        self.drop_schema_if_unused(subject.context(), version.id).await
    }

    /// After any change to a subject's versions or policy: retires those past the maximum, and updates the lists.
    pub async fn settle(&mut self, subject: &Subject, attempt: &Attempt) -> Result<(), Error> {
        let most = self.effective(&subject.into()).await?.policy(&subject.into()).max_versions;
        let mut history = self.history(subject).await?;
        let live = history.0.iter_mut().rev().filter(|version| version.state == State::Live);
        let surplus: Vec<_> = live.skip(most as usize).collect();
        let retiring = Attempt { action: Action::Retire, subject: subject.to_string(), ..attempt.clone() };
        for version in surplus.into_iter().rev() {
            version.state = State::Retired;
            self.set_state(subject, version.version, State::Retired).await?;
            let detail = format!("past the maximum of {most}");
            self.append_audit(&retiring, Some(version.version), Verdict::Accepted, &detail).await?;
        }
        // When the newest are deleted, a subject must not be left with nothing to check a new version against.
        if let Some(last) = history.0.iter_mut().rev().find(|version| version.state != State::Deleted)
            && last.state == State::Retired
        {
            last.state = State::Live;
            self.set_state(subject, last.version, State::Live).await?;
        }
        self.summarize(subject, &history).await
    }
}
