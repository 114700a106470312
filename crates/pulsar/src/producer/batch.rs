//! Messages gathered into an entry.

use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use bytes::Bytes;
use prost::Message as _;
use tokio::sync::SetOnce;
use tokio::time::Instant;

use crate::raw::wire::encode_entry;
use crate::raw::wire::metadata::{BatchedMetadata, EntryMetadata};
use crate::raw::{Compressor, EntryId, ProducerIdentity, Sendable};
use crate::{Compression, Error};

/// What becomes of a batch. Its messages' receipts share it.
pub(super) type Outcome = Arc<SetOnce<Result<EntryId, Error>>>;

/// A message that has been encoded.
pub(super) struct Outgoing<'a> {
    pub metadata: BatchedMetadata,
    /// None for a null value.
    pub payload: Option<&'a [u8]>,
    /// In place of the producer's own.
    pub schema_version: Option<i64>,
    /// What it takes of the producer's buffer.
    pub charge: usize,
}

/// The fields of a batched message's header that every message has. Protobuf lets the others simply precede them.
#[derive(prost::Message)]
struct Essentials {
    #[prost(int32, required, tag = "3")]
    payload_size: i32,
    #[prost(uint64, required, tag = "8")]
    sequence: u64,
    #[prost(bool, tag = "9")]
    null_value: bool,
}

pub(super) struct Batch {
    pub payload: Vec<u8>,
    pub count: u32,
    pub first_sequence: u64,
    pub schema_version: Option<i64>,
    pub charge: usize,
    pub opened_at: Instant,
    pub outcome: Outcome,
    /// Without batching: the one message's metadata, and whether its value is null.
    lone: Option<(BatchedMetadata, bool)>,
}

impl Batch {
    pub fn new(first_sequence: u64, schema_version: Option<i64>, capacity: usize) -> Self {
        let (payload, opened_at, outcome) = (Vec::with_capacity(capacity), Instant::now(), Outcome::default());
        Self { payload, count: 0, first_sequence, schema_version, charge: 0, opened_at, outcome, lone: None }
    }

    #[inline]
    pub fn push(&mut self, message: Outgoing, is_batched: bool) {
        let (payload, null_value) = (message.payload.unwrap_or_default(), message.payload.is_none());
        if is_batched {
            let start = self.payload.len();
            self.payload.extend_from_slice(&[0; 4]);
            message.metadata.encode_raw(&mut self.payload);
            let sequence = self.first_sequence + u64::from(self.count);
            Essentials { payload_size: payload.len() as i32, sequence, null_value }.encode_raw(&mut self.payload);
            let header_size = (self.payload.len() - start - 4) as u32;
            self.payload[start..start + 4].copy_from_slice(&header_size.to_be_bytes());
        } else {
            self.lone = Some((message.metadata, null_value));
        }
        self.payload.extend_from_slice(payload);
        self.count += 1;
        self.charge += message.charge;
    }

    pub fn encode(
        &mut self,
        producer: &ProducerIdentity,
        own_schema_version: Option<i64>,
        schema_id: Option<Bytes>,
        compression: Compression,
        compressor: &mut Compressor,
    ) -> Sendable {
        let compressed = compressor.compress(compression, &self.payload);
        let (codec, payload) = compressed.as_ref().map_or((0, &self.payload), |(codec, bytes)| (*codec, bytes));
        let batch_size = self.lone.is_none().then_some(self.count as i32);
        let (lone, null_value) = self.lone.take().unwrap_or_default();
        let highest_sequence = self.first_sequence + u64::from(self.count) - 1;
        let schema_version = self.schema_version.or(own_schema_version);
        let metadata = EntryMetadata {
            producer_name: producer.name.clone().unwrap_or_default().into(),
            sequence_id: self.first_sequence,
            highest_sequence_id: highest_sequence,
            publish_time: SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64,
            compression: codec,
            uncompressed_size: self.payload.len() as u32,
            batch_size,
            schema_version: schema_version.map(|number| number.to_be_bytes().to_vec().into()).unwrap_or_default(),
            schema_id,
            properties: lone.properties,
            key: lone.key,
            key_is_base64: lone.key_is_base64,
            null_key: lone.null_key,
            event_time: lone.event_time,
            null_value,
            ..EntryMetadata::default()
        };
        Sendable { sequence: self.first_sequence, message_count: self.count, entry: encode_entry(&metadata, payload) }
    }
}
