//! What changed between two sets of runs, against the noise.

mod arrows;
mod cause;
mod conditions;
mod controls;
mod counts;
mod noise;
mod paired;
mod sample;
mod sequential;
mod tally;
mod text;

use std::collections::{BTreeMap, HashMap};

use kroof_core::names;
use kroof_core::profile::{Kind, Node};
use serde::Serialize;

pub use self::arrows::match_levels;
use self::cause::Sides;
use self::controls::{Controls, ENOUGH_RUNS};
pub use self::counts::{Count, CountChange, CountDiff, CountVerdict, LineChange, NoCounts};
use self::noise::{DRIFT, Judgement, Reading, SMALLEST};
use self::paired::Paired;
pub use self::sample::Sample;
use self::sample::{Measure, Subject};
pub use self::sequential::FIRST_LOOK;
pub use self::text::Document;
use crate::pairing::Pairing;
use crate::roofline::Roofline;

/// The least share of the run, on either side, that is judged.
const REAL_SHARE: f64 = 0.01;
/// A change of a smaller share of the run is no difference.
const SMALLEST_SHARE: f64 = 0.002;
/// The same, and the least seconds, where a single interruption could be the change.
const INTERRUPTION: (f64, f64) = (0.02, 0.005);
/// The least seconds where many calls are uneven: a smaller change has to show in the typical ones.
const LONG_INTERRUPTION: f64 = 0.02;
/// The number of calls accounts for a change if it leaves no more than this part of it over.
const UNEXPLAINED: f64 = 0.25;
/// Runs in turn have shown no difference once they rule out a change of this fraction of a row, or of
/// its real share of the run.
pub const RESOLUTION: f64 = 0.05;

/// How the runs were made.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Design {
    /// Their number was chosen beforehand.
    Fixed,
    /// In turn, until the answer was clear.
    Sequential,
}

/// How a time changed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// Within the noise.
    NoDifference,
    /// Beyond the noise.
    Slower,
    /// Beyond the noise.
    Faster,
    /// It ran only after.
    New,
    /// It ran only before.
    Vanished,
}

/// One kernel, region or other label on both sides. Amounts are those of one run and one rank.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Change {
    /// The short form of the label.
    pub name: String,
    /// What Kokkos passed; empty for the root.
    pub label: String,
    /// Its label before, if an edit has changed that.
    pub label_before: Option<String>,
    /// The short form of that.
    pub name_before: Option<String>,
    /// What it stands for.
    pub kind: Kind,
    /// Whether the time includes the children. The root and regions are compared both ways.
    pub inclusive: bool,
    /// How it changed.
    pub verdict: Verdict,
    /// Whether there is no difference only because the runs are too few to tell one from noise.
    pub cannot_tell: bool,
    /// Its seconds before.
    pub before: f64,
    /// Its seconds after.
    pub after: f64,
    /// Whether those are estimates from typical calls, because interruptions blurred the sums.
    pub estimate: bool,
    /// Whether they are estimates because only some launches on a GPU were timed.
    pub scaled: bool,
    /// The fraction by which noise alone could change it in the direction that it did; null if that is not known.
    pub noise: Option<f64>,
    /// Its calls before and after.
    pub calls: [f64; 2],
    /// What the profiles show of why.
    pub causes: Vec<String>,
    /// The cause that `kroof explain` names, before and after; null unless both sides have one.
    pub diagnosis: Option<[crate::diagnosis::Cause; 2]>,
    /// Whether it is a region or kernel with a real share of the run.
    #[serde(skip)]
    is_gated: bool,
    /// The least and the most fraction by which it may be slower.
    #[serde(skip)]
    bounds: [f64; 2],
}

impl Change {
    /// The fraction by which it is slower; negative if it is faster.
    pub fn slowdown(&self) -> f64 {
        self.after / self.before - 1.0
    }
}

/// The comparison of two sets of runs.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(tag = "format", rename = "kroof-diff")]
pub struct Diff {
    /// The version of this format.
    pub version: u32,
    /// How many runs were compared, before and after.
    pub runs: [usize; 2],
    /// What makes the comparison doubtful.
    pub warnings: Vec<String>,
    /// Why no pass can be given, if so.
    #[serde(skip)]
    pub obstacle: Option<String>,
    /// The run, all that has a real share of it, and all that is new or vanished; the largest change first.
    pub changes: Vec<Change>,
    #[serde(skip)]
    pairing: Pairing,
    #[serde(skip)]
    design: Design,
}

impl Diff {
    /// Compares repeated runs.
    ///
    /// # Panics
    /// If a side has none.
    pub fn of(before: Vec<Sample>, after: Vec<Sample>) -> Self {
        Self::new([before, after], Design::Fixed)
    }

