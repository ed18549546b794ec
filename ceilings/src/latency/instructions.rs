//! Times the loops of single instructions, in trials too short for most to be interrupted.

use std::time::Instant;

use kroof_core::profile::{Latencies, Operation, OperationCost};

use super::loops::{self, Loop, STEPS, Timed};

const TRIAL_SECONDS: f64 = 20e-6;
/// Trials in a row: the first wakes the vector units and fills the predictors.
const REPEATS: u32 = 3;

/// The least time that a loop's step has taken so far.
struct Stopwatch {
    timed: Loop,
    step: f64,
}

impl Stopwatch {
    fn new(timed: Loop) -> Self {
        // Slower than any step, so that the first trial is short.
        Self { timed, step: 1e-6 }
    }

    /// `clock` is what reading the clock adds to a trial.
    fn try_again(&mut self, clock: f64) {
        let mut operands = self.timed.operands();
        let length = TRIAL_SECONDS.max(50.0 * clock);
        for _ in 0..REPEATS {
            let iterations = (length / self.step / STEPS as f64).ceil() as u64;
            let start = Instant::now();
            self.timed.run(iterations, &mut operands);
            let seconds = start.elapsed().as_secs_f64();
            // A trial that turns out short only sets the length of the next.
            let seconds = (seconds - clock).max(length / 4.0);
            self.step = self.step.min(seconds / (iterations * STEPS) as f64);
        }
    }
}

/// The best times of all the loops.
pub(super) struct Instructions {
    basics: [Stopwatch; 10],
    /// With the dependent and the independent loop.
    operations: Vec<(Timed, [Stopwatch; 2])>,
}

impl Instructions {
    pub fn new() -> Self {
        let basics = [
            loops::CYCLE,
            loops::ISSUE,
            loops::LOAD,
            loops::STORE,
            loops::STORE_TO_LOAD,
            loops::ATOMIC,
            loops::NORMAL_PRODUCT,
            loops::SUBNORMAL_PRODUCT,
            loops::FORESEEN_BRANCH,
            loops::RANDOM_BRANCH,
        ];
        let with_watches = |timed: Timed| {
            let watches = [timed.dependent, timed.independent].map(Stopwatch::new);
            (timed, watches)
        };
        Self {
            basics: basics.map(Stopwatch::new),
            operations: (loops::instructions().into_iter().map(with_watches)).collect(),
        }
    }

    /// Gives every loop a few more trials.
    pub fn round(&mut self) {
        let clock = (0..100)
            .map(|_| Instant::now().elapsed().as_secs_f64())
            .fold(f64::INFINITY, f64::min);
        let operations = self.operations.iter_mut().flat_map(|(_, watches)| watches);
        for watch in self.basics.iter_mut().chain(operations) {
            watch.try_again(clock);
        }
    }

    /// The costs that involve neither other cores nor memory beyond L1.
    pub fn latencies(&self) -> Latencies {
        #[rustfmt::skip]
        let [cycle, issue, load, store, store_to_load, atomic, normal, subnormal, foreseen, random] =
            self.basics.each_ref().map(|watch| watch.step);
        let mut latencies = Latencies {
            cycle,
            issue: issue / loops::ISSUED,
            load_interval: load,
            store_interval: store,
            store_to_load,
            atomic,
            branch_miss: 2.0 * (random - foreseen).max(0.0),
            subnormal: (subnormal - normal).max(0.0),
            ..Latencies::default()
        };
        for (timed, [dependent, independent]) in &self.operations {
            let padding = timed.padding.map_or(0.0, |padding| match padding {
                Operation::Integer => cycle,
                _ => (latencies.cost(padding, timed.element_bytes, timed.lanes))
                    .map_or(0.0, |cost| cost.latency),
            });
            // No instruction is faster when it has to wait.
            let latency = (dependent.step - padding).max(cycle);
            latencies.operations.push(OperationCost {
                operation: timed.operation,
                element_bytes: timed.element_bytes,
                lanes: timed.lanes,
                latency,
                interval: independent.step.min(latency),
            });
        }
        latencies
    }
}
