//! Where a kernel's data lies, and what fetching it costs.
//!
//! Each call must fetch its footprint from the nearest level that holds it together with what other
//! kernels touch in between. What misses L1 beyond that comes at least from L2.
//!
//! A kernel that is faster than its level allows is moved nearer. One whose instructions explain under half
//! of its time is taken to have only half of each cache, and to sweep its data as often as its traces show,
//! as far as its speed bears that out.

use std::collections::BTreeMap;

use kroof_core::profile::{Execution, Level, Operation, RoofName, ViewTrace};

use super::answer::Pattern;
use super::host::Host;
use super::listing::{Listing, Step};
use super::traffic::Traffic;
use super::views::{LINE, pattern, utilisation};

/// Prefetchers stop at the end of a page.
pub(super) const PAGE: i64 = 4096;
/// A kernel cannot be so much faster than a level's roof; its data is nearer.
const TOO_FAST: f64 = 1.25;
/// One whose data about fills a cache finds part of it there. Up to this speed, half comes from beyond.
const HALF_FROM_THERE: f64 = 2.0;
/// A call that fetches its footprint this often sweeps it again and again.
const MANY_SWEEPS: f64 = 3.0;

/// The loads of one record's fields are within so many instructions.
const NEAR_STEPS: usize = 32;

/// One View's lines, over all calls and threads.
pub(super) struct Flow<'a> {
    pub label: &'a str,
    pub trace: &'a ViewTrace,
    /// What is done to a byte of its lines.
    mix: Traffic,
    /// The lines that miss L1, and those of them that had not been used for a burst's length.
    pub misses: f64,
    fresh: f64,
    /// The misses with a stride that wastes lines or defeats the prefetcher, and the stride of most.
    pub strided: f64,
    pub stride: i64,
    /// The misses that follow no stride.
    pub scattered: f64,
}

impl<'a> Flow<'a> {
    fn new(label: &'a str, trace: &'a ViewTrace, steps: &[(&Step, f64)]) -> Self {
        let sum = |of: &dyn Fn(&Step) -> f64| {
            steps
                .iter()
                .map(|(step, part)| part * of(step))
                .sum::<f64>()
        };
        let missed = |step: &Step| step.all(|it| it.l1_misses);
        let is_strided = |step: &Step| {
            step.access.is_some_and(|access| {
                let wastes = utilisation(trace) <= 0.55 || access.stride.saturating_abs() >= PAGE;
                wastes && pattern(step, access, trace) == Pattern::Strided
            })
        };
        let strided = |step: &Step| f64::from(is_strided(step)) * missed(step);
        let most = steps
            .iter()
            .max_by(|a, b| (a.1 * strided(a.0)).total_cmp(&(b.1 * strided(b.0))));
        let written = |step: &Step| step.access.map_or(0.0, |it| step.bytes(&it.written, label));
        let streams =
            |step: &Step| step.memory().non_temporal || step.operation() == Operation::Repeat;
        let (all_written, streamed) =
            steps.iter().fold((0.0, 0.0), |(all, streamed), (step, _)| {
                (
                    all + written(step),
                    streamed + f64::from(streams(step)) * written(step),
                )
            });

        let misses = sum(&missed);
        let part = |some: f64, all: f64| {
            if all > 0.0 {
                (some / all).min(1.0)
            } else {
                0.0
            }
        };
        let changed = part(all_written, trace.swept_bytes * utilisation(trace));
        let streamed = changed * part(streamed, all_written);
        let by_stores = sum(&|step| f64::from(step.memory().loads == 0) * missed(step));
        let only_written = part(by_stores, misses).min(changed - streamed);
        Self {
            label,
            trace,
            mix: Traffic {
                plain: [
                    1.0 - changed,
                    changed - streamed - only_written,
                    only_written,
                ],
                streamed,
            },
            misses,
            fresh: sum(&|step| step.all(|it| it.new_lines)),
            strided: sum(&strided),
            stride: most.and_then(|it| it.0.access).map_or(0, |it| it.stride),
            scattered: sum(&|step| f64::from(!is_strided(step)) * step.all(|it| it.scattered)),
        }
    }

