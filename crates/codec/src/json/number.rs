//! A JSON number, converted only where that keeps its value.

use std::fmt::Display;
use std::str::FromStr;

use frazil_schema::Decimal;

use crate::block::Block;
use crate::fault::{Decoded, Fault, FaultKind};
use crate::scalar::{POWERS_OF_TEN, Unscaled, too_many_digits};

/// So many digits always fit a `u64`.
const QUICK_DIGITS: usize = 19;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Number<'a> {
    pub text: &'a [u8],
    pub negative: bool,
    /// The digits before and after the point as one number. Meaningless beyond [`QUICK_DIGITS`].
    mantissa: u64,
    whole_digits: usize,
    pub fraction_digits: usize,
    exponent: Option<i32>,
}

impl<'a> Number<'a> {
    /// Reads the number that `bytes` begins with.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn scan(bytes: &'a [u8]) -> Option<Self> {
        let negative = bytes.first() == Some(&b'-');
        let mut end = usize::from(negative);
        let mut mantissa = 0;
        let whole_digits = accumulate(&bytes[end..], &mut mantissa);
        if whole_digits == 0 || (whole_digits > 1 && bytes[end] == b'0') {
            return None;
        }
        end += whole_digits;
        let mut fraction_digits = 0;
        if bytes.get(end) == Some(&b'.') {
            fraction_digits = accumulate(&bytes[end + 1..], &mut mantissa);
            if fraction_digits == 0 {
                return None;
            }
            end += 1 + fraction_digits;
        }
        let mut exponent = None;
        if let Some(b'e' | b'E') = bytes.get(end) {
            let (value, length) = scan_exponent(&bytes[end + 1..])?;
            (exponent, end) = (Some(value), end + 1 + length);
        }
        Some(Self { text: &bytes[..end], negative, mantissa, whole_digits, fraction_digits, exponent })
    }

    /// None unless all of `bytes` is one number.
    #[inline]
    pub fn whole(bytes: &'a [u8]) -> Option<Self> {
        Self::scan(bytes).filter(|number| number.text.len() == bytes.len())
    }

    /// Whether it is written without a point or an exponent.
    #[inline]
    pub fn is_plain_integer(&self) -> bool {
        self.fraction_digits == 0 && self.exponent.is_none()
    }

    /// `2.0` and `2e3` are integers too.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn to_i64(self) -> Decoded<i64> {
        if self.is_plain_integer() && self.whole_digits < QUICK_DIGITS {
            return Ok(if self.negative { -(self.mantissa as i64) } else { self.mantissa as i64 });
        }
        self.to_i64_slowly()
    }

    #[inline(never)]
    fn to_i64_slowly(self) -> Decoded<i64> {
        let value = match self.scaled_digits(0, QUICK_DIGITS) {
            Scaled::Inexact => return Err(self.invalid("is not a whole number")),
            Scaled::TooLong => None,
            Scaled::Digits(digits) => digits.parse().ok(),
        };
        value.ok_or_else(|| self.invalid("does not fit in 64 bits"))
    }

    #[inline]
    pub fn to_decimal(self, decimal: &Decimal) -> Decoded<Unscaled> {
        let padding = (decimal.scale as usize).checked_sub(self.fraction_digits).filter(|zeros| *zeros < QUICK_DIGITS);
        if let (Some(zeros), None, ..=QUICK_DIGITS) = (padding, self.exponent, self.whole_digits + self.fraction_digits)
        {
            let magnitude = i128::from(self.mantissa) * POWERS_OF_TEN[zeros] as i128;
            return Unscaled::from_narrow(if self.negative { -magnitude } else { magnitude }, decimal);
        }
        match self.scaled_digits(decimal.scale, decimal.precision as usize) {
            Scaled::Inexact => Err(self.invalid(format_args!("has more than {} decimal places", decimal.scale))),
            Scaled::TooLong => Err(too_many_digits(decimal)),
            Scaled::Digits(digits) => {
                Unscaled::from_wide(digits.parse().map_err(|_| too_many_digits(decimal))?, decimal)
            }
        }
    }

    /// The nearest float, since that is what a sender means by a fraction. A whole number must survive unchanged, and
    /// no number may become zero or infinite.
    #[inline]
    pub fn to_float<F: FromStr + Display + Into<f64> + Copy>(self, name: &str) -> Decoded<F> {
        let text = std::str::from_utf8(self.text).unwrap_or_default();
        let value: F = text.parse().map_err(|_| self.invalid("is not a number"))?;
        let wide: f64 = value.into();
        if wide.is_infinite() || (wide == 0.0 && self.digits().any(|digit| digit != b'0')) {
            return Err(self.invalid(format_args!("is out of the range of a {name}")));
        }
        // Some encoders write a large float as its shortest digits, padded with zeros.
        if self.is_plain_integer() && self.whole_digits > 7 && format!("{wide:.0}") != text && value.to_string() != text
        {
            return Err(self.invalid(format_args!("cannot be stored exactly in a {name}")));
        }
        Ok(value)
    }

    /// The same as [`Number::to_float`]. A quotient of two exact doubles is rounded correctly, so most need no parser.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn to_double(self) -> Decoded<f64> {
        let is_short = self.exponent.is_none() && self.whole_digits + self.fraction_digits <= QUICK_DIGITS;
        let divisor = POWERS_OF_TEN[self.fraction_digits.min(QUICK_DIGITS)] as u64;
        let magnitude = if is_short && self.mantissa <= 1 << f64::MANTISSA_DIGITS {
            self.mantissa as i64 as f64 / divisor as i64 as f64
        } else if is_short && self.fraction_digits > 0 {
            nearest_quotient(self.mantissa, divisor)
        } else {
            return self.to_float("double");
        };
        Ok(if self.negative { -magnitude } else { magnitude })
    }

    /// For a column that nobody declared as a double: none if that would drop digits which the sender may have meant.
    #[inline]
    pub fn to_whole_double(self) -> Option<f64> {
        const ROUND_TRIP_DIGITS: usize = 17;
        let value = self.to_double().ok()?;
        if self.is_plain_integer()
            || (self.whole_digits < 16 && self.whole_digits + self.fraction_digits <= ROUND_TRIP_DIGITS)
        {
            return Some(value);
        }
        let digits: String = self.digits().map(char::from).collect();
        let digits = digits.trim_matches('0');
        let has_them =
            |text: String| text.split('e').next().is_some_and(|own| own.replace('.', "").trim_matches('0') == digits);
        let places = digits.len().saturating_sub(1).min(800);
        (has_them(format!("{:e}", value.abs())) || has_them(format!("{:.places$e}", value.abs()))).then_some(value)
    }

    fn digits(&self) -> impl Iterator<Item = u8> {
        self.text.iter().copied().filter(u8::is_ascii_digit).take(self.whole_digits + self.fraction_digits)
    }

    /// The number times ten to the `scale`, as an integer's text.
    fn scaled_digits(&self, scale: u32, max_digits: usize) -> Scaled {
        let digits: String = self.digits().map(char::from).collect();
        let significant = digits.trim_matches('0');
        if significant.is_empty() {
            return Scaled::Digits("0".to_owned());
        }
        let trailing_zeros = digits.len() - digits.trim_end_matches('0').len();
        let zeros = trailing_zeros as i64 + i64::from(self.exponent.unwrap_or(0)) + i64::from(scale);
        match usize::try_from(zeros - self.fraction_digits as i64) {
            Err(_) => Scaled::Inexact,
            Ok(zeros) if significant.len() + zeros > max_digits => Scaled::TooLong,
            Ok(zeros) => {
                Scaled::Digits(format!("{}{significant}{}", if self.negative { "-" } else { "" }, "0".repeat(zeros)))
            }
        }
    }

    #[cold]
    pub fn invalid(&self, complaint: impl Display) -> Fault {
        let shown = String::from_utf8_lossy(&self.text[..self.text.len().min(48)]);
        FaultKind::InvalidValue.because(format_args!("{shown} {complaint}"))
    }
}

