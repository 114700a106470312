//! The Avro schema by which Pulsar and its clients know a topic of JSON.
//!
//! A broker judges changes by Avro's rules, so the description says as little as will do: strings have no enums and no
//! logical types, and every record is called `Object`, in a namespace that tells its place.

use std::collections::HashSet;

use frazil_schema::avro::{JSON_NAME, JSON_SHAPE};
use serde_json::{Value, json};

use super::kinds::Kinds;
use super::outline::{Members, Outline, Property, Shape};
use crate::Invalid;

const NAME: &str = "Object";
const MAX_NAMESPACE_BYTES: usize = 100;
/// A broker's default limit on a frame is 5 MiB.
const MAX_BYTES: usize = 4 << 20;

pub(super) fn describe(outline: &Outline) -> Result<String, Invalid> {
    let names = vec![None; outline.records.len()];
    let mut writer = Writer { outline, names, namespaces: HashSet::new(), bytes: 0 };
    let root = &outline.root;
    // A broker refuses a union at the top.
    let mut branches = writer.branches(root, "json");
    branches.retain(|branch| branch != "null");
    let mut description = match branches.pop() {
        Some(only) if branches.is_empty() => only,
        _ => json!({"type": "record", "name": NAME, "namespace": "json", "fields": [], JSON_SHAPE: "any"}),
    };
    writer.mark(root, &mut description);
    let text = description.to_string();
    if writer.bytes.max(text.len()) > MAX_BYTES {
        return Err(Invalid::new("the schema's description for Pulsar is larger than the limit of 4 MiB"));
    }
    Ok(text)
}

struct Writer<'o, 'a> {
    outline: &'o Outline<'a>,
    /// The full name of each record that is defined already.
    names: Vec<Option<String>>,
    namespaces: HashSet<String>,
    /// Of the parts that references can multiply, so far.
    bytes: usize,
}

impl Writer<'_, '_> {
    /// Null comes first, as a default of null needs.
    fn branches(&mut self, shape: &Shape, namespace: &str) -> Vec<Value> {
        if shape.kinds == Kinds::ALL {
            return self.free_form();
        }
        let mut branches = Vec::from_iter(shape.kinds.has(Kinds::NULL).then(|| "null".into()));
        for (kind, name) in (shape.kinds - Kinds::NULL).names() {
            branches.push(match (kind, &shape.members, &shape.items) {
                (Kinds::INTEGER, ..) => "long".into(),
                (Kinds::NUMBER, ..) => "double".into(),
                (Kinds::ARRAY, _, Some(items)) => self.container("array", "items", items, namespace),
                (Kinds::OBJECT, Members::Map(values), _) => self.container("map", "values", values, namespace),
                (Kinds::OBJECT, Members::Record(index), _) => self.record(*index, namespace),
                (Kinds::OBJECT, Members::Free, _) => {
                    let namespace = self.namespace(namespace);
                    json!({"type": "record", "name": NAME, "namespace": namespace, "fields": [], JSON_SHAPE: "object"})
                }
                _ => name.into(),
            });
        }
        branches
    }

    /// Avro has no such type. By its rules this union reads any record, and the commonest arrays and maps.
    fn free_form(&mut self) -> Vec<Value> {
        let name = Value::from(format!("any.{NAME}"));
        let object = match self.namespaces.insert("any".to_owned()) {
            true => json!({"type": "record", "name": NAME, "namespace": "any", "fields": [], JSON_SHAPE: "any"}),
            false => name.clone(),
        };
        let with =
            |object| ["null", "boolean", "long", "double", "string"].map(Value::from).into_iter().chain([object]);
        let inner: Value = with(name).collect();
        self.bytes += 3 * inner.to_string().len();
        with(object)
            .chain([json!({"type": "array", "items": inner}), json!({"type": "map", "values": inner})])
            .collect()
    }

    fn container(&mut self, ty: &str, attribute: &str, content: &Shape, namespace: &str) -> Value {
        let mut container = json!({"type": ty});
        if self.bytes <= MAX_BYTES {
            container[attribute] = union(self.branches(content, namespace));
            self.mark(content, &mut container[attribute]);
        }
        container
    }

    fn namespace(&mut self, wish: &str) -> String {
        let mut namespace = wish.to_owned();
        while !self.namespaces.insert(namespace.clone()) {
            namespace = format!("{namespace}_{}", self.namespaces.len());
        }
        namespace
    }

    fn record(&mut self, index: usize, namespace: &str) -> Value {
        if let Some(name) = &self.names[index] {
            return name.as_str().into();
        }
        let namespace = self.namespace(namespace);
        self.names[index] = Some(format!("{namespace}.{NAME}"));
        let properties = &self.outline.records[index];
        let mut taken: HashSet<_> = properties.iter().map(|property| property.name.to_owned()).collect();
        let mut fields = Vec::new();
        for property in properties {
            let mut name = avro_name(property.name);
            while name != property.name && !taken.insert(name.clone()) {
                name.push('_');
            }
            if self.bytes <= MAX_BYTES {
                fields.push(self.field(property, &name, &namespace));
            }
        }
        let mut record = json!({"type": "record", "name": NAME, "namespace": namespace});
        record["fields"] = fields.into();
        record
    }

    fn field(&mut self, property: &Property, name: &str, namespace: &str) -> Value {
        let shape = &property.shape;
        let mut inner = format!("{namespace}.{name}");
        inner.truncate(MAX_NAMESPACE_BYTES);
        let mut branches = self.branches(shape, inner.trim_end_matches('.'));
        let is_nullable = !property.is_required || shape.kinds.has(Kinds::NULL);
        if is_nullable && !shape.kinds.has(Kinds::NULL) {
            branches.insert(0, "null".into());
        }
        let mut field = json!({"name": name});
        field["type"] = union(branches);
        // In the definition of a record, the mark would hold for the record's other uses too.
        let is_record = matches!(shape.members, Members::Record(_));
        self.mark(shape, if is_record { &mut field } else { &mut field["type"] });
        if is_nullable {
            field["default"] = Value::Null;
        }
        if let Some(Value::String(doc)) = shape.note("description") {
            self.bytes += doc.len();
            field["doc"] = doc.as_str().into();
        }
        if name != property.name {
            field[JSON_NAME] = property.name.into();
        }
        self.bytes += name.len();
        field
    }

    fn mark(&mut self, shape: &Shape, ty: &mut Value) {
        let Some(mark) = shape.variant().filter(|_| self.bytes <= MAX_BYTES) else { return };
        self.bytes += mark.promoted.iter().map(|name| name.len() + 1).sum::<usize>();
        match ty {
            Value::Array(branches) => {
                branches.iter_mut().filter(|it| *it != "null").take(1).for_each(|it| mark.put_on(it))
            }
            ty => mark.put_on(ty),
        }
    }
}

fn union(mut branches: Vec<Value>) -> Value {
    if branches.len() > 1 { branches.into() } else { branches.pop().unwrap_or_else(|| "null".into()) }
}

/// A character that Avro forbids is spelled out, so that the name depends on no other: `first-name` is `first_x2Dname`.
fn avro_name(name: &str) -> String {
    let mut spelled = String::new();
    for (at, letter) in name.char_indices() {
        match letter {
            'a'..='z' | 'A'..='Z' | '_' => spelled.push(letter),
            '0'..='9' if at > 0 => spelled.push(letter),
            _ => spelled.push_str(&format!("_x{:02X}", u32::from(letter))),
        }
    }
    spelled
}
