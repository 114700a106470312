//! Joining chunks into messages. Every decision depends on the log alone, so any reader makes the same ones.

use bytes::Bytes;

use super::{Damage, Entry, EntryId};
use crate::raw::wire::metadata::EntryMetadata;

/// A message is given up when this many entries have passed since its last chunk.
pub(super) const PATIENCE_ENTRIES: u64 = 100_000;
/// The oldest message is given up when more than this many are unfinished.
const MAX_UNFINISHED: usize = 128;
const REMEMBERED_PRODUCERS: usize = 32;

/// What a reader that stops must keep, to go on exactly as if it had not.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ChunkState {
    /// The first chunk of each unfinished message, oldest first.
    pub unfinished: Vec<EntryId>,
    /// For recent producers, by a hash of the name: the highest sequence id of a chunked message. A stray chunk at or
    /// below it is left over from a message that has been dealt with.
    pub begun: Vec<(u32, u64)>,
}

#[derive(Debug)]
pub struct ChunkJoiner {
    partials: Vec<Partial>,
    begun: Vec<(u32, u64)>,
    /// The unfinished messages that replaying has yet to come to.
    awaited: Vec<EntryId>,
    entries_seen: u64,
    max_message_bytes: usize,
}

#[derive(Debug)]
struct Partial {
    first_id: EntryId,
    last_id: EntryId,
    ids: Vec<EntryId>,
    /// The value of `entries_seen` at its last chunk.
    last_seen: u64,
    metadata: EntryMetadata,
    next_index: i32,
    received: i32,
    size: usize,
    bytes: Vec<u8>,
}

impl ChunkJoiner {
    /// Entries from the first unfinished chunk up to where the reader stopped must then go through
    /// [`ChunkJoiner::replay`].
    pub fn resume(state: ChunkState, max_message_bytes: usize) -> Self {
        Self { partials: Vec::new(), begun: state.begun, awaited: state.unfinished, entries_seen: 0, max_message_bytes }
    }

    pub fn state(&self) -> ChunkState {
        ChunkState {
            unfinished: self.partials.iter().map(|partial| partial.first_id).collect(),
            begun: self.begun.clone(),
        }
    }

    /// The first chunk of the oldest unfinished message.
    pub(crate) fn oldest_unfinished(&self) -> Option<EntryId> {
        self.partials.first().map(|partial| partial.first_id)
    }

    /// Takes an entry that was dealt with before, only to get back the chunks of unfinished messages.
    pub fn replay(&mut self, entry: &Entry) {
        self.entries_seen += 1;
        if self.awaited.contains(&entry.id) {
            self.begin(entry);
        } else if let Some(index) = self.partial_of(entry) {
            self.append(index, entry);
        }
    }

    /// Takes the next entry, and adds to `done` what can now be unpacked: the entry itself, the message that it
    /// finishes, and messages that are given up, marked as damaged.
    pub fn push(&mut self, entry: Entry, done: &mut Vec<Entry>) {
        self.entries_seen += 1;
        if is_chunk(&entry) {
            self.push_chunk(&entry, done);
        } else {
            done.push(entry);
        }
        while let Some(index) = self.partial_to_give_up() {
            done.push(self.partials.remove(index).into_entry(self.max_message_bytes));
        }
    }

    fn push_chunk(&mut self, chunk: &Entry, done: &mut Vec<Entry>) {
        let metadata = &chunk.metadata;
        let index = match self.partial_of(chunk) {
            Some(index) if metadata.chunk_index > 0 => {
                self.append(index, chunk);
                index
            }
            Some(index) => {
                // The producer is sending the message again, unless it has restarted and reused the name.
                let earlier = self.partials.remove(index);
                let mut resent = Vec::new();
                if (earlier.metadata.publish_time, earlier.metadata.chunked_size)
                    != (metadata.publish_time, metadata.chunked_size)
                {
                    done.push(earlier.into_entry(self.max_message_bytes));
                } else {
                    resent = earlier.ids;
                }
                let index = self.begin(chunk);
                self.partials[index].ids.extend(resent);
                index
            }
            None if !self.note_begun(metadata) && metadata.chunk_index > 0 => return,
            None => self.begin(chunk),
        };
        if self.partials[index].next_index >= self.partials[index].metadata.chunk_count {
            done.push(self.partials.remove(index).into_entry(self.max_message_bytes));
        }
    }

