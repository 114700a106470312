//! The shape of a schema's ordinary documents: alternatives are merged, and limits are left out.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use frazil_schema::{MAX_NESTING, VariantMark};
use serde_json::Value;

use super::case::Case;
use super::graph::{ANYTHING, Graph, Id};
use super::kinds::Kinds;

/// Past either limit, a value is taken to be free-form. A level may take two in Avro, and a free-form value takes four.
const MAX_DEPTH: usize = MAX_NESTING / 2 - 4;
const MAX_STEPS: usize = 1_500_000;
/// A shape costs far more than a step of a comparison: it is kept, and printed.
const STEPS_FOR_A_SHAPE: usize = 40;

pub(super) struct Outline<'a> {
    pub root: Shape<'a>,
    /// A record is here once, however often it is used.
    pub records: Vec<Vec<Property<'a>>>,
}

#[derive(Default)]
pub(super) struct Shape<'a> {
    pub kinds: Kinds,
    pub members: Members<'a>,
    /// None for items of any shape.
    pub items: Option<Box<Shape<'a>>>,
    /// The schemas that say something of it, the nearest first.
    sources: Vec<&'a Value>,
    variant: Option<Rc<VariantMark>>,
}

#[derive(Default)]
pub(super) enum Members<'a> {
    #[default]
    Free,
    Map(Box<Shape<'a>>),
    Record(usize),
}

pub(super) struct Property<'a> {
    pub name: &'a str,
    pub is_required: bool,
    pub shape: Shape<'a>,
}

impl<'a> Shape<'a> {
    pub fn note(&self, keyword: &str) -> Option<&'a Value> {
        self.sources.iter().find_map(|source| source.get(keyword))
    }

    pub fn variant(&self) -> Option<&VariantMark> {
        self.variant.as_deref()
    }

    /// The shapes of an array's items and of a map's values.
    pub fn contents(&self) -> [Option<&Self>; 2] {
        let values = if let Members::Map(values) = &self.members { Some(&**values) } else { None };
        [self.items.as_deref(), values]
    }
}

impl<'a> Outline<'a> {
    pub fn of(document: &'a Value) -> Self {
        let (graph, root) = Graph::of_one(document);
        graph.allow(MAX_STEPS);
        let mut sketch = Sketch { graph: &graph, records: Vec::new(), known: HashMap::new(), marks: HashMap::new() };
        let root = sketch.shape(&Place::from([vec![root]]), &[], 0);
        Self { root, records: sketch.records }
    }
}

/// The values that some list of nodes accepts.
type Place = BTreeSet<Vec<Id>>;

struct Sketch<'g, 'a> {
    graph: &'g Graph<'a>,
    records: Vec<Vec<Property<'a>>>,
    known: HashMap<Place, usize>,
    /// A mark may stand anywhere in a long description, which is searched once.
    marks: HashMap<*const Value, Option<Rc<VariantMark>>>,
}

