//! The time that a GPU was busy: the union of intervals, in bounded memory.

use std::collections::BTreeMap;

/// Intervals arrive nearly in order, so only this many of the latest can still be overlapped.
const KEPT: usize = 1 << 14;

#[derive(Default)]
pub struct Busy {
    /// The end of each, by its start. They do not touch.
    recent: BTreeMap<u64, u64>,
    /// What lies before this is settled.
    settled_until: u64,
    total: u64,
}

impl Busy {
    /// Returns what that adds to the total.
    pub fn add(&mut self, start: u64, mut end: u64) -> u64 {
        let (mut start, before) = (start.max(self.settled_until), self.total);
        if start >= end {
            return 0;
        }
        while let Some((&from, &to)) = self
            .recent
            .range(..=end)
            .next_back()
            .filter(|last| *last.1 >= start)
        {
            self.recent.remove(&from);
            self.total -= to - from;
            (start, end) = (start.min(from), end.max(to));
        }
        self.recent.insert(start, end);
        self.total += end - start;
        if self.recent.len() > KEPT {
            self.settled_until = self.recent.pop_first().map_or(0, |oldest| oldest.1);
        }
        self.total - before
    }

    /// Its part of the time from `start` to `end`; none if that is too long ago.
    pub fn within(&self, start: u64, end: u64) -> Option<u64> {
        let overlapping = self
            .recent
            .range(..end)
            .rev()
            .take_while(|it| *it.1 > start);
        (start >= self.settled_until).then(|| {
            overlapping
                .map(|(&from, &to)| to.min(end) - from.max(start))
                .sum()
        })
    }

    pub fn total(&self) -> u64 {
        self.total
    }

    pub fn last_end(&self) -> Option<u64> {
        self.recent.values().next_back().copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlaps_count_once_in_any_order() {
        let mut busy = Busy::default();
        for (start, end) in [(50, 60), (10, 20), (15, 30), (70, 80), (55, 75), (12, 13)] {
            busy.add(start, end);
        }
        assert_eq!((busy.total(), busy.last_end()), (50, Some(80)));
    }

    #[test]
    fn memory_is_bounded() {
        let mut busy = Busy::default();
        assert!((0..100_000).all(|n| busy.add(10 * n, 10 * n + 3) == 3));
        assert_eq!((busy.total(), busy.recent.len()), (300_000, KEPT));
    }
}
