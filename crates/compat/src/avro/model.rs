//! An Avro schema with everything that its author wrote. The type model of frazil-schema keeps only what decodes.

use std::collections::HashSet;

use frazil_schema::{VariantMark, short_name};

use crate::typed_json::Json;

#[derive(Debug)]
pub(crate) struct Schema {
    pub(super) root: Type,
    /// In the order of first use.
    pub(super) named: Vec<Named>,
}

#[derive(Debug)]
pub(super) struct Type {
    pub shape: Shape,
    /// For a named type, those of this one use.
    pub attributes: Attributes,
}

#[derive(Debug)]
pub(super) enum Shape {
    Primitive(Primitive),
    Array(Box<Type>),
    Map(Box<Type>),
    Union(Vec<Type>),
    /// Its place in [`Schema::named`].
    Named(usize),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Primitive {
    Null,
    Boolean,
    Int,
    Long,
    Float,
    Double,
    Bytes,
    String,
}

#[derive(Debug)]
pub(super) struct Named {
    /// With its namespace, as its aliases are.
    pub name: String,
    pub aliases: Vec<String>,
    pub doc: Option<String>,
    pub attributes: Attributes,
    pub is_imported: bool,
    pub body: Body,
}

#[derive(Debug)]
pub(super) enum Body {
    Record { fields: Vec<Field>, is_error: bool },
    Enum { symbols: Vec<String>, known: HashSet<String>, default: Option<String> },
    Fixed { size: usize },
}

#[derive(Debug)]
pub(super) struct Field {
    pub name: String,
    pub ty: Type,
    pub doc: Option<String>,
    pub default: Option<Json>,
    /// Unless it is ascending.
    pub order: Option<String>,
    pub aliases: Vec<String>,
    pub attributes: Attributes,
    /// On the field or in its type.
    pub has_variant_mark: bool,
}

/// The members of a type or field that are not part of Avro's own grammar.
#[derive(Debug, Default)]
pub(super) struct Attributes {
    pub members: Vec<(String, Json)>,
    pub logical: Option<Logical>,
    /// Whether they, or the doc beside them, ask for a variant column.
    pub is_variant: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Logical {
    Decimal { precision: i64, scale: i64 },
    Other(String),
}

impl Schema {
    /// What tells a union's branches apart.
    pub(super) fn name_of(&self, ty: &Type) -> &str {
        match &ty.shape {
            Shape::Primitive(primitive) => primitive.name(),
            Shape::Array(_) => "array",
            Shape::Map(_) => "map",
            Shape::Union(_) => "union",
            Shape::Named(id) => &self.named[*id].name,
        }
    }

    pub(super) fn logical<'a>(&'a self, ty: &'a Type) -> Option<&'a Logical> {
        let defined = || ty.id().and_then(|id| self.named[id].attributes.logical.as_ref());
        ty.attributes.logical.as_ref().or_else(defined)
    }
}

impl Type {
    pub fn plain(shape: Shape) -> Self {
        Self { shape, attributes: Attributes::default() }
    }

    pub fn id(&self) -> Option<usize> {
        if let Shape::Named(id) = self.shape { Some(id) } else { None }
    }

    /// Anything but a union is its own only branch.
    pub fn branches(&self) -> &[Self] {
        if let Shape::Union(branches) = &self.shape { branches } else { std::slice::from_ref(self) }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.shape, Shape::Primitive(Primitive::Null))
    }

    pub fn is_nullable(&self) -> bool {
        self.branches().iter().any(Self::is_null)
    }

    /// On the type itself, or inside its lists, maps and unions.
    pub fn has_variant_mark(&self, named: &[Named]) -> bool {
        self.attributes.is_variant
            || match &self.shape {
                Shape::Primitive(_) => false,
                Shape::Array(inner) | Shape::Map(inner) => inner.has_variant_mark(named),
                Shape::Union(branches) => branches.iter().any(|branch| branch.has_variant_mark(named)),
                Shape::Named(id) => named[*id].attributes.is_variant,
            }
    }

