//! Which launches are steady enough to go without a record, and what those that did are taken to have lasted.

use kroof_core::component::PathId;

/// Launches are steady from this many records on, if the error of their mean is at most this share.
const STEADY: (u64, f64) = (100, 0.01);
/// A longer kernel hides the cost of its record.
const LONGEST_NANOSECONDS: f64 = 20e3;
/// Skipped launches are taken at the mean of this many neighbours, which follows a drift.
const NEIGHBOURS: u64 = 32;

/// Some launches, and their nanoseconds.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Times {
    pub launches: u64,
    pub running: f64,
    /// The part of that in which no earlier work ran.
    pub busy: f64,
}

impl Times {
    pub fn add(&mut self, other: Self) {
        self.launches += other.launches;
        self.running += other.running;
        self.busy += other.busy;
    }

    /// So many `launches` at the mean of these.
    fn scaled_to(self, launches: u64) -> Self {
        let factor = launches as f64 / self.launches.max(1) as f64;
        Self {
            launches,
            running: factor * self.running,
            busy: factor * self.busy,
        }
    }
}

/// The launches of one class.
#[derive(Default)]
struct Class {
    path: Option<PathId>,
    recorded: Times,
    squares: f64,
    /// The last full batch of neighbours, and the one that is filling.
    batches: [Times; 2],
    skipped: u64,
    /// Those of them that lie among the filling batch, and those that have their time.
    waiting: u64,
    settled: Times,
}

/// By the number of the class.
#[derive(Default)]
pub struct Skipped {
    classes: Vec<Class>,
    /// The classes that have become steady or ceased to be, since this was last emptied.
    pub verdicts: Vec<(u16, bool)>,
}

impl Class {
    fn is_steady(&self) -> bool {
        let (launches, sum) = (self.recorded.launches, self.recorded.running);
        let mean = sum / launches as f64;
        launches >= STEADY.0
            && mean <= LONGEST_NANOSECONDS
            && self.squares - sum * mean <= (STEADY.1 * sum).powi(2)
    }

    fn estimate(&self) -> Times {
        let [mut latest, filling] = self.batches;
        latest.add(filling);
        let mut all = self.settled;
        all.add(latest.scaled_to(self.skipped.saturating_sub(all.launches)));
        all
    }
}

impl Skipped {
    fn class(&mut self, number: u16) -> &mut Class {
        let count = self.classes.len().max(usize::from(number) + 1);
        self.classes.resize_with(count, Class::default);
        &mut self.classes[usize::from(number)]
    }

    pub fn skip(&mut self, class: u16, path: PathId, launches: u64) {
        let class = self.class(class);
        class.path = Some(path);
        class.skipped += launches;
    }

    /// Adds the record of a launch that came after so many `skipped` ones.
    pub fn record(&mut self, number: u16, skipped: u32, running: u64, busy: u64) {
        let class = self.class(number);
        let was_steady = class.is_steady();
        let one = Times {
            launches: 1,
            running: running as f64,
            busy: busy as f64,
        };
        class.recorded.add(one);
        class.squares += one.running.powi(2);
        class.waiting += u64::from(skipped);
        // A launch that alone upsets the class's steadiness stands for no other.
        if one.running <= LONGEST_NANOSECONDS.max(STEADY.1 * class.recorded.running) {
            class.batches[1].add(one);
        }
        if class.batches[1].launches == NEIGHBOURS {
            class.batches = [class.batches[1], Times::default()];
            let waiting = std::mem::take(&mut class.waiting);
            class.settled.add(class.batches[0].scaled_to(waiting));
        }
        if class.is_steady() != was_steady {
            self.verdicts.push((number, !was_steady));
        }
    }

    /// For each class with skipped launches, its path and their estimate.
    pub fn estimates(&self) -> impl Iterator<Item = (PathId, Times)> {
        (self.classes.iter()).filter_map(|class| Some((class.path?, class.estimate())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdicts(times: impl IntoIterator<Item = u64>) -> Vec<bool> {
        let mut skipped = Skipped::default();
        (times.into_iter()).for_each(|time| skipped.record(0, 0, time, time));
        skipped.verdicts.iter().map(|it| it.1).collect()
    }

    #[test]
    fn only_many_short_launches_without_a_weighty_outlier_are_steady() {
        assert_eq!(verdicts([2000; 100]), [true]);
        assert!(verdicts([2000; 99]).is_empty() && verdicts([30_000; 1000]).is_empty());
        let with_outlier = [2000; 1000].into_iter().chain([100_000]);
        assert_eq!(verdicts(with_outlier), [true, false]);
    }

    /// The estimate for a pause of 1,000 launches, between those that take the times `before` and `after`.
    fn pause_between(before: &[u64], after: &[u64]) -> f64 {
        let mut skipped = Skipped::default();
        before
            .iter()
            .for_each(|&time| skipped.record(0, 0, time, time));
        skipped.skip(0, PathId::ROOT, 1000);
        skipped.record(0, 1000, after[0], after[0]);
        after[1..]
            .iter()
            .for_each(|&time| skipped.record(0, 0, time, time));
        skipped.estimates().next().unwrap().1.running / 1000.0
    }

    #[test]
    fn a_lone_long_launch_stands_for_no_other_and_frequent_ones_do() {
        let with_outlier = [[1_000_000_000].as_slice(), &[5000; 63]].concat();
        assert_eq!(pause_between(&[5000; 3200], &with_outlier), 5000.0);
        assert_eq!(pause_between(&[5000; 3200], &[30_000; 64]), 30_000.0);
        let alternating = [10_000, 25_000].repeat(1600);
        assert!((pause_between(&alternating, &alternating) - 17_500.0).abs() < 500.0);
    }

    #[test]
    fn skipped_launches_take_the_time_of_their_neighbours_and_not_of_the_first_many() {
        let mut skipped = Skipped::default();
        (0..3200).for_each(|_| skipped.record(0, 0, 1000, 1000));
        for (gap, time) in [(500, 1000), (700, 3000)] {
            skipped.skip(0, PathId::ROOT, gap.into());
            skipped.record(0, gap, time, time / 2);
            (1..64).for_each(|_| skipped.record(0, 0, time, time / 2));
        }
        skipped.skip(0, PathId::ROOT, 100);
        let expected = Times {
            launches: 1300,
            running: 500.0 * 1000.0 + 800.0 * 3000.0,
            busy: 500.0 * 500.0 + 800.0 * 1500.0,
        };
        assert_eq!(
            Vec::from_iter(skipped.estimates()),
            [(PathId::ROOT, expected)]
        );
    }
}
