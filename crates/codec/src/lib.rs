//! Messages into column buffers or generic values, and values into messages. No I/O.
//!
//! Each format has one general reader, which drives a sink chosen at compile time. The readers recurse, so their
//! larger parts are inlined only where that is optimized: otherwise each level of nesting would take too much stack.
//! Most messages on their way into a table take a quicker path, in `lockstep`.
//!
//! This crate is shared by Frazil's own crates and is not a public API.
#![doc(hidden)]

mod avro;
mod block;
mod charset;
mod connect;
mod csv;
mod cursor;
mod decoder;
mod delimited;
mod fault;
mod format;
mod json;
mod leaf;
mod lenient;
mod lockstep;
mod long_way;
mod pair;
mod plain;
mod protobuf;
mod resolve;
mod scalar;
mod scratch;
mod serde;
mod sink;
#[cfg(test)]
mod tests;
mod window;
mod write;
mod xml;

pub use decoder::{Decoder, Extra, Setback, Tally};
pub use fault::{Fault, FaultKind, excerpt};
pub use format::{Format, Parts};
pub use json::{
    Change, Sightings, canal_changes, debezium_changes, embedded_schema, is_json_object, json_documents, json_items,
    schema_of_columns, select_json,
};
pub use leaf::value_of_text;
pub use lenient::check_lenient;
pub use lockstep::Group;
pub use long_way::go_the_long_way;
pub use resolve::Resolver;
pub use scalar::{decimal_text, iso_date, iso_time, iso_timestamp};
pub use scratch::Scratch;
pub use sink::parse_json;
pub use write::{Origin, Written, default_text};

pub use self::csv::check_quotes;
pub use self::serde::{from_value, to_value};
