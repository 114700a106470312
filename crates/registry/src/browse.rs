//! What people look at: lists, search, a subject's page, and two versions side by side.

use std::collections::{BTreeMap, HashMap};

use frazil_compat::{Change, FieldNode, Import, Mode, Report, Rules, diff};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::judge::Offered;
use crate::settings::Settings;
use crate::store::{Filter, SubjectRow};
use crate::{Access, Error, ErrorKind, Listed, Policy, Reference, Registry, Scope, Subject, VersionSummary, Which};

const MAX_MATCHES_SHOWN: usize = 10;

#[derive(Debug, Clone, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(default)]
pub struct Page {
    /// Part of a name, in any letter case. A search also takes an id, a GUID, or part of a field's name.
    pub q: String,
    /// Those that are deleted, in place of those that are not.
    pub deleted: bool,
    pub offset: u32,
    /// Default 100, at most 1000.
    pub limit: Option<u32>,
}

impl Page {
    fn limit(&self) -> u32 {
        self.limit.unwrap_or(100).min(1000)
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
pub struct Listing {
    pub subjects: Vec<SubjectSummary>,
    /// Over all pages.
    pub total: i64,
    /// Why the broker could not be asked. The list then has what is recorded.
    pub broker_problem: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct SubjectSummary {
    pub subject: String,
    pub is_topic: bool,
    pub mode: Mode,
    /// How many are live.
    pub versions: i64,
    /// None for a topic without a schema. In a search by id, the version that has it.
    pub latest: Option<VersionSummary>,
    /// In a search, some of the fields that match.
    pub matching_fields: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Overview {
    pub subject: String,
    pub is_topic: bool,
    pub policy: Policy,
    /// False in the Confluent API's read-only and import modes.
    pub is_writable: bool,
    /// Changes with every version and policy. Sent with a change, it guards against overwriting someone else's.
    pub revision: i64,
    /// Oldest first, retired and deleted ones too.
    pub versions: Vec<VersionSummary>,
    /// Why the history may be behind the broker's.
    pub broker_problem: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Detail {
    pub subject: String,
    #[serde(flatten)]
    pub summary: VersionSummary,
    pub guid: String,
    /// As its author wrote it.
    pub text: String,
    /// All that it uses, however indirectly.
    pub imports: Vec<Import>,
    pub references: Vec<Reference>,
    pub referenced_by: Vec<Referrer>,
    pub properties: BTreeMap<String, String>,
    /// The message of a .proto file that a topic holds.
    pub message: Option<String>,
    #[serde(default)]
    pub fields: Vec<FieldNode>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Referrer {
    pub subject: String,
    pub version: i64,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Comparison {
    pub subject: String,
    pub from: i64,
    pub to: i64,
    /// Marked under the subject's mode.
    pub changes: Vec<Change>,
    /// In both directions, whatever the subject's mode.
    pub report: Report,
}

impl Registry {
    /// The broker's eligible topics.
    pub async fn list_topics(&self, page: &Page) -> Result<Listing, Error> {
        let mut sql = self.store.read();
        let (mut topics, broker_problem) = match self.eligible_topics().await {
            Ok(topics) => (topics, None),
            Err(_) if self.broker.is_none() && self.counts().await?.0 == 0 => (Vec::new(), None),
            Err(error) => {
                let recorded = sql.subject_names(None, true).await?.into_iter().filter(|(_, is_live)| *is_live);
                (recorded.map(|(topic, _)| topic).collect(), Some(error.to_string()))
            }
        };
        let text = page.q.trim().to_lowercase();
        topics.retain(|topic| topic.name().to_lowercase().contains(&text));
        let shown: Vec<_> = topics.iter().skip(page.offset as usize).take(page.limit() as usize).cloned().collect();
        if broker_problem.is_none() {
            self.catch_up_with_all(&shown).await;
        }
        let mut subjects = Vec::new();
        for topic in shown {
            let (scope, row) = (Scope::from(&topic), sql.subject_row(&topic).await?.filter(|row| row.live > 0));
            let mode = sql.effective(&scope).await?.policy(&scope).mode;
            subjects.push(summary(&topic, mode, row));
        }
        Ok(Listing { subjects, total: topics.len() as i64, broker_problem })
    }

    /// The Confluent subjects, of every context.
    pub async fn list_subjects(&self, page: &Page) -> Result<Listing, Error> {
        self.listing(
            &Filter { topics: Some(false), deleted: page.deleted, text: page.q.trim(), in_fields: false },
            page,
        )
        .await
    }

    /// Topics and subjects: by id or GUID in any version, and by name or by a field of the latest version.
    pub async fn search(&self, page: &Page) -> Result<Listing, Error> {
        let (mut sql, text) = (self.store.read(), page.q.trim());
        let mut listing =
            self.listing(&Filter { topics: None, deleted: page.deleted, text, in_fields: true }, page).await?;
        let folded = text.to_lowercase();
        for found in &mut listing.subjects {
            let Some(latest) = found.latest.as_ref().filter(|_| !text.is_empty()) else { continue };
            let paths = sql.keys(found.subject.parse::<Subject>()?.context(), latest.id).await?.fields;
            // The fields under one that matches would only repeat it.
            let is_match = |path: &&str| {
                path.to_lowercase()
                    .rfind(&folded)
                    .is_some_and(|at| !path.to_lowercase()[at + folded.len()..].contains('.'))
            };
            found.matching_fields = paths.lines().filter(is_match).take(MAX_MATCHES_SHOWN).map(str::to_owned).collect();
        }
        let mut uses = match text.parse() {
            Ok(id) => sql.uses_of(id).await?,
            Err(_) => Vec::new(),
        };
        for schema in sql.schemas_by_guid(&folded).await? {
            uses.extend(self.uses_of(&schema, Listed::Both).await?);
        }
        uses.truncate(page.limit() as usize);
        listing.total += uses.len() as i64;
        for (subject, version) in uses.into_iter().rev().filter(|_| page.offset == 0) {
            let mode = self.policy(&(&subject).into()).await?.0.mode;
            listing.subjects.insert(
                0,
                SubjectSummary { latest: Some(version), ..summary(&subject, mode, sql.subject_row(&subject).await?) },
            );
        }
        Ok(listing)
    }

    async fn listing(&self, filter: &Filter<'_>, page: &Page) -> Result<Listing, Error> {
        let (mut sql, mut subjects, mut inherited) =
            (self.store.read(), Vec::new(), HashMap::<String, Settings>::new());
        let rows = sql.subject_rows(filter, page.offset.into(), page.limit().into()).await?;
        let total = match rows.len() as u32 {
            count if count > 0 && count < page.limit() => i64::from(page.offset) + i64::from(count),
            _ => sql.count_subjects(filter).await?,
        };
        for row in rows {
            let (subject, scope) = (row.subject.clone(), Scope::from(&row.subject));
            let parent = &scope.lineage()[1];
            let wider = match inherited.get(&parent.to_string()) {
                Some(known) => known.clone(),
                None => inherited.entry(parent.to_string()).or_insert(sql.effective(parent).await?).clone(),
            };
            subjects.push(summary(&subject, row.own_settings.clone().or(wider).policy(&scope).mode, Some(row)));
        }
        Ok(Listing { subjects, total, broker_problem: None })
    }

    /// How many topics and how many Confluent subjects have a live version.
    pub async fn counts(&self) -> Result<(i64, i64), Error> {
        let (mut sql, filter) = (self.store.read(), |topics| Filter { topics: Some(topics), ..Filter::default() });
        Ok((sql.count_subjects(&filter(true)).await?, sql.count_subjects(&filter(false)).await?))
    }

    /// A topic needs only to exist, and a Confluent subject to have a version or settings.
    pub async fn overview(&self, subject: &Subject) -> Result<Overview, Error> {
        let subject = &self.unaliased(subject).await?;
        let broker_problem = self.catch_up_with_topic(subject).await?;
        let (mut sql, scope) = (self.store.read(), Scope::from(subject));
        // First, so that it can only be older than what is shown with it.
        let revision = sql.revision(&scope).await?;
        let (settings, versions) = (sql.effective(&scope).await?, sql.history(subject).await?.0);
        if versions.is_empty() && !subject.is_topic() && sql.own_settings(&scope).await? == Settings::default() {
            return Err(Error::no_subject(subject));
        }
        let (policy, is_writable) = (settings.policy(&scope), settings.access.unwrap_or_default() == Access::ReadWrite);
        Ok(Overview {
            subject: subject.to_string(),
            is_topic: subject.is_topic(),
            policy,
            is_writable,
            revision,
            versions,
            broker_problem,
        })
    }

    pub async fn detail(&self, subject: &Subject, which: Which) -> Result<Detail, Error> {
        let subject = &self.unaliased(subject).await?;
        self.catch_up(subject).await;
        let version = self.version(subject, which, Listed::Both).await?;
        let fields = match self.definition_of(&version).await? {
            Some(definition) => self.think(move || definition.fields()).await?,
            None => Vec::new(),
        };
        let referrers = self.referrers(&version, Listed::Live).await?.into_iter();
        Ok(Detail {
            subject: subject.to_string(),
            text: version.text().to_owned(),
            imports: self.source_of(&version.schema).await?.map(|source| source.imports).unwrap_or_default(),
            referenced_by: referrers
                .map(|(subject, at)| Referrer { subject: subject.to_string(), version: at.version })
                .collect(),
            properties: version.properties(),
            message: version.root_message(),
            summary: version.summary,
            guid: version.schema.guid,
            references: version.schema.content.references,
            fields,
        })
    }

    /// Without `from`, the version before `to`.
    pub async fn compare(&self, subject: &Subject, from: Option<Which>, to: Which) -> Result<Comparison, Error> {
        let subject = &self.unaliased(subject).await?;
        self.catch_up(subject).await;
        let new = self.version(subject, to, Listed::Both).await?;
        let history = self.store.read().history(subject).await?;
        let before = history.live().rfind(|version| version.version < new.summary.version);
        let first = || {
            ErrorKind::NoVersion.because(format_args!("Version {} is the first of '{subject}'.", new.summary.version))
        };
        let from = from.or(before.map(|before| Which::Number(before.version))).ok_or_else(first)?;
        let (old, rules) =
            (self.version(subject, from, Listed::Both).await?, self.policy(&subject.into()).await?.0.rules());
        let offered = Offered { definition: self.definition_of(&new).await?, on_broker: new.on_broker };
        let changes = match self.definition_of(&old).await?.zip(offered.definition.clone()) {
            Some((old, new)) => self.think(move || diff(&old, &new, rules)).await?,
            None => Vec::new(),
        };
        let (from, to) = (old.summary.version, new.summary.version);
        let report = self.judge_against(&[old], &offered, Rules { mode: Mode::Full, ..rules }).await?;
        Ok(Comparison { subject: subject.to_string(), from, to, changes, report })
    }
}

fn summary(subject: &Subject, mode: Mode, row: Option<SubjectRow>) -> SubjectSummary {
    let (versions, latest) = row.map_or((0, None), |row| (row.live, Some(row.newest)));
    SubjectSummary {
        subject: subject.to_string(),
        is_topic: subject.is_topic(),
        mode,
        versions,
        latest,
        matching_fields: Vec::new(),
    }
}
