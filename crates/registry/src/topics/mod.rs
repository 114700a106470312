//! Pulsar topics. The broker's schema store is the truth, and the history follows it.

mod broker;
mod follow;
mod publish;
mod schema;
mod strategy;
mod watch;

pub use broker::Broker;
pub(crate) use publish::Pending;
pub(crate) use schema::BrokerSchema;
