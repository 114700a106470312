//! One type model, and the schema languages parsed into it. No I/O.
//!
//! This crate is shared by Frazil's own crates and is not a public API.
#![doc(hidden)]

pub mod avro;
mod error;
mod model;
mod nesting;
pub mod protobuf;

pub use error::SchemaError;
pub use model::{Decimal, Enum, Field, Record, RecordId, Schema, TextForm, TimeUnit, Type};
pub use nesting::{MAX_NESTING, read_deep_json};
