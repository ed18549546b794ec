//! Judges each subject's time against its noise.

use kroof_core::profile::Kind;

use super::cause;
use super::change::{Change, Verdict};
use super::comparison::{Comparison, REAL_SHARE};
use super::controls::{Controls, ENOUGH_RUNS};
use super::noise::{DRIFT, Judgement, Reading, SMALLEST};
use super::sample::{Measure, Subject};
use super::sequential::{self, RESOLUTION};
use super::sides::{self, Sides};

/// A change of a smaller share of the run is no difference.
const SMALLEST_SHARE: f64 = 0.002;
/// The same, and the least seconds, where a single interruption could be the change.
const INTERRUPTION: (f64, f64) = (0.02, 0.005);
/// The least seconds where many calls are uneven: a smaller change has to show in the typical ones.
const LONG_INTERRUPTION: f64 = 0.02;
/// The number of calls accounts for a change if it leaves no more than this part of it over.
const UNEXPLAINED: f64 = 0.25;

/// How the runs were made.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Design {
    /// Their number was chosen beforehand.
    Fixed,
    /// In turn, until the answer was clear.
    Sequential,
}

pub(super) struct Judge<'a> {
    comparison: &'a Comparison<'a>,
    /// How many judgements could raise a false alarm.
    comparisons: usize,
    design: Design,
    /// Where a side has too few runs to show the noise.
    controls: Option<Controls<'a>>,
}

impl<'a> Judge<'a> {
    pub fn new(comparison: &'a Comparison<'a>, design: Design) -> Self {
        let has_real_share = |sides: &Sides| comparison.share(sides) >= REAL_SHARE;
        let mut judge = Self {
            comparison,
            comparisons: comparison
                .subjects
                .values()
                .filter(|it| has_real_share(it))
                .count(),
            design,
            controls: None,
        };
        let has_few_runs = |sides: &Sides| sides.iter().any(|side| side.len() < ENOUGH_RUNS);
        if design == Design::Sequential || !comparison.subjects.values().any(has_few_runs) {
            return judge;
        }
        let parts = || {
            (comparison.subjects.iter())
                .map(|(&it, sides)| (it, sides))
                .filter(|it| !it.0.is_whole)
        };
        let mut controls = Controls::among(parts().filter(|it| has_real_share(it.1)));
        let has_changed = |&(subject, sides): &(&Subject, &Sides)| {
            sides::calls(sides).contains(&0.0) || {
                let (time, _) = judge.time(sides, true);
                time.is_real() && time.change().abs() > controls.least_noise(subject, sides, &time)
            }
        };
        controls.changed = parts().filter(has_changed).map(|it| it.0).collect();
        judge.controls = Some(controls);
        judge
    }

    /// The row of `subject`, unless it is too small or another row says the same.
    pub fn change(&self, subject: &Subject, sides: &Sides) -> Option<Change> {
        let calls = sides::calls(sides);
        let has_real_share = self.comparison.share(sides) >= REAL_SHARE;
        let is_on_both_sides = calls[0] > 0.0 && calls[1] > 0.0;
        // Kokkos adds fences to most things, so small ones come and go with them.
        let is_minor = !has_real_share && (is_on_both_sides || subject.kind == Kind::Fence);
        if is_minor || self.repeats_its_whole(subject, sides) {
            return None;
        }
        let (mut time, estimate) = match self.design {
            Design::Sequential if is_on_both_sides => sequential::judge(sides, self.comparisons),
            _ => self.time(sides, is_on_both_sides),
        };
        if let Some(controls) = self.controls.as_ref().filter(|_| is_on_both_sides) {
            time.noise = time.noise.max(controls.least_noise(subject, sides, &time));
        }
        let verdict = match calls {
            [0.0, 0.0] => return None,
            [0.0, _] => Verdict::New,
            [_, 0.0] => Verdict::Vanished,
            _ if !time.is_real() => Verdict::NoDifference,
            _ if time.after > time.before => Verdict::Slower,
            _ => Verdict::Faster,
        };
        let is_real = matches!(verdict, Verdict::Slower | Verdict::Faster);
        let bounds = [-time.noise, time.noise].map(|it| (time.change() + it).exp_m1());
        let run = self.comparison.seconds[0].min(self.comparison.seconds[1]);
        let may_differ = match self.design {
            Design::Sequential => {
                let reach = bounds[0].abs().max(bounds[1].abs());
                reach > RESOLUTION.max(REAL_SHARE * run / time.before)
            }
            Design::Fixed => {
                self.controls.is_some()
                    && time.change().abs() > SMALLEST
                    && (time.after - time.before).abs() > SMALLEST_SHARE * run
            }
        };
        let cannot_tell = verdict == Verdict::NoDifference && may_differ;
        let is_own_code = !subject.is_whole && matches!(subject.kind, Kind::Root | Kind::Region);
        let newest = sides
            .iter()
            .flatten()
            .rfind(|measure| measure.calls > 0.0)?;
        let earlier = self
            .comparison
            .pairing
            .earlier(subject.kind, &subject.label)
            .filter(|_| !subject.is_former);
        Some(Change {
            name: self.comparison.name(subject),
            label: subject.label.clone(),
            label_before: earlier.map(String::from),
            name_before: earlier.map(|label| self.comparison.names[label].clone()),
            kind: newest.kind,
            inclusive: subject.is_whole,
            verdict,
            cannot_tell,
            bounds,
            before: time.before,
            after: time.after,
            estimate,
            scaled: sides.iter().flatten().any(|measure| measure.is_scaled),
            noise: (is_on_both_sides
                && time.noise.is_finite()
                && time.before.min(time.after) > 0.0)
                .then(|| time.relative_noise()),
            calls,
            causes: if is_real {
                cause::causes(subject, sides, &time, |part| self.comparison.name(part))
            } else {
                Vec::from_iter(cause::instructions(subject, sides).filter(|_| cannot_tell))
            },
            diagnosis: cause::diagnoses(sides),
            is_gated: is_on_both_sides && !is_own_code && !newest.may_wait,
        })
    }

