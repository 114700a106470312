//! JSON as it was typed: where each value stands, and every digit of its numbers.

use serde_json::Value;

use crate::Invalid;
use crate::typed_json::{Json, invalid_at};

pub(super) fn read(text: &str) -> Result<Value, Invalid> {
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
pub(super) fn locate(invalid: Invalid, text: &str, root: &Value, part: &Value) -> Invalid {
    let Some(offset) = Json::parse(text).ok().and_then(|typed| find(&typed, root, part)) else { return invalid };
    let Invalid { line, column, .. } = invalid_at(text, offset, "");
    Invalid { line, column, ..invalid }
}

fn find(typed: &Json, value: &Value, part: &Value) -> Option<usize> {
    match value {
        _ if std::ptr::eq(value, part) => Some(typed.offset),
        Value::Array(items) => typed.list()?.iter().zip(items).find_map(|(typed, item)| find(typed, item, part)),
        _ => typed.members().iter().find_map(|(key, typed)| find(typed, value.get(key)?, part)),
    }
}

/// Without white space, and with strings escaped in one way. `text` must have passed [`read`].
pub(super) fn compact(text: &str, sorts_keys: bool) -> String {
    let Ok(mut typed) = Json::parse(text) else { return text.to_owned() };
    if sorts_keys {
        typed.sort_keys();
    }
    typed.to_string()
}
