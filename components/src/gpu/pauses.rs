//! When to pause the records of kernels, which are most of what a loop of short launches pays for.
//!
//! Only launches like many that were timed go without a record. Any other ends the pause before it runs.

use kroof_core::component::PathId;
use kroof_core::sampling::scramble;
use rustc_hash::FxHashMap;

/// A run has a record of each of its first launches, so a short one is exact.
const EXACT_LAUNCHES: u64 = 5000;
/// So many steady launches in a row are recorded before a pause; more, up to the second, while
/// pauses end too early to pay for themselves.
const WINDOW: (u64, u64) = (64, 1 << 14);
/// A pause lasts for this many launches on average, and pays from the second on.
const PAUSE: (u64, u64) = (1024, 128);
/// With more nanoseconds from one launch to the next, a record costs under 3%.
const LONGEST_PERIOD: u64 = 50_000;
/// A pause that takes over twice as long as its window suggests may hide a long kernel. Records then
/// stay on for so many times the delay, which shows any such kernel that has a tenth of the run.
const VIGIL: u64 = 10;
const MOST_CLASSES: usize = 4096;

/// Launches are alike if one Kokkos call makes them, with the same function and grid.
pub type Likeness = (PathId, u64);

/// What becomes of a launch. Those that are alike have the same `class`, numbered from 0.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Turn {
    /// It is recorded, and stands for no other.
    Alone,
    /// It is recorded, after so many of its class were `skipped`.
    Recorded {
        class: u16,
        skipped: u32,
    },
    Skipped {
        class: u16,
    },
}

impl Turn {
    pub fn is_skipped(self) -> bool {
        matches!(self, Self::Skipped { .. })
    }
}

#[derive(Default)]
struct Class {
    is_steady: bool,
    skipped: u32,
}

#[derive(Default)]
pub struct Pauses {
    /// The first that launched, and whether another has.
    thread: Option<usize>,
    is_shared: bool,
    numbers: FxHashMap<Likeness, u16>,
    classes: Vec<Class>,
    launches: u64,
    /// The length of the pause that is under way.
    pause: Option<u64>,
    /// The steady launches of this window or pause, and when that began.
    in_a_row: u64,
    began: u64,
    window: u64,
    /// The nanoseconds from launch to launch in the last window, and the time before which none ends.
    period: u64,
    vigil_ends: u64,
}

impl Pauses {
    pub fn set_steady(&mut self, class: u16, is_steady: bool) {
        self.classes[usize::from(class)].is_steady = is_steady;
    }

    /// Decides on a launch by `thread`, which must be recorded if it has no `likeness`. Only one that
    /// `begins_call` changes from a window to a pause or back, so that calls are timed whole.
    pub fn turn(
        &mut self,
        thread: usize,
        likeness: Option<Likeness>,
        begins_call: bool,
        now: impl Fn() -> u64,
    ) -> Turn {
        // Records are paused for the whole process, and so for a launch that another thread has under way.
        self.is_shared |= *self.thread.get_or_insert(thread) != thread;
        self.launches += 1;
        let class = likeness.and_then(|it| self.class_of(it));
        let is_steady = class.is_some_and(|it| self.classes[usize::from(it)].is_steady);
        match self.pause {
            _ if !is_steady || self.is_shared => self.open_window(&now),
            Some(length) if begins_call && self.in_a_row >= length => self.open_window(&now),
            None if begins_call && self.in_a_row >= self.window.max(WINDOW.0) => {
                let now = now();
                self.period = (now - self.began) / self.in_a_row;
                let is_known = self.launches > EXACT_LAUNCHES && now >= self.vigil_ends;
                // Lengths vary, so that windows do not fall in step with a cycle in the program.
                self.pause = (is_known && self.period <= LONGEST_PERIOD)
                    .then(|| PAUSE.0 / 2 + scramble(self.launches) % PAUSE.0);
                self.in_a_row = 0;
            }
            _ => {}
        }
        if is_steady && self.in_a_row == 0 {
            self.began = now();
        }
        self.in_a_row += u64::from(is_steady);
        let Some(class) = class else {
            return Turn::Alone;
        };
        let skipped = &mut self.classes[usize::from(class)].skipped;
        if self.pause.is_some() {
            *skipped = skipped.saturating_add(1);
            return Turn::Skipped { class };
        }
        let skipped = std::mem::take(skipped);
        Turn::Recorded { class, skipped }
    }

