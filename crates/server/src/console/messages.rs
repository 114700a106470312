//! A topic's latest messages, and the versions that they use.

use std::collections::BTreeMap;

use askama::Template;
use axum::http::StatusCode;
use frazil_engine::inspect::{Recent, RecentMessage};
use frazil_pulsar::raw::TopicName;

use super::frame::{Frame, Visit, show};
use super::head::{Head, Named, View};
use super::payload::Payload;
use super::words::Moment;
use super::{Answer, words};
use crate::failure::Failure;

const MESSAGES_SHOWN: usize = 50;

pub(super) struct MessageRow {
    pub position: String,
    pub published: Moment,
    pub version: Option<i64>,
    pub key: Option<String>,
    /// None for a tombstone.
    pub payload: Option<Payload>,
    /// Why its own schema does not read it.
    pub error: Option<String>,
}

impl MessageRow {
    pub fn of(message: &RecentMessage, decoded: &Result<Option<String>, String>) -> Self {
        let partition = message.partition.map(|index| format!(" in partition {index}")).unwrap_or_default();
        Self {
            position: format!("{}{partition}", message.position),
            published: words::at_millis(&message.publish_millis.cast_signed()),
            version: message.schema_version,
            key: message.key.as_deref().map(|key| Payload::bytes(key).glimpse),
            payload: message.value.as_deref().map(|value| match decoded {
                Ok(Some(json)) => Payload::json(json),
                _ => Payload::bytes(value),
            }),
            error: decoded.as_ref().err().cloned(),
        }
    }
}

struct Sample {
    count: usize,
    /// How many name each version, the newest first.
    usage: Vec<(Option<i64>, usize)>,
    unreadable: usize,
    rows: Vec<MessageRow>,
    partitions_left_out: u32,
}

impl From<Recent> for Sample {
    fn from(recent: Recent) -> Self {
        let (decoded, mut usage) = (recent.decoded(), BTreeMap::new());
        recent.messages.iter().for_each(|message| *usage.entry(message.schema_version).or_default() += 1);
        let shown = recent.messages.iter().zip(&decoded).take(MESSAGES_SHOWN);
        Self {
            count: decoded.len(),
            usage: usage.into_iter().rev().collect(),
            unreadable: decoded.iter().filter(|outcome| outcome.is_err()).count(),
            rows: shown.map(|(message, decoded)| MessageRow::of(message, decoded)).collect(),
            partitions_left_out: recent.partitions_left_out,
        }
    }
}

#[derive(Template)]
#[template(path = "messages.html")]
struct MessagesPage {
    frame: Frame,
    head: Head,
    sample: Result<Sample, String>,
}

pub(super) async fn recent(visit: &Visit, topic: &TopicName) -> Result<Recent, String> {
    // The registry may have been given only some namespaces.
    let is_eligible = visit.app.registry.broker().is_ok_and(|broker| broker.is_eligible(topic));
    let broker =
        visit.app.options.broker.as_ref().filter(|_| is_eligible).ok_or("the registry has no broker for this topic")?;
    broker.recent(topic).await.map_err(|error| error.to_string())
}

pub(super) async fn page(visit: Visit, Named { subject, .. }: Named) -> Answer {
    visit.allow_messages()?;
    let no_topic = || Failure::new(StatusCode::NOT_FOUND, "Only a Pulsar topic's messages can be shown.");
    let (topic, head) = (subject.topic().ok_or_else(no_topic)?, Head::load(&visit, &subject, View::Messages).await?);
    let sample = match recent(&visit, &topic).await {
        Ok(recent) => Ok(visit.app.registry.think(|| recent.into()).await?),
        Err(why) => Err(why),
    };
    show(&MessagesPage { frame: head.frame(&visit, "Messages"), head, sample })
}
