//! A message's content, as far as a page shows it.

use std::fmt::Write;

use askama::Template;
use askama::filters::HtmlSafe;
use frazil_compat::Format;

use super::code::{Code, laid_out};
use super::words;

const TEXT_BYTES: usize = 16 << 10;
const DUMP_BYTES: usize = 512;
const GLIMPSE_BYTES: usize = 200;

#[derive(Template)]
#[template(path = "parts/payload.html")]
pub(super) struct Payload {
    code: Code,
    /// Its beginning, on one line.
    pub glimpse: String,
    is_dump: bool,
    /// How many bytes are not shown.
    rest: usize,
}

impl HtmlSafe for Payload {}

impl Payload {
    pub fn json(text: &str) -> Self {
        Self::text(text, |shown| Code::plain(&laid_out(shown), Some(Format::Json)))
    }

    /// Exactly as they are: as text if they are text, and otherwise in hexadecimal.
    pub fn bytes(bytes: &[u8]) -> Self {
        let is_legible = |text: &&str| !text.contains(|letter: char| letter.is_control() && !"\n\t".contains(letter));
        if let Some(text) = str::from_utf8(bytes).ok().filter(is_legible) {
            return Self::text(text, |shown| Code::plain(shown, shown.starts_with(['{', '[']).then_some(Format::Json)));
        }
        let (shown, mut dump) = (&bytes[..bytes.len().min(DUMP_BYTES)], String::new());
        for line in shown.chunks(16) {
            let letters = line.iter().map(|byte| if (32..127).contains(byte) { char::from(*byte) } else { '·' });
            let _ = writeln!(dump, "{:49}{}", hex(line), letters.collect::<String>());
        }
        let glimpse = hex(&shown[..shown.len().min(GLIMPSE_BYTES / 3)]);
        Self { code: Code::plain(&dump, None), glimpse, is_dump: true, rest: bytes.len() - shown.len() }
    }

    fn text(text: &str, code: impl Fn(&str) -> Code) -> Self {
        let (shown, glimpse) = (words::cut(text, TEXT_BYTES), words::cut(text, GLIMPSE_BYTES).to_owned());
        Self { code: code(shown), glimpse, is_dump: false, rest: text.len() - shown.len() }
    }
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(" ")
}
