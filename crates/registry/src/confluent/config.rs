//! The Confluent API's `/config` and `/mode`.

use std::collections::BTreeSet;

use crate::audit::Attempt;
use crate::settings::Settings;
use crate::store::Sql;
use crate::{Access, Action, Actor, Config, Error, ErrorKind, Registry, RuleSet, Scope, Subject, Verdict};

impl Registry {
    /// With its mode filled in. Without `inherit`, a scope that has none of its own is an error.
    pub async fn config(&self, scope: &Scope, inherit: bool) -> Result<Config, Error> {
        let mut sql = self.store.read();
        let (own, effective) = (sql.own_settings(scope).await?.config, sql.effective(scope).await?);
        let mode = Some(effective.policy(scope).mode);
        match inherit || is_root(scope) {
            true => Ok(Config { mode, alias: own.alias, ..effective.config }),
            false if own == Config::default() => Err(ErrorKind::NoConfig
                .because(format_args!("Subject '{scope}' does not have subject-level compatibility configured."))),
            false => Ok(Config { mode, ..own }),
        }
    }

    /// Changes what `change` has, and leaves the rest.
    pub async fn update_config(&self, scope: &Scope, change: Config, actor: &Actor) -> Result<(), Error> {
        let edit = |own: &mut Settings| {
            [&change.default_rule_set, &change.override_rule_set]
                .into_iter()
                .flatten()
                .try_for_each(RuleSet::validate)?;
            match (change.alias.as_deref().filter(|alias| !alias.is_empty()), scope) {
                (Some(alias), Scope::Subject(subject)) if !subject.is_topic() => drop(subject.beside(alias)?),
                (Some(_), _) => {
                    return Err(ErrorKind::InvalidSubject.because("Only a Confluent subject can be an alias."));
                }
                (None, _) => {}
            }
            own.config = change.clone().or(own.config.clone());
            Ok(())
        };
        self.edit_settings(scope, None, edit, actor).await
    }

    /// Gives what it was.
    pub async fn delete_config(&self, scope: &Scope, actor: &Actor) -> Result<Config, Error> {
        let before = self.config(scope, false).await;
        let before =
            before.map_err(|error| if error.kind == ErrorKind::NoConfig { Error::no_subject(scope) } else { error })?;
        let clear = |own: &mut Settings| {
            own.config = Config::default();
            Ok(())
        };
        self.edit_settings(scope, None, clear, actor).await.map(|()| before)
    }

    pub async fn access(&self, scope: &Scope, inherit: bool) -> Result<Access, Error> {
        let mut sql = self.store.read();
        if inherit || is_root(scope) {
            return Ok(sql.effective(scope).await?.access.unwrap_or_default());
        }
        let none = || {
            ErrorKind::NoMode.because(format_args!("Subject '{scope}' does not have subject-level mode configured."))
        };
        sql.own_settings(scope).await?.access.ok_or_else(none)
    }

    /// An import needs an empty scope, unless it is forced.
    pub async fn set_access(&self, scope: &Scope, access: Access, force: bool, actor: &Actor) -> Result<(), Error> {
        let attempt = Attempt::new(actor, Action::Mode, scope);
        let outcome = async {
            if access == Access::Import && scope.is_of_topics() {
                return Err(
                    ErrorKind::NotPermitted.because("A topic's versions are the broker's, and cannot be imported.")
                );
            }
            let _held = self.store.hold([scope.to_string()]).await?;
            let mut sql = self.store.write().await?;
            if access == Access::Import && !force && sql.effective(scope).await?.access != Some(access) {
                clear_for_import(&mut sql, scope, &attempt).await?;
            }
            save_access(&mut sql, scope, Some(access), &attempt).await?;
            sql.commit().await
        };
        self.audited(&attempt, outcome.await).await?;
        self.refresh().await
    }

