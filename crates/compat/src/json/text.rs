//! JSON as it was typed: where each value stands, and every digit of its numbers.

use serde_json::Value;

use crate::Invalid;

pub(crate) fn read(text: &str) -> Result<Value, Invalid> {
    frazil_schema::read_deep_json(text.as_bytes()).map_err(|error| {
        let message = error.to_string();
        let located = message.rsplit_once(" at line ").and_then(|(reason, place)| {
            let (line, column) = place.split_once(" column ")?;
            let (line, bytes): (usize, usize) = (line.parse().ok()?, column.parse().ok()?);
            let letters = text.split('\n').nth(line.checked_sub(1)?)?.char_indices();
            Some(Invalid::new(reason).at(line, letters.take_while(|(at, _)| *at < bytes).count().max(1)))
        });
        located.unwrap_or_else(|| Invalid::new(&message))
    })
}

/// Gives a complaint the line and column of `part`, which lies within `root`, which was read from `text`.
pub(crate) fn locate(invalid: Invalid, text: &str, root: &Value, part: &Value) -> Invalid {
    let Some(at) = Typed::read(text, &mut 0).find(root, part) else { return invalid };
    let before = &text[..at];
    let line = before.rsplit('\n').next().unwrap_or_default();
    invalid.at(before.matches('\n').count() + 1, line.chars().count() + 1)
}

/// Without white space, and with strings escaped in one way. `text` must have passed [`read`].
pub(crate) fn compact(text: &str, sorts_keys: bool) -> String {
    let mut out = String::with_capacity(text.len());
    Typed::read(text, &mut 0).print(sorts_keys, &mut out);
    out
}

struct Typed<'a> {
    at: usize,
    content: Content<'a>,
}

enum Content<'a> {
    /// A number, true, false or null.
    Word(&'a str),
    Text(String),
    Array(Vec<Typed<'a>>),
    Object(Vec<(String, Typed<'a>)>),
}

impl<'a> Typed<'a> {
    /// The text is known to be JSON, so commas and colons say nothing.
    fn read(text: &'a str, next: &mut usize) -> Self {
        let bytes = text.as_bytes();
        let peek = |next: &mut usize| {
            *next += bytes.iter().skip(*next).take_while(|byte| b" \t\r\n,:".contains(byte)).count();
            bytes.get(*next).copied().unwrap_or(b']')
        };
        let (first, at) = (peek(next), *next);
        *next += 1;
        let content = match first {
            b'[' | b'{' => {
                let (mut items, mut members) = (Vec::new(), Vec::new());
                while !matches!(peek(next), b']' | b'}') {
                    match Self::read(text, next) {
                        Self { content: Content::Text(key), .. } if first == b'{' => {
                            members.push((key, Self::read(text, next)));
                        }
                        item => items.push(item),
                    }
                }
                *next += 1;
                if first == b'[' { Content::Array(items) } else { Content::Object(members) }
            }
            b'"' => {
                let mut strings = serde_json::Deserializer::from_str(&text[at..]).into_iter();
                let string = strings.next().and_then(Result::ok).unwrap_or_default();
                *next = at + strings.byte_offset().max(1);
                Content::Text(string)
            }
            _ => {
                *next += bytes.iter().skip(*next).take_while(|byte| !b" \t\r\n,]}".contains(byte)).count();
                Content::Word(text.get(at..*next).unwrap_or_default())
            }
        };
        Self { at, content }
    }

    fn find(&self, value: &Value, part: &Value) -> Option<usize> {
        match &self.content {
            _ if std::ptr::eq(value, part) => Some(self.at),
            Content::Array(items) => items.iter().zip(value.as_array()?).find_map(|(it, value)| it.find(value, part)),
            // Of two members with one key, the last counts.
            Content::Object(members) => members.iter().rev().find_map(|(key, it)| it.find(value.get(key)?, part)),
            _ => None,
        }
    }

    fn print(&self, sorts_keys: bool, out: &mut String) {
        let quoted = |text: &str| Value::from(text).to_string();
        match &self.content {
            Content::Word(word) => out.push_str(word),
            Content::Text(text) => out.push_str(&quoted(text)),
            Content::Array(items) => {
                out.push('[');
                for (index, item) in items.iter().enumerate() {
                    out.push_str(if index > 0 { "," } else { "" });
                    item.print(sorts_keys, out);
                }
                out.push(']');
            }
            Content::Object(members) => {
                let mut members: Vec<_> = members.iter().collect();
                if sorts_keys {
                    members.sort_by_key(|(key, _)| key);
                }
                out.push('{');
                for (index, (key, member)) in members.into_iter().enumerate() {
                    out.extend([if index > 0 { "," } else { "" }, &quoted(key), ":"]);
                    member.print(sorts_keys, out);
                }
                out.push('}');
            }
        }
    }
}
