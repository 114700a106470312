//! A group's messages side by side, and how far each has been read.
//!
//! A quick reading looks at a window of fixed size, and does not ask where its message ends. A row only moves forward,
//! so one that has read past its end never comes to stand exactly there, and is dropped with whatever it has found.

use super::rows::{ByRow, Row, Rows};
use crate::block::{BLOCK_BYTES, Block, ascii_prefix};
use crate::cursor::short_varint;

/// A power of two. It holds the program's constants, the messages, and the values that the general reader has made.
pub(super) const BYTES: usize = 256 << 10;
const MESSAGES_BYTES: usize = BYTES / 2;
/// Larger messages would make the group too small.
const LARGEST_MESSAGE: usize = MESSAGES_BYTES / 16;
const WINDOW_BYTES: usize = 80;

/// As a size to move on by, this drops a row.
pub(crate) const DROP: u32 = u32::MAX;

pub(super) type Bytes = [u8; BYTES + WINDOW_BYTES];
pub(crate) type Ends = ByRow<u32>;

/// The bytes from a place on. Beyond the buffer it is some other place, so that no check is needed.
#[inline(always)]
pub(super) fn window(bytes: &Bytes, at: u32) -> &[u8; WINDOW_BYTES] {
    bytes[at as usize % BYTES..].first_chunk().unwrap_or(&[0; _])
}

/// Where a value lies in the buffer, as a cell holds it.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub start: u32,
    pub len: u32,
}

impl Span {
    #[inline(always)]
    pub fn of(cell: u64) -> Self {
        Self { start: (cell >> 32) as u32, len: cell as u32 }
    }

    #[inline(always)]
    pub fn cell(self) -> u64 {
        u64::from(self.start) << 32 | u64::from(self.len)
    }
}

pub(super) struct Input {
    bytes: Box<Bytes>,
    used: usize,
    places: ByRow<u32>,
    ends: Ends,
}

impl Default for Input {
    fn default() -> Self {
        // Zeroed by the allocator, so that the pages which are never used are never touched.
        let Ok(bytes) = vec![0; size_of::<Bytes>()].try_into() else { unreachable!("it has that size") };
        Self { bytes, used: 0, places: ByRow::default(), ends: ByRow::default() }
    }
}

impl Input {
    /// Takes payloads until it is full. Gives their number, and the rows of those that can be read.
    pub fn fill<'a>(&mut self, constants: &[u8], payloads: impl Iterator<Item = Option<&'a [u8]>>) -> (usize, Rows) {
        self.bytes[..constants.len()].copy_from_slice(constants);
        self.used = constants.len();
        let (mut count, mut rows) = (0, Rows::default());
        for payload in payloads {
            let row = Row::new(count);
            let span = payload.filter(|payload| payload.len() <= LARGEST_MESSAGE).and_then(|bytes| self.keep(bytes));
            (self.places[row], self.ends[row]) = span.map_or((DROP, 0), |span| (span.start, span.start + span.len));
            if span.is_some() {
                rows.push(row);
            }
            count += 1;
            if self.used >= constants.len() + MESSAGES_BYTES {
                break;
            }
        }
        (count, rows)
    }

    /// None if there is no room.
    #[inline]
    pub fn keep(&mut self, bytes: &[u8]) -> Option<Span> {
        let span = Span { start: self.used as u32, len: bytes.len() as u32 };
        self.bytes[..BYTES].get_mut(self.used..self.used + bytes.len())?.copy_from_slice(bytes);
        self.used += bytes.len();
        Some(span)
    }

    pub fn bytes(&self) -> &Bytes {
        &self.bytes
    }

    #[inline(always)]
    pub fn is_at_end(&self, row: Row) -> bool {
        self.places[row] == self.ends[row]
    }

    /// None for a row that has been dropped.
    #[inline(always)]
    pub fn rest(&self, row: Row) -> Option<&[u8]> {
        self.bytes_from(row, self.places[row])
    }

    #[inline(always)]
    pub fn bytes_from(&self, row: Row, at: u32) -> Option<&[u8]> {
        self.bytes.get(at as usize..self.ends[row] as usize)
    }

    /// Moves a row on by the size that `look` gives.
    #[inline(always)]
    pub fn step<T>(&mut self, row: Row, look: impl FnOnce(Ahead) -> (T, u32)) -> T {
        let at = self.places[row];
        let (found, size) = look(Ahead { bytes: &self.bytes, at, end: self.ends[row] });
        self.places[row] = at.saturating_add(size);
        found
    }

    /// Gives the ends as they were.
    pub fn enter(&mut self, rows: &Rows) -> Ends {
        let outer = self.ends.clone();
        for row in rows.iter() {
            self.ends[row] = self.step(row, |ahead| match ahead.small_varint() {
                Some((length, size)) if u64::from(ahead.at) + u64::from(size) + length <= ahead.end.into() => {
                    (ahead.at + size + length as u32, size)
                }
                _ => (ahead.end, DROP),
            });
        }
        outer
    }

    pub fn leave(&mut self, rows: &Rows, outer: &Ends) {
        for row in rows.iter() {
            self.step(row, |ahead| ((), if ahead.at == ahead.end { 0 } else { DROP }));
            self.ends[row] = outer[row];
        }
    }
}

