//! The bytes by which a message names its schema. No I/O, and no allocation in reading.

use std::fmt;

use uuid::Uuid;

/// The Kafka headers that may hold the key's and the value's frame.
pub const HEADERS: [&str; 2] = ["__key_schema_id", "__value_schema_id"];

/// Pulsar's marks before one id and before those of a separated pair.
const ONE_ID: u8 = 0xff;
const SEPARATED_IDS: u8 = 0xfe;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum SchemaId {
    Number(u32),
    Guid(Uuid),
}

impl SchemaId {
    /// The id that some bytes begin with, and the rest. Registries count from 1, in 31 bits.
    #[inline]
    pub fn split(bytes: &[u8]) -> Option<(Self, &[u8])> {
        match bytes.split_first()? {
            (0, rest) => {
                let (number, rest) = rest.split_first_chunk()?;
                (i32::from_be_bytes(*number) > 0).then(|| (Self::Number(u32::from_be_bytes(*number)), rest))
            }
            (1, rest) => rest.split_first_chunk().map(|(guid, rest)| (Self::Guid(Uuid::from_bytes(*guid)), rest)),
            _ => None,
        }
    }

    pub fn to_bytes(self) -> Vec<u8> {
        match self {
            Self::Number(number) => [&[0][..], &number.to_be_bytes()].concat(),
            Self::Guid(guid) => [&[1][..], guid.as_bytes()].concat(),
        }
    }
}

impl fmt::Display for SchemaId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => write!(out, "id {number}"),
            Self::Guid(guid) => write!(out, "GUID {guid}"),
        }
    }
}

/// The places of a Protobuf message in its file, outermost first, and the bytes that follow them.
pub(crate) fn split_indexes(mut bytes: &[u8]) -> Option<(Vec<usize>, &[u8])> {
    let mut next = || {
        let length = 1 + bytes.iter().take(4).position(|byte| byte & 0x80 == 0)?;
        // Padding would give one message many frames.
        if length > 1 && bytes[length - 1] == 0 {
            return None;
        }
        let zigzag = bytes.split_off(..length)?.iter().rev().fold(0, |all, byte| all << 7 | usize::from(byte & 0x7f));
        (zigzag % 2 == 0).then_some(zigzag / 2)
    };
    let path = match next()? {
        0 => vec![0],
        count => (0..count).map(|_| next()).collect::<Option<_>>()?,
    };
    Some((path, bytes))
}

pub(crate) fn write_indexes(path: &[usize], out: &mut Vec<u8>) {
    let path = if path == [0] { &[] } else { path };
    for number in [path.len()].iter().chain(path) {
        let mut rest = 2 * number;
        while rest >= 0x80 {
            out.push(rest as u8 | 0x80);
            rest >>= 7;
        }
        out.push(rest as u8);
    }
}

/// The key's and the value's frame in a Pulsar message's `schema_id`. Only the topic's schema tells an inline pair's
/// from a single one.
pub fn split_pulsar_id(schema_id: &[u8], is_pair: bool) -> [Option<&[u8]>; 2] {
    let mut rest = match schema_id {
        [SEPARATED_IDS, rest @ ..] => rest,
        [ONE_ID, rest @ ..] | rest if is_pair => rest,
        [ONE_ID, rest @ ..] | rest => return [None, Some(rest).filter(|id| !id.is_empty())],
    };
    [(); 2].map(|()| {
        let length = i32::from_be_bytes(rest.split_off(..4)?.try_into().ok()?);
        rest.split_off(..usize::try_from(length).ok()?).filter(|id| !id.is_empty())
    })
}

pub fn pulsar_id(frame: &[u8]) -> Vec<u8> {
    [&[ONE_ID], frame].concat()
}

/// A half without a frame has an empty one.
pub fn pulsar_pair_id(frames: [&[u8]; 2], is_separated: bool) -> Vec<u8> {
    let halves = frames.map(|frame| [&(frame.len() as u32).to_be_bytes(), frame].concat());
    [&[if is_separated { SEPARATED_IDS } else { ONE_ID }][..], &halves[0], &halves[1]].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_is_read_as_it_is_written() {
        for id in [SchemaId::Number(1), SchemaId::Number(i32::MAX as u32), SchemaId::Guid(Uuid::from_u128(7))] {
            let bytes = [id.to_bytes(), b"data".into()].concat();
            assert_eq!(SchemaId::split(&bytes), Some((id, &b"data"[..])));
            assert!((0..bytes.len() - 4).all(|cut| SchemaId::split(&bytes[..cut]).is_none()));
        }
        for unframed in [&[0, 0, 0, 0, 0, 1][..], &[0, 0x80, 0, 0, 1], &[2, 0, 0, 0, 1], b"{\"a\":1}"] {
            assert_eq!(SchemaId::split(unframed), None);
        }
    }

    #[test]
    fn indexes_are_zigzag_varints_behind_their_count() {
        for (path, bytes) in [
            (&[0][..], &[0][..]),
            (&[1], &[2, 2]),
            (&[0, 0], &[4, 0, 0]),
            (&[2, 1, 3], &[6, 4, 2, 6]),
            (&[64], &[2, 0x80, 1]),
        ] {
            let mut written = Vec::new();
            write_indexes(path, &mut written);
            assert_eq!(written, bytes);
            written.push(9);
            assert_eq!(split_indexes(&written), Some((path.to_vec(), &[9][..])));
        }
        assert_eq!(split_indexes(&[2, 0]), Some((vec![0], &[][..])), "the long form");
        for broken in [&[][..], &[1], &[2, 1], &[4, 0], &[0x80, 0], &[0xfe, 0xff, 0xff, 0x7f], &[0x80; 20]] {
            assert_eq!(split_indexes(broken), None, "{broken:?}");
        }
    }

    #[test]
    fn pulsar_ids_part_by_the_topics_schema() {
        let (key, value) = (&[0, 0, 0, 0, 1][..], &[0, 0, 0, 0, 2][..]);
        assert_eq!(split_pulsar_id(&pulsar_id(value), false), [None, Some(value)]);
        assert_eq!(split_pulsar_id(value, false), [None, Some(value)]);
        for is_separated in [false, true] {
            assert_eq!(split_pulsar_id(&pulsar_pair_id([key, value], is_separated), true), [Some(key), Some(value)]);
            assert_eq!(split_pulsar_id(&pulsar_pair_id([&[], value], is_separated), true), [None, Some(value)]);
        }
        assert_eq!(split_pulsar_id(&[0xfe, 0x7f, 0, 0, 0, 1], true), [None, None]);
    }
}
