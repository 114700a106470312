//! The audit log, on a page and as a file.

use std::cmp::Reverse;

use askama::Template;
use axum::body::Body;
use frazil_pulsar::raw::TopicName;
use frazil_registry::{AuditEntry, AuditQuery, Error, Scope, Verdict};
use futures::{StreamExt, stream};
use serde::Deserialize;

use super::frame::{Frame, Section, Visit, attachment, show};
use super::{Answer, links, words};
use crate::request::InQuery;

const PAGE_SIZE: usize = 50;
const OUTCOMES: [Verdict; 3] = [Verdict::Accepted, Verdict::Refused, Verdict::Failed];
/// The byte-order mark makes spreadsheets read it as UTF-8.
const CSV_HEADER: &str = "\u{feff}id,time,actor,action,subject,version,outcome,detail\r\n";

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Filter {
    subject: String,
    outcome: String,
    before: Option<i64>,
}

/// What the rows call the scopes of defaults.
fn defaults() -> [(&'static str, Scope); 2] {
    [("Defaults of topics", Scope::Topics), ("Defaults of subjects", Scope::default_context())]
}

impl Filter {
    fn is_set(&self) -> bool {
        !self.subject.trim().is_empty() || self.outcome().is_some()
    }

    fn outcome(&self) -> Option<Verdict> {
        OUTCOMES.into_iter().find(|outcome| words::word(outcome).eq_ignore_ascii_case(&self.outcome))
    }

    /// The text as it stands, and what a row that shows it may be about. None is any subject.
    fn subjects(&self) -> Vec<Option<String>> {
        let text = self.subject.trim();
        if text.is_empty() {
            return vec![None];
        }
        let scope = defaults().into_iter().find(|(label, _)| *label == text).map(|(_, scope)| scope.to_string());
        let meant = scope.or_else(|| text.parse::<TopicName>().ok().map(|topic| topic.to_string()));
        [text.to_owned()].into_iter().chain(meant.filter(|meant| meant != text)).map(Some).collect()
    }

    /// The newest first.
    async fn entries(&self, visit: &Visit, limit: usize) -> Result<Vec<AuditEntry>, Error> {
        let mut entries = Vec::new();
        for subject in self.subjects() {
            let query = AuditQuery { subject, outcome: self.outcome(), before: self.before, limit: Some(limit as i64) };
            entries.extend(visit.app.registry.audit(&query).await?);
        }
        entries.sort_by_key(|entry| Reverse(entry.id));
        entries.truncate(limit);
        Ok(entries)
    }

    fn url(&self, path: &str, before: Option<i64>) -> String {
        let before = before.map(|id| id.to_string()).unwrap_or_default();
        links::with_query(path, &[("subject", &self.subject), ("outcome", &self.outcome), ("before", &before)])
    }
}

#[derive(Template)]
#[template(path = "audit.html")]
struct AuditPage {
    frame: Frame,
    filter: Filter,
    entries: Vec<AuditEntry>,
    older: Option<String>,
}

impl AuditPage {
    fn scope_of<'a>(&self, entry: &'a AuditEntry) -> &'a str {
        let found = defaults().into_iter().find(|(_, scope)| scope.to_string() == entry.subject);
        found.map_or(entry.subject.as_str(), |(label, _)| label)
    }
}

pub(super) async fn page(visit: Visit, InQuery(filter): InQuery<Filter>) -> Answer {
    let mut entries = filter.entries(&visit, PAGE_SIZE + 1).await?;
    let older = entries.get(PAGE_SIZE).map(|next| filter.url("/ui/audit", Some(next.id + 1)));
    entries.truncate(PAGE_SIZE);
    show(&AuditPage { frame: visit.frame(Section::Audit, "Audit Logs"), filter, entries, older })
}

pub(super) async fn export(visit: Visit, InQuery(filter): InQuery<Filter>) -> Answer {
    let pages = stream::try_unfold((visit, filter), |(visit, filter)| async move {
        let entries = filter.entries(&visit, 1000).await?;
        let next = entries.last().map(|last| Filter { before: Some(last.id), ..filter });
        Ok::<_, Error>(next.map(|next| (entries.iter().map(csv_line).collect::<String>(), (visit, next))))
    });
    let body = Body::from_stream(stream::iter([Ok(CSV_HEADER.to_owned())]).chain(pages));
    Ok(attachment("frazil-audit.csv", "text/csv; charset=utf-8", body))
}

fn csv_line(entry: &AuditEntry) -> String {
    let AuditEntry { id, time, actor, action, subject, version, outcome, detail } = entry;
    let (time, version) = (time.format("%FT%T%.3fZ"), version.map(|number| number.to_string()).unwrap_or_default());
    let [action, outcome] = [words::word(action), words::word(outcome)].map(|word| word.to_lowercase());
    let [actor, subject, detail] = [actor, subject, detail].map(|text| cell(text));
    format!("{id},{time},{actor},{action},{subject},{version},{outcome},{detail}\r\n")
}

/// Quoted, and with an apostrophe before whatever a spreadsheet would take for a formula. One that is set to other
/// separators also begins a cell after a semicolon, a tab or a line end.
fn cell(text: &str) -> String {
    let (mut cell, mut may_begin) = (String::from('"'), true);
    for letter in text.chars() {
        if may_begin && "=+-@＝＋－＠".contains(letter) {
            cell.push('\'');
        }
        cell.extend(std::iter::repeat_n(letter, if letter == '"' { 2 } else { 1 }));
        may_begin = ";\t\r\n".contains(letter) || (may_begin && (letter.is_whitespace() || letter == '"'));
    }
    cell + "\""
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_cell_is_a_formula() {
        for (text, expected) in [
            ("orders-value, a=b", r#""orders-value, a=b""#),
            ("=1+1", r#""'=1+1""#),
            (" \t@x", "\" \t'@x\""),
            ("a;\"-1\n+2", "\"a;\"\"'-1\n'+2\""),
        ] {
            assert_eq!(cell(text), expected);
        }
    }
}
