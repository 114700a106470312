//! Arrays and tuples.

use std::rc::Rc;

use super::{Comparison, limit, within};
use crate::json::case::Case;
use crate::json::gap::{Aim, Cause, Gap, Gaps, Severity, Step};
use crate::json::graph::{Id, NOTHING, Node, Span};
use crate::json::kinds::Kinds;

impl<'a> Comparison<'_, 'a> {
    pub(super) fn arrays(&mut self, reader: Id, case: &Rc<Case>, gaps: &mut Gaps<'a>) {
        let (judge, size) = (self.judge, self.possible_size(case, Kinds::ARRAY));
        let node = &judge[reader];
        self.sizes(reader, case, gaps);
        if node.unique && size.max > 1 && !judge.parts(case).any(|node| node.unique) {
            gaps.add(Gap::new(limit("uniqueItems", true, None::<bool>), reader, case, Aim::Duplicates));
        }
        let (applied, is_exact) = match node.unevaluated_items {
            Some(_) => self.applied(node, case),
            None => (vec![node], true),
        };
        let is_exact = is_exact && applied.iter().all(|node| node.contains.is_none());
        let longest = |nodes: &mut dyn Iterator<Item = &Node>| nodes.map(|node| node.prefix.len()).max().unwrap_or(0);
        let positions = longest(&mut judge.parts(case)).max(longest(&mut applied.iter().copied()));
        let mut items = Vec::new();
        for position in (0..=positions).take_while(|at| (*at as u64) < size.max && judge.spend(applied.len())) {
            let writers = judge.item(case, position);
            let evaluates = |other: &&Node<'a>| {
                other.item(position).is_some() || (other.unevaluated_items.is_some() && !std::ptr::eq(*other, node))
            };
            let unevaluated = node.unevaluated_items.filter(|_| !applied.iter().any(evaluates));
            if let Some(item) = node.item(position).or(unevaluated) {
                let mut found = self.inside(item, &writers);
                if item == NOTHING || (writers.is_empty() && position < node.prefix.len()) {
                    found = self.summarize(Cause::Position(position), item, &writers, found);
                }
                if unevaluated.is_some() && !is_exact {
                    found = found.map(|gap| gap.at_most(Severity::Doubtful("unevaluatedItems")));
                }
                gaps.extend(within(found, case, Step::Item(position)));
            }
            items.push(writers);
        }
        if let Some((wanted, count)) = node.contains {
            self.contains(reader, case, (wanted, count), &items, gaps);
        }
    }

    /// `items` has the writer's schemas for each position, the last of them for all that follow.
    fn contains(
        &mut self,
        reader: Id,
        case: &Case,
        (wanted, count): (Id, Span),
        items: &[Vec<Id>],
        gaps: &mut Gaps<'a>,
    ) {
        let (judge, size) = (self.judge, self.possible_size(case, Kinds::ARRAY));
        let promises: Vec<_> = judge.parts(case).filter_map(|node| node.contains).collect();
        let mut doubt = |aim| {
            gaps.add(Gap::new(Cause::Keyword("contains"), reader, case, aim).at_most(Severity::Doubtful("contains")));
        };
        let has_enough = count.min == 0
            || promises.iter().any(|(id, span)| span.min >= count.min && self.inside(wanted, &[*id]).is_empty())
            || (size.min >= count.min && items.iter().all(|writers| self.inside(wanted, writers).is_empty()));
        if !has_enough {
            let other = judge.without(&judge.case(promises.iter().map(|(id, _)| *id)), wanted);
            doubt(Aim::Filled(other, size.min));
        }
        let is_capped = |(id, span): &(Id, Span)| span.max <= count.max && self.inside(*id, &[wanted]).is_empty();
        if size.max > count.max && !promises.iter().any(is_capped) {
            doubt(Aim::Filled(judge.case([wanted]), size.min.max(count.max + 1)));
        }
    }
}
