//! Avro schemas, parsed as leniently as Pulsar stores them: names are not checked and neither are defaults.

mod print;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

pub use print::print;
use serde_json::{Map, Value};

use crate::model::check_length;
use crate::nesting::{read_deep_json, too_deep};
use crate::visits::Visits;
use crate::{Decimal, Enum, Field, MAX_NESTING, Record, RecordId, Schema, SchemaError, TextForm, TimeUnit, Type};
use crate::{VariantMark, connect, variant};

/// Far beyond any real use, and small enough that printing such a number is quick.
pub(crate) const MAX_DECIMAL_DIGITS: u64 = 10_000;
/// Parquet gives a fixed column's length as a 32-bit integer.
const MAX_FIXED_SIZE: u64 = i32::MAX as u64;

/// Java describes these classes as records without fields, and writes them into JSON as numbers.
const JAVA_INSTANT_CLASSES: [&str; 5] =
    ["java.util.Date", "java.sql.Date", "java.sql.Timestamp", "java.time.OffsetDateTime", "java.time.ZonedDateTime"];

/// An attribute of a field in the description of JSON: the key that it stands for, where Avro forbids that as a name.
pub const JSON_NAME: &str = "json-name";
/// An attribute of a record without fields in the description of JSON: it stands for `any` value, or any `object`.
pub const JSON_SHAPE: &str = "json-shape";

/// What the schema describes. Pulsar's JSON topics are described by Avro schemas too.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Payload {
    Avro,
    Json,
}

pub fn parse(text: &[u8], payload: Payload) -> Result<Schema, SchemaError> {
    Parser::new(payload, false).finish(text)
}

/// A schema as a registry holds it, with Kafka Connect's types. Each import comes after those that it uses.
pub(crate) fn parse_registered(text: &str, imports: &[(String, String)]) -> Result<Schema, SchemaError> {
    let mut parser = Parser::new(Payload::Avro, true);
    for (name, text) in imports {
        let parsed = read_deep_json(text.as_bytes()).and_then(|json| parser.parse_type(&json, "", 0));
        parsed.map_err(|error| SchemaError::new(format!("{name}: {error}")))?;
        parser.imported.extend(parser.named.drain());
    }
    parser.finish(text.as_bytes())
}

type Object = Map<String, Value>;

struct Parser {
    payload: Payload,
    records: Vec<Record>,
    named: HashMap<String, Type>,
    /// A text may define one of these again.
    imported: HashMap<String, Type>,
    has_connect_types: bool,
    visits: Visits,
}

impl Parser {
    fn new(payload: Payload, has_connect_types: bool) -> Self {
        let (records, named, imported, visits) = Default::default();
        Self { payload, records, named, imported, has_connect_types, visits }
    }

    fn finish(mut self, text: &[u8]) -> Result<Schema, SchemaError> {
        let json = read_deep_json(text)?;
        let root = self.parse_type(&json, "", 0)?;
        Ok(Schema { root, records: self.records, variants: variant::in_avro(&json, &mut self.visits)? })
    }

    fn defined(&self, name: &str) -> Option<&Type> {
        self.named.get(name).or_else(|| self.imported.get(name))
    }

    fn parse_type(&mut self, json: &Value, namespace: &str, depth: usize) -> Result<Type, SchemaError> {
        if depth > MAX_NESTING {
            return Err(too_deep());
        }
        match json {
            Value::String(name) => self.resolve(name, namespace),
            Value::Array(branches) => self.parse_union(branches, namespace, depth),
            Value::Object(object) => self.parse_object(object, namespace, depth),
            other => Err(SchemaError::new(format!("{other} is not a type"))),
        }
    }

    fn resolve(&self, name: &str, namespace: &str) -> Result<Type, SchemaError> {
        Ok(match name {
            "null" => Type::Null,
            "boolean" => Type::Boolean,
            "int" => Type::Int,
            "long" => Type::Long,
            "float" => Type::Float,
            "double" => Type::Double,
            "bytes" => Type::Bytes,
            "string" => Type::String(TextForm::Plain),
            _ => (self.defined(&qualify(name, namespace)).or_else(|| self.defined(name)).cloned())
                .ok_or_else(|| SchemaError::new(format!("the type {name:?} is not defined")))?,
        })
    }

    fn parse_union(&mut self, branches: &[Value], namespace: &str, depth: usize) -> Result<Type, SchemaError> {
        let mut parsed = Vec::with_capacity(branches.len());
        for branch in branches {
            match self.parse_type(branch, namespace, depth + 1)? {
                Type::Union(_) => return Err(SchemaError::new("a union holds another union")),
                branch => parsed.push(branch),
            }
        }
        Ok(if parsed.iter().any(|branch| matches!(branch, Type::Any)) {
            Type::Any.or_null()
        } else {
            Type::Union(parsed)
        })
    }

