//! Judges a change of time against the noise. Sizes here are logarithms of ratios: 0.05 is about 5%.

use kroof_core::profile::Metric;
use statrs::distribution::{ContinuousCDF, StudentsT};

/// How many standard errors the calls of a single run may be off.
const STANDARD_ERRORS: f64 = 4.0;
/// How far a whole run drifts without its calls showing it, with clock speed and memory layout.
pub(super) const DRIFT: f64 = 0.04;
/// How far a time is off of which only one call, or only the sum, is known.
pub(super) const UNSAMPLED: f64 = 0.18;
/// Calls that differ more than this do different work, which is no noise.
pub(super) const WIDEST: f64 = 0.5;
/// The most of a sum that is put down to a busy spell of the machine.
const LONGEST_SPELL: f64 = 0.2;
/// What a histogram's bins blur.
const BLUR: f64 = 0.02;
/// No number of runs makes a smaller change count.
pub(super) const SMALLEST: f64 = 0.03;
/// The chance that noise between repeated runs passes for a change anywhere in one comparison.
const FALSE_ALARMS: f64 = 0.01;
/// From this many degrees of freedom on, the runs say more about the noise than their calls do.
const ENOUGH_FREEDOM: usize = 4;
/// Fewer calls have no typical one.
pub(super) const MANY_CALLS: f64 = 10.0;

/// With this many runs a side, the two fastest are likely to have had the machine to themselves.
const MANY_RUNS: usize = 8;
/// How closely two undisturbed runs agree, and how far behind them a disturbed one is at least.
const QUIET: f64 = 0.05;
const DISTURBED: f64 = 0.22;

/// A time in one run.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(super) struct Reading {
    pub seconds: f64,
    /// How far another run may be off, as far as this one can tell.
    pub margin: f64,
}

/// How far the sum of `calls` calls, distributed as `time`, may be off in another run.
pub(super) fn margin_of_sum(time: &Metric, calls: f64) -> f64 {
    let variation = time
        .stddev
        .zip(time.mean)
        .map(|(stddev, mean)| stddev / mean)
        .filter(|ratio| ratio.is_finite());
    let Some(variation) = variation else {
        return UNSAMPLED;
    };
    let calls = calls.max(1.0);
    // What the mean has over a typical call may be a busy spell, which slows many calls in a row.
    let excess = typical_call(time)
        .zip(time.mean)
        .map_or(0.0, |(typical, mean)| (mean / typical.seconds).ln());
    let spell = if excess > 0.0 {
        excess.min(LONGEST_SPELL)
    } else {
        0.0
    };
    (STANDARD_ERRORS * variation / calls.sqrt())
        .hypot(UNSAMPLED / calls)
        .hypot(spell)
        .hypot(drift(time))
        .min(WIDEST)
}

/// Calls that scatter within a run show a machine whose runs scatter too.
fn drift(time: &Metric) -> f64 {
    DRIFT.hypot(scatter(time).unwrap_or(0.0).min(0.1))
}

/// How far the upper quartile lies above the lower one.
pub(super) fn scatter(time: &Metric) -> Option<f64> {
    Some((time.histogram.quantile(0.75)? / time.histogram.quantile(0.25)?).ln())
        .filter(|scatter| scatter.is_finite())
}

/// A typical call: the mean of the faster half, without its fastest fifth. Interruptions only add time.
pub(super) fn typical_call(time: &Metric) -> Option<Reading> {
    let (seconds, calls) = mean_between(time, [0.1, 0.5])?;
    let margin = (STANDARD_ERRORS * scatter(time)? / calls.sqrt())
        .hypot(drift(time))
        .hypot(BLUR);
    Some(Reading { seconds, margin })
}

/// The fastest call, which a busy machine slows least; none if the calls differ too much to be of one kind.
pub(super) fn quick_call(time: &Metric) -> Option<f64> {
    const UNEVEN: f64 = 3.0;
    let (fastest, _) = time.min.zip(typical_call(time))?;
    (time.histogram.quantile(0.75)? < UNEVEN * fastest).then_some(fastest)
}

/// The mean of the calls between two `quantiles`, and how many calls there are in all.
fn mean_between(time: &Metric, quantiles: [f64; 2]) -> Option<(f64, f64)> {
    let calls: f64 = time.histogram.bins().map(|(_, count)| count as f64).sum();
    if calls < MANY_CALLS {
        return None;
    }
    let ([first, last], (min, max)) = (quantiles.map(|it| it * calls), (time.min?, time.max?));
    let (mut passed, mut sum) = (0.0, 0.0);
    for (seconds, count) in time.histogram.bins() {
        let inside = (passed + count as f64).min(last) - f64::max(passed, first);
        sum += seconds.max(min).min(max) * inside.max(0.0);
        passed += count as f64;
    }
    Some((sum / (last - first), calls))
}

