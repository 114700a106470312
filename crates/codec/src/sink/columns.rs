//! The sink that appends to a batch's leaves, making Parquet's levels as it goes.

use frazil_columns::{LeafBuffer, Physical, PlainValues};
use frazil_schema::TimeUnit;

use super::plan::{Node, Plan, Role, SKIPPED};
use super::text::TextSink;
use super::variant::{Slot, VariantBuffers};
use super::{Readable, Sink, row_too_large};
use crate::Extra;
use crate::block::{BLOCK_BYTES, Block, ascii_prefix, block_at};
use crate::fault::{Decoded, FaultKind, excerpt};
use crate::leaf::Leaf;
use crate::scalar::{Moment, Text, Unscaled};

/// What a leaf is reckoned to take for a value, besides the bytes of text: two levels and eight bytes.
pub(crate) const CELL_BYTES: usize = 10;

pub(crate) struct ColumnSink<'a> {
    leaves: &'a mut [LeafBuffer],
    /// About how many bytes the row has added.
    pub row_bytes: usize,
    max_row_bytes: usize,
    /// How many values lost nanoseconds to a microsecond column.
    pub rounded_times: u64,
    plan: &'a Plan,
    variants: &'a mut VariantBuffers,
    /// Short text that lies in this is taken a block at a time.
    message: &'a [u8],
}

#[derive(Clone, Copy)]
pub(crate) struct Place<'a> {
    node: &'a Node,
    repetition: u8,
}

pub(crate) struct Items<'a> {
    at: Place<'a>,
    count: usize,
    /// Where a map's keys begin in their leaf.
    keys_from: usize,
}

impl<'a> ColumnSink<'a> {
    #[inline]
    pub fn new(
        plan: &'a Plan,
        leaves: &'a mut [LeafBuffer],
        variants: &'a mut VariantBuffers,
        max_row_bytes: usize,
        message: &'a [u8],
    ) -> Self {
        Self { row_bytes: leaves.len() * CELL_BYTES, leaves, max_row_bytes, rounded_times: 0, plan, variants, message }
    }

    #[inline]
    pub fn append_row(&mut self, message: impl Readable) -> Decoded {
        let row = Place { node: &self.plan.root, repetition: 0 };
        if !self.plan.wrapped {
            return message.read_into(self, row);
        }
        let value = self.field(row, 0, "value");
        if !self.skips(value) {
            message.read_into(self, value)?;
        }
        self.end_record(row)
    }

    #[inline]
    pub fn append_extras(&mut self, extras: &[Extra]) -> Decoded {
        for ((name, node), extra) in self.plan.extras.iter().zip(extras) {
            extra.read_into(self, Place { node, repetition: 0 }).map_err(|fault| fault.in_field(name))?;
        }
        Ok(())
    }

    /// False if there is something to keep, and no column for it.
    #[inline]
    pub fn append_rest(&mut self, json: &[u8]) -> bool {
        match &self.plan.rest {
            Some(node) if json.is_empty() => self.fill(node, 0, 0),
            Some(node) => self.bytes(Place { node, repetition: 0 }, json),
            None => return json.is_empty(),
        }
        true
    }

    /// Writes the levels for a value, and gives the leaf for its bytes.
    #[inline(always)]
    fn leaf(&mut self, at: Place) -> &mut LeafBuffer {
        let leaf = &mut self.leaves[at.node.leaves.start];
        if at.node.definition > 0 {
            leaf.definitions.push(at.node.definition);
            if at.node.repetition > 0 {
                leaf.repetitions.push(at.repetition);
            }
        }
        leaf
    }

    /// Inside a large function the compiler would call `memcpy` for these few bytes.
    #[inline(never)]
    fn fixed<const N: usize>(&mut self, at: Place, bytes: [u8; N]) {
        self.leaf(at).values.extend_from_slice(&bytes);
    }

    /// Copies the whole block, and cuts off what is too much.
    #[inline(never)]
    fn short_text(&mut self, at: Place<'a>, block: &Block, length: usize) {
        self.row_bytes += length;
        let mut sized = [0; 4 + BLOCK_BYTES];
        sized[..4].copy_from_slice(&(length as u32).to_le_bytes());
        sized[4..].copy_from_slice(block);
        let values = &mut self.leaf(at).values;
        let end = values.len() + 4 + length;
        values.extend_from_slice(&sized);
        values.truncate(end);
    }

