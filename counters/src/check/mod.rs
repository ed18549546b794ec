//! Tries the formulas for FLOPs and bytes on kernels whose counts are known: event tables hold errors,
//! and a virtual PMU may accept an event and count nothing.

#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
mod kernels;
mod levels;

pub use levels::level;

use crate::cores::{self, CoreKind};
use crate::formula::Formula;
use crate::plan::{EventPlan, PlannedMetric};
use kroof_core::profile::{Cache, Level};
use kroof_process::threads;
use std::collections::HashMap;

/// How often an arithmetic kernel repeats its three instructions, which do four operations a lane.
const ROUNDS: usize = 1000;
/// Speculated operations, which Arm counts, add a little.
const FLOP_TOLERANCE: f64 = 0.05;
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

    fn trial(&self) -> Trial {
        let (size, precision) = ((4 * ROUNDS) as f64 * f64::from(self.lanes), self.precision);
        let width = (self.bits).map_or("scalar".into(), |bits| format!("{bits}-bit"));
        let expected = move |name: &str| {
            let is_counted = name == "flops" || name.ends_with(precision);
            is_flops(name).then_some(if is_counted { size } else { 0.0 })
        };
        Trial {
            description: format!("{width} {precision} arithmetic"),
            prepare: Box::new(|| ()),
            run: Box::new(self.run),
            size,
            tolerance: FLOP_TOLERANCE,
            expected: Box::new(expected),
        }
    }
}

fn is_flops(metric: &str) -> bool {
    ["flops", "flops_dp", "flops_sp"].contains(&metric)
}

/// What the metric of this name should be, if the trial concerns it.
type Expected = dyn Fn(&str) -> Option<f64>;

/// A kernel, and what the metrics should say of it.
struct Trial {
    description: String,
    prepare: Box<dyn Fn()>,
    run: Box<dyn Fn()>,
    /// The size of its work, of which the tolerance is a share.
    size: f64,
    tolerance: f64,
    expected: Box<Expected>,
}

/// Reasons, by the name of the metric.
type Reasons = HashMap<String, String>;

#[derive(Default)]
struct Findings {
    /// The formulas that miscount.
    failures: Reasons,
    /// Those that could be checked only in part.
    doubts: Reasons,
    tried: Vec<String>,
}

/// Tries each metric of FLOPs or bytes in `plan`, and gives it its failure or a doubt, if any.
pub fn check_formulas(plan: &mut EventPlan, caches: impl FnOnce() -> Vec<Cache>) {
    let is_checked = |it: &PlannedMetric| {
        it.problem().is_none() && (is_flops(&it.name) || level(&it.name).is_some())
    };
    if !plan.metrics.iter().any(is_checked) {
        return;
    }
    let (kinds, caches, mut findings) = (cores::kinds(), caches(), Findings::default());
    let mut try_on = |kind: Option<&CoreKind>| {
        let counts_here = |it: &&PlannedMetric| kind.is_none_or(|kind| it.counts_on(kind));
        let metrics = plan.metrics.iter().filter(|it| is_checked(it));
        findings.try_here(plan, &Vec::from_iter(metrics.filter(counts_here)), &caches);
    };
    if kinds.is_empty() {
        try_on(None);
    }
    for kind in &kinds {
        kind.visit(|| try_on(Some(kind)));
    }
    for metric in plan.metrics.iter_mut().filter(|it| is_checked(it)) {
        metric.failure = match findings.tried.contains(&metric.name) {
            true => findings.failures.remove(&metric.name),
            false => {
                Some("its formula cannot be checked on the cores that this process may use".into())
            }
        };
        metric.doubts.extend(findings.doubts.remove(&metric.name));
    }
}

impl Findings {
    /// Tries `metrics` on the core that this thread is on.
    fn try_here(&mut self, plan: &EventPlan, metrics: &[&PlannedMetric], caches: &[Cache]) {
        self.tried.extend(metrics.iter().map(|it| it.name.clone()));
        let arithmetic = kernels::arithmetic();
        for kernel in &arithmetic {
            let failures = kernel.trial().judge(plan, metrics, &self.failures);
            self.failures.extend(failures);
        }
        for metric in metrics
            .iter()
            .filter(|it| arithmetic.is_empty() && is_flops(&it.name))
        {
            let reason = "its formula cannot be checked on a CPU without FMA";
            self.failures.insert(metric.name.clone(), reason.into());
        }
        let failures = levels::from_memory().judge(plan, metrics, &self.failures);
        self.failures.extend(failures);
        self.tell_levels_apart(plan, metrics, caches);
    }

    fn tell_levels_apart(
        &mut self,
        plan: &EventPlan,
        metrics: &[&PlannedMetric],
        caches: &[Cache],
    ) {
        use Level::{Dram, L2, L3};
        let is_for = |metric: &PlannedMetric, levels: &[Level]| {
            level(&metric.name).is_some_and(|level| levels.contains(&level))
        };
        let has_l3 = caches.iter().any(|cache| cache.level == 3)
            || metrics.iter().any(|metric| is_for(metric, &[L3]));
        let trials: [(_, &[_]); 3] = [(L2, &[L2, L3, Dram]), (L3, &[L3]), (L3, &[Dram])];
        for (source, concerned) in trials.into_iter().filter(|it| it.0 == L2 || has_l3) {
            let left: Vec<_> = (metrics.iter().copied())
                .filter(|it| is_for(it, concerned) && !self.failures.contains_key(&it.name))
                .collect();
            let Some(bytes) = levels::bytes_held_by(source, caches) else {
                let reason = "its level was not checked, since the system does not give usable sizes for the caches";
                (self.doubts).extend(left.iter().map(|it| (it.name.clone(), reason.into())));
                continue;
            };
            if left.is_empty() {
                continue;
            }
            let trial = levels::from_cache(source, bytes, concerned);
            let found = trial.judge(plan, &left, &self.failures);
            if concerned == [Dram] {
                // Other processes share L3, and may have driven the data out.
                let reason = "the check could not tell it from traffic with L3, which other processes may have filled";
                (self.doubts).extend(found.into_keys().map(|name| (name, reason.into())));
            } else {
                self.failures.extend(found);
            }
        }
    }
}

impl Trial {
    /// A reason for each of the `metrics` that no try gets right, but for those that have `failed` before.
    fn judge(&self, plan: &EventPlan, metrics: &[&PlannedMetric], failed: &Reasons) -> Reasons {
        let mut doubted: Vec<(&PlannedMetric, Option<f64>)> = (metrics.iter())
            .filter(|it| !failed.contains_key(&it.name) && (self.expected)(&it.name).is_some())
            .map(|&metric| (metric, None))
            .collect();
        for _ in 0..TRIES {
            let needed: Vec<usize> = doubted
                .iter()
                .flat_map(|(metric, _)| metric.formula.iter().flat_map(Formula::events))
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
        let mut failures = Reasons::new();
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
        failures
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
            set.switch(true).then(&self.run)?;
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
