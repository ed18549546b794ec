//! Tries the roofline's formulas on kernels whose counts are known: event tables hold errors, and a
//! virtual PMU may accept an event and count nothing.

#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
mod kernels;

use crate::plan::{EventPlan, PlannedMetric};
use kroof_core::component::Unavailable;
use kroof_process::threads;
use std::collections::HashMap;

/// How often an arithmetic kernel repeats its three instructions, which do four operations a lane.
const ROUNDS: usize = 1000;
/// Speculated operations, which Arm counts, add a little.
const FLOP_TOLERANCE: f64 = 0.05;
const STREAM_BYTES: usize = 128 * 1024;
/// Prefetchers read past the end, and the code has misses of its own.
const TRAFFIC_TOLERANCE: f64 = 0.25;
/// Interrupts and other users of the counters can spoil a try.
const TRIES: usize = 3;

struct Arithmetic {
    /// The vector's width; `None` for scalars.
    bits: Option<u32>,
    precision: &'static str,
    lanes: u32,
    run: fn(),
}

impl Arithmetic {
    fn pair(bits: Option<u32>, double: fn(), single: fn()) -> [Self; 2] {
        [("dp", 64, double), ("sp", 32, single)].map(|(precision, size, run)| Self {
            bits,
            precision,
            lanes: bits.map_or(1, |bits| bits / size),
            run,
        })
    }
}

/// A kernel, and what the metrics should say of it.
struct Trial<'a> {
    description: String,
    prepare: &'a dyn Fn(),
    run: &'a dyn Fn(),
    /// The size of its work, of which the tolerance is a share.
    size: f64,
    tolerance: f64,
    /// What the metric of this name should be, if the trial concerns it.
    expected: &'a dyn Fn(&str) -> Option<f64>,
}

/// Withdraws from `plan` each `flops*` and `bytes_*` metric that miscounts a known kernel.
pub fn check_roofline_formulas(plan: &mut EventPlan) {
    let mut failures = HashMap::new();
    let arithmetic = kernels::arithmetic();
    for kernel in &arithmetic {
        let size = (4 * ROUNDS) as f64 * f64::from(kernel.lanes);
        let width = kernel
            .bits
            .map_or("scalar".into(), |bits| format!("{bits}-bit"));
        let expected = |name: &str| match name.strip_prefix("flops")?.trim_start_matches('_') {
            precision if precision.is_empty() || precision == kernel.precision => Some(size),
            _ => Some(0.0),
        };
        let description = format!("{width} {} arithmetic", kernel.precision);
        let trial = Trial {
            description,
            prepare: &|| (),
            run: &kernel.run,
            size,
            tolerance: FLOP_TOLERANCE,
            expected: &expected,
        };
        trial.judge(plan, &mut failures);
    }
    let data = vec![1e-5 / 7.0; STREAM_BYTES / size_of::<f64>()];
    let trial = Trial {
        description: "reads from memory".into(),
        prepare: &|| kernels::evict(&data),
        run: &|| kernels::stream(&data),
        size: STREAM_BYTES as f64,
        tolerance: TRAFFIC_TOLERANCE,
        expected: &|name| name.starts_with("bytes_").then_some(STREAM_BYTES as f64),
    };
    trial.judge(plan, &mut failures);
    plan.withdraw(|metric| {
        let unchecked = arithmetic.is_empty() && metric.name.starts_with("flops");
        let reason = failures.get(&metric.name).map(String::as_str);
        let reason =
            reason.or(unchecked.then_some("its formula cannot be checked on a CPU without FMA"))?;
        Some(Unavailable::new(
            reason,
            "give a formula that is right for this CPU in KROOF_EVENT_GROUPS",
        ))
    });
}

impl Trial<'_> {
    /// Adds a reason for each metric that no try gets right.
    fn judge(&self, plan: &EventPlan, failures: &mut HashMap<String, String>) {
        let concerned = |metric: &&PlannedMetric| {
            metric.problem().is_none()
                && !failures.contains_key(&metric.name)
                && (self.expected)(&metric.name).is_some()
        };
        let mut doubted: Vec<(&PlannedMetric, Option<f64>)> = plan
            .metrics
            .iter()
            .filter(concerned)
            .map(|m| (m, None))
            .collect();
        for _ in 0..TRIES {
            let needed: Vec<usize> = doubted
                .iter()
                .flat_map(|(metric, _)| metric.events())
                .collect();
            let counts = self.count(plan, &needed);
            doubted.retain_mut(|(metric, found)| {
                *found = metric
                    .formula
                    .as_ref()
                    .ok()
                    .and_then(|formula| formula.evaluate(&|event| counts.get(&event).copied()));
                found
                    .zip((self.expected)(&metric.name))
                    .is_none_or(|(found, right)| (found - right).abs() > self.tolerance * self.size)
            });
        }
        for (metric, found) in doubted {
            let (right, kernel) = (
                (self.expected)(&metric.name).unwrap_or_default(),
                &self.description,
            );
            let reason = match found {
                Some(found) => format!(
                    "its formula gave {found:.0} instead of {right:.0} on a known kernel of {kernel}"
                ),
                None => {
                    "its events got no turn on the counters, which something else is using".into()
                }
            };
            failures.insert(metric.name.clone(), reason);
        }
    }

    /// Runs the kernel once for each set that has a `needed` event, so that nothing is multiplexed.
    fn count(&self, plan: &EventPlan, needed: &[usize]) -> HashMap<usize, f64> {
        let sets = plan
            .sets
            .iter()
            .filter(|set| set.events.iter().any(|event| needed.contains(event)));
        let counts = sets.filter_map(|planned| {
            let mut set = plan.source.open(&planned.events, threads::current()).ok()?;
            let before = set.read()?.counts.to_vec();
            (self.prepare)();
            set.switch(true).then(self.run)?;
            set.switch(false);
            let after = set.read().filter(|reading| {
                reading
                    .times
                    .is_none_or(|[enabled, running]| running >= enabled)
            })?;
            let rises = after
                .counts
                .iter()
                .zip(before)
                .map(|(after, before)| after.saturating_sub(before) as f64);
            Some(
                planned
                    .events
                    .iter()
                    .copied()
                    .zip(rises)
                    .collect::<Vec<_>>(),
            )
        });
        counts.flatten().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kernel_runs_on_this_cpu_and_leaves_its_data_alone() {
        for kernel in kernels::arithmetic() {
            (kernel.run)();
            let size = if kernel.precision == "dp" { 64 } else { 32 };
            assert_eq!(kernel.lanes * size, kernel.bits.unwrap_or(size));
        }
        let data = vec![0.5; 1000];
        kernels::evict(&data);
        kernels::stream(&data);
        assert_eq!(data, [0.5; 1000]);
    }
}
