//! The commands of a producer.

use bytes::Bytes;
use prost::Message;

use super::commands::{MessageId, Schema};

#[derive(Clone, PartialEq, Message)]
pub(crate) struct OpenProducer {
    #[prost(string, required, tag = "1")]
    pub topic: String,
    #[prost(uint64, required, tag = "2")]
    pub producer_id: u64,
    #[prost(uint64, required, tag = "3")]
    pub request_id: u64,
    #[prost(string, optional, tag = "4")]
    pub name: Option<String>,
    #[prost(message, optional, tag = "7")]
    pub schema: Option<Schema>,
    #[prost(uint64, tag = "8")]
    pub epoch: u64,
    #[prost(bool, optional, tag = "9")]
    pub is_named_by_user: Option<bool>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct ProducerOpened {
    #[prost(uint64, required, tag = "1")]
    pub request_id: u64,
    #[prost(string, tag = "2")]
    pub name: String,
    #[prost(int64, optional, tag = "3")]
    pub last_sequence: Option<i64>,
    #[prost(bytes = "bytes", tag = "4")]
    pub schema_version: Bytes,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct SendEntry {
    #[prost(uint64, required, tag = "1")]
    pub producer_id: u64,
    #[prost(uint64, required, tag = "2")]
    pub sequence: u64,
    #[prost(int32, required, tag = "3")]
    pub message_count: i32,
    #[prost(uint64, tag = "6")]
    pub highest_sequence: u64,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Receipt {
    #[prost(uint64, required, tag = "1")]
    pub producer_id: u64,
    #[prost(uint64, required, tag = "2")]
    pub sequence: u64,
    #[prost(message, optional, tag = "3")]
    pub id: Option<MessageId>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct SendFailure {
    #[prost(uint64, required, tag = "1")]
    pub producer_id: u64,
    #[prost(uint64, required, tag = "2")]
    pub sequence: u64,
    #[prost(int32, required, tag = "3")]
    pub error: i32,
    #[prost(string, tag = "4")]
    pub message: String,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct CloseProducer {
    #[prost(uint64, required, tag = "1")]
    pub producer_id: u64,
    #[prost(uint64, required, tag = "2")]
    pub request_id: u64,
}
