//! Bringing a topic's history into agreement with its broker.

use std::time::Duration;

use frazil_compat::Scrutiny;
use frazil_pulsar::raw::TopicName;
use futures::{StreamExt, stream};
use tokio::time::timeout;

use super::broker::{CALLS_AT_ONCE, Numbered};
use super::{Broker, Pending};
use crate::audit::{Attempt, BROKER_ACTOR};
use crate::candidate::{Candidate, Draft};
use crate::store::NewVersion;
use crate::{Action, Error, ErrorKind, Registry, State, Subject, Verdict};

/// How long someone who only reads waits for the broker.
const READ_PATIENCE: Duration = Duration::from_secs(5);

pub(super) fn discovery(subject: &Subject) -> Attempt {
    Attempt { actor: BROKER_ACTOR.to_owned(), action: Action::Discover, subject: subject.to_string() }
}

fn no_topic(subject: &Subject) -> Error {
    ErrorKind::NoSubject
        .because(format_args!("Subject '{subject}' not found: the broker has no such topic that is eligible."))
}

impl Registry {
    pub fn broker(&self) -> Result<&Broker, Error> {
        let none =
            || ErrorKind::NotPermitted.because("This registry has no Pulsar broker. Start it with --pulsar-admin URL.");
        self.broker.as_ref().ok_or_else(none)
    }

    pub(super) fn broker_of(&self, subject: &Subject) -> Result<(&Broker, TopicName), Error> {
        let broker = self.broker()?;
        Ok((broker, subject.topic().filter(|topic| broker.is_eligible(topic)).ok_or_else(|| no_topic(subject))?))
    }

    /// Before a change, by someone who holds the topic.
    pub(crate) async fn open_topic(&self, subject: &Subject) -> Result<(), Error> {
        let (broker, topic) = self.broker_of(subject)?;
        if !broker.has(&topic).await? {
            return Err(no_topic(subject));
        }
        self.adopt_strategy(subject).await?;
        self.follow_topic(subject).await
    }

    /// Before a read. Gives what is wrong with the broker, if the history may be behind it.
    pub(crate) async fn catch_up(&self, subject: &Subject) -> Option<String> {
        if !subject.is_topic() {
            return None;
        }
        let follow = async {
            if self.is_current(subject).await? {
                return self.notice_drift(subject).await;
            }
            let _held = self.store.hold([subject.to_string()]).await?;
            self.follow_topic(subject).await
        };
        within_patience(follow).await.err().map(|error| error.to_string())
    }

    /// As [`Self::catch_up`], but it is an error if neither the broker nor the history knows the topic.
    pub(crate) async fn catch_up_with_topic(&self, subject: &Subject) -> Result<Option<String>, Error> {
        let problem = self.catch_up(subject).await;
        if !subject.is_topic() || self.store.read().subject_row(subject).await?.is_some() {
            return Ok(problem);
        }
        let (broker, topic) = self.broker_of(subject)?;
        if problem.is_some() {
            return Ok(problem);
        }
        let look = async {
            if !broker.has(&topic).await? {
                return Err(no_topic(subject));
            }
            let _held = self.store.hold([subject.to_string()]).await?;
            self.adopt_strategy(subject).await
        };
        match within_patience(look).await {
            Err(error) if error.kind == ErrorKind::Unavailable => Ok(Some(error.to_string())),
            other => other.map(|()| None),
        }
    }

    /// For a list. Those that take too long are left to the next time.
    pub(crate) async fn catch_up_with_all(&self, topics: &[Subject]) {
        let each =
            stream::iter(topics).for_each_concurrent(CALLS_AT_ONCE, |topic| async { drop(self.catch_up(topic).await) });
        let _ = timeout(READ_PATIENCE / 2, each).await;
    }

    pub(crate) async fn eligible_topics(&self) -> Result<Vec<Subject>, Error> {
        within_patience(self.broker()?.topics()).await.map(Vec::from_iter)
    }

    /// Someone who pushes to `orders` may well mean the topic.
    pub(crate) async fn note_on_namesake(&self, subject: &Subject) -> Option<String> {
        let topic = subject.to_string().parse::<TopicName>().ok().filter(|_| !subject.is_topic())?;
        let exists = timeout(Duration::from_secs(1), self.broker.as_ref()?.has(&topic)).await.ok()?.ok()?;
        exists.then(|| format!("'{subject}' is a Confluent subject. For the Pulsar topic, write {topic}"))
    }

