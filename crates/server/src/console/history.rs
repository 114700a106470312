//! Restoring, deleting and recovering a version, each after a confirmation.

use askama::Template;
use axum::Form;
use axum::http::StatusCode;
use frazil_registry::{Action, ErrorKind, Listed, Removal, Role, Status, Which};
use serde::Deserialize;

use super::frame::{Frame, Visit, go_to, show_as};
use super::head::{Head, Named, View};
use super::overview::{Done, url_after};
use super::verdict::{Changes, Verdict};
use super::{Answer, editor, links, words};
use crate::failure::Failure;

#[derive(Template)]
#[template(path = "confirm.html")]
struct ConfirmPage {
    frame: Frame,
    head: Head,
    action: Action,
    number: i64,
    /// From the active version to the one that would be restored.
    changes: Option<Changes>,
    refusal: Option<Verdict>,
    problem: Option<String>,
}

impl ConfirmPage {
    async fn load(visit: &Visit, Named { subject, which }: &Named, action: Action) -> Result<Self, Failure> {
        if subject.is_topic() && action != Action::Restore {
            let why = "A topic's versions are not deleted or recovered here. To go back, restore an earlier one.";
            return Err(Failure::new(StatusCode::NOT_FOUND, why));
        }
        let (registry, head) = (&visit.app.registry, Head::load(visit, subject, View::Overview).await?);
        let (number, mut changes) = (registry.version(subject, *which, Listed::Both).await?.summary.version, None);
        if action == Action::Restore && head.active().is_some() {
            changes = Some(Changes(registry.compare(subject, Some(Which::Latest), *which).await?.changes));
        }
        let frame = head.frame(visit, &format!("{action:?} version {number}"));
        Ok(Self { frame, head, action, number, changes, refusal: None, problem: None })
    }
}

async fn ask(visit: &Visit, named: &Named, action: Action, failure: Option<Failure>) -> Answer {
    let (status, problem) = failure.map_or((StatusCode::OK, None), |failure| (failure.status(), Some(failure.message)));
    show_as(status, &ConfirmPage { problem, ..ConfirmPage::load(visit, named, action).await? })
}

pub(super) async fn ask_to_restore(visit: Visit, named: Named) -> Answer {
    ask(&visit, &named, Action::Restore, None).await
}

pub(super) async fn ask_to_delete(visit: Visit, named: Named) -> Answer {
    ask(&visit, &named, Action::Delete, None).await
}

pub(super) async fn ask_to_recover(visit: Visit, named: Named) -> Answer {
    ask(&visit, &named, Action::Recover, None).await
}

#[derive(Deserialize)]
pub(super) struct Seen {
    revision: i64,
}

pub(super) async fn restore(visit: Visit, named: Named, Form(seen): Form<Seen>) -> Answer {
    let Visit { app, actor } = &visit;
    app.allow(actor, Role::Write, Action::Restore, &named.subject).await?;
    match app.registry.restore(&named.subject, named.which, Some(seen.revision), actor).await {
        Ok(outcome) if outcome.status == Status::Refused => {
            let refusal = Some(Verdict::of(outcome, &format!("version {}", named.which), true));
            let page = ConfirmPage::load(&visit, &named, Action::Restore).await?;
            show_as(StatusCode::CONFLICT, &ConfirmPage { refusal, ..page })
        }
        Ok(outcome) => go_to(&editor::url_after(&outcome)),
        Err(error) => ask(&visit, &named, Action::Restore, Some(error.into())).await,
    }
}

pub(super) async fn delete(visit: Visit, named: Named) -> Answer {
    let (Visit { app, actor }, subject) = (&visit, &named.subject);
    app.allow(actor, Role::Write, Action::Delete, subject).await?;
    let number = app.registry.version(subject, named.which, Listed::Both).await?.summary.version;
    match app.registry.delete(subject, Some(Which::Number(number)), Removal::Soft, actor).await {
        Err(error) if error.kind != ErrorKind::VersionDeleted => {
            ask(&visit, &named, Action::Delete, Some(error.into())).await
        }
        _ => go_to(&url_after(&links::subject(subject), Done::Deleted, Some(number))),
    }
}

pub(super) async fn recover(visit: Visit, named: Named) -> Answer {
    let (Visit { app, actor }, subject) = (&visit, &named.subject);
    app.allow(actor, Role::Write, Action::Recover, subject).await?;
    let number = app.registry.version(subject, named.which, Listed::Both).await?.summary.version;
    match app.registry.recover(subject, number, actor).await {
        Ok(()) => go_to(&url_after(&links::subject(subject), Done::Recovered, Some(number))),
        Err(error) => ask(&visit, &named, Action::Recover, Some(error.into())).await,
    }
}
