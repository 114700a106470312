//! Strings and numbers, and the limits on size that strings share with arrays and objects.

use super::{Comparison, limit};
use crate::json::case::Case;
use crate::json::gap::{Aim, Cause, Gap, Gaps};
use crate::json::graph::{Bound, Id, SIZED, Span};
use crate::json::kinds::Kinds;
use crate::json::numbers::{Range, is_multiple};

impl<'a> Comparison<'_, 'a> {
    pub(super) fn sizes(&self, reader: Id, case: &Case, gaps: &mut Gaps<'a>) {
        for ((kind, ending), taken) in SIZED.into_iter().zip(self.judge[reader].sizes) {
            if kind != case.kinds || taken == Span::default() {
                continue;
            }
            let (stated, written) = (self.judge.size(case, kind), self.possible_size(case, kind));
            if written.min < taken.min {
                let cause = limit(&format!("min{ending}"), taken.min, Some(stated.min).filter(|min| *min > 0));
                gaps.add(Gap::new(cause, reader, case, Aim::Size(written.min)));
            }
            if written.max > taken.max {
                let cause = limit(&format!("max{ending}"), taken.max, Some(stated.max).filter(|max| *max < u64::MAX));
                gaps.add(Gap::new(cause, reader, case, Aim::Size(written.min.max(taken.max + 1))));
            }
        }
    }

    pub(super) fn strings(&self, reader: Id, case: &Case, gaps: &mut Gaps<'a>) {
        self.sizes(reader, case, gaps);
        let mut patterns = self.judge.parts(case).filter_map(|node| node.pattern);
        if let Some(pattern) = self.judge[reader].pattern
            && !patterns.clone().any(|written| self.judge.spend(written.len() / 64) && written == pattern)
        {
            let written = patterns.next();
            self.judge.spend((pattern.len() + written.map_or(0, str::len)) / 16);
            gaps.add(Gap::new(limit("pattern", pattern, written), reader, case, Aim::Any));
        }
    }

    pub(super) fn numbers(&self, reader: Id, case: &Case, gaps: &mut Gaps<'a>) {
        let (node, range) = (&self.judge[reader], Range::of(self.judge, case));
        let stated = |bound: Bound| (bound.keyword.to_owned(), bound.limit.clone().into());
        for bound in &node.bounds {
            let written = if bound.is_upper() { range.upper } else { range.lower };
            if !written.is_some_and(|written| bound.allows_all(written, case.kinds)) {
                let cause = Cause::Limit { reader: stated(*bound), writer: written.map(stated) };
                gaps.add(Gap::new(cause, reader, case, Aim::Near(bound.limit.clone())));
            }
        }
        if let Some(step) = node.multiple_of
            && !(case.kinds == Kinds::INTEGER && is_multiple(&1.into(), step))
            && !range.steps.iter().any(|written| self.judge.spend(8) && is_multiple(written, step))
        {
            let cause = limit("multipleOf", step.clone(), range.steps.first().copied().cloned());
            gaps.add(Gap::new(cause, reader, case, Aim::Near(step.clone())));
        }
    }
}
