//! A launching thread's calls during one window: the time from one collection to the next.

use std::ops::Range;
use std::sync::Arc;

use kroof_process::threads::ThreadId;

use super::log::{Log, Tag};

/// A tag that has this share of a window has it all, where nothing finer is known of the threads.
const NEARLY_ALL: f64 = 0.95;

pub struct Timeline {
    log: Arc<Log>,
    window: Range<u64>,
    /// When each stretch begins, and its tag's place in `totals`. The first begins with the window.
    stretches: Vec<(u64, u32)>,
    totals: Vec<(Tag, u64)>,
    last_tag: Tag,
    has_launched: bool,
}

impl Timeline {
    pub fn new(log: Arc<Log>) -> Self {
        Self {
            log,
            window: 0..0,
            stretches: Vec::new(),
            totals: Vec::new(),
            last_tag: Tag::UNKNOWN,
            has_launched: false,
        }
    }

    pub fn thread(&self) -> ThreadId {
        self.log.thread
    }

    pub fn is_finished(&self) -> bool {
        self.log.is_finished()
    }

    /// Moves on to `window`, and returns how full the log was. `places` is scratch space: zeros.
    pub fn advance(&mut self, window: Range<u64>, places: &mut Vec<u32>) -> f64 {
        let (stretches, totals) = (&mut self.stretches, &mut self.totals);
        stretches.clear();
        totals.clear();
        let mut begin = |time: u64, tag: Tag| {
            if places.len() <= tag.index() {
                places.resize(tag.index() + 1, 0);
            }
            let place = &mut places[tag.index()];
            if *place == 0 {
                totals.push((tag, 0));
                *place = totals.len() as u32;
            }
            // A hook may have read the clock before the last window ended, and written only after.
            let (since, before) = stretches.last().copied().unwrap_or((time, 0));
            let time = time.max(since);
            totals[before as usize].1 += time - since;
            stretches.push((time, *place - 1));
        };
        let mut last = match self.last_tag {
            Tag::UNKNOWN => self.log.settled_tag().unwrap_or(Tag::UNKNOWN),
            known => known,
        };
        begin(window.start, last);
        let fullness = self.log.drain(window.end, |time, tag| {
            begin(time, tag);
            last = tag;
        });
        begin(window.end, last);
        totals.iter().for_each(|(tag, _)| places[tag.index()] = 0);
        (self.window, self.last_tag) = (window, last);
        self.has_launched |= self.time_in_kernels() > 0;
        fullness
    }

    /// Gives the whole window to the tag that has nearly all of it, or else to none.
    pub fn coarsen(&mut self) {
        let Range { start, end } = self.window;
        let has_all = |total: &&(Tag, u64)| total.1 as f64 >= NEARLY_ALL * (end - start) as f64;
        let tag = self
            .totals
            .iter()
            .find(has_all)
            .map_or(Tag::UNKNOWN, |it| it.0);
        self.totals = vec![(tag, end - start)];
        self.stretches = vec![(start, 0), (end, 0)];
    }

    /// The nanoseconds of each tag.
    pub fn totals(&self) -> &[(Tag, u64)] {
        &self.totals
    }

    pub fn time_in_kernels(&self) -> u64 {
        let kernels = self.totals.iter().filter(|(tag, _)| tag.is_kernel());
        kernels.map(|(_, time)| time).sum()
    }

    /// Whether any call was open.
    pub fn has_calls(&self) -> bool {
        (self.totals.iter()).any(|(tag, _)| ![Tag::ROOT, Tag::UNKNOWN].contains(tag))
    }

    /// Whether the thread has ever launched a kernel.
    pub fn has_launched(&self) -> bool {
        self.has_launched
    }

    /// The length of each stretch in a kernel.
    pub fn kernel_lengths(&self) -> impl Iterator<Item = u64> {
        let is_kernel = |pair: &&[(u64, u32)]| self.totals[pair[0].1 as usize].0.is_kernel();
        (self.stretches.windows(2).filter(is_kernel)).map(|pair| pair[1].0 - pair[0].0)
    }

    fn stretch_at(&self, time: u64) -> usize {
        let after = self.stretches.partition_point(|stretch| stretch.0 <= time);
        after.saturating_sub(1)
    }

    pub fn tag_at(&self, time: u64) -> Tag {
        self.totals[self.stretches[self.stretch_at(time)].1 as usize].0
    }

    /// For each of the totals, the part that lies in `spans`, which are in order and in the window.
    pub fn overlap(&self, spans: &[Range<u64>]) -> Vec<u64> {
        let covered: u64 = spans.iter().map(|span| span.end - span.start).sum();
        if 2 * covered <= self.window.end - self.window.start {
            return self.walk(spans.iter().cloned());
        }
        // A busy thread then costs no step for each launch.
        let starts = std::iter::once(self.window.start).chain(spans.iter().map(|span| span.end));
        let ends = spans.iter().map(|span| span.start).chain([self.window.end]);
        let gaps = self.walk(starts.zip(ends).map(|(start, end)| start..end));
        (self.totals.iter().zip(gaps))
            .map(|(total, gap)| total.1.saturating_sub(gap))
            .collect()
    }

    fn walk(&self, spans: impl Iterator<Item = Range<u64>>) -> Vec<u64> {
        let mut parts = vec![0; self.totals.len()];
        for span in spans.filter(|span| !span.is_empty()) {
            let pairs = self.stretches[self.stretch_at(span.start)..].windows(2);
            for pair in pairs.take_while(|pair| pair[0].0 < span.end) {
                parts[pair[0].1 as usize] += pair[1].0.min(span.end) - pair[0].0.max(span.start);
            }
        }
        parts
    }
}

#[cfg(test)]
mod tests {
    use kroof_core::component::PathId;

    use super::*;

    #[test]
    fn a_full_log_leaves_time_unknown_and_recovers() {
        let (a, b) = (Tag::new(PathId(1), true), Tag::new(PathId(2), true));
        let log = Arc::new(Log::new(4));
        let (mut timeline, mut places) = (Timeline::new(Arc::clone(&log)), Vec::new());
        for (time, tag) in [(0, a), (10, b), (30, a), (60, b), (70, a), (80, b)] {
            log.push(time, tag);
        }
        assert_eq!(timeline.advance(0..100, &mut places), 1.0);
        assert_eq!(timeline.totals(), [(Tag::UNKNOWN, 40), (a, 40), (b, 20)]);
        assert_eq!(
            [9, 10, 75].map(|time| timeline.tag_at(time)),
            [a, b, Tag::UNKNOWN]
        );
        assert_eq!(timeline.overlap(&[5..15, 55..65]), [5, 10, 5]);
        assert_eq!(timeline.overlap(&[5..15, 20..95]), [35, 35, 15]);

        timeline.advance(100..150, &mut places);
        assert_eq!(timeline.totals(), [(b, 50)]);
    }
}
