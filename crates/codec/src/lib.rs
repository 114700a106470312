//! Decoders that append a message straight to column buffers. No I/O.
//!
//! Each format has one reader, which drives a [`sink::Sink`] chosen at compile time.
//!
//! This crate is shared by Frazil's own crates and is not a public API.
#![doc(hidden)]

mod avro;
mod cursor;
mod decoder;
mod fault;
mod json;
mod protobuf;
mod scalar;
mod sink;
#[cfg(test)]
mod tests;

pub use decoder::{Decoder, Format, Scratch, Tally};
pub use fault::{Fault, FaultKind};
pub use scalar::{decimal_text, iso_date, iso_time, iso_timestamp};
