//! A table's columns as a program's steps name them: where values go, and what nulls and lists take.

use std::ops::Range;

use frazil_columns::{LeafBuffer, Physical};
use frazil_schema::{Enum, TimeUnit};

use super::input::{BYTES, Span};
use super::rows::Rows;
use crate::fault::Decoded;
use crate::sink::{CELL_BYTES, ColumnSink, Node, Plan, Role, SKIPPED};

/// In one group, so that a few bytes which stand for many nulls cannot take much memory.
const MOST_CELLS: usize = 192 << 10;
const LONGEST_CONSTANT: usize = 64;
const MOST_CONSTANT_BYTES: usize = 16 << 10;
/// Each level takes some kilobytes of stack. It is well within the limit on nesting, which is thus never met here.
const MOST_DEPTH: usize = 64;

#[derive(Debug)]
pub(crate) struct Outline {
    /// The rows are the first tier, and the items of each list or map are another. Depth first.
    pub(super) tiers: Vec<Tier>,
    /// For each leaf, the innermost tier that it is in. None for an extra.
    pub(super) leaves: Vec<Option<usize>>,
    pub(super) rest: Option<Gap>,
    /// Symbols and defaults, with which a group's buffer begins.
    pub(super) constants: Vec<u8>,
    /// With so many cells, no row can be larger than its limit.
    pub(super) most_cells: usize,
}

#[derive(Debug)]
pub(super) struct Tier {
    leaves: Range<usize>,
    pub repetition: u8,
}

/// A column, and where in the row it lies.
#[derive(Clone, Copy)]
pub(crate) struct Level<'a> {
    node: &'a Node,
    tier: usize,
    /// As the general reader counts it.
    pub depth: usize,
}

/// A leaf that is given values.
#[derive(Debug)]
pub(crate) struct Target {
    pub(super) leaf: usize,
    pub(super) tier: usize,
    pub physical: Physical,
    /// For a row that is only this value.
    pub(super) alone: Box<Plan>,
}

/// Levels that tell all leaves under a column that the row goes no deeper.
#[derive(Debug)]
pub(crate) struct Gap {
    pub(super) leaves: Range<usize>,
    pub(super) tier: usize,
    pub(super) inner_tiers: Range<usize>,
    pub(super) definition: u8,
}

/// A list or a map.
#[derive(Debug)]
pub(crate) struct Repeat {
    pub empty: Gap,
}

/// A struct's column that the writer does not have.
#[derive(Debug)]
pub(crate) enum Absent {
    Null(Gap),
    Marker(Target),
}

/// The cells of an enum's symbols, by their numbers. It need not have them all.
#[derive(Debug)]
pub(crate) struct Symbols(Vec<Option<u64>>);

impl Symbols {
    #[inline(always)]
    pub fn get(&self, number: u64) -> Option<u64> {
        *self.0.get(usize::try_from(number).ok()?)?
    }
}

impl Outline {
    pub(super) fn new(plan: &Plan, max_row_bytes: usize) -> Option<Self> {
        let root = Some(&plan.root).filter(|_| !plan.wrapped)?;
        let mut tiers = vec![Tier { leaves: 0..0, repetition: 0 }];
        add_tiers(root, &mut tiers);
        tiers.sort_by_key(|tier| (tier.leaves.start, tier.repetition));
        let mut leaves = vec![None; root.leaves.len()];
        for node in root.children.iter().chain(&root.absent).chain(&plan.rest) {
            leaves[node.leaves.clone()].fill(Some(0));
        }
        for (index, tier) in tiers.iter().enumerate() {
            leaves[tier.leaves.clone()].fill(Some(index));
        }
        let most_cells = (max_row_bytes.saturating_sub(BYTES) / (CELL_BYTES + LONGEST_CONSTANT)).min(MOST_CELLS);
        let mut outline = Self { tiers, leaves, rest: None, constants: Vec::new(), most_cells };
        outline.rest = plan.rest.as_ref().map(|node| outline.gap(node, 0, 0));
        Some(outline)
    }

    /// Half of the cells are left for items.
    pub(super) fn most_rows(&self) -> usize {
        (self.most_cells / 2 / self.leaves.len().max(1)).min(Rows::MOST)
    }

    fn gap(&self, node: &Node, tier: usize, definition: u8) -> Gap {
        let count_before = |place| self.tiers.partition_point(|tier| (tier.leaves.start, tier.repetition) <= place);
        let inner_tiers = count_before((node.leaves.start, node.repetition))..count_before((node.leaves.end, 0));
        Gap { leaves: node.leaves.clone(), tier, inner_tiers, definition }
    }

    /// None for a column that is required.
    pub fn null(&self, at: Level) -> Option<Gap> {
        at.node.optional.then(|| self.gap(at.node, at.tier, at.node.definition - 1))
    }

