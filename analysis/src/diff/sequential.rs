//! Judges runs that are made in turn and looked at after every round.
//!
//! The chance of a false alarm is shared out among the rows and among all looks, however many
//! there will be, so the looking may stop whenever the answer is clear. Sizes are logarithms of ratios.

use super::noise::{Judgement, SMALLEST, student_quantile};
use super::sample::Measure;
use super::sides::Sides;

/// The first look comes after so many runs a side.
pub const FIRST_LOOK: usize = 4;
/// Runs in turn have shown no difference once they rule out a change of this fraction of a row, or of
/// its real share of the run.
pub const RESOLUTION: f64 = 0.05;
/// The chance of a false alarm in any row at any look, if the times are normal.
const FALSE_ALARMS: f64 = 0.04;
/// The part of it that goes to the quick calls; the sums get the rest.
const FOR_QUICK_CALLS: f64 = 0.85;
/// A busy neighbour slows whole runs by more than this.
const MOOD: f64 = 0.2;
/// Runs beyond a gap of so many times the range of the faster ones were disturbed.
const GAP: f64 = 3.0;
/// Of so many runs or more, the slower half is trimmed, and more as they grow: most may be disturbed.
const TRIMMED: usize = 6;
/// So many runs of the faster side must beat all of the other; more for a change that a mood could be.
const LEADS: [usize; 2] = [3, 6];
const LEAST_FREEDOM: f64 = 3.0;

/// The judgement of one of `rows` by its quick calls or, if only those show a change, by its sums;
/// and whether it is the former.
pub(super) fn judge(sides: &Sides, rows: usize) -> (Judgement, bool) {
    let rounds = sides[0].len().min(sides[1].len());
    // These parts add up to 1 over all looks.
    let look = (rounds + 1).saturating_sub(FIRST_LOOK) as f64;
    let chance = FALSE_ALARMS / rows.max(1) as f64 / (look * (look + 1.0));
    let test = |time: fn(&Measure) -> Option<f64>, part: f64| {
        // A run that was interrupted all the time has no quick calls.
        let of_side = |side: &[&Measure]| {
            let times = Vec::from_iter(side.iter().filter_map(|it| time(it)));
            (2 * times.len() > side.len()).then_some(times)
        };
        let (before, after) = (of_side(&sides[0]), of_side(&sides[1]));
        Some(interval(
            [before?, after?],
            (look > 0.0).then_some(part * chance),
        ))
    };
    let sums =
        test(|it| Some(it.time.seconds), 1.0 - FOR_QUICK_CALLS).expect("every measure has a time");
    let Some(quick) = test(|it| it.quick, FOR_QUICK_CALLS) else {
        return (sums, false);
    };
    let contradicts = (quick.change() - sums.change()).abs() > sums.noise;
    // Quick calls that stay as they were do not speak for the others.
    let may_differ = sums.is_real() || sums.change().abs() > 2.0 * RESOLUTION;
    match may_differ && !quick.is_real() || contradicts {
        true => (sums, false),
        false => (quick, true),
    }
}

/// A t interval that misses with this `chance`; without one it is unbounded.
fn interval(mut times: [Vec<f64>; 2], chance: Option<f64>) -> Judgement {
    times.iter_mut().for_each(|it| it.sort_by(f64::total_cmp));
    if times.iter().any(|it| it[0] <= 0.0) {
        let [before, after] = times.map(|it| it.iter().sum::<f64>() / it.len() as f64);
        return Judgement {
            before,
            after,
            noise: f64::INFINITY,
        };
    }
    let [before, after] = times.each_ref().map(|it| Undisturbed::of(it));
    let freedom = before.runs + after.runs - 2.0;
    let error = ((before.squares + after.squares) / freedom
        * (before.runs.recip() + after.runs.recip()))
    .sqrt();
    let chance = chance.filter(|_| freedom >= LEAST_FREEDOM);
    let noise = chance.map_or(f64::INFINITY, |it| {
        (error * student_quantile(it, freedom)).max(SMALLEST)
    });
    // A side whose every run was disturbed alike looks precise. The order of the runs assumes nothing.
    let change = after.mean - before.mean;
    let [faster, slower] = if change > 0.0 { [0, 1] } else { [1, 0] }.map(|side| &times[side]);
    let lead = faster.iter().filter(|&&it| it < slower[0]).count();
    let is_unproven = change.abs() > noise && lead < LEADS[usize::from(change.abs() > MOOD)];
    Judgement {
        before: before.mean.exp(),
        after: after.mean.exp(),
        noise: if is_unproven {
            change.abs() + noise
        } else {
            noise
        },
    }
}

struct Undisturbed {
    runs: f64,
    mean: f64,
    squares: f64,
}

impl Undisturbed {
    /// Of `times` in rising order.
    fn of(times: &[f64]) -> Self {
        let mut sizes: Vec<f64> = times.iter().map(|it| it.ln()).collect();
        let is_gap = |&next: &usize| {
            sizes[next] - sizes[next - 1] > MOOD.max(GAP * (sizes[next - 1] - sizes[0]))
        };
        let runs = (2..sizes.len()).find(is_gap).unwrap_or(sizes.len());
        sizes.truncate(runs);
        let kept = match runs {
            ..TRIMMED => runs,
            _ => (runs / 2 + 1).min(runs.isqrt() + 2),
        };
        // Yuen's test: the trimmed mean, with the winsorised variance.
        let slowest = sizes[kept - 1];
        sizes[kept..].fill(slowest);
        let mean = |sizes: &[f64]| sizes.iter().sum::<f64>() / sizes.len() as f64;
        let centre = mean(&sizes);
        Self {
            runs: kept as f64,
            mean: mean(&sizes[..kept]),
            squares: sizes.iter().map(|it| (it - centre).powi(2)).sum(),
        }
    }
}
