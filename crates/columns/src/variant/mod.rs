//! Variant columns: Parquet's encoding of a value of any shape, and the fields that get typed columns beside it.

mod read;
mod shredding;
mod write;

pub use read::{Members, Names, Value};
pub use shredding::{NO_ID, Shredded, Shredding, parts};
pub(crate) use shredding::{choices, promote};
pub use write::{Member, close_array, close_object, write_names};

/// A value that holds no others.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Scalar<'a> {
    Null,
    Boolean(bool),
    Int(i32),
    Long(i64),
    Float(f32),
    Double(f64),
    /// At most 38 digits, and as many places.
    Decimal {
        unscaled: i128,
        scale: u8,
    },
    Date {
        days: i32,
    },
    Time {
        micros: i64,
    },
    Timestamp {
        micros: i64,
        zoned: bool,
    },
    TimestampNanos {
        nanos: i64,
        zoned: bool,
    },
    Text(&'a [u8]),
    Bytes(&'a [u8]),
    Uuid([u8; 16]),
}

/// The two lowest bits of a value's first byte.
mod basic {
    pub const PRIMITIVE: u8 = 0;
    pub const SHORT_TEXT: u8 = 1;
    pub const OBJECT: u8 = 2;
    pub const ARRAY: u8 = 3;
}

/// The other six, for a primitive.
mod code {
    pub const NULL: u8 = 0;
    pub const TRUE: u8 = 1;
    pub const FALSE: u8 = 2;
    pub const INT8: u8 = 3;
    pub const INT16: u8 = 4;
    pub const INT32: u8 = 5;
    pub const INT64: u8 = 6;
    pub const DOUBLE: u8 = 7;
    pub const DECIMAL4: u8 = 8;
    pub const DECIMAL8: u8 = 9;
    pub const DECIMAL16: u8 = 10;
    pub const DATE: u8 = 11;
    pub const INSTANT: u8 = 12;
    pub const TIMESTAMP: u8 = 13;
    pub const FLOAT: u8 = 14;
    pub const BYTES: u8 = 15;
    pub const TEXT: u8 = 16;
    pub const TIME: u8 = 17;
    pub const INSTANT_NANOS: u8 = 18;
    pub const TIMESTAMP_NANOS: u8 = 19;
    pub const UUID: u8 = 20;
}

const VERSION: u8 = 1;
