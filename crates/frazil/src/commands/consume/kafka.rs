//! `consume` on Kafka, through a job whose console is tapped.

use std::fmt::Display;

use chrono::DateTime;
use frazil_codec::{Format, Parts, Scratch};
use frazil_confluent::HEADERS;
use frazil_engine::job::{Feed, Job, RegistryOptions, Sink, Stop};
use frazil_engine::{Error, ErrorKind, Monitor, Received};
use frazil_schema::pulsar::Overrides;
use frazil_schema::{MessageType, Type};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::printer::{Decoded, Printable, Printer};
use super::{Printed, interrupted};
use crate::arguments::{Consume, DISCOVERY_INTERVAL};
use crate::rows::envelope::{Key, Member, Metadata, key_member};

pub async fn print(
    options: &Consume,
    types: Overrides,
    registry: RegistryOptions,
    printer: &mut Printer<'_>,
) -> Result<Printed, Error> {
    let mut feed = Feed::from_url(&options.url, Sink::Console(Default::default()))?;
    options.security.apply(&mut feed.source.broker)?;
    (feed.decoding.types, feed.decoding.registry) = (types, registry);
    if options.follow {
        (feed.source.stop, feed.source.discovery) = (Stop::Never, Some(DISCOVERY_INTERVAL));
    }
    let bytes = Format::new(MessageType::plain(Type::Bytes)).map_err(|error| ErrorKind::Failed.because(error))?;
    let (stop, (tap, mut tapped)) = (CancellationToken::new(), mpsc::channel(2));
    let reading = async {
        let job = Job { tap: Some(tap), ..Job::new(vec![feed]) };
        let reports = frazil_engine::run(&job, &Monitor::default(), &stop, |_| Ok(())).await;
        reports.into_iter().try_for_each(|report| report.outcome.map(drop))
    };
    let print_all = async {
        while let Some(stretch) = tapped.recv().await {
            if let Err(error) = stretch.for_each(|message| printer.print(&Record { message, bytes: &bytes }))? {
                return Ok(Err(error));
            }
            printer.flush()?;
        }
        Ok(Ok(()))
    };
    let printing = async {
        let _ends_the_job = stop.clone().drop_guard();
        tokio::select! {
            biased;
            () = interrupted(), if options.follow => Ok(Ok(())),
            outcome = print_all => outcome,
        }
    };
    let (read, printed): (_, Printed) = tokio::join!(reading, printing);
    Ok(printed.map(|printed| printed.and(read)))
}

struct Record<'a> {
    message: Received<'a>,
    /// For a message without a schema.
    bytes: &'a Format,
}

impl Printable for Record<'_> {
    fn decode(&self) -> Result<Decoded, String> {
        let (format, mut scratch) = (self.message.format?.unwrap_or(self.bytes), Scratch::default());
        let parts = Parts { key: self.message.envelope.key.as_deref(), value: self.message.value };
        let value = format.read(parts, &mut scratch).map_err(|fault| fault.to_string())?;
        Ok((format.clone(), value, scratch.unknown_fields()))
    }

    fn payload(&self) -> Option<&[u8]> {
        self.message.value
    }

    fn has_null_key(&self) -> bool {
        self.message.envelope.key.is_none()
    }

    fn key_member(&self) -> Member {
        key_member(self.message.envelope.key.clone().map(Key::of_bytes))
    }

    fn metadata(&self) -> [Member; 8] {
        let Received { partition, position, envelope, schema_version, format, .. } = &self.message;
        // The frames of what is shown decoded are made anew by whoever sends it again.
        let is_decoded = [format.is_ok_and(|format| format.is_some_and(Format::reads_key)), true];
        let is_frame = |name: &String| {
            envelope.schema_id.is_some() && HEADERS.iter().zip(is_decoded).any(|(own, is_so)| is_so && name == own)
        };
        let headers =
            envelope.headers.iter().map(|(name, value)| (String::from_utf8_lossy(name).into(), value.clone()));
        let metadata = Metadata {
            headers: headers.filter(|(name, _)| !is_frame(name)).collect(),
            event_time: envelope.event_time_micros.and_then(DateTime::from_timestamp_micros),
            publish_time: envelope.publish_time_micros.and_then(DateTime::from_timestamp_micros),
            topic: &partition.topic,
            partition: partition.partition.try_into().ok(),
            position: position.clone(),
            producer: None,
            schema_version: *schema_version,
        };
        metadata.members()
    }

    fn place(&self) -> impl Display {
        format!("{} of partition {}", self.message.position, self.message.partition.partition)
    }
}
