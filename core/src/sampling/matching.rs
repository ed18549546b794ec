//! Gives each native launch the work of the counted launches that took as long, but for the slowdown.
//!
//! Time only finds the match, and the work is always that of counted launches. So constant work
//! stays exact under any noise, and a class of launches may run at a rate of its own.

use std::collections::BTreeMap;

use super::slowdown::Slowdown;
use super::strata::bin_of;

/// Times are kept in 2^3 bins an octave.
const BIN_BITS: u32 = 3;
/// Counted times within this factor are of one class, or of one continuous range.
const NEAR: f64 = 1.5;
/// A native launch that would have taken this many times the longest counted one has no match.
const UNMATCHED: f64 = 2.0;
/// The slowdown differs between sizes by about this factor, however many launches were counted.
const SLOWDOWN_DOUBT: f64 = 1.05;
/// The relative deviation of the launches that are matched with one lone sample.
const LONE_DEVIATION: f64 = 0.25;

/// The launches in one bin.
#[derive(Debug, Default)]
struct Bin {
    launches: f64,
    seconds: f64,
    /// Of each count: its sum, and that of its squares.
    counts: Vec<[f64; 2]>,
}

impl Bin {
    fn time(&self) -> f64 {
        self.seconds / self.launches
    }

    fn mean(&self, index: usize) -> f64 {
        self.counts[index][0] / self.launches
    }
}

#[derive(Debug, Default)]
pub(super) struct Matching {
    native: BTreeMap<u16, Bin>,
    counted: BTreeMap<u16, Bin>,
}

impl Matching {
    pub fn add_native(&mut self, seconds: f64) {
        add(&mut self.native, seconds);
    }

    pub fn add_counted(&mut self, seconds: f64, counts: &[f64]) {
        let bin = add(&mut self.counted, seconds);
        bin.counts.resize(counts.len(), [0.0; 2]);
        for ([sum, squares], count) in bin.counts.iter_mut().zip(counts) {
            *sum += count;
            *squares += count * count;
        }
    }

    /// How many native launches there are.
    pub fn natives(&self) -> f64 {
        self.native.values().map(|bin| bin.launches).sum()
    }

    /// The native time beyond which a launch has no match; none before any was counted.
    pub fn reach(&self, slowdown: f64) -> Option<f64> {
        // Long launches are often slowed least, since they wait for memory.
        Some(UNMATCHED * self.counted.values().next_back()?.time() / slowdown.min(NEAR))
    }

    /// The time that the native launches without a match took beyond the longest counted one's.
    pub fn unmatched_seconds(&self, slowdown: f64) -> f64 {
        self.reach(slowdown).map_or(0.0, |reach| {
            let beyond = self
                .native
                .values()
                .rev()
                .take_while(|bin| bin.time() > reach);
            beyond
                .map(|bin| bin.seconds - bin.launches * reach / UNMATCHED)
                .sum()
        })
    }

    /// What is known of the count at `index` against time; none before a launch was counted.
    pub fn curve(&self, index: usize, slowdown: f64) -> Option<Curve<'_>> {
        let bins: Vec<_> = self.counted.values().collect();
        let longest = bins.last()?.time();
        let top = &bins[bins.partition_point(|bin| bin.time() * 3.0 < longest)..];
        Some(Curve {
            index,
            slowdown,
            reach: self.reach(slowdown)?,
            top_slope: slope(top, index),
            slope: slope(&bins, index),
            bins,
            matching: self,
        })
    }
}

fn add(bins: &mut BTreeMap<u16, Bin>, seconds: f64) -> &mut Bin {
    let seconds = seconds.max(1e-9);
    let bin = bins.entry(bin_of(seconds, BIN_BITS)).or_default();
    bin.launches += 1.0;
    bin.seconds += seconds;
    bin
}

/// How far the count at `index` follows the time in `bins`: from 0, not at all, to 1, in proportion.
fn slope(bins: &[&Bin], index: usize) -> f64 {
    let sum = |of: &dyn Fn(&Bin) -> f64| bins.iter().map(|bin| bin.launches * of(bin)).sum::<f64>();
    let launches = sum(&|_| 1.0);
    let (time, count) = (
        sum(&Bin::time) / launches,
        sum(&|bin| bin.mean(index)) / launches,
    );
    let covariance = sum(&|bin| (bin.time() / time - 1.0) * (bin.mean(index) / count - 1.0));
    let slope = covariance / sum(&|bin| (bin.time() / time - 1.0).powi(2));
    if slope.is_finite() {
        slope.clamp(0.0, 1.0)
    } else {
        0.0
    }
}

