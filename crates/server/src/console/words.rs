//! Figures, times and names as people read them.

use std::fmt::Debug;

use askama::Template;
use askama::filters::HtmlSafe;
use chrono::{DateTime, SecondsFormat, Utc};
use frazil_registry::VersionSummary;
use indicatif::HumanCount;

/// In UTC. The script says how long ago it was.
#[derive(Template)]
#[template(path = "parts/moment.html")]
pub(super) struct Moment(DateTime<Utc>);

impl HtmlSafe for Moment {}

pub(super) fn moment(time: &DateTime<Utc>) -> Moment {
    Moment(*time)
}

pub(super) fn at_millis(millis: &i64) -> Moment {
    Moment(DateTime::from_timestamp_millis(*millis).unwrap_or_default())
}

pub(super) fn figure(count: &u64) -> HumanCount {
    HumanCount(*count)
}

/// `1 row`, `1,200 rows`.
pub(super) fn counted(count: impl ToString, noun: &str) -> String {
    let count = count.to_string().parse().unwrap_or_default();
    format!("{} {noun}{}", HumanCount(count), if count == 1 { "" } else { "s" })
}

/// The name of a variant that has no fields.
pub(super) fn word(variant: impl Debug) -> String {
    format!("{variant:?}")
}

pub(super) fn format_of(version: &VersionSummary) -> String {
    match (version.format, version.pulsar_type.as_deref()) {
        // A client describes these in Avro, though their messages are not.
        (Some(frazil_compat::Format::Avro), Some(kind)) if kind != "AVRO" => kind.to_owned(),
        (Some(format), _) => format.to_string(),
        (None, kind) => kind.unwrap_or_default().to_owned(),
    }
}

/// Errors begin in lower case and have no full stop. One that begins with a name keeps its letters.
pub(super) fn sentence(text: impl AsRef<str>) -> String {
    const OPENERS: [&str; 24] = [
        "a", "add", "an", "cannot", "choose", "declare", "give", "if", "it", "its", "keep", "leave", "make", "put",
        "read", "remove", "rename", "reserve", "the", "there", "this", "to", "upload", "use",
    ];
    let mut text = text.as_ref().to_owned();
    if text.split_once(' ').is_some_and(|(first, _)| OPENERS.contains(&first)) {
        text[..1].make_ascii_uppercase();
    }
    if text.ends_with(['.', '?']) { text } else { text + "." }
}

pub(super) fn cut(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}
