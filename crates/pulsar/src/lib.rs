//! Typed producers and consumers for Apache Pulsar, on Tokio.
//!
//! ```no_run
//! use frazil_pulsar::{Client, Described, Schema};
//! use serde::{Deserialize, Serialize};
//!
//! #[derive(Serialize, Deserialize, Described)]
//! struct User {
//!     name: String,
//!     age: i32,
//! }
//!
//! # async fn example() -> Result<(), frazil_pulsar::Error> {
//! let client = Client::connect("pulsar://localhost:6650").await?;
//! let mut consumer = client.consumer("users", "greeter", Schema::<User>::avro()?).subscribe().await?;
//! let producer = client.producer("users", Schema::<User>::avro()?).create().await?;
//!
//! producer.send(User { name: "pulsar-user".into(), age: 1 }).await?;
//! let message = consumer.receive().await?;
//! println!("hello, {}", message.value()?.name);
//! message.ack()?;
//! consumer.close().await
//! # }
//! ```
//!
//! [`Schema`] lists every way to type a topic. [`Security`] has authentication and TLS.
#![warn(missing_docs)]

mod client;
mod consumer;
mod error;
mod external;
mod http;
mod link;
mod message_id;
mod producer;
#[doc(hidden)]
pub mod raw;
mod schema;
mod security;

pub use client::Client;
pub use consumer::{Consumer, ConsumerBuilder, InitialPosition, Message, SubscriptionType};
pub use error::{Error, ErrorKind};
pub use external::SchemaRegistry;
pub use frazil_derive::Described;
#[doc(inline)]
pub use frazil_schema::pulsar::{SchemaInfo, SchemaType};
#[doc(inline)]
pub use frazil_schema::value::{GenericRecord, RecordBuilder, Value};
#[doc(inline)]
pub use frazil_schema::{KeyValueEncoding, SchemaError};
pub use message_id::MessageId;
pub use producer::{Compression, KeyHash, MessageBuilder, Producer, ProducerBuilder, Receipt};
pub use schema::{DataType, Described, KeyValue, ProtobufDefinition, Schema, SchemaBuilder, SchemaDefinition};
pub use security::{Authentication, Security};
pub use {chrono, uuid};
