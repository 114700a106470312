//! Looking at topics and tables for people. Nothing here changes either, or leaves a subscription.

mod broker;
mod columns;
mod letters;
mod reading;
mod recent;
mod tables;

use std::time::Duration;

pub use broker::{Broker, Lag};
pub use columns::{ColumnLine, column_lines};
pub use letters::{LetterGroup, LetterGroups, count_dead_letters, find_dead_letter};
pub use reading::{Reader, Trial};
pub use recent::{Recent, RecentMessage};
pub use tables::{Effect, Warehouse, range_text};

use crate::{Error, ErrorKind};

/// How long someone who is looking at a page waits for a broker or a catalog.
const PATIENCE: Duration = Duration::from_secs(10);

async fn within_patience<T>(who: &str, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    let silent = |_| ErrorKind::Unavailable.because(format_args!("{who} has not answered in {} s", PATIENCE.as_secs()));
    tokio::time::timeout(PATIENCE, work).await.map_err(silent)?
}
