//! Rust's own types to and from generic values, so that they go through the same readers and writers as all else.

mod from_value;
mod to_value;

use std::fmt::Display;

pub(crate) use from_value::Typed;
pub use from_value::from_value;
pub use to_value::to_value;

use crate::{Fault, FaultKind};

impl serde::ser::Error for Fault {
    fn custom<T: Display>(message: T) -> Self {
        FaultKind::InvalidValue.because(message)
    }
}

impl serde::de::Error for Fault {
    fn custom<T: Display>(message: T) -> Self {
        FaultKind::WrongType.because(message)
    }
}
