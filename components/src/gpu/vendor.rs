//! What a GPU vendor supplies.

use kroof_core::component::{Backend, PathId, Unavailable};
use kroof_core::profile::{Gpu, Node, Source};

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
    /// Which tracer this is.
    fn describe(&self) -> String;
    /// Waits until the GPU has done all that was launched.
    fn synchronize(&self) -> Result<(), Unavailable>;
    /// Delivers the records of finished work, and with `force` the others too.
    fn flush(&self, force: bool) -> Result<(), Unavailable>;
    /// Delivers the last records, and ends the tracing.
    fn stop(&self);
}

/// The GPU's counters, set up for a list of quantities. After an error they are dropped.
pub trait Counters: Send {
    /// How many passes the quantities take.
    fn passes(&self) -> usize;
    /// Whether `path` may have them now.
    fn admit(&mut self, path: PathId) -> bool;
    /// The GPU is idle, and a call of `path` is about to launch.
    fn start(&mut self, path: PathId) -> Result<(), Unavailable>;
    /// `clean` says whether the call's own `launched` kernels were the only ones.
    fn stop(&mut self, path: PathId, launched: usize, clean: bool) -> Result<Taken, Unavailable>;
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
}

/// What the counters gave for one call.
pub struct Reading {
    /// For each quantity; none where its pass has not run.
    pub values: Vec<Option<f64>>,
    pub nanoseconds: Option<f64>,
    /// Whether a ratio had to be averaged over several kernels without knowing their times.
    pub unweighted: bool,
}
