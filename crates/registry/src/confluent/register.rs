//! Registering a schema, looking one up, and asking whether it would be taken.

use frazil_compat::{Format, Invalid, Report, Scrutiny, Source};

use crate::audit::Attempt;
use crate::candidate::{Candidate, Draft};
use crate::judge::{Offered, refusal_text};
use crate::metadata::check_properties;
use crate::settings::Settings;
use crate::store::NewVersion;
use crate::{Access, Action, Actor, Config, Content, Error, ErrorKind, Listed, Metadata, Reference, Registry, RuleSet};
use crate::{State, Status, Subject, Upload, Verdict, Version, VersionSummary, Which};

#[derive(Debug, Clone)]
pub struct Registration {
    pub format: Format,
    /// Empty for the latest version's, with other metadata or rules.
    pub text: String,
    pub references: Vec<Reference>,
    /// None keeps the latest version's.
    pub metadata: Option<Metadata>,
    pub rule_set: Option<RuleSet>,
    pub id: Option<i64>,
    /// Outside an import, the next number; or -1 to make this the latest, though an older version has it.
    pub version: Option<i64>,
    /// These two are kept by an import.
    pub guid: Option<String>,
    pub created: Option<i64>,
    pub normalize: bool,
    /// Skips the compatibility check.
    pub force: bool,
}

impl Registration {
    /// What the request leaves out matches anything, so that a client finds what it has just registered.
    fn matches(&self, candidate: &Candidate, version: &Version) -> bool {
        let (wanted, found) = (&candidate.content, &version.schema.content);
        let [wanted_metadata, found_metadata] =
            [wanted, found].map(|content| Metadata::unstamped(content.metadata.as_ref()));
        (self.metadata.is_none() || wanted_metadata == found_metadata)
            && (self.rule_set.is_none() || wanted.rule_set == found.rule_set)
    }
}

impl Registry {
    pub async fn register(&self, subject: &Subject, request: Registration, actor: &Actor) -> Result<Version, Error> {
        let subject = &self.unaliased(subject).await?;
        let settings = self.store.read().effective(&subject.into()).await?;
        let is_import = settings.access == Some(Access::Import);
        if subject.is_topic() {
            return self.register_with_broker(subject, request, actor).await;
        }
        let attempt = Attempt::new(actor, if is_import { Action::Import } else { Action::Upload }, subject);
        let outcome = async {
            let _held = self.store.hold([subject.to_string()]).await?;
            match is_import {
                true => self.import(subject, &request, &attempt).await,
                false => self.register_anew(subject, &request, &attempt).await,
            }
        };
        self.audited(&attempt, outcome.await).await
    }

    async fn register_anew(
        &self,
        subject: &Subject,
        request: &Registration,
        attempt: &Attempt,
    ) -> Result<Version, Error> {
        let mut sql = self.store.read();
        let (settings, history) = (sql.effective(&subject.into()).await?, sql.history(subject).await?);
        // A schema that is there already was taken by some registry, so it is not held to what a new one must meet.
        let mut candidate = self.candidate_of(subject, request, &settings, Scrutiny::Stored).await?;
        let alike = sql.versions_like(subject, &candidate.keys, normalizes(request, &settings)).await?;
        let is_wanted = |version: &Version| match request.version {
            None | Some(0) => true,
            Some(-1) => history.latest() == Some(&version.summary),
            Some(number) => number == version.summary.version,
        };
        let is_it = |version: &Version| version.summary.state != State::Deleted && request.matches(&candidate, version);
        if let Some(known) = alike.into_iter().find(|version| is_it(version) && is_wanted(version)) {
            return match request.id.filter(|id| *id > 0 && *id != known.schema.id) {
                None => Ok(known),
                Some(id) => Err(ErrorKind::IdMismatch.because(format_args!(
                    "The schema is already registered with the id {}, not {id}.",
                    known.schema.id
                ))),
            };
        }
        settings.check_writable(subject)?;
        if request.id.is_some_and(|id| id > 0) {
            return Err(ErrorKind::NotPermitted
                .because(format_args!("'{subject}' is not in import mode, so a schema cannot bring its id.")));
        }
        settings.policy(&subject.into()).check_size("The schema", &request.text)?;
        if !request.text.trim().is_empty() && settings.config.validate_new_schemas != Some(false) {
            candidate = self.candidate_of(subject, request, &settings, Scrutiny::New).await?;
        }
        let number = history.next_number();
        match request.version {
            None | Some(0) => {}
            Some(asked) if asked == -1 || asked == number => {
                candidate.content.metadata = Some(Metadata::stamped(candidate.content.metadata.take(), number));
            }
            Some(asked) => {
                return Err(Invalid::new(format!("the next version of '{subject}' is {number}, not {asked}")).into());
            }
        }
        if !request.force {
            let report = self.judge(subject, (&settings, &history), &candidate, None).await?;
            if !report.compatible {
                return Err(incompatible(subject, &report));
            }
        }
        let detail = if request.force { "forced, without a compatibility check" } else { "" };
        let id = self.store.add_versions(&[candidate.into_version(subject, number)], attempt, detail).await?;
        for old in history.0.iter().filter(|old| old.id == id && old.state == State::Deleted) {
            self.purge_superseded(subject, old, attempt).await?;
        }
        self.version(subject, Which::Number(number), Listed::Both).await
    }

