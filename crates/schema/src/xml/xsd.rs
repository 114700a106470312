//! XML Schema, parsed for the shape of its documents: elements, attributes, how often they occur, and their types.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Element, local_name};
use crate::avro::MAX_DECIMAL_DIGITS;
use crate::nesting::too_deep;
use crate::visits::Visits;
use crate::xml::{ATTRIBUTE_MARK, TEXT_FIELD};
use crate::{Decimal, Enum, Field, MAX_NESTING, MessageType, Record, RecordId, Schema, SchemaError, TextForm};
use crate::{TimeUnit, Type, Wire, suggestion};

/// The root is the element or type called `name`, or else the first element.
pub(crate) fn parse_xsd(text: &str, name: &str) -> Result<MessageType, SchemaError> {
    let document = Element::parse(text).map_err(SchemaError::new)?;
    let mut parser = Parser {
        document: &document,
        schema: Schema::of(Type::Null),
        records: HashMap::new(),
        visits: Visits::default(),
    };
    let root = (parser.global("element", name).or(parser.global("complexType", name)).ok())
        .or(document.children_named("element").next())
        .ok_or_else(|| SchemaError::new("the schema declares no element"))?;
    let root_name = root.attribute("name").unwrap_or(name);
    parser.schema.root =
        if root.name == "element" { parser.type_of(root, 0)? } else { parser.complex_type(root, root_name, 0)? };
    Ok(MessageType { schema: parser.schema, wire: Wire::Xml { root: root_name.to_owned() } })
}

struct Parser<'a> {
    document: &'a Element,
    schema: Schema,
    /// By the place in the document, so that a type can refer to itself.
    records: HashMap<*const Element, RecordId>,
    visits: Visits,
}

#[derive(Clone, Copy, Default)]
struct Occurs {
    optional: bool,
    repeated: bool,
}

