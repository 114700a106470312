//! What the Confluent API does to subjects, without its HTTP.

mod config;
mod delete;
mod read;
mod register;

pub use delete::Removal;
pub(crate) use read::IdCache;
pub use read::Listed;
pub use register::Registration;
pub(crate) use register::attach;
