//! Which kernels to try for each roof, and on how much data.
//!
//! A compute roof takes independent chains of FMAs, or of as many adds as multiplies. A cache's roof takes
//! the best pattern of loads and stores, on data that fits it and overflows the level before. DRAM also
//! tries non-temporal stores, on several times the size of the caches.

use kroof_core::profile::{Level, RoofName};

use crate::error::Error;
use crate::kernels::{Arithmetic, BLOCK_BYTES, Kernels, Traffic};

const MIB: usize = 1 << 20;
/// A DRAM trial walks its data in pieces of this size, and reads the clock between them. The odd
/// blocks keep a piece's streams out of each other's cache sets.
pub(super) const PIECE_BYTES: usize = 4 * MIB + 5 * BLOCK_BYTES;

pub(super) enum Work {
    Arithmetic(&'static Arithmetic),
    /// Walks the same `bytes` again and again.
    Cache {
        kernel: &'static Traffic,
        bytes: usize,
    },
    /// Walks on through all of the thread's memory.
    Dram(&'static Traffic),
}

pub(super) struct Trial {
    pub roof: RoofName,
    pub work: Work,
}

pub(super) struct Trials {
    pub all: Vec<Trial>,
    /// Each thread's memory.
    pub bytes_per_thread: usize,
    /// Each thread's share of all the caches.
    pub cached_bytes_per_thread: usize,
}

impl Trials {
    /// `capacities` has each cache's level and one thread's share of it, nearest first.
    pub fn new(
        kernels: &'static Kernels,
        capacities: &[(u32, usize)],
        threads: usize,
        free_memory: usize,
    ) -> Result<Self, Error> {
        let mut trials: Vec<Trial> = (kernels.arithmetic.iter())
            .map(|kernel| Trial {
                roof: kernel.roof,
                work: Work::Arithmetic(kernel),
            })
            .collect();
        let mut nearer = 0;
        for &(level, capacity) in capacities {
            for bytes in working_sets(nearer, capacity) {
                let cached = kernels
                    .traffic
                    .iter()
                    .filter(|kernel| kernel.pattern.is_some());
                trials.extend(cached.map(|kernel| Trial {
                    roof: RoofName::Level(Level::cache(level)),
                    work: Work::Cache { kernel, bytes },
                }));
            }
            nearer = capacity.max(nearer);
        }
        let dram = |kernel| Trial {
            roof: RoofName::DRAM,
            work: Work::Dram(kernel),
        };
        trials.extend(kernels.traffic.iter().map(dram));

        let cached = match capacities {
            // Unknown caches are taken to be large.
            [] => 256 * MIB / threads,
            _ => capacities.iter().map(|&(_, bytes)| bytes).sum(),
        };
        let least = (4 * cached).next_multiple_of(PIECE_BYTES);
        let wanted = (16 * cached)
            .clamp(64 * MIB, 768 * MIB)
            .min(free_memory / 2 / threads);
        let bytes_per_thread = least.max(wanted / PIECE_BYTES * PIECE_BYTES);
        if bytes_per_thread * threads > free_memory / 10 * 9 {
            return Err(Error::Memory(bytes_per_thread * threads / 9 * 10));
        }
        Ok(Self {
            all: trials,
            bytes_per_thread,
            cached_bytes_per_thread: cached,
        })
    }

    pub fn describe(&self, trial: &Trial) -> String {
        let (kernel, bytes) = match trial.work {
            Work::Arithmetic(kernel) => return kernel.description.to_owned(),
            Work::Cache { kernel, bytes } => (kernel, bytes),
            Work::Dram(kernel) => (kernel, self.bytes_per_thread),
        };
        let size = match bytes {
            ..MIB => format!("{} KiB", bytes >> 10),
            _ => format!("{:.1} MiB", bytes as f64 / MIB as f64),
        };
        format!("{}, {size} a thread", kernel.description)
    }
}

/// Sizes that fit a cache of `capacity` and overflow the `nearer` one.
fn working_sets(nearer: usize, capacity: usize) -> Vec<usize> {
    let mut sizes = match capacity / 2 {
        half if nearer == 0 => vec![half],
        // Other virtual machines may hold part of a shared cache, so try a small set too.
        half if half > 4 * nearer => vec![4 * nearer, half],
        half if half >= 2 * nearer => vec![half],
        // A cache hardly larger than the nearer one holds what that one evicts.
        half => vec![nearer + half.max(nearer / 2)],
    };
    // An odd number of blocks keeps the streams out of each other's cache sets.
    sizes
        .iter_mut()
        .for_each(|bytes| *bytes = ((*bytes / BLOCK_BYTES) | 1) * BLOCK_BYTES);
    sizes
}

#[cfg(test)]
mod tests {
    use super::*;

    const ZEN: [(u32, usize); 3] = [(1, 32 << 10), (2, 512 << 10), (3, 4 * MIB)];

    #[test]
    fn working_sets_overflow_the_nearer_cache_and_fit_their_own() {
        for (nearer, capacity) in [
            (0, 32 << 10),
            (48 << 10, 2 * MIB),
            (512 << 10, 32 * MIB),
            (MIB, 1408 << 10),
        ] {
            for bytes in working_sets(nearer, capacity) {
                assert!(
                    bytes >= nearer * 3 / 2 && bytes < nearer + capacity,
                    "{bytes} of {capacity}"
                );
            }
        }
    }

    #[test]
    fn dram_data_is_far_beyond_the_caches_and_within_free_memory() {
        let trials = |free| Trials::new(Kernels::widest().unwrap(), &ZEN, 128, free);
        assert!(trials(256 << 30).unwrap().bytes_per_thread > 15 * 4 * MIB);
        let tight = trials(6 << 30).unwrap().bytes_per_thread;
        assert!(tight >= 4 * 4 * MIB && tight * 128 <= 3 << 30);
        assert!(matches!(trials(1 << 30), Err(Error::Memory(needed)) if needed > 2 << 30));
    }
}
