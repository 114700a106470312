//! Dates and times in their ordinary spellings.

use chrono::{FixedOffset, Month, NaiveDate, Weekday};
use clap::ValueEnum;
use frazil_codec::{Fault, FaultKind, excerpt, value_of_text};
use frazil_schema::Type;

use super::Speller;

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum DateOrder {
    /// Day, month, year
    Dmy,
    /// Month, day, year
    Mdy,
}

pub fn parse_zone(text: &str) -> Result<FixedOffset, String> {
    let upper = text.trim().to_uppercase();
    let offset = match upper.trim_start_matches("UTC").trim_start_matches("GMT").trim() {
        "" | "Z" => "+00:00".to_owned(),
        hours if hours.len() <= 3 && hours.is_ascii() => format!("{}{:0>2}:00", &hours[..1], &hours[1..]),
        offset => offset.to_owned(),
    };
    let is_whole = offset.len() <= 6 && !upper.is_empty();
    offset.parse().ok().filter(|_| is_whole).ok_or_else(|| "write UTC, or an offset such as +02:00".to_owned())
}

/// A date, a time of day or a timestamp, in ISO 8601.
pub(super) fn iso(ty: &Type, text: &str, speller: &Speller) -> Result<String, Fault> {
    // The calendar library would take 03-04-25 for a day in the year 3.
    let begins_with_year = text.trim_start_matches(['+', '-']).bytes().take_while(u8::is_ascii_digit).count() >= 4;
    if (begins_with_year || matches!(ty, Type::Time(_))) && value_of_text(ty, text).is_ok() {
        return Ok(text.to_owned());
    }
    respell(ty, text, speller)
        .map_err(|why| FaultKind::InvalidValue.because(format_args!("{} {why}", excerpt(text.as_bytes()))))
}

fn respell(ty: &Type, text: &str, speller: &Speller) -> Result<String, &'static str> {
    let clock_start = text.find(':').map(|colon| text[..colon].trim_end_matches(|c: char| c.is_ascii_digit()).len());
    let (day, clock) = text.split_at(clock_start.unwrap_or(text.len()));
    let (time, zone) = if clock.is_empty() { ("00:00:00".to_owned(), None) } else { time_of(clock)? };
    if matches!(ty, Type::Time(_)) {
        return if day.is_empty() && zone.is_none() { Ok(time) } else { Err("is not a time of day") };
    }
    let date = date_of(day.strip_suffix('T').unwrap_or(day), speller)?;
    match (ty, zone) {
        (Type::Timestamp { zoned: true, .. }, _) => match zone.or(speller.zone) {
            Some(zone) => Ok(format!("{date}T{time}{zone}")),
            None => Err("is ambiguous: it has no time zone; pass --time-zone UTC, or an offset such as +02:00"),
        },
        (Type::Timestamp { .. }, None) => Ok(format!("{date}T{time}")),
        (Type::Timestamp { .. }, Some(_)) => Err("has a time zone, and the field is a local time without one"),
        // Spreadsheets write a day as its midnight.
        _ if time.bytes().all(|byte| b"0:.".contains(&byte)) => Ok(date.to_string()),
        _ => Err("has a time of day, and the field is a date"),
    }
}

fn time_of(clock: &str) -> Result<(String, Option<FixedOffset>), &'static str> {
    const UNKNOWN: &str = "has a time that cannot be read; write it as 13:45:30, with a zone as Z or +02:00";
    let (digits, rest) =
        clock.split_at(clock.find(|c: char| !c.is_ascii_digit() && !":.,".contains(c)).unwrap_or(clock.len()));
    let rest = rest.trim().to_uppercase().replace('.', "");
    let (hour, minutes) = digits.split_once(':').ok_or(UNKNOWN)?;
    let (hour, zone) = match (hour.parse::<u32>().or(Err(UNKNOWN))?, rest.strip_prefix("AM"), rest.strip_prefix("PM")) {
        (hour @ 1..=12, Some(zone), _) => (hour % 12, zone),
        (hour @ 1..=12, _, Some(zone)) => (hour % 12 + 12, zone),
        (hour, ..) => (hour, rest.as_str()),
    };
    let zone = if zone.is_empty() { None } else { Some(parse_zone(zone).or(Err(UNKNOWN))?) };
    let seconds = if minutes.contains(':') { "" } else { ":00" };
    Ok((format!("{hour:02}:{}{seconds}", minutes.replace(',', ".")), zone))
}

