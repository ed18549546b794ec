//! Counts a sample of each kernel's launches, spread over the whole run, and scales it to all.
//!
//! A component keeps one [`Budget`], and a [`Schedule`] and [`Samples`] for each path.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use crate::profile::{Amount, Metric, Note, Spread, Work};

/// Counts that differ by more than this share of their mean are said to vary.
const STEADY_TOLERANCE: f64 = 0.01;
/// However far over budget the run is, a paced path may spend this part of the share of its own time.
const GUARANTEED_PART: f64 = 1.0 / 16.0;

/// How much time sampling may add to the run.
#[derive(Debug)]
pub struct Budget {
    started: Instant,
    share: f64,
    allowance: f64,
    spent_nanoseconds: AtomicU64,
}

impl Budget {
    /// `share` of the time since now, and `allowance` seconds more so that short runs get samples.
    pub fn new(share: f64, allowance: f64) -> Self {
        Self {
            started: Instant::now(),
            share,
            allowance,
            spent_nanoseconds: AtomicU64::new(0),
        }
    }

    /// Whether `seconds` more would stay within it.
    pub fn affords(&self, seconds: f64) -> bool {
        let spent = self.spent_nanoseconds.load(Relaxed) as f64 * 1e-9;
        spent + seconds
            <= self.allowance + self.share * (self.started.elapsed().as_secs_f64() - spent)
    }

    /// Notes that sampling added `seconds`.
    pub fn spend(&self, seconds: f64) {
        self.spent_nanoseconds
            .fetch_add((seconds * 1e9) as u64, Relaxed);
    }
}

/// Which launches of one path to count. The first always is, so that every kernel gets a value, and
/// the gaps are random, so that they do not fall in step with a cycle in the program.
///
/// Counting that slows a launch asks [`Schedule::launch`]. Counting that is cheap enough for every
/// launch of most programs asks [`Schedule::next_due`], and then tells [`Schedule::pace`] what it cost.
#[derive(Debug, Clone, Default)]
pub struct Schedule {
    launches: u64,
    due: u64,
    cost: f64,
    dense: bool,
    mean_gap: u64,
}

impl Schedule {
    /// Notes a launch, and returns its number (from 0) if it is due to be counted.
    #[inline]
    pub fn next_due(&mut self) -> Option<u64> {
        self.launches += 1;
        (self.launches > self.due).then_some(self.launches - 1)
    }

    /// Charges the `cost` of counting a launch that usually takes `seconds`. Gaps open while the
    /// budget is spent, unless the path is `exempt`, and close again after. Returns whether they just opened.
    pub fn pace(&mut self, budget: &Budget, cost: f64, seconds: f64, exempt: bool) -> bool {
        budget.spend(cost);
        let gap = self.mean_gap;
        self.mean_gap = if exempt || budget.affords(cost) {
            gap - gap.div_ceil(8)
        } else {
            let widest = cost / (GUARANTEED_PART * budget.share * seconds.max(1e-8));
            // Dear counts cannot wait for the gap to grow: it starts at half of what the share allows.
            let narrowest = (widest * GUARANTEED_PART / 2.0) as u64;
            (gap + gap / 4 + 1).clamp(narrowest, widest as u64)
        };
        if self.mean_gap > 0 {
            self.due = self.launches + scramble(self.launches) % (2 * self.mean_gap + 1);
        }
        gap == 0 && self.mean_gap > 0
    }

    /// Like [`Schedule::next_due`], but two launches in a row are never counted, so that the kernel
    /// gets a native time. The gaps grow with the launches so far, which covers a run of any length.
    #[inline]
    pub fn launch(&mut self, budget: &Budget) -> Option<u64> {
        let number = self.next_due()?;
        let mean_gap = number / if self.dense { 32 } else { 4 };
        let gap = scramble(number) % (2 * mean_gap + 2);
        if number > 0 && !budget.affords(self.cost) {
            self.due = number + 1 + gap / 8;
            return None;
        }
        self.due = number + 2 + gap;
        Some(number)
    }

    /// Charges what counting a launch added, and expects as much of the next.
    pub fn charge(&mut self, budget: &Budget, seconds: f64) {
        budget.spend(seconds);
        self.cost = seconds;
    }

    /// Samples eight times as often from now on, for a kernel whose work varies.
    pub fn densify(&mut self) {
        self.dense = true;
    }

    /// Counts the next launch that the budget affords, as when the kernel's time has changed.
    pub fn hasten(&mut self) {
        self.due = self.due.min(self.launches);
    }

    /// How many launches it has seen.
    pub fn launches(&self) -> u64 {
        self.launches
    }
}

/// Repeatable noise, so that two runs sample the same launches.
fn scramble(number: u64) -> u64 {
    let mixed = number.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 32
}

/// The counted launches of one path, each with the same list of counts, in fixed memory.
#[derive(Debug, Clone, Default)]
pub struct Samples {
    count: u64,
    /// How many launches, from the first on, the running totals stand for.
    covered: u64,
    series: Vec<Series>,
}

#[derive(Debug, Clone)]
struct Series {
    total: f64,
    last: f64,
    min: f64,
    max: f64,
    sum: f64,
    squares: f64,
}

impl Samples {
    /// Adds the counts of launch `number`. Launches since the last sample are taken to lie between.
    pub fn add(&mut self, number: u64, counts: &[f64]) {
        if self.series.is_empty() {
            let start = |&count| Series {
                total: 0.0,
                last: count,
                min: count,
                max: count,
                sum: 0.0,
                squares: 0.0,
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
            series.last = count;
            series.min = series.min.min(count);
            series.max = series.max.max(count);
            series.sum += count;
            series.squares += count * count;
        }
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

/// Gives `work` its time, and marks it as an estimate where the sample leaves doubt.
///
/// Its `counted_calls` and `spread` must be set. `native` is the time of the calls that were not
/// slowed, and `measured_seconds` that of all `calls`.
pub fn judge(work: &mut Work, calls: u64, native: Option<&Metric>, measured_seconds: Option<f64>) {
    let native_mean = native.and_then(|time| time.mean);
    work.seconds = native_mean
        .map(|mean| mean * calls as f64)
        .or(measured_seconds);
    if native_mean.is_none() {
        work.mark_estimate(Note::TimedWhileCounted);
    }
    if work.counted_calls >= calls {
        return;
    }
    let median = native.and_then(|time| time.p50);
    if work.spread.is_some() {
        work.mark_estimate(Note::WorkVaries);
    } else if work.counted_calls < 2 {
        work.mark_estimate(Note::OneCallCounted);
    } else if native_mean
        .zip(median)
        .is_some_and(|(mean, median)| mean > 2.0 * median)
    {
        work.mark_estimate(Note::LongCallsUncounted);
    }
}
