//! Text into a schema. An imported type is parsed where it is first used, as if it stood there.

use std::collections::{HashMap, HashSet};

use frazil_schema::{MAX_NAME_BYTES, MAX_NESTING, nearest, short_name, too_deep};

use super::defaults::{Defaults, MAX_STEPS};
use super::model::{Attributes, Body, Field, Named, Primitive, Schema, Shape, Type, clipped, namespace_of, qualify};
use super::survey::{Survey, full_name, outline};
use crate::typed_json::{Json, Value, invalid_at};
use crate::{Import, Invalid, Scrutiny, Source};

/// Every node of the field tree holds its whole path.
const MAX_PATH_BYTES: usize = 4096;

/// Where the parser stands.
#[derive(Clone, Copy)]
struct Place<'a, 'n> {
    /// None in the schema's own text.
    import: Option<&'a Import>,
    namespace: &'n str,
    depth: usize,
    path_bytes: usize,
}

struct Parser<'a> {
    source: &'a Source,
    is_strict: bool,
    definitions: HashMap<String, (Option<&'a Import>, &'a Json)>,
    /// Of the definitions that another file repeats.
    outlines: HashMap<String, String>,
    ids: HashMap<String, usize>,
    named: Vec<Named>,
}

pub(super) fn parse(source: &Source, scrutiny: Scrutiny) -> Result<Schema, Invalid> {
    let own = Json::parse(&source.text)?;
    let imports: Vec<_> = source.imports.iter().map(|import| (import, Json::parse(&import.text))).collect();
    let mut found: Vec<_> = Survey::of(&own).definitions.into_iter().map(|(name, json)| (name, None, json)).collect();
    for (import, json) in &imports {
        let definitions = json.iter().flat_map(|json| Survey::of(json).definitions);
        found.extend(definitions.map(|(name, json)| (name, Some(*import), json)));
    }
    // The schema's own definition counts, and then that of the import which is named for it.
    found.sort_by(|(name, import, _), (other_name, other_import, _)| {
        rank(name, *import).cmp(&rank(other_name, *other_import))
    });
    let definitions = found.into_iter().rev().map(|(name, import, json)| (name, (import, json))).collect();

    let is_strict = scrutiny == Scrutiny::New;
    let mut parser =
        Parser { source, is_strict, definitions, outlines: HashMap::new(), ids: HashMap::new(), named: Vec::new() };
    let root = parser.ty(&own, Place { import: None, namespace: "", depth: 0, path_bytes: 0 }).map_err(|error| {
        // An import that is no JSON matters only once a type is missing.
        let broken = imports.iter().find_map(|(import, json)| Some(json.as_ref().err()?.clone().in_file(&import.name)));
        broken.filter(|_| error.missing.is_some()).unwrap_or(error)
    })?;
    let schema = Schema { root, named: std::mem::take(&mut parser.named) };
    if is_strict {
        parser.check_defaults(&schema)?;
    }
    Ok(schema)
}

fn rank<'a>(name: &str, import: Option<&'a Import>) -> Option<(bool, &'a str)> {
    import.map(|import| (import.name != name, import.name.as_str()))
}

fn shown(text: &str) -> String {
    format!("{:?}", clipped(text, 100))
}

impl<'a> Parser<'a> {
    fn invalid(&self, import: Option<&Import>, json: &Json, reason: impl Into<String>) -> Invalid {
        match import {
            Some(import) => invalid_at(&import.text, json.offset, reason).in_file(&import.name),
            None => invalid_at(&self.source.text, json.offset, reason),
        }
    }

