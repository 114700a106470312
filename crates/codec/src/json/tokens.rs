//! JSON's syntax, read in place.

use std::ops::Range;

use super::keys::FieldKey;
use super::number::{Number, short_integer};
use crate::block::{Block, plain_ascii_prefix, plain_run};
use crate::fault::{Decoded, Fault, FaultKind, deeper, excerpt};
use crate::long_way::takes_short_cuts;
use crate::scalar::Text;

#[derive(Debug, Clone, Copy)]
pub(super) struct Tokens<'a> {
    rest: &'a [u8],
    length: usize,
}

impl<'a> Tokens<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes), length: bytes.len() }
    }

    /// From the middle of a message, where a byte order mark is out of place.
    #[inline]
    pub fn within(bytes: &'a [u8]) -> Self {
        Self { rest: bytes, length: bytes.len() }
    }

    #[inline]
    pub fn left(&self) -> usize {
        self.rest.len()
    }

    pub fn offset(&self) -> usize {
        self.length - self.rest.len()
    }

    /// The first byte of the next token, or zero at the end.
    #[inline(always)]
    pub fn peek(&mut self) -> u8 {
        loop {
            match self.rest {
                [byte @ b'!'..=0xff, ..] => return *byte,
                [b' ' | b'\n' | b'\r' | b'\t', rest @ ..] => self.rest = rest,
                _ => return 0,
            }
        }
    }

    #[inline(always)]
    pub fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == byte;
        if found {
            self.rest = &self.rest[1..];
        }
        found
    }

    #[inline(always)]
    pub fn eat_word(&mut self, word: &[u8]) -> bool {
        self.rest.strip_prefix(word).map(|rest| self.rest = rest).is_some()
    }

    #[inline(always)]
    pub fn eat_key(&mut self, key: &FieldKey) -> bool {
        key.strip(self.rest).map(|rest| self.rest = rest).is_some()
    }

    /// A string that needs no unescaping and no check: the block that its text begins, and the text's length.
    #[inline(always)]
    pub fn eat_short_ascii(&mut self) -> Option<(&'a Block, usize)> {
        let inside = self.rest.strip_prefix(b"\"")?;
        let block = inside.first_chunk().filter(|_| takes_short_cuts())?;
        let length = plain_ascii_prefix(block);
        (block.get(length) == Some(&b'"')).then(|| self.rest = &inside[length + 1..])?;
        Some((block, length))
    }

    #[inline(always)]
    pub fn eat_integer_in(&mut self, range: Range<i64>) -> Option<i64> {
        let block = self.rest.first_chunk().filter(|_| takes_short_cuts())?;
        let (value, length) = short_integer(block).filter(|(value, _)| range.contains(value))?;
        self.rest = &self.rest[length..];
        Some(value)
    }

    #[inline(always)]
    pub fn eat_boolean(&mut self) -> Option<bool> {
        let is_true = self.eat_word(b"true");
        (is_true || self.eat_word(b"false")).then_some(is_true)
    }

    #[inline(always)]
    pub fn eat_double(&mut self) -> Option<f64> {
        #[inline(never)]
        fn double(bytes: &[u8]) -> Option<(f64, usize)> {
            Number::scan(bytes).and_then(|number| Some((number.to_double().ok()?, number.text.len())))
        }
        let (value, length) = double(self.rest)?;
        self.rest = &self.rest[length..];
        Some(value)
    }

    #[inline(always)]
    pub fn colon(&mut self) -> Decoded {
        if self.eat(b':') { Ok(()) } else { Err(self.malformed("a colon")) }
    }

    #[inline]
    pub fn end(&mut self) -> Decoded {
        self.peek();
        match self.rest.len() {
            0 => Ok(()),
            left => Err(FaultKind::TrailingBytes.because(format_args!("{left} bytes are left after the JSON value"))),
        }
    }

    /// Opens an object or array, and tells whether it has anything in it.
    #[inline(always)]
    pub fn open(&mut self, bracket: u8) -> Decoded<bool> {
        if !self.eat(bracket) {
            return Err(self.wrong_type(if bracket == b'{' { "an object" } else { "an array" }));
        }
        Ok(!self.eat(bracket + 2))
    }

    /// After an item: whether another follows. In ASCII a closing bracket is two after its opening one.
    #[inline(always)]
    pub fn more(&mut self, bracket: u8) -> Decoded<bool> {
        if self.eat(b',') {
            Ok(true)
        } else if self.eat(bracket + 2) {
            Ok(false)
        } else {
            Err(self.malformed(if bracket == b'{' { "a comma or }" } else { "a comma or ]" }))
        }
    }

    #[inline]
    pub fn key<'s>(&mut self, unescaped: &'s mut Vec<u8>) -> Decoded<Text<'s>>
    where
        'a: 's,
    {
        if self.peek() != b'"' {
            return Err(self.malformed("a key in quotes"));
        }
        let key = self.string(unescaped)?;
        self.colon().map(|()| key)
    }

    /// The text lies in the message if it has no escapes, and otherwise in `unescaped`.
    #[inline(always)]
    pub fn string<'s>(&mut self, unescaped: &'s mut Vec<u8>) -> Decoded<Text<'s>>
    where
        'a: 's,
    {
        if !self.eat(b'"') {
            return Err(self.wrong_type("a string"));
        }
        let (length, is_ascii) = plain_run(self.rest);
        match self.rest.split_at(length) {
            (text, [b'"', rest @ ..]) => {
                self.rest = rest;
                if is_ascii { Ok(Text::ascii(text)) } else { Text::checked(text) }
            }
            _ => self.escaped_string(unescaped),
        }
    }

    #[inline(never)]
    fn escaped_string<'s>(&mut self, out: &'s mut Vec<u8>) -> Decoded<Text<'s>> {
        out.clear();
        loop {
            let (plain, rest) = self.rest.split_at(plain_run(self.rest).0);
            out.extend_from_slice(plain);
            self.rest = rest;
            if self.eat_word(b"\"") {
                return Text::checked(out);
            }
            if !self.eat_word(b"\\") {
                return Err(self.malformed("the string's closing quote"));
            }
            out.extend_from_slice(self.escape()?.encode_utf8(&mut [0; 4]).as_bytes());
        }
    }

    fn escape(&mut self) -> Decoded<char> {
        if self.eat_word(b"u") {
            let first = self.code_unit()?;
            let second = if (0xd800..0xdc00).contains(&first) && self.eat_word(b"\\u") { self.code_unit()? } else { 0 };
            return (char::decode_utf16([first, second]).next().and_then(Result::ok)).ok_or_else(|| {
                FaultKind::InvalidUtf8.because(format_args!("\\u{first:04x} is half a surrogate pair"))
            });
        }
        let meaning = match self.rest.first() {
            Some(byte @ (b'"' | b'\\' | b'/')) => char::from(*byte),
            Some(b'b') => '\u{8}',
            Some(b'f') => '\u{c}',
            Some(b'n') => '\n',
            Some(b'r') => '\r',
            Some(b't') => '\t',
            _ => return Err(self.malformed("an escape")),
        };
        self.rest = &self.rest[1..];
        Ok(meaning)
    }

    fn code_unit(&mut self) -> Decoded<u16> {
        let mut unit = 0;
        for _ in 0..4 {
            let digit = self.rest.first().and_then(|byte| char::from(*byte).to_digit(16));
            unit = unit << 4 | digit.ok_or_else(|| self.malformed("a hexadecimal digit"))? as u16;
            self.rest = &self.rest[1..];
        }
        Ok(unit)
    }

    #[inline(always)]
    pub fn at_number(&mut self) -> bool {
        matches!(self.peek(), b'-' | b'0'..=b'9')
    }

    #[inline(always)]
    pub fn number(&mut self, expected: &str) -> Decoded<Number<'a>> {
        if !self.at_number() {
            return Err(self.wrong_type(expected));
        }
        let number = Number::scan(self.rest).ok_or_else(|| self.malformed("a number"))?;
        self.rest = &self.rest[number.text.len()..];
        Ok(number)
    }

    /// Moves past any value, checking its syntax.
    pub fn skip(&mut self, unescaped: &mut Vec<u8>, depth: usize) -> Decoded {
        match self.peek() {
            b'"' => self.string(unescaped).map(drop),
            bracket @ (b'{' | b'[') => {
                let mut more = self.open(bracket)?;
                while more {
                    if bracket == b'{' {
                        self.key(unescaped)?;
                    }
                    self.skip(unescaped, deeper(depth)?)?;
                    more = self.more(bracket)?;
                }
                Ok(())
            }
            _ if self.eat_word(b"null") || self.eat_word(b"true") || self.eat_word(b"false") => Ok(()),
            _ => self.number("a value").map(drop),
        }
    }

    /// Moves past a value, and gives it as it was written.
    pub fn take(&mut self, unescaped: &mut Vec<u8>, depth: usize) -> Decoded<&'a [u8]> {
        self.peek();
        let start = *self;
        self.skip(unescaped, depth).map(|()| start.until(*self))
    }

    /// What lies between here and a later place.
    pub fn until(self, later: Self) -> &'a [u8] {
        &self.rest[..self.rest.len() - later.rest.len()]
    }

    /// Moves past a value that is left out. Only its quotes and brackets are looked at.
    #[inline]
    pub fn pass(&mut self) -> Decoded {
        let mut open = 0_usize;
        if !matches!(self.peek(), b'"' | b'{' | b'[') {
            let length =
                self.rest.iter().take_while(|byte| !matches!(byte, b',' | b'}' | b']' | b'"' | ..=b' ')).count();
            self.rest = &self.rest[length..];
            return if length > 0 { Ok(()) } else { Err(self.malformed("a value")) };
        }
        while let Some(byte) = self.rest.split_off_first() {
            match byte {
                b'"' => loop {
                    match &self.rest[plain_run(self.rest).0..] {
                        [b'"', rest @ ..] => break self.rest = rest,
                        [b'\\', _, rest @ ..] | [_, rest @ ..] => self.rest = rest,
                        [] => return Err(Self { rest: &[], ..*self }.malformed("the string's closing quote")),
                    }
                },
                b'{' | b'[' => open += 1,
                b'}' | b']' => open -= 1,
                _ => continue,
            }
            if open == 0 {
                return Ok(());
            }
        }
        Err(self.malformed("a closing bracket"))
    }

    /// By value, so that the caller's copy need not be in memory.
    #[inline(never)]
    pub fn passed(mut self) -> Decoded<Self> {
        self.pass().map(|()| self)
    }

    /// For when the next token is not of the type that the schema asks for.
    #[cold]
    pub fn wrong_type(&mut self, expected: &str) -> Fault {
        let found = match self.peek() {
            b'"' => "a string",
            b'{' => "an object",
            b'[' => "an array",
            b'-' | b'0'..=b'9' => "a number",
            _ if self.rest.starts_with(b"null") => "null",
            _ if self.rest.starts_with(b"true") || self.rest.starts_with(b"false") => "a boolean",
            _ => return self.malformed(expected),
        };
        FaultKind::WrongType.because(format_args!("expected {expected}, found {found}"))
    }

    #[cold]
    fn malformed(self, expected: &str) -> Fault {
        if self.rest.is_empty() {
            return FaultKind::Truncated.because(format_args!("the message ends where {expected} should be"));
        }
        FaultKind::Malformed.because(format_args!(
            "expected {expected} at byte {}, found {}",
            self.offset(),
            excerpt(self.rest)
        ))
    }
}
