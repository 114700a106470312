//! What is left to read of a partition: the ranges that a job wants, less those that the table covers. No I/O.

use frazil_table::{Origin, Position, Range};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Until {
    Never,
    /// The end that the partition has when it is first asked.
    Present,
    Before(Position),
    /// The first entry with this publish time or a later one. There is none yet.
    Time(u64),
}

/// A split, with its bounds found in the log.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Wanted {
    pub from: Position,
    pub until: Until,
}

/// What one reader reads, without a break.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Stretch {
    /// None is whatever entry is the oldest.
    pub origin: Option<Origin>,
    pub until: Until,
}

impl Stretch {
    pub fn start(&self) -> Position {
        self.origin.as_ref().map_or(Position::BEGINNING, |origin| origin.cut().at)
    }
}

/// For a job without splits. It goes on from its own range, so that it does not leap over what lies before a split
/// that was read ahead of it. In a table that has only splits, it goes on from the last.
pub(super) fn onward(covered: &[Range], until: Until) -> Vec<Stretch> {
    match covered.iter().position(|range| !range.is_split).map(|own| &covered[own..]) {
        Some([own, _, ..]) => uncovered(&[Wanted { from: own.to.at, until }], covered),
        _ => vec![Stretch { origin: covered.last().map(|range| Origin::After(range.to.clone())), until }],
    }
}

/// Stretches of splits that overlap overlap too, so they are read one by one, and worked out anew after each.
pub(super) fn uncovered(splits: &[Wanted], covered: &[Range]) -> Vec<Stretch> {
    let log = covered.last().map_or(0, |range| range.to.at.log);
    let mut stretches = Vec::new();
    for split in splits {
        let limit = match split.until {
            Until::Before(limit) => Some(Position { log, ..limit }),
            _ => None,
        };
        let is_wanted = |place: Position| limit.is_none_or(|limit| place < limit);
        let mut origin = Origin::Split(Position { log, ..split.from });
        for range in covered.iter().take_while(|range| is_wanted(range.from)) {
            let at = origin.cut().at;
            if at < range.from {
                stretches.push(Stretch { origin: Some(origin.clone()), until: Until::Before(range.from) });
            }
            if at <= range.to.at {
                origin = Origin::After(range.to.clone());
            }
        }
        if is_wanted(origin.cut().at) {
            stretches.push(Stretch { origin: Some(origin), until: split.until });
        }
    }
    stretches.sort_by_key(Stretch::start);
    stretches
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use frazil_table::{Advance, ByPartition, Coverage, Cut, PartitionKey};

    use super::*;

    fn at(offset: i64) -> Position {
        Position { segment: Some(1), offset, ..Position::BEGINNING }
    }

    #[test]
    fn reading_one_stretch_after_another_covers_each_wanted_place_once() {
        let (mut random, key) =
            (fastrand::Rng::with_seed(1), PartitionKey { source: "s".into(), topic: "t".into(), partition: 0 });
        for _ in 0..2000 {
            let (mut coverage, mut read, mut wanted) = (Coverage::default(), Vec::new(), BTreeSet::new());
            for _job in 0..4 {
                let mut splits = Vec::new();
                for _ in 0..random.usize(1..4) {
                    let (from, length) = (random.i64(0..30), random.i64(0..12));
                    splits.push(Wanted { from: at(from), until: Until::Before(at(from + length)) });
                    wanted.extend(from..from + length);
                }
                while let Some(next) = uncovered(&splits, coverage.get(&key).map_or(&[], Vec::as_slice)).first() {
                    let (from, Until::Before(limit)) = (next.start().offset, next.until) else { panic!("{next:?}") };
                    let (to, mut advances) = (random.i64(from + 1..=limit.offset), ByPartition::default());
                    advances.insert(
                        &key,
                        Advance {
                            from: next.origin.clone().unwrap(),
                            to: Cut::at(at(to)),
                            gaps: Vec::new(),
                            in_split: true,
                        },
                    );
                    coverage.add(&advances).unwrap();
                    read.extend(from..to);
                }
            }
            read.sort_unstable();
            assert_eq!(read, Vec::from_iter(wanted));
        }
    }
}
