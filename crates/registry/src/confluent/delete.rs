//! Deleting versions, softly and then for good, and recovering them in between.

use std::collections::HashSet;

use crate::audit::Attempt;
use crate::judge::refusal_text;
use crate::store::Sql;
use crate::version::History;
use crate::{Action, Actor, Error, ErrorKind, Listed, Registry, State, Subject, Verdict, VersionSummary, Which};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Removal {
    /// Its id still resolves.
    Soft,
    Permanent,
}

impl Registry {
    /// One version, or with None the whole subject. Gives their numbers.
    pub async fn delete(
        &self,
        subject: &Subject,
        which: Option<Which>,
        removal: Removal,
        actor: &Actor,
    ) -> Result<Vec<i64>, Error> {
        let attempt =
            Attempt::new(actor, if removal == Removal::Soft { Action::Delete } else { Action::Purge }, subject);
        let outcome = async {
            let _held = self.store.hold([subject.to_string()]).await?;
            let mut sql = self.store.write().await?;
            let history = changeable_history(&mut sql, subject).await?;
            let doomed = choose(subject, &history, which, removal)?;
            check_unreferenced(&mut sql, subject, &doomed, removal).await?;
            for version in &doomed {
                match removal {
                    Removal::Soft => sql.set_state(subject, version.version, State::Deleted).await?,
                    Removal::Permanent => sql.purge_version(subject, version).await?,
                }
                sql.append_audit(&attempt, Some(version.version), Verdict::Accepted, "").await?;
            }
            if removal == Removal::Permanent && doomed.len() == history.0.len() {
                sql.save_settings(&subject.into(), &Default::default()).await?;
            }
            sql.settle(subject, &attempt).await?;
            sql.commit().await?;
            Ok(doomed.iter().map(|version| version.version).collect())
        };
        let numbers = self.audited(&attempt, outcome.await).await?;
        self.refresh().await.map(|()| numbers)
    }

    /// Takes back a soft delete. The versions around it may have changed since, so it is checked against them.
    pub async fn recover(&self, subject: &Subject, number: i64, actor: &Actor) -> Result<(), Error> {
        let attempt = Attempt::new(actor, Action::Recover, subject);
        let outcome = async {
            let _held = self.store.hold([subject.to_string()]).await?;
            let history = changeable_history(&mut self.store.read(), subject).await?;
            if history.find(number).ok_or_else(|| Error::no_version(subject, number))?.state != State::Deleted {
                return Ok(());
            }
            self.check_in_place(subject, &history, number).await?;
            let mut sql = self.store.write().await?;
            let references = sql.version(subject, number).await?.map(|version| version.schema.content.references);
            for reference in references.unwrap_or_default() {
                let target = sql.version(&subject.beside(&reference.subject)?, reference.version).await?;
                if target.is_none_or(|target| target.summary.state == State::Deleted) {
                    return Err(ErrorKind::NotPermitted.because(format_args!(
                        "Version {number} refers to version {} of '{}', which is deleted: recover that first.",
                        reference.version, reference.subject
                    )));
                }
            }
            sql.set_state(subject, number, State::Live).await?;
            sql.append_audit(&attempt, Some(number), Verdict::Accepted, "").await?;
            sql.settle(subject, &attempt).await?;
            sql.commit().await
        };
        self.audited(&attempt, outcome.await).await
    }

    /// Whether a deleted version would have been taken after the live ones before it, and the next one after it.
    async fn check_in_place(&self, subject: &Subject, history: &History, number: i64) -> Result<(), Error> {
        let settings = self.store.read().effective(&subject.into()).await?;
        let mut with_it = history.clone();
        with_it
            .0
            .iter_mut()
            .filter(|version| version.version == number)
            .for_each(|version| version.state = State::Live);
        let affected = if settings.policy(&subject.into()).mode.is_transitive() { usize::MAX } else { 2 };
        for later in with_it.live().filter(|version| version.version >= number).take(affected) {
            let is_against = |version: i64| if later.version == number { version < number } else { version == number };
            let earlier = History(with_it.live().filter(|version| is_against(version.version)).cloned().collect());
            let candidate =
                self.candidate_from(&self.version(subject, Which::Number(later.version), Listed::Both).await?).await?;
            let report = self.judge(subject, (&settings, &earlier), &candidate, None).await?;
            if !report.compatible {
                return Err(ErrorKind::Incompatible.because(format_args!(
                    "With version {number} back, version {} would break the mode {}. {}",
                    later.version,
                    report.mode,
                    refusal_text(&report)
                )));
            }
        }
        Ok(())
    }
}

async fn changeable_history(sql: &mut Sql, subject: &Subject) -> Result<History, Error> {
    if subject.is_topic() {
        return Err(ErrorKind::NotPermitted.because(format_args!(
            "The versions of {subject} are the broker's, and its messages need them. To go back, restore an earlier one."
        )));
    }
    let history = sql.history(subject).await?;
    if history.0.is_empty() {
        return Err(Error::no_subject(subject));
    }
    sql.effective(&subject.into()).await?.check_writable(subject).map(|()| history)
}

fn choose<'a>(
    subject: &Subject,
    history: &'a History,
    which: Option<Which>,
    removal: Removal,
) -> Result<Vec<&'a VersionSummary>, Error> {
    let (deleted, kept): (Vec<_>, Vec<_>) = history.0.iter().partition(|version| version.state == State::Deleted);
    let Some(which) = which else {
        return match (removal, kept.is_empty()) {
            (Removal::Soft, false) => Ok(kept),
            (Removal::Permanent, true) => Ok(deleted),
            (Removal::Soft, true) => Err(ErrorKind::SubjectDeleted.because(format_args!(
                "Subject '{subject}' was soft deleted. Set permanent=true to delete it for good."
            ))),
            (Removal::Permanent, false) => Err(ErrorKind::SubjectNotDeleted
                .because(format_args!("Subject '{subject}' was not deleted first, as a permanent delete requires."))),
        };
    };
    let version = match which {
        Which::Latest => history.latest().ok_or_else(|| Error::no_subject(subject))?,
        Which::Number(number) => history.find(number).ok_or_else(|| Error::no_version(subject, number))?,
    };
    let name = format!("Subject '{subject}' Version {}", version.version);
    match (removal, version.state == State::Deleted) {
        (Removal::Soft, false) | (Removal::Permanent, true) => Ok(vec![version]),
        (Removal::Soft, true) => Err(ErrorKind::VersionDeleted
            .because(format_args!("{name} was soft deleted. Set permanent=true to delete it for good."))),
        (Removal::Permanent, false) => Err(ErrorKind::VersionNotDeleted
            .because(format_args!("{name} was not deleted first, as a permanent delete requires."))),
    }
}

async fn check_unreferenced(
    sql: &mut Sql,
    subject: &Subject,
    doomed: &[&VersionSummary],
    removal: Removal,
) -> Result<(), Error> {
    let numbers: HashSet<_> = doomed.iter().map(|version| version.version).collect();
    let goes_too =
        |(other, referrer): &(Subject, VersionSummary)| other == subject && numbers.contains(&referrer.version);
    for version in doomed {
        let referrers = sql.referrers(subject, version.version).await?;
        let mut blocking = referrers.iter().filter(|referrer| !goes_too(referrer));
        if let Some((other, referrer)) =
            blocking.find(|(_, referrer)| removal == Removal::Permanent || referrer.state != State::Deleted)
        {
            return Err(ErrorKind::Referenced.because(format_args!(
                "One or more references exist to version {} of '{subject}', such as from version {} of '{other}'.",
                version.version, referrer.version
            )));
        }
    }
    Ok(())
}
