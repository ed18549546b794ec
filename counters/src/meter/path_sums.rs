//! What was counted at one path, and the totals that follow from it.
//!
//! What was counted stands as it is. What was missed, because a call was left out or its set had no turn,
//! is filled in at the rate of what was seen: per call, or per unit of time where that fits the calls
//! better. A path's first call is often unlike the rest, so it sets no rate while others can.
//!
//! The sums are integers: floating-point arithmetic here would be counted as the program's.

use super::layout::{DISTURBANCES, GUESSES, Layout};

/// One call, in the fixed point of [`SetSums::seen`].
const WHOLE: u64 = 1 << 16;

/// Sums over calls of one set's coverage. `weighted_*` count each call as often as it stands for.
#[derive(Clone, Copy, Default)]
struct SetSums {
    /// The share of each call that was covered.
    seen: u64,
    covered: u64,
    whole_calls: u64,
    weighted_seen: u128,
    weighted_covered: u128,
    weighted_exposed: u128,
    seen_squared: u128,
    covered_squared: u128,
}

#[derive(Clone, Copy, Default)]
struct EventSums {
    count: u64,
    weighted_count: u128,
    count_by_seen: u128,
    count_by_covered: u128,
}

/// The first call, or all the others.
#[derive(Clone)]
struct Stratum {
    calls: u64,
    weight: u64,
    sets: Vec<SetSums>,
    /// By slot.
    events: Vec<EventSums>,
}

/// How the counts of single calls that were covered from end to end are spread.
#[derive(Clone, Copy)]
pub(super) struct Extremes {
    pub min: u64,
    pub max: u64,
    pub squares: u128,
}

#[derive(Clone)]
pub(super) struct PathSums {
    first: Stratum,
    rest: Stratum,
    /// By slot.
    pub extremes: Vec<Extremes>,
    /// Whether calls were left out.
    pub sampled: bool,
    /// Whether it holds counts that were shared out by guess.
    pub guessed: bool,
    /// Whether it holds the work of another component.
    pub inflated: bool,
    /// Whether calls were left out because another component slowed them.
    pub disturbed: bool,
}

/// The total of one event.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Total {
    pub value: f64,
    /// The share of the time for which it was counted; `None` where that is all of it.
    pub coverage: Option<f64>,
}

/// What a call adds that was not seen at all.
#[derive(Clone, Copy)]
enum Rate {
    PerCall(f64),
    PerNanosecond(f64),
}

impl Stratum {
    fn calls_seen(&self, set: usize) -> f64 {
        self.sets[set].seen as f64 / WHOLE as f64
    }

    /// The thread time of `calls` such calls.
    fn exposed(&self, set: usize, calls: f64) -> f64 {
        self.sets[set].weighted_exposed as f64 * calls / self.weight.max(1) as f64
    }

    fn rate(&self, set: usize, slot: usize) -> Option<Rate> {
        let (sums, event) = (&self.sets[set], &self.events[slot]);
        if sums.seen == 0 {
            return None;
        }
        // A rate's squared error over the calls, without the term that is the same for both.
        let fit = |weighted: u128, product: u128, squared: u128| {
            let rate = event.weighted_count as f64 / weighted.max(1) as f64;
            (rate, rate * (rate * squared as f64 - 2.0 * product as f64))
        };
        let (per_call, call_error) =
            fit(sums.weighted_seen, event.count_by_seen, sums.seen_squared);
        let (per_time, time_error) = fit(
            sums.weighted_covered,
            event.count_by_covered,
            sums.covered_squared,
        );
        let time_fits_better = time_error < call_error - 1e-9 * call_error.abs();
        Some(if time_fits_better {
            Rate::PerNanosecond(per_time)
        } else {
            Rate::PerCall(per_call * WHOLE as f64)
        })
    }
}

