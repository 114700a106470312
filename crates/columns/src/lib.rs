//! A table's columns: what a schema asks for, how a table evolves to hold it, and the buffers that rows go into.
//! No I/O.
//!
//! This crate is shared by Frazil's own crates and is not a public API.
#![doc(hidden)]

mod batch;
mod evolve;
mod layout;
mod newer_types;
mod overrides;
mod packed;
mod primitive;
mod projection;
mod shape;
pub mod variant;
mod wanted;
mod widen;

pub use batch::{Batch, LeafBuffer, PlainValues};
pub use evolve::{Fitted, Rules, fit, fit_by};
pub use layout::{Layout, Leaf, Physical};
pub use newer_types::{NewerTypes, VariantForm};
pub use overrides::TypeOverrides;
pub use packed::RowPacker;
pub use primitive::Primitive;
pub use projection::Projection;
pub use shape::{Column, FormerName, Kind, SchemaVersion, Shape};
pub use wanted::{Form, Wanted, WantedRow};

/// How many columns a table may have, nested ones counted.
pub const MAX_COLUMNS: usize = 10_000;

/// The one column of a struct whose record has no fields. Parquet cannot store an empty group.
pub const PRESENT: &str = "_present";

/// The column of a table with inferred columns that has, as JSON, all that the others cannot hold.
pub const REST: &str = "__rest";

/// Why a schema's records cannot go into a table.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{}{reason}", if field.is_empty() { String::new() } else { format!("field {field} ") })]
pub struct Misfit {
    /// A dotted path; empty when the schema as a whole is at fault.
    pub field: String,
    pub reason: String,
}

impl Misfit {
    fn new(reason: impl Into<String>) -> Self {
        Self { field: String::new(), reason: reason.into() }
    }

    fn within(mut self, name: &str) -> Self {
        self.field = if self.field.is_empty() { name.to_owned() } else { format!("{name}.{}", self.field) };
        self
    }

    fn too_many_columns() -> Self {
        Self::new(format!("the table would pass the limit of {MAX_COLUMNS} columns"))
    }
}
