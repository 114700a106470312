//! Linked schemas as numbered nodes. Where two versions say the same, they share a node.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::Index;

use serde_json::{Number, Value};

use super::kinds::Kinds;

pub(super) type Id = usize;

/// The values of `enum` and `const`, by their [`identity`], each with its position.
pub(super) type Listed<'a> = BTreeMap<String, (usize, &'a Value)>;

pub(super) const ANYTHING: Id = 0;
pub(super) const NOTHING: Id = 1;

/// What `minLength`, `minItems` and `minProperties` count in, and how their names end.
pub(super) const SIZED: [(Kinds, &str); 3] =
    [(Kinds::STRING, "Length"), (Kinds::ARRAY, "Items"), (Kinds::OBJECT, "Properties")];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Span {
    pub min: u64,
    pub max: u64,
}

impl Default for Span {
    fn default() -> Self {
        Self { min: 0, max: u64::MAX }
    }
}

impl Span {
    pub fn holds(self, count: usize) -> bool {
        (self.min..=self.max).contains(&(count as u64))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Bound<'a> {
    pub keyword: &'static str,
    pub limit: &'a Number,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Condition<'a> {
    pub test: Id,
    pub then: Id,
    pub otherwise: Id,
    /// The property that is tested for, where the schema wrote this as a dependency.
    pub dependency: Option<&'a str>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Node<'a> {
    /// Its annotations are here. None in a graph of two versions, where they would keep nodes apart.
    pub source: Option<*const Value>,
    pub kinds: Kinds,
    pub listed: Option<Listed<'a>>,
    pub bounds: Vec<Bound<'a>>,
    pub multiple_of: Option<&'a Number>,
    /// In the order of [`SIZED`].
    pub sizes: [Span; 3],
    pub pattern: Option<&'a str>,
    /// It rejects nothing, but examples keep to it.
    pub format: Option<&'a str>,
    pub prefix: Vec<Id>,
    pub items: Option<Id>,
    pub unevaluated_items: Option<Id>,
    pub contains: Option<(Id, Span)>,
    pub unique: bool,
    /// In the author's order.
    pub names: Vec<&'a str>,
    pub properties: BTreeMap<&'a str, Id>,
    pub patterns: Vec<(&'a str, Id)>,
    pub additional: Option<Id>,
    pub unevaluated: Option<Id>,
    pub property_names: Option<Id>,
    pub required: Vec<&'a str>,
    /// With the target of `$ref`, and a condition for each dependency.
    pub all_of: Vec<Id>,
    pub any_of: Vec<Id>,
    pub one_of: Vec<Id>,
    pub not: Option<Id>,
    pub condition: Option<Condition<'a>>,
}

impl<'a> Node<'a> {
    pub fn size(&self, kind: Kinds) -> Span {
        SIZED.iter().position(|(sized, _)| *sized == kind).map_or_else(Span::default, |index| self.sizes[index])
    }

    /// It is asked of every alternative beside every other, where comparing whole nodes costs more than a step may.
    pub fn names_only_kinds(&self) -> bool {
        let names = [self.names.len(), self.required.len(), self.patterns.len(), self.bounds.len()];
        let parts = [self.prefix.len(), self.all_of.len(), self.any_of.len(), self.one_of.len()];
        let inner = [self.items, self.additional, self.not];
        names.into_iter().chain(parts).all(|count| count == 0)
            && inner.iter().all(Option::is_none)
            && self.listed.is_none()
            && self.pattern.is_none()
            && *self == (Self { kinds: self.kinds, ..Self::default() })
    }

    pub fn item(&self, position: usize) -> Option<Id> {
        self.prefix.get(position).copied().or(self.items)
    }

    /// In the author's order.
    pub fn values(&self) -> Vec<&'a Value> {
        let mut values: Vec<_> = self.listed.iter().flat_map(BTreeMap::values).collect();
        values.sort_unstable_by_key(|(position, _)| *position);
        values.into_iter().map(|(_, value)| *value).collect()
    }
}

/// A text that two values share if JSON Schema holds them equal.
pub(super) fn identity(value: &Value) -> String {
    fn write(value: &Value, out: &mut String) {
        match value {
            Value::Number(number) => match number.as_f64().filter(|float| number.is_f64() && float.fract() == 0.0) {
                Some(whole) if whole.abs() < 1e20 => out.push_str(&(whole as i128).to_string()),
                _ => out.push_str(&number.to_string()),
            },
            Value::Array(items) => {
                out.push('[');
                items.iter().for_each(|item| write(item, out));
                out.push(']');
            }
            Value::Object(members) => {
                out.push('{');
                for (name, member) in members.iter().collect::<BTreeMap<_, _>>() {
                    out.push_str(&format!("{name:?}"));
                    write(member, out);
                }
                out.push('}');
            }
            other => out.push_str(&other.to_string()),
        }
        out.push(',');
    }
    let mut out = String::new();
    write(value, &mut out);
    out
}

pub(super) struct Graph<'a> {
    nodes: Vec<Node<'a>>,
    sources: HashMap<*const Value, &'a Value>,
    /// The steps that may still be taken. They are counted, not timed, so that every run ends alike.
    work: Cell<usize>,
    /// Steps compare names, so where one is very long each counts for several.
    step_size: usize,
}

impl<'a> Index<Id> for Graph<'a> {
    type Output = Node<'a>;

    fn index(&self, id: Id) -> &Node<'a> {
        &self.nodes[id]
    }
}

impl<'a> Graph<'a> {
    /// With annotations.
    pub fn of_one(document: &'a Value) -> (Self, Id) {
        let mut builder = Builder::new(true);
        let root = builder.document(document);
        (builder.graph, root)
    }

