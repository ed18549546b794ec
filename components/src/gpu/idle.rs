//! Where the host was while the GPU was idle.

use std::collections::VecDeque;

use kroof_core::component::{PathId, PerPath};

use super::busy::Busy;

/// Beyond so many changes that no record has caught up with, the oldest are forgotten.
const MOST_CHANGES: usize = 1 << 18;
/// Of a stay, no more nanoseconds than this are taken to be busy with kernels that may go unrecorded.
const MOST_BUSY: u64 = 50_000;

/// Short stays without records are joined for so many nanoseconds, and over so many paths.
const JOINED: (u64, usize) = (1_000_000, 16);

/// From this `time` on, the host was in that path's own code; or else in kroof, or left out.
#[derive(Clone, Copy)]
pub struct Change {
    time: u64,
    path: Option<PathId>,
    /// If the records of kernels were paused, how many stays it stands for.
    paused: u32,
}

/// The changes that [`Idle`] has not seen yet.
#[derive(Default)]
pub struct Changes {
    list: Vec<Change>,
    /// Where those begin that a stay may still join.
    joinable: usize,
}

impl Changes {
    /// While records are paused no kernel tells short stays apart, so those of one path become one.
    /// Returns how many changes are waiting.
    pub fn note(&mut self, time: u64, path: Option<PathId>, is_paused: bool) -> usize {
        match &mut self.list[self.joinable..] {
            [earlier @ .., last]
                if is_paused
                    && last.paused > 0
                    && time - last.time <= MOST_BUSY
                    && time - earlier.first().unwrap_or(last).time <= JOINED.0
                    && earlier.len() <= JOINED.1 =>
            {
                if let Some(same) = earlier.iter().position(|it| it.path == last.path) {
                    earlier[same].paused += 1;
                    (earlier[same + 1..].iter_mut()).for_each(|it| it.time += time - last.time);
                    self.list.pop();
                }
            }
            _ => self.joinable = self.list.len(),
        }
        let paused = is_paused.into();
        self.list.push(Change { time, path, paused });
        self.list.len()
    }

    /// Gives them up in exchange for the empty `spare`.
    pub fn swap(&mut self, spare: &mut Vec<Change>) {
        std::mem::swap(&mut self.list, spare);
        self.joinable = 0;
    }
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
                if change.paused > 0 {
                    stays.paused += u64::from(change.paused);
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
        let paused = 0;
        idle.extend([Change { time, path, paused }].into_iter());
    }

    #[test]
    fn joined_stays_keep_their_time_and_number() {
        let (mut changes, mut time) = (Changes::default(), 0);
        for launch in 0..10_000 {
            changes.note(time, None, true);
            changes.note(time + 4000, Some(PathId::ROOT), true);
            time += if launch == 5000 { 1_004_000 } else { 5000 };
        }
        let (mut idle, mut list) = (Idle::default(), Vec::new());
        changes.swap(&mut list);
        assert!(list.len() < 200, "{}", list.len());
        idle.extend(list.into_iter());
        idle.settle(&Busy::default(), time);
        let stays = idle.stays.entry(PathId::ROOT);
        assert_eq!(stays.paused, 10_000);
        assert_eq!(stays.uncovered, 9999 * 1000 + 1_000_000);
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
