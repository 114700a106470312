//! The schema types of Rust's own types.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::rc::Rc;
use std::sync::Arc;

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, Utc};

use super::DataType;
use crate::SchemaType;

/// A type that knows its schema. Derive it beside serde's `Serialize` and `Deserialize`.
///
/// | Rust | Schema |
/// |---|---|
/// | A struct with named fields | A record |
/// | A struct with one unnamed field | That field's type |
/// | An enum without data | An enum. Declared numbers let it read the numbers that Python's client writes into JSON |
/// | An enum whose variants all have data | A union |
/// | `Option<T>` | Null or `T`, with null as the default |
/// | `i8`, `i16`, `i32`, `u8`, `u16`; other integers | `int`; `long` |
/// | `Vec<u8>`; other lists and sets; maps | `bytes`; `array`; `map` |
/// | `Uuid`, `NaiveDate`, `NaiveTime`, `NaiveDateTime`, `DateTime<Utc>` | Avro's logical types, in microseconds |
///
/// The derive follows serde's `rename`, `rename_all`, `alias`, `default`, `skip`, `transparent`, `untagged` and `other`,
/// and takes fields' doc comments. It has two attributes of its own:
///
/// ```
/// # use frazil_pulsar::{DataType, Described};
/// #[derive(serde::Serialize, serde::Deserialize, Described)]
/// #[pulsar(namespace = "shop")]
/// struct Payment {
///     #[pulsar(data_type = DataType::decimal(12, 2))]
///     amount: String,
///     #[serde(default)]
///     attempts: i32,
/// }
/// ```
pub trait Described {
    /// The type that a field of this Rust type has.
    fn data_type() -> DataType;

    /// That of a list of these, which for `u8` is bytes.
    #[doc(hidden)]
    fn list_type() -> DataType {
        DataType::list(Self::data_type())
    }
}

macro_rules! describe {
    ($($(<$($parameter:ident $(: $bound:ident)?),+>)? for $($rust:ty)|+ => $ty:expr;)+) => {
        $(describe!(@each [$($($parameter $(: $bound)?),+)?] [$($rust)|+] $ty);)+
    };
    (@each $parameters:tt [$($rust:ty)|+] $ty:expr) => {
        $(describe!(@one $parameters $rust, $ty);)+
    };
    (@one [$($parameters:tt)*] $rust:ty, $ty:expr) => {
        impl<$($parameters)*> Described for $rust {
            fn data_type() -> DataType {
                $ty.into()
            }
        }
    };
}

describe! {
    for bool => SchemaType::Boolean;
    for i8 | i16 | i32 | u16 => SchemaType::Int32;
    for i64 | u32 | u64 | isize | usize => SchemaType::Int64;
    for f32 => SchemaType::Float;
    for f64 => SchemaType::Double;
    for String | Box<str> | Arc<str> | Cow<'_, str> | char => SchemaType::String;
    for () => DataType::null();
    for uuid::Uuid => DataType::uuid();
    for NaiveDate => SchemaType::LocalDate;
    for NaiveTime => SchemaType::LocalTime;
    for NaiveDateTime => SchemaType::LocalDateTime;
    for DateTime<Utc> => SchemaType::Instant;
    <T: Described> for Option<T> => DataType::optional(T::data_type());
    <T: Described> for Box<T> | Arc<T> | Rc<T> => T::data_type();
    <T: Described> for Vec<T> | VecDeque<T> | BTreeSet<T> => T::list_type();
    <T: Described, S> for HashSet<T, S> => T::list_type();
    <K, V: Described> for BTreeMap<K, V> => DataType::map(V::data_type());
    <K, V: Described, S> for HashMap<K, V, S> => DataType::map(V::data_type());
}

impl<T: Described, const N: usize> Described for [T; N] {
    fn data_type() -> DataType {
        T::list_type()
    }
}

impl Described for u8 {
    fn data_type() -> DataType {
        SchemaType::Int32.into()
    }

    fn list_type() -> DataType {
        SchemaType::Bytes.into()
    }
}
