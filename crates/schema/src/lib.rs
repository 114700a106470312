//! One type model with its generic values, and the schema languages parsed into it. No I/O.
//!
//! This crate is shared by Frazil's own crates. Only what `frazil-pulsar` exports of it is a public API.
#![doc(hidden)]

pub mod avro;
pub mod connect;
mod error;
pub mod external;
pub mod files;
pub mod json_schema;
pub mod language;
mod message;
mod model;
mod nesting;
pub mod protobuf;
pub mod pulsar;
mod spelling;
mod unions;
pub mod value;
mod variant;
mod visits;
pub mod xml;

pub use error::SchemaError;
pub use message::{ByteOrder, Constraint, JsonDialect, KeyValueEncoding, MessageType, Step, WindowLayout, Wire};
pub use model::{Decimal, Enum, Field, Record, RecordId, Schema, TextForm, TimeUnit, Type};
pub use model::{MAX_NAME_BYTES, present_branches, short_name};
pub use nesting::{MAX_JSON_NESTING, MAX_NESTING, read_deep_json, too_deep};
pub use spelling::{nearest, parse_interval, quantity, suggestion};
pub use unions::{JsonKind, differ_in_avro, differ_in_json, first_clash, plain_width};
pub use value::{GenericRecord, Value};
pub use variant::{Container, VariantMark};
