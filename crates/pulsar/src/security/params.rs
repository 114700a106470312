//! A plugin's parameters: a JSON object, or `key1:value1,key2:value2`.

use std::path::Path;

use frazil_security::Secret;
use serde_json::{Map, Value};

pub(super) struct Params(Vec<(String, String)>);

impl Params {
    /// The whole text may be `env:NAME` or `file:PATH`.
    pub fn parse(text: &str, folder: &Path, known: &[&str]) -> Result<Self, String> {
        let text = Secret::value("the text of the parameters", text.trim_start(), folder)?.read()?;
        let pairs = if text.trim_start().starts_with('{') { from_json(&text)? } else { from_pairs(&text) };
        if pairs.is_empty() || pairs.iter().any(|(key, _)| !known.contains(&key.as_str())) {
            let known = known.join(", ");
            return Err(format!("the parameters must be JSON or key:value pairs, with only these keys: {known}"));
        }
        Ok(Self(pairs))
    }

    /// As in Java, the last value counts and an empty one is as good as none.
    pub fn optional(&self, key: &str) -> Option<&str> {
        self.0.iter().rfind(|(name, _)| name == key).map(|(_, value)| value.as_str()).filter(|value| !value.is_empty())
    }

    pub fn required(&self, key: &str) -> Result<&str, String> {
        self.optional(key).ok_or_else(|| format!("the parameter {key} is missing"))
    }
}

fn from_json(text: &str) -> Result<Vec<(String, String)>, String> {
    let members: Map<String, Value> = serde_json::from_str(text).map_err(|error| {
        format!("the parameters are not valid JSON, at their line {} and column {}", error.line(), error.column())
    })?;
    let as_text = |(key, value)| match value {
        Value::String(text) => (key, text),
        Value::Null => (key, String::new()),
        other => (key, other.to_string()),
    };
    Ok(members.into_iter().map(as_text).collect())
}

/// A comma that no key follows belongs to the value, as in a `data:` URL. Empty if the text begins with no key.
fn from_pairs(text: &str) -> Vec<(String, String)> {
    let is_key = |key: &str| !key.is_empty() && key.chars().all(|letter| letter.is_ascii_alphanumeric());
    let mut pairs: Vec<(String, String)> = Vec::new();
    for piece in text.split(',') {
        match (piece.split_once(':').filter(|(key, _)| is_key(key.trim())), pairs.last_mut()) {
            (Some((key, value)), _) => pairs.push((key.trim().to_owned(), value.to_owned())),
            (None, Some((_, value))) => value.extend([",", piece]),
            (None, None) => break,
        }
    }
    pairs
}
