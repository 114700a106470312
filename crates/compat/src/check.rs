//! A new schema against earlier ones, under a mode.

use std::time::{Duration, Instant};

use crate::definition::compare;
use crate::reading::Reading;
use crate::{Definition, Finding, Mode, Report};

/// An unoptimized build gets as far in the longer time.
const TIME_FOR_EXAMPLES: Duration = Duration::from_millis(if cfg!(debug_assertions) { 10_000 } else { 500 });

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Rules {
    pub mode: Mode,
    /// Whether JSON Schema refuses an optional property that is added or removed, where it otherwise warns.
    /// For Protobuf, whether every message of the file counts, and not only those that stand alone.
    pub strict: bool,
    /// Without them, a check is quicker.
    pub examples: bool,
}

#[derive(Debug, Clone, Copy)]
pub struct Earlier<'a> {
    /// For people: `version 3`, or a file's name.
    pub label: &'a str,
    pub definition: &'a Definition,
}

/// `earlier` is oldest first. A mode that is not transitive is held only to the last.
pub fn check(earlier: &[Earlier<'_>], new: &Definition, rules: Rules) -> Report {
    let mut report = Report::passed(rules.mode);
    let Some(latest) = earlier.last() else { return report };
    if rules.mode == Mode::AlwaysIncompatible {
        let closed =
            Finding::new("always-incompatible", "", "the mode is always-incompatible, which takes no new version");
        report.problems.push(Finding { against: latest.label.to_owned(), ..closed.fixed_by("choose another mode") });
    }
    let examples_until = Instant::now() + if rules.examples { TIME_FOR_EXAMPLES } else { Duration::ZERO };
    for old in earlier.iter().rev().take(if rules.mode.is_transitive() { usize::MAX } else { 1 }) {
        for &direction in rules.mode.directions() {
            let found = compare(old.definition, new, Reading { direction, strict: rules.strict, examples_until });
            for (all, more) in [(&mut report.problems, found.problems), (&mut report.warnings, found.warnings)] {
                for finding in more {
                    add(all, Finding { against: old.label.to_owned(), direction: Some(direction), ..finding });
                }
            }
        }
        if report.problems.len() >= Report::MAX_FINDINGS {
            break;
        }
    }
    report.compatible = report.problems.is_empty();
    report
}

/// What holds against many versions is said once, of the newest.
fn add(all: &mut Vec<Finding>, finding: Finding) {
    let has_room = all.len() < Report::MAX_FINDINGS;
    match all.iter_mut().find(|known| known.field == finding.field && known.reason == finding.reason) {
        // Only one direction may have a record to show.
        Some(known) if known.against == finding.against && known.example.is_none() && finding.example.is_some() => {
            *known = finding;
        }
        None if has_room => all.push(finding),
        _ => {}
    }
}
