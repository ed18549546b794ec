//! The counter samples of each kernel, and why one may have none.

use kroof_core::component::{Report, Unavailable};
use kroof_core::profile::Node;
use kroof_core::sampling::{Samples, Schedule};
use kroof_core::statistics::Statistics;

use rustc_hash::FxHashMap;

use super::attribution::{Attribution, Named};
use super::code::Code;
use super::vendor::{Means, Reading, Site, Vendor};

/// Why a kernel has no sample.
#[derive(Clone, Copy)]
pub enum Obstacle {
    OutsideKokkos,
    InGraph,
    Nested,
    TensorCores,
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
                "it may wait for other processes, or was launched by a thread or inside a call where counters are not read",
                use_profiler,
            ),
            Self::InGraph => (
                "a graph launched it, and counters cannot be read there without changing its results",
                "launch it directly to count it",
            ),
            Self::Nested => (
                "it was launched inside another GPU kernel's call, where counters are not read",
                use_profiler,
            ),
            Self::TensorCores => (
                "it uses tensor cores, whose counters need a further launch",
                "let it run again",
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
                "other GPU work ran inside its counted launches or at the same time, or these differed from one another",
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
                "it took too little of the run for a launch of it to be counted",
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
    /// How long a call took when that was last seen.
    pub seconds: Option<f64>,
    pub code: Code,
}

impl KernelSamples {
    /// The time of all its launches so far, as far as their length is known.
    pub fn total_seconds(&self) -> f64 {
        self.seconds.unwrap_or(0.0) * self.schedule.launches() as f64
    }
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
            self.seconds = Some(1e-9 * nanoseconds);
        }
    }

    /// Gives up the sample that was due.
    pub fn give_up(&mut self, means: Means, obstacle: Obstacle) {
        self.note_attempt(means);
        if means == Means::Counters {
            (self.obstacle, self.owed) = (Some(obstacle), false);
        }
    }

    pub fn note_attempt(&mut self, means: Means) {
        self.code.sampled_launches += u32::from(means == Means::Stalls);
        self.code.is_metered |= means == Means::Accesses;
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
    pub samples: &'a FxHashMap<Site, KernelSamples>,
    pub attribution: &'a Attribution,
}

impl Counted<'_> {
    /// Gives `write` each kernel on the GPU: its samples, and how many of its calls launched anything.
    pub fn each_kernel(&self, report: &mut Report, write: impl Fn(&mut Node, &KernelSamples, u64)) {
        // The collector hears of all others.
        let nested = KernelSamples {
            obstacle: Some(Obstacle::Nested),
            ..KernelSamples::default()
        };
        for (path, node) in report.nodes().filter(|(_, node)| self.vendor.runs(node)) {
            let account = self.attribution.accounts.get(path);
            let calls = account.map_or(0, |account| account.launching_calls);
            write(
                node,
                self.samples.get(&Site::Kernel(path)).unwrap_or(&nested),
                calls,
            );
        }
        for (place, row) in self.attribution.outside_kernels() {
            if let Some((kernel, node)) = self.of_row(place, row).zip(row.node(report)) {
                write(node, kernel, node.calls);
            }
        }
    }

    fn of_row(&self, place: usize, row: &Named) -> Option<&KernelSamples> {
        self.samples
            .get(&Site::Outside(place))
            .filter(|_| !row.account.is_in_graph)
    }

    /// Gives `write` each of the other GPU kernels, and why it has no sample.
    pub fn each_outside(&self, report: &mut Report, write: impl Fn(&mut Node, Unavailable)) {
        for (place, row) in self.attribution.outside_kernels() {
            if let Some(node) = row
                .node(report)
                .filter(|_| self.of_row(place, row).is_none())
            {
                let obstacle = if row.account.is_in_graph {
                    Obstacle::InGraph
                } else {
                    Obstacle::OutsideKokkos
                };
                write(node, obstacle.explain(self.vendor));
            }
        }
    }

    /// Gives each kernel what is known of its code, and lists that code's modules.
    pub fn describe_code(&self, report: &mut Report) {
        let capability = report
            .profile
            .hardware
            .gpu
            .as_ref()
            .map(|it| it.compute_capability.replace('.', ""));
        let architecture = capability.and_then(|it| it.parse().ok()).unwrap_or(0);
        let mut modules = Vec::new();
        let mut describe = |site, node: Option<&mut Node>, is_wanted: &dyn Fn(&str) -> bool| {
            if let Some((kernel, node)) = self.samples.get(&site).zip(node) {
                let (calls, inspection) = (
                    kernel.schedule.launches() as f64,
                    node.inspection.get_or_insert_default(),
                );
                modules.extend(
                    kernel
                        .code
                        .describe(inspection, architecture, calls, is_wanted),
                );
                node.inspection.take_if(|it| **it == Default::default());
            }
        };
        for (path, node) in report.nodes() {
            describe(Site::Kernel(path), Some(node), &|_| true);
        }
        for (place, row) in self.attribution.outside_kernels() {
            match row.account.is_in_graph {
                true => describe(Site::Graph(row.parent), row.node(report), &|name| {
                    name == row.label
                }),
                false => describe(Site::Outside(place), row.node(report), &|_| true),
            }
        }
        modules.iter().for_each(|module| report.add_module(module));
    }
}