    /// Compares runs that are made in turn. It may be asked after every round, and its chance of a
    /// false alarm holds for all of its answers together.
    ///
    /// # Panics
    /// If a side has none.
    pub fn in_turn(before: Vec<Sample>, after: Vec<Sample>) -> Self {
        Self::new([before, after], Design::Sequential)
    }

    fn new(sides: [Vec<Sample>; 2], design: Design) -> Self {
        let Paired {
            sides: [before, after],
            mut warnings,
            mut obstacle,
            pairing,
        } = Paired::of(sides, "times");
        let comparison = Comparison::new([&before, &after], &pairing).with_design(design);
        let (slowed, subjects): (Vec<_>, Vec<_>) = comparison
            .subjects
            .iter()
            .partition(|(_, sides)| sides.iter().flatten().any(|measure| measure.is_slowed));
        let slowed_share: f64 = slowed
            .iter()
            .filter(|(subject, _)| !subject.is_whole)
            .map(|(_, sides)| comparison.share(sides))
            .sum();
        let mut subjects = subjects;
        if slowed_share >= REAL_SHARE {
            warnings.push("Counting slowed every call of some kernels, so they and the regions around them are left out.".into());
            obstacle = (slowed_share >= 0.5)
                .then(|| "counting slowed most of the run; compare runs of `kroof run`".into())
                .or(obstacle);
        } else {
            subjects.extend(slowed.into_iter().filter(|(subject, _)| subject.is_whole));
        }
        let mut changes: Vec<Change> = subjects
            .into_iter()
            .filter_map(|(subject, sides)| comparison.judge(subject, sides))
            .collect();
        let doubtful = changes.iter().filter(|it| {
            it.verdict == Verdict::Vanished && pairing.is_doubtful(it.kind, &it.label)
        });
        let doubtful = text::list(doubtful.map(|it| it.name.clone()), text::NAMES);
        if !doubtful.is_empty() {
            warnings.push(format!(
        "It is not clear which label after the change stands for {doubtful}, so such rows are not paired; labels of your own would be."
    ));
        }
        changes.sort_by(|a, b| {
            (b.after - b.before)
                .abs()
                .total_cmp(&(a.after - a.before).abs())
        });
        Self {
            version: 1,
            runs: [before.len(), after.len()],
            warnings,
            obstacle,
            changes,
            pairing,
            design,
        }
    }

    /// Whether runs in turn have given their answer. With a `limit`, that is whether something is
    /// slower by over that fraction. Else it is the largest change, or that there is none.
    pub fn is_settled(&self, limit: Option<f64>) -> bool {
        if self.runs.iter().any(|&runs| runs < FIRST_LOOK) {
            return false;
        }
        if let Some(limit) = limit {
            let gated = || self.changes.iter().filter(|it| it.is_gated);
            let is_within = |it: &Change| {
                it.bounds[1] <= limit
                    || limit < RESOLUTION && it.verdict != Verdict::Slower && !it.cannot_tell
            };
            return self.regressions(limit).any(|it| it.bounds[0] > limit)
                || gated().all(is_within);
        }
        let may_differ = |it: &&Change| {
            it.cannot_tell || matches!(it.verdict, Verdict::Slower | Verdict::Faster)
        };
        let mut parts = self.changes.iter().filter(|it| !it.inclusive);
        parts.find(may_differ).is_none_or(|it| !it.cannot_tell)
    }

    /// Gives the points of the roofline `before` the labels that they have after, so that arrows join them.
    pub fn follow_labels(&self, before: &mut Roofline) {
        before.points.retain_mut(|point| {
            let later = self
                .pairing
                .later(point.kind, &point.label)
                .map(String::from);
            later.map(|label| point.label = label).is_some()
        });
    }

    /// The regions and kernels with a real share of the run that are slower by over `fraction`, beyond the noise.
    pub fn regressions(&self, fraction: f64) -> impl Iterator<Item = &Change> {
        self.above(fraction)
            .filter(|change| change.verdict == Verdict::Slower)
    }

    fn above(&self, fraction: f64) -> impl Iterator<Item = &Change> {
        self.changes
            .iter()
            .filter(move |change| change.is_gated && change.slowdown() > fraction + 1e-9)
    }
}

struct Comparison<'a> {
    subjects: BTreeMap<&'a Subject, Sides<'a>>,
    names: HashMap<String, String>,
    pairing: &'a Pairing,
    program: &'a str,
    /// The mean length of each side's runs.
    seconds: [f64; 2],
    /// How many judgements could raise a false alarm.
    comparisons: usize,
    design: Design,
    /// Where a side has too few runs to show the noise.
    controls: Option<Controls<'a>>,
}