/// The median of `calls` calls, for a profile that has percentiles but no histogram.
pub(super) fn median_call(time: &Metric, calls: f64) -> Option<Reading> {
    let median = time
        .p50
        .filter(|&median| median > 0.0 && calls >= MANY_CALLS)?;
    let (stddev, longest) = (time.stddev?, time.max? - time.mean?);
    // Where the longest call makes most of the deviation, the others lie between min and p99.
    let deviation = match time.p99.zip(time.min) {
        Some((p99, min)) if longest.powi(2) / calls > 0.5 * stddev.powi(2) => {
            stddev.min((p99 - min).abs() / 2.0)
        }
        _ => stddev,
    };
    // The standard error of a median is a quarter more than that of a mean.
    let error = 1.25 * deviation / median / calls.sqrt();
    Some(Reading {
        seconds: median,
        margin: (STANDARD_ERRORS * error).hypot(DRIFT).hypot(BLUR),
    })
}

/// One time on both sides.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Judgement {
    pub before: f64,
    pub after: f64,
    /// A change up to this size is noise.
    pub noise: f64,
}

impl Judgement {
    /// Judges one of `comparisons` times, each of which could raise a false alarm.
    pub fn of(before: &[Reading], after: &[Reading], comparisons: usize) -> Self {
        let sides = [Side::of(before), Side::of(after)];
        let freedom = (before.len() + after.len()).saturating_sub(2);
        let from_calls = sides
            .iter()
            .map(|side| side.margin.powi(2) / side.runs)
            .sum::<f64>()
            .sqrt();
        let from_runs = if freedom == 0 {
            0.0
        } else {
            let variance = sides.iter().map(|side| side.squares).sum::<f64>() / freedom as f64;
            let error = (variance * sides.iter().map(|side| side.runs.recip()).sum::<f64>()).sqrt();
            // With few runs Student's tails are so wide that nothing would count; the calls guard that case.
            error
                * student_quantile(
                    FALSE_ALARMS / comparisons.max(1) as f64,
                    freedom.max(ENOUGH_FREEDOM) as f64,
                )
        };
        let noise = if freedom < ENOUGH_FREEDOM {
            from_calls.max(from_runs)
        } else {
            from_runs
        };
        Self {
            before: sides[0].seconds,
            after: sides[1].seconds,
            noise: noise.max(SMALLEST),
        }
    }

    /// Judges by the two fastest runs of each side, where the machine slowed others far more than
    /// those two differ; none otherwise.
    pub fn of_quiet_runs(before: &[Reading], after: &[Reading]) -> Option<Self> {
        // The mean of the fastest two, and how far the second and the slowest lie above the fastest.
        let floor = |readings: &[Reading]| {
            let mut times: Vec<f64> = readings.iter().map(|reading| reading.seconds).collect();
            times.sort_by(f64::total_cmp);
            let above = |time: f64| (time / times[0]).ln();
            (times.len() >= MANY_RUNS).then(|| {
                (
                    times[0].midpoint(times[1]),
                    above(times[1]),
                    above(times[times.len() - 1]),
                )
            })
        };
        let (before, after) = (floor(before)?, floor(after)?);
        let gap = before.1.max(after.1);
        (gap <= QUIET && before.2.max(after.2) >= DISTURBED).then_some(Self {
            before: before.0,
            after: after.0,
            noise: QUIET.max(2.0 * gap),
        })
    }

    pub fn change(&self) -> f64 {
        (self.after / self.before).ln()
    }

    pub fn is_real(&self) -> bool {
        self.change().abs() > self.noise
    }

    /// The noise as a fraction of the time before, in the direction of the change: a doubling is 1, a halving 0.5.
    pub fn relative_noise(&self) -> f64 {
        self.noise.copysign(self.change()).exp_m1().abs()
    }

    /// The same, for times that come from histograms.
    pub fn blurred(self) -> Self {
        Self {
            noise: self.noise.max(SMALLEST + BLUR),
            ..self
        }
    }
}

struct Side {
    runs: f64,
    seconds: f64,
    margin: f64,
    /// The sum of the squared relative deviations of the runs.
    squares: f64,
}

