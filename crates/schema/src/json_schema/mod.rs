//! JSON Schema, parsed for the shape of its values. A validator checks the rest of what it says.

mod dialect;
mod link;
mod resolve;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

pub use dialect::{Draft, TYPES};
pub use link::{check_references, link, needs};
pub use resolve::{LinkError, join};
use serde_json::Value;

use crate::nesting::too_deep;
use crate::unions::{differ_in_json, first_clash};
use crate::visits::{BYTES_FOR_A_LOOK, Visits};
use crate::{Constraint, Field, JsonDialect, MAX_NESTING, MessageType, Record, RecordId, Schema, SchemaError};
use crate::{TimeUnit, Type, VariantMark, Wire, connect, read_deep_json, variant};

pub(crate) fn parse(text: &str, name: &str) -> Result<MessageType, SchemaError> {
    parse_document(read_deep_json(text.as_bytes())?, name, false)
}

/// A schema as a registry holds it: of draft 7 unless it names another, and with the texts that its references name.
/// A `format` is not asserted, since producers' serializers let it pass.
pub fn parse_with_imports(text: &str, name: &str, imports: &[(String, String)]) -> Result<MessageType, SchemaError> {
    parse_document(linked(text, imports)?, name, false)
}

/// The same, with Kafka Connect's types.
pub(crate) fn parse_registered(text: &str, imports: &[(String, String)]) -> Result<MessageType, SchemaError> {
    parse_document(linked(text, imports)?, "Value", true)
}

fn linked(text: &str, imports: &[(String, String)]) -> Result<Value, SchemaError> {
    let root = read_deep_json(text.as_bytes())?;
    let in_import = |import: &str, reason: &dyn std::fmt::Display| SchemaError::new(format!("{import}: {reason}"));
    let read = imports.iter().map(|(import, text)| {
        read_deep_json(text.as_bytes()).map(|json| (import.as_str(), json)).map_err(|error| in_import(import, &error))
    });
    let imports: Vec<_> = read.collect::<Result<_, _>>()?;
    link(&root, &imports).map_err(|error| match error.import {
        Some(index) => in_import(imports[index].0, &error.reason),
        None => SchemaError::new(error.reason),
    })
}

fn parse_document(document: Value, name: &str, takes_connect_types: bool) -> Result<MessageType, SchemaError> {
    let mut parser = Parser {
        document: &document,
        schema: Schema::of(Type::Null),
        records: HashMap::new(),
        open: vec![],
        visits: Visits::default(),
        takes_connect_types,
        has_connect_types: false,
    };
    parser.schema.root = parser.parse(&document, name)?;
    let variants = variant::in_json_schema(&document, &document, &mut parser.visits)?;
    let schema = Schema { variants, ..parser.schema };
    if parser.has_connect_types {
        // Connect writes decimals in base64 under the type `number`, so its messages would fail their own schema.
        return Ok(MessageType::json(schema, JsonDialect::Connect));
    }
    let constraints = vec![Constraint { place: Vec::new(), json_schema: Arc::new(document) }];
    Ok(MessageType { schema, wire: Wire::Json { dialect: JsonDialect::Plain, constraints } })
}

struct Parser<'a> {
    document: &'a Value,
    schema: Schema,
    /// By the place in the document, so that a record can refer to itself.
    records: HashMap<*const Value, RecordId>,
    /// The schemas that are being parsed, outermost first.
    open: Vec<*const Value>,
    visits: Visits,
    takes_connect_types: bool,
    has_connect_types: bool,
}

impl<'a> Parser<'a> {
    fn parse(&mut self, json: &'a Value, name: &str) -> Result<Type, SchemaError> {
        self.visits.count()?;
        self.visits.count_bytes(members(json, "enum").count())?;
        if self.open.len() > MAX_NESTING {
            return Err(too_deep());
        }
        if self.open.contains(&(json as _)) && json.get("$ref").is_none() {
            let record = self.records.get(&(json as _)).map_or(Type::Any, |id| Type::Record(*id));
            return Ok(if kinds(json).contains(&"null") { record.or_null() } else { record });
        }
        self.open.push(json);
        let ty = self.parse_keywords(json, json.get("title").and_then(Value::as_str).unwrap_or(name));
        self.open.pop();
        ty
    }

