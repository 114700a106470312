//! What is set for a scope, and what follows from it and from those that it inherits from.

use std::fmt;

use frazil_compat::{Mode, Rules};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Error, ErrorKind, Metadata, RuleSet, Scope};

pub const MAX_VERSIONS: i64 = 1000;
pub const MAX_SIZE_KIB: i64 = 512;

/// Its JSON is a stored format.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Settings {
    pub config: Config,
    pub access: Option<Access>,
    pub max_versions: Option<i64>,
    pub max_size_kib: Option<i64>,
}

/// The Confluent API's `/config`, under its names but for the mode.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Config {
    pub mode: Option<Mode>,
    pub normalize: Option<bool>,
    pub alias: Option<String>,
    pub compatibility_group: Option<String>,
    pub compatibility_policy: Option<String>,
    pub validate_fields: Option<bool>,
    pub validate_new_schemas: Option<bool>,
    pub validate_rules: Option<bool>,
    pub default_metadata: Option<Metadata>,
    pub override_metadata: Option<Metadata>,
    pub default_rule_set: Option<RuleSet>,
    pub override_rule_set: Option<RuleSet>,
}

/// What the Confluent API calls a mode.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Access {
    #[default]
    ReadWrite,
    ReadOnly,
    /// Read-only, whatever narrower scopes say.
    #[serde(rename = "READONLY_OVERRIDE")]
    ReadOnlyOverride,
    Import,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Policy {
    pub mode: Mode,
    /// Older versions retire.
    pub max_versions: i64,
    pub max_size_kib: i64,
    /// Whether an optional JSON property, or a Protobuf message, that is added or removed is held to Confluent's rules.
    pub strict: bool,
}

impl Config {
    pub(crate) fn or(self, other: Self) -> Self {
        Self {
            mode: self.mode.or(other.mode),
            normalize: self.normalize.or(other.normalize),
            alias: self.alias.or(other.alias),
            compatibility_group: self.compatibility_group.or(other.compatibility_group),
            compatibility_policy: self.compatibility_policy.or(other.compatibility_policy),
            validate_fields: self.validate_fields.or(other.validate_fields),
            validate_new_schemas: self.validate_new_schemas.or(other.validate_new_schemas),
            validate_rules: self.validate_rules.or(other.validate_rules),
            default_metadata: self.default_metadata.or(other.default_metadata),
            override_metadata: self.override_metadata.or(other.override_metadata),
            default_rule_set: self.default_rule_set.or(other.default_rule_set),
            override_rule_set: self.override_rule_set.or(other.override_rule_set),
        }
    }
}

impl Settings {
    pub fn or(self, wider: Self) -> Self {
        Self {
            config: self.config.or(wider.config),
            access: wider.access.filter(|access| *access == Access::ReadOnlyOverride).or(self.access).or(wider.access),
            max_versions: self.max_versions.or(wider.max_versions),
            max_size_kib: self.max_size_kib.or(wider.max_size_kib),
        }
    }

    pub fn policy(&self, scope: &Scope) -> Policy {
        let of_topics = scope.is_of_topics();
        Policy {
            mode: self.config.mode.unwrap_or(if of_topics { Mode::Full } else { Mode::Backward }),
            max_versions: self.max_versions.unwrap_or(MAX_VERSIONS),
            max_size_kib: self.max_size_kib.unwrap_or(MAX_SIZE_KIB),
            strict: self.config.compatibility_policy.as_deref().map_or(!of_topics, |policy| policy != "LENIENT"),
        }
    }

    pub fn check_writable(&self, scope: impl fmt::Display) -> Result<(), Error> {
        match self.access {
            Some(Access::ReadOnly | Access::ReadOnlyOverride) => {
                Err(ErrorKind::NotPermitted.because(format_args!("'{scope}' is in read-only mode.")))
            }
            _ => Ok(()),
        }
    }
}

impl Policy {
    pub(crate) fn rules(self) -> Rules {
        Rules { mode: self.mode, strict: self.strict, examples: true }
    }

    pub(crate) fn check_size(self, name: &str, text: &str) -> Result<(), Error> {
        if text.len() as i64 <= self.max_size_kib << 10 {
            return Ok(());
        }
        Err(ErrorKind::TooLarge.because(format_args!(
            "{name} is too large: it has {} bytes, and the maximum schema size is {} KiB.",
            text.len(),
            self.max_size_kib
        )))
    }
}
