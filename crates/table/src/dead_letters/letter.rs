//! One row of a dead-letter table.

use std::collections::HashSet;
use std::sync::Arc;

use frazil_columns::{Batch, Column, Kind, Layout, Leaf, LeafBuffer, Physical, Primitive, Shape};
use uuid::Uuid;

use crate::{Cell, Error, PartitionKey};

/// A message that could not become a row, with all that is needed to feed it through again.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DeadLetter {
    pub partition: PartitionKey,
    pub position: String,
    pub envelope: Envelope,
    pub value: Option<Vec<u8>>,
    /// False when `value` is not the message as it was sent: part of it, still compressed, or several messages.
    pub is_whole: bool,
    pub schema_version: Option<i64>,
    pub cause: Cause,
    pub failed_at_micros: i64,
    pub commit_id: Uuid,
}

/// What a message carries besides its value.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Envelope {
    pub key: Option<Vec<u8>>,
    pub headers: Vec<(Vec<u8>, Option<Vec<u8>>)>,
    pub publish_time_micros: Option<i64>,
    pub event_time_micros: Option<i64>,
    pub producer: Option<String>,
    pub schema_id: Option<Vec<u8>>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Cause {
    pub kind: String,
    pub field: Option<String>,
    pub message: String,
}

/// Field ids are stored, so columns are only ever added at the end.
pub fn layout() -> Result<Arc<Layout>, Error> {
    use Primitive::{Binary, Boolean, Int, Long, String as Text, TimestampTz};
    let leaf = |id, name: &str, required, primitive| Column::new(id, name, required, Kind::Primitive(primitive));
    let properties = Kind::Map(Box::new([leaf(20, "key", true, Text), leaf(21, "value", true, Text)]));
    let header = Kind::Struct(vec![leaf(23, "key", true, Binary), leaf(24, "value", false, Binary)]);
    let columns = vec![
        leaf(1, "topic", true, Text),
        leaf(2, "partition", true, Int),
        leaf(3, "position", true, Text),
        leaf(4, "publish_time", false, TimestampTz),
        leaf(5, "key", false, Binary),
        leaf(6, "value", false, Binary),
        Column::new(7, "properties", true, properties),
        leaf(8, "schema_version", false, Long),
        leaf(9, "error_kind", true, Text),
        leaf(10, "error_field", false, Text),
        leaf(11, "error_message", true, Text),
        leaf(12, "failed_at", true, TimestampTz),
        leaf(13, "source", true, Text),
        leaf(14, "event_time", false, TimestampTz),
        leaf(15, "producer", false, Text),
        leaf(16, "schema_id", false, Binary),
        Column::new(17, "headers", true, Kind::List(Box::new(Column::new(22, "element", true, header)))),
        leaf(18, "is_whole", true, Boolean),
        leaf(19, "commit_id", true, Text),
    ];
    let layout = Layout::new(Shape { columns, last_id: 24, ..Shape::default() });
    layout.map(Arc::new).map_err(|misfit| Error::Failed(misfit.to_string()))
}

