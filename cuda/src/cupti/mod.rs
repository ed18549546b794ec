//! CUPTI: activity records, and counters through the Range Profiler.

mod library;
mod locate;
mod metrics;
mod profiler;
mod records;
mod tracer;
mod version;

pub use library::Cupti;
pub use metrics::{Chip, MetricInfo, MetricKind};
pub use profiler::{MAX_RANGES, Profiler, Replay};
pub use tracer::Tracer;
