//! What both of NVIDIA's interfaces to a chip's metrics provide. Neither needs the GPU's counters.

use std::ffi::CString;

use crate::Result;

/// How a metric is made, which decides the suffixes that it takes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MetricKind {
    /// A count in each unit of the chip.
    Counter,
    /// One count over another.
    Ratio,
    /// How near a part of the chip is to its peak.
    Throughput,
}

/// In the order of the numbers that both interfaces give them.
pub(super) const KINDS: [MetricKind; 3] = [
    MetricKind::Counter,
    MetricKind::Ratio,
    MetricKind::Throughput,
];

/// What NVIDIA says of a metric.
#[derive(Debug, Clone)]
pub struct MetricInfo {
    /// Its name.
    pub name: String,
    /// What it counts.
    pub description: String,
    /// Such as `byte`; may be empty.
    pub unit: String,
    /// How it is made.
    pub kind: MetricKind,
}

/// How the counters are to be set up for a list of metrics.
pub(super) struct Configuration {
    pub image: Vec<u8>,
    /// The layout of the counts, where the profiler does not derive it from the names.
    pub prefix: Vec<u8>,
    pub passes: usize,
}

pub(super) trait Evaluator {
    /// Every metric's name, without a suffix.
    fn names(&self) -> Result<Vec<String>>;
    fn info(&self, name: &str) -> Option<MetricInfo>;
    /// It serves one list of metrics in its life.
    fn configure(&mut self, metrics: &[CString]) -> Result<Configuration>;
    /// Those metrics of each range in `counters`; NaN for one that needs a pass that has not run.
    fn evaluate(&mut self, metrics: &[CString], counters: &[u8]) -> Result<Vec<Vec<f64>>>;
}
