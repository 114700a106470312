//! The Console sink: each row as a line of JSON. It stores no progress.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::io;
use std::sync::Arc;

use base64::Engine;
use frazil_codec::{Fault, Format, Parts, Scratch, is_json_object, select_json};
use frazil_columns::Projection;
use frazil_schema::Type;
use frazil_table::{ByPartition, Coverage};
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use crate::binding::{Layouts, ROW_KIND, Recipe, best_layout, check_projection};
use crate::job::ConsoleOptions;
use crate::monitor::{Findings, TableMonitor};
use crate::patience::Patience;
use crate::pipeline::FAREWELL_TIMEOUT;
use crate::source::{Content, Delivery, Message, Reached, RegistrySource, SchemaKey, Source};
use crate::{Error, ErrorKind, Tap, Tapped};

/// Writes lines to standard output.
pub type Print = fn(&[String]) -> io::Result<()>;

pub(crate) struct Console {
    pub source: Arc<dyn Source>,
    pub recipe: Arc<Recipe>,
    pub options: ConsoleOptions,
    pub print: Print,
    pub tap: Option<Tap>,
    pub monitor: Arc<TableMonitor>,
    pub stop: CancellationToken,
}

/// A format, or None for messages that have none, and the fields to show. Or else why they cannot be decoded.
type Reading = Result<(Option<Format>, Projection), String>;

#[derive(Default)]
struct Progress {
    printed: Coverage,
    readings: HashMap<(String, SchemaKey), Reading>,
    has_begun: bool,
}

impl Console {
    pub async fn run(mut self) -> Result<(), Error> {
        self.source = RegistrySource::around(self.source, &self.recipe, false);
        let (mut patience, mut progress) = (Patience::new(false, &self.stop, &self.monitor), Progress::default());
        let outcome = loop {
            let outcome = match self.stop.run_until_cancelled(self.prepare(&mut progress)).await {
                Some(Ok(())) => self.round(&mut progress).await,
                Some(Err(error)) => Err(error),
                None => break Ok(()),
            };
            match outcome {
                Ok(Reached::End) => break Ok(()),
                Ok(Reached::Turn | Reached::TakeOver) => {}
                Err(error) => {
                    if let Err(error) = patience.wait_out(error).await {
                        break Err(error);
                    }
                }
            }
        };
        let _ = timeout(FAREWELL_TIMEOUT, self.source.close()).await;
        outcome
    }

    async fn prepare(&self, progress: &mut Progress) -> Result<(), Error> {
        self.source.gather().await?;
        let start = self.source.prepare(Uuid::nil(), &progress.printed).await?;
        if !progress.has_begun && self.tap.is_none() {
            check_projection(&*self.source, &self.recipe, false).await?;
            tracing::info!("reading {} onto the console", self.source.describe(&progress.printed));
            progress.has_begun = true;
        }
        progress.printed.add(&start).map_err(|why| ErrorKind::Failed.because(why))?;
        self.monitor.recovered();
        Ok(())
    }

    /// A stop waits for the delivery that is being printed, so that it is acknowledged too.
    async fn round(&self, progress: &mut Progress) -> Result<Reached, Error> {
        let (from, (deliver, mut deliveries)) = (progress.printed.clone(), mpsc::channel(2));
        let mut reading = self.source.read(&from, deliver);
        let mut outcome = None;
        loop {
            tokio::select! {
                biased;
                () = self.stop.cancelled() => return Ok(Reached::End),
                ended = &mut reading, if outcome.is_none() => outcome = Some(ended),
                delivery = deliveries.recv() => match delivery {
                    Some(delivery) => if !self.show(delivery, progress).await? { return Ok(Reached::End) },
                    None => return match outcome { Some(outcome) => outcome, None => reading.await },
                },
            }
        }
    }

    /// False if nobody reads the output any more.
    async fn show(&self, delivery: Delivery, progress: &mut Progress) -> Result<bool, Error> {
        let topic = &delivery.partition.topic;
        for &key in &delivery.schemas {
            if let Entry::Vacant(unknown) = progress.readings.entry((topic.clone(), key)) {
                unknown.insert(self.reading(&delivery, key).await?);
            }
        }
        let reading_of = |key: &SchemaKey| Some((*key, progress.readings.get(&(topic.clone(), *key))?));
        let readings: HashMap<_, _> = delivery.schemas.iter().filter_map(reading_of).collect();
        let mut advances = ByPartition::default();
        delivery.advance.iter().for_each(|advance| advances.insert(&delivery.partition, advance.clone()));
        let is_heard = match &self.tap {
            Some(tap) => {
                let format_of = |reading: &Reading| reading.clone().map(|(format, _)| format);
                let formats = readings.into_iter().map(|(key, reading)| (key, format_of(reading))).collect();
                tap.send(Tapped { partition: delivery.partition, messages: delivery.messages, formats }).await.is_ok()
            }
            None => self.print_rows(&delivery, &readings).await?,
        };
        if is_heard {
            progress.printed.add(&advances).map_err(|why| ErrorKind::Failed.because(why))?;
            self.source.acknowledge(&progress.printed).await;
        }
        Ok(is_heard)
    }

