//! Pulsar's primitive schemas.

use std::sync::Arc;

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, Utc};
use frazil_codec::{Format, Origin, Scratch};
use frazil_schema::ByteOrder;
use frazil_schema::pulsar::{CHARSET, Overrides};

use super::{Read, Schema, Write, check_kind, format_of, payload_of};
use crate::{Error, ErrorKind, SchemaInfo, SchemaType, Value};

impl<T: Clone + Into<Value> + 'static> Schema<T> {
    fn primitive(info: SchemaInfo, integers: ByteOrder, take: fn(Value) -> Option<T>) -> Self {
        let format_of = move |info: &SchemaInfo| -> Result<Format, Error> {
            Ok(Format::new(Overrides { integers, ..Overrides::default() }.message_type(Some(info))?)?)
        };
        let make_writer = move |own: &SchemaInfo| -> Result<Write<T>, Error> {
            let format = format_of(own)?;
            Ok(Arc::new(move |value, out| Ok(format.write(&value.clone().into(), Origin::Program, out)?)))
        };
        let own = info.clone();
        let make_reader = move |written: Option<&SchemaInfo>| {
            check_kind(own.kind, written)?;
            // The topic's character set counts, unless the consumer names one.
            let trusted = written.filter(|written| written.kind == own.kind && !own.properties.contains_key(CHARSET));
            let format = format_of(trusted.unwrap_or(&own))?;
            Ok(Read::new(move |parts| {
                let value = format.read(payload_of(parts)?.into(), &mut Scratch::default())?;
                take(value).ok_or_else(|| ErrorKind::Value.because("the date is beyond the years of the calendar"))
            }))
        };
        Self::new(Some(info), make_writer, make_reader)
    }
}

fn integer<T: TryFrom<i64>>(value: Value) -> Option<T> {
    value.as_i64()?.try_into().ok()
}

macro_rules! take {
    ($variant:ident) => {
        |value| if let Value::$variant(inner) = value { Some(inner) } else { None }
    };
}

macro_rules! primitives {
    ($($(#[$doc:meta])+ $name:ident: $rust:ty, $kind:ident, $order:ident, $take:expr;)+) => {$(
        impl Schema<$rust> {
            $(#[$doc])+
            pub fn $name() -> Self {
                Self::primitive(SchemaInfo::new(SchemaType::$kind, ""), ByteOrder::$order, $take)
            }
        }
    )+};
}

primitives! {
    /// `BOOLEAN`.
    boolean: bool, Boolean, BigEndian, take!(Boolean);
    /// `INT8`.
    int8: i8, Int8, BigEndian, integer;
    /// `INT16`.
    int16: i16, Int16, BigEndian, integer;
    /// `INT32`.
    int32: i32, Int32, BigEndian, integer;
    /// `INT64`.
    int64: i64, Int64, BigEndian, integer;
    /// `INT16` as Pulsar's Go client writes it, which no other client reads correctly.
    int16_little_endian: i16, Int16, LittleEndian, integer;
    /// `INT32` as Pulsar's Go client writes it, which no other client reads correctly.
    int32_little_endian: i32, Int32, LittleEndian, integer;
    /// `INT64` as Pulsar's Go client writes it, which no other client reads correctly.
    int64_little_endian: i64, Int64, LittleEndian, integer;
    /// `FLOAT`.
    float: f32, Float, BigEndian, take!(Float);
    /// `DOUBLE`.
    double: f64, Double, BigEndian, take!(Double);
    /// `STRING`. It writes UTF-8, and reads the character set that the topic's schema names.
    string: String, String, BigEndian, take!(String);
    /// `TIMESTAMP`: an instant in milliseconds.
    timestamp: DateTime<Utc>, Timestamp, BigEndian, take!(Timestamp);
    /// `DATE`, which is an instant in milliseconds too, like `java.util.Date`.
    date: DateTime<Utc>, Date, BigEndian, take!(Timestamp);
    /// `TIME`, which is an instant in milliseconds too, like `java.sql.Time`.
    time: DateTime<Utc>, Time, BigEndian, take!(Timestamp);
    /// `INSTANT`: an instant in nanoseconds.
    instant: DateTime<Utc>, Instant, BigEndian, take!(Timestamp);
    /// `LOCAL_DATE`.
    local_date: NaiveDate, LocalDate, BigEndian, take!(Date);
    /// `LOCAL_TIME`.
    local_time: NaiveTime, LocalTime, BigEndian, take!(Time);
    /// `LOCAL_DATE_TIME`.
    local_date_time: NaiveDateTime, LocalDateTime, BigEndian, take!(LocalTimestamp);
}

impl Schema<String> {
    /// `STRING` in a character set, by Java's name for it, such as `ISO-8859-1` or `UTF-16`.
    pub fn string_in(charset: &str) -> Result<Self, Error> {
        let mut info = SchemaInfo::new(SchemaType::String, "");
        info.properties.insert(CHARSET.to_owned(), charset.to_owned());
        format_of(&info).map(|_| Self::primitive(info, ByteOrder::BigEndian, take!(String)))
    }
}