impl PathSums {
    pub fn new(layout: &Layout) -> Self {
        let stratum = Stratum {
            calls: 0,
            weight: 0,
            sets: vec![SetSums::default(); layout.sets.len()],
            events: vec![EventSums::default(); layout.width],
        };
        let extremes = vec![
            Extremes {
                min: u64::MAX,
                max: 0,
                squares: 0
            };
            layout.width
        ];
        Self {
            first: stratum.clone(),
            rest: stratum,
            extremes,
            sampled: false,
            guessed: false,
            inflated: false,
            disturbed: false,
        }
    }

    /// Adds a call, during which an account rose from `start` to `end`, and which stands for `weight` calls.
    pub fn add(&mut self, layout: &Layout, start: &[u64], end: &[u64], weight: u64) {
        let rise = |slot: usize| end[slot].wrapping_sub(start[slot]);
        let product = |a: u64, b: u64| u128::from(a) * u128::from(b);
        let add = |sum: &mut u128, a: u64, b: u64| *sum = sum.saturating_add(product(a, b));
        self.inflated |= rise(DISTURBANCES) > 0;
        self.guessed |= rise(GUESSES) > 0;
        let stratum = if self.first.calls == 0 {
            &mut self.first
        } else {
            &mut self.rest
        };
        stratum.calls += 1;
        stratum.weight += weight;
        for (sums, slots) in stratum.sets.iter_mut().zip(&layout.sets) {
            let (exposed, covered) = (rise(slots.exposed), rise(slots.covered));
            let whole = covered >= exposed && exposed > 0;
            let seen = if whole {
                WHOLE
            } else {
                (product(covered, WHOLE) / u128::from(exposed.max(1))) as u64
            };
            sums.seen += seen;
            sums.covered = sums.covered.saturating_add(covered);
            sums.whole_calls += u64::from(whole);
            add(&mut sums.weighted_seen, weight, seen);
            add(&mut sums.weighted_covered, weight, covered);
            add(&mut sums.weighted_exposed, weight, exposed);
            add(&mut sums.seen_squared, seen, seen);
            add(&mut sums.covered_squared, covered, covered);
            for slot in slots.counts.clone() {
                let (event, extremes, count) = (
                    &mut stratum.events[slot],
                    &mut self.extremes[slot],
                    rise(slot),
                );
                event.count = event.count.saturating_add(count);
                add(&mut event.weighted_count, weight, count);
                add(&mut event.count_by_seen, count, seen);
                add(&mut event.count_by_covered, count, covered);
                if whole {
                    (extremes.min, extremes.max) =
                        (extremes.min.min(count), extremes.max.max(count));
                    add(&mut extremes.squares, count, count);
                }
            }
        }
    }

    pub fn counted_calls(&self) -> u64 {
        self.first.calls + self.rest.calls
    }

    /// How much of the calls after the first `set` has seen, in a unit that only serves comparison.
    pub fn seen_by(&self, set: usize) -> u64 {
        self.rest.sets[set].seen
    }

    /// The count of each later call, where several agree and the first was not seen whole.
    fn steady_count(&self, set: usize, slot: usize) -> Option<f64> {
        let Extremes { min, max, .. } = self.extremes[slot];
        let telling = self.first.sets[set].whole_calls == 0 && self.rest.sets[set].whole_calls > 1;
        (telling && max - min <= max / 100).then_some(max as f64)
    }

