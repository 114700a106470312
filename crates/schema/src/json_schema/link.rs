//! A schema of any draft and its imports, rewritten as one document of draft 2020-12.
//!
//! Each `$ref` of the result is `#` or `#/$defs/NAME`. It has no ids and no anchors, and no keyword that its draft
//! ignores, so that whoever reads it needs to know neither drafts nor addresses.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value, json};

use super::dialect::{Content, is_names, is_schema};
use super::resolve::{LinkError, Resolver, Scoped, split};
use crate::MAX_NESTING;
use crate::nesting::too_deep;

/// The keywords whose schemas apply to the very value that their own schema applies to.
const IN_PLACE: [&str; 9] =
    ["allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependencies", "dependentSchemas"];

/// The addresses of the other documents that a schema refers to, as it writes them.
pub fn needs(root: &Value) -> Vec<&str> {
    let (resolver, mut seen) = (Resolver::new(root, &[]), HashSet::new());
    let missing = resolver.references.iter().filter_map(|(from, to)| resolver.resolve(from, to).err()?.missing);
    missing.filter(|name| seen.insert(*name)).collect()
}

/// Follows every reference of the root, also in definitions that nothing uses.
pub fn check_references<'a>(root: &'a Value, imports: &'a [(&'a str, Value)]) -> Result<(), LinkError<'a>> {
    let resolver = Resolver::new(root, imports);
    resolver.references.iter().try_for_each(|(from, to)| resolver.resolve(from, to).map(drop))
}

pub fn link<'a>(root: &'a Value, imports: &'a [(&'a str, Value)]) -> Result<Value, LinkError<'a>> {
    let resolver = Resolver::new(root, imports);
    let start = resolver.root.clone();
    if !is_schema(root) {
        return Err(start.error(root, "a JSON Schema is an object, true or false".to_owned()));
    }
    let mut linker = Linker { resolver, names: HashMap::new(), heights: HashMap::new() };
    let targets = linker.find_targets()?;
    let mut document = linker.rewrite(&start, 0)?;
    for target in targets {
        document["$defs"][&linker.names[&(target.schema as _)]] = linker.rewrite(&target, 0)?;
    }
    Ok(document)
}

struct Linker<'a> {
    resolver: Resolver<'a>,
    /// Those of the schemas that are referred to, but for the root.
    names: HashMap<*const Value, String>,
    /// How many schemas apply, one through the other, to the same value. None while that is being counted.
    heights: HashMap<*const Value, Option<usize>>,
}

impl<'a> Linker<'a> {
    fn find_targets(&mut self) -> Result<Vec<Scoped<'a>>, LinkError<'a>> {
        let root = self.resolver.root.clone();
        let (mut targets, mut taken, mut visited) = (Vec::new(), HashSet::new(), HashSet::new());
        let mut waiting = vec![root.clone()];
        while let Some(place) = waiting.pop() {
            if !visited.insert(std::ptr::from_ref(place.schema)) {
                continue;
            }
            self.height(&place, 0)?;
            for (keyword, content, value) in place.keywords().filter(|(_, kind, _)| *kind != Content::Definitions) {
                waiting.extend(content.schemas(value).into_iter().map(|inner| place.inner(inner)));
                if content != Content::Reference {
                    continue;
                }
                let target = self.resolver.follow(&place, keyword, value)?;
                if !std::ptr::eq(target.schema, root.schema) && !self.names.contains_key(&(target.schema as _)) {
                    let mut name = name_in(value.as_str().unwrap_or_default());
                    while !taken.insert(name.clone()) {
                        name = format!("{name}_{}", taken.len());
                    }
                    self.names.insert(target.schema, name);
                    targets.push(target.clone());
                    waiting.push(target);
                }
            }
        }
        Ok(targets)
    }

