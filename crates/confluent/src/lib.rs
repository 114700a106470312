//! A client for Confluent-compatible schema registries, and their framing.
//!
//! This crate is shared by Frazil's own crates and is not a public API.
#![doc(hidden)]

mod client;
mod error;
mod settings;

pub use client::{Client, encode_segment};
pub use error::{Error, ErrorKind};
pub use reqwest::Method;
pub use settings::Settings;
