use super::lines::*;
use super::{CacheModel, Hierarchy};
use crate::{Counts, Quantity};

const KIB: u64 = 1024;
const BASE: u64 = 1 << 30;
/// Each level's capacity in KiB, and its ways.
const LEVELS: [(u64, u32); 3] = [(48, 12), (512, 8), (3072, 12)];

fn model() -> &'static CacheModel {
    let levels = LEVELS.map(|(kib, ways)| CacheLevel {
        bytes: kib * KIB,
        ways,
    });
    Box::leak(Box::new(CacheModel::new(&levels, vec![]).unwrap()))
}

/// The traffic behind each level, from accesses of 32 bytes every `stride` bytes.
fn sweep(caches: &mut Hierarchy, transfer: Transfer, bytes: u64, stride: usize) -> [u64; 3] {
    for offset in (0..bytes).step_by(stride) {
        caches.access(transfer, BASE + offset, 32);
    }
    traffic(caches)
}

/// Ends a batch, and takes its traffic behind each level.
fn traffic(caches: &mut Hierarchy) -> [u64; 3] {
    let mut counts = Counts::ZERO;
    caches.end_batch(1);
    caches.settle(&mut counts);
    [0, 1, 2].map(|level| counts[Quantity::TrafficBehind(level)])
}

/// The same in KiB, for the third sweep.
fn steady_sweep(transfer: Transfer, kib: u64, stride: usize) -> [u64; 3] {
    let mut caches = Hierarchy::new(model());
    let sweeps = [(); 3].map(|()| sweep(&mut caches, transfer, kib * KIB, stride));
    sweeps[2].map(|bytes| bytes / KIB)
}

#[test]
fn data_moves_only_in_front_of_the_level_that_holds_it() {
    let load = |kib| steady_sweep(Transfer::Load, kib, 32);
    assert_eq!(load(48), [0, 0, 0]);
    assert_eq!(load(256), [256, 0, 0]);
    assert_eq!(load(2048), [2048, 2048, 0]);
    assert_eq!(load(8192), [8192; 3]);
}

#[test]
fn a_store_is_fetched_and_written_back() {
    assert_eq!(steady_sweep(Transfer::Store, 8192, 32), [16384; 3]);
}

#[test]
fn a_column_with_a_stride_of_pages_conflicts_at_every_level() {
    // 4,096 lines, which would fit in L2 if they could use all of its sets.
    for traffic in steady_sweep(Transfer::Load, 16384, PAGE as usize) {
        assert!(traffic.abs_diff(256) <= 4, "{traffic} KiB");
    }
}

#[test]
fn a_streaming_store_goes_to_memory_once_and_evicts() {
    let mut caches = Hierarchy::new(model());
    sweep(&mut caches, Transfer::Load, PAGE, 32);
    assert_eq!(sweep(&mut caches, Transfer::Stream, PAGE, 32), [0, 0, PAGE]);
    assert_eq!(sweep(&mut caches, Transfer::Load, PAGE, 32), [PAGE; 3]);
}

#[test]
fn an_access_across_two_lines_fetches_both() {
    let mut caches = Hierarchy::new(model());
    caches.access(Transfer::Load, BASE + 56, 8);
    caches.access(Transfer::Load, BASE + PAGE + 57, 8);
    assert_eq!(traffic(&mut caches)[0], 3 * LINE);
}

#[test]
fn threads_share_the_last_level() {
    let [mut first, mut second] = [model(); 2].map(Hierarchy::new);
    sweep(&mut first, Transfer::Load, PAGE, 32);
    assert_eq!(
        sweep(&mut second, Transfer::Load, PAGE, 32),
        [PAGE, PAGE, 0]
    );
}

/// A least-recently-used cache in its plainest form. Returns the bytes fetched and written back.
fn plain_first_level(accesses: &[(bool, u64, u64)]) -> u64 {
    let (mut sets, mut traffic) = (vec![Vec::new(); 64], 0);
    for &(is_store, address, _) in accesses {
        let (line, set) = (address / 64, &mut sets[address as usize / 64 % 64]);
        let found = set.iter().position(|&(held, _)| held == line);
        let was_dirty = found.is_some_and(|way| set.remove(way).1);
        set.push((line, was_dirty || is_store));
        traffic += 64 * u64::from(found.is_none());
        traffic += 64 * u64::from(set.len() > LEVELS[0].1 as usize && set.remove(0).1);
    }
    traffic
}

#[test]
fn the_first_level_is_exactly_least_recently_used() {
    let scattered = |n: u64| spread(n * n);
    let accesses: Vec<_> = (0..100_000)
        .map(|n| (n % 3 == 0, BASE + scattered(n) % (96 * KIB), 1))
        .collect();
    let mut caches = Hierarchy::new(model());
    for &(is_store, address, bytes) in &accesses {
        let transfer = [Transfer::Load, Transfer::Store][usize::from(is_store)];
        caches.access(transfer, address, bytes);
    }
    assert_eq!(traffic(&mut caches)[0], plain_first_level(&accesses));
}
