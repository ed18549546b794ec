//! How often to sample, and how often to collect.

use std::time::Duration;

/// The nanoseconds between a thread's samples. A sample costs up to 19 µs in a virtual machine. In
/// milliseconds this is 2 less the golden ratio's fraction, so no round period is in step with it.
pub const BASE_PERIOD: u64 = 1_381_966;
/// The period is reconsidered after so many nanoseconds.
const REVIEW: u64 = 100_000_000;
/// The usual window, and the longest that many threads and paths can make it.
const WINDOWS: [Duration; 2] = [Duration::from_millis(20), Duration::from_millis(200)];
const SHORTEST_WINDOW: Duration = Duration::from_millis(1);
/// A window should last this many times as long as its collection takes.
const PAUSE: u32 = 80;

/// A kernel ends when its last thread does, so a sample of any thread delays them all. In a kernel
/// shorter than the period these delays add up, and the period must grow by as much.
pub struct Period {
    factor: u64,
    /// Since the last review: the time, and the time weighted by how many delays add up.
    elapsed: u64,
    weighted: u64,
}

impl Period {
    pub fn new() -> Self {
        Self {
            factor: 1,
            elapsed: 0,
            weighted: 0,
        }
    }

    pub fn nanoseconds(&self) -> u64 {
        self.factor * BASE_PERIOD
    }

    /// Takes in a window of `length`, in which threads ran for `running`, with these kernels.
    pub fn observe(&mut self, length: u64, running: u64, kernels: impl Iterator<Item = u64>) {
        let threads = running.div_ceil(length.max(1));
        self.elapsed += length;
        self.weighted += length;
        if threads > 1 {
            let more = |kernel: u64| BASE_PERIOD.clamp(kernel, kernel * threads) - kernel;
            self.weighted += kernels.map(more).sum::<u64>();
        }
        if self.elapsed >= REVIEW {
            let wanted = self.weighted as f64 / self.elapsed as f64;
            if !(0.6..1.3).contains(&(wanted / self.factor as f64)) {
                self.factor = (wanted - 0.25).ceil() as u64;
            }
            (self.elapsed, self.weighted) = (0, 0);
        }
    }
}

/// The length of the next window, after a collection that took `cost`. A buffer that reached `fullness`
/// should get a quarter full.
pub fn next_window(last: Duration, fullness: f64, cost: Duration) -> Duration {
    let factor = (0.25 / fullness.max(1e-3)).min(1.25);
    let longest = (PAUSE * cost).clamp(WINDOWS[0], WINDOWS[1]);
    last.mul_f64(factor).clamp(SHORTEST_WINDOW, longest)
}

/// The same where the clocks are polled.
pub fn next_polling_window(last: Duration, cost: Duration) -> Duration {
    ((3 * last + PAUSE * cost) / 4).max(SHORTEST_WINDOW)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_period_grows_with_the_threads_only_for_short_kernels() {
        let factor = |threads: u64, kernel: u64| {
            let mut period = Period::new();
            let kernels = std::iter::repeat_n(kernel, (REVIEW / kernel) as usize);
            period.observe(REVIEW, threads * REVIEW, kernels);
            period.nanoseconds() / BASE_PERIOD
        };
        assert_eq!(factor(1, 10_000), 1);
        assert_eq!(factor(64, 10_000), 64);
        assert_eq!(factor(64, 200_000), 7);
        assert_eq!(factor(64, 5_000_000), 1);
    }
}
