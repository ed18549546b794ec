//! What a few launches of a GPU kernel showed of why and where it takes its time.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::absent::is_default;
use super::code::Address;
use super::vocabulary::vocabulary;

vocabulary! {
    /// One of a GPU's counters. Cycles are summed over the multiprocessors, and instructions count
    /// once for a warp.
    GpuCounter {
        /// The time of the launches while they were counted, in which `cycles` passed.
        Nanoseconds = "nanoseconds",
        Cycles = "cycles",
        /// Those in which a multiprocessor held a warp.
        ActiveCycles = "active_cycles",
        /// The warps that it held, summed over the cycles.
        WarpCycles = "warp_cycles",
        TensorCycles = "tensor_cycles",
        Instructions = "instructions",
        /// Once for each thread that took part.
        ThreadInstructions = "thread_instructions",
        /// Of those, the additions, multiplications and FMAs on doubles.
        Fp64Instructions = "fp64_instructions",
        Fp32Instructions = "fp32_instructions",
        /// Reciprocals, roots, transcendental functions and conversions.
        SpecialInstructions = "special_instructions",
        /// Loads, stores and atomics.
        GlobalInstructions = "global_instructions",
        AtomicInstructions = "atomic_instructions",
        /// The distinct bytes of each of those instructions.
        GlobalBytes = "global_bytes",
        /// The 32-byte sectors that held them.
        GlobalSectors = "global_sectors",
        /// The cache lines that held them, of which L1 looks up one a cycle.
        GlobalLines = "global_lines",
        LocalInstructions = "local_instructions",
        LocalSectors = "local_sectors",
        SharedInstructions = "shared_instructions",
        SharedAtomicInstructions = "shared_atomic_instructions",
        SharedBytes = "shared_bytes",
        /// The cycles that shared memory took for them.
        SharedWavefronts = "shared_wavefronts",
    }
}

vocabulary! {
    /// What a sampled warp was doing, in NVIDIA's words.
    Stall {
        /// It issued an instruction.
        Selected = "selected",
        NotSelected = "not_selected",
        /// It waited for global or local memory.
        LongScoreboard = "long_scoreboard",
        /// It waited for shared memory or a special function.
        ShortScoreboard = "short_scoreboard",
        /// It waited for arithmetic of a fixed latency.
        Wait = "wait",
        MathPipeThrottle = "math_pipe_throttle",
        /// The queue for global and local memory was full.
        LgThrottle = "lg_throttle",
        /// That for shared memory and special functions was.
        MioThrottle = "mio_throttle",
        Barrier = "barrier",
        Membar = "membar",
        /// It had ended, and waited for its stores and atomics.
        Drain = "drain",
        BranchResolving = "branch_resolving",
        NoInstructions = "no_instructions",
    }
}

vocabulary! {
    /// The kinds of GPU instruction that a diagnosis tells apart.
    #[derive(Default)]
    GpuOperation {
        Load = "load",
        Store = "store",
        Atomic = "atomic",
        Local = "local",
        Shared = "shared",
        SharedAtomic = "shared_atomic",
        Barrier = "barrier",
        /// The estimate with which a division or a root begins.
        Division = "division",
        #[default]
        Plain = "plain",
    }
}

/// The evidence on one kernel.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Inspection {
    /// Totals over all calls, scaled as its work is.
    #[serde(skip_serializing_if = "is_default")]
    pub counters: BTreeMap<GpuCounter, f64>,
    /// Samples of its warps, by the instruction that each was about to issue.
    #[serde(skip_serializing_if = "is_default")]
    pub stalls: BTreeMap<Address, BTreeMap<Stall, f32>>,
    /// What each memory instruction did, scaled to all calls.
    #[serde(skip_serializing_if = "is_default")]
    pub accesses: BTreeMap<Address, GpuAccess>,
    /// The Views that its arguments point into.
    #[serde(skip_serializing_if = "is_default")]
    pub views: Vec<GivenView>,
}

/// The counts of one memory instruction: of sectors for global memory, and else of wavefronts.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct GpuAccess {
    /// How many it took.
    pub taken: f64,
    /// How many it would have, had neighbouring threads touched neighbouring addresses.
    pub needed: f64,
}

/// A pointer among a kernel's arguments.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct GivenView {
    /// Where it is.
    pub argument: Argument,
    /// The label of the allocation that it points into.
    pub label: String,
    /// That allocation's size.
    pub bytes: u64,
}

/// An offset in a kernel's parameters, or in the functor that Kokkos put in constant memory.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Argument {
    /// In the parameters.
    Parameter(u32),
    /// In constant memory.
    Constant(u32),
}

/// What the command found of a GPU instruction in the program's file.
#[derive(
    Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(default)]
pub struct GpuInstruction {
    /// Its kind.
    pub operation: GpuOperation,
    /// The bytes that a load or a store moves for each thread.
    #[serde(skip_serializing_if = "is_default")]
    pub bytes: u8,
    /// The arguments that its address is computed from.
    #[serde(skip_serializing_if = "is_default")]
    pub arguments: Vec<Argument>,
    /// How that address differs between the threads of a warp.
    #[serde(skip_serializing_if = "is_default")]
    pub addressing: Addressing,
    /// About how many instructions of a division or a root it stands for.
    #[serde(skip_serializing_if = "is_default")]
    pub division_length: u8,
    /// The offsets of the memory instructions, divisions and barriers that it waits for.
    #[serde(skip_serializing_if = "is_default")]
    pub waits_for: Vec<u64>,
    /// Whether it was compiled for a debugger.
    #[serde(skip_serializing_if = "is_default")]
    pub is_unoptimised: bool,
}

/// What an address rests on, from the most regular to the least.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Addressing {
    /// Nothing that differs between threads.
    Uniform,
    /// The thread's number.
    #[default]
    Computed,
    /// Loaded or hashed values.
    Indirect,
}

impl GpuOperation {
    /// Whether it goes to global memory.
    pub fn is_global(self) -> bool {
        matches!(self, Self::Load | Self::Store | Self::Atomic)
    }
}

impl Inspection {
    /// Adds other calls of the same label.
    pub fn absorb(&mut self, other: &Self) {
        for (&counter, value) in &other.counters {
            *self.counters.entry(counter).or_default() += value;
        }
        for (&address, stalls) in &other.stalls {
            let mine = self.stalls.entry(address).or_default();
            stalls
                .iter()
                .for_each(|(&why, count)| *mine.entry(why).or_default() += count);
        }
        for (&address, access) in &other.accesses {
            let mine = self.accesses.entry(address).or_default();
            (mine.taken, mine.needed) = (mine.taken + access.taken, mine.needed + access.needed);
        }
        self.views.extend_from_slice(&other.views);
        self.views.sort();
        self.views.dedup();
    }

    /// The instructions that it names.
    pub fn addresses(&self) -> impl Iterator<Item = Address> {
        self.stalls.keys().chain(self.accesses.keys()).copied()
    }
}
