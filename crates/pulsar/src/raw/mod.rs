//! Connections, commands and whole entries: what the typed client is built on, and what the engine reads in place.
//!
//! This module is shared by Frazil's own crates and is not a public API.
#![allow(missing_docs)]

mod address;
mod admin;
mod client;
mod connection;
mod consumer;
mod entry;
mod error;
mod flow;
mod handshake;
mod producer;
mod topic;
pub(crate) mod wire;

pub use address::{ServiceUrl, parse_topic_url};
pub use admin::{Admin, Answer};
pub use client::{Client, StoredSchema};
pub(crate) use consumer::Acknowledgement;
pub use consumer::{Consumer, Standing, Subscription, unique_name};
pub use entry::{ChunkJoiner, ChunkState, Compressor, Damage, Entry, EntryId, Message, Unpacked, Unpacker};
pub use error::{Error, Refusal};
pub use flow::ReceiveBudget;
pub use frazil_security::Secret;
pub(crate) use producer::{Producer, ProducerIdentity, Reply, Sendable};
pub use reqwest::Method;
pub use topic::TopicName;
pub use wire::entries_of_frames;

pub use crate::security::Plugin;
