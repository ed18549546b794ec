//! The time-stamp counter where it is steady, else the monotonic clock.

use std::time::Instant;

use kroof_core::recorder::Clock;

/// The counter is scaled against the monotonic clock over at least this many nanoseconds.
const SHORTEST_CALIBRATION: u64 = 200_000;

#[derive(Debug, Clone, Copy)]
pub struct Ticks {
    use_counter: bool,
    origin: Instant,
    /// The ticks and the nanoseconds at one moment.
    first: (u64, u64),
}

impl Ticks {
    pub fn start() -> Self {
        // The kernel withdraws the counter from this list when it finds it out of step between cores.
        let sources = std::fs::read_to_string(
            "/sys/devices/system/clocksource/clocksource0/available_clocksource",
        );
        let trusted =
            sources.is_ok_and(|sources| sources.split_whitespace().any(|source| source == "tsc"));
        let mut clock = Self {
            use_counter: cfg!(target_arch = "x86_64") && trusted,
            origin: Instant::now(),
            first: (0, 0),
        };
        clock.first = clock.read_both();
        clock
    }

    #[inline(never)]
    fn nanoseconds(&self) -> u64 {
        self.origin.elapsed().as_nanos() as u64
    }

    /// The tightest of a few tries, in case the thread was interrupted between its readings.
    fn read_both(&self) -> (u64, u64) {
        let tries = [(); 5].map(|()| {
            let (before, nanoseconds, after) = (self.now(), self.nanoseconds(), self.now());
            (
                after.wrapping_sub(before),
                before.midpoint(after),
                nanoseconds,
            )
        });
        let (_, ticks, nanoseconds) = tries.into_iter().min().unwrap_or_default();
        (ticks, nanoseconds)
    }
}

impl Clock for Ticks {
    #[inline(always)]
    fn now(&self) -> u64 {
        #[cfg(target_arch = "x86_64")]
        if self.use_counter {
            // SAFETY: every x86-64 processor has the instruction, and it touches no memory.
            return unsafe { std::arch::x86_64::_rdtsc() };
        }
        self.nanoseconds()
    }

    fn seconds_per_tick(&self) -> f64 {
        if !self.use_counter {
            return 1e-9;
        }
        while self.nanoseconds() < self.first.1 + SHORTEST_CALIBRATION {
            std::hint::spin_loop();
        }
        let (ticks, nanoseconds) = self.read_both();
        (nanoseconds - self.first.1) as f64 * 1e-9
            / ticks.saturating_sub(self.first.0).max(1) as f64
    }
}
