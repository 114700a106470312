//! `consume` on Pulsar, through the library.

use std::fmt::Display;

use frazil_codec::Format;
use frazil_engine::job::RegistryOptions;
use frazil_engine::{Error, ErrorKind};
use frazil_pulsar::raw::parse_topic_url;
use frazil_pulsar::{Client, Consumer, ErrorKind as Cause, Message, Schema, SchemaInfo};
use frazil_schema::external::placeholders;
use frazil_schema::pulsar::Overrides;

use super::printer::{Decoded, Printable, Printer};
use super::{Printed, interrupted};
use crate::arguments::Consume;
use crate::rows::envelope::{Key, Member, Metadata, key_member};

pub async fn print(
    options: &Consume,
    types: Overrides,
    registry: RegistryOptions,
    printer: &mut Printer<'_>,
) -> Result<Printed, Error> {
    let (url, topic) = parse_topic_url(&options.url).map_err(|error| ErrorKind::Usage.because(error))?;
    let client = Client::connect_with(&url.to_string(), options.security.load(&url)?).await?;
    let is_typed = types.value.is_some();
    if !is_typed
        && registry.client.is_none()
        && let Ok(Some(latest)) = client.schema(&topic.to_string(), None).await
        && let [key, value] = placeholders(&latest)
        && (value || (key && types.key.is_none()))
    {
        return Err(frazil_engine::needs_registry(&topic.to_string()));
    }
    let choose = move |info: Option<&SchemaInfo>| Ok(Format::new(types.message_type(info)?)?);
    let schema = Schema::reading_by(choose, is_typed, |format, value, scratch| {
        (format.clone(), value, scratch.unknown_fields())
    });
    let reader = client.with_registry_client(registry.client).reader(&topic.to_string(), schema);
    let mut consumer = reader.bounded(!options.follow).subscribe().await.map_err(|error| match error.kind() {
        Cause::NotFound => ErrorKind::Failed.because(format_args!("the topic {topic} does not exist on {url}")),
        _ => error.into(),
    })?;
    let topic = topic.with_partition(None).to_string();
    let outcome = tokio::select! {
        biased;
        () = interrupted(), if options.follow => Ok(Ok(())),
        outcome = print_all(&mut consumer, &topic, printer) => outcome,
    };
    let _ = consumer.close().await;
    Ok(outcome)
}

async fn print_all(consumer: &mut Consumer<Decoded>, topic: &str, printer: &mut Printer<'_>) -> Printed {
    loop {
        let message = match consumer.try_receive().transpose() {
            Some(message) => message,
            None => printer.flush().map(|()| consumer.receive())?.await,
        };
        match message {
            Ok(message) => printer.print(&InTopic { message, topic })?,
            Err(error) if error.kind() == Cause::Closed => return Ok(Ok(())),
            Err(error) => return Ok(Err(error.into())),
        }
        // Lets a signal be noticed while messages keep coming.
        tokio::task::consume_budget().await;
    }
}

struct InTopic<'a> {
    message: Message<Decoded>,
    topic: &'a str,
}

impl Printable for InTopic<'_> {
    fn decode(&self) -> Result<Decoded, String> {
        self.message.value().map_err(|error| error.to_string())
    }

    fn payload(&self) -> Option<&[u8]> {
        self.message.bytes()
    }

    fn has_null_key(&self) -> bool {
        self.message.has_null_key()
    }

    fn key_member(&self) -> Member {
        key_member(self.message.key_bytes().map(|key| match str::from_utf8(&key) {
            Ok(text) if !self.message.has_binary_key() => Key::Text(text.to_owned()),
            _ => Key::Bytes(key),
        }))
    }

    fn metadata(&self) -> [Member; 8] {
        let message = &self.message;
        let headers = message.properties().into_iter().map(|(name, text)| (name, Some(text.into())));
        let metadata = Metadata {
            headers: headers.collect(),
            event_time: message.event_time(),
            publish_time: Some(message.publish_time()),
            topic: self.topic,
            partition: message.id().partition(),
            position: message.id().to_string(),
            producer: Some(message.producer_name()),
            schema_version: message.schema_version(),
        };
        metadata.members()
    }

    fn place(&self) -> impl Display {
        let id = self.message.id();
        format!("{id}{}", id.partition().map_or(String::new(), |index| format!(" of partition {index}")))
    }
}