    async fn import(&self, subject: &Subject, request: &Registration, attempt: &Attempt) -> Result<Version, Error> {
        let not_permitted = |why: String| ErrorKind::NotPermitted.because(why);
        let id = request.id.filter(|id| *id > 0);
        let id =
            id.ok_or_else(|| not_permitted(format!("'{subject}' is in import mode, so a schema must bring its id.")))?;
        let (mut sql, mut references) = (self.store.read(), request.references.clone());
        sql.effective(&subject.into()).await?.policy(&subject.into()).check_size("The schema", &request.text)?;
        let imports = self.resolve(subject, &mut references, true).await?;
        let source = Source { format: request.format, text: request.text.clone(), imports };
        let mut candidate = self.parse(Draft::new(subject, source, references, Scrutiny::Stored)).await?;
        candidate.attach((request.metadata.as_ref(), request.rule_set.as_ref()), None, &Config::default());

        let history = sql.history(subject).await?;
        let same_id = history.live().find(|version| version.id == id).map(|version| version.version);
        let number = request.version.filter(|number| *number > 0).or(same_id).unwrap_or(history.next_number());
        if number > i32::MAX.into() {
            return Err(Invalid::new(format!("the version {number} does not fit in 32 bits")).into());
        }
        match sql.version(subject, number).await? {
            Some(known) if known.schema.id == id && known.schema.content == candidate.content => return Ok(known),
            Some(_) => {
                return Err(not_permitted(format!("Version {number} of '{subject}' is another schema already.")));
            }
            None => {}
        }
        let guid =
            request.guid.as_deref().map(|guid| guid.parse::<uuid::Uuid>().map(|guid| guid.to_string())).transpose();
        let guid = guid.map_err(|_| Invalid::new("its guid is not a UUID"))?;
        let new = candidate.into_version(subject, number);
        let new = NewVersion { imported: Some((id, guid)), created: request.created.unwrap_or(new.created), ..new };
        self.store.add_versions(&[new], attempt, &format!("id {id}")).await?;
        self.version(subject, Which::Number(number), Listed::Both).await
    }

    async fn register_with_broker(
        &self,
        subject: &Subject,
        request: Registration,
        actor: &Actor,
    ) -> Result<Version, Error> {
        self.catch_up(subject).await;
        if let Ok(known) = self.look_up(subject, &request, Listed::Live).await {
            return Ok(known);
        }
        let Registration { format, text, references, metadata, .. } = request;
        let properties = metadata.map(|metadata| metadata.properties);
        let upload = Upload { format: Some(format), text, references, properties, ..Upload::default() };
        let outcome = self.upload(subject, upload, actor).await?;
        match outcome.version {
            Some(number) if outcome.status != Status::Refused => {
                self.version(subject, Which::Number(number), Listed::Both).await
            }
            _ => Err(incompatible(subject, &outcome.report)),
        }
    }

