//! A model of the data caches: set-associative, least recently used, write-allocate, write-back.
//!
//! A miss fills every level, and no level evicts on behalf of another. Each thread has its own
//! inner levels; the last level is shared by the threads whose processors share it. Prefetching
//! and coherence are not modelled.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::tally::{MAX_LEVELS, Quantity, Tally};

/// Bytes in a cache line, on every x86-64 processor.
const LINE: u64 = 64;
const LINES_IN_PAGE: u64 = 4096 / LINE;
/// An entry is a line's number, shifted past this bit. Zero is empty.
const DIRTY: u64 = 1;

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
    instances: Vec<OnceLock<Cache>>,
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

    fn shared(&self, cpu: usize) -> &Cache {
        let instance = self.instance_of_cpu.get(cpu).copied().unwrap_or(0);
        self.instances[instance].get_or_init(|| Cache::new(self.last))
    }
}

/// One instance of one level. Each set lists its lines from the most recently used.
///
/// Threads update a shared instance without locking. A race can drop or repeat one line of one
/// set, which is far less than the model's other simplifications.
struct Cache {
    entries: Box<[AtomicU64]>,
    ways: usize,
    /// How many pages' worth of sets there are.
    colours: u64,
}

impl Cache {
    fn new(level: CacheLevel) -> Self {
        let pages = (level.bytes / (LINE * LINES_IN_PAGE)).max(1);
        let ways = u64::from(level.ways).clamp(1, pages);
        let colours = pages / ways;
        let lines = colours * LINES_IN_PAGE * ways;
        Self {
            entries: (0..lines).map(|_| AtomicU64::new(0)).collect(),
            ways: ways as usize,
            colours,
        }
    }

    /// Real caches are indexed by physical address, which is unknown: pages are spread evenly.
    #[inline(always)]
    fn set(&self, line: u64) -> &[AtomicU64] {
        const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
        let spread = (line / LINES_IN_PAGE).wrapping_mul(GOLDEN_RATIO) >> 32;
        let colour = (spread * self.colours) >> 32;
        let set = (colour * LINES_IN_PAGE + line % LINES_IN_PAGE) as usize;
        &self.entries[set * self.ways..][..self.ways]
    }

    /// Makes `line` the most recently used. On a miss, gives the entry that it displaced.
    #[inline(always)]
    fn touch(&self, line: u64, dirty: u64) -> Option<u64> {
        let set = self.set(line);
        let mut carried = line << 1 | dirty;
        for way in set {
            let entry = way.load(Relaxed);
            way.store(carried, Relaxed);
            if entry >> 1 == line {
                set[0].store(entry | dirty, Relaxed);
                return None;
            }
            carried = entry;
        }
        Some(carried)
    }

    fn forget(&self, line: u64) {
        for way in self.set(line) {
            if way.load(Relaxed) >> 1 == line {
                way.store(0, Relaxed);
            }
        }
    }
}

/// What an access does to the lines that it covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Transfer {
    Load = 0,
    Store = 1,
    /// A non-temporal store, which goes past the caches.
    Stream = 2,
}

/// The levels that one thread has to itself.
pub(crate) struct ThreadCaches {
    model: &'static CacheModel,
    inner: Vec<Cache>,
}

impl ThreadCaches {
    pub fn new(model: &'static CacheModel) -> Self {
        let inner = model.inner.iter().copied().map(Cache::new).collect();
        Self { model, inner }
    }

    /// The whole hierarchy, as seen from processor `cpu`.
    pub fn on_cpu(&mut self, cpu: usize) -> Hierarchy<'_> {
        let last = self.model.shared(cpu);
        Hierarchy {
            levels: std::array::from_fn(|level| self.inner.get(level).unwrap_or(last)),
            depth: self.inner.len() + 1,
            traffic: [0; MAX_LEVELS],
            streamed_line: 0,
        }
    }
}

/// Takes accesses, and sums the traffic that they cause behind each level.
pub(crate) struct Hierarchy<'a> {
    levels: [&'a Cache; MAX_LEVELS],
    depth: usize,
    traffic: [u64; MAX_LEVELS],
    streamed_line: u64,
}

