//! One file for each command.

mod check;
mod dlt;
mod locate;
mod run;
mod table;

pub use check::check;
pub use dlt::list_dead_letters;
pub use run::run;
pub use table::{head, show_table};
