//! A message that is one row of CSV, without a header.

use csv_core::ReadFieldResult;
use frazil_schema::{Schema, Type};

use crate::Scratch;
use crate::fault::{Decoded, Fault, FaultKind};
use crate::leaf::Leaf;
use crate::scalar::Text;
use crate::sink::{Readable, Sink, enter_optional};

pub(crate) fn read<S: Sink>(
    schema: &Schema,
    bytes: &[u8],
    scratch: &mut Scratch,
    sink: &mut S,
    at: S::Place,
) -> Decoded {
    Text::checked(bytes)?;
    check_quotes(bytes, b',')?;
    let Scratch { text: buffer, csv: parser, .. } = scratch;
    buffer.resize(bytes.len() + 1, 0);
    let parser = parser.get_or_insert_with(|| Box::new(csv_core::Reader::new()));
    parser.reset();
    let mut row = Row { parser, rest: bytes, buffer, has_ended: false };
    match &schema.root {
        Type::Record(id) => {
            sink.begin_record(at);
            for (index, field) in schema.record(*id).fields.iter().enumerate() {
                let place = sink.field(at, index, &field.name);
                let cell = row.next_cell().and_then(|cell| read_cell(&field.ty, cell, sink, place));
                cell.map_err(|fault| fault.in_field(&field.name))?;
            }
            sink.end_record(at)?;
        }
        Type::List(element) => {
            let (mut list, mut index) = (sink.begin_list(at), 0);
            while let Some(cell) = row.next_cell()? {
                let place = sink.item(&mut list)?;
                read_cell(element, Some(cell), sink, place).map_err(|fault| fault.in_item(index))?;
                index += 1;
            }
            sink.end_list(list);
        }
        scalar => read_cell(scalar, row.next_cell()?, sink, at)?,
    }
    if !row.has_ended {
        return Err(FaultKind::TrailingBytes.because("the row has more cells than its type has columns"));
    }
    if !row.rest.trim_ascii().is_empty() {
        return Err(FaultKind::TrailingBytes.because("the message has more than one row"));
    }
    Ok(())
}

/// The CSV parser takes any quoting, and then joins cells and rows or drops quotes without a word.
pub fn check_quotes(row: &[u8], delimiter: u8) -> Result<(), Fault> {
    let ends_cell = |byte: &u8| [delimiter, b'\r', b'\n'].contains(byte);
    let mut rest = row;
    while !rest.is_empty() {
        let is_quoted = rest.starts_with(b"\"");
        // A doubled quote is as if one quoted stretch ended and the next began.
        while let Some(inside) = rest.strip_prefix(b"\"") {
            let length = inside.iter().position(|byte| *byte == b'"');
            rest = &inside[length.ok_or_else(|| FaultKind::Truncated.because("a quote is not closed"))? + 1..];
        }
        let (tail, after) = rest.split_at(rest.iter().position(ends_cell).unwrap_or(rest.len()));
        if is_quoted && !tail.trim_ascii().is_empty() {
            return Err(
                FaultKind::Malformed.because("a quote is not closed, or one inside a quoted cell is not doubled")
            );
        }
        rest = after.get(1..).unwrap_or_default();
    }
    Ok(())
}

struct Row<'a> {
    parser: &'a mut csv_core::Reader,
    rest: &'a [u8],
    /// Has room for any cell.
    buffer: &'a mut [u8],
    has_ended: bool,
}

struct Cell<'a> {
    text: &'a str,
    is_quoted: bool,
}

impl Row<'_> {
    fn next_cell(&mut self) -> Decoded<Option<Cell<'_>>> {
        let (start, mut length) = (self.rest, 0);
        while !self.has_ended {
            let (outcome, read, written) = self.parser.read_field(self.rest, &mut self.buffer[length..]);
            (self.rest, length) = (&self.rest[read..], length + written);
            match outcome {
                ReadFieldResult::InputEmpty => {}
                ReadFieldResult::End | ReadFieldResult::OutputFull => self.has_ended = true,
                ReadFieldResult::Field { record_end } => {
                    self.has_ended = record_end;
                    let is_quoted = start.starts_with(b"\"");
                    return Ok(Some(Cell { text: Text::checked(&self.buffer[..length])?.as_str(), is_quoted }));
                }
            }
        }
        Ok(None)
    }
}

/// An empty cell is null where it may be, except that `""` is empty text or bytes.
fn read_cell<S: Sink>(ty: &Type, cell: Option<Cell>, sink: &mut S, at: S::Place) -> Decoded {
    let can_be_empty = matches!(ty.present(), Type::String(_) | Type::Bytes);
    match cell {
        _ if sink.skips(at) => Ok(()),
        Some(Cell { text: "", is_quoted }) if ty.is_nullable() && !(is_quoted && can_be_empty) => sink.null(at),
        Some(cell) => {
            let at = enter_optional(ty, sink, at);
            Leaf::parse(ty.present(), cell.text)?.read_into(sink, at)
        }
        None if ty.is_nullable() => sink.null(at),
        None => Err(FaultKind::MissingField.because("the row ends before this column")),
    }
}
