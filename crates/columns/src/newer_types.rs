//! Which types become variant columns and nanosecond timestamps. Both need Iceberg's format version 3.

use frazil_schema::{Container, Schema, TimeUnit, Type, VariantMark};

use crate::primitive::primitive_of;
use crate::variant::{Shredding, choices, promote};
use crate::{Form, Misfit, Primitive};

/// More would make a file's footer larger than its rows.
const MAX_PROMOTED_FIELDS: usize = 256;

/// The types of format version 3 that new columns may have.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct NewerTypes {
    pub variants: bool,
    pub nanoseconds: bool,
}

#[derive(Debug, Clone)]
pub struct VariantForm {
    /// What the writer sends.
    pub ty: Type,
    /// None leaves the column's as it is.
    pub(crate) shredding: Option<Shredding>,
}

/// The marks of the field that is being mapped, and how far into its lists and maps that has come.
pub(crate) struct Marks<'a> {
    pub all: &'a [VariantMark],
    pub path: Vec<Container>,
}

impl<'a> Marks<'a> {
    pub fn of(all: &'a [VariantMark]) -> Self {
        Self { all, path: Vec::new() }
    }
}

impl NewerTypes {
    /// Only types that can hold nanoseconds get such a column, since it ends in the year 2262.
    pub(crate) fn primitive(self, ty: &Type) -> Option<Primitive> {
        match ty {
            Type::Timestamp { unit: TimeUnit::Nanos, zoned } if self.nanoseconds => {
                Some(Primitive::timestamp(*zoned, true))
            }
            _ => primitive_of(ty),
        }
    }

    /// For a type that has no columns of its own.
    pub(crate) fn free_form(self, ty: &Type) -> Form {
        if !self.variants {
            return Form::JsonText;
        }
        Form::Variant(Box::new(VariantForm { ty: ty.clone(), shredding: Some(Shredding::new()) }))
    }

    /// None unless the type is marked as a variant. A mark on one branch of a union holds for all of it.
    pub(crate) fn marked(self, schema: &Schema, ty: &Type, marks: &Marks) -> Result<Option<Form>, Misfit> {
        let on_records = choices(ty).filter_map(|choice| match choice {
            Type::Record(id) => schema.record(*id).variant.as_ref(),
            _ => None,
        });
        let here = marks.all.iter().filter(|mark| mark.path == marks.path).chain(on_records);
        let Some(mark) = here.filter(|mark| self.variants || mark.is_stored).max_by_key(|mark| mark.promoted.len())
        else {
            return Ok(None);
        };
        if mark.promoted.len() > MAX_PROMOTED_FIELDS {
            return Err(Misfit::new(format!(
                "variant-metadata-fields names more than the limit of {MAX_PROMOTED_FIELDS}"
            )));
        }
        let shredding = (!mark.is_stored).then(|| promote(schema, ty, &mark.promoted, |ty| self.primitive(ty)));
        Ok(Some(Form::Variant(Box::new(VariantForm { ty: ty.clone(), shredding }))))
    }
}
