//! Whether a log still goes on from where a table ends. No I/O.
//!
//! Offsets that have no message prove nothing: compaction, aborted transactions and markers all leave such holes.

use frazil_table::{Cut, LogIds, PartitionKey, Position};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Log {
    pub ids: LogIds,
    /// The first offset that is kept.
    pub start: i64,
    pub end: i64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Standing {
    Present(Log),
    /// The topic has no such partition.
    Absent(LogIds),
    /// There is no such topic.
    Deleted,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Loss {
    Deleted,
    /// Another log has its name, and begins at `start`.
    Replaced {
        by_cluster: bool,
        start: i64,
    },
    Truncated {
        end: i64,
    },
    /// It was cut short and has grown again, so that the table's last message is another one there.
    Rewritten,
    /// What was wanted is deleted up to this offset.
    Expired {
        until: i64,
    },
}

/// Whether this is still the log in which the table's last range ends at `cut`.
pub(super) fn check_log(cut: &Cut, standing: Standing) -> Option<Loss> {
    let (ids, start) = match standing {
        Standing::Deleted => return Some(Loss::Deleted),
        Standing::Absent(ids) => (ids, 0),
        Standing::Present(log) => (log.ids, log.start),
    };
    let differs = |id: fn(LogIds) -> Option<u32>| Some(id(cut.ids?)? != id(ids)?);
    let by_cluster = differs(|ids| ids.cluster) == Some(true);
    // A topic that has kept its id was moved with its offsets.
    if differs(|ids| ids.topic).unwrap_or(by_cluster) {
        return Some(Loss::Replaced { by_cluster, start });
    }
    match standing {
        Standing::Present(Log { end, .. }) if end < cut.at.offset => Some(Loss::Truncated { end }),
        // With the same id, the broker that was asked has only not yet heard of the partition.
        Standing::Absent(ids) if ids.topic.is_none() && cut.at.offset > 0 => Some(Loss::Replaced { by_cluster, start }),
        _ => None,
    }
}

/// Whether the log still has the beginning of what is wanted.
pub(super) fn check_start(from: i64, limit: Option<i64>, log: Log) -> Option<Loss> {
    let until = limit.map_or(log.start, |limit| limit.min(log.start));
    (from < until).then_some(Loss::Expired { until })
}

impl Loss {
    /// Where reading goes on if the loss is accepted. Nothing that the table has is read a second time.
    pub fn resumes_at(self, from: Position) -> Option<Position> {
        let in_next_log = |offset| Position { log: from.log + 1, offset, ..from };
        match self {
            Self::Deleted => None,
            Self::Replaced { start: offset, .. } | Self::Truncated { end: offset } => Some(in_next_log(offset)),
            Self::Rewritten => Some(in_next_log(from.offset)),
            Self::Expired { until } => Some(Position { offset: until, ..from }),
        }
    }

    pub fn describe(self, key: &PartitionKey, from: Position) -> String {
        let (topic, from) = (&key.topic, from.offset);
        let unread = format!("any messages that {key} had from offset {from} on are possibly lost");
        match self {
            Self::Deleted => format!("the topic {topic} was deleted, and {unread}"),
            Self::Replaced { by_cluster: true, .. } => {
                format!(
                    "this is another cluster than the table has read, and {unread}; to read both, give each a source.id"
                )
            }
            Self::Replaced { .. } => format!("the topic {topic} was deleted and made again, and {unread}"),
            Self::Truncated { end } => format!(
                "the log of {key} was truncated: the table has it up to offset {from}, and it now ends at {end}, so \
                 messages that were written since, before offset {end}, are possibly lost"
            ),
            Self::Rewritten => format!(
                "the log of {key} was truncated and has grown again: its last message before offset {from} is not the \
                 table's, so messages that were written since, before offset {from}, are possibly lost"
            ),
            Self::Expired { until } => {
                format!(
                    "offsets {from} to {} of {key} were deleted before they were read, and any messages there are lost",
                    until - 1
                )
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const IDS: LogIds = LogIds { cluster: Some(1), topic: Some(2) };

    fn check(ids: LogIds, end: i64) -> Option<Loss> {
        check_log(
            &Cut { ids: Some(IDS), ..Cut::at("100".parse().unwrap()) },
            Standing::Present(Log { ids, start: 7, end }),
        )
    }

    #[test]
    fn another_topic_of_the_name_is_told_whatever_its_length() {
        for end in [7, 100, 500] {
            assert_eq!(
                check(LogIds { topic: Some(3), ..IDS }, end),
                Some(Loss::Replaced { by_cluster: false, start: 7 })
            );
            for topic in [Some(3), None] {
                assert_eq!(
                    check(LogIds { cluster: Some(4), topic }, end),
                    Some(Loss::Replaced { by_cluster: true, start: 7 })
                );
            }
        }
    }

    #[test]
    fn an_id_that_is_unknown_or_a_topic_that_has_moved_raises_no_alarm() {
        for ids in [IDS, LogIds { cluster: None, topic: None }, LogIds { cluster: Some(4), ..IDS }] {
            assert_eq!((check(ids, 100), check(ids, 99)), (None, Some(Loss::Truncated { end: 99 })));
        }
    }

    #[test]
    fn only_what_is_wanted_can_have_expired() {
        let log = Log { ids: IDS, start: 50, end: 90 };
        assert_eq!(check_start(50, None, log), None);
        assert_eq!(check_start(49, None, log), Some(Loss::Expired { until: 50 }));
        assert_eq!(check_start(10, Some(20), log), Some(Loss::Expired { until: 20 }));
        assert_eq!(check_start(20, Some(20), log), None);
    }
}
