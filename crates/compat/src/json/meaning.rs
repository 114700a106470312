//! Changes that no validator minds, but that alter what a value means. They are worded alike for both directions.

use std::collections::{HashMap, HashSet};

use super::fields::excerpt;
use super::outline::{Members, Outline, Shape};
use crate::Finding;
use crate::fields::path_of;

const MAX_WARNINGS: usize = 20;
/// Of pairs of shapes, and of the bytes in their notes by the hundred.
const MAX_STEPS: usize = 200_000;
const MAX_DEPTH: usize = frazil_schema::MAX_NESTING;

/// Each keyword with its finding's kind and what follows from a change.
const NOTES: [(&str, &str, &str); 4] = [
    ("format", "format-keyword-changed", "so a validator that asserts formats may reject a value"),
    ("default", "default-changed", "so a document without the value means something else"),
    ("contentEncoding", "content-changed", "so the same text means something else"),
    ("contentMediaType", "content-changed", "so the same text means something else"),
];

pub(super) fn warnings(old: &Outline, new: &Outline) -> Vec<Finding> {
    let mut walk = Walk { old, new, seen: HashSet::new(), steps: 0, warnings: Vec::new() };
    walk.shapes(&old.root, &new.root, &mut Vec::new());
    walk.warnings
}

struct Walk<'o, 'a> {
    old: &'o Outline<'a>,
    new: &'o Outline<'a>,
    seen: HashSet<(usize, usize)>,
    steps: usize,
    warnings: Vec<Finding>,
}

impl<'a> Walk<'_, 'a> {
    fn shapes(&mut self, old: &Shape, new: &Shape, path: &mut Vec<&'a str>) {
        self.steps += 1;
        if self.steps > MAX_STEPS || path.len() > MAX_DEPTH || self.warnings.len() >= MAX_WARNINGS {
            return;
        }
        let mut warn = |kind, reason| {
            self.warnings.push(Finding::new(
                kind,
                path.iter().fold(String::new(), |all, it| path_of(&all, it)),
                reason,
            ));
        };
        for (keyword, kind, effect) in NOTES {
            let notes = [old, new].map(|shape| shape.note(keyword));
            self.steps += notes.iter().flatten().map(|note| note.to_string().len() / 100).sum::<usize>();
            match notes {
                [Some(old), Some(new)] if super::graph::identity(old) != super::graph::identity(new) => {
                    warn(kind, format!("the {keyword} changes from {} to {}, {effect}", excerpt(old), excerpt(new)));
                }
                [Some(old), None] => warn(kind, format!("the {keyword} {} is removed, {effect}", excerpt(old))),
                [None, Some(new)] => warn(kind, format!("the {keyword} {} is added, {effect}", excerpt(new))),
                _ => {}
            }
        }
        if old.variant().is_some() != new.variant().is_some() {
            let change = if new.variant().is_some() { "added" } else { "removed" };
            warn(
                "variant-changed",
                format!("the variant mark is {change}, so a table would hold the value in another way"),
            );
        }
        for (old, new) in old.contents().into_iter().zip(new.contents()).filter_map(|(old, new)| old.zip(new)) {
            self.shapes(old, new, path);
        }
        if let (&Members::Record(before), &Members::Record(after)) = (&old.members, &new.members)
            && self.seen.insert((before, after))
        {
            let former: HashMap<_, _> = self.old.records[before].iter().map(|it| (it.name, &it.shape)).collect();
            self.steps += former.len() + self.new.records[after].len();
            for property in &self.new.records[after] {
                path.push(property.name);
                former.get(property.name).into_iter().for_each(|old| self.shapes(old, &property.shape, path));
                path.pop();
            }
        }
    }
}
