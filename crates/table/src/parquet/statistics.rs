//! Counts and bounds of a column, for the footer and for the manifest. Engines skip files by them, so a bound may be
//! loose or missing, but never wrong.

use std::cmp::Ordering;

use frazil_columns::{Leaf, LeafBuffer, Physical, PlainValues, Primitive};
use iceberg::spec::Datum;
use parquet::data_type::{ByteArray, FixedLenByteArray};
use parquet::file::statistics::{Statistics as FooterStatistics, ValueStatistics};

use crate::Error;
use crate::schema::iceberg_type;

/// Longer text and bytes get a shortened bound.
const MAX_BOUND_BYTES: usize = 64;

#[derive(Debug)]
pub(super) struct Statistics {
    leaf: Leaf,
    /// Values and nulls.
    pub levels: u64,
    pub nulls: u64,
    pub nans: u64,
    /// The least and greatest value as they lie in a buffer. Of a long one, enough to know that it is long.
    extremes: Option<[Vec<u8>; 2]>,
}

impl Statistics {
    pub fn new(leaf: Leaf) -> Self {
        Self { leaf, levels: 0, nulls: 0, nans: 0, extremes: None }
    }

    /// Gives how many of the levels are values.
    pub fn count(&mut self, levels: usize, buffer: &LeafBuffer) -> usize {
        // Sums that fit a byte become vector instructions.
        let in_part = |part: &[u8]| part.iter().map(|level| u8::from(*level != self.leaf.max_definition)).sum::<u8>();
        let nulls: usize = buffer.definitions.chunks(128).map(|part| usize::from(in_part(part))).sum();
        self.levels += levels as u64;
        self.nulls += nulls as u64;
        self.nans += match self.leaf.physical {
            Physical::Float => numbers(&buffer.values, f32::from_le_bytes).filter(|value| value.is_nan()).count(),
            Physical::Double => numbers(&buffer.values, f64::from_le_bytes).filter(|value| value.is_nan()).count(),
            _ => 0,
        } as u64;
        levels - nulls
    }

    /// Widens the bounds to take in these values.
    pub fn bound(&mut self, values: &[u8]) {
        fn bytes<T, const N: usize>(extremes: Option<[T; 2]>, to_bytes: impl Fn(T) -> [u8; N]) -> Option<[Vec<u8>; 2]> {
            extremes.map(|extremes| extremes.map(|value| to_bytes(value).to_vec()))
        }
        let found = match (self.leaf.physical, self.leaf.primitive) {
            // Java compares UUIDs as signed numbers and everyone else as bytes, so any bound misleads someone.
            (_, Primitive::Uuid) => None,
            (Physical::Fixed(size), _) if size > MAX_BOUND_BYTES => None,
            (Physical::Boolean, _) => values
                .iter()
                .copied()
                .min()
                .zip(values.iter().copied().max())
                .map(|(least, most)| [vec![least], vec![most]]),
            (Physical::Int32, _) => bytes(extremes(numbers(values, i32::from_le_bytes), i32::cmp), i32::to_le_bytes),
            (Physical::Int64, _) => bytes(extremes(numbers(values, i64::from_le_bytes), i64::cmp), i64::to_le_bytes),
            (Physical::Float, _) => bytes(
                extremes(numbers(values, f32::from_le_bytes).filter(|value| !value.is_nan()), f32::total_cmp),
                f32::to_le_bytes,
            ),
            (Physical::Double, _) => bytes(
                extremes(numbers(values, f64::from_le_bytes).filter(|value| !value.is_nan()), f64::total_cmp),
                f64::to_le_bytes,
            ),
            (physical, primitive) => {
                let values = PlainValues::new(values, physical);
                let found = match primitive {
                    Primitive::Decimal { .. } => extremes(values, |a, b| compare_signed(a, b)),
                    _ => extremes_of_bytes(values),
                };
                found.map(|extremes| extremes.map(|value| value[..value.len().min(MAX_BOUND_BYTES + 1)].to_vec()))
            }
        };
        self.widen(found);
    }