    async fn print_rows(&self, delivery: &Delivery, readings: &HashMap<SchemaKey, &Reading>) -> Result<bool, Error> {
        let (mut lines, mut findings, mut scratch) = (Vec::new(), Findings::default(), Scratch::default());
        delivery.messages.for_each(&mut |message| {
            let counts = &mut findings.counts;
            match self.lines(message, readings.get(&message.schema()).copied(), &mut scratch) {
                Ok(None) => counts.tombstones += 1,
                Ok(Some(rows)) if rows.is_empty() => counts.without_rows += 1,
                Ok(Some(rows)) => {
                    (counts.stored, counts.written) = (counts.stored + 1, counts.written + rows.len() as u64);
                    counts.unknown_fields += scratch.unknown_fields();
                    lines.extend(rows.into_iter().filter(|_| !self.options.is_quiet));
                }
                Err(why) => {
                    tracing::warn!("cannot decode message {} in {}: {why}", message.position(), delivery.partition);
                    counts.skipped_failures += 1;
                }
            }
            Ok(())
        })?;
        findings.unknown_keys.extend(scratch.take_unknown_keys());
        if !self.write(lines).await? {
            return Ok(false);
        }
        self.monitor.pace.add_decoded(findings.counts.read());
        self.monitor.pace.add_bytes(delivery.bytes);
        self.monitor.committed(findings);
        Ok(true)
    }

    async fn reading(&self, delivery: &Delivery, key: SchemaKey) -> Result<Reading, Error> {
        let schema = match self.source.schema(&delivery.partition.topic, key).await? {
            Ok(schema) => schema,
            Err(why) => return Ok(Err(why)),
        };
        let format = match schema.layouts {
            Layouts::Known(formats) if formats.len() > 1 => {
                best_layout(formats, &delivery.sample(&*self.source, key).await?)
            }
            Layouts::Known(formats) => formats.into_iter().next(),
            Layouts::Unknown { bytes } => bytes.filter(|bytes| bytes.reads_key()),
        };
        Ok(Ok((format, schema.listed)))
    }

    /// None for a tombstone that is no row.
    fn lines(
        &self,
        message: &dyn Message,
        reading: Option<&Reading>,
        scratch: &mut Scratch,
    ) -> Result<Option<Vec<String>>, String> {
        let (format, listed) = match (message.content(), reading) {
            (Content::Damaged(_, cause), _) => return Err(cause.message),
            (Content::Refused(_, cause), _) => return Err(cause.message.clone()),
            (_, Some(Ok((format, listed)))) => (format.as_ref(), listed),
            (_, Some(Err(why))) => return Err(why.clone()),
            (_, None) => return Err("its schema was not fetched".to_owned()),
        };
        let mut key = Vec::new();
        let key = message.key(&mut key);
        let mut line = |value: Option<&[u8]>, kind: Option<&str>| -> Result<String, Fault> {
            let (whole, mut of_listed, mut line) =
                (as_json(format, Parts { key, value }, scratch)?, Vec::new(), Vec::new());
            select_json(&whole, listed, &mut of_listed)?;
            select_json(&of_listed, self.recipe.projection(), &mut line)?;
            let line = String::from_utf8_lossy(&line);
            Ok(match (kind, line.strip_suffix('}')) {
                (Some(kind), Some(open)) => {
                    format!("{open}{}\"{ROW_KIND}\":\"{kind}\"}}", if open == "{" { "" } else { "," })
                }
                _ => line.into_owned(),
            })
        };
        let lines = match message.content() {
            Content::Value(event) if self.recipe.decoding.has_changes() => (self.recipe.decoding.changes(event))
                .and_then(|changes| changes.iter().map(|change| line(Some(&change.row), Some(change.kind))).collect()),
            Content::Value(value) => line(Some(value), None).map(|line| vec![line]),
            _ if format.is_some_and(Format::reads_tombstones) => line(None, None).map(|line| vec![line]),
            _ => return Ok(None),
        };
        lines.map(Some).map_err(|fault| fault.to_string())
    }

    async fn write(&self, lines: Vec<String>) -> Result<bool, Error> {
        let (print, delay) = (self.print, self.options.delay);
        for lines in lines.chunks(if delay.is_zero() { usize::MAX } else { 1 }).map(<[String]>::to_vec) {
            match tokio::task::spawn_blocking(move || print(&lines)).await? {
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe => return Ok(false),
                Err(error) => return Err(ErrorKind::Failed.because(format_args!("cannot print the rows: {error}"))),
                Ok(()) if delay.is_zero() => {}
                Ok(()) => drop(self.stop.run_until_cancelled(sleep(delay)).await),
            }
        }
        Ok(true)
    }
}

/// An object, as a table's row would be. A payload without a format that is no object is shown as text or in base64.
fn as_json(format: Option<&Format>, parts: Parts, scratch: &mut Scratch) -> Result<Vec<u8>, Fault> {
    let (payload, mut json) = (parts.value.unwrap_or_default(), Vec::new());
    match format {
        None if is_json_object(payload) => return Ok(payload.to_vec()),
        None => {
            let base64 = |_| serde_json::json!({"base64": base64::engine::general_purpose::STANDARD.encode(payload)});
            return Ok(str::from_utf8(payload)
                .map_or_else(base64, |text| serde_json::json!({"value": text}))
                .to_string()
                .into());
        }
        Some(format) => format.write_json(&format.read(parts, scratch)?, &mut json)?,
    }
    let is_row = json.starts_with(b"{") && format.is_some_and(|format| matches!(format.schema().root, Type::Record(_)));
    Ok(if is_row { json } else { [b"{\"value\":", &json[..], b"}"].concat() })
}