impl<'a> Sketch<'_, 'a> {
    /// `around` has the arrays and maps that it lies in, since the last record.
    fn shape(&mut self, place: &Place, around: &[&Place], depth: usize) -> Shape<'a> {
        let graph = self.graph;
        let (mut cases, mut sources) = (Vec::new(), Vec::new());
        if depth > MAX_DEPTH || around.contains(&place) || !graph.spend(STEPS_FOR_A_SHAPE) {
            return Shape::default();
        }
        for ids in place {
            sources.extend(ids.iter().filter_map(|id| graph.source(*id)));
            cases.extend(self.alternatives(graph.case(ids.iter().copied()), 0));
        }
        let mut seen = BTreeSet::new();
        let further = cases.iter().flat_map(|case| case.all.iter().rev()).filter(|id| seen.insert(**id));
        sources.extend(further.filter_map(|id| graph.source(*id)));
        if !graph.spend(1) {
            return Shape::default();
        }
        for case in cases.iter_mut().filter(|case| case.kinds == Kinds::ALL) {
            if graph.parts(case).any(|node| !node.names.is_empty()) {
                case.kinds = Kinds::OBJECT;
            }
        }
        let variant = sources.iter().find_map(|source| {
            self.marks.entry(*source).or_insert_with(|| VariantMark::on(|name| source.get(name)).map(Rc::new)).clone()
        });
        let mut shape =
            Shape { kinds: cases.iter().map(|case| case.kinds).collect(), sources, variant, ..Shape::default() };
        if shape.kinds == Kinds::ALL {
            return shape;
        }
        let around = [around, &[place]].concat();
        let of_kind = |kind| cases.iter().filter(|case| case.kinds.has(kind)).collect::<Vec<_>>();
        if shape.kinds.has(Kinds::ARRAY) {
            let items = of_kind(Kinds::ARRAY).into_iter().flat_map(|case| self.item_places(case)).collect();
            shape.items = Some(self.shape(&items, &around, depth + 1).into());
        }
        if shape.kinds.has(Kinds::OBJECT) {
            shape.members = self.members(&of_kind(Kinds::OBJECT), &around, depth + 1);
        }
        shape
    }

    /// Choices that stand side by side are taken one at a time, since their combinations may be countless.
    fn alternatives(&self, mut case: Case, depth: usize) -> Vec<Case> {
        let forks = std::mem::take(&mut case.open);
        if forks.is_empty() || depth > MAX_NESTING {
            return vec![case];
        }
        let (mut all, mut kinds) = (Vec::new(), case.kinds);
        for fork in forks.into_iter().take_while(|_| self.graph.spend(1)) {
            let mut alone = case.clone();
            alone.open.insert(fork);
            let branches = self.graph.split(&alone, fork).into_iter();
            let found: Vec<_> = branches.flat_map(|branch| self.alternatives(branch, depth + 1)).collect();
            kinds = kinds & found.iter().map(|case| case.kinds).collect();
            all.extend(found);
        }
        all.into_iter().map(|case| Case { kinds: case.kinds & kinds, ..case }).collect()
    }

    fn item_places(&self, case: &Case) -> Vec<Vec<Id>> {
        let positions = self.graph.parts(case).map(|node| node.prefix.len()).max().unwrap_or(0);
        let at = |position| self.graph.parts(case).filter_map(|node| node.item(position)).collect();
        (0..=positions).take_while(|_| self.graph.spend(1)).map(at).collect()
    }

    fn members(&mut self, cases: &[&Case], around: &[&Place], depth: usize) -> Members<'a> {
        let graph = self.graph;
        let parts = || cases.iter().flat_map(|case| graph.parts(case));
        if parts().any(|node| !node.names.is_empty()) {
            return Members::Record(self.record(cases, depth));
        }
        let values = cases.iter().map(|case| graph.parts(case).filter_map(|node| node.additional).collect());
        match self.shape(&values.collect(), around, depth) {
            _ if parts().any(|node| !node.patterns.is_empty()) => Members::Free,
            values if values.kinds.is_empty() || (values.kinds == Kinds::ALL && values.variant().is_none()) => {
                Members::Free
            }
            values => Members::Map(values.into()),
        }
    }

    fn record(&mut self, cases: &[&Case], depth: usize) -> usize {
        let graph = self.graph;
        let matters = |id: &Id| !graph[*id].names.is_empty() || !graph[*id].required.is_empty();
        let key: Place = cases.iter().map(|case| case.all.iter().copied().filter(matters).collect()).collect();
        if let Some(index) = self.known.get(&key) {
            return *index;
        }
        let index = self.records.len();
        self.records.push(Vec::new());
        // For each name, its schemas and the number of cases that require it.
        let (mut names, mut found) = (Vec::new(), HashMap::<&str, (Place, usize)>::new());
        for ids in key.iter().enumerate().take_while(|(at, _)| *at == 0 || graph.spend(1)).map(|(_, ids)| ids) {
            let mut schemas = HashMap::<&str, Vec<Id>>::new();
            let nodes = || ids.iter().map(|id| &graph[*id]);
            for (name, id) in nodes().flat_map(|node| &node.properties) {
                schemas.entry(name).or_default().push(*id);
            }
            let required: BTreeSet<_> = nodes().flat_map(|node| &node.required).collect();
            graph.spend(4 * (schemas.len() + required.len()));
            for name in nodes().flat_map(|node| &node.names).chain(required.iter().copied()) {
                if !found.contains_key(name) {
                    names.push(*name);
                }
                found.entry(name).or_default().0.extend(schemas.remove(name));
            }
            required.into_iter().for_each(|name| found.entry(name).or_default().1 += 1);
        }
        let case_count = key.len();
        self.known.insert(key, index);
        for name in names.into_iter().filter(|name| !name.is_empty()) {
            let (mut place, requiring) = found.remove(name).unwrap_or_default();
            if place.is_empty() {
                place.insert(vec![ANYTHING]);
            }
            let shape = self.shape(&place, &[], depth);
            self.records[index].push(Property { name, is_required: requiring == case_count, shape });
        }
        index
    }
}
