//! Whether a reader's node accepts every value of a writer's case. Where no gap is found, it does.

mod arrays;
mod choices;
mod objects;
mod possible;
mod scalars;

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use serde_json::Value;

use self::choices::Tags;
use super::case::{Case, Fork};
use super::gap::{Aim, Cause, Gap, Gaps, Severity, Step};
use super::graph::{ANYTHING, Id};
use super::judge::Judge;
use super::kinds::Kinds;

pub(super) const MAX_STEPS: usize = 4_000_000;
pub(super) const MAX_DEPTH: usize = 800;
/// How many combinations of a writer's independent choices are told apart.
const MAX_COMBINATIONS: usize = 16;
const MAX_LOST_VALUES: usize = 4;

type Pair = Rc<(Id, Case)>;

enum Progress<'a> {
    /// The comparison is under way, for a value at this level of the document.
    Begun {
        level: usize,
        was_assumed: bool,
    },
    Done(Gaps<'a>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Overrun {
    Steps,
    Depth,
}

pub(super) struct Comparison<'j, 'a> {
    judge: &'j Judge<'a>,
    is_strict: bool,
    progress: HashMap<Pair, Progress<'a>>,
    /// The pairs that are done, in that order.
    done: Vec<Pair>,
    kinds: HashMap<Case, Kinds>,
    tags: HashMap<Id, Rc<Tags<'j, 'a>>>,
    level: usize,
    depth: usize,
    /// How many proofs that two schemas share no value are under way.
    exclusions: usize,
    is_too_deep: bool,
}

pub(super) fn gaps<'a>(judge: &Judge<'a>, reader: Id, writer: Id, is_strict: bool) -> Result<Gaps<'a>, Overrun> {
    judge.allow(MAX_STEPS);
    let mut comparison = Comparison {
        judge,
        is_strict,
        progress: HashMap::new(),
        done: Vec::new(),
        kinds: HashMap::new(),
        tags: HashMap::new(),
        level: 0,
        depth: 0,
        exclusions: 0,
        is_too_deep: false,
    };
    let gaps = comparison.covers(reader, &judge.case([writer]));
    match judge.spend(0) {
        true => Ok(gaps),
        false => Err(if comparison.is_too_deep { Overrun::Depth } else { Overrun::Steps }),
    }
}

