//! A record's schema, put together while the program runs.

use std::collections::BTreeMap;

use serde::Serialize;

use super::data_type::{Conventions, DataType};
use crate::{Error, ErrorKind, SchemaInfo, SchemaType, Value};

/// Builds the schema of a record. After [`field`](Self::field), the calls up to the next one concern that field.
///
/// ```
/// # use frazil_pulsar::{DataType, SchemaBuilder, SchemaType};
/// let address = SchemaBuilder::record("Address").field("city", SchemaType::String);
/// let info = SchemaBuilder::record("shop.Customer")
///     .field("id", SchemaType::Int64)
///     .field("tier", SchemaType::Int32).default_value(1)
///     .field("address", address).optional()
///     .field("tags", DataType::list(SchemaType::String))
///     .build(SchemaType::Avro)?;
/// # Ok::<(), frazil_pulsar::Error>(())
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct SchemaBuilder {
    pub(super) name: String,
    pub(super) aliases: Vec<String>,
    pub(super) fields: Vec<FieldDraft>,
    /// The first misuse, which building reports.
    pub(super) mistake: Option<Error>,
    properties: BTreeMap<String, String>,
}

#[derive(Debug, Clone)]
pub(super) struct FieldDraft {
    pub name: String,
    pub ty: DataType,
    pub default: Option<Value>,
    pub doc: Option<String>,
    pub aliases: Vec<String>,
}

impl SchemaBuilder {
    /// Starts a record. A namespace may stand before the name, with a dot.
    pub fn record(name: impl Into<String>) -> Self {
        Self { name: name.into(), aliases: Vec::new(), fields: Vec::new(), mistake: None, properties: BTreeMap::new() }
    }

    /// Adds a field. Its type is a primitive [`SchemaType`], a [`DataType`], or another builder.
    pub fn field(mut self, name: impl Into<String>, ty: impl Into<DataType>) -> Self {
        self.fields.push(FieldDraft {
            name: name.into(),
            ty: ty.into(),
            default: None,
            doc: None,
            aliases: Vec::new(),
        });
        self
    }

    /// Lets the field be null, which is then also its default.
    pub fn optional(self) -> Self {
        self.change_field(|field| field.ty = DataType::optional(field.ty.clone()))
    }

    /// What the field holds when a record leaves it out, or was written before the field existed.
    pub fn default_value(self, value: impl Into<Value>) -> Self {
        self.change_field(|field| field.default = Some(value.into()))
    }

    #[doc(hidden)]
    pub fn default_from(self, value: &impl Serialize) -> Self {
        match frazil_codec::to_value(value) {
            Ok(value) => self.default_value(value),
            Err(fault) => self.with_mistake(fault),
        }
    }

    /// Describes the field.
    pub fn doc(self, text: impl Into<String>) -> Self {
        self.change_field(|field| field.doc = Some(text.into()))
    }

    /// A name that the field had in older schemas. Before the first field, a name that the record had.
    pub fn alias(mut self, name: impl Into<String>) -> Self {
        self.fields.last_mut().map_or(&mut self.aliases, |field| &mut field.aliases).push(name.into());
        self
    }

    /// Adds a property to the schema.
    pub fn property(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.properties.insert(name.into(), value.into());
        self
    }

    fn change_field(mut self, change: impl FnOnce(&mut FieldDraft)) -> Self {
        let Some(field) = self.fields.last_mut() else {
            return self.with_mistake("a field's option stands before any field");
        };
        change(field);
        self
    }

    fn with_mistake(self, reason: impl std::fmt::Display) -> Self {
        Self { mistake: self.mistake.or(Some(ErrorKind::Schema.because(reason))), ..self }
    }

    /// The schema, as [`SchemaType::Avro`] or [`SchemaType::Json`].
    pub fn build(mut self, kind: SchemaType) -> Result<SchemaInfo, Error> {
        if !matches!(kind, SchemaType::Avro | SchemaType::Json) {
            return Err(ErrorKind::Schema.because(format_args!("a record is built as AVRO or JSON, not as {kind}")));
        }
        let (name, properties) = (self.name.clone(), std::mem::take(&mut self.properties));
        let mut info = SchemaInfo::new(kind, DataType::from(self).to_avro(kind, Conventions::default())?);
        (info.name, info.properties) = (name, properties);
        Ok(info)
    }
}
