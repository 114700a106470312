//! `frazil schema`.

mod check;
pub mod files;
mod infer;

pub use check::check_schema;
pub use infer::infer_schema;
