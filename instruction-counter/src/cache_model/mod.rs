//! A model of the data caches: set-associative, least recently used, write-allocate, write-back.
//!
//! A miss fills every level, and no level evicts on behalf of another. Each thread has its own
//! inner levels; the last level is shared by the threads whose processors share it. Prefetching
//! and coherence are not modelled.
//!
//! To simulate every access at every level would take 50 times as long as a fast kernel does, so
//! the model samples: L1 in time (`windows`), and the levels behind it by set (`outer_level`).
//!
//! Non-temporal stores go straight to memory, and accesses through the stack pointer are not seen. The
//! ranks of a node get equal shares of the last level.

mod first_level;
mod hierarchy;
mod lines;
mod outer_level;
#[cfg(test)]
mod tests;
mod windows;

pub use hierarchy::{CacheModel, Hierarchy};
pub use lines::{CacheLevel, SAMPLING, SPREADER, Transfer};
