//! `frazil produce`.

mod broker;
mod registry;
mod target;

use std::io::{self, BufRead, IsTerminal};

use frazil_codec::{Fault, FaultKind};
use frazil_engine::{Error, ErrorKind};
use frazil_schema::external::Frame;
use serde_json::json;

use self::broker::{Broker, Producer};
use self::target::{Target, Versions};
use crate::arguments::Produce;
use crate::rows::{Input, Row, Rows, Speller, takes_arrays};
use crate::show::counted;
use crate::terminal::print;

/// So many rows that do not fit are named, and the rest only counted.
const NAMED_MISFITS: usize = 20;

pub async fn produce(options: &Produce) -> Result<(), Error> {
    let (types, registry) = (options.types.load()?, options.registry.load()?);
    let path = options.file.as_deref().filter(|path| path.as_os_str() != "-");
    let source = path.map_or("standard input".to_owned(), |path| path.display().to_string());
    let unreadable = |why| ErrorKind::Failed.because(format_args!("cannot read {source}: {why}"));
    let file = path
        .map(|path| Input::file(path, options.reading.format, options.reading.encoding).map_err(unreadable))
        .transpose()?;

    let target = Target::find(Broker::connect(options).await?, options, types, registry).await?;
    if file.is_none() && io::stdin().is_terminal() {
        tracing::info!("type one JSON value on each line, and end with Ctrl-D");
    }
    let from_stdin =
        || Input::standard(options.reading.format, options.reading.encoding, takes_arrays(target.format.schema()));
    let input = file.map_or_else(from_stdin, Ok).map_err(unreadable)?;

    let (topic, versions) = (target.broker.destination(), Versions::new());
    let mut run =
        Run { options, source: &source, topic, target: &target, versions, producer: None, sent: 0, skipped: 0 };
    let outcome = match input {
        Input::Lines(lines) => run.send_lines(lines).await,
        Input::Whole(text, format) => {
            let rows = Rows::of(&text, format, target.format.schema(), &options.reading);
            run.send_file(&rows.map_err(|why| ErrorKind::Failed.because(format_args!("{source}: {why}")))?).await
        }
    };
    run.finish(outcome).await
}

struct Run<'a> {
    options: &'a Produce,
    source: &'a str,
    topic: String,
    target: &'a Target,
    versions: Versions,
    /// Made last, so that a file that is refused leaves no topic and no schema behind.
    producer: Option<(Producer, [Option<Frame>; 2])>,
    sent: u64,
    skipped: u64,
}

impl Run<'_> {
    async fn send_file(&mut self, rows: &Rows<'_>) -> Result<(), Error> {
        let speller = Speller::new(&self.options.reading, rows.likely_decimal_mark(), true);
        let mut check = self.check(rows, &speller).await?;
        if speller.settle() {
            check = self.check(rows, &speller).await?;
        }
        let Check { total, misfits, named } = check;
        if let (Some(first), false) = (named.first(), self.options.skip_bad_rows) {
            named.iter().filter(|_| misfits > 1).for_each(|misfit| tracing::info!("{misfit}"));
            return Err(ErrorKind::Failed.because(format_args!(
                "{first}. Nothing was sent, because {misfits} of {} {} not fit; --skip-bad-rows sends the others",
                counted(total, "row"),
                if misfits == 1 { "does" } else { "do" }
            )));
        }
        if misfits == 0 {
            self.open().await?;
        }
        for row in rows.iter() {
            self.send_row(&row, &speller).await?;
        }
        Ok(())
    }

    async fn check(&mut self, rows: &Rows<'_>, speller: &Speller) -> Result<Check, Error> {
        let mut check = Check::default();
        for row in rows.iter() {
            check.total += 1;
            if let Err(fault) = self.target.encode(&row, speller, &mut self.versions).await? {
                check.misfits += 1;
                check.named.extend((check.named.len() < NAMED_MISFITS).then(|| self.describe(row.line, &fault)));
            }
        }
        Ok(check)
    }

    async fn send_lines(&mut self, lines: impl BufRead) -> Result<(), Error> {
        let speller = Speller::new(&self.options.reading, None, false);
        for (line, bytes) in (1..).zip(lines.split(b'\n')) {
            let bytes =
                bytes.map_err(|why| ErrorKind::Failed.because(format_args!("cannot read {}: {why}", self.source)))?;
            match str::from_utf8(&bytes).map(|text| Row::json(line, text)) {
                Ok(Some(row)) => self.send_row(&row, &speller).await?,
                Ok(None) => {}
                Err(_) => self.refuse(line, &FaultKind::InvalidUtf8.because("the line is not UTF-8"))?,
            }
        }
        Ok(())
    }

    async fn open(&mut self) -> Result<(), Error> {
        if self.producer.is_none() {
            self.producer = Some(self.target.open().await?);
        }
        Ok(())
    }

    async fn send_row(&mut self, row: &Row<'_>, speller: &Speller) -> Result<(), Error> {
        let encoded = match self.target.encode(row, speller, &mut self.versions).await? {
            Ok(encoded) => encoded,
            Err(fault) => return self.refuse(row.line, &fault),
        };
        self.open().await?;
        if let Some((producer, [key, value])) = &self.producer {
            let version = encoded.envelope.schema_version.and_then(|version| self.versions.get(&version)?.as_ref());
            let value = version.map_or(value, |version| &version.frame);
            producer.send(encoded, [key.as_ref(), value.as_ref()]).await?;
        }
        self.sent += 1;
        Ok(())
    }

    fn refuse(&mut self, line: usize, fault: &Fault) -> Result<(), Error> {
        if !self.options.skip_bad_rows {
            return Err(ErrorKind::Failed.because(self.describe(line, fault)));
        }
        tracing::warn!("skipped {}", self.describe(line, fault));
        self.skipped += 1;
        Ok(())
    }

    fn describe(&self, line: usize, fault: &Fault) -> String {
        let field = Some(fault.path()).filter(|path| !path.is_empty()).map(|path| format!(", field {path}"));
        format!("{}, line {line}{}: {}", self.source, field.unwrap_or_default(), fault.message())
    }

    async fn finish(self, outcome: Result<(), Error>) -> Result<(), Error> {
        let sent = counted(self.sent, "message");
        if let Some((producer, _)) = self.producer {
            let unsure = |error| ErrorKind::Failed.because(format_args!("of {sent}, only some may be stored: {error}"));
            producer.close().await.map_err(unsure)?;
        }
        if outcome.is_err() && self.sent > 0 {
            tracing::info!("sent before the error: {sent}");
        }
        outcome?;
        if self.sent == 0 && self.skipped > 0 {
            return Err(ErrorKind::Failed.because("nothing was sent, because no row fits"));
        }
        let skipped =
            if self.skipped > 0 { format!(", and skipped {}", counted(self.skipped, "row")) } else { String::new() };
        print([match self.options.json {
            true => json!({"sent": self.sent, "skipped": self.skipped, "topic": self.topic}).to_string(),
            false => format!("Sent {sent} to {}{skipped}.", self.topic),
        }])
    }
}

#[derive(Default)]
struct Check {
    total: u64,
    misfits: u64,
    named: Vec<String>,
}
