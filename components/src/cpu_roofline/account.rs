//! What is known of one path: when to count it next, what its samples say, and its [`Work`].

use std::collections::BTreeMap;

use kroof_core::component::{Backend, Call};
use kroof_core::profile::{
    self, Amount, Device, Level, Metric, Node, Note, Source, VectorWidth, WALL_TIME, Work,
};
use kroof_core::sampling::{Budget, Samples, Schedule, judge};
use kroof_instruction_counter::{
    self as counter, Counted, Counts, Gap, Precision, Quantity, Width,
};
use regex_lite::Regex;

use super::caches::Caches;

/// In the order of [`Precision::ALL`] and [`Width::ALL`].
const PRECISIONS: [profile::Precision; 4] = {
    use profile::Precision::*;
    [Fp16, Fp32, Fp64, Fp80]
};
const WIDTHS: [VectorWidth; 4] = VectorWidth::ALL;
/// Where each count stands in a sample.
const FLOPS: usize = 0;
const BYTES: usize = 1;
const LOADS: usize = 2;
const STORES: usize = 3;
const FUSED: usize = 4;
const STACK: usize = 5;
const BY_PRECISION: usize = 6;
const BY_WIDTH: usize = BY_PRECISION + PRECISIONS.len();

/// Kokkos's own bookkeeping differs by up to this many bytes between launches.
const BOOKKEEPING_BYTES: f64 = 2048.0;
/// It also moves up to this many bytes on the stack of each thread.
const BOOKKEEPING_STACK_BYTES: u64 = 16 << 10;
/// And it synchronises up to this often for each thread of a launch.
const BOOKKEEPING_SYNCHRONISATIONS: u64 = 32;
/// A native time that changes by this factor, and stays so, suggests that the work has changed.
const CHANGE: f64 = 1.5;

/// One counted call.
pub struct Sample<'a> {
    pub number: u64,
    pub work: &'a Counted,
    /// Whether the cache model was warm for it.
    pub is_warm: bool,
    /// Its time with all that counting added.
    pub seconds: f64,
    pub nested_kernel_seconds: f64,
}

#[derive(Default)]
pub struct Account {
    /// Why it is never counted.
    exclusion: Option<&'static str>,
    backend: Backend,
    /// Whether it ran on Kokkos::Threads while there were threads to be its workers.
    had_workers: bool,
    schedule: Schedule,
    samples: Samples,
    /// The simulated traffic of every sample, and of those that met a warm model.
    traffic: Samples,
    warm_traffic: Samples,
    /// All that was counted, unscaled.
    sum: Counts,
    threads: u64,
    counted_seconds: f64,
    nested_kernel_seconds: f64,
    /// The counted calls since the last native one, and their time.
    uncharged: (u32, f64),
    /// The first native time after the latest sample, and how many in a row have differed from it.
    usual_seconds: Option<f64>,
    unusual_times: u32,
    hastened: u64,
}

impl Account {
    pub fn new(call: &Call, filter: Option<&Regex>) -> Self {
        let exclusion = if filter.is_some_and(|filter| !filter.is_match(call.label)) {
            Some("it was not counted, because its label does not match KROOF_ROOFLINE_FILTER")
        } else if call.space.backend == Backend::Hpx {
            Some(
                "the HPX back end runs kernels on threads that are not followed; use the OpenMP or Serial back end",
            )
        } else {
            None
        };
        Self {
            exclusion,
            backend: call.space.backend,
            ..Self::default()
        }
    }

    pub fn is_excluded(&self) -> bool {
        self.exclusion.is_some()
    }

    /// Notes a call. Returns its number, and whether it is due to be counted.
    pub fn launch(&mut self, budget: &Budget) -> (u64, bool) {
        let number = self.schedule.launches();
        let is_due = self.schedule.launch(budget).is_some();
        (number, is_due && !self.needs_native_launch())
    }

