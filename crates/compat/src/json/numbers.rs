//! Exact arithmetic on JSON's numbers, and the range that a case leaves them.

use std::cmp::Ordering;

use serde_json::Number;

use super::case::Case;
use super::graph::{Bound, Graph};
use super::kinds::Kinds;

pub(super) fn float(number: &Number) -> f64 {
    number.as_f64().unwrap_or_default()
}

/// None for a fraction, and for what is too large to count from.
pub(super) fn whole(number: &Number) -> Option<i128> {
    let near = float(number);
    number.as_i128().or_else(|| (near.fract() == 0.0 && near.abs() < 1e30).then_some(near as i128))
}

fn order(one: &Number, other: &Number) -> Ordering {
    whole(one).zip(whole(other)).map_or_else(|| float(one).total_cmp(&float(other)), |(one, other)| one.cmp(&other))
}

/// By their decimal digits, so that 0.3 is a multiple of 0.1.
pub(super) fn is_multiple(number: &Number, step: &Number) -> bool {
    let ((digits, exponent), (step, step_exponent)) = (decimal(number), decimal(step));
    // A step of 64 bits has no more factors of two or five than this.
    let shift = 0..(exponent - step_exponent).min(64);
    digits == 0 || (step > 0 && exponent >= step_exponent && shift.fold(digits % step, |rest, _| rest * 10 % step) == 0)
}

/// Its digits without a sign or zeros at the end, and the power of ten.
fn decimal(number: &Number) -> (u128, i32) {
    let text = number.as_i128().map_or_else(|| format!("{:e}", float(number)), |whole| whole.to_string());
    let (digits, exponent) =
        text.trim_start_matches('-').split_once('e').unwrap_or((text.trim_start_matches('-'), "0"));
    let (before, after) = digits.split_once('.').unwrap_or((digits, ""));
    let digits = format!("{before}{after}");
    let kept = digits.trim_end_matches('0');
    let exponent = exponent.parse().unwrap_or(0) + (digits.len() - kept.len()) as i32 - after.len() as i32;
    (kept.parse().unwrap_or(0), exponent)
}

impl Bound<'_> {
    pub fn is_upper(self) -> bool {
        self.keyword.ends_with("aximum")
    }

    fn is_exclusive(self) -> bool {
        self.keyword.starts_with("exclusive")
    }

    /// Less for a number on the allowed side.
    fn side_of(self, number: &Number) -> Ordering {
        if self.is_upper() { order(number, self.limit) } else { order(self.limit, number) }
    }

    pub fn allows(self, number: &Number) -> bool {
        self.side_of(number).then(if self.is_exclusive() { Ordering::Greater } else { Ordering::Less }).is_lt()
    }

    /// Whether it allows all that another bound on the same side does.
    pub fn allows_all(self, other: Bound, kinds: Kinds) -> bool {
        match self.last_integer().zip(other.last_integer()).filter(|_| !kinds.has(Kinds::FRACTION)) {
            Some((own, other)) => own == other || (own > other) == self.is_upper(),
            None => self.allows(other.limit) || (other.is_exclusive() && self.side_of(other.limit).is_eq()),
        }
    }

    fn last_integer(self) -> Option<i128> {
        let (near, inwards) = (float(self.limit), if self.is_upper() { -1 } else { 1 });
        match whole(self.limit) {
            Some(whole) => Some(whole + if self.is_exclusive() { inwards } else { 0 }),
            None => (near.abs() < 1e30).then(|| if self.is_upper() { near.floor() } else { near.ceil() } as i128),
        }
    }
}

pub(super) struct Range<'a> {
    pub lower: Option<Bound<'a>>,
    pub upper: Option<Bound<'a>>,
    pub steps: Vec<&'a Number>,
}

impl<'a> Range<'a> {
    pub fn of(graph: &Graph<'a>, case: &Case) -> Self {
        let tightest = |is_upper| {
            let bounds = graph.parts(case).flat_map(|node| &node.bounds).filter(|bound| bound.is_upper() == is_upper);
            bounds.copied().reduce(|one, other| if one.allows_all(other, Kinds::NUMBER) { other } else { one })
        };
        let steps = graph.parts(case).filter_map(|node| node.multiple_of).collect();
        Self { lower: tightest(false), upper: tightest(true), steps }
    }

    pub fn integers(&self) -> Option<std::ops::RangeInclusive<i128>> {
        Some(self.lower?.last_integer()?..=self.upper?.last_integer()?)
    }

    /// The kinds of number that it rules out.
    pub fn impossible(&self) -> Kinds {
        if let Some((lower, upper)) = self.lower.zip(self.upper)
            && order(lower.limit, upper.limit).is_ge()
            && !(lower.allows(upper.limit) && upper.allows(lower.limit))
        {
            return Kinds::NUMBER;
        }
        let no_integer = self.integers().is_some_and(|integers| integers.is_empty()).then_some(Kinds::INTEGER);
        let no_fraction = self.steps.iter().any(|step| whole(step).is_some()).then_some(Kinds::FRACTION);
        no_integer.into_iter().chain(no_fraction).collect()
    }
}
