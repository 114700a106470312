//! What is known of one topic, and what follows from it. No I/O.

use std::collections::BTreeMap;
use std::sync::Arc;

use frazil_columns::Shape;
use frazil_confluent::{HEADERS, Registered, SchemaId};
use frazil_schema::external::External;

use super::history::{History, Rank};
use super::labels::Label;
use super::naming::Carrier;
use crate::Error;
use crate::binding::holds_pairs;
use crate::source::{Content, Messages, SchemaKey};

/// Fewer framed messages than this are strays on a topic that has filled a table without frames.
const MORE_THAN_STRAYS: usize = 20;

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub(super) enum Framing {
    /// It has shown neither a subject nor a message.
    #[default]
    Unknown,
    Plain,
    Framed {
        has_keys: bool,
    },
}

/// A key's or a value's schema.
#[derive(Debug, Clone)]
pub(super) struct Half {
    pub schema: External,
    /// None for one that is embedded.
    pub id: Option<SchemaId>,
    /// In the topic's subject.
    pub rank: Option<Rank>,
}

impl Half {
    /// Whether it is registered, but not in the topic's subject.
    pub fn is_foreign(&self) -> bool {
        self.id.is_some() && self.rank.is_none()
    }
}

/// With its version in the topic's subject.
pub(super) type Fetched = (Arc<Registered>, Option<Rank>);

#[derive(Default)]
pub(super) struct Topic {
    pub table: Recollection,
    pub framing: Framing,
    /// The one Protobuf message type, by its full name.
    pub message: Option<String>,
    pub carriers: BTreeMap<SchemaKey, Carrier>,
    pub labels: Vec<Arc<Label>>,
    /// For the key and for the value.
    pub fetched: [BTreeMap<SchemaId, Fetched>; 2],
    /// Of the key's and the value's subject, as far as the table or this process has seen.
    pub newest: [Option<Rank>; 2],
    pub has_looked_at_keys: bool,
    /// The values that showed it to have no frames, until they are asked for.
    pub sample: Option<Vec<Vec<u8>>>,
    /// What a null half is taken for.
    pub last_seen: [Option<Half>; 2],
}

/// What a table says of a topic.
#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub(super) struct Recollection {
    pub history: Option<History>,
    newest: [Option<Rank>; 2],
    has_columns: bool,
    holds_pairs: bool,
}

impl Recollection {
    pub fn of(shape: &Shape, topic: &str) -> Self {
        let history = History::recall(shape, topic);
        Self {
            history,
            newest: History::newest(shape, topic),
            has_columns: !shape.columns.is_empty(),
            holds_pairs: holds_pairs(shape),
        }
    }

    /// Whether some messages show that the topic has frames.
    pub fn is_convinced_by(&self, tally: &Tally) -> bool {
        2 * tally.framed > tally.values && (!self.has_columns || tally.framed >= MORE_THAN_STRAYS)
    }

    /// A table that was made of values alone stays so. None if it is for the topic to say.
    pub fn has_keys(&self) -> Option<bool> {
        let is_flat = self.has_columns && !self.holds_pairs;
        self.history.as_ref().map(|history| history.has_keys).or(is_flat.then_some(false))
    }
}

impl Topic {
    /// Takes the schemas that a message has shown for the topic's. With a table, the first Protobuf type stays.
    pub fn adopt(&mut self, shown: &[Option<Half>; 2], has_table: bool) {
        for (last_seen, half) in self.last_seen.iter_mut().zip(shown).filter(|(_, half)| half.is_some()) {
            last_seen.clone_from(half);
        }
        if has_table && self.message.is_none() {
            self.message = shown[1].as_ref().and_then(|value| value.schema.message.clone());
        }
    }

    /// The table counts before anything that this process has concluded.
    pub fn recall(&mut self, table: Recollection) {
        let message = table.history.as_ref().and_then(|history| history.message.clone());
        let differs = match self.framing {
            Framing::Framed { has_keys } => table.has_keys().is_some_and(|own| own != has_keys),
            Framing::Plain => table.history.is_some(),
            Framing::Unknown => false,
        };
        if differs || (message.is_some() && message != self.message) {
            (self.framing, self.labels, self.last_seen) = Default::default();
        }
        self.carriers.remove(&None);
        self.newest = [0, 1].map(|index| self.newest[index].max(table.newest[index]));
        (self.message, self.table) = (message.or(self.message.take()), table);
    }
}

/// What some of a Kafka topic's messages look like.
#[derive(Debug, Default)]
pub(super) struct Tally {
    pub values: usize,
    pub framed: usize,
    pub has_key_header: bool,
}

impl Tally {
    pub fn of<'a>(all: impl IntoIterator<Item = &'a dyn Messages>) -> Result<Self, Error> {
        let mut tally = Self::default();
        for messages in all {
            messages.for_each(&mut |message| {
                if let Content::Value(value) = message.content() {
                    let [key_header, value_header] = HEADERS.map(|name| message.header(name));
                    tally.values += 1;
                    tally.framed += usize::from(SchemaId::split(value_header.unwrap_or(value)).is_some());
                    tally.has_key_header |= key_header.is_some();
                }
                Ok(())
            })?;
        }
        Ok(tally)
    }
}
