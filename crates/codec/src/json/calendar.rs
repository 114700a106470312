//! Dates and times as senders write them into JSON: counts, ISO 8601 text, and Java's arrays and seconds.

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, Timelike};
use frazil_schema::{Decimal, TimeUnit};

use super::number::Number;
use super::tokens::Tokens;
use crate::fault::{Decoded, FaultKind, excerpt};
use crate::scalar::{Moment, NANOS_PER_SECOND, Unscaled, narrow, time_of_day};

pub(super) fn date(tokens: &mut Tokens, unescaped: &mut Vec<u8>) -> Decoded<i32> {
    const NAME: &str = "a date";
    let date = match tokens.peek() {
        b'"' => from_text(tokens, unescaped, NAME, |text| text.parse().ok())?,
        b'[' => from_parts(tokens, NAME, date_of)?,
        _ => return narrow(tokens.number(NAME)?.to_i64()?),
    };
    Ok(date.to_epoch_days())
}

/// Nanoseconds since midnight.
pub(super) fn time(tokens: &mut Tokens, unescaped: &mut Vec<u8>, unit: TimeUnit) -> Decoded<i64> {
    const NAME: &str = "a time of day";
    let time = match tokens.peek() {
        b'"' => from_text(tokens, unescaped, NAME, |text| text.parse().ok().filter(|time| is_exact(text, time)))?,
        b'[' => from_parts(tokens, NAME, time_of)?,
        _ => return time_of_day(tokens.number(NAME)?.to_i64()?, unit),
    };
    Ok(i64::from(time.num_seconds_from_midnight()) * NANOS_PER_SECOND + i64::from(time.nanosecond()))
}

#[inline]
pub(super) fn timestamp(tokens: &mut Tokens, unescaped: &mut Vec<u8>, unit: TimeUnit, zoned: bool) -> Decoded<Moment> {
    let reading = match tokens.peek() {
        b'"' if zoned => from_text(tokens, unescaped, "a timestamp with a zone", |text| {
            DateTime::parse_from_rfc3339(text)
                .ok()
                .map(|instant| instant.naive_utc())
                .filter(|time| is_exact(text, time))
        })?,
        b'"' => from_text(tokens, unescaped, "a timestamp without a zone", |text| {
            text.replacen(' ', "T", 1).parse::<NaiveDateTime>().ok().filter(|time| is_exact(text, time))
        })?,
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
    Ok(Moment { seconds: reading.and_utc().timestamp(), nanos: reading.nanosecond() })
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

/// The calendar library takes leap seconds, which a column cannot hold, and drops digits beyond nanoseconds.
fn is_exact(text: &str, time: &impl Timelike) -> bool {
    let fraction = text.split_once('.').map_or("", |(_, fraction)| fraction).bytes().take_while(u8::is_ascii_digit);
    i64::from(time.nanosecond()) < NANOS_PER_SECOND && fraction.skip(9).all(|digit| digit == b'0')
}

fn from_text<T>(
    tokens: &mut Tokens,
    unescaped: &mut Vec<u8>,
    name: &str,
    parse: impl Fn(&str) -> Option<T>,
) -> Decoded<T> {
    let text = tokens.string(unescaped)?;
    parse(text.as_str()).ok_or_else(|| {
        FaultKind::InvalidValue.because(format_args!("{} is not {name} in ISO 8601", excerpt(text.bytes())))
    })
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
