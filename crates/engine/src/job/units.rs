//! Durations and sizes as people write them.

use std::time::Duration;

const MIN_MEMORY_LIMIT: u64 = 64 << 20;
const MAX_MESSAGE_BYTES: u64 = 1 << 30;
const MAX_INTERVAL_MILLIS: u64 = 366 * 86_400_000;

/// A number and its unit, which `unit_size` gives the size of. A fraction is fine if the product is whole.
fn quantity(text: &str, unit_size: impl Fn(&str) -> Option<u64>) -> Option<u64> {
    let text = text.trim().to_lowercase();
    let (number, unit) =
        text.split_at(text.find(|letter: char| !letter.is_ascii_digit() && letter != '.').unwrap_or(text.len()));
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    // `30.000` is thirty thousand to many people.
    if whole.is_empty() || (unit.is_empty() && number.contains('.')) {
        return None;
    }
    let scaled = format!("{whole}{fraction}").parse::<u64>().ok()?.checked_mul(unit_size(unit.trim())?)?;
    let scale = 10_u64.checked_pow(fraction.len() as u32)?;
    scaled.is_multiple_of(scale).then_some(scaled / scale)
}

pub fn parse_interval(text: &str) -> Result<Duration, String> {
    let millis = quantity(text, |unit| match unit {
        "" | "ms" | "millis" | "millisecond" | "milliseconds" => Some(1),
        "s" | "sec" | "second" | "seconds" => Some(1_000),
        "m" | "min" | "minute" | "minutes" => Some(60_000),
        "h" | "hour" | "hours" => Some(3_600_000),
        "d" | "day" | "days" => Some(86_400_000),
        "w" | "week" | "weeks" => Some(7 * 86_400_000),
        _ => None,
    });
    match millis {
        Some(millis @ 1..=MAX_INTERVAL_MILLIS) => Ok(Duration::from_millis(millis)),
        Some(_) => Err(format!("{text:?} is not between a millisecond and a year")),
        None => Err(format!("{text:?} is not a duration; write 500 (milliseconds), 30s, 5m, 2h, 1d or 1w")),
    }
}

fn parse_size(text: &str) -> Result<u64, String> {
    let size = quantity(text, |unit| {
        let power =
            |prefix| ["", "k", "m", "g", "t"].iter().position(|known| *known == prefix).map(|power| power as u32);
        match (unit.strip_suffix("ib").or(unit.strip_suffix('i')), unit.strip_suffix('b')) {
            (None, Some(prefix)) => Some(1000_u64.pow(power(prefix)?)),
            (prefix, _) => Some(1024_u64.pow(power(prefix.unwrap_or(unit))?)),
        }
    });
    size.ok_or_else(|| format!("{text:?} is not a size; write 512MiB or 2GiB"))
}

pub fn parse_memory_limit(text: &str) -> Result<usize, String> {
    match parse_size(text)? {
        bytes @ MIN_MEMORY_LIMIT.. => Ok(usize::try_from(bytes).unwrap_or(usize::MAX)),
        bytes => Err(format!("{text:?} is {bytes} bytes, and the least is 64MiB")),
    }
}

pub(super) fn parse_message_size(text: &str) -> Result<usize, String> {
    match parse_size(text)? {
        bytes @ 1024..=MAX_MESSAGE_BYTES => Ok(bytes as usize),
        _ => Err(format!("{text:?} is not between 1KiB and 1GiB")),
    }
}
