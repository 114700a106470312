//! The type model written as an Avro schema.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde_json::{Value, json};

use crate::nesting::too_deep;
use crate::{Enum, Field, MAX_NESTING, RecordId, Schema, SchemaError, TextForm, TimeUnit, Type, variant};

pub fn print(schema: &Schema) -> Result<String, SchemaError> {
    let mut printer = Printer { schema, names: HashMap::new(), taken: HashSet::new() };
    let mut json = printer.print(&schema.root, 0)?;
    schema.variants.iter().for_each(|mark| variant::print(mark, &mark.path, &mut json));
    Ok(json.to_string())
}

#[derive(PartialEq, Eq, Hash)]
enum Named {
    Record(usize),
    Enum(*const Enum),
    Fixed(Arc<str>, usize),
}

struct Printer<'a> {
    schema: &'a Schema,
    names: HashMap<Named, String>,
    taken: HashSet<String>,
}

impl Printer<'_> {
    fn print(&mut self, ty: &Type, depth: usize) -> Result<Value, SchemaError> {
        if depth > MAX_NESTING {
            return Err(too_deep());
        }
        let logical = |base: &str, name: &str| json!({"type": base, "logicalType": name});
        Ok(match ty {
            Type::Null | Type::Boolean | Type::Int | Type::Long | Type::Float | Type::Double | Type::Bytes => {
                self.schema.type_name(ty).into()
            }
            Type::Byte | Type::Short => "int".into(),
            Type::String(TextForm::Number) => json!({"type": "string", "java-class": "java.math.BigDecimal"}),
            Type::String(_) => "string".into(),
            Type::Fixed { name, size } => self.fixed(name, *size, json!({})),
            Type::Uuid { binary: false } => logical("string", "uuid"),
            Type::Uuid { binary: true } => self.fixed(&"Uuid".into(), 16, json!({"logicalType": "uuid"})),
            Type::UnsignedLong => json!({"type": "bytes", "logicalType": "decimal", "precision": 20, "scale": 0}),
            Type::Decimal(decimal) => {
                let (precision, scale) = (decimal.precision, decimal.scale);
                let json = json!({"type": "bytes", "logicalType": "decimal", "precision": precision, "scale": scale});
                match decimal.fixed_size {
                    Some(size) => self.fixed(&format!("Decimal_{precision}_{scale}").into(), size, json),
                    None => json,
                }
            }
            Type::Date => logical("int", "date"),
            Type::Time(TimeUnit::Millis) => logical("int", "time-millis"),
            Type::Time(_) => logical("long", "time-micros"),
            Type::Timestamp { unit, zoned } => {
                let unit = format!("{unit:?}").to_lowercase();
                logical("long", &format!("{}timestamp-{unit}", if *zoned { "" } else { "local-" }))
            }
            Type::Enum(declared) => self.enumeration(declared),
            Type::List(element) => json!({"type": "array", "items": self.print(element, depth + 1)?}),
            Type::Map { value, .. } => json!({"type": "map", "values": self.print(value, depth + 1)?}),
            Type::Record(id) => self.record(*id, depth)?,
            Type::Union(branches) => {
                branches.iter().map(|branch| self.print(branch, depth + 1)).collect::<Result<_, _>>()?
            }
            Type::Any | Type::AnyObject => return Err(SchemaError::new("Avro has no type for a value of any shape")),
        })
    }

    /// The name to define a type under. The error is its name if it has been defined already.
    fn name(&mut self, named: Named, wish: &str) -> Result<String, Value> {
        if let Some(name) = self.names.get(&named) {
            return Err(name.as_str().into());
        }
        let mut name = wish.to_owned();
        while !self.taken.insert(name.clone()) {
            name = format!("{wish}_{}", self.taken.len() + name.len() - wish.len());
        }
        self.names.insert(named, name.clone());
        Ok(name)
    }

    fn fixed(&mut self, name: &Arc<str>, size: usize, mut json: Value) -> Value {
        match self.name(Named::Fixed(name.clone(), size), name) {
            Ok(name) => {
                (json["type"], json["size"]) = ("fixed".into(), size.into());
                with_name(json, &name)
            }
            Err(reference) => reference,
        }
    }

    fn enumeration(&mut self, declared: &Arc<Enum>) -> Value {
        let mut json = match self.name(Named::Enum(Arc::as_ptr(declared)), &declared.name) {
            Ok(name) => with_name(json!({"type": "enum"}), &name),
            Err(reference) => return reference,
        };
        json["symbols"] = declared.symbols().collect();
        if let Some(default) = &declared.default {
            json["default"] = default.as_str().into();
        }
        if !declared.values.is_empty() {
            json["values"] = declared.values.as_slice().into();
        }
        json
    }

    fn record(&mut self, id: RecordId, depth: usize) -> Result<Value, SchemaError> {
        let record = self.schema.record(id);
        let mut json = match self.name(Named::Record(id.index()), &record.name) {
            Ok(name) => with_name(json!({"type": "record"}), &name),
            Err(reference) => return Ok(reference),
        };
        let fields = record.fields.iter().map(|field| self.field(field, depth).map_err(|why| why.within(&field.name)));
        json["fields"] = fields.collect::<Result<_, _>>()?;
        record.variant.iter().for_each(|mark| variant::print(mark, &[], &mut json));
        if !record.aliases.is_empty() {
            json["aliases"] = record.aliases.as_slice().into();
        }
        Ok(json)
    }

    fn field(&mut self, field: &Field, depth: usize) -> Result<Value, SchemaError> {
        let mut json = json!({"name": field.name, "type": self.print(&field.ty, depth + 1)?});
        for mark in &field.variants {
            // In the definition of a record, the mark would hold for the record's other uses too.
            let is_record = mark.path.is_empty() && matches!(field.ty.present(), Type::Record(_));
            variant::print(mark, &mark.path, if is_record { &mut json } else { &mut json["type"] });
        }
        if let Some(doc) = &field.doc {
            json["doc"] = doc.as_str().into();
        }
        // A Protobuf field's default only marks that it may be left out.
        if let Some(default) = field.default.as_ref().filter(|_| field.number.is_none() || field.ty.is_nullable()) {
            json["default"] = crate::read_deep_json(default.as_bytes())?;
        }
        if !field.aliases.is_empty() {
            json["aliases"] = field.aliases.as_slice().into();
        }
        Ok(json)
    }
}

/// The namespace is always written, or a type without one would inherit that of the record around it.
fn with_name(mut json: Value, full_name: &str) -> Value {
    let (namespace, name) = full_name.rsplit_once('.').unwrap_or(("", full_name));
    (json["name"], json["namespace"]) = (name.into(), namespace.into());
    json
}