    fn parse_keywords(&mut self, json: &'a Value, name: &str) -> Result<Type, SchemaError> {
        if !json.is_object() && !json.is_boolean() {
            return Err(SchemaError::new(format!("{json} is not a JSON Schema")));
        }
        if let Some(ty) = connect::in_json_schema(json).filter(|_| self.takes_connect_types) {
            self.has_connect_types = true;
            return Ok(ty);
        }
        let has_properties = json.get("properties").is_some();
        if let Some((target, target_name)) = self.reference(json)?.filter(|_| !has_properties) {
            return self.parse(target, target_name);
        }
        let alternatives: Vec<_> = members(json, "oneOf").chain(members(json, "anyOf")).collect();
        let mut kinds = kinds(json);
        let members = if !alternatives.is_empty() && !has_properties && kinds.iter().all(|kind| *kind == "object") {
            alternatives.into_iter().map(|member| self.parse(member, name)).collect::<Result<_, _>>()?
        } else {
            if kinds.is_empty() {
                match &members(json, "allOf").collect::<Vec<_>>()[..] {
                    [only] if !has_properties => return self.parse(only, name),
                    _ if !self.parts_with_properties(json)?.is_empty() => kinds.push("object"),
                    _ => return Ok(Type::Any),
                }
            }
            kinds.into_iter().map(|kind| self.parse_kind(kind, json, name)).collect::<Result<_, _>>()?
        };
        Ok(self.union(members))
    }

    fn reference(&self, json: &'a Value) -> Result<Option<(&'a Value, &'a str)>, SchemaError> {
        let Some(reference) = json.get("$ref").and_then(Value::as_str) else { return Ok(None) };
        let target = reference.strip_prefix('#').and_then(|pointer| self.document.pointer(pointer));
        let target = target.ok_or_else(|| SchemaError::new(format!("{reference:?} is not a place in this file")))?;
        Ok(Some((target, reference.rsplit('/').next().unwrap_or(reference))))
    }

    fn parse_kind(&mut self, kind: &str, json: &'a Value, name: &str) -> Result<Type, SchemaError> {
        let subschema = |keyword| json.get(keyword).filter(|inner| inner.is_object());
        Ok(match (kind, json.get("format").and_then(Value::as_str)) {
            ("null", _) => Type::Null,
            ("boolean", _) => Type::Boolean,
            ("integer", _) => Type::Long,
            ("number", _) => Type::Double,
            ("string", Some("date-time")) => Type::Timestamp { unit: TimeUnit::Nanos, zoned: true },
            ("string", Some("date")) => Type::Date,
            ("string", Some("uuid")) => Type::Uuid { binary: false },
            ("string", _) => Type::TEXT,
            ("array", _) => Type::List(Box::new(match subschema("items") {
                Some(items) if json.get("prefixItems").is_none() => self.parse(items, name)?,
                _ => Type::Any,
            })),
            ("object", _) => match (self.parts_with_properties(json)?, subschema("additionalProperties")) {
                (parts, _) if !parts.is_empty() => Type::Record(self.record(json, &parts, name)?),
                (_, Some(values)) if json.get("patternProperties").is_none() => Type::map_of(self.parse(values, name)?),
                _ => Type::AnyObject,
            },
            _ => return Err(SchemaError::new(format!("there is no type {kind:?}{}", crate::suggestion(kind, TYPES)))),
        })
    }

    /// The schemas that give this one properties, and whether each applies to every value.
    fn parts_with_properties(&mut self, json: &'a Value) -> Result<Vec<(&'a Value, bool)>, SchemaError> {
        let (mut parts, mut known, mut next) = (vec![(json, true)], HashSet::from([std::ptr::from_ref(json)]), 0);
        while let Some(&(part, always)) = parts.get(next) {
            self.visits.count()?;
            next += 1;
            let certain = self.reference(part)?.map(|(target, _)| target).into_iter().chain(members(part, "allOf"));
            let conditional = ["then", "else"].into_iter().filter_map(|keyword| part.get(keyword));
            let possible = members(part, "oneOf").chain(members(part, "anyOf")).chain(conditional);
            for (inner, always) in certain.map(|inner| (inner, always)).chain(possible.map(|inner| (inner, false))) {
                if known.insert(std::ptr::from_ref(inner)) {
                    parts.push((inner, always));
                }
            }
        }
        parts.retain(|(part, _)| part.get("properties").and_then(Value::as_object).is_some_and(|all| !all.is_empty()));
        Ok(parts)
    }