    fn member(&self, object: &'a Json, key: &str, owner: &str, at: Place) -> Result<&'a Json, Invalid> {
        object.get(key).ok_or_else(|| self.invalid(at.import, object, format!("{owner} has no {key:?}")))
    }

    fn ty(&mut self, json: &'a Json, at: Place<'a, '_>) -> Result<Type, Invalid> {
        if at.depth > MAX_NESTING {
            return Err(self.invalid(at.import, json, too_deep().to_string()));
        }
        match &json.value {
            Value::Text(name) => self.reference(name, json, at).map(Type::plain),
            Value::List(branches) => self.union(branches, at).map(Type::plain),
            Value::Object(_) => self.object(json, at),
            Value::Null => Err(self.invalid(at.import, json, "null is not a type; write \"null\", in quotes")),
            _ => Err(self.invalid(at.import, json, format!("{} is not a type", clipped(&json.to_string(), 40)))),
        }
    }

    fn object(&mut self, json: &'a Json, at: Place<'a, '_>) -> Result<Type, Invalid> {
        let (kind, inside) = (self.member(json, "type", "the type", at)?, Place { depth: at.depth + 1, ..at });
        let (shape, content) = match kind.text() {
            Some("record" | "error" | "enum" | "fixed") => return self.definition(json, at).map(Type::plain),
            Some("array") => {
                (Shape::Array(self.ty(self.member(json, "items", "the array", at)?, inside)?.into()), "items")
            }
            Some("map") => (Shape::Map(self.ty(self.member(json, "values", "the map", at)?, inside)?.into()), "values"),
            Some(name) => (self.reference(name, kind, at)?, "type"),
            None if self.is_strict => {
                return Err(self.invalid(at.import, kind, "this \"type\" must be a name; remove the object around it"));
            }
            None => return self.ty(kind, inside),
        };
        Ok(Type { shape, attributes: Attributes::of(json, &["type", content]) })
    }

    fn union(&mut self, listed: &'a [Json], at: Place<'a, '_>) -> Result<Shape, Invalid> {
        let (mut branches, mut seen) = (Vec::new(), HashSet::new());
        for json in listed {
            let branch = self.ty(json, Place { depth: at.depth + 1, ..at })?;
            let (name, id) = match &branch.shape {
                Shape::Union(_) => return Err(self.invalid(at.import, json, "a union cannot hold another union")),
                Shape::Primitive(primitive) => (primitive.name(), None),
                Shape::Array(_) => ("array", None),
                Shape::Map(_) => ("map", None),
                Shape::Named(id) => ("", Some(*id)),
            };
            if !seen.insert((name, id)) && self.is_strict {
                let name = id.map_or(name, |id| &self.named[id].name);
                return Err(self.invalid(at.import, json, format!("the union has {} twice", shown(name))));
            }
            branches.push(branch);
        }
        Ok(Shape::Union(branches))
    }

    fn reference(&mut self, name: &str, json: &Json, at: Place<'a, '_>) -> Result<Shape, Invalid> {
        if let Some(primitive) = Primitive::named(name) {
            return Ok(Shape::Primitive(primitive));
        }
        let full = qualify(name, at.namespace);
        for name in [&full, name] {
            let may_look_ahead = |(import, _): &(Option<&Import>, _)| import.or(at.import).is_some();
            if self.ids.contains_key(name) || self.definitions.get(name).is_some_and(may_look_ahead) {
                return self.named(name, at);
            }
        }
        if self.definitions.contains_key(&full) {
            return Err(self.invalid(
                at.import,
                json,
                format!("the type {} is used before its definition", shown(name)),
            ));
        }
        Err(self
            .invalid(at.import, json, format!("the type {} is not defined{}", shown(name), self.hint(name)))
            .lacking(&full))
    }

    fn hint(&self, unknown: &str) -> String {
        let mut known: Vec<_> = self.definitions.keys().map(String::as_str).collect();
        known.sort_unstable();
        let same_name = known.iter().copied().find(|name| short_name(name) == short_name(unknown));
        let names = known.iter().take(200).map(|name| short_name(name)).filter(|name| name.len() < 100);
        let near = nearest(unknown, names.chain(Primitive::ALL.map(Primitive::name)));
        let is_slip = near.chars().zip(unknown.chars()).take(2).all(|(one, other)| one.eq_ignore_ascii_case(&other));
        match (unknown, same_name) {
            ("array" | "map" | "record" | "enum" | "fixed", _) => {
                format!("; it needs an object of its own, as in \"type\": {{\"type\": \"{unknown}\", ...}}")
            }
            (_, Some(name)) => format!("; the nearest is {name}"),
            _ if is_slip => format!("; the nearest is {near}"),
            _ => String::new(),
        }
    }

    fn definition(&mut self, json: &'a Json, at: Place<'a, '_>) -> Result<Shape, Invalid> {
        let written = self.member(json, "name", &format!("the {}", json.text_of("type").unwrap_or_default()), at)?;
        let name =
            full_name(json, at.namespace).ok_or_else(|| self.invalid(at.import, written, "a name must be a string"))?;
        let reason = match self.definitions.get(&name).copied() {
            None => format!("the name is longer than the limit of {MAX_NAME_BYTES} bytes"),
            Some((_, chosen)) if std::ptr::eq(chosen, json) => return self.named(&name, at),
            Some((import, _)) if import.map(std::ptr::from_ref) == at.import.map(std::ptr::from_ref) => {
                format!("the type {} is defined twice", shown(&name))
            }
            Some((import, chosen)) => {
                if *self.outlines.entry(name.clone()).or_insert_with(|| outline(chosen)) == outline(json) {
                    return self.named(&name, at);
                }
                let other = import.map_or("the schema itself", |import| &import.name);
                format!("the type {} has another definition in {other}", shown(&name))
            }
        };
        Err(self.invalid(at.import, written, reason))
    }

    /// `name` is among the definitions.
    fn named(&mut self, name: &str, at: Place<'a, '_>) -> Result<Shape, Invalid> {
        if let Some(id) = self.ids.get(name) {
            return Ok(Shape::Named(*id));
        }
        let (id, (import, json)) = (self.named.len(), self.definitions[name]);
        let at = Place { import, namespace: namespace_of(name), ..at };
        self.check_type_name(name, json, at)?;
        let kind = json.text_of("type").unwrap_or_default();
        let own: &[_] = match kind {
            "enum" => &["symbols", "default"],
            "fixed" => &["size"],
            _ => &["fields"],
        };
        let aliases = self.aliases(json, at)?;
        if aliases.len() * at.namespace.len() > MAX_NAME_BYTES * MAX_NAME_BYTES {
            return Err(self.invalid(import, json, "the aliases' full names are longer than the limit of 1 MiB"));
        }
        self.ids.insert(name.to_owned(), id);
        self.named.push(Named {
            name: name.to_owned(),
            aliases: aliases.iter().map(|alias| qualify(alias, at.namespace)).collect(),
            doc: json.text_of("doc").map(str::to_owned),
            attributes: Attributes::of(json, &[own, &["type", "name", "namespace", "doc", "aliases"]].concat()),
            is_imported: import.is_some(),
            body: Body::Fixed { size: 0 },
        });
        let content = self.member(json, own[0], &format!("the {kind} {}", short_name(name)), at)?;
        self.named[id].body = match kind {
            "enum" => self.enumeration(content, json.get("default"), at)?,
            "fixed" => match content.integer().and_then(|size| usize::try_from(i32::try_from(size).ok()?).ok()) {
                Some(size) => Body::Fixed { size },
                None => {
                    return Err(self.invalid(import, content, "the size of a fixed must be a whole number of bytes"));
                }
            },
            _ => Body::Record { fields: self.fields(content, name, at)?, is_error: kind == "error" },
        };
        Ok(Shape::Named(id))
    }

    fn enumeration(&self, listed: &Json, default: Option<&Json>, at: Place) -> Result<Body, Invalid> {
        let not_strings = |json| self.invalid(at.import, json, "the symbols must be a list of strings");
        let (mut symbols, mut known) = (Vec::new(), HashSet::new());
        for json in listed.list().ok_or_else(|| not_strings(listed))? {
            let symbol = json.text().ok_or_else(|| not_strings(json))?;
            self.check_name(symbol, "symbol", json, at)?;
            if !known.insert(symbol.to_owned()) && self.is_strict {
                return Err(self.invalid(at.import, json, format!("the enum has the symbol {} twice", shown(symbol))));
            }
            symbols.push(symbol.to_owned());
        }
        let is_symbol = |json: &Json| json.text().is_some_and(|symbol| known.contains(symbol));
        if let Some(json) = default.filter(|json| self.is_strict && !json.is_null() && !is_symbol(json)) {
            return Err(self.invalid(at.import, json, "the default of an enum must be one of its symbols"));
        }
        Ok(Body::Enum { symbols, known, default: default.and_then(Json::text).map(str::to_owned) })
    }

    fn fields(&mut self, listed: &'a Json, record: &str, at: Place<'a, '_>) -> Result<Vec<Field>, Invalid> {
        let (mut fields, mut names) = (Vec::new(), HashSet::new());
        for json in listed.list().ok_or_else(|| self.invalid(at.import, listed, "the fields must be a list"))? {
            let written = self.member(json, "name", "the field", at)?;
            let invalid = |reason: String| Err(self.invalid(at.import, written, reason));
            let Some(name) = written.text().filter(|name| !name.is_empty()) else {
                return invalid("a field's name must be a string that is not empty".to_owned());
            };
            let inside = Place { depth: at.depth + 1, path_bytes: at.path_bytes + name.len() + 1, ..at };
            if inside.path_bytes > MAX_PATH_BYTES {
                return invalid(format!("the field's path is longer than the limit of {MAX_PATH_BYTES} bytes"));
            }
            if !names.insert(name) {
                return invalid(format!("{} has two fields named {}", short_name(record), shown(name)));
            }
            self.check_name(name, "field name", written, at)?;
            let ty = self.ty(self.member(json, "type", &format!("the field {}", shown(name)), at)?, inside)?;
            let attributes = Attributes::of(json, &["name", "type", "doc", "default", "order", "aliases"]);
            fields.push(Field {
                name: name.to_owned(),
                has_variant_mark: attributes.is_variant || ty.has_variant_mark(&self.named),
                ty,
                doc: json.text_of("doc").map(str::to_owned),
                default: json.get("default").cloned(),
                order: self.order(json, at)?,
                aliases: self.aliases(json, at)?,
                attributes,
            });
        }
        Ok(fields)
    }

    fn order(&self, field: &Json, at: Place) -> Result<Option<String>, Invalid> {
        let Some(json) = field.get("order").filter(|json| !json.is_null()) else { return Ok(None) };
        let order = json.text().map(str::to_lowercase);
        if self.is_strict && !matches!(order.as_deref(), Some("ascending" | "descending" | "ignore")) {
            return Err(self.invalid(at.import, json, "the order must be ascending, descending or ignore"));
        }
        Ok(order.filter(|order| order != "ascending"))
    }

    fn aliases(&self, owner: &Json, at: Place) -> Result<Vec<String>, Invalid> {
        let Some(json) = owner.get("aliases").filter(|json| !json.is_null()) else { return Ok(Vec::new()) };
        if self.is_strict && !json.list().is_some_and(|listed| listed.iter().all(|alias| alias.text().is_some())) {
            return Err(self.invalid(at.import, json, "the aliases must be a list of strings"));
        }
        Ok(json.list().into_iter().flatten().filter_map(Json::text).map(str::to_owned).collect())
    }

    fn check_type_name(&self, name: &str, json: &Json, at: Place) -> Result<(), Invalid> {
        let written = json.get("name").unwrap_or(json);
        if self.is_strict && Primitive::named(short_name(name)).is_some() {
            return Err(self.invalid(at.import, written, format!("{} is the name of a primitive", short_name(name))));
        }
        // Java puts a `$` into the namespace of a nested class.
        for part in at.namespace.split('.').filter(|_| !at.namespace.is_empty()) {
            self.check_name(
                &part.replace('$', "_"),
                "part of a namespace",
                json.get("namespace").unwrap_or(written),
                at,
            )?;
        }
        self.check_name(short_name(name), "name", written, at)
    }

    fn check_name(&self, name: &str, role: &str, json: &Json, at: Place) -> Result<(), Invalid> {
        let is_valid = name.starts_with(|letter: char| letter.is_alphabetic() || letter == '_')
            && name.chars().all(|letter| letter.is_alphanumeric() || letter == '_');
        if is_valid || !self.is_strict {
            return Ok(());
        }
        let rule = "it must start with a letter or _, and hold only letters, digits and _";
        Err(self.invalid(at.import, json, format!("{} is not a valid {role}: {rule}", shown(name))))
    }

    /// Comes last, because a default may be of a record that is still being defined.
    fn check_defaults(&self, schema: &Schema) -> Result<(), Invalid> {
        let mut defaults = Defaults::new(schema);
        for (record, field) in
            schema.named.iter().flat_map(|record| record.fields().iter().map(move |field| (record, field)))
        {
            let Some(default) = field.default.as_ref().filter(|default| !defaults.fits(&field.ty, default)) else {
                continue;
            };
            let reason = if defaults.is_exhausted() {
                format!("checking the defaults takes more than the limit of {MAX_STEPS} steps")
            } else {
                let (value, ty) = (clipped(&default.to_string(), 60), schema.describe(&field.ty));
                let hint = if default.is_null() { "; put the type in a union with \"null\"" } else { "" };
                format!("the default {value} of the field {} does not fit its type, {ty}{hint}", shown(&field.name))
            };
            return Err(self.invalid(self.definitions[&record.name].0, default, reason));
        }
        Ok(())
    }
}
