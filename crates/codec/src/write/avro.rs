//! Avro's binary encoding.

use frazil_schema::{TextForm, Type, Value};

use super::Fit;
use crate::connect::{rounded_bytes, scaled_parts};
use crate::fault::{Decoded, FaultKind, deeper};
use crate::leaf::Leaf;
use crate::scalar::{Unscaled, too_many_digits};

/// The commonest types, written without a call.
#[inline(always)]
pub(crate) fn write_avro(fit: &Fit, ty: &Type, value: &Value, out: &mut Vec<u8>, depth: usize) -> Decoded {
    match (ty, value) {
        (Type::String(TextForm::Plain), Value::String(text)) => sized(text.as_bytes(), out),
        (Type::Long, Value::Integer(value)) => zigzag(*value, out),
        _ => return other_value(fit, ty, value, out, depth),
    }
    Ok(())
}

fn other_value(fit: &Fit, ty: &Type, value: &Value, out: &mut Vec<u8>, depth: usize) -> Decoded {
    match ty {
        Type::Union(members) => {
            let (index, value) = fit.choose(ty, members, value, depth)?;
            zigzag(index as i64, out);
            other_value(fit, &members[index], value, out, depth)
        }
        Type::Record(id) => {
            let depth = deeper(depth)?;
            fit.each_field(*id, value, depth, |field, value| write_avro(fit, &field.ty, value, out, depth))
        }
        Type::List(element) => {
            let (items, depth) = (fit.items(ty, value)?, deeper(depth)?);
            block(items.len(), out, |out| {
                items.iter().enumerate().try_for_each(|(index, item)| {
                    write_avro(fit, element, item, out, depth).map_err(|fault| fault.in_item(index))
                })
            })
        }
        Type::Map { key, value: element } => {
            let count = match value {
                Value::Map(entries) => entries.len(),
                Value::Record(record) => record.iter().len(),
                _ => return Err(fit.mismatch(ty, value)),
            };
            block(count, out, |out| {
                fit.each_entry(ty, value, |text, item| {
                    if !matches!(**key, Type::String(_)) {
                        Leaf::parse(key, text)?;
                    }
                    sized(text.as_bytes(), out);
                    write_avro(fit, element, item, out, deeper(depth)?)
                })
            })
        }
        Type::Any | Type::AnyObject => Err(FaultKind::WrongType.because("Avro has no encoding for this type")),
        _ => write_leaf(ty, fit.leaf(ty, value)?, out),
    }
}

fn block(count: usize, out: &mut Vec<u8>, write_items: impl FnOnce(&mut Vec<u8>) -> Decoded) -> Decoded {
    if count > 0 {
        zigzag(count as i64, out);
        write_items(out)?;
    }
    out.push(0);
    Ok(())
}

#[inline]
fn write_leaf(ty: &Type, leaf: Leaf, out: &mut Vec<u8>) -> Decoded {
    match (leaf, ty) {
        (Leaf::Null, _) => {}
        (Leaf::Boolean(value), _) => out.push(value.into()),
        (Leaf::Integer(value), _) => zigzag(value, out),
        (Leaf::Symbol(value, _) | Leaf::Date(value), _) => zigzag(value.into(), out),
        (Leaf::Float(value), _) => out.extend_from_slice(&value.to_le_bytes()),
        (Leaf::Double(value), _) => out.extend_from_slice(&value.to_le_bytes()),
        (Leaf::Bytes(bytes), Type::Fixed { .. }) => out.extend_from_slice(&bytes),
        (Leaf::Bytes(bytes), _) => sized(&bytes, out),
        (Leaf::Uuid(bytes), Type::Uuid { binary: true }) => out.extend_from_slice(&bytes),
        (Leaf::Unsigned(value), _) => Unscaled::Narrow(value.into()).with_bytes(|bytes| sized(bytes, out)),
        (Leaf::Decimal(value, _), Type::Decimal(decimal)) => match decimal.fixed_size {
            None => value.with_bytes(|bytes| sized(bytes, out)),
            Some(size) => value.with_bytes(|bytes| -> Decoded {
                let padding = size.checked_sub(bytes.len()).ok_or_else(|| too_many_digits(decimal))?;
                out.extend(std::iter::repeat_n(if bytes[0] < 0x80 { 0 } else { 0xff }, padding));
                out.extend_from_slice(bytes);
                Ok(())
            })?,
        },
        (Leaf::Time(nanos), Type::Time(unit)) => zigzag(nanos / unit.nanos(), out),
        (Leaf::Timestamp(moment, _), Type::Timestamp { unit, .. }) => zigzag(moment.count(*unit)?, out),
        (Leaf::Text(text), Type::String(TextForm::ScaledDecimal)) => {
            let (scale, unscaled) = scaled_parts(&text)?;
            zigzag(scale, out);
            sized(&unscaled, out);
        }
        (Leaf::Text(text), Type::String(TextForm::Rounded { zeros })) => sized(&rounded_bytes(&text, *zeros)?, out),
        (leaf, _) => sized(leaf.text()?.as_bytes(), out),
    }
    Ok(())
}

#[inline]
pub(super) fn zigzag(value: i64, out: &mut Vec<u8>) {
    let mut rest = ((value << 1) ^ (value >> 63)) as u64;
    while rest >= 0x80 {
        out.push(rest as u8 | 0x80);
        rest >>= 7;
    }
    out.push(rest as u8);
}

#[inline]
pub(super) fn sized(bytes: &[u8], out: &mut Vec<u8>) {
    zigzag(bytes.len() as i64, out);
    out.extend_from_slice(bytes);
}
