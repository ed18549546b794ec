//! The causes that a diagnosis can name.

use serde::Serialize;

/// What a kernel's time goes to.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// Moving bytes that it uses, near what the level gives.
    Bandwidth,
    /// Arithmetic, near the peak.
    ComputePeak,
    /// Cache lines of which it uses little.
    StridedAccess,
    /// Waiting for single loads.
    MemoryLatency,
    /// Arithmetic that waits for its own last result.
    DependencyChain,
    /// Divides and square roots.
    Division,
    /// Atomic updates, contended or just many.
    Atomics,
    /// Traffic to the stack.
    RegisterSpills,
    /// Team barriers.
    Barriers,
    /// Starting and ending a kernel that is too short.
    LaunchOverhead,
    /// A range too small to fill the machine.
    TooFewThreads,
    /// Scalar instructions in a loop that is bound by issuing them.
    NotVectorised,
    /// `pow`, `exp`, `malloc` and the like.
    LibraryCalls,
    /// Branches that cannot be predicted.
    BranchMisses,
    /// Threads that write to one cache line.
    FalseSharing,
    /// Threads that wait for the slowest.
    ThreadImbalance,
    /// First touches of memory.
    PageFaults,
    /// Subnormal numbers.
    Denormals,
    /// Sleep, locks, I/O, or more threads than cores.
    Waiting,
    /// A debug build, or Kokkos's bounds checks.
    Unoptimised,
    /// Too few warps on a GPU's multiprocessor to hide their waits.
    LowOccupancy,
    /// Threads of a warp that take different paths.
    Divergence,
    /// Threads of a warp that meet in one bank of shared memory.
    BankConflicts,
    /// Nothing that the evidence singles out.
    #[default]
    Unclear,
}

impl Cause {
    /// Its name in JSON and CSV.
    pub fn key(self) -> String {
        self.title().replace(' ', "_")
    }

    /// Its name in a table or a sentence.
    pub fn title(self) -> &'static str {
        match self {
            Self::Bandwidth => "bandwidth",
            Self::ComputePeak => "compute peak",
            Self::StridedAccess => "strided access",
            Self::MemoryLatency => "memory latency",
            Self::DependencyChain => "dependency chain",
            Self::Division => "division",
            Self::Atomics => "atomics",
            Self::RegisterSpills => "register spills",
            Self::Barriers => "barriers",
            Self::LaunchOverhead => "launch overhead",
            Self::TooFewThreads => "too few threads",
            Self::NotVectorised => "not vectorised",
            Self::LibraryCalls => "library calls",
            Self::BranchMisses => "branch misses",
            Self::FalseSharing => "false sharing",
            Self::ThreadImbalance => "thread imbalance",
            Self::PageFaults => "page faults",
            Self::Denormals => "denormals",
            Self::Waiting => "waiting",
            Self::Unoptimised => "unoptimised",
            Self::LowOccupancy => "low occupancy",
            Self::Divergence => "divergence",
            Self::BankConflicts => "bank conflicts",
            Self::Unclear => "unclear",
        }
    }

    /// Whether it is a limit of the machine, so that the kernel is about as fast as it can be.
    pub fn is_limit(self) -> bool {
        matches!(self, Self::Bandwidth | Self::ComputePeak)
    }
}
