//! Looking into a partition's log without reading it into a table: for an id, for a time, or for a sample.

use frazil_pulsar::raw::{ChunkJoiner, ChunkState, Consumer, Entry, EntryId};
use frazil_table::Position;

use super::entries::{Entries, position_after, position_of};
use super::partition::Partition;
use crate::Error;
use crate::source::{Messages, SchemaKey};

const SCAN_WINDOW: usize = 1 << 20;
/// A search by time goes through this much of the log's beginning before it starts to leap.
const HEAD_BYTES: usize = 4 << 20;
/// It leaps to this long before the time. Clocks that are off by less cannot mislead it.
const CLOCK_MARGIN_MILLIS: u64 = 5 * 60_000;
const SAMPLE_BYTES: usize = 2 << 20;

/// The first entry that was asked for, or else the log's end.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Found {
    Entry(Glance),
    End(Option<EntryId>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Glance {
    pub id: EntryId,
    pub messages: u32,
    pub schema: SchemaKey,
    publish_millis: u64,
}

impl Found {
    pub fn position(self) -> Position {
        match self {
            Self::Entry(entry) => position_of(0, entry.id),
            Self::End(last) => position_after(0, last),
        }
    }

    fn entry(entry: &Entry) -> Self {
        let (messages, schema, publish_millis) =
            (entry.message_count(), entry.schema_version(), entry.publish_time_millis());
        Self::Entry(Glance { id: entry.id, messages, schema, publish_millis })
    }
}

/// The entries from some id up to the end that the log had when this was opened.
struct Scan<'a> {
    partition: &'a Partition,
    /// None at the end.
    reader: Option<Consumer>,
    from: EntryId,
    last: Option<EntryId>,
}

impl<'a> Scan<'a> {
    async fn open(partition: &'a Partition, from: EntryId, window: usize) -> Result<Self, Error> {
        let opened = partition.open_reader(from).await?;
        let last = opened.as_ref().and_then(|(_, standing)| standing.last);
        let opened = opened.filter(|(_, standing)| last.is_some_and(|last| last >= from && last > standing.mark));
        let reader = opened.map(|(reader, _)| reader).inspect(|reader| reader.set_window(window));
        Ok(Self { partition, reader, from, last })
    }

    async fn next(&mut self) -> Result<Option<Entry>, Error> {
        while let Some(reader) = &mut self.reader {
            let entry = self.partition.next_entry(reader).await?;
            self.reader.take_if(|_| Some(entry.id) >= self.last);
            if entry.id >= self.from {
                return Ok(Some(entry));
            }
        }
        Ok(None)
    }
}

impl Partition {
    pub async fn first_from(&self, from: EntryId) -> Result<Found, Error> {
        let _turn = self.shared.cluster.probes.acquire().await;
        let mut scan = Scan::open(self, from, 1).await?;
        Ok(scan.next().await?.map_or(Found::End(scan.last), |entry| Found::entry(&entry)))
    }

    /// The first entry, in the log's order, that was published at or after a time.
    ///
    /// The broker's own search halves the log as it is now, so where clocks disagree it finds another entry tomorrow.
    /// This one looks at the same ids however long the log has grown.
    pub async fn first_since(&self, millis: u64) -> Result<Found, Error> {
        let head = match self.scan_for(millis, EntryId::EARLIEST, HEAD_BYTES).await? {
            Found::Entry(early) if early.publish_millis < millis => early.id,
            found => return Ok(found),
        };
        let last = self.present_end().await?.unwrap_or(head);
        let is_early = async |id: EntryId| -> Result<bool, Error> {
            let is_early = |found| matches!(found, Found::Entry(entry) if entry.publish_millis.saturating_add(CLOCK_MARGIN_MILLIS) < millis);
            Ok(id <= head || (id <= last && is_early(self.first_from(id).await?)))
        };
        let ledger_steps = (0..63).rev().map(|bit| (1 << bit, 0));
        let mut from = EntryId { ledger: 0, entry: 0 };
        for (ledgers, entries) in ledger_steps.chain((4..24).rev().map(|bit| (0, 1 << bit))) {
            let further = EntryId { ledger: from.ledger + ledgers, entry: from.entry + entries };
            if is_early(further).await? {
                from = further;
            }
        }
        self.scan_for(millis, from.max(head), usize::MAX).await
    }

    /// After `most_bytes` it gives the entry that it has come to.
    async fn scan_for(&self, millis: u64, from: EntryId, most_bytes: usize) -> Result<Found, Error> {
        let _turn = self.shared.cluster.probes.acquire().await;
        let (mut scan, mut bytes) = (Scan::open(self, from, SCAN_WINDOW).await?, 0);
        while let Some(entry) = scan.next().await? {
            bytes += entry.memory();
            if entry.publish_time_millis() >= millis || bytes >= most_bytes {
                return Ok(Found::entry(&entry));
            }
        }
        Ok(Found::End(scan.last))
    }

    /// With its chunks joined. Empty if there is none.
    pub async fn first_entry(&self) -> Result<Entries, Error> {
        let _turn = self.shared.cluster.probes.acquire().await;
        let max_message_bytes = self.shared.options.max_message_bytes;
        let mut joiner = ChunkJoiner::resume(ChunkState::default(), max_message_bytes);
        let (mut scan, mut entries) = (Scan::open(self, EntryId::EARLIEST, SCAN_WINDOW).await?, Vec::new());
        while entries.is_empty()
            && let Some(entry) = scan.next().await?
        {
            // It is kept while other partitions are looked into, and must not stand in their way.
            joiner.push(entry.uncharged(), &mut entries);
        }
        Ok(Entries { entries, log: 0, max_message_bytes, only: None })
    }

    /// Adds payloads of one schema until there are `most`, give or take a batch.
    pub async fn sample(
        &self,
        key: SchemaKey,
        from: EntryId,
        most: usize,
        payloads: &mut Vec<Vec<u8>>,
    ) -> Result<(), Error> {
        let _turn = self.shared.cluster.probes.acquire().await;
        let max_message_bytes = self.shared.options.max_message_bytes;
        let mut joiner = ChunkJoiner::resume(ChunkState::default(), max_message_bytes);
        let (mut scan, mut bytes) = (Scan::open(self, from, SCAN_WINDOW).await?, 0);
        while payloads.len() < most
            && bytes < SAMPLE_BYTES
            && let Some(entry) = scan.next().await?
        {
            let (mut entries, before) = (Vec::new(), payloads.len());
            let size = entry.memory();
            joiner.push(entry, &mut entries);
            let is_chunk = entries.is_empty();
            Entries { entries, log: 0, max_message_bytes, only: None }.add_payloads(key, payloads)?;
            bytes += payloads[before..].iter().map(Vec::len).sum::<usize>().max(if is_chunk { 0 } else { size });
        }
        Ok(())
    }
}
