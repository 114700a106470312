//! Evolves the table's shape as schema versions turn up, and keeps a decoder for each.

use std::collections::BTreeMap;
use std::sync::Arc;

use frazil_codec::{Decoder, Format};
use frazil_columns::{Fitted, Layout, Misfit, Shape, WantedRow, fit};
use frazil_table::dead_letters::Cause;

use crate::source::{SchemaKey, Source, WriterSchema};
use crate::{Error, ErrorKind};

/// What workers decode with. It never changes; the binder makes a new one.
pub(crate) struct Bindings {
    pub layout: Arc<Layout>,
    decoders: BTreeMap<SchemaKey, Result<Arc<Decoder>, Cause>>,
    unknown: Cause,
}

impl Bindings {
    /// Or why this schema's messages are dead letters.
    #[inline]
    pub fn decoder(&self, key: SchemaKey) -> Result<&Decoder, &Cause> {
        self.decoders.get(&key).ok_or(&self.unknown)?.as_deref()
    }

    /// Whether the table is one of keys and values, in which a tombstone is a row.
    pub fn holds_pairs(&self) -> bool {
        self.layout.shape.columns.iter().map(|column| column.name.as_str()).eq(["key", "value"])
    }
}

pub(crate) struct Binder {
    shape: Arc<Shape>,
    /// Fields are tied to columns by id, so these hold for every later shape.
    fitted: BTreeMap<SchemaKey, (Format, WantedRow)>,
    bindings: Arc<Bindings>,
    max_row_bytes: usize,
}

impl Binder {
    pub fn new(shape: Arc<Shape>, max_row_bytes: usize) -> Result<Self, Error> {
        let unknown = unusable("the message's schema was not fetched".to_owned());
        let bindings = Arc::new(Bindings { layout: layout_of(&shape)?, decoders: BTreeMap::new(), unknown });
        Ok(Self { shape, fitted: BTreeMap::new(), bindings, max_row_bytes })
    }

    pub fn shape(&self) -> &Arc<Shape> {
        &self.shape
    }

    pub fn bindings(&self) -> &Arc<Bindings> {
        &self.bindings
    }

    pub fn knows(&self, key: SchemaKey) -> bool {
        self.bindings.decoders.contains_key(&key)
    }

    pub fn learn(&mut self, key: SchemaKey, schema: Result<WriterSchema, String>) -> Result<(), Error> {
        let (mut layout, mut decoders) = (self.bindings.layout.clone(), self.bindings.decoders.clone());
        match schema.map_err(unusable).and_then(|schema| Ok((fit_schema(&self.shape, &schema)?, schema.format))) {
            Err(cause) => drop(decoders.insert(key, Err(cause))),
            Ok((Fitted { shape, row }, format)) => {
                let has_changed = shape.columns != self.shape.columns;
                if has_changed {
                    layout = layout_of(&shape)?;
                }
                self.fitted.insert(key, (format, row));
                for (key, (format, row)) in self.fitted.iter().filter(|(other, _)| has_changed || **other == key) {
                    decoders.insert(*key, Ok(Arc::new(Decoder::new(format.clone(), &shape, row, self.max_row_bytes))));
                }
                self.shape = Arc::new(shape);
            }
        }
        self.bindings = Arc::new(Bindings { layout, decoders, unknown: self.bindings.unknown.clone() });
        Ok(())
    }
}

fn layout_of(shape: &Shape) -> Result<Arc<Layout>, Error> {
    let layout = Layout::new(shape.clone()).map(Arc::new);
    layout.map_err(|misfit| ErrorKind::Failed.because(format_args!("the table cannot be written: {misfit}")))
}

fn unusable(message: String) -> Cause {
    Cause { kind: "schema".to_owned(), field: None, message }
}

fn fit_schema(shape: &Shape, schema: &WriterSchema) -> Result<Fitted, Cause> {
    let fitted = WantedRow::of(schema.format.schema()).and_then(|row| fit(shape, &row, &schema.version));
    fitted.map_err(|misfit: Misfit| Cause {
        kind: "incompatible_schema".to_owned(),
        message: format!("{} does not fit the table: {misfit}", schema.title),
        field: Some(misfit.field).filter(|field| !field.is_empty()),
    })
}

/// A type that does not fit would turn every message into a dead letter.
pub(crate) async fn check_declared_type(source: &dyn Source, shape: &Shape) -> Result<(), Error> {
    if !source.has_declared_type() {
        return Ok(());
    }
    let schema = source.schema(None).await?.map_err(|why| ErrorKind::Failed.because(why))?;
    match WantedRow::of(schema.format.schema()).and_then(|row| fit(shape, &row, &schema.version)) {
        Ok(_) => Ok(()),
        Err(misfit) => Err(ErrorKind::Failed.because(format_args!(
            "the value's type does not fit the table that exists: {misfit}. To read the topic anew, name another table"
        ))),
    }
}

/// A new table takes the shape of its oldest messages, so that it does not depend on which partition answers first.
pub(crate) async fn first_shape(source: &dyn Source) -> Result<Shape, Error> {
    let shape_of = async |key| -> Result<Result<Shape, Cause>, Error> {
        Ok(source
            .schema(key)
            .await?
            .map_err(unusable)
            .and_then(|schema| Ok(fit_schema(&Shape::default(), &schema)?.shape)))
    };
    match shape_of(source.first_schema().await?).await? {
        Ok(shape) => Ok(shape),
        Err(_) => shape_of(None).await?.map_err(|cause| ErrorKind::Failed.because(cause.message)),
    }
}
