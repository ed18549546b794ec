//! L1, built so that a hit costs a few instructions.

use super::lines::{CacheLevel, Evicted, LINES_IN_PAGE, PAGE};

/// L1 is indexed within a page, so it has one set for each line of a page.
const SETS: usize = LINES_IN_PAGE as usize;
const MAX_WAYS: usize = 16;
const SLOTS: usize = SETS * MAX_WAYS;
const HINT_BITS: u32 = 12;
const EMPTY: u64 = u64::MAX;

/// A *slot* is one way of one set.
pub struct FirstLevel {
    lines: [u64; SLOTS],
    /// When each slot was last used, above the slot's own number.
    used: [u64; SLOTS],
    /// Whether each slot's line was loaded from, and whether it was stored to.
    accessed: [[bool; SLOTS]; 2],
    /// By a hash of a line, the slot that last held a line with that hash.
    hints: [u16; 1 << HINT_BITS],
    ways: usize,
}

impl FirstLevel {
    /// One step of the clock that [`Self::hit`] and [`Self::search`] take.
    pub const TICK: u64 = SLOTS as u64;

    pub fn new(level: CacheLevel) -> Self {
        Self {
            lines: [EMPTY; SLOTS],
            used: std::array::from_fn(|slot| slot as u64),
            accessed: [[false; SLOTS]; 2],
            hints: [0; 1 << HINT_BITS],
            ways: ((level.bytes / PAGE) as usize).clamp(1, MAX_WAYS),
        }
    }

    /// Uses `line` if it is where its hint says.
    #[inline(always)]
    pub fn hit(&mut self, line: u64, is_store: bool, now: u64) -> bool {
        let slot = usize::from(self.hints[hint(line)]) % SLOTS;
        let is_there = self.lines[slot] == line;
        if is_there {
            self.mark(slot, is_store, now);
        }
        is_there
    }

    /// Uses `line`. If it had to be fetched, says what made room for it.
    #[inline(never)]
    pub fn search(&mut self, line: u64, is_store: bool, now: u64) -> Option<Evicted> {
        let set = self.set(line);
        let found = set.clone().find(|&slot| self.lines[slot % SLOTS] == line);
        let oldest = || {
            self.used[set]
                .iter()
                .fold(u64::MAX, |oldest, &used| oldest.min(used))
        };
        let slot = found.unwrap_or_else(|| oldest() as usize) % SLOTS;
        let evicted = found.is_none().then(|| Evicted {
            line: std::mem::replace(&mut self.lines[slot], line),
            is_dirty: std::mem::take(&mut self.accessed[1][slot]),
        });
        self.hints[hint(line)] = slot as u16;
        self.mark(slot, is_store, now);
        evicted
    }

    pub fn forget(&mut self, line: u64) {
        if let Some(slot) = self.set(line).find(|&slot| self.lines[slot] == line) {
            (self.lines[slot], self.used[slot], self.accessed[1][slot]) =
                (EMPTY, slot as u64, false);
        }
    }

    #[inline(always)]
    fn set(&self, line: u64) -> std::ops::Range<usize> {
        let first = line as usize % SETS * self.ways;
        first..first + self.ways
    }

    #[inline(always)]
    fn mark(&mut self, slot: usize, is_store: bool, now: u64) {
        self.used[slot] = now | slot as u64;
        self.accessed[usize::from(is_store)][slot] = true;
    }
}

#[inline(always)]
fn hint(line: u64) -> usize {
    (super::lines::spread(line) >> (32 - HINT_BITS)) as usize
}
