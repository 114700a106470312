//! A reader's `anyOf`, `oneOf`, `not`, conditions and dependencies.

use std::collections::HashSet;
use std::rc::Rc;

use super::Comparison;
use crate::json::case::Case;
use crate::json::gap::{Aim, Cause, Gap, Gaps, Severity};
use crate::json::graph::{ANYTHING, Condition, Id, Listed, NOTHING, Node};
use crate::json::kinds::Kinds;

/// How many of the nodes that reject a writer's values are tried in a proof, and how many such proofs may nest.
const MAX_REJECTING: usize = 6;
const MAX_EXCLUSIONS: usize = 2;

/// What tells alternatives apart at a glance: their kinds, and the listed values of their required properties.
pub(super) struct Tags<'j, 'a> {
    kinds: Kinds,
    properties: Vec<(&'a str, &'j Listed<'a>)>,
}

impl<'j, 'a> Comparison<'j, 'a> {
    pub(super) fn choices(&mut self, reader: Id, case: &Case, gaps: &mut Gaps<'a>) {
        let judge = self.judge;
        let node = &judge[reader];
        if !node.any_of.is_empty() {
            let offered: HashSet<_> = node.any_of.iter().collect();
            let mut lists = judge.parts(case).flat_map(|written| [&written.any_of, &written.one_of]);
            judge.spend(offered.len());
            if !lists.any(|list| !list.is_empty() && list.iter().all(|id| judge.spend(1) && offered.contains(id))) {
                self.alternatives(reader, &node.any_of, false, case, gaps);
            }
        }
        if !node.one_of.is_empty() && !judge.parts(case).any(|written| written.one_of == node.one_of) {
            self.alternatives(reader, &node.one_of, true, case, gaps);
        }
        if let Some(negated) = node.not
            && let Err(hints) = self.excludes(case, negated, 0, None)
        {
            gaps.add(Gap::new(Cause::Keyword("not"), reader, &judge.with(case, negated), Aim::In(hints)));
        }
        if let Some(condition) = node.condition {
            self.condition(condition, case, gaps);
        }
    }

    fn condition(&mut self, condition: Condition<'a>, case: &Case, gaps: &mut Gaps<'a>) {
        let (judge, dependency) = (self.judge, condition.dependency);
        let severity = if dependency.is_some() { Severity::Refused } else { Severity::Doubtful("if, then or else") };
        let found = self.covers(condition.then, &judge.with(case, condition.test));
        let at_most = if self.is_unwritten(case, condition.test) { Severity::Tolerated } else { severity };
        gaps.extend(found.map(|gap| Gap { dependency: gap.dependency.or(dependency), ..gap.at_most(at_most) }));
        if condition.otherwise != ANYTHING && !self.covers(condition.test, case).is_empty() {
            let found = self.covers(condition.otherwise, &judge.without(case, condition.test));
            gaps.extend(found.map(|gap| gap.at_most(severity)));
        }
    }

    /// Whether a node needs a property that the writer's record does not declare, and so is not expected to hold.
    fn is_unwritten(&self, case: &Case, id: Id) -> bool {
        let judge = self.judge;
        let is_record = !self.is_strict && judge.parts(case).any(|node| !node.names.is_empty());
        is_record
            && judge
                .required(&judge.case([id]))
                .difference(&judge.required(case))
                .any(|name| !judge.declares(case, name))
    }

    fn alternatives(&mut self, reader: Id, branches: &[Id], is_exclusive: bool, case: &Case, gaps: &mut Gaps<'a>) {
        let tags: Vec<_> = branches.iter().map(|branch| self.tags_of(*branch)).collect();
        let taken = tags.iter().map(|tags| tags.kinds).collect();
        let lost = case.kinds - taken;
        if !lost.is_empty() {
            gaps.add(Gap::new(Cause::Type { lost, taken }, reader, &case.only(lost), Aim::Any));
        }
        for (kind, _) in (case.kinds & taken).names() {
            let case = case.only(kind & taken);
            if let Some(found) = self.by_values(reader, &case) {
                gaps.extend(found);
                continue;
            }
            let own = self.tags(&case);
            let near = branches.iter().copied().enumerate().filter(|(at, _)| !self.differ(&own, &tags[*at]));
            let near: Vec<_> = near.collect();
            match self.nearest(&near, &case) {
                Ok((chosen, found)) => {
                    if is_exclusive && found.worst() != Some(Severity::Refused) {
                        self.overlaps(reader, near.into_iter().filter(|(at, _)| *at != chosen), &case, gaps);
                    }
                    gaps.extend(found);
                }
                Err(hints) => gaps.add(Gap::new(Cause::NoAlternative, reader, &case, Aim::In(hints))),
            }
        }
    }