    #[inline(never)]
    fn other_text(&mut self, at: Place<'a>, value: Text) {
        if at.node.variant.is_some() {
            return self.scalar_variant(at, move || Leaf::Text(value.as_str().into()));
        }
        self.row_bytes += value.bytes().len();
        self.leaf(at).push_bytes(value.bytes());
    }

    /// Leaves the union's other branches null.
    #[inline(never)]
    fn one_of_many(&mut self, at: Place<'a>, index: usize) -> Place<'a> {
        let (before, after) = (&at.node.children[..index], &at.node.children[index + 1..]);
        for other in before.iter().chain(after).chain(&at.node.absent) {
            self.fill(other, at.node.definition, at.repetition);
        }
        Place { node: &at.node.children[index], ..at }
    }

    /// Tells every leaf under `node` that the row goes no deeper than `definition` here.
    fn fill(&mut self, node: &Node, definition: u8, repetition: u8) {
        if node.children.is_empty() && node.absent.is_empty() {
            for leaf in &mut self.leaves[node.leaves.clone()] {
                leaf.definitions.push(definition);
                if node.repetition > 0 {
                    leaf.repetitions.push(repetition);
                }
            }
        }
        for child in node.children.iter().chain(&node.absent) {
            self.fill(child, definition, repetition);
        }
    }

    /// Only a timestamp, or a value that holds others, can fail to become a variant.
    #[cold]
    #[inline(never)]
    fn scalar_variant<'l>(&mut self, at: Place<'a>, value: impl FnOnce() -> Leaf<'l>) {
        let stored = self.whole(at, value());
        debug_assert!(stored.is_ok());
    }

    #[inline]
    fn micros(&mut self, at: Place, micros: i64, nanos_left: i64) {
        self.rounded_times += u64::from(nanos_left != 0);
        self.fixed(at, micros.to_le_bytes());
    }

    #[cold]
    fn calendar_text(&mut self, at: Place<'a>, value: Leaf) -> Decoded {
        value.text().map(|text| self.text(at, (*text).into()))
    }

    #[inline]
    fn part(items: &Items<'a>, index: usize) -> Place<'a> {
        let node = &items.at.node.children[index];
        Place { node, repetition: if items.count == 1 { items.at.repetition } else { node.repetition } }
    }

    fn repeated_key(&self, map: &Items) -> Option<&[u8]> {
        const COMPARED_IN_PAIRS: usize = 8;
        let key = &map.at.node.children[0];
        let Role::Value(physical) = key.role else { return None };
        let mut keys = PlainValues::new(&self.leaves[key.leaves.start].values[map.keys_from..], physical);
        if map.count > COMPARED_IN_PAIRS {
            let mut sorted: Vec<_> = keys.collect();
            sorted.sort_unstable();
            return sorted.windows(2).find(|pair| pair[0] == pair[1]).map(|pair| pair[0]);
        }
        while let Some(key) = keys.next() {
            if keys.clone().any(|later| later == key) {
                return Some(key);
            }
        }
        None
    }
}

impl<'a> Sink for ColumnSink<'a> {
    type Place = Place<'a>;
    type Items = Items<'a>;

    #[inline]
    fn null(&mut self, at: Place) -> Decoded {
        if !at.node.optional {
            return Err(FaultKind::WrongType.because("the value is null, but its column is required"));
        }
        self.fill(at.node, at.node.definition - 1, at.repetition);
        Ok(())
    }

    #[inline]
    fn boolean(&mut self, at: Place<'a>, value: bool) {
        if at.node.variant.is_some() {
            return self.scalar_variant(at, move || Leaf::Boolean(value));
        }
        self.leaf(at).values.push(u8::from(value));
    }

    #[inline(always)]
    fn integer(&mut self, at: Place<'a>, value: i64) {
        if at.node.variant.is_some() {
            return self.scalar_variant(at, move || Leaf::Integer(value));
        }
        match at.node.role {
            Role::Value(Physical::Int32) => self.fixed(at, (value as i32).to_le_bytes()),
            _ => self.fixed(at, value.to_le_bytes()),
        }
    }

    #[inline]
    fn float(&mut self, at: Place<'a>, value: f32) {
        if at.node.variant.is_some() {
            return self.scalar_variant(at, move || Leaf::Float(value));
        }
        match at.node.role {
            Role::Value(Physical::Float) => self.fixed(at, value.to_le_bytes()),
            _ => self.double(at, f64::from(value)),
        }
    }

