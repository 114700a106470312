//! A subject's first page: its policy, the upload, and its history.

use askama::Template;
use axum::http::StatusCode;
use frazil_registry::{State, VersionSummary, Which};
use serde::Deserialize;

use super::editor::Draft;
use super::frame::{Frame, Visit, show_as};
use super::head::{Head, Named, View};
use super::verdict::Changes;
use super::{Answer, words};
use crate::request::InQuery;

const HISTORY_ROWS: usize = 20;

/// What the form that led here did.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Done {
    Created,
    Unchanged,
    Policy,
    Deleted,
    Recovered,
}

#[derive(Default, Deserialize)]
pub(super) struct Query {
    done: Option<Done>,
    version: Option<i64>,
    /// Where the history's page begins.
    before: Option<i64>,
}

impl Query {
    pub fn after(done: Option<Done>) -> Self {
        Self { done, ..Self::default() }
    }
}

#[derive(Template)]
#[template(path = "overview.html")]
struct OverviewPage {
    frame: Frame,
    head: Head,
    draft: Draft,
    news: Option<String>,
    changes: Option<Changes>,
    history: Vec<VersionSummary>,
    /// Where the next page begins, and whether there is one before this.
    older: Option<i64>,
    has_newer: bool,
}

pub(super) async fn page(visit: Visit, Named { subject, .. }: Named, InQuery(query): InQuery<Query>) -> Answer {
    let head = Head::load(&visit, &subject, View::Overview).await?;
    let draft = Draft::after(&head, head.active_version(&visit).await?.as_ref());
    show(&visit, head, draft, query, StatusCode::OK).await
}

pub(super) async fn show(visit: &Visit, head: Head, draft: Draft, query: Query, status: StatusCode) -> Answer {
    let versions = &head.overview.versions;
    let meant = versions.iter().find(|version| Some(version.version) == query.version);
    let news = query.done.and_then(|done| news(&head, done, meant));
    let mut changes = None;
    if let Some(made) = meant.filter(|_| news.is_some() && query.done == Some(Done::Created)) {
        let compared = visit.app.registry.compare(&head.subject, None, Which::Number(made.version)).await;
        changes = compared.ok().map(|compared| Changes(compared.changes));
    }
    let mut earlier =
        versions.iter().rev().filter(|version| query.before.is_none_or(|before| version.version < before));
    let history: Vec<_> = earlier.by_ref().take(HISTORY_ROWS).cloned().collect();
    let older = earlier.next().map(|version| version.version + 1);
    let (frame, has_newer) = (head.frame(visit, "Overview"), query.before.is_some());
    show_as(status, &OverviewPage { frame, head, draft, news, changes, history, older, has_newer })
}

/// The URL may be an old one, so nothing is said that is no longer so.
fn news(head: &Head, done: Done, meant: Option<&VersionSummary>) -> Option<String> {
    let Some(meant) = meant else { return (done == Done::Policy).then(|| "The policy is saved.".to_owned()) };
    let (number, is_active, is_deleted) = (meant.version, head.is_active(meant), meant.state == State::Deleted);
    Some(match (done, meant.restored_from) {
        (Done::Created, Some(old)) if is_active => {
            format!("Version {number} is now the active version, restored from version {old}.")
        }
        (Done::Created, None) if is_active => format!("Version {number} is now the active version."),
        (Done::Unchanged, _) if is_active => {
            format!("Version {number} is the active version, and has this schema already.")
        }
        (Done::Deleted, _) if is_deleted => format!("Version {number} is deleted. Its id still resolves."),
        (Done::Recovered, _) if !is_deleted => format!("Version {number} is recovered."),
        _ => return None,
    })
}

pub(super) fn url_after(subject_url: &str, done: Done, version: Option<i64>) -> String {
    let version = version.map(|version| format!("&version={version}")).unwrap_or_default();
    format!("{subject_url}?done={}{version}", words::word(done).to_lowercase())
}
