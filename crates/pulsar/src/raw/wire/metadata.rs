//! What producers and brokers put in front of a payload.
//!
//! Text is declared as bytes: a producer can send anything, and that must not make the entry unreadable.

use bytes::Bytes;
use prost::Message;

#[derive(Clone, PartialEq, Message)]
pub(crate) struct EntryMetadata {
    #[prost(bytes = "bytes", required, tag = "1")]
    pub producer_name: Bytes,
    #[prost(uint64, required, tag = "2")]
    pub sequence_id: u64,
    #[prost(uint64, required, tag = "3")]
    pub publish_time: u64,
    #[prost(message, repeated, tag = "4")]
    pub properties: Vec<Property>,
    #[prost(bytes = "bytes", optional, tag = "6")]
    pub key: Option<Bytes>,
    #[prost(int32, tag = "8")]
    pub compression: i32,
    #[prost(uint32, tag = "9")]
    pub uncompressed_size: u32,
    #[prost(int32, optional, tag = "11")]
    pub batch_size: Option<i32>,
    #[prost(uint64, tag = "12")]
    pub event_time: u64,
    #[prost(bytes = "bytes", repeated, tag = "13")]
    pub encryption_keys: Vec<Bytes>,
    #[prost(bytes = "bytes", tag = "16")]
    pub schema_version: Bytes,
    #[prost(bool, tag = "17")]
    pub key_is_base64: bool,
    #[prost(int32, optional, tag = "20")]
    pub marker: Option<i32>,
    #[prost(uint64, tag = "24")]
    pub highest_sequence_id: u64,
    #[prost(bool, tag = "25")]
    pub null_value: bool,
    #[prost(bytes = "bytes", tag = "26")]
    pub chunk_uuid: Bytes,
    #[prost(int32, tag = "27")]
    pub chunk_count: i32,
    #[prost(int32, tag = "28")]
    pub chunked_size: i32,
    #[prost(int32, tag = "29")]
    pub chunk_index: i32,
    #[prost(bool, tag = "30")]
    pub null_key: bool,
    #[prost(bytes = "bytes", optional, tag = "32")]
    pub schema_id: Option<Bytes>,
}

/// The parts of a batched message's header that are read only on request.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct BatchedMetadata {
    #[prost(message, repeated, tag = "1")]
    pub properties: Vec<Property>,
    #[prost(bytes = "bytes", optional, tag = "2")]
    pub key: Option<Bytes>,
    #[prost(uint64, tag = "5")]
    pub event_time: u64,
    #[prost(bool, tag = "6")]
    pub key_is_base64: bool,
    #[prost(bool, tag = "10")]
    pub null_key: bool,
}

/// The parts of a batched message's header that are read for every message, without allocating.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct BatchedSize {
    #[prost(int32, required, tag = "3")]
    pub payload_size: i32,
    #[prost(bool, tag = "4")]
    pub compacted_out: bool,
    #[prost(bool, tag = "9")]
    pub null_value: bool,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Property {
    #[prost(bytes = "bytes", required, tag = "1")]
    pub key: Bytes,
    #[prost(bytes = "bytes", required, tag = "2")]
    pub value: Bytes,
}

impl Property {
    pub fn new(key: impl Into<String>, value: impl Into<String>) -> Self {
        Self { key: key.into().into(), value: value.into().into() }
    }
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct BrokerMetadata {
    #[prost(uint64, optional, tag = "2")]
    pub index: Option<u64>,
}
