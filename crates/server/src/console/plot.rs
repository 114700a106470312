//! A table's rows over time, as a line that steps up at each commit.

use std::fmt::Write;

use askama::Template;
use askama::filters::HtmlSafe;
use frazil_table::Growth;

use super::words;

/// The drawing's own units. It is stretched to its box, and the labels stand outside it.
const WIDTH: f64 = 1000.0;
const HEIGHT: f64 = 200.0;
const MARGIN: f64 = 20.0;
const COMMITS_LISTED: usize = 20;

#[derive(Template)]
#[template(path = "parts/plot.html")]
pub(super) struct Plot {
    line: String,
    top: u64,
    first: Growth,
    last: Growth,
    /// Oldest first.
    commits: Vec<Growth>,
}

impl HtmlSafe for Plot {}

impl Plot {
    pub fn of(commits: Vec<Growth>) -> Option<Self> {
        let (first, last) = (*commits.first()?, *commits.last()?);
        let top = round_up(commits.iter().map(|commit| commit.total_rows).max()?);
        let span = last.millis.saturating_sub(first.millis).max(1) as f64;
        let height = |rows: u64| HEIGHT - HEIGHT * rows as f64 / top as f64;
        let (mut line, mut x) = (format!("M0 {:.1}", height(first.total_rows.saturating_sub(first.added_rows))), 0.0);
        for commit in &commits {
            // Writers' clocks may disagree, but the line never turns back.
            let share = (commit.millis.saturating_sub(first.millis) as f64 / span).min(1.0);
            x = f64::max(x, MARGIN + share * (WIDTH - 2.0 * MARGIN));
            let _ = write!(line, "H{x:.1}V{:.1}", height(commit.total_rows));
        }
        Some(Self { line: format!("{line}H{WIDTH}"), top, first, last, commits })
    }
}

/// To a round number whose half is one too.
fn round_up(rows: u64) -> u64 {
    let unit = 10_u64.pow(rows.max(10).ilog10() - 1);
    let mut tops = [10, 12, 16, 20, 30, 40, 50, 60, 80, 100].into_iter().map(|step| unit.saturating_mul(step));
    tops.find(|top| *top >= rows).unwrap_or(rows)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_line_steps_at_each_commit() {
        let commit = |(millis, added_rows, total_rows)| Growth { millis, added_rows, total_rows };
        let plot = Plot::of([(0, 50, 50), (250, 50, 100), (100, 20, 120), (1000, 70, 190)].map(commit).into()).unwrap();
        assert_eq!(plot.line, "M0 200.0H20.0V150.0H260.0V100.0H260.0V80.0H980.0V10.0H1000");
        assert_eq!([1, 10, 11, 4100, u64::MAX].map(round_up), [10, 10, 12, 5000, u64::MAX]);
    }
}
