//! `google.protobuf.Struct`, `ListValue` and `Value`, read as the JSON that they stand for.

use frazil_schema::protobuf::FreeForm;

use super::fields::{DELIMITED, FIXED_64, Located, VARINT, locate_fields};
use crate::fault::{Decoded, FaultKind, deeper};
use crate::scalar::Text;
use crate::sink::{Readable, Sink};

pub(super) struct FreeFormValue<'a> {
    pub form: FreeForm,
    pub bytes: &'a [u8],
    pub depth: usize,
}

impl Readable for FreeFormValue<'_> {
    fn read_into<S: Sink>(self, sink: &mut S, at: S::Place) -> Decoded {
        match self.form {
            FreeForm::Struct => object(self.bytes, sink, at, self.depth),
            FreeForm::List => list(self.bytes, sink, at, self.depth),
            FreeForm::Value => value(self.bytes, sink, at, self.depth),
        }
    }
}

fn object<S: Sink>(bytes: &[u8], sink: &mut S, at: S::Place, depth: usize) -> Decoded {
    let depth = deeper(depth)?;
    let mut map = sink.begin_map(at);
    for entry in locate_fields(bytes, depth) {
        let mut parts: [&[u8]; 2] = [&[], &[]];
        for part in locate_fields(contents(&entry?, 1)?, depth) {
            let part = part?;
            parts[usize::from(part.tag.number == 2)] = contents(&part, 2)?;
        }
        let key = Text::checked(parts[0])?;
        let place = sink.key(&mut map)?;
        sink.text(place, key);
        let place = sink.value(&map);
        value(parts[1], sink, place, depth).map_err(|fault| fault.in_field(key.as_str()))?;
    }
    sink.end_map(map)
}

fn list<S: Sink>(bytes: &[u8], sink: &mut S, at: S::Place, depth: usize) -> Decoded {
    let depth = deeper(depth)?;
    let mut list = sink.begin_list(at);
    for (index, item) in locate_fields(bytes, depth).enumerate() {
        let place = sink.item(&mut list)?;
        value(contents(&item?, 1)?, sink, place, depth).map_err(|fault| fault.in_item(index))?;
    }
    sink.end_list(list);
    Ok(())
}

fn value<S: Sink>(bytes: &[u8], sink: &mut S, at: S::Place, depth: usize) -> Decoded {
    let last = locate_fields(bytes, depth).try_fold(None, |_, field| field.map(Some))?;
    let Some(mut field) = last else { return sink.null(at) };
    match (field.tag.number, field.tag.wire_type) {
        (1, VARINT) => sink.null(at)?,
        (2, FIXED_64) => sink.double(at, f64::from_le_bytes(field.value.array()?)),
        (3, DELIMITED) => sink.text(at, Text::checked(field.contents)?),
        (4, VARINT) => sink.boolean(at, field.value.varint()? != 0),
        (5, DELIMITED) => object(field.contents, sink, at, depth)?,
        (6, DELIMITED) => list(field.contents, sink, at, depth)?,
        (number, _) => return Err(stray(number)),
    }
    Ok(())
}

fn contents<'a>(field: &Located<'a>, highest_number: u32) -> Decoded<&'a [u8]> {
    if field.tag.number > highest_number {
        return Err(stray(field.tag.number));
    }
    field.tag.expect(DELIMITED).map(|()| field.contents)
}

fn stray(number: u32) -> crate::Fault {
    FaultKind::WrongType.because(format_args!("field {number} does not belong in a Struct, ListValue or Value"))
}