    #[inline(always)]
    fn double(&mut self, at: Place<'a>, value: f64) {
        if at.node.variant.is_some() {
            return self.scalar_variant(at, move || Leaf::Double(value));
        }
        self.fixed(at, value.to_le_bytes());
    }

    #[inline(always)]
    fn text(&mut self, at: Place<'a>, value: Text) {
        match block_at(self.message, value.bytes()) {
            Some(block) if at.node.variant.is_none() => self.short_text(at, block, value.bytes().len()),
            _ => self.other_text(at, value),
        }
    }

    #[inline(always)]
    fn ascii(&mut self, at: Place<'a>, block: &Block, length: usize) {
        match at.node.variant {
            None => self.short_text(at, block, length),
            Some(_) => self.other_text(at, Text::ascii(&block[..length])),
        }
    }

    #[inline(always)]
    fn utf8(&mut self, at: Place<'a>, value: &[u8]) -> Decoded {
        match block_at(self.message, value) {
            Some(block) if ascii_prefix(block) >= value.len() && at.node.variant.is_none() => {
                self.short_text(at, block, value.len())
            }
            _ => self.other_text(at, Text::checked(value)?),
        }
        Ok(())
    }

    #[inline]
    fn bytes(&mut self, at: Place<'a>, value: &[u8]) {
        if at.node.variant.is_some() {
            return self.scalar_variant(at, move || Leaf::Bytes(value.into()));
        }
        self.row_bytes += value.len();
        match at.node.role {
            Role::Value(Physical::Fixed(_)) => self.leaf(at).values.extend_from_slice(value),
            _ => self.leaf(at).push_bytes(value),
        }
    }

    #[inline]
    fn uuid(&mut self, at: Place<'a>, value: [u8; 16]) {
        if at.node.is_text() {
            return self.text(at, (&*uuid::Uuid::from_bytes(value).hyphenated().encode_lower(&mut [0; 36])).into());
        }
        if at.node.variant.is_some() {
            return self.scalar_variant(at, move || Leaf::Uuid(value));
        }
        self.bytes(at, &value);
    }

    #[inline]
    fn decimal(&mut self, at: Place<'a>, value: Unscaled, scale: u32) {
        if at.node.variant.is_some() {
            return self.scalar_variant(at, move || Leaf::Decimal(value, scale));
        }
        match (at.node.role, value) {
            (Role::Value(Physical::Int32 | Physical::Int64), Unscaled::Narrow(value)) => self.integer(at, value as i64),
            (Role::Value(Physical::Fixed(size)), Unscaled::Narrow(value)) => {
                self.bytes(at, &value.to_be_bytes()[16 - size..])
            }
            (_, wide) => self.text(at, wide.text(scale).as_str().into()),
        }
    }

    #[inline]
    fn date(&mut self, at: Place<'a>, days: i32) -> Decoded {
        if at.node.is_text() {
            return self.calendar_text(at, Leaf::Date(days));
        }
        if at.node.variant.is_some() {
            return self.whole(at, Leaf::Date(days));
        }
        self.integer(at, i64::from(days));
        Ok(())
    }

    #[inline]
    fn time(&mut self, at: Place<'a>, nanos: i64) -> Decoded {
        if at.node.is_text() {
            return self.calendar_text(at, Leaf::Time(nanos));
        }
        if at.node.variant.is_some() {
            return self.whole(at, Leaf::Time(nanos));
        }
        self.micros(at, nanos / 1_000, nanos % 1_000);
        Ok(())
    }

    #[inline]
    fn timestamp(&mut self, at: Place<'a>, value: Moment, zoned: bool) -> Decoded {
        if at.node.is_text() {
            return self.calendar_text(at, Leaf::Timestamp(value, zoned));
        }
        if at.node.variant.is_some() {
            return self.whole(at, Leaf::Timestamp(value, zoned));
        }
        if at.node.is_in_nanos {
            let nanos = value.count(TimeUnit::Nanos)?;
            self.fixed(at, nanos.to_le_bytes());
            return Ok(());
        }
        self.micros(at, value.micros()?, i64::from(value.nanos % 1_000));
        Ok(())
    }

