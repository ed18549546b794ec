//! The levels behind L1, of which one set in [`SAMPLING`] is simulated.
//!
//! Real caches are indexed by physical address, which is unknown, so pages are spread evenly over
//! the *colours*: the groups of sets that one page can fall in. Sets do not affect one another, so
//! a sample of them behaves as it would in the whole. Each colour contributes a different share of
//! its sets, so that no stride can avoid the sample or fall wholly inside it.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::lines::{CacheLevel, Evicted, LINES_IN_PAGE, PAGE, SAMPLING, spread};

const SETS_IN_COLOUR: u64 = LINES_IN_PAGE / SAMPLING;
/// An entry is a line's number, shifted past this bit. Zero is empty.
const DIRTY: u64 = 1;

/// Whether `line` falls in a simulated set. The answer is the same at every level.
#[inline(always)]
pub fn is_sampled(line: u64) -> bool {
    line % SAMPLING == (spread(line / LINES_IN_PAGE) * SAMPLING) >> 32
}

/// One instance of one level. Each set lists its lines from the most recently used.
///
/// Threads update a shared instance without locking. A race can drop or repeat one line of one
/// set, which is far less than the model's other simplifications.
pub struct OuterLevel {
    entries: Box<[AtomicU64]>,
    ways: usize,
    colours: u64,
}

impl OuterLevel {
    pub fn new(level: CacheLevel) -> Self {
        let pages = (level.bytes / PAGE).max(1);
        let ways = u64::from(level.ways).clamp(1, pages);
        let colours = pages / ways;
        let lines = colours * SETS_IN_COLOUR * ways;
        Self {
            entries: (0..lines).map(|_| AtomicU64::new(0)).collect(),
            ways: ways as usize,
            colours,
        }
    }

    #[inline(always)]
    fn set(&self, line: u64) -> &[AtomicU64] {
        let colour = (spread(line / LINES_IN_PAGE) * self.colours) >> 32;
        let set = (colour * SETS_IN_COLOUR + line % LINES_IN_PAGE / SAMPLING) as usize;
        &self.entries[set * self.ways..][..self.ways]
    }

    /// Whether using `line` again would change nothing.
    #[inline(always)]
    pub fn is_most_recent(&self, line: u64, is_store: bool) -> bool {
        self.set(line)[0].load(Relaxed) | u64::from(!is_store) == line << 1 | DIRTY
    }

    /// Uses `line`. If it was not there, says what made room for it.
    pub fn touch(&self, line: u64, is_store: bool) -> Option<Evicted> {
        let (set, dirty) = (self.set(line), u64::from(is_store));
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
        Some(Evicted {
            line: carried >> 1,
            is_dirty: carried & DIRTY != 0,
        })
    }

    pub fn forget(&self, line: u64) {
        for way in self.set(line) {
            if way.load(Relaxed) >> 1 == line {
                way.store(0, Relaxed);
            }
        }
    }
}
