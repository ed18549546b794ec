//! The time of a launch without what its thread spent off the processor, which says nothing of its size.

use kroof_process::clocks;

/// Reading the processor time is a system call. It is made after launches of so many seconds, and
/// before a launch if the last reading is so many nanoseconds old.
const LONG_SECONDS: f64 = 500e-6;
const STALE: u64 = 500_000;

/// One thread's last reading of both clocks.
#[derive(Default)]
pub struct Preemption {
    wall: u64,
    cpu: u64,
}

impl Preemption {
    pub fn begin(&mut self) {
        let wall = clocks::monotonic();
        if wall - self.wall > STALE {
            (self.wall, self.cpu) = (wall, clocks::own_cpu());
        }
    }

    /// The part of the launch's `seconds` that the thread was running.
    pub fn end(&mut self, seconds: f64) -> f64 {
        if seconds < LONG_SECONDS {
            return seconds;
        }
        let (wall, cpu) = (clocks::monotonic(), clocks::own_cpu());
        let passed = (wall - std::mem::replace(&mut self.wall, wall)) as f64 * 1e-9;
        let ran = cpu.saturating_sub(std::mem::replace(&mut self.cpu, cpu)) as f64 * 1e-9;
        // A loss that would fit between the last reading and the launch may have happened there.
        match ran < seconds {
            true => (seconds - (passed - ran)).max(0.0),
            false => seconds,
        }
    }
}
