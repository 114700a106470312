//! Evolves the table's shape as schema versions and new JSON keys turn up, and keeps a decoder for each. No I/O.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, OnceLock};

use frazil_codec::{Decoder, Format, Sightings};
use frazil_columns::{Column, Fitted, Layout, Misfit, Projection, REST, SchemaVersion, Shape, WantedRow, fit_by};
use frazil_schema::Type;
use frazil_table::dead_letters::Cause;

use super::{Layouts, ROW_KIND, Recipe, WriterSchema, best_layout, inference, metadata};
use crate::source::SchemaKey;
use crate::{Error, ErrorKind};

/// What workers decode one topic with. It never changes; the binder makes a new one.
pub(crate) struct Bindings {
    /// Of two, the one with the higher number has a shape that evolved from the other's.
    pub generation: u64,
    pub shape: Arc<Shape>,
    pub layout: Arc<Layout>,
    decoders: BTreeMap<SchemaKey, Result<LazyDecoder, Cause>>,
    max_row_bytes: usize,
    inferred_keys: Vec<SchemaKey>,
    unknown: Cause,
}

/// Compiled for its first message, since each new schema makes new bindings, and most older ones are not met again.
struct LazyDecoder {
    bound: Arc<Bound>,
    compiled: OnceLock<Decoder>,
}

impl Bindings {
    /// Or why this schema's messages are dead letters.
    #[inline]
    pub fn decoder(&self, key: SchemaKey) -> Result<&Decoder, &Cause> {
        let LazyDecoder { bound, compiled } = self.decoders.get(&key).ok_or(&self.unknown)?.as_ref()?;
        Ok(compiled.get_or_init(|| Decoder::new(bound.format.clone(), &self.shape, &bound.row, self.max_row_bytes)))
    }

    pub fn is_inferred(&self, key: SchemaKey) -> bool {
        self.inferred_keys.contains(&key)
    }

    pub fn holds_pairs(&self) -> bool {
        holds_pairs(&self.shape)
    }
}

/// Whether the table is one of keys and values, in which a tombstone is a row.
pub(crate) fn holds_pairs(shape: &Shape) -> bool {
    let names = shape.columns.iter().map(|column| column.name.as_str());
    names.filter(|name| inference::own_names().all(|own| own != *name)).eq(["key", "value"])
}

/// Fields are tied to columns by id, so these hold for every later shape.
struct Bound {
    format: Format,
    row: WantedRow,
}

enum Reading {
    Typed(Arc<Bound>),
    /// All such messages share one format.
    Inferred,
    Refused(Cause),
}

pub(crate) struct Binder {
    recipe: Arc<Recipe>,
    generation: u64,
    shape: Arc<Shape>,
    layout: Arc<Layout>,
    /// By topic.
    readings: HashMap<String, BTreeMap<SchemaKey, Reading>>,
    inferred: Option<Arc<Bound>>,
    /// By topic, made when first needed.
    current: HashMap<String, Arc<Bindings>>,
    /// A table that is yet to be made can gain any field.
    pub is_new: bool,
    /// The names of partition fields, each with the one column that may share it.
    pub reserved_names: Vec<(String, Option<i32>)>,
}

impl Binder {
    pub fn new(shape: Arc<Shape>, recipe: Arc<Recipe>) -> Result<Self, Error> {
        let layout = Layout::new(Shape::clone(&shape)).map(Arc::new);
        let layout = layout
            .map_err(|misfit| ErrorKind::Failed.because(format_args!("the table cannot be written: {misfit}")))?;
        let (readings, inferred, current) = Default::default();
        Ok(Self {
            recipe,
            generation: 0,
            shape,
            layout,
            readings,
            inferred,
            current,
            is_new: false,
            reserved_names: Vec::new(),
        })
    }

    pub fn shape(&self) -> &Arc<Shape> {
        &self.shape
    }

    pub fn knows(&self, topic: &str, key: SchemaKey) -> bool {
        self.readings.get(topic).is_some_and(|readings| readings.contains_key(&key))
    }

    pub fn refusal(&self, topic: &str, key: SchemaKey) -> Option<&Cause> {
        match self.readings.get(topic)?.get(&key)? {
            Reading::Refused(cause) => Some(cause),
            _ => None,
        }
    }

