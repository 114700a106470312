//! Which subjects a topic's schemas are under.

use crate::{Client, Error};

/// A topic's subjects for keys and for values.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Subjects(pub [String; 2]);

impl Subjects {
    fn named(name: &str) -> Self {
        Self([format!("{name}-key"), format!("{name}-value")])
    }

    /// By a Pulsar topic's short name.
    pub fn of(topic: &str) -> Self {
        Self::named(topic.rsplit('/').next().unwrap_or(topic))
    }

    pub fn key(&self) -> &str {
        &self.0[0]
    }

    pub fn value(&self) -> &str {
        &self.0[1]
    }
}

impl Client {
    /// Pulsar leaves the names to each serializer, so its topics go by their full names where such a subject exists.
    pub async fn subjects_of(&self, topic: &str) -> Result<Subjects, Error> {
        let (full, short) = (Subjects::named(topic), Subjects::of(topic));
        Ok(if full != short && !self.versions(full.value()).await?.is_empty() { full } else { short })
    }
}
