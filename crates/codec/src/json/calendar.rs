//! Dates and times as senders write them into JSON: counts, ISO 8601 text, and Java's arrays and seconds.

use chrono::{NaiveDate, NaiveTime};
use frazil_schema::{Decimal, TimeUnit};

use super::number::Number;
use super::tokens::Tokens;
use crate::fault::{Decoded, FaultKind};
use crate::leaf::{date_from_text, time_from_text, timestamp_from_text};
use crate::scalar::{Moment, NANOS_PER_SECOND, Unscaled, nanos_of_day, narrow, time_of_day};

pub(super) fn date(tokens: &mut Tokens, unescaped: &mut Vec<u8>) -> Decoded<i32> {
    const NAME: &str = "a date";
    let date = match tokens.peek() {
        b'"' => return date_from_text(tokens.string(unescaped)?.as_str()),
        b'[' => from_parts(tokens, NAME, date_of)?,
        _ => return narrow(tokens.number(NAME)?.to_i64()?),
    };
    Ok(date.to_epoch_days())
}

/// Nanoseconds since midnight.
pub(super) fn time(tokens: &mut Tokens, unescaped: &mut Vec<u8>, unit: TimeUnit) -> Decoded<i64> {
    const NAME: &str = "a time of day";
    let time = match tokens.peek() {
        b'"' => return time_from_text(tokens.string(unescaped)?.as_str()),
        b'[' => from_parts(tokens, NAME, time_of)?,
        _ => return time_of_day(tokens.number(NAME)?.to_i64()?, unit),
    };
    Ok(nanos_of_day(time))
}

#[inline]
pub(super) fn timestamp(tokens: &mut Tokens, unescaped: &mut Vec<u8>, unit: TimeUnit, zoned: bool) -> Decoded<Moment> {
    let reading = match tokens.peek() {
        b'"' => return timestamp_from_text(tokens.string(unescaped)?.as_str(), zoned),
        b'[' if !zoned => from_parts(tokens, "a timestamp", |parts| {
            let (date, time) = parts.split_at_checked(3)?;
            Some(date_of(date)?.and_time(time_of(time)?))
        })?,
        _ => {
            let number = tokens.number("a timestamp")?;
            return if number.is_plain_integer() {
                Ok(Moment::from_count(number.to_i64()?, unit))
            } else {
                seconds(number)
            };
        }
    };
    Ok(Moment::from_calendar(reading))
}

fn seconds(number: Number) -> Decoded<Moment> {
    let Unscaled::Narrow(total) = number.to_decimal(&Decimal { precision: 27, scale: 9, fixed_size: None })? else {
        return Err(number.invalid("is out of a timestamp's range"));
    };
    let per_second = i128::from(NANOS_PER_SECOND);
    // Before 1970 Java writes the floored seconds, a point and nine digits of nanoseconds: -0.5 s is -1.500000000.
    let (seconds, nanos) = if number.fraction_digits == 9 && total <= -per_second {
        (total / per_second, -(total % per_second))
    } else {
        (total.div_euclid(per_second), total.rem_euclid(per_second))
    };
    Ok(Moment { seconds: seconds as i64, nanos: nanos as u32 })
}

fn from_parts<T>(tokens: &mut Tokens, name: &str, build: impl Fn(&[i32]) -> Option<T>) -> Decoded<T> {
    let (mut parts, mut count) = ([0; 8], 0);
    let mut more = tokens.open(b'[')?;
    while more && count < parts.len() {
        parts[count] = narrow(tokens.number("a number")?.to_i64()?)?;
        count += 1;
        more = tokens.more(b'[')?;
    }
    let parts = &parts[..count];
    build(parts).ok_or_else(|| FaultKind::InvalidValue.because(format_args!("{parts:?} is not {name}")))
}

fn date_of(parts: &[i32]) -> Option<NaiveDate> {
    let [year, month, day] = *parts else { return None };
    NaiveDate::from_ymd_opt(year, month.try_into().ok()?, day.try_into().ok()?)
}

/// Java leaves out the nanoseconds, and then the seconds, when they are zero.
fn time_of(parts: &[i32]) -> Option<NaiveTime> {
    let part = |index| u32::try_from(parts.get(index).copied().unwrap_or(0)).ok();
    if !(2..=4).contains(&parts.len()) || i64::from(part(3)?) >= NANOS_PER_SECOND {
        return None;
    }
    NaiveTime::from_hms_nano_opt(part(0)?, part(1)?, part(2)?, part(3)?)
}
