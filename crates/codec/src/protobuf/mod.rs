//! Protobuf's wire format: one bare message.
//!
//! The reader takes each field once, and the items of a repeated field together, as encoders write them. Anything
//! else is a [`FaultKind::Duplicate`], and [`merge_repeats`] then rewrites the message by Protobuf's rules.

pub(crate) mod fields;
mod free_form;
mod lockstep;
mod merge;

use frazil_schema::RecordId;
use frazil_schema::protobuf::{Encoding, FieldWire, MessageWire, Presence, ProtobufSchema};
pub(crate) use lockstep::Steps;
pub(crate) use merge::merge_repeats;

use self::fields::{DELIMITED, FIXED_32, FIXED_64, Tag, VARINT, delimited, locate_fields, wire_type};
use self::free_form::FreeFormValue;
use crate::cursor::Cursor;
use crate::fault::{Decoded, Fault, FaultKind, deeper};
use crate::scalar::{Moment, NANOS_PER_SECOND, Unscaled, narrow};
use crate::scratch::{Scratch, Seen};
use crate::sink::{Readable, Sink};

/// Read as any type, these bytes give its zero value.
const ZEROS: &[u8] = &[0; 8];

pub(crate) struct ProtobufMessage<'a> {
    pub schema: &'a ProtobufSchema,
    pub bytes: &'a [u8],
    pub scratch: &'a mut Scratch,
}

impl Readable for ProtobufMessage<'_> {
    #[inline]
    fn read_into<S: Sink>(self, sink: &mut S, at: S::Place) -> Decoded {
        Reader { schema: self.schema, scratch: self.scratch }.contents(&self.schema.root, self.bytes, sink, at, 0)
    }
}

struct Reader<'a> {
    schema: &'a ProtobufSchema,
    scratch: &'a mut Scratch,
}

