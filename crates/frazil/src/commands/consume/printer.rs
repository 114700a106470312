//! A message from either broker as one line of JSON.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};

use base64::Engine;
use frazil_codec::{Format, parse_json};
use frazil_schema::Value;

use crate::arguments::Consume;
use crate::rows::envelope::{BASE64_PAYLOAD, Member, TEXT, VALUE, looks_like_one};
use crate::terminal::inert;

/// What a value was read by, the value, and how many fields of its message it lacks.
pub type Decoded = (Format, Value, u64);

pub trait Printable {
    fn decode(&self) -> Result<Decoded, String>;

    fn payload(&self) -> Option<&[u8]>;

    fn has_null_key(&self) -> bool;

    fn key_member(&self) -> Member;

    fn metadata(&self) -> [Member; 8];

    /// For people.
    fn place(&self) -> impl Display;
}

pub struct Printer<'a> {
    options: &'a Consume,
    is_typed: bool,
    out: BufWriter<io::StdoutLock<'static>>,
    pub failures: u64,
    pub unknown_fields: u64,
}

impl<'a> Printer<'a> {
    pub fn new(options: &'a Consume, is_typed: bool) -> Self {
        Self { options, is_typed, out: BufWriter::new(io::stdout().lock()), failures: 0, unknown_fields: 0 }
    }

    pub fn print(&mut self, message: &impl Printable) -> io::Result<()> {
        match self.line(message) {
            Ok(line) => writeln!(self.out, "{}", inert(&line))?,
            Err(why) => {
                tracing::warn!("cannot decode message {}: {why}", message.place());
                self.failures += 1;
            }
        }
        Ok(())
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }

    fn line(&mut self, message: &impl Printable) -> Result<String, String> {
        let (format, value, unknown_fields) = message.decode()?;
        self.unknown_fields += unknown_fields;
        let (name, json, needs_envelope) = match &value {
            Value::Bytes(bytes) if !self.is_typed && message.payload() == Some(bytes) => without_schema(bytes),
            // JSON's own null, which is no tombstone.
            Value::Null
                if !format.reads_tombstones()
                    && let Some(payload) = message.payload() =>
            {
                without_schema(payload)
            }
            Value::Null if format.reads_key() && message.has_null_key() => {
                (VALUE, r#"{"key":null,"value":null}"#.into(), false)
            }
            _ => {
                let mut json = Vec::new();
                format.write_json(&value, &mut json).map_err(|fault| fault.to_string())?;
                (VALUE, String::from_utf8_lossy(&json).into_owned(), looks_like_one(&value))
            }
        };
        let Consume { keys, metadata, .. } = *self.options;
        if !needs_envelope && !keys && !metadata {
            return Ok(json);
        }
        let key = ((keys || metadata) && !format.reads_key()).then(|| message.key_member());
        let metadata = metadata.then(|| message.metadata()).into_iter().flatten();
        let member = |(name, json)| format!("\"{name}\":{json}");
        let members = key.map(member).into_iter().chain([format!("\"{name}\":{json}")]).chain(metadata.map(member));
        Ok(format!("{{{}}}", members.collect::<Vec<_>>().join(",")))
    }
}

/// JSON is shown as it stands, wherever `produce` would send that line as the same bytes.
fn without_schema(payload: &[u8]) -> (&'static str, String, bool) {
    let Ok(text) = str::from_utf8(payload) else {
        return (BASE64_PAYLOAD, format!("\"{}\"", base64::engine::general_purpose::STANDARD.encode(payload)), true);
    };
    match parse_json(payload) {
        Ok(value) if !value.is_null() && text.trim_start_matches('\u{feff}').trim() == text && inert(text) == text => {
            (VALUE, text.to_owned(), looks_like_one(&value))
        }
        _ => (TEXT, serde_json::Value::from(text).to_string(), true),
    }
}
