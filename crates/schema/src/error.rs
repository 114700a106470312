/// Why a schema cannot be used, and where in it.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{reason}{}", if place.is_empty() { String::new() } else { format!(" (at {place})") })]
pub struct SchemaError {
    reason: String,
    place: String,
}

impl SchemaError {
    #[doc(hidden)]
    pub fn new(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), place: String::new() }
    }

    /// Adds the enclosing field's name, on the way out of a nested type.
    #[doc(hidden)]
    pub fn within(mut self, name: &str) -> Self {
        self.place = if self.place.is_empty() { name.to_owned() } else { format!("{name}.{}", self.place) };
        self
    }
}
