//! A model of the data caches: set-associative, least recently used, write-allocate, write-back.
//!
//! A miss fills every level, and no level evicts on behalf of another. Each thread has its own
//! inner levels; the last level is shared by the threads whose processors share it. Prefetching
//! and coherence are not modelled.

mod first_level;
mod outer_level;
#[cfg(test)]
mod tests;

use std::sync::OnceLock;

use self::first_level::FirstLevel;
use self::outer_level::{OuterLevel, SAMPLING, is_sampled};
use crate::tally::{MAX_LEVELS, Quantity, Tally};

/// Bytes in a cache line, on every x86-64 processor.
const LINE: u64 = 64;
const PAGE: u64 = 4096;
const LINES_IN_PAGE: u64 = PAGE / LINE;

/// The shape of one level of cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CacheLevel {
    /// The capacity of one instance.
    pub bytes: u64,
    /// The lines in a set.
    pub ways: u32,
}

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

/// Hashes consecutive numbers to 32-bit ones that lie as evenly as they can.
#[inline(always)]
fn spread(number: u64) -> u64 {
    const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
    number.wrapping_mul(GOLDEN_RATIO) >> 32
}

/// What was in the place that a fetched line took.
#[derive(Clone, Copy)]
struct Evicted {
    line: u64,
    is_dirty: bool,
}

/// What an access does to the lines that it covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Transfer {
    Load = 0,
    Store = 1,
    /// A non-temporal store, which goes past the caches.
    Stream = 2,
}

/// One thread's view of the caches. It takes accesses, and sums the traffic behind each level.
pub(crate) struct Hierarchy {
    model: &'static CacheModel,
    first: FirstLevel,
    clock: u64,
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

    /// Loads or stores, for each item, that many bytes (1 to 64) at that address.
    #[inline(always)]
    pub fn access_all(&mut self, accesses: impl Iterator<Item = (bool, u64, u64)>) {
        let mut now = self.clock;
        for (is_store, address, bytes) in accesses {
            now += FirstLevel::TICK;
            self.use_line(address / LINE, is_store, now);
            if address % LINE + bytes > LINE {
                self.use_line(address / LINE + 1, is_store, now);
            }
        }
        self.clock = now;
    }

    /// Accesses `bytes` (at least one) at `address`.
    pub fn access(&mut self, transfer: Transfer, address: u64, bytes: u64) {
        let lines = address / LINE..address.saturating_add(bytes - 1) / LINE + 1;
        if transfer == Transfer::Stream {
            self.traffic[self.middle.len() + 1] += bytes;
            lines.for_each(|line| self.forget(line));
        } else {
            self.access_all(lines.map(|line| (transfer == Transfer::Store, line * LINE, 1)));
        }
    }

    /// Moves the traffic so far to `tally`.
    pub fn add_traffic_to(&mut self, tally: &mut Tally) {
        for (level, bytes) in std::mem::take(&mut self.traffic).into_iter().enumerate() {
            tally[Quantity::TrafficBehind(level)] += bytes;
        }
    }

    #[inline(always)]
    fn use_line(&mut self, line: u64, is_store: bool, now: u64) {
        if !self.first.hit(line, is_store, now) {
            self.search(line, is_store, now);
        }
    }

    #[inline(never)]
    fn search(&mut self, line: u64, is_store: bool, now: u64) {
        let Some(evicted) = self.first.search(line, is_store, now) else {
            return;
        };
        self.traffic[0] += LINE + LINE * u64::from(evicted.is_dirty);
        if evicted.is_dirty & is_sampled(evicted.line) {
            self.send(1, evicted.line, true);
        }
        if is_sampled(line) {
            self.send(1, line, false);
        }
    }

    /// Fetches `line` from the cache with index `level`, or writes it back there.
    #[inline(never)]
    fn send(&mut self, level: usize, line: u64, is_write_back: bool) {
        let cache = match self.middle.get(level - 1) {
            Some(cache) => cache,
            None if level == self.middle.len() + 1 => self.last,
            None => return,
        };
        let Some(evicted) = cache.touch(line, is_write_back) else {
            return;
        };
        if evicted.is_dirty {
            self.traffic[level] += LINE * SAMPLING;
            self.send(level + 1, evicted.line, true);
        }
        if !is_write_back {
            self.traffic[level] += LINE * SAMPLING;
            self.send(level + 1, line, false);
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
