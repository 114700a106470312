//! A schema as text without whitespace.

use std::fmt::{Display, Write};

use frazil_schema::short_name;

use super::model::{Attributes, Body, Field, Named, Primitive, Schema, Shape, Type, namespace_of};
use crate::typed_json::{Json, quoted};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Layout {
    /// The order of keys of Avro's Java library. Imported types stay names.
    Printed,
    /// The same, with each imported type defined where it is first used.
    Resolved,
    /// Full names, and aliases and attributes sorted.
    Normalized,
}

pub(super) fn print(schema: &Schema, layout: Layout) -> String {
    let is_defined = schema.named.iter().map(|named| named.is_imported && layout != Layout::Resolved).collect();
    let mut printer = Printer { schema, is_normalized: layout == Layout::Normalized, is_defined, out: String::new() };
    printer.ty(&schema.root, "");
    printer.out
}

struct Printer<'a> {
    schema: &'a Schema,
    is_normalized: bool,
    is_defined: Vec<bool>,
    out: String,
}

impl Printer<'_> {
    fn member(&mut self, key: &str, json: impl Display) {
        let comma = if self.out.ends_with('{') { "" } else { "," };
        let _ = write!(self.out, "{comma}{}:{json}", quoted(key));
    }

    fn text(&mut self, key: &str, text: Option<&str>) {
        text.into_iter().for_each(|text| self.member(key, quoted(text)));
    }

    fn list<T>(&mut self, items: &[T], mut print: impl FnMut(&mut Self, &T)) {
        self.out.push('[');
        for (index, item) in items.iter().enumerate() {
            self.out.push_str(if index == 0 { "" } else { "," });
            print(self, item);
        }
        self.out.push(']');
    }

    fn aliases(&mut self, mut aliases: Vec<String>) {
        if self.is_normalized {
            aliases.sort();
        }
        if !aliases.is_empty() {
            self.member("aliases", serde_json::Value::from(aliases));
        }
    }

    fn attributes(&mut self, mut members: Vec<&(String, Json)>) {
        if self.is_normalized {
            members.sort_by_key(|(key, _)| key);
        }
        members.into_iter().for_each(|(key, json)| self.member(key, json));
    }

    fn relative<'n>(&self, name: &'n str, namespace: &str) -> &'n str {
        let is_keyword = Primitive::named(short_name(name)).is_some()
            || ["record", "error", "enum", "fixed", "array", "map"].contains(&short_name(name));
        if self.is_normalized || is_keyword || namespace_of(name) != namespace { name } else { short_name(name) }
    }

    fn ty(&mut self, ty: &Type, namespace: &str) {
        let schema = self.schema;
        let content = match &ty.shape {
            Shape::Union(branches) => return self.list(branches, |printer, branch| printer.ty(branch, namespace)),
            Shape::Named(id) if !self.is_defined[*id] => {
                self.is_defined[*id] = true;
                return self.definition(&schema.named[*id], &ty.attributes, namespace);
            }
            Shape::Array(inner) => Some(("items", inner)),
            Shape::Map(inner) => Some(("values", inner)),
            Shape::Primitive(_) | Shape::Named(_) => None,
        };
        let name = quoted(self.relative(schema.name_of(ty), namespace));
        if content.is_none() && ty.attributes.members.is_empty() {
            return self.out.push_str(&name);
        }
        self.out.push('{');
        self.member("type", name);
        if let Some((key, inner)) = content {
            self.member(key, "");
            self.ty(inner, namespace);
        }
        self.attributes(ty.attributes.members.iter().collect());
        self.out.push('}');
    }

    /// The attributes of the use join the definition that takes its place.
    fn definition(&mut self, named: &Named, of_use: &Attributes, enclosing: &str) {
        let namespace = namespace_of(&named.name);
        let kind = if matches!(named.body, Body::Record { is_error: true, .. }) { "error" } else { named.kind() };
        self.out.push('{');
        if self.is_normalized {
            self.text("name", Some(&named.name));
            self.text("namespace", (namespace.is_empty() && !enclosing.is_empty()).then_some(""));
            self.text("type", Some(kind));
        } else {
            self.text("type", Some(kind));
            self.text("name", Some(named.short_name()));
            self.text("namespace", (namespace != enclosing).then_some(namespace));
        }
        self.text("doc", named.doc.as_deref());
        match &named.body {
            Body::Record { fields, .. } => {
                self.member("fields", "");
                self.list(fields, |printer, field| printer.field(field, namespace));
            }
            Body::Enum { symbols, default, .. } => {
                self.member("symbols", serde_json::Value::from(symbols.as_slice()));
                self.text("default", default.as_deref());
            }
            Body::Fixed { size } => self.member("size", size),
        }
        let mut attributes = named.attributes.merged(of_use);
        attributes.retain(|(key, _)| !named.has_keyword(key));
        self.attributes(attributes);
        let alias = |alias: &String| match self.relative(alias, namespace) {
            bare if !alias.contains('.') && !namespace.is_empty() => format!(".{bare}"),
            relative => relative.to_owned(),
        };
        self.aliases(named.aliases.iter().map(alias).collect());
        self.out.push('}');
    }

    fn field(&mut self, field: &Field, namespace: &str) {
        self.out.push('{');
        self.text("name", Some(&field.name));
        self.member("type", "");
        self.ty(&field.ty, namespace);
        self.text("doc", field.doc.as_deref());
        field.default.iter().for_each(|default| self.member("default", default));
        self.text("order", field.order.as_deref());
        self.aliases(field.aliases.clone());
        self.attributes(field.attributes.members.iter().collect());
        self.out.push('}');
    }
}
