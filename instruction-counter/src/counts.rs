//! What is counted, and why a count may have a hole in it.

use std::fmt;
use std::ops::{AddAssign, Index, IndexMut};
use std::time::Duration;

/// The format of a floating-point operation's operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    /// IEEE binary16 and bfloat16.
    Half,
    /// `float`.
    Single,
    /// `double`.
    Double,
    /// The x87 unit's `long double`.
    Extended,
}

impl Precision {
    /// Every precision, narrowest first.
    pub const ALL: [Self; 4] = [Self::Half, Self::Single, Self::Double, Self::Extended];
}

/// How much of a register an operation works on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Width {
    /// One value.
    Scalar,
    /// An XMM register.
    Bits128,
    /// A YMM register.
    Bits256,
    /// A ZMM register.
    Bits512,
}

impl Width {
    /// Every width, narrowest first.
    pub const ALL: [Self; 4] = [Self::Scalar, Self::Bits128, Self::Bits256, Self::Bits512];
}

/// Defines [`Gap`] from each variant and its reason.
macro_rules! gaps {
    ($($name:ident: $reason:literal,)*) => {
        /// Why some work was not counted. It displays as the reason.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Gap {
            $(#[doc = $reason] $name,)*
        }

        const GAPS: &[(Gap, &str)] = &[$((Gap::$name, $reason),)*];
    };
}

gaps! {
    Processor: "instructions can be counted only on x86-64 Linux with XSAVE",
    ShadowStack: "a CET shadow stack forbids running translated code",
    System: "the system refused executable memory or /proc/self/maps",
    Forked: "instructions are not counted in a forked process",
    NewProcess: "it started a process, whose work was not followed",
    NewThread: "it started a thread whose work was not followed to its end",
    SmallStack: "its thread has under 128 KiB of stack left, or is on a stack of unknown size",
    SplitTeam: "a region began or ended inside its parallel block, whose work cannot be told apart",
    OtherThreads: "other threads worked meanwhile and were not followed (a thread pool other than \
        OpenMP's, Kokkos's and OpenBLAS's, or one that is linked statically and has no symbols)",
    OpenMpConstruct: "it used an OpenMP construct that is not followed, such as teams",
    GpuDriver: "it called the GPU's driver, and was not followed from there",
    Allowance: "counting it cost too much, and was given up",
    GeneratedCode: "it ran code made at run time, which is not followed",
    CodeChanged: "it unloaded or changed code, and was not followed from there",
    Instruction: "it ran an instruction that cannot be followed",
    Arithmetic: "it ran matrix instructions, whose FLOPs are not counted",
    Escaped: "it left the counted code through a signal handler or a callback",

}

impl Gap {
    /// What the user can do about it.
    pub fn remedy(self) -> &'static str {
        match self {
            Self::ShadowStack => "run with GLIBC_TUNABLES=glibc.cpu.hwcaps=-SHSTK",
            Self::System => "raise `ulimit -v`, mount /proc, and allow executable mappings",
            Self::Forked => "initialise Kokkos after the fork",
            Self::NewThread => "start the thread beforehand, or use hardware counters",
            Self::OtherThreads => {
                "give the library one thread, or keep the program's symbols; or use hardware counters"
            }
            Self::SmallStack => "give its threads larger stacks, as with OMP_STACKSIZE=1M",
            Self::SplitTeam => "push the region around the parallel block",
            Self::Allowance => "--exact counts all",
            _ => "use hardware counters, where the machine has them",
        }
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(GAPS[*self as usize].1)
    }
}

impl std::error::Error for Gap {}

