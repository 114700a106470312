//! The drafts of JSON Schema, and what each keyword holds in them.

use serde_json::Value;

/// What the keyword `type` may name.
pub const TYPES: [&str; 7] = ["null", "boolean", "integer", "number", "string", "array", "object"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Draft {
    Four,
    Six,
    Seven,
    Of2019,
    Of2020,
}

impl Draft {
    /// The one that `$schema` names, if it names one that is known.
    pub fn of(schema: &Value) -> Option<Self> {
        let (_, path) = schema.get("$schema")?.as_str()?.split_once("://json-schema.org/")?;
        match path.trim_end_matches('#').strip_suffix("/schema")? {
            "draft-04" => Some(Self::Four),
            "draft-06" => Some(Self::Six),
            "draft-07" => Some(Self::Seven),
            "draft/2019-09" => Some(Self::Of2019),
            "draft/2020-12" => Some(Self::Of2020),
            _ => None,
        }
    }

    pub fn of_document(schema: &Value) -> Self {
        Self::of(schema).unwrap_or(Self::Seven)
    }

    /// Whether keywords beside a `$ref` count for nothing.
    pub(super) fn ignores_the_rest_of(self, schema: &Value) -> bool {
        self <= Self::Seven && schema.get("$ref").is_some_and(Value::is_string)
    }

    /// None for a keyword that this draft lacks, or whose value is malformed.
    pub(super) fn content(self, keyword: &str, value: &Value) -> Option<Content> {
        use Content::{Annotation, Assertion, Definitions, List, Named, One, Reference};
        use Draft::{Four, Of2019, Of2020, Seven, Six};
        let is_type = |name: &Value| name.as_str().is_some_and(|name| TYPES.contains(&name));
        let is_count = value.as_f64().is_some_and(|count| count >= 0.0 && count.fract() == 0.0);
        let is_list = value.as_array().is_some_and(|list| !list.is_empty() && list.iter().all(is_schema));
        let (content, since, is_well_formed) = match keyword {
            "$ref" => (Reference, Four, value.is_string()),
            "$recursiveRef" => (Reference, Of2019, value.is_string() && self == Of2019),
            "$dynamicRef" => (Reference, Of2020, value.is_string()),
            "$defs" | "definitions" => (Definitions, Four, value.is_object()),
            "items" if value.is_array() => (List, Four, is_list),
            "items" | "additionalItems" | "additionalProperties" | "not" => (One, Four, is_schema(value)),
            "contains" | "propertyNames" => (One, Six, is_schema(value)),
            "if" | "then" | "else" => (One, Seven, is_schema(value)),
            "unevaluatedItems" | "unevaluatedProperties" => (One, Of2019, is_schema(value)),
            "allOf" | "anyOf" | "oneOf" => (List, Four, is_list),
            "prefixItems" => (List, Of2020, is_list),
            "properties" | "patternProperties" | "dependencies" => (Named, Four, value.is_object()),
            "dependentSchemas" | "dependentRequired" => (Named, Of2019, value.is_object()),
            "type" => (Assertion, Four, value.as_array().map_or(is_type(value), |names| names.iter().all(is_type))),
            "enum" => (Assertion, Four, value.is_array()),
            "const" => (Assertion, Six, true),
            "required" => (Assertion, Four, is_names(value)),
            "pattern" => (Assertion, Four, value.is_string()),
            "uniqueItems" => (Assertion, Four, value.is_boolean()),
            "multipleOf" => (Assertion, Four, value.as_f64().is_some_and(|step| step > 0.0)),
            "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" => (Assertion, Four, value.is_number()),
            "minLength" | "maxLength" | "minItems" | "maxItems" => (Assertion, Four, is_count),
            "minProperties" | "maxProperties" => (Assertion, Four, is_count),
            "minContains" | "maxContains" => (Assertion, Of2019, is_count),
            "title" | "description" | "doc" | "format" | "logicalType" => (Annotation, Four, value.is_string()),
            "contentEncoding" | "contentMediaType" => (Annotation, Four, value.is_string()),
            "default" | "variant-metadata-fields" | "connect.type" | "connect.parameters" => (Annotation, Four, true),
            _ => return None,
        };
        (self >= since && is_well_formed).then_some(content)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Content {
    Reference,
    /// Schemas by name, which apply only where they are referred to.
    Definitions,
    One,
    List,
    /// Schemas, or lists of names, by name.
    Named,
    Assertion,
    Annotation,
}

impl Content {
    /// The schemas in a keyword's value.
    pub fn schemas(self, value: &Value) -> Vec<&Value> {
        match (self, value) {
            (Self::One, _) => vec![value],
            (Self::List, Value::Array(list)) => list.iter().collect(),
            (Self::Named | Self::Definitions, Value::Object(named)) => {
                named.values().filter(|inner| is_schema(inner)).collect()
            }
            _ => Vec::new(),
        }
    }
}

pub(super) fn is_schema(value: &Value) -> bool {
    value.is_object() || value.is_boolean()
}

pub(super) fn is_names(value: &Value) -> bool {
    value.as_array().is_some_and(|names| names.iter().all(Value::is_string))
}
