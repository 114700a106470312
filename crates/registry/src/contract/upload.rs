//! From a file or an earlier version to the new latest version, or to the reasons why not.

use std::collections::BTreeSet;

use frazil_compat::{Finding, Format, Import, Invalid, Report, Scrutiny, Source, diff};

use super::imports::Planned;
use super::keywords::check_has_keyword;
use super::{Outcome, PolicyChange, Status, Upload, check_revision};
use crate::audit::Attempt;
use crate::candidate::{Candidate, Draft, check_imports};
use crate::judge::refusal_text;
use crate::metadata::check_properties;
use crate::settings::Settings;
use crate::store::NewVersion;
use crate::topics::BrokerSchema;
use crate::version::History;
use crate::{Access, Action, Actor, Error, ErrorKind, Listed, Metadata, Registry, Subject, Verdict, Version, Which};

/// A subject as it is while it is held.
struct Standing {
    settings: Settings,
    history: History,
    latest: Option<Version>,
    notes: Vec<String>,
}

struct Proposal {
    candidate: Candidate,
    on_broker: Option<BrokerSchema>,
    imports: Planned,
    restored_from: Option<i64>,
    /// For the audit log.
    origin: String,
    revision: Option<i64>,
}

impl Registry {
    /// A refusal for compatibility is an outcome, not an error.
    pub async fn upload(&self, subject: &Subject, upload: Upload, actor: &Actor) -> Result<Outcome, Error> {
        let subject = &self.unaliased(subject).await?;
        let attempt = Attempt::new(actor, Action::Upload, subject);
        let outcome = async {
            check_imports(&upload.imports)?;
            let mut names = vec![subject.to_string()];
            for import in upload.imports.iter().filter(|_| !subject.is_topic()) {
                names.push(subject.beside(&import.name)?.to_string());
            }
            let _held = self.store.hold(names).await?;
            let standing = self.standing_for_change(subject).await?;
            let proposal = self.propose(subject, &standing, upload).await?;
            self.conclude(subject, standing, proposal, Some(&attempt)).await
        };
        self.audited(&attempt, outcome.await).await
    }

    /// What an upload would do. It changes nothing, and works from what is recorded if the broker is down.
    pub async fn dry_run(&self, subject: &Subject, upload: Upload) -> Result<Outcome, Error> {
        self.dry_run_after(&PolicyChange::default(), subject, upload).await
    }

    /// As if the subject's policy had been changed first.
    pub async fn dry_run_after(
        &self,
        change: &PolicyChange,
        subject: &Subject,
        upload: Upload,
    ) -> Result<Outcome, Error> {
        let subject = &self.unaliased(subject).await?;
        let problem = self.catch_up_with_topic(subject).await?;
        let mut standing = self.standing(subject).await?;
        change.apply(&mut standing.settings)?;
        standing
            .notes
            .extend(problem.map(|problem| format!("This was checked against the recorded versions only: {problem}")));
        let proposal = self.propose(subject, &standing, upload).await?;
        self.conclude(subject, standing, proposal, None).await
    }

    /// A dry run that comes before a change of policy and an upload. If it fails, the upload is recorded as refused.
    pub async fn rehearse(
        &self,
        change: &PolicyChange,
        subject: &Subject,
        upload: Upload,
        actor: &Actor,
    ) -> Result<Outcome, Error> {
        let attempt = Attempt::new(actor, Action::Upload, self.unaliased(subject).await?);
        let origin = upload.file_name.clone().unwrap_or_default();
        let outcome = self.audited(&attempt, self.dry_run_after(change, subject, upload).await).await?;
        if outcome.status == Status::Refused {
            self.record_incompatible(&attempt, &origin, &outcome.report).await;
        }
        Ok(outcome)
    }

    async fn record_incompatible(&self, attempt: &Attempt, origin: &str, report: &Report) {
        let detail = format!("{origin}: {}", refusal_text(report));
        self.record_end(attempt, Verdict::Refused, detail.trim_start_matches(": ")).await;
    }

