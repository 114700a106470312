//! One file for each command.

mod check;
mod consume;
mod dlt;
mod locate;
mod produce;
mod run;
mod table;

pub use check::check;
pub use consume::consume;
pub use dlt::list_dead_letters;
pub use produce::produce;
pub use run::run;
pub use table::{head, show_table};
