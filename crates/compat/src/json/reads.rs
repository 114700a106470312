//! One reader against one writer: gaps become problems and warnings, and documents are confirmed by the validator.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::rc::Rc;
use std::time::Instant;

use serde_json::Value;

use super::compare::{self, MAX_DEPTH, MAX_STEPS, Overrun};
use super::confirm::Validators;
use super::fields;
use super::gap::{Cause, Gap, Severity, Step};
use super::graph::Graph;
use super::judge::Judge;
use super::outline::Outline;
use super::witness::Search;
use super::{meaning, wording};
use crate::fields::path_of;
use crate::reading::{Findings, Reading};
use crate::{FieldNode, Finding};

/// For the search in one gap, and in all the doubtful ones together.
const STEPS_FOR_A_DOCUMENT: usize = 250_000;
const STEPS_FOR_DOUBTS: usize = 1_000_000;

pub(super) fn findings<'a>(reader: &'a Value, writer: &'a Value, reading: Reading) -> Findings {
    let mut findings = Findings::default();
    if reader == writer {
        return findings;
    }
    let (old, new) = reading.direction.old_and_new(reader, writer);
    let (graph, [reading_root, writing_root]) = Graph::of_two(reader, writer);
    let judge = Judge::new(graph);
    let mut gaps = match compare::gaps(&judge, reading_root, writing_root, reading.strict) {
        Ok(gaps) => Vec::from_iter(gaps),
        Err(overrun) => return Findings { problems: vec![too_complex(overrun)], warnings: Vec::new() },
    };
    let search = |gap: &Gap<'a>, steps| {
        judge.allow(steps);
        Search::document(&judge, gap, reading_root, writing_root)
    };

    // Doubts are settled first and whatever the time, since the verdict depends on them.
    let mut steps_left = STEPS_FOR_DOUBTS;
    let mut settle = |gap: &Gap<'a>| {
        let steps = steps_left.min(STEPS_FOR_A_DOCUMENT);
        let document = search(gap, steps);
        steps_left -= steps - judge.steps_left();
        document
    };
    gaps.sort_by_key(|gap| gap.severity != Severity::Refused);
    let is_doubt = |gap: &Gap| matches!(gap.severity, Severity::Doubtful(_));
    let documents: Vec<_> = gaps.iter().map(|gap| is_doubt(gap).then(|| settle(gap)).flatten()).collect();

    let outlines = [old, new].map(Outline::of);
    let trees = if gaps.is_empty() { Vec::new() } else { outlines.iter().flat_map(fields::tree).collect() };
    let paths: HashSet<_> = FieldNode::flatten(&trees).into_iter().map(|field| field.path.as_str()).collect();
    let (validators, mut said) = (OnceCell::new(), HashSet::new());
    let has_time = || Instant::now() < reading.examples_until;
    for (gap, document) in gaps.iter().zip(documents) {
        let (field, is_whole) = field_of(gap, &paths);
        // A definition's fields are listed where it first appears, and so are its gaps.
        if !said.insert((Rc::as_ptr(&gap.origin), gap.severity == Severity::Refused)) && !is_whole && !is_doubt(gap) {
            continue;
        }
        if gap.severity != Severity::Refused && document.is_none() {
            findings.warnings.push(wording::warning(gap, field, reading.direction));
            continue;
        }
        let document = document.or_else(|| has_time().then(|| search(gap, STEPS_FOR_A_DOCUMENT)).flatten());
        let example = document.filter(|_| has_time()).and_then(|document| {
            let schemas = [(reader, reading_root), (writer, writing_root)];
            validators.get_or_init(|| Validators::compile(&judge, schemas)).as_ref()?.confirm(&judge, document)
        });
        add(&mut findings.problems, Finding { example, ..wording::problem(gap, field, reading.direction) });
    }
    findings.warnings.extend(meaning::warnings(&outlines[0], &outlines[1]));
    let is_refused = |warning: &Finding| findings.problems.iter().any(|problem| problem.field == warning.field);
    findings.warnings.retain(|warning| !is_refused(warning));
    findings
}

/// Of two in the same words, one with a document is kept.
fn add(problems: &mut Vec<Finding>, problem: Finding) {
    match problems.iter_mut().find(|known| (&known.field, &known.reason) == (&problem.field, &problem.reason)) {
        Some(known) => known.example = known.example.take().or(problem.example),
        None => problems.push(problem),
    }
}

fn too_complex(overrun: Overrun) -> Finding {
    let reason = match overrun {
        Overrun::Steps => format!("comparing the schemas takes more than the limit of {MAX_STEPS} steps"),
        Overrun::Depth => format!("comparing the schemas goes deeper than the limit of {MAX_DEPTH} nested schemas"),
    };
    Finding::new("too-complex", "", reason).fixed_by("change less at a time, or use fewer alternatives and references")
}

/// The nearest field that either schema lists, and whether that is the gap's own.
fn field_of(gap: &Gap, paths: &HashSet<&str>) -> (String, bool) {
    let members =
        gap.steps().into_iter().filter_map(|it| if let Step::Member(name) = it.step { Some(name) } else { None });
    let required = if let Cause::Required(name) = gap.origin.cause { Some(name) } else { None };
    let mut field = String::new();
    for name in members.chain(required) {
        match path_of(&field, name) {
            longer if paths.contains(longer.as_str()) => field = longer,
            _ => return (field, false),
        }
    }
    (field, true)
}
