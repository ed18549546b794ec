//! What is known of one path: when to count it next, what its samples say, and its [`Work`].

use std::collections::BTreeMap;

use kroof_core::component::{Backend, Call};
use kroof_core::profile::{
    self, Amount, Device, Interval, Level, Metric, Node, Note, Source, VectorWidth, WALL_TIME, Work,
};
use kroof_core::sampling::{Budget, Sampler, Samples, Ticket, judge};
use kroof_instruction_counter::{self as counter, Counted, Gap, Precision, Quantity, Width};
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
const INSTRUCTIONS: usize = 6;
const BY_PRECISION: usize = 7;
const BY_WIDTH: usize = BY_PRECISION + PRECISIONS.len();
const TRAFFIC: usize = BY_WIDTH + WIDTHS.len();

/// Kokkos's own bookkeeping differs by up to this many bytes between launches.
const BOOKKEEPING_BYTES: f64 = 2048.0;
/// It also moves up to this many bytes on the stack of each thread.
const BOOKKEEPING_STACK_BYTES: u64 = 16 << 10;
/// And it synchronises up to this often for each thread of a launch.
const BOOKKEEPING_SYNCHRONISATIONS: u64 = 32;

/// A first call with less of the run so far is followed by a second counted one.
const MINOR_SHARE: f64 = 0.02;

/// Varying work gets so many samples, even for an overdraft of so many seconds.
const FEW_SAMPLES: u64 = 5;
const OVERDRAFT: f64 = 0.1;
/// The seconds from which a kernel must have a trace, and the share of them that this may cost.
const WORTH_A_TRACE: f64 = 0.02;
const TRACE_SHARE: f64 = 0.08;

/// One counted call.
pub struct Sample<'a> {
    pub ticket: Ticket,
    pub instructions: u64,
    pub work: &'a Counted,
    /// Whether it had bursts, so that its time says little of its size.
    pub is_traced: bool,
    /// Whether the cache model was warm for it.
    pub is_warm: bool,
    /// Its wall time, and the part of that in which its thread was on the processor.
    pub seconds: f64,
    pub running_seconds: f64,
    /// What counting added before and after that.
    pub overhead: f64,
    pub nested_kernel_seconds: f64,
}

#[derive(Default)]
pub struct Account {
    /// Why it is never counted.
    exclusion: Option<&'static str>,
    backend: Backend,
    /// Whether it ran on Kokkos::Threads while there were threads to be its workers, and none was followed.
    had_workers: bool,
    sampler: Sampler,
    /// The loads plus stores, and then the simulated traffic, of the samples that met a warm model.
    warm_traffic: Samples,
    /// All that was counted, unscaled.
    sum: Counted,
    threads: u64,
    counted_seconds: f64,
    /// The part of its native calls that their thread spent off the processor.
    idle_seconds: f64,
    nested_kernel_seconds: f64,
    /// The wall time of the kernels inside its native calls, and of those calls.
    native_nesting: [f64; 2],
    has_native_time: bool,
    /// Whether a call was traced, or was counted to that end.
    has_trace: bool,
    /// The time of the first call.
    first_seconds: Option<f64>,
}