    fn parse_object(&mut self, object: &Object, namespace: &str, depth: usize) -> Result<Type, SchemaError> {
        let kind = member(object, "type")?;
        if let Some(ty) = self.has_connect_types.then(|| connect::in_avro(object)).flatten() {
            return if kind == "record" { self.define(full_name(object, namespace)?, ty) } else { Ok(ty) };
        }
        match kind.as_str() {
            Some("record" | "error") => self.parse_record(object, namespace, depth),
            Some("enum") => self.parse_enum(object, namespace),
            Some("fixed") => {
                let size = (member(object, "size")?.as_u64().filter(|size| *size <= MAX_FIXED_SIZE))
                    .ok_or_else(|| SchemaError::new("the size of a fixed must be a whole number of bytes"))?;
                let name = full_name(object, namespace)?;
                let ty = self.annotate(Type::Fixed { name: name.as_str().into(), size: size as usize }, object);
                self.define(name, ty)
            }
            Some("array") => {
                Ok(Type::List(Box::new(self.parse_type(member(object, "items")?, namespace, depth + 1)?)))
            }
            Some("map") => Ok(Type::map_of(self.parse_type(member(object, "values")?, namespace, depth + 1)?)),
            Some(name) => Ok(self.annotate(self.resolve(name, namespace)?, object)),
            None => self.parse_type(kind, namespace, depth + 1),
        }
    }

    fn define(&mut self, name: String, ty: Type) -> Result<Type, SchemaError> {
        if self.named.contains_key(&name) {
            return Err(SchemaError::new(format!("the type {name:?} is defined twice")));
        }
        self.named.insert(name, ty.clone());
        Ok(ty)
    }

    fn parse_enum(&mut self, object: &Object, namespace: &str) -> Result<Type, SchemaError> {
        let name = full_name(object, namespace)?;
        let symbols = (member(object, "symbols")?.as_array())
            .and_then(|symbols| (0..).zip(symbols).map(|(n, symbol)| Some((n, symbol.as_str()?.to_owned()))).collect())
            .ok_or_else(|| SchemaError::new(format!("the symbols of {name:?} must be a list of strings")))?;
        let default = text(object, "default").map(str::to_owned);
        let values = object.get("values").and_then(|values| values.as_array()?.iter().map(Value::as_i64).collect());
        let declared = Enum { name: name.clone(), symbols, default, values: values.unwrap_or_default() };
        self.define(name, Type::Enum(Arc::new(declared)))
    }

    fn parse_record(&mut self, object: &Object, namespace: &str, depth: usize) -> Result<Type, SchemaError> {
        let name = full_name(object, namespace)?;
        let declared = (member(object, "fields")?.as_array())
            .ok_or_else(|| SchemaError::new(format!("the fields of {name:?} must be a list")))?;
        if self.payload == Payload::Json && declared.is_empty() && JAVA_INSTANT_CLASSES.contains(&name.as_str()) {
            return self.define(name, Type::Timestamp { unit: TimeUnit::Millis, zoned: true });
        }
        match text(object, JSON_SHAPE).filter(|_| self.payload == Payload::Json) {
            Some("any") => return self.define(name, Type::Any),
            Some("object") => return self.define(name, Type::AnyObject),
            _ => {}
        }

        let id = RecordId(self.records.len());
        self.records.push(Record::default());
        self.define(name.clone(), Type::Record(id))?;
        let inner_namespace = name.rsplit_once('.').map_or("", |(namespace, _)| namespace);
        let mut names = HashSet::new();
        let mut fields = Vec::with_capacity(declared.len());
        for json in declared {
            let field = self.parse_field(json, inner_namespace, depth)?;
            if !names.insert(field.name.clone()) {
                return Err(SchemaError::new(format!("{name:?} has two fields named {:?}", field.name)));
            }
            fields.push(field);
        }
        let variant = VariantMark::on(|name| object.get(name));
        self.records[id.0] = Record { aliases: aliases(object), variant, ..Record::new(name, fields) };
        Ok(Type::Record(id))
    }

    fn parse_field(&mut self, json: &Value, namespace: &str, depth: usize) -> Result<Field, SchemaError> {
        let object = json.as_object().ok_or_else(|| SchemaError::new("a field must be a JSON object"))?;
        let key = text(object, JSON_NAME).filter(|_| self.payload == Payload::Json);
        let name = key.or(text(object, "name")).filter(|name| !name.is_empty());
        let name = name.ok_or_else(|| SchemaError::new("a field has no name"))?;
        let ty = (member(object, "type").and_then(|ty| self.parse_type(ty, namespace, depth + 1)))
            .map_err(|error| error.within(name))?;
        Ok(Field {
            name: name.to_owned(),
            ty,
            doc: text(object, "doc").map(str::to_owned),
            aliases: aliases(object),
            number: None,
            default: object.get("default").map(Value::to_string),
            variants: variant::in_avro(json, &mut self.visits)?,
        })
    }

