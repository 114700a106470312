//! Pulsar's entries and ids in the pipeline's terms.

use std::cell::RefCell;
use std::ops::Range;

use frazil_pulsar::raw::{ChunkState, Damage, Entry, EntryId, Unpacker};
use frazil_table::dead_letters::{Cause, Envelope};
use frazil_table::{Cut, Position};

use crate::Error;
use crate::source::{Content, Message, Messages, SchemaKey, VisitGroup, in_groups};

/// The place just before an entry.
pub(super) fn position_of(log: u32, id: EntryId) -> Position {
    Position { log, segment: Some(id.ledger), offset: id.entry, index: 0 }
}

pub(super) fn entry_at(position: Position) -> Option<EntryId> {
    position.segment.map(|ledger| EntryId { ledger, entry: position.offset })
}

/// The place after an entry. Without one, the log's beginning.
pub(super) fn position_after(log: u32, last: Option<EntryId>) -> Position {
    last.map_or(Position { log, ..Position::BEGINNING }, |last| position_of(log, last.next()))
}

/// The last entry that a cut covers, whole or in part. None at the beginning of a log.
pub(super) fn last_entry(cut: &Cut) -> Option<EntryId> {
    entry_at(cut.at).map(|entry| if cut.at.index > 0 { entry } else { entry.previous() })
}

pub(super) fn chunk_state(cut: &Cut) -> ChunkState {
    ChunkState { unfinished: cut.unfinished.iter().copied().filter_map(entry_at).collect(), begun: cut.chunked.clone() }
}

pub(super) fn cut_after(log: u32, entry: &Entry) -> Cut {
    Cut { fingerprint: Some(entry.fingerprint()), count: entry.index, ..Cut::at(position_of(log, entry.id.next())) }
}

pub(super) fn with_chunks(cut: Cut, chunks: ChunkState) -> Cut {
    let unfinished = chunks.unfinished.into_iter().map(|id| position_of(cut.at.log, id)).collect();
    Cut { unfinished, chunked: chunks.begun, ..cut }
}

thread_local! {
    static UNPACKER: RefCell<Unpacker> = RefCell::default();
}

pub(super) struct Entries {
    pub entries: Vec<Entry>,
    pub log: u32,
    pub max_message_bytes: usize,
    /// Given where a range begins or ends inside a batch.
    pub only: Option<Range<Position>>,
}

impl Messages for Entries {
    fn for_each_group(&self, visit: &mut VisitGroup) -> Result<(), Error> {
        // A message that is given up comes with a later entry than its own.
        let is_wanted = |message: &Unpacked| {
            self.only.as_ref().is_none_or(|only| only.contains(&message.place()) || message.is_given_up())
        };
        UNPACKER.with_borrow_mut(|unpacker| {
            let mut entries = &self.entries[..];
            while !entries.is_empty() {
                let messages = unpacker.unpack_some(&mut entries, self.max_message_bytes);
                in_groups(messages.map(|message| Unpacked { message, log: self.log }).filter(is_wanted), visit)?;
            }
            Ok(())
        })
    }
}

struct Unpacked<'a> {
    message: frazil_pulsar::raw::Message<'a>,
    log: u32,
}

impl Unpacked<'_> {
    fn is_given_up(&self) -> bool {
        matches!(self.message.damage, Some(Damage::Unfinished { .. }))
    }
}

fn micros(millis: u64) -> Option<i64> {
    i64::try_from(millis).ok()?.checked_mul(1000)
}

impl Message for Unpacked<'_> {
    fn content(&self) -> Content<'_> {
        let Some(damage) = &self.message.damage else {
            return self.message.value.map_or(Content::Tombstone, Content::Value);
        };
        let kind = match damage {
            Damage::Checksum | Damage::Corrupt(_) => "corrupt",
            Damage::Encrypted => "encrypted",
            Damage::TooLarge { .. } => "limit",
            Damage::Unfinished { .. } => "unfinished",
        };
        let cause = Cause { kind: kind.to_owned(), field: None, message: damage.to_string() };
        Content::Damaged(self.message.value.unwrap_or_default(), cause)
    }

    fn key<'b>(&self, buffer: &'b mut Vec<u8>) -> Option<&'b [u8]> {
        self.message.key_in(buffer)
    }

    fn schema(&self) -> SchemaKey {
        self.message.entry.schema_version()
    }

    fn schema_id(&self) -> Option<&[u8]> {
        self.message.entry.schema_id()
    }

    fn position(&self) -> String {
        let entry = position_of(self.log, self.message.entry.id);
        self.message.batch_index.map_or_else(|| entry.to_string(), |index| format!("{entry}:{index}"))
    }

    fn place(&self) -> Position {
        Position { index: self.message.batch_index.unwrap_or(0), ..position_of(self.log, self.message.entry.id) }
    }

    fn publish_time_micros(&self) -> Option<i64> {
        micros(self.message.entry.publish_time_millis())
    }

    fn envelope(&self) -> Envelope {
        let (message, entry) = (&self.message, self.message.entry);
        Envelope {
            key: message.key(),
            headers: message.properties().into_iter().map(|(name, value)| (name, Some(value))).collect(),
            publish_time_micros: self.publish_time_micros(),
            event_time_micros: message.event_time_millis().and_then(micros),
            producer: Some(String::from_utf8_lossy(entry.producer_name()).into_owned()),
            schema_id: entry.schema_id().map(<[u8]>::to_vec),
        }
    }
}
