//! A table's dead letters as a source. The job's own source only provides their schemas.
//!
//! One commit takes all the letters that some earlier commits made. It adds rows for those that now fit, makes the
//! others anew, and has the old ones removed. The table refuses it if any letter has been removed since they were read.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use frazil_pulsar::raw::StoredSchema;
use frazil_table::dead_letters::{self, DeadLetter, Envelope, Replay};
use frazil_table::{Advance, ByPartition, Catalog, Commit, Coverage, PartitionKey, Position, Table, TableName};
use futures::TryStreamExt;
use tokio::sync::mpsc;
use uuid::Uuid;

use super::{Content, Delivery, Message, Messages, Reached, SchemaKey, Source};
use crate::binding::WriterSchema;
use crate::{Counts, Error, ErrorKind, locked};

/// Their ids stand in the table's metadata.
const COMMITS_AT_ONCE: usize = 500;
const DELIVERY_BYTES: usize = 1 << 20;

pub(crate) struct ReplaySource {
    origin: Arc<dyn Source>,
    source_id: String,
    catalog: Arc<dyn Catalog>,
    table: TableName,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The commits whose letters were there at the start and are yet to be tried. None before the first read.
    untried: Option<HashSet<Uuid>>,
    /// What the last read has sent in full, and how many letters that was.
    sent: Option<(Replay, u64)>,
}

impl ReplaySource {
    pub fn new(origin: Arc<dyn Source>, source_id: &str, catalog: Arc<dyn Catalog>, table: TableName) -> Self {
        Self { origin, source_id: source_id.to_owned(), catalog, table, state: Mutex::default() }
    }

    fn can_replay(&self, letter: &DeadLetter, topics: &[String]) -> bool {
        letter.is_whole && letter.partition.source == self.source_id && topics.contains(&letter.partition.topic)
    }

    /// The oldest first.
    async fn next_commits(&self, letters: &Table, topics: &[String]) -> Result<Vec<Uuid>, Error> {
        let (mut present, mut known) = (Vec::new(), HashSet::new());
        let note = |letter: DeadLetter| {
            present.extend(
                (self.can_replay(&letter, topics) && known.insert(letter.commit_id)).then_some(letter.commit_id),
            );
        };
        dead_letters::for_each(letters, note).await?;
        let mut state = locked(&self.state);
        let untried = state.untried.get_or_insert(known);
        Ok(present.into_iter().filter(|id| untried.contains(id)).take(COMMITS_AT_ONCE).collect())
    }
}

#[async_trait]
impl Source for ReplaySource {
    async fn gather(&self) -> Result<(), Error> {
        if self.catalog.load(&self.table).await?.is_none() {
            return Err(
                ErrorKind::Failed.because(format_args!("there is no table {}, and so nothing to replay", self.table))
            );
        }
        self.origin.gather().await
    }

    fn topics(&self) -> Vec<String> {
        self.origin.topics()
    }

    fn describe(&self, _coverage: &Coverage) -> String {
        format!("the dead letters in {}", dead_letters::table_name(&self.table))
    }

    fn is_known_to(&self, _coverage: &Coverage) -> bool {
        true
    }

    fn starts_at_beginning(&self) -> bool {
        false
    }

    async fn first_schema(&self, _topic: &str) -> Result<SchemaKey, Error> {
        Ok(None)
    }

    async fn schema(&self, topic: &str, key: SchemaKey) -> Result<Result<WriterSchema, String>, Error> {
        self.origin.schema(topic, key).await
    }

    async fn stored_schema(&self, topic: &str, key: SchemaKey) -> Result<Option<StoredSchema>, Error> {
        self.origin.stored_schema(topic, key).await
    }

    async fn sample(&self, _: &str, _: SchemaKey, _: Option<(&PartitionKey, Position)>) -> Result<Vec<Vec<u8>>, Error> {
        Ok(Vec::new())
    }

    fn has_frames(&self) -> bool {
        self.origin.has_frames()
    }

    async fn first_messages(&self, topic: &str) -> Result<Vec<Box<dyn Messages>>, Error> {
        self.origin.first_messages(topic).await
    }

    async fn prepare(&self, _table: Uuid, _coverage: &Coverage) -> Result<ByPartition<Advance>, Error> {
        Ok(ByPartition::default())
    }

