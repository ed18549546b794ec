//! The totals of one path, and how far off they may be.

use std::collections::BTreeMap;

use super::matching::{Curve, Matching};
use super::samples::Samples;
use super::slowdown::Slowdown;
use super::strata::Stratum;
use crate::profile::Bounds;

/// An interval reaches so many standard errors to each side. Two would do for a normal error of
/// known variance; these are skewed, and their variance is estimated.
const STANDARD_ERRORS: f64 = 2.6;
/// The relative deviation of work that is known only by its time.
const BY_TIME_DEVIATION: f64 = 0.3;
/// Launches without a match may have done their work so many times as fast as any counted one.
const UNMATCHED_SPEED: f64 = 4.0;
/// Up to this share of the time in such launches is taken for noise.
const NEGLIGIBLE: f64 = 0.02;
/// From this share on, nothing that was measured bounds the work.
const UNBOUNDED: f64 = 0.2;

/// The counts of all launches of a path, in the order of a sample's.
#[derive(Debug, Clone, PartialEq)]
pub struct Estimate {
    /// Exact if every launch was counted, or all did the same.
    pub totals: Vec<f64>,
    /// Where each total lies, with 95% confidence; none if the samples cannot tell.
    pub bounds: Option<Vec<Bounds>>,
    /// Whether launches far longer than any counted one took a notable share of the time.
    pub has_unmatched_launches: bool,
}

/// What is known of the launches of one path.
#[derive(Debug, Default)]
pub(super) struct Observed {
    pub launches: u64,
    pub varies: bool,
    pub samples: Samples,
    pub strata: BTreeMap<u16, Stratum>,
    pub matching: Matching,
    pub slowdown: Slowdown,
}

/// A total of the launches that were not counted.
#[derive(Clone, Copy, Default)]
struct Guess {
    total: f64,
    variance: f64,
}

impl Guess {
    /// The mean by inverse variance. Both rest on the same samples, so their errors do not cancel.
    fn join(self, other: Self) -> Self {
        let part = self.variance / (self.variance + other.variance);
        if !part.is_finite() {
            return self;
        }
        let mix = |mine: f64, theirs: f64| mine + part * (theirs - mine);
        // Each is as uncertain as it takes to explain their distance.
        let errors = self.variance.sqrt() + other.variance.sqrt();
        let discord = ((self.total - other.total).abs() / (2.0 * errors)).max(1.0);
        Self {
            total: mix(self.total, other.total),
            variance: (discord * mix(self.variance.sqrt(), other.variance.sqrt())).powi(2),
        }
    }
}

impl Observed {
    /// `seconds` is the native time of the launches that ended, and `counted_seconds` the samples' part.
    pub fn estimate(&self, calls: u64, seconds: f64, counted_seconds: f64) -> Option<Estimate> {
        let (count, sums) = (self.samples.count(), self.samples.totals(0));
        let missed = calls.saturating_sub(count) as f64;
        // Launches that never ended are not among the calls.
        let scale = missed / self.launches.saturating_sub(count).max(1) as f64;
        let slowdown = self.slowdown.factor(0.0).unwrap_or(1.0);
        let unmatched = self.matching.unmatched_seconds(slowdown);
        let has_unmatched_launches = unmatched > NEGLIGIBLE * seconds;

        let of_count = |(index, &sum): (usize, &f64)| {
            let Some(curve) = self.matching.curve(index, slowdown) else {
                let total = sum / count as f64 * (count as f64 + missed);
                return (total, Bounds::exactly(total));
            };
            let (possible, likely) = curve.beyond(unmatched);
            let mut guess = self.by_strata(index, &curve, sum / counted_seconds, likely);
            if self.varies {
                guess = guess.join(self.by_matching(&curve));
                // However well the samples agree, about one launch in as many may be unlike them all.
                guess.variance += (0.5 * guess.total / count as f64).powi(2);
            }
            let total = sum + scale * guess.total;
            let margin = scale * STANDARD_ERRORS * guess.variance.sqrt();
            let above = if has_unmatched_launches || self.varies {
                UNMATCHED_SPEED * possible
            } else {
                0.0
            };
            let bounds = Bounds {
                low: (total - margin - scale * likely).max(sum),
                high: total + margin + scale * above,
            };
            (total, bounds)
        };
        let (totals, bounds) = sums.iter().enumerate().map(of_count).unzip();
        let can_match = !self.varies || self.matching.reach(slowdown).is_some();
        let is_bounded =
            missed == 0.0 || (count > 1 && can_match && unmatched < UNBOUNDED * seconds);
        (count > 0).then_some(Estimate {
            totals,
            bounds: is_bounded.then_some(bounds),
            has_unmatched_launches,
        })
    }

    /// `rate` is the count in a second, and `unmatched` what launches without a match likely add.
    fn by_strata(&self, index: usize, curve: &Curve, rate: f64, unmatched: f64) -> Guess {
        let sampled = || {
            self.strata
                .values()
                .filter(|stratum| stratum.samples.count() > 0)
        };
        let (mut scatter, mut squares) = (0.0, f64::MIN_POSITIVE);
        for samples in sampled().map(|stratum| &stratum.samples) {
            let count = samples.count() as f64;
            scatter += samples.dispersion(index);
            squares += (count - 1.0) * (samples.sum(index) / count).powi(2);
        }
        // Where no stratum has two samples, all that is known is how wide a stratum is.
        let has_pairs = sampled().any(|stratum| stratum.samples.count() > 1);
        let by_time = (BY_TIME_DEVIATION * curve.slope).powi(2);
        let prior = if has_pairs {
            scatter / squares
        } else {
            by_time
        };

        let (mut guess, mut unsampled) = (Guess::default(), 0.0);
        for stratum in self.strata.values() {
            let (samples, missed) = (&stratum.samples, stratum.missed());
            if let Some(total) =
                samples.total(index, stratum.launches, self.samples.roughness(index))
            {
                guess.total += total - samples.sum(index);
                let between = stratum.variance(index, prior, rate, self.samples.range(index));
                let after = prior * (samples.sum(index) / samples.count() as f64).powi(2);
                guess.variance += samples.variance(stratum.launches, between, between.max(after));
            } else {
                let total = missed * curve.at(stratum.mean_seconds().unwrap_or(0.0));
                guess.variance += total * total * by_time.max(prior);
                unsampled += total;
            }
        }
        // Strata without a sample hold some of the launches without a match.
        guess.total += unsampled.max(unmatched);
        guess
    }

    fn by_matching(&self, curve: &Curve) -> Guess {
        let (total, variance) = curve.total(&self.slowdown);
        // Some launches have no native time: they are open, or another component slowed them.
        let missed = (self.launches - self.samples.count()) as f64;
        let scale = missed / self.matching.natives().max(1.0);
        Guess {
            total: total * scale,
            variance: if total > 0.0 {
                variance * scale * scale
            } else {
                f64::MAX
            },
        }
    }
}
