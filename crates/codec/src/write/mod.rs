//! Generic values into messages. Every writer checks a value against its type through [`fit::Fit`].

mod avro;
mod choice;
mod csv;
mod defaults;
mod direct;
mod fit;
mod json;
mod protobuf;
mod xml;

pub(crate) use avro::write_avro;
pub use defaults::default_text;
pub(crate) use defaults::default_value;
pub(crate) use direct::write_directly;
pub(crate) use fit::Fit;
pub use fit::Origin;
use frazil_schema::{JsonDialect, KeyValueEncoding, Type, Value, WindowLayout};
use serde::Serialize;

use self::json::{JsonWriter, Style};
use crate::fault::{Decoded, Fault, FaultKind};
use crate::format::Encoding;
use crate::leaf::Leaf;
use crate::pair::HALVES;
use crate::window::check_bounds;
use crate::{Format, to_value};

/// What a message says of its value outside the payload.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Written {
    pub is_null: bool,
    /// The message's key, if the value decides it. A key that is decided can be null.
    pub key: Option<Option<Vec<u8>>>,
}

impl Written {
    pub const NULL: Self = Self { is_null: true, key: None };

    /// Lays out a pair. `write_half` is called with 0 for the key and with 1 for the value.
    pub fn pair<E>(
        encoding: KeyValueEncoding,
        out: &mut Vec<u8>,
        mut write_half: impl FnMut(usize, &mut Vec<u8>) -> Result<Written, E>,
    ) -> Result<Self, E> {
        if encoding == KeyValueEncoding::Separated {
            let mut key = Vec::new();
            let key = (!write_half(0, &mut key)?.is_null).then_some(key);
            return Ok(Self { is_null: write_half(1, out)?.is_null, key: Some(key) });
        }
        for half in 0..2 {
            let start = out.len();
            out.extend_from_slice(&(-1_i32).to_be_bytes());
            if !write_half(half, out)?.is_null {
                let length = (out.len() - start - 4) as u32;
                out[start..start + 4].copy_from_slice(&length.to_be_bytes());
            }
        }
        Ok(Self::default())
    }
}

impl Format {
    /// Appends the payload to `out`, which holds a part of it after a fault. Null is a message without a value.
    pub fn write(&self, value: &Value, origin: Origin, out: &mut Vec<u8>) -> Result<Written, Fault> {
        if value.is_null() {
            return Ok(Written::NULL);
        }
        let (root, mut fit) = (&self.schema().root, Fit::new(self.schema(), origin));
        match self.encoding() {
            Encoding::Avro => write_avro(&fit, root, value, out, 0)?,
            Encoding::Plain(plain) => {
                let (ty, value) = fit.member(root, value, 0)?;
                plain.write(ty, fit.leaf(ty, value)?, out)?;
            }
            Encoding::Json(json, validator) => {
                fit.takes_enum_numbers = json.dialect == JsonDialect::Pulsar;
                fit.keeps_every_digit = json.dialect != JsonDialect::Connect;
                let start = out.len();
                let style = match (json.dialect, validator) {
                    (JsonDialect::Connect, _) => Style::ConnectMessage,
                    (_, Some(_)) => Style::MessageWithoutNulls,
                    (_, None) => Style::Message,
                };
                JsonWriter { fit: &fit, style, out }.value(root, value, 0)?;
                validator.as_ref().map_or(Ok(()), |validator| validator.check(&out[start..]))?;
            }
            Encoding::Protobuf(schema) => {
                fit.takes_enum_numbers = true;
                protobuf::write(&fit, schema, value, out)?;
            }
            Encoding::Csv => csv::write(&fit, value, out)?,
            Encoding::Delimited(_) => return Err(FaultKind::WrongType.because("this format is only read")),
            Encoding::Xml { root } => xml::write(&fit, root, value, out)?,
            Encoding::Framed(frame, data) => {
                out.extend(frame.bytes.iter().filter(|_| frame.is_in_payload));
                return data.write(value, origin, out);
            }
            Encoding::Optional(inner) => return inner.write(value, origin, out),
            Encoding::Pair(formats, encoding) => {
                let halves: [_; 2] = named_parts(&fit, value)?;
                return Written::pair(*encoding, out, |index, out| {
                    let half = halves[index].unwrap_or(&Value::Null);
                    formats[index].write(half, origin, out).map_err(|fault| fault.in_field(HALVES[index]))
                });
            }
            Encoding::Window(key, layout) => write_window(&fit, key, *layout, value, out)?,
        }
        Ok(Written::default())
    }

    /// The same for a value of a Rust type.
    #[inline]
    pub fn write_serde(&self, value: &(impl Serialize + ?Sized), out: &mut Vec<u8>) -> Result<Written, Fault> {
        let start = out.len();
        if matches!((self.encoding(), &self.schema().root), (Encoding::Avro, Type::Record(_)))
            && write_directly(&Fit::new(self.schema(), Origin::Program), value, out).is_ok()
        {
            return Ok(Written::default());
        }
        out.truncate(start);
        self.write(&to_value(value)?, Origin::Program, out)
    }

    /// Appends a value that this format has read, as JSON from which [`Origin::Text`] writes the same message.
    pub fn write_json(&self, value: &Value, out: &mut Vec<u8>) -> Result<(), Fault> {
        let mut fit = Fit::new(self.schema(), Origin::Program);
        (fit.takes_enum_numbers, fit.keeps_every_digit) = (true, true);
        let root = if value.is_null() { &Type::Null } else { &self.schema().root };
        JsonWriter { fit: &fit, style: Style::Line, out }.value(root, value, 0)
    }
}

/// What is given for each field of the record at the root.
fn named_parts<'v, const N: usize>(fit: &Fit, value: &'v Value) -> Decoded<[Option<&'v Value>; N]> {
    let mut parts = [None; N];
    if let Type::Record(id) = fit.schema.root {
        fit.each_given(id, value, |index, _, given| {
            parts[index] = given;
            Ok(())
        })?;
    }
    Ok(parts)
}

/// The two times as text are not written, so they may be left out.
fn write_window(fit: &Fit, format: &Format, layout: WindowLayout, value: &Value, out: &mut Vec<u8>) -> Decoded {
    let [start, end, _, _, key] = named_parts(fit, value)?;
    let missing = || FaultKind::MissingField.because("the field is missing");
    let millis = |name, given: Option<&Value>| match given.map(|value| fit.leaf(&Type::Long, value)) {
        Some(Ok(Leaf::Integer(millis))) => Ok(millis),
        other => Err(other.and_then(Result::err).unwrap_or_else(missing).in_field(name)),
    };
    let (start, end) = (millis("start", start)?, millis("end", end)?);
    check_bounds(start, end)?;
    let key = key.filter(|key| !key.is_null()).ok_or_else(missing);
    key.and_then(|key| format.write(key, fit.origin, out)).map_err(|fault| fault.in_field("key"))?;
    match layout {
        WindowLayout::Session => out.extend([end, start].map(i64::to_be_bytes).as_flattened()),
        WindowLayout::Time { size_millis, .. } if end - start != size_millis => {
            let reason = format_args!("the window lasts {} ms, and its type says {size_millis}", end - start);
            return Err(FaultKind::InvalidValue.because(reason).in_field("end"));
        }
        WindowLayout::Time { has_sequence, .. } => {
            out.extend(start.to_be_bytes());
            out.extend(has_sequence.then_some([0; 4]).into_iter().flatten());
        }
    }
    Ok(())
}
