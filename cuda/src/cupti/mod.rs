//! CUPTI: activity records, counters, PC sampling and counts by instruction.

mod access_meter;
mod calls;
mod chip;
mod evaluator;
mod host;
mod library;
mod locate;
mod nvperf;
mod older_session;
mod pc_sampler;
mod profiler;
mod range_session;
mod records;
mod session;
mod tracer;
mod version;

pub use access_meter::AccessMeter;
pub use chip::Chip;
pub use evaluator::{MetricInfo, MetricKind};
pub use library::Cupti;
pub use pc_sampler::PcSampler;
pub use profiler::Profiler;
pub use session::Replay;
pub use tracer::Tracer;
