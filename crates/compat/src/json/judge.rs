//! Whether a node accepts a value, and which nodes apply inside a value.
//!
//! The validator cannot be stopped half-way, and this can: a verdict rests on it, and the validator only confirms the
//! documents that are shown.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{HashMap, HashSet};
use std::ops::Deref;
use std::rc::Rc;

use jsonschema::Validator;
use serde_json::{Map, Value};

use super::case::Case;
use super::graph::{ANYTHING, Graph, Id, NOTHING, Node, identity};
use super::kinds::Kinds;
use super::numbers::is_multiple;
use super::pattern::Pattern;

const MAX_DEPTH: usize = 1000;

type Compiled = Rc<(Pattern, OnceCell<Option<Validator>>)>;

/// An answer of None means that it cannot tell within its limits.
pub(super) struct Judge<'a> {
    graph: Graph<'a>,
    compiled: RefCell<HashMap<&'a str, Option<Compiled>>>,
    depth: Cell<usize>,
}

impl<'a> Deref for Judge<'a> {
    type Target = Graph<'a>;

    fn deref(&self) -> &Graph<'a> {
        &self.graph
    }
}

/// Whether any item passes a test, or None if that comes first.
fn any<T>(items: impl IntoIterator<Item = T>, test: impl FnMut(T) -> Option<bool>) -> Option<bool> {
    items.into_iter().map(test).find(|outcome| *outcome != Some(false)).unwrap_or(Some(false))
}

fn all<T>(items: impl IntoIterator<Item = T>, test: impl FnMut(T) -> Option<bool>) -> Option<bool> {
    items.into_iter().map(test).find(|outcome| *outcome != Some(true)).unwrap_or(Some(true))
}

impl<'a> Judge<'a> {
    pub fn new(graph: Graph<'a>) -> Self {
        Self { graph, compiled: RefCell::default(), depth: Cell::new(0) }
    }

    pub fn pattern(&self, source: &'a str) -> Option<Compiled> {
        self.spend(1 + source.len() / 64).then_some(())?;
        let read = || {
            // To ignore case, the parser goes through every letter of a class.
            self.spend(100 + source.len().min(4096) * if source.contains("(?i") { 1000 } else { 20 });
            Pattern::read(source).map(|pattern| Rc::new((pattern, OnceCell::new())))
        };
        self.compiled.borrow_mut().entry(source).or_insert_with(read).clone()
    }

    pub fn matches(&self, source: &'a str, text: &str) -> Option<bool> {
        let (pattern, validator) = &*self.pattern(source)?;
        let to_compile = if validator.get().is_none() { pattern.weight } else { 0 };
        self.spend(to_compile + pattern.steps_to_match(text)).then_some(())?;
        match validator.get_or_init(|| Pattern::compile(source)).as_ref()?.validate(&text.into()) {
            Ok(()) => Some(true),
            Err(error) => {
                matches!(error.kind(), jsonschema::error::ValidationErrorKind::Pattern { .. }).then_some(false)
            }
        }
    }

    pub fn fits(&self, case: &Case, value: &Value) -> Option<bool> {
        let rejects = |id| self.accepts(id, value).map(|accepts| !accepts);
        Some(
            case.kinds.has(Kinds::of(value))
                && all(self.parts(case), |node| self.accepts_alone(node, value))?
                && all(self.rejecting(case), rejects)?,
        )
    }

    pub fn accepts(&self, id: Id, value: &Value) -> Option<bool> {
        let (node, depth) = (&self[id], self.depth.get());
        (depth < MAX_DEPTH).then_some(())?;
        self.depth.set(depth + 1);
        let outcome = match self.accepts_alone(node, value) {
            Some(true) => all(&node.all_of, |part| self.accepts(*part, value)),
            other => other,
        };
        self.depth.set(depth);
        outcome
    }

    /// By all but its `allOf`.
    fn accepts_alone(&self, node: &Node<'a>, value: &Value) -> Option<bool> {
        self.spend(1).then_some(())?;
        let accepts = |id: &Id| self.accepts(*id, value);
        let only_one = || node.one_of.iter().try_fold(0, |count, id| Some(count + usize::from(accepts(id)?)));
        let branch = |test, then, otherwise| accepts(if accepts(&test)? { &then } else { &otherwise });
        Some(
            node.kinds.has(Kinds::of(value))
                && node.listed.as_ref().is_none_or(|listed| listed.contains_key(&self.identity(value)))
                && self.accepts_by_kind(node, value)?
                && (node.any_of.is_empty() || any(&node.any_of, accepts)?)
                && (node.one_of.is_empty() || only_one()? == 1)
                && !any(&node.not, accepts)?
                && all(node.condition, |it| branch(it.test, it.then, it.otherwise))?,
        )
    }

