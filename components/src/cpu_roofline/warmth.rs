//! Whether the cache model holds what the real caches would.
//!
//! The model misses each launch that runs natively. A launch simulated alone would then fetch from
//! memory what really lies in a cache. So launches are simulated in *streaks*: from a kernel that
//! is due for a sample, through all that follow, until that kernel comes again.

use kroof_core::component::{PathId, PerPath};

/// A streak gives up waiting once some other kernel has come this often.
const PATIENCE: u32 = 8;
/// What the caches held before hardly matters to a launch that moves this many times as much.
const FLOOD: u64 = 16;

/// One thread's streak of simulated launches.
#[derive(Default)]
pub struct Streak {
    number: u64,
    /// For each kernel: the last streak that it was in, and how often.
    appearances: PerPath<(u64, u32)>,
    /// The traffic with main memory since the streak began.
    traffic: u64,
    awaited: Option<PathId>,
}

impl Streak {
    /// Whether the next launch should be simulated, although it is not due.
    pub fn goes_on(&self) -> bool {
        self.awaited.is_some()
    }

    /// Notes a launch that the model misses.
    pub fn interrupt(&mut self) {
        self.number += 1;
        (self.traffic, self.awaited) = (0, None);
    }

    /// Notes a simulated launch of `path` with this memory `traffic`, and returns whether caches of
    /// `capacity` bytes were warm for it.
    pub fn add(&mut self, path: PathId, was_due: bool, traffic: u64, capacity: u64) -> bool {
        let (streak, times) = self.appearances.entry(path);
        *times = if *streak == self.number {
            *times + 1
        } else {
            1
        };
        *streak = self.number;
        let is_warm = *times > 1 || self.traffic >= 2 * capacity || traffic >= FLOOD * capacity;
        self.traffic = self.traffic.saturating_add(traffic);
        if self.awaited == Some(path) || *times >= PATIENCE {
            self.awaited = None;
        } else if was_due && !is_warm {
            self.awaited.get_or_insert(path);
        }
        is_warm
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CAPACITY: u64 = 1000;

    #[test]
    fn a_streak_lasts_one_cycle_of_the_program() {
        let mut streak = Streak::default();
        assert!(!streak.add(PathId(1), true, 100, CAPACITY));
        assert!(!streak.add(PathId(2), false, 100, CAPACITY));
        assert!(streak.goes_on());
        assert!(streak.add(PathId(1), false, 0, CAPACITY));
        assert!(!streak.goes_on());
        streak.interrupt();
        assert!(!streak.add(PathId(1), true, 100, CAPACITY));
    }

    #[test]
    fn a_launch_that_floods_the_caches_needs_no_streak() {
        let mut streak = Streak::default();
        assert!(streak.add(PathId(1), true, 20 * CAPACITY, CAPACITY));
        assert!(!streak.goes_on());
    }

    #[test]
    fn a_kernel_that_never_returns_is_not_awaited_for_ever() {
        let mut streak = Streak::default();
        streak.add(PathId(1), true, 1, CAPACITY);
        for _ in 0..PATIENCE {
            assert!(streak.goes_on());
            streak.add(PathId(2), false, 1, CAPACITY);
        }
        assert!(!streak.goes_on());
    }
}
