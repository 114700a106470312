//! Two versions side by side, and the grid of all that read each other.

use askama::Template;
use frazil_registry::{Listed, Reads, Which};
use serde::Deserialize;

use super::code::{Code, laid_out};
use super::frame::{Frame, Visit, show};
use super::head::{Head, Named, View};
use super::verdict::Verdict;
use super::{Answer, words};
use crate::request::InQuery;

const GRID_VERSIONS: usize = 10;

#[derive(Deserialize)]
pub(super) struct Between {
    from: Option<i64>,
    to: Option<i64>,
}

#[derive(Template)]
#[template(path = "compare.html")]
struct ComparePage {
    frame: Frame,
    head: Head,
    from: Option<i64>,
    to: Option<i64>,
    /// With the lines that differ.
    found: Option<(Verdict, Option<Code>)>,
}

pub(super) async fn page(visit: Visit, Named { subject, .. }: Named, InQuery(between): InQuery<Between>) -> Answer {
    let (registry, head) = (&visit.app.registry, Head::load(&visit, &subject, View::Compare).await?);
    let to = between.to.or(head.active().map(|active| active.version));
    let before = head.overview.versions.iter().map(|version| version.version).rfind(|number| Some(*number) < to);
    let (from, mut found) = (between.from.or(before), None);
    if let Some((from, to)) = from.zip(to) {
        let compared = registry.compare(&subject, Some(Which::Number(from)), Which::Number(to)).await?;
        let old = registry.version(&subject, Which::Number(from), Listed::Both).await?;
        let new = registry.version(&subject, Which::Number(to), Listed::Both).await?;
        let lines = registry.think(move || {
            Code::difference((&laid_out(old.text()), old.summary.format), (&laid_out(new.text()), new.summary.format))
        });
        found = Some((Verdict::between(from, to, compared.report, compared.changes), lines.await?));
    }
    show(&ComparePage { frame: head.frame(&visit, "Compare"), head, from, to, found })
}

#[derive(Template)]
#[template(path = "grid.html")]
struct GridPage {
    frame: Frame,
    head: Head,
    numbers: Vec<i64>,
    /// Each reader, with each writer.
    rows: Vec<(i64, Vec<(i64, Reads)>)>,
    /// Where the windows beside this one end.
    older: Option<i64>,
    newer: Option<i64>,
}

impl GridPage {
    /// A cell's tone, and what stands between the two versions in its title.
    fn look(&self, reads: &Reads) -> (&'static str, &'static str) {
        match reads {
            Reads::Yes => ("good", "reads"),
            Reads::WithWarnings => ("warn", "reads, with a warning,"),
            Reads::No => ("bad", "cannot read all of"),
            Reads::Unchecked => ("info", "was not checked against"),
        }
    }
}

/// A window of the live versions that ends at `to`. Windows overlap by one, so that all neighbours meet.
pub(super) async fn grid(visit: Visit, Named { subject, .. }: Named, InQuery(window): InQuery<Between>) -> Answer {
    let head = Head::load(&visit, &subject, View::Grid).await?;
    let live: Vec<_> = head.live().map(|version| version.version).collect();
    let end = window.to.map_or(live.len(), |to| live.partition_point(|number| *number <= to));
    let end = end.max(GRID_VERSIONS).min(live.len());
    let start = end.saturating_sub(GRID_VERSIONS);
    let numbers = live[start..end].to_vec();
    let grid = visit.app.registry.grid(&subject, &numbers).await?;
    show(&GridPage {
        frame: head.frame(&visit, "Who reads what"),
        rows: numbers
            .iter()
            .zip(grid)
            .map(|(reader, row)| (*reader, numbers.iter().copied().zip(row).collect()))
            .collect(),
        older: (start > 0).then(|| live[start]),
        newer: (end < live.len()).then(|| live[(end + GRID_VERSIONS - 2).min(live.len() - 1)]),
        head,
        numbers,
    })
}
