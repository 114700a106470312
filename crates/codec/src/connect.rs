//! Kafka Connect's and Debezium's own forms of values.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use frazil_schema::{Decimal, TextForm, Type};

use crate::fault::{Decoded, FaultKind, is_not};
use crate::json::Number;
use crate::leaf::Leaf;
use crate::scalar::Unscaled;

const MAX_DIGITS: u32 = 10_000;

/// `unscaled` is in big-endian two's complement.
pub(crate) fn scaled_text(scale: i64, unscaled: &[u8]) -> Decoded<String> {
    let value = Unscaled::from_bytes(unscaled, &Decimal { precision: MAX_DIGITS, scale: 0, fixed_size: None })?;
    match u32::try_from(scale.unsigned_abs()) {
        Ok(digits @ ..=MAX_DIGITS) if scale >= 0 => Ok(value.text(digits)),
        Ok(..=MAX_DIGITS) if matches!(value, Unscaled::Narrow(0)) => Ok(value.text(0)),
        Ok(zeros @ ..=MAX_DIGITS) => Ok(value.text(0) + &"0".repeat(zeros as usize)),
        _ => Err(FaultKind::Limit.because(format_args!("the scale {scale} is beyond the limit of {MAX_DIGITS}"))),
    }
}

/// What [`scaled_text`] takes.
pub(crate) fn scaled_parts(text: &str) -> Decoded<(i64, Vec<u8>)> {
    let invalid = || is_not(text, "a number");
    let number = Number::whole(text.as_bytes()).ok_or_else(invalid)?;
    let (digits, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let fraction = digits.split_once('.').map_or(0, |(_, fraction)| fraction.len() as i64);
    let scale = fraction.saturating_sub(exponent.parse().map_err(|_| invalid())?).clamp(0, MAX_DIGITS.into());
    let value = number.to_decimal(&Decimal { precision: MAX_DIGITS, scale: scale as u32, fixed_size: None })?;
    Ok((scale, value.with_bytes(<[u8]>::to_vec)))
}

pub(crate) fn whole_text(number: Number) -> Decoded<String> {
    Ok(number.to_decimal(&Decimal { precision: MAX_DIGITS, scale: 0, fixed_size: None })?.text(0))
}

/// What [`scaled_text`] takes with a scale of minus `zeros`.
pub(crate) fn rounded_bytes(text: &str, zeros: u16) -> Decoded<Vec<u8>> {
    let whole = whole_text(Number::whole(text.as_bytes()).ok_or_else(|| is_not(text, "a number"))?)?;
    let digits = if whole == "0" { Some("0") } else { whole.strip_suffix(&"0".repeat(zeros.into())) };
    Ok(scaled_parts(digits.ok_or_else(|| is_not(text, &format!("a multiple of 1e{zeros}")))?)?.1)
}

/// JSON text, for a value that others write otherwise.
pub(crate) fn as_connect_writes(ty: &Type, leaf: &Leaf) -> Option<Decoded<String>> {
    Some(match (leaf, ty) {
        (Leaf::Date(days), _) => Ok(days.to_string()),
        (Leaf::Time(nanos), Type::Time(unit)) => Ok((nanos / unit.nanos()).to_string()),
        (Leaf::Timestamp(moment, _), Type::Timestamp { unit, .. }) => {
            moment.count(*unit).map(|count| count.to_string())
        }
        (Leaf::Text(text), Type::String(TextForm::ScaledDecimal)) => scaled_parts(text)
            .map(|(scale, unscaled)| format!(r#"{{"scale":{scale},"value":"{}"}}"#, BASE64.encode(unscaled))),
        (Leaf::Text(text), Type::String(TextForm::Rounded { zeros })) => {
            rounded_bytes(text, *zeros).map(|unscaled| format!(r#""{}""#, BASE64.encode(unscaled)))
        }
        _ => return None,
    })
}
