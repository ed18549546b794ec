//! When sampled work is an estimate.

use crate::profile::{Metric, Note, Work};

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