    pub fn merge(&mut self, other: &Self) {
        self.levels += other.levels;
        self.nulls += other.nulls;
        self.nans += other.nans;
        self.widen(other.extremes.clone());
    }

    fn widen(&mut self, more: Option<[Vec<u8>; 2]>) {
        let all: Vec<_> = self.extremes.take().into_iter().chain(more).flatten().collect();
        self.extremes = extremes(all.iter(), |a, b| self.compare(a, b)).map(|extremes| extremes.map(Vec::clone));
    }

    fn compare(&self, a: &[u8], b: &[u8]) -> Ordering {
        match (self.leaf.physical, self.leaf.primitive) {
            (Physical::Int32, _) => number(a, i32::from_le_bytes).cmp(&number(b, i32::from_le_bytes)),
            (Physical::Int64, _) => number(a, i64::from_le_bytes).cmp(&number(b, i64::from_le_bytes)),
            (Physical::Float, _) => number(a, f32::from_le_bytes).total_cmp(&number(b, f32::from_le_bytes)),
            (Physical::Double, _) => number(a, f64::from_le_bytes).total_cmp(&number(b, f64::from_le_bytes)),
            (_, Primitive::Decimal { .. }) => compare_signed(a, b),
            _ => a.cmp(b),
        }
    }

    /// The lower and the upper bound, each with whether it is a value of the column.
    pub fn bounds(&self) -> [Option<(Vec<u8>, bool)>; 2] {
        let Some([least, greatest]) = &self.extremes else { return [None, None] };
        let is_text = self.leaf.primitive == Primitive::String;
        let exact = |value: &Vec<u8>| (value.len() <= MAX_BOUND_BYTES).then(|| (value.clone(), true));
        [
            exact(least).or_else(|| Some((prefix(least, is_text).to_vec(), false))),
            exact(greatest).or_else(|| Some((above_prefix(prefix(greatest, is_text), is_text)?, false))),
        ]
    }

    pub fn manifest_bounds(&self) -> Result<[Option<Datum>; 2], Error> {
        let datum = |bound: Option<(Vec<u8>, bool)>| {
            let Some((mut bytes, _)) = bound else { return Ok(None) };
            // Iceberg's bounds are Parquet's plain values, except that every decimal is big-endian.
            if let (Primitive::Decimal { .. }, Physical::Int32 | Physical::Int64) =
                (self.leaf.primitive, self.leaf.physical)
            {
                bytes.reverse();
            }
            Datum::try_from_bytes(&bytes, iceberg_type(self.leaf.primitive)).map(Some)
        };
        let [lower, upper] = self.bounds();
        Ok([datum(lower)?, datum(upper)?])
    }

    pub fn for_footer(&self) -> FooterStatistics {
        fn typed<T>(
            bounds: [Option<(Vec<u8>, bool)>; 2],
            nulls: u64,
            convert: impl Fn(Vec<u8>, bool) -> T,
        ) -> ValueStatistics<T> {
            let [Some((lower, lower_is_exact)), Some((upper, upper_is_exact))] = bounds else {
                return ValueStatistics::new(None, None, None, Some(nulls), false);
            };
            ValueStatistics::new(Some(convert(lower, false)), Some(convert(upper, true)), None, Some(nulls), false)
                .with_min_is_exact(lower_is_exact)
                .with_max_is_exact(upper_is_exact)
        }
        // The footer has no count of NaNs, and some engines sort them above every bound.
        let (bounds, nulls) = (if self.nans == 0 { self.bounds() } else { [None, None] }, self.nulls);
        // Parquet asks that a bound of zero take in both zeros.
        let signed = |value: f64, is_upper| {
            if value != 0.0 {
                value
            } else if is_upper {
                0.0
            } else {
                -0.0
            }
        };
        match self.leaf.physical {
            Physical::Boolean => typed(bounds, nulls, |bytes, _| bytes == [1]).into(),
            Physical::Int32 => typed(bounds, nulls, |bytes, _| number(&bytes, i32::from_le_bytes)).into(),
            Physical::Int64 => typed(bounds, nulls, |bytes, _| number(&bytes, i64::from_le_bytes)).into(),
            Physical::Float => {
                typed(bounds, nulls, |bytes, upper| signed(number(&bytes, f32::from_le_bytes).into(), upper) as f32)
                    .into()
            }
            Physical::Double => {
                typed(bounds, nulls, |bytes, upper| signed(number(&bytes, f64::from_le_bytes), upper)).into()
            }
            Physical::Fixed(_) => typed(bounds, nulls, |bytes, _| FixedLenByteArray::from(bytes)).into(),
            Physical::Bytes => typed(bounds, nulls, |bytes, _| ByteArray::from(bytes)).into(),
        }
    }
}

