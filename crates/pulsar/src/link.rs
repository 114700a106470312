//! A producer's or consumer's hold on one partition, which is taken again whenever it is lost.

use std::pin::Pin;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until};

use crate::raw::{Error, Refusal};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
const FIRST_TRIES: u32 = 5;
/// How often a topic is asked whether it has gained partitions, as in Java.
pub(crate) const PARTITION_CHECK_INTERVAL: Duration = Duration::from_secs(60);

pub(crate) enum Link<T> {
    Up(T),
    /// Ends with an error only if trying again would not help.
    Down(Pin<Box<dyn Future<Output = Result<T, Error>> + Send>>),
}

impl<T> Link<T> {
    /// Begins with a pause, in which the owner drops what it held before.
    pub fn down<F>(attempt: impl Fn() -> F + Send + 'static) -> Self
    where
        F: Future<Output = Result<T, Error>> + Send,
    {
        Self::Down(Box::pin(async move {
            let mut pause = FIRST_PAUSE;
            loop {
                sleep(pause.mul_f64(0.75 + fastrand::f64() / 2.0)).await;
                match attempt().await {
                    Err(error) if error.is_passing() && pause == LONGEST_PAUSE => {
                        tracing::warn!("{error}; trying again")
                    }
                    Err(error) if error.is_passing() => tracing::debug!("{error}; trying again"),
                    outcome => return outcome,
                }
                pause = (2 * pause).min(LONGEST_PAUSE);
            }
        }))
    }

    pub fn up(&self) -> Option<&T> {
        if let Self::Up(held) = self { Some(held) } else { None }
    }
}

/// For a first contact. A topic that is just being loaded is waited for; a broker that is not there is more likely a
/// wrong address than an outage.
pub(crate) async fn at_first<T, F: Future<Output = Result<T, Error>>>(attempt: impl Fn() -> F) -> Result<T, Error> {
    for tries in 1..FIRST_TRIES {
        match attempt().await {
            Err(Error::Interrupted(_) | Error::Refused { refusal: Refusal::NotReady | Refusal::Passing, .. }) => {}
            outcome => return outcome,
        }
        sleep(FIRST_PAUSE * 2_u32.pow(tries)).await;
    }
    attempt().await
}

/// Never returns if there is no deadline.
pub(crate) async fn until(deadline: Option<Instant>) {
    match deadline {
        Some(deadline) => sleep_until(deadline).await,
        None => std::future::pending().await,
    }
}

/// Nothing that these locks guard is left half-changed by a panic.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
