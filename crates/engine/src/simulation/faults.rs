//! The seeded source of everything that goes wrong.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use fastrand::Rng;
use frazil_table::Error;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

#[derive(Debug, Default)]
pub(super) struct Dice {
    state: Mutex<State>,
}

#[derive(Debug)]
struct State {
    random: Rng,
    /// The chance of a fault at each step.
    rate: f64,
    log: Vec<String>,
}

/// No faults, but still delays, and so still a seed.
impl Default for State {
    fn default() -> Self {
        Self { random: Rng::with_seed(0), rate: 0.0, log: Vec::new() }
    }
}

impl Dice {
    pub fn new(seed: u64) -> Arc<Self> {
        Arc::new(Self { state: Mutex::new(State { random: Rng::with_seed(seed), ..State::default() }) })
    }

    pub fn set_rate(&self, rate: f64) {
        self.state.lock().unwrap().rate = rate;
    }

    pub fn below(&self, limit: u64) -> u64 {
        self.state.lock().unwrap().random.u64(..limit)
    }

    /// Whether this fault happens now. `weight` makes it more likely than others.
    pub fn strikes(&self, fault: &str, weight: f64) -> bool {
        let mut state = self.state.lock().unwrap();
        let strikes = state.random.f64() < state.rate * weight;
        state.log.extend(strikes.then(|| fault.to_owned()));
        strikes
    }

    pub fn note(&self, event: &str) {
        self.state.lock().unwrap().log.push(event.to_owned());
    }

    pub fn log(&self) -> Vec<String> {
        self.state.lock().unwrap().log.clone()
    }
}

/// One process's share of the faults.
#[derive(Debug, Clone, Default)]
pub(super) struct Faults {
    pub dice: Arc<Dice>,
    pub killed: CancellationToken,
}

impl Faults {
    /// Does a step, with a chance of a delay, a freeze, a kill or an error both before and after it.
    pub async fn around<T>(&self, step: &str, weight: f64, work: impl Future<Output = T>) -> Result<T, Error> {
        self.at(&format!("before {step}"), weight).await?;
        let outcome = work.await;
        self.at(&format!("after {step}"), weight).await.map(|()| outcome)
    }

    pub async fn at(&self, point: &str, weight: f64) -> Result<(), Error> {
        let strikes = |fault: &str| self.dice.strikes(&format!("{fault} {point}"), weight);
        sleep(Duration::from_millis(if strikes("freeze") {
            1000 + self.dice.below(60_000)
        } else {
            self.dice.below(10)
        }))
        .await;
        if strikes("kill") {
            self.killed.cancel();
            std::future::pending::<()>().await;
        }
        if strikes("error") { Err(Error::Unavailable(format!("injected {point}"))) } else { Ok(()) }
    }
}
