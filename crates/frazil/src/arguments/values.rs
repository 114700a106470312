//! What the values of many flags have in common: they may be empty, secret or wrong.

use std::fmt::Display;

use frazil_engine::{Error, ErrorKind};
use frazil_pulsar::raw::Secret;

pub(super) fn mistake(flag: &str, why: impl Display) -> Error {
    ErrorKind::Usage.because(format_args!("{flag}: {why}"))
}

/// What the flag has, or what it names as `env:NAME` or `file:PATH`.
pub(super) fn read_secret(flag: &str, what: &'static str, value: &Option<String>) -> Result<Option<String>, Error> {
    let read = |text| Secret::value(what, text, "".as_ref())?.read();
    given(value).map(read).transpose().map_err(|why| mistake(flag, why))
}

/// An empty flag switches off what the environment has.
pub(super) fn given(flag: &Option<String>) -> Option<&str> {
    flag.as_deref().filter(|text| !text.is_empty())
}

/// Gives these structs a `Debug` that shows none of their fields.
macro_rules! hide_secrets {
    ($($flags:ident),*) => {$(
        impl std::fmt::Debug for $flags {
            fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                out.debug_struct(stringify!($flags)).finish_non_exhaustive()
            }
        }
    )*};
}

pub(super) use hide_secrets;
