//! What is around every page, and who is looking at it.

use askama::Template;
use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::http::request::Parts;
use axum::response::{Html, IntoResponse, Redirect, Response};
use frazil_registry::{Actor, Role};

use super::{Answer, assets};
use crate::app::Shared;
use crate::failure::Failure;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Section {
    Topics,
    Subjects,
    Tables,
    Audit,
    Defaults,
    None,
}

pub(super) struct Frame {
    pub title: String,
    section: Section,
    /// None where nobody logs in.
    pub user: Option<Actor>,
    /// Whether the other pages can be reached.
    pub is_inside: bool,
    /// What stands in the search box.
    pub query: String,
}

/// A link in a row of them, of which one may be to the present page.
pub(super) struct Tab {
    pub label: &'static str,
    pub url: String,
    pub is_current: bool,
}

impl Frame {
    pub fn new(app: &Shared, actor: Option<&Actor>, section: Section, title: impl Into<String>) -> Self {
        let needs_login = app.registry.needs_login();
        let (user, is_inside) = (actor.filter(|_| needs_login).cloned(), actor.is_some() || !needs_login);
        Self { title: title.into(), section, user, is_inside, query: String::new() }
    }

    pub fn asset(&self, name: &str) -> String {
        assets::url(name)
    }

    pub fn sections(&self) -> [Tab; 5] {
        [
            (Section::Topics, "Eligible topics", "/ui/topics"),
            (Section::Subjects, "Confluent subjects", "/ui/subjects"),
            (Section::Tables, "Tables", "/ui/tables"),
            (Section::Audit, "Audit Logs", "/ui/audit"),
            (Section::Defaults, "Defaults", "/ui/defaults"),
        ]
        .map(|(section, label, url)| Tab { label, url: url.to_owned(), is_current: section == self.section })
    }
}

pub(super) struct Visit {
    pub app: Shared,
    pub actor: Actor,
}

impl FromRequestParts<Shared> for Visit {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, app: &Shared) -> Result<Self, Failure> {
        let actor = parts.extensions.get().cloned();
        Ok(Self { app: app.clone(), actor: actor.ok_or_else(|| Failure::new(StatusCode::FORBIDDEN, "Log in first."))? })
    }
}

impl Visit {
    pub fn frame(&self, section: Section, title: impl Into<String>) -> Frame {
        Frame::new(&self.app, Some(&self.actor), section, title)
    }

    /// Every consumer holds a login with the role read, which must not open all topics' data to it.
    pub fn allow_messages(&self) -> Result<(), Failure> {
        let Actor { name, role } = &self.actor;
        let why = format!("Seeing messages needs the role write, and {name} has the role {role}.");
        if *role >= Role::Write { Ok(()) } else { Err(Failure::new(StatusCode::FORBIDDEN, why)) }
    }
}

pub(super) fn show(page: &impl Template) -> Answer {
    show_as(StatusCode::OK, page)
}

pub(super) fn show_as(status: StatusCode, page: &impl Template) -> Answer {
    let html = page.render().map_err(|error| Failure::new(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))?;
    Ok((status, Html(html)).into_response())
}

pub(super) fn go_to(url: &str) -> Answer {
    Ok(Redirect::to(url).into_response())
}

/// A file to be saved, and never shown.
pub(super) fn attachment(name: &str, kind: &str, body: impl IntoResponse) -> Response {
    let name = name.replace(|letter: char| !letter.is_ascii_alphanumeric() && !"-._".contains(letter), "_");
    let disposition = format!("attachment; filename=\"{name}\"");
    ([(CONTENT_TYPE, kind), (CONTENT_DISPOSITION, &disposition)], body).into_response()
}