    /// The total of the event at `slot` over `calls` calls, or `None` where its set never ran.
    pub fn total(&self, set: usize, slot: usize, calls: u64) -> Option<Total> {
        let (first, rest) = (&self.first, &self.rest);
        let counted = first.events[slot].count as f64 + rest.events[slot].count as f64;
        if calls > 0 && first.sets[set].whole_calls + rest.sets[set].whole_calls >= calls {
            return Some(Total {
                value: counted,
                coverage: None,
            });
        }
        let (first_rate, rest_rate) = (first.rate(set, slot), rest.rate(set, slot));
        let later_calls = calls.saturating_sub(1) as f64;
        let first_time = first.exposed(set, 1.0);
        let later_time = if rest.calls == 0 { first } else { rest }.exposed(set, later_calls);
        let missed = |stratum: &Stratum, rate: Rate, calls: f64, time: f64| match rate {
            Rate::PerCall(rate) => rate * (calls - stratum.calls_seen(set)).max(0.0),
            Rate::PerNanosecond(rate) => rate * (time - stratum.sets[set].covered as f64).max(0.0),
        };
        // A glimpse of the first call says less about it than the other calls do.
        let rate_in_first = first_rate
            .filter(|_| first.calls_seen(set) > 0.05)
            .or(rest_rate)
            .or(first_rate)?;
        let first_count = first.events[slot].count as f64;
        let first_total = first_count + missed(first, rate_in_first, 1.0, first_time);
        // Where the other calls are all alike, a sliced first call that may be one of them is taken to be.
        let plausible = |steady: &f64| first_count <= *steady && first_total < 8.0 * steady;
        let first_total = self
            .steady_count(set, slot)
            .filter(plausible)
            .unwrap_or(first_total);
        let value = first_total
            + rest.events[slot].count as f64
            + missed(rest, rest_rate.or(first_rate)?, later_calls, later_time);
        let covered = first.sets[set].covered as f64 + rest.sets[set].covered as f64;
        Some(Total {
            value,
            coverage: Some((covered / (first_time + later_time)).min(1.0)),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::PlannedSet;

    /// The total over `all` calls, from calls given as exposed time, covered time, count and weight.
    fn total(calls: &[[u64; 4]], all: u64) -> Option<Total> {
        let layout = Layout::new(&[PlannedSet {
            events: vec![0],
            rotates: true,
        }]);
        let mut sums = PathSums::new(&layout);
        for &[exposed, covered, count, weight] in calls {
            sums.add(&layout, &[0; 5], &[0, 0, exposed, covered, count], weight);
        }
        sums.total(0, 4, all)
    }

    #[test]
    fn is_exact_where_everything_was_counted() {
        assert_eq!(
            total(&[[10, 10, 7, 1], [30, 30, 0, 1]], 2),
            Some(Total {
                value: 7.0,
                coverage: None
            })
        );
    }

    #[test]
    fn scales_one_call_by_its_running_time() {
        assert_eq!(
            total(&[[1000, 250, 30, 1]], 1),
            Some(Total {
                value: 120.0,
                coverage: Some(0.25)
            })
        );
    }

    #[test]
    fn an_event_that_never_ran_has_no_total() {
        assert_eq!(total(&[[1000, 0, 0, 1], [1000, 0, 0, 1]], 2), None);
        assert_eq!(total(&[], 0), None);
    }

    #[test]
    fn equal_calls_are_not_scaled_by_a_delay() {
        let calls = [
            [20, 20, 5, 1],
            [21, 21, 5, 1],
            [19, 19, 5, 1],
            [4000, 0, 0, 1],
        ];
        assert_eq!(total(&calls, 4).unwrap().value, 20.0);
    }

    #[test]
    fn calls_of_different_sizes_are_scaled_by_time() {
        let calls = [
            [10, 10, 20, 1],
            [10, 10, 20, 1],
            [50, 50, 100, 1],
            [1000, 0, 0, 1],
        ];
        assert_eq!(total(&calls, 4).unwrap().value, 2140.0);
    }

    #[test]
    fn a_sliced_first_call_is_like_equal_later_ones_unless_it_shows_otherwise() {
        let with_first = |count| {
            total(&[[900, 300, count, 1], [9, 9, 50, 1], [9, 9, 50, 1]], 3)
                .unwrap()
                .value
        };
        assert_eq!([with_first(0), with_first(50)], [150.0; 2]);
        assert!((with_first(1000) - 3100.0).abs() < 1.0);
    }

    #[test]
    fn an_unusual_first_call_is_not_multiplied() {
        let calls = [[9000, 9000, 20_000, 1], [10, 10, 1, 50], [10, 10, 1, 49]];
        assert_eq!(total(&calls, 100).unwrap().value, 20_099.0);
    }
}
