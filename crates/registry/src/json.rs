//! Values as JSON, in the store and in requests.

use serde::{Deserialize, Deserializer, Serialize};
use sha2::{Digest, Sha256};

/// A short stand-in for a value, by which the store finds it.
pub(crate) fn fingerprint(value: &impl Serialize) -> String {
    Sha256::digest(json_of(value))[..16].iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Only a map with keys that are not text can fail, and there is none.
pub(crate) fn json_of(value: &impl Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default()
}

pub(crate) fn null_as_empty<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(from: D) -> Result<T, D::Error> {
    Option::deserialize(from).map(Option::unwrap_or_default)
}
