//! Which parts of which logs a table covers. This is the fence: a commit lands only if its ranges fit here.

mod position;

use std::collections::BTreeMap;
use std::fmt;

pub use position::{Cut, LogIds, Position};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct PartitionKey {
    /// Tells apart clusters that feed one table. Never a URL, since those change.
    pub source: String,
    /// The full name, without the partition.
    pub topic: String,
    /// -1 for a topic without partitions.
    pub partition: i32,
}

impl fmt::Display for PartitionKey {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.partition {
            -1 => write!(out, "{}", self.topic),
            partition => write!(out, "partition {partition} of {}", self.topic),
        }
    }
}

/// Nested by source and topic, so that a thousand partitions store those names once.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ByPartition<T>(BTreeMap<String, BTreeMap<String, BTreeMap<i32, T>>>);

impl<T> Default for ByPartition<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T> ByPartition<T> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has_topic(&self, source: &str, topic: &str) -> bool {
        self.0.get(source).is_some_and(|topics| topics.contains_key(topic))
    }

    pub fn get(&self, key: &PartitionKey) -> Option<&T> {
        self.0.get(&key.source)?.get(&key.topic)?.get(&key.partition)
    }

    pub fn get_mut(&mut self, key: &PartitionKey) -> Option<&mut T> {
        self.0.get_mut(&key.source)?.get_mut(&key.topic)?.get_mut(&key.partition)
    }

    pub fn insert(&mut self, key: &PartitionKey, value: T) {
        self.0
            .entry(key.source.clone())
            .or_default()
            .entry(key.topic.clone())
            .or_default()
            .insert(key.partition, value);
    }

    fn forget(&mut self, key: &PartitionKey) {
        if let Some(topics) = self.0.get_mut(&key.source) {
            topics.get_mut(&key.topic).and_then(|partitions| partitions.remove(&key.partition));
            topics.retain(|_, partitions| !partitions.is_empty());
        }
        self.0.retain(|_, topics| !topics.is_empty());
    }

    pub fn iter(&self) -> impl Iterator<Item = (PartitionKey, &T)> {
        self.0.iter().flat_map(|(source, topics)| {
            topics.iter().flat_map(move |(topic, partitions)| {
                let key = move |partition| PartitionKey { source: source.clone(), topic: topic.clone(), partition };
                partitions.iter().map(move |(partition, value)| (key(*partition), value))
            })
        })
    }
}

/// From a position up to, but not including, a cut. An empty one records where a job began.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Range {
    pub from: Position,
    pub to: Cut,
    /// Whether only splits have read it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_split: bool,
}

/// The range that one commit adds to one partition.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Advance {
    pub from: Origin,
    pub to: Cut,
    /// Stretches of the range that the broker no longer had, and that the user chose to go without.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub gaps: Vec<(Position, Position)>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub in_split: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    /// The job's declared start, for a partition of which the table has nothing.
    Start(Position),
    /// The end of a covered range. It is kept whole, so that the commit can be undone.
    After(Cut),
    /// The declared start of a split, which may lie wherever nothing is covered.
    Split(Position),
}

impl Origin {
    pub fn cut(&self) -> Cut {
        match self {
            Origin::Start(position) | Origin::Split(position) => Cut::at(*position),
            Origin::After(cut) => cut.clone(),
        }
    }
}

impl Advance {
    /// Adds the advance that comes directly after this one.
    pub fn extend(&mut self, next: Advance) {
        debug_assert_eq!(next.from.cut(), self.to);
        self.to = next.to;
        self.gaps.extend(next.gaps);
    }
}

/// For each partition, its ranges in order, none touching the next.
pub type Coverage = ByPartition<Vec<Range>>;

impl Coverage {
    /// Where reading goes on: the end of the last range.
    pub fn end(&self, key: &PartitionKey) -> Option<&Cut> {
        self.get(key)?.last().map(|range| &range.to)
    }

    /// On a refusal this coverage may be partly changed, and is to be thrown away.
    pub fn add(&mut self, advances: &ByPartition<Advance>) -> Result<(), String> {
        for (key, advance) in advances.iter() {
            let fits = match (&advance.from, self.get_mut(&key)) {
                (from, _) if advance.to.at < from.cut().at => false,
                (Origin::Start(from) | Origin::Split(from), None) => {
                    self.insert(&key, vec![Range { from: *from, to: advance.to.clone(), is_split: advance.in_split }]);
                    true
                }
                (Origin::After(from), Some(ranges)) => extend(ranges, from, advance),
                (Origin::Split(from), Some(ranges)) => insert(ranges, *from, advance),
                _ => false,
            };
            if !fits {
                return Err(format!("the table no longer ends at {} in {key}", advance.from.cut().at));
            }
        }
        Ok(())
    }

    /// Takes back a commit's advances. A job's declared start stays, as an empty range.
    pub fn remove(&mut self, advances: &ByPartition<Advance>) -> Option<()> {
        for (key, advance) in advances.iter() {
            let (ranges, from) = (self.get_mut(&key)?, advance.from.cut());
            let index = ranges.iter().position(|range| range.from <= from.at && advance.to.at <= range.to.at)?;
            let end = std::mem::replace(&mut ranges[index].to, from);
            if advance.to.at < end.at {
                ranges.insert(index + 1, Range { from: advance.to.at, to: end, is_split: ranges[index].is_split });
            }
            if matches!(advance.from, Origin::Split(from) if ranges[index].from == from) {
                ranges.remove(index);
                if ranges.is_empty() {
                    self.forget(&key);
                }
            }
        }
        Some(())
    }
}

