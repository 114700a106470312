//! A schema as a broker holds it.

use std::collections::BTreeMap;

use frazil_compat::Source;
use frazil_schema::pulsar::SchemaInfo;
use frazil_schema::read_deep_json;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::json::{fingerprint, null_as_empty};

/// A broker counts a schema as new only if it differs from every version that it has, in more than docs or properties.
const MARKER: &str = "frazil.version";

/// As the admin API gives it. Its JSON is a stored format.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct BrokerSchema {
    #[serde(rename = "type")]
    pub kind: String,
    #[serde(default, deserialize_with = "null_as_empty")]
    pub data: String,
    #[serde(default, deserialize_with = "null_as_empty")]
    pub properties: BTreeMap<String, String>,
    #[serde(default, deserialize_with = "null_as_empty")]
    pub timestamp: i64,
}

impl BrokerSchema {
    pub fn new(info: SchemaInfo) -> Self {
        let data = String::from_utf8_lossy(&info.schema).into_owned();
        Self { kind: info.kind.to_string(), data, properties: info.properties, timestamp: 0 }
    }

    pub fn body(&self) -> Value {
        json!({"type": self.kind, "schema": self.data, "properties": self.properties})
    }

    pub fn source(&self) -> Option<Source> {
        Source::from_pulsar(&SchemaInfo::new(self.kind.parse().ok()?, self.clone().unmarked().data))
    }

    /// Of one version, as the broker stored it.
    pub fn fingerprint(&self) -> String {
        fingerprint(self)
    }

    /// Alike before and after the broker has stored it. A broker prints a pair's halves anew, without spaces.
    pub fn upload_key(&self) -> String {
        fingerprint(&(&self.kind, self.data.replace(char::is_whitespace, ""), &self.properties))
    }

    pub fn root_message(&self) -> Option<String> {
        let data = Some(&self.data).filter(|_| self.kind == "PROTOBUF_NATIVE")?;
        read_deep_json::<Value>(data.as_bytes()).ok()?["rootMessageTypeName"].as_str().map(str::to_owned)
    }

    /// Without the one that describes a single definition, and so does not carry over to the next.
    pub fn own_properties(&self) -> BTreeMap<String, String> {
        self.properties.clone().into_iter().filter(|(key, _)| key != "__PARSING_INFO__").collect()
    }

    /// In all that the definition's text does not say.
    pub fn is_like(&self, other: &Self) -> bool {
        let key = |schema: &Self| (schema.kind.clone(), schema.root_message(), schema.own_properties());
        key(self) == key(other)
    }

    /// Where the marker goes: just inside the definition, or inside a pair's first half that has one.
    fn opening(&self) -> Option<usize> {
        let mut braces = self.data.match_indices('{').map(|(index, _)| index + 1);
        braces.nth(usize::from(self.kind == "KEY_VALUE"))
    }

    /// None for a primitive. The text is edited in place, since parsing it could change a number's digits.
    pub fn marked(&self, version: i64) -> Option<Self> {
        let mut marked = self.clone().unmarked();
        if self.kind == "AVRO" && marked.data.trim_start().starts_with('"') {
            marked.data = format!(r#"{{"type":{}}}"#, marked.data);
        }
        marked.data.insert_str(marked.opening()?, &format!(r#""{MARKER}":{version},"#));
        Some(marked)
    }

    pub fn unmarked(mut self) -> Self {
        if let Some(start) = self.opening()
            && let Some(rest) = self.data[start..].strip_prefix(&format!(r#""{MARKER}":"#))
            && let Some(rest) = rest.trim_start_matches(|letter: char| letter.is_ascii_digit()).strip_prefix(',')
        {
            self.data = format!("{}{rest}", &self.data[..start]);
        }
        Self { timestamp: 0, ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn schema(kind: &str, data: &str) -> BrokerSchema {
        BrokerSchema { kind: kind.to_owned(), data: data.to_owned(), properties: BTreeMap::new(), timestamp: 0 }
    }

    #[test]
    fn a_marker_goes_where_the_broker_counts_it_and_never_piles_up() {
        for (kind, data, marked) in [
            ("AVRO", r#"{"type":"int"}"#, r#"{"frazil.version":7,"type":"int"}"#),
            ("AVRO", r#""int""#, r#"{"frazil.version":7,"type":"int"}"#),
            (
                "KEY_VALUE",
                r#"{"key":"","value":{"type":"int"}}"#,
                r#"{"key":"","value":{"frazil.version":7,"type":"int"}}"#,
            ),
        ] {
            assert_eq!(schema(kind, data).marked(12).unwrap().marked(7).unwrap().data, marked);
        }
        assert_eq!(schema("STRING", "").marked(1), None);
        assert_eq!(schema("KEY_VALUE", r#"{"key":"","value":""}"#).marked(1), None);
    }
}
