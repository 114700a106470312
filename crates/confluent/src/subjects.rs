//! Which subjects a topic's schemas are under.

/// A topic's subjects for keys and for values.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Subjects(pub [String; 2]);

impl Subjects {
    /// By a Pulsar topic's short name.
    pub fn of(topic: &str) -> Self {
        let name = topic.rsplit('/').next().unwrap_or(topic);
        Self([format!("{name}-key"), format!("{name}-value")])
    }

    pub fn value(&self) -> &str {
        &self.0[1]
    }
}
