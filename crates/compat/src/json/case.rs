//! The schemas that hold for one value at once, and the choices that they leave open.

use std::collections::{BTreeMap, BTreeSet};

use super::graph::{ANYTHING, Graph, Id, Node, Span};
use super::kinds::Kinds;

/// A choice that a node offers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Fork {
    OneOf(Id),
    AnyOf(Id),
    If(Id),
}

/// A set of values. Whoever ignores a part of it takes it for a larger set.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Case {
    pub kinds: Kinds,
    /// Each of these accepts the value. The parts of their `allOf` are among them.
    pub all: BTreeSet<Id>,
    /// None of these accepts it.
    pub none: BTreeSet<Id>,
    pub open: BTreeSet<Fork>,
    /// For each node whose `oneOf` is decided, the position of the branch.
    pub chosen: BTreeMap<Id, usize>,
}

impl Case {
    pub fn only(&self, kinds: Kinds) -> Self {
        Self { kinds: self.kinds & kinds, ..self.clone() }
    }

    /// The steps that it takes to copy or go through.
    pub fn weight(&self) -> usize {
        4 + self.all.len() + self.none.len()
    }
}

impl<'a> Graph<'a> {
    pub fn case(&self, ids: impl IntoIterator<Item = Id>) -> Case {
        self.settle(Case::default(), ids.into_iter().collect())
    }

    pub fn with(&self, case: &Case, id: Id) -> Case {
        self.settle(case.clone(), vec![id])
    }

    pub fn without(&self, case: &Case, id: Id) -> Case {
        let mut case = case.clone();
        case.none.insert(id);
        self.settle(case, Vec::new())
    }

    /// Takes in more nodes, and all that follows from them without a choice.
    fn settle(&self, mut case: Case, mut waiting: Vec<Id>) -> Case {
        loop {
            while let Some(id) = waiting.pop() {
                if id == ANYTHING || !case.all.insert(id) {
                    continue;
                }
                let node = &self[id];
                self.spend(node.all_of.len());
                case.kinds = case.kinds & node.kinds;
                waiting.extend(&node.all_of);
                case.none.extend(node.not);
                case.open.extend((!node.one_of.is_empty()).then_some(Fork::OneOf(id)));
                case.open.extend((!node.any_of.is_empty()).then_some(Fork::AnyOf(id)));
                case.open.extend(node.condition.map(|_| Fork::If(id)));
            }
            case.open.retain(|fork| {
                let Fork::If(id) = fork else { return true };
                let outcome = self[*id].condition.and_then(|condition| match condition.test {
                    test if test == ANYTHING || case.all.contains(&test) => Some(condition.then),
                    test => case.none.contains(&test).then_some(condition.otherwise),
                });
                waiting.extend(outcome);
                outcome.is_none()
            });
            if !self.spend(case.weight()) || waiting.is_empty() {
                break;
            }
        }
        if case.none.contains(&ANYTHING) || !case.none.is_disjoint(&case.all) {
            case.kinds = Kinds::NONE;
        }
        case
    }

    /// The branches of a `oneOf` or `anyOf`.
    pub fn branches(&self, fork: Fork) -> &[Id] {
        match fork {
            Fork::OneOf(id) => &self[id].one_of,
            Fork::AnyOf(id) => &self[id].any_of,
            Fork::If(_) => &[],
        }
    }

    /// Cases that together hold the same values. They stop short when the steps are used up.
    pub fn split(&self, case: &Case, fork: Fork) -> Vec<Case> {
        let mut rest = case.clone();
        let mut cases = Vec::new();
        if let Fork::If(id) = fork {
            let test = self[id].condition.map_or(ANYTHING, |condition| condition.test);
            cases = vec![self.without(case, test), self.with(case, test)];
        }
        rest.open.remove(&fork);
        for (position, branch) in self.branches(fork).iter().enumerate().take_while(|_| self.spend(1)) {
            if let Fork::OneOf(id) = fork {
                rest.chosen.insert(id, position);
            }
            cases.push(self.with(&rest, *branch));
        }
        cases.retain(|case| !case.kinds.is_empty());
        cases
    }

    pub fn parts<'g>(&'g self, case: &'g Case) -> impl Iterator<Item = &'g Node<'a>> + Clone {
        self.spend(case.all.len() / 2);
        case.all.iter().map(|id| &self[*id])
    }

    /// The nodes that are known to reject the value.
    pub fn rejecting(&self, case: &Case) -> Vec<Id> {
        let others = case.chosen.iter().flat_map(|(id, chosen)| {
            self[*id].one_of.iter().enumerate().filter(move |(position, _)| position != chosen).map(|(_, id)| *id)
        });
        let rejecting: Vec<_> = case.none.iter().copied().chain(others).collect();
        self.spend(rejecting.len() / 8);
        rejecting
    }

    pub fn size(&self, case: &Case, kind: Kinds) -> Span {
        let sizes = self.parts(case).map(|node| node.size(kind));
        sizes.fold(Span::default(), |all, size| Span { min: all.min.max(size.min), max: all.max.min(size.max) })
    }

    pub fn required(&self, case: &Case) -> BTreeSet<&'a str> {
        self.parts(case).flat_map(|node| &node.required).copied().inspect(|_| _ = self.spend(1)).collect()
    }

    /// The names under `properties`, in order and each once.
    pub fn declared(&self, case: &Case) -> Vec<&'a str> {
        let mut seen = BTreeSet::new();
        let names = self.parts(case).flat_map(|node| &node.names).copied().inspect(|_| _ = self.spend(1));
        names.filter(|name| seen.insert(*name)).collect()
    }

    pub fn declares(&self, case: &Case, name: &str) -> bool {
        self.parts(case).any(|node| node.properties.contains_key(name))
    }
}