impl<'a> Comparison<'_, 'a> {
    fn covers(&mut self, reader: Id, case: &Case) -> Gaps<'a> {
        let is_plain = reader == ANYTHING || case.kinds.is_empty() || case.all.contains(&reader);
        if is_plain || !self.judge.spend(4 + 2 * case.weight()) {
            return Gaps::default();
        }
        let pair = Rc::new((reader, case.clone()));
        match self.progress.get_mut(&pair) {
            Some(Progress::Done(gaps)) => {
                self.judge.spend(4 * gaps.all().len());
                return gaps.clone();
            }
            // Values are finite, so a pair may be assumed to hold for the values inside its own.
            Some(Progress::Begun { level, was_assumed }) if *level < self.level => {
                *was_assumed = true;
                return Gaps::default();
            }
            Some(Progress::Begun { .. }) => {
                return Gap::new(Cause::Keyword("not"), reader, case, Aim::Any)
                    .at_most(Severity::Doubtful("not"))
                    .into();
            }
            None => self.progress.insert(pair.clone(), Progress::Begun { level: self.level, was_assumed: false }),
        };
        let first_inside = self.done.len();
        let gaps = self.deeper(|comparison| comparison.compare(reader, case));
        if let Some(Progress::Begun { was_assumed: true, .. }) =
            self.progress.insert(pair.clone(), Progress::Done(gaps.clone()))
        {
            self.forget_since(first_inside, &gaps);
        }
        self.judge.spend(4 * gaps.all().len());
        self.done.push(pair);
        gaps
    }

    fn deeper(&mut self, compare: impl FnOnce(&mut Self) -> Gaps<'a>) -> Gaps<'a> {
        if self.depth == MAX_DEPTH {
            self.is_too_deep = true;
            self.judge.allow(0);
            return Gaps::default();
        }
        self.depth += 1;
        let gaps = compare(self);
        self.depth -= 1;
        gaps
    }

    /// What was found under an assumption that failed may have missed these gaps.
    fn forget_since(&mut self, first: usize, gaps: &Gaps) {
        if gaps.is_empty() {
            return;
        }
        for pair in self.done.split_off(first) {
            self.judge.spend(pair.1.weight());
            match self.progress.get(&pair) {
                Some(Progress::Done(found)) if found.rank() < gaps.rank() => drop(self.progress.remove(&pair)),
                _ => self.done.push(pair),
            }
        }
    }

    /// The gaps between a reader's node and the schemas that hold for a property or an item.
    fn inside(&mut self, reader: Id, writers: &[Id]) -> Gaps<'a> {
        if reader == ANYTHING || writers.contains(&reader) {
            return Gaps::default();
        }
        self.level += 1;
        let gaps = self.covers(reader, &self.judge.case(writers.iter().copied()));
        self.level -= 1;
        gaps
    }

    /// Says in other words what the gaps inside a property or an item come from.
    fn summarize(&self, cause: Cause<'a>, reader: Id, writers: &[Id], gaps: Gaps<'a>) -> Gaps<'a> {
        let Some(worst) = gaps.worst() else { return gaps };
        Gap::new(cause, reader, &self.judge.case(writers.iter().copied()), Aim::In(gaps)).at_most(worst).into()
    }

    fn compare(&mut self, reader: Id, case: &Case) -> Gaps<'a> {
        let case = case.only(self.possible_kinds(case));
        if let Some(gaps) = self.by_values(reader, &case) {
            return gaps;
        }
        let mut gaps = self.in_each_branch(reader, &case, &BTreeSet::new(), 1);
        for part in &self.judge[reader].all_of {
            gaps.extend(self.covers(*part, &case));
        }
        gaps
    }

    /// Settles a case that has few values by trying each.
    fn by_values(&mut self, reader: Id, case: &Case) -> Option<Gaps<'a>> {
        let judge = self.judge;
        let (values, are_listed) = self.values(case)?;
        let mut lost = Vec::new();
        for value in values {
            match judge.accepts(reader, &value) {
                Some(true) => {}
                _ if judge.fits(case, &value) == Some(false) => {}
                Some(false) if are_listed => lost.push(value.into_owned()),
                _ => return None,
            }
            if lost.len() == MAX_LOST_VALUES {
                break;
            }
        }
        let Some(first) = lost.first().cloned() else { return Some(Gaps::default()) };
        let taken = judge.case([reader]).kinds;
        let is_listing = judge.parts(&judge.case([reader])).any(|node| node.listed.is_some());
        let cause = match taken.has(Kinds::of(&first)) || is_listing {
            true => Cause::Values(lost),
            false => Cause::Type { lost: case.kinds - taken, taken },
        };
        Some(Gap::new(cause, reader, case, Aim::Value(first)).into())
    }

    /// The writer's choices are made only as far as the reader's keywords need them. `beside` has those that were
    /// open beside the last one made, and so multiply the `combinations`.
    fn in_each_branch(&mut self, reader: Id, case: &Case, beside: &BTreeSet<Fork>, combinations: usize) -> Gaps<'a> {
        let judge = self.judge;
        let own: BTreeSet<_> = judge[reader].any_of.iter().chain(&judge[reader].one_of).collect();
        judge.spend(own.len() / 2);
        let width = |fork: &Fork| judge.branches(*fork).len().max(2);
        let shared = |fork: &Fork| judge.branches(*fork).iter().filter(|it| judge.spend(1) && own.contains(it)).count();
        let allowed =
            |fork: &&Fork| !beside.contains(fork) || combinations.saturating_mul(width(fork)) <= MAX_COMBINATIONS;
        let fork = case.open.iter().filter(allowed).min_by_key(|fork| (beside.contains(fork), Reverse(shared(fork))));
        let Some(fork) = fork else { return self.keywords(reader, case) };
        // Alternatives that have changed are paired one by one, which is far cheaper than trying each on the whole.
        let are_paired = !own.is_empty() && !matches!(fork, Fork::If(_)) && shared(fork) < own.len();
        if !are_paired && self.keywords(reader, case).is_empty() {
            return Gaps::default();
        }
        let mut gaps = Gaps::default();
        for branch in judge.split(case, *fork).into_iter().take_while(|_| judge.spend(1)) {
            let branch = branch.only(self.possible_kinds(&branch));
            let combinations = combinations.saturating_mul(width(fork));
            gaps.extend(self.by_values(reader, &branch).unwrap_or_else(|| {
                self.deeper(|comparison| comparison.in_each_branch(reader, &branch, &case.open, combinations))
            }));
        }
        gaps
    }

    /// All of a node's keywords but `allOf`.
    fn keywords(&mut self, reader: Id, case: &Case) -> Gaps<'a> {
        let node = &self.judge[reader];
        let mut gaps = Gaps::default();
        if !self.judge.spend(2 * case.weight()) {
            return gaps;
        }
        if node.listed.is_some() {
            for (kind, _) in case.kinds.names() {
                let case = case.only(kind);
                gaps.extend(
                    self.by_values(reader, &case)
                        .unwrap_or_else(|| Gap::new(Cause::Unlisted, reader, &case, Aim::Any).into()),
                );
            }
            return gaps;
        }
        let lost = case.kinds - node.kinds;
        if !lost.is_empty() {
            gaps.add(Gap::new(Cause::Type { lost, taken: node.kinds }, reader, &case.only(lost), Aim::Any));
        }
        let case = case.only(node.kinds);
        for (kind, _) in case.kinds.names() {
            match kind {
                Kinds::STRING => self.strings(reader, &case.only(kind), &mut gaps),
                Kinds::INTEGER | Kinds::NUMBER => self.numbers(reader, &case.only(kind), &mut gaps),
                Kinds::ARRAY => self.arrays(reader, &Rc::new(case.only(kind)), &mut gaps),
                Kinds::OBJECT => self.objects(reader, &Rc::new(case.only(kind)), &mut gaps),
                _ => {}
            }
        }
        if !case.kinds.is_empty() {
            self.choices(reader, &case, &mut gaps);
        }
        gaps
    }
}

fn within<'a>(gaps: Gaps<'a>, case: &Rc<Case>, step: Step<'a>) -> Gaps<'a> {
    gaps.map(|gap| gap.within(case, step))
}

fn limit<'a>(keyword: &str, reader: impl Into<Value>, writer: Option<impl Into<Value>>) -> Cause<'a> {
    let writer = writer.map(|writer| (keyword.to_owned(), writer.into()));
    Cause::Limit { reader: (keyword.to_owned(), reader.into()), writer }
}
