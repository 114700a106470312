//! An entry whose messages can be held one by one, for as long as an application likes.

use std::ops::Range;

use bytes::Bytes;

use super::{Damage, Entry, Message, Unpacker};

#[derive(Debug)]
pub struct Unpacked {
    /// Decompressed, and no longer charged to its consumer.
    pub entry: Entry,
    slots: Vec<Slot>,
}

/// Where a message lies in the payload.
#[derive(Debug)]
struct Slot {
    batch_index: Option<u32>,
    header: Option<Range<u32>>,
    value: Option<Range<u32>>,
    damage: Option<Box<Damage>>,
}

impl Unpacked {
    /// Leaves out the messages that the subscription has acknowledged already.
    pub fn new(mut entry: Entry, unpacker: &mut Unpacker, max_bytes: usize) -> Self {
        entry.charge = None;
        if entry.metadata.compression != 0 && entry.metadata.marker.is_none() {
            match unpacker.open(&entry, max_bytes).map(Bytes::copy_from_slice) {
                Ok(plain) => (entry.payload, entry.metadata.compression) = (plain, 0),
                Err(damage) => entry.damage = Some(damage),
            }
        }
        let range = |part: &[u8]| {
            let start = part.as_ptr().addr().saturating_sub(entry.payload.as_ptr().addr()).min(entry.payload.len());
            start as u32..(start + part.len()) as u32
        };
        let is_wanted = |message: &Message| match (message.batch_index, &entry.unacknowledged[..]) {
            (None, _) | (_, []) => true,
            (Some(index), words) => words.get(index as usize / 64).is_some_and(|word| word >> (index % 64) & 1 == 1),
        };
        let mut slots = Vec::with_capacity((entry.message_count() as usize).min(entry.payload.len() / 4 + 1));
        slots.extend(unpacker.unpack(&entry, max_bytes).filter(is_wanted).map(|message| Slot {
            batch_index: message.batch_index,
            header: message.header.map(range),
            value: message.value.map(range),
            damage: message.damage.map(Box::new),
        }));
        Self { entry, slots }
    }

    pub fn batch_indexes(&self) -> impl ExactSizeIterator<Item = Option<u32>> + DoubleEndedIterator + Clone {
        self.slots.iter().map(|slot| slot.batch_index)
    }

    #[inline]
    pub fn message(&self, index: usize) -> Message<'_> {
        let slot = &self.slots[index];
        let part = |range: &Range<u32>| &self.entry.payload[range.start as usize..range.end as usize];
        Message {
            entry: &self.entry,
            batch_index: slot.batch_index,
            value: slot.value.as_ref().map(part),
            damage: slot.damage.as_deref().cloned(),
            header: slot.header.as_ref().map(part),
        }
    }
}
