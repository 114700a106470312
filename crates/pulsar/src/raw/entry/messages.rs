//! The messages in an entry, walked in place.

use std::ops::Range;

use base64::Engine;
use prost::Message as _;
use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field};

use super::compression::Decompressor;
use super::{Damage, Entry};
use crate::raw::wire::metadata::{BatchedMetadata, BatchedSize};

/// A buffer that one huge entry has grown past this is given back.
const KEPT_BUFFER_BYTES: usize = 8 << 20;
/// Small entries are opened together up to this size, which stays in the processor's cache.
const TOGETHER_BYTES: usize = 128 << 10;

#[derive(Debug)]
pub struct Message<'a> {
    pub entry: &'a Entry,
    /// None outside a batch.
    pub batch_index: Option<u32>,
    /// None for a tombstone. With damage, whatever bytes there are: perhaps compressed, perhaps several messages.
    pub value: Option<&'a [u8]>,
    pub damage: Option<Damage>,
    pub(super) header: Option<&'a [u8]>,
}

impl Message<'_> {
    /// The key as its producer gave it, not the base64 that a byte key travels as.
    pub fn key(&self) -> Option<Vec<u8>> {
        let mut key = Vec::new();
        self.key_in(&mut key).is_some().then_some(key)
    }

    /// The same without allocating.
    pub fn key_in<'b>(&self, buffer: &'b mut Vec<u8>) -> Option<&'b [u8]> {
        let (key, is_base64) = match self.header {
            Some(header) => find_key(header)?,
            None => (self.entry.metadata.key.as_deref()?, self.entry.metadata.key_is_base64),
        };
        buffer.clear();
        if !is_base64 || base64::engine::general_purpose::STANDARD.decode_vec(key, buffer).is_err() {
            buffer.clear();
            buffer.extend_from_slice(key);
        }
        Some(buffer)
    }

    pub fn properties(&self) -> Vec<(Vec<u8>, Vec<u8>)> {
        self.own_metadata()
            .properties
            .into_iter()
            .map(|property| (property.key.into(), property.value.into()))
            .collect()
    }

    pub fn event_time_millis(&self) -> Option<u64> {
        [self.own_metadata().event_time, self.entry.metadata.event_time].into_iter().find(|time| *time != 0)
    }

    /// A batched message has its own key and properties, and inherits neither.
    pub(crate) fn own_metadata(&self) -> BatchedMetadata {
        let outer = &self.entry.metadata;
        match self.header {
            Some(header) => BatchedMetadata::decode(header).unwrap_or_default(),
            None => BatchedMetadata {
                properties: outer.properties.clone(),
                key: outer.key.clone(),
                event_time: outer.event_time,
                key_is_base64: outer.key_is_base64,
                null_key: outer.null_key,
            },
        }
    }
}

/// The key in a batched message's header, and whether it is base64. prost would copy it, and every property.
fn find_key(mut header: &[u8]) -> Option<(&[u8], bool)> {
    let (mut key, mut is_base64) = (None, false);
    while !header.is_empty() {
        match decode_key(&mut header).ok()? {
            (2, WireType::LengthDelimited) => {
                let length = usize::try_from(decode_varint(&mut header).ok()?).ok()?;
                key = Some(header.split_off(..length)?);
            }
            (6, WireType::Varint) => is_base64 = decode_varint(&mut header).ok()? != 0,
            (number, wire_type) => skip_field(wire_type, number, &mut header, DecodeContext::default()).ok()?,
        }
    }
    Some((key?, is_base64))
}

/// Opens entries, reusing one buffer.
#[derive(Default)]
pub struct Unpacker {
    buffer: Vec<u8>,
    decompressor: Decompressor,
}

/// Where in the buffer an entry's payload has been put. None if it is not compressed.
type Opened = Result<Option<Range<usize>>, Damage>;

impl Unpacker {
    /// Gives every message of the entry, in order. What cannot be told apart comes as one damaged message.
    pub fn unpack<'a>(&'a mut self, entry: &'a Entry, max_bytes: usize) -> Messages<'a> {
        Messages::new(entry, self.open(entry, max_bytes))
    }