impl<'a> Comparison<'a> {
    fn new(sides: [&'a [Sample]; 2], pairing: &'a Pairing) -> Self {
        static ABSENT: std::sync::LazyLock<Measure> = std::sync::LazyLock::new(Measure::default);
        let mut subjects = BTreeMap::new();
        for subject in sides
            .into_iter()
            .flatten()
            .flat_map(|sample| sample.measures.keys())
        {
            let of_side = |side: &'a [Sample]| {
                side.iter()
                    .map(|sample| sample.measures.get(subject).unwrap_or(&ABSENT))
                    .collect()
            };
            subjects
                .entry(subject)
                .or_insert_with(|| sides.map(of_side));
        }
        // Names must be distinct over both sides together.
        let mut labels = Node {
            children: subjects
                .keys()
                .flat_map(|it| [Some(&*it.label), pairing.earlier(it.kind, &it.label)])
                .flatten()
                .map(|label| Node::new(Kind::Region, label))
                .collect(),
            ..Node::default()
        };
        names::assign(&mut labels);
        let mut comparison = Self {
            subjects,
            pairing,
            names: labels
                .children
                .into_iter()
                .map(|node| (node.label, node.name))
                .collect(),
            program: &sides[1][0].conditions.program,
            seconds: sides.map(|side| {
                side.iter().map(|sample| sample.seconds).sum::<f64>() / side.len() as f64
            }),
            comparisons: 0,
            design: Design::Fixed,
            controls: None,
        };
        comparison.comparisons = comparison
            .subjects
            .values()
            .filter(|sides| comparison.share(sides) >= REAL_SHARE)
            .count();
        comparison
    }

    /// Prepares it to judge times.
    fn with_design(mut self, design: Design) -> Self {
        self.design = design;
        let has_few_runs = |sides: &Sides| sides.iter().any(|side| side.len() < ENOUGH_RUNS);
        if design == Design::Sequential || !self.subjects.values().any(has_few_runs) {
            return self;
        }
        let parts = || {
            (self.subjects.iter())
                .map(|(&it, sides)| (it, sides))
                .filter(|it| !it.0.is_whole)
        };
        let mut controls = Controls::among(parts().filter(|it| self.share(it.1) >= REAL_SHARE));
        let has_changed = |&(subject, sides): &(&Subject, &Sides)| {
            cause::calls(sides).contains(&0.0) || {
                let (time, _) = self.time(sides, true);
                time.is_real() && time.change().abs() > controls.least_noise(subject, sides, &time)
            }
        };
        controls.changed = parts().filter(has_changed).map(|it| it.0).collect();
        self.controls = Some(controls);
        self
    }

    fn name(&self, subject: &Subject) -> String {
        if subject.kind == Kind::Root {
            self.program.into()
        } else {
            self.names[&subject.label].clone()
        }
    }

    /// The larger of its shares of the run.
    fn share(&self, sides: &Sides) -> f64 {
        let of_side = |(side, run): (&Vec<&Measure>, f64)| {
            side.iter().map(|measure| measure.time.seconds).sum::<f64>() / side.len() as f64 / run
        };
        sides
            .iter()
            .zip(self.seconds)
            .map(of_side)
            .fold(0.0, f64::max)
    }

    fn judge(&self, subject: &Subject, sides: &Sides) -> Option<Change> {
        let calls = cause::calls(sides);
        let has_real_share = self.share(sides) >= REAL_SHARE;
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
        let run = self.seconds[0].min(self.seconds[1]);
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
            .pairing
            .earlier(subject.kind, &subject.label)
            .filter(|_| !subject.is_former);
        Some(Change {
            name: self.name(subject),
            label: subject.label.clone(),
            label_before: earlier.map(String::from),
            name_before: earlier.map(|label| self.names[label].clone()),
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
                cause::causes(subject, sides, &time, |part| self.name(part))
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
                self.subjects.get(&Subject {
                    is_whole: true,
                    ..subject.clone()
                })
            })
            .flatten();
        whole.is_some_and(|whole| {
            cause::calls(sides).contains(&0.0)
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
            let run = self.seconds[0].min(self.seconds[1]);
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
        let [calls_before, calls_after] = cause::calls(sides);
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
        let least = SMALLEST_SHARE * self.seconds[0].min(self.seconds[1]);
        Judgement::of_quiet_runs(&before?, &after?)
            .filter(|quiet| quiet.is_real() && (quiet.after - quiet.before).abs() > least)
    }
}