    pub fn bindings(&mut self, topic: &str) -> Arc<Bindings> {
        if let Some(current) = self.current.get(topic) {
            return current.clone();
        }
        let lazy = |bound: &Arc<Bound>| LazyDecoder { bound: bound.clone(), compiled: OnceLock::new() };
        let unknown = unusable("the message's schema was not fetched".to_owned());
        let readings = || self.readings.get(topic).into_iter().flatten();
        let decoder = |reading: &Reading| match reading {
            Reading::Typed(bound) => Ok(lazy(bound)),
            Reading::Inferred => self.inferred.as_ref().map(lazy).ok_or_else(|| unknown.clone()),
            Reading::Refused(cause) => Err(cause.clone()),
        };
        let bindings = Arc::new(Bindings {
            generation: self.generation,
            shape: self.shape.clone(),
            layout: self.layout.clone(),
            decoders: readings().map(|(key, reading)| (*key, decoder(reading))).collect(),
            max_row_bytes: self.recipe.max_row_bytes,
            inferred_keys: readings()
                .filter(|(_, reading)| matches!(reading, Reading::Inferred))
                .map(|(key, _)| *key)
                .collect(),
            unknown,
        });
        self.current.insert(topic.to_owned(), bindings.clone());
        bindings
    }

    /// Whether only some of the schema's messages can show how to read them.
    pub fn needs_sample(&self, schema: &WriterSchema) -> bool {
        match &schema.layouts {
            Layouts::Known(formats) => formats.len() > 1,
            Layouts::Unknown { .. } if inference::is_inferred(&self.shape) => false,
            Layouts::Unknown { bytes } => bytes.is_none() || !inference::holds_bytes(&self.shape),
        }
    }

    pub fn learn(&mut self, topic: &str, key: SchemaKey, schema: Result<WriterSchema, String>, sample: &[Vec<u8>]) {
        let reading = schema.map_err(unusable).and_then(|schema| self.read_by(topic, schema, sample));
        self.readings.entry(topic.to_owned()).or_default().insert(key, reading.unwrap_or_else(Reading::Refused));
        self.current.remove(topic);
    }

    fn read_by(&mut self, topic: &str, schema: WriterSchema, sample: &[Vec<u8>]) -> Result<Reading, Cause> {
        let is_inferred = inference::is_inferred(&self.shape);
        let format = match schema.layouts {
            Layouts::Known(formats) => best_layout(formats, sample),
            Layouts::Unknown { bytes } if !is_inferred && inference::holds_bytes(&self.shape) => bytes,
            Layouts::Unknown { bytes: Some(bytes) } if !is_inferred && !inference::is_mostly_objects(sample) => {
                tracing::warn!(
                    "{topic} has no schema and its messages are not JSON objects, so they are stored as bytes; to decode \
                     them, give their type with --type or value.type, such as string or avro:Order"
                );
                Some(bytes)
            }
            Layouts::Unknown { .. } => None,
        };
        let Some(format) = format else {
            if let Some(column) = inference::needs_embedded_schema(&self.shape) {
                return Err(unusable(format!(
                    "the event has no schema in it, and only that tells the unit or scale of {column}; to read such \
                     events, give the source a schema block"
                )));
            }
            let mut sightings = Sightings::default();
            sample.iter().for_each(|payload| self.recipe.observe(payload, &mut sightings));
            return self.grow(&sightings, false).map(|()| Reading::Inferred);
        };
        let of_key = schema.key_version.map(|lineage| lineage.within(&self.shape));
        let bound = self.bind(format, &schema.version.within(&self.shape), of_key.as_ref(), &schema.listed, None);
        bound.map(Reading::Typed).map_err(|misfit| does_not_fit(&schema.title, misfit))
    }

