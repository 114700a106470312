//! Everything that is printed passes through here, so that no message or schema can send codes to a terminal.

use std::fmt::{Debug, Write as _};
use std::io::{self, Write};
use std::time::{SystemTime, UNIX_EPOCH};

use clap::ValueEnum;
use frazil_engine::{Error, ErrorKind};
use indicatif::{ProgressBar, ProgressDrawTarget};
use serde_json::{Map, Value};
use tracing::field::{Field, Visit};
use tracing::span::{Attributes, Id};
use tracing::{Event, Level, Metadata, Subscriber};
use tracing_subscriber::Layer;
use tracing_subscriber::layer::{Context, SubscriberExt};
use tracing_subscriber::registry::LookupSpan;

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

/// Standard error: log lines, and under them a progress bar if it is a terminal.
#[derive(Clone)]
pub struct Terminal {
    pub bar: ProgressBar,
    pub format: LogFormat,
}

impl Terminal {
    /// Also makes this the place where logs go.
    pub fn new(format: LogFormat) -> Self {
        let terminal = Self { bar: ProgressBar::with_draw_target(None, ProgressDrawTarget::hidden()), format };
        let _ = tracing::subscriber::set_global_default(tracing_subscriber::registry().with(terminal.clone()));
        terminal
    }
}

#[derive(Default)]
struct Fields(Map<String, Value>);

impl Visit for Fields {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.0.insert(field.name().to_owned(), value.into());
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.record_str(field, &format!("{value:?}"));
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Terminal {
    fn enabled(&self, metadata: &Metadata<'_>, _: Context<'_, S>) -> bool {
        *metadata.level() <= Level::INFO && metadata.target().starts_with("frazil")
    }

    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let mut fields = Fields::default();
        attributes.record(&mut fields);
        if let Some(span) = context.span(id) {
            span.extensions_mut().insert(fields);
        }
    }

    fn on_event(&self, event: &Event<'_>, context: Context<'_, S>) {
        let level = match *event.metadata().level() {
            Level::ERROR => "error",
            Level::WARN => "warning",
            _ => "info",
        };
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let time = frazil_codec::iso_timestamp(now.as_secs() as i64, now.subsec_millis() * 1_000_000, true);
        let mut fields = Fields(Map::from_iter([("time".to_owned(), time.into()), ("level".to_owned(), level.into())]));
        for span in context.event_scope(event).into_iter().flatten() {
            fields.0.extend(span.extensions().get::<Fields>().into_iter().flat_map(|own| own.0.clone()));
        }
        event.record(&mut fields);
        let message = fields.0.get("message").and_then(Value::as_str).unwrap_or_default();
        let line = match self.format {
            LogFormat::Text if level == "info" => message.to_owned(),
            LogFormat::Text => format!("{level}: {message}"),
            LogFormat::Json => Value::from(fields.0).to_string(),
        };
        let _ = self.bar.suspend(|| writeln!(io::stderr(), "{}", inert(&line)));
    }
}

/// Spells out control characters and those that reorder text, in a way that is also valid inside a JSON string.
pub fn inert(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for letter in text.chars() {
        match letter {
            '\n' => shown.push_str("\\n"),
            '\t' => shown.push_str("\\t"),
            _ if letter.is_control() || matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') => {
                let _ = write!(shown, "\\u{:04x}", u32::from(letter));
            }
            _ => shown.push(letter),
        }
    }
    shown
}

/// Prints lines of a result. A reader that has seen enough, such as `head`, is no error.
pub fn print(lines: impl IntoIterator<Item = impl AsRef<str>>) -> Result<(), Error> {
    printed(write_lines(lines))
}

fn printed(outcome: io::Result<()>) -> Result<(), Error> {
    match outcome {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(ErrorKind::Failed.because(format_args!("cannot print the result: {error}")))
        }
        _ => Ok(()),
    }
}

/// A file's text. It is left as it is unless a terminal shows it, since the user is then saving it.
pub fn print_source(text: &str) -> Result<(), Error> {
    if io::IsTerminal::is_terminal(&io::stdout()) {
        return print(source_lines(text));
    }
    printed(io::stdout().write_all(text.as_bytes()).and_then(|()| io::stdout().flush()))
}

pub fn source_lines(text: &str) -> Vec<String> {
    text.lines().map(|line| line.replace('\t', "    ")).collect()
}

pub fn write_lines(lines: impl IntoIterator<Item = impl AsRef<str>>) -> io::Result<()> {
    let mut out = io::BufWriter::new(io::stdout().lock());
    lines.into_iter().try_for_each(|line| writeln!(out, "{}", inert(line.as_ref())))?;
    out.flush()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escape_codes_are_spelled_out_and_json_keeps_its_meaning() {
        let text = "a\u{1b}[2J\u{9b}\u{202e}é\n";
        assert_eq!(inert(text), r"a\u001b[2J\u009b\u202eé\n");
        assert_eq!(serde_json::from_str::<String>(&inert(&serde_json::to_string(text).unwrap())).unwrap(), text);
    }
}