fn numbers<T, const N: usize>(values: &[u8], from_bytes: impl Fn([u8; N]) -> T) -> impl Iterator<Item = T> {
    values.as_chunks().0.iter().map(move |bytes| from_bytes(*bytes))
}

fn number<T: Default, const N: usize>(value: &[u8], from_bytes: impl Fn([u8; N]) -> T) -> T {
    numbers(value, from_bytes).next().unwrap_or_default()
}

#[inline]
fn extremes<T: Copy>(mut values: impl Iterator<Item = T>, compare: impl Fn(&T, &T) -> Ordering) -> Option<[T; 2]> {
    let first = values.next()?;
    Some(values.fold([first; 2], |[least, greatest], value| {
        [
            if compare(&value, &least).is_lt() { value } else { least },
            if compare(&value, &greatest).is_gt() { value } else { greatest },
        ]
    }))
}

/// Most values are ruled out by their first eight bytes, as a number.
fn extremes_of_bytes<'a>(mut values: impl Iterator<Item = &'a [u8]>) -> Option<[&'a [u8]; 2]> {
    let with_head = |value: &'a [u8]| {
        let padded = || value.iter().zip((0..8).rev()).fold(0, |head, (byte, at)| head | u64::from(*byte) << (8 * at));
        (value.first_chunk().map_or_else(padded, |head| u64::from_be_bytes(*head)), value)
    };
    let [mut least, mut greatest] = [with_head(values.next()?); 2];
    for value in values.map(with_head) {
        if value.0 <= least.0 || value.0 >= greatest.0 {
            (least, greatest) = (least.min(value), greatest.max(value));
        }
    }
    Some([least.1, greatest.1])
}

/// Big-endian two's complement, of equal lengths.
fn compare_signed(a: &[u8], b: &[u8]) -> Ordering {
    let sign_byte = |value: &[u8]| value.first().map(|byte| *byte as i8);
    sign_byte(a).cmp(&sign_byte(b)).then_with(|| a.cmp(b))
}

fn prefix(long: &[u8], is_text: bool) -> &[u8] {
    let prefix = &long[..MAX_BOUND_BYTES];
    if is_text { prefix.utf8_chunks().next().map_or(&[], |chunk| chunk.valid().as_bytes()) } else { prefix }
}

/// Something short that is greater than everything with this prefix, if there is such a thing.
fn above_prefix(prefix: &[u8], is_text: bool) -> Option<Vec<u8>> {
    if is_text {
        let text = std::str::from_utf8(prefix).ok()?;
        let raised = |(index, last): (usize, char)| Some(format!("{}{}", &text[..index], (last..=char::MAX).nth(1)?));
        return text.char_indices().rev().find_map(raised).map(String::into_bytes);
    }
    let last = prefix.iter().rposition(|byte| *byte < u8::MAX)?;
    Some([&prefix[..last], &[prefix[last] + 1]].concat())
}
