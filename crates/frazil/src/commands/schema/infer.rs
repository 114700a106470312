//! `frazil schema infer`.

use frazil_columns::{Column, Kind, Primitive, REST};
use frazil_engine::job::{Job, print_schema_block};
use frazil_engine::{Error, ErrorKind, preview};
use serde_json::{Map, Value, json};

use crate::terminal::print;

/// `job` prints one topic.
pub async fn infer_schema(job: &Job, json: bool) -> Result<(), Error> {
    let Some(preview) = preview(job, None).await.pop().transpose()? else { return Ok(()) };
    let columns: Vec<_> = preview.next.columns.iter().filter(|column| column.name != REST).cloned().collect();
    let is_bytes = matches!(&columns[..], [only] if only.kind == Kind::Primitive(Primitive::Binary));
    if columns.is_empty() || is_bytes {
        return Err(ErrorKind::Failed.because("the topic has no JSON objects with values to infer a schema from"));
    }
    if !preview.is_inferred {
        tracing::warn!("the topic has a schema, which a job uses without being told; these are its fields");
    }
    if !json {
        return print(print_schema_block(&columns));
    }
    let mut schema = json!({"$schema": "https://json-schema.org/draft/2020-12/schema", "type": "object"});
    schema["properties"] = properties(&columns);
    print(format!("{schema:#}").lines())
}

fn properties(columns: &[Column]) -> Value {
    columns.iter().map(|column| (column.name.clone(), json_schema(column))).collect::<Map<_, _>>().into()
}

/// A sample cannot show that a key is never missing or null.
fn json_schema(column: &Column) -> Value {
    let nullable = |word: &str| json!([word, "null"]);
    match &column.kind {
        Kind::Struct(columns) => json!({"type": nullable("object"), "properties": properties(columns)}),
        Kind::List(element) => json!({"type": nullable("array"), "items": json_schema(element)}),
        Kind::Map(entry) => json!({"type": nullable("object"), "additionalProperties": json_schema(&entry[1])}),
        Kind::Primitive(Primitive::Boolean) => json!({"type": nullable("boolean")}),
        Kind::Primitive(Primitive::Int | Primitive::Long) => json!({"type": nullable("integer")}),
        Kind::Primitive(Primitive::Float | Primitive::Double | Primitive::Decimal { .. }) => {
            json!({"type": nullable("number")})
        }
        Kind::Primitive(_) => json!({"type": nullable("string")}),
        Kind::Variant(_) => json!({}),
    }
}
