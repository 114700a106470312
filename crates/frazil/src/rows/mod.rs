//! Messages as people keep them in files: JSON Lines and CSV.

mod cells;
mod columns;
mod csv;
mod dates;
pub mod envelope;
mod input;
mod numbers;
mod reading;

pub use cells::Speller;
use frazil_codec::{Fault, FaultKind, json_documents, json_items, parse_json};
use frazil_schema::{JsonKind, Schema, Value};
pub use input::Input;
pub use reading::Reading;

use self::csv::{Cells, Sheet};
use self::input::FileFormat;
use self::numbers::DecimalMark;

/// A file's text, divided into rows. They can be gone through again and again.
pub enum Rows<'t> {
    JsonLines(&'t str),
    /// JSON that is spread over lines, or gathered in an array: each value with its line.
    JsonValues(Vec<(usize, &'t str)>),
    Csv(Sheet<'t>),
}

pub struct Row<'r> {
    pub line: usize,
    pub content: Content<'r>,
}

pub enum Content<'r> {
    Json(&'r str),
    Csv(Cells<'r>),
}

impl<'t> Rows<'t> {
    /// The error says what is wrong with the file as a whole.
    pub fn of(text: &'t str, format: FileFormat, schema: &'t Schema, reading: &Reading) -> Result<Self, String> {
        if format == FileFormat::Csv && !text.trim().is_empty() {
            return Sheet::open(text, schema, reading.skip_unknown_fields).map(Self::Csv);
        }
        let first_line = text.lines().find(|line| !line.trim().is_empty()).unwrap_or("null");
        let is_by_line = parse_json(first_line.as_bytes()).is_ok();
        let values = match json_items(text) {
            Some(items) if !takes_arrays(schema) => Some(items),
            _ if is_by_line => None,
            _ => json_documents(text),
        };
        let Some(values) = values else { return Ok(Self::JsonLines(text)) };
        let mut lines = LineCounter::new(text);
        Ok(Self::JsonValues(values.into_iter().map(|range| (lines.at(range.start), &text[range])).collect()))
    }

    pub fn iter(&self) -> Box<dyn Iterator<Item = Row<'_>> + '_> {
        match self {
            Self::JsonLines(text) => Box::new((1..).zip(text.lines()).filter_map(|(line, text)| Row::json(line, text))),
            Self::JsonValues(values) => Box::new(values.iter().filter_map(|(line, text)| Row::json(*line, text))),
            Self::Csv(sheet) => Box::new(sheet.rows()),
        }
    }

    /// A file with commas between its cells comes from where numbers have a point.
    pub fn likely_decimal_mark(&self) -> Option<DecimalMark> {
        matches!(self, Self::Csv(sheet) if sheet.delimiter == b',').then_some(DecimalMark::Point)
    }
}

/// Whether an array is one message, and not a list of them.
pub fn takes_arrays(schema: &Schema) -> bool {
    JsonKind::of(schema, schema.root.present()).is_none_or(|kind| kind == JsonKind::Array)
}

impl<'r> Row<'r> {
    /// None for an empty line.
    pub fn json(line: usize, text: &'r str) -> Option<Self> {
        // Files that were joined have a byte-order mark wherever one began.
        let text = text.trim_start_matches('\u{feff}').trim();
        (!text.is_empty()).then_some(Self { line, content: Content::Json(text) })
    }

    /// The row with its envelope, if it has one.
    pub fn value(&self, speller: &Speller) -> Result<Value, Fault> {
        match &self.content {
            Content::Json(text) => parse_json(text.as_bytes()).map_err(|fault| {
                FaultKind::Malformed
                    .because(format_args!("not JSON: {}", fault.message().replace("the message", "the line")))
            }),
            Content::Csv(cells) => cells.value(speller),
        }
    }
}

/// Gives the lines of offsets that come in order.
struct LineCounter<'t> {
    text: &'t [u8],
    offset: usize,
    line: usize,
}

impl<'t> LineCounter<'t> {
    fn new(text: &'t str) -> Self {
        Self { text: text.as_bytes(), offset: 0, line: 1 }
    }

    fn at(&mut self, offset: usize) -> usize {
        self.line += self.text[self.offset..offset].iter().filter(|byte| **byte == b'\n').count();
        self.offset = offset;
        self.line
    }
}
