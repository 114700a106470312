//! Text as the type that a job's `schema` block gives it, in the spellings that SeaTunnel takes.

use frazil_schema::{TimeUnit, Type};

use crate::fault::{Decoded, Fault, is_not};
use crate::leaf::{Leaf, date_from_text, timestamp_from_text};
use crate::scalar::Moment;

/// As milliseconds these are the years 1970 to 1973, and those after 2286. They are more likely seconds, microseconds,
/// or the digits of a date.
const UNLIKELY_MILLIS: [std::ops::Range<u64>; 2] = [10_000_000..100_000_000_000, 10_000_000_000_000..u64::MAX];

/// No other reading competes for these.
pub(crate) const LIKELY_MILLIS: std::ops::Range<i64> = UNLIKELY_MILLIS[0].end as i64..UNLIKELY_MILLIS[1].start as i64;

pub fn check_lenient(ty: &Type, text: &str) -> Result<(), Fault> {
    parse(ty, text).map(drop)
}

pub(crate) fn parse<'a>(ty: &Type, text: &'a str) -> Decoded<Leaf<'a>> {
    match ty {
        Type::Date => {
            let iso = iso_date(text.trim()).filter(|(_, rest)| rest.is_empty());
            iso.and_then(|(date, _)| date_from_text(&date).ok()).map(Leaf::Date).ok_or_else(|| is_not(text, "a date"))
        }
        Type::Timestamp { zoned, .. } => {
            let moment = match (timestamp(text.trim(), *zoned), text.trim().parse::<i64>()) {
                (Some(moment), _) => moment,
                (None, Ok(count)) if UNLIKELY_MILLIS.iter().any(|range| range.contains(&count.unsigned_abs())) => {
                    return Err(is_not(
                        text,
                        "a likely count of milliseconds; for another unit, declare the field as bigint",
                    ));
                }
                (None, Ok(count)) => Moment::from_count(count, TimeUnit::Millis),
                (None, Err(_)) => {
                    return Err(is_not(text, if *zoned { "a timestamp with a zone" } else { "a timestamp" }));
                }
            };
            Ok(Leaf::Timestamp(moment, *zoned))
        }
        _ => Leaf::parse(ty, text),
    }
}

/// Where there is no zone to store, a time that has one is taken in UTC.
fn timestamp(text: &str, zoned: bool) -> Option<Moment> {
    let iso = match text.as_bytes() {
        digits if digits.iter().all(u8::is_ascii_digit) => {
            let (date, time) = Some(text).filter(|text| text.len() == "yyyyMMddHHmmss".len()).and_then(iso_date)?;
            format!("{date}T{}:{}:{}", &time[..2], &time[2..4], &time[4..])
        }
        _ => match iso_date(text)? {
            (date, "") => format!("{date}T00:00:00"),
            (date, time) => {
                let time = time.strip_prefix(['T', 't']).unwrap_or(time).trim_start();
                format!("{date}T{}", time.replace(['时', '分'], ":").replace('秒', ""))
            }
        },
    };
    timestamp_from_text(&iso, zoned).or_else(|_| timestamp_from_text(&iso, true)).ok()
}

/// The date that the text begins with, and what follows it. The year always comes first.
fn iso_date(text: &str) -> Option<(String, &str)> {
    fn digits(text: &str) -> (&str, &str) {
        text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
    }
    let (year, rest) = digits(text);
    if year.len() >= 8 {
        return Some((format!("{}-{}-{}", &year[..4], &year[4..6], &year[6..8]), &text[8..]));
    }
    let (month, rest) = digits(rest.strip_prefix(['-', '/', '.', '年'])?);
    let (day, rest) = digits(rest.strip_prefix(['-', '/', '.', '月'])?);
    (year.len() == 4).then(|| (format!("{year}-{month:0>2}-{day:0>2}"), rest.strip_prefix('日').unwrap_or(rest)))
}
