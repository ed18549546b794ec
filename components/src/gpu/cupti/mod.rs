//! NVIDIA GPUs: `cupti_activity`, `cupti_metrics` and `gpu_roofline`.

mod bench;
mod doctor;
mod formulas;
mod legacy;
mod metrics;
mod passes;
mod quantity;
mod roofline;
mod runtime;
mod settings;

use kroof_core::component::{DEFAULT_GROUP, Descriptor, Reach};
use kroof_cuda::Driver;

use super::session::{KERNELS, SAMPLE_LAUNCHES};
use settings::*;
pub use settings::{BRIEF, MINOR};

pub(crate) static ACTIVITY: Descriptor = Descriptor {
    groups: &[DEFAULT_GROUP, "roofline"],
    applies: uses_cuda,
    reach: Reach::Library,
    settings: &[LIBRARY, KERNELS, SAMPLE_LAUNCHES],
    check: doctor::check_activity,
    ..Descriptor::new(
        "cupti_activity",
        "Time on an NVIDIA GPU with no fence, copies, idle share and launch shapes",
        runtime::open_activity,
    )
};

pub(crate) static METRICS: Descriptor = Descriptor {
    applies: uses_cuda,
    reach: Reach::Library,
    settings: &[METRIC_NAMES, EXACT, BUDGET, MINOR, BRIEF, REPLAY, LIBRARY],
    enabled_by: Some(&METRIC_NAMES),
    check: doctor::check_metrics,
    catalogue: Some(doctor::catalogue),
    ..Descriptor::new(
        METRICS_NAME,
        "Any metric of an NVIDIA GPU, for each kernel",
        runtime::open_metrics,
    )
};

pub(crate) static ROOFLINE: Descriptor = Descriptor {
    groups: &["roofline"],
    applies: uses_cuda,
    reach: Reach::Library,
    settings: &[FP16, BUDGET, MINOR, BRIEF, REPLAY, LIBRARY],
    check: doctor::check_roofline,
    ..Descriptor::new(
        ROOFLINE_NAME,
        "FLOPs, bytes and the evidence for a diagnosis of each kernel on an NVIDIA GPU",
        runtime::open_roofline,
    )
};

/// Kokkos starts its back ends before its tools, so a CUDA program has a context by now.
fn uses_cuda() -> bool {
    Driver::context_of_program().is_some()
}
