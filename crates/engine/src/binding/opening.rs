//! What is asked of a source before its first row: a new table's shape, and whether the job's options make sense.

use std::collections::BTreeSet;
use std::sync::Arc;

use frazil_codec::Sightings;
use frazil_columns::{Shape, WantedRow};
use frazil_schema::suggestion;

use super::{Binder, Layouts, Recipe};
use crate::source::{SchemaKey, Source};
use crate::{Error, ErrorKind};

/// Samples the topic's oldest messages if it has to. Where there are none, the schema stays unknown.
pub(crate) async fn learn(
    binder: &mut Binder,
    source: &dyn Source,
    topic: &str,
    key: SchemaKey,
    may_sample: bool,
) -> Result<(), Error> {
    let schema = source.schema(topic, key).await?;
    let needs_sample = schema.as_ref().is_ok_and(|schema| binder.needs_sample(schema));
    let sample = if needs_sample && may_sample { source.sample(topic, key, None).await? } else { Vec::new() };
    let is_unknown = schema.as_ref().is_ok_and(|schema| matches!(schema.layouts, Layouts::Unknown { .. }));
    if !(needs_sample && is_unknown && sample.is_empty()) {
        binder.learn(topic, key, schema, &sample);
    }
    Ok(())
}

/// A new table takes the shape of its oldest messages, so that it does not depend on which partition answers first.
/// Without a schema or any message, it has no columns until its first rows.
pub(crate) async fn first_binder(source: &dyn Source, recipe: &Arc<Recipe>, may_sample: bool) -> Result<Binder, Error> {
    let mut binder = Binder::new(Arc::default(), recipe.clone())?;
    binder.is_new = true;
    let mut refusals = Vec::new();
    let topics = source.topics();
    for topic in &topics {
        let first = source.first_schema(topic).await?;
        learn(&mut binder, source, topic, first, may_sample).await?;
        if binder.refusal(topic, first).is_some() {
            learn(&mut binder, source, topic, None, may_sample).await?;
            refusals.extend(binder.refusal(topic, None).map(|cause| format!("{topic}: {}", cause.message)));
        }
    }
    binder.is_new = false;
    match refusals.first() {
        Some(refusal) if refusals.len() == topics.len() => Err(ErrorKind::Failed.because(refusal)),
        _ => Ok(binder),
    }
}

/// A type that does not fit would turn every message into a dead letter.
pub(crate) async fn check_declared_type(
    source: &dyn Source,
    shape: &Arc<Shape>,
    recipe: &Arc<Recipe>,
) -> Result<(), Error> {
    let Some(topic) = source.topics().pop().filter(|_| recipe.decoding.is_declared()) else { return Ok(()) };
    let mut binder = Binder::new(shape.clone(), recipe.clone())?;
    learn(&mut binder, source, &topic, None, false).await?;
    match binder.refusal(&topic, None) {
        None => Ok(()),
        Some(cause) => {
            Err(ErrorKind::Failed
                .because(format_args!("{}. To read the topic anew, name another table", cause.message)))
        }
    }
}

/// A slip in `exclude-columns` would store what was to be left out. So each path must be in some version of some
/// topic's schema; only a warning is given where other tables may have it. The recipe learns the paths' other names.
pub(crate) async fn check_projection(source: &dyn Source, recipe: &Recipe, has_siblings: bool) -> Result<(), Error> {
    let projection = &recipe.decoding.projection;
    let overridden =
        recipe.columns.overrides.by_path.iter().map(|(path, _)| path).filter(|path| !path.starts_with("__"));
    let mut named: Vec<_> = (projection.kept.iter().flatten().map(|path| ("columns", path.clone())))
        .chain(projection.excluded.iter().map(|path| ("exclude-columns", path.clone())))
        .chain(overridden.map(|path| ("column-types", path.clone())))
        .collect();
    let (mut synonyms, mut schemaless) = (BTreeSet::new(), Vec::new());
    for topic in
        source.topics().into_iter().filter(|_| !named.is_empty() || recipe.decoding.is_declared()).collect::<Vec<_>>()
    {
        let mut keys = vec![None];
        while let Some(key) = keys.pop() {
            let Ok(schema) = source.schema(&topic, key).await? else { continue };
            let Layouts::Known(formats) = schema.layouts else {
                schemaless.push((topic.clone(), key));
                continue;
            };
            let Ok(row) = WantedRow::with_types(formats[0].schema(), recipe.newer_types) else { continue };
            if let (Some(listed), None) = (&schema.listed.kept, key) {
                named.extend(listed.iter().map(|path| ("schema", path.clone())));
                let unlisted: Vec<_> = row
                    .fields
                    .iter()
                    .map(|field| &*field.name)
                    .filter(|name| schema.listed.within(name).is_none())
                    .collect();
                if !unlisted.is_empty() {
                    tracing::warn!(
                        "{topic} has fields that the job's schema does not list, and that are left out: {}",
                        unlisted.join(", ")
                    );
                }
            }
            if key.is_none() {
                keys.extend(source.earlier_schemas(&topic, schema.version.own.number).await?);
            }
            synonyms.extend(row.synonyms());
        }
    }
    recipe.with_synonyms.get_or_init(|| projection.with_synonyms(&synonyms));
    let all_paths: BTreeSet<_> = synonyms.iter().flatten().collect();
    named.retain(|(_, path)| !all_paths.contains(path));
    if !schemaless.is_empty() {
        return warn_of_unseen_keys(source, recipe, &schemaless, &named).await;
    }
    let known = || synonyms.iter().flatten().map(String::as_str).filter(|path| !path.contains('#'));
    let Some((option, path)) = named.first().filter(|_| !synonyms.is_empty()) else { return Ok(()) };
    let (topics, hint) = (source.topics().join(", "), suggestion(path, known()));
    let complaint = format!("{option} names the field {path:?}, which no schema of {topics} has{hint}");
    if !has_siblings {
        return Err(ErrorKind::Usage.because(complaint));
    }
    tracing::warn!("{complaint}");
    Ok(())
}

/// JSON without a schema may bring a key at any time, so one that its first messages lack is no error.
async fn warn_of_unseen_keys(
    source: &dyn Source,
    recipe: &Recipe,
    schemaless: &[(String, SchemaKey)],
    named: &[(&str, String)],
) -> Result<(), Error> {
    const MOST_SAMPLES: usize = 8;
    if named.is_empty() || recipe.decoding.types.key.is_some() {
        return Ok(());
    }
    let mut sightings = Sightings::default();
    for (topic, key) in schemaless.iter().take(MOST_SAMPLES) {
        source.sample(topic, *key, None).await?.iter().for_each(|payload| recipe.observe(payload, &mut sightings));
    }
    let seen = sightings.paths();
    for (option, path) in named.iter().filter(|_| !seen.is_empty()) {
        if *option == "column-types" {
            tracing::warn!("column-types has no effect on the inferred column {path:?}; give the source a schema");
        } else if !seen.contains(path) {
            let hint = suggestion(path, seen.iter().map(String::as_str));
            tracing::warn!("{option} names the key {path:?}, which none of the first messages has{hint}");
        }
    }
    Ok(())
}