impl Hierarchy<'_> {
    /// Accesses `bytes` (at least one) at `address`.
    #[inline(always)]
    pub fn access(&mut self, transfer: Transfer, address: u64, bytes: u64) {
        let (mut line, last) = (address / LINE, address.saturating_add(bytes - 1) / LINE);
        if transfer == Transfer::Stream {
            return self.stream(line..=last, bytes);
        }
        loop {
            if let Some(displaced) = self.levels[0].touch(line, transfer as u64) {
                self.miss(line, displaced);
            }
            if line == last {
                return;
            }
            line += 1;
        }
    }

    /// Fetches `line`, which took the place of `displaced` in L1.
    #[inline(never)]
    fn miss(&mut self, line: u64, mut displaced: u64) {
        for level in 0..self.depth {
            if level > 0 {
                match self.levels[level].touch(line, 0) {
                    Some(entry) => displaced = entry,
                    None => return,
                }
            }
            self.traffic[level] += LINE;
            self.write_back(level, displaced);
        }
    }

    #[inline(always)]
    fn write_back(&mut self, mut level: usize, mut entry: u64) {
        while entry & DIRTY != 0 {
            self.traffic[level] += LINE;
            level += 1;
            if level == self.depth {
                return;
            }
            entry = self.levels[level].touch(entry >> 1, DIRTY).unwrap_or(0);
        }
    }

    #[inline(never)]
    fn stream(&mut self, lines: std::ops::RangeInclusive<u64>, bytes: u64) {
        self.traffic[self.depth - 1] += bytes;
        for line in lines {
            if std::mem::replace(&mut self.streamed_line, line) != line {
                for cache in &self.levels[..self.depth] {
                    cache.forget(line);
                }
            }
        }
    }

    pub fn add_traffic_to(self, tally: &mut Tally) {
        for (level, bytes) in self.traffic.into_iter().enumerate() {
            tally[Quantity::TrafficBehind(level)] += bytes;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const KIB: u64 = 1024;
    const BASE: u64 = 1 << 30;

    fn caches() -> ThreadCaches {
        let level = |kib, ways| CacheLevel {
            bytes: kib * KIB,
            ways,
        };
        let model = CacheModel::new(&[level(48, 12), level(512, 8), level(3072, 12)], vec![]);
        ThreadCaches::new(Box::leak(Box::new(model.unwrap())))
    }

    /// The traffic behind each level in the third sweep over `bytes`.
    fn steady_sweep(transfer: Transfer, bytes: u64) -> [u64; 3] {
        let mut caches = caches();
        let mut sweep = || {
            let mut hierarchy = caches.on_cpu(0);
            for offset in (0..bytes).step_by(32) {
                hierarchy.access(transfer, BASE + offset, 32);
            }
            [0, 1, 2].map(|level| hierarchy.traffic[level])
        };
        sweep();
        sweep();
        sweep()
    }

    #[test]
    fn data_moves_only_in_front_of_the_level_that_holds_it() {
        let load = |kib| steady_sweep(Transfer::Load, kib * KIB).map(|bytes| bytes / KIB);
        assert_eq!(load(48), [0, 0, 0]);
        assert_eq!(load(256), [256, 0, 0]);
        assert_eq!(load(2048), [2048, 2048, 0]);
        assert_eq!(load(8192), [8192; 3]);
    }

    #[test]
    fn a_store_is_fetched_and_written_back() {
        assert_eq!(steady_sweep(Transfer::Store, 8192 * KIB), [16384 * KIB; 3]);
    }

    #[test]
    fn a_streaming_store_goes_to_memory_once_and_evicts() {
        assert_eq!(steady_sweep(Transfer::Stream, KIB), [0, 0, KIB]);
        let mut caches = caches();
        let mut hierarchy = caches.on_cpu(0);
        for transfer in [Transfer::Load, Transfer::Stream, Transfer::Load] {
            hierarchy.access(transfer, BASE, 16);
        }
        assert_eq!(hierarchy.traffic, [128, 128, 128 + 16, 0]);
    }

    #[test]
    fn an_access_across_two_lines_fetches_both() {
        let mut caches = caches();
        let mut hierarchy = caches.on_cpu(0);
        hierarchy.access(Transfer::Load, BASE + 60, 8);
        assert_eq!(hierarchy.traffic, [128, 128, 128, 0]);
    }

    #[test]
    fn threads_share_the_last_level() {
        let mut first = caches();
        let mut second = ThreadCaches::new(first.model);
        first.on_cpu(0).access(Transfer::Load, BASE, 8);
        let mut hierarchy = second.on_cpu(1);
        hierarchy.access(Transfer::Load, BASE, 8);
        assert_eq!(hierarchy.traffic, [64, 64, 0, 0]);
    }
}