/// One count against the time of a launch.
pub(super) struct Curve<'a> {
    matching: &'a Matching,
    bins: Vec<&'a Bin>,
    index: usize,
    slowdown: f64,
    reach: f64,
    /// The [`slope`] of the longest launches.
    top_slope: f64,
    /// That of all.
    pub slope: f64,
}

impl Curve<'_> {
    /// The count of a launch of these native `seconds`.
    pub fn at(&self, seconds: f64) -> f64 {
        self.lookup(seconds, self.slowdown).1
    }

    /// The place of the nearest counted bin, and the count.
    fn lookup(&self, seconds: f64, slowdown: f64) -> (usize, f64) {
        let (time, bins, mean) = (seconds * slowdown, &self.bins, |bin: &Bin| {
            bin.mean(self.index)
        });
        let above = bins.partition_point(|bin| bin.time() < time);
        let Some(below) = above.checked_sub(1) else {
            let part = time / bins[0].time();
            let fall = if part * NEAR < 1.0 {
                self.slope * (1.0 - part)
            } else {
                0.0
            };
            return (0, mean(bins[0]) * (1.0 - fall));
        };
        let low = bins[below];
        let Some(high) = bins.get(above) else {
            let growth = match seconds > self.reach {
                true => self.slope * (seconds * UNMATCHED / self.reach - 1.0),
                false => self.top_slope * (time / low.time() - 1.0).min(UNMATCHED),
            };
            return (below, mean(low) * (1.0 + growth));
        };
        let nearest = if time * time < low.time() * high.time() {
            below
        } else {
            above
        };
        if high.time() > NEAR * low.time() {
            return (nearest, mean(bins[nearest]));
        }
        let part = (time - low.time()) / (high.time() - low.time());
        (nearest, mean(low) + part * (mean(high) - mean(low)))
    }

    /// The count in `seconds` at the rate of the longest counted launches, and the part of it that
    /// [`Curve::at`] gives to launches without a match.
    pub fn beyond(&self, seconds: f64) -> (f64, f64) {
        let longest = self.bins[self.bins.len() - 1].mean(self.index);
        let count = longest * seconds * UNMATCHED / self.reach;
        (count, self.slope * count)
    }

    /// The total of the native launches, and its variance.
    pub fn total(&self, slowdown: &Slowdown) -> (f64, f64) {
        let natives = || self.matching.native.values();
        let total = |slowdown| -> f64 {
            (natives().map(|bin| bin.launches * self.lookup(bin.time(), slowdown).1)).sum()
        };
        let mut matched = vec![0.0; self.bins.len()];
        for bin in natives() {
            matched[self.lookup(bin.time(), self.slowdown).0] += bin.launches;
        }
        let of_bin = |(place, launches): (usize, &f64)| {
            self.variance(place) * launches * (1.0 + launches / self.bins[place].launches)
        };
        let within: f64 = matched.iter().enumerate().map(of_bin).sum();

        let moved = |errors| slowdown.factor(errors).unwrap_or(self.slowdown);
        let least = moved(-1.0).clamp(self.slowdown / NEAR, self.slowdown / SLOWDOWN_DOUBT);
        let most = moved(1.0).clamp(self.slowdown * SLOWDOWN_DOUBT, self.slowdown * NEAR);
        let best = total(self.slowdown);
        let shift = (total(least) - best).abs().max((total(most) - best).abs());
        (best, within + shift * shift)
    }

    /// The variance of the count among launches like those of the bin at `place`.
    fn variance(&self, place: usize) -> f64 {
        let time = self.bins[place].time();
        let is_near = |bin: &&&Bin| bin.time() < NEAR * time && time < NEAR * bin.time();
        // A bin with few launches borrows those of its neighbours.
        let width = if self.bins[place].launches < 4.0 {
            3
        } else {
            0
        };
        let around =
            &self.bins[place.saturating_sub(width)..self.bins.len().min(place + width + 1)];
        let [mut launches, mut sum, mut squares] = [0.0; 3];
        for bin in around.iter().filter(is_near) {
            launches += bin.launches;
            sum += bin.counts[self.index][0];
            squares += bin.counts[self.index][1];
        }
        match launches > 1.0 {
            true => (squares - sum * sum / launches).max(0.0) / (launches - 1.0),
            false => (LONE_DEVIATION * sum).powi(2),
        }
    }
}
