//! The levels together: the machine's caches, and one thread's view of them.

use std::sync::OnceLock;

use super::first_level::FirstLevel;
use super::lines::{CacheLevel, LINE, SAMPLING, Transfer};
use super::outer_level::{OuterLevel, is_sampled};
use super::windows::Windows;
use crate::counts::{Counts, MAX_LEVELS, Quantity};

/// Fewer accesses than this neither warm L1 nor tell its rate.
const SHORTEST_BATCH: usize = 1 << 13;

/// The caches of a machine, and the contents of the level that threads share.
pub struct CacheModel {
    inner: Vec<CacheLevel>,
    last: CacheLevel,
    instance_of_cpu: Vec<usize>,
    instances: Vec<OnceLock<OuterLevel>>,
}

impl CacheModel {
    /// A model of `levels`, L1 first. `instance_of_cpu` numbers the instance of the last level that
    /// each processor uses; those not listed use the first. `None` unless there are 2 to 4 levels.
    pub fn new(levels: &[CacheLevel], instance_of_cpu: Vec<usize>) -> Option<Self> {
        let (&last, inner) = levels.split_last()?;
        let instances = instance_of_cpu.iter().max().map_or(1, |most| most + 1);
        (1..MAX_LEVELS).contains(&inner.len()).then(|| Self {
            inner: inner.to_vec(),
            last,
            instance_of_cpu,
            instances: (0..instances).map(|_| OnceLock::new()).collect(),
        })
    }

    fn shared(&self, cpu: usize) -> &OuterLevel {
        let instance = self.instance_of_cpu.get(cpu).copied().unwrap_or(0);
        self.instances[instance].get_or_init(|| OuterLevel::new(self.last))
    }
}

/// One thread's view of the caches. It takes accesses, and sums the traffic behind each level.
pub struct Hierarchy {
    model: &'static CacheModel,
    first: FirstLevel,
    clock: u64,
    windows: Windows,
    /// The traffic behind L1 in this batch, if its window is open.
    window_traffic: u64,
    /// The length of this batch so far.
    length: usize,
    middle: Vec<OuterLevel>,
    last: &'static OuterLevel,
    traffic: [u64; MAX_LEVELS],
    streamed_line: u64,
}

impl Hierarchy {
    pub fn new(model: &'static CacheModel) -> Self {
        Self {
            model,
            first: FirstLevel::new(model.inner[0]),
            clock: 0,
            windows: Windows::default(),
            window_traffic: 0,
            length: 0,
            middle: model.inner[1..]
                .iter()
                .copied()
                .map(OuterLevel::new)
                .collect(),
            last: model.shared(0),
            traffic: [0; MAX_LEVELS],
            streamed_line: 0,
        }
    }

    /// Says which processor the thread is on, and so which last level it shares.
    pub fn move_to(&mut self, cpu: usize) {
        self.last = self.model.shared(cpu);
    }

    /// Whether the coming batch can leave out the accesses that touch no sampled line.
    pub fn needs_only_samples(&self) -> bool {
        !self.windows.is_open()
    }

    /// Accesses `bytes` (at least one) at `address`.
    #[inline(always)]
    pub fn access(&mut self, transfer: Transfer, address: u64, bytes: u64) {
        if transfer == Transfer::Stream {
            self.traffic[self.middle.len() + 1] += bytes;
            return lines(address, bytes).for_each(|line| self.forget(line));
        }
        for line in lines(address, bytes) {
            if self.windows.is_open() {
                self.window_traffic += self.use_first(line, transfer == Transfer::Store);
            }
            self.use_outer(line, transfer == Transfer::Store);
        }
    }

    /// Like [`Self::access`], for a string instruction, whose length no window can stand for.
    pub fn access_string(&mut self, transfer: Transfer, address: u64, bytes: u64) {
        for line in lines(address, bytes) {
            self.traffic[0] += self.use_first(line, transfer == Transfer::Store);
            self.use_outer(line, transfer == Transfer::Store);
        }
    }

    /// Ends a batch of accesses, whose record had this `length`. One that a burst cut short goes on.
    pub fn end_batch(&mut self, length: usize) {
        self.length += length;
        if self.length >= SHORTEST_BATCH {
            self.charge_batch();
        }
    }

    fn charge_batch(&mut self) {
        let length = std::mem::take(&mut self.length) as u64;
        let traffic = std::mem::take(&mut self.window_traffic);
        self.traffic[0] += self.windows.end_batch(length, traffic);
    }

    /// Moves the traffic so far to `counts`. What follows may be another kernel.
    pub fn settle(&mut self, counts: &mut Counts) {
        self.charge_batch();
        self.windows = Windows::default();
        for (level, bytes) in std::mem::take(&mut self.traffic).into_iter().enumerate() {
            counts[Quantity::TrafficBehind(level)] += bytes;
        }
    }

    /// Returns the traffic behind L1.
    #[inline(always)]
    fn use_first(&mut self, line: u64, is_store: bool) -> u64 {
        self.clock += FirstLevel::TICK;
        if self.first.hit(line, is_store, self.clock) {
            return 0;
        }
        let evicted = self.first.search(line, is_store, self.clock);
        evicted.map_or(0, |evicted| LINE + LINE * u64::from(evicted.is_dirty))
    }

    /// L2 sees L1's hits too. They are hits in L2 as well, and so cause no traffic.
    #[inline(always)]
    fn use_outer(&mut self, line: u64, is_store: bool) {
        let second = self.middle.first().unwrap_or(self.last);
        if is_sampled(line) && !second.is_most_recent(line, is_store) {
            self.send(1, line, is_store, true);
        }
    }

    /// Uses `line` in the cache with index `level`. A write-back needs no fetch, being a whole line.
    #[inline(never)]
    fn send(&mut self, level: usize, line: u64, is_store: bool, needs_fetch: bool) {
        let cache = match self.middle.get(level - 1) {
            Some(cache) => cache,
            None if level == self.middle.len() + 1 => self.last,
            None => return,
        };
        let Some(evicted) = cache.touch(line, is_store) else {
            return;
        };
        if evicted.is_dirty {
            self.traffic[level] += LINE * SAMPLING;
            self.send(level + 1, evicted.line, true, false);
        }
        if needs_fetch {
            self.traffic[level] += LINE * SAMPLING;
            self.send(level + 1, line, false, true);
        }
    }

    fn forget(&mut self, line: u64) {
        if std::mem::replace(&mut self.streamed_line, line) == line {
            return;
        }
        self.first.forget(line);
        if is_sampled(line) {
            self.middle
                .iter()
                .chain([self.last])
                .for_each(|cache| cache.forget(line));
        }
    }
}

#[inline(always)]
fn lines(address: u64, bytes: u64) -> std::ops::Range<u64> {
    address / LINE..address.saturating_add(bytes - 1) / LINE + 1
}
