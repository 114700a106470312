//! A request to the Confluent API, read as leniently as its clients need.

use axum::extract::{FromRequestParts, RawPathParams};
use axum::http::header::{ACCEPT, CONTENT_TYPE};
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use frazil_registry::{Action, Actor, Error, Listed, Registry, Role, Scope, Subject, Which};
use serde::Serialize;

use crate::app::Shared;
use crate::failure::Failure;
use crate::request::{InQuery, JSON_TYPES, header, media_type};

pub(super) struct Call {
    app: Shared,
    pub actor: Actor,
    path: RawPathParams,
    query: Vec<(String, String)>,
    answer_type: &'static str,
}

/// Without more than a code and a message, since old clients reject other keys.
pub(super) struct Refusal(Failure);

pub(super) type Answer = Result<Response, Refusal>;

impl From<Failure> for Refusal {
    fn from(failure: Failure) -> Self {
        Self(Failure { invalid: None, ..failure })
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Failure::from(error).into()
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        ([(CONTENT_TYPE, JSON_TYPES[0])], self.0).into_response()
    }
}

impl FromRequestParts<Shared> for Call {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, app: &Shared) -> Result<Self, Refusal> {
        let unacceptable = || Failure::new(StatusCode::NOT_ACCEPTABLE, "This route answers only in JSON.");
        let answer_type = choose_type(header(&parts.headers, ACCEPT).unwrap_or_default()).ok_or_else(unacceptable)?;
        let path = RawPathParams::from_request_parts(parts, app).await;
        let path = path.map_err(|error| Failure::new(StatusCode::BAD_REQUEST, error.body_text()))?;
        let InQuery(query) = InQuery::from_request_parts(parts, app).await?;
        let actor = parts.extensions.remove().ok_or_else(|| Failure::coded(40101, "This registry needs a login."))?;
        Ok(Self { app: app.clone(), actor, path, query, answer_type })
    }
}

fn choose_type(accept: &str) -> Option<&'static str> {
    let accepted: Vec<_> = accept.split(',').map(media_type).collect();
    let has = |kind: &str| accepted.iter().any(|accepted| accepted == kind);
    JSON_TYPES
        .into_iter()
        .find(|kind| has(kind))
        .or_else(|| ["", "*/*", "application/*"].into_iter().any(has).then_some(JSON_TYPES[0]))
}

impl Call {
    pub fn registry(&self) -> &Registry {
        &self.app.registry
    }

    pub async fn allow(&self, needed: Role, action: Action, subject: impl ToString) -> Result<(), Refusal> {
        Ok(self.app.allow(&self.actor, needed, action, subject).await?)
    }

    pub fn in_path(&self, name: &str) -> Option<&str> {
        self.path.iter().find(|(key, _)| *key == name).map(|(_, value)| value)
    }

    pub fn values<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.query.iter().filter(move |(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// Empty if it is not there.
    pub fn value<'a>(&'a self, name: &'a str) -> &'a str {
        self.values(name).next().unwrap_or_default()
    }

    /// Python writes `True`.
    pub fn flag(&self, name: &str) -> bool {
        self.value(name).eq_ignore_ascii_case("true")
    }

    pub fn listed(&self) -> Listed {
        match (self.flag("deletedOnly"), self.flag("deleted")) {
            (true, _) => Listed::Deleted,
            (_, true) => Listed::Both,
            _ => Listed::Live,
        }
    }

    /// The context that stands before the route, with its dot.
    pub fn context(&self) -> Option<String> {
        let name = self.in_path("context")?.trim_matches(':');
        Some(if name.starts_with('.') { name.to_owned() } else { format!(".{name}") })
    }

    /// A subject or a prefix, in the route's context unless it has its own.
    pub fn qualified(&self, name: &str) -> String {
        match self.context().filter(|_| !name.starts_with(":.") && !name.starts_with(":*:")) {
            Some(context) => format!(":{context}:{name}"),
            None => name.to_owned(),
        }
    }

    pub fn subject(&self) -> Result<Subject, Error> {
        self.qualified(self.in_path("subject").unwrap_or_default()).parse()
    }

    pub fn scope(&self) -> Result<Scope, Error> {
        self.qualified(self.in_path("subject").unwrap_or_default()).parse()
    }

    pub fn which(&self, subject: &Subject) -> Result<Option<Which>, Error> {
        self.in_path("version").map(|text| Which::parse(text, subject)).transpose()
    }

    /// What `offset` and `limit` leave.
    pub fn page<T>(&self, all: impl IntoIterator<Item = T>) -> Vec<T> {
        let (offset, limit) =
            (self.value("offset").parse().unwrap_or(0), self.value("limit").parse().unwrap_or(usize::MAX));
        all.into_iter().skip(offset).take(limit).collect()
    }

    pub fn reply(&self, body: &impl Serialize) -> Answer {
        match serde_json::to_string(body) {
            Ok(text) => self.reply_text(text),
            Err(error) => Err(Failure::new(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into()),
        }
    }

    pub fn reply_text(&self, text: String) -> Answer {
        Ok(([(CONTENT_TYPE, HeaderValue::from_static(self.answer_type))], text).into_response())
    }
}
