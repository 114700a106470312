//! Offering a schema: the editor, and what becomes of its form, which the overview has too.

mod draft;
mod trial;

use askama::Template;
use axum::extract::Multipart;
use axum::http::StatusCode;
pub(super) use draft::Draft;
use frazil_compat::{Format, Invalid};
use frazil_registry::{Action, Error, ErrorKind, Listed, Outcome, PolicyChange, Role, Status, Upload, Which};
use serde::Deserialize;

use self::draft::Intent;
use self::trial::{Candidate, Impact, Trial};
use super::code::{Code, laid_out};
use super::frame::{Frame, Visit, go_to, show, show_as};
use super::head::{Head, Named, View};
use super::meanwhile::Meanwhile;
use super::overview::{self, Done};
use super::verdict::Verdict;
use super::{Answer, links, words};
use crate::failure::Failure;
use crate::request::InQuery;

#[derive(Default)]
struct Findings {
    verdict: Option<Verdict>,
    trial: Option<Result<Trial, String>>,
    impacts: Vec<Impact>,
    /// Where the text is wrong: the place, and the lines up to it.
    fault: Option<(usize, usize, Code)>,
    has_saved_policy: bool,
}

enum Step {
    Judged(Box<Outcome>),
    PolicySaved,
    /// Versions would retire, and the form now asks whether they may.
    Unconfirmed,
}

#[derive(Template)]
#[template(path = "editor.html")]
struct EditorPage {
    frame: Frame,
    head: Head,
    draft: Draft,
    findings: Findings,
}

impl EditorPage {
    fn is_only_policy(&self) -> bool {
        self.draft.intent == Intent::SavePolicy
    }
}

#[derive(Deserialize)]
pub(super) struct Query {
    /// The version to begin with, in place of the active one.
    from: Option<i64>,
}

pub(super) async fn page(visit: Visit, Named { subject, .. }: Named, InQuery(query): InQuery<Query>) -> Answer {
    let head = Head::load(&visit, &subject, View::Editor).await?;
    let start = match query.from {
        Some(number) => Some(visit.app.registry.version(&subject, Which::Number(number), Listed::Both).await?),
        None => head.active_version(&visit).await?,
    };
    let text = start.as_ref().filter(|start| start.summary.format.is_some()).map(|start| laid_out(start.text()));
    let draft = Draft { text: Some(text.unwrap_or_default()), ..Draft::after(&head, start.as_ref()) };
    show(&EditorPage { frame: head.frame(&visit, "Editor"), head, draft, findings: Findings::default() })
}

pub(super) async fn submit(visit: Visit, Named { subject, .. }: Named, form: Multipart) -> Answer {
    let mut draft = Draft::read(form).await?;
    match draft.intent {
        Intent::Upload => visit.app.allow(&visit.actor, Role::Write, Action::Upload, &subject).await?,
        Intent::SavePolicy => visit.app.allow(&visit.actor, Role::Write, Action::Policy, &subject).await?,
        Intent::Test => visit.allow_messages()?,
        Intent::Check => {}
    }
    let mut head = Head::load(&visit, &subject, View::Editor).await?;
    let active = head.active_version(&visit).await?;
    active.iter().for_each(|active| draft.drop_imports_of(active));
    let mut draft = visit.app.registry.think(move || (draft.name_imports(), draft).1).await?;

    let (mut findings, mut status) = (Findings::default(), StatusCode::UNPROCESSABLE_ENTITY);
    let mut is_told = false;
    let upload = if draft.intent == Intent::SavePolicy { Some(Upload::default()) } else { draft.upload() };
    if let Some((change, upload)) = draft.policy.change().zip(upload) {
        match carry_out(&visit, &head, &mut draft, change, upload.clone(), &mut findings).await {
            Ok(Step::PolicySaved) if draft.has_more_than(&Draft::after(&head, active.as_ref())) => {
                (status, findings.has_saved_policy) = (StatusCode::OK, true);
            }
            Ok(Step::PolicySaved) => return go_to(&overview::url_after(&head.url, Done::Policy, None)),
            Ok(Step::Unconfirmed) => status = StatusCode::CONFLICT,
            Ok(Step::Judged(outcome)) if draft.intent == Intent::Upload && outcome.status != Status::Refused => {
                return go_to(&url_after(&outcome));
            }
            Ok(Step::Judged(outcome)) => {
                let is_upload = draft.intent == Intent::Upload;
                status = if is_upload { StatusCode::CONFLICT } else { StatusCode::OK };
                findings.verdict.insert(Verdict::of(*outcome, "your schema", is_upload)).banner.is_above_editor = true;
                if !is_upload && let Some(candidate) = Candidate::of(&visit, &head, upload, active.as_ref()).await {
                    if draft.intent == Intent::Test {
                        findings.trial = Some(candidate.try_on_messages(&visit).await);
                    }
                    findings.impacts = candidate.impacts(&visit).await;
                }
            }
            Err(error) => {
                is_told = error.kind == ErrorKind::Outdated;
                status = place(error, &mut draft, &mut findings);
            }
        }
    }
    if findings.has_saved_policy || is_told {
        head = Head::load(&visit, &subject, View::Editor).await?;
    }
    let (seen, now) = (draft.policy.revision, head.overview.revision);
    draft.meanwhile = Meanwhile::between(&visit, &(&subject).into(), seen, now).await?;
    // The page goes on guarding against others' changes until one of its own has been refused for them.
    draft.policy.show(head.overview.policy, if is_told { now } else { seen });
    if draft.text.is_none() {
        let query = overview::Query::after(findings.has_saved_policy.then_some(Done::Policy));
        return overview::show(&visit, Head { view: View::Overview, ..head }, draft, query, status).await;
    }
    let title = findings.verdict.as_ref().map_or("Editor", |verdict| verdict.banner.label);
    show_as(status, &EditorPage { frame: head.frame(&visit, title), head, draft, findings })
}

