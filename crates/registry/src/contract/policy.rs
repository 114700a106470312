//! Changing what is set for a subject, or for all that inherit from a scope.

use frazil_compat::Mode;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::check_revision;
use crate::audit::Attempt;
use crate::settings::Settings;
use crate::{Action, Actor, Config, Error, ErrorKind, MAX_SIZE_KIB, MAX_VERSIONS, Policy, Registry, Scope, Verdict};

/// What is left out stays as it is.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PolicyChange {
    pub mode: Option<Mode>,
    #[schema(minimum = 1, maximum = 1000)]
    pub max_versions: Option<i64>,
    #[schema(minimum = 1, maximum = 512)]
    pub max_size_kib: Option<i64>,
    pub strict: Option<bool>,
    /// First goes back to the defaults.
    pub reset: bool,
    /// Refuses the change if there has been another since this revision.
    pub revision: Option<i64>,
}

impl PolicyChange {
    pub(super) fn apply(&self, own: &mut Settings) -> Result<(), Error> {
        let within = |value: Option<i64>, most: i64, what: &str| match value {
            Some(value) if !(1..=most).contains(&value) => {
                Err(ErrorKind::InvalidValue.because(format_args!("{what} must be from 1 to {most}, not {value}.")))
            }
            value => Ok(value),
        };
        if self.reset {
            (own.config.mode, own.config.compatibility_policy, own.max_versions, own.max_size_kib) =
                (None, None, None, None);
        }
        own.max_versions = within(self.max_versions, MAX_VERSIONS, "Maximum versions")?.or(own.max_versions);
        own.max_size_kib = within(self.max_size_kib, MAX_SIZE_KIB, "Maximum schema size (KiB)")?.or(own.max_size_kib);
        own.config.mode = self.mode.or(own.config.mode);
        if let Some(strict) = self.strict {
            own.config.compatibility_policy = Some(if strict { "STRICT" } else { "LENIENT" }.to_owned());
        }
        Ok(())
    }
}

impl Registry {
    /// With the scope's revision.
    pub async fn policy(&self, scope: &Scope) -> Result<(Policy, i64), Error> {
        let mut sql = self.store.read();
        let revision = sql.revision(scope).await?;
        Ok((sql.effective(scope).await?.policy(scope), revision))
    }

    pub async fn set_policy(
        &self,
        scope: &Scope,
        change: &PolicyChange,
        actor: &Actor,
    ) -> Result<(Policy, i64), Error> {
        let scope = &match scope {
            Scope::Subject(subject) => Scope::Subject(self.unaliased(subject).await?),
            wider => wider.clone(),
        };
        self.edit_settings(scope, change.revision, |own| change.apply(own), actor).await?;
        self.policy(scope).await
    }

    /// A topic's broker is told first, so that a policy which it has not taken is not in force here either.
    pub(crate) async fn edit_settings(
        &self,
        scope: &Scope,
        revision: Option<i64>,
        edit: impl FnOnce(&mut Settings) -> Result<(), Error>,
        actor: &Actor,
    ) -> Result<(), Error> {
        let attempt = Attempt::new(actor, Action::Policy, scope);
        let outcome = async {
            let _held = self.store.hold([scope.to_string()]).await?;
            let topic = if let Scope::Subject(subject) = scope {
                Some(subject).filter(|subject| subject.is_topic())
            } else {
                None
            };
            if let Some(topic) = topic {
                self.open_topic(topic).await?;
            }
            let mut sql = self.store.read();
            let (before, was) = (sql.own_settings(scope).await?, sql.effective(scope).await?);
            let mut own = before.clone();
            edit(&mut own)?;
            let inherited = match scope.lineage().get(1) {
                Some(parent) => sql.effective(parent).await?,
                None => Settings::default(),
            };
            let policy = own.clone().or(inherited).policy(scope);
            if own != before {
                was.check_writable(scope)?;
                check_revision(&mut sql, scope, revision).await?;
            }
            let strategy = match topic {
                Some(topic) => Some((topic, self.impose_strategy(topic, policy).await?)),
                None => None,
            };

            let mut sql = self.store.write().await?;
            if own != before {
                sql.save_settings(scope, &own).await?;
                let detail = describe((&before.config, was.policy(scope)), (&own.config, policy));
                sql.append_audit(&attempt, None, Verdict::Accepted, &detail).await?;
            }
            if policy.max_versions < was.policy(scope).max_versions {
                let crowded = sql.with_more_live_than(policy.max_versions).await?;
                for subject in crowded.iter().filter(|subject| Scope::from(*subject).lineage().contains(scope)) {
                    sql.settle(subject, &attempt).await?;
                }
            }
            match strategy {
                Some((topic, strategy)) => sql.save_strategy(topic, &strategy).await?,
                None if *scope == Scope::Topics => sql.doubt_all_strategies().await?,
                None => {}
            }
            sql.commit().await
        };
        self.audited(&attempt, outcome.await).await
    }
}

fn describe((old_config, old): (&Config, Policy), (new_config, new): (&Config, Policy)) -> String {
    let parts = |policy: Policy| {
        let Policy { mode, max_versions, max_size_kib, strict } = policy;
        [mode.to_string(), max_versions.to_string(), format!("{max_size_kib} KiB"), strict.to_string()]
    };
    let names = ["mode", "maximum versions", "maximum schema size", "strict"];
    let changed = names.iter().zip(parts(old).into_iter().zip(parts(new))).filter(|(_, (old, new))| old != new);
    let mut changes: Vec<_> = changed.map(|(name, (old, new))| format!("{name} from {old} to {new}")).collect();
    // Only their names, since metadata may be sensitive.
    let [old_config, new_config] =
        [old_config, new_config].map(|config| serde_json::to_value(config).unwrap_or_default());
    for (name, value) in new_config.as_object().into_iter().flatten() {
        if old_config[name] != *value && !["mode", "compatibilityPolicy"].contains(&name.as_str()) {
            changes.push(format!("{name} {}", if value.is_null() { "removed" } else { "set" }));
        }
    }
    if changes.is_empty() { format!("mode stays {}", new.mode) } else { changes.join("; ") }
}