    pub fn identity(&self, value: &Value) -> String {
        let identity = identity(value);
        self.spend(1 + identity.len() / 4);
        identity
    }

    fn accepts_by_kind(&self, node: &Node<'a>, value: &Value) -> Option<bool> {
        let size = node.size(Kinds::of(value));
        Some(match value {
            Value::Number(number) => {
                node.bounds.iter().all(|bound| bound.allows(number))
                    && node.multiple_of.is_none_or(|step| self.spend(8) && is_multiple(number, step))
            }
            Value::String(text) => {
                self.spend(text.len() / 256);
                size.holds(text.chars().count()) && all(node.pattern, |pattern| self.matches(pattern, text))?
            }
            Value::Array(items) => size.holds(items.len()) && self.accepts_items(node, items, value)?,
            Value::Object(members) => size.holds(members.len()) && self.accepts_members(node, members, value)?,
            Value::Null | Value::Bool(_) => true,
        })
        .filter(|_| self.spend(0))
    }

    fn accepts_items(&self, node: &Node<'a>, items: &[Value], array: &Value) -> Option<bool> {
        let count = |id| items.iter().try_fold(0, |count, item| Some(count + usize::from(self.accepts(id, item)?)));
        let rest = |id| {
            let applied = self.applied(node, array)?;
            all(items.iter().enumerate(), |(position, item)| {
                let evaluates = |other: &&Node| {
                    let is_inner = other.unevaluated_items.is_some() && !std::ptr::eq(*other, node);
                    Some(
                        is_inner
                            || other.item(position).is_some()
                            || any(other.contains, |it| self.accepts(it.0, item))?,
                    )
                };
                Some(self.spend(applied.len()) && any(&applied, evaluates)? || self.accepts(id, item)?)
            })
        };
        Some(
            all(items.iter().enumerate(), |(at, item)| self.accepts(node.item(at).unwrap_or(ANYTHING), item))?
                && (!node.unique
                    || items.iter().map(|it| self.identity(it)).collect::<HashSet<_>>().len() == items.len())
                && all(node.contains, |(id, span)| Some(span.holds(count(id)?)))?
                && all(node.unevaluated_items, rest)?,
        )
    }

    fn accepts_members(&self, node: &Node<'a>, members: &Map<String, Value>, object: &Value) -> Option<bool> {
        let rest = |id| {
            let applied = self.applied(node, object)?;
            all(members, |(name, member)| Some(self.evaluate(&applied, node, name)? || self.accepts(id, member)?))
        };
        Some(
            node.required.iter().all(|name| self.spend(1) && members.contains_key(*name))
                && all(members, |(name, member)| all(self.governing(node, name)?, |id| self.accepts(id, member)))?
                && all(node.property_names, |id| all(members.keys(), |name| self.accepts(id, &name.as_str().into())))?
                && all(node.unevaluated, rest)?,
        )
    }

