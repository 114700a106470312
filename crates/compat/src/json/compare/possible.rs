//! What a case can hold at all, once its limits are seen together.

use std::borrow::Cow;

use serde_json::{Number, Value};

use super::Comparison;
use crate::json::case::Case;
use crate::json::graph::{SIZED, Span};
use crate::json::kinds::Kinds;
use crate::json::numbers::Range;

/// How far into required properties and items a contradiction is looked for.
const MAX_LEVELS: usize = 3;
const MAX_COUNTED_INTEGERS: i128 = 256;

impl<'a> Comparison<'_, 'a> {
    pub(super) fn possible_kinds(&mut self, case: &Case) -> Kinds {
        self.kinds_within(case, MAX_LEVELS)
    }

    fn kinds_within(&mut self, case: &Case, levels: usize) -> Kinds {
        let judge = self.judge;
        if case.kinds.is_empty() || !judge.spend(case.weight()) {
            return case.kinds;
        }
        if let Some(kinds) = self.kinds.get(case) {
            return *kinds;
        }
        let mut kinds = case.kinds;
        if kinds.has(Kinds::NUMBER) {
            kinds = kinds - Range::of(judge, case).impossible();
        }
        for id in judge.rejecting(case) {
            if case.all.contains(&id) {
                kinds = Kinds::NONE;
            } else if kinds.has(judge[id].kinds) && judge[id].names_only_kinds() {
                kinds = kinds - judge[id].kinds;
            }
        }
        for (kind, _) in SIZED.into_iter().filter(|(kind, _)| case.kinds.has(*kind)) {
            let size = self.possible_size(case, kind);
            if size.min > size.max {
                kinds = kinds - kind;
            }
        }
        if let Some(listed) = judge.parts(case).find_map(|node| node.listed.as_ref()) {
            let is_everywhere =
                |key| judge.parts(case).all(|node| node.listed.as_ref().is_none_or(|it| it.contains_key(key)));
            if !listed.keys().take_while(|_| judge.spend(1)).any(is_everywhere) {
                kinds = Kinds::NONE;
            }
        }
        if levels > 0 && kinds.has(Kinds::OBJECT) {
            let is_impossible = |name| self.kinds_within(&judge.case(judge.member(case, name)), levels - 1).is_empty();
            if judge.required(case).into_iter().take_while(|_| judge.spend(1)).any(is_impossible) {
                kinds = kinds - Kinds::OBJECT;
            }
        }
        self.kinds.insert(case.clone(), kinds);
        kinds
    }

    /// The length or count, with what required properties and closed contents add to the stated limits.
    pub(super) fn possible_size(&self, case: &Case, kind: Kinds) -> Span {
        let judge = self.judge;
        let mut size = judge.size(case, kind);
        let is_closed = |ids| judge.case(ids).kinds.is_empty();
        if kind == Kinds::OBJECT {
            size.min = size.min.max(judge.required(case).len() as u64);
            let has_patterns = judge.parts(case).any(|node| !node.patterns.is_empty());
            if !has_patterns && is_closed(judge.other_member(case, None)) {
                size.max = size.max.min(judge.declared(case).len() as u64);
            }
        } else if kind == Kinds::ARRAY {
            let contained = judge.parts(case).filter_map(|node| node.contains).map(|(_, span)| span.min);
            size.min = contained.fold(size.min, u64::max);
            let positions = judge.parts(case).map(|node| node.prefix.len()).max().unwrap_or(0);
            let end = (0..=positions).take_while(|_| judge.spend(1)).find(|at| is_closed(judge.item(case, *at)));
            size.max = end.map_or(size.max, |end| size.max.min(end as u64));
        }
        size
    }

    /// Values among which are all of the case's, if they are few, and whether the schema lists them.
    pub(super) fn values(&self, case: &Case) -> Option<(Vec<Cow<'a, Value>>, bool)> {
        let listing = self.judge.parts(case).filter_map(|node| Some((node.listed.as_ref()?.len(), node)));
        if let Some((count, node)) = listing.min_by_key(|(count, _)| *count).filter(|_| !case.kinds.is_empty()) {
            self.judge.spend(count);
            let values = node.values().into_iter().filter(|value| case.kinds.has(Kinds::of(value)));
            return Some((values.map(Cow::Borrowed).collect(), true));
        }
        let mut values = Vec::new();
        for kind in case.kinds.each() {
            match kind {
                Kinds::NULL => values.push(Value::Null),
                Kinds::BOOLEAN => values.extend([true, false].map(Value::from)),
                Kinds::INTEGER => {
                    let integers = Range::of(self.judge, case).integers();
                    for integer in integers.filter(|all| all.end() - all.start() < MAX_COUNTED_INTEGERS)? {
                        values.push(Number::from_i128(integer)?.into());
                    }
                }
                _ => return None,
            }
        }
        Some((values.into_iter().map(Cow::Owned).collect(), !case.kinds.has(Kinds::INTEGER)))
    }
}
