//! SeaTunnel's `text` format: fields between delimiters, without quoting. Each level of nesting has a control
//! character of its own, from U+0002 on.

use frazil_schema::{RecordId, Schema, Type};

use crate::fault::{Decoded, FaultKind};
use crate::scalar::Text;
use crate::sink::{Readable, Sink, enter_optional};
use crate::{Scratch, lenient};

/// The next would be a tab.
const DEEPEST_LEVEL: u8 = 7;

/// Without a delimiter, the first field is all of the text.
pub(crate) fn read<S: Sink>(
    schema: &Schema,
    delimiter: Option<&str>,
    bytes: &[u8],
    scratch: &mut Scratch,
    sink: &mut S,
    at: S::Place,
) -> Decoded {
    let (text, mut reader) = (Text::checked(bytes)?.as_str(), Reader { schema, scratch });
    match (&schema.root, delimiter) {
        (_, Some(_)) if text.is_empty() => Err(FaultKind::Truncated.because("the message is empty")),
        (Type::Record(id), Some(delimiter)) => reader.record(*id, text.split(delimiter), sink, at, 0),
        (Type::Record(id), None) => reader.record(*id, std::iter::once(text), sink, at, 0),
        (other, _) => reader.value(other, text, sink, at, 0),
    }
}

struct Reader<'a> {
    schema: &'a Schema,
    scratch: &'a mut Scratch,
}

fn separator(level: u8) -> Decoded<char> {
    if level > DEEPEST_LEVEL {
        return Err(FaultKind::Limit.because(format_args!("text has separators for only {DEEPEST_LEVEL} levels")));
    }
    Ok(char::from(level + 1))
}

impl Reader<'_> {
    fn record<'t, S: Sink>(
        &mut self,
        id: RecordId,
        mut cells: impl Iterator<Item = &'t str>,
        sink: &mut S,
        at: S::Place,
        level: u8,
    ) -> Decoded {
        sink.begin_record(at);
        for (index, field) in self.schema.record(id).fields.iter().enumerate() {
            let place = sink.field(at, index, &field.name);
            let read = match (cells.next(), &field.default) {
                _ if sink.skips(place) => Ok(()),
                (Some(cell), _) => self.value(&field.ty, cell, sink, place, level),
                (None, Some(json)) => {
                    self.value(&field.ty, &serde_json::from_str::<String>(json).unwrap_or_default(), sink, place, level)
                }
                (None, None) if field.ty.is_nullable() => sink.null(place),
                (None, None) => Err(FaultKind::MissingField.because("the message ends before this field")),
            };
            read.map_err(|fault| fault.in_field(&field.name))?;
        }
        self.scratch.unknown_fields += cells.filter(|cell| !cell.is_empty()).count() as u64;
        sink.end_record(at)
    }

    fn value<S: Sink>(&mut self, ty: &Type, text: &str, sink: &mut S, at: S::Place, level: u8) -> Decoded {
        let keeps_spaces = matches!(ty.present(), Type::String(_) | Type::Bytes);
        if ty.is_nullable() && (text.is_empty() || (!keeps_spaces && text.trim().is_empty())) {
            return sink.null(at);
        }
        let (at, inner) = (enter_optional(ty, sink, at), level + 1);
        match ty.present() {
            Type::Bytes => sink.bytes(at, text.as_bytes()),
            Type::Record(id) => self.record(*id, text.split(separator(inner)?), sink, at, inner)?,
            Type::List(element) => {
                let mut list = sink.begin_list(at);
                for (index, item) in text.split(separator(inner)?).enumerate() {
                    let place = sink.item(&mut list)?;
                    self.value(element, item, sink, place, inner).map_err(|fault| fault.in_item(index))?;
                }
                sink.end_list(list);
            }
            Type::Map { key, value } => {
                let mut map = sink.begin_map(at);
                for (index, entry) in text.split(separator(inner)?).enumerate() {
                    let (name, content) = entry.split_once(separator(inner + 1)?).unwrap_or((entry, ""));
                    let place = sink.key(&mut map)?;
                    self.value(key, name, sink, place, inner).map_err(|fault| fault.in_item(index))?;
                    let place = sink.value(&map);
                    self.value(value, content, sink, place, inner).map_err(|fault| fault.in_item(index))?;
                }
                sink.end_map(map)?;
            }
            scalar => lenient::parse(scalar, text)?.read_into(sink, at)?,
        }
        Ok(())
    }
}