    /// Makes a new latest version with an earlier one's text, imports and properties.
    pub async fn restore(
        &self,
        subject: &Subject,
        which: Which,
        revision: Option<i64>,
        actor: &Actor,
    ) -> Result<Outcome, Error> {
        let subject = &self.unaliased(subject).await?;
        let attempt = Attempt::new(actor, Action::Restore, subject);
        let outcome = async {
            let _held = self.store.hold([subject.to_string()]).await?;
            let standing = self.standing_for_change(subject).await?;
            let old = self.version(subject, which, Listed::Both).await?;
            let number = old.summary.version;
            standing.settings.policy(&subject.into()).check_size(&format!("Version {number}"), old.text())?;
            self.resolve(subject, &mut old.schema.content.references.clone(), false).await?;
            let mut candidate = self.candidate_from(&old).await?;
            candidate.content.metadata = Metadata::unstamped(candidate.content.metadata.as_ref());
            let (on_broker, origin) = (old.on_broker.map(BrokerSchema::unmarked), format!("from version {number}"));
            let proposal = Proposal {
                candidate,
                on_broker,
                imports: Planned::default(),
                restored_from: Some(number),
                origin,
                revision,
            };
            self.conclude(subject, standing, proposal, Some(&attempt)).await
        };
        self.audited(&attempt, outcome.await).await
    }

    async fn standing_for_change(&self, subject: &Subject) -> Result<Standing, Error> {
        if subject.is_topic() {
            self.open_topic(subject).await?;
        }
        self.standing(subject).await
    }

    async fn standing(&self, subject: &Subject) -> Result<Standing, Error> {
        let mut sql = self.store.read();
        let (settings, history) = (sql.effective(&subject.into()).await?, sql.history(subject).await?);
        let notes =
            if history.0.is_empty() { Vec::from_iter(self.note_on_namesake(subject).await) } else { Vec::new() };
        Ok(Standing { settings, history, latest: sql.latest(subject).await?, notes })
    }

    async fn propose(&self, subject: &Subject, standing: &Standing, upload: Upload) -> Result<Proposal, Error> {
        let Upload { file_name, format, text, imports, mut references, properties, message, revision } = upload;
        let format = match (&file_name, format) {
            (Some(name), _) => Format::of_file(name)?,
            (None, format) => format.ok_or_else(|| Invalid::new("it has neither a file name nor a format"))?,
        };
        let (policy, text) = (standing.settings.policy(&subject.into()), cleaned(&text));
        policy.check_size(file_name.as_deref().unwrap_or("The schema"), &text)?;
        let (mut files, mut names) = (Vec::new(), BTreeSet::new());
        for Import { name, text } in imports {
            policy.check_size(&name, &text)?;
            if !names.insert(name.clone()) {
                return Err(Invalid::new(format!("two imports are named {name:?}")).into());
            }
            files.push(Import { name, text: cleaned(&text) });
        }
        check_properties(properties.as_ref())?;
        let mut referred = self.resolve(subject, &mut references, false).await?;
        referred.retain(|import| !names.contains(&import.name));
        references.retain(|reference| !names.contains(&reference.name));
        let source = Source { format, text, imports: [files.clone(), referred].concat() };
        let named = |error: Error| match (&error.invalid, &file_name) {
            (Some(invalid), Some(name)) => invalid.clone().in_file(name).into(),
            _ => error,
        };
        if format == Format::Json {
            check_has_keyword(&source.text).map_err(|invalid| named(invalid.into()))?;
        }
        let draft = |references| {
            let normalize = standing.settings.config.normalize == Some(true);
            Draft { normalize, ..Draft::new(subject, source.clone(), references, Scrutiny::New) }
        };
        let mut candidate = self.parse(draft(references.clone())).await.map_err(named)?;
        let (mut planned, mut on_broker, latest) = (Planned::default(), None, standing.latest.as_ref());
        if subject.is_topic() {
            let stored = latest.and_then(|latest| latest.on_broker.as_ref());
            on_broker = Some(self.form_for_broker(&candidate, stored, message, properties).await.map_err(named)?);
        } else {
            if message.is_some() {
                return Err(ErrorKind::InvalidValue
                    .because("A message is named only for a Pulsar topic: a subject holds the whole file."));
            }
            if !files.is_empty() {
                planned = self.plan_imports(subject, &source, &references, &files).await?;
                candidate = self.parse(draft(planned.references.clone())).await?;
            }
            let before = latest.and_then(|latest| latest.schema.content.metadata.clone()).unwrap_or_default();
            let metadata = properties.map(|properties| Metadata { properties, ..before });
            candidate.attach((metadata.as_ref(), None), latest, &standing.settings.config);
        }
        let origin = file_name.unwrap_or_default();
        Ok(Proposal { candidate, on_broker, imports: planned, restored_from: None, origin, revision })
    }

