//! One count on both sides, and whether it differs.

use serde::Serialize;

use super::sides::Sides;
use super::tally::{ALIKE, Amount, Tally};

/// A smaller change is no difference: alignment and the allocator move a count that much.
pub(super) const SMALLEST: f64 = 0.002;
/// The same for own code, which also reads the environment and prints times.
pub(super) const SMALLEST_IN_OWN_CODE: f64 = 0.01;

/// How a count changed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CountVerdict {
    /// Within the margin.
    NoDifference,
    /// Beyond the margin.
    More,
    /// Beyond the margin.
    Fewer,
    /// It ran only after.
    New,
    /// It ran only before.
    Vanished,
}

/// One count on both sides, of one rank.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Count {
    /// How it changed.
    pub verdict: CountVerdict,
    /// The count before.
    pub before: f64,
    /// The count after.
    pub after: f64,
    /// By how much their difference may be off; null if nothing bounds it.
    pub margin: Option<f64>,
}

impl Count {
    /// A change counts if it is beyond the margin by `least`.
    pub(super) fn of([before, after]: [Amount; 2], least: f64) -> Self {
        let (margin, change) = (before.margin + after.margin, after.value - before.value);
        Self {
            verdict: match change.abs() > margin + least {
                true if change > 0.0 => CountVerdict::More,
                true => CountVerdict::Fewer,
                false => CountVerdict::NoDifference,
            },
            before: before.value,
            after: after.value,
            margin: margin.is_finite().then_some(margin),
        }
    }

    /// The fraction by which it grew; negative if it shrank.
    pub fn growth(&self) -> f64 {
        self.after / self.before - 1.0
    }

    /// The margin as a fraction of the count before.
    pub(super) fn relative_margin(&self) -> f64 {
        self.margin
            .map_or(f64::INFINITY, |margin| margin / self.before.max(1.0))
    }

    pub(super) fn differs(&self) -> bool {
        self.verdict != CountVerdict::NoDifference
    }
}

/// The tallies of both sides, with what each reveals of the other's margin.
pub(super) fn tallies(sides: &Sides) -> Result<[Tally; 2], String> {
    let [before, after] = sides.each_ref().map(|side| match side.last() {
        Some(measure) if measure.calls > 0.0 => {
            let counted = measure.counts.clone();
            counted
                .unwrap_or(Err("it was counted on one side only".into()))
                .map(Some)
        }
        _ => Ok(None),
    });
    let nothing = |other: &Tally| Tally {
        device: other.device,
        others: other.others.map(|it| it.and(Some(Amount::default()))),
        ..Tally::default()
    };
    let mut tallies = match (before?, after?) {
        (Some(before), Some(after)) if before.device == after.device => [before, after],
        (Some(_), Some(_)) => return Err("it moved between the host and a GPU".into()),
        (Some(before), None) => [before.clone(), nothing(&before)],
        (None, Some(after)) => [nothing(&after), after],
        (None, None) => return Err("it never ran".into()),
    };
    // Samples that are all alike may have missed the calls that the other side found.
    let unevenness = tallies[0].unevenness.max(tallies[1].unevenness);
    for tally in tallies
        .iter_mut()
        .filter(|it| it.is_sampled && it.unevenness < ALIKE)
    {
        tally.widen(if unevenness < ALIKE {
            0.0
        } else {
            f64::INFINITY
        });
    }
    Ok(tallies)
}

/// The instructions of `tallies`, if they are those of a kernel or not.
pub(super) fn instructions(tallies: &[Tally; 2], is_kernel: bool) -> Count {
    let amounts = tallies.each_ref().map(|it| it.instructions);
    let smallest = if is_kernel {
        SMALLEST
    } else {
        SMALLEST_IN_OWN_CODE
    };
    Count::of(amounts, smallest * amounts[0].value.min(amounts[1].value))
}