    /// Whether a native time is now worth more than another sample.
    pub fn needs_native_launch(&self) -> bool {
        self.usual_seconds.is_none() && (self.samples.count() >= 2 || self.warm_traffic.count() > 0)
    }

    pub fn add(&mut self, sample: &Sample, caches: Option<&Caches>, budget: &Budget) {
        let work = &sample.work.counts;
        let of_width =
            |width| Precision::ALL.map(|precision| work[Quantity::Flops(precision, width)]);
        let single = [
            Quantity::LoadBytes,
            Quantity::StoreBytes,
            Quantity::FusedFlops,
        ];
        let counts: Vec<_> = ([work.flops(), work.bytes()].into_iter())
            .chain(single.map(|quantity| work[quantity]))
            .chain([work.stack_bytes()])
            .chain(Precision::ALL.map(|precision| work.flops_in(precision)))
            .chain(Width::ALL.map(|width| of_width(width).iter().sum()))
            .map(|count| count as f64)
            .collect();
        self.samples.add(sample.number, &counts);
        if let Some(caches) = caches {
            let traffic: Vec<_> = caches
                .levels
                .iter()
                .map(|level| work[level.1] as f64)
                .collect();
            self.traffic.add(sample.number, &traffic);
            if sample.is_warm {
                self.warm_traffic.add(sample.number, &traffic);
            }
        }
        self.sum += work;
        // These workers spin, and call hooks, so nothing else is sure to give them away.
        self.had_workers =
            self.had_workers || (self.backend == Backend::Threads && counter::has_other_threads());
        let team = work[Quantity::TeamMembers].div_ceil(work[Quantity::Teams].max(1));
        self.threads = self.threads.max(team).max(1);
        self.counted_seconds += sample.seconds;
        self.nested_kernel_seconds += sample.nested_kernel_seconds;
        if self.spread().is_some() {
            self.schedule.densify();
        }
        // What counting added is known only beside a native time.
        match self.usual_seconds {
            Some(native) => self
                .schedule
                .charge(budget, (sample.seconds - native).max(0.0)),
            None => self.uncharged = (self.uncharged.0 + 1, self.uncharged.1 + sample.seconds),
        }
        self.unusual_times = u32::MAX;
    }

    pub fn add_native_time(&mut self, seconds: f64, budget: &Budget) {
        if let (calls @ 1.., counted) = std::mem::take(&mut self.uncharged) {
            // The first calls also paid for translation and page faults, which will not recur.
            budget.spend((counted - f64::from(calls) * seconds).max(0.0));
        }
        let usual = match self.usual_seconds {
            Some(usual) if self.unusual_times != u32::MAX => usual,
            _ => *self.usual_seconds.insert(seconds),
        };
        let is_usual = seconds <= usual * CHANGE && usual <= seconds * CHANGE;
        self.unusual_times = if is_usual {
            0
        } else {
            self.unusual_times.saturating_add(1)
        };
        // On a noisy machine times change for no reason, so at most half of the samples come so.
        if self.unusual_times == 2 && 2 * self.hastened <= self.samples.count() {
            self.hastened += 1;
            self.schedule.hasten();
        }
    }

    fn spread(&self) -> Option<kroof_core::profile::Spread> {
        let bytes = || self.samples.spread(BYTES, Amount::Bytes);
        (self.samples.spread(FLOPS, Amount::Flops))
            .or_else(|| bytes().filter(|bytes| bytes.max - bytes.min > BOOKKEEPING_BYTES))
    }

    /// The work of all of `node`'s calls.
    pub fn work(&self, node: &Node, caches: Option<&Caches>) -> Work {
        let calls = node.calls - node.unfinished_calls.min(node.calls);
        let mut work = Work {
            device: Some(Device::Cpu),
            source: Some(Source::Instructions),
            counted_calls: self.samples.count(),
            ..Work::default()
        };
        if work.counted_calls == 0 {
            work.seconds = node.total(WALL_TIME);
            work.incomplete = Some(
                self.exclusion
                    .unwrap_or("no call that was counted came to its end")
                    .into(),
            );
            return work;
        }
        self.fill_counts(&mut work, calls);
        if let Some(caches) = caches {
            self.fill_traffic(&mut work, calls, caches);
        }
        self.fill_time(&mut work, node, calls);
        self.fill_doubts(&mut work);
        work
    }

