//! The counter samples of each kernel, and why one may have none.

use kroof_core::component::{PerPath, Report, Unavailable};
use kroof_core::profile::Node;
use kroof_core::sampling::{Samples, Schedule};
use kroof_core::statistics::Statistics;

use super::attribution::Attribution;
use super::vendor::{Reading, Vendor};

/// Why a kernel has no sample.
#[derive(Clone, Copy)]
pub enum Obstacle {
    OutsideKokkos,
    Filtered,
    Captured,
    OtherGpu,
    Disturbed,
    TooManyKernels,
    CountersTaken,
    CountersStopped,
    TooFewLaunches,
    OverBudget,
}

impl Obstacle {
    pub fn explain(self, vendor: &Vendor) -> Unavailable {
        let replay = vendor.replay_setting;
        let use_profiler = &format!("count it with {}", vendor.profiler);
        let (reason, remedy): (&str, &str) = match self {
            Self::OutsideKokkos => (
                "it was launched outside any Kokkos kernel, where counters are not read",
                use_profiler,
            ),
            Self::Filtered => ("KROOF_ROOFLINE_FILTER leaves it out", "widen the filter"),
            Self::Captured => (
                "it was captured into a graph, whose kernels are not counted",
                "launch it directly to count it",
            ),
            Self::OtherGpu => (
                "it ran on another GPU than the one that Kokkos was initialised with",
                "choose that GPU with --kokkos-device-id",
            ),
            Self::Disturbed => (
                "other GPU work ran at the same time as its counted launches, or these differed from one another",
                &format!("launch from one thread, and try {replay}=on"),
            ),
            Self::TooManyKernels => (
                &format!(
                    "one call of it launches more than {} GPU kernels",
                    vendor.most_kernels
                ),
                use_profiler,
            ),
            Self::CountersTaken => (
                "the counters were not free when it ran",
                "choose it alone with KROOF_ROOFLINE_FILTER",
            ),
            Self::CountersStopped => (
                "the counters had stopped working",
                "see the component's reason and remedy",
            ),
            Self::TooFewLaunches => (
                "its passes were taken on different launches, and it ran too few times for them all",
                &format!("{replay}=on takes them on one launch, which is slow on a full GPU"),
            ),
            Self::OverBudget => (
                "no launch of it fell within the budget for counting",
                &format!("raise {}", vendor.budget_setting),
            ),
        };
        Unavailable::new(reason, remedy)
    }
}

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

/// The samples of one path.
#[derive(Clone, Default)]
pub struct KernelSamples {
    pub schedule: Schedule,
    /// Whether the filter leaves it out.
    pub excluded: bool,
    /// Whether a sample is due or under way.
    pub owed: bool,
    /// Samples that were completed or given up.
    pub rounds: u32,
    /// Calls that were timed while the GPU was still slow from a counted launch.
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

impl KernelSamples {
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

    /// Gives up the sample that was due.
    pub fn give_up(&mut self, obstacle: Obstacle) {
        (self.obstacle, self.owed) = (Some(obstacle), false);
    }

    /// Why some quantity has no sample.
    pub fn why_missing(&self) -> Obstacle {
        match self.obstacle {
            _ if self.excluded => Obstacle::Filtered,
            Some(obstacle) => obstacle,
            None if self.split => Obstacle::TooFewLaunches,
            None => Obstacle::OverBudget,
        }
    }
}

/// The samples of the whole run.
pub struct Counted<'a> {
    pub vendor: &'static Vendor,
    pub samples: &'a PerPath<KernelSamples>,
    pub attribution: &'a Attribution,
}

impl Counted<'_> {
    /// Gives `write` each kernel on the GPU: its samples, and how many of its calls launched anything.
    pub fn each_kernel(&self, report: &mut Report, write: impl Fn(&mut Node, &KernelSamples, u64)) {
        let uncounted = KernelSamples::default();
        for (path, node) in report.nodes().filter(|(_, node)| self.vendor.runs(node)) {
            let account = self.attribution.accounts.get(path);
            let calls = account.map_or(0, |account| account.launching_calls);
            write(node, self.samples.get(path).unwrap_or(&uncounted), calls);
        }
    }

    /// Gives `write` each GPU kernel outside the Kokkos kernels, and why it has no sample.
    pub fn each_outside(&self, report: &mut Report, write: impl Fn(&mut Node, Unavailable)) {
        for row in self.attribution.outside_kernels() {
            if let Some(node) = report.child(row.parent, row.kind, &row.label) {
                write(node, Obstacle::OutsideKokkos.explain(self.vendor));
            }
        }
    }
}
