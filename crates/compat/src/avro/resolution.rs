//! The specification's rules for reading one schema's data with another. Each pair of named types is compared once.

use std::collections::{HashMap, HashSet, VecDeque};

use frazil_schema::short_name;

use super::model::{Body, Field, Logical, Named, Primitive, Schema, Shape, Type};

/// Aliases let every type of one schema meet every type of the other.
pub(super) const MAX_STEPS: usize = 2_000_000;
/// Putting a difference into words takes about this many.
const STEPS_PER_DIFFERENCE: usize = 100;

/// From a value to one inside it.
#[derive(Debug, Clone, Copy)]
pub(super) enum Step {
    Field { written: Option<usize>, read: usize },
    Item,
    WrittenBranch(usize),
    ReadBranch(usize),
}

/// A field, and the record that it belongs to.
pub(super) type Member<'a> = (usize, &'a Field);

#[derive(Clone, Copy, Default)]
pub(super) struct Spot<'a> {
    /// None at the top.
    pub read: Option<Member<'a>>,
    /// None too where the writer lacks the field.
    pub written: Option<Member<'a>>,
    /// The last step of the way here.
    trail: Option<usize>,
}

pub(super) enum Difference<'a> {
    /// `branch` is `written`, or one of its branches.
    Unreadable {
        read: &'a Type,
        written: &'a Type,
        branch: &'a Type,
    },
    Renamed {
        read: &'a Named,
        written: &'a Named,
    },
    FixedSize {
        read: usize,
        written: usize,
    },
    /// With the default that the reader takes in their place.
    Symbols {
        missing: Vec<&'a str>,
        default: Option<&'a str>,
    },
    /// With the writer's field that it seems to be under another name.
    NoDefault {
        field: &'a Field,
        former: Option<&'a Field>,
    },
    /// The reader takes a default, and passes over a field that seems to be the same one.
    Unlinked {
        read: &'a Field,
        written: &'a Field,
    },
    /// Two of the reader's fields claim one of the writer's.
    Contested {
        written: &'a Field,
    },
    Promoted {
        read: Primitive,
        written: Primitive,
    },
    Logical {
        read: Option<&'a Logical>,
        written: Option<&'a Logical>,
    },
    VariantMark {
        is_read: bool,
    },
}

pub(super) struct Resolution<'a> {
    reader: &'a Schema,
    writer: &'a Schema,
    pub differences: Vec<(Spot<'a>, Difference<'a>)>,
    trails: Vec<(Option<usize>, Step)>,
    /// Pairs of named types, the reader's first.
    met: HashSet<(usize, usize)>,
    /// The shallowest first, which keeps examples small and the stack flat.
    waiting: VecDeque<(usize, usize, Spot<'a>)>,
    steps: usize,
}

/// The branches of a reader's union, by what a writer may call them.
#[derive(Default)]
struct Branches<'a> {
    exact: HashMap<(&'static str, &'a str), usize>,
    /// By alias, or without a namespace. Filled when it is first needed.
    loose: HashMap<(&'static str, &'a str), usize>,
}

impl<'a> Resolution<'a> {
    pub fn of(reader: &'a Schema, writer: &'a Schema) -> Self {
        let (differences, trails, met, waiting) = Default::default();
        let mut resolution = Self { reader, writer, differences, trails, met, waiting, steps: 0 };
        let [is_read, is_written] = [reader, writer].map(|schema| schema.root.has_variant_mark(&schema.named));
        resolution.marks(is_read, is_written, Spot::default());
        resolution.types(&reader.root, &writer.root, Spot::default());
        while let Some((read, written, spot)) = resolution.waiting.pop_front().filter(|_| !resolution.is_exhausted()) {
            resolution.bodies(read, written, spot);
        }
        resolution
    }

    pub fn is_exhausted(&self) -> bool {
        self.steps > MAX_STEPS
    }

    /// From the top. None if it has more steps than `limit`.
    pub fn way_to(&self, spot: Spot, limit: usize) -> Option<Vec<Step>> {
        let trail = std::iter::successors(spot.trail, |last| self.trails[*last].0);
        let mut way: Vec<_> = trail.take(limit + 1).map(|index| self.trails[index].1).collect();
        way.reverse();
        (way.len() <= limit).then_some(way)
    }

