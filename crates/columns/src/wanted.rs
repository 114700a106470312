//! The columns that a writer's schema asks for.

use frazil_schema::{Container, Field, MAX_NESTING, RecordId, Schema, Type, too_deep};

use crate::newer_types::Marks;
use crate::{MAX_COLUMNS, Misfit, NewerTypes, Primitive, VariantForm};

/// Each column has a copy of its path and its doc, however short the schema that repeats them.
const MAX_TEXT_MIB: usize = 64;

#[derive(Debug, Clone)]
pub struct WantedRow {
    pub fields: Vec<Wanted>,
    /// The message is not a record, so all of it goes into the one field, `value`.
    pub wrapped: bool,
    /// Columns that do not come from the payload, such as the message's position.
    pub extras: Vec<Wanted>,
}

#[derive(Debug, Clone)]
pub struct Wanted {
    pub name: String,
    /// The index of the field in the writer's record, or of the branch in its union.
    pub index: usize,
    pub nullable: bool,
    pub form: Form,
    /// The table's column for it, once fitted.
    pub column_id: i32,
    pub(crate) has_default: bool,
    pub(crate) doc: Option<String>,
    pub(crate) aliases: Vec<String>,
    pub(crate) number: Option<u32>,
}

#[derive(Debug, Clone)]
pub enum Form {
    Primitive(Primitive),
    /// JSON in a string: a value that is free-form, or a type at the point where it recurs.
    JsonText,
    Variant(Box<VariantForm>),
    Record(Vec<Wanted>),
    /// The branches other than null, when there are several.
    Union(Vec<Wanted>),
    List(Box<Wanted>),
    Map(Box<[Wanted; 2]>),
}

impl WantedRow {
    pub fn of(schema: &Schema) -> Result<Self, Misfit> {
        Self::with_types(schema, NewerTypes::default())
    }

    pub fn with_types(schema: &Schema, newer: NewerTypes) -> Result<Self, Misfit> {
        let mut mapper = Mapper::new(schema, newer);
        let root = mapper.wanted("value", 0, &schema.root, 0)?;
        Ok(match (&schema.root, root) {
            (Type::Record(_), Wanted { form: Form::Record(fields), .. }) => {
                Self { fields, wrapped: false, extras: Vec::new() }
            }
            (_, root) => Self { fields: vec![root], wrapped: true, extras: Vec::new() },
        })
    }

    /// The type has no records in it. Its column is optional, since the table may have rows already.
    pub fn add_extra(&mut self, name: &str, ty: Type) -> Result<(), Misfit> {
        let schema = Schema::of(ty.or_null());
        let mut mapper = Mapper::new(&schema, NewerTypes::default());
        mapper.wanted(name, self.extras.len(), &schema.root, 0).map(|extra| self.extras.push(extra))
    }
}

struct Mapper<'a> {
    schema: &'a Schema,
    enclosing: Vec<RecordId>,
    columns: usize,
    /// Of the path of the column at hand.
    path_bytes: usize,
    /// Of all paths and docs so far.
    text_bytes: usize,
    newer: NewerTypes,
    marks: Marks<'a>,
}

impl<'a> Mapper<'a> {
    fn new(schema: &'a Schema, newer: NewerTypes) -> Self {
        Self {
            schema,
            enclosing: Vec::new(),
            columns: 0,
            path_bytes: 0,
            text_bytes: 0,
            newer,
            marks: Marks::of(&schema.variants),
        }
    }

    fn count_text(&mut self, bytes: usize) -> Result<(), Misfit> {
        self.text_bytes += bytes;
        if self.text_bytes > MAX_TEXT_MIB << 20 {
            return Err(Misfit::new(format!("the columns' paths and docs would pass the limit of {MAX_TEXT_MIB} MiB")));
        }
        Ok(())
    }

    fn wanted(&mut self, name: &str, index: usize, ty: &Type, depth: usize) -> Result<Wanted, Misfit> {
        // Counted as we go, because a schema can double at every level.
        self.columns += usize::from(depth > 0);
        if self.columns > MAX_COLUMNS {
            return Err(Misfit::too_many_columns());
        }
        if depth > MAX_NESTING {
            return Err(Misfit::new(too_deep().to_string()));
        }
        self.path_bytes += name.len() + 1;
        self.count_text(self.path_bytes)?;
        let form = self.form(ty, depth)?;
        self.path_bytes -= name.len() + 1;
        Ok(Wanted {
            name: name.to_owned(),
            index,
            nullable: ty.is_nullable(),
            form,
            column_id: 0,
            has_default: false,
            doc: None,
            aliases: Vec::new(),
            number: None,
        })
    }

    fn form(&mut self, ty: &Type, depth: usize) -> Result<Form, Misfit> {
        if let Some(variant) = self.newer.marked(self.schema, ty, &self.marks)? {
            return Ok(variant);
        }
        Ok(match ty {
            Type::Record(id) if !self.enclosing.contains(id) => self.record(*id, depth)?,
            Type::Union(branches) => self.union(branches, depth)?,
            Type::List(element) => Form::List(Box::new(self.item(Container::List, element, depth + 1)?)),
            Type::Map { key, value } => Form::Map(Box::new([
                self.wanted("key", 0, key, depth + 1)?,
                self.item(Container::Map, value, depth + 1)?,
            ])),
            _ => self.newer.primitive(ty).map_or_else(|| self.newer.free_form(ty), Form::Primitive),
        })
    }

    fn item(&mut self, container: Container, ty: &Type, depth: usize) -> Result<Wanted, Misfit> {
        let (name, index) = if container == Container::List { ("element", 0) } else { ("value", 1) };
        self.marks.path.push(container);
        let item = self.wanted(name, index, ty, depth);
        self.marks.path.pop();
        item
    }

    fn record(&mut self, id: RecordId, depth: usize) -> Result<Form, Misfit> {
        self.enclosing.push(id);
        let outer_marks = std::mem::replace(&mut self.marks, Marks::of(&[]));
        let fields = self.schema.record(id).fields.iter().enumerate();
        let fields = fields.map(|(index, field)| self.field(index, field, depth + 1)).collect::<Result<_, _>>()?;
        self.enclosing.pop();
        self.marks = outer_marks;
        Ok(Form::Record(fields))
    }

    fn field(&mut self, index: usize, field: &'a Field, depth: usize) -> Result<Wanted, Misfit> {
        let former_paths: usize = field.aliases.iter().map(|alias| self.path_bytes + alias.len()).sum();
        self.count_text(former_paths + field.doc.as_ref().map_or(0, String::len))?;
        self.marks = Marks::of(&field.variants);
        Ok(Wanted {
            has_default: field.default.is_some(),
            doc: field.doc.clone(),
            aliases: field.aliases.clone(),
            number: field.number,
            ..self.wanted(&field.name, index, &field.ty, depth)?
        })
    }

    fn union(&mut self, branches: &[Type], depth: usize) -> Result<Form, Misfit> {
        let present = self.schema.named_branches(branches);
        match present[..] {
            [] => return self.form(&Type::Null, depth),
            [(_, _, only)] => return self.form(only, depth),
            _ => {}
        }
        let branch = |(index, name, ty): (usize, String, &Type)| {
            Ok(Wanted { nullable: true, ..self.wanted(&name, index, ty, depth + 1)? })
        };
        Ok(Form::Union(present.into_iter().map(branch).collect::<Result<_, _>>()?))
    }
}
