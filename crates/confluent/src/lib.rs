//! A client for Confluent-compatible schema registries, and their framing.
//!
//! This crate is shared by Frazil's own crates and is not a public API.
#![doc(hidden)]

mod client;
mod error;
mod frame;
mod register;
mod registered;
mod schemas;
mod settings;
mod subjects;

pub use client::{Client, encode_segment};
pub use error::{Error, ErrorKind};
pub use frame::{HEADERS, SchemaId, pulsar_id, pulsar_pair_id, split_pulsar_id};
pub use register::Draft;
pub use registered::{Placement, Registered};
pub use reqwest::Method;
pub use settings::Settings;
pub use subjects::Subjects;
