//! Waiting out an outage.

use std::sync::Mutex;
use std::time::Duration;

use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use crate::monitor::TableMonitor;
use crate::{Error, ErrorKind, locked};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// A job that has been told to stop tries this many more times, a second apart, to commit what it has read.
const TRIES_AFTER_STOP: u32 = 3;

/// Pauses that double, and start small again after a quiet spell.
#[derive(Debug, Default)]
pub(crate) struct Backoff {
    last: Option<(Instant, Duration)>,
}

impl Backoff {
    pub fn next_pause(&mut self) -> Duration {
        let recent = self.last.filter(|(at, _)| at.elapsed() < 6 * LONGEST_PAUSE);
        let pause = recent.map_or(FIRST_PAUSE, |(_, pause)| (2 * pause).min(LONGEST_PAUSE));
        self.last = Some((Instant::now(), pause));
        pause
    }
}

/// A thousand partitions lose their broker together, and one line says it all.
#[derive(Debug, Default)]
pub(crate) struct OutageWarning {
    last: Mutex<Option<Instant>>,
}

impl OutageWarning {
    const INTERVAL: Duration = Duration::from_secs(5);

    pub fn give(&self, error: &Error) {
        let mut last = locked(&self.last);
        if last.is_none_or(|last| last.elapsed() >= Self::INTERVAL) {
            *last = Some(Instant::now());
            tracing::warn!("{error}; trying again");
        }
    }
}

pub(crate) struct Patience<'a> {
    backoff: Backoff,
    waits_for_room: bool,
    stop: &'a CancellationToken,
    tries_after_stop: u32,
    monitor: &'a TableMonitor,
}

impl<'a> Patience<'a> {
    pub fn new(waits_for_room: bool, stop: &'a CancellationToken, monitor: &'a TableMonitor) -> Self {
        Self { backoff: Backoff::default(), waits_for_room, stop, tries_after_stop: 0, monitor }
    }

    /// Repeats a call to the catalog or the storage until it succeeds, or fails in a way that waiting will not cure.
    pub async fn retry<T>(mut self, mut call: impl AsyncFnMut() -> Result<T, frazil_table::Error>) -> Result<T, Error> {
        let mut outcome = call().await;
        while let Err(error) = outcome {
            self.wait_out(error.into()).await?;
            outcome = call().await.inspect(|_| self.monitor.recovered());
        }
        Ok(outcome?)
    }

    /// Returns when it is time to try again, or gives the error back if it is not worth it.
    pub async fn wait_out(&mut self, error: Error) -> Result<(), Error> {
        match error.kind {
            ErrorKind::Unavailable => {}
            ErrorKind::Full if self.waits_for_room => {}
            ErrorKind::Full => {
                return Err(
                    ErrorKind::Failed.because(format_args!("{error}; nothing is lost, so make room and run again"))
                );
            }
            _ => return Err(error),
        }
        if self.stop.is_cancelled() {
            self.tries_after_stop += 1;
            if self.tries_after_stop > TRIES_AFTER_STOP {
                return Err(
                    ErrorKind::Failed.because(format_args!("{error}; what is not committed will be read again"))
                );
            }
            sleep(Duration::from_secs(1)).await;
            return Ok(());
        }
        self.monitor.troubled(&error);
        let pause = self.backoff.next_pause();
        tracing::warn!("{error}; trying again in {pause:?}");
        self.stop.run_until_cancelled(sleep(pause)).await;
        Ok(())
    }
}
