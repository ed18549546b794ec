//! A row's calls by their time. Every call is in a bar, or the caption says why not.

use std::collections::BTreeMap;

use kroof_analysis::times::is_on_device;
use kroof_analysis::units::seconds;
use kroof_analysis::view::Row;
use kroof_core::profile::{Histogram, NATIVE_TIME, WALL_TIME};
use serde::Serialize;

const MOST_BARS: usize = 64;
/// The profile's histograms have this many bins from one time to its double.
const BINS_PER_OCTAVE: i32 = 16;
/// The bin of calls too short for the clock.
const ZERO: i32 = i32::MIN;

/// Calls by bin.
type Bins = BTreeMap<i32, u64>;

#[derive(Serialize)]
pub(super) struct Distribution {
    /// The time at which each bar begins, its undisturbed calls, and those that counting disturbed.
    /// The last only ends the one before.
    bars: Vec<(String, [u64; 2])>,
    caption: String,
}

impl Distribution {
    /// None for a single call, and where no histogram describes the row.
    pub fn of(row: &Row) -> Option<Self> {
        let (node, time) = (row.node, row.calls().filter(|_| row.node.calls > 1)?);
        let finished = node.calls.saturating_sub(node.unfinished_calls);
        let native = node.metrics.get(NATIVE_TIME);
        let undisturbed = native.map_or(finished, |it| match it.mean {
            Some(_) => it.measured_calls.unwrap_or(finished),
            None => 0,
        });
        let counted = finished.saturating_sub(undisturbed);

        let plain = bins(&time.histogram);
        // The wall time has the counted calls too. The GPU's time of a counted launch is not kept.
        let all = node
            .metrics
            .get(WALL_TIME)
            .filter(|_| counted > 0 && !is_on_device(node));
        let slowed = all.map(|it| without(bins(&it.histogram), &plain));
        let slowed = slowed.filter(|it| sum(it) == counted).unwrap_or_default();

        let drawn = sum(&plain).saturating_add(sum(&slowed));
        let absent = finished.saturating_sub(drawn);
        let uncharted = if slowed.is_empty() {
            counted.min(absent)
        } else {
            0
        };
        let reasons = [
            (uncharted, "that counting disturbed"),
            (absent - uncharted, "with no recorded time"),
            (node.unfinished_calls, "that never ended"),
        ];
        let reasons = reasons.iter().filter(|it| it.0 > 0);
        let reasons: Vec<_> = reasons
            .map(|(calls, why)| format!("{calls} {why}"))
            .collect();
        let (all, scale) = (node.calls, "calls by their time, on a logarithmic scale");
        let mut caption = match reasons.join(", ").as_str() {
            "" => format!("All {all} {scale}."),
            reasons => format!("{drawn} of {all} {scale}. Not drawn: {reasons}."),
        };
        if !slowed.is_empty() {
            caption += &format!(" Orange: {counted} that counting disturbed.");
        }
        (drawn > 0).then(|| Self {
            bars: bars([plain, slowed]),
            caption,
        })
    }
}

fn bins(histogram: &Histogram) -> Bins {
    let number = |seconds: f64| match seconds {
        ..1e-18 => ZERO,
        _ => (seconds.min(1e18).log2() * f64::from(BINS_PER_OCTAVE)).floor() as i32,
    };
    let mut bins = Bins::new();
    for (middle, calls) in histogram.bins() {
        let sum = bins.entry(number(middle)).or_default();
        *sum = sum.saturating_add(calls);
    }
    bins
}

fn sum(bins: &Bins) -> u64 {
    bins.values()
        .fold(0, |sum, &calls| sum.saturating_add(calls))
}

/// The calls of `all` that are not in `part`.
fn without(mut all: Bins, part: &Bins) -> Bins {
    for (bin, &calls) in part {
        all.entry(*bin)
            .and_modify(|it| *it = it.saturating_sub(calls));
    }
    all.retain(|_, calls| *calls > 0);
    all
}

/// Bars over at least an octave. Calls of no time have the first to themselves.
fn bars(series: [Bins; 2]) -> Vec<(String, [u64; 2])> {
    let timed = || {
        series
            .iter()
            .flat_map(Bins::keys)
            .copied()
            .filter(|&bin| bin != ZERO)
    };
    let Some((first, last)) = timed().min().zip(timed().max()) else {
        return vec![
            (seconds(0.0), series.each_ref().map(sum)),
            (seconds(0.0), [0; 2]),
        ];
    };
    let margin = (BINS_PER_OCTAVE - (last - first)).max(0) / 2;
    let (first, last) = (first - margin, last + margin);
    let width = ((last - first + 1) as usize).div_ceil(MOST_BARS);
    let calls_in = |from: i32, to: i32| {
        let of = |bins: &Bins| {
            bins.range(from..to)
                .fold(0_u64, |sum, it| sum.saturating_add(*it.1))
        };
        series.each_ref().map(of)
    };
    let bar = |bin: i32| {
        let start = (f64::from(bin) / f64::from(BINS_PER_OCTAVE)).exp2();
        (seconds(start), calls_in(bin, bin + width as i32))
    };
    let instant = Some((seconds(0.0), calls_in(ZERO, first))).filter(|it| it.1 != [0; 2]);
    let starts = (first..=last + width as i32).step_by(width);
    instant.into_iter().chain(starts.map(bar)).collect()
}
