//! A place where a writer may allow what a reader does not.

use std::rc::Rc;

use serde_json::{Number, Value};

use super::case::Case;
use super::graph::Id;
use super::kinds::Kinds;

/// For each severity. More would never be shown.
const MAX_GAPS: usize = 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Severity {
    /// It breaks only documents with a property that one side does not declare, and the check is not strict.
    Tolerated,
    /// A problem if a document is found that breaks, and otherwise a warning about this keyword.
    Doubtful(&'static str),
    Refused,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Cause<'a> {
    Type {
        lost: Kinds,
        taken: Kinds,
    },
    /// The writer lists these, and the reader rejects them.
    Values(Vec<Value>),
    /// Only the reader lists its values.
    Unlisted,
    /// A keyword with its value, on each side.
    Limit {
        reader: (String, Value),
        writer: Option<(String, Value)>,
    },
    Required(&'a str),
    /// Only the reader declares the property.
    ReaderOnly,
    /// Only the writer declares it.
    WriterOnly,
    /// The reader is stricter with properties that neither declares.
    OtherProperties {
        pattern: Option<&'a str>,
    },
    Position(usize),
    NoAlternative,
    Overlap,
    Keyword(&'static str),
}

/// What to look for, to find a value that falls into a gap.
#[derive(Clone)]
pub(super) enum Aim<'a> {
    Any,
    Value(Value),
    Near(Number),
    Size(u64),
    /// An array of so many items, of which as many as can be are of this case.
    Filled(Case, u64),
    Duplicates,
    Having(&'a str),
    /// An object with a name that falls into one of these.
    NamedIn(Gaps<'a>),
    /// A value that falls into one of these, or into several.
    In(Gaps<'a>),
}

pub(super) struct Origin<'a> {
    pub cause: Cause<'a>,
    /// The node that rejects some values of the case.
    pub reader: Id,
    pub case: Case,
    pub aim: Aim<'a>,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Step<'a> {
    Member(&'a str),
    /// A property that is not declared, and whose name matches these patterns.
    OtherMember([Option<&'a str>; 2]),
    Item(usize),
}

/// The way from a value of a case into one that it holds.
pub(super) struct Route<'a> {
    pub case: Rc<Case>,
    pub step: Step<'a>,
    pub rest: Option<Rc<Route<'a>>>,
}

#[derive(Clone)]
pub(super) struct Gap<'a> {
    pub severity: Severity,
    pub origin: Rc<Origin<'a>>,
    pub route: Option<Rc<Route<'a>>>,
    /// The property whose presence makes the reader ask for more.
    pub dependency: Option<&'a str>,
}

impl<'a> Gap<'a> {
    pub fn new(cause: Cause<'a>, reader: Id, case: &Case, aim: Aim<'a>) -> Self {
        let origin = Rc::new(Origin { cause, reader, case: case.clone(), aim });
        Self { severity: Severity::Refused, origin, route: None, dependency: None }
    }

    pub fn at_most(self, severity: Severity) -> Self {
        Self { severity: if self.severity.rank() > severity.rank() { severity } else { self.severity }, ..self }
    }

    pub fn within(self, case: &Rc<Case>, step: Step<'a>) -> Self {
        Self { route: Some(Rc::new(Route { case: case.clone(), step, rest: self.route })), ..self }
    }

    /// Outermost first.
    pub fn steps(&self) -> Vec<&Route<'a>> {
        std::iter::successors(self.route.as_deref(), |route| route.rest.as_deref()).collect()
    }

    /// Whether both would be reported in the same words.
    fn is_like(&self, other: &Self) -> bool {
        let (mut own, mut others) = (self.route.as_ref(), other.route.as_ref());
        while let Some((one, other)) = own.zip(others).filter(|(one, other)| !Rc::ptr_eq(one, other)) {
            match (one.step, other.step) {
                (Step::Member(one), Step::Member(other)) if one == other => {}
                (Step::Item(one), Step::Item(other)) if one == other => {}
                _ => return false,
            }
            (own, others) = (one.rest.as_ref(), other.rest.as_ref());
        }
        own.is_some() == others.is_some() && self.origin.cause == other.origin.cause
    }
}

impl Severity {
    fn rank(self) -> u8 {
        match self {
            Self::Tolerated => 1,
            Self::Doubtful(_) => 2,
            Self::Refused => 3,
        }
    }
}

#[derive(Clone, Default)]
pub(super) struct Gaps<'a>(Vec<Gap<'a>>);

impl<'a> Gaps<'a> {
    pub fn add(&mut self, gap: Gap<'a>) {
        let peers = || self.0.iter().filter(|known| known.severity.rank() == gap.severity.rank());
        // A doubt is settled by its own case, so like ones are all kept.
        let is_doubt = matches!(gap.severity, Severity::Doubtful(_));
        if peers().count() < MAX_GAPS && (is_doubt || !peers().any(|known| known.is_like(&gap))) {
            self.0.push(gap);
        }
    }

    pub fn all(&self) -> &[Gap<'a>] {
        &self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn worst(&self) -> Option<Severity> {
        self.0.iter().map(|gap| gap.severity).max()
    }

    /// Orders sets of gaps by their worst.
    pub fn rank(&self) -> u8 {
        self.worst().map_or(0, Severity::rank)
    }

    pub fn map(self, change: impl FnMut(Gap<'a>) -> Gap<'a>) -> Self {
        Self(self.0.into_iter().map(change).collect())
    }
}

impl<'a> From<Gap<'a>> for Gaps<'a> {
    fn from(gap: Gap<'a>) -> Self {
        Self(vec![gap])
    }
}

impl<'a> IntoIterator for Gaps<'a> {
    type Item = Gap<'a>;
    type IntoIter = std::vec::IntoIter<Gap<'a>>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl<'a> Extend<Gap<'a>> for Gaps<'a> {
    fn extend<I: IntoIterator<Item = Gap<'a>>>(&mut self, gaps: I) {
        gaps.into_iter().for_each(|gap| self.add(gap));
    }
}
