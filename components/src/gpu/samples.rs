//! The counter samples of each kernel.

use kroof_core::component::{Report, Unavailable};
use kroof_core::profile::Node;
use kroof_core::sampling::{Samples, Schedule};
use kroof_core::statistics::Statistics;

use rustc_hash::FxHashMap;

use super::attribution::{Attribution, Named};
use super::code::Code;
use super::obstacle::Obstacle;
use super::vendor::{Means, Reading, Site, Vendor};

/// Counted calls whose time is off the mean by more than this share do not stand for the others.
const TYPICAL: f64 = 0.2;
/// In shorter kernels, counting itself changes the time by that much.
const LONG_SECONDS: f64 = 20e-6;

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
    /// Whether the counted calls were seen to be longer or shorter than the others.
    pub is_untypical: bool,
    pub code: Code,
}

impl KernelSamples {
    /// The time of all its launches so far, as far as their length is known.
    pub fn total_seconds(&self) -> f64 {
        self.seconds.unwrap_or(0.0) * self.schedule.launches() as f64
    }

    /// The mean seconds of the counted calls, if that is far from the `mean` of the others.
    pub fn unlike(&self, mean: f64) -> Option<f64> {
        let times = self.times.as_ref()?;
        let counted = 1e-9 * times.sum() as f64 / times.count() as f64;
        (counted.max(mean) > LONG_SECONDS && (counted / mean - 1.0).abs() > TYPICAL)
            .then_some(counted)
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
