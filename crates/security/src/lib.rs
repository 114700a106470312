//! Who a client is, and whom it trusts. No error made here quotes a value or a path: once mistyped, either may be a
//! secret.
//!
//! This crate is shared by Frazil's own crates and is not a public API.
#![doc(hidden)]

mod credentials;
mod secret;
pub mod tls;

pub use credentials::Credentials;
pub use secret::Secret;
