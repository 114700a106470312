//! Objects: open, closed and partly open.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::{Comparison, within};
use crate::json::case::Case;
use crate::json::gap::{Aim, Cause, Gap, Gaps, Severity, Step};
use crate::json::graph::{Id, Node};
use crate::json::kinds::Kinds;

const PATTERNS: Severity = Severity::Doubtful("patternProperties");

/// A reader's `unevaluatedProperties`.
struct Rest<'j, 'a> {
    schema: Id,
    /// The nodes that are sure to evaluate properties before it.
    applied: Vec<&'j Node<'a>>,
    /// The most that a gap can be, since other nodes may do so too.
    severity: Severity,
}

impl<'j, 'a> Comparison<'j, 'a> {
    pub(super) fn objects(&mut self, reader: Id, case: &Rc<Case>, gaps: &mut Gaps<'a>) {
        let judge = self.judge;
        let node = &judge[reader];
        let required = judge.required(case);
        for name in node.required.iter().filter(|name| !required.contains(*name) && judge.spend(4 + case.weight())) {
            gaps.add(Gap::new(Cause::Required(name), reader, case, Aim::Any));
        }
        self.sizes(reader, case, gaps);
        if judge.size(case, Kinds::OBJECT).max == 0 {
            return;
        }
        let rest = node.unevaluated.map(|schema| {
            let (applied, is_exact) = self.applied(node, case);
            let severity = if is_exact { Severity::Refused } else { Severity::Doubtful("unevaluatedProperties") };
            Rest { schema, applied, severity }
        });
        let mut names = node.names.clone();
        if rest.is_some() || node.additional.is_some() || !node.patterns.is_empty() {
            let written = judge.declared(case).into_iter().chain(required.iter().copied());
            let mut seen = BTreeSet::new();
            names.extend(written.filter(|name| !node.properties.contains_key(name) && seen.insert(*name)));
            self.other_properties(node, case, rest.as_ref(), gaps);
        }
        let demanded: BTreeSet<_> = node.required.iter().collect();
        for name in names.into_iter().take_while(|_| judge.spend(2)) {
            let (is_required, is_demanded) = (required.contains(name), demanded.contains(&name));
            let is_written = is_required || judge.declares(case, name);
            // That it is required says all.
            if is_written || !is_demanded {
                let found = self.property(node, case, rest.as_ref(), name, is_written, is_required);
                gaps.extend(within(found, case, Step::Member(name)));
            }
        }
        if let Some(names) = node.property_names {
            self.property_names(reader, names, case, gaps);
        }
    }

