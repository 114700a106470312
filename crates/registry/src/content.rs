//! What an id stands for.

use frazil_compat::{Format, Import};
use md5::{Digest, Md5};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

use crate::json::json_of;
use crate::{Metadata, RuleSet};

#[derive(Debug, Clone, PartialEq)]
pub struct Schema {
    pub context: String,
    pub id: i64,
    pub guid: String,
    pub content: Content,
}

/// Its JSON is a stored format.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Content {
    /// None for a Pulsar type without a definition of its own, such as `STRING` or `KEY_VALUE`.
    pub format: Option<Format>,
    /// Printed anew, so that spelling does not count.
    pub text: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub references: Vec<Reference>,
    /// A topic's version holds its imports itself, as the broker's does.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub imports: Vec<Import>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Metadata>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule_set: Option<RuleSet>,
}

/// An import that is a version of another subject.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
pub struct Reference {
    pub name: String,
    pub subject: String,
    /// -1 is the latest at the time of the upload.
    pub version: i64,
}

impl Content {
    /// Confluent's recipe, which gives the same GUID in both registries wherever they print alike.
    pub(crate) fn guid(&self) -> String {
        let mut digest = Md5::new_with_prefix(&self.text);
        for reference in &self.references {
            digest.update(&reference.name);
            digest.update(&reference.subject);
            digest.update((reference.version as i32).to_be_bytes());
        }
        if !self.imports.is_empty() || self.metadata.is_some() || self.rule_set.is_some() {
            digest.update(json_of(&(&self.imports, &self.metadata, &self.rule_set)));
        }
        Uuid::from_bytes(digest.finalize().into()).to_string()
    }

    /// About how much memory it takes.
    pub(crate) fn weight(&self) -> usize {
        let attachments = json_of(&(&self.references, &self.metadata, &self.rule_set)).len();
        self.text.len() + self.imports.iter().map(|import| import.text.len()).sum::<usize>() + 4 * attachments
    }
}