    /// The part of its misses that a prefetcher streams in, to be used whole.
    pub fn streaming(&self) -> f64 {
        (1.0 - (self.strided + self.scattered) / self.misses.max(1.0)).max(0.0)
    }
}

pub(super) struct Memory<'a> {
    host: &'a Host<'a>,
    pub flows: Vec<Flow<'a>>,
    /// What the largest call touches.
    pub footprint: f64,
    /// The level that a call finds its data in.
    pub home: Level,
    /// Whether a call fetches it from there more than once.
    sweeps_again: bool,
    /// Loads and stores as they are written.
    core: Traffic,
    seconds: f64,
    threads: usize,
}

impl<'a> Memory<'a> {
    /// Of a kernel that took `seconds` on `threads`; none if no access was traced.
    pub fn new(
        listing: &Listing,
        execution: &'a Execution,
        host: &'a Host,
        seconds: f64,
        threads: usize,
    ) -> Option<Self> {
        let (mut by_view, mut core): (BTreeMap<&str, Vec<_>>, _) =
            (BTreeMap::new(), Traffic::default());
        for (step, access) in listing
            .steps
            .iter()
            .filter_map(|step| Some((step, step.access?)))
        {
            for (label, part) in step.views() {
                by_view.entry(label).or_default().push((step, part));
                core.plain[0] += step.bytes(&access.read, label);
                core.plain[2] += step.bytes(&access.written, label);
            }
        }
        let flow = |(label, trace): (&'a String, _)| {
            Some(Flow::new(label, trace, by_view.get(label.as_str())?))
        };
        let flows: Vec<_> = execution.views.iter().filter_map(flow).collect();
        let footprint = flows.iter().map(|it| it.trace.footprint).sum();
        let is_traced = execution.blocks.values().any(|block| block.traced > 0);
        let home = host.level_for(
            footprint + execution.bytes_between_calls.unwrap_or(0.0),
            threads,
        );
        let mut memory = Self {
            host,
            flows,
            footprint,
            home,
            sweeps_again: false,
            core,
            seconds,
            threads,
        };
        while memory.share_at(memory.home, &|_| 1.0) > TOO_FAST {
            // Caches keep part of what overflows them, but not of over twice as much.
            let least = host.level_for(footprint / 2.0, threads);
            match host
                .levels()
                .rfind(|it| (least.distance()..memory.home.distance()).contains(&it.distance()))
            {
                Some(nearer) => memory.home = nearer,
                None => break,
            }
        }
        (is_traced && !host.caches.is_empty()).then_some(memory)
    }

    /// For a kernel whose instructions leave most of its time unexplained: takes its data to come
    /// from as far, and as often, as its footprint allows and its speed bears out.
    pub fn widen(&mut self, between: f64) {
        let share = |memory: &Self| memory.share_at(memory.home, &|_| 1.0);
        // Others share the last cache, and no cache is used to its last line.
        let farthest = self
            .host
            .level_for(2.0 * (self.footprint + between), self.threads);
        let near = std::mem::replace(&mut self.home, farthest);
        if farthest.distance() < near.distance() || share(self) > HALF_FROM_THERE {
            self.home = near;
        }
        let sum = |of: fn(&Flow) -> f64| self.flows.iter().map(of).sum::<f64>();
        self.sweeps_again =
            LINE * sum(|it| it.fresh) > MANY_SWEEPS * sum(|it| it.trace.swept_bytes);
        self.sweeps_again &= share(self) <= TOO_FAST;
    }

