//! The search for a small document that falls into a gap. Values are guessed, and kept if the judge agrees.

mod containers;
mod scalars;

use std::collections::HashMap;

use serde_json::Value;

use super::case::Case;
use super::gap::{Aim, Gap, Gaps, Step};
use super::graph::Id;
use super::judge::Judge;
use super::kinds::Kinds;

const MAX_BYTES: usize = 8192;
const MAX_DEPTH: usize = 100;
/// How many of a case's branches are tried, and how many values are kept from them.
const MAX_BRANCHES: usize = 24;
const MAX_KEPT: usize = 4;

#[derive(Clone, Copy)]
enum Wish<'w, 'a> {
    Plain,
    /// Values that differ from each other as much as can be.
    Varied,
    Aimed(&'w Aim<'a>),
    Holding(Step<'a>, &'w Value),
}

pub(super) struct Search<'j, 'a> {
    judge: &'j Judge<'a>,
    /// None too while it is being looked for, since a value cannot hold itself.
    plain: HashMap<Case, Option<Value>>,
    depth: usize,
}

impl<'j, 'a> Search<'j, 'a> {
    /// A document that `writer` accepts and `reader` rejects.
    pub fn document(judge: &'j Judge<'a>, gap: &Gap<'a>, reader: Id, writer: Id) -> Option<Value> {
        let mut search = Self { judge, plain: HashMap::new(), depth: 0 };
        let breaks =
            |value: &Value| judge.accepts(reader, value) == Some(false) && judge.accepts(writer, value) == Some(true);
        search.in_gap(gap, 1, &breaks).pop()
    }

    /// Up to `count` values at the start of a gap's route.
    fn in_gap(&mut self, gap: &Gap<'a>, count: usize, is_good: &dyn Fn(&Value) -> bool) -> Vec<Value> {
        let (judge, origin, steps) = (self.judge, &gap.origin, gap.steps());
        let is_rejected = |value: &Value| judge.accepts(origin.reader, value) == Some(false);
        let mut found = Vec::new();
        for wish in [Wish::Aimed(&origin.aim), Wish::Varied].into_iter().filter(|_| steps.len() < MAX_DEPTH) {
            for value in self.find(&origin.case, wish, 2 * MAX_KEPT, &is_rejected) {
                let mut values = vec![value];
                for route in steps.iter().rev() {
                    let around = |value| self.find(&route.case, Wish::Holding(route.step, value), 2, &|_| true);
                    values = values.iter().flat_map(around).take(2).collect();
                }
                found.extend(values.into_iter().filter(is_good).take(count - found.len()));
                if found.len() == count {
                    return found;
                }
            }
        }
        found
    }

    /// With one more object that has the members of several, which may fall into all the gaps at once.
    fn in_gaps(&mut self, gaps: &Gaps<'a>) -> Vec<Value> {
        let each: Vec<_> = gaps.all().iter().take(MAX_KEPT).map(|gap| self.in_gap(gap, MAX_KEPT, &|_| true)).collect();
        let firsts = each.iter().filter_map(|values| values.first()?.as_object());
        let merged = Value::Object(firsts.flatten().map(|(name, value)| (name.clone(), value.clone())).collect());
        each.into_iter().flatten().chain([merged]).collect()
    }

    /// Up to `count` good values of a case.
    fn find(&mut self, case: &Case, wish: Wish<'_, 'a>, count: usize, is_good: &dyn Fn(&Value) -> bool) -> Vec<Value> {
        let judge = self.judge;
        let (mut found, mut waiting) = (Vec::new(), vec![case.clone()]);
        self.depth += 1;
        for _ in 0..MAX_BRANCHES {
            let Some(case) = waiting.pop().filter(|case| self.depth < MAX_DEPTH && judge.spend(case.weight())) else {
                break;
            };
            for kind in case.kinds.each() {
                for value in if found.len() < count { self.guesses(&case, kind, wish) } else { Vec::new() } {
                    if found.len() < count
                        && self.is_small(&value)
                        && judge.fits(&case, &value) == Some(true)
                        && is_good(&value)
                        && !found.contains(&value)
                    {
                        found.push(value);
                    }
                }
            }
            match case.open.first() {
                _ if found.len() == count => break,
                Some(fork) => waiting.extend(judge.split(&case, *fork).into_iter().rev()),
                None => {}
            }
        }
        self.depth -= 1;
        found
    }

    fn is_small(&self, value: &Value) -> bool {
        self.judge.identity(value).len() <= MAX_BYTES
    }

    fn guesses(&mut self, case: &Case, kind: Kinds, wish: Wish<'_, 'a>) -> Vec<Value> {
        let mut guesses = match wish {
            Wish::Aimed(Aim::Value(value)) => vec![value.clone()],
            Wish::Aimed(Aim::In(gaps)) if case.kinds.each().next() == Some(kind) => return self.in_gaps(gaps),
            Wish::Aimed(Aim::In(_)) => Vec::new(),
            _ => match (self.judge.parts(case).find(|node| node.listed.is_some()), kind) {
                (Some(node), _) if self.judge.spend(node.listed.as_ref().map_or(0, |listed| listed.len())) => {
                    node.values().into_iter().filter(|value| Kinds::of(value) == kind).take(300).cloned().collect()
                }
                (_, Kinds::STRING) => self.strings(case, wish),
                (_, Kinds::INTEGER | Kinds::FRACTION) => self.numbers(case, wish),
                (_, Kinds::BOOLEAN) => vec![true.into(), false.into()],
                (_, Kinds::ARRAY) => self.arrays(case, wish),
                (_, Kinds::OBJECT) => self.objects(case, wish),
                _ => vec![Value::Null],
            },
        };
        guesses.retain(|value| Kinds::of(value) == kind);
        guesses
    }

    fn plain(&mut self, case: Case) -> Option<Value> {
        if let Some(known) = self.plain.get(&case) {
            return known.clone().filter(|value| self.is_small(value) && self.judge.spend(1));
        }
        self.plain.insert(case.clone(), None);
        let value = self.find(&case, Wish::Plain, 1, &|_| true).pop();
        self.plain.insert(case, value.clone());
        value
    }
}
