//! Where each number stands in an account.
//!
//! An account is a list of sums that only rise; a call's share is the rise between its two ends.

use crate::plan::PlannedSet;
use std::ops::Range;

/// The slot that rises whenever counts are shared out by guess.
pub(super) const GUESSES: usize = 0;
/// The slot that rises whenever another component has slowed a call, and so added to the counts.
pub(super) const DISTURBANCES: usize = 1;

/// The slots of one event set.
#[derive(Clone, Debug)]
pub(super) struct SetSlots {
    /// Nanoseconds of thread time for which the set should have counted.
    pub exposed: usize,
    /// The part of that for which it did.
    pub covered: usize,
    /// The unscaled count of each event.
    pub counts: Range<usize>,
    pub rotates: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Layout {
    pub sets: Vec<SetSlots>,
    /// The sets that take turns.
    pub rotating: Vec<usize>,
    pub width: usize,
}

impl Layout {
    pub fn new(planned: &[PlannedSet]) -> Self {
        let mut width = DISTURBANCES + 1;
        let mut place = |set: &PlannedSet| {
            let exposed = width;
            width += 2 + set.events.len();
            SetSlots {
                exposed,
                covered: exposed + 1,
                counts: exposed + 2..width,
                rotates: set.rotates,
            }
        };
        let sets = planned.iter().map(&mut place).collect();
        Self {
            sets,
            rotating: (0..planned.len())
                .filter(|&set| planned[set].rotates)
                .collect(),
            width,
        }
    }

    /// Adds time for which `set` should have counted. A rotating set's time is that of all that take turns.
    #[inline]
    pub fn expose(&self, account: &mut [u64], set: &SetSlots, time: u64) {
        if set.rotates {
            for &set in &self.rotating {
                account[self.sets[set].exposed] += time;
            }
        } else {
            account[set.exposed] += time;
        }
    }

    pub fn empty_account(&self) -> Vec<u64> {
        vec![0; self.width]
    }
}

/// Adds `rise` to `account`.
pub(super) fn credit(account: &mut [u64], rise: &[u64]) {
    for (sum, rise) in account.iter_mut().zip(rise) {
        *sum = sum.wrapping_add(*rise);
    }
}
