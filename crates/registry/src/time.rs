//! Times as the store keeps them: in milliseconds since 1970.

use std::time::SystemTime;

use chrono::{DateTime, Utc};

pub(crate) fn now_millis() -> i64 {
    DateTime::<Utc>::from(SystemTime::now()).timestamp_millis()
}

pub(crate) fn time_of(millis: i64) -> DateTime<Utc> {
    DateTime::from_timestamp_millis(millis).unwrap_or_default()
}
