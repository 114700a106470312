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
#[template(path = "parts/banner.html")]
pub(super) struct Banner {
    /// For the page's title.
    pub label: &'static str,
    pub is_above_editor: bool,
    tone: &'static str,
    title: String,
    detail: String,
    notes: Vec<String>,
}

impl HtmlSafe for Banner {}

/// Its banner is shown by itself, so that a page can put something between the two.
#[derive(Template)]
#[template(path = "parts/verdict.html")]
pub(super) struct Verdict {
    pub banner: Banner,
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
        let banner = Banner { label, is_above_editor: false, tone: tone_of(&report), title, detail, notes };
        Self { banner, cases: cases(report, new), changes: (!changes.is_empty()).then_some(Changes(changes)) }
    }

    /// Of a report in both directions.
    pub fn between(from: i64, to: i64, report: Report, changes: Vec<Change>) -> Self {
        let title = match report.compatible {
            true => format!("Versions {from} and {to} read each other"),
            false => format!("Versions {from} and {to} do not fully read each other"),
        };
        let detail = "Both directions were checked. The fields are marked under the mode that is in force.".to_owned();
        let (label, tone) = ("Compare", tone_of(&report));
        let banner = Banner { label, is_above_editor: false, tone, title, detail, notes: Vec::new() };
        Self { banner, cases: cases(report, &format!("version {to}")), changes: Some(Changes(changes)) }
    }
}

fn tone_of(report: &Report) -> &'static str {
    match (report.compatible, report.warnings.is_empty()) {
        (false, _) => "bad",
        (true, false) => "warn",
        (true, true) => "good",
    }
}

fn cases(Report { problems, warnings, .. }: Report, new: &str) -> Vec<Case> {
    let case = |(finding, is_problem): (Finding, bool)| {
        let (mut writer, mut reader) = (finding.against.clone(), new.to_owned());
        if finding.direction == Some(Direction::Forward) {
            std::mem::swap(&mut writer, &mut reader);
        }
        let text = finding.example.as_ref().map(|example| laid_out(&example.record.to_string()));
        let record = text.map(|text| Code::plain(&text, Some(Format::Json)).marking(&finding.field));
        Case { finding, is_problem, writer, reader, record }
    };
    let problems = problems.into_iter().map(|found| (found, true));
    problems.chain(warnings.into_iter().map(|found| (found, false))).map(case).collect()
}
