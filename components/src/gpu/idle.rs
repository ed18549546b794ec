//! Where the host was while the GPU was idle.

use std::collections::VecDeque;

use kroof_core::component::{PathId, PerPath};

use super::busy::Busy;

/// Beyond so many changes that no record has caught up with, the oldest are forgotten.
const MOST_CHANGES: usize = 1 << 18;
/// Of a stay, no more nanoseconds than this are taken to be busy with kernels that may go unrecorded.
const MOST_BUSY: u64 = 50_000;

/// From this `time` on, the host was in that path's own code; or else in kroof, or left out.
#[derive(Clone, Copy)]
pub struct Change {
    pub time: u64,
    pub path: Option<PathId>,
    /// Whether the records of kernels were paused.
    pub is_paused: bool,
}

/// The host's stays at one path.
#[derive(Default)]
struct Stays {
    /// The nanoseconds for which no record shows work.
    uncovered: u64,
    paused: u64,
    /// The others, and their busy nanoseconds.
    recorded: u64,
    busy: u64,
}

#[derive(Default)]
pub struct Idle {
    changes: VecDeque<Change>,
    stays: PerPath<Stays>,
}

impl Idle {
    pub fn extend(&mut self, changes: impl Iterator<Item = Change>) {
        self.changes.extend(changes);
        self.changes
            .drain(..self.changes.len().saturating_sub(MOST_CHANGES));
    }

    /// Accounts for the time up to `until`, of which `busy` knows all.
    pub fn settle(&mut self, busy: &Busy, until: u64) {
        while let Some(&change) = self.changes.front().filter(|it| it.time < until) {
            let start = change.time;
            let end = (self.changes.get(1)).map_or(until, |next| next.time.clamp(start, until));
            if let Some((path, busy)) = change.path.zip(busy.within(start, end)) {
                let stays = self.stays.entry(path);
                stays.uncovered += end - start - busy;
                if change.is_paused {
                    stays.paused += 1;
                } else {
                    stays.recorded += 1;
                    stays.busy += busy.min(MOST_BUSY);
                }
            }
            if end < until {
                self.changes.pop_front();
            }
            // A change may be noted after a record that is later than it.
            self.changes[0].time = end;
        }
    }

    /// The idle nanoseconds at each path, if kernels without a record kept the GPU busy for so many
    /// more. They are taken to have run while the host was where it was for the recorded ones.
    pub fn nanoseconds(&self, unrecorded: f64) -> impl Iterator<Item = (PathId, f64)> {
        let weight = |it: &Stays| it.paused as f64 * it.busy as f64 / it.recorded.max(1) as f64;
        let all: f64 = self.stays.iter().map(|it| weight(it.1)).sum();
        self.stays.iter().map(move |(path, stays)| {
            let hidden = unrecorded * weight(stays) / all.max(1.0);
            (path, (stays.uncovered as f64 - hidden).max(0.0))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn note(idle: &mut Idle, time: u64, path: Option<PathId>) {
        let is_paused = false;
        idle.extend(
            [Change {
                time,
                path,
                is_paused,
            }]
            .into_iter(),
        );
    }

    #[test]
    fn a_change_that_comes_late_counts_no_time_twice() {
        let (mut idle, busy) = (Idle::default(), Busy::default());
        for (change, until) in [(0, 50), (40, 100)] {
            note(&mut idle, change, Some(PathId::ROOT));
            idle.settle(&busy, until);
        }
        assert!(idle.nanoseconds(0.0).eq([(PathId::ROOT, 100.0)]));
    }

    #[test]
    fn gaps_go_to_where_the_host_was_however_the_records_come() {
        let (mut idle, mut busy) = (Idle::default(), Busy::default());
        for (time, path) in [
            (0, Some(PathId::ROOT)),
            (40, None),
            (60, Some(PathId::ROOT)),
        ] {
            note(&mut idle, time, path);
        }
        for (start, end) in [(10, 20), (30, 70), (90, 95)] {
            busy.add(start, end);
            idle.settle(&busy, start);
        }
        idle.settle(&busy, 100);
        let expected = f64::from(10 + 10 + 20 + 5);
        assert!(idle.nanoseconds(0.0).eq([(PathId::ROOT, expected)]));
    }
}
