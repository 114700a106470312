//! A consumer's options.

use super::Consumer;
use crate::raw::unique_name;
use crate::{Client, Error, Schema};

/// How the consumers of one subscription share a topic.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
#[non_exhaustive]
pub enum SubscriptionType {
    /// There is one, and a second is refused.
    #[default]
    Exclusive,
    /// One reads each partition, and another takes over when it leaves.
    Failover,
    /// All read, each a share of the messages, in no order.
    Shared,
}

/// Where a new subscription begins. One that exists goes on where it is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
#[non_exhaustive]
pub enum InitialPosition {
    /// At the next message that is sent.
    #[default]
    Latest,
    /// At the oldest message that the topic has.
    Earliest,
}

#[derive(Debug)]
pub(super) struct Options {
    /// None for a reader, which the broker forgets when it closes.
    pub subscription: Option<String>,
    pub name: String,
    pub kind: SubscriptionType,
    pub start: InitialPosition,
    pub buffer_bytes: usize,
    /// For a reader: whether it stops at the end that the topic has when it opens.
    pub is_bounded: bool,
}

/// A consumer's options.
#[derive(Debug)]
#[must_use]
pub struct ConsumerBuilder<T> {
    client: Client,
    topic: String,
    schema: Schema<T>,
    options: Options,
}

impl<T: 'static> ConsumerBuilder<T> {
    pub(crate) fn new(client: Client, topic: &str, subscription: Option<&str>, schema: Schema<T>) -> Self {
        let options = Options {
            subscription: subscription.map(str::to_owned),
            name: unique_name(),
            kind: SubscriptionType::Exclusive,
            start: InitialPosition::Latest,
            buffer_bytes: 1 << 20,
            is_bounded: false,
        };
        Self { client, topic: topic.to_owned(), schema, options }
    }

    /// Default: exclusive.
    pub fn subscription_type(mut self, kind: SubscriptionType) -> Self {
        self.options.kind = kind;
        self
    }

    /// Default: the latest.
    pub fn initial_position(mut self, start: InitialPosition) -> Self {
        self.options.start = start;
        self
    }

    /// It shows in the broker's statistics, and failover gives out partitions in the order of names.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.options.name = name.into();
        self
    }

    /// About how much is fetched ahead for each partition. Less spreads slow work more evenly over shared consumers.
    /// Default: 1 MiB.
    pub fn buffer_bytes(mut self, bytes: usize) -> Self {
        self.options.buffer_bytes = bytes.max(1);
        self
    }

    /// A reader that has reached its end fails with `Closed`.
    #[doc(hidden)]
    pub fn bounded(mut self, is_bounded: bool) -> Self {
        self.options.is_bounded = is_bounded;
        self
    }

    /// Subscribes to every partition. A topic that does not exist is made, if the broker's policy allows that.
    pub async fn subscribe(self) -> Result<Consumer<T>, Error> {
        Consumer::open(self.client, self.topic.parse()?, self.schema, self.options).await
    }
}
