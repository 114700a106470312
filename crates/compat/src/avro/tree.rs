//! The field tree, and types in words.

use std::collections::HashSet;
use std::fmt::{self, Write};

use super::model::{Body, Logical, Schema, Shape, Type, clipped};
use crate::FieldNode;
use crate::fields::path_of;
use crate::typed_json::Json;

/// A type is described at every use, so the words for it are bounded.
const MAX_DESCRIPTION_BYTES: usize = 200;

pub(super) struct Tree {
    pub nodes: Vec<FieldNode>,
    /// For each named type, the path that its fields are listed under.
    homes: Vec<Option<String>>,
}

impl Tree {
    pub fn of(schema: &Schema) -> Self {
        let mut tree = Self { nodes: Vec::new(), homes: vec![None; schema.named.len()] };
        tree.nodes = tree.inside(schema, &schema.root, "");
        tree
    }

    pub fn path_of(&self, record: usize, field: &str) -> String {
        path_of(self.homes[record].as_deref().unwrap_or_default(), field)
    }

    fn inside(&mut self, schema: &Schema, ty: &Type, path: &str) -> Vec<FieldNode> {
        match &ty.shape {
            Shape::Array(inner) | Shape::Map(inner) => self.inside(schema, inner, path),
            Shape::Union(branches) => self.branches(schema, branches, path),
            Shape::Named(id) if self.homes[*id].is_none() => {
                self.homes[*id] = Some(path.to_owned());
                let nodes = schema.named[*id].fields().iter().map(|field| {
                    let path = path_of(path, &field.name);
                    FieldNode {
                        name: field.name.clone(),
                        ty: schema.describe(&field.ty) + if field.attributes.is_variant { " (variant)" } else { "" },
                        optional: field.ty.is_nullable(),
                        default: field.default.as_ref().map(Json::to_string),
                        doc: field.doc.clone(),
                        aliases: field.aliases.clone(),
                        fields: self.inside(schema, &field.ty, &path),
                        path,
                        ..FieldNode::default()
                    }
                });
                nodes.collect()
            }
            Shape::Named(_) | Shape::Primitive(_) => Vec::new(),
        }
    }

    /// Where several branches hold records, each has a node, so that no two fields share a path.
    fn branches(&mut self, schema: &Schema, branches: &[Type], path: &str) -> Vec<FieldNode> {
        let holders: Vec<_> = branches.iter().filter(|branch| holds_record(schema, branch)).collect();
        if let [only] = holders[..] {
            return self.inside(schema, only, path);
        }
        let mut names = HashSet::new();
        let nodes = holders.into_iter().map(|branch| {
            let (full, named) = (schema.name_of(branch), branch.id().map(|id| &schema.named[id]));
            let short = frazil_schema::short_name(full);
            let name = if names.insert(short) { short.to_owned() } else { full.replace('.', "_") };
            let name = clipped(&name, MAX_DESCRIPTION_BYTES / 2);
            let path = path_of(path, &name);
            // What a type says of itself is given once, like its fields.
            let first = named.filter(|_| branch.id().is_some_and(|id| self.homes[id].is_none()));
            let aliases = first.iter().flat_map(|named| &named.aliases);
            FieldNode {
                name,
                ty: schema.describe(branch),
                optional: true,
                doc: first.and_then(|named| named.doc.clone()),
                aliases: aliases.map(|alias| frazil_schema::short_name(alias).to_owned()).collect(),
                fields: self.inside(schema, branch, &path),
                path,
                ..FieldNode::default()
            }
        });
        nodes.collect()
    }
}

fn holds_record(schema: &Schema, ty: &Type) -> bool {
    match &ty.shape {
        Shape::Primitive(_) => false,
        Shape::Array(inner) | Shape::Map(inner) => holds_record(schema, inner),
        Shape::Union(branches) => branches.iter().any(|branch| holds_record(schema, branch)),
        Shape::Named(id) => matches!(schema.named[*id].body, Body::Record { .. }),
    }
}

/// Refuses whatever comes after its bound.
struct Bounded(String);

impl Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let room = MAX_DESCRIPTION_BYTES.saturating_sub(self.0.len());
        self.0.push_str(&clipped(text, room));
        if text.len() > room { Err(fmt::Error) } else { Ok(()) }
    }
}

impl Schema {
    /// Such as `array<long (timestamp-millis)> or null`.
    pub(super) fn describe(&self, ty: &Type) -> String {
        let mut words = Bounded(String::new());
        let _ = self.write_type(ty, &mut words);
        words.0
    }

    fn write_type(&self, ty: &Type, out: &mut Bounded) -> fmt::Result {
        match &ty.shape {
            Shape::Primitive(primitive) => out.write_str(primitive.name())?,
            Shape::Array(inner) | Shape::Map(inner) => {
                write!(out, "{}<", self.name_of(ty))?;
                self.write_type(inner, out)?;
                out.write_str(">")?;
            }
            Shape::Union(branches) if branches.is_empty() => out.write_str("empty union")?,
            Shape::Union(branches) => {
                let present = branches.iter().take(MAX_DESCRIPTION_BYTES).filter(|branch| !branch.is_null());
                for (index, branch) in present.chain(branches.iter().filter(|branch| branch.is_null())).enumerate() {
                    out.write_str(if index == 0 { "" } else { " or " })?;
                    self.write_type(branch, out)?;
                }
            }
            Shape::Named(id) => match (self.named[*id].short_name(), &self.named[*id].body) {
                (name, Body::Record { .. }) => out.write_str(name)?,
                (name, Body::Fixed { size }) => write!(out, "fixed {name}[{size}]")?,
                (name, Body::Enum { symbols, .. }) => {
                    write!(out, "enum {name} {{")?;
                    for (index, symbol) in symbols.iter().enumerate() {
                        write!(out, "{}{symbol}", if index == 0 { "" } else { ", " })?;
                    }
                    out.write_str("}")?;
                }
            },
        }
        if let Some(logical) = self.logical(ty) {
            write!(out, " ({logical})")?;
        }
        let is_variant = ty.attributes.is_variant || ty.id().is_some_and(|id| self.named[id].attributes.is_variant);
        out.write_str(if is_variant { " (variant)" } else { "" })
    }
}

impl fmt::Display for Logical {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Decimal { precision, scale } => write!(out, "decimal({precision},{scale})"),
            Self::Other(name) => out.write_str(&clipped(name, 60)),
        }
    }
}
