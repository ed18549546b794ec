//! The names and settings of the CUPTI components.

use kroof_core::settings::{Form, Setting};

pub const METRICS_NAME: &str = "cupti_metrics";
pub const ROOFLINE_NAME: &str = "gpu_roofline";

pub const LIBRARY: Setting = Setting {
    name: "KROOF_CUPTI_LIBRARY",
    form: Form::Path,
    default: "",
    help: "The CUPTI library to use in place of the one found, or its folder",
};
pub const METRIC_NAMES: Setting = Setting {
    name: "KROOF_CUPTI_METRICS",
    form: Form::List,
    default: "",
    help: "The GPU metrics to read, by today's names or nvprof's",
};
pub const EXACT: Setting = Setting {
    name: "KROOF_CUPTI_EXACT",
    form: Form::Flag,
    default: "off",
    help: "Read the GPU's counters on every launch, at some 50 ms each, instead of on a sample",
};
pub const BUDGET: Setting = Setting {
    name: "KROOF_CUPTI_BUDGET",
    form: Form::Number { min: 0.0, max: 1e4 },
    default: "1",
    help: "The percent that reading the GPU's counters may add to the run, after each kernel's first two samples",
};

/// How long kernels that do not matter may be counted.
pub const MINOR: Setting = Setting {
    name: "KROOF_CUPTI_MINOR_SECONDS",
    form: Form::Number { min: 0.0, max: 1e6 },
    default: "10",
    help: "The time for the first two samples of GPU kernels with under 2% of the GPU's time; `kroof explain` takes 0.4",
};
/// Whether to spend next to nothing beyond what a diagnosis needs.
pub const BRIEF: Setting = Setting {
    name: "KROOF_CUPTI_BRIEF",
    form: Form::Flag,
    default: "off",
    help: "Inspect only the longest GPU kernels, and count a steady one only once before the budget applies; `kroof explain` turns it on",
};
pub const REPLAY: Setting = Setting {
    name: "KROOF_CUPTI_REPLAY",
    form: Form::Choice(&["auto", "on", "off"]),
    default: "auto",
    help: "Whether a kernel is run again for each pass of counters; `auto` takes the passes on different launches when the GPU is full",
};
pub const FP16: Setting = Setting {
    name: "KROOF_GPU_FP16",
    form: Form::Choice(&["auto", "on", "off"]),
    default: "auto",
    help: "Whether half-precision FMAs count as FLOPs; `auto` leaves out the few with which the compiler loads constants",
};
