//! Debezium's change events, taken apart into one JSON object for each change.
//!
//! An event stands alone, behind a registry's id, or as the `payload` beside its `schema`.

use base64::Engine;

use super::canal::Change;
use super::members::{find, members, text};
use super::tokens::Tokens;
use crate::connect::scaled_text;
use crate::fault::{Decoded, Fault, FaultKind, excerpt};

/// None for an event that has no row, such as a truncation.
pub fn debezium_changes(message: &[u8]) -> Result<Vec<Change>, Fault> {
    let json = match message {
        [0, _, _, _, _, json @ ..] => json,
        [1, rest @ ..] => rest.get(16..).unwrap_or(message),
        _ => message,
    };
    let mut event = members(json)?;
    if find(&event, "op").is_none() && event.iter().any(|(name, _)| name == "payload") {
        // So the converter writes a tombstone, where it is told to keep schemas.
        let Some(payload) = find(&event, "payload") else { return Ok(Vec::new()) };
        event = members(payload).map_err(|fault| fault.in_field("payload"))?;
    }
    let needed = |name| {
        find(&event, name).ok_or_else(|| FaultKind::MissingField.because("a change event needs this").in_field(name))
    };
    let change = |kind, row: &[u8]| Change { kind, row: row.to_vec() };
    Ok(match text(needed("op")?).map_err(|fault| fault.in_field("op"))?.as_str() {
        "c" | "r" => vec![change("INSERT", needed("after")?)],
        "d" => vec![change("DELETE", needed("before")?)],
        // A database that does not log old values gives none.
        "u" => (find(&event, "before").map(|row| change("UPDATE_BEFORE", row)).into_iter())
            .chain([change("UPDATE_AFTER", needed("after")?)])
            .collect(),
        "t" | "m" => Vec::new(),
        other => {
            let unknown = format_args!("{} is not c, r, u, d, t or m", excerpt(other.as_bytes()));
            return Err(FaultKind::InvalidValue.because(unknown).in_field("op"));
        }
    })
}

/// The `schema` that Kafka Connect has put in a message. It is found quickly if it is the `expected` one.
pub fn embedded_schema<'a>(message: &'a [u8], expected: &[u8]) -> Option<&'a [u8]> {
    let (mut tokens, mut unescaped) = (Tokens::new(message), Vec::new());
    let mut more = tokens.open(b'{').ok()?;
    while more {
        let is_schema = match tokens.key(&mut unescaped).ok()?.bytes() {
            b"schema" => true,
            b"payload" => false,
            _ => return None,
        };
        if is_schema && tokens.peek() == b'{' {
            let known = message[tokens.offset()..].get(..expected.len());
            let known = known.filter(|known| !known.is_empty() && *known == expected);
            return known.or_else(|| tokens.take(&mut unescaped, 1).ok());
        }
        tokens.pass().ok()?;
        more = tokens.more(b'{').ok()?;
    }
    None
}

/// The number in `{"scale": 2, "value": "BASE64"}`.
pub(super) fn scaled_decimal(json: &[u8]) -> Decoded<String> {
    let parts = members(json)?;
    let part = |name| find(&parts, name).ok_or_else(|| FaultKind::MissingField.because("it is missing").in_field(name));
    let scale = Tokens::new(part("scale")?).number("an integer")?.to_i64()?;
    let unscaled = base64::engine::general_purpose::STANDARD.decode(text(part("value")?)?);
    scaled_text(scale, &unscaled.map_err(|_| FaultKind::InvalidValue.because("it is not base64").in_field("value"))?)
}
