//! JSON that remembers where each value stands and how each number was spelled, which serde_json's does not.

use std::collections::HashMap;
use std::fmt;

use frazil_schema::{MAX_JSON_NESTING, too_deep};
use serde::de::IgnoredAny;

use crate::Invalid;

#[derive(Debug, Clone)]
pub(crate) struct Json {
    /// In bytes, from the start of its text.
    pub offset: usize,
    pub value: Value,
}

#[derive(Debug, Clone)]
pub(crate) enum Value {
    Null,
    Boolean(bool),
    Number(String),
    Text(String),
    List(Vec<Json>),
    Object(Vec<(String, Json)>),
}

impl Json {
    /// Comments are allowed, as they are by Avro's Java library.
    pub fn parse(text: &str) -> Result<Self, Invalid> {
        let clean = without_comments(text);
        if let Err(error) = serde_json::from_slice::<IgnoredAny>(&clean) {
            let lines = text.split_inclusive('\n').take(error.line().saturating_sub(1));
            let offset = lines.map(str::len).sum::<usize>() + error.column().saturating_sub(1);
            return Err(invalid_at(text, offset, malformed(&error)));
        }
        Tokens { text, clean: &clean, offset: 0 }.value(0)
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        self.members().iter().find(|(known, _)| known == key).map(|(_, value)| value)
    }

    pub fn text_of(&self, key: &str) -> Option<&str> {
        self.get(key)?.text()
    }

    pub fn text(&self) -> Option<&str> {
        if let Value::Text(text) = &self.value { Some(text) } else { None }
    }

    pub fn integer(&self) -> Option<i64> {
        if let Value::Number(digits) = &self.value { digits.parse().ok() } else { None }
    }

    pub fn list(&self) -> Option<&[Self]> {
        if let Value::List(items) = &self.value { Some(items) } else { None }
    }

    pub fn members(&self) -> &[(String, Self)] {
        if let Value::Object(members) = &self.value { members } else { &[] }
    }

    pub fn sort_keys(&mut self) {
        match &mut self.value {
            Value::List(items) => items.iter_mut().for_each(Self::sort_keys),
            Value::Object(members) => {
                members.sort_by(|(one, _), (other, _)| one.cmp(other));
                members.iter_mut().for_each(|(_, value)| value.sort_keys());
            }
            _ => {}
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.value, Value::Null)
    }
}

/// Without whitespace.
impl fmt::Display for Json {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let comma = |index| if index == 0 { "" } else { "," };
        match &self.value {
            Value::Null => out.write_str("null"),
            Value::Boolean(value) => write!(out, "{value}"),
            Value::Number(digits) => out.write_str(digits),
            Value::Text(text) => out.write_str(&quoted(text)),
            Value::List(items) => {
                out.write_str("[")?;
                items.iter().enumerate().try_for_each(|(index, item)| write!(out, "{}{item}", comma(index)))?;
                out.write_str("]")
            }
            Value::Object(members) => {
                out.write_str("{")?;
                for (index, (key, value)) in members.iter().enumerate() {
                    write!(out, "{}{}:{value}", comma(index), quoted(key))?;
                }
                out.write_str("}")
            }
        }
    }
}

pub(crate) fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

pub(crate) fn invalid_at(text: &str, offset: usize, reason: impl Into<String>) -> Invalid {
    let before = &text[..text.floor_char_boundary(offset)];
    let column = before.chars().rev().take_while(|letter| *letter != '\n').count() + 1;
    Invalid::new(reason).at(before.matches('\n').count() + 1, column)
}

fn malformed(error: &serde_json::Error) -> String {
    let message = error.to_string();
    format!("the JSON is malformed: {}", message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause))
}

/// Spaces take their place, so that every offset stays.
fn without_comments(text: &str) -> Vec<u8> {
    let (mut bytes, mut offset) = (text.as_bytes().to_vec(), 0);
    while offset < bytes.len() {
        let length = match bytes[offset..] {
            [b'"', ..] => {
                offset = end_of_string(&bytes, offset);
                continue;
            }
            [b'/', b'/', ..] => text[offset..].find(['\n', '\r']).unwrap_or(text.len() - offset),
            [b'/', b'*', ..] => match text[offset + 2..].find("*/") {
                Some(inside) => inside + 4,
                None => break,
            },
            _ => 0,
        };
        bytes[offset..offset + length].iter_mut().filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
        offset += length.max(1);
    }
    bytes
}

fn end_of_string(bytes: &[u8], start: usize) -> usize {
    let mut offset = start + 1;
    while bytes.get(offset).is_some_and(|byte| *byte != b'"') {
        offset += if bytes[offset] == b'\\' { 2 } else { 1 };
    }
    offset + 1
}

/// Of JSON that serde_json has found to be well-formed.
struct Tokens<'a> {
    text: &'a str,
    clean: &'a [u8],
    offset: usize,
}

impl Tokens<'_> {
    fn peek(&mut self) -> Option<u8> {
        self.offset += self.clean[self.offset..].iter().take_while(|byte| b" \t\r\n,:".contains(byte)).count();
        self.clean.get(self.offset).copied()
    }

    fn has_more(&mut self) -> bool {
        let is_end = matches!(self.peek(), Some(b']' | b'}'));
        self.offset += usize::from(is_end);
        !is_end
    }

    fn value(&mut self, depth: usize) -> Result<Json, Invalid> {
        let (first, offset) = (self.peek(), self.offset);
        if depth > MAX_JSON_NESTING {
            return Err(invalid_at(self.text, offset, too_deep().to_string()));
        }
        let value = match first {
            Some(b'"') => Value::Text(self.string()?),
            Some(b'[') => {
                let mut items = Vec::new();
                self.offset += 1;
                while self.has_more() {
                    items.push(self.value(depth + 1)?);
                }
                Value::List(items)
            }
            Some(b'{') => self.object(depth)?,
            _ => {
                let is_part = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+-.".contains(byte);
                self.offset += self.clean[offset..].iter().take_while(is_part).count();
                match &self.text[offset..self.offset] {
                    "null" => Value::Null,
                    word @ ("true" | "false") => Value::Boolean(word == "true"),
                    digits => Value::Number(digits.to_owned()),
                }
            }
        };
        Ok(Json { offset, value })
    }

    /// Of a key that is given twice, the last value counts, as in every Avro library.
    fn object(&mut self, depth: usize) -> Result<Value, Invalid> {
        let (mut members, mut places) = (Vec::new(), HashMap::new());
        self.offset += 1;
        while self.has_more() {
            let member = (self.string()?, self.value(depth + 1)?);
            let place = *places.entry(member.0.clone()).or_insert(members.len());
            match members.get_mut(place) {
                Some(earlier) => *earlier = member,
                None => members.push(member),
            }
        }
        Ok(Value::Object(members))
    }

    fn string(&mut self) -> Result<String, Invalid> {
        let start = self.offset;
        self.offset = end_of_string(self.clean, start);
        serde_json::from_slice(&self.clean[start..self.offset])
            .map_err(|error| invalid_at(self.text, start, malformed(&error)))
    }
}
