//! What is counted, and why a count may have a hole in it.

use std::fmt;
use std::ops::{AddAssign, Index, IndexMut};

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
    NewThread: "it started a thread or a process, whose work was not followed",
    OtherThreads: "other threads worked meanwhile and were not followed (Kokkos::Threads, a \
                   library's thread pool, or a static OpenMP runtime with its symbols stripped)",
    OpenMpConstruct: "it used OpenMP tasks or teams, which are not followed",
    GeneratedCode: "it ran code made at run time, which is not followed",
    CodeChanged: "it unloaded or changed code, and was not followed from there",
    Instruction: "it ran an instruction that cannot be followed",
    Arithmetic: "it ran matrix instructions, whose FLOPs are not counted",
    Escaped: "it left the counted code through a signal handler or a callback",
    Exception: "a kernel threw an exception, and was not followed from there",
}

impl Gap {
    /// What the user can do about it.
    pub fn remedy(self) -> &'static str {
        match self {
            Self::ShadowStack => "run with GLIBC_TUNABLES=glibc.cpu.hwcaps=-SHSTK",
            Self::System => "raise `ulimit -v`, mount /proc, and allow executable mappings",
            Self::Forked => "initialise Kokkos after the fork",
            Self::NewThread | Self::OtherThreads => {
                "use the OpenMP or Serial back end, link the OpenMP runtime dynamically, and give \
                 threaded libraries one thread (OPENBLAS_NUM_THREADS=1); or use hardware counters"
            }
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
    /// OpenMP parallel regions.
    Teams,
    /// The threads of those regions, summed.
    TeamMembers,
    /// Processor time of the reading thread in the program, while some threads were not followed.
    OwnNanoseconds,
    /// Processor time of those threads, while the counted code may have been waiting for them.
    AwaitedNanoseconds,
    /// Processor time of those threads, while nothing showed that they worked for the counted code.
    UnrelatedNanoseconds,
    /// Simulated bytes between the cache with this index (0 is L1) and what lies behind it.
    TrafficBehind(usize),
    /// Times that work was missed for this reason.
    Gap(Gap),
}

/// The most levels that a cache model has.
pub(crate) const MAX_LEVELS: usize = 4;
const FIRST_TRAFFIC: usize = 29;
const FIRST_GAP: usize = FIRST_TRAFFIC + MAX_LEVELS;
const QUANTITIES: usize = FIRST_GAP + GAPS.len();

/// Unfollowed threads may use one part in this many of the counted thread's processor time: the
/// progress threads of MPI wake now and then, and do none of a kernel's work.
const UNFOLLOWED_TOLERANCE: u64 = 100;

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
            Self::OwnNanoseconds => 23,
            Self::AwaitedNanoseconds => 24,
            Self::UnrelatedNanoseconds => 25,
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

    /// Whether threads that were not followed were busy, with no sign that the work was for this code.
    pub fn had_unrelated_threads(&self) -> bool {
        self.is_significant(Quantity::UnrelatedNanoseconds)
    }

    fn is_significant(&self, time: Quantity) -> bool {
        self[time] > self[Quantity::OwnNanoseconds] / UNFOLLOWED_TOLERANCE
    }

    /// Each reason why these counts are too low. There is none if they are complete.
    pub fn gaps(&self) -> impl Iterator<Item = Gap> {
        let awaited = self.is_significant(Quantity::AwaitedNanoseconds);
        GAPS.iter().map(|gap| gap.0).filter(move |&gap| {
            self[Quantity::Gap(gap)] > 0 || (gap == Gap::OtherThreads && awaited)
        })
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