    /// The position of the branch that takes the case best, with its gaps. The error has the gaps of several that are
    /// all as far from it.
    fn nearest(&mut self, branches: &[(usize, Id)], case: &Case) -> Result<(usize, Gaps<'a>), Gaps<'a>> {
        if let Some((position, _)) = branches.iter().find(|(_, id)| case.all.contains(id)) {
            return Ok((*position, Gaps::default()));
        }
        let mut tried = Vec::new();
        for (position, branch) in branches {
            match self.covers(*branch, case) {
                gaps if gaps.is_empty() => return Ok((*position, gaps)),
                gaps => tried.push((*position, gaps)),
            }
        }
        let distance = |(_, gaps): &(usize, Gaps)| (gaps.rank(), gaps.all().len());
        tried.sort_by_key(distance);
        match &tried[..] {
            [best, next, ..] if best.1.worst() == Some(Severity::Refused) && distance(best) == distance(next) => {}
            [_, ..] => return Ok(tried.swap_remove(0)),
            [] => {}
        }
        let mut hints = Gaps::default();
        hints.extend(tried.into_iter().filter_map(|(_, gaps)| gaps.into_iter().max_by_key(|gap| gap.severity)));
        Err(hints)
    }

    fn overlaps(&mut self, reader: Id, others: impl Iterator<Item = (usize, Id)>, case: &Case, gaps: &mut Gaps<'a>) {
        let rejecting: HashSet<_> = self.judge.rejecting(case).into_iter().collect();
        self.judge.spend(rejecting.len() / 2);
        for (position, other) in others.filter(|(_, other)| !rejecting.contains(other)) {
            if let Err(hints) = self.excludes(case, other, position, Some(Severity::Tolerated)) {
                let severity =
                    if self.is_unwritten(case, other) { Severity::Tolerated } else { Severity::Doubtful("oneOf") };
                gaps.add(
                    Gap::new(Cause::Overlap, reader, &self.judge.with(case, other), Aim::In(hints)).at_most(severity),
                );
            }
        }
    }

    /// Proves that a node accepts no value of a case: what it accepts, the writer has ruled out. A former version of
    /// the node is looked for around `position`. The error has the gaps in each proof that was tried.
    fn excludes(&mut self, case: &Case, id: Id, position: usize, allowed: Option<Severity>) -> Result<(), Gaps<'a>> {
        let both = self.judge.with(case, id);
        if !self.judge.spend(1) || self.covers(NOTHING, &both).is_empty() {
            return Ok(());
        }
        let mut rejecting = if self.exclusions < MAX_EXCLUSIONS { self.judge.rejecting(&both) } else { Vec::new() };
        let first = position.saturating_sub(2).min(rejecting.len());
        rejecting.rotate_left(first);
        let mut hints = Gaps::default();
        self.exclusions += 1;
        let is_proved = rejecting.into_iter().take(MAX_REJECTING).any(|rejecting| {
            let found = self.covers(rejecting, &both);
            let is_proof = found.worst() <= allowed;
            hints.extend(found.into_iter().filter(|gap| Some(gap.severity) > allowed));
            is_proof
        });
        self.exclusions -= 1;
        if is_proved { Ok(()) } else { Err(hints) }
    }

    /// The nodes that are sure to apply through a reader's node to the values of a case, and whether no others can.
    pub(super) fn applied(&mut self, node: &'j Node<'a>, case: &Case) -> (Vec<&'j Node<'a>>, bool) {
        let (judge, mut is_exact) = (self.judge, true);
        let applied = judge.reach(node, |node| {
            is_exact &= node.any_of.is_empty() && node.one_of.is_empty() && node.condition.is_none();
            let mut holds = |id: &Id| self.covers(*id, case).worst() <= Some(Severity::Tolerated);
            let conditional = node.condition.and_then(|it| match holds(&it.test) {
                true => Some([it.test, it.then]),
                false => case.none.contains(&it.test).then_some([it.otherwise; 2]),
            });
            node.any_of
                .iter()
                .chain(&node.one_of)
                .copied()
                .filter(holds)
                .chain(conditional.into_iter().flatten())
                .collect()
        });
        (applied, is_exact)
    }

    fn tags_of(&mut self, id: Id) -> Rc<Tags<'j, 'a>> {
        self.judge.spend(1);
        if let Some(tags) = self.tags.get(&id) {
            return tags.clone();
        }
        let tags = Rc::new(self.tags(&self.judge.case([id])));
        self.tags.insert(id, tags.clone());
        tags
    }

    fn tags(&self, case: &Case) -> Tags<'j, 'a> {
        let judge = self.judge;
        let listed = |name| judge.case(judge.member(case, name)).all.iter().find_map(|id| judge[*id].listed.as_ref());
        let required = judge.required(case).into_iter().take_while(|_| judge.spend(1));
        Tags { kinds: case.kinds, properties: required.filter_map(|name| Some((name, listed(name)?))).collect() }
    }

    fn differ(&self, own: &Tags, other: &Tags) -> bool {
        let differs = |(name, values): &(&str, &Listed)| {
            let found = other.properties.binary_search_by_key(name, |(name, _)| name);
            found.is_ok_and(|at| {
                values.keys().all(|key| self.judge.spend(1) && !other.properties[at].1.contains_key(key))
            })
        };
        !own.kinds.has(other.kinds)
            || (own.kinds == Kinds::OBJECT
                && self.judge.spend(own.properties.len())
                && own.properties.iter().any(differs))
    }
}
