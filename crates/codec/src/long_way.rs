//! The switch with which tests and fuzz targets compare the short cuts with the general readers.

use std::cell::Cell;

thread_local! {
    static GOES_THE_LONG_WAY: Cell<bool> = const { Cell::new(false) };
}

/// For this thread. It has no effect outside this crate's tests and the fuzzer's build.
pub fn go_the_long_way(goes: bool) {
    GOES_THE_LONG_WAY.set(goes);
}

#[inline(always)]
pub(crate) fn takes_short_cuts() -> bool {
    !(cfg!(any(test, fuzzing)) && GOES_THE_LONG_WAY.get())
}
