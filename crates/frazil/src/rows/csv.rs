//! A CSV file as spreadsheets and people save it: any delimiter, a title above the header, and empty rows.

use std::ops::Range;

use csv::StringRecord;
use frazil_codec::{Fault, check_quotes};
use frazil_schema::{Schema, Value};

use super::columns::{Columns, Names};
use super::{Content, LineCounter, Row, Speller};

const DELIMITERS: [u8; 4] = *b",;\t|";
/// The header is looked for in this many rows.
const LEADING_ROWS: usize = 100;

pub struct Sheet<'t> {
    text: &'t str,
    pub delimiter: u8,
    header: Record,
    /// The file has spaces around its delimiters, which are then no part of the cells.
    is_padded: bool,
    columns: Columns<'t>,
}

struct Record {
    line: usize,
    cells: StringRecord,
    /// Its text in the file.
    written: Range<usize>,
}

impl Record {
    fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.trim().is_empty()).count()
    }
}

pub struct Cells<'r> {
    sheet: &'r Sheet<'r>,
    record: Record,
}

impl<'t> Sheet<'t> {
    /// The header is the first row that names the most fields, under the delimiter that lets it.
    pub fn open(text: &'t str, schema: &'t Schema, skips_unknown: bool) -> Result<Self, String> {
        let names = Names::of(schema);
        let candidates = DELIMITERS
            .into_iter()
            .flat_map(|delimiter| records(text, delimiter).take(LEADING_ROWS).map(move |record| (delimiter, record)));
        let best = candidates.min_by_key(|(_, record)| {
            (std::cmp::Reverse(names.score(&record.cells)), record.line, std::cmp::Reverse(record.cells.len()))
        });
        let (delimiter, header) = best.filter(|(_, header)| names.score(&header.cells) > 0).ok_or_else(|| {
            format!("it is not JSON Lines, and no row is a CSV header that names {}", names.examples())
        })?;
        let columns =
            names.columns(&header.cells, skips_unknown).map_err(|why| format!("line {}: {why}", header.line))?;
        let above: Vec<_> = records(text, delimiter).take_while(|record| record.line < header.line).collect();
        let mut like_data = above.iter().filter(|record| record.filled() >= header.filled().max(2));
        if let (Some(first), Some(_)) = (like_data.next(), like_data.next()) {
            let (first, header) = (first.line, header.line);
            return Err(format!(
                "it is ambiguous where the table begins: line {header} is a header, but rows from line {first} on look like data"
            ));
        }
        if !above.is_empty() {
            tracing::info!("the header is on line {}; what stands above it is left out", header.line);
        }
        let is_padded = header.cells.iter().any(|name| name.trim() != name && !name.trim().is_empty());
        Ok(Self { text, delimiter, header, is_padded, columns })
    }

    /// A header that comes again, where files were joined, is no row.
    pub fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        let is_header = |record: &Record| {
            let cells = record.cells.iter().map(|cell| cell.trim_start_matches('\u{feff}'));
            self.header.cells.len() > 1 && cells.eq(&self.header.cells)
        };
        let data = records(self.text, self.delimiter).filter(move |row| {
            row.line > self.header.line && !is_header(row) && (row.filled() > 0 || self.header.cells.len() == 1)
        });
        data.map(|record| Row { line: record.line, content: Content::Csv(Cells { sheet: self, record }) })
    }
}

impl Cells<'_> {
    pub fn value(&self, speller: &Speller) -> Result<Value, Fault> {
        let (sheet, record) = (self.sheet, &self.record);
        check_quotes(sheet.text[record.written.clone()].as_bytes(), sheet.delimiter)?;
        let cells: Vec<_> = record.cells.iter().map(|cell| if sheet.is_padded { cell.trim() } else { cell }).collect();
        sheet.columns.value(&cells, speller)
    }
}

/// Those that have something in them, if only an empty text in quotes as their one cell.
fn records(text: &str, delimiter: u8) -> impl Iterator<Item = Record> {
    let mut builder = csv::ReaderBuilder::new();
    let mut reader = builder.delimiter(delimiter).has_headers(false).flexible(true).from_reader(text.as_bytes());
    let mut lines = LineCounter::new(text);
    let all = std::iter::from_fn(move || {
        let (start, mut cells) = (reader.position().byte() as usize, StringRecord::new());
        // Nothing can fail in text that is in memory and is UTF-8.
        reader.read_record(&mut cells).unwrap_or(false).then_some(())?;
        let end = reader.position().byte() as usize;
        let written = text[start..end].trim_start_matches(['\r', '\n']);
        Some(Record { line: lines.at(end - written.len()), cells, written: end - written.len()..end })
    });
    all.filter(move |record| {
        record.filled() > 0 || (record.cells.len() == 1 && text[record.written.clone()].contains('"'))
    })
}
