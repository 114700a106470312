//! What the registry holds, as text for people.

use chrono::{DateTime, Utc};
use frazil_registry::{
    Account, AuditEntry, Detail, Outcome, Overview, Policy, State, Status, SubjectSummary, VersionSummary,
};

use super::report::{change_lines, report_lines};
use super::{grid, indented, shortened};

fn word(value: impl std::fmt::Debug) -> String {
    format!("{value:?}").to_lowercase()
}

fn time(time: DateTime<Utc>) -> String {
    format!("{}Z", time.naive_utc().to_string().split('.').next().unwrap_or_default())
}

fn kind(version: &VersionSummary) -> String {
    version.format.map(|format| format.to_string()).or(version.pulsar_type.clone()).unwrap_or_default()
}

/// Nothing at all if there are no rows. A column that is empty in every row is left out.
fn table<const N: usize>(heading: [&str; N], rows: impl Iterator<Item = [String; N]>) -> Vec<String> {
    let rows: Vec<_> = rows.collect();
    let used: Vec<_> = (0..N).filter(|column| rows.iter().any(|row| !row[*column].is_empty())).collect();
    let all = [heading.map(str::to_owned)].into_iter().filter(|_| !rows.is_empty()).chain(rows.iter().cloned());
    grid(all.map(|row| used.iter().map(|column| row[*column].clone()).collect()))
}

pub fn outcome_lines(outcome: &Outcome) -> Vec<String> {
    let Outcome { subject, report, changes, .. } = outcome;
    let version =
        format!("version {} of {subject} (id {})", outcome.version.unwrap_or_default(), outcome.id.unwrap_or_default());
    let heading = match outcome.status {
        Status::Created => format!("created {version}"),
        Status::Unchanged => return vec![format!("unchanged: this is {version} already")],
        Status::Acceptable => format!("{subject} would take it; nothing was changed"),
        Status::Refused => return report_lines(report),
    };
    let warnings =
        if report.warnings.is_empty() { Vec::new() } else { [vec![String::new()], report_lines(report)].concat() };
    let changes = if changes.is_empty() { Vec::new() } else { change_lines(changes) };
    [heading].into_iter().chain(indented(changes)).chain(warnings).collect()
}

pub fn policy_line(Policy { mode, max_versions, max_size_kib, strict }: &Policy) -> String {
    format!(
        "mode {mode}{}; at most {max_versions} versions of at most {max_size_kib} KiB",
        if *strict { ", strict" } else { "" }
    )
}

pub fn subject_lines(subjects: &[SubjectSummary]) -> Vec<String> {
    let row = |one: &SubjectSummary| {
        let latest = |part: fn(&VersionSummary) -> String| one.latest.as_ref().map_or("-".to_owned(), part);
        let (version, id) = (latest(|latest| latest.version.to_string()), latest(|latest| latest.id.to_string()));
        [one.subject.clone(), latest(kind), version, id, one.mode.to_string(), one.matching_fields.join(", ")]
    };
    table(["SUBJECT", "FORMAT", "VERSION", "ID", "MODE", "FIELDS"], subjects.iter().map(row))
}

fn remark(version: &VersionSummary) -> String {
    let state = Some(version.state).filter(|state| *state != State::Live).map(word);
    let origin = version.restored_from.map(|number| format!("restored from {number}"));
    state.into_iter().chain(origin).collect::<Vec<_>>().join(", ")
}

pub fn history_lines(overview: &Overview) -> Vec<String> {
    let row = |at: &VersionSummary| {
        [at.version.to_string(), at.id.to_string(), kind(at), time(at.created), at.author.clone(), remark(at)]
    };
    let shown = overview.versions.iter().filter(|version| version.state != State::Retired);
    let retired = overview.versions.len() - shown.clone().count();
    let retired = (retired > 0).then(|| format!("and {retired} retired, which still resolve by number or id"));
    let versions = table(["VERSION", "ID", "FORMAT", "CREATED", "BY", ""], shown.rev().map(row));
    let versions = if versions.is_empty() { vec!["no version yet".to_owned()] } else { versions };
    [format!("{}: {}", overview.subject, policy_line(&overview.policy))]
        .into_iter()
        .chain(versions)
        .chain(retired)
        .collect()
}

pub fn detail_lines(detail: &Detail) -> Vec<String> {
    let at = &detail.summary;
    let mut rows = vec![
        ("subject", detail.subject.clone()),
        ("version", [at.version.to_string(), remark(at)].join("  ")),
        ("id", format!("{}  {}", at.id, detail.guid)),
        ("format", kind(at)),
        ("created", format!("{} by {}", time(at.created), at.author)),
    ];
    rows.extend(detail.message.clone().map(|message| ("message", message)));
    rows.extend(detail.properties.iter().map(|(key, value)| ("property", format!("{key}={}", shortened(value, 200)))));
    rows.extend(detail.references.iter().map(|to| ("refers to", format!("version {} of {}", to.version, to.subject))));
    rows.extend(
        detail.imports.iter().filter(|_| detail.references.is_empty()).map(|import| ("imports", import.name.clone())),
    );
    rows.extend(detail.referenced_by.iter().map(|by| ("used by", format!("version {} of {}", by.version, by.subject))));
    grid(rows.into_iter().map(|(name, value)| vec![name.to_owned(), value]))
}

pub fn audit_lines(entries: &[AuditEntry]) -> Vec<String> {
    let row = |entry: &AuditEntry| {
        let version = entry.version.map(|number| number.to_string()).unwrap_or_default();
        let AuditEntry { actor, subject, detail, .. } = entry.clone();
        [time(entry.time), actor, word(entry.action), subject, version, word(entry.outcome), shortened(&detail, 120)]
    };
    table(["TIME", "WHO", "WHAT", "SUBJECT", "VERSION", "OUTCOME", "DETAIL"], entries.iter().map(row))
}

pub fn account_lines(accounts: &[Account]) -> Vec<String> {
    let row =
        |account: &Account| [account.name.clone(), word(account.kind), account.role.to_string(), time(account.created)];
    table(["NAME", "KIND", "ROLE", "SET"], accounts.iter().map(row))
}
