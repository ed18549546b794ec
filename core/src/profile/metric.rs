//! One measured quantity of one node.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::absent::{either, is_default};
use super::histogram::Histogram;

/// Elapsed time on the launching thread.
pub const WALL_TIME: &str = "wall_time";
/// Processor time of all threads of the process.
pub const CPU_TIME: &str = "cpu_time";
/// Time on the device.
pub const GPU_TIME: &str = "gpu_time";
/// [`WALL_TIME`] of only those calls that counting did not slow; absent where it slowed none.
pub const NATIVE_TIME: &str = "native_time";
/// The part of [`WALL_TIME`] that kroof's components took; absent where none ran.
pub const TOOL_TIME: &str = "tool_time";
/// The part of [`WALL_TIME`] that was not measured, for some [`Omission`](super::Omission).
pub const LEFT_OUT_TIME: &str = "left_out_time";

/// One measured quantity of one node. `min` to `p99` describe single calls.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Metric {
    /// The sum over all calls, children included. Null for a ratio, and where nothing was measured.
    pub total: Option<f64>,
    /// `total` without the children.
    #[serde(rename = "self", skip_serializing_if = "Option::is_none")]
    pub exclusive: Option<f64>,
    /// The least of any call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min: Option<f64>,
    /// The most of any call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max: Option<f64>,
    /// The mean of the calls.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mean: Option<f64>,
    /// The population standard deviation of the calls.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stddev: Option<f64>,
    /// The median. Percentiles come from the histogram, and are within 6%.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub p50: Option<f64>,
    /// The 90th percentile.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub p90: Option<f64>,
    /// The 99th percentile.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub p99: Option<f64>,
    /// How the calls are distributed.
    #[serde(skip_serializing_if = "Histogram::is_empty")]
    pub histogram: Histogram,
    /// How many calls were measured, where that is not all of them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub measured_calls: Option<u64>,
    /// Whether the value was scaled or inferred; `reason` says how.
    #[serde(skip_serializing_if = "is_default")]
    pub estimate: bool,
    /// The share of the node's time, from 0 to 1, for which the value was really counted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub coverage: Option<f64>,
    /// The unit, where the name does not imply it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unit: Option<String>,
    /// Why the value is null or an estimate.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// How to get a measured value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remedy: Option<String>,
}

impl Metric {
    /// A sum that is known only as a whole.
    pub fn of_total(total: f64) -> Self {
        Self {
            total: Some(total),
            ..Self::default()
        }
    }

    /// A value that was not measured.
    pub fn missing(reason: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self {
            reason: Some(reason.into()),
            remedy: Some(remedy.into()),
            ..Self::default()
        }
    }

    /// Marks the value as an estimate. The first reason given stays.
    pub fn mark_estimate(&mut self, reason: impl Into<String>) {
        self.estimate = true;
        self.reason.get_or_insert_with(|| reason.into());
    }

    /// Adds to its `reason`.
    pub fn add_reason(&mut self, more: &str) {
        let before = self.reason.take();
        self.reason = Some(before.map_or(more.into(), |before| format!("{before}; {more}")));
    }

    /// Adds `other`, which stands for `other_calls` calls, to this, which stands for `calls`.
    ///
    /// The percentiles are stale until [`Metric::update_percentiles`].
    pub fn absorb(&mut self, calls: u64, other: &Self, other_calls: u64) {
        let measured = |metric: &Self, calls| {
            metric
                .mean
                .map_or(0, |_| metric.measured_calls.unwrap_or(calls))
        };
        let (mine, theirs) = (measured(self, calls), measured(other, other_calls));
        let both = mine.saturating_add(theirs);
        let share = if both == 0 {
            0.5
        } else {
            theirs as f64 / both as f64
        };
        let blend = |a: f64, b: f64| a + (b - a) * share;

        let between = match (self.mean, other.mean) {
            (Some(a), Some(b)) => (a - b).powi(2) * share * (1.0 - share),
            _ => 0.0,
        };
        self.stddev = either(self.stddev, other.stddev, |a, b| {
            (blend(a * a, b * b) + between).sqrt()
        });
        self.mean = either(self.mean, other.mean, blend);
        self.coverage = either(self.coverage, other.coverage, blend);
        self.min = either(self.min, other.min, f64::min);
        self.max = either(self.max, other.max, f64::max);
        self.bound_mean();
        self.histogram.absorb(&other.histogram);
        self.measured_calls =
            (self.mean.is_some() && both != calls.saturating_add(other_calls)).then_some(both);

        self.estimate |= other.estimate;
        if self.total.is_some() != other.total.is_some() {
            self.mark_estimate("part of what is summed here was not measured");
        }
        self.total = either(self.total, other.total, |a, b| a + b);
        self.exclusive = either(self.exclusive, other.exclusive, |a, b| a + b);
        for (mine, theirs) in [
            (&mut self.unit, &other.unit),
            (&mut self.reason, &other.reason),
            (&mut self.remedy, &other.remedy),
        ] {
            if mine.is_none() {
                mine.clone_from(theirs);
            }
        }
    }

    /// Rounding can leave the mean of nearly equal calls just beyond them.
    fn bound_mean(&mut self) {
        if let (Some(mean), Some(min), Some(max)) = (&mut self.mean, self.min, self.max) {
            *mean = mean.max(min).min(max);
        }
    }

    /// Derives the percentiles from the histogram.
    pub fn update_percentiles(&mut self) {
        [self.p50, self.p90, self.p99] = [0.5, 0.9, 0.99].map(|quantile| {
            let value = self.histogram.quantile(quantile)?;
            Some(value.max(self.min?).min(self.max?))
        });
    }
}
