//! Finding subjects, versions and schemas.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use frazil_compat::{Definition, Scrutiny};
use quick_cache::Weighter;
use quick_cache::sync::Cache;

use crate::subject::{DEFAULT_CONTEXT, TOPIC_PREFIX, split_context};
use crate::version::History;
use crate::{Error, Registry, Schema, State, Subject, Version, VersionSummary, Which};

const CACHE_BYTES: u64 = 48 << 20;

/// Which versions a list takes in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Listed {
    Live,
    Deleted,
    Both,
}

impl Listed {
    fn takes(self, is_live: bool) -> bool {
        self == Self::Both || is_live == (self == Self::Live)
    }

    /// A retired version is found, though it is not listed.
    pub(crate) fn finds(self, state: State) -> bool {
        self.takes(state != State::Deleted)
    }
}

/// By the count of removals, the id, and the subject that came with the question.
pub(crate) struct IdCache(Cache<IdKey, Arc<Schema>, ByBytes>);
type IdKey = (i64, i64, String);

#[derive(Clone)]
struct ByBytes;

impl Weighter<IdKey, Arc<Schema>> for ByBytes {
    fn weight(&self, (.., hint): &IdKey, schema: &Arc<Schema>) -> u64 {
        (size_of::<Schema>() + 200 + hint.len() + schema.content.weight()) as u64
    }
}

impl Default for IdCache {
    fn default() -> Self {
        Self(Cache::with_weighter(50_000, CACHE_BYTES, ByBytes))
    }
}

impl IdCache {
    pub fn clear(&self) {
        self.0.clear();
    }
}

impl Registry {
    /// `hint` is a subject or a context, or empty. It only says where to look first.
    pub async fn schema_by_id(&self, id: i64, hint: &str) -> Result<Arc<Schema>, Error> {
        let key = (self.removals.load(Ordering::Acquire), id, hint.to_owned());
        if let Some(schema) = self.by_id.0.get(&key) {
            return Ok(schema);
        }
        let (mut sql, (context, name)) = (self.store.read(), split_context(hint));
        let (mut context, mut is_settled) = (context.to_owned(), true);
        if context == DEFAULT_CONTEXT && !name.is_empty() {
            let uses = sql.uses_of(id).await?.into_iter().filter(|(subject, _)| subject.name() == name);
            let nearest = uses.map(|(subject, _)| subject.context().to_owned()).min();
            // Another context may yet give this id to a subject of that name.
            is_settled = nearest.as_deref() == Some(DEFAULT_CONTEXT);
            context = nearest.unwrap_or(context);
        }
        let schema = Arc::new(sql.schema(&context, id).await?.ok_or_else(|| Error::no_schema(id))?);
        if is_settled {
            self.by_id.0.insert(key, schema.clone());
        }
        Ok(schema)
    }

    /// One for each id that has it. Never empty.
    pub async fn schemas_by_guid(&self, guid: &str) -> Result<Vec<Schema>, Error> {
        let found = self.store.read().schemas_by_guid(&guid.to_lowercase()).await?;
        if found.is_empty() { Err(Error::no_schema(guid)) } else { Ok(found) }
    }

    pub async fn highest_id(&self, context: &str) -> Result<i64, Error> {
        self.store.read().highest_id(context).await
    }

    pub async fn uses_of(&self, schema: &Schema, listed: Listed) -> Result<Vec<(Subject, VersionSummary)>, Error> {
        let mut uses = self.store.read().uses_of(schema.id).await?;
        uses.retain(|(subject, version)| subject.context() == schema.context && listed.finds(version.state));
        Ok(uses)
    }

    /// Its text under the API's `format=`.
    pub async fn rendered(&self, schema: &Schema, format: &str) -> Result<String, Error> {
        let source = if format.is_empty() { None } else { self.source_of(schema).await? };
        let Some(source) = source else { return Ok(schema.content.text.clone()) };
        let format = format.to_lowercase();
        let render = move || Ok(Definition::parse(&source, Scrutiny::Stored)?.rendered(&format).unwrap_or(source.text));
        self.think(render).await?
    }

