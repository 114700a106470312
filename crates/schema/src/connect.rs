//! Kafka Connect's and Debezium's logical types, and the schemas that Connect's JSON converter puts in each message.

use serde_json::Value;

use crate::avro::MAX_DECIMAL_DIGITS;
use crate::nesting::too_deep;
use crate::{Decimal, Field, JsonDialect, MAX_NESTING, MessageType, Record, Schema, SchemaError, TextForm, TimeUnit};
use crate::{Type, read_deep_json};

/// For a decimal that names none: the most that a column holds.
const DEFAULT_PRECISION: u64 = 38;

/// What travels under a logical type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Carried {
    Integer,
    Text,
    Bytes,
    Record,
}

/// None for a name that is not known, or does not fit what is carried.
pub(crate) fn logical_type(name: &str, carried: Carried, parameters: &Value) -> Option<Type> {
    use TimeUnit::{Micros, Millis, Nanos};
    let name = name.strip_prefix("org.apache.kafka.").or_else(|| name.strip_prefix("io.debezium."))?;
    Some(match (name, carried) {
        ("connect.data.Decimal", Carried::Bytes) => decimal(parameters)?,
        ("connect.data.Date" | "time.Date", Carried::Integer) => Type::Date,
        ("connect.data.Time" | "time.Time", Carried::Integer) => Type::Time(Millis),
        ("time.MicroTime", Carried::Integer) => Type::Time(Micros),
        ("time.NanoTime", Carried::Integer) => Type::Time(Nanos),
        ("connect.data.Timestamp", Carried::Integer) => Type::Timestamp { unit: Millis, zoned: true },
        ("time.Timestamp", Carried::Integer) => Type::Timestamp { unit: Millis, zoned: false },
        ("time.MicroTimestamp", Carried::Integer) => Type::Timestamp { unit: Micros, zoned: false },
        ("time.NanoTimestamp", Carried::Integer) => Type::Timestamp { unit: Nanos, zoned: false },
        ("time.ZonedTimestamp" | "time.IsoTimestamp", Carried::Text) => Type::String(TextForm::Instant),
        ("data.Uuid", Carried::Text) => Type::Uuid { binary: false },
        ("data.VariableScaleDecimal", Carried::Record) => Type::String(TextForm::ScaledDecimal),
        _ => return None,
    })
}

fn decimal(parameters: &Value) -> Option<Type> {
    let number = |name: &str| parameters[name].as_i64().or_else(|| parameters[name].as_str()?.parse().ok());
    let scale = number("scale")?;
    if scale < 0 {
        return Some(Type::String(TextForm::Rounded { zeros: scale.unsigned_abs().try_into().ok()? }));
    }
    let precision = number("connect.decimal.precision").and_then(|digits| digits.try_into().ok());
    let precision = precision.unwrap_or(DEFAULT_PRECISION).max(scale.unsigned_abs());
    let decimal = Decimal { precision: precision as u32, scale: scale as u32, fixed_size: None };
    (1..=MAX_DECIMAL_DIGITS).contains(&precision).then_some(Type::Decimal(decimal))
}

/// An Avro type that Connect's converter has made.
pub(crate) fn in_avro(object: &serde_json::Map<String, Value>) -> Option<Type> {
    let field_is = |index: usize, name: &str, ty: &str| {
        let field = &object["fields"][index];
        field["name"] == name && field["type"] == ty
    };
    let carried = match object.get("type")?.as_str()? {
        "int" | "long" => Carried::Integer,
        "string" => Carried::Text,
        "bytes" => Carried::Bytes,
        "record" if object.get("fields")?.as_array()?.len() == 2 => {
            (field_is(0, "scale", "int") && field_is(1, "value", "bytes")).then_some(Carried::Record)?
        }
        _ => return None,
    };
    let parameters = object.get("connect.parameters").unwrap_or(&Value::Null);
    logical_type(object.get("connect.name")?.as_str()?, carried, parameters)
}

