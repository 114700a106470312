//! A topic whose every message is known from its place, served on the dice's word.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use frazil_codec::Format;
use frazil_columns::SchemaVersion;
use frazil_schema::avro::{self, Payload};
use frazil_schema::{JsonDialect, MessageType};
use frazil_table::dead_letters::Envelope;
use frazil_table::{Advance, ByPartition, Coverage, Cut, Origin, PartitionKey, Position};
use futures::future::try_join_all;
use tokio::sync::mpsc;
use uuid::Uuid;

use super::faults::Faults;
use crate::Error;
use crate::binding::{Layouts, WriterSchema};
use crate::source::{Content, Delivery, Message, Reached, SchemaKey, Source};

const PARTITIONS: i64 = 3;
const MESSAGES_EACH: i64 = 60;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Fate {
    Row,
    DeadLetter,
    /// Some writers can decode it and some cannot.
    Disputed,
    Tombstone,
}

pub(super) fn ids() -> impl Iterator<Item = i64> {
    (0..PARTITIONS).flat_map(|partition| (0..MESSAGES_EACH).map(move |offset| partition * 1000 + offset))
}

pub(super) fn fate(id: i64) -> Fate {
    match id % 13 {
        3 => Fate::DeadLetter,
        7 => Fate::Disputed,
        11 => Fate::Tombstone,
        _ => Fate::Row,
    }
}

/// Partitions meet the versions in different orders, so racing writers give one field id to different columns.
pub(super) fn version(id: i64) -> i64 {
    if id % 1000 < 20 { 0 } else { (id / 1000 + id % 1000 / 20) % 3 }
}

/// The optional column that a version has besides `id`. It holds the id too.
pub(super) fn extra_column(version: i64) -> String {
    format!("extra{version}")
}

pub(super) fn key(partition: i64) -> PartitionKey {
    PartitionKey { source: "default".to_owned(), topic: "t".to_owned(), partition: partition as i32 }
}

pub(super) struct Topic {
    pub faults: Faults,
    pub rejects_disputed: bool,
    /// Its columns are then inferred, and so added by the workers.
    pub is_schemaless: bool,
    pub on_acknowledge: Box<dyn Fn(&Coverage) + Send + Sync>,
}

impl Topic {
    async fn read_partition(
        &self,
        partition: i64,
        coverage: &Coverage,
        out: &mpsc::Sender<Delivery>,
    ) -> Result<(), Error> {
        let mut from = coverage.end(&key(partition)).cloned().map_or(Origin::Start(Position::BEGINNING), Origin::After);
        while let start @ ..MESSAGES_EACH = from.cut().at.offset {
            tokio::time::sleep(Duration::from_millis(self.faults.dice.below(600))).await;
            let end = (start + 1 + self.faults.dice.below(6) as i64).min(MESSAGES_EACH);
            let to = Cut::at(Position { offset: end, ..Position::BEGINNING });
            let messages: Vec<_> =
                (start..end).map(|offset| Record::new(partition * 1000 + offset, self.rejects_disputed)).collect();
            let delivery = Delivery {
                partition: Arc::new(key(partition)),
                advance: Some(Advance {
                    from: std::mem::replace(&mut from, Origin::After(to.clone())),
                    to,
                    gaps: Vec::new(),
                    in_split: false,
                }),
                schemas: messages.iter().map(Message::schema).collect(),
                bytes: messages.len(),
                publish_millis: 0,
                messages: Box::new(messages),
            };
            if self.faults.around("delivery", 0.5, out.send(delivery)).await?.is_err() {
                break;
            }
        }
        Ok(())
    }
}

#[async_trait]
impl Source for Topic {
    async fn gather(&self) -> Result<(), Error> {
        Ok(())
    }

    fn topics(&self) -> Vec<String> {
        vec![key(0).topic]
    }

    fn starts_at_beginning(&self) -> bool {
        true
    }

    async fn sample(&self, _: &str, _: SchemaKey, _: Option<(&PartitionKey, Position)>) -> Result<Vec<Vec<u8>>, Error> {
        Ok(vec![br#"{"id": 0}"#.to_vec()])
    }

    fn describe(&self, _coverage: &Coverage) -> String {
        "a simulated topic".to_owned()
    }

    fn is_known_to(&self, coverage: &Coverage) -> bool {
        !coverage.is_empty()
    }

    async fn first_schema(&self, _topic: &str) -> Result<SchemaKey, Error> {
        Ok(self.faults.around("schema", 1.0, async { Some(0) }).await?)
    }

    async fn schema(&self, _topic: &str, key: SchemaKey) -> Result<Result<WriterSchema, String>, Error> {
        let number = self.faults.around("schema", 1.0, async { key.unwrap() }).await?;
        let (id, extra) = (if number == 2 { "long" } else { "int" }, extra_column(number));
        let fields = format!(r#"{{"name":"id","type":"{id}"}},{{"name":"{extra}","type":["null","long"]}}"#);
        let schema =
            avro::parse(format!(r#"{{"type":"record","name":"R","fields":[{fields}]}}"#).as_bytes(), Payload::Json);
        Ok(Ok(WriterSchema {
            version: SchemaVersion { subject: "t".to_owned(), number }.into(),
            key_version: None,
            title: "the schema".to_owned(),
            layouts: match self.is_schemaless {
                true => Layouts::Unknown { bytes: None },
                false => {
                    Layouts::Known(vec![Format::new(MessageType::json(schema.unwrap(), JsonDialect::Pulsar)).unwrap()])
                }
            },
            listed: Default::default(),
        }))
    }

    async fn prepare(&self, _table: Uuid, _coverage: &Coverage) -> Result<ByPartition<Advance>, Error> {
        Ok(ByPartition::default())
    }

    async fn read(&self, coverage: &Coverage, deliveries: mpsc::Sender<Delivery>) -> Result<Reached, Error> {
        try_join_all((0..PARTITIONS).map(|partition| self.read_partition(partition, coverage, &deliveries)))
            .await
            .map(|_| Reached::End)
    }

    async fn acknowledge(&self, coverage: &Coverage) {
        let _ = self.faults.around("acknowledgement", 1.0, async { (self.on_acknowledge)(coverage) }).await;
    }

    async fn close(&self) {}
}

struct Record {
    id: i64,
    value: Option<String>,
}

impl Record {
    fn new(id: i64, rejects_disputed: bool) -> Self {
        let is_bad = fate(id) == Fate::DeadLetter || (fate(id) == Fate::Disputed && rejects_disputed);
        let value = format!(r#"{{"id":{id},"{}":{id}{}}}"#, extra_column(version(id)), if is_bad { "." } else { "" });
        Self { id, value: (fate(id) != Fate::Tombstone).then_some(value) }
    }
}

impl Message for Record {
    fn key<'b>(&self, _: &'b mut Vec<u8>) -> Option<&'b [u8]> {
        None
    }

    fn content(&self) -> Content<'_> {
        self.value.as_ref().map_or(Content::Tombstone, |value| Content::Value(value.as_bytes()))
    }

    fn schema(&self) -> SchemaKey {
        Some(version(self.id))
    }

    fn position(&self) -> String {
        self.id.to_string()
    }

    fn place(&self) -> Position {
        Position { offset: self.id % 1000, ..Position::BEGINNING }
    }

    fn publish_time_micros(&self) -> Option<i64> {
        None
    }

    fn envelope(&self) -> Envelope {
        Envelope { headers: vec![(b"k".to_vec(), Some(b"v".to_vec())), (b"k".to_vec(), None)], ..Envelope::default() }
    }
}
