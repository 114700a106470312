//! A value that holds no others, checked against its type; and the text that stands for one in CSV, XML and JSON.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use chrono::{DateTime, FixedOffset, NaiveDate, NaiveDateTime, NaiveTime, Timelike};
use frazil_schema::{Enum, Schema, TextForm, Type, Value, suggestion};

use crate::fault::{Decoded, Fault, FaultKind, excerpt, is_not};
use crate::json::Number;
use crate::scalar::{Moment, NANOS_PER_SECOND, UNSIGNED, Unscaled, in_range, nanos_of_day, parse_uuid};
use crate::scalar::{iso_date, iso_time, iso_timestamp};
use crate::sink::{Readable, Sink, ValueSink};

#[derive(Debug)]
pub(crate) enum Leaf<'a> {
    Null,
    Boolean(bool),
    /// Under an enum's type, a number that has no symbol.
    Integer(i64),
    Unsigned(u64),
    Float(f32),
    Double(f64),
    Decimal(Unscaled, u32),
    Text(Cow<'a, str>),
    Symbol(i32, &'a str),
    Bytes(Cow<'a, [u8]>),
    Uuid([u8; 16]),
    Date(i32),
    /// Nanoseconds since midnight.
    Time(i64),
    /// True for an instant.
    Timestamp(Moment, bool),
}

/// The value of a scalar type that some text stands for.
pub fn value_of_text(ty: &Type, text: &str) -> Result<Value, Fault> {
    let leaf = Leaf::parse(ty, text)?;
    ValueSink::collect(&Schema::of(ty.clone()), &[], leaf)
}

impl<'a> Leaf<'a> {
    /// Spaces around the text count only in a string.
    pub fn parse(ty: &Type, whole_text: &'a str) -> Decoded<Self> {
        let text = whole_text.trim();
        Ok(match ty {
            Type::String(TextForm::Plain) => Self::Text(whole_text.into()),
            Type::String(TextForm::Instant) => Self::Timestamp(timestamp_from_text(text, true)?, true),
            Type::String(TextForm::Number | TextForm::ScaledDecimal | TextForm::Rounded { .. }) => {
                with_number(text, |_| Ok(Self::Text(text.into())))?
            }
            Type::Null if text.is_empty() => Self::Null,
            Type::Boolean if text == "1" || text.eq_ignore_ascii_case("true") => Self::Boolean(true),
            Type::Boolean if text == "0" || text.eq_ignore_ascii_case("false") => Self::Boolean(false),
            Type::Boolean => return Err(is_not(text, "true or false")),
            Type::Byte | Type::Short | Type::Int | Type::Long => {
                Self::Integer(in_range(ty, with_number(text, |number| number.to_i64())?)?)
            }
            Type::UnsignedLong => Self::Unsigned(with_number(text, |number| number.to_decimal(&UNSIGNED))?.to_u64()?),
            Type::Float => Self::Float(match not_finite(text) {
                Some(value) => value as f32,
                None => with_number(text, |number| number.to_float("float"))?,
            }),
            Type::Double => Self::Double(match not_finite(text) {
                Some(value) => value,
                None => with_number(text, |number| number.to_float("double"))?,
            }),
            Type::Decimal(decimal) => {
                Self::Decimal(with_number(text, |number| number.to_decimal(decimal))?, decimal.scale)
            }
            Type::Enum(declared) => ([whole_text, text].into_iter())
                .find_map(|symbol| Some(Self::Symbol(declared.number_of(symbol)?, symbol)))
                .ok_or_else(|| not_a_symbol(declared, text))?,
            Type::Bytes | Type::Fixed { .. } => {
                let unwrapped: String = text.split_ascii_whitespace().collect();
                Self::bytes(ty, BASE64.decode(unwrapped).map_err(|_| is_not(text, "base64"))?.into())?
            }
            Type::Uuid { .. } => Self::Uuid(parse_uuid(text.as_bytes())?),
            Type::Date => Self::Date(date_from_text(text)?),
            Type::Time(_) => Self::Time(time_from_text(text)?),
            Type::Timestamp { zoned, .. } => Self::Timestamp(timestamp_from_text(text, *zoned)?, *zoned),
            _ => {
                return Err(
                    FaultKind::WrongType.because(format_args!("{} is not of this type", excerpt(text.as_bytes())))
                );
            }
        })
    }

    pub fn bytes(ty: &Type, bytes: Cow<'a, [u8]>) -> Decoded<Self> {
        match ty {
            Type::Fixed { size, .. } if *size != bytes.len() => {
                Err(FaultKind::InvalidValue.because(format_args!("expected {size} bytes, found {}", bytes.len())))
            }
            _ => Ok(Self::Bytes(bytes)),
        }
    }

    /// What [`Leaf::parse`] takes back.
    pub fn text(self) -> Decoded<Cow<'a, str>> {
        Ok(Cow::Owned(match self {
            Self::Null => String::new(),
            Self::Text(text) => return Ok(text),
            Self::Symbol(_, symbol) => return Ok(symbol.into()),
            Self::Boolean(value) => value.to_string(),
            Self::Integer(value) => value.to_string(),
            Self::Unsigned(value) => value.to_string(),
            Self::Float(value) if value.is_finite() => format!("{value:?}"),
            Self::Double(value) if value.is_finite() => format!("{value:?}"),
            Self::Float(value) => not_finite_word(value.into()).to_owned(),
            Self::Double(value) => not_finite_word(value).to_owned(),
            Self::Decimal(value, scale) => value.text(scale),
            Self::Bytes(bytes) => BASE64.encode(bytes),
            Self::Uuid(bytes) => uuid::Uuid::from_bytes(bytes).to_string(),
            Self::Date(days) => iso_date(days).ok_or_else(beyond_the_calendar)?,
            Self::Time(nanos) => iso_time(nanos).ok_or_else(beyond_the_calendar)?,
            Self::Timestamp(moment, zoned) => {
                iso_timestamp(moment.seconds, moment.nanos, zoned).ok_or_else(beyond_the_calendar)?
            }
        }))
    }
}

impl Readable for Leaf<'_> {
    fn read_into<S: Sink>(self, sink: &mut S, at: S::Place) -> Decoded {
        match self {
            Self::Null => sink.null(at)?,
            Self::Boolean(value) => sink.boolean(at, value),
            Self::Integer(value) => sink.integer(at, value),
            Self::Unsigned(value) => sink.decimal(at, Unscaled::Narrow(value.into()), 0),
            Self::Float(value) => sink.float(at, value),
            Self::Double(value) => sink.double(at, value),
            Self::Decimal(value, scale) => sink.decimal(at, value, scale),
            Self::Text(text) => sink.text(at, (*text).into()),
            Self::Symbol(_, symbol) => sink.text(at, symbol.into()),
            Self::Bytes(bytes) => sink.bytes(at, &bytes),
            Self::Uuid(bytes) => sink.uuid(at, bytes),
            Self::Date(days) => sink.date(at, days)?,
            Self::Time(nanos) => sink.time(at, nanos)?,
            Self::Timestamp(moment, zoned) => sink.timestamp(at, moment, zoned)?,
        }
        Ok(())
    }
}

