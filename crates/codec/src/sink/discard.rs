//! The sink that keeps nothing, for finding out whether a value fits a type.

use super::{ItemCount, Readable, Sink};
use crate::fault::Decoded;
use crate::scalar::{Moment, Text, Unscaled};

#[derive(Default)]
pub(crate) struct Discard {
    items: ItemCount,
}

#[rustfmt::skip]
impl Sink for Discard {
    type Place = ();
    type Items = ();

    fn null(&mut self, (): ()) -> Decoded { Ok(()) }
    fn boolean(&mut self, (): (), _: bool) {}
    fn integer(&mut self, (): (), _: i64) {}
    fn float(&mut self, (): (), _: f32) {}
    fn double(&mut self, (): (), _: f64) {}
    fn text(&mut self, (): (), _: Text) {}
    fn bytes(&mut self, (): (), _: &[u8]) {}
    fn uuid(&mut self, (): (), _: [u8; 16]) {}
    fn decimal(&mut self, (): (), _: Unscaled, _: u32) {}
    fn date(&mut self, (): (), _: i32) -> Decoded { Ok(()) }
    fn time(&mut self, (): (), _: i64) -> Decoded { Ok(()) }
    fn timestamp(&mut self, (): (), _: Moment, _: bool) -> Decoded { Ok(()) }
    fn takes_whole(&self, (): ()) -> bool { false }
    fn whole(&mut self, (): (), value: impl Readable) -> Decoded { value.read_into(self, ()) }
    fn begin_record(&mut self, (): ()) {}
    fn field(&mut self, (): (), _: usize, _: &str) { self.items.count += 1 }
    fn end_record(&mut self, (): ()) -> Decoded { self.items.add(0) }
    fn branch(&mut self, (): (), _: usize) {}
    fn begin_list(&mut self, (): ()) {}
    fn item(&mut self, (): &mut ()) -> Decoded { self.items.add(1) }
    fn end_list(&mut self, (): ()) {}
    fn begin_map(&mut self, (): ()) {}
    fn key(&mut self, (): &mut ()) -> Decoded { Ok(()) }
    fn value(&mut self, (): &()) {}
    fn end_map(&mut self, (): ()) -> Decoded { Ok(()) }
}
