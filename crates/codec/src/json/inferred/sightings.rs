//! What has been seen at each place in some JSON objects, and the fields that this calls for.

use std::collections::{HashMap, HashSet};

use frazil_columns::{MAX_COLUMNS, PRESENT, Projection};
use frazil_schema::{Decimal, Field, Record, RecordId, Schema, Type};

use crate::fault::Decoded;
use crate::json::tokens::Tokens;

/// Other engines give up on schemas that are not much deeper.
const MAX_COLUMN_DEPTH: usize = 32;
/// More could not become columns, and would only take memory.
const MAX_KEYS: usize = 4 * MAX_COLUMNS;
const MAX_NAME_BYTES: usize = 255;
const WIDE_INTEGER: Decimal = Decimal { precision: 38, scale: 0, fixed_size: None };

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Kind {
    Boolean,
    Number,
    Text,
    Object,
    Array,
}

#[derive(Debug, Default)]
pub struct Sightings {
    /// How often each kind was here, in the order of their first coming.
    kinds: Vec<(Kind, u64)>,
    has_fraction: bool,
    has_wide_integer: bool,
    members: Vec<(String, Sightings)>,
    indexes: HashMap<String, usize, foldhash::fast::RandomState>,
    items: Option<Box<Sightings>>,
    /// At the root: how many members there are at all depths.
    keys: usize,
}

pub fn is_json_object(payload: &[u8]) -> bool {
    let mut tokens = Tokens::new(payload);
    tokens.peek() == b'{' && tokens.skip(&mut Vec::new(), 0).and_then(|()| tokens.end()).is_ok()
}

impl Sightings {
    /// A payload that is not one JSON object leaves no trace.
    pub fn observe(&mut self, payload: &[u8]) {
        if is_json_object(payload) {
            let mut keys = self.keys;
            let _ = self.value(&mut Tokens::new(payload), &mut Vec::new(), &mut keys, 0);
            self.keys = keys;
        }
    }

    /// The dotted path of each key at any depth, as a projection names it. None leads on from a key that is too long for
    /// a column, since each would hold a copy of it.
    pub fn paths(&self) -> Vec<String> {
        let mut paths = self.items.as_ref().map_or_else(Vec::new, |items| items.paths());
        for (key, inner) in &self.members {
            paths.push(key.clone());
            if key.len() <= MAX_NAME_BYTES {
                paths.extend(inner.paths().iter().map(|path| format!("{key}.{path}")));
            }
        }
        paths
    }

    fn value(&mut self, tokens: &mut Tokens, unescaped: &mut Vec<u8>, keys: &mut usize, depth: usize) -> Decoded {
        let kind = match tokens.peek() {
            _ if depth > MAX_COLUMN_DEPTH => return tokens.skip(unescaped, depth),
            b'n' => return tokens.skip(unescaped, depth),
            b'"' => tokens.skip(unescaped, depth).map(|()| Kind::Text)?,
            b't' | b'f' => tokens.skip(unescaped, depth).map(|()| Kind::Boolean)?,
            bracket @ (b'{' | b'[') => {
                let mut more = tokens.open(bracket)?;
                while more {
                    let inner = match bracket {
                        b'{' => self.member(tokens.key(unescaped)?.as_str(), keys),
                        _ => Some(&mut **self.items.get_or_insert_default()),
                    };
                    match inner {
                        Some(inner) => inner.value(tokens, unescaped, keys, depth + 1)?,
                        None => tokens.skip(unescaped, depth)?,
                    }
                    more = tokens.more(bracket)?;
                }
                if bracket == b'{' { Kind::Object } else { Kind::Array }
            }
            _ => {
                let number = tokens.number("a value")?;
                self.has_fraction |= !number.is_plain_integer();
                self.has_wide_integer |= number.is_plain_integer() && number.to_i64().is_err();
                Kind::Number
            }
        };
        match self.kinds.iter_mut().find(|(known, _)| *known == kind) {
            Some((_, count)) => *count += 1,
            None => self.kinds.push((kind, 1)),
        }
        Ok(())
    }

    fn member(&mut self, key: &str, keys: &mut usize) -> Option<&mut Self> {
        if *keys >= MAX_KEYS && !self.indexes.contains_key(key) {
            return None;
        }
        let index = self.indexes.get(key).copied().unwrap_or_else(|| {
            self.indexes.insert(key.to_owned(), self.members.len());
            *keys += 1;
            self.members.push((key.to_owned(), Self::default()));
            self.members.len() - 1
        });
        Some(&mut self.members[index].1)
    }

