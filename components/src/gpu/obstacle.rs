//! Why a kernel has no sample of the counters, and what to do about it.

use kroof_core::component::Unavailable;

use super::vendor::Vendor;

#[derive(Clone, Copy)]
pub enum Obstacle {
    OutsideKokkos,
    InGraph,
    Nested,
    TensorCores,
    SeveralKernels,
    Filtered,
    Captured,
    OtherGpu,
    Disturbed,
    TooManyKernels,
    CountersTaken,
    CountersStopped,
    TooFewLaunches,
    OverBudget,
}

impl Obstacle {
    pub fn explain(self, vendor: &Vendor) -> Unavailable {
        let replay = vendor.replay_setting;
        let use_profiler = &format!("count it with {}", vendor.profiler);
        let (reason, remedy): (&str, &str) = match self {
            Self::OutsideKokkos => (
                "it may wait for other processes, or was launched by a thread or inside a call where counters are not read",
                use_profiler,
            ),
            Self::InGraph => (
                "a graph launched it, and counters cannot be read there without changing its results",
                "launch it directly to count it",
            ),
            Self::Nested => (
                "it was launched inside another GPU kernel's call, where counters are not read",
                use_profiler,
            ),
            Self::TensorCores => (
                "it uses tensor cores, whose counters need a further launch",
                "let it run again",
            ),
            Self::SeveralKernels => (
                "one call of it launches several GPU kernels, whose counters need a further call",
                "let it run again, or use --exact",
            ),
            Self::Filtered => ("KROOF_ROOFLINE_FILTER leaves it out", "widen the filter"),
            Self::Captured => (
                "it was captured into a graph, whose kernels are not counted",
                "launch it directly to count it",
            ),
            Self::OtherGpu => (
                "it ran on another GPU than the one that Kokkos was initialised with",
                "choose that GPU with --kokkos-device-id",
            ),
            Self::Disturbed => (
                "other GPU work ran inside its counted launches or at the same time, or these differed from one another",
                &format!("launch from one thread, and try {replay}=on"),
            ),
            Self::TooManyKernels => (
                &format!(
                    "one call of it launches more than {} GPU kernels",
                    vendor.most_kernels
                ),
                use_profiler,
            ),
            Self::CountersTaken => (
                "the counters were not free when it ran",
                "choose it alone with KROOF_ROOFLINE_FILTER",
            ),
            Self::CountersStopped => (
                "the counters had stopped working",
                "see the component's reason and remedy",
            ),
            Self::TooFewLaunches => (
                "its passes were taken on different launches, and it ran too few times for them all",
                &format!("{replay}=on takes them on one launch, which is slow on a full GPU"),
            ),
            Self::OverBudget => (
                "it took too little of the run for a launch of it to be counted",
                &format!("raise {}", vendor.budget_setting),
            ),
        };
        Unavailable::new(reason, remedy)
    }
}
