//! Which field of an old schema is which of a new one.

use std::collections::{HashMap, HashSet};

use crate::FieldNode;

/// A field that is added or removed has one side, and no pairs for what is inside it.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Pair<'a> {
    pub old: Option<&'a FieldNode>,
    pub new: Option<&'a FieldNode>,
}

pub(super) fn pair_fields<'a>(old: &'a [FieldNode], new: &'a [FieldNode]) -> Vec<Pair<'a>> {
    let (pairs, paired, postponed) = Default::default();
    let mut pairing = Pairing { old_listings: listings(old), new_listings: listings(new), pairs, paired, postponed };
    pairing.siblings(old, new);
    while let Some((old, new)) = pairing.postponed.pop() {
        pairing.siblings(old, new);
    }
    pairing.pairs
}

/// A tree lists a named type's fields only where the type first appears, and that place can move.
struct Pairing<'a> {
    old_listings: HashMap<String, &'a [FieldNode]>,
    new_listings: HashMap<String, &'a [FieldNode]>,
    pairs: Vec<Pair<'a>>,
    /// The new schema's lists of fields that are done.
    paired: HashSet<*const FieldNode>,
    postponed: Vec<(&'a [FieldNode], &'a [FieldNode])>,
}

impl<'a> Pairing<'a> {
    fn siblings(&mut self, old: &'a [FieldNode], new: &'a [FieldNode]) {
        if !new.is_empty() && !self.paired.insert(new.as_ptr()) {
            return;
        }
        let (mut formers, mut is_taken) = (vec![None; new.len()], vec![false; old.len()]);
        let numbers = |node: &FieldNode| node.number.iter().map(u32::to_string).collect();
        let names = |node: &FieldNode| vec![node.name.clone()];
        let aliases = |node: &FieldNode| [&node.name].into_iter().chain(&node.aliases).cloned().collect();
        let rounds: [fn(&FieldNode) -> Vec<String>; 3] = [numbers, names, aliases];
        for keys in rounds {
            let free = old.iter().enumerate().filter(|(index, _)| !is_taken[*index]);
            let known: HashMap<_, _> =
                free.flat_map(|(index, node)| keys(node).into_iter().map(move |key| (key, index))).collect();
            for (node, former) in new.iter().zip(&mut formers).filter(|(_, former)| former.is_none()) {
                *former = keys(node).iter().filter_map(|key| known.get(key).copied()).find(|index| !is_taken[*index]);
                former.iter().for_each(|index| is_taken[*index] = true);
            }
        }
        for (new, former) in new.iter().zip(formers) {
            let old = former.map(|index| &old[index]);
            self.pairs.push(Pair { old, new: Some(new) });
            old.into_iter().for_each(|old| self.insides(old, new));
        }
        let removed = old.iter().zip(is_taken).filter(|(_, is_taken)| !is_taken);
        self.pairs.extend(removed.map(|(old, _)| Pair { old: Some(old), new: None }));
    }

    fn insides(&mut self, old: &'a FieldNode, new: &'a FieldNode) {
        let (old_type, new_type) = (type_name(old), type_name(new));
        // A union lists its records as nodes once it has several.
        let branch =
            |node: &'a FieldNode, name: &str| node.fields.iter().find(|inner| inner.name == name && inner.ty == name);
        let others = |node: &'a FieldNode, kept| node.fields.iter().filter(move |inner| !std::ptr::eq(*inner, kept));
        if let Some(kept) = branch(new, &old_type).filter(|_| old_type != new_type) {
            self.pairs.extend(others(new, kept).map(|new| Pair { old: None, new: Some(new) }));
            return self.insides(old, kept);
        }
        if let Some(kept) = branch(old, &new_type).filter(|_| old_type != new_type) {
            self.pairs.extend(others(old, kept).map(|old| Pair { old: Some(old), new: None }));
            return self.insides(kept, new);
        }
        if old_type == new_type && old.fields.is_empty() != new.fields.is_empty() {
            if old.fields.is_empty()
                && let Some(listed) = self.old_listings.remove(&old_type)
            {
                return self.siblings(listed, &new.fields);
            }
            if let Some(listed) = self.new_listings.get(&new_type).filter(|_| new.fields.is_empty()) {
                return self.postponed.push((&old.fields, listed));
            }
        }
        self.siblings(&old.fields, &new.fields);
    }
}

fn listings(nodes: &[FieldNode]) -> HashMap<String, &[FieldNode]> {
    let listing = FieldNode::flatten(nodes).into_iter().rev().filter(|node| !node.fields.is_empty());
    listing.map(|node| (type_name(node), node.fields.as_slice())).filter(|(name, _)| !name.is_empty()).collect()
}

/// The field's type without what any format wraps one in. Empty if that leaves nothing.
fn type_name(node: &FieldNode) -> String {
    const WRAPPERS: [&str; 11] =
        ["", "array", "map", "null", "object", "of", "optional", "or", "repeated", "required", "string"];
    let words = node.ty.split(|letter: char| !letter.is_alphanumeric() && !"_.".contains(letter));
    words.filter(|word| !WRAPPERS.contains(word)).collect::<Vec<_>>().join(" ")
}