    /// False if this producer has begun this message, or a later one, before.
    fn note_begun(&mut self, metadata: &EntryMetadata) -> bool {
        let producer = crc32c::crc32c(&metadata.producer_name);
        let known = self.begun.iter().position(|(known, _)| *known == producer).map(|index| self.begun.remove(index).1);
        self.begun.push((producer, metadata.sequence_id.max(known.unwrap_or(0))));
        self.begun.drain(..self.begun.len().saturating_sub(REMEMBERED_PRODUCERS));
        known.is_none_or(|highest| metadata.sequence_id > highest)
    }

    fn partial_of(&self, entry: &Entry) -> Option<usize> {
        self.partials
            .iter()
            .position(|partial| is_chunk(entry) && partial.metadata.chunk_uuid == entry.metadata.chunk_uuid)
    }

    fn begin(&mut self, chunk: &Entry) -> usize {
        self.partials.push(Partial {
            first_id: chunk.id,
            last_id: chunk.id,
            ids: Vec::new(),
            last_seen: self.entries_seen,
            metadata: chunk.metadata.clone(),
            next_index: 0,
            received: 0,
            size: 0,
            bytes: Vec::new(),
        });
        let index = self.partials.len() - 1;
        self.append(index, chunk);
        index
    }

    /// A chunk that comes again is dropped. After a missing one, the rest are kept for the dead letter.
    fn append(&mut self, index: usize, chunk: &Entry) {
        let partial = &mut self.partials[index];
        partial.ids.push(chunk.id);
        if chunk.metadata.chunk_index < partial.next_index {
            return;
        }
        (partial.last_id, partial.last_seen) = (chunk.id, self.entries_seen);
        partial.next_index = chunk.metadata.chunk_index.saturating_add(1);
        partial.received += 1;
        partial.size += chunk.payload.len();
        if partial.size.max(partial.metadata.chunked_size.max(0) as usize) <= self.max_message_bytes
            || partial.received == 1
        {
            partial.bytes.extend_from_slice(&chunk.payload);
        }
    }

    fn partial_to_give_up(&self) -> Option<usize> {
        let held: usize = self.partials.iter().map(|partial| partial.bytes.len()).sum();
        if self.partials.len() > MAX_UNFINISHED || (self.partials.len() > 1 && held > 2 * self.max_message_bytes) {
            return Some(0);
        }
        self.partials.iter().position(|partial| self.entries_seen - partial.last_seen >= PATIENCE_ENTRIES)
    }
}

fn is_chunk(entry: &Entry) -> bool {
    entry.metadata.chunk_count > 1 && entry.metadata.chunk_index >= 0 && entry.damage.is_none()
}

impl Partial {
    fn into_entry(self, limit: usize) -> Entry {
        let (declared, total) = (self.metadata.chunked_size.max(0) as usize, self.metadata.chunk_count);
        let damage = if self.received != total || self.next_index != total {
            Some(Damage::Unfinished { received: self.received, total })
        } else if self.size > limit {
            Some(Damage::TooLarge { size: self.size, limit })
        } else if self.size != declared {
            Some(Damage::Corrupt(format!("the chunks have {} bytes, not the {declared} that they declare", self.size)))
        } else {
            None
        };
        let (memory, payload) = (self.bytes.capacity(), Bytes::from(self.bytes));
        let (id, metadata, chunks) = (self.last_id, self.metadata, self.ids);
        Entry { id, index: None, metadata, payload, damage, memory, charge: None, unacknowledged: Vec::new(), chunks }
    }
}
