//! The measurements that `KROOF_COMPONENTS` chooses from: one module each, and one registry.

mod allocations;
pub mod counters;
mod cpu_clock;
mod cpu_roofline;
pub mod gpu;
mod memory;
mod modules;
mod samples;
mod trace;
mod usage;
mod wall_clock;

use kroof_core::component::Descriptor;

pub use gpu::cupti::{BRIEF as GPU_BRIEF, MINOR as GPU_MINOR_SECONDS};

/// Every component, in the order in which probes enter: the later, the closer to the kernel.
pub static REGISTRY: &[&Descriptor] = &[
    &wall_clock::DESCRIPTOR,
    &trace::DESCRIPTOR,
    &memory::DESCRIPTOR,
    &memory::RSS,
    &gpu::cupti::ACTIVITY,
    &gpu::cupti::METRICS,
    &gpu::cupti::ROOFLINE,
    &usage::USER_CLOCK,
    &usage::SYSTEM_CLOCK,
    &cpu_clock::DESCRIPTOR,
    &usage::CPU_UTIL,
    // Before the counters, which its thread would inherit.
    &samples::DESCRIPTOR,
    &counters::PAPI,
    &counters::PERF,
    &cpu_roofline::DESCRIPTOR,
];
