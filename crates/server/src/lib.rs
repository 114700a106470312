//! The registry over HTTP: Confluent's API, Frazil's own, and the console.
//!
//! This crate is shared by Frazil's own crates and is not a public API.
#![doc(hidden)]

mod api;
mod app;
mod confluent;
mod console;
mod failure;
mod guard;
mod listen;
mod operations;
mod request;
mod routes;
mod tls;

pub use app::Options;
pub use console::HOME as CONSOLE_PATH;
pub use listen::{serve, serve_routes};
pub use tls::Certificate;
