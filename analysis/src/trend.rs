//! Whether a node's calls get slower as the run goes on.

use kroof_core::profile::{Course, Stage};

const LEAST_STAGES: usize = 8;
/// A machine's own speed drifts, and changes in steps. So a rise must be this large, with this share
/// of all pairs of stages in rising order; or else it must be far larger.
const STEADY_RISE: (f64, f64) = (1.5, 0.85);
const SUDDEN_RISE: f64 = 3.0;

/// The typical call of the first and of the last quarter.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Trend {
    /// The seconds of the first.
    pub early: f64,
    /// Those of the last.
    pub late: f64,
    /// Whether the rise is beyond what noise gives.
    pub is_slowing: bool,
    /// The time of all calls beyond the early ones'.
    pub excess: f64,
}

impl Trend {
    /// None of an empty course.
    pub fn of(course: &Course) -> Option<Self> {
        let (stages, times) = (&course.0, Vec::from_iter(course.0.iter().map(Stage::each)));
        let quarter = times.len().div_ceil(4);
        let typical = |times: &[f64]| {
            let mut times = times.to_vec();
            times.sort_by(f64::total_cmp);
            times.get(times.len().checked_sub(1)? / 2).copied()
        };
        let (early, late) = (
            typical(&times[..quarter])?,
            typical(&times[times.len() - quarter..])?,
        );
        let rising = |place: usize| {
            times[..place]
                .iter()
                .filter(|&&it| it < times[place])
                .count()
        };
        let pairs = times.len() * (times.len() - 1) / 2;
        let order = (0..times.len()).map(rising).sum::<usize>() as f64 / pairs as f64;
        let is_rise =
            late >= STEADY_RISE.0 * early && order >= STEADY_RISE.1 || late >= SUDDEN_RISE * early;
        Some(Self {
            early,
            late,
            is_slowing: times.len() >= LEAST_STAGES && early > 0.0 && is_rise,
            excess: stages
                .iter()
                .map(|it| (it.each().min(1.5 * late) - early) * it.calls as f64)
                .sum(),
        })
    }
}

/// A bar for each stage, such as `▁▂▄█`.
pub fn sparkline(course: &Course) -> String {
    const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let longest = course.0.iter().map(Stage::each).fold(0.0, f64::max);
    let bar = |stage: &Stage| BARS[((stage.each() / longest * 8.0) as usize).min(7)];
    course.0.iter().take(32).map(bar).collect()
}