/// Takes JSON's numbers, and also `+5`, `007`, `.5` and `5.`.
fn with_number<T>(text: &str, convert: impl FnOnce(Number) -> Decoded<T>) -> Decoded<T> {
    if let Some(number) = Number::whole(text.as_bytes()) {
        return convert(number);
    }
    let (sign, digits) =
        text.strip_prefix('-').map_or(("", text.strip_prefix('+').unwrap_or(text)), |rest| ("-", rest));
    let significant = digits.trim_start_matches('0');
    let significant = significant.strip_suffix('.').unwrap_or(significant);
    let zero = if significant.starts_with(|letter: char| letter.is_ascii_digit()) { "" } else { "0" };
    let begins_with_digit = digits.trim_start_matches('.').starts_with(|letter: char| letter.is_ascii_digit());
    let strict = format!("{sign}{zero}{significant}");
    convert(Number::whole(strict.as_bytes()).filter(|_| begins_with_digit).ok_or_else(|| is_not(text, "a number"))?)
}

/// As Java, Python and XML spell them.
pub(crate) fn not_finite(text: &str) -> Option<f64> {
    match text {
        "NaN" | "nan" => Some(f64::NAN),
        "Infinity" | "inf" | "INF" => Some(f64::INFINITY),
        "-Infinity" | "-inf" | "-INF" => Some(f64::NEG_INFINITY),
        _ => None,
    }
}

/// JSON has no word for these, so they are spelled as Java and Protobuf spell them.
pub(crate) fn not_finite_word(value: f64) -> &'static str {
    match value {
        f64::INFINITY => "Infinity",
        f64::NEG_INFINITY => "-Infinity",
        _ => "NaN",
    }
}

pub(crate) fn date_from_text(text: &str) -> Decoded<i32> {
    text.parse::<NaiveDate>().map(|date| date.to_epoch_days()).map_err(|_| is_not(text, "a date in ISO 8601"))
}

pub(crate) fn time_from_text(text: &str) -> Decoded<i64> {
    let time = text.parse::<NaiveTime>().ok().filter(|time| is_exact(text, time));
    time.map(nanos_of_day).ok_or_else(|| is_not(text, "a time of day in ISO 8601"))
}

pub(crate) fn timestamp_from_text(text: &str, zoned: bool) -> Decoded<Moment> {
    let (reading, name) = if zoned {
        // The strict parser is the quicker, but takes no year beyond four digits.
        let instant = DateTime::parse_from_rfc3339(text).or_else(|_| text.parse::<DateTime<FixedOffset>>());
        (instant.map(|instant| instant.naive_utc()), "a timestamp with a zone in ISO 8601")
    } else {
        (text.replacen(' ', "T", 1).parse::<NaiveDateTime>(), "a timestamp without a zone in ISO 8601")
    };
    reading.ok().filter(|time| is_exact(text, time)).map(Moment::from_calendar).ok_or_else(|| is_not(text, name))
}

/// The calendar library takes leap seconds, which a column cannot hold, and drops digits beyond nanoseconds.
fn is_exact(text: &str, time: &impl Timelike) -> bool {
    let fraction = text.split_once('.').map_or("", |(_, fraction)| fraction).bytes().take_while(u8::is_ascii_digit);
    i64::from(time.nanosecond()) < NANOS_PER_SECOND && fraction.skip(9).all(|digit| digit == b'0')
}

#[cold]
pub(crate) fn not_a_symbol(declared: &Enum, text: &str) -> Fault {
    let name = if declared.name == "enum" { "the enum" } else { &declared.name };
    is_not(text, &format!("a symbol of {name}{}", suggestion(text, declared.symbols().take(100))))
}

#[cold]
pub(crate) fn beyond_the_calendar() -> Fault {
    FaultKind::InvalidValue.because("the date is beyond the years of the calendar")
}
