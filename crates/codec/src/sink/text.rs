//! The sink that writes JSON text, for values that have no columns of their own.

use std::fmt::Display;
use std::io::Write;

use base64::Engine;

use super::{Readable, Sink, row_too_large};
use crate::fault::Decoded;
use crate::leaf::{beyond_the_calendar, not_finite_word};
use crate::scalar::{Moment, Text, Unscaled, iso_date, iso_time, iso_timestamp};

pub(crate) struct TextSink<'a> {
    out: &'a mut Vec<u8>,
    stop_at: usize,
    max_row_bytes: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Place {
    Value,
    /// JSON's keys are strings, so numbers and booleans are quoted here.
    Key,
}

impl<'a> TextSink<'a> {
    pub fn write(out: &'a mut Vec<u8>, room: usize, max_row_bytes: usize, value: impl Readable) -> Decoded {
        let stop_at = out.len().saturating_add(room);
        value.read_into(&mut Self { out, stop_at, max_row_bytes }, Place::Value)
    }

    fn bare(&mut self, at: Place, value: impl Display) {
        let quote = if at == Place::Key { "\"" } else { "" };
        let _ = write!(self.out, "{quote}{value}{quote}");
    }

    fn quoted(&mut self, text: &str) {
        let _ = serde_json::to_writer(&mut *self.out, text);
    }

    fn calendar(&mut self, text: Option<String>) -> Decoded {
        self.quoted(&text.ok_or_else(beyond_the_calendar)?);
        Ok(())
    }

    fn separate(&mut self) {
        if !matches!(self.out.last(), Some(b'{' | b'[')) {
            self.out.push(b',');
        }
    }

    fn check_room(&self) -> Decoded {
        if self.out.len() > self.stop_at { Err(row_too_large(self.max_row_bytes)) } else { Ok(()) }
    }
}

impl Sink for TextSink<'_> {
    type Place = Place;
    type Items = ();

    fn null(&mut self, at: Place) -> Decoded {
        self.bare(at, "null");
        Ok(())
    }

    fn boolean(&mut self, at: Place, value: bool) {
        self.bare(at, value);
    }

    fn integer(&mut self, at: Place, value: i64) {
        self.bare(at, value);
    }

    fn float(&mut self, at: Place, value: f32) {
        if value.is_finite() {
            self.bare(at, format_args!("{value:?}"))
        } else {
            self.quoted(not_finite_word(value.into()))
        }
    }

    fn double(&mut self, at: Place, value: f64) {
        if value.is_finite() { self.bare(at, format_args!("{value:?}")) } else { self.quoted(not_finite_word(value)) }
    }

    fn text(&mut self, _at: Place, value: Text) {
        self.quoted(value.as_str());
    }

    fn bytes(&mut self, _at: Place, value: &[u8]) {
        self.quoted(&base64::engine::general_purpose::STANDARD.encode(value));
    }

    fn uuid(&mut self, _at: Place, value: [u8; 16]) {
        self.bare(Place::Key, uuid::Uuid::from_bytes(value));
    }

    fn decimal(&mut self, at: Place, value: Unscaled, scale: u32) {
        self.bare(at, value.text(scale));
    }

    fn number(&mut self, at: Place, value: Text) {
        self.bare(at, value.as_str());
    }

    fn date(&mut self, _at: Place, days: i32) -> Decoded {
        self.calendar(iso_date(days))
    }

    fn time(&mut self, _at: Place, nanos: i64) -> Decoded {
        self.calendar(iso_time(nanos))
    }

    fn timestamp(&mut self, _at: Place, value: Moment, zoned: bool) -> Decoded {
        self.calendar(iso_timestamp(value.seconds, value.nanos, zoned))
    }

    fn takes_whole(&self, _at: Place) -> bool {
        false
    }

    fn whole(&mut self, at: Place, value: impl Readable) -> Decoded {
        value.read_into(self, at)
    }

    fn begin_record(&mut self, _at: Place) {
        self.out.push(b'{');
    }

    fn field(&mut self, _record: Place, _index: usize, name: &str) -> Place {
        self.separate();
        self.quoted(name);
        self.value(&())
    }

    fn end_record(&mut self, _at: Place) -> Decoded {
        self.end_map(())
    }

    fn branch(&mut self, at: Place, _index: usize) -> Place {
        at
    }

    fn begin_list(&mut self, _at: Place) {
        self.out.push(b'[');
    }

    fn item(&mut self, _list: &mut ()) -> Decoded<Place> {
        self.separate();
        self.check_room().map(|()| Place::Value)
    }

    fn end_list(&mut self, _list: ()) {
        self.out.push(b']');
    }

    fn begin_map(&mut self, at: Place) {
        self.begin_record(at);
    }

    fn key(&mut self, map: &mut ()) -> Decoded<Place> {
        self.item(map).map(|_| Place::Key)
    }

    fn value(&mut self, _map: &()) -> Place {
        self.out.push(b':');
        Place::Value
    }

    fn end_map(&mut self, _map: ()) -> Decoded {
        self.out.push(b'}');
        self.check_room()
    }
}
