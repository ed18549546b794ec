//! What every level shares: lines, their transfers, and which of them are sampled.

/// One set in this many is simulated behind L1.
pub const SAMPLING: u64 = 16;
/// 2³² over the golden ratio.
pub const SPREADER: u32 = 0x9e37_79b9;
/// Bytes in a cache line, on every processor that has a back end.
pub const LINE: u64 = 64;
pub const PAGE: u64 = 4096;
pub const LINES_IN_PAGE: u64 = PAGE / LINE;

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
pub fn spread(number: u64) -> u64 {
    (number as u32).wrapping_mul(SPREADER).into()
}

/// What was in the place that a fetched line took.
#[derive(Clone, Copy)]
pub struct Evicted {
    pub line: u64,
    pub is_dirty: bool,
}

/// What an access does to the lines that it covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transfer {
    /// It only reads.
    Load = 0,
    /// It writes.
    Store = 1,
    /// A non-temporal store, which goes past the caches.
    Stream = 2,
}
