//! A schema on its way in: parsed with its imports, printed, and given the keys that it is found by.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use frazil_compat::{Definition, FieldNode, Format, Import, Invalid, Scrutiny, Source};

use crate::json::fingerprint;
use crate::store::{Keys, NewVersion};
use crate::time::now_millis;
use crate::{
    Config, Content, Error, ErrorKind, Metadata, Reference, Registry, RuleSet, Schema, State, Subject, Version,
};

/// Of one schema, with those of its imports.
pub const MAX_IMPORTS: usize = 500;
pub const MAX_IMPORTED_BYTES: usize = 4 << 20;
const MAX_SEARCHED_BYTES: usize = 256 << 10;

#[derive(Debug, Clone)]
pub(crate) struct Candidate {
    pub content: Content,
    pub keys: Keys,
    pub written: String,
    /// None where the content has no format.
    pub definition: Option<Arc<Definition>>,
}

#[derive(Debug, Clone)]
pub(crate) struct Draft {
    /// With what the references stand for among its imports.
    pub source: Source,
    pub references: Vec<Reference>,
    pub scrutiny: Scrutiny,
    pub normalize: bool,
    /// A topic's content holds its imports.
    pub is_for_topic: bool,
}

impl Draft {
    pub fn new(subject: &Subject, source: Source, references: Vec<Reference>, scrutiny: Scrutiny) -> Self {
        Self { source, references, scrutiny, normalize: false, is_for_topic: subject.is_topic() }
    }

    pub fn parse(self) -> Result<Candidate, Error> {
        let Self { source, mut references, scrutiny, normalize, is_for_topic } = self;
        check_imports(&source.imports)?;
        if source.text.contains('\0') {
            return Err(Invalid::new("it is not text: it has a NUL character").into());
        }
        let definition = Definition::parse(&source, scrutiny)?;
        let sorted = Vec::from_iter(BTreeSet::from_iter(references.iter().cloned()));
        let normalized = definition.normalized();
        let text = if normalize { normalized.clone() } else { definition.printed() };
        references = if normalize { sorted.clone() } else { references };
        let mut imports = Vec::new();
        if is_for_topic {
            (imports, references) = (source.imports, Vec::new());
            imports.sort_by(|one, other| one.name.cmp(&other.name));
        }
        let key = |text: &str, references: &[Reference]| {
            fingerprint(&(source.format, is_for_topic, text, references, &imports))
        };
        let inlined = if references.is_empty() { None } else { definition.rendered("resolved") };
        let keys = Keys {
            printed: key(&text, &references),
            normalized: key(&normalized, &sorted),
            inlined: inlined.map(|inlined| key(&inlined, &[])).unwrap_or_default(),
            fields: field_paths(&definition.fields()),
        };
        // A descriptor in base64 is no text for people.
        let is_encoded = source.format == Format::Protobuf && !source.text.contains([';', '{']);
        let written = if is_encoded { text.clone() } else { source.text };
        let content = Content { format: Some(source.format), text, references, imports, ..Content::default() };
        Ok(Candidate { content, keys, written, definition: Some(definition.into()) })
    }
}

impl Candidate {
    /// What a broker holds that has no definition, or one that cannot be parsed.
    pub fn opaque(text: String) -> Self {
        let keys = Keys { printed: fingerprint(&text), ..Keys::default() };
        Self { content: Content { text, ..Content::default() }, keys, written: String::new(), definition: None }
    }

    /// Gives it the metadata and rules that are asked for, or else the latest version's, with the configured ones.
    pub fn attach(&mut self, asked: (Option<&Metadata>, Option<&RuleSet>), latest: Option<&Version>, config: &Config) {
        let latest = latest.map(|latest| &latest.schema.content);
        let inherited = Metadata::unstamped(latest.and_then(|latest| latest.metadata.as_ref()));
        let (metadata, rules) =
            (asked.0.or(inherited.as_ref()), asked.1.or(latest.and_then(|latest| latest.rule_set.as_ref())));
        self.content.metadata =
            Metadata::merged([config.default_metadata.as_ref(), metadata, config.override_metadata.as_ref()]);
        self.content.rule_set =
            RuleSet::merged([config.default_rule_set.as_ref(), rules, config.override_rule_set.as_ref()]);
    }

    pub fn into_version(self, subject: &Subject, number: i64) -> NewVersion {
        let Self { content, keys, written, .. } = self;
        let (subject, created) = (subject.clone(), now_millis());
        NewVersion {
            subject,
            number,
            content,
            keys,
            imported: None,
            written,
            created,
            restored_from: None,
            on_broker: None,
        }
    }
}

