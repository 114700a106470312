//! What a `$ref` points to, among the documents that were given. Nothing is fetched, and no file is read.

use std::collections::HashMap;
use std::rc::Rc;

use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::dialect::{Content, Draft, is_schema};

/// Relative ids grow with each level that they are nested.
const MAX_ID_BYTES: usize = 2048;

/// Why a schema's references cannot be followed.
#[derive(Debug)]
pub struct LinkError<'a> {
    pub reason: String,
    /// The index of the import that is at fault.
    pub import: Option<usize>,
    /// The part of that document which is at fault.
    pub at: &'a Value,
    /// The name of an import that was not given.
    pub missing: Option<&'a str>,
}

/// A schema, and what holds at its place.
#[derive(Clone)]
pub(super) struct Scoped<'a> {
    pub schema: &'a Value,
    pub draft: Draft,
    import: Option<usize>,
    base: Rc<str>,
    /// The nearest schema around it that has an address.
    resource: &'a Value,
}

impl<'a> Scoped<'a> {
    pub fn error(&self, at: &'a Value, reason: String) -> LinkError<'a> {
        LinkError { reason, import: self.import, at, missing: None }
    }

    /// The keywords that count.
    pub fn keywords(&self) -> impl Iterator<Item = (&'a str, Content, &'a Value)> + use<'a> {
        let (draft, only_refers) = (self.draft, self.draft.ignores_the_rest_of(self.schema));
        self.schema.as_object().into_iter().flatten().filter_map(move |(keyword, value)| {
            let content = draft.content(keyword, value)?;
            let counts = matches!(content, Content::Reference | Content::Annotation | Content::Definitions);
            (counts || !only_refers).then_some((keyword.as_str(), content, value))
        })
    }

    fn id(&self) -> Option<&'a str> {
        self.schema.get(if self.draft == Draft::Four { "id" } else { "$id" })?.as_str()
    }

    pub fn inner(&self, schema: &'a Value) -> Self {
        let mut inner = Self { schema, ..self.clone() };
        let is_ignored = self.draft.ignores_the_rest_of(schema) && !std::ptr::eq(schema, self.resource);
        let address = inner.id().map(|id| split(id).0).filter(|address| !address.is_empty() && !is_ignored);
        if let Some(base) = address.map(|address| join(&self.base, address)).filter(|id| id.len() <= MAX_ID_BYTES) {
            (inner.base, inner.resource, inner.draft) = (base.into(), schema, Draft::of(schema).unwrap_or(self.draft));
        }
        inner
    }
}

pub(super) struct Resolver<'a> {
    pub root: Scoped<'a>,
    /// The root's references, with those in definitions that nothing uses.
    pub references: Vec<(Scoped<'a>, &'a Value)>,
    resources: HashMap<String, Scoped<'a>>,
    anchors: HashMap<(*const Value, &'a str), Scoped<'a>>,
}

