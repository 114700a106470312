//! One file for each command.

mod check;
mod consume;
mod dlt;
mod locate;
mod maintain;
mod produce;
mod run;
mod schema;
mod summary;
mod table;

pub use check::check;
pub use consume::consume;
pub use dlt::list_dead_letters;
pub use maintain::maintain;
pub use produce::produce;
pub use run::run;
pub use schema::{check_schema, infer_schema};
pub use table::{head, show_table};
