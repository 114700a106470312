//! A schema with what reading JSON needs on top: each record's keys, ready to be matched.

use std::collections::HashMap;

use frazil_columns::Projection;
use frazil_schema::{Field, JsonDialect, RecordId, Schema};

use super::inferred::Expected;
use super::short_cuts::ShortCut;
use crate::block::{BLOCK_BYTES, Block, common_prefix};
use crate::long_way::takes_short_cuts;

#[derive(Debug)]
pub(crate) struct JsonSchema {
    pub schema: Schema,
    pub dialect: JsonDialect,
    pub(super) inferred: Option<Expected>,
    records: Vec<RecordKeys>,
}

#[derive(Debug)]
pub(super) struct RecordKeys {
    pub written: Vec<FieldKey>,
    pub indexes: HashMap<Box<[u8]>, usize, foldhash::fast::RandomState>,
}

/// A field's name as it is usually written, with its quotes and colon; and how its value usually is.
#[derive(Debug)]
pub(super) struct FieldKey {
    bytes: Box<[u8]>,
    /// As many of them as fit.
    head: Block,
    pub short_cut: ShortCut,
}

impl FieldKey {
    fn new(field: &Field, dialect: JsonDialect) -> Self {
        let bytes = format!("{}:", serde_json::Value::from(field.name.as_str())).into_bytes();
        let head = std::array::from_fn(|index| bytes.get(index).copied().unwrap_or(0));
        Self { head, bytes: bytes.into(), short_cut: ShortCut::new(&field.ty, dialect) }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    /// Whether `json` begins with it.
    #[inline(always)]
    pub fn begins(&self, json: &[u8]) -> bool {
        match json.first_chunk() {
            Some(block) if self.len() <= BLOCK_BYTES => common_prefix(block, &self.head) >= self.len(),
            _ => self.begins_long(json),
        }
    }

    #[cold]
    fn begins_long(&self, json: &[u8]) -> bool {
        json.starts_with(&self.bytes)
    }

    /// What follows the key, if `json` begins with it.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn strip<'a>(&self, json: &'a [u8]) -> Option<&'a [u8]> {
        let length = self.bytes.len();
        match json.first_chunk().filter(|_| takes_short_cuts()) {
            Some(block) if common_prefix(block, &self.head) >= length => Some(&json[length..]),
            Some(_) if length <= BLOCK_BYTES => None,
            _ => json.strip_prefix(&*self.bytes),
        }
    }
}

impl JsonSchema {
    pub fn new(schema: Schema, dialect: JsonDialect) -> Self {
        let records = schema.records().iter().map(|record| {
            let fields = || record.fields.iter();
            RecordKeys {
                written: fields().map(|field| FieldKey::new(field, dialect)).collect(),
                indexes: fields().map(|field| field.name.as_bytes().into()).zip(0..).collect(),
            }
        });
        Self { records: records.collect(), schema, dialect, inferred: None }
    }

    pub fn inferred(schema: Schema, projection: Projection) -> Self {
        Self {
            inferred: Some(Expected::new(&schema, &schema.root, projection)),
            ..Self::new(schema, JsonDialect::Plain)
        }
    }

    #[inline]
    pub(super) fn keys(&self, id: RecordId) -> &RecordKeys {
        &self.records[id.index()]
    }
}