    fn record(&mut self, json: &Value, parts: &[(&'a Value, bool)], name: &str) -> Result<RecordId, SchemaError> {
        if let Some(id) = self.records.get(&(json as _)) {
            return Ok(*id);
        }
        let id = self
            .schema
            .add_record(Record { variant: VariantMark::on(|name| json.get(name)), ..Record::new(name, Vec::new()) });
        self.records.insert(json, id);
        let certain = parts.iter().filter(|(_, always)| *always).map(|(part, _)| *part).chain([json]);
        let required: Vec<_> = certain.flat_map(|part| members(part, "required")).filter_map(Value::as_str).collect();
        self.visits
            .count_bytes(name.len() + required.iter().map(|name| BYTES_FOR_A_LOOK + name.len()).sum::<usize>())?;
        let required: HashSet<_> = required.into_iter().collect();
        let (mut fields, mut names) = (Vec::new(), HashSet::new());
        for (name, property) in parts.iter().filter_map(|(part, _)| part["properties"].as_object()).flatten() {
            let doc = property.get("description").and_then(Value::as_str);
            self.visits.count_bytes(BYTES_FOR_A_LOOK + name.len() + doc.map_or(0, str::len))?;
            if name.is_empty() || !names.insert(name) {
                continue;
            }
            let ty = self.parse(property, name).map_err(|error| error.within(name))?;
            let (ty, default) =
                if required.contains(name.as_str()) { (ty, None) } else { (ty.or_null(), Some("null".into())) };
            let variants = variant::in_json_schema(property, self.document, &mut self.visits)?;
            fields.push(Field { doc: doc.map(str::to_owned), default, variants, ..Field::new(name, ty) });
        }
        self.schema.record_mut(id).fields = fields;
        Ok(id)
    }

    /// Members that cannot be told apart leave the shape open.
    fn union(&self, members: Vec<Type>) -> Type {
        let mut flat = Vec::new();
        for member in members {
            match member {
                Type::Union(inner) => flat.extend(inner),
                member => flat.push(member),
            }
        }
        let is_nullable = flat.iter().any(Type::is_nullable);
        let has_double = flat.iter().any(|member| matches!(member, Type::Double));
        flat.retain(|member| !(member.is_nullable() || (has_double && matches!(member, Type::Long))));
        flat.dedup_by(|one, other| one.is_scalar() && self.schema.type_name(one) == self.schema.type_name(other));
        let ty = match &flat[..] {
            [] => Type::Null,
            [only] => only.clone(),
            _ if first_clash(&self.schema, &flat, differ_in_json).is_some() => Type::Any,
            _ => Type::Union(flat),
        };
        if is_nullable { ty.or_null() } else { ty }
    }
}

fn members<'a>(json: &'a Value, keyword: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    json.get(keyword).and_then(Value::as_array).into_iter().flatten()
}

/// The types that a schema names, or else those of the values that it lists.
fn kinds(json: &Value) -> Vec<&str> {
    match json.get("type") {
        Some(Value::String(kind)) => vec![kind],
        Some(kinds) => kinds.as_array().into_iter().flatten().filter_map(Value::as_str).collect(),
        None => {
            let kind_of = |value: &Value| match value {
                Value::Null => "null",
                Value::Bool(_) => "boolean",
                Value::Number(number) if number.is_i64() => "integer",
                Value::Number(_) => "number",
                Value::String(_) => "string",
                Value::Array(_) => "array",
                Value::Object(_) => "object",
            };
            let mut kinds: Vec<_> = members(json, "enum").chain(json.get("const")).map(kind_of).collect();
            kinds.sort_unstable();
            kinds.dedup();
            kinds
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn properties(count: usize, schema: &Value) -> Value {
        (0..count).map(|index| (format!("p{index}"), schema.clone())).collect()
    }

    #[test]
    fn a_record_may_be_very_wide() {
        let required: Vec<_> = (1..40_000).map(|index| format!("p{index}")).collect();
        let document = json!({"properties": properties(40_000, &json!({"type": "string"})), "required": required});
        let schema = parse_document(document, "R", false).unwrap().schema;
        let optional = schema.records()[0].fields.iter().filter(|field| field.ty.is_nullable());
        assert!(optional.map(|field| field.name.as_str()).eq(["p0"]));
    }

    #[test]
    fn a_description_counts_for_each_record_that_takes_it() {
        let base = json!({"properties": {"a": {"description": "d".repeat(1 << 20)}}});
        let derived = json!({"$ref": "#/$defs/base", "properties": {"b": {}}});
        let document = json!({"properties": properties(100, &derived), "$defs": {"base": base}});
        assert!(parse_document(document, "R", false).unwrap_err().to_string().contains("limit of 64 MiB"));
    }
}
