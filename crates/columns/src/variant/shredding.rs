//! Which fields of a variant get typed columns, and the Parquet columns that a variant then consists of.

use std::collections::BTreeMap;

use frazil_schema::{Schema, Type, present_branches};

use crate::{Column, Kind, Primitive};

/// Each takes a Parquet level of its own.
const MAX_DEPTH: usize = 16;

/// Not 0, which another engine's column may have.
pub const NO_ID: i32 = -1;

/// By the field's name.
pub type Shredding = BTreeMap<String, Shredded>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Shredded {
    Primitive(Primitive),
    Object(Shredding),
}

/// The fields of a variant's Parquet group. None has an id. Their leaves are the metadata, and then for the variant and
/// for each shredded field in turn an encoded value, followed by a typed one if the field is a primitive.
pub fn parts(shredding: &Shredding) -> Vec<Column> {
    let mut parts = vec![encoded("metadata", true), encoded("value", shredding.is_empty())];
    parts.extend((!shredding.is_empty()).then(|| typed(object(shredding))));
    parts
}

fn encoded(name: &str, required: bool) -> Column {
    Column::new(NO_ID, name, required, Kind::Primitive(Primitive::Binary))
}

fn typed(kind: Kind) -> Column {
    Column::new(NO_ID, "typed_value", false, kind)
}

fn object(shredding: &Shredding) -> Kind {
    let field = |(name, shredded): (&String, &Shredded)| {
        let kind = match shredded {
            Shredded::Primitive(primitive) => Kind::Primitive(*primitive),
            Shredded::Object(fields) => object(fields),
        };
        Column::new(NO_ID, name, true, Kind::Struct(vec![encoded("value", false), typed(kind)]))
    };
    Kind::Struct(shredding.iter().map(field).collect())
}

impl Shredded {
    /// How many leaves the fields add to a variant's own two.
    pub fn leaf_count(shredding: &Shredding) -> usize {
        let below = |shredded: &Self| if let Self::Object(fields) = shredded { Self::leaf_count(fields) } else { 1 };
        shredding.values().map(|shredded| 1 + below(shredded)).sum()
    }

    /// The dotted path and the type of each typed column.
    pub fn list(shredding: &Shredding) -> Vec<(String, Primitive)> {
        let below = |(name, shredded): (&String, &Self)| match shredded {
            Self::Primitive(primitive) => vec![(name.clone(), *primitive)],
            Self::Object(fields) => {
                Self::list(fields).into_iter().map(|(path, primitive)| (format!("{name}.{path}"), primitive)).collect()
            }
        };
        shredding.iter().flat_map(below).collect()
    }
}

/// Shreds those of the dotted `paths` that can lead to a primitive in a value of type `ty`.
pub(crate) fn promote(
    schema: &Schema,
    ty: &Type,
    paths: &[String],
    primitive_of: impl Fn(&Type) -> Option<Primitive>,
) -> Shredding {
    let mut shredding = Shredding::new();
    for path in paths {
        let Some((names, found)) = follow(schema, ty, path) else { continue };
        let primitive = choices(found).find_map(|choice| match (choice, primitive_of(choice)) {
            (Type::Any, _) => Some(Primitive::String),
            (_, Some(Primitive::Fixed(_))) => Some(Primitive::Binary),
            (_, primitive) => primitive,
        });
        if let Some(primitive) = primitive {
            insert(&mut shredding, &names, primitive);
        }
    }
    shredding
}

/// A union's branches other than null, or else the type itself.
pub(crate) fn choices(ty: &Type) -> impl Iterator<Item = &Type> {
    let all = if let Type::Union(branches) = ty { branches.as_slice() } else { std::slice::from_ref(ty) };
    present_branches(all).map(|(_, choice)| choice)
}

/// The names that a path consists of, and the type at its end. A dot is part of a name if nothing can lie below it.
fn follow<'a>(schema: &'a Schema, mut ty: &'a Type, mut path: &'a str) -> Option<(Vec<&'a str>, &'a Type)> {
    let member = |ty: &'a Type, name: &str| {
        choices(ty).find_map(|choice| match choice {
            Type::Record(id) => {
                let declared = schema.record(*id).fields.iter().find(|field| field.name == name);
                Some(declared.map_or(&Type::Any, |field| &field.ty))
            }
            Type::Map { value, .. } => Some(&**value),
            Type::Any | Type::AnyObject => Some(&Type::Any),
            _ => None,
        })
    };
    let mut names = Vec::new();
    while names.len() < MAX_DEPTH && !path.is_empty() {
        let whole = member(ty, path)?;
        let step = path.split_once('.').filter(|(first, _)| !first.is_empty() && !whole.present().is_scalar());
        match step.and_then(|(first, rest)| Some((first, rest, member(ty, first)?))) {
            Some((first, rest, inner)) => {
                names.push(first);
                (ty, path) = (inner, rest);
            }
            None => {
                names.push(path);
                return Some((names, whole));
            }
        }
    }
    None
}

/// Of two that clash, the first wins. Some engines do not tell names apart by their case.
fn insert(shredding: &mut Shredding, names: &[&str], primitive: Primitive) {
    let Some((name, below)) = names.split_first() else { return };
    if shredding.keys().any(|known| known != name && known.eq_ignore_ascii_case(name)) {
        return;
    }
    let new = if below.is_empty() { Shredded::Primitive(primitive) } else { Shredded::Object(Shredding::new()) };
    if let Shredded::Object(fields) = shredding.entry((*name).to_owned()).or_insert(new) {
        insert(fields, below, primitive);
    }
}
