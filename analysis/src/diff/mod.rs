//! What changed between two sets of runs, against the noise.

mod arrows;
mod cause;
mod change;
mod comparison;
mod conditions;
mod controls;
mod count;
mod counts;
mod document;
mod judge;
mod noise;
mod paired;
mod sample;
mod sequential;
mod sides;
mod tally;
mod text;

use serde::Serialize;

pub use self::arrows::match_levels;
pub use self::change::{Change, Verdict};
use self::comparison::{Comparison, REAL_SHARE};
pub use self::count::{Count, CountVerdict};
pub use self::counts::{CountChange, CountDiff, LineChange, NoCounts};
pub use self::document::Document;
use self::document::{NAMES, list};
use self::judge::{Design, Judge};
use self::paired::Paired;
pub use self::sample::Sample;
pub use self::sequential::{FIRST_LOOK, RESOLUTION};
use crate::pairing::Pairing;
use crate::roofline::Roofline;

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
        let comparison = Comparison::new([&before, &after], &pairing);
        let judge = Judge::new(&comparison, design);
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
            .filter_map(|(subject, sides)| judge.change(subject, sides))
            .collect();
        let doubtful = changes.iter().filter(|it| {
            it.verdict == Verdict::Vanished && pairing.is_doubtful(it.kind, &it.label)
        });
        let doubtful = list(doubtful.map(|it| it.name.clone()), NAMES);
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