/// Where a form leads that has made a version, or had no need to.
pub(super) fn url_after(outcome: &Outcome) -> String {
    let done = if outcome.status == Status::Created { Done::Created } else { Done::Unchanged };
    overview::url_after(&links::named(&outcome.subject).unwrap_or_default(), done, outcome.version)
}

/// An upload is judged by the policy that stands beside it, which is saved only once the upload is known to pass.
async fn carry_out(
    visit: &Visit,
    head: &Head,
    draft: &mut Draft,
    change: PolicyChange,
    upload: Upload,
    findings: &mut Findings,
) -> Result<Step, Error> {
    let (registry, subject, seen) = (&visit.app.registry, &head.subject, draft.policy.revision);
    if matches!(draft.intent, Intent::Check | Intent::Test) {
        return Ok(Step::Judged(registry.dry_run_after(&change, subject, upload).await?.into()));
    }
    if change != PolicyChange::default() || draft.intent == Intent::SavePolicy {
        let mut live = head.live().count();
        if draft.intent == Intent::Upload {
            let outcome = registry.rehearse(&change, subject, upload.clone(), &visit.actor).await?;
            if outcome.status == Status::Refused {
                return Ok(Step::Judged(outcome.into()));
            }
            live += usize::from(outcome.status == Status::Acceptable);
        }
        // An outdated form is refused below, before there is anything to agree to.
        if let Some(most) = change.max_versions.filter(|most| *most < head.overview.policy.max_versions)
            && seen >= head.overview.revision
            && let surplus @ 1.. = live.saturating_sub(most as usize)
            && !draft.policy.may_retire(most, Some(surplus))
        {
            return Ok(Step::Unconfirmed);
        }
        let change = PolicyChange { revision: Some(seen), ..change };
        let (_, revision) = registry.set_policy(&subject.into(), &change, &visit.actor).await?;
        // Otherwise the policy was so already, and the later revision is someone else's.
        if seen == head.overview.revision {
            (draft.policy.revision, findings.has_saved_policy) = (revision, true);
        }
    }
    if draft.intent == Intent::SavePolicy {
        return Ok(Step::PolicySaved);
    }
    let upload = Upload { revision: Some(draft.policy.revision), ..upload };
    Ok(Step::Judged(registry.upload(subject, upload, &visit.actor).await?.into()))
}

/// Puts an error beside the field that is at fault.
fn place(error: Error, draft: &mut Draft, findings: &mut Findings) -> StatusCode {
    match (error.invalid.as_deref(), error.kind) {
        (Some(invalid @ Invalid { file, missing, .. }), _) => {
            let import = draft.imports.iter().find(|import| Some(&import.name) == file.as_ref());
            if import.is_some() {
                draft.imports_error = Some(invalid.to_string());
            } else {
                let (text, format) = (draft.text.as_deref().unwrap_or_default(), draft.format);
                let place = invalid.line.zip(invalid.column);
                findings.fault = place.map(|(line, column)| (line, column, Code::around(text, format, line, column)));
                draft.text_error = Some(invalid.to_string());
                draft.imports_error =
                    missing.as_ref().map(|name| format!("If {name} is in another file, add it here."));
            }
        }
        (None, ErrorKind::TooLarge) => draft.text_error = Some(error.to_string()),
        (None, _) => draft.problem = Some(error.to_string()),
    }
    Failure::from(error).status()
}