    /// As Confluent does, a deleted version makes way for a new one with its id.
    async fn purge_superseded(&self, subject: &Subject, old: &VersionSummary, attempt: &Attempt) -> Result<(), Error> {
        let mut sql = self.store.write().await?;
        if sql.referrers(subject, old.version).await?.is_empty() {
            sql.purge_version(subject, old).await?;
            let purge = Attempt { action: Action::Purge, ..attempt.clone() };
            sql.append_audit(&purge, Some(old.version), Verdict::Accepted, "it was deleted, and is registered again")
                .await?;
        }
        sql.commit().await
    }

    async fn candidate_of(
        &self,
        subject: &Subject,
        request: &Registration,
        settings: &Settings,
        scrutiny: Scrutiny,
    ) -> Result<Candidate, Error> {
        request.rule_set.iter().try_for_each(RuleSet::validate)?;
        check_properties(request.metadata.as_ref().map(|metadata| &metadata.properties))?;
        Settings::default().policy(&subject.into()).check_size("The schema", &request.text)?;
        let latest = self.store.read().latest(subject).await?;
        let only_attaches =
            request.text.trim().is_empty() && (request.metadata.is_some() || request.rule_set.is_some());
        let (format, text, mut references) = match latest.as_ref().filter(|_| only_attaches) {
            Some(latest) => {
                let Content { format, references, .. } = &latest.schema.content;
                (format.unwrap_or(request.format), latest.text().to_owned(), references.clone())
            }
            None => (request.format, request.text.clone(), request.references.clone()),
        };
        let imports = self.resolve(subject, &mut references, scrutiny == Scrutiny::Stored).await?;
        let draft = Draft::new(subject, Source { format, text, imports }, references, scrutiny);
        let mut candidate = self.parse(Draft { normalize: normalizes(request, settings), ..draft }).await?;
        let asked = (request.metadata.as_ref(), request.rule_set.as_ref());
        candidate.attach(asked, latest.as_ref(), &settings.config);
        Ok(candidate)
    }

    /// The newest version that has the schema.
    pub async fn look_up(&self, subject: &Subject, request: &Registration, listed: Listed) -> Result<Version, Error> {
        let mut sql = self.store.read();
        self.versions(subject, listed).await?;
        let settings = sql.effective(&subject.into()).await?;
        let candidate = self.candidate_of(subject, request, &settings, Scrutiny::Stored).await?;
        let alike = sql.versions_like(subject, &candidate.keys, normalizes(request, &settings)).await?;
        let found = alike
            .into_iter()
            .filter(|version| listed.finds(version.summary.state) && request.matches(&candidate, version));
        let found = found.min_by_key(|version| version.summary.state == State::Deleted);
        found.ok_or_else(|| Error::no_schema(format_args!("in '{subject}'")))
    }

    /// Against one version, or else against those that registering would.
    pub async fn test(
        &self,
        subject: &Subject,
        request: &Registration,
        against: Option<Which>,
    ) -> Result<Report, Error> {
        let mut sql = self.store.read();
        let (settings, history) = (sql.effective(&subject.into()).await?, sql.history(subject).await?);
        let lenient = settings.config.validate_new_schemas == Some(false);
        let scrutiny = if lenient { Scrutiny::Stored } else { Scrutiny::New };
        let candidate = self.candidate_of(subject, request, &settings, scrutiny).await?;
        let version = match against {
            None => return self.judge(subject, (&settings, &history), &candidate, None).await,
            Some(Which::Latest) => sql.latest(subject).await?,
            Some(Which::Number(number)) => {
                let found = sql.version(subject, number).await?.filter(|found| found.summary.state != State::Deleted);
                Some(found.ok_or_else(|| Error::no_version(subject, number))?)
            }
        };
        let offered = Offered { definition: candidate.definition, on_broker: None };
        self.judge_against(version.as_slice(), &offered, settings.policy(&subject.into()).rules()).await
    }
}

fn normalizes(request: &Registration, settings: &Settings) -> bool {
    request.normalize || settings.config.normalize == Some(true)
}

fn incompatible(subject: &Subject, report: &Report) -> Error {
    ErrorKind::Incompatible.because(format_args!(
        "Schema being registered is incompatible with an earlier schema for subject \"{subject}\", under the mode {}. {}",
        report.mode,
        refusal_text(report)
    ))
}