/// Of two numbers other than zero. The whole quotient has over 60 bits, and a remainder sets the lowest, so it rounds
/// as the exact one does.
#[inline]
fn nearest_quotient(dividend: u64, divisor: u64) -> f64 {
    let (above, below) = (dividend.leading_zeros(), divisor.leading_zeros());
    let (dividend, divisor) = (u128::from(dividend << above) << 62, u128::from(divisor << below));
    let quotient = (dividend / divisor) as u64;
    let scale = f64::from_bits(u64::from(1023 + below - above - 62) << 52);
    (quotient | u64::from(u128::from(quotient) * divisor != dividend)) as i64 as f64 * scale
}

enum Scaled {
    Digits(String),
    Inexact,
    TooLong,
}

/// The integer of up to 15 digits that a block begins with, and its length. None for any other number.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn short_integer(block: &Block) -> Option<(i64, usize)> {
    let sign = usize::from(block[0] == b'-');
    let (mut magnitude, mut digits) = leading_digits(block[sign..].first_chunk()?);
    if digits == 8 {
        let (low, more) = leading_digits(block[sign + 8..].first_chunk()?);
        (magnitude, digits) = (magnitude * POWERS_OF_TEN[more] as u64 + low, 8 + more);
    }
    let is_whole = (1..16).contains(&digits) && !matches!(block[sign + digits], b'.' | b'e' | b'E');
    let value = if sign == 1 { -(magnitude as i64) } else { magnitude as i64 };
    (is_whole && (block[sign] != b'0' || digits == 1)).then_some((value, sign + digits))
}