    /// The same for the first entry, and for as many more as fit the buffer's usual size. They are taken off `entries`.
    pub fn unpack_some<'a, 'e: 'a>(
        &'a mut self,
        entries: &mut &'e [Entry],
        max_bytes: usize,
    ) -> impl Iterator<Item = Message<'a>> + use<'a, 'e> {
        let sizes = entries.iter().scan(0, |sum: &mut usize, entry| {
            *sum = unpacked_size(entry).saturating_add(*sum);
            Some(*sum)
        });
        let count = sizes.take_while(|sum| *sum <= TOGETHER_BYTES).count().max(1);
        let (taken, mut used) = (entries.split_off(..count).unwrap_or_default(), 0);
        let opened: Vec<_> = taken.iter().map(|entry| self.open_after(&mut used, entry, max_bytes)).collect();
        let this = &*self;
        taken.iter().zip(opened).flat_map(move |(entry, opened)| Messages::new(entry, this.payload(entry, opened)))
    }

    pub(super) fn open<'a>(&'a mut self, entry: &'a Entry, limit: usize) -> Result<&'a [u8], Damage> {
        let opened = self.open_after(&mut 0, entry, limit);
        self.payload(entry, opened)
    }

    fn payload<'a>(&'a self, entry: &'a Entry, opened: Opened) -> Result<&'a [u8], Damage> {
        Ok(opened?.map_or(&entry.payload, |range| &self.buffer[range]))
    }

    /// Keeps what is `used` of the buffer, and adds to that.
    fn open_after(&mut self, used: &mut usize, entry: &Entry, limit: usize) -> Opened {
        entry.damage.clone().map_or(Ok(()), Err)?;
        if !entry.metadata.encryption_keys.is_empty() {
            return Err(Damage::Encrypted);
        }
        let size = unpacked_size(entry);
        if size > limit {
            return Err(Damage::TooLarge { size, limit });
        }
        if is_plain(entry) {
            return Ok(None);
        }
        let range = *used..*used + size;
        if *used == 0 && (size > self.buffer.len() || self.buffer.len() > size.max(KEPT_BUFFER_BYTES)) {
            self.buffer = vec![0; size];
        } else if range.end > self.buffer.len() {
            self.buffer.resize(range.end, 0);
        }
        let output = &mut self.buffer[range.clone()];
        self.decompressor.fill(entry.metadata.compression, &entry.payload, output).map_err(Damage::Corrupt)?;
        *used = range.end;
        Ok(Some(range))
    }
}

fn is_plain(Entry { metadata, payload, .. }: &Entry) -> bool {
    metadata.compression == 0 || (payload.is_empty() && metadata.uncompressed_size == 0)
}

fn unpacked_size(entry: &Entry) -> usize {
    if is_plain(entry) { entry.payload.len() } else { entry.metadata.uncompressed_size as usize }
}

pub struct Messages<'a> {
    entry: &'a Entry,
    single: Option<Message<'a>>,
    rest: &'a [u8],
    next_index: u32,
    count: u32,
}

impl<'a> Iterator for Messages<'a> {
    type Item = Message<'a>;

    #[inline]
    fn next(&mut self) -> Option<Message<'a>> {
        while self.next_index < self.count {
            let Some((header, size, payload)) = take_message(&mut self.rest) else {
                return Some(self.damaged_rest("are cut short"));
            };
            let batch_index = Some(self.next_index);
            self.next_index += 1;
            if !size.compacted_out {
                let value = (!size.null_value).then_some(payload);
                return Some(Message { entry: self.entry, batch_index, value, damage: None, header: Some(header) });
            }
        }
        if self.rest.is_empty() { self.single.take() } else { Some(self.damaged_rest("are followed by more bytes")) }
    }
}

impl<'a> Messages<'a> {
    fn new(entry: &'a Entry, payload: Result<&'a [u8], Damage>) -> Self {
        let none = Self { entry, single: None, rest: &[], next_index: 0, count: 0 };
        let single = |value, damage| Some(Message { entry, batch_index: None, value, damage, header: None });
        match (payload, entry.metadata.batch_size) {
            _ if entry.metadata.marker.is_some() && entry.damage.is_none() => none,
            (Err(damage), _) => Self { single: single(Some(&entry.payload), Some(damage)), ..none },
            (Ok(bytes), None) => Self { single: single((!entry.metadata.null_value).then_some(bytes), None), ..none },
            (Ok(rest), Some(count)) => Self { rest, count: count.max(0) as u32, ..none },
        }
    }

    #[cold]
    fn damaged_rest(&mut self, complaint: &str) -> Message<'a> {
        let damage =
            Damage::Corrupt(format!("the batch's {} messages {complaint} at message {}", self.count, self.next_index));
        let (batch_index, value) = (Some(self.next_index), Some(std::mem::take(&mut self.rest)));
        self.count = 0;
        Message { entry: self.entry, batch_index, value, damage: Some(damage), header: None }
    }
}

/// Takes a header and a payload off the front, if both are whole.
#[inline]
fn take_message<'a>(bytes: &mut &'a [u8]) -> Option<(&'a [u8], BatchedSize, &'a [u8])> {
    let (header_size, rest) = bytes.split_first_chunk()?;
    let (header, rest) = rest.split_at_checked(u32::from_be_bytes(*header_size) as usize)?;
    let size = BatchedSize::decode(header).ok()?;
    let (payload, rest) = rest.split_at_checked(usize::try_from(size.payload_size).ok()?)?;
    *bytes = rest;
    Some((header, size, payload))
}