fn date_of(text: &str, speller: &Speller) -> Result<NaiveDate, &'static str> {
    const UNKNOWN: &str = "is not a date that can be read; write it as 2025-12-31";
    let (mut numbers, mut named_month) = (Vec::new(), None);
    for word in text.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty()) {
        let digits = ["st", "nd", "rd", "th"].iter().find_map(|ordinal| word.strip_suffix(ordinal)).unwrap_or(word);
        match (digits.parse::<u32>(), word.replace("Sept", "Sep").replace("Sepember", "Sep").parse::<Month>()) {
            (Ok(number), _) => numbers.push((number, digits.len())),
            (_, Ok(month)) if named_month.is_none() => named_month = Some(month.number_from_month()),
            _ if word.parse::<Weekday>().is_ok() || ["of", "at"].contains(&word) => {}
            _ => return Err(UNKNOWN),
        }
    }
    let (year, month, day) = match (named_month, &numbers[..]) {
        (Some(month), &[(year, 4), (day, ..=2)] | &[(day, ..=2), (year, 4)]) => (year, month, day),
        (None, &[(year, 4), (month, ..=2), (day, ..=2)]) => (year, month, day),
        (None, &[(packed, 8)]) if (1900..2200).contains(&(packed / 10_000)) => {
            (packed / 10_000, packed / 100 % 100, packed % 100)
        }
        (None, &[(first, ..=2), (second, ..=2), (year, 4)]) => match order_of(year, first, second, text, speller)? {
            DateOrder::Dmy => (year, second, first),
            DateOrder::Mdy => (year, first, second),
        },
        (Some(_), [(_, ..=2), (_, ..=2)]) | (None, [(_, ..=2), (_, ..=2), (_, ..=2)]) => {
            return Err("is ambiguous: write its year with four digits");
        }
        (None, [_] | [_, _]) if text.parse::<f64>().is_ok() => {
            return Err("is ambiguous: a number may count days, seconds or milliseconds; write it as 2025-12-31");
        }
        _ => return Err(UNKNOWN),
    };
    NaiveDate::from_ymd_opt(year as i32, month, day).ok_or("is not a day of the calendar")
}

fn order_of(year: u32, first: u32, second: u32, text: &str, speller: &Speller) -> Result<DateOrder, &'static str> {
    let orders = if text.contains('.') { &speller.dotted_date_order } else { &speller.date_order };
    let is_day = |month, day| NaiveDate::from_ymd_opt(year as i32, month, day).is_some();
    let evident = match (is_day(second, first), is_day(first, second)) {
        _ if orders.given().is_some() => None,
        (true, false) => Some(DateOrder::Dmy),
        (false, true) => Some(DateOrder::Mdy),
        (true, true) if first != second => None,
        _ => return Ok(DateOrder::Dmy),
    };
    (evident.inspect(|order| orders.observe(*order)).or_else(|| orders.decide(None, DateOrder::Dmy)))
        .ok_or("is ambiguous: the day may come first or the month; pass --date-order dmy or mdy")
}

/// A number in JSON counts in its type's unit. It is refused where it would make far more sense in another.
pub(super) fn check_count(ty: &Type, count: i64) -> Result<(), Fault> {
    const TWO_MONTHS_NANOS: i64 = 60 * 86_400 * 1_000_000_000;
    let doubt = match ty {
        Type::Date if (19_000_101..22_000_101).contains(&count) => "it looks like a date, but counts days",
        Type::Timestamp { unit, .. } if (100_000_000..TWO_MONTHS_NANOS / unit.nanos()).contains(&count) => {
            "it looks like a count in a larger unit than the field's, in which it is early in 1970"
        }
        _ => return Ok(()),
    };
    Err(FaultKind::InvalidValue.because(format_args!("{count} is ambiguous: {doubt}; write it in ISO 8601")))
}
