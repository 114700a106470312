//! Telling a JSON Schema from any other JSON file, which by the standard is a schema that allows everything.

use std::collections::BTreeMap;

use frazil_compat::Invalid;
use serde::de::IgnoredAny;

/// Of drafts 4 to 2020-12. Draft 4's `id` is left out: data has it too, and it counts only beside `$schema`.
const KEYWORDS: &str = "$anchor $comment $defs $dynamicAnchor $dynamicRef $id $recursiveAnchor $recursiveRef $ref \
    $schema $vocabulary additionalItems additionalProperties allOf anyOf const contains contentEncoding \
    contentMediaType contentSchema default definitions dependencies dependentRequired dependentSchemas deprecated \
    description else enum examples exclusiveMaximum exclusiveMinimum format if items maxContains maxItems maxLength \
    maxProperties maximum minContains minItems minLength minProperties minimum multipleOf not oneOf pattern \
    patternProperties prefixItems properties propertyNames readOnly required then title type unevaluatedItems \
    unevaluatedProperties uniqueItems writeOnly";

/// Beside keys that are no keywords, these prove nothing.
const COMMON_IN_DATA: [&str; 5] = ["default", "dependencies", "description", "format", "title"];

pub(super) fn check_has_keyword(text: &str) -> Result<(), Invalid> {
    let top = serde_json::from_str::<BTreeMap<String, IgnoredAny>>(text).unwrap_or_default();
    let is_keyword = |key: &String| KEYWORDS.split(' ').any(|keyword| keyword == key);
    if top.keys().all(is_keyword) || top.keys().any(|key| is_keyword(key) && !COMMON_IN_DATA.contains(&key.as_str())) {
        return Ok(());
    }
    Err(Invalid::new(r#"it is JSON, but no JSON Schema: its top has no keyword such as "type" or "properties""#))
}
