//! XML Schema, parsed for the shape of its documents: elements, attributes, how often they occur, and their types.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::{Element, local_name};
use crate::avro::MAX_DECIMAL_DIGITS;
use crate::nesting::too_deep;
use crate::visits::{BYTES_FOR_A_LOOK, Visits};
use crate::xml::{ATTRIBUTE_MARK, TEXT_FIELD};
use crate::{Decimal, Enum, Field, MAX_NESTING, MessageType, Record, RecordId, Schema, SchemaError, TextForm};
use crate::{TimeUnit, Type, Wire, suggestion};

/// The root is the element or type called `name`, or else the first element.
pub(crate) fn parse_xsd(text: &str, name: &str) -> Result<MessageType, SchemaError> {
    let document = Element::parse(text).map_err(|error| SchemaError::new(error.message))?;
    let named =
        document.children.iter().filter_map(|child| Some(((child.name.as_str(), child.attribute("name")?), child)));
    let mut parser = Parser {
        document: &document,
        globals: named.rev().collect(),
        schema: Schema::of(Type::Null),
        records: HashMap::new(),
        visits: Visits::default(),
    };
    let root = (parser.global("element", name).or(parser.global("complexType", name)))
        .or(document.children_named("element").next())
        .ok_or_else(|| SchemaError::new("the schema declares no element"))?;
    let root_name = root.attribute("name").unwrap_or(name);
    parser.schema.root =
        if root.name == "element" { parser.type_of(root, 0)? } else { parser.complex_type(root, root_name, 0)? };
    Ok(MessageType { schema: parser.schema, wire: Wire::Xml { root: root_name.to_owned() } })
}

struct Parser<'a> {
    document: &'a Element,
    /// The first declaration of each kind and name at the top of the file.
    globals: HashMap<(&'a str, &'a str), &'a Element>,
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
    fn global(&self, kind: &str, name: &str) -> Option<&'a Element> {
        self.globals.get(&(kind, local_name(name))).copied()
    }

    fn undeclared(&self, kind: &str, name: &str) -> SchemaError {
        let hint = suggestion(name, self.document.children_named(kind).filter_map(|element| element.attribute("name")));
        SchemaError::new(format!("the {kind} {name:?} is not declared in this file{hint}"))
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
            (Some(complex), ..) => self.complex_type(complex, local_name(name), depth),
            (_, Some(simple), _) => self.simple_type(simple, local_name(name), depth),
            (None, None, built_in) => built_in.ok_or_else(|| self.undeclared("complexType", name)),
        }
    }

    fn simple_type(&mut self, simple: &'a Element, name: &str, depth: usize) -> Result<Type, SchemaError> {
        let Some(restriction) = simple.children_named("restriction").next() else { return Ok(Type::TEXT) };
        let base = restriction.attribute("base").map_or(Ok(Type::TEXT), |base| self.named_type(base, depth))?;
        let facets = |facet| restriction.children_named(facet).filter_map(|facet| facet.attribute("value"));
        let bytes = facets("enumeration").map(str::len).sum::<usize>();
        self.visits.count_bytes(bytes + BYTES_FOR_A_LOOK * restriction.children.len())?;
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
        let mut names = HashSet::new();
        if let Some(again) = fields.iter().find(|field| !names.insert(&field.name)) {
            return Err(SchemaError::new(format!("{:?} is declared twice in one type", again.name)));
        }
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
        self.visits.count_bytes(BYTES_FOR_A_LOOK * parent.children.len())?;
        for child in &parent.children {
            let occurs = Occurs {
                optional: outer.optional || parent.name == "choice" || child.attribute("minOccurs") == Some("0"),
                repeated: outer.repeated || child.attribute("maxOccurs").is_some_and(|most| most != "1"),
            };
            let declared = match child.attribute("ref") {
                Some(name) => self.global(&child.name, name).ok_or_else(|| self.undeclared(&child.name, name))?,
                None => child,
            };
            match (child.name.as_str(), child.attribute("base")) {
                ("element" | "attribute", _) => {
                    let field = self.field(child, declared, occurs, depth)?;
                    self.visits.count_bytes(
                        size_of::<Field>() + field.name.len() + field.default.as_ref().map_or(0, String::len),
                    )?;
                    fields.push(field);
                }
                ("extension" | "restriction", Some(base)) => {
                    match self.global("complexType", base) {
                        Some(base) if child.name == "extension" => self.gather(base, occurs, fields, depth)?,
                        None if parent.name == "simpleContent" => {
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

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(elements: &str, globals: &str) -> Result<MessageType, SchemaError> {
        let root = format!(r#"<element name="r"><complexType><sequence>{elements}</sequence></complexType></element>"#);
        parse_xsd(&format!("<schema>{root}{globals}</schema>"), "r")
    }

    fn elements(count: usize, ty: impl Fn(usize) -> String) -> String {
        (0..count)
            .map(|index| format!(r#"<element name="e{index}" type="{}"/>"#, ty(index)))
            .collect::<Vec<_>>()
            .concat()
    }

    #[test]
    fn many_types_are_found_by_name() {
        let types: Vec<_> = (0..5000).map(|index| format!(r#"<simpleType name="T{index}"/>"#)).collect();
        let schema = parse(&elements(5000, |index| format!("T{index}")), &types.concat()).unwrap().schema;
        assert_eq!(schema.records()[0].fields.len(), 5000);
        let twice = parse(&elements(1, |_| "int".to_owned()).repeat(2), "").unwrap_err();
        assert_eq!(twice.to_string(), r#""e0" is declared twice in one type"#);
    }

    #[test]
    fn symbols_count_for_each_element_that_takes_them() {
        let restriction = format!(r#"<restriction><enumeration value="{}"/></restriction>"#, "s".repeat(1 << 20));
        let parsed =
            parse(&elements(100, |_| "T".to_owned()), &format!(r#"<simpleType name="T">{restriction}</simpleType>"#));
        assert!(parsed.unwrap_err().to_string().contains("limit of 64 MiB"));
    }
}