    /// Gives inferred JSON the columns that its new keys call for, and on request the rest column.
    pub fn grow(&mut self, sightings: &Sightings, needs_rest: bool) -> Result<(), Cause> {
        let format = self.recipe.inferred_format(&self.shape, sightings, &self.reserved_names).map_err(unusable)?;
        // A table that may not change later gets the column now.
        let is_last_chance = self.shape.columns.is_empty() && !self.recipe.columns.rules.evolves;
        let has_rest = needs_rest || is_last_chance || self.shape.columns.iter().any(|column| column.name == REST);
        let (known, before) = (self.inferred.as_ref().map(|bound| bound.format.clone()), self.generation);
        let bound = self.bind(format, &inference::version(), None, &Projection::default(), Some(has_rest));
        let bound = bound.map_err(|misfit| does_not_fit("JSON without a schema", misfit))?;
        let fields =
            |format: &Format| format.schema().records().iter().map(|record| record.fields.len()).sum::<usize>();
        if before != self.generation || known.is_none_or(|known| fields(&known) != fields(&bound.format)) {
            self.current.clear();
        }
        self.inferred = Some(bound);
        Ok(())
    }

    /// `has_rest` is given only for inferred JSON.
    fn bind(
        &mut self,
        format: Format,
        version: &SchemaVersion,
        of_key: Option<&SchemaVersion>,
        listed: &Projection,
        has_rest: Option<bool>,
    ) -> Result<Arc<Bound>, Misfit> {
        let mut row = WantedRow::with_types(format.schema(), self.recipe.newer_types)?;
        listed.apply(&mut row);
        self.recipe.projection().apply(&mut row);
        for column in &self.recipe.metadata_columns {
            row.add_extra(column.column_name(), metadata::type_of(*column))?;
        }
        if self.recipe.decoding.has_changes() {
            row.add_extra(ROW_KIND, Type::TEXT)?;
        }
        if has_rest.is_some_and(|has_rest| has_rest || (row.fields.is_empty() && self.shape.columns.is_empty())) {
            row.add_extra(REST, Type::TEXT)?;
        }
        if has_rest.is_none() {
            self.recipe.columns.overrides.apply(&mut row)?;
        }
        let mut rules = self.recipe.columns.rules;
        if self.is_new {
            (rules.evolves, rules.makes_new_fields_optional, rules.checks_nullability) = (true, true, true);
        }
        let Fitted { shape, row } = fit_by(rules, &self.shape, &row, version, of_key)?;
        if shape.columns != self.shape.columns {
            self.check_reserved_names(&shape)?;
            self.layout = Arc::new(Layout::new(shape.clone())?);
        }
        if shape != *self.shape {
            (self.shape, self.generation) = (Arc::new(shape), self.generation + 1);
            self.current.clear();
        }
        Ok(Arc::new(Bound { format, row }))
    }

    fn check_reserved_names(&self, next: &Shape) -> Result<(), Misfit> {
        let (before, after) = (self.shape.paths(), next.paths());
        for (name, owner) in &self.reserved_names {
            let id_in =
                |paths: &[(String, &Column)]| paths.iter().find(|(path, _)| path == name).map(|found| found.1.id);
            if ![None, *owner, id_in(&before)].contains(&id_in(&after)) {
                let reason = "has the name of one of the table's partition fields".to_owned();
                return Err(Misfit { field: name.clone(), reason });
            }
        }
        Ok(())
    }
}

fn unusable(message: String) -> Cause {
    Cause { kind: "schema".to_owned(), field: None, message }
}

fn does_not_fit(title: &str, misfit: Misfit) -> Cause {
    Cause {
        kind: "incompatible_schema".to_owned(),
        message: format!("{title} does not fit the table: {misfit}"),
        field: Some(misfit.field).filter(|field| !field.is_empty()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::job::{Feed, Sink};

    #[test]
    fn only_the_schemas_that_messages_name_are_compiled() {
        let feed = Feed::from_url("kafka://broker:9092/t", Sink::Console(Default::default())).unwrap();
        let mut binder = Binder::new(Arc::default(), Arc::new(Recipe::new(&feed))).unwrap();
        for version in 0..50 {
            binder.learn("t", Some(version), WriterSchema::of(&feed.decoding, "t".to_owned(), None), &[]);
        }
        let bindings = binder.bindings("t");
        assert!(bindings.decoder(Some(0)).is_ok() && bindings.decoder(Some(50)).is_err());
        let compiled = bindings.decoders.values().flatten().filter(|lazy| lazy.compiled.get().is_some());
        assert_eq!((bindings.decoders.len(), compiled.count()), (50, 1));
    }
}
