//! Registering a schema that a writer brings along.

use std::collections::HashMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use frazil_schema::language::Declared;
use frazil_schema::protobuf::{NativeFiles, is_built_in};
use frazil_schema::pulsar::{SchemaInfo, SchemaType};
use frazil_schema::{Constraint, Wire};
use serde_json::{Value, json};

use crate::{Client, Error, ErrorKind, Method, Registered, encode_segment};

/// A schema in a language that registries take.
#[derive(Debug, Clone)]
pub enum Draft {
    Avro(String),
    JsonSchema(String),
    Protobuf(NativeFiles),
}

impl Draft {
    pub fn of_info(info: &SchemaInfo) -> Option<Self> {
        match info.kind {
            SchemaType::Avro => String::from_utf8(info.schema.clone()).ok().map(Self::Avro),
            SchemaType::ProtobufNative => NativeFiles::parse(&info.schema).map(Self::Protobuf),
            _ => None,
        }
    }

    pub fn of(declared: &Declared) -> Option<Self> {
        match (&declared.message.wire, &declared.info) {
            (Wire::Json { constraints, .. }, _) => match &constraints[..] {
                [Constraint { place, json_schema }] if place.is_empty() => {
                    Some(Self::JsonSchema(json_schema.to_string()))
                }
                _ => None,
            },
            (Wire::Avro, None) => frazil_schema::avro::print(&declared.message.schema).ok().map(Self::Avro),
            (_, info) => Self::of_info(info.as_ref()?),
        }
    }

    /// For Protobuf.
    pub fn message(&self) -> Option<&str> {
        if let Self::Protobuf(files) = self { Some(&files.message) } else { None }
    }
}

impl Client {
    /// A subject that has the schema already is not written to. Protobuf's imports are registered under their paths.
    pub async fn register(&self, subject: &str, draft: &Draft) -> Result<Registered, Error> {
        let schema = match draft {
            Draft::Avro(text) => json!({"schema": text}),
            Draft::JsonSchema(text) => json!({"schemaType": "JSON", "schema": text}),
            Draft::Protobuf(native) => {
                let (mut versions, mut schema) = (HashMap::new(), Value::Null);
                for (index, file) in native.files.iter().enumerate().filter(|(_, file)| !is_built_in(&file.name)) {
                    let reference = |name| Some(json!({"name": name, "subject": name, "version": versions.get(name)?}));
                    let references: Vec<_> = file.imports.iter().filter_map(reference).collect();
                    let text = BASE64.encode(&file.descriptor);
                    schema = json!({"schemaType": "PROTOBUF", "schema": text, "references": references});
                    if index + 1 < native.files.len() {
                        versions.insert(&file.name, self.record_of(&file.name, &schema).await?["version"].take());
                    }
                }
                schema
            }
        };
        self.registered_from(self.record_of(subject, &schema).await?).await
    }

    async fn record_of(&self, subject: &str, schema: &Value) -> Result<Value, Error> {
        let path = format!("/subjects/{}", encode_segment(subject));
        match self.call(Method::POST, &path, Some(schema)).await {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            outcome => return outcome,
        }
        self.call(Method::POST, &format!("{path}/versions"), Some(schema)).await?;
        self.call(Method::POST, &path, Some(schema)).await
    }
}