impl Side {
    fn of(readings: &[Reading]) -> Self {
        let runs = readings.len() as f64;
        let mut times: Vec<f64> = readings.iter().map(|reading| reading.seconds).collect();
        times.sort_by(f64::total_cmp);
        // A busy machine slows whole runs. Of four or more, none counts as slower than the median,
        // which Yuen's factor makes up for.
        let kept = if times.len() < 4 {
            times.len()
        } else {
            times.len() / 2 + 1
        };
        let slowest = times[kept - 1];
        times[kept..].fill(slowest);
        let seconds = times.iter().sum::<f64>() / runs;
        let squares = if seconds > 0.0 {
            times
                .iter()
                .map(|time| (time / seconds - 1.0).powi(2))
                .sum()
        } else {
            0.0
        };
        let margin = (readings
            .iter()
            .map(|reading| reading.margin.powi(2))
            .sum::<f64>()
            / runs)
            .sqrt();
        Self {
            runs,
            seconds,
            margin,
            squares: squares * (runs / kept as f64).powi(2),
        }
    }
}

/// The size that Student's t exceeds with the probability `tails`.
pub(super) fn student_quantile(tails: f64, freedom: f64) -> f64 {
    let t = StudentsT::new(0.0, 1.0, freedom).expect("the degrees of freedom are positive");
    t.inverse_cdf(1.0 - tails / 2.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judge(before: &[f64], after: &[f64]) -> Judgement {
        let readings = |times: &[f64]| {
            times
                .iter()
                .map(|&seconds| Reading {
                    seconds,
                    margin: DRIFT,
                })
                .collect::<Vec<_>>()
        };
        Judgement::of(&readings(before), &readings(after), 1)
    }

    #[test]
    fn quantiles_match_the_printed_tables() {
        for (tails, freedom, expected) in [
            (0.05, 4.0, 2.776),
            (0.01, 8.0, 3.355),
            (0.001, 4.0, 8.610),
            (0.001, 30.0, 3.646),
            (0.01, 1000.0, 2.581),
        ] {
            let quantile = student_quantile(tails, freedom);
            assert!(
                (quantile - expected).abs() < 0.005,
                "{quantile} for {tails} and {freedom}"
            );
        }
    }

    #[test]
    fn the_noise_of_repeats_is_a_t_interval() {
        // Each side deviates by 5%: the error of the difference is 0.05 * sqrt(2/3), and t is 4.604.
        let judgement = judge(&[0.95, 1.0, 1.05], &[1.9, 2.0, 2.1]);
        assert!((judgement.noise - 0.1880).abs() < 1e-3, "{judgement:?}");
        assert!(judgement.is_real());
        assert!(!judge(&[0.95, 1.0, 1.05], &[1.045, 1.1, 1.155]).is_real());
    }

    #[test]
    fn repeats_resolve_what_single_runs_cannot() {
        assert!(!judge(&[1.0], &[1.05]).is_real());
        assert!(judge(&[1.0], &[1.1]).is_real());
        assert!(judge(&[1.0, 1.002, 0.998], &[1.05, 1.052, 1.048]).is_real());
        assert!(!judge(&[1.0; 9], &[1.02; 9]).is_real());
    }

    #[test]
    fn two_disturbed_runs_in_five_hide_no_change() {
        assert!(
            judge(
                &[631.0, 1485.0, 1453.0, 631.0, 630.0],
                &[1447.0, 1640.0, 693.0, 694.0, 693.0]
            )
            .is_real()
        );
    }

    #[test]
    fn on_a_mostly_busy_machine_the_quiet_runs_decide() {
        let quiet = |before: &[f64], after: &[f64]| {
            let readings = |times: &[f64]| {
                times
                    .iter()
                    .map(|&seconds| Reading {
                        seconds,
                        margin: DRIFT,
                    })
                    .collect::<Vec<_>>()
            };
            Judgement::of_quiet_runs(&readings(before), &readings(after))
                .map(|judgement| judgement.is_real())
        };
        let busy = [1.0, 1.01, 1.6, 2.4, 2.4, 2.3, 2.5, 1.9];
        assert_eq!(quiet(&busy, &busy.map(|time| time * 1.1)), Some(true));
        assert_eq!(
            quiet(&busy, &[1.02, 1.01, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0]),
            Some(false)
        );
        assert_eq!(
            quiet(&busy, &[1.1, 2.4, 2.4, 2.4, 2.4, 2.4, 2.4, 2.4]),
            None
        );
        assert_eq!(quiet(&[1.0; 8], &[1.1; 8]), None);
        assert_eq!(quiet(&busy[..5], &busy[..5]), None);
    }

    #[test]
    fn one_disturbed_run_neither_makes_nor_hides_a_change() {
        assert!(!judge(&[1.0, 1.01, 0.99, 1.0], &[1.0, 3.0, 0.99, 1.01]).is_real());
        assert!(judge(&[1.0, 3.0, 0.99, 1.01], &[1.1, 1.11, 1.09, 1.1]).is_real());
    }
}
