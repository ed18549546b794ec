//! Notes a node's sums at even steps of its calls, in fixed memory.

use crate::profile::{Course, Stage};
use crate::statistics::Statistics;

const MOST_MARKS: usize = 32;

#[derive(Debug, Clone, Copy, Default)]
struct Mark {
    tick: u64,
    calls: u64,
    ticks: u64,
}

#[derive(Debug, Default)]
pub(super) struct Marks {
    marks: [Mark; MOST_MARKS],
    count: usize,
}

impl Marks {
    /// Notes the `calls` so far at the tick `now`, and returns at how many the next mark is due.
    pub fn add(&mut self, calls: &Statistics, now: u64) -> u64 {
        self.marks[self.count] = Mark::of(calls, now);
        self.count += 1;
        if self.count == MOST_MARKS {
            self.count /= 2;
            (0..self.count).for_each(|place| self.marks[place] = self.marks[2 * place + 1]);
        }
        calls.count() + self.marks[0].calls
    }

    /// The course of `calls`, whose ticks `scale` turns into seconds, in a run that began at the tick `start`.
    pub fn course(
        &self,
        calls: &Statistics,
        start: u64,
        seconds_per_tick: f64,
        scale: f64,
    ) -> Course {
        let marks = &self.marks[..self.count];

        let stage = |(before, mark): (&Mark, &Mark)| Stage {
            until: (mark.tick.saturating_sub(start) as f64 * seconds_per_tick) as f32,
            calls: mark.calls - before.calls,
            seconds: (mark.ticks.wrapping_sub(before.ticks) as f64 * scale) as f32,
        };
        // The calls since the last mark go with it.
        let last = marks.last().map(|mark| Mark::of(calls, mark.tick));
        let ends = marks[..marks.len().saturating_sub(1)].iter().chain(&last);
        let first = [Mark::default()];
        Course(first.iter().chain(marks).zip(ends).map(stage).collect())
    }
}

impl Mark {
    fn of(calls: &Statistics, tick: u64) -> Self {
        Self {
            tick,
            calls: calls.count(),
            ticks: calls.sum(),
        }
    }
}
