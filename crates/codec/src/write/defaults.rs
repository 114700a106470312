//! The defaults of fields, between generic values and the JSON that an Avro schema holds them in.

use frazil_schema::{Field, Schema, Type, Value};

use super::json::{JsonWriter, Style};
use super::{Fit, Origin, write_avro};
use crate::avro::AvroMessage;
use crate::fault::Fault;
use crate::sink::{ValueSink, field_names, parse_json};

/// A default can lean on further defaults, each for many fields, so every step counts as this many levels.
const LEVELS_PER_DEFAULT: usize = 24;

/// None if the field has no default, or one that does not fit its type.
pub(crate) fn default_value(schema: &Schema, field: &Field, depth: usize) -> Option<Value> {
    let default = parse_json(field.default.as_ref()?.as_bytes()).ok()?;
    match (&field.ty, default) {
        (ty, Value::Null) if ty.is_nullable() => Some(Value::Null),
        (Type::Long, default @ Value::Integer(_)) | (Type::String(_), default @ Value::String(_)) => Some(default),
        (Type::List(_), Value::List(items)) if items.is_empty() => Some(Value::List(items)),
        // Written and read again, it comes out exactly as the same value in a message would.
        (ty, default) => {
            let mut bytes = Vec::new();
            write_avro(&Fit::new(schema, Origin::AvroDefault), ty, &default, &mut bytes, depth + LEVELS_PER_DEFAULT)
                .ok()?;
            let message = AvroMessage { schema, root: ty, bytes: &bytes };
            let names = if ty.present().is_scalar() { Vec::new() } else { field_names(schema) };
            ValueSink::collect_as(ty, schema, &names, message).ok()
        }
    }
}

pub fn default_text(schema: &Schema, ty: &Type, value: &Value) -> Result<String, Fault> {
    let mut out = Vec::new();
    JsonWriter { fit: &Fit::new(schema, Origin::Program), style: Style::AvroDefault, out: &mut out }
        .value(ty, value, 0)?;
    Ok(String::from_utf8_lossy(&out).into_owned())
}