    pub fn of_two(first: &'a Value, second: &'a Value) -> (Self, [Id; 2]) {
        let mut builder = Builder::new(false);
        let first_root = builder.document(first);
        let changed = changed_definitions(first, second, &builder.users);
        builder.definitions.retain(|name, _| !changed.contains(name));
        let second_root = builder.document(second);
        (builder.graph, [first_root, second_root])
    }

    pub fn source(&self, id: Id) -> Option<&'a Value> {
        self.sources.get(&self[id].source?).copied()
    }

    /// Those of `pattern` and `patternProperties`.
    pub fn patterns(&self) -> BTreeSet<&'a str> {
        self.nodes.iter().flat_map(|node| node.patterns.iter().map(|(it, _)| *it).chain(node.pattern)).collect()
    }

    pub fn allow(&self, steps: usize) {
        self.work.set(steps);
    }

    pub fn steps_left(&self) -> usize {
        self.work.get()
    }

    /// False once the steps are used up.
    pub fn spend(&self, steps: usize) -> bool {
        self.work.set(self.work.get().saturating_sub(steps.saturating_mul(self.step_size)));
        self.work.get() > 0
    }
}

/// The root goes by the name `#`.
fn definitions(document: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let named = document["$defs"].as_object().into_iter().flatten();
    named.map(|(name, schema)| (name.as_str(), schema)).chain([("#", document)])
}

/// Those of the first that the second has otherwise, and all that lead to them.
fn changed_definitions<'a>(first: &'a Value, second: &Value, users: &HashMap<&str, Vec<&'a str>>) -> HashSet<&'a str> {
    let others: HashMap<_, _> = definitions(second).collect();
    let differing = definitions(first).filter(|(name, schema)| others.get(name) != Some(schema));
    let (mut waiting, mut changed): (Vec<_>, _) = (differing.map(|(name, _)| name).collect(), HashSet::new());
    while let Some(name) = waiting.pop() {
        if changed.insert(name) {
            waiting.extend(users.get(name).into_iter().flatten());
        }
    }
    changed
}

