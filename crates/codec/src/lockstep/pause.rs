//! Not trying, for a while, where most messages are dropped and so read twice.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

const MOST_FAILURES: u32 = 7;

/// Shared by the workers. If they miscount, that costs only time.
#[derive(Debug, Default)]
pub(super) struct Pause {
    /// In a row.
    failures: AtomicU32,
    groups: AtomicU32,
}

impl Pause {
    pub fn skips_group(&self) -> bool {
        self.groups.fetch_update(Relaxed, Relaxed, |groups| groups.checked_sub(1)).is_ok()
    }

    /// The first failure costs no pause, since something may have been learnt from it.
    pub fn note(&self, has_failed: bool) {
        let failures = if has_failed { (self.failures.load(Relaxed) + 1).min(MOST_FAILURES) } else { 0 };
        self.failures.store(failures, Relaxed);
        self.groups.store((1_u32 << failures >> 1).saturating_sub(1), Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_grows_with_each_failure_and_ends_with_a_success() {
        let pause = Pause::default();
        let skipped_after = |has_failed| {
            pause.note(has_failed);
            (0..).take_while(|_| pause.skips_group()).count()
        };
        assert_eq!([true; 9].map(skipped_after), [0, 1, 3, 7, 15, 31, 63, 63, 63]);
        assert_eq!([false, true, true].map(skipped_after), [0, 0, 1]);
    }
}
