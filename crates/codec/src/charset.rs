//! The character sets that a STRING schema can name. Bytes that are not valid in one are a fault, never replaced.

use frazil_schema::SchemaError;

use crate::fault::{Decoded, Fault, FaultKind};
use crate::scalar::Text;

/// encoding_rs follows the web, where ASCII and Latin-1 mean Windows-1252 and UTF-16 is little-endian and never
/// written. Java means what the names say, so those are done here.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Charset {
    Utf8,
    /// Each byte is the character of that number, up to this one.
    Bytewise(char),
    /// With `marked`, a byte-order mark is written, and obeyed if it is there.
    Wide {
        width: usize,
        big_endian: bool,
        marked: bool,
    },
    Other(&'static encoding_rs::Encoding),
}

impl Charset {
    pub fn named(name: &str) -> Result<Self, SchemaError> {
        let wide = |width, big_endian, marked| Self::Wide { width, big_endian, marked };
        Ok(match name.to_uppercase().replace(['-', '_'], "").as_str() {
            "UTF8" => Self::Utf8,
            "USASCII" | "ASCII" => Self::Bytewise('\x7f'),
            "ISO88591" | "LATIN1" => Self::Bytewise('\u{ff}'),
            "UTF16" => wide(2, true, true),
            "UTF16BE" => wide(2, true, false),
            "UTF16LE" => wide(2, false, false),
            "UTF32" | "UTF32BE" => wide(4, true, false),
            "UTF32LE" => wide(4, false, false),
            _ => (encoding_rs::Encoding::for_label_no_replacement(name.as_bytes()))
                .filter(|encoding| encoding.output_encoding() == *encoding)
                .map(Self::Other)
                .ok_or_else(|| SchemaError::new(format!("the character set {name:?} is not known")))?,
        })
    }

    #[inline]
    pub fn decode<'a>(self, bytes: &'a [u8], buffer: &'a mut Vec<u8>) -> Decoded<Text<'a>> {
        if matches!(self, Self::Utf8) { Text::checked(bytes) } else { self.recode(bytes, buffer) }
    }

    fn recode<'a>(self, bytes: &'a [u8], buffer: &'a mut Vec<u8>) -> Decoded<Text<'a>> {
        buffer.clear();
        let mut push = |letter: Option<char>| {
            letter.map(|letter| buffer.extend_from_slice(letter.encode_utf8(&mut [0; 4]).as_bytes())).is_some()
        };
        let is_valid = match self {
            Self::Utf8 => return Text::checked(bytes),
            Self::Bytewise(last) => bytes.iter().all(|byte| push(Some(char::from(*byte)).filter(|c| *c <= last))),
            Self::Wide { width, big_endian, marked } => {
                let (bytes, big_endian) = match bytes {
                    [0xfe, 0xff, rest @ ..] if marked => (rest, true),
                    [0xff, 0xfe, rest @ ..] if marked => (rest, false),
                    _ => (bytes, big_endian),
                };
                let shift_in = |unit: u32, byte: &u8| unit << 8 | u32::from(*byte);
                let mut units = bytes.chunks_exact(width).map(|unit| match big_endian {
                    true => unit.iter().fold(0, shift_in),
                    false => unit.iter().rfold(0, shift_in),
                });
                bytes.len().is_multiple_of(width)
                    && match width {
                        2 => char::decode_utf16(units.map(|unit| unit as u16)).all(|letter| push(letter.ok())),
                        _ => units.all(|unit| push(char::from_u32(unit))),
                    }
            }
            Self::Other(encoding) => (encoding.decode_without_bom_handling_and_without_replacement(bytes))
                .map(|text| buffer.extend_from_slice(text.as_bytes()))
                .is_some(),
        };
        if !is_valid {
            return Err(FaultKind::InvalidValue.because("the bytes are not text in the schema's character set"));
        }
        Text::checked(buffer)
    }

    pub fn encode(self, text: &str, out: &mut Vec<u8>) -> Decoded {
        match self {
            Self::Utf8 => out.extend_from_slice(text.as_bytes()),
            Self::Bytewise(last) => match text.chars().find(|letter| *letter > last) {
                Some(letter) => return Err(not_in_charset(letter)),
                None => out.extend(text.chars().map(|letter| letter as u8)),
            },
            Self::Wide { width, big_endian, marked } => {
                let mut push = |unit: u32| match big_endian {
                    true => out.extend_from_slice(&unit.to_be_bytes()[4 - width..]),
                    false => out.extend_from_slice(&unit.to_le_bytes()[..width]),
                };
                if marked && !text.is_empty() {
                    push(0xfeff);
                }
                match width {
                    2 => text.encode_utf16().map(u32::from).for_each(push),
                    _ => text.chars().map(u32::from).for_each(push),
                }
            }
            Self::Other(encoding) => match encoding.encode(text) {
                (bytes, _, false) => out.extend_from_slice(&bytes),
                _ => {
                    let lacks = |letter: &char| encoding.encode(letter.encode_utf8(&mut [0; 4])).2;
                    return Err(not_in_charset(text.chars().find(lacks).unwrap_or_default()));
                }
            },
        }
        Ok(())
    }
}

fn not_in_charset(letter: char) -> Fault {
    FaultKind::InvalidValue.because(format_args!("the schema's character set has no {letter:?}"))
}
