//! Identifies the processor, and measures and caches its roofs and latencies.
//!
//! The tool library calls only [`hardware`], [`cached_roofs`] and [`RoofCache::latencies`],
//! which read a few small files.
//! [`measure`] keeps every CPU that it is given busy for seconds, so only the command calls it.

mod cache;
mod error;
mod identity;
mod kernels;
#[cfg(target_arch = "x86_64")]
mod latency;
mod load;
mod measure;
mod sys;
mod topology;

use kroof_core::profile::{Cpu, CpuList, Hardware, Latencies, Placement};

pub use cache::{RoofCache, cached_roofs};
pub use error::Error;
pub use measure::measure;
use topology::Topology;

/// Whether [`measure_latencies`] knows this architecture.
pub const HAS_LATENCIES: bool = cfg!(target_arch = "x86_64");

/// Measures the latencies on one of `cpus`, against a second, in about half a second.
pub fn measure_latencies(cpus: &CpuList) -> Result<Latencies, Error> {
    #[cfg(target_arch = "x86_64")]
    return latency::measure(cpus);
    #[cfg(not(target_arch = "x86_64"))]
    {
        let _ = cpus;
        Err(Error::NoLatencies)
    }
}

/// This node's processors.
pub fn cpu() -> Cpu {
    Topology::of_this_node().cpu()
}

/// This node, and how `threads` threads of this process lie on it.
///
/// Call it while the workers live: a runtime that binds them leaves each thread only its own CPU.
pub fn hardware(threads: u32) -> Hardware {
    let topology = Topology::of_this_node();
    Hardware {
        cpu: topology.cpu(),
        placement: topology.place(threads, &allowed_cpus()).placement,
        gpu: None,
    }
}

/// The CPUs on which any thread of this process may run.
pub fn allowed_cpus() -> CpuList {
    sys::affinity_of_all_threads()
}

/// How `threads` threads lie on `cpus` of this node when spread as widely as they can be.
pub fn placement(threads: u32, cpus: &CpuList) -> Placement {
    Topology::of_this_node().place(threads, cpus).placement
}
