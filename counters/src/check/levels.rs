//! Reads whose traffic at each memory level is known.
//!
//! Data from memory passes every level, which checks how much a formula counts. Data that a cache
//! holds passes only the levels up to it, which checks that the formula is for the right one.
//!
//! A level that fails is left out. Other processes can empty L3, so DRAM bytes that rise on data meant for
//! L3 are kept, as an estimate.

use super::{Trial, kernels};
use kroof_core::profile::{Cache, Level};
use std::rc::Rc;

const FLUSHED_BYTES: usize = 128 * 1024;
/// Prefetchers read past the end, and the code has misses of its own.
const TOLERANCE: f64 = 0.25;
/// A cache keeps part of what is too large for it, so a count need only be nearer to right than to wrong.
const CACHED_TOLERANCE: f64 = 0.5;

/// The memory level whose traffic `metric` is.
pub fn level(metric: &str) -> Option<Level> {
    Level::listed(metric.strip_prefix("bytes_")?).filter(|&level| level != Level::Core)
}

pub(super) fn from_memory() -> Trial {
    let data = numbers(FLUSHED_BYTES);
    Trial {
        description: "reads from memory".into(),
        prepare: on(&data, kernels::evict),
        run: on(&data, kernels::stream),
        size: FLUSHED_BYTES as f64,
        tolerance: TOLERANCE,
        expected: Box::new(|name| level(name).map(|_| FLUSHED_BYTES as f64)),
    }
}

/// The size of data that is read from `source`, which is L2 or L3; none if the `caches` do not tell.
pub(super) fn bytes_held_by(source: Level, caches: &[Cache]) -> Option<usize> {
    let size = |number| Some(caches.iter().find(|it| it.level == number)?.bytes as usize);
    let (first, second) = (size(1)?, size(2)?);
    match source {
        Level::L2 => Some((4 * first).min(second / 2)).filter(|&bytes| bytes >= 2 * first),
        _ => Some(3 * second),
    }
}

/// Reads `bytes` that `source` holds, to judge the levels that are `concerned`.
pub(super) fn from_cache(source: Level, bytes: usize, concerned: &'static [Level]) -> Trial {
    let data = numbers(bytes);
    let expected = move |name: &str| {
        let level = level(name).filter(|level| concerned.contains(level))?;
        let is_passed = level.distance() <= source.distance();
        Some(if is_passed { bytes as f64 } else { 0.0 })
    };
    Trial {
        description: format!("reads from {source}"),
        prepare: on(&data, kernels::stream),
        run: on(&data, kernels::stream),
        size: bytes as f64,
        tolerance: CACHED_TOLERANCE,
        expected: Box::new(expected),
    }
}

fn numbers(bytes: usize) -> Rc<[f64]> {
    std::iter::repeat_n(1e-5 / 7.0, bytes / size_of::<f64>()).collect()
}

fn on(data: &Rc<[f64]>, kernel: fn(&[f64])) -> Box<dyn Fn()> {
    let data = data.clone();
    Box::new(move || kernel(&data))
}
