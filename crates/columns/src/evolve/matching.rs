//! Which column each field of a version means.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use crate::{Column, SchemaVersion, Wanted};

/// For each field, the index of its column. No column is given to two fields.
pub(super) fn match_fields(columns: &[Column], fields: &[Wanted], version: &SchemaVersion) -> Vec<Option<usize>> {
    let mut matcher = Matcher { fields, matches: vec![None; fields.len()], taken: vec![false; columns.len()] };
    let indexed = || columns.iter().enumerate();
    let field_names: HashSet<&str> = fields.iter().map(|field| field.name.as_str()).collect();

    let by_number = indexed().filter_map(|(index, column)| Some((column.number?, index))).collect();
    matcher.assign(&by_number, |field| field.number);

    // Before current names, since a later version may have given the old name to a new field.
    let by_former_name = indexed()
        .filter(|(_, column)| !field_names.contains(column.name.as_str()))
        .flat_map(|(index, column)| column.former_names.iter().map(move |former| (former, index)))
        .filter(|(former, _)| version.subject != former.until.subject || version.number < former.until.number)
        .map(|(former, index)| (former.name.as_str(), index))
        .collect();
    matcher.assign(&by_former_name, |field| [field.name.as_str()]);

    let by_name = indexed().map(|(index, column)| (column.name.as_str(), index)).collect();
    matcher.assign(&by_name, |field| [field.name.as_str()]);
    matcher.assign(&by_name, |field| field.aliases.iter().map(String::as_str));
    matcher.assign(&by_former_name, |field| field.aliases.iter().map(String::as_str));
    matcher.matches
}

struct Matcher<'a> {
    fields: &'a [Wanted],
    matches: Vec<Option<usize>>,
    taken: Vec<bool>,
}

impl<'a> Matcher<'a> {
    fn assign<K, Keys>(&mut self, columns: &HashMap<K, usize>, keys_of: impl Fn(&'a Wanted) -> Keys)
    where
        K: Eq + Hash,
        Keys: IntoIterator<Item = K>,
    {
        for (field, matched) in self.fields.iter().zip(&mut self.matches).filter(|(_, matched)| matched.is_none()) {
            let mut candidates = keys_of(field).into_iter().filter_map(|key| columns.get(&key).copied());
            *matched = candidates.find(|index| !self.taken[*index]);
            if let Some(index) = *matched {
                self.taken[index] = true;
            }
        }
    }
}