    fn property(
        &mut self,
        node: &Node<'a>,
        case: &Case,
        rest: Option<&Rest<'j, 'a>>,
        name: &'a str,
        is_written: bool,
        is_required: bool,
    ) -> Gaps<'a> {
        let judge = self.judge;
        let own = node.properties.get(name).copied();
        let mut readers: Vec<_> = match judge.governing(node, name) {
            Some(ids) => ids.into_iter().map(|id| (id, Severity::Refused)).collect(),
            None => {
                let possible = node.patterns.iter().map(|(_, id)| *id).chain(node.additional.filter(|_| own.is_none()));
                own.map(|id| (id, Severity::Refused)).into_iter().chain(possible.map(|id| (id, PATTERNS))).collect()
            }
        };
        let rest = rest.filter(|rest| judge.evaluate(&rest.applied, node, name) != Some(true));
        readers.extend(rest.map(|rest| (rest.schema, rest.severity)));
        let (writers, mut gaps) = (judge.member(case, name), Gaps::default());
        for (reader, severity) in readers.into_iter().take_while(|_| judge.spend(1)) {
            let mut found = self.inside(reader, &writers).map(|gap| gap.at_most(severity));
            if !is_written || own.is_none() {
                let cause = if is_written { Cause::WriterOnly } else { Cause::ReaderOnly };
                found = self.summarize(cause, reader, &writers, found);
                if !self.is_strict && !is_required {
                    found = found.map(|gap| gap.at_most(Severity::Tolerated));
                }
            }
            gaps.extend(found);
        }
        gaps
    }

    /// The writer's patterns. None stands for the names that match none of them.
    fn regions(&self, case: &Case) -> BTreeSet<Option<&'a str>> {
        let patterns = self.judge.parts(case).flat_map(|node| &node.patterns).map(|(pattern, _)| Some(*pattern));
        patterns.inspect(|_| _ = self.judge.spend(1)).chain([None]).collect()
    }

    /// The properties that neither side declares.
    fn other_properties(&mut self, node: &Node<'a>, case: &Rc<Case>, rest: Option<&Rest<'j, 'a>>, gaps: &mut Gaps<'a>) {
        let (judge, regions) = (self.judge, self.regions(case));
        let is_limited = judge.parts(case).any(|node| node.property_names.is_some());
        let plain = if is_limited { Severity::Doubtful("propertyNames") } else { Severity::Refused };
        let mut compare = |reader: Id, pattern: Option<&'a str>, region: Option<&'a str>, severity| {
            let writers = judge.other_member(case, region);
            let mut found = self.inside(reader, &writers);
            if pattern != region || writers.is_empty() || judge[reader].kinds.is_empty() {
                found = self.summarize(Cause::OtherProperties { pattern: pattern.or(region) }, reader, &writers, found);
            }
            let found = found.map(|gap| gap.at_most(severity).at_most(plain));
            gaps.extend(within(found, case, Step::OtherMember([pattern, region])));
        };
        for (pattern, reader) in node.patterns.iter().map(|(pattern, id)| (Some(*pattern), *id)) {
            if regions.contains(&pattern) {
                compare(reader, pattern, pattern, Severity::Refused);
                continue;
            }
            for region in regions.iter().take_while(|_| judge.spend(1)) {
                if !pattern.zip(*region).is_some_and(|(one, other)| begin_differently(one, other)) {
                    compare(reader, pattern, *region, PATTERNS);
                }
            }
        }
        let evaluates_all = |other: &&Node<'a>| {
            other.additional.is_some() || (other.unevaluated.is_some() && !std::ptr::eq(*other, node))
        };
        let (reader, before, severity) = match (node.additional, rest) {
            (Some(additional), _) => (additional, &[node][..], Severity::Refused),
            (_, Some(rest)) if !rest.applied.iter().any(evaluates_all) => {
                (rest.schema, &rest.applied[..], rest.severity)
            }
            _ => return,
        };
        let matched: BTreeSet<_> = before.iter().flat_map(|node| &node.patterns).map(|(it, _)| Some(*it)).collect();
        // The reader's other patterns may match every name that is left.
        let severity = if matched.is_subset(&regions) { severity } else { PATTERNS };
        for region in regions.difference(&matched).take_while(|_| judge.spend(1)) {
            compare(reader, None, *region, severity);
        }
    }

    fn property_names(&mut self, reader: Id, names: Id, case: &Case, gaps: &mut Gaps<'a>) {
        let judge = self.judge;
        let mut doubt = |aim| {
            let gap = Gap::new(Cause::Keyword("propertyNames"), reader, case, aim);
            gaps.add(gap.at_most(Severity::Doubtful("propertyNames")));
        };
        let can_hold = |ids| !judge.case(ids).kinds.is_empty();
        for name in judge.declared(case).into_iter().take_while(|_| judge.spend(1)) {
            if judge.accepts(names, &name.into()) != Some(true) && can_hold(judge.member(case, name)) {
                doubt(Aim::Having(name));
            }
        }
        if self.regions(case).into_iter().any(|region| judge.spend(1) && can_hold(judge.other_member(case, region))) {
            let written = judge.case(judge.parts(case).filter_map(|node| node.property_names)).only(Kinds::STRING);
            let found = self.covers(names, &written);
            if !found.is_empty() {
                doubt(Aim::NamedIn(found));
            }
        }
    }
}

/// Whether two patterns are anchored to plain words that no name begins with both of.
fn begin_differently(one: &str, other: &str) -> bool {
    fn beginning(pattern: &str) -> &str {
        let Some(rest) = pattern.strip_prefix('^').filter(|rest| rest.len() < 256 && !rest.contains('|')) else {
            return "";
        };
        let end = rest.find(|letter: char| !letter.is_ascii_alphanumeric() && !"_-".contains(letter));
        match end {
            Some(end) if rest[end..].starts_with(['?', '*', '{']) => &rest[..end.saturating_sub(1)],
            _ => &rest[..end.unwrap_or(rest.len())],
        }
    }
    let (one, other) = (beginning(one), beginning(other));
    !one.starts_with(other) && !other.starts_with(one)
}
