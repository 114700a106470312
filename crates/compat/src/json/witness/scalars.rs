//! Guesses at strings and numbers.

use serde_json::{Number, Value};

use super::{Search, Wish};
use crate::json::case::Case;
use crate::json::gap::Aim;
use crate::json::kinds::Kinds;
use crate::json::numbers::{Range, float, whole};

const MAX_LETTERS: u64 = 4200;
const STYLES: usize = 8;

/// A value of a format, in two halves between which letters can be put to lengthen it.
fn formatted(format: &str) -> Option<(&'static str, &'static str)> {
    Some(match format {
        "date-time" => ("2024-01-31T12:00:00Z", ""),
        "date" => ("2024-01-31", ""),
        "time" => ("12:00:00Z", ""),
        "duration" => ("P1D", ""),
        "email" | "idn-email" => ("a", "@example.com"),
        "hostname" | "idn-hostname" => ("a", ".example.com"),
        "ipv4" => ("192.0.2.1", ""),
        "ipv6" => ("2001:db8::1", ""),
        "uri" | "iri" | "uri-reference" | "iri-reference" => ("https://example.com/", ""),
        "uuid" => ("123e4567-e89b-42d3-a456-426614174000", ""),
        "json-pointer" => ("/a", ""),
        _ => return None,
    })
}

impl<'a> Search<'_, 'a> {
    pub(super) fn strings(&self, case: &Case, wish: Wish<'_, 'a>) -> Vec<Value> {
        let (judge, size) = (self.judge, self.judge.size(case, Kinds::STRING));
        let usual = size.min.max(1).min(size.max);
        let lengths = match wish {
            Wish::Aimed(Aim::Size(length)) => vec![*length, length.saturating_add(1)],
            Wish::Varied => vec![usual, size.min, usual.saturating_add(1), size.max.min(usual.saturating_add(11))],
            _ => vec![usual],
        };
        let mut texts = Vec::new();
        for length in lengths.into_iter().filter(|length| *length <= MAX_LETTERS).map(|length| length as usize) {
            if let Some((start, end)) = judge.parts(case).find_map(|node| formatted(node.format?)) {
                texts.push(format!("{start}{}{end}", "a".repeat(length.saturating_sub(start.len() + end.len()))));
            }
            for pattern in judge.parts(case).filter_map(|node| node.pattern).take(2) {
                texts.extend(self.matching(pattern, length));
            }
            texts.extend(["a", "b", "A", "0", "-", " ", "é"].map(|letter| letter.repeat(length)));
        }
        texts.into_iter().map(Value::from).collect()
    }

    /// Strings that are likely to match. Some have more at either end, which does for a pattern without anchors.
    pub(super) fn matching(&self, pattern: &'a str, length: usize) -> Vec<String> {
        let Some(compiled) = self.judge.pattern(pattern) else { return Vec::new() };
        let styles = (0..STYLES).take_while(|_| self.judge.spend(compiled.0.steps_to_sample(length)));
        let mut texts: Vec<_> = styles.map(|style| compiled.0.sample(style, length)).collect();
        texts.dedup();
        if let Some(text) = texts.first().cloned() {
            let missing = length.saturating_sub(text.chars().count()).max(1);
            texts.extend(
                ["a", "-"].map(|it| it.repeat(missing)).iter().flat_map(|it| [text.clone() + it, it.clone() + &text]),
            );
        }
        texts
    }

    pub(super) fn numbers(&self, case: &Case, wish: Wish<'_, 'a>) -> Vec<Value> {
        let (range, one) = (Range::of(self.judge, case), Number::from(1));
        let aim = if let Wish::Aimed(Aim::Near(number)) = wish { Some(number) } else { None };
        let ends = [range.lower, range.upper].into_iter().flatten().map(|bound| bound.limit);
        let points: Vec<_> = aim.into_iter().chain([&one]).chain(ends).collect();
        let step = range.steps.iter().take(2).map(|step| float(step)).reduce(|one, other| one * other);
        let mut numbers = Vec::new();
        for point in &points {
            let near = float(point);
            let exact = whole(point).into_iter().flat_map(|whole| [0, 1, -1, 2, -2].map(|by| whole + by));
            numbers.extend(exact.filter_map(Number::from_i128));
            let multiples = step
                .into_iter()
                .flat_map(|step| [0.0, 1.0, -1.0, 2.0, -2.0, 10.0].map(|by| ((near / step).round() + by) * step));
            let between = points.iter().map(|other| (near + float(other)) / 2.0);
            let around = [near, near.floor(), near.ceil(), near + 0.5, near - 0.5, near + 0.25, near * 2.0, near / 3.0];
            numbers.extend(multiples.chain(around).chain(between).filter_map(tidy));
        }
        self.judge.spend(2 * numbers.len());
        numbers.into_iter().map(Value::from).collect()
    }
}

/// Without the noise that arithmetic leaves in the last digits.
fn tidy(number: f64) -> Option<Number> {
    let number: f64 = format!("{number:.14e}").parse().ok()?;
    if number.fract() == 0.0 && number.abs() < 1e15 { Some((number as i64).into()) } else { Number::from_f64(number) }
}