/// The value of the digits that a word begins with, and their number. A loop over them would end in a misprediction.
#[cfg_attr(not(debug_assertions), inline(always))]
fn leading_digits(word: &[u8; 8]) -> (u64, usize) {
    const ONES: u64 = 0x0101_0101_0101_0101;
    let digits = u64::from_le_bytes(*word) ^ (ONES * 0x30);
    // A carry out of one byte spoils only later ones, and comes only from a byte that is no digit.
    let count = ((digits.wrapping_add(ONES * 0x76) | digits) & (ONES * 0x80)).trailing_zeros() / 8;
    let digits = digits.unbounded_shl(64 - 8 * count);
    let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    (fours.wrapping_mul(10_000 << 32 | 1) >> 32, count as usize)
}

/// Adds the digits that `bytes` begins with to `value`, and counts them.
#[cfg_attr(not(debug_assertions), inline(always))]
fn accumulate(bytes: &[u8], value: &mut u64) -> usize {
    let mut count = 0;
    for word in bytes.as_chunks().0 {
        let (more, digits) = leading_digits(word);
        *value = value.wrapping_mul(POWERS_OF_TEN[digits] as u64).wrapping_add(more);
        count += digits;
        if digits < 8 {
            return count;
        }
    }
    while let Some(digit @ 0..=9) = bytes.get(count).map(|byte| byte.wrapping_sub(b'0')) {
        *value = value.wrapping_mul(10).wrapping_add(u64::from(digit));
        count += 1;
    }
    count
}

#[cold]
fn scan_exponent(bytes: &[u8]) -> Option<(i32, usize)> {
    let sign_length = usize::from(matches!(bytes.first(), Some(b'+' | b'-')));
    let digits = bytes[sign_length..].iter().take_while(|byte| byte.is_ascii_digit());
    let (magnitude, count) = digits.fold((0_i32, 0), |(value, count), digit| {
        (value.saturating_mul(10).saturating_add(i32::from(digit - b'0')), count + 1)
    });
    (count > 0).then(|| (if bytes[0] == b'-' { -magnitude } else { magnitude }, sign_length + count))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quick_conversions_agree_with_the_standard_parsers() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..30_000 {
            let mut text = format!("{}{}", ["", "-"][random.usize(..2)], random.u128(..) >> random.u32(55..128));
            if random.bool() {
                let width = random.usize(..20);
                text += &format!(".{:0width$}", random.u64(..) >> random.u32(..64));
            }
            // The neighbours of the digits, and bytes that would carry into the next.
            let mut bytes = text.clone().into_bytes();
            bytes.extend(random.choice([b'/', b':', b',', 0, 0x80, 0xb5, 0xff]));
            bytes.extend((0..random.usize(..12)).map(|_| random.u8(..)));
            let number = Number::scan(&bytes).unwrap();
            assert_eq!(number.text, text.as_bytes());
            assert_eq!(number.to_i64().ok(), number.to_i64_slowly().ok(), "{text}");
            let short =
                (number.is_plain_integer() && number.whole_digits < 16).then(|| (text.parse().unwrap(), text.len()));
            assert_eq!(short_integer([&bytes[..], &[b' '; 32]].concat().first_chunk().unwrap()), short, "{text}");
            let plain = number.to_float::<f64>("double");
            assert_eq!(number.to_double().ok().map(f64::to_bits), plain.ok().map(f64::to_bits), "{text}");
        }
    }
}