fn field_paths(tree: &[FieldNode]) -> String {
    let mut paths = String::new();
    for node in FieldNode::flatten(tree) {
        if paths.len() + node.path.len() > MAX_SEARCHED_BYTES {
            break;
        }
        paths.extend([&node.path.replace('\n', " "), "\n"]);
    }
    paths
}

pub(crate) fn check_imports(imports: &[Import]) -> Result<(), Error> {
    check_amount(imports.len(), imports.iter().map(|import| import.text.len()).sum())
}

pub(crate) fn check_amount(count: usize, bytes: usize) -> Result<(), Error> {
    if count > MAX_IMPORTS || bytes > MAX_IMPORTED_BYTES {
        let why = format!("The schema's imports are over the limit of {MAX_IMPORTS} files and 4 MiB.");
        return Err(ErrorKind::TooLarge.because(why));
    }
    Ok(())
}

impl Registry {
    /// Pins each reference that asks for the latest version, and gives what they all stand for, however indirectly.
    pub(crate) async fn resolve(
        &self,
        subject: &Subject,
        references: &mut [Reference],
        allow_deleted: bool,
    ) -> Result<Vec<Import>, Error> {
        check_amount(references.len(), 0)?;
        let (mut sql, mut imports, mut bytes) = (self.store.read(), Vec::new(), 0);
        let mut waiting: VecDeque<_> =
            references.iter().map(|reference| (subject.clone(), reference.clone())).collect();
        let (mut direct, mut seen) = (references.iter_mut(), BTreeSet::new());
        while let Some((parent, reference)) = waiting.pop_front() {
            // The nearest one of a name wins, and a diamond is walked once.
            let (own, is_new) = (direct.next(), seen.insert(reference.name.clone()));
            if own.is_none() && !is_new {
                continue;
            }
            let target = parent.beside(&reference.subject).map_err(|error| unresolved(&reference, &error))?;
            if target.is_topic() {
                return Err(unresolved(&reference, &"a Pulsar topic's schema cannot be referred to"));
            }
            let found = match reference.version {
                -1 => sql.latest(&target).await?,
                number => sql.version(&target, number).await?,
            };
            let found = found.filter(|found| allow_deleted || own.is_none() || found.summary.state != State::Deleted);
            let Version { summary, schema, .. } =
                found.ok_or_else(|| unresolved(&reference, &"there is no such version"))?;
            own.into_iter().for_each(|own| own.version = summary.version);
            bytes += schema.content.text.len();
            if is_new {
                imports.push(Import { name: reference.name, text: schema.content.text });
                waiting.extend(schema.content.references.into_iter().map(|inner| (target.clone(), inner)));
            }
            check_amount(imports.len(), bytes)?;
        }
        Ok(imports)
    }

    /// With every import. None for a schema without a format.
    pub async fn source_of(&self, schema: &Schema) -> Result<Option<Source>, Error> {
        let Content { format: Some(format), text, references, imports, .. } = &schema.content else { return Ok(None) };
        let neighbour = format!(":{}:any", schema.context).parse()?;
        let referred = self.resolve(&neighbour, &mut references.clone(), true).await?;
        Ok(Some(Source { format: *format, text: text.clone(), imports: [imports.clone(), referred].concat() }))
    }

    /// From the author's text, so with its comments.
    pub(crate) async fn definition_of(&self, version: &Version) -> Result<Option<Arc<Definition>>, Error> {
        let Some(source) = self.source_of(&version.schema).await? else { return Ok(None) };
        let source = Source { text: version.text().to_owned(), ..source };
        Ok(Some(self.think(move || Definition::parse(&source, Scrutiny::Stored)).await??.into()))
    }

    pub(crate) async fn candidate_from(&self, version: &Version) -> Result<Candidate, Error> {
        let content = version.schema.content.clone();
        let Some(source) = self.source_of(&version.schema).await? else { return Ok(Candidate::opaque(content.text)) };
        let parsed =
            self.parse(Draft::new(&version.subject, source, content.references.clone(), Scrutiny::Stored)).await?;
        Ok(Candidate { content, written: version.text().to_owned(), ..parsed })
    }

    pub(crate) async fn parse(&self, draft: Draft) -> Result<Candidate, Error> {
        self.think(|| draft.parse()).await?
    }
}

fn unresolved(reference: &Reference, why: &dyn std::fmt::Display) -> Error {
    let Reference { name, subject, version } = reference;
    let reason = format!("the reference {name:?} is to version {version} of the subject {subject:?}, but {why}");
    Invalid::new(reason).lacking(name).into()
}
