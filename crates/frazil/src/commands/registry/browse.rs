//! `list`, `search`, `show`, `diff` and `audit`.

use frazil_confluent::encode_segment;
use frazil_engine::Error;
use frazil_registry::{AuditEntry, Comparison, Detail, Listing, Overview, SubjectSummary};

use super::remote::{Remote, subject_route};
use crate::arguments::registry::{Named, RegistryFlags};
use crate::show::registry::{audit_lines, detail_lines, history_lines, subject_lines};
use crate::show::report::change_lines;
use crate::terminal::{print_source, source_lines};

const PAGE: usize = 1000;

/// With what is wrong with the broker.
async fn every_page(remote: &Remote, route: &str) -> Result<(Vec<SubjectSummary>, Option<String>), Error> {
    let mut all = Vec::new();
    for offset in (0..).step_by(PAGE) {
        let page: Listing = remote.get(&format!("/api/v1/{route}&offset={offset}&limit={PAGE}")).await?;
        let is_last = page.subjects.len() < PAGE;
        all.extend(page.subjects);
        if is_last {
            return Ok((all, page.broker_problem));
        }
    }
    Ok((all, None))
}

fn warn_of_broker(problem: Option<&String>) {
    problem.iter().for_each(|problem| tracing::warn!("this is only what is recorded: {problem}"));
}

pub(super) async fn list(flags: &RegistryFlags, deleted: bool) -> Result<(), Error> {
    let remote = Remote::new(flags)?;
    let (mut all, problem) = if deleted { Default::default() } else { every_page(&remote, "topics?q=").await? };
    warn_of_broker(problem.as_ref());
    all.extend(every_page(&remote, &format!("subjects?deleted={deleted}")).await?.0);
    if all.is_empty() && !deleted && !flags.json {
        tracing::info!("the registry is empty; add to it with: frazil schema push SUBJECT FILE");
    }
    remote.print(&all, |all| subject_lines(all))
}

pub(super) async fn search(flags: &RegistryFlags, text: &str) -> Result<(), Error> {
    let remote = Remote::new(flags)?;
    let (found, _) = every_page(&remote, &format!("search?q={}", encode_segment(text))).await?;
    if found.is_empty() && !flags.json {
        tracing::info!("no name, id or field matches");
    }
    remote.print(&found, |found| subject_lines(found))
}

pub(super) async fn history(flags: &RegistryFlags, subject: &str) -> Result<(), Error> {
    let remote = Remote::new(flags)?;
    let overview: Overview = remote.get(&subject_route(subject, "")).await?;
    warn_of_broker(overview.broker_problem.as_ref());
    remote.print(&overview, history_lines)
}

pub(super) async fn show(of: &Named, version: &str, only_text: bool) -> Result<(), Error> {
    let remote = Remote::new(&of.registry)?;
    let detail: Detail =
        remote.get(&subject_route(&of.subject, &format!("/versions/{}", encode_segment(version)))).await?;
    if only_text {
        return print_source(&detail.text);
    }
    remote.print(&detail, |detail| [detail_lines(detail), vec![String::new()], source_lines(&detail.text)].concat())
}

pub(super) async fn diff(of: &Named, from: Option<&str>, to: Option<&str>) -> Result<(), Error> {
    let remote = Remote::new(&of.registry)?;
    let bounds = [("from", from), ("to", to)]
        .map(|(name, bound)| bound.map(|bound| format!("{name}={}&", encode_segment(bound))));
    let route = subject_route(&of.subject, &format!("/diff?{}", bounds.into_iter().flatten().collect::<String>()));
    remote.print(&remote.get(&route).await?, |Comparison { subject, from, to, changes, .. }| {
        let heading = format!("{subject}, from version {from} to version {to}");
        if changes.is_empty() {
            vec![format!("{heading}: no field changes")]
        } else {
            [vec![heading], change_lines(changes)].concat()
        }
    })
}

pub(super) async fn audit(flags: &RegistryFlags, subject: Option<&str>, wanted: usize) -> Result<(), Error> {
    let (remote, mut entries) = (Remote::new(flags)?, Vec::<AuditEntry>::new());
    let subject = subject.map(|subject| format!("&subject={}", encode_segment(subject))).unwrap_or_default();
    while entries.len() < wanted {
        let (before, limit) = (entries.last().map_or(i64::MAX, |last| last.id), PAGE.min(wanted - entries.len()));
        let page: Vec<_> = remote.get(&format!("/api/v1/audit?before={before}&limit={limit}{subject}")).await?;
        let is_last = page.len() < limit;
        entries.extend(page);
        if is_last {
            break;
        }
    }
    remote.print(&entries, |entries| audit_lines(entries))
}