    /// Applies a logical type. One that is unknown or does not fit is ignored, as Avro's specification asks.
    fn annotate(&self, base: Type, object: &Object) -> Type {
        use TimeUnit::{Micros, Millis, Nanos};
        match (text(object, "logicalType").or(text(object, "java-class")).unwrap_or_default(), &base) {
            ("decimal", Type::Bytes) => decimal(object, None).unwrap_or(base),
            ("decimal", Type::Fixed { size, .. }) => decimal(object, Some(*size)).unwrap_or(base),
            ("uuid", Type::String(_)) => Type::Uuid { binary: false },
            ("uuid", Type::Fixed { size: 16, .. }) => Type::Uuid { binary: true },
            ("date", Type::Int) => Type::Date,
            ("time-millis", Type::Int) => Type::Time(Millis),
            ("time-micros", Type::Long) => Type::Time(Micros),
            ("timestamp-millis", Type::Long) => Type::Timestamp { unit: Millis, zoned: true },
            ("timestamp-micros", Type::Long) => Type::Timestamp { unit: Micros, zoned: true },
            ("timestamp-nanos", Type::Long) => Type::Timestamp { unit: Nanos, zoned: true },
            ("local-timestamp-millis", Type::Long) => Type::Timestamp { unit: Millis, zoned: false },
            ("local-timestamp-micros", Type::Long) => Type::Timestamp { unit: Micros, zoned: false },
            ("local-timestamp-nanos", Type::Long) => Type::Timestamp { unit: Nanos, zoned: false },
            ("java.math.BigDecimal" | "java.math.BigInteger", Type::String(_)) => Type::String(TextForm::Number),
            ("java.lang.Character", Type::Int) if self.payload == Payload::Json => Type::String(TextForm::Plain),
            _ => base,
        }
    }
}

fn decimal(object: &Object, fixed_size: Option<usize>) -> Option<Type> {
    let precision = object.get("precision")?.as_u64().filter(|digits| (1..=MAX_DECIMAL_DIGITS).contains(digits))?;
    let scale = object.get("scale").map_or(Some(0), Value::as_u64).filter(|scale| *scale <= precision)?;
    Some(Type::Decimal(Decimal { precision: precision as u32, scale: scale as u32, fixed_size }))
}

fn aliases(object: &Object) -> Vec<String> {
    let listed = object.get("aliases").and_then(Value::as_array).into_iter().flatten();
    listed.filter_map(Value::as_str).map(str::to_owned).collect()
}

fn member<'a>(object: &'a Object, name: &str) -> Result<&'a Value, SchemaError> {
    object.get(name).ok_or_else(|| SchemaError::new(format!("{name:?} is missing")))
}

fn text<'a>(object: &'a Object, name: &str) -> Option<&'a str> {
    object.get(name)?.as_str()
}

fn full_name(object: &Object, namespace: &str) -> Result<String, SchemaError> {
    let name = text(object, "name").ok_or_else(|| SchemaError::new("a record, enum or fixed has no name"))?;
    check_length(qualify(name, text(object, "namespace").unwrap_or(namespace)))
}

fn qualify(name: &str, namespace: &str) -> String {
    if name.contains('.') || namespace.is_empty() { name.to_owned() } else { format!("{namespace}.{name}") }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn error(text: &str) -> String {
        parse(text.as_bytes(), Payload::Avro).unwrap_err().to_string()
    }

    #[test]
    fn accepts_what_pulsar_stores_and_strict_parsers_refuse() {
        let text = r#"{"type":"record","name":"R","namespace":"a.Outer$","fields":[
            {"name":"s","type":"string","default":null},{"name":"next","type":["null","R"]}]}"#;
        let schema = parse(text.as_bytes(), Payload::Avro).unwrap();
        assert_eq!(schema.records()[0].name, "a.Outer$.R");
        assert!(
            matches!(&schema.records()[0].fields[1].ty, Type::Union(b) if matches!(b[1], Type::Record(RecordId(0))))
        );
    }

    #[test]
    fn an_error_names_the_field() {
        let text = r#"{"type":"record","name":"R","fields":[
            {"name":"a","type":{"type":"record","name":"A","fields":[{"name":"b","type":"strnig"}]}}]}"#;
        assert_eq!(error(text), r#"the type "strnig" is not defined (at a.b)"#);
    }

    #[test]
    fn a_decimal_that_cannot_be_is_its_underlying_type() {
        let text = br#"{"type":"bytes","logicalType":"decimal","precision":2,"scale":3}"#;
        assert!(matches!(parse(text, Payload::Avro).unwrap().root, Type::Bytes));
    }

    #[test]
    fn nesting_is_limited() {
        let nested = |n| format!("{}\"int\"{}", r#"{"type":"array","items":"#.repeat(n), "}".repeat(n));
        assert!(parse(nested(128).as_bytes(), Payload::Avro).is_ok());
        assert!(error(&nested(129)).contains("limit of 128"));
        assert!(error(&nested(100_000)).contains("limit of 128"));
    }

    #[test]
    fn a_full_name_is_limited() {
        let within = |bytes| format!(r#"{{"type":"fixed","size":1,"name":"F","namespace":"{}"}}"#, "n".repeat(bytes));
        assert!(parse(within(1022).as_bytes(), Payload::Avro).is_ok());
        assert_eq!(error(&within(1023)), "a full name is longer than the limit of 1024 bytes");
    }
}
