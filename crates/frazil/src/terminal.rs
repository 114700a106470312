//! Everything that is printed passes through here, so that no message or schema can send codes to a terminal.

use std::fmt::{Debug, Write as _};
use std::io::{self, Write};

use frazil_engine::{Error, ErrorKind};
use indicatif::{ProgressBar, ProgressDrawTarget};
use tracing::field::Field;
use tracing::{Event, Level, Metadata, Subscriber};
use tracing_subscriber::Layer;
use tracing_subscriber::layer::{Context, SubscriberExt};

/// Standard error: log lines, and under them a progress bar if it is a terminal.
#[derive(Clone)]
pub struct Terminal {
    pub bar: ProgressBar,
}

impl Terminal {
    /// Also makes this the place where logs go.
    pub fn new() -> Self {
        let terminal = Self { bar: ProgressBar::with_draw_target(None, ProgressDrawTarget::hidden()) };
        let _ = tracing::subscriber::set_global_default(tracing_subscriber::registry().with(terminal.clone()));
        terminal
    }

    pub fn log(&self, line: &str) {
        let _ = self.bar.suspend(|| writeln!(io::stderr(), "{}", inert(line)));
    }
}

impl<S: Subscriber> Layer<S> for Terminal {
    fn enabled(&self, metadata: &Metadata<'_>, _: Context<'_, S>) -> bool {
        *metadata.level() <= Level::INFO && metadata.target().starts_with("frazil")
    }

    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut line = if *event.metadata().level() == Level::INFO { String::new() } else { "warning: ".to_owned() };
        event.record(&mut |_: &Field, value: &dyn Debug| {
            let _ = write!(line, "{value:?}");
        });
        self.log(&line);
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
    let mut out = io::stdout().lock();
    match lines.into_iter().try_for_each(|line| writeln!(out, "{}", inert(line.as_ref()))) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(ErrorKind::Failed.because(format_args!("cannot print the result: {error}")))
        }
        _ => Ok(()),
    }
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
