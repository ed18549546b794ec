//! What a GPU vendor supplies.

use kroof_core::component::{Backend, PathId, Unavailable};
use kroof_core::gpu_activity::CodeCounts;
use kroof_core::profile::{Gpu, Node, Source};

use super::obstacle::Obstacle;

/// The names that a profile and its remedies use for a vendor's things.
pub struct Vendor {
    pub backend: Backend,
    pub source: Source,
    /// The library that delivers the records.
    pub tracer: &'static str,
    /// The vendor's own profiler, for what kroof cannot count.
    pub profiler: &'static str,
    pub budget_setting: &'static str,
    pub replay_setting: &'static str,
    /// The most GPU kernels of one call that the counters take.
    pub most_kernels: usize,
}

impl Vendor {
    /// Whether `node` is a Kokkos kernel on this vendor's back end.
    pub fn runs(&self, node: &Node) -> bool {
        node.kind.is_kernel() && node.backend.as_deref() == Some(self.backend.as_str())
    }
}

/// The program's GPU, with a tracer running on it. Any of the waits may be for ever.
pub trait Runtime: Send + Sync + 'static {
    fn vendor(&self) -> &'static Vendor;
    fn gpu(&self) -> Gpu;
    /// The GPU's number, as Kokkos and the records count it.
    fn ordinal(&self) -> u32;
    /// Whether the calling thread would launch on this GPU.
    fn is_current(&self) -> bool;
    /// Which tracer this is.
    fn describe(&self) -> String;
    /// Waits until the GPU has done all that was launched.
    fn synchronize(&self) -> Result<(), Unavailable>;
    /// Pauses or resumes the records of kernels, from the next launch on, even within its driver call.
    fn record_kernels(&self, on: bool) -> Result<(), Unavailable>;
    /// Delivers the records of finished work, and with `force` the others too.
    fn flush(&self, force: bool) -> Result<(), Unavailable>;
    /// Delivers the last records, and ends the tracing.
    fn stop(&self);
}

/// What is sampled apart.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Site {
    Kernel(PathId),
    /// A kernel outside Kokkos's, by its place among the attribution's rows.
    Outside(usize),
    /// The graphs that a region launches.
    Graph(PathId),
}

/// How a launch is inspected.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Means {
    Counters,
    /// Samples of its warps.
    Stalls,
    /// Counts of its memory instructions.
    Accesses,
    /// It is only waited for, to learn how long it takes.
    Clock,
}

impl Means {
    /// Whether such a launch runs as usual, and has a record with its time.
    pub fn has_record(self) -> bool {
        matches!(self, Self::Stalls | Self::Clock)
    }
}

/// The means of inspection, with counters for a list of quantities. After an error of those, all are dropped.
pub trait Instruments: Send {
    /// How many passes the quantities take.
    fn passes(&self) -> usize;
    /// Whether `site` may have `means` now.
    fn admit(&mut self, site: Site, means: Means, is_urgent: bool) -> bool;
    /// The GPU is idle, and `site` is about to launch. No kernel is known to take over `longest` seconds.
    fn start(&mut self, site: Site, means: Means, longest: f64) -> Result<(), Unavailable>;
    /// `clean` says whether the call's own `launched` kernels were the only ones.
    fn stop_count(
        &mut self,
        site: Site,
        launched: usize,
        clean: bool,
    ) -> Result<Taken, Unavailable>;
    /// The same for the other means, once the GPU is idle again.
    fn stop_look(&mut self, means: Means) -> Result<CodeCounts, Unavailable>;
}

/// What one launch gave.
pub struct Taken {
    /// The kernels that were counted.
    pub kernels: usize,
    /// None while passes in a row are under way.
    pub reading: Option<Reading>,
    /// Whether the path's sample needs no more launches.
    pub complete: bool,
    pub split: bool,
    /// Why the counters must be set up anew for a further launch, if it has shown that.
    pub needs_more: Option<Obstacle>,
}

/// What the counters gave for one call.
pub struct Reading {
    /// For each quantity; none where its pass has not run.
    pub values: Vec<Option<f64>>,
    pub nanoseconds: Option<f64>,
    /// Whether a ratio had to be averaged over several kernels without knowing their times.
    pub unweighted: bool,
}
