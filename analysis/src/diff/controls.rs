//! What it takes to believe a change that only one or two runs of a side show.
//!
//! A busy neighbour can slow every call of a run, and the calls then look as steady as ever. So a
//! change needs counts that account for it, or kernels beside it that stayed as they were.
//! Sizes here are logarithms of ratios.

use std::collections::HashSet;

use super::count;
use super::noise::Judgement;
use super::sample::{Measure, Subject};
use super::sides::{Sides, calls, mean};

/// From so many runs on both sides, the runs themselves show the noise.
pub(super) const ENOUGH_RUNS: usize = 3;
/// A machine's moods seldom double a typical call. They move a sum further.
const MOODS: f64 = 0.68;
const MOODS_OF_SUMS: f64 = 1.0;
/// What clock speed and memory layout move one kernel by, while the others stay.
const LEAST: f64 = 0.06;
/// How many times as far as the controls a kernel may move for the same reason.
const SENSITIVITY: f64 = 3.0;
/// Calls that scatter this much more in the slower run were disturbed.
const MORE_SCATTER: f64 = 0.05;
/// The part of a change that other evidence must show too.
const CONFIRMED: f64 = 0.5;

/// A kernel whose counts are the same on both sides, as far as they are known.
struct Control<'a> {
    subject: &'a Subject,
    /// How far its typical call moved, and how far its sum did beyond that.
    drift: f64,
    interruptions: f64,
}

#[derive(Default)]
pub(super) struct Controls<'a> {
    kernels: Vec<Control<'a>>,
    /// The parts that have changed beyond doubt, or are on one side only.
    pub changed: HashSet<&'a Subject>,
}

fn ratio([before, after]: [f64; 2]) -> f64 {
    (after / before).ln()
}

/// The change of the instructions, if they were counted and differ, and else of the calls.
pub(super) fn counted_change(subject: &Subject, sides: &Sides) -> f64 {
    let count = count::tallies(sides).map(|it| count::instructions(&it, subject.kind.is_kernel()));
    match count {
        Ok(count) if count.differs() => ratio([count.before, count.after]),
        _ => ratio(calls(sides)),
    }
}

impl<'a> Controls<'a> {
    /// Those among the `subjects` that have a real share of the run.
    pub fn among<'b>(subjects: impl Iterator<Item = (&'a Subject, &'b Sides<'a>)>) -> Self
    where
        'a: 'b,
    {
        let control = |(subject, sides): (&'a Subject, &Sides)| {
            let is_on_host = |it: &&Measure| !it.is_on_device && !it.is_slowed;
            let is_fit = subject.kind.is_kernel() && sides.iter().flatten().all(is_on_host);
            let sum = ratio(mean(sides, |it| Some(it.time.seconds))?);
            let drift = mean(sides, |it| Some(it.typical?.seconds)).map_or(sum, ratio);
            (is_fit && sum.is_finite() && counted_change(subject, sides).abs() < 0.01).then_some(
                Control {
                    subject,
                    drift: drift.abs(),
                    interruptions: (sum - drift).abs(),
                },
            )
        };
        Self {
            kernels: subjects.filter_map(control).collect(),
            changed: HashSet::new(),
        }
    }

    /// The upper quartile of a figure of the controls other than `subject`; a few may really have changed.
    fn of_others(&self, subject: &Subject, figure: fn(&Control) -> f64) -> Option<f64> {
        let others = self.kernels.iter().filter(|it| it.subject != subject);
        let mut figures: Vec<_> = others.map(figure).collect();
        figures.sort_by(f64::total_cmp);
        figures.get(figures.len() * 3 / 4).copied()
    }

    /// The least noise to assume for the change that `time` shows.
    pub fn least_noise(&self, subject: &Subject, sides: &Sides, time: &Judgement) -> f64 {
        let confirms = |other: f64| other / time.change() >= CONFIRMED;
        if confirms(counted_change(subject, sides))
            || subject.is_whole && self.is_in_changed_parts(sides, time)
        {
            return 0.0;
        }
        if sides.iter().flatten().all(|it| it.is_on_device) {
            return LEAST;
        }
        let typical = mean(sides, |it| Some(it.typical?.seconds));
        if !typical.map(ratio).is_some_and(confirms) {
            return MOODS_OF_SUMS
                + self
                    .of_others(subject, |it| it.interruptions)
                    .unwrap_or(0.0);
        }
        // A disturbance seldom lasts through every call, and adds to their scatter.
        let fastest = mean(sides, |it| it.fastest_call);
        let scatter = mean(sides, |it| it.scatter).map_or(0.0, |[before, after]| after - before);
        let is_steady = fastest.map(ratio).is_some_and(confirms)
            && scatter * time.change().signum() <= MORE_SCATTER;
        let drift = self.of_others(subject, |it| it.drift).filter(|_| is_steady);
        drift.map_or(MOODS, |drift| (LEAST + SENSITIVITY * drift).min(MOODS))
    }

    fn is_in_changed_parts(&self, sides: &Sides, time: &Judgement) -> bool {
        let in_changed = |whole: &Measure| {
            let parts = whole.parts.iter().filter(|it| self.changed.contains(it.0));
            Some(parts.map(|it| it.1).sum())
        };
        mean(sides, in_changed).is_some_and(|[before, after]| {
            (after - before) / (time.after - time.before) >= CONFIRMED
        })
    }
}