struct NestedMessage<'r, 'a>(&'r mut Reader<'a>, RecordId, &'r [u8], usize);

impl Readable for NestedMessage<'_, '_> {
    fn read_into<S: Sink>(self, sink: &mut S, at: S::Place) -> Decoded {
        self.0.message(self.1, self.2, sink, at, self.3)
    }
}

#[cold]
fn comes_again() -> Fault {
    FaultKind::Duplicate.because("the field is given more than once")
}

#[inline]
fn skip_items(first: Tag, input: &mut Cursor, depth: usize) -> Decoded {
    let mut next = Some(first);
    while let Some(tag) = next {
        tag.skip(input, depth)?;
        next = tag.again(input);
    }
    Ok(())
}

impl Reader<'_> {
    #[inline(never)]
    fn message<S: Sink>(&mut self, id: RecordId, bytes: &[u8], sink: &mut S, at: S::Place, depth: usize) -> Decoded {
        let depth = deeper(depth)?;
        let (wire, fields) = (self.schema.message(id), &self.schema.schema.record(id).fields);
        let seen = self.scratch.open_record(fields.len());
        let mut missing = fields.len();
        let mut input = Cursor::new(bytes);
        sink.begin_record(at);
        while !input.is_empty() {
            let tag = Tag::read(&mut input)?;
            let Some(index) = wire.index_of(tag.number) else {
                tag.skip(&mut input, depth)?;
                self.scratch.unknown_fields += 1;
                continue;
            };
            let field = &wire.fields[index];
            if field.oneof.is_some_and(|oneof| self.has_oneof(wire, oneof, seen)) || !self.scratch.mark(seen, index) {
                return Err(comes_again());
            }
            missing -= 1;
            let name = &fields[index].name;
            let place = sink.field(at, index, name);
            let read = if sink.skips(place) {
                skip_items(tag, &mut input, depth)
            } else {
                self.field(field, tag, &mut input, sink, place, depth)
            };
            read.map_err(|fault| fault.in_field(name))?;
        }
        for (index, field) in wire.fields.iter().enumerate() {
            if missing == 0 {
                break;
            }
            if !self.scratch.has(seen, index) {
                missing -= 1;
                let name = &fields[index].name;
                let place = sink.field(at, index, name);
                self.absent(field, sink, place, depth).map_err(|fault| fault.in_field(name))?;
            }
        }
        self.scratch.close_record(seen);
        sink.end_record(at)
    }

    fn has_oneof(&self, wire: &MessageWire, oneof: i32, seen: Seen) -> bool {
        wire.members_of(oneof).any(|index| self.scratch.has(seen, index))
    }

    #[inline(always)]
    fn field<S: Sink>(
        &mut self,
        field: &FieldWire,
        tag: Tag,
        input: &mut Cursor,
        sink: &mut S,
        at: S::Place,
        depth: usize,
    ) -> Decoded {
        match &field.presence {
            Presence::Repeated => self.list(&field.encoding, tag, input, sink, at, deeper(depth)?),
            Presence::Map { key } => self.map([key, &field.encoding], tag, input, sink, at, deeper(depth)?),
            _ => self.value(&field.encoding, tag, input, sink, at, depth),
        }
    }

    fn absent<S: Sink>(&mut self, field: &FieldWire, sink: &mut S, at: S::Place, depth: usize) -> Decoded {
        match field.presence {
            _ if sink.skips(at) => Ok(()),
            Presence::Implicit => self.zero(&field.encoding, sink, at, depth),
            Presence::Explicit => sink.null(at),
            Presence::Required => Err(FaultKind::MissingField.because("the field is required")),
            Presence::Repeated => {
                let list = sink.begin_list(at);
                sink.end_list(list);
                Ok(())
            }
            Presence::Map { .. } => {
                let map = sink.begin_map(at);
                sink.end_map(map)
            }
        }
    }

    fn zero<S: Sink>(&mut self, encoding: &Encoding, sink: &mut S, at: S::Place, depth: usize) -> Decoded {
        let tag = Tag { number: 1, wire_type: wire_type(encoding) };
        self.other_value(encoding, tag, &mut Cursor::new(ZEROS), sink, at, depth)
    }

    #[inline(never)]
    fn list<S: Sink>(
        &mut self,
        encoding: &Encoding,
        first: Tag,
        input: &mut Cursor,
        sink: &mut S,
        at: S::Place,
        depth: usize,
    ) -> Decoded {
        let item_tag = Tag { wire_type: wire_type(encoding), ..first };
        let mut list = sink.begin_list(at);
        let mut index = 0;
        let mut item = |tag, input: &mut Cursor| {
            let place = sink.item(&mut list)?;
            self.other_value(encoding, tag, input, sink, place, depth).map_err(|fault| fault.in_item(index))?;
            index += 1;
            Ok(())
        };
        let mut next = Some(first);
        while let Some(tag) = next {
            if tag.wire_type == DELIMITED && matches!(item_tag.wire_type, VARINT | FIXED_32 | FIXED_64) {
                let mut packed = Cursor::new(delimited(input)?);
                while !packed.is_empty() {
                    item(item_tag, &mut packed)?;
                }
            } else {
                item(tag, input)?;
            }
            next = tag.again(input);
        }
        sink.end_list(list);
        Ok(())
    }

    #[inline(never)]
    fn map<S: Sink>(
        &mut self,
        [key, value]: [&Encoding; 2],
        first: Tag,
        input: &mut Cursor,
        sink: &mut S,
        at: S::Place,
        depth: usize,
    ) -> Decoded {
        let mut map = sink.begin_map(at);
        let (mut index, mut next) = (0, Some(first));
        while let Some(tag) = next {
            let mut entry = || {
                tag.expect(DELIMITED)?;
                let [found_key, found_value] = self.numbered(delimited(input)?, depth)?;
                let place = sink.key(&mut map)?;
                self.value_or_zero(key, found_key, sink, place, depth)?;
                let place = sink.value(&map);
                self.value_or_zero(value, found_value, sink, place, depth)
            };
            entry().map_err(|fault| fault.in_item(index))?;
            (index, next) = (index + 1, tag.again(input));
        }
        sink.end_map(map)
    }

    /// Finds fields 1 to N of a map entry or a well-known type.
    #[inline]
    fn numbered<'b, const N: usize>(
        &mut self,
        bytes: &'b [u8],
        depth: usize,
    ) -> Decoded<[Option<(Tag, Cursor<'b>)>; N]> {
        let mut found = [None; N];
        for field in locate_fields(bytes, depth) {
            let field = field?;
            match found.get_mut(field.tag.number as usize - 1) {
                Some(slot) => *slot = Some((field.tag, field.value)),
                None => self.scratch.unknown_fields += 1,
            }
        }
        Ok(found)
    }

    #[inline(always)]
    fn value_or_zero<S: Sink>(
        &mut self,
        encoding: &Encoding,
        found: Option<(Tag, Cursor)>,
        sink: &mut S,
        at: S::Place,
        depth: usize,
    ) -> Decoded {
        match found {
            Some((tag, mut input)) => self.value(encoding, tag, &mut input, sink, at, depth),
            None => self.zero(encoding, sink, at, depth),
        }
    }

    /// The commonest types, read without a call.
    #[inline(always)]
    fn value<S: Sink>(
        &mut self,
        encoding: &Encoding,
        tag: Tag,
        input: &mut Cursor,
        sink: &mut S,
        at: S::Place,
        depth: usize,
    ) -> Decoded {
        match (encoding, tag.wire_type) {
            (Encoding::String, DELIMITED) => sink.utf8(at, delimited(input)?)?,
            (Encoding::Int64, VARINT) => sink.integer(at, input.varint()? as i64),
            (Encoding::Int32, VARINT) => sink.integer(at, narrow::<i32>(input.varint()? as i64)?.into()),
            (Encoding::Double, FIXED_64) => sink.double(at, f64::from_le_bytes(input.array()?)),
            _ => return self.other_value(encoding, tag, input, sink, at, depth),
        }
        Ok(())
    }

    fn other_value<S: Sink>(
        &mut self,
        encoding: &Encoding,
        tag: Tag,
        input: &mut Cursor,
        sink: &mut S,
        at: S::Place,
        depth: usize,
    ) -> Decoded {
        tag.expect(wire_type(encoding))?;
        match encoding {
            Encoding::Double => sink.double(at, f64::from_le_bytes(input.array()?)),
            Encoding::Float => sink.float(at, f32::from_le_bytes(input.array()?)),
            // Protobuf's own libraries cut a wider number down to 32 bits, which would change it silently.
            Encoding::Int32 => sink.integer(at, narrow::<i32>(input.varint()? as i64)?.into()),
            Encoding::Uint32 => sink.integer(at, narrow::<u32>(input.varint()? as i64)?.into()),
            Encoding::Sint32 => sink.integer(at, narrow::<i32>(input.zigzag()?)?.into()),
            Encoding::Int64 => sink.integer(at, input.varint()? as i64),
            Encoding::Sint64 => sink.integer(at, input.zigzag()?),
            Encoding::Fixed32 => sink.integer(at, u32::from_le_bytes(input.array()?).into()),
            Encoding::Sfixed32 => sink.integer(at, i32::from_le_bytes(input.array()?).into()),
            Encoding::Sfixed64 => sink.integer(at, i64::from_le_bytes(input.array()?)),
            Encoding::Uint64 => sink.decimal(at, Unscaled::Narrow(input.varint()?.into()), 0),
            Encoding::Fixed64 => sink.decimal(at, Unscaled::Narrow(u64::from_le_bytes(input.array()?).into()), 0),
            Encoding::Bool => sink.boolean(at, input.varint()? != 0),
            Encoding::String => sink.utf8(at, delimited(input)?)?,
            Encoding::Bytes => sink.bytes(at, delimited(input)?),
            Encoding::Enum(declared) => {
                let number = narrow(input.varint()? as i64)?;
                match declared.symbol(number) {
                    Some(symbol) => sink.text(at, symbol.into()),
                    None => sink.text(at, number.to_string().as_str().into()),
                }
            }
            Encoding::Group(_) => return self.contents(encoding, tag.skip(input, depth)?, sink, at, depth),
            Encoding::Message(_) | Encoding::Timestamp | Encoding::Wrapper(_) | Encoding::FreeForm(_) => {
                return self.contents(encoding, delimited(input)?, sink, at, depth);
            }
        }
        Ok(())
    }

    /// Reads what is inside a message of any kind.
    #[inline]
    fn contents<S: Sink>(
        &mut self,
        encoding: &Encoding,
        bytes: &[u8],
        sink: &mut S,
        at: S::Place,
        depth: usize,
    ) -> Decoded {
        match encoding {
            Encoding::Message(id) | Encoding::Group(id) if sink.takes_whole(at) => {
                sink.whole(at, NestedMessage(self, *id, bytes, depth))
            }
            Encoding::Message(id) | Encoding::Group(id) => self.message(*id, bytes, sink, at, depth),
            Encoding::Timestamp => sink.timestamp(at, self.timestamp(bytes, depth)?, true),
            Encoding::Wrapper(inner) => {
                let [found] = self.numbered(bytes, depth)?;
                self.value_or_zero(inner, found, sink, at, depth)
            }
            Encoding::FreeForm(form) => sink.whole(at, FreeFormValue { form: *form, bytes, depth }),
            _ => Err(FaultKind::WrongType.because("the type is not a message")),
        }
    }

    #[inline]
    fn timestamp(&mut self, bytes: &[u8], depth: usize) -> Decoded<Moment> {
        let (mut input, mut parts) = (Cursor::new(bytes), [0; 2]);
        while !input.is_empty() {
            let tag = Tag::read(&mut input)?;
            match parts.get_mut(tag.number as usize - 1) {
                Some(part) => *part = tag.expect(VARINT).and_then(|()| input.varint())? as i64,
                None => self.scratch.unknown_fields += tag.skip(&mut input, depth).map(|_| 1)?,
            }
        }
        match parts {
            [seconds, nanos @ 0..NANOS_PER_SECOND] => Ok(Moment { seconds, nanos: nanos as u32 }),
            [_, nanos] => {
                Err(FaultKind::InvalidValue.because(format_args!("a Timestamp cannot have {nanos} nanoseconds")))
            }
        }
    }
}
