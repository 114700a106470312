//! `frazil schema`.

mod check;
mod files;
mod infer;

pub use check::check_schema;
pub use infer::infer_schema;
