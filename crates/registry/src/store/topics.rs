//! What has been asked of a broker: uploads in doubt, and topics' strategies.

use super::sql::{Row, Sql, cells};
use crate::audit::{Attempt, BROKER_ACTOR};
use crate::json::json_of;
use crate::time::now_millis;
use crate::topics::Pending;
use crate::{Action, Error, Subject, Version};

impl Sql {
    pub async fn begin_upload(&mut self, subject: &Subject, fingerprint: &str, pending: &Pending) -> Result<(), Error> {
        self.end_upload(subject, fingerprint).await?;
        let row = cells![subject, fingerprint, now_millis(), json_of(pending)];
        self.run("INSERT INTO uploads VALUES ($1, $2, $3, $4)", row).await
    }

    /// Keeps an author's version whose number the broker has given to another, in case that broker was the wrong one.
    pub async fn shelve(&mut self, version: &Version) -> Result<(), Error> {
        let Version { subject, summary, schema, on_broker, .. } = version;
        let Some(stored) = on_broker.as_ref().filter(|_| summary.author != BROKER_ACTOR) else { return Ok(()) };
        let pending = Pending {
            content: schema.content.clone(),
            keys: self.keys(&schema.context, schema.id).await?,
            written: version.text().to_owned(),
            restored_from: summary.restored_from,
            attempt: Attempt { actor: summary.author.clone(), action: Action::Discover, subject: subject.to_string() },
            detail: "the broker has this upload again".to_owned(),
        };
        let row = cells![subject, stored.upload_key(), json_of(&pending)];
        self.run("INSERT INTO uploads VALUES ($1, $2, -1, $3) ON CONFLICT DO NOTHING", row).await
    }

    pub async fn upload(&mut self, subject: &Subject, fingerprint: &str) -> Result<Option<Pending>, Error> {
        let statement = "SELECT upload FROM uploads WHERE subject = $1 AND fingerprint = $2";
        self.first(statement, cells![subject, fingerprint], Row::json).await
    }

    pub async fn end_upload(&mut self, subject: &Subject, fingerprint: &str) -> Result<(), Error> {
        self.run("DELETE FROM uploads WHERE subject = $1 AND fingerprint = $2", cells![subject, fingerprint]).await
    }

    pub async fn forget_uploads_before(&mut self, subject: &Subject, millis: i64) -> Result<(), Error> {
        self.run("DELETE FROM uploads WHERE subject = $1 AND started BETWEEN 0 AND $2", cells![subject, millis]).await
    }

    /// The topics with an upload or a strategy in doubt.
    pub async fn topics_in_doubt(&mut self) -> Result<Vec<Subject>, Error> {
        let statement =
            "SELECT subject FROM uploads WHERE started >= 0 UNION SELECT subject FROM strategies WHERE strategy = ''";
        self.all(statement, &[], |row| row.text()?.parse()).await
    }

    /// None if the registry has never set one.
    pub async fn strategy(&mut self, subject: &Subject) -> Result<Option<String>, Error> {
        self.first("SELECT strategy FROM strategies WHERE subject = $1", cells![subject], Row::text).await
    }

    pub async fn save_strategy(&mut self, subject: &Subject, strategy: &str) -> Result<(), Error> {
        let statement = "INSERT INTO strategies VALUES ($1, $2) ON CONFLICT (subject) DO UPDATE SET strategy = $2";
        self.run(statement, cells![subject, strategy]).await
    }

    pub async fn doubt_all_strategies(&mut self) -> Result<(), Error> {
        self.run("UPDATE strategies SET strategy = ''", &[]).await
    }
}
