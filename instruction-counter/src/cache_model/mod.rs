//! A model of the data caches: set-associative, least recently used, write-allocate, write-back.
//!
//! A miss fills every level, and no level evicts on behalf of another. Each thread has its own
//! inner levels; the last level is shared by the threads whose processors share it. Prefetching
//! and coherence are not modelled.
//!
//! To simulate every access at every level would take 50 times as long as a fast kernel does, so
//! the model samples: L1 in time (`windows`), and the levels behind it by set (`outer_level`).

mod first_level;
mod hierarchy;
mod outer_level;
#[cfg(test)]
mod tests;
mod windows;

pub use hierarchy::{CacheModel, Hierarchy};

/// One set in this many is simulated behind L1.
pub const SAMPLING: u64 = 16;
/// 2³² over the golden ratio.
pub const SPREADER: u32 = 0x9e37_79b9;
/// Bytes in a cache line, on every processor that has a back end.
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

/// Hashes consecutive numbers to 32-bit ones that lie as evenly as they can.
#[inline(always)]
fn spread(number: u64) -> u64 {
    (number as u32).wrapping_mul(SPREADER).into()
}

/// What was in the place that a fetched line took.
#[derive(Clone, Copy)]
struct Evicted {
    line: u64,
    is_dirty: bool,
}

/// What an access does to the lines that it covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transfer {
    Load = 0,
    Store = 1,
    /// A non-temporal store, which goes past the caches.
    Stream = 2,
}