impl Account {
    pub fn new(call: &Call, filter: Option<&Regex>) -> Self {
        let exclusion = if filter.is_some_and(|filter| !filter.is_match(call.label)) {
            Some("it was not counted, because its label does not match KROOF_ROOFLINE_FILTER")
        } else if call.space.backend == Backend::Hpx {
            Some(
                "the HPX back end runs kernels on threads that are not followed; use the OpenMP, Threads or Serial back end",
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

    /// Notes a call.
    pub fn launch(&mut self, budget: &Budget) -> Ticket {
        let mut ticket = self.sampler.launch(budget);
        // Work changes most between the first calls. The native time can wait for the third, where
        // the kernel would hardly matter without a third.
        let is_minor =
            |first: f64| first < MINOR_SHARE * budget.run_seconds() && budget.affords(first);
        ticket.is_due |= ticket.number == 1 && self.first_seconds.is_some_and(is_minor);
        ticket.is_due |=
            self.deserves_trace(ticket.number) || self.is_unsettled(ticket.number, budget);
        ticket.is_due &= !self.needs_native_launch();
        ticket
    }

    /// Work that grows over a kernel's first calls needs a few samples, for which a major one may borrow.
    fn is_unsettled(&self, launches: u64, budget: &Budget) -> bool {
        self.counted_calls() < FEW_SAMPLES
            && self.spread().is_some()
            && self.seconds() > MINOR_SHARE * budget.run_seconds()
            && budget.affords(self.seconds() / launches as f64 / 2.0 - OVERDRAFT)
    }

    /// A kernel that has taken real time gets one more call for a trace, out of its own time.
    fn deserves_trace(&mut self, launches: u64) -> bool {
        let seconds = self.seconds();
        if self.has_trace || seconds < WORTH_A_TRACE {
            return false;
        }
        let each = seconds / launches as f64;
        let cost = (self.first_seconds.unwrap_or(f64::MAX) - each).min(each / 2.0);
        self.has_trace = cost < TRACE_SHARE * seconds;
        self.has_trace
    }

    /// Whether a native time is now worth more than another sample.
    pub fn needs_native_launch(&self) -> bool {
        !self.has_native_time && (self.counted_calls() >= 2 || self.warm_traffic.count() > 0)
    }

    /// About how long its calls have taken so far, but for the first.
    pub fn seconds(&self) -> f64 {
        self.sampler.seconds() + self.idle_seconds
    }

    pub fn counted_calls(&self) -> u64 {
        self.sampler.samples().count()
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
        let levels = caches.iter().flat_map(|caches| &caches.levels);
        let counts: Vec<_> = ([work.flops(), work.bytes()].into_iter())
            .chain(single.map(|quantity| work[quantity]))
            .chain([work.stack_bytes(), sample.instructions])
            .chain(Precision::ALL.map(|precision| work.flops_in(precision)))
            .chain(Width::ALL.map(|width| of_width(width).iter().sum()))
            .chain(levels.map(|level| work[level.1]))
            .map(|count| count as f64)
            .collect();
        let Sample {
            ticket,
            running_seconds,
            overhead,
            ..
        } = *sample;
        match sample.is_traced {
            true => self.sampler.add_untimed(ticket, &counts, budget),
            false => (self.sampler).add_counted(ticket, &counts, running_seconds, overhead, budget),
        }
        if sample.is_warm {
            let traffic = [&counts[BYTES..=BYTES], &counts[TRAFFIC..]].concat();
            self.warm_traffic.add(ticket.number, &traffic);
        }
        self.sum.add_sums(sample.work);
        self.has_trace |= sample.is_traced;
        // These workers spin, and call hooks, so nothing else is sure to give them away.
        self.had_workers = self.backend == Backend::Threads
            && self.sum.counts[Quantity::Teams] == 0
            && (self.had_workers || counter::has_other_threads());
        let team = work[Quantity::TeamMembers].div_ceil(work[Quantity::Teams].max(1));
        self.threads = self.threads.max(team).max(1);
        self.counted_seconds += sample.seconds;
        self.nested_kernel_seconds += sample.nested_kernel_seconds;
        if self.spread().is_some() {
            self.sampler.set_varying();
        }
        if ticket.number == 0 {
            self.first_seconds = Some(running_seconds + overhead);
        }
    }

    /// Of a call that ran for `seconds` of its `wall_seconds`.
    pub fn add_native_time(&mut self, ticket: Ticket, [seconds, wall_seconds]: [f64; 2]) {
        self.idle_seconds += (wall_seconds - seconds).max(0.0);
        self.has_native_time = true;
        self.sampler.add_native(ticket, seconds);
    }

    /// Of a native call that spent `nested` of its `seconds` in other kernels.
    pub fn add_native_nesting(&mut self, nested: f64, seconds: f64) {
        self.native_nesting[0] += nested;
        self.native_nesting[1] += seconds;
    }

    fn spread(&self) -> Option<kroof_core::profile::Spread> {
        let bytes = || self.sampler.samples().spread(BYTES, Amount::Bytes);
        (self.sampler.samples().spread(FLOPS, Amount::Flops))
            .or_else(|| bytes().filter(|bytes| bytes.max - bytes.min > BOOKKEEPING_BYTES))
    }

    /// The work of all of `node`'s calls, and the seconds by which its `tool_time` is too high.
    pub fn work(&self, node: &Node, caches: Option<&Caches>) -> (Work, f64) {
        let calls = node.calls - node.unfinished_calls.min(node.calls);
        let mut refund = 0.0;
        let mut work = self.work_of(calls, caches, |work| {
            refund = self.fill_time(work, node, calls)
        });
        work.seconds = work.seconds.or(node.total(WALL_TIME));
        (work, refund)
    }

    /// The work of so many `runs` of a stretch of own code, which took `seconds`.
    pub fn work_of_stretch(&self, runs: u64, seconds: f64, caches: Option<&Caches>) -> Work {
        let native = self.has_native_time.then(|| Metric {
            mean: Some(seconds / runs as f64),
            ..Metric::default()
        });
        self.work_of(runs, caches, |work| {
            judge(work, runs, native.as_ref(), Some(seconds))
        })
    }

    fn work_of(
        &self,
        calls: u64,
        caches: Option<&Caches>,
        fill_time: impl FnOnce(&mut Work),
    ) -> Work {
        let mut work = Work {
            device: Some(Device::Cpu),
            source: Some(Source::Instructions),
            counted_calls: self.counted_calls(),
            ..Work::default()
        };
        let Some(estimate) = self.sampler.estimate(calls) else {
            let reason = self
                .exclusion
                .unwrap_or("no call that was counted came to its end");
            work.incomplete = Some(reason.into());
            return work;
        };
        self.fill_counts(&mut work, &estimate.totals);
        fill_time(&mut work);
        if estimate.has_unmatched_launches {
            work.mark_estimate(Note::LongerCallsUncounted);
        }
        let bounds = (estimate.bounds).filter(|_| work.estimate && work.counted_calls < calls);
        work.interval = bounds.map(|bounds| Interval {
            flops: bounds[FLOPS],
            bytes: bounds[BYTES],
        });
        if let Some(caches) = caches {
            self.fill_traffic(&mut work, &estimate.totals, calls, caches);
        }
        self.fill_doubts(&mut work);
        work
    }

    fn fill_counts(&self, work: &mut Work, totals: &[f64]) {
        work.instructions = Some(totals[INSTRUCTIONS]);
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

    fn fill_traffic(&self, work: &mut Work, totals: &[f64], calls: u64, caches: &Caches) {
        let is_warm = self.warm_traffic.count() > 0;
        let totals = match self.warm_traffic.totals(calls).split_first() {
            // The warm samples are fewer, so they only tell the traffic for each byte.
            Some((&bytes, traffic)) if bytes > 0.0 => {
                (traffic.iter().map(|it| it * (totals[BYTES] / bytes))).collect()
            }
            _ => totals[TRAFFIC..].to_vec(),
        };
        work.bytes.insert(Level::L1, work.bytes[&Level::Core]);
        work.bytes
            .extend(caches.levels.iter().map(|level| level.0).zip(totals));
        work.simulated = true;
        if !is_warm {
            work.mark_estimate(Note::ColdCaches);
        }
    }

    /// Returns how much longer the counted calls would natively have taken than as many of the others.
    fn fill_time(&self, work: &mut Work, node: &Node, calls: u64) -> f64 {
        let wall = node.metrics.get(WALL_TIME);
        let native: Option<&Metric> = node.native_time();
        judge(work, calls, native, wall.and_then(|time| time.total));
        let mut refund = 0.0;
        if let Some(mean) = native
            .and_then(|time| time.mean)
            .filter(|_| work.spread.is_some())
        {
            // Counted calls that differ in size are given the time of as much work in the others.
            let counted = self.sampler.samples().sum(INSTRUCTIONS);
            let others = work.instructions.unwrap_or(0.0) - counted;
            let seconds = mean * calls.saturating_sub(work.counted_calls) as f64;
            let own = (seconds * counted / others.max(1.0)).min(self.counted_seconds);
            work.seconds = Some(seconds + own);
            refund = own - (mean * work.counted_calls as f64).min(self.counted_seconds);
        }
        // Counting slows some code more than other, so the native calls tell the shares better.
        let [nested, whole] = match self.native_nesting {
            [nested, whole] if whole > 0.0 => [nested, whole],
            _ => [self.nested_kernel_seconds, self.counted_seconds],
        };
        if nested > 0.0 {
            let own_share = 1.0 - (nested / whole).min(1.0);
            work.seconds = work.seconds.map(|seconds| seconds * own_share);
            work.note("the kernels that it launches have points of their own");
        }
        refund
    }

    fn fill_doubts(&self, work: &mut Work) {
        let counts = &self.sum.counts;
        let gap = (self.sum.gap()).or(self.had_workers.then_some(Gap::OtherThreads));
        work.incomplete = gap.map(|gap| format!("{gap}; {}", gap.remedy()));
        if gap.is_none() && self.sum.suspects.were_busy() {
            work.note("threads that are not followed were busy meanwhile; nothing showed that they worked for it, and their work is not counted");
        }
        let bookkeeping = BOOKKEEPING_STACK_BYTES * self.threads * self.counted_calls();
        if counts.stack_bytes() > 2 * counts.bytes() + bookkeeping {
            work.note("most of its loads and stores are on the stack (local arrays, captured values, spills), which its bytes and its intensity leave out");
        }
        let usual = BOOKKEEPING_SYNCHRONISATIONS * self.threads * self.counted_calls();
        if self.threads > 1 && counts[Quantity::Atomics] + counts[Quantity::Spins] > usual {
            work.note("it has atomics or spin loops, whose retries count as work and differ from run to run");
        }
    }
}

/// The `counts` that are not 0, by their `names`.
fn named<K: Copy + Ord>(names: &[K], counts: &[f64]) -> BTreeMap<K, f64> {
    let counts = names.iter().copied().zip(counts.iter().copied());
    counts.filter(|(_, count)| *count > 0.0).collect()
}
