//! Settings and connections for Apache Kafka, on librdkafka.
//!
//! This crate is shared by Frazil's own crates and is not a public API.
#![doc(hidden)]

mod address;
mod admin;
mod appetite;
mod client;
mod error;
mod group;
mod native;
mod producer;
mod records;
mod settings;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use address::{Servers, is_url, parse_topic_name, parse_topic_url};
pub use admin::topic_settings;
pub use appetite::Appetite;
pub use client::{Client, Cluster, Moment, Partition, TopicInfo, off_thread};
pub use error::{Error, ErrorKind};
pub use group::{Member, Peer};
pub use native::{Event, Fetched, Fetcher};
pub use producer::{Outgoing, Producer};
pub use records::{Record, Records};
pub use settings::{Settings, parse_properties};

/// No lock here guards anything that a panic could leave half-done.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
