//! One producer on one partition. It lasts until it is lost; the caller then opens another with the same identity.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::Bytes;
use frazil_schema::pulsar::SchemaInfo;
use tokio::sync::mpsc;

use crate::raw::connection::{Connection, unexpected_answer};
use crate::raw::entry::schema_version;
use crate::raw::wire::OutgoingFrame;
use crate::raw::wire::commands::{Command, Schema};
use crate::raw::wire::producing::{CloseProducer, OpenProducer, SendEntry};
use crate::raw::{Client, EntryId, Error, TopicName};

/// What stays the same over reconnects, so that a broker can tell repeats.
#[derive(Debug, Clone)]
pub(crate) struct ProducerIdentity {
    /// None until a broker has chosen one.
    pub name: Option<String>,
    is_named_by_user: bool,
}

impl ProducerIdentity {
    pub fn new(name: Option<String>) -> Self {
        Self { is_named_by_user: name.is_some(), name }
    }
}

/// An entry that is ready to be sent, as often as need be.
#[derive(Debug)]
pub(crate) struct Sendable {
    pub sequence: u64,
    pub message_count: u32,
    pub entry: Bytes,
}

#[derive(Debug)]
pub(crate) enum Reply {
    Stored { sequence: u64, id: EntryId },
    Refused { sequence: u64, error: Error },
    Lost(Error),
}

#[derive(Debug)]
pub(crate) struct Producer {
    connection: Arc<Connection>,
    /// New with every attempt. A broker would answer a known one with the producer that it is still closing.
    id: u64,
    replies: mpsc::UnboundedReceiver<Reply>,
    pub identity: ProducerIdentity,
    /// After the last that the broker has from this name, if it removes duplicates.
    pub next_sequence: u64,
    pub schema_version: Option<i64>,
}

impl Producer {
    pub async fn open(
        client: &Client,
        topic: &TopicName,
        identity: ProducerIdentity,
        schema: &SchemaInfo,
    ) -> Result<Self, Error> {
        // Any later attempt has a higher one, which lets it displace an earlier that the broker still holds.
        static NEXT_EPOCH: AtomicU64 = AtomicU64::new(0);
        let connection = client.owner(topic).await?;
        let (id, (sender, replies)) = (connection.new_id(), mpsc::unbounded_channel());
        connection.add_producer(id, sender)?;
        // Made before the answer, so that an attempt that is given up on is closed too.
        let mut producer = Self { connection, id, replies, identity, next_sequence: 0, schema_version: None };
        let open = |request_id| {
            Command::Producer(OpenProducer {
                topic: topic.to_string(),
                producer_id: id,
                request_id,
                name: producer.identity.name.clone(),
                schema: Schema::of(schema),
                epoch: NEXT_EPOCH.fetch_add(1, Ordering::Relaxed),
                is_named_by_user: Some(producer.identity.is_named_by_user),
            })
        };
        let Command::ProducerOpened(opened) = producer.connection.request(open).await? else {
            return Err(unexpected_answer());
        };
        producer.identity.name = Some(opened.name);
        producer.next_sequence =
            opened.last_sequence.and_then(|last| u64::try_from(last).ok()).map_or(0, |last| last + 1);
        producer.schema_version = schema_version(&opened.schema_version);
        Ok(producer)
    }

    pub fn send(&self, Sendable { sequence, message_count, entry }: &Sendable) {
        let highest_sequence = sequence + u64::from(*message_count) - 1;
        let send = SendEntry {
            producer_id: self.id,
            sequence: *sequence,
            message_count: *message_count as i32,
            highest_sequence,
        };
        let _ = self.connection.outbox.send(OutgoingFrame::with_entry(Command::Send(send), entry.clone()));
    }

    /// Cancelling this loses nothing.
    pub async fn next_reply(&mut self) -> Reply {
        let closed = || Reply::Lost(Error::Interrupted("the producer is closed".to_owned()));
        self.replies.recv().await.unwrap_or_else(closed)
    }

    /// Returns once the broker has let go of the name. Dropping does not wait.
    pub async fn close(self) -> Result<(), Error> {
        self.connection.request(|request_id| self.close_command(request_id)).await.map(drop)
    }

    fn close_command(&self, request_id: u64) -> Command {
        Command::CloseProducer(CloseProducer { producer_id: self.id, request_id })
    }
}

impl Drop for Producer {
    fn drop(&mut self) {
        self.connection.remove_producer(self.id);
        self.connection.send(self.close_command(self.connection.new_id()));
    }
}
