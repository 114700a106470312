//! Where things are in the console.

use frazil_confluent::encode_segment;
use frazil_registry::Subject;
use frazil_table::TableName;

pub(super) fn encoded(text: &str) -> String {
    encode_segment(text).to_string()
}

pub(super) fn subject(subject: &Subject) -> String {
    // A browser would take a part that is only dots for a step up.
    let is_plain = |parts: &[&str; 3]| parts.iter().all(|part| !part.trim_matches('.').is_empty());
    let topic = subject.topic();
    match topic.as_ref().map(|topic| [topic.tenant(), topic.namespace(), topic.short_name()]).filter(is_plain) {
        Some(parts) => format!("/ui/topics/{}", parts.map(encoded).join("/")),
        None => format!("/ui/subjects/{}", encoded(&subject.to_string())),
    }
}

/// None for what is no subject's name, such as the scope of a default.
pub(super) fn named(name: &str) -> Option<String> {
    name.parse().ok().as_ref().map(subject)
}

pub(super) fn table(name: &TableName) -> String {
    format!("/ui/tables/{}/{}", encoded(&name.namespace), encoded(&name.name))
}

/// Pairs without a value are left out.
pub(super) fn with_query(path: &str, pairs: &[(&str, &str)]) -> String {
    let given = pairs.iter().filter(|(_, value)| !value.is_empty());
    let query = given.map(|(name, value)| format!("{name}={}", encoded(value))).collect::<Vec<_>>().join("&");
    if query.is_empty() { path.to_owned() } else { format!("{path}?{query}") }
}