    fn step(&mut self, from: Spot<'a>, step: Step) -> Spot<'a> {
        self.steps += 1;
        self.trails.push((from.trail, step));
        Spot { trail: Some(self.trails.len() - 1), ..from }
    }

    /// Counts the work of looking a name up.
    fn charged<'n>(&mut self, name: &'n str) -> &'n str {
        self.steps += 1 + name.len() / 32;
        name
    }

    fn note(&mut self, spot: Spot<'a>, difference: Difference<'a>) {
        self.steps += STEPS_PER_DIFFERENCE;
        if !self.is_exhausted() {
            self.differences.push((spot, difference));
        }
    }

    fn marks(&mut self, is_read: bool, is_written: bool, spot: Spot<'a>) {
        if is_read != is_written {
            self.note(spot, Difference::VariantMark { is_read });
        }
    }

    fn types(&mut self, read: &'a Type, written: &'a Type, spot: Spot<'a>) {
        let mut branches = Branches::default();
        for (index, branch) in read.branches().iter().enumerate() {
            let (kind, name) = key(self.reader, branch);
            branches.exact.entry((kind, self.charged(name))).or_insert(index);
        }
        let sole = sole_value(read).zip(sole_value(written));
        for (index, branch) in written.branches().iter().enumerate() {
            if self.is_exhausted() {
                return;
            }
            let mut spot = if written.is_union() { self.step(spot, Step::WrittenBranch(index)) } else { spot };
            let chosen = self.choose(read, &mut branches, branch).or_else(|| {
                // Each side has one named type here, so it is the same one under another name.
                let (chosen, _) = sole.filter(|(_, sole)| *sole == index)?;
                let named = (&self.reader.named[read.branches()[chosen].id()?], &self.writer.named[branch.id()?]);
                (named.0.kind() == named.1.kind()).then(|| {
                    self.note(spot, Difference::Renamed { read: named.0, written: named.1 });
                    chosen
                })
            });
            let Some(chosen) = chosen else {
                self.note(spot, Difference::Unreadable { read, written, branch });
                continue;
            };
            if read.is_union() {
                spot = self.step(spot, Step::ReadBranch(chosen));
            }
            self.matched(&read.branches()[chosen], branch, spot);
        }
    }

    /// The branch of the same type, or else the first that the type is promoted to or known as.
    fn choose(&mut self, read: &'a Type, branches: &mut Branches<'a>, written: &'a Type) -> Option<usize> {
        let (kind, name) = key(self.writer, written);
        if let Some(index) = branches.exact.get(&(kind, self.charged(name))) {
            return Some(*index);
        }
        if let Shape::Primitive(primitive) = written.shape {
            return primitive
                .promotions()
                .iter()
                .filter_map(|wider| branches.exact.get(&("", wider.name())))
                .min()
                .copied();
        }
        if branches.loose.is_empty() {
            let reader = self.reader;
            let named =
                read.branches().iter().enumerate().filter_map(|(index, ty)| Some((index, &reader.named[ty.id()?])));
            // So that it is filled only once.
            branches.loose.insert(("none", ""), 0);
            for (index, named) in named {
                for name in [&named.name].into_iter().chain(&named.aliases) {
                    branches.loose.entry((named.kind(), self.charged(name))).or_insert(index);
                    branches.loose.entry((named.kind(), short_name(name))).or_insert(index);
                }
                if self.is_exhausted() {
                    break;
                }
            }
        }
        [name, short_name(name)].into_iter().find_map(|name| branches.loose.get(&(kind, name))).copied()
    }

    /// Neither is a union, and the one reads the other as far as their names tell.
    fn matched(&mut self, read: &'a Type, written: &'a Type, spot: Spot<'a>) {
        let logical = (self.reader.logical(read), self.writer.logical(written));
        if let Some(Logical::Other(name)) = logical.0 {
            self.charged(name);
        }
        if logical.0 != logical.1 {
            self.note(spot, Difference::Logical { read: logical.0, written: logical.1 });
        }
        match (&read.shape, &written.shape) {
            (Shape::Primitive(read), Shape::Primitive(written)) => {
                use Primitive::{Bytes, Double, Float, Int, Long, String};
                if matches!((written, read), (Int | Long, Float) | (Long, Double) | (Bytes, String)) {
                    self.note(spot, Difference::Promoted { read: *read, written: *written });
                }
            }
            (Shape::Array(read), Shape::Array(written)) | (Shape::Map(read), Shape::Map(written)) => {
                let spot = self.step(spot, Step::Item);
                self.types(read, written, spot);
            }
            (Shape::Named(read), Shape::Named(written)) if self.met.insert((*read, *written)) => {
                self.waiting.push_back((*read, *written, spot));
            }
            _ => {}
        }
    }

    fn bodies(&mut self, read: usize, written: usize, spot: Spot<'a>) {
        match (&self.reader.named[read].body, &self.writer.named[written].body) {
            (&Body::Fixed { size: read }, &Body::Fixed { size: written }) if read != written => {
                self.note(spot, Difference::FixedSize { read, written });
            }
            (Body::Enum { known, default, .. }, Body::Enum { symbols, .. }) => {
                let symbols = symbols.iter().map(|symbol| self.charged(symbol));
                let missing: Vec<_> = symbols.filter(|symbol| !known.contains(*symbol)).collect();
                if !missing.is_empty() {
                    let default = default.as_deref().filter(|symbol| known.contains(self.charged(symbol)));
                    self.note(spot, Difference::Symbols { missing, default });
                }
            }
            (Body::Record { .. }, Body::Record { .. }) => self.records(read, written, spot),
            _ => {}
        }
    }

    fn records(&mut self, read_id: usize, written_id: usize, spot: Spot<'a>) {
        let (wanted, offered) = (self.reader.named[read_id].fields(), self.writer.named[written_id].fields());
        let places: HashMap<_, _> =
            (0..).zip(offered).map(|(index, field)| (self.charged(&field.name), index)).collect();
        let mut claims = vec![0_usize; offered.len()];
        let mut source = |field: &Field| {
            let mut names = [&field.name].into_iter().chain(&field.aliases);
            names.find_map(|name| places.get(self.charged(name)).copied()).inspect(|index: &usize| claims[*index] += 1)
        };
        let sources: Vec<_> = wanted.iter().map(&mut source).collect();
        let has_one_gap = sources.iter().filter(|source| source.is_none()).count() == 1;
        let unread: Vec<_> = (0..offered.len()).filter(|index| claims[*index] == 0).collect();
        let mut by_alias = HashMap::new();
        for index in &unread {
            by_alias.extend(offered[*index].aliases.iter().map(|alias| (self.charged(alias), *index)));
        }

        for (index, (field, source)) in wanted.iter().zip(sources).enumerate() {
            if self.is_exhausted() {
                return;
            }
            let members =
                Spot { read: Some((read_id, field)), written: source.map(|at| (written_id, &offered[at])), ..spot };
            let spot = self.step(members, Step::Field { written: source, read: index });
            if let Some(source) = source {
                let written = &offered[source];
                if claims[source] > 1 && field.default.is_none() {
                    self.note(spot, Difference::Contested { written });
                }
                self.marks(field.has_variant_mark, written.has_variant_mark, spot);
                self.types(&field.ty, &written.ty, spot);
                continue;
            }
            let in_its_place = (has_one_gap && unread == [index]).then_some(index).filter(|index| {
                self.steps += STEPS_PER_DIFFERENCE + field.ty.branches().len() + offered[*index].ty.branches().len();
                self.reader.describe(&field.ty) == self.writer.describe(&offered[*index].ty)
            });
            let former = by_alias.get(field.name.as_str()).copied().or(in_its_place).map(|index| &offered[index]);
            match (&field.default, former) {
                (None, _) => self.note(spot, Difference::NoDefault { field, former }),
                (Some(_), Some(written)) => {
                    let spot = Spot { written: Some((written_id, written)), ..spot };
                    self.note(spot, Difference::Unlinked { read: field, written });
                }
                (Some(_), None) => {}
            }
        }
    }
}

fn key<'a>(schema: &'a Schema, ty: &Type) -> (&'static str, &'a str) {
    (ty.id().map_or("", |id| schema.named[id].kind()), schema.name_of(ty))
}

/// The only branch that is not null.
fn sole_value(ty: &Type) -> Option<usize> {
    let mut values = ty.branches().iter().enumerate().filter(|(_, branch)| !branch.is_null());
    values.next().filter(|_| values.next().is_none()).map(|(index, _)| index)
}
