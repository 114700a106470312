//! Job files, sources, and the pipeline that turns a source into a table.
//!
//! This crate is shared by Frazil's own crates and is not a public API.
#![doc(hidden)]

mod binding;
mod console;
mod error;
mod feeds;
pub mod inspect;
pub mod job;
mod monitor;
mod patience;
mod pipeline;
mod preview;
#[cfg(test)]
mod simulation;
mod source;
mod tap;

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{SystemTime, UNIX_EPOCH};

pub use console::Print;
pub use error::{Error, ErrorKind};
pub use feeds::{Report, run};
pub use monitor::{Counts, Monitor, TableStatus};
pub use preview::{Preview, preview};
pub use source::needs_registry;
pub use tap::{Received, Tap, Tapped};

/// No lock here guards anything that a panic could leave half-done.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn now_millis() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64
}
