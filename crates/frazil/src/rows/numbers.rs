//! Numbers with a decimal comma, or with their thousands marked.

use std::borrow::Cow;

use clap::ValueEnum;
use frazil_codec::{Fault, FaultKind, excerpt};

use super::cells::Convention;

/// Marks of thousands that are never a decimal mark.
const GAPS: [char; 5] = [' ', '\'', '\u{a0}', '\u{202f}', '\u{2019}'];

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum DecimalMark {
    /// 1,234.5
    #[value(alias = ".")]
    Point,
    /// 1.234,5
    #[value(alias = ",")]
    Comma,
}

/// The number with a point and without other marks. What is no number is given back as it is.
pub(super) fn plain<'t>(
    text: &'t str,
    is_integer: bool,
    marks: &Convention<DecimalMark>,
) -> Result<Cow<'t, str>, Fault> {
    if text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-') {
        return Ok(text.into());
    }
    if is_integer && text.contains("E+") {
        return Err(FaultKind::InvalidValue.because(format_args!(
            "{} is ambiguous: a spreadsheet writes a long number so, and drops its last digits",
            excerpt(text.as_bytes())
        )));
    }
    let mark = match (read(text, '.', ','), read(text, ',', '.'), marks.given()) {
        (.., Some(given)) => given,
        (Some(one), Some(other), _) if one == other => return Ok(one.into()),
        (Some(_), Some(_), _) => {
            // 1.234 is a fraction to nearly everyone, but in a column of integers it may well not be.
            let usual = (text.contains('.') && !is_integer).then_some(DecimalMark::Point);
            let makeshift = if text.contains('.') == is_integer { DecimalMark::Comma } else { DecimalMark::Point };
            marks.decide(usual, makeshift).ok_or_else(|| {
                FaultKind::InvalidValue.because(format_args!(
                    "{} is ambiguous: its mark may set off thousands or a fraction; pass --decimal-mark point or comma",
                    excerpt(text.as_bytes())
                ))
            })?
        }
        (None, None, _) => return Ok(text.into()),
        (with_point, with_comma, _) => {
            let mark = if with_point.is_some() { DecimalMark::Point } else { DecimalMark::Comma };
            // A cell that does not fit its column is no evidence.
            if !is_integer || with_point.or(with_comma).is_some_and(|number| !number.contains('.')) {
                marks.observe(mark);
            }
            mark
        }
    };
    let number = if mark == DecimalMark::Point { read(text, '.', ',') } else { read(text, ',', '.') };
    match number {
        None if text.contains(['.', ',']) => Err(FaultKind::InvalidValue
            .because(format_args!("{} is not a number with that decimal mark", excerpt(text.as_bytes())))),
        number => Ok(number.map_or(text.into(), Cow::Owned)),
    }
}

fn read(text: &str, decimal: char, thousands: char) -> Option<String> {
    let (sign, unsigned) =
        text.strip_prefix(['-', '\u{2212}']).map_or(("", text.trim_start_matches('+')), |rest| ("-", rest));
    let (mantissa, exponent) = unsigned.split_at(unsigned.find(['e', 'E']).unwrap_or(unsigned.len()));
    let (whole, fraction) = mantissa.split_once(decimal).map_or((mantissa, None), |(whole, rest)| (whole, Some(rest)));
    let groups: Vec<_> = whole.split(|letter| letter == thousands || GAPS.contains(&letter)).collect();
    let are_thousands = (1..=3).contains(&groups[0].len())
        && !groups[0].starts_with('0')
        && exponent.is_empty()
        && groups[1..].iter().all(|group| group.len() == 3);
    let is_number = groups.iter().chain(&fraction).all(|digits| digits.bytes().all(|byte| byte.is_ascii_digit()));
    let point = if fraction.is_some() { "." } else { "" };
    (is_number && (groups.len() == 1 || are_thousands))
        .then(|| format!("{sign}{}{point}{}{exponent}", groups.concat(), fraction.unwrap_or_default()))
}
