//! What the Confluent API does to subjects, without its HTTP.

mod config;
mod delete;
mod register;

pub use delete::Removal;
pub use register::Registration;
