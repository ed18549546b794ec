//! Totals from samples, each of which stands for the launches nearest to it.

use crate::profile::{Amount, Spread};

/// Counts that differ by more than this share of their mean are said to vary.
const STEADY_TOLERANCE: f64 = 0.01;

/// The counted launches of one path, each with the same list of counts, in fixed memory.
#[derive(Debug, Clone, Default)]
pub struct Samples {
    count: u64,
    /// How many launches, from the first on, the running totals stand for.
    covered: u64,
    /// The sum of `g (g + 1)` over the gaps of `g` launches between samples.
    gaps: f64,
    series: Vec<Series>,
}

#[derive(Debug, Clone)]
struct Series {
    /// With the launches between two samples taken to lie between, and to equal the later one.
    total: f64,
    stepped_total: f64,
    last: f64,
    min: f64,
    max: f64,
    sum: f64,
    squares: f64,
    /// Half the squared differences between successive samples, summed.
    steps: f64,
}

impl Samples {
    /// Adds the counts of launch `number`. Launches since the last sample are taken to lie between.
    pub fn add(&mut self, number: u64, counts: &[f64]) {
        if self.series.is_empty() {
            let start = |&count| Series {
                total: 0.0,
                stepped_total: 0.0,
                last: count,
                min: count,
                max: count,
                sum: 0.0,
                squares: 0.0,
                steps: 0.0,
            };
            self.series = counts.iter().map(start).collect();
        }
        // Samples from several threads may arrive out of order; a late one replaces a guess.
        let skipped = number as f64 - self.covered as f64;
        for (series, &count) in self.series.iter_mut().zip(counts) {
            series.total += count
                + if skipped < 0.0 {
                    -series.last
                } else {
                    skipped * (series.last + count) / 2.0
                };
            series.stepped_total += count
                + if skipped < 0.0 {
                    -series.last
                } else {
                    skipped * count
                };
            series.steps += (count - series.last).powi(2) / 2.0;
            series.last = count;
            series.min = series.min.min(count);
            series.max = series.max.max(count);
            series.sum += count;
            series.squares += count * count;
        }
        self.gaps += skipped.max(0.0) * (skipped + 1.0);
        self.count += 1;
        self.covered = self.covered.max(number + 1);
    }

    /// How many launches were counted.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// Each count's total over `launches` launches: exact if all were counted, empty if none was.
    pub fn totals(&self, launches: u64) -> Vec<f64> {
        let remaining = launches.saturating_sub(self.covered) as f64;
        let total = |series: &Series| {
            if self.count >= launches {
                series.sum
            } else {
                series.total + remaining * series.last
            }
        };
        self.series.iter().map(total).collect()
    }

    /// The total at `index` over `launches` launches, for counts of this [`Samples::roughness`].
    ///
    /// Rough counts are not interpolated. The gap after a sample may depend on its size, as when it
    /// used up the budget; the gap before it cannot.
    pub(super) fn total(&self, index: usize, launches: u64, roughness: f64) -> Option<f64> {
        let series = self.series.get(index)?;
        let remaining = launches.saturating_sub(self.covered) as f64;
        let smooth = series.total + remaining * series.last;
        let rough = series.stepped_total + remaining * (series.stepped_total / self.covered as f64);
        Some(if self.count >= launches {
            series.sum
        } else {
            smooth + roughness * (rough - smooth)
        })
    }

    /// From 0, if the count at `index` follows a trend, to 1, if a sample says little of the next.
    pub(super) fn roughness(&self, index: usize) -> f64 {
        (4.0 * self.scatter(index) / self.dispersion(index)).min(1.0)
    }

    /// The sum of the count at `index` over the samples.
    pub fn sum(&self, index: usize) -> f64 {
        self.series.get(index).map_or(0.0, |series| series.sum)
    }

    /// The largest count at `index` less the smallest.
    pub(super) fn range(&self, index: usize) -> f64 {
        (self.series.get(index)).map_or(0.0, |series| series.max - series.min)
    }

    /// The variance of the count at `index` about its trend, times one less than the samples.
    pub(super) fn scatter(&self, index: usize) -> f64 {
        self.series.get(index).map_or(0.0, |series| series.steps)
    }

    /// The same about its mean.
    pub(super) fn dispersion(&self, index: usize) -> f64 {
        let of = |series: &Series| series.squares - series.sum * series.sum / self.count as f64;
        self.series.get(index).map_or(0.0, of).max(0.0)
    }

    /// The variance of a total over `launches` launches, where that of one launch is `between` two
    /// samples, or `after` the last.
    pub(super) fn variance(&self, launches: u64, between: f64, after: f64) -> f64 {
        let remaining = launches.saturating_sub(self.covered) as f64;
        self.gaps * between + remaining * (remaining + 1.0) * after
    }

    /// How the count at `index`, which is `of` that amount, differed between samples; none if it was steady.
    pub fn spread(&self, index: usize, of: Amount) -> Option<Spread> {
        let series = self.series.get(index)?;
        let mean = series.sum / self.count as f64;
        let variance = (series.squares / self.count as f64 - mean * mean).max(0.0);
        (series.max - series.min > STEADY_TOLERANCE * mean).then(|| Spread {
            of,
            min: series.min,
            max: series.max,
            relative_stddev: variance.sqrt() / mean,
        })
    }
}
