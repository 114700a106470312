//! Reading the pieces that Avro and Protobuf are both made of.

use crate::fault::{Decoded, FaultKind};

#[derive(Debug, Clone, Copy)]
pub(crate) struct Cursor<'a> {
    pub rest: &'a [u8],
}

impl<'a> Cursor<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.rest.is_empty()
    }

    #[inline(always)]
    pub fn varint(&mut self) -> Decoded<u64> {
        match self.rest {
            [byte, rest @ ..] if *byte < 0x80 => {
                self.rest = rest;
                Ok(u64::from(*byte))
            }
            _ => self.long_varint(),
        }
    }

    #[inline]
    fn long_varint(&mut self) -> Decoded<u64> {
        if let Some((value, size)) = self.rest.first_chunk().and_then(|word| short_varint(u64::from_le_bytes(*word))) {
            self.rest = &self.rest[size as usize..];
            return Ok(value);
        }
        self.varint_bytewise()
    }

    #[inline(never)]
    fn varint_bytewise(&mut self) -> Decoded<u64> {
        let mut value = 0;
        for (index, &byte) in self.rest.iter().enumerate() {
            if index == 9 && byte > 1 {
                return Err(FaultKind::Malformed.because("a number has more than 64 bits"));
            }
            value |= u64::from(byte & 0x7f) << (7 * index);
            if byte < 0x80 {
                self.rest = &self.rest[index + 1..];
                return Ok(value);
            }
        }
        Err(FaultKind::Truncated.because("the message ends where a number should be"))
    }

    #[inline(always)]
    pub fn zigzag(&mut self) -> Decoded<i64> {
        self.varint().map(unzigzag)
    }

    #[inline(always)]
    pub fn take(&mut self, length: u64) -> Decoded<&'a [u8]> {
        match usize::try_from(length).ok().and_then(|length| self.rest.split_at_checked(length)) {
            Some((taken, rest)) => {
                self.rest = rest;
                Ok(taken)
            }
            None => Err(too_short(length, self.rest.len())),
        }
    }

    #[inline(always)]
    pub fn array<const N: usize>(&mut self) -> Decoded<[u8; N]> {
        let (taken, rest) = self.rest.split_first_chunk().ok_or_else(|| too_short(N as u64, self.rest.len()))?;
        self.rest = rest;
        Ok(*taken)
    }
}

/// The varint that a word begins with, if it ends there, and its size. A loop over its bytes would be mispredicted.
#[inline(always)]
pub(crate) fn short_varint(word: u64) -> Option<(u64, u32)> {
    let ends = Some(!word & 0x8080_8080_8080_8080).filter(|ends| *ends != 0)?;
    let sevens = word & (ends ^ (ends - 1)) & 0x7f7f_7f7f_7f7f_7f7f;
    let pairs = (sevens & 0x007f_007f_007f_007f) | ((sevens & 0x7f00_7f00_7f00_7f00) >> 1);
    let quads = (pairs & 0x0000_3fff_0000_3fff) | ((pairs & 0x3fff_0000_3fff_0000) >> 2);
    Some(((quads & 0x0fff_ffff) | ((quads & 0x0fff_ffff_0000_0000) >> 4), ends.trailing_zeros() / 8 + 1))
}

#[inline(always)]
pub(crate) fn unzigzag(value: u64) -> i64 {
    (value >> 1) as i64 ^ -((value & 1) as i64)
}

#[cold]
fn too_short(needed: u64, left: usize) -> crate::Fault {
    FaultKind::Truncated.because(format_args!("the value needs {needed} bytes, but only {left} are left"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_quick_varint_agrees_with_prost_at_every_length() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let value = random.u64(..) >> random.u32(..64);
            let mut bytes = Vec::new();
            prost::encoding::encode_varint(value, &mut bytes);
            let padding = random.usize(..10);
            bytes.extend((0..padding).map(|_| random.u8(..)));
            let mut cursor = Cursor::new(&bytes);
            assert_eq!((cursor.varint().unwrap(), cursor.rest.len()), (value, padding));
        }
    }
}
