//! From a message's schema, or from the lack of one, to a table's columns and the decoder that fills them.

mod binder;
mod formats;
mod inference;
mod metadata;
mod opening;

use std::sync::OnceLock;

pub(crate) use binder::{Binder, Bindings, holds_pairs};
pub(crate) use formats::{Layouts, Lineage, WriterSchema, best_layout};
use frazil_columns::Projection;
pub(crate) use inference::{EMBEDDED, is_inferred};
pub(crate) use metadata::{MetadataBuffers, ROW_KIND};
pub(crate) use opening::{check_declared_type, check_projection, first_binder, learn};

use crate::job::{ColumnOptions, DeadLetterOptions, Decoding, Feed, MetadataColumn, Sink, TableSettings};

/// What a job wants of every row in a table.
#[derive(Debug, Clone)]
pub(crate) struct Recipe {
    pub decoding: Decoding,
    pub source_id: String,
    /// The projection, with the other names that its fields have in the topics' schemas.
    with_synonyms: OnceLock<Projection>,
    pub columns: ColumnOptions,
    pub dead_letters: DeadLetterOptions,
    pub newer_types: frazil_columns::NewerTypes,
    pub metadata_columns: Vec<MetadataColumn>,
    /// One row is decoded whole, whatever its size.
    pub max_row_bytes: usize,
    pub table: TableSettings,
}

impl Recipe {
    pub fn projection(&self) -> &Projection {
        self.with_synonyms.get().unwrap_or(&self.decoding.projection)
    }

    pub fn new(feed: &Feed) -> Self {
        const MIB: usize = 1 << 20;
        let table = if let Sink::Table(table) = &feed.sink { Some(table) } else { None };
        let wanted = table.map_or(&[][..], |table| &table.metadata_columns);
        let first_mentions = wanted.iter().enumerate().filter(|(index, column)| !wanted[..*index].contains(column));
        Self {
            decoding: feed.decoding.clone(),
            source_id: feed.source.source_id.clone(),
            with_synonyms: OnceLock::new(),
            columns: table.map(|table| table.columns.clone()).unwrap_or_default(),
            dead_letters: table.map(|table| table.dead_letters).unwrap_or_default(),
            newer_types: table.map(|table| table.newer_types).unwrap_or_default(),
            metadata_columns: first_mentions.map(|(_, column)| *column).collect(),
            max_row_bytes: feed.source.max_message_bytes.saturating_mul(2).clamp(16 * MIB, 1024 * MIB),
            table: table.map(|table| table.settings.clone()).unwrap_or_default(),
        }
    }
}