impl<'a> Resolver<'a> {
    pub fn new(root: &'a Value, imports: &'a [(&'a str, Value)]) -> Self {
        let document = |schema, import, name: &str| {
            Scoped { schema, draft: Draft::of_document(schema), import, base: name.into(), resource: schema }
                .inner(schema)
        };
        let root = document(root, None, "");
        let mut resolver =
            Self { root: root.clone(), references: Vec::new(), resources: HashMap::new(), anchors: HashMap::new() };
        resolver.index(root);
        let named = imports.iter().enumerate().map(|(index, (name, schema))| {
            let name = join("", split(name).0);
            (document(schema, Some(index), &name), name)
        });
        // A name that was given counts before an id that another import claims.
        let named: Vec<_> = named.collect();
        for (import, name) in &named {
            resolver.resources.entry(name.clone()).or_insert_with(|| import.clone());
        }
        for (import, name) in named {
            resolver.resources.entry(join(&resolver.root.base, &name)).or_insert_with(|| import.clone());
            resolver.index(import);
        }
        resolver
    }

    fn index(&mut self, place: Scoped<'a>) {
        if std::ptr::eq(place.schema, place.resource) {
            self.resources.entry(place.base.to_string()).or_insert_with(|| place.clone());
        }
        let anchors = ["$anchor", "$dynamicAnchor"].map(|keyword| place.schema.get(keyword).and_then(Value::as_str));
        for anchor in anchors.into_iter().chain([place.id().map(|id| split(id).1)]).flatten() {
            self.anchors.entry((place.resource, anchor)).or_insert_with(|| place.clone());
        }
        for (_, content, value) in place.keywords() {
            if content == Content::Reference && place.import.is_none() {
                self.references.push((place.clone(), value));
            }
            content.schemas(value).into_iter().for_each(|inner| self.index(place.inner(inner)));
        }
    }

    pub fn resolve(&self, from: &Scoped<'a>, reference: &'a Value) -> Result<Scoped<'a>, LinkError<'a>> {
        let (address, fragment) = split(reference.as_str().unwrap_or_default());
        let resource = self.resources.get(&join(&from.base, address));
        let Some(resource) = resource.or_else(|| self.resources.get(&join("", address))) else {
            let reason = format!("the schema refers to {address:?}, which was not given");
            return Err(LinkError { missing: Some(address), ..from.error(reference, reason) });
        };
        let fragment = percent_decode_str(fragment).decode_utf8_lossy();
        let target = match fragment.strip_prefix('/') {
            _ if fragment.is_empty() => Some(resource.clone()),
            Some(pointer) => pointer.split('/').try_fold(resource.clone(), |place, step| {
                let inner = match place.schema {
                    Value::Array(list) => list.get(step.parse::<usize>().ok()?),
                    other => other.get(step.replace("~1", "/").replace("~0", "~")),
                };
                inner.map(|inner| place.inner(inner))
            }),
            None => self.anchor(resource, split(reference.as_str().unwrap_or_default()).1),
        };
        let target = target.filter(|target| is_schema(target.schema));
        target.ok_or_else(|| from.error(reference, format!("there is no schema at {reference}")))
    }

    fn anchor(&self, resource: &Scoped<'a>, name: &'a str) -> Option<Scoped<'a>> {
        self.anchors.get(&(resource.resource, name)).cloned()
    }

    /// A dynamic reference goes to the outermost schema with its anchor, which is taken to be the root's.
    pub fn follow(&self, from: &Scoped<'a>, keyword: &str, reference: &'a Value) -> Result<Scoped<'a>, LinkError<'a>> {
        let target = self.resolve(from, reference)?;
        let name = split(reference.as_str().unwrap_or_default()).1;
        let is_recursive = |place: &Scoped| place.schema["$recursiveAnchor"] == true;
        let is_dynamic = |place: &Scoped| place.schema["$dynamicAnchor"] == name;
        Ok(match keyword {
            "$recursiveRef" if is_recursive(&target) && is_recursive(&self.root) => self.root.clone(),
            "$dynamicRef" if is_dynamic(&target) => self.anchor(&self.root, name).filter(is_dynamic).unwrap_or(target),
            _ => target,
        })
    }
}

/// The address and the fragment.
pub(super) fn split(reference: &str) -> (&str, &str) {
    reference.split_once('#').unwrap_or((reference, ""))
}

/// As RFC 3986 resolves a reference, except that the base may be a file's relative name and any character may occur.
pub fn join(base: &str, address: &str) -> String {
    let scheme = |text: &str| text.find([':', '/']).filter(|at| text[*at..].starts_with(':')).map(|at| at + 1);
    if address.is_empty() {
        return base.to_owned();
    }
    if scheme(address).is_some() {
        return address.to_owned();
    }
    let (scheme, rest) = base.split_at(scheme(base).unwrap_or(0));
    if address.starts_with("//") {
        return format!("{scheme}{address}");
    }
    let host_end = rest.strip_prefix("//").map_or(0, |after| 2 + after.find('/').unwrap_or(after.len()));
    let (host, path) = rest.split_at(host_end);
    let folder = match path.rfind('/') {
        _ if address.starts_with('/') => "",
        Some(at) => &path[..=at],
        None if host.is_empty() => "",
        None => "/",
    };
    let mut steps = Vec::new();
    for step in folder.split_terminator('/').chain(address.split('/')) {
        match (step, steps.last()) {
            (".", _) | ("..", Some(&"")) => {}
            ("..", Some(&last)) if last != ".." => drop(steps.pop()),
            _ => steps.push(step),
        }
    }
    format!("{scheme}{host}{}", steps.join("/"))
}

#[cfg(test)]
mod tests {
    use super::join;

    #[test]
    fn addresses_are_joined_to_urls_and_to_file_names() {
        for (base, address, joined) in [
            ("https://a.example/x/y.json", "z.json", "https://a.example/x/z.json"),
            ("https://a.example/x/y.json", "../../z.json", "https://a.example/z.json"),
            ("https://a.example/x/y.json", "/z.json", "https://a.example/z.json"),
            ("https://a.example/x/y.json", "//b.example/z", "https://b.example/z"),
            ("https://a.example", "z.json", "https://a.example/z.json"),
            ("https://a.example/x", "urn:z", "urn:z"),
            ("", "./my z.json", "my z.json"),
            ("common/y.json", "../../z.json", "../z.json"),
        ] {
            assert_eq!(join(base, address), joined);
        }
    }
}