fn insert(ranges: &mut Vec<Range>, from: Position, advance: &Advance) -> bool {
    let index = ranges.partition_point(|range| range.from <= from);
    let start = match ranges[..index].last() {
        Some(before) if before.to.at > from => return false,
        Some(before) if before.to.at == from => before.to.clone(),
        _ => {
            ranges.insert(index, Range { from, to: Cut::at(from), is_split: true });
            Cut::at(from)
        }
    };
    extend(ranges, &start, advance)
}

fn extend(ranges: &mut Vec<Range>, from: &Cut, advance: &Advance) -> bool {
    let Some(index) = ranges.iter().position(|range| range.to == *from) else { return false };
    let (to, is_split) = match ranges.get(index + 1) {
        Some(next) if next.from < advance.to.at => return false,
        Some(next) if next.from == advance.to.at => {
            let next = ranges.remove(index + 1);
            (next.to, next.is_split)
        }
        _ => (advance.to.clone(), true),
    };
    ranges[index].to = to;
    ranges[index].is_split &= is_split && advance.in_split;
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key() -> PartitionKey {
        PartitionKey { source: "default".into(), topic: "t".into(), partition: 0 }
    }

    fn cut(text: &str) -> Cut {
        Cut::at(text.parse().unwrap())
    }

    fn advance(from: Origin, to: &str) -> ByPartition<Advance> {
        let mut advances = ByPartition::default();
        advances.insert(&key(), Advance { from, to: cut(to), gaps: Vec::new(), in_split: false });
        advances
    }

    fn covering(ranges: &[(&str, &str)]) -> Coverage {
        let mut coverage = Coverage::default();
        coverage.insert(
            &key(),
            ranges.iter().map(|(from, to)| Range { from: cut(from).at, to: cut(to), is_split: false }).collect(),
        );
        coverage
    }

    #[test]
    fn positions_sort_as_the_log_does_and_survive_their_text() {
        let texts = ["0", "9:2", "9:2:1", "9:10", "10:0", "1/0", "1/3:0"];
        let positions = texts.map(|text| text.parse::<Position>().unwrap());
        assert!(positions.is_sorted());
        assert_eq!(positions.map(String::from), texts);

        let padded = |position: &Position| {
            let mut text = String::new();
            position.write_padded(&mut text);
            assert_eq!(text.parse(), Ok(*position));
            text
        };
        assert!(positions.iter().filter(|position| position.segment.is_some()).map(padded).is_sorted());
    }

    #[test]
    fn only_a_range_that_begins_at_a_covered_end_fits() {
        let fits = |from: Origin, to| covering(&[("0", "5:10")]).add(&advance(from, to)).is_ok();
        assert!(fits(Origin::After(cut("5:10")), "6:1"));
        assert!(!fits(Origin::After(cut("5:9")), "6:1"), "an overlap");
        assert!(!fits(Origin::After(cut("5:11")), "6:1"), "a gap");
        assert!(!fits(Origin::After(cut("5:10")), "5:9"), "backwards");
        assert!(!fits(Origin::After(Cut { fingerprint: Some(1), ..cut("5:10") }), "6:1"), "another log");
        assert!(!fits(Origin::Start(cut("7:0").at), "7:0"), "a second start");
    }

    #[test]
    fn filling_a_hole_joins_two_ranges_and_can_be_undone() {
        let holed = covering(&[("0", "5:10"), ("7:0", "8:0")]);
        assert!(holed.clone().add(&advance(Origin::After(cut("5:10")), "7:1")).is_err());

        let (mut coverage, filling) = (holed.clone(), advance(Origin::After(cut("5:10")), "7:0"));
        coverage.add(&filling).unwrap();
        assert_eq!(coverage, covering(&[("0", "8:0")]));
        coverage.remove(&filling).unwrap();
        assert_eq!(coverage, holed);
    }

    #[test]
    fn a_split_fits_wherever_it_overlaps_nothing() {
        let with = |from, to| {
            let mut coverage = covering(&[("5:0", "5:10"), ("7:0", "7:0")]);
            coverage.add(&advance(Origin::Split(cut(from).at), to)).map(|()| coverage).ok()
        };
        assert_eq!(with("1:0", "2:0"), Some(covering(&[("1:0", "2:0"), ("5:0", "5:10"), ("7:0", "7:0")])));
        assert_eq!(with("1:0", "5:0"), Some(covering(&[("1:0", "5:10"), ("7:0", "7:0")])));
        assert_eq!(with("5:10", "7:0"), Some(covering(&[("5:0", "7:0")])));
        assert_eq!(with("7:0", "8:0"), Some(covering(&[("5:0", "5:10"), ("7:0", "8:0")])));
        for (from, to) in [("1:0", "5:0:1"), ("5:0", "5:1"), ("5:9", "6:0"), ("6:0", "8:0")] {
            assert_eq!(with(from, to), None, "{from} to {to}");
        }
    }

    #[test]
    fn undoing_the_first_commit_keeps_the_declared_start() {
        let mut coverage = covering(&[("4:0", "5:10")]);
        coverage.remove(&advance(Origin::Start(cut("4:0").at), "5:10")).unwrap();
        assert_eq!(coverage, covering(&[("4:0", "4:0")]));

        for before in [Coverage::default(), covering(&[("4:0", "5:10")])] {
            let (mut coverage, split) = (before.clone(), advance(Origin::Split(cut("7:0").at), "8:0"));
            coverage.add(&split).unwrap();
            coverage.remove(&split).unwrap();
            assert_eq!(coverage, before, "a split leaves no trace");
        }
    }
}