struct Builder<'a> {
    graph: Graph<'a>,
    keeps_annotations: bool,
    known: HashMap<Node<'a>, Id>,
    definitions: HashMap<&'a str, Id>,
    /// The definitions that refer to each one.
    users: HashMap<&'a str, Vec<&'a str>>,
    current: &'a str,
}

impl<'a> Builder<'a> {
    fn new(keeps_annotations: bool) -> Self {
        let nodes = vec![Node::default(), Node { kinds: Kinds::NONE, ..Node::default() }];
        let known = nodes.iter().cloned().zip([ANYTHING, NOTHING]).collect();
        let graph = Graph { nodes, sources: HashMap::new(), work: Cell::new(0), step_size: 1 };
        Self { graph, keeps_annotations, known, definitions: HashMap::new(), users: HashMap::new(), current: "#" }
    }

    fn document(&mut self, document: &'a Value) -> Id {
        let fresh: Vec<_> = definitions(document).filter(|(name, _)| !self.definitions.contains_key(name)).collect();
        for (name, _) in &fresh {
            self.definitions.insert(name, self.graph.nodes.len());
            self.graph.nodes.push(Node::default());
        }
        for (name, schema) in fresh {
            self.current = name;
            self.graph.nodes[self.definitions[name]].all_of = vec![self.schema(schema)];
        }
        self.definitions["#"]
    }

    fn add(&mut self, node: Node<'a>) -> Id {
        *self.known.entry(node).or_insert_with_key(|node| {
            let names = node.names.iter().chain(&node.required).chain(node.patterns.iter().map(|(pattern, _)| pattern));
            let values = node.listed.iter().flat_map(Listed::keys).map(|key| key.len() / 4096);
            let extra = names.map(|name| name.len() / 512).chain(values).max().unwrap_or(0);
            self.graph.step_size = self.graph.step_size.max(1 + extra);
            self.graph.nodes.push(node.clone());
            self.graph.nodes.len() - 1
        })
    }

    fn schema(&mut self, schema: &'a Value) -> Id {
        let Value::Object(keywords) = schema else { return if *schema == false { NOTHING } else { ANYTHING } };
        let mut node = Box::<Node>::default();
        for (keyword, value) in keywords {
            self.keyword(&mut node, keyword, value, schema);
        }
        for ((_, ending), size) in SIZED.iter().zip(&mut node.sizes) {
            *size = span(schema, ending, 0);
        }
        for keyword in ["minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum"] {
            node.bounds.extend(schema[keyword].as_number().map(|limit| Bound { keyword, limit }));
        }
        if self.keeps_annotations {
            node.source = Some(schema);
            self.graph.sources.insert(schema, schema);
        } else {
            self.merge_listed_branches(&mut node);
        }
        match node.all_of[..] {
            [only] if *node == (Node { all_of: vec![only], ..Node::default() }) => only,
            _ => self.add(*node),
        }
    }

