//! What Confluent's clients attach to a schema. The registry keeps and merges these; the clients act on them.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::json::null_as_empty;
use crate::{Error, ErrorKind};

/// The property that sets apart a version whose number was asked for.
const STAMP: &str = "confluent:version";
const MAX_PROPERTY_BYTES: usize = 64 << 10;
/// A rule is stored deeper than it stands in a request, and must still be within the JSON reader's limit there.
const MAX_RULE_NESTING: usize = 64;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Metadata {
    #[serde(skip_serializing_if = "BTreeMap::is_empty", deserialize_with = "null_as_empty")]
    pub(crate) tags: BTreeMap<String, BTreeSet<String>>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty", deserialize_with = "null_as_empty")]
    pub(crate) properties: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty", deserialize_with = "null_as_empty")]
    pub(crate) sensitive: BTreeSet<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RuleSet {
    #[serde(skip_serializing_if = "Vec::is_empty", deserialize_with = "null_as_empty")]
    migration_rules: Vec<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty", deserialize_with = "null_as_empty")]
    domain_rules: Vec<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty", deserialize_with = "null_as_empty")]
    encoding_rules: Vec<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    enable_at: Option<String>,
}

pub(crate) fn check_properties(properties: Option<&BTreeMap<String, String>>) -> Result<(), Error> {
    let all = || properties.into_iter().flatten();
    if all().any(|(key, _)| key.is_empty()) {
        return Err(ErrorKind::InvalidValue.because("A property has no name."));
    } else if all().map(|(key, value)| key.len() + value.len()).sum::<usize>() > MAX_PROPERTY_BYTES {
        return Err(ErrorKind::TooLarge.because("The properties are larger than the limit of 64 KiB."));
    }
    Ok(())
}

impl Metadata {
    /// Later layers win. None if nothing is left.
    pub(crate) fn merged(layers: [Option<&Self>; 3]) -> Option<Self> {
        let mut all = Self::default();
        for layer in layers.into_iter().flatten().cloned() {
            all.tags.extend(layer.tags);
            all.properties.extend(layer.properties);
            all.sensitive.extend(layer.sensitive);
        }
        Some(all).filter(|all| *all != Self::default())
    }

    pub(crate) fn stamped(metadata: Option<Self>, version: i64) -> Self {
        let mut metadata = metadata.unwrap_or_default();
        metadata.properties.insert(STAMP.to_owned(), version.to_string());
        metadata
    }

    pub(crate) fn unstamped(metadata: Option<&Self>) -> Option<Self> {
        let mut metadata = metadata?.clone();
        metadata.properties.remove(STAMP);
        Some(metadata).filter(|rest| *rest != Self::default())
    }
}

impl RuleSet {
    /// A later layer's rule replaces an earlier one of its name. None if nothing is left.
    pub(crate) fn merged(layers: [Option<&Self>; 3]) -> Option<Self> {
        let mut all = Self::default();
        for layer in layers.into_iter().flatten() {
            let lists = [&mut all.migration_rules, &mut all.domain_rules, &mut all.encoding_rules];
            for (rules, later) in lists.into_iter().zip(layer.lists()) {
                let names: BTreeSet<_> = later.iter().map(|rule| rule["name"].as_str()).collect();
                rules.retain(|rule| !names.contains(&rule["name"].as_str()));
                rules.extend(later.iter().cloned());
            }
            all.enable_at = layer.enable_at.clone().or(all.enable_at);
        }
        Some(all).filter(|all| *all != Self::default())
    }

    pub(crate) fn validate(&self) -> Result<(), Error> {
        let invalid = |why: &str| ErrorKind::InvalidRules.because(format_args!("Invalid rule set: {why}."));
        for rules in self.lists() {
            let mut names = BTreeSet::new();
            for rule in rules {
                let name = rule["name"].as_str().filter(|name| !name.is_empty());
                let name = name.ok_or_else(|| invalid("a rule has no name"))?;
                if !names.insert(name) {
                    return Err(invalid(&format!("two rules are named {name:?}")));
                } else if !nests_within(rule, MAX_RULE_NESTING) {
                    return Err(invalid(&format!("a rule nests deeper than the limit of {MAX_RULE_NESTING} levels")));
                }
            }
        }
        Ok(())
    }

    fn lists(&self) -> [&[Value]; 3] {
        [&self.migration_rules, &self.domain_rules, &self.encoding_rules]
    }
}

fn nests_within(value: &Value, levels: usize) -> bool {
    match value {
        Value::Array(items) => levels > 0 && items.iter().all(|item| nests_within(item, levels - 1)),
        Value::Object(members) => levels > 0 && members.values().all(|member| nests_within(member, levels - 1)),
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_rule_that_nests_too_deeply_is_refused() {
        let validate = |levels: usize| {
            let params = (1..levels).fold(json!(0), |inner, _| json!([inner]));
            let rules = RuleSet { domain_rules: vec![json!({"name": "a", "params": params})], ..RuleSet::default() };
            rules.validate().map_err(|error| error.kind)
        };
        assert_eq!(validate(MAX_RULE_NESTING), Ok(()));
        assert_eq!(validate(MAX_RULE_NESTING + 1), Err(ErrorKind::InvalidRules));
    }
}