    #[inline(always)]
    fn counted_time(&mut self, at: Place<'a>, count: i64, unit: TimeUnit, zoned: bool) -> Decoded {
        let micros = match unit {
            TimeUnit::Millis => count.checked_mul(1_000),
            TimeUnit::Micros => Some(count),
            TimeUnit::Nanos => None,
        };
        match (micros, at.node.role) {
            (Some(micros), Role::Value(Physical::Int64)) if !at.node.is_in_nanos => {
                self.fixed(at, micros.to_le_bytes())
            }
            _ => self.timestamp(at, Moment::from_count(count, unit), zoned)?,
        }
        Ok(())
    }

    #[inline]
    fn takes_whole(&self, at: Place) -> bool {
        matches!(at.node.role, Role::JsonText) || at.node.variant.is_some()
    }

    #[inline(never)]
    fn whole(&mut self, at: Place<'a>, value: impl Readable) -> Decoded {
        let (room, limit) = (self.max_row_bytes.saturating_sub(self.row_bytes), self.max_row_bytes);
        if let Some(variant) = &at.node.variant {
            let leaves = &mut self.leaves[at.node.leaves.clone()];
            let repetition = (at.node.repetition > 0).then_some(at.repetition);
            let slot = Slot { leaves, definition: at.node.definition, repetition };
            let tally = variant.append(value, slot, [room, limit], self.variants)?;
            self.row_bytes += tally.bytes;
            self.rounded_times += tally.rounded_times;
            return Ok(());
        }
        let values = &mut self.leaf(at).values;
        // The text is written in place, and its length filled in afterwards.
        let start = values.len() + 4;
        values.resize(start, 0);
        TextSink::write(values, room, limit, value)?;
        let length = values.len() - start;
        values[start - 4..start].copy_from_slice(&(length as u32).to_le_bytes());
        self.row_bytes += length;
        Ok(())
    }

    #[inline]
    fn begin_record(&mut self, _at: Place) {}

    #[inline(always)]
    fn field(&mut self, record: Place<'a>, index: usize, _name: &str) -> Place<'a> {
        Place { node: record.node.children.get(index).unwrap_or(&SKIPPED), ..record }
    }

    #[inline(always)]
    fn skips(&self, field: Place) -> bool {
        matches!(field.node.role, Role::Skipped)
    }

    #[inline]
    fn end_record(&mut self, at: Place<'a>) -> Decoded {
        for node in &at.node.absent {
            match node.role {
                Role::Present => self.boolean(Place { node, ..at }, true),
                _ => self.fill(node, at.node.definition, at.repetition),
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn branch(&mut self, at: Place<'a>, index: usize) -> Place<'a> {
        if matches!(at.node.role, Role::Union) { self.one_of_many(at, index) } else { at }
    }

    #[inline]
    fn begin_list(&mut self, at: Place<'a>) -> Items<'a> {
        Items { at, count: 0, keys_from: 0 }
    }

    #[inline]
    fn item(&mut self, list: &mut Items<'a>) -> Decoded<Place<'a>> {
        list.count += 1;
        self.row_bytes += list.at.node.leaves.len() * CELL_BYTES;
        if self.row_bytes > self.max_row_bytes {
            return Err(row_too_large(self.max_row_bytes));
        }
        Ok(Self::part(list, 0))
    }

    #[inline]
    fn end_list(&mut self, list: Items) {
        if list.count == 0 {
            self.fill(list.at.node, list.at.node.definition, list.at.repetition);
        }
    }

    #[inline]
    fn begin_map(&mut self, at: Place<'a>) -> Items<'a> {
        Items { at, count: 0, keys_from: self.leaves[at.node.leaves.start].values.len() }
    }

    #[inline]
    fn key(&mut self, map: &mut Items<'a>) -> Decoded<Place<'a>> {
        self.item(map)
    }

    #[inline]
    fn value(&mut self, map: &Items<'a>) -> Place<'a> {
        Self::part(map, 1)
    }

    #[inline]
    fn end_map(&mut self, map: Items<'a>) -> Decoded {
        // Readers of the table would fail on the whole file, or each pick a different value.
        if map.count > 1
            && let Some(key) = self.repeated_key(&map)
        {
            // Other keys are held in Parquet's encoding, which would mean nothing to a reader.
            let is_text = matches!(map.at.node.children[0].role, Role::Value(Physical::Bytes));
            let key = if is_text { format!("the key {}", excerpt(key)) } else { "a key".to_owned() };
            return Err(FaultKind::Duplicate.because(format_args!("the map has {key} twice")));
        }
        self.end_list(map);
        Ok(())
    }
}
