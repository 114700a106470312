//! Whether one schema reads another, and the record that breaks. No I/O.
//!
//! This crate is shared by Frazil's own crates and is not a public API.
#![doc(hidden)]

mod avro;
mod check;
#[cfg(test)]
mod corpora;
mod definition;
mod diff;
mod fields;
mod json;
mod mode;
mod protobuf;
mod reading;
mod report;
mod source;
mod typed_json;

pub use check::{Earlier, Rules, check};
pub use definition::Definition;
pub use diff::{Change, ChangeKind, Safety, diff};
pub use fields::FieldNode;
pub use mode::{Direction, Mode};
pub use report::{Example, Finding, Report};
pub use source::{Format, Import, Invalid, Scrutiny, Source};
