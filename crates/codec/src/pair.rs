//! Pulsar's KeyValue: two halves, each in a format of its own.

use frazil_schema::KeyValueEncoding;

use crate::cursor::Cursor;
use crate::fault::{Decoded, FaultKind};
use crate::format::Message;
use crate::sink::Sink;
use crate::{Format, Parts};

pub(crate) const HALVES: [&str; 2] = ["key", "value"];

pub(crate) fn read<S: Sink>(
    message: &mut Message,
    formats: &[Format; 2],
    encoding: KeyValueEncoding,
    sink: &mut S,
    at: S::Place,
) -> Decoded {
    let Parts { key, value } = message.parts.halves(encoding)?;
    sink.begin_record(at);
    for (index, half) in [key, value].into_iter().enumerate() {
        let place = sink.field(at, index, HALVES[index]);
        message
            .read_optional_part(&formats[index], half, sink, place)
            .map_err(|fault| fault.in_field(HALVES[index]))?;
    }
    sink.end_record(at)
}

impl<'a> Parts<'a> {
    /// The bytes of a pair's key and value.
    #[inline]
    pub fn halves(self, encoding: KeyValueEncoding) -> Decoded<Parts<'a>> {
        let mut input = match (encoding, self.value) {
            (KeyValueEncoding::Separated, _) => return Ok(self),
            (KeyValueEncoding::Inline, None) => return Ok(Parts { key: None, value: None }),
            (KeyValueEncoding::Inline, Some(payload)) => Cursor::new(payload),
        };
        let mut half = || match i32::from_be_bytes(input.array()?) {
            -1 => Ok(None),
            length @ 0.. => input.take(length as u64).map(Some),
            length => Err(FaultKind::Malformed.because(format_args!("the length {length} is negative"))),
        };
        let key = half().map_err(|fault| fault.in_field("key"))?;
        let value = half().map_err(|fault| fault.in_field("value"))?;
        match input.rest.len() {
            0 => Ok(Parts { key, value }),
            left => Err(FaultKind::TrailingBytes.because(format_args!("{left} bytes are left after the pair's value"))),
        }
    }
}
