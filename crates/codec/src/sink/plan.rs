//! A writer's fields compiled against a table's columns.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use frazil_columns::variant::Shredded;
use frazil_columns::{Column, Form, Kind, PRESENT, Physical, Primitive, REST, Shape, Wanted, WantedRow};
use frazil_schema::Schema;

use super::variant::VariantPlan;

#[derive(Debug)]
pub(crate) struct Plan {
    pub root: Node,
    pub wrapped: bool,
    pub extras: Vec<(String, Node)>,
    pub rest: Option<Node>,
}

/// Stands in for a field that is left out, and for a union's null branch.
pub(crate) static SKIPPED: Node = Node::new(Role::Skipped, 0, 0, 0, false);

/// One column of the table, as this writer fills it.
#[derive(Debug, Clone)]
pub(crate) struct Node {
    pub leaves: Range<usize>,
    /// The definition level of this column when it is not null.
    pub definition: u8,
    /// How many lists and maps this column is inside.
    pub repetition: u8,
    pub optional: bool,
    pub role: Role,
    pub is_in_nanos: bool,
    pub(super) variant: Option<Arc<VariantPlan>>,
    /// By the writer's index for a field or branch; the element of a list; the key and value of a map.
    pub children: Vec<Node>,
    /// The fields of this struct that the writer does not have.
    pub absent: Vec<Node>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Value(Physical),
    JsonText,
    /// The marker in a struct for a record without fields.
    Present,
    Union,
    Nested,
    Skipped,
}

impl Plan {
    /// `row` must have been fitted to `shape`, or to a shape that evolved into it.
    pub fn new(schema: &Schema, shape: &Shape, row: &WantedRow) -> Self {
        let mut root = Node::new(Role::Nested, 0, 0, 0, false);
        let own_fields = row.fields.iter().map(|field| field.index + 1).max().unwrap_or(0);
        let mut fields = [&row.fields[..], &row.extras].concat();
        fields[row.fields.len()..].iter_mut().for_each(|extra| extra.index += own_fields);
        root.add_fields(schema, &shape.columns, &fields);
        let names = row.extras.iter().map(|extra| extra.name.clone());
        let mut extras: Vec<_> = names.zip(root.children.split_off(own_fields)).collect();
        let rest = extras.iter().position(|(name, _)| name == REST).map(|index| extras.remove(index).1);
        Self { root, wrapped: row.wrapped, extras, rest }
    }

    /// For a row that is one required value, stored as this leaf stores it.
    pub fn of_value(leaf: &Node) -> Self {
        let root = Node { leaves: 0..1, is_in_nanos: leaf.is_in_nanos, ..Node::new(leaf.role, 0, 0, 0, false) };
        Self { root, wrapped: false, extras: Vec::new(), rest: None }
    }
}

impl Node {
    const fn new(role: Role, first_leaf: usize, definition: u8, repetition: u8, optional: bool) -> Self {
        let leaves = first_leaf..first_leaf;
        Self {
            leaves,
            definition,
            repetition,
            optional,
            role,
            is_in_nanos: false,
            variant: None,
            children: Vec::new(),
            absent: Vec::new(),
        }
    }

    pub fn is_variant(&self) -> bool {
        self.variant.is_some()
    }

    /// For a time or a UUID: whether the job has it stored as text.
    #[inline]
    pub(super) fn is_text(&self) -> bool {
        matches!(self.role, Role::Value(Physical::Bytes))
    }

    fn add_fields(&mut self, schema: &Schema, columns: &[Column], fields: &[Wanted]) {
        let by_id: HashMap<_, _> = fields.iter().map(|field| (field.column_id, field)).collect();
        let count = fields.iter().map(|field| field.index + 1).max().unwrap_or(0);
        self.children = vec![SKIPPED.clone(); count];
        for column in columns {
            let field = by_id.get(&column.id).copied();
            let node = self.compile_child(schema, column, field.map(|field| &field.form), 0);
            match field {
                Some(field) => self.children[field.index] = node,
                None if column.name == PRESENT && column.kind == Kind::Primitive(Primitive::Boolean) => {
                    self.absent.push(Node { role: Role::Present, ..node });
                }
                None => self.absent.push(node),
            }
        }
    }

    /// Compiles the next column under this one. `repeats` is 1 under a list or map, which adds a level of each kind.
    fn compile_child(&mut self, schema: &Schema, column: &Column, form: Option<&Form>, repeats: u8) -> Node {
        let role = match (&column.kind, form) {
            (_, Some(Form::JsonText)) => Role::JsonText,
            (_, Some(Form::Union(_))) => Role::Union,
            (Kind::Primitive(primitive), _) => Role::Value(Physical::of(*primitive)),
            _ => Role::Nested,
        };
        let definition = self.definition + repeats + u8::from(!column.required);
        let mut node = Node::new(role, self.leaves.end, definition, self.repetition + repeats, !column.required);
        let parts = match form {
            Some(Form::Record(fields) | Form::Union(fields)) => fields.as_slice(),
            Some(Form::List(element)) => std::slice::from_ref(element.as_ref()),
            Some(Form::Map(entry)) => entry.as_slice(),
            _ => &[],
        };
        match &column.kind {
            Kind::Primitive(primitive) => {
                node.leaves.end += 1;
                node.is_in_nanos = primitive.is_in_nanos();
            }
            Kind::Variant(shredding) => {
                node.leaves.end += 2 + Shredded::leaf_count(shredding);
                if let Some(Form::Variant(form)) = form {
                    node.variant = Some(Arc::new(VariantPlan::new(schema, &form.ty, shredding)));
                }
            }
            Kind::Struct(columns) => node.add_fields(schema, columns, parts),
            Kind::List(_) | Kind::Map(_) => {
                for (index, part) in column.children().iter().enumerate() {
                    let child = node.compile_child(schema, part, parts.get(index).map(|part| &part.form), 1);
                    node.children.push(child);
                }
            }
        }
        self.leaves.end = node.leaves.end;
        node
    }
}
