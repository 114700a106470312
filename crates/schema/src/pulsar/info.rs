//! `SchemaInfo`, and the forms that it takes in Pulsar's binary protocol and REST API.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use serde_json::{Value, json};

use crate::{KeyValueEncoding, SchemaError, read_deep_json, suggestion};

const KEY_VALUE_ENCODING: &str = "kv.encoding.type";
const HALVES: [&str; 2] = ["key", "value"];

/// How a topic's messages are encoded. It prints and parses as the name in Pulsar's REST API, such as `LOCAL_DATE`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each is Pulsar's type of that name")]
pub enum SchemaType {
    /// Also a topic without a schema, which the REST API calls `NONE`.
    Bytes,
    String,
    Json,
    /// Protobuf messages under an Avro description.
    Protobuf,
    Avro,
    Boolean,
    Int8,
    Int16,
    Int32,
    Int64,
    Float,
    Double,
    /// An instant in milliseconds, like `Timestamp`.
    Date,
    /// An instant in milliseconds, like `Timestamp`.
    Time,
    Timestamp,
    KeyValue,
    Instant,
    LocalDate,
    LocalTime,
    LocalDateTime,
    ProtobufNative,
    /// The schemas are kept in another registry.
    External,
}

/// Each type's name, and its number in the binary protocol.
#[rustfmt::skip]
const TYPES: [(SchemaType, &str, i32); 22] = {
    use SchemaType::*;
    [
        (Bytes, "BYTES", 0), (String, "STRING", 1), (Json, "JSON", 2), (Protobuf, "PROTOBUF", 3), (Avro, "AVRO", 4),
        (Boolean, "BOOLEAN", 5), (Int8, "INT8", 6), (Int16, "INT16", 7), (Int32, "INT32", 8), (Int64, "INT64", 9),
        (Float, "FLOAT", 10), (Double, "DOUBLE", 11), (Date, "DATE", 12), (Time, "TIME", 13),
        (Timestamp, "TIMESTAMP", 14), (KeyValue, "KEY_VALUE", 15), (Instant, "INSTANT", 16),
        (LocalDate, "LOCAL_DATE", 17), (LocalTime, "LOCAL_TIME", 18), (LocalDateTime, "LOCAL_DATE_TIME", 19),
        (ProtobufNative, "PROTOBUF_NATIVE", 20), (External, "EXTERNAL", 22),
    ]
};

impl SchemaType {
    #[doc(hidden)]
    pub fn from_wire(number: i32) -> Option<Self> {
        TYPES.iter().find(|(.., known)| *known == number).map(|(kind, ..)| *kind)
    }

    #[doc(hidden)]
    pub fn to_wire(self) -> i32 {
        TYPES[self as usize].2
    }

    fn has_definition(self) -> bool {
        matches!(self, Self::Avro | Self::Json | Self::Protobuf | Self::ProtobufNative | Self::KeyValue)
    }
}

impl fmt::Display for SchemaType {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(TYPES[*self as usize].1)
    }
}

impl FromStr for SchemaType {
    type Err = SchemaError;

    fn from_str(text: &str) -> Result<Self, SchemaError> {
        let name = if text.eq_ignore_ascii_case("NONE") { "BYTES" } else { text };
        TYPES.iter().find(|(_, known, _)| known.eq_ignore_ascii_case(name)).map(|(kind, ..)| *kind).ok_or_else(|| {
            let hint = suggestion(text, TYPES.map(|(_, name, _)| name));
            SchemaError::new(format!("Pulsar has no schema type {text:?}{hint}"))
        })
    }
}

/// A schema as Pulsar stores it for a topic.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct SchemaInfo {
    /// A broker does not keep it, and answers with the topic's name.
    pub name: String,
    /// Pulsar calls this the type.
    pub kind: SchemaType,
    /// The definition as it travels in the binary protocol. Empty for a primitive.
    pub schema: Vec<u8>,
    /// Settings such as `__charset`, and whatever an application adds.
    pub properties: BTreeMap<String, String>,
}

impl SchemaInfo {
    /// Without a name or properties. The definition is checked when it is used.
    pub fn new(kind: SchemaType, schema: impl Into<Vec<u8>>) -> Self {
        Self { name: String::new(), kind, schema: schema.into(), properties: BTreeMap::new() }
    }

    /// The schema of a key and a value together.
    pub fn key_value(key: &Self, value: &Self, encoding: KeyValueEncoding) -> Self {
        let mut info = Self::new(SchemaType::KeyValue, join_halves([&key.schema, &value.schema]));
        info.name = "KeyValue".to_owned();
        for (role, half) in HALVES.into_iter().zip([key, value]) {
            let (kind, properties) = (half.kind.to_string(), json!(half.properties).to_string());
            for (part, text) in [("name", half.name.clone()), ("type", kind), ("properties", properties)] {
                info.properties.insert(format!("{role}.schema.{part}"), text);
            }
        }
        info.properties.insert(KEY_VALUE_ENCODING.to_owned(), format!("{encoding:?}").to_uppercase());
        info
    }

