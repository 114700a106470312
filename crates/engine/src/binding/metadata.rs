//! The columns that say where a row came from.

use std::collections::HashSet;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use frazil_codec::Extra;
use frazil_schema::{TimeUnit, Type};
use frazil_table::PartitionKey;
use frazil_table::dead_letters::Envelope;

use crate::job::MetadataColumn;
use crate::source::Message;

/// The column for the kind of change that a row of a change event is.
pub(crate) const ROW_KIND: &str = "__row_kind";

pub(super) fn type_of(column: MetadataColumn) -> Type {
    use MetadataColumn::*;
    match column {
        Topic | Position | Producer => Type::TEXT,
        Partition => Type::Int,
        Key => Type::Bytes,
        PublishTime | EventTime => Type::Timestamp { unit: TimeUnit::Micros, zoned: true },
        Properties => Type::map_of(Type::TEXT.or_null()),
        SchemaVersion => Type::Long,
    }
}

/// Kafka's headers may be repeated, of which its clients take the last, and may be any bytes.
fn make_text_map(headers: &mut Vec<(Vec<u8>, Option<Vec<u8>>)>) {
    if headers.len() > 1 {
        let mut later = HashSet::new();
        let mut is_last: Vec<_> = headers.iter().rev().map(|(name, _)| later.insert(name)).collect();
        headers.retain(|_| is_last.pop() == Some(true));
    }
    for value in headers.iter_mut().filter_map(|(_, value)| value.as_mut()) {
        if str::from_utf8(value).is_err() {
            *value = format!("base64:{}", STANDARD.encode(&*value)).into();
        }
    }
}

/// Reused from one message to the next.
#[derive(Default)]
pub(crate) struct MetadataBuffers {
    position: String,
    key: Vec<u8>,
    envelope: Envelope,
}

impl MetadataBuffers {
    /// The columns' values in their order, and then room for the row's kind.
    pub fn values<'a>(
        &'a mut self,
        columns: &[MetadataColumn],
        message: &dyn Message,
        partition: &'a PartitionKey,
    ) -> [Extra<'a>; MetadataColumn::ALL.len() + 1] {
        use MetadataColumn::*;
        if columns.iter().any(|column| matches!(column, EventTime | Properties | Producer)) {
            self.envelope = message.envelope();
            make_text_map(&mut self.envelope.headers);
        }
        if columns.contains(&Position) {
            self.position.clear();
            message.place().write_padded(&mut self.position);
        }
        let key = if columns.contains(&Key) { message.key(&mut self.key) } else { None };
        let mut values = [Extra::Null; _];
        for (value, column) in values.iter_mut().zip(columns) {
            let found = match column {
                Topic => Some(Extra::Text(&partition.topic)),
                Partition => Some(Extra::Integer(partition.partition.into())),
                Position => Some(Extra::Text(&self.position)),
                Key => key.map(Extra::Bytes),
                PublishTime => message.publish_time_micros().map(Extra::Micros),
                EventTime => self.envelope.event_time_micros.map(Extra::Micros),
                Properties => Some(Extra::Properties(&self.envelope.headers)),
                SchemaVersion => message.schema_version().map(Extra::Integer),
                Producer => self.envelope.producer.as_deref().map(Extra::Text),
            };
            *value = found.unwrap_or(Extra::Null);
        }
        values
    }
}
