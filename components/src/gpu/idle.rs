//! Where the host was while the GPU was idle.

use std::collections::VecDeque;

use kroof_core::component::{PathId, PerPath};

use super::busy::Busy;

/// Beyond so many changes that no record has caught up with, the oldest are forgotten.
const MOST_CHANGES: usize = 1 << 18;

/// From this time on, the host was in that path's own code; or else in kroof, or left out.
pub type Change = (u64, Option<PathId>);

#[derive(Default)]
pub struct Idle {
    changes: VecDeque<Change>,
    pub nanoseconds: PerPath<u64>,
}

impl Idle {
    pub fn extend(&mut self, changes: impl Iterator<Item = Change>) {
        self.changes.extend(changes);
        self.changes
            .drain(..self.changes.len().saturating_sub(MOST_CHANGES));
    }

    /// Accounts for the time up to `until`, of which `busy` knows all.
    pub fn settle(&mut self, busy: &Busy, until: u64) {
        while let Some(&(start, path)) = self.changes.front().filter(|it| it.0 < until) {
            let end = self
                .changes
                .get(1)
                .map_or(until, |next| next.0.clamp(start, until));
            if let Some((path, busy)) = path.zip(busy.within(start, end)) {
                *self.nanoseconds.entry(path) += end - start - busy;
            }
            match end < until {
                true => {
                    self.changes.pop_front();
                    // A change may be noted after a record that is later than it.
                    self.changes[0].0 = end;
                }
                false => self.changes[0].0 = until,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_that_comes_late_counts_no_time_twice() {
        let (mut idle, busy) = (Idle::default(), Busy::default());
        for (change, until) in [(0, 50), (40, 100)] {
            idle.extend([(change, Some(PathId::ROOT))].into_iter());
            idle.settle(&busy, until);
        }
        assert_eq!(idle.nanoseconds.get(PathId::ROOT), Some(&100));
    }

    #[test]
    fn gaps_go_to_where_the_host_was_however_the_records_come() {
        let (mut idle, mut busy) = (Idle::default(), Busy::default());
        idle.extend(
            [
                (0, Some(PathId::ROOT)),
                (40, None),
                (60, Some(PathId::ROOT)),
            ]
            .into_iter(),
        );
        for (start, end) in [(10, 20), (30, 70), (90, 95)] {
            busy.add(start, end);
            idle.settle(&busy, start);
        }
        idle.settle(&busy, 100);
        assert_eq!(
            idle.nanoseconds.get(PathId::ROOT),
            Some(&(10 + 10 + 20 + 5))
        );
    }
}
