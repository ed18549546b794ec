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

/// Why some work was not counted. It displays as the reason.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gap {
    /// The engine does not run on this processor.
    Processor,
    /// The thread has a CET shadow stack.
    ShadowStack,
    /// The system gave no memory for a code cache, or no map of the process.
    System,
    /// The process is a forked copy of one that had counted.
    Forked,
    /// The counted code started a thread or a process.
    NewThread,
    /// Threads that are in no OpenMP team ran while the counted code waited.
    OtherThreads,
    /// An OpenMP construct whose work the runtime hands out unseen.
    OpenMpConstruct,
    /// Code that is not mapped read-only from a file.
    GeneratedCode,
    /// The counted code unmapped or unprotected code.
    CodeChanged,
    /// An instruction that cannot be translated.
    Instruction,
    /// Arithmetic whose number of operations is not known.
    Arithmetic,
    /// Control left the translation without passing a hook.
    Escaped,
    /// An exception was thrown where [`stop_at_throw`](crate::stop_at_throw) applied.
    Exception,
}

impl Gap {
    const ALL: [Self; 13] = [
        Self::Processor,
        Self::ShadowStack,
        Self::System,
        Self::Forked,
        Self::NewThread,
        Self::OtherThreads,
        Self::OpenMpConstruct,
        Self::GeneratedCode,
        Self::CodeChanged,
        Self::Instruction,
        Self::Arithmetic,
        Self::Escaped,
        Self::Exception,
    ];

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
        f.write_str(match self {
            Self::Processor => "instructions can be counted only on x86-64 Linux with XSAVE",
            Self::ShadowStack => "a CET shadow stack forbids running translated code",
            Self::System => "the system refused executable memory or /proc/self/maps",
            Self::Forked => "instructions are not counted in a forked process",
            Self::NewThread => "it started a thread or a process, whose work was not followed",
            Self::OtherThreads => {
                "other threads worked meanwhile and were not followed (Kokkos::Threads, a \
                 library's thread pool, or a static OpenMP runtime with its symbols stripped)"
            }
            Self::OpenMpConstruct => "it used OpenMP tasks or teams, which are not followed",
            Self::GeneratedCode => "it ran code made at run time, which is not followed",
            Self::CodeChanged => "it unloaded or changed code, and was not followed from there",
            Self::Instruction => "it ran an instruction that cannot be followed",
            Self::Arithmetic => "it ran matrix instructions, whose FLOPs are not counted",
            Self::Escaped => "it left the counted code through a signal handler or a callback",
            Self::Exception => "a kernel threw an exception, and was not followed from there",
        })
    }
}

impl std::error::Error for Gap {}

/// One thing that a [`Tally`] counts.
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
    /// System calls.
    SystemCalls,
    /// OpenMP parallel regions.
    Teams,
    /// The threads of those regions, summed.
    TeamMembers,
    /// Processor time of the reading thread in the program, while there were unknown threads.
    OwnNanoseconds,
    /// Processor time of those threads, while the counted code may have been waiting for them.
    StrangerNanoseconds,
    /// Processor time of those threads, while nothing showed that they worked for the counted code.
    BystanderNanoseconds,
    /// Simulated bytes between the cache with this index (0 is L1) and what lies behind it.
    TrafficBehind(usize),
    /// Times that work was missed for this reason.
    Gap(Gap),
}

/// The most levels that a cache model has.
pub(crate) const MAX_LEVELS: usize = 4;
const FIRST_TRAFFIC: usize = 28;
const FIRST_GAP: usize = FIRST_TRAFFIC + MAX_LEVELS;
const QUANTITIES: usize = FIRST_GAP + Gap::ALL.len();

/// Unfollowed threads may use one part in this many of the counted thread's processor time: the
/// progress threads of MPI wake now and then, and do none of a kernel's work.
const STRANGER_TOLERANCE: u64 = 100;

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
            Self::StrangerNanoseconds => 24,
            Self::BystanderNanoseconds => 25,
            Self::FusedFlops => 26,
            Self::BytesWithStack => 27,
            Self::TrafficBehind(level) => FIRST_TRAFFIC + level.min(MAX_LEVELS - 1),
            Self::Gap(gap) => FIRST_GAP + gap as usize,
        }
    }
}

/// A count of each [`Quantity`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tally([u64; QUANTITIES]);

impl Tally {
    /// Nothing counted.
    pub const ZERO: Self = Self([0; QUANTITIES]);

    /// What was counted after the reading `earlier`.
    #[must_use]
    pub fn since(&self, earlier: &Self) -> Self {
        Self(std::array::from_fn(|i| {
            self.0[i].saturating_sub(earlier.0[i])
        }))
    }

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

    /// The loads and stores that [`Tally::bytes`] leaves out because they are on a stack.
    pub fn stack_bytes(&self) -> u64 {
        self[Quantity::BytesWithStack].saturating_sub(self.bytes())
    }

    /// Whether threads that were not followed were busy, with no sign that the work was for this code.
    pub fn had_bystanders(&self) -> bool {
        self.is_significant(Quantity::BystanderNanoseconds)
    }

    fn is_significant(&self, time: Quantity) -> bool {
        self[time] > self[Quantity::OwnNanoseconds] / STRANGER_TOLERANCE
    }

    /// Each reason why these counts are too low. There is none if they are complete.
    pub fn gaps(&self) -> impl Iterator<Item = Gap> {
        let strangers = self.is_significant(Quantity::StrangerNanoseconds);
        Gap::ALL.into_iter().filter(move |&gap| {
            self[Quantity::Gap(gap)] > 0 || (gap == Gap::OtherThreads && strangers)
        })
    }
}

impl Default for Tally {
    fn default() -> Self {
        Self::ZERO
    }
}

impl Index<Quantity> for Tally {
    type Output = u64;

    fn index(&self, quantity: Quantity) -> &u64 {
        &self.0[quantity.position()]
    }
}

impl IndexMut<Quantity> for Tally {
    fn index_mut(&mut self, quantity: Quantity) -> &mut u64 {
        &mut self.0[quantity.position()]
    }
}

impl AddAssign<&Self> for Tally {
    fn add_assign(&mut self, other: &Self) {
        for (sum, count) in self.0.iter_mut().zip(other.0) {
            *sum = sum.saturating_add(count);
        }
    }
}
