//! A table's columns, with what the table remembers about where they came from.

use std::collections::BTreeMap;

use crate::Primitive;
use crate::variant::Shredding;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Shape {
    pub columns: Vec<Column>,
    /// The highest field id ever given out. Ids of dropped columns are not used again.
    pub last_id: i32,
    /// By subject: the newest schema version that the table has followed.
    pub newest_versions: BTreeMap<String, i64>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SchemaVersion {
    /// Whose history the number counts in. Several topics may feed one table.
    pub subject: String,
    pub number: i64,
}

impl Shape {
    /// Every column, parents before their children, each with its dotted path.
    pub fn paths(&self) -> Vec<(String, &Column)> {
        fn visit<'a>(column: &'a Column, path: String, found: &mut Vec<(String, &'a Column)>) {
            found.push((path.clone(), column));
            for child in column.children() {
                visit(child, format!("{path}.{}", child.name), found);
            }
        }
        let mut found = Vec::new();
        for column in &self.columns {
            visit(column, column.name.clone(), &mut found);
        }
        found
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Column {
    pub id: i32,
    pub name: String,
    pub required: bool,
    pub doc: Option<String>,
    pub kind: Kind,
    pub former_names: Vec<FormerName>,
    /// The Protobuf field number.
    pub number: Option<u32>,
}

impl Column {
    pub fn new(id: i32, name: impl Into<String>, required: bool, kind: Kind) -> Self {
        Self { id, name: name.into(), required, doc: None, kind, former_names: Vec::new(), number: None }
    }

    pub fn children(&self) -> &[Column] {
        match &self.kind {
            Kind::Primitive(_) | Kind::Variant(_) => &[],
            Kind::Struct(fields) => fields,
            Kind::List(element) => std::slice::from_ref(element),
            Kind::Map(entry) => entry.as_slice(),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FormerName {
    pub name: String,
    /// This version and its subject's later ones mean another field by the name.
    pub until: SchemaVersion,
}

impl FormerName {
    /// The subject of a name that was changed in the table, and in no schema. It is stored, so it never changes.
    pub const BY_OTHERS: &str = "table";

    pub(crate) fn is_by_others(&self) -> bool {
        self.until.subject == Self::BY_OTHERS
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Kind {
    Primitive(Primitive),
    Struct(Vec<Column>),
    List(Box<Column>),
    /// The key and the value.
    Map(Box<[Column; 2]>),
    /// With the fields that new files give typed columns. It has several leaves, which all carry its id.
    Variant(Shredding),
}

impl Kind {
    /// The type without its children.
    pub fn name(&self) -> String {
        match self {
            Kind::Primitive(primitive) => primitive.to_string(),
            Kind::Struct(_) => "struct".to_owned(),
            Kind::List(_) => "list".to_owned(),
            Kind::Map(_) => "map".to_owned(),
            Kind::Variant(_) => "variant".to_owned(),
        }
    }
}