    /// Gives what it was. With `recursive`, a context's subjects lose theirs too.
    pub async fn delete_access(&self, scope: &Scope, recursive: bool, actor: &Actor) -> Result<Access, Error> {
        let (attempt, before) = (Attempt::new(actor, Action::Mode, scope), self.access(scope, recursive).await);
        let before =
            before.map_err(|error| if error.kind == ErrorKind::NoMode { Error::no_subject(scope) } else { error })?;
        let _held = self.store.hold([scope.to_string()]).await?;
        let mut sql = self.store.write().await?;
        let within = if recursive { sql.subjects_with_settings().await? } else { Vec::new() };
        for inner in within.iter().map(Scope::from).filter(|inner| inner.lineage()[1..].contains(scope)) {
            save_access(&mut sql, &inner, None, &attempt).await?;
        }
        save_access(&mut sql, scope, None, &attempt).await?;
        sql.commit().await.map(|()| before)
    }

    /// Only an empty one. Its ids stay used.
    pub async fn delete_context(&self, context: &str, actor: &Actor) -> Result<(), Error> {
        let scope: Scope = format!(":{context}:").parse()?;
        let attempt = Attempt::new(actor, Action::Purge, &scope);
        let outcome = async {
            let mut sql = self.store.write().await?;
            if let Some((subject, _)) = sql.subject_names(Some(context), false).await?.first() {
                let why = format!("The context '{context}' is not empty: it has the subject '{subject}'.");
                return Err(ErrorKind::ContextNotEmpty.because(why));
            }
            sql.save_settings(&scope, &Settings::default()).await?;
            sql.append_audit(&attempt, None, Verdict::Accepted, "").await?;
            sql.commit().await
        };
        self.audited(&attempt, outcome.await).await
    }
}

/// It answers with the built-in defaults when it has nothing of its own.
fn is_root(scope: &Scope) -> bool {
    *scope == Scope::Global || *scope == Scope::default_context()
}

async fn save_access(sql: &mut Sql, scope: &Scope, access: Option<Access>, attempt: &Attempt) -> Result<(), Error> {
    let own = sql.own_settings(scope).await?;
    if own.access == access {
        return Ok(());
    }
    sql.save_settings(scope, &Settings { access, ..own }).await?;
    let detail = access.map_or("inherited".to_owned(), |access| crate::json::json_of(&access).replace('"', ""));
    sql.append_audit(&Attempt { subject: scope.to_string(), ..attempt.clone() }, None, Verdict::Accepted, &detail).await
}

/// Refuses if the scope has a live subject, and purges the deleted ones.
async fn clear_for_import(sql: &mut Sql, scope: &Scope, attempt: &Attempt) -> Result<(), Error> {
    let within = match scope {
        Scope::Subject(subject) => {
            Vec::from_iter(sql.subject_row(subject).await?.map(|row| (row.subject, row.live > 0)))
        }
        Scope::Context(context) => sql.subject_names(Some(context), false).await?,
        Scope::Global | Scope::Topics => sql.subject_names(None, false).await?,
    };
    if let Some((subject, _)) = within.iter().find(|(_, is_live)| *is_live) {
        let why =
            format!("Cannot import since there are existing subjects, such as '{subject}'. force=true allows it.");
        return Err(ErrorKind::NotPermitted.because(why));
    }
    let doomed: BTreeSet<Subject> = within.into_iter().map(|(subject, _)| subject).collect();
    for subject in &doomed {
        let purge = Attempt { action: Action::Purge, subject: subject.to_string(), ..attempt.clone() };
        for version in sql.history(subject).await?.0 {
            let referrers = sql.referrers(subject, version.version).await?;
            if let Some((other, _)) = referrers.iter().find(|(other, _)| !doomed.contains(other)) {
                let why = format!("Cannot import, since '{other}' refers to a deleted version of '{subject}'.");
                return Err(ErrorKind::NotPermitted.because(why));
            }
            sql.purge_version(subject, &version).await?;
            sql.append_audit(&purge, Some(version.version), Verdict::Accepted, "to make way for an import").await?;
        }
        sql.settle(subject, &purge).await?;
    }
    Ok(())
}
