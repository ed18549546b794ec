//! Keeps other threads from launching kernels while one thread reads the counters, which see all.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use kroof_core::lock;

/// The longest that a thread is held up. It then goes on, and spoils the sample.
const HOLD: Duration = Duration::from_secs(2);
/// The longest wait for others to finish their calls, which may be waiting for this thread.
const DRAIN: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Gate {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    inside: u32,
    closed: bool,
}

impl Gate {
    fn wait<'a>(
        &self,
        state: MutexGuard<'a, State>,
        limit: Duration,
        until: fn(&State) -> bool,
    ) -> MutexGuard<'a, State> {
        if until(&state) {
            return state;
        }
        let waited = self
            .changed
            .wait_timeout_while(state, limit, |state| !until(state));
        waited.unwrap_or_else(PoisonError::into_inner).0
    }

    /// Enters, and with `alone` tries to be the only one inside. Returns whether it is.
    pub fn enter(&self, alone: bool) -> bool {
        let mut state = self.wait(lock(&self.state), HOLD, |state| !state.closed);
        state.inside += 1;
        if !alone || state.closed {
            return false;
        }
        state.closed = true;
        let mut state = self.wait(state, DRAIN, |state| state.inside == 1);
        if state.inside > 1 {
            state.closed = false;
            self.changed.notify_all();
        }
        state.closed
    }

    /// Leaves; `alone` is what entering returned.
    pub fn leave(&self, alone: bool) {
        let mut state = lock(&self.state);
        state.inside -= 1;
        if state.closed {
            state.closed = !alone;
            self.changed.notify_all();
        }
    }
}
