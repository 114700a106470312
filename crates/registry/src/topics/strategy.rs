//! A topic's mode as its broker's strategy, which holds the clients that bypass the registry.

use super::follow::discovery;
use crate::{Error, Policy, Registry, Scope, State, Subject, Verdict};

/// Saved while a topic does not exist, so that one which is made again gets its mode back.
const NO_TOPIC: &str = "none";

impl Registry {
    /// A strategy that someone gave the topic before the registry knew it must not be undone by a default.
    pub(super) async fn adopt_strategy(&self, subject: &Subject) -> Result<(), Error> {
        let (mut sql, scope) = (self.store.read(), Scope::from(subject));
        let mut own = sql.own_settings(&scope).await?;
        if own.config.mode.is_some() || sql.strategy(subject).await?.is_some() {
            return Ok(());
        }
        let (broker, topic) = self.broker_of(subject)?;
        let Some(mode) = broker.strategy(&topic).await? else { return Ok(()) };
        own.config.mode = Some(mode);
        let mut sql = self.store.write().await?;
        sql.save_settings(&scope, &own).await?;
        sql.append_audit(
            &discovery(subject),
            None,
            Verdict::Accepted,
            &format!("the topic has the mode {mode} on the broker"),
        )
        .await?;
        sql.commit().await
    }

    /// Gives the strategy that the broker now has, for the caller to save with the policy. Until then it is in doubt.
    pub(crate) async fn impose_strategy(&self, subject: &Subject, policy: Policy) -> Result<String, Error> {
        let ((broker, topic), history) = (self.broker_of(subject)?, self.store.read().history(subject).await?);
        // The broker keeps retired versions, and would hold a new one to them.
        let has_retired = history.has(State::Retired) || history.live().count() as i64 > policy.max_versions;
        let mode = if has_retired { policy.mode.against_latest() } else { policy.mode };
        if broker.strategy(&topic).await? != Some(mode) {
            self.save_strategy(subject, "").await?;
            broker.set_strategy(&topic, mode).await?;
        }
        Ok(mode.strategy())
    }

    /// Imposes the topic's mode and saves that. The caller holds the topic.
    pub(crate) async fn enforce_mode(&self, subject: &Subject) -> Result<(), Error> {
        let ((broker, topic), policy) = (self.broker_of(subject)?, self.policy(&subject.into()).await?.0);
        let strategy =
            if broker.has(&topic).await? { self.impose_strategy(subject, policy).await? } else { NO_TOPIC.to_owned() };
        self.save_strategy(subject, &strategy).await
    }

    /// Puts the strategy in doubt if the broker no longer has the one that it was given.
    pub(super) async fn notice_drift(&self, subject: &Subject) -> Result<(), Error> {
        let Some(given) = self.store.read().strategy(subject).await?.filter(|given| !given.is_empty()) else {
            return Ok(());
        };
        let (broker, topic) = self.broker_of(subject)?;
        let has_drifted = match given.as_str() {
            NO_TOPIC => broker.has(&topic).await?,
            _ => broker.strategy(&topic).await?.map(|mode| mode.strategy()) != Some(given),
        };
        if has_drifted { self.save_strategy(subject, "").await } else { Ok(()) }
    }

    async fn save_strategy(&self, subject: &Subject, strategy: &str) -> Result<(), Error> {
        let mut sql = self.store.write().await?;
        sql.save_strategy(subject, strategy).await?;
        sql.commit().await
    }
}