    /// Without an attempt, it is a dry run.
    async fn conclude(
        &self,
        subject: &Subject,
        standing: Standing,
        proposal: Proposal,
        attempt: Option<&Attempt>,
    ) -> Result<Outcome, Error> {
        let Standing { settings, history, latest, notes } = standing;
        let policy = settings.policy(&subject.into());
        let (status, report, changes) = (Status::Acceptable, Report::passed(policy.mode), Vec::new());
        let mut outcome =
            Outcome { status, subject: subject.to_string(), version: None, id: None, report, changes, notes };
        // Before the revision is looked at, so that a request which is sent twice is no conflict.
        if let Some(latest) = latest.as_ref().filter(|latest| proposal.repeats(latest)) {
            if subject.is_topic() && attempt.is_some() {
                self.enforce_mode(subject).await?;
            }
            return Ok(Outcome {
                status: Status::Unchanged,
                version: Some(latest.summary.version),
                id: Some(latest.summary.id),
                ..outcome
            });
        }
        settings.check_writable(subject)?;
        if settings.access == Some(Access::Import) {
            return Err(
                ErrorKind::NotPermitted.because(format_args!("'{subject}' is in import mode, and takes only imports."))
            );
        }
        check_revision(&mut self.store.read(), &subject.into(), proposal.revision).await?;

        let Proposal { candidate, on_broker, imports, restored_from, origin, .. } = proposal;
        outcome.report = self.judge(subject, (&settings, &history), &candidate, on_broker.as_ref()).await?;
        if outcome.report.compatible {
            outcome.report.problems = imports.problems;
        }
        if let (Some(latest), Some(new)) = (&latest, candidate.definition.clone())
            && let Ok(Some(old)) = self.definition_of(latest).await
            && old.format() == new.format()
        {
            outcome.changes = self.think(move || diff(&old, &new, policy.rules())).await?;
        }
        if let Some(attempt) = attempt.filter(|_| outcome.report.problems.is_empty()) {
            let warnings = outcome
                .report
                .warnings
                .iter()
                .map(|warning| format!("warning: {}: {}", warning.heading(), warning.reason));
            let detail = [origin.clone()]
                .into_iter()
                .chain(warnings)
                .filter(|part| !part.is_empty())
                .collect::<Vec<_>>()
                .join("; ");
            let new = NewVersion { restored_from, on_broker, ..candidate.into_version(subject, history.next_number()) };
            let made = match subject.is_topic() {
                true => self.publish(new, &history, policy, attempt, detail).await?,
                false => Ok((
                    new.number,
                    self.store.add_versions(&[imports.versions, vec![new]].concat(), attempt, &detail).await?,
                )),
            };
            match made {
                Ok((number, id)) => {
                    (outcome.status, outcome.version, outcome.id) = (Status::Created, Some(number), Some(id))
                }
                Err(finding) => {
                    outcome.report.problems.push(Finding { against: "the broker's versions".to_owned(), ..finding })
                }
            }
        }
        if !outcome.report.problems.is_empty() {
            (outcome.status, outcome.report.compatible) = (Status::Refused, false);
            if let Some(attempt) = attempt {
                self.record_incompatible(attempt, &origin, &outcome.report).await;
            }
        }
        Ok(outcome)
    }
}

impl Proposal {
    fn repeats(&self, latest: &Version) -> bool {
        let (new, old) = (&self.candidate.content, &latest.schema.content);
        let has_same_meaning = match (&self.on_broker, &latest.on_broker) {
            (Some(new), Some(old)) => new.is_like(old),
            _ => {
                Metadata::unstamped(new.metadata.as_ref()) == Metadata::unstamped(old.metadata.as_ref())
                    && new.rule_set == old.rule_set
            }
        };
        // Protobuf's docs are comments, which printing drops.
        let has_same_docs = new.format != Some(Format::Protobuf)
            || self.candidate.written.split_whitespace().eq(latest.text().split_whitespace());
        (new.format, &new.text, &new.references, &new.imports) == (old.format, &old.text, &old.references, &old.imports)
            && has_same_meaning
            && has_same_docs
    }
}

/// As editors on any system save it.
fn cleaned(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
}