    /// Lets `dram_bytes` that were really counted decide whether its data comes from main memory.
    pub fn settle(&mut self, dram_bytes: f64) {
        let once: f64 = self.flows.iter().map(|flow| flow.trace.swept_bytes).sum();
        let last_cache = self.host.caches.last().map_or(Level::L1, |cache| cache.0);
        self.home = if dram_bytes >= once / 2.0 {
            Level::Dram
        } else {
            std::cmp::min_by_key(self.home, last_cache, |it| it.distance())
        };
    }

    /// The traffic at `level`, of each flow's `part`.
    pub fn traffic(&self, level: Level, part: &dyn Fn(&Flow) -> f64) -> Traffic {
        let mut traffic = Traffic::default();
        for flow in self
            .flows
            .iter()
            .filter(|_| level.distance() <= self.home.distance())
        {
            let once = flow.trace.swept_bytes;
            let bytes = match level {
                Level::L1 => return self.core,
                Level::L2 => once.max(LINE * flow.misses),
                // A small View stays in a near cache however often it is swept.
                _ if self.sweeps_again
                    && self
                        .host
                        .level_for(2.0 * flow.trace.footprint, self.threads)
                        .distance()
                        >= level.distance() =>
                {
                    once.max(LINE * flow.fresh)
                }
                _ => once,
            };
            traffic += flow.mix.times(bytes * part(flow));
        }
        traffic
    }

    /// The share of the time that this traffic needs at `level`; 0 without a roof.
    pub fn share_at(&self, level: Level, part: &dyn Fn(&Flow) -> f64) -> f64 {
        let roof = self.host.roof(RoofName::Level(level));
        roof.map_or(0.0, |roof| {
            self.traffic(level, part).seconds(roof) / self.seconds
        })
    }

    /// The level beyond L1 at which that share is largest, and the share.
    pub fn busiest(&self, part: &dyn Fn(&Flow) -> f64) -> (Level, f64) {
        let shares = self
            .host
            .levels()
            .skip(1)
            .map(|level| (level, self.share_at(level, part).min(1.0)));
        shares.fold(
            (Level::L1, 0.0),
            |most, next| if next.1 > most.1 { next } else { most },
        )
    }

    /// The seconds of an unforeseen miss in `flow`: if it is waited for, and among others.
    pub fn miss_seconds(&self, flow: &Flow) -> [f64; 2] {
        // Lines that come back within a burst are still in L2.
        let (costs, far) = (
            &self.host.latencies,
            (flow.fresh / flow.misses.max(1.0)).min(1.0),
        );
        let in_l2 = self
            .host
            .caches
            .get(1)
            .map_or(0.0, |cache| cache.1[0] / 4.0);
        let [near, own] = [in_l2, flow.trace.footprint.max(in_l2)]
            .map(|bytes| costs.scattered_load(bytes as u64));
        near.zip(own).map_or([0.0; 2], |(near, own)| {
            [(near.latency, own.latency), (near.interval, own.interval)]
                .map(|(near, own)| near + far * (own - near))
        })
    }

    /// How long a load waits for its line, on average. That of a record's second field finds the line
    /// in the simulated cache, but waits as long as the first.
    pub fn delay(&self, listing: &Listing, number: usize) -> f64 {
        let address = listing[number].memory().address;
        let keeps_address = |step: &&Step| {
            let mut writes = step.instruction.writes.iter();
            !step.ends_block && writes.all(|written| address.iter().all(|it| it != written))
        };
        let before = listing.steps[..number]
            .iter()
            .rev()
            .take(NEAR_STEPS)
            .take_while(keeps_address);
        let same_record = before.filter(|step| step.memory().address == address);
        (same_record.chain([&listing[number]]))
            .map(|step| self.own_delay(step))
            .fold(0.0, f64::max)
    }

    fn own_delay(&self, step: &Step) -> f64 {
        let of_view = |(label, part): (&str, f64)| {
            let flow = self.flows.iter().find(|flow| flow.label == label);
            flow.map_or(0.0, |flow| part * self.miss_seconds(flow)[0])
        };
        step.part(|it| it.scattered) * step.views().map(of_view).sum::<f64>()
    }
}
