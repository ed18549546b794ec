//! The samples of one path.

use kroof_core::sampling::{Samples, Schedule};
use kroof_core::statistics::Statistics;

use super::quantity::Reading;

/// Why a kernel has no sample: a reason and a remedy.
pub type Obstacle = (&'static str, &'static str);

pub const OUTSIDE_KOKKOS: Obstacle = (
    "it was launched outside any Kokkos kernel, where counters are not read",
    "count it with Nsight Compute",
);

/// The samples of one quantity.
#[derive(Clone, Default)]
pub struct Series {
    pub samples: Samples,
    pub extremes: Option<(f64, f64)>,
    pub sum: f64,
    /// Whether a sample averaged the kernels of a call without knowing their times.
    pub unweighted: bool,
}

impl Series {
    /// The total over `launches` launches; none without a sample.
    pub fn total(&self, launches: u64) -> Option<f64> {
        self.samples.totals(launches).first().copied()
    }
}

#[derive(Clone, Default)]
pub struct Tally {
    pub schedule: Schedule,
    /// Whether the filter leaves it out.
    pub excluded: bool,
    /// Whether a sample is due or under way.
    pub owed: bool,
    /// Samples that were completed or given up.
    pub rounds: u32,
    /// Calls that were timed while the card was still slow from a counted launch.
    pub unsettled: u64,
    pub obstacle: Option<Obstacle>,
    /// Whether a call only had the driver fill or copy memory, which counters do not see.
    pub driver_work: bool,
    /// Whether the passes of a sample came from different launches.
    pub split: bool,
    /// One for each quantity.
    pub series: Vec<Series>,
    /// Counted calls that launched no kernel, as over an empty range.
    pub empty_samples: u64,
    /// The nanoseconds of the other counted calls.
    pub times: Option<Statistics>,
}

impl Tally {
    pub fn add(&mut self, launch: u64, reading: &Reading) {
        self.series
            .resize_with(reading.values.len(), Series::default);
        for (series, value) in self.series.iter_mut().zip(&reading.values) {
            let Some(value) = *value else { continue };
            series.samples.add(launch, &[value]);
            series.sum += value;
            let (least, most) = series.extremes.unwrap_or((value, value));
            series.extremes = Some((least.min(value), most.max(value)));
            series.unweighted |= reading.unweighted;
        }
        if let Some(nanoseconds) = reading.nanoseconds {
            self.times.get_or_insert_default().add(nanoseconds as u64);
        }
    }

    /// Why some quantity has no sample.
    pub fn why_missing(&self) -> Obstacle {
        if self.excluded {
            ("KROOF_ROOFLINE_FILTER leaves it out", "widen the filter")
        } else if let Some(obstacle) = self.obstacle {
            obstacle
        } else if self.split {
            (
                "its passes were taken on different launches, and it ran too few times for them all",
                "KROOF_CUPTI_REPLAY=on takes them on one launch, which is slow on a full card",
            )
        } else {
            (
                "no launch of it fell within the budget for counting",
                "raise KROOF_CUPTI_BUDGET",
            )
        }
    }
}