    /// Gives the schema's root a field for each new key that can have a column, at any depth. It adds at most `room`
    /// columns, and none with a dotted path that is `taken`.
    pub fn extend(
        &self,
        schema: &mut Schema,
        projection: &Projection,
        room: usize,
        taken: impl IntoIterator<Item = String>,
    ) {
        let (root, taken) = (schema.root.clone(), taken.into_iter().map(|path| path.to_lowercase()).collect());
        Growth { schema, room, taken }.extend(&root, self, "", projection);
    }
}

struct Growth<'a> {
    schema: &'a mut Schema,
    room: usize,
    /// In lower case, since Spark and DuckDB cannot read a table with both `id` and `ID`.
    taken: HashSet<String>,
}

impl Growth<'_> {
    /// `prefix` is a column's path with a dot after it.
    fn extend(&mut self, ty: &Type, seen: &Sightings, prefix: &str, projection: &Projection) {
        match (ty.present(), &seen.items) {
            (Type::Record(id), _) => self.extend_record(*id, seen, prefix, projection),
            (Type::List(element), Some(items)) => self.extend(element, items, &format!("{prefix}element."), projection),
            _ => {}
        }
    }

    fn extend_record(&mut self, id: RecordId, seen: &Sightings, prefix: &str, projection: &Projection) {
        let fields = self.schema.record(id).fields.iter().filter(|field| seen.indexes.contains_key(&field.name));
        let known: HashMap<_, _> = fields.map(|field| (field.name.clone(), field.ty.clone())).collect();
        for (name, inner) in &seen.members {
            let Some(projection) = projection.within(name) else { continue };
            let can_be_a_name = name.len() <= MAX_NAME_BYTES
                && !name.trim().is_empty()
                && name != PRESENT
                && !name.contains(char::is_control);
            match known.get(name) {
                Some(ty) => self.extend(ty, inner, &format!("{prefix}{name}."), &projection),
                None if can_be_a_name => {
                    let ty = self.new_column(inner, &format!("{prefix}{name}"), &projection);
                    self.schema.record_mut(id).fields.extend(ty.map(|ty| Field::new(name, ty)));
                }
                None => {}
            }
        }
    }

    /// Of the commonest kind. None if nothing here has a type yet, or if there can be no such column.
    fn new_column(&mut self, seen: &Sightings, path: &str, projection: &Projection) -> Option<Type> {
        let (kind, _) = seen.kinds.iter().rev().max_by_key(|(_, count)| *count)?;
        if self.room == 0 || !self.taken.insert(path.to_lowercase()) {
            return None;
        }
        self.room -= 1;
        let ty = match kind {
            Kind::Boolean => Some(Type::Boolean),
            Kind::Text => Some(Type::TEXT),
            Kind::Number if seen.has_fraction => Some(Type::Double),
            Kind::Number if seen.has_wide_integer => Some(Type::Decimal(WIDE_INTEGER)),
            Kind::Number => Some(Type::Long),
            Kind::Array => (seen.items.as_ref())
                .and_then(|items| self.new_column(items, &format!("{path}.element"), projection))
                .map(|element| Type::List(Box::new(element))),
            Kind::Object => {
                let id = self.schema.add_record(Record::new("Object", Vec::new()));
                self.extend_record(id, seen, &format!("{path}."), projection);
                (!self.schema.record(id).fields.is_empty()).then_some(Type::Record(id))
            }
        };
        if ty.is_none() {
            self.room += 1;
            self.taken.remove(&path.to_lowercase());
        }
        ty.map(Type::or_null)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_that_spaces_make_long_is_not_copied_for_each_key_under_it() {
        let (key, mut seen) = (format!("a{}", " ".repeat(MAX_NAME_BYTES)), Sightings::default());
        seen.observe(format!(r#"{{"{key}": {{"b": 1}}}}"#).as_bytes());
        assert_eq!(seen.paths(), [key]);
        let mut schema = crate::schema_of_columns(&[]);
        seen.extend(&mut schema, &Projection::default(), 10, []);
        assert!(schema.records()[0].fields.is_empty());
    }
}
