//! Lists of topics and of subjects, and the search through both.

use askama::Template;
use axum::http::StatusCode;
use frazil_registry::{Listing, Page, Role, Subject, SubjectSummary};
use indicatif::HumanCount;
use serde::Deserialize;

use super::frame::{Frame, Section, Visit, go_to, show, show_as};
use super::head::Name;
use super::{Answer, links, words};
use crate::request::InQuery;

const PAGE_SIZE: u32 = 50;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Kind {
    Topics,
    Subjects,
    Search,
}

struct Row {
    name: Name,
    url: String,
    summary: SubjectSummary,
}

#[derive(Template)]
#[template(path = "list.html")]
struct ListPage {
    frame: Frame,
    kind: Kind,
    path: &'static str,
    page: Page,
    rows: Vec<Row>,
    total: i64,
    /// On a search's first page: the broker's topics of that name that have no schema.
    bare_topics: Vec<Row>,
    /// Whether more of the broker's topics have that name than were looked at.
    has_more_topics: bool,
    broker_problem: Option<String>,
    has_broker: bool,
    can_write: bool,
    /// A name for a new subject, and what is wrong with it.
    refused_name: Option<(String, String)>,
}

impl ListPage {
    async fn load(visit: &Visit, kind: Kind, page: Page) -> Result<Self, frazil_registry::Error> {
        let (registry, page) = (&visit.app.registry, Page { limit: Some(PAGE_SIZE), ..page });
        let is_new_search = kind == Kind::Search && page.offset == 0 && !page.deleted && !page.q.trim().is_empty();
        let topics = match is_new_search && registry.broker().is_ok() {
            true => registry.list_topics(&page).await?,
            false => Listing::default(),
        };
        let mut bare_topics = Vec::new();
        for summary in topics.subjects.into_iter().filter(|topic| topic.latest.is_none()) {
            let subject = summary.subject.parse()?;
            bare_topics.push(Row { name: Name::of(&subject), url: links::subject(&subject), summary });
        }
        let (section, title, path, listing) = match kind {
            Kind::Topics => (Section::Topics, "Eligible topics", "/ui/topics", registry.list_topics(&page).await?),
            Kind::Subjects => {
                (Section::Subjects, "Confluent subjects", "/ui/subjects", registry.list_subjects(&page).await?)
            }
            Kind::Search => (Section::None, "Search", "/ui/search", registry.search(&page).await?),
        };
        let (Listing { subjects, total, broker_problem }, mut rows) = (listing, Vec::new());
        for summary in subjects {
            let subject = summary.subject.parse()?;
            let text = page.q.trim().to_lowercase();
            let is_by_id = summary.matching_fields.is_empty() && !summary.subject.to_lowercase().contains(&text);
            let url = match summary.latest.as_ref().filter(|_| is_by_id) {
                Some(found) => format!("{}/versions/{}", links::subject(&subject), found.version),
                None => links::subject(&subject),
            };
            rows.push(Row { name: Name::of(&subject), url, summary });
        }
        let mut frame = visit.frame(section, title);
        if kind == Kind::Search {
            frame.query = page.q.clone();
        }
        let (has_broker, can_write) = (registry.broker().is_ok(), visit.actor.role >= Role::Write);
        Ok(Self {
            frame,
            kind,
            path,
            page,
            rows,
            total,
            bare_topics,
            has_more_topics: topics.total > i64::from(PAGE_SIZE),
            broker_problem: broker_problem.or(topics.broker_problem),
            has_broker,
            can_write,
            refused_name: None,
        })
    }

    fn at(&self, offset: u32) -> String {
        let deleted = if self.page.deleted { "true" } else { "" };
        links::with_query(self.path, &[("q", &self.page.q), ("deleted", deleted), ("offset", &offset.to_string())])
    }

    fn previous(&self) -> Option<String> {
        (self.page.offset > 0).then(|| self.at(self.page.offset.saturating_sub(PAGE_SIZE)))
    }

    fn next(&self) -> Option<String> {
        let offset = self.page.offset.saturating_add(PAGE_SIZE);
        (i64::from(offset) < self.total).then(|| self.at(offset))
    }

    fn extent(&self) -> String {
        let (first, total) = (u64::from(self.page.offset), HumanCount(self.total.unsigned_abs()));
        let found = format!("{} to {} of {total}", HumanCount(first + 1), HumanCount(first + self.rows.len() as u64));
        let bare = format!("{} without a schema", words::counted(self.bare_topics.len(), "topic"));
        match (self.rows.is_empty(), self.bare_topics.is_empty()) {
            (_, true) => found,
            (true, false) => bare,
            (false, false) => format!("{found}, and {bare}"),
        }
    }
}

pub(super) async fn home(visit: Visit) -> Answer {
    let kind = if visit.app.registry.broker().is_ok() { Kind::Topics } else { Kind::Subjects };
    show(&ListPage::load(&visit, kind, Page::default()).await?)
}

pub(super) async fn topics(visit: Visit, InQuery(page): InQuery<Page>) -> Answer {
    show(&ListPage::load(&visit, Kind::Topics, page).await?)
}

pub(super) async fn subjects(visit: Visit, InQuery(page): InQuery<Page>) -> Answer {
    show(&ListPage::load(&visit, Kind::Subjects, page).await?)
}

pub(super) async fn search(visit: Visit, InQuery(page): InQuery<Page>) -> Answer {
    show(&ListPage::load(&visit, Kind::Search, page).await?)
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct NewSubject {
    name: String,
}

/// A subject is made by its first version, so this only leads to the editor.
pub(super) async fn new_subject(visit: Visit, InQuery(NewSubject { name }): InQuery<NewSubject>) -> Answer {
    match name.trim().parse::<Subject>() {
        Ok(subject) => go_to(&format!("{}/edit", links::subject(&subject))),
        Err(error) => {
            let list = ListPage::load(&visit, Kind::Subjects, Page::default()).await?;
            let refused_name = Some((name, error.to_string()));
            show_as(StatusCode::UNPROCESSABLE_ENTITY, &ListPage { refused_name, ..list })
        }
    }
}