impl<'a> Parser<'a> {
    fn global(&self, kind: &'a str, name: &str) -> Result<&'a Element, SchemaError> {
        let declared = || self.document.children_named(kind);
        declared().find(|element| element.attribute("name") == Some(local_name(name))).ok_or_else(|| {
            let hint = suggestion(name, declared().filter_map(|element| element.attribute("name")));
            SchemaError::new(format!("the {kind} {name:?} is not declared in this file{hint}"))
        })
    }

    fn deeper(&mut self, depth: usize) -> Result<usize, SchemaError> {
        self.visits.count()?;
        if depth < 2 * MAX_NESTING { Ok(depth + 1) } else { Err(too_deep()) }
    }

    /// Of an element or an attribute.
    fn type_of(&mut self, declaration: &'a Element, depth: usize) -> Result<Type, SchemaError> {
        let name = declaration.attribute("name").unwrap_or_default();
        if let Some(type_name) = declaration.attribute("type") {
            self.named_type(type_name, depth)
        } else if let Some(complex) = declaration.children_named("complexType").next() {
            self.complex_type(complex, name, depth)
        } else if let Some(simple) = declaration.children_named("simpleType").next() {
            self.simple_type(simple, name, depth)
        } else {
            Ok(if declaration.name == "attribute" { Type::TEXT } else { Type::Any })
        }
    }

    fn named_type(&mut self, name: &str, depth: usize) -> Result<Type, SchemaError> {
        let depth = self.deeper(depth)?;
        match (self.global("complexType", name), self.global("simpleType", name), built_in(local_name(name))) {
            (_, _, Some(ty)) if name.starts_with("xs") => Ok(ty),
            (Ok(complex), ..) => self.complex_type(complex, local_name(name), depth),
            (_, Ok(simple), _) => self.simple_type(simple, local_name(name), depth),
            (Err(missing), _, built_in) => built_in.ok_or(missing),
        }
    }

    fn simple_type(&mut self, simple: &'a Element, name: &str, depth: usize) -> Result<Type, SchemaError> {
        let Some(restriction) = simple.children_named("restriction").next() else { return Ok(Type::TEXT) };
        let base = restriction.attribute("base").map_or(Ok(Type::TEXT), |base| self.named_type(base, depth))?;
        let facets = |facet| restriction.children_named(facet).filter_map(|facet| facet.attribute("value"));
        let digits = |facet| facets(facet).next()?.parse::<u32>().ok();
        Ok(match (base, digits("totalDigits"), digits("fractionDigits")) {
            (Type::String(TextForm::Plain), ..) if facets("enumeration").next().is_some() => {
                Type::Enum(Arc::new(Enum::new(name.to_owned(), facets("enumeration").map(str::to_owned))))
            }
            // All of the total digits may stand before the point.
            (Type::String(TextForm::Number), Some(total @ 1..), Some(scale))
                if u64::from(total) + u64::from(scale) <= MAX_DECIMAL_DIGITS =>
            {
                Type::Decimal(Decimal { precision: total + scale, scale, fixed_size: None })
            }
            (base, ..) => base,
        })
    }

    fn complex_type(&mut self, complex: &'a Element, name: &str, depth: usize) -> Result<Type, SchemaError> {
        if let Some(id) = self.records.get(&(complex as _)) {
            return Ok(Type::Record(*id));
        }
        let id = self.schema.add_record(Record::new(name, Vec::new()));
        self.records.insert(complex, id);
        let mut fields = Vec::new();
        self.gather(complex, Occurs::default(), &mut fields, depth)?;
        self.schema.record_mut(id).fields = fields;
        Ok(Type::Record(id))
    }

    /// Adds the fields that the children of `parent` declare.
    fn gather(
        &mut self,
        parent: &'a Element,
        outer: Occurs,
        fields: &mut Vec<Field>,
        depth: usize,
    ) -> Result<(), SchemaError> {
        let depth = self.deeper(depth)?;
        for child in &parent.children {
            let occurs = Occurs {
                optional: outer.optional || parent.name == "choice" || child.attribute("minOccurs") == Some("0"),
                repeated: outer.repeated || child.attribute("maxOccurs").is_some_and(|most| most != "1"),
            };
            let declared = child.attribute("ref").map_or(Ok(child), |name| self.global(&child.name, name))?;
            match (child.name.as_str(), child.attribute("base")) {
                ("element" | "attribute", _) => {
                    let field = self.field(child, declared, occurs, depth)?;
                    if fields.iter().any(|known| known.name == field.name) {
                        return Err(SchemaError::new(format!("{:?} is declared twice in one type", field.name)));
                    }
                    fields.push(field);
                }
                ("extension" | "restriction", Some(base)) => {
                    match self.global("complexType", base) {
                        Ok(base) if child.name == "extension" => self.gather(base, occurs, fields, depth)?,
                        Err(_) if parent.name == "simpleContent" => {
                            fields.push(Field::new(TEXT_FIELD, self.named_type(base, depth)?));
                        }
                        _ => {}
                    }
                    self.gather(child, occurs, fields, depth)?;
                }
                ("annotation", _) => {}
                _ => self.gather(declared, occurs, fields, depth)?,
            }
        }
        Ok(())
    }

    fn field(
        &mut self,
        used: &Element,
        declared: &'a Element,
        occurs: Occurs,
        depth: usize,
    ) -> Result<Field, SchemaError> {
        let name = declared.attribute("name").filter(|name| !name.is_empty());
        let name = name.ok_or_else(|| SchemaError::new(format!("an {} has no name", declared.name)))?;
        let ty = self.type_of(declared, depth).map_err(|error| error.within(name))?;
        let default =
            [used, declared].into_iter().find_map(|node| node.attribute("default").or(node.attribute("fixed")));
        let default = default.map(|text| serde_json::Value::from(text).to_string());
        if declared.name == "attribute" {
            let ty = if used.attribute("use") == Some("required") { ty } else { ty.or_null() };
            return Ok(Field { default, ..Field::new(format!("{ATTRIBUTE_MARK}{name}"), ty) });
        }
        let ty = if declared.attribute("nillable") == Some("true") { ty.or_null() } else { ty };
        Ok(match occurs {
            Occurs { repeated: true, .. } => {
                Field { default: Some("[]".to_owned()), ..Field::new(name, Type::List(Box::new(ty))) }
            }
            Occurs { optional: true, .. } => Field { default, ..Field::new(name, ty.or_null()) },
            _ => Field { default, ..Field::new(name, ty) },
        })
    }
}

fn built_in(name: &str) -> Option<Type> {
    const TEXTS: &str = "string normalizedString token language Name NCName NMTOKEN NMTOKENS ID IDREF IDREFS ENTITY \
        ENTITIES QName NOTATION anyURI anySimpleType hexBinary duration gYear gYearMonth gMonth gMonthDay gDay";
    Some(match name {
        "boolean" => Type::Boolean,
        "byte" => Type::Byte,
        "short" => Type::Short,
        "int" | "unsignedShort" | "unsignedByte" => Type::Int,
        "long" | "integer" | "unsignedInt" => Type::Long,
        "positiveInteger" | "negativeInteger" | "nonPositiveInteger" | "nonNegativeInteger" => Type::Long,
        "unsignedLong" => Type::UnsignedLong,
        "float" => Type::Float,
        "double" => Type::Double,
        "decimal" => Type::String(TextForm::Number),
        "base64Binary" => Type::Bytes,
        "date" => Type::Date,
        "time" => Type::Time(TimeUnit::Nanos),
        "dateTime" | "dateTimeStamp" => Type::Timestamp { unit: TimeUnit::Nanos, zoned: true },
        "anyType" => Type::Any,
        _ => return TEXTS.split(' ').any(|text| text == name).then_some(Type::TEXT),
    })
}
