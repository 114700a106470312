//! The format of JSON without a schema: the table's columns as they are, and those that new keys call for. No I/O.

use frazil_codec::{Format, Sightings, is_json_object, schema_of_columns};
use frazil_columns::{Column, Kind, MAX_COLUMNS, Primitive, REST, SchemaVersion, Shape};

use super::{ROW_KIND, Recipe};
use crate::job::MetadataColumn;

/// The table remembers by this subject that its columns are inferred. It is stored, so it never changes.
const SUBJECT: &str = "inferred";
/// Room for all of Frazil's own columns, which a job may ask for later.
const OWN_COLUMNS: usize = 16;

pub(super) fn version() -> SchemaVersion {
    SchemaVersion { subject: SUBJECT.to_owned(), number: 0 }
}

pub(crate) fn is_inferred(shape: &Shape) -> bool {
    shape.newest_versions.contains_key(SUBJECT)
}

pub(super) fn holds_bytes(shape: &Shape) -> bool {
    shape.columns.iter().any(|column| column.name == "value" && column.kind == Kind::Primitive(Primitive::Binary))
}

/// Ends the subject under which a table counts the schemas in Debezium's events. It is stored, so it never changes.
pub(crate) const EMBEDDED: &str = " debezium";

/// A column that the schemas in events have typed, and whose unit or scale only such a schema tells.
pub(super) fn needs_embedded_schema(shape: &Shape) -> Option<String> {
    use Primitive::{Decimal, Time, Timestamp, TimestampNs, TimestampTz, TimestampTzNs};
    shape.newest_versions.keys().find(|subject| subject.ends_with(EMBEDDED))?;
    let is_scaled = |kind: &Kind| {
        matches!(kind, Kind::Primitive(Decimal { .. } | Time | Timestamp | TimestampNs | TimestampTz | TimestampTzNs))
    };
    shape.paths().into_iter().find(|(_, column)| is_scaled(&column.kind)).map(|(path, _)| path)
}

pub(super) fn is_mostly_objects(sample: &[Vec<u8>]) -> bool {
    let objects = sample.iter().filter(|payload| is_json_object(payload)).count();
    objects > 0 && 2 * objects >= sample.iter().filter(|payload| !payload.is_empty()).count()
}

pub(super) fn own_names() -> impl Iterator<Item = &'static str> {
    MetadataColumn::ALL.map(MetadataColumn::column_name).into_iter().chain([REST, ROW_KIND])
}

impl Recipe {
    pub fn observe(&self, payload: &[u8], sightings: &mut Sightings) {
        if !self.decoding.has_changes() {
            return sightings.observe(payload);
        }
        self.decoding.changes(payload).into_iter().flatten().for_each(|change| sightings.observe(&change.row));
    }

    pub(super) fn inferred_format(
        &self,
        shape: &Shape,
        sightings: &Sightings,
        reserved: &[(String, Option<i32>)],
    ) -> Result<Format, String> {
        let (decoding, paths) = (&self.decoding, shape.paths());
        let is_own = |name: &str| own_names().any(|own| own == name);
        let key = decoding.types.key.as_ref();
        let (columns, projection, prefix) = match key {
            None => (&shape.columns[..], decoding.projection.clone(), ""),
            Some(_) => {
                let value = shape.columns.iter().find(|column| column.name == "value");
                (
                    value.map_or(&[][..], Column::children),
                    decoding.projection.within("value").unwrap_or_default(),
                    "value.",
                )
            }
        };
        let mut schema = schema_of_columns(columns.iter().filter(|column| !is_own(&column.name)));
        let used = paths.iter().filter(|(path, _)| !is_own(path.split('.').next().unwrap_or_default())).count();
        let for_key = key
            .map_or(0, |key| 2 + key.message.schema.records().iter().map(|record| record.fields.len()).sum::<usize>());
        let limit = decoding.max_inferred_columns.min((MAX_COLUMNS - OWN_COLUMNS).saturating_sub(for_key));
        let taken =
            paths.iter().filter_map(|(path, _)| path.strip_prefix(prefix)).chain(own_names().map(|name| name as &str));
        let taken = taken.chain(reserved.iter().filter_map(|(name, _)| name.strip_prefix(prefix)));
        let may_change = self.columns.rules.evolves || shape.columns.is_empty();
        sightings.extend(
            &mut schema,
            &projection,
            if may_change { limit.saturating_sub(used) } else { 0 },
            taken.map(str::to_owned),
        );

        let format = Format::inferred(schema, projection);
        let Some(key) = key else { return Ok(format) };
        let mut key = key.message.clone();
        key.set_integer_order(decoding.types.integers);
        format.with_key(key).map_err(|error| error.to_string())
    }
}