    /// The default context is always there.
    pub async fn contexts(&self) -> Result<Vec<String>, Error> {
        let others = self.store.read().contexts().await?.into_iter().filter(|context| context != DEFAULT_CONTEXT);
        Ok([DEFAULT_CONTEXT.to_owned()].into_iter().chain(others).collect())
    }

    /// `prefix` may begin with a context, or with `:*:` for all. Topics are listed only for a prefix that asks for them.
    pub async fn subjects(&self, prefix: &str, listed: Listed) -> Result<Vec<Subject>, Error> {
        let (context, start) = match (prefix.strip_prefix(":*:"), split_context(prefix)) {
            (Some(start), _) => (None, start),
            (None, (context, start)) => (Some(context), start),
        };
        let all = self.store.read().subject_names(context, start.starts_with(TOPIC_PREFIX)).await?.into_iter();
        let wanted = all.filter(|(subject, is_live)| subject.name().starts_with(start) && listed.takes(*is_live));
        Ok(wanted.map(|(subject, _)| subject).collect())
    }

    /// The subject that this one is an alias for, or else itself.
    pub async fn unaliased(&self, subject: &Subject) -> Result<Subject, Error> {
        let alias = self.store.read().own_settings(&subject.into()).await?.config.alias;
        alias.filter(|alias| !alias.is_empty()).map_or_else(|| Ok(subject.clone()), |alias| subject.beside(&alias))
    }

    /// For reading: a name that the default context lacks is looked for in the others.
    pub async fn locate(&self, subject: &Subject) -> Result<Subject, Error> {
        let subject = self.unaliased(subject).await?;
        if subject.context() != DEFAULT_CONTEXT {
            return Ok(subject);
        }
        self.catch_up(&subject).await;
        Ok(self.store.read().namesakes(subject.name()).await?.into_iter().next().unwrap_or(subject))
    }

    /// Oldest first. Never empty.
    pub async fn versions(&self, subject: &Subject, listed: Listed) -> Result<Vec<VersionSummary>, Error> {
        let History(mut versions) = self.store.read().history(subject).await?;
        versions.retain(|version| version.state != State::Retired && listed.finds(version.state));
        if versions.is_empty() { Err(Error::no_subject(subject)) } else { Ok(versions) }
    }

    pub async fn version(&self, subject: &Subject, which: Which, listed: Listed) -> Result<Version, Error> {
        let mut sql = self.store.read();
        let found = match which {
            Which::Latest => sql.latest(subject).await?,
            Which::Number(number) => sql.version(subject, number).await?,
        };
        if let Some(version) = found.filter(|version| listed.finds(version.summary.state)) {
            return Ok(version);
        }
        self.versions(subject, listed).await?;
        Err(Error::no_version(subject, which))
    }

    /// The newest version that has all these properties.
    pub async fn version_with(
        &self,
        subject: &Subject,
        wanted: &[(&str, &str)],
        listed: Listed,
    ) -> Result<Version, Error> {
        for summary in self.versions(subject, listed).await?.iter().rev() {
            let version = self.version(subject, Which::Number(summary.version), listed).await?;
            let properties = version.schema.content.metadata.as_ref().map(|metadata| &metadata.properties);
            let has =
                |(key, value): &(&str, &str)| properties.and_then(|all| all.get(*key)).is_some_and(|own| own == value);
            if wanted.iter().all(has) {
                return Ok(version);
            }
        }
        Err(Error::no_schema("with those properties"))
    }

    pub async fn referrers(&self, version: &Version, listed: Listed) -> Result<Vec<(Subject, VersionSummary)>, Error> {
        let mut all = self.store.read().referrers(&version.subject, version.summary.version).await?;
        all.retain(|(_, referrer)| listed.finds(referrer.state));
        Ok(all)
    }
}
