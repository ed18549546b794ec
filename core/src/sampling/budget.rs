//! How much time sampling may add to the run.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

/// The part of an allowance that is there from the start.
const RELEASED_AT_ONCE: f64 = 0.25;

/// The time that the paths of one component may spend on counting, together.
#[derive(Debug)]
pub struct Budget {
    clock: fn() -> f64,
    started: f64,
    share: f64,
    allowance: f64,
    release_seconds: Option<f64>,
    spent_nanoseconds: AtomicU64,
}

impl Budget {
    /// `share` of the time since now, and `allowance` seconds more so that short runs get samples.
    pub fn new(share: f64, allowance: f64) -> Self {
        static EPOCH: OnceLock<Instant> = OnceLock::new();
        let clock = || EPOCH.get_or_init(Instant::now).elapsed().as_secs_f64();
        Self::with_clock(share, allowance, clock)
    }

    /// The same, by a `clock` that tells seconds.
    pub fn with_clock(share: f64, allowance: f64, clock: fn() -> f64) -> Self {
        Self {
            clock,
            started: clock(),
            share,
            allowance,
            release_seconds: None,
            spent_nanoseconds: AtomicU64::new(0),
        }
    }

    /// Releases the allowance over so many `seconds`. A run's first steps are often unlike the rest,
    /// and must not take all of the samples.
    pub fn spread_over(self, seconds: f64) -> Self {
        Self {
            release_seconds: Some(seconds),
            ..self
        }
    }

    /// Whether `seconds` more would stay within it.
    pub fn affords(&self, seconds: f64) -> bool {
        seconds <= self.balance()
    }

    /// The seconds that may still be spent.
    pub fn balance(&self) -> f64 {
        self.funds().balance
    }

    /// The time so far, without what sampling added.
    pub fn run_seconds(&self) -> f64 {
        self.funds().run_seconds
    }

    /// Notes that sampling added `seconds`.
    pub fn spend(&self, seconds: f64) {
        self.spent_nanoseconds
            .fetch_add((seconds * 1e9) as u64, Relaxed);
    }

    pub(super) fn share(&self) -> f64 {
        self.share
    }

    pub(super) fn funds(&self) -> Funds {
        let spent = self.spent_nanoseconds.load(Relaxed) as f64 * 1e-9;
        let run_seconds = (self.clock)() - self.started - spent;
        let released = self.release_seconds.map_or(1.0, |seconds| {
            (RELEASED_AT_ONCE + run_seconds / seconds).clamp(0.0, 1.0)
        });
        let balance = released * self.allowance + self.share * run_seconds - spent;
        Funds {
            run_seconds,
            balance,
            allowance: self.allowance,
        }
    }
}

/// The state of a [`Budget`] at one moment.
pub(super) struct Funds {
    /// The time so far, without what sampling added.
    pub run_seconds: f64,
    /// The seconds that may still be spent.
    pub balance: f64,
    pub allowance: f64,
}
