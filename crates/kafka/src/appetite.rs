//! How much to ask a broker for at once. No I/O.
//!
//! librdkafka decompresses an answer whole, so the memory that a fetch takes depends on the messages. Fetches begin
//! small, and grow while that fits.

const FIRST_BYTES: usize = 64 << 10;
/// A broker sends one whole batch however little is asked for.
const LEAST_BYTES: usize = 4 << 10;
const STEP: usize = 4;

#[derive(Debug, Clone, Copy)]
pub struct Appetite {
    /// The memory that librdkafka may take for messages.
    window: usize,
    fetch_bytes: usize,
    /// Lowered once a size has proved too large, so that it does not swing.
    most_bytes: usize,
    /// Since the size was set: the memory of all messages, and of the most that have waited at once.
    taken: usize,
    peak: usize,
}

impl Appetite {
    pub fn new(window: usize) -> Self {
        Self { window, fetch_bytes: FIRST_BYTES, most_bytes: (window / 16).max(FIRST_BYTES), taken: 0, peak: 0 }
    }

    pub(crate) fn fetch_bytes(&self) -> usize {
        self.fetch_bytes
    }

    /// No fetch is sent while this much is waiting.
    pub(crate) fn queue_bytes(&self) -> usize {
        self.window / 4
    }

    pub(crate) fn note(&mut self, taken: usize, waiting: usize) {
        (self.taken, self.peak) = (self.taken.saturating_add(taken), self.peak.max(taken + waiting));
    }

    /// Another size, if there is a better one.
    pub(crate) fn corrected(&self) -> Option<Self> {
        let resized = |fetch_bytes, most_bytes| Self { fetch_bytes, most_bytes, ..Self::new(self.window) };
        let better = if self.peak > self.window {
            let smaller = (self.fetch_bytes / STEP).max(LEAST_BYTES);
            resized(smaller, smaller)
        } else if self.taken > self.window && self.peak <= self.window * 3 / 4 {
            resized((self.fetch_bytes * STEP).min(self.most_bytes), self.most_bytes)
        } else {
            *self
        };
        (better.fetch_bytes != self.fetch_bytes).then_some(better)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const WINDOW: usize = 16 << 20;

    /// The sizes that are tried, in KiB, while a full queue waits and each fetch expands by a factor.
    fn sizes(factor: usize) -> Vec<usize> {
        let next = |appetite: &Appetite| {
            let mut appetite = *appetite;
            let fetch = appetite.fetch_bytes * factor;
            (0..=WINDOW / fetch).for_each(|_| appetite.note(fetch, appetite.queue_bytes()));
            appetite.corrected()
        };
        std::iter::successors(Some(Appetite::new(WINDOW)), next).map(|appetite| appetite.fetch_bytes >> 10).collect()
    }

    #[test]
    fn fetches_settle_on_a_size_that_fits() {
        assert_eq!(sizes(3), [64, 256, 1024]);
        assert_eq!(sizes(20), [64, 256, 1024, 256]);
        assert_eq!(sizes(150), [64]);
        assert_eq!(sizes(5000), [64, 16, 4]);
    }
}
