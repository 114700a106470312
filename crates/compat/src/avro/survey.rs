//! The names that a file defines and uses, found without judging it.

use std::collections::HashSet;

use frazil_schema::{MAX_NAME_BYTES, short_name};

use super::model::{Primitive, namespace_of, qualify};
use crate::Invalid;
use crate::typed_json::Json;

#[derive(Default)]
pub(super) struct Survey<'a> {
    /// By full name, the outermost first.
    pub definitions: Vec<(String, &'a Json)>,
    /// Each as it is written, and with its namespace.
    uses: Vec<(&'a str, String)>,
}

impl<'a> Survey<'a> {
    pub fn of(json: &'a Json) -> Self {
        let mut survey = Self::default();
        survey.visit(json, "");
        survey
    }

    fn visit(&mut self, json: &'a Json, namespace: &str) {
        if let Some(name) = json.text().filter(|name| Primitive::named(name).is_none()) {
            return self.uses.push((name, qualify(name, namespace)));
        }
        json.list().into_iter().flatten().for_each(|branch| self.visit(branch, namespace));
        let inner = match json.text_of("type") {
            Some("record" | "error" | "enum" | "fixed") => return self.definition(json, namespace),
            Some("array") => "items",
            Some("map") => "values",
            _ => "type",
        };
        json.get(inner).into_iter().for_each(|inner| self.visit(inner, namespace));
    }

    fn definition(&mut self, json: &'a Json, namespace: &str) {
        let Some(name) = full_name(json, namespace).filter(|name| name.len() <= MAX_NAME_BYTES) else { return };
        self.definitions.push((name.clone(), json));
        if matches!(json.text_of("type"), Some("record" | "error")) {
            let fields = json.get("fields").and_then(Json::list).into_iter().flatten();
            fields.filter_map(|field| field.get("type")).for_each(|ty| self.visit(ty, namespace_of(&name)));
        }
    }
}

pub(crate) fn needs(text: &str) -> Result<Vec<String>, Invalid> {
    let json = Json::parse(text)?;
    let Survey { definitions, uses } = Survey::of(&json);
    let mut known: HashSet<_> = definitions.into_iter().map(|(name, _)| name).collect();
    let needed = uses.into_iter().filter(|(written, full)| !known.contains(*written) && known.insert(full.clone()));
    Ok(needed.map(|(_, full)| full).collect())
}

/// The full names of the types that a file defines.
pub(crate) fn defines(text: &str) -> Result<Vec<String>, Invalid> {
    Ok(Survey::of(&Json::parse(text)?).definitions.into_iter().map(|(name, _)| name).collect())
}

pub(super) fn full_name(definition: &Json, namespace: &str) -> Option<String> {
    Some(qualify(definition.text_of("name")?, definition.text_of("namespace").unwrap_or(namespace)))
}

/// What decides a named type's bytes, short of the named types inside it.
pub(super) fn outline(definition: &Json) -> String {
    let own = ["type", "symbols", "size"].into_iter().filter_map(|key| definition.get(key)).map(Json::to_string);
    let fields = definition.get("fields").and_then(Json::list).into_iter().flatten();
    let fields = fields
        .map(|field| format!("{:?}:{}", field.text_of("name"), field.get("type").map(sketch).unwrap_or_default()));
    own.chain(fields).collect()
}

fn sketch(ty: &Json) -> String {
    let inner = |key| ty.get(key).map(sketch).unwrap_or_default();
    match (ty.text(), ty.list(), ty.text_of("type")) {
        (Some(name), ..) => format!("{},", short_name(name)),
        (_, Some(branches), _) => format!("[{}]", branches.iter().map(sketch).collect::<String>()),
        (.., Some("record" | "error" | "enum" | "fixed")) => inner("name"),
        (.., Some("array")) => format!("array {}", inner("items")),
        (.., Some("map")) => format!("map {}", inner("values")),
        _ => inner("type"),
    }
}
