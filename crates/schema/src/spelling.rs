//! Durations, quantities and names as people write them.

use std::time::Duration;

const MAX_INTERVAL_MILLIS: u64 = 366 * 86_400_000;

/// A number and its unit, which `unit_size` gives the size of. A fraction is fine if the product is whole.
pub fn quantity(text: &str, unit_size: impl Fn(&str) -> Option<u64>) -> Option<u64> {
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

/// The known name that a word is most likely a slip for.
pub fn nearest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> &'a str {
    let word: String = word.to_lowercase().chars().take(100).collect();
    let likeness = |name: &&str| {
        let name = name.to_lowercase();
        let is_part = word.len() > 3 && (name.contains(&word) || word.contains(&name));
        ((strsim::normalized_damerau_levenshtein(&word, &name) + if is_part { 0.3 } else { 0.0 }) * 1000.0) as u32
    };
    known.into_iter().max_by_key(likeness).unwrap_or_default()
}

/// The end of a complaint about an unknown name. Empty if nothing is known.
pub fn suggestion<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    match nearest(word, known) {
        "" => String::new(),
        nearest => format!("; the nearest is {nearest}"),
    }
}
