//! A Pulsar client that hands out whole entries, for a reader that walks their messages in place.
//!
//! This crate is shared by Frazil's own crates and is not a public API.
#![doc(hidden)]

mod address;
mod admin;
mod client;
mod connection;
mod consumer;
mod entry;
mod error;
mod flow;
mod topic;
mod wire;

pub use address::ServiceUrl;
pub use admin::Admin;
pub use client::{Client, SchemaInfo, SchemaType};
pub use consumer::{Consumer, Standing, Subscription};
pub use entry::{ChunkJoiner, ChunkState, Damage, Entry, EntryId, Message, Unpacker};
pub use error::{Error, Refusal};
pub use flow::ReceiveBudget;
pub use topic::TopicName;