    /// Whether it is the own code of a region that is new, vanished or empty, whose whole says the same.
    fn repeats_its_whole(&self, subject: &Subject, sides: &Sides) -> bool {
        let is_own_code = !subject.is_whole && matches!(subject.kind, Kind::Root | Kind::Region);
        let whole = is_own_code
            .then(|| {
                self.comparison.subjects.get(&Subject {
                    is_whole: true,
                    ..subject.clone()
                })
            })
            .flatten();
        whole.is_some_and(|whole| {
            sides::calls(sides).contains(&0.0)
                || whole
                    .iter()
                    .flatten()
                    .all(|measure| measure.parts.len() <= 1)
        })
    }

    /// The judgement of the sums or, where only typical calls show a change, of those; and whether it is the latter.
    fn time(&self, sides: &Sides, is_on_both_sides: bool) -> (Judgement, bool) {
        let has_typical = sides
            .iter()
            .flatten()
            .all(|measure| measure.typical.is_some());
        let interruption = if has_typical {
            LONG_INTERRUPTION
        } else {
            INTERRUPTION.1
        };
        let judge = |reading: fn(&Measure) -> Option<Reading>, is_fragile: bool| {
            let [before, after] = sides.each_ref().map(|side| {
                side.iter()
                    .map(|measure| reading(measure))
                    .collect::<Option<Vec<_>>>()
            });
            let mut time = Judgement::of(
                &before?,
                &after?,
                if is_on_both_sides {
                    self.comparisons
                } else {
                    0
                },
            );
            let run = self.comparison.seconds[0].min(self.comparison.seconds[1]);
            let least = if is_fragile {
                (INTERRUPTION.0 * run).max(interruption)
            } else {
                SMALLEST_SHARE * run
            };
            time.noise = time
                .noise
                .max((least / time.before.min(time.after).max(f64::MIN_POSITIVE)).ln_1p());
            Some(time)
        };
        let is_fragile = sides.iter().flatten().any(|measure| measure.is_fragile);
        let sums =
            judge(|measure| Some(measure.time), is_fragile).expect("every measure has a time");
        // Counts are exact: where they account for the change, it does not matter how uneven the calls are.
        let [calls_before, calls_after] = sides::calls(sides);
        let of_calls = (calls_after / calls_before).ln();
        if is_on_both_sides && (sums.change() - of_calls).abs() < UNEXPLAINED * of_calls.abs() {
            let counted = judge(
                |measure| {
                    Some(Reading {
                        margin: measure.time.margin.min(DRIFT),
                        ..measure.time
                    })
                },
                is_fragile,
            );
            if let Some(counted) = counted.filter(Judgement::is_real) {
                return (counted, false);
            }
        }
        let typical = judge(|measure| measure.typical, false).map(Judgement::blurred);
        // Sums that are precise enough to contradict the typical calls have the last word.
        match typical.filter(|typical| {
            !sums.is_real()
                && typical.is_real()
                && (typical.change() - sums.change()).abs() < sums.noise
        }) {
            Some(typical) => (typical, true),
            None => self
                .of_quiet_runs(sides)
                .filter(|_| !sums.is_real())
                .map_or((sums, false), |quiet| (quiet, true)),
        }
    }

    /// A change that the typical calls of each side's fastest runs show.
    fn of_quiet_runs(&self, sides: &Sides) -> Option<Judgement> {
        let [before, after] = sides.each_ref().map(|side| {
            side.iter()
                .map(|measure| measure.typical)
                .collect::<Option<Vec<_>>>()
        });
        let least = SMALLEST_SHARE * self.comparison.seconds[0].min(self.comparison.seconds[1]);
        Judgement::of_quiet_runs(&before?, &after?)
            .filter(|quiet| quiet.is_real() && (quiet.after - quiet.before).abs() > least)
    }
}
