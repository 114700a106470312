//! Where a reader puts what it reads.

mod columns;
mod discard;
mod plan;
mod text;
mod value;
mod variant;

pub(crate) use columns::{CELL_BYTES, ColumnSink};
pub(crate) use discard::Discard;
use frazil_schema::{TimeUnit, Type, present_branches};
pub(crate) use plan::{Node, Plan, Role, SKIPPED};
pub use value::parse_json;
pub(crate) use value::{ValueSink, field_names};
pub(crate) use variant::VariantBuffers;

use crate::block::Block;
use crate::fault::{Decoded, Fault, FaultKind};
use crate::scalar::{Moment, Text, Unscaled};

/// A reader calls exactly one of the value methods for each place that the sink gave it. It gives a record's fields
/// in any order, each once, and all but those that the sink skips.
pub(crate) trait Sink {
    /// Where the next value goes.
    type Place: Copy;
    /// A list or map that is being filled.
    type Items;

    /// Whether a JSON object keeps the keys that its record lacks, and gains none that were left out. Such a key is
    /// given as a field with an index beyond the record's.
    const KEEPS_OBJECTS_AS_SENT: bool = false;

    fn null(&mut self, at: Self::Place) -> Decoded;
    fn boolean(&mut self, at: Self::Place, value: bool);
    fn integer(&mut self, at: Self::Place, value: i64);
    fn float(&mut self, at: Self::Place, value: f32);
    fn double(&mut self, at: Self::Place, value: f64);
    fn text(&mut self, at: Self::Place, value: Text);
    /// The first bytes of a block, which are all ASCII.
    #[inline(always)]
    fn ascii(&mut self, at: Self::Place, block: &Block, length: usize) {
        self.text(at, Text::ascii(&block[..length]));
    }
    /// Text that is yet to be checked.
    #[inline(always)]
    fn utf8(&mut self, at: Self::Place, value: &[u8]) -> Decoded {
        Text::checked(value).map(|text| self.text(at, text))
    }
    fn bytes(&mut self, at: Self::Place, value: &[u8]);
    fn uuid(&mut self, at: Self::Place, value: [u8; 16]);
    fn decimal(&mut self, at: Self::Place, value: Unscaled, scale: u32);
    /// A JSON number in a value of any shape, as it was written.
    fn number(&mut self, at: Self::Place, value: Text) {
        self.text(at, value);
    }
    fn date(&mut self, at: Self::Place, days: i32) -> Decoded;
    fn time(&mut self, at: Self::Place, nanos: i64) -> Decoded;
    fn timestamp(&mut self, at: Self::Place, value: Moment, zoned: bool) -> Decoded;
    /// A timestamp as a count since 1970.
    #[inline(always)]
    fn counted_time(&mut self, at: Self::Place, count: i64, unit: TimeUnit, zoned: bool) -> Decoded {
        self.timestamp(at, Moment::from_count(count, unit), zoned)
    }

    /// Whether the record, list or map for this place must be given through [`Sink::whole`].
    fn takes_whole(&self, at: Self::Place) -> bool;
    /// Takes a value that has no columns of its own, by reading it into a sink of this one's choosing.
    fn whole(&mut self, at: Self::Place, value: impl Readable) -> Decoded;

    fn begin_record(&mut self, at: Self::Place);
    fn field(&mut self, record: Self::Place, index: usize, name: &str) -> Self::Place;
    /// Whether a field is left out. It then gets no call at all.
    #[inline(always)]
    fn skips(&self, _field: Self::Place) -> bool {
        false
    }
    fn end_record(&mut self, at: Self::Place) -> Decoded;
    /// Chooses a union's branch other than null.
    fn branch(&mut self, at: Self::Place, index: usize) -> Self::Place;

    fn begin_list(&mut self, at: Self::Place) -> Self::Items;
    fn item(&mut self, list: &mut Self::Items) -> Decoded<Self::Place>;
    fn end_list(&mut self, list: Self::Items);

    fn begin_map(&mut self, at: Self::Place) -> Self::Items;
    fn key(&mut self, map: &mut Self::Items) -> Decoded<Self::Place>;
    fn value(&mut self, map: &Self::Items) -> Self::Place;
    fn end_map(&mut self, map: Self::Items) -> Decoded;
}

/// A value that a reader is about to read, into whichever sink it is given.
pub(crate) trait Readable {
    fn read_into<S: Sink>(self, sink: &mut S, at: S::Place) -> Decoded;

    /// How many bytes it is read from, at most.
    fn most_bytes(&self) -> usize {
        usize::MAX
    }
}

/// The place for a value that is not null, if the type leaves no other choice.
pub(crate) fn enter_optional<S: Sink>(ty: &Type, sink: &mut S, at: S::Place) -> S::Place {
    match ty {
        Type::Union(members) => present_branches(members).next().map_or(at, |(index, _)| sink.branch(at, index)),
        _ => at,
    }
}

/// A few bytes can stand for any number of nulls or empty records, so a value that is not a row has a limit on its
/// items. A record's fields count among them.
struct ItemCount {
    count: usize,
    limit: usize,
}

impl ItemCount {
    const MOST: usize = 1 << 24;

    /// For a sink that keeps them, so that a short message cannot take much memory.
    fn in_proportion_to(message_bytes: usize) -> Self {
        Self { count: 0, limit: message_bytes.saturating_mul(16).saturating_add(1 << 20).min(Self::MOST) }
    }

    #[inline]
    fn add(&mut self, more: usize) -> Decoded {
        self.count += more;
        if self.count > self.limit {
            let limit = self.limit;
            return Err(FaultKind::Limit.because(format_args!("the value has more than the limit of {limit} items")));
        }
        Ok(())
    }
}

impl Default for ItemCount {
    fn default() -> Self {
        Self { count: 0, limit: Self::MOST }
    }
}

/// A few bytes can stand for a great many nulls or symbols, so a row's size has a limit of its own.
#[cold]
fn row_too_large(limit: usize) -> Fault {
    FaultKind::Limit.because(format_args!("the decoded row is larger than the limit of {limit} bytes"))
}