    fn height(&mut self, place: &Scoped<'a>, above: usize) -> Result<usize, LinkError<'a>> {
        let refuse = |reason: String| Err(place.error(place.schema, reason));
        match self.heights.get(&(place.schema as _)) {
            Some(None) => return refuse("the schema refers to itself without going into a property or item".into()),
            known if above + known.copied().flatten().unwrap_or(0) > MAX_NESTING => {
                return refuse(too_deep().to_string());
            }
            Some(Some(height)) => return Ok(*height),
            None => self.heights.insert(place.schema, None),
        };
        let mut height = 0;
        for (keyword, content, value) in place.keywords() {
            let inner = match content {
                Content::Reference => vec![self.resolver.follow(place, keyword, value)?],
                _ if IN_PLACE.contains(&keyword) => content.schemas(value).iter().map(|it| place.inner(it)).collect(),
                _ => continue,
            };
            for inner in inner {
                height = height.max(1 + self.height(&inner, above + 1)?);
            }
        }
        self.heights.insert(place.schema, Some(height));
        Ok(height)
    }

    fn address(&self, schema: &Value) -> Option<String> {
        self.names.get(&(schema as _)).map(|name| format!("#/$defs/{name}"))
    }

    fn rewrite(&self, place: &Scoped<'a>, depth: usize) -> Result<Value, LinkError<'a>> {
        let schema = place.schema;
        if depth > MAX_NESTING {
            return Err(place.error(schema, too_deep().to_string()));
        }
        if schema.is_boolean() {
            return Ok(schema.clone());
        }
        let inner = |inner: &'a Value| match self.address(inner) {
            Some(address) => Ok(json!({"$ref": address})),
            None => self.rewrite(&place.inner(inner), depth + 1),
        };
        let (mut written, mut more_references) = (Value::Object(Map::new()), Vec::new());
        for (keyword, content, value) in place.keywords() {
            match (content, keyword) {
                (Content::Definitions, _) => {}
                (Content::Reference, _) => {
                    let address = self.address(self.resolver.follow(place, keyword, value)?.schema);
                    let address = Value::from(address.unwrap_or_else(|| "#".to_owned()));
                    match written.get("$ref") {
                        Some(_) => more_references.push(json!({"$ref": address})),
                        None => written["$ref"] = address,
                    }
                }
                (_, "additionalItems") if !schema["items"].is_array() => {}
                (_, "additionalItems") => written["items"] = inner(value)?,
                (Content::One, _) => written[keyword] = inner(value)?,
                (Content::List, _) => {
                    let list = content.schemas(value).into_iter().map(inner).collect::<Result<_, _>>()?;
                    written[if keyword == "items" { "prefixItems" } else { keyword }] = list;
                }
                (Content::Named, _) => {
                    let is_dependency = keyword.starts_with("depend");
                    for (name, member) in value.as_object().into_iter().flatten() {
                        if is_schema(member) {
                            written[if is_dependency { "dependentSchemas" } else { keyword }][name] = inner(member)?;
                        } else if is_dependency && is_names(member) {
                            written["dependentRequired"][name] = distinct(member);
                        }
                    }
                }
                (_, "minimum") if schema["exclusiveMinimum"] == true => written["exclusiveMinimum"] = value.clone(),
                (_, "maximum") if schema["exclusiveMaximum"] == true => written["exclusiveMaximum"] = value.clone(),
                (_, "required" | "type") => written[keyword] = distinct(value),
                _ => written[keyword] = value.clone(),
            }
        }
        if !more_references.is_empty() {
            more_references.extend(written["allOf"].as_array().into_iter().flatten().cloned());
            written["allOf"] = more_references.into();
        }
        Ok(written)
    }
}

/// A list of names without those that repeat.
fn distinct(names: &Value) -> Value {
    let mut seen = HashSet::new();
    names
        .as_array()
        .map_or(names.clone(), |all| all.iter().filter(|name| seen.insert(name.as_str())).cloned().collect())
}

/// The last word of a reference, in characters that need no escape.
fn name_in(reference: &str) -> String {
    let path = match split(reference) {
        (address, "") => address.trim_end_matches(".json"),
        (_, fragment) => fragment,
    };
    let word = path.rsplit('/').next().filter(|word| !word.is_empty()).unwrap_or("schema");
    word.chars().take(100).map(|letter| if letter.is_ascii_alphanumeric() { letter } else { '_' }).collect()
}