    fn open_window(&mut self, now: impl Fn() -> u64) {
        if self.pause.take().is_some() {
            let (now, expected) = (now(), self.in_a_row * self.period);
            let delay = (now - self.began).saturating_sub(expected);
            if delay > expected {
                self.vigil_ends = now + VIGIL * delay;
            }
            self.window = match self.in_a_row < PAUSE.1 {
                true => (2 * self.window.max(WINDOW.0)).min(WINDOW.1),
                false => self.window / 2,
            };
        }
        self.in_a_row = 0;
    }

    fn class_of(&mut self, likeness: Likeness) -> Option<u16> {
        if let Some(&known) = self.numbers.get(&likeness) {
            return Some(known);
        }
        let new = (self.classes.len() < MOST_CLASSES).then_some(self.classes.len() as u16)?;
        self.classes.push(Class::default());
        self.numbers.insert(likeness, new);
        Some(new)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LAUNCHES: u64 = 200_000;

    /// Whether each launch is skipped, if they come `period` nanoseconds apart. `launch` gives the
    /// thread and the function of each, and whether it begins a call. Function 0 is steady.
    fn skips(period: u64, launch: impl Fn(u64) -> (usize, u64, bool)) -> Vec<bool> {
        let mut pauses = Pauses::default();
        let steady = pauses.class_of((PathId::ROOT, 0)).unwrap();
        pauses.set_steady(steady, true);
        let turn = |number| {
            let (thread, function, begins_call) = launch(number);
            let likeness = Some((PathId::ROOT, function));
            pauses.turn(thread, likeness, begins_call, || number * period)
        };
        (0..LAUNCHES).map(turn).map(Turn::is_skipped).collect()
    }

    fn share(skips: &[bool]) -> f64 {
        skips.iter().filter(|&&it| it).count() as f64 / skips.len() as f64
    }

    #[test]
    fn a_dense_loop_is_sampled_after_its_first_launches_and_a_sparse_one_never() {
        let dense = skips(5000, |_| (1, 0, true));
        assert_eq!(share(&dense[..5000]), 0.0);
        assert!((0.92..0.96).contains(&share(&dense[5000..])));
        assert_eq!(share(&skips(100_000, |_| (1, 0, true))), 0.0);
    }

    #[test]
    fn a_call_of_three_kernels_is_recorded_or_skipped_whole() {
        let skips = skips(5000, |number| (1, 0, number % 3 == 0));
        assert!(skips.chunks_exact(3).all(|it| it == [it[0]; 3]) && share(&skips) > 0.9);
    }

    #[test]
    fn an_unsteady_launch_is_recorded_and_frequent_ones_end_the_pausing() {
        let every = |gap| skips(5000, move |number| (1, u64::from(number % gap == 0), true));
        let rare = every(3001);
        assert!(rare.iter().step_by(3001).all(|it| !it) && share(&rare) > 0.85);
        assert!(share(&every(100)) < 0.001);
    }

    #[test]
    fn after_a_pause_that_took_long_the_next_long_launch_is_recorded() {
        let (mut pauses, mut time) = (Pauses::default(), 0);
        let steady = pauses.class_of((PathId::ROOT, 0)).unwrap();
        pauses.set_steady(steady, true);
        let mut missed = Vec::new();
        for number in 1..=LAUNCHES {
            let turn = pauses.turn(1, Some((PathId::ROOT, 0)), true, || time);
            let is_long = number % 50_000 == 0;
            time += if is_long { 100_000_000 } else { 5000 };
            missed.extend(is_long.then_some(turn.is_skipped()));
        }
        assert_eq!(missed[..3], [true, false, false]);
    }

    #[test]
    fn a_second_launching_thread_ends_it_for_good() {
        let skips = skips(5000, |number| (1 + usize::from(number == 50_000), 0, true));
        assert!(share(&skips[..50_000]) > 0.8);
        assert_eq!(share(&skips[50_000..]), 0.0);
    }
}
