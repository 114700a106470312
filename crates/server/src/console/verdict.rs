//! What a check found: each record that breaks with its fix, beside the fields that change.

use askama::Template;
use askama::filters::HtmlSafe;
use frazil_compat::{Change, Direction, Finding, Format, Report};
use frazil_registry::{Outcome, Status};

use super::code::{Code, laid_out};
use super::words;

const CHANGES_SHOWN: usize = 500;

#[derive(Template)]
#[template(path = "parts/changes.html")]
pub(super) struct Changes(pub Vec<Change>);

impl HtmlSafe for Changes {}

struct Case {
    finding: Finding,
    is_problem: bool,
    writer: String,
    reader: String,
    record: Option<Code>,
}

#[derive(Template)]
#[template(path = "parts/verdict.html")]
pub(super) struct Verdict {
    /// For the page's title.
    pub label: &'static str,
    tone: &'static str,
    title: String,
    detail: String,
    notes: Vec<String>,
    cases: Vec<Case>,
    changes: Option<Changes>,
}

impl HtmlSafe for Verdict {}

impl Verdict {
    /// `new` is what the candidate is called.
    pub fn of(outcome: Outcome, new: &str, is_final: bool) -> Self {
        let Outcome { status, version, report, changes, notes, .. } = outcome;
        let (mode, problems) = (report.mode.title(), words::counted(report.problems.len(), "problem"));
        let (label, title, detail) = match (status, is_final) {
            (Status::Refused, true) => {
                ("Refused", format!("Refused under the mode {mode}"), format!("{problems}. No version was added."))
            }
            (Status::Refused, false) => (
                "Would be refused",
                format!("This would be refused under the mode {mode}"),
                format!("{problems}. This was only a check."),
            ),
            (Status::Unchanged, _) => {
                let title = format!("Version {} has this schema already", version.unwrap_or_default());
                ("Unchanged", title, "An upload would add no version.".to_owned())
            }
            _ => {
                let warnings = match report.warnings.len() {
                    0 => String::new(),
                    count => format!("{} to read first. ", words::counted(count, "warning")),
                };
                ("Passes", format!("This passes under the mode {mode}"), format!("{warnings}Nothing is uploaded yet."))
            }
        };
        let changes = (!changes.is_empty()).then_some(Changes(changes));
        Self { label, title, detail, notes, changes, ..Self::bare(report, new) }
    }

    /// Of a report in both directions.
    pub fn between(from: i64, to: i64, report: Report, changes: Vec<Change>) -> Self {
        let title = match report.compatible {
            true => format!("Versions {from} and {to} read each other"),
            false => format!("Versions {from} and {to} do not fully read each other"),
        };
        let detail = "Both directions were checked. The fields are marked under the mode that is in force.".to_owned();
        Self { title, detail, changes: Some(Changes(changes)), ..Self::bare(report, &format!("version {to}")) }
    }

    fn bare(Report { compatible, problems, warnings, .. }: Report, new: &str) -> Self {
        let tone = match (compatible, warnings.is_empty()) {
            (false, _) => "bad",
            (true, false) => "warn",
            (true, true) => "good",
        };
        let case = |(finding, is_problem): (Finding, bool)| {
            let (mut writer, mut reader) = (finding.against.clone(), new.to_owned());
            if finding.direction == Some(Direction::Forward) {
                std::mem::swap(&mut writer, &mut reader);
            }
            let record = finding.example.as_ref().map(|example| laid_out(&example.record.to_string()));
            Case {
                record: record.map(|text| Code::plain(&text, Some(Format::Json))),
                finding,
                is_problem,
                writer,
                reader,
            }
        };
        let all =
            problems.into_iter().map(|found| (found, true)).chain(warnings.into_iter().map(|found| (found, false)));
        let (title, detail, notes) = Default::default();
        Self { label: "", tone, title, detail, notes, cases: all.map(case).collect(), changes: None }
    }
}