    pub fn absent(&self, record: Level) -> Vec<Absent> {
        let columns = record.node.absent.iter().map(|node| match node.role {
            Role::Present => Absent::Marker(Target::new(node, record.tier, Physical::Boolean)),
            _ => Absent::Null(self.gap(node, record.tier, record.node.definition)),
        });
        columns.collect()
    }

    /// With the level whose [fields](Level::field) are the element, or the key and the value.
    pub fn repeat<'a>(&self, at: Level<'a>) -> Option<(Repeat, Level<'a>)> {
        let empty = self.gap(at.node, at.tier, at.node.definition);
        let items = Level { tier: empty.inner_tiers.start, ..at.inside()? };
        is_repeated(at.node).then_some((Repeat { empty }, items))
    }

    pub fn symbols(&mut self, declared: &Enum) -> Symbols {
        const MOST: usize = 256;
        let numbers = (0..).take(declared.symbols().count().min(MOST));
        Symbols(numbers.map(|number| Some(self.keep(declared.symbol(number)?.as_bytes())?.cell())).collect())
    }

    /// The cell for the value that `read` gives.
    pub fn constant(&mut self, target: &Target, read: impl FnOnce(&mut ColumnSink) -> Decoded) -> Option<u64> {
        let mut value = [LeafBuffer::default()];
        read(&mut ColumnSink::new(&target.alone, &mut value, &mut Default::default(), BYTES, &[])).ok()?;
        target.cell(&value[0].values, |bytes| self.keep(bytes))
    }

    fn keep(&mut self, bytes: &[u8]) -> Option<Span> {
        let span = Span { start: self.constants.len() as u32, len: bytes.len() as u32 };
        let fits = bytes.len() <= LONGEST_CONSTANT && self.constants.len() + bytes.len() <= MOST_CONSTANT_BYTES;
        fits.then(|| self.constants.extend_from_slice(bytes)).map(|()| span)
    }
}

fn is_repeated(node: &Node) -> bool {
    node.children.first().is_some_and(|part| part.repetition > node.repetition)
}

fn add_tiers(node: &Node, tiers: &mut Vec<Tier>) {
    if is_repeated(node) {
        tiers.push(Tier { leaves: node.leaves.clone(), repetition: node.repetition + 1 });
    }
    node.children.iter().chain(&node.absent).for_each(|child| add_tiers(child, tiers));
}

impl<'a> Level<'a> {
    pub(super) fn root(plan: &'a Plan) -> Self {
        Self { node: &plan.root, tier: 0, depth: 0 }
    }

    /// For a struct, a list or a map: the level whose fields are its parts.
    pub fn inside(self) -> Option<Self> {
        (self.node.role == Role::Nested && !self.node.is_variant() && self.depth < MOST_DEPTH)
            .then_some(Self { depth: self.depth + 1, ..self })
    }

    pub fn field(self, index: usize) -> Self {
        Self { node: self.node.children.get(index).unwrap_or(&SKIPPED), ..self }
    }

    pub fn is_skipped(self) -> bool {
        self.node.role == Role::Skipped
    }

    /// None for a column that holds others.
    pub fn target(self) -> Option<Target> {
        match self.node.role {
            _ if self.node.is_variant() => None,
            Role::Value(physical) => Some(Target::new(self.node, self.tier, physical)),
            Role::JsonText => Some(Target::new(self.node, self.tier, Physical::Bytes)),
            _ => None,
        }
    }
}

impl Target {
    fn new(node: &Node, tier: usize, physical: Physical) -> Self {
        Self { leaf: node.leaves.start, tier, physical, alone: Box::new(Plan::of_value(node)) }
    }

    /// What a count of this unit is multiplied by, if the column has microseconds and nothing is lost.
    pub fn micros_per(&self, unit: TimeUnit) -> Option<i64> {
        let has_micros = self.physical == Physical::Int64 && !self.alone.root.is_in_nanos;
        Some(unit.nanos() / 1_000).filter(|micros| *micros > 0 && has_micros)
    }

    /// Whether its cells say where a value lies, and are not the value.
    pub(super) fn has_spans(&self) -> bool {
        matches!(self.physical, Physical::Bytes | Physical::Fixed(_))
    }

    /// The cell for a value as it lies in a leaf's buffer.
    #[inline]
    pub(super) fn cell(&self, plain: &[u8], keep: impl FnOnce(&[u8]) -> Option<Span>) -> Option<u64> {
        match self.physical {
            Physical::Bytes => keep(plain.get(4..)?).map(Span::cell),
            Physical::Fixed(_) => keep(plain).map(Span::cell),
            Physical::Boolean => plain.first().copied().map(u64::from),
            Physical::Int32 | Physical::Float => Some(u32::from_le_bytes(plain.try_into().ok()?).into()),
            Physical::Int64 | Physical::Double => Some(u64::from_le_bytes(plain.try_into().ok()?)),
        }
    }
}