impl DeadLetter {
    /// Appends to a batch of the dead-letter table's layout, and gives about how many bytes that took.
    pub fn append_to(&self, batch: &mut Batch) -> usize {
        let layout = batch.layout().clone();
        let mut row = Row { leaves: layout.leaves.iter().zip(&mut batch.leaves), bytes: 0 };
        let Envelope { key, headers, publish_time_micros, event_time_micros, producer, schema_id } = &self.envelope;
        // `properties` is for queries, and has what a map of text can hold. `headers` has everything.
        let mut names = HashSet::new();
        let is_text = |bytes: &[u8]| std::str::from_utf8(bytes).is_ok();
        let properties: Vec<_> = (headers.iter())
            .filter(|(name, value)| is_text(name) && value.as_deref().is_some_and(is_text) && names.insert(name))
            .collect();

        row.value(Some(&self.partition.topic));
        row.value(Some(self.partition.partition.to_le_bytes()));
        row.value(Some(&self.position));
        row.value(publish_time_micros.map(i64::to_le_bytes));
        row.value(key.as_ref());
        row.value(self.value.as_ref());
        row.items(properties.iter().map(|(name, _)| Some(name)));
        row.items(properties.iter().map(|(_, value)| value.as_ref()));
        row.value(self.schema_version.map(i64::to_le_bytes));
        row.value(Some(&self.cause.kind));
        row.value(self.cause.field.as_ref());
        row.value(Some(&self.cause.message));
        row.value(Some(self.failed_at_micros.to_le_bytes()));
        row.value(Some(&self.partition.source));
        row.value(event_time_micros.map(i64::to_le_bytes));
        row.value(producer.as_ref());
        row.value(schema_id.as_ref());
        row.items(headers.iter().map(|(name, _)| Some(name)));
        row.items(headers.iter().map(|(_, value)| value.as_ref()));
        row.value(Some([u8::from(self.is_whole)]));
        row.value(Some(self.commit_id.to_string()));
        let bytes = row.bytes;
        batch.finish_row();
        bytes
    }

    /// From a row that was read by the dead-letter table's own layout.
    pub(super) fn from_row(row: Vec<Cell>) -> Option<Self> {
        let [
            topic,
            partition,
            position,
            publish_time,
            key,
            value,
            _properties,
            schema_version,
            kind,
            field,
            message,
            failed_at,
            source,
            event_time,
            producer,
            schema_id,
            Cell::List(headers),
            Cell::Boolean(is_whole),
            commit_id,
        ] = <[Cell; 19]>::try_from(row).ok()?
        else {
            return None;
        };
        let header = |header| {
            let Cell::Struct(parts) = header else { return None };
            let [(_, name), (_, value)] = parts.try_into().ok()?;
            Some((name.into_bytes()?, value.into_bytes()))
        };
        Some(Self {
            partition: PartitionKey {
                source: source.into_text()?,
                topic: topic.into_text()?,
                partition: partition.integer()? as i32,
            },
            position: position.into_text()?,
            envelope: Envelope {
                key: key.into_bytes(),
                headers: headers.into_iter().map(header).collect::<Option<_>>()?,
                publish_time_micros: publish_time.integer(),
                event_time_micros: event_time.integer(),
                producer: producer.into_text(),
                schema_id: schema_id.into_bytes(),
            },
            value: value.into_bytes(),
            is_whole,
            schema_version: schema_version.integer(),
            cause: Cause { kind: kind.into_text()?, field: field.into_text(), message: message.into_text()? },
            failed_at_micros: failed_at.integer()?,
            commit_id: commit_id.into_text()?.parse().ok()?,
        })
    }
}

/// Fills a batch's leaves from left to right.
struct Row<I> {
    leaves: I,
    bytes: usize,
}

impl<'a, I: Iterator<Item = (&'a Leaf, &'a mut LeafBuffer)>> Row<I> {
    fn value(&mut self, value: Option<impl AsRef<[u8]>>) {
        self.items([value]);
    }

    fn items(&mut self, items: impl IntoIterator<Item = Option<impl AsRef<[u8]>>>) {
        let Some((leaf, buffer)) = self.leaves.next() else { return };
        let before = buffer.values.len();
        let mut items = items.into_iter().peekable();
        if items.peek().is_none() {
            buffer.definitions.push(0);
            buffer.repetitions.push(0);
        }
        for (index, item) in items.enumerate() {
            buffer
                .definitions
                .extend((leaf.max_definition > 0).then(|| leaf.max_definition - u8::from(item.is_none())));
            buffer.repetitions.extend((leaf.max_repetition > 0).then_some(u8::from(index > 0)));
            match (item, leaf.physical) {
                (Some(bytes), Physical::Bytes) => buffer.push_bytes(bytes.as_ref()),
                (Some(bytes), _) => buffer.values.extend_from_slice(bytes.as_ref()),
                (None, _) => {}
            }
        }
        self.bytes += buffer.values.len() - before + 2;
    }
}