/// A JSON Schema that Connect's converter has made.
pub(crate) fn in_json_schema(json: &Value) -> Option<Type> {
    let carried = match json["type"].as_str()? {
        "string" | "number" if json["connect.type"] == "bytes" => Carried::Bytes,
        "integer" => Carried::Integer,
        "string" => Carried::Text,
        "object" => Carried::Record,
        _ => return None,
    };
    logical_type(json["title"].as_str()?, carried, &json["connect.parameters"])
}

/// The `schema` that stands beside a message's `payload`.
pub fn parse(text: &[u8]) -> Result<MessageType, SchemaError> {
    let mut schema = Schema::of(Type::Null);
    schema.root = parse_type(&read_deep_json(text)?, &mut schema, 0)?;
    Ok(MessageType::json(schema, JsonDialect::Connect))
}

fn parse_type(json: &Value, schema: &mut Schema, depth: usize) -> Result<Type, SchemaError> {
    if depth > MAX_NESTING {
        return Err(too_deep());
    }
    let (kind, name) = (json["type"].as_str().unwrap_or_default(), json["name"].as_str());
    let logical = |carried| logical_type(name?, carried, &json["parameters"]);
    let ty = match kind {
        "boolean" => Type::Boolean,
        "int8" | "int16" | "int32" => logical(Carried::Integer).unwrap_or(Type::Int),
        "int64" => logical(Carried::Integer).unwrap_or(Type::Long),
        "float" | "float32" => Type::Float,
        "double" | "float64" => Type::Double,
        "string" => logical(Carried::Text).unwrap_or(Type::TEXT),
        "bytes" => logical(Carried::Bytes).unwrap_or(Type::Bytes),
        "array" => Type::List(Box::new(parse_type(&json["items"], schema, depth + 1)?)),
        "map" if json["keys"]["type"] == "string" => Type::map_of(parse_type(&json["values"], schema, depth + 1)?),
        // With other keys it is written as a list of pairs.
        "map" => Type::Any,
        "struct" => match logical(Carried::Record) {
            Some(ty) => ty,
            None => {
                let fields = parse_fields(&json["fields"], schema, depth)?;
                Type::Record(schema.add_record(Record::new(name.unwrap_or("Struct"), fields)))
            }
        },
        _ => return Err(SchemaError::new(format!("Kafka Connect has no type {kind:?}"))),
    };
    Ok(if json["optional"] == true { ty.or_null() } else { ty })
}

fn parse_fields(list: &Value, schema: &mut Schema, depth: usize) -> Result<Vec<Field>, SchemaError> {
    let (mut fields, mut names) = (Vec::new(), std::collections::HashSet::new());
    for json in list.as_array().ok_or_else(|| SchemaError::new("a struct needs a list of fields"))? {
        let name = json["field"].as_str().filter(|name| !name.is_empty() && names.insert(*name));
        let name = name.ok_or_else(|| SchemaError::new("a field has no name, or that of another"))?;
        let ty = parse_type(json, schema, depth + 1).map_err(|error| error.within(name))?;
        let default = ty.is_nullable().then(|| "null".to_owned());
        fields.push(Field { doc: json["doc"].as_str().map(str::to_owned), default, ..Field::new(name, ty) });
    }
    Ok(fields)
}

/// The type of the rows in Debezium's change events of this type. Every field may be null, since a database may log
/// only the key of a row that is deleted.
pub fn row_of_change(event: MessageType) -> Result<MessageType, SchemaError> {
    let mut schema = event.schema;
    let row = match schema.root.present() {
        Type::Record(id) => schema.record(*id).fields.iter().find(|field| field.name == "after"),
        _ => None,
    };
    let Some(&Type::Record(row)) = row.map(|field| field.ty.present()) else {
        return Err(SchemaError::new("it has no struct named after, as a change event of Debezium's has"));
    };
    for field in &mut schema.record_mut(row).fields {
        (field.ty, field.default) = (field.ty.clone().or_null(), Some("null".to_owned()));
    }
    schema.root = Type::Record(row);
    Ok(MessageType::json(schema, JsonDialect::Connect))
}
