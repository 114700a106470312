//! The limit on a schema's nesting, and JSON that holds a schema of that depth.

use serde::de::DeserializeOwned;

use crate::SchemaError;

/// How deep a schema, a value or a job file may nest.
pub const MAX_NESTING: usize = 128;

/// A level of a schema takes up to three of JSON.
pub const MAX_JSON_NESTING: usize = 3 * MAX_NESTING + 8;

/// With a count of brackets in place of serde_json's own limit of 128.
pub fn read_deep_json<T: DeserializeOwned>(text: &[u8]) -> Result<T, SchemaError> {
    let (mut depth, mut in_string, mut escaped) = (0_usize, false, false);
    for &byte in text {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = in_string,
            b'"' => in_string = !in_string,
            b'{' | b'[' if !in_string => depth += 1,
            b'}' | b']' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > MAX_JSON_NESTING {
            return Err(too_deep());
        }
    }
    let mut reader = serde_json::Deserializer::from_slice(text);
    reader.disable_recursion_limit();
    T::deserialize(&mut reader)
        .and_then(|value| reader.end().map(|()| value))
        .map_err(|error| SchemaError::new(format!("the JSON is malformed: {error}")))
}

pub fn too_deep() -> SchemaError {
    SchemaError::new(format!("the schema nests deeper than the limit of {MAX_NESTING} levels"))
}