    pub fn is_union(&self) -> bool {
        matches!(self.shape, Shape::Union(_))
    }
}

impl Primitive {
    pub const ALL: [Self; 8] =
        [Self::Null, Self::Boolean, Self::Int, Self::Long, Self::Float, Self::Double, Self::Bytes, Self::String];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|primitive| primitive.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Boolean => "boolean",
            Self::Int => "int",
            Self::Long => "long",
            Self::Float => "float",
            Self::Double => "double",
            Self::Bytes => "bytes",
            Self::String => "string",
        }
    }

    /// The other types that read it.
    pub fn promotions(self) -> &'static [Self] {
        match self {
            Self::Int => &[Self::Long, Self::Float, Self::Double],
            Self::Long => &[Self::Float, Self::Double],
            Self::Float => &[Self::Double],
            Self::Bytes => &[Self::String],
            Self::String => &[Self::Bytes],
            Self::Null | Self::Boolean | Self::Double => &[],
        }
    }
}

impl Named {
    pub fn short_name(&self) -> &str {
        short_name(&self.name)
    }

    pub fn kind(&self) -> &'static str {
        match self.body {
            Body::Record { .. } => "record",
            Body::Enum { .. } => "enum",
            Body::Fixed { .. } => "fixed",
        }
    }

    /// Whether its definition gives this key a meaning.
    pub fn has_keyword(&self, key: &str) -> bool {
        matches!(
            (key, &self.body),
            ("name" | "namespace" | "aliases", _)
                | ("fields", Body::Record { .. })
                | ("symbols" | "default", Body::Enum { .. })
                | ("size", Body::Fixed { .. })
        ) || (key == "doc" && self.doc.is_some())
    }

    pub fn fields(&self) -> &[Field] {
        if let Body::Record { fields, .. } = &self.body { fields } else { &[] }
    }
}

impl Attributes {
    /// The members of `object` other than `grammar`, and other than a doc that is kept elsewhere.
    pub fn of(object: &Json, grammar: &[&str]) -> Self {
        let is_grammar = |(key, value): &&(String, Json)| {
            grammar.contains(&key.as_str()) && (key != "doc" || value.text().is_some() || value.is_null())
        };
        let number = |key| object.get(key).and_then(Json::integer).unwrap_or(0);
        let logical = match object.text_of("logicalType") {
            None | Some("variant") => None,
            Some("decimal") => Some(Logical::Decimal { precision: number("precision"), scale: number("scale") }),
            Some(name) => Some(Logical::Other(name.to_owned())),
        };
        let texts =
            ["logicalType", "doc", "description"].map(|key| (key, serde_json::Value::from(object.text_of(key))));
        let is_variant =
            VariantMark::on(|name| texts.iter().find(|(key, _)| *key == name).map(|(_, text)| text)).is_some();
        Self {
            members: object.members().iter().filter(|member| !is_grammar(member)).cloned().collect(),
            logical,
            is_variant,
        }
    }

    /// These, and those of `more` that have other keys.
    pub fn merged<'a>(&'a self, more: &'a Self) -> Vec<&'a (String, Json)> {
        let mut keys = HashSet::new();
        self.members.iter().chain(&more.members).filter(|(key, _)| keys.insert(key)).collect()
    }
}

pub(super) fn namespace_of(full_name: &str) -> &str {
    full_name.rsplit_once('.').map_or("", |(namespace, _)| namespace)
}

/// A leading dot stands for no namespace.
pub(super) fn qualify(name: &str, namespace: &str) -> String {
    if name.contains('.') || namespace.is_empty() {
        name.strip_prefix('.').unwrap_or(name).to_owned()
    } else {
        format!("{namespace}.{name}")
    }
}

/// For a message, which must stay short whatever a schema holds.
pub(super) fn clipped(text: &str, bytes: usize) -> String {
    if text.len() > bytes { format!("{}...", &text[..text.floor_char_boundary(bytes)]) } else { text.to_owned() }
}
