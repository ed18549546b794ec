//! Follows one thread by its clocks alone, where perf events are refused.

use std::ops::Range;

use kroof_process::threads::ThreadId;
use kroof_process::{clocks, scheduling};

use super::activity::{Activity, Unsampled};

pub struct Poll {
    thread: ThreadId,
    running: u64,
    run_delay: u64,
}

impl Poll {
    /// For a thread that has started since the last window, and so counts from 0.
    pub fn of_new(thread: ThreadId) -> Self {
        Self {
            thread,
            running: 0,
            run_delay: 0,
        }
    }

    /// For a thread that is counted from now.
    pub fn from_now(thread: ThreadId) -> Self {
        let mut poll = Self::of_new(thread);
        poll.collect(&(0..0));
        poll
    }

    /// What the thread did in `window`, which ends now. The scheduler tells of a wait only when it
    /// is over, so the shares are right only in the sum over several windows.
    pub fn collect(&mut self, window: &Range<u64>) -> Activity {
        let mut activity = Activity::default();
        if let Some(running) = clocks::thread_cpu(self.thread).filter(|&now| now > self.running) {
            let run_delay = scheduling::run_delay(self.thread).unwrap_or(self.run_delay);
            let waited = run_delay.saturating_sub(self.run_delay);
            activity.unsampled.push(Unsampled::new(
                window.clone(),
                running - self.running,
                waited,
            ));
            (self.running, self.run_delay) = (running, run_delay);
        }
        activity
    }
}