    fn fill_counts(&self, work: &mut Work, calls: u64) {
        let totals = self.samples.totals(calls);
        work.flops = Some(totals[FLOPS]);
        work.flops_by_precision = named(&PRECISIONS, &totals[BY_PRECISION..]);
        work.flops_by_width = named(&WIDTHS, &totals[BY_WIDTH..]);
        work.fma_flops = Some(totals[FUSED]);
        work.bytes.insert(Level::Core, totals[BYTES]);
        work.load_bytes = Some(totals[LOADS]);
        work.store_bytes = Some(totals[STORES]);
        work.stack_bytes = Some(totals[STACK]);
        work.threads = u32::try_from(self.threads).ok();
        work.spread = self.spread();
    }

    fn fill_traffic(&self, work: &mut Work, calls: u64, caches: &Caches) {
        let is_warm = self.warm_traffic.count() > 0;
        let totals = if is_warm {
            &self.warm_traffic
        } else {
            &self.traffic
        }
        .totals(calls);
        work.bytes.insert(Level::L1, work.bytes[&Level::Core]);
        work.bytes
            .extend(caches.levels.iter().map(|level| level.0).zip(totals));
        work.simulated = true;
        if !is_warm {
            work.mark_estimate(Note::ColdCaches);
        }
    }

    fn fill_time(&self, work: &mut Work, node: &Node, calls: u64) {
        let wall = node.metrics.get(WALL_TIME);
        if !node.kind.is_kernel() {
            let own = wall.and_then(|time| time.exclusive);
            return judge(
                work,
                calls,
                None,
                own.map(|own| (own - node.tool_seconds()).max(0.0)),
            );
        }
        let native: Option<&Metric> = node.native_time();
        judge(work, calls, native, wall.and_then(|time| time.total));
        if self.nested_kernel_seconds > 0.0 {
            let own_share = 1.0 - (self.nested_kernel_seconds / self.counted_seconds).min(1.0);
            work.seconds = work.seconds.map(|seconds| seconds * own_share);
            work.note("the kernels that it launches have points of their own");
        }
    }

    fn fill_doubts(&self, work: &mut Work) {
        let gap = self
            .sum
            .gaps()
            .next()
            .or(self.had_workers.then_some(Gap::OtherThreads));
        work.incomplete = gap.map(|gap| format!("{gap}; {}", gap.remedy()));
        if gap.is_none() && self.sum.had_unrelated_threads() {
            work.note("threads that are not followed were busy meanwhile; nothing showed that they worked for it, and their work is not counted");
        }
        let bookkeeping = BOOKKEEPING_STACK_BYTES * self.threads * self.samples.count();
        if self.sum.stack_bytes() > 2 * self.sum.bytes() + bookkeeping {
            work.note("most of its loads and stores are on the stack (local arrays, captured values, spills), which its bytes and its intensity leave out");
        }
        let usual = BOOKKEEPING_SYNCHRONISATIONS * self.threads * self.samples.count();
        if self.threads > 1 && self.sum[Quantity::Atomics] + self.sum[Quantity::Spins] > usual {
            work.note("it has atomics or spin loops, whose retries count as work and differ from run to run");
        }
    }
}

/// The `counts` that are not 0, by their `names`.
fn named<K: Copy + Ord>(names: &[K], counts: &[f64]) -> BTreeMap<K, f64> {
    let counts = names.iter().copied().zip(counts.iter().copied());
    counts.filter(|(_, count)| *count > 0.0).collect()
}