    async fn read(&self, _coverage: &Coverage, deliveries: mpsc::Sender<Delivery>) -> Result<Reached, Error> {
        locked(&self.state).sent = None;
        let Some(main) = Table::load(&self.catalog, &self.table).await? else { return Ok(Reached::End) };
        let (Some(table), topics) = (dead_letters::load(&main).await?, self.topics()) else { return Ok(Reached::End) };
        let commits = self.next_commits(&table, &topics).await?;
        if commits.is_empty() {
            return Ok(Reached::End);
        }
        let (chosen, mut letters): (HashSet<_>, _) =
            (commits.iter().copied().collect(), dead_letters::stream(&table).await?);
        let (mut waiting, mut bytes, mut count) = (BTreeMap::<PartitionKey, Vec<Again>>::new(), 0, 0);
        loop {
            let next = letters.try_next().await?;
            let is_last = next.is_none();
            if let Some(letter) = next.filter(|letter| chosen.contains(&letter.commit_id)) {
                (count, bytes) =
                    (count + 1, bytes + size_of::<DeadLetter>() + letter.value.as_ref().map_or(0, Vec::len));
                let again = Again { is_replayed: self.can_replay(&letter, &topics), letter };
                waiting.entry(again.letter.partition.clone()).or_default().push(again);
            }
            if is_last || bytes >= DELIVERY_BYTES {
                for (partition, letters) in std::mem::take(&mut waiting) {
                    if deliveries.send(delivery_of(partition, letters, std::mem::take(&mut bytes))).await.is_err() {
                        return Ok(Reached::Turn);
                    }
                }
            }
            if is_last {
                locked(&self.state).sent = Some((Replay::of(&table, &main, commits)?, count));
                return Ok(Reached::Turn);
            }
        }
    }

    fn conclude(&self, commit: &mut Commit, counts: &Counts) -> bool {
        let mut state = locked(&self.state);
        let Some((replay, _)) = state.sent.take().filter(|(_, letters)| *letters == counts.read()) else {
            return false;
        };
        if counts.read() == counts.dead_lettered {
            state.untried.iter_mut().for_each(|untried| untried.retain(|id| !replay.commits.contains(id)));
            return false;
        }
        commit.replay = Some(replay);
        true
    }

    async fn acknowledge(&self, _coverage: &Coverage) {}

    async fn close(&self) {}
}

fn delivery_of(partition: PartitionKey, letters: Vec<Again>, bytes: usize) -> Delivery {
    let mut schemas: Vec<_> = letters.iter().filter(|again| again.is_replayed).map(Message::schema).collect();
    schemas.sort_unstable();
    schemas.dedup();
    Delivery {
        partition: Arc::new(partition),
        advance: None,
        schemas,
        bytes,
        publish_millis: 0,
        messages: Box::new(letters),
    }
}

struct Again {
    letter: DeadLetter,
    /// Otherwise it is only carried over.
    is_replayed: bool,
}

impl Message for Again {
    fn content(&self) -> Content<'_> {
        match &self.letter.value {
            _ if !self.is_replayed => Content::Damaged(&[], self.letter.cause.clone()),
            Some(value) => Content::Value(value),
            None => Content::Tombstone,
        }
    }

    fn key<'b>(&self, buffer: &'b mut Vec<u8>) -> Option<&'b [u8]> {
        buffer.clone_from(self.letter.envelope.key.as_ref()?);
        Some(buffer)
    }

    fn header(&self, name: &str) -> Option<&[u8]> {
        self.letter.envelope.headers.iter().rfind(|(own, _)| own == name.as_bytes())?.1.as_deref()
    }

    fn schema(&self) -> SchemaKey {
        self.letter.schema_version
    }

    fn schema_id(&self) -> Option<&[u8]> {
        self.letter.envelope.schema_id.as_deref()
    }

    fn position(&self) -> String {
        self.letter.position.clone()
    }

    fn place(&self) -> Position {
        self.letter.position.parse().unwrap_or(Position::BEGINNING)
    }

    fn publish_time_micros(&self) -> Option<i64> {
        self.letter.envelope.publish_time_micros
    }

    fn envelope(&self) -> Envelope {
        self.letter.envelope.clone()
    }

    fn as_dead_letter(&self) -> Option<&DeadLetter> {
        Some(&self.letter)
    }
}
