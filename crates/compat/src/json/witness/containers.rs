//! Guesses at arrays and objects.

use serde_json::{Map, Value};

use super::{MAX_KEPT, Search, Wish};
use crate::json::case::Case;
use crate::json::gap::{Aim, Step};
use crate::json::kinds::Kinds;

const MAX_COUNT: u64 = 1100;
/// How many optional properties are tried one at a time.
const MAX_OPTIONAL: usize = 8;

type Object = Map<String, Value>;

impl<'a> Search<'_, 'a> {
    pub(super) fn arrays(&mut self, case: &Case, wish: Wish<'_, 'a>) -> Vec<Value> {
        let judge = self.judge;
        let least = judge.size(case, Kinds::ARRAY).min;
        let arrays = match wish {
            Wish::Holding(Step::Item(at), value) => vec![self.array(case, least.max(at as u64 + 1), &[(at, value)])],
            Wish::Aimed(Aim::Size(count)) => vec![self.array(case, *count, &[])],
            Wish::Aimed(Aim::Duplicates) => {
                let last = judge.parts(case).map(|node| node.prefix.len()).max().unwrap_or(0);
                let with_twins = |(one, other): (usize, usize)| {
                    let value = self.plain(judge.case([judge.item(case, one), judge.item(case, other)].concat()))?;
                    self.array(case, least.max(other as u64 + 1), &[(one, &value), (other, &value)])
                };
                [(0, 1), (last, last + 1)].map(with_twins).into()
            }
            Wish::Aimed(Aim::Filled(filling, count)) if *count <= MAX_COUNT => {
                let item = |at| judge.item(case, at).into_iter().fold(filling.clone(), |all, id| judge.with(&all, id));
                let items: Vec<_> = (0..*count as usize).filter_map(|at| Some((at, self.plain(item(at))?))).collect();
                vec![self.array(case, *count, &Vec::from_iter(items.iter().map(|(at, item)| (*at, item))))]
            }
            Wish::Varied => {
                let items = self.find(&judge.case(judge.item(case, 0)), wish, MAX_KEPT, &|_| true);
                let mut arrays = [0, 1, 2].map(|more| self.array(case, least.saturating_add(more), &[])).to_vec();
                arrays.extend(items.iter().map(|item| self.array(case, least.max(1), &[(0, item)])));
                arrays
            }
            _ => vec![self.array(case, least, &[])],
        };
        arrays.into_iter().flatten().map(Value::from).collect()
    }

    /// Of `count` items, or of more if `contains` asks for them.
    fn array(&mut self, case: &Case, count: u64, given: &[(usize, &Value)]) -> Option<Vec<Value>> {
        let judge = self.judge;
        let is_unique = judge.parts(case).any(|node| node.unique);
        let mut wanted = judge.parts(case).find_map(|node| node.contains).map(|(id, span)| (id, span.min));
        if let Some((id, missing)) = &mut wanted {
            let met = given.iter().filter(|(_, value)| judge.accepts(*id, value) == Some(true)).count();
            *missing = missing.saturating_sub(met as u64);
        }
        let mut items = Vec::new();
        while (items.len() as u64) < count || wanted.is_some_and(|(_, missing)| missing > 0) {
            (count.max(items.len() as u64) <= MAX_COUNT && judge.spend(1 + given.len() / 16)).then_some(())?;
            if let Some((_, value)) = given.iter().find(|(at, _)| *at == items.len()) {
                items.push((*value).clone());
                continue;
            }
            let is_new = |value: &Value| !items.contains(value) && given.iter().all(|(_, other)| *other != value);
            let mut pick = |case: Case| match self.plain(case.clone())? {
                value if is_unique && !is_new(&value) => self.distinct(&case, value, items.len(), &is_new),
                value => Some(value),
            };
            let item = judge.case(judge.item(case, items.len()));
            let contained = wanted.as_mut().filter(|(_, missing)| *missing > 0);
            let contained = contained.and_then(|(id, missing)| pick(judge.with(&item, *id)).inspect(|_| *missing -= 1));
            items.push(contained.or_else(|| pick(item))?);
        }
        Some(items)
    }

    /// Another value than `usual`, for a list whose items must differ.
    fn distinct(&mut self, case: &Case, usual: Value, at: usize, is_new: &dyn Fn(&Value) -> bool) -> Option<Value> {
        let counted = match &usual {
            Value::String(text) => format!("{text}{at}").into(),
            other => other.as_i64().map_or(Value::Null, |number| number.saturating_add(at as i64).into()),
        };
        self.judge.spend(at / 4);
        let counted = Some(counted).filter(|value| self.judge.fits(case, value) == Some(true) && is_new(value));
        counted.or_else(|| self.find(case, Wish::Varied, 1, is_new).pop())
    }

    pub(super) fn objects(&mut self, case: &Case, wish: Wish<'_, 'a>) -> Vec<Value> {
        let judge = self.judge;
        let least = judge.size(case, Kinds::OBJECT).min;
        let holding = |name: &str, value: &Value| Object::from_iter([(name.to_owned(), value.clone())]);
        let mut starts = Vec::new();
        match wish {
            Wish::Holding(Step::Member(name), value) => starts.push(holding(name, value)),
            Wish::Holding(Step::OtherMember(patterns), value) => {
                starts.extend(self.other_names(case, patterns).iter().map(|name| holding(name, value)));
            }
            Wish::Aimed(Aim::Size(count)) => return Vec::from_iter(self.object(case, Object::new(), *count)),
            Wish::Aimed(Aim::Having(name)) => starts.extend(self.member(case, name).map(|value| holding(name, &value))),
            Wish::Aimed(Aim::NamedIn(gaps)) => {
                for name in self.in_gaps(gaps).iter().filter_map(Value::as_str) {
                    starts.extend(self.member(case, name).map(|value| holding(name, &value)));
                }
            }
            Wish::Varied => {
                starts.push(Object::new());
                let declared = judge.declared(case).into_iter().take(MAX_OPTIONAL).map(str::to_owned);
                for name in declared.chain(self.other_names(case, [None; 2]).into_iter().take(1)) {
                    let inner = judge.case(judge.member(case, &name));
                    // Only the top is varied, or the guesses would multiply with each level.
                    let wish = if inner.kinds == Kinds::OBJECT || self.depth > 3 { Wish::Plain } else { wish };
                    starts.extend(self.find(&inner, wish, 3, &|_| true).iter().map(|value| holding(&name, value)));
                }
            }
            _ => starts.push(Object::new()),
        }
        starts.into_iter().filter_map(|start| self.object(case, start, least)).collect()
    }

    fn member(&mut self, case: &Case, name: &str) -> Option<Value> {
        self.plain(self.judge.case(self.judge.member(case, name)))
    }

    /// The given members, the required ones, and others until there are `count`.
    fn object(&mut self, case: &Case, mut given: Object, count: u64) -> Option<Value> {
        let judge = self.judge;
        let (required, declared) = (judge.required(case), judge.declared(case));
        let mut object = Object::new();
        for name in declared.iter().chain(&required) {
            if let Some(value) = given.shift_remove(*name) {
                object.insert((*name).to_owned(), value);
            } else if required.contains(name) && !object.contains_key(*name) {
                object.insert((*name).to_owned(), self.member(case, name)?);
            }
        }
        object.extend(given);
        if (object.len() as u64) < count && count <= MAX_COUNT {
            let patterns = judge.parts(case).flat_map(|node| &node.patterns).take(2).map(|(it, _)| Some(*it));
            let others: Vec<_> = patterns.chain([None]).flat_map(|it| self.other_names(case, [it, None])).collect();
            let numbered = (2..=count + 1).flat_map(|at| others.iter().take(2).map(move |name| format!("{name}{at}")));
            for name in declared.into_iter().map(str::to_owned).chain(others.clone()).chain(numbered) {
                if object.len() as u64 >= count || !judge.spend(1) {
                    break;
                }
                if !object.contains_key(&name) {
                    object.extend(self.member(case, &name).map(|value| (name, value)));
                }
            }
        }
        Some(object.into())
    }

    /// Names that the case does not declare, and that match these patterns.
    fn other_names(&mut self, case: &Case, patterns: [Option<&'a str>; 2]) -> Vec<String> {
        let judge = self.judge;
        let mut names = vec!["other".to_owned(), "0".to_owned(), "X".to_owned()];
        names.extend(patterns.into_iter().flatten().flat_map(|pattern| self.matching(pattern, 3)));
        if let [Some(one), Some(other)] = patterns {
            let firsts = self.matching(one, 0).into_iter().zip(self.matching(other, 0)).take(1);
            names.extend(firsts.flat_map(|(one, other)| [format!("{one}{other}"), other + &one]));
        }
        let allowed = judge.case(judge.parts(case).filter_map(|node| node.property_names)).only(Kinds::STRING);
        if !allowed.all.is_empty() {
            let found = self.find(&allowed, Wish::Varied, 2 * MAX_KEPT, &|_| true);
            names.extend(found.iter().filter_map(Value::as_str).map(str::to_owned));
        }
        names.retain(|name| {
            !judge.declares(case, name)
                && judge.fits(&allowed, &name.as_str().into()) == Some(true)
                && patterns.into_iter().flatten().all(|pattern| judge.matches(pattern, name) == Some(true))
        });
        names.truncate(2 * MAX_KEPT);
        names
    }
}