    fn keyword(&mut self, node: &mut Node<'a>, keyword: &str, value: &'a Value, schema: &'a Value) {
        let list = || value.as_array().into_iter().flatten();
        let named = || value.as_object().into_iter().flatten().map(|(name, member)| (name.as_str(), member));
        match keyword {
            "$ref" => {
                let name = value.as_str().unwrap_or_default().trim_start_matches("#/$defs/");
                self.users.entry(name).or_default().push(self.current);
                node.all_of.extend(self.definitions.get(name));
            }
            "type" => node.kinds = node.kinds & Kinds::named(value),
            "enum" | "const" => {
                let values: Vec<_> = if keyword == "enum" { list().collect() } else { vec![value] };
                node.kinds = node.kinds & values.iter().copied().map(Kinds::of).collect();
                let values = values.into_iter().enumerate().map(|(at, value)| (identity(value), (at, value)));
                let is_allowed = |key: &String| node.listed.as_ref().is_none_or(|other| other.contains_key(key));
                node.listed = Some(values.filter(|(key, _)| is_allowed(key)).collect());
            }
            "multipleOf" => node.multiple_of = value.as_number(),
            "pattern" => node.pattern = value.as_str(),
            "format" => node.format = value.as_str(),
            "prefixItems" => node.prefix = list().map(|item| self.schema(item)).collect(),
            "items" => node.items = Some(self.schema(value)),
            "unevaluatedItems" => node.unevaluated_items = Some(self.schema(value)),
            "contains" => node.contains = Some((self.schema(value), span(schema, "Contains", 1))),
            "uniqueItems" => node.unique = *value == true,
            "properties" => {
                node.names = named().map(|(name, _)| name).collect();
                node.properties = named().map(|(name, member)| (name, self.schema(member))).collect();
            }
            "patternProperties" => node.patterns = named().map(|(name, member)| (name, self.schema(member))).collect(),
            "additionalProperties" => node.additional = Some(self.schema(value)),
            "unevaluatedProperties" => node.unevaluated = Some(self.schema(value)),
            "propertyNames" => node.property_names = Some(self.schema(value)),
            "required" => node.required = list().filter_map(Value::as_str).collect(),
            "allOf" => node.all_of.extend(list().map(|part| self.schema(part))),
            "anyOf" => node.any_of = list().map(|branch| self.schema(branch)).collect(),
            "oneOf" => node.one_of = list().map(|branch| self.schema(branch)).collect(),
            "not" => match self.schema(value) {
                ANYTHING => node.kinds = Kinds::NONE,
                negated => node.not = Some(negated),
            },
            "if" => {
                let [test, then, otherwise] = ["if", "then", "else"].map(|keyword| self.schema(&schema[keyword]));
                node.condition = Some(Condition { test, then, otherwise, dependency: None });
            }
            "dependentRequired" | "dependentSchemas" => {
                node.all_of.extend(named().map(|(name, demand)| self.dependency(name, demand)));
            }
            _ => {}
        }
    }

    /// A long list of constants, each with its title, is an `enum` and is as cheap to compare.
    fn merge_listed_branches(&self, node: &mut Node<'a>) {
        let branches = if node.any_of.is_empty() { &mut node.one_of } else { &mut node.any_of };
        let mut merged = Listed::new();
        for branch in branches.iter().map(|id| &self.graph[*id]) {
            let Some(listed) = branch.listed.as_ref().filter(|listed| listed.len() == 1) else { return };
            let is_plain = *branch == Node { kinds: branch.kinds, listed: Some(listed.clone()), ..Node::default() };
            for (key, (_, value)) in listed {
                let is_new = merged.insert(key.clone(), (merged.len(), value)).is_none();
                if !(is_plain && is_new && branch.kinds.has(Kinds::of(value))) {
                    return;
                }
            }
        }
        if !merged.is_empty() && node.listed.is_none() {
            branches.clear();
            node.kinds = node.kinds & merged.values().map(|(_, value)| Kinds::of(value)).collect();
            node.listed = Some(merged);
        }
    }

    fn dependency(&mut self, name: &'a str, demand: &'a Value) -> Id {
        let test = self.add(Node { kinds: Kinds::OBJECT, required: vec![name], ..Node::default() });
        let then = match demand.as_array() {
            Some(names) => {
                self.add(Node { required: names.iter().filter_map(Value::as_str).collect(), ..Node::default() })
            }
            None => self.schema(demand),
        };
        let condition = Condition { test, then, otherwise: ANYTHING, dependency: Some(name) };
        self.add(Node { condition: Some(condition), ..Node::default() })
    }
}

fn span(schema: &Value, ending: &str, least: u64) -> Span {
    let count = |side: &str| schema[format!("{side}{ending}")].as_f64().map(|count| count as u64);
    Span { min: count("min").unwrap_or(least), max: count("max").unwrap_or(u64::MAX) }
}
