//! Rewrites a message in which fields come again, so that each comes once.
//!
//! The last value of a scalar, of a oneof or of a map's key wins; the parts of a message are merged; and the items of
//! a repeated field are brought together.

use std::collections::HashMap;

use frazil_schema::RecordId;
use frazil_schema::protobuf::{Encoding, FieldWire, Presence, ProtobufSchema};

use super::fields::{DELIMITED, END_GROUP, Located, START_GROUP, Tag, VARINT, locate_fields, wire_type};
use crate::fault::{Decoded, deeper};

pub(crate) fn merge_repeats(schema: &ProtobufSchema, bytes: &[u8]) -> Decoded<Vec<u8>> {
    merge_parts(schema, &schema.root, &[bytes], 0)
}

/// Well-known types need no more than joining: their readers take the last of each field.
fn merge_parts(schema: &ProtobufSchema, encoding: &Encoding, parts: &[&[u8]], depth: usize) -> Decoded<Vec<u8>> {
    match encoding {
        Encoding::Message(id) | Encoding::Group(id) => merge_message(schema, *id, parts, deeper(depth)?),
        _ => Ok(parts.concat()),
    }
}

fn merge_message(schema: &ProtobufSchema, id: RecordId, parts: &[&[u8]], depth: usize) -> Decoded<Vec<u8>> {
    let wire = schema.message(id);
    let mut out = Vec::new();
    let mut occurrences: Vec<Vec<Located>> = vec![Vec::new(); wire.fields.len()];
    let mut oneof_members = HashMap::new();
    for found in parts.iter().flat_map(|part| locate_fields(part, depth)) {
        let found = found?;
        let Some(index) = wire.index_of(found.tag.number) else {
            write_field(&mut out, found.tag, found.contents);
            continue;
        };
        let displaced = wire.fields[index].oneof.and_then(|oneof| oneof_members.insert(oneof, index));
        if let Some(displaced) = displaced.filter(|displaced| *displaced != index) {
            occurrences[displaced].clear();
        }
        occurrences[index].push(found);
    }
    for ((field, found), named) in wire.fields.iter().zip(&occurrences).zip(&schema.schema.record(id).fields) {
        merge_field(schema, field, found, &mut out, depth).map_err(|fault| fault.in_field(&named.name))?;
    }
    Ok(out)
}

fn merge_field(
    schema: &ProtobufSchema,
    field: &FieldWire,
    found: &[Located],
    out: &mut Vec<u8>,
    depth: usize,
) -> Decoded {
    match &field.presence {
        Presence::Repeated if is_message(&field.encoding) => {
            found.chunks(1).try_for_each(|item| merge_value(schema, &field.encoding, item, out, depth))
        }
        Presence::Repeated => {
            found.iter().for_each(|items| write_field(out, items.tag, items.contents));
            Ok(())
        }
        Presence::Map { key } => merge_map(schema, [key, &field.encoding], found, out, depth),
        _ => merge_value(schema, &field.encoding, found, out, depth),
    }
}

fn merge_value(
    schema: &ProtobufSchema,
    encoding: &Encoding,
    found: &[Located],
    out: &mut Vec<u8>,
    depth: usize,
) -> Decoded {
    found.iter().try_for_each(|field| field.tag.expect(wire_type(encoding)))?;
    let Some(last) = found.last() else { return Ok(()) };
    if is_message(encoding) {
        let parts: Vec<_> = found.iter().map(|field| field.contents).collect();
        write_field(out, last.tag, &merge_parts(schema, encoding, &parts, depth)?);
    } else {
        write_field(out, last.tag, last.contents);
    }
    Ok(())
}

fn merge_map(
    schema: &ProtobufSchema,
    encodings: [&Encoding; 2],
    entries: &[Located],
    out: &mut Vec<u8>,
    depth: usize,
) -> Decoded {
    let mut merged: Vec<Vec<u8>> = Vec::new();
    let mut places = HashMap::new();
    for entry in entries {
        entry.tag.expect(DELIMITED)?;
        let mut parts = [Vec::new(), Vec::new()];
        for part in locate_fields(entry.contents, depth) {
            let part = part?;
            if let Some(found) = parts.get_mut(part.tag.number as usize - 1) {
                found.push(part);
            }
        }
        let mut bytes = Vec::new();
        for (encoding, found) in encodings.into_iter().zip(&parts) {
            merge_value(schema, encoding, found, &mut bytes, depth)?;
        }
        let place = *places.entry(key_identity(parts[0].last())?).or_insert(merged.len());
        merged.resize(merged.len().max(place + 1), Vec::new());
        merged[place] = bytes;
    }
    for (entry, bytes) in entries.iter().zip(&merged) {
        write_field(out, entry.tag, bytes);
    }
    Ok(())
}

/// Equal for equal keys, however they were written. A key that is left out equals zero.
fn key_identity(key: Option<&Located>) -> Decoded<Vec<u8>> {
    let Some(mut key) = key.copied() else { return Ok(Vec::new()) };
    let mut number = match key.tag.wire_type {
        DELIMITED => return Ok(key.contents.to_vec()),
        VARINT => key.value.varint()?.to_le_bytes().to_vec(),
        _ => key.contents.to_vec(),
    };
    while number.pop_if(|byte| *byte == 0).is_some() {}
    Ok(number)
}

fn is_message(encoding: &Encoding) -> bool {
    matches!(wire_type(encoding), DELIMITED | START_GROUP) && !matches!(encoding, Encoding::String | Encoding::Bytes)
}

fn write_field(out: &mut Vec<u8>, tag: Tag, contents: &[u8]) {
    let tag_of = |wire_type| u64::from(tag.number) << 3 | u64::from(wire_type);
    prost::encoding::encode_varint(tag_of(tag.wire_type), out);
    if tag.wire_type == DELIMITED {
        prost::encoding::encode_varint(contents.len() as u64, out);
    }
    out.extend_from_slice(contents);
    if tag.wire_type == START_GROUP {
        prost::encoding::encode_varint(tag_of(END_GROUP), out);
    }
}
