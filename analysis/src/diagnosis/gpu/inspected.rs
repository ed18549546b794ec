//! What the profiles recorded of one GPU kernel, summed over its places in the tree and over the ranks.

use kroof_core::profile::{GPU_TIME, GpuDetails, Inspection, Node, Work, absorb_part};

/// Those sums.
#[derive(Default)]
pub struct Inspected {
    pub(super) calls: f64,
    /// Those of them whose range was not empty.
    pub(super) launches: f64,
    pub(super) seconds: f64,
    pub(super) details: GpuDetails,
    pub(super) inspection: Option<Box<Inspection>>,
    /// The calls, time and work of those that have counters.
    pub(super) counted_calls: f64,
    pub(super) counted_seconds: f64,
    pub(super) work: Option<Box<Work>>,
}

impl Inspected {
    /// Adds `node`, whose kernels take `seconds`.
    pub fn add(&mut self, node: &Node, seconds: f64) {
        let Some(details) = node.gpu.as_ref().filter(|it| it.launch.is_some()) else {
            return;
        };
        self.calls += node.calls as f64;
        let timed = node
            .metrics
            .get(GPU_TIME)
            .and_then(|it| Some(it.total? / it.mean?));
        self.launches += timed.unwrap_or(f64::INFINITY).min(node.calls as f64);
        self.seconds += seconds;
        self.details.absorb(details);
        absorb_part(&mut self.inspection, &node.inspection, Inspection::absorb);
        if node
            .inspection
            .as_ref()
            .is_some_and(|it| !it.counters.is_empty())
        {
            self.counted_calls += node.calls as f64;
            self.counted_seconds += seconds;
            absorb_part(&mut self.work, &node.work, Work::absorb);
        }
    }
}