    async fn is_current(&self, subject: &Subject) -> Result<bool, Error> {
        let (broker, topic) = self.broker_of(subject)?;
        let theirs = broker.latest(&topic).await?.map(|latest| (latest.version, latest.schema.fingerprint()));
        Ok(self.store.read().broker_fingerprints(subject).await?.pop_last() == theirs)
    }

    /// Records what the broker has and the history lacks, and marks what the broker no longer has.
    pub(super) async fn follow_topic(&self, subject: &Subject) -> Result<(), Error> {
        if self.is_current(subject).await? {
            return Ok(());
        }
        let (broker, topic) = self.broker_of(subject)?;
        self.adopt_strategy(subject).await?;
        let (theirs, mut ours) = (broker.schemas(&topic).await?, self.store.read().broker_fingerprints(subject).await?);
        let (mut found, mut returned) = (Vec::new(), Vec::new());
        for numbered in theirs {
            if ours.get(&numbered.version) == Some(&numbered.schema.fingerprint()) {
                ours.remove(&numbered.version);
                continue;
            }
            let known = self.store.read().version(subject, numbered.version).await?;
            if known.is_some_and(|known| known.on_broker.as_ref() == Some(&numbered.schema)) {
                returned.push(numbered.version);
            } else {
                found.push(self.explain(subject, numbered).await?);
            }
        }
        let mut sql = self.store.write().await?;
        for gone in ours.into_keys() {
            sql.set_state(subject, gone, State::Deleted).await?;
            sql.append_audit(
                &discovery(subject),
                Some(gone),
                Verdict::Accepted,
                "the broker no longer has this version",
            )
            .await?;
        }
        for back in returned {
            sql.set_state(subject, back, State::Live).await?;
            sql.append_audit(&discovery(subject), Some(back), Verdict::Accepted, "the broker has this version again")
                .await?;
        }
        for (new, attempt, detail) in &found {
            // A broker counts from 0 again once a topic, or its schemas, have been erased.
            if let Some(replaced) = sql.version(subject, new.number).await? {
                sql.shelve(&replaced).await?;
                sql.purge_version(subject, &replaced.summary).await?;
            }
            sql.add_version(new, attempt, detail).await?;
            if let Some(stored) = &new.on_broker {
                sql.end_upload(subject, &stored.upload_key()).await?;
            }
        }
        sql.settle(subject, &discovery(subject)).await?;
        // A version may have retired, or the topic may be a new one of the same name.
        if sql.strategy(subject).await?.is_some() {
            sql.save_strategy(subject, "").await?;
        }
        sql.commit().await?;
        self.refresh().await
    }

    /// Whose version it is: an upload's, or else a client's.
    async fn explain(
        &self,
        subject: &Subject,
        Numbered { version, schema }: Numbered,
    ) -> Result<(NewVersion, Attempt, String), Error> {
        if let Some(Pending { content, keys, written, restored_from, attempt, detail }) =
            self.store.read().upload(subject, &schema.upload_key()).await?
        {
            let new = Candidate { content, keys, written, definition: None }.into_version(subject, version);
            return Ok((NewVersion { restored_from, on_broker: Some(schema), ..new }, attempt, detail));
        }
        let (stored, owned) = (schema.clone(), subject.clone());
        let parse = move || {
            let parsed = stored.source().map(|source| Draft::new(&owned, source, Vec::new(), Scrutiny::Stored).parse());
            parsed.and_then(Result::ok).unwrap_or_else(|| Candidate::opaque(stored.unmarked().data))
        };
        let new = self.think(parse).await?.into_version(subject, version);
        let created = if schema.timestamp > 0 { schema.timestamp } else { new.created };
        Ok((
            NewVersion { created, on_broker: Some(schema), ..new },
            discovery(subject),
            "registered on the broker directly".to_owned(),
        ))
    }
}

async fn within_patience<T>(call: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    let silent =
        |_| ErrorKind::Unavailable.because(format_args!("Pulsar has not answered in {} s", READ_PATIENCE.as_secs()));
    timeout(READ_PATIENCE, call).await.map_err(silent)?
}