    /// The key's and the value's schema, if this is a `KeyValue` schema.
    pub fn halves(&self) -> Result<(Self, Self, KeyValueEncoding), SchemaError> {
        let data = (split_halves(&self.schema).filter(|_| self.kind == SchemaType::KeyValue))
            .ok_or_else(|| SchemaError::new("the schema does not hold a key's and a value's definition"))?;
        let property = |name: &str| self.properties.get(name).map(String::as_str).filter(|text| !text.is_empty());
        let half = |role: &str, data: &[u8]| -> Result<Self, SchemaError> {
            let part = |part| property(&format!("{role}.schema.{part}"));
            Ok(Self {
                name: part("name").unwrap_or_default().to_owned(),
                kind: part("type").map_or(Ok(SchemaType::Bytes), str::parse)?,
                schema: data.to_vec(),
                properties: text_map(&read_deep_json(part("properties").unwrap_or("{}").as_bytes())?),
            })
        };
        let encoding = match property(KEY_VALUE_ENCODING) {
            None | Some("INLINE") => KeyValueEncoding::Inline,
            Some("SEPARATED") => KeyValueEncoding::Separated,
            Some(other) => return Err(SchemaError::new(format!("{other:?} is neither INLINE nor SEPARATED"))),
        };
        let [key, value] =
            [0, 1].map(|index| half(HALVES[index], data[index]).map_err(|why| why.within(HALVES[index])));
        Ok((key?, value?, encoding))
    }

    /// The body that Pulsar's REST API takes: `name`, `type`, `schema` and `properties`.
    pub fn to_rest_json(&self) -> Result<String, SchemaError> {
        let schema = match self.kind {
            SchemaType::KeyValue => {
                let embedded = |half: Self| match half.kind.has_definition() {
                    true => read_deep_json(&half.schema),
                    false => Ok(Value::from("")),
                };
                let (key, value, _) = self.halves()?;
                json!({"key": embedded(key)?, "value": embedded(value)?}).to_string()
            }
            _ => String::from_utf8(self.schema.clone()).map_err(|_| SchemaError::new("the definition is not UTF-8"))?,
        };
        let kind = self.kind.to_string();
        Ok(json!({"name": self.name, "type": kind, "schema": schema, "properties": self.properties}).to_string())
    }

    /// Reads such a body, or the API's answer, which has `data` in place of `schema`.
    pub fn from_rest_json(text: &str) -> Result<Self, SchemaError> {
        let json: Value = read_deep_json(text.as_bytes())?;
        let kind = json["type"].as_str().ok_or_else(|| SchemaError::new("\"type\" is missing"))?.parse()?;
        let mut schema = definition_bytes(json.get("schema").unwrap_or(&json["data"]));
        if kind == SchemaType::KeyValue {
            let halves: Value = read_deep_json(&schema)?;
            let [key, value] = HALVES.map(|role| definition_bytes(&halves[role]));
            schema = join_halves([&key, &value]);
        }
        let name = json["name"].as_str().unwrap_or_default().to_owned();
        Ok(Self { name, kind, schema, properties: text_map(&json["properties"]) })
    }
}

/// A definition stands in JSON as a string, or embedded as it is.
fn definition_bytes(json: &Value) -> Vec<u8> {
    match json {
        Value::Null => Vec::new(),
        Value::String(text) => text.clone().into(),
        embedded => embedded.to_string().into(),
    }
}

fn text_map(json: &Value) -> BTreeMap<String, String> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    json.as_object().into_iter().flatten().map(|(name, value)| (name.clone(), text(value))).collect()
}

fn join_halves(halves: [&[u8]; 2]) -> Vec<u8> {
    halves.iter().flat_map(|half| [&(half.len() as u32).to_be_bytes()[..], half].concat()).collect()
}

fn split_halves(mut data: &[u8]) -> Option<[&[u8]; 2]> {
    let mut take = || {
        let (length, rest) = data.split_first_chunk()?;
        let half;
        (half, data) = rest.split_at_checked(i32::from_be_bytes(*length).max(0) as usize)?;
        Some(half)
    };
    Some([take()?, take()?])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_type_keeps_its_name_and_number() {
        for (kind, name, number) in TYPES {
            assert_eq!((kind.to_string().as_str(), kind.to_wire()), (name, number));
            assert_eq!((name.parse(), SchemaType::from_wire(number)), (Ok(kind), Some(kind)));
        }
        let mistake = "INT_32".parse::<SchemaType>().unwrap_err().to_string();
        assert_eq!(mistake, r#"Pulsar has no schema type "INT_32"; the nearest is INT32"#);
    }

    #[test]
    fn a_pair_goes_between_its_wire_and_rest_forms() {
        let mut key = SchemaInfo::new(SchemaType::String, "");
        key.properties.insert("__charset".to_owned(), "UTF-16".to_owned());
        let value = SchemaInfo::new(SchemaType::Avro, r#"{"type":"record","name":"R","fields":[]}"#);
        let pair = SchemaInfo::key_value(&key, &value, KeyValueEncoding::Separated);
        assert_eq!(pair.schema[..8], [0, 0, 0, 0, 0, 0, 0, 40]);
        assert_eq!(pair.halves().unwrap(), (key, value, KeyValueEncoding::Separated));

        let rest = pair.to_rest_json().unwrap();
        let text = &serde_json::from_str::<Value>(&rest).unwrap()["schema"];
        assert_eq!(text, r#"{"key":"","value":{"type":"record","name":"R","fields":[]}}"#);
        assert_eq!(SchemaInfo::from_rest_json(&rest).unwrap(), pair);
        for length in 0..pair.schema.len() {
            assert!(SchemaInfo { schema: pair.schema[..length].to_vec(), ..pair.clone() }.halves().is_err());
        }
    }
}
