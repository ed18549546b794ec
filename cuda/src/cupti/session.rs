//! What both of CUPTI's interfaces to the counters provide. The caller makes the context current.

use crate::Result;

/// How metrics that do not fit in one pass are counted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Replay {
    /// CUPTI runs each kernel once for each pass, and saves and restores all device memory to do so.
    Kernel,
    /// Each start and stop takes one pass, and the passes come in turn: CUPTI lets none be skipped.
    Never,
}

/// A hold on the GPU's counters, until it is dropped.
pub(super) trait Session {
    fn configure(&mut self, replay: Replay) -> Result<()>;
    fn clear(&mut self) -> Result<()>;
    fn start(&mut self) -> Result<()>;
    /// Returns the image of all that was counted since it was cleared.
    fn stop(&mut self) -> Result<&[u8]>;
}
