//! Regular expressions, matched by the validator's own engine at a cost that is known beforehand.

use jsonschema::{PatternOptions, Validator};
use regex_syntax::hir::{Class, Hir, HirKind};
use serde_json::{Value, json};

const MAX_BYTES: usize = 4096;
const MAX_WEIGHT: usize = 50_000;
const MAX_BACKTRACKS: usize = 2000;
const MAX_SAMPLE_LETTERS: usize = 2000;
/// The letters that a sample takes from a class, in the order of preference.
const LETTERS: &str = "aA0zZ9-_ .!é";

/// It never fetches a reference, and gives up early on a pattern that backtracks.
pub(super) fn validator(schema: &Value) -> Option<Validator> {
    let patterns = PatternOptions::fancy_regex().backtrack_limit(MAX_BACKTRACKS);
    jsonschema::draft202012::options().offline().with_pattern_options(patterns).build(schema).ok()
}

pub(super) struct Pattern {
    /// Near enough to the pattern to weigh it and to suggest strings.
    syntax: Hir,
    backtracks: bool,
    /// The steps that it takes to compile.
    pub weight: usize,
}

impl Pattern {
    /// None for one that is malformed or too large.
    pub fn read(source: &str) -> Option<Self> {
        if source.len() > MAX_BYTES {
            return None;
        }
        let (mut plain, mut backtracks, mut rest) = (String::new(), false, source);
        while let Some(letter) = rest.chars().next() {
            let lookaround = ["(?=", "(?!", "(?<=", "(?<!"].into_iter().find(|opening| rest.starts_with(opening));
            let escaped = rest.strip_prefix('\\').and_then(|after| after.chars().next());
            let length = lookaround.map_or(letter.len_utf8() + escaped.map_or(0, char::len_utf8), str::len);
            let is_backreference = matches!(escaped, Some('1'..='9' | 'k'));
            backtracks |= lookaround.is_some() || is_backreference;
            plain.push_str(match escaped {
                // An empty branch comes first, so that a sample takes nothing from it.
                _ if lookaround.is_some() => "(?:()|",
                _ if is_backreference => "",
                Some('d') => "[0-9]",
                Some('D') => "[^0-9]",
                Some('w') => "[0-9A-Za-z_]",
                Some('W') => "[^0-9A-Za-z_]",
                _ => &rest[..length],
            });
            rest = &rest[length..];
        }
        let syntax = regex_syntax::parse(&plain).ok()?;
        let weight = weigh(&syntax).saturating_mul(4).saturating_add(1000 + 20 * source.len());
        (weight <= 4 * MAX_WEIGHT).then_some(Self { syntax, backtracks, weight })
    }

    pub fn compile(source: &str) -> Option<Validator> {
        validator(&json!({"pattern": source}))
    }

    pub fn steps_to_match(&self, text: &str) -> usize {
        2 + text.len() * (1 + self.weight / 1000) / 8 + if self.backtracks { MAX_BACKTRACKS / 2 } else { 0 }
    }

    pub fn steps_to_sample(&self, length: usize) -> usize {
        4 + length + self.weight / 100
    }

    /// A string that is likely to match, of `length` letters if it can be. Each `style` makes other choices.
    pub fn sample(&self, style: usize, length: usize) -> String {
        let write = |spare| {
            let mut sample = Sample { text: String::new(), letters: 0, style, spare };
            sample.write(&self.syntax);
            sample
        };
        write(length.saturating_sub(write(0).letters)).text
    }
}

/// About the number of states in its automaton.
fn weigh(syntax: &Hir) -> usize {
    let inner = syntax.kind().subs().iter().map(weigh).fold(1, usize::saturating_add);
    match syntax.kind() {
        HirKind::Literal(literal) => literal.0.len(),
        HirKind::Class(Class::Unicode(class)) if !class.is_ascii() => 8 + 2 * class.ranges().len(),
        HirKind::Repetition(repeat) => inner.saturating_mul(repeat.max.unwrap_or(repeat.min).max(1) as usize),
        _ => inner,
    }
}

struct Sample {
    text: String,
    letters: usize,
    style: usize,
    /// How many letters repetitions may still add.
    spare: usize,
}

impl Sample {
    fn write(&mut self, syntax: &Hir) {
        match syntax.kind() {
            _ if self.letters > MAX_SAMPLE_LETTERS => {}
            HirKind::Literal(literal) => String::from_utf8_lossy(&literal.0).chars().for_each(|it| self.push(it)),
            HirKind::Class(Class::Unicode(class)) => {
                let ranges = class.ranges();
                let holds = |letter: &char| {
                    ranges.get(ranges.partition_point(|it| it.end() < *letter)).is_some_and(|it| it.start() <= *letter)
                };
                let ends = ranges.iter().take(4).flat_map(|range| [range.start(), range.end()]);
                let mut choice: Vec<_> = LETTERS.chars().filter(holds).collect();
                choice.extend(ends.filter(|end| ranges.len() == 1 || end.is_ascii_graphic()));
                let letter = choice.get(self.style % choice.len().max(1)).copied();
                letter.or(ranges.first().map(|range| range.start())).into_iter().for_each(|letter| self.push(letter));
            }
            HirKind::Alternation(branches) => self.write(&branches[self.style % branches.len()]),
            HirKind::Repetition(repeat) => {
                (0..repeat.min).for_each(|_| self.write(&repeat.sub));
                for _ in repeat.min..repeat.max.unwrap_or(u32::MAX) {
                    let (before, spare) = (self.letters, std::mem::take(&mut self.spare));
                    if spare == 0 {
                        break;
                    }
                    self.write(&repeat.sub);
                    self.spare = spare.saturating_sub((self.letters - before).max(1));
                }
            }
            other => other.subs().iter().for_each(|inner| self.write(inner)),
        }
    }

    fn push(&mut self, letter: char) {
        self.text.push(letter);
        self.letters += 1;
    }
}
