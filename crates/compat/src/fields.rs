//! A schema's fields as a tree, alike for every format.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// A field, or a Protobuf message at the top.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct FieldNode {
    pub name: String,
    /// The names from the top down to here, joined by dots.
    pub path: String,
    /// For people, in the format's own words: `long (timestamp-millis)`, `repeated Item`.
    #[serde(rename = "type")]
    pub ty: String,
    /// Whether a record may lack a value here.
    pub optional: bool,
    pub default: Option<String>,
    pub doc: Option<String>,
    /// Protobuf's field number.
    pub number: Option<u32>,
    /// Former names.
    pub aliases: Vec<String>,
    /// Those of a named type are listed where it first appears, so that the tree is no larger than the schema.
    #[schema(no_recursion)]
    pub fields: Vec<FieldNode>,
}

impl FieldNode {
    /// Parents before their fields.
    pub fn flatten(nodes: &[Self]) -> Vec<&Self> {
        nodes.iter().flat_map(|node| [node].into_iter().chain(Self::flatten(&node.fields))).collect()
    }
}

pub(crate) fn path_of(parent: &str, name: &str) -> String {
    if parent.is_empty() { name.to_owned() } else { format!("{parent}.{name}") }
}
