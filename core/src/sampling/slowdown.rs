//! How much counting slows a launch, though no launch is timed both ways.
//!
//! Counted and native launches are drawn from the same ones, so the quantiles of their times differ
//! by the slowdown. Each time is taken over its forecast, which removes cycles and drift.

use std::collections::BTreeMap;

use super::strata::bin_of;

/// Ratios are kept in 2^3 bins an octave.
const BIN_BITS: u32 = 3;
const QUANTILES: usize = 32;

#[derive(Debug, Default)]
struct Bin {
    weight: f64,
    weighted_ratios: f64,
}

impl Bin {
    fn ratio(&self) -> f64 {
        self.weighted_ratios / self.weight
    }
}

#[derive(Debug, Default)]
struct Ratios {
    bins: BTreeMap<u16, Bin>,
    count: f64,
    weight: f64,
    squared_weights: f64,
}

impl Ratios {
    fn add(&mut self, seconds: f64, expected: f64, weight: f64) {
        if expected <= 0.0 || seconds <= 0.0 {
            return;
        }
        // Long launches hold the work, but may be too few to be trusted alone: hence square roots.
        let (ratio, weight) = (seconds / expected, weight * expected.sqrt());
        let bin = self.bins.entry(bin_of(ratio, BIN_BITS)).or_default();
        bin.weight += weight;
        bin.weighted_ratios += weight * ratio;
        self.count += 1.0;
        self.weight += weight;
        self.squared_weights += weight * weight;
    }

    fn quantile(&self, rank: f64) -> Option<f64> {
        let mut left = rank * self.weight;
        let reached = self.bins.values().find(|bin| {
            left -= bin.weight;
            left <= 0.0
        });
        reached.or(self.bins.values().next_back()).map(Bin::ratio)
    }

    /// One over the effective number of launches.
    fn looseness(&self) -> f64 {
        self.squared_weights / (self.weight * self.weight)
    }
}

#[derive(Debug, Default)]
pub(super) struct Slowdown {
    native: Ratios,
    counted: Ratios,
}

impl Slowdown {
    pub fn add_native(&mut self, seconds: f64, expected: f64) {
        self.native.add(seconds, expected, 1.0);
    }

    /// Adds a counted launch that stands for `weight` native ones.
    pub fn add_counted(&mut self, seconds: f64, expected: f64, weight: f64) {
        self.counted.add(seconds, expected, weight);
    }

    /// The factor, with the ranks of the counted launches moved by so many `standard_errors`.
    pub fn factor(&self, standard_errors: f64) -> Option<f64> {
        let looseness = self.native.looseness() + self.counted.looseness();
        let say = |bin: &Bin| bin.weight * bin.ratio().sqrt();
        let step = self.native.bins.values().map(say).sum::<f64>() / QUANTILES as f64;
        let mut factors = Vec::with_capacity(QUANTILES);
        let (mut below, mut next) = (0.0, step / 2.0);
        for bin in self.native.bins.values() {
            while next < say(bin) && factors.len() < QUANTILES {
                let rank = (below + bin.weight * next / say(bin)) / self.native.weight;
                let error = (rank * (1.0 - rank) * looseness).max(0.0).sqrt();
                factors.push(self.counted.quantile(rank + standard_errors * error)? / bin.ratio());
                next += step;
            }
            (below, next) = (below + bin.weight, next - say(bin));
        }
        factors.sort_by(f64::total_cmp);
        let middle = factors.get(QUANTILES * 3 / 8..QUANTILES * 5 / 8)?;
        // A few samples may all be of large launches, which is no sign of a large slowdown.
        Some(
            (middle.iter().sum::<f64>() / middle.len() as f64).clamp(1.0, 1.0 + self.counted.count),
        )
    }
}
