//! Why a measurement fails.

use std::io;

/// Why roofs or latencies could not be measured.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// No kernels for this architecture.
    #[error("kroof can measure roofs only on x86-64 and AArch64")]
    Architecture,
    /// No loops that time this architecture's instructions.
    #[error("kroof can measure latencies only on x86-64")]
    NoLatencies,
    /// No CPUs were given.
    #[error("there is no CPU to measure on; name some with --cpus")]
    NoCpus,
    /// A CPU is offline or belongs to another job.
    #[error(
        "cannot run on CPU {0}; measure in a job that has this CPU, or choose others with --cpus"
    )]
    Pin(u32),
    /// Too little memory for a working set beyond the caches.
    #[error("measuring DRAM needs {} MiB of free memory; free some, or ask the batch system for more", .0 >> 20)]
    Memory(usize),
    /// The system refused a thread.
    #[error("cannot start a thread ({0}); raise `ulimit -u`, or use fewer with --threads")]
    Thread(#[source] io::Error),
}
