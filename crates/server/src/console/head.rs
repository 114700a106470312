//! What all pages of one subject share.

use std::collections::HashMap;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use frazil_registry::{ErrorKind, Listed, Overview, Role, State, Subject, Version, VersionSummary, Which};

use super::frame::{Frame, Section, Tab, Visit};
use super::links;
use crate::app::Shared;
use crate::failure::Failure;
use crate::request::InPath;

/// A subject's name in two parts, of which the first is the same for many.
pub(super) struct Name {
    pub prefix: String,
    pub short: String,
}

impl Name {
    pub fn of(subject: &Subject) -> Self {
        match subject.topic() {
            Some(topic) => Self {
                prefix: format!("{}/{}/", topic.tenant(), topic.namespace()),
                short: topic.short_name().to_owned(),
            },
            None => {
                let (whole, short) = (subject.to_string(), subject.name().to_owned());
                Self { prefix: whole.strip_suffix(&short).unwrap_or_default().to_owned(), short }
            }
        }
    }
}

/// What a URL names.
pub(super) struct Named {
    pub subject: Subject,
    pub which: Which,
}

impl FromRequestParts<Shared> for Named {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, app: &Shared) -> Result<Self, Failure> {
        let InPath(path) = InPath::<HashMap<String, String>>::from_request_parts(parts, app).await?;
        let part = |name: &str| path.get(name).map_or("", String::as_str);
        let topic = || format!("persistent://{}/{}/{}", part("tenant"), part("namespace"), part("topic"));
        let subject = app.registry.unaliased(&path.get("subject").cloned().unwrap_or_else(topic).parse()?).await?;
        let which = path.get("version").map_or(Ok(Which::Latest), |version| Which::parse(version, &subject))?;
        Ok(Self { subject, which })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum View {
    Overview,
    Schema,
    Editor,
    Compare,
    Grid,
    Messages,
    Decode,
    Tables,
}

pub(super) struct Head {
    pub subject: Subject,
    pub name: Name,
    pub url: String,
    pub overview: Overview,
    pub can_write: bool,
    pub view: View,
}

impl Head {
    /// Only the editor takes a Confluent subject that does not exist yet.
    pub async fn load(visit: &Visit, subject: &Subject, view: View) -> Result<Self, Failure> {
        let registry = &visit.app.registry;
        let overview = match registry.overview(subject).await {
            Err(error) if error.kind == ErrorKind::NoSubject && view == View::Editor && !subject.is_topic() => {
                let (policy, revision) = registry.policy(&subject.into()).await?;
                let (subject, versions) = (subject.to_string(), Vec::new());
                Overview {
                    subject,
                    is_topic: false,
                    policy,
                    is_writable: true,
                    revision,
                    versions,
                    broker_problem: None,
                }
            }
            other => other?,
        };
        let can_write = overview.is_writable && visit.actor.role >= Role::Write;
        Ok(Self {
            subject: subject.clone(),
            name: Name::of(subject),
            url: links::subject(subject),
            overview,
            can_write,
            view,
        })
    }

    pub fn frame(&self, visit: &Visit, title: &str) -> Frame {
        let section = if self.overview.is_topic { Section::Topics } else { Section::Subjects };
        visit.frame(section, format!("{title} · {}", self.name.short))
    }

    pub fn live(&self) -> impl DoubleEndedIterator<Item = &VersionSummary> {
        self.overview.versions.iter().filter(|version| version.state == State::Live)
    }

    pub fn active(&self) -> Option<&VersionSummary> {
        self.live().next_back()
    }

    pub fn is_active(&self, version: &VersionSummary) -> bool {
        self.active() == Some(version)
    }

    pub async fn active_version(&self, visit: &Visit) -> Result<Option<Version>, Failure> {
        let Some(number) = self.active().map(|active| Which::Number(active.version)) else { return Ok(None) };
        Ok(Some(visit.app.registry.version(&self.subject, number, Listed::Both).await?))
    }

    pub fn audit_url(&self) -> String {
        links::with_query("/ui/audit", &[("subject", &self.overview.subject)])
    }

    pub fn tabs(&self) -> Vec<Tab> {
        let (has_version, exists) =
            (self.active().is_some(), self.overview.is_topic || !self.overview.versions.is_empty());
        let all = [
            (View::Overview, "Overview", "", exists),
            (View::Schema, "Schema", "/versions/latest", has_version),
            (View::Editor, "Editor", "/edit", true),
            (View::Compare, "Compare", "/compare", has_version),
            (View::Grid, "Who reads what", "/grid", has_version),
            (View::Messages, "Messages", "/messages", self.overview.is_topic),
            (View::Decode, "Decode", "/decode", has_version),
            (View::Tables, "Table", "/tables", exists),
        ];
        let shown = all.into_iter().filter(|(view, .., applies)| *applies || *view == self.view);
        shown
            .map(|(view, label, path, _)| Tab {
                label,
                url: format!("{}{path}", self.url),
                is_current: view == self.view,
            })
            .collect()
    }
}