    /// A node, and those that apply through it to this very value and accept it.
    fn applied<'n>(&'n self, node: &'n Node<'a>, value: &Value) -> Option<Vec<&'n Node<'a>>> {
        let mut is_sure = true;
        let applied = self.reach(node, |node| {
            let mut accepts = |id: &Id| self.accepts(*id, value).unwrap_or_else(|| std::mem::take(&mut is_sure));
            let taken = node.condition.map(|it| if accepts(&it.test) { [it.test, it.then] } else { [it.otherwise; 2] });
            node.any_of.iter().chain(&node.one_of).copied().filter(accepts).chain(taken.into_iter().flatten()).collect()
        });
        is_sure.then_some(applied)
    }

    /// A node, the parts of its `allOf` and the branches that are picked, and so on from those.
    pub fn reach<'n>(&'n self, node: &'n Node<'a>, mut pick: impl FnMut(&Node<'a>) -> Vec<Id>) -> Vec<&'n Node<'a>> {
        let (mut nodes, mut seen, mut next) = (vec![node], HashSet::new(), 0);
        while let Some(node) = nodes.get(next).filter(|_| self.spend(2)) {
            let inner = [node.all_of.clone(), pick(node)].concat();
            self.spend(inner.len());
            nodes.extend(inner.into_iter().filter(|id| seen.insert(*id)).map(|id| &self[id]));
            next += 1;
        }
        nodes
    }

    /// As [`Self::reach`], with every branch that the case has not ruled out.
    pub fn possible<'n>(&'n self, node: &'n Node<'a>, case: &Case) -> Vec<&'n Node<'a>> {
        let rejecting: HashSet<_> = self.rejecting(case).into_iter().collect();
        self.reach(node, |node| {
            let conditional = node.condition.into_iter().flat_map(|it| [it.test, it.then, it.otherwise]);
            let branches = node.any_of.iter().chain(&node.one_of).copied().chain(conditional);
            branches.filter(|id| self.spend(1) && !rejecting.contains(id)).collect()
        })
    }

    /// Whether these nodes leave nothing for the `unevaluatedProperties` of `outer` to say of a name.
    pub fn evaluate(&self, nodes: &[&Node<'a>], outer: &Node<'a>, name: &str) -> Option<bool> {
        any(nodes, |node| {
            Some((node.unevaluated.is_some() && !std::ptr::eq(*node, outer)) || !self.governing(node, name)?.is_empty())
        })
    }

    /// The schemas that a node's `properties`, `patternProperties` and `additionalProperties` give to a name.
    pub fn governing(&self, node: &Node<'a>, name: &str) -> Option<Vec<Id>> {
        self.spend(1 + name.len() / 256).then_some(())?;
        let mut ids = Vec::from_iter(node.properties.get(name).copied());
        for (pattern, id) in &node.patterns {
            ids.extend(self.matches(pattern, name)?.then_some(id));
        }
        Some(if ids.is_empty() { Vec::from_iter(node.additional) } else { ids })
    }

    /// The schemas that are sure to hold for a property, in the objects of a case.
    pub fn member(&self, case: &Case, name: &str) -> Vec<Id> {
        let mut ids = Vec::new();
        for node in self.parts(case) {
            ids.extend(
                self.governing(node, name).unwrap_or_else(|| Vec::from_iter(node.properties.get(name).copied())),
            );
            ids.extend(
                node.unevaluated.filter(|_| self.evaluate(&self.possible(node, case), node, name) == Some(false)),
            );
            if node.property_names.is_some_and(|id| self.accepts(id, &name.into()) == Some(false)) {
                ids.push(NOTHING);
            }
        }
        ids
    }

    /// The same for a property that no part declares: one whose name matches this pattern, or else no pattern at all.
    pub fn other_member(&self, case: &Case, pattern: Option<&str>) -> Vec<Id> {
        let mut ids = Vec::new();
        for node in self.parts(case) {
            self.spend(node.patterns.len());
            ids.extend(node.patterns.iter().filter(|(own, _)| Some(*own) == pattern).map(|(_, id)| id));
            let is_unmatched = |node: &Node| pattern.is_none() || node.patterns.is_empty();
            ids.extend(node.additional.filter(|_| is_unmatched(node)));
            let says_nothing = |other: &&Node<'a>| {
                let is_in_case = self.parts(case).any(|part| std::ptr::eq(part, *other));
                let has_no_names = other.names.is_empty() && other.patterns.is_empty();
                (has_no_names || (is_in_case && is_unmatched(other)))
                    && other.additional.is_none()
                    && (other.unevaluated.is_none() || std::ptr::eq(*other, node))
            };
            ids.extend(node.unevaluated.filter(|_| self.possible(node, case).iter().all(says_nothing)));
        }
        ids
    }

    /// The same for an item of an array.
    pub fn item(&self, case: &Case, position: usize) -> Vec<Id> {
        let of = |node: &Node<'a>| {
            let says_nothing = |other: &&Node<'a>| {
                let is_inner = other.unevaluated_items.is_some() && !std::ptr::eq(*other, node);
                other.item(position).is_none() && other.contains.is_none() && !is_inner
            };
            node.item(position)
                .or(node.unevaluated_items.filter(|_| self.possible(node, case).iter().all(says_nothing)))
        };
        self.parts(case).filter_map(of).collect()
    }
}