/// What lies before a row.
#[derive(Clone, Copy)]
pub(crate) struct Ahead<'a> {
    bytes: &'a Bytes,
    pub at: u32,
    end: u32,
}

impl<'a> Ahead<'a> {
    /// It may reach beyond the message.
    #[inline(always)]
    pub fn window(self) -> &'a [u8; WINDOW_BYTES] {
        window(self.bytes, self.at)
    }

    /// Eight bytes of the window, the first lowest.
    #[inline(always)]
    pub fn word(self, offset: usize) -> u64 {
        u64::from_le_bytes(*self.window()[offset..].first_chunk().unwrap_or(&[0; _]))
    }

    #[inline(always)]
    pub fn block(self, offset: usize) -> &'a Block {
        self.window()[offset..].first_chunk().unwrap_or(&[0; _])
    }

    /// Exactly what the message has left.
    #[inline(always)]
    pub fn rest(self) -> &'a [u8] {
        self.bytes.get(self.at as usize..self.end as usize).unwrap_or_default()
    }

    #[inline(always)]
    pub fn has_more(self) -> bool {
        self.at < self.end
    }

    /// The cell for some of the bytes from here on.
    #[inline(always)]
    pub fn span(self, offset: u32, len: u32) -> u64 {
        Span { start: self.at.wrapping_add(offset), len }.cell()
    }

    /// With its size.
    #[inline(always)]
    pub fn varint(self) -> Option<(u64, u32)> {
        #[inline(never)]
        fn long(mut window: &[u8]) -> Option<(u64, u32)> {
            let size = window.iter().take(10).position(|byte| *byte < 0x80)? as u32 + 1;
            Some((prost::encoding::decode_varint(&mut window).ok()?, size))
        }
        short_varint(self.word(0)).or_else(|| long(self.window()))
    }

    /// The same for a count, a length or a symbol's number, which seldom takes more than a byte.
    #[inline(always)]
    pub fn small_varint(self) -> Option<(u64, u32)> {
        match self.window()[0] {
            byte @ ..0x80 => Some((byte.into(), 1)),
            _ => short_varint(self.word(0)),
        }
    }

    /// The cell for the text that follows its length, and the size of both. The length is shifted left by `shift`.
    #[inline(always)]
    pub fn text(self, shift: u32) -> Option<(u64, u32)> {
        // A bit that should have been zero makes it too long.
        let length = usize::from(self.window()[0].rotate_right(shift));
        let ascii = ascii_prefix(self.block(1));
        let is_ascii = length <= ascii
            || (ascii == BLOCK_BYTES && length < BLOCK_BYTES + ascii_prefix(self.block(1 + BLOCK_BYTES)));
        let (prefix, length) = if is_ascii { (1, length as u32) } else { other_text(self.rest(), shift)? };
        Some((self.span(prefix, length), prefix + length))
    }
}

/// The sizes of the length and of the text.
#[inline(never)]
fn other_text(bytes: &[u8], shift: u32) -> Option<(u32, u32)> {
    let (length, prefix) = match *bytes {
        [byte @ ..0x80, ..] => (byte.into(), 1),
        [low, high @ ..0x80, ..] => (u64::from(low & 0x7f) | u64::from(high) << 7, 2),
        _ => return None,
    };
    let text = bytes[prefix..].get(..length.rotate_right(shift).try_into().ok()?)?;
    (text.is_ascii() || simdutf8::basic::from_utf8(text).is_ok()).then_some((prefix as u32, text.len() as u32))
}