/// One entry of [`Counts`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantity {
    /// Add, subtract, multiply, divide and square root count 1 for each active lane; FMA counts 2.
    Flops(Precision, Width),
    /// The FLOPs that fused multiply-adds did.
    FusedFlops,
    /// Bytes read, without the stack.
    LoadBytes,
    /// Bytes written, without the stack.
    StoreBytes,
    /// Bytes read or written, with the stack.
    BytesWithStack,
    /// Atomic read-modify-write instructions.
    Atomics,
    /// Turns of spin loops.
    Spins,
    /// Turns of loops, in which a [`BurstPlan`](crate::BurstPlan) measures its gaps.
    Turns,
    /// System calls.
    SystemCalls,
    /// Those that can wake no thread.
    QuietSystemCalls,
    /// Exceptions that were thrown.
    Throws,
    /// OpenMP tasks that were made.
    Tasks,
    /// Parallel regions, jobs for a pool, and new threads.
    Teams,
    /// Their threads, summed.
    TeamMembers,
    /// The time in the dispatcher, which translates.
    DispatchNanoseconds,
    /// A rough estimate of how much longer the translated code took than the program's own.
    AddedPicoseconds,
    /// Simulated bytes between the cache with this index (0 is L1) and what lies behind it.
    TrafficBehind(usize),
    /// Times that work was missed for this reason.
    Gap(Gap),
}

/// The most levels that a cache model has.
pub(crate) const MAX_LEVELS: usize = 4;
const FIRST_TRAFFIC: usize = 31;
const FIRST_GAP: usize = FIRST_TRAFFIC + MAX_LEVELS;
const QUANTITIES: usize = FIRST_GAP + GAPS.len();

impl Quantity {
    fn position(self) -> usize {
        match self {
            Self::Flops(precision, width) => precision as usize * 4 + width as usize,
            Self::LoadBytes => 16,
            Self::StoreBytes => 17,
            Self::Atomics => 18,
            Self::Spins => 19,
            Self::SystemCalls => 20,
            Self::Teams => 21,
            Self::TeamMembers => 22,
            Self::DispatchNanoseconds => 23,
            Self::AddedPicoseconds => 24,
            Self::QuietSystemCalls => 25,
            Self::Throws => 29,
            Self::Tasks => 30,
            Self::FusedFlops => 26,
            Self::BytesWithStack => 27,
            Self::Turns => 28,
            Self::TrafficBehind(level) => FIRST_TRAFFIC + level.min(MAX_LEVELS - 1),
            Self::Gap(gap) => FIRST_GAP + gap as usize,
        }
    }
}

/// A count of each [`Quantity`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Counts([u64; QUANTITIES]);

impl Counts {
    /// Nothing counted.
    pub const ZERO: Self = Self([0; QUANTITIES]);

    /// The FLOPs of one precision, at every width.
    pub fn flops_in(&self, precision: Precision) -> u64 {
        let at = |&width| self[Quantity::Flops(precision, width)];
        Width::ALL.iter().map(at).sum()
    }

    /// All FLOPs.
    pub fn flops(&self) -> u64 {
        Precision::ALL.iter().map(|&p| self.flops_in(p)).sum()
    }

    /// Loads plus stores, without the stack.
    pub fn bytes(&self) -> u64 {
        self[Quantity::LoadBytes] + self[Quantity::StoreBytes]
    }

    /// The loads and stores that [`Counts::bytes`] leaves out because they are on a stack.
    pub fn stack_bytes(&self) -> u64 {
        self[Quantity::BytesWithStack].saturating_sub(self.bytes())
    }

    /// About how much time counting added to one thread.
    pub fn added_time(&self) -> Duration {
        let threads = self[Quantity::TeamMembers].div_ceil(self[Quantity::Teams].max(1));
        let all = self[Quantity::DispatchNanoseconds] + self[Quantity::AddedPicoseconds] / 1000;
        Duration::from_nanos(all / threads.max(1))
    }

    /// Each kind of gap that the counted threads left.
    pub fn gaps(&self) -> impl Iterator<Item = Gap> {
        (GAPS.iter().map(|gap| gap.0)).filter(|&gap| self[Quantity::Gap(gap)] > 0)
    }
}

impl Default for Counts {
    fn default() -> Self {
        Self::ZERO
    }
}

impl Index<Quantity> for Counts {
    type Output = u64;

    fn index(&self, quantity: Quantity) -> &u64 {
        &self.0[quantity.position()]
    }
}

impl IndexMut<Quantity> for Counts {
    fn index_mut(&mut self, quantity: Quantity) -> &mut u64 {
        &mut self.0[quantity.position()]
    }
}

impl AddAssign<&Self> for Counts {
    fn add_assign(&mut self, other: &Self) {
        for (sum, count) in self.0.iter_mut().zip(other.0) {
            *sum = sum.saturating_add(count);
        }
    }
}
