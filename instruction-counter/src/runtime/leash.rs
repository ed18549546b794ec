//! What ends a thread's count before a hook does. The thread then goes on natively.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Acquire};
use std::time::{Duration, Instant};

/// A thread on a leash passes the dispatcher after at most so many turns of loops.
pub const TURNS_BETWEEN_LOOKS: u64 = 1 << 18;

#[derive(Clone, Default)]
pub struct Leash {
    /// The time that counting may add, and when it could have added that much at the earliest.
    pub allowance: Option<(Duration, Instant)>,
    /// Whether the threads that it starts are left to run natively.
    pub spares_new_threads: bool,
    /// Set when the count that the thread works for has ended.
    pub cut: Option<Arc<AtomicBool>>,
}

impl Leash {
    pub fn is_on(&self) -> bool {
        self.allowance.is_some() || self.cut.is_some()
    }

    pub fn is_cut(&self) -> bool {
        self.cut.as_ref().is_some_and(|cut| cut.load(Acquire))
    }

    /// Whether it is time to call [`Leash::affords`].
    pub fn is_due(&self) -> bool {
        self.allowance.is_some_and(|(_, due)| Instant::now() >= due)
    }

    /// Whether the count may go on, having `added` so much time.
    pub fn affords(&mut self, added: Duration) -> bool {
        self.allowance.as_mut().is_none_or(|(allowance, due)| {
            let left = allowance.saturating_sub(added);
            *due = Instant::now() + left;
            left > *allowance / 16
        })
    }
}
