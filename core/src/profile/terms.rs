//! The terms in which work and roofs are stated.

use super::vocabulary::vocabulary;

vocabulary! {
    /// Where a kernel runs.
    #[derive(Default)]
    Device {
        #[default]
        Cpu = "cpu",
        Gpu = "gpu",
    }
}

vocabulary! {
    /// What counted the work.
    Source {
        Instructions = "instructions",
        Perf = "perf",
        Papi = "papi",
        Cupti = "cupti",
        Rocprof = "rocprofv3",
    }
}

vocabulary! {
    /// A kind of floating-point arithmetic that has a peak of its own.
    Precision {
        Fp16 = "fp16",
        Fp32 = "fp32",
        Fp64 = "fp64",
        Fp80 = "fp80",
        Fp64Tensor = "fp64_tensor",
        Tf32Tensor = "tf32_tensor",
        Bf16Tensor = "bf16_tensor",
        Fp16Tensor = "fp16_tensor",
        /// Its operations are on integers, and are counted with the FLOPs.
        Int8Tensor = "int8_tensor",
    }
}

impl Precision {
    /// Whether tensor cores do it. The format ends the names of all such in `_tensor`.
    pub fn is_tensor(self) -> bool {
        self.as_str().ends_with("_tensor")
    }
}

vocabulary! {
    /// The bits that one instruction works on.
    VectorWidth {
        Scalar = "scalar",
        Bits128 = "128",
        Bits256 = "256",
        Bits512 = "512",
    }
}

vocabulary! {
    /// Where traffic is counted. [`Level::ALL`] starts nearest the core.
    Level {
        /// The loads and stores themselves, whichever level serves them.
        Core = "core",
        L1 = "L1",
        L2 = "L2",
        L3 = "L3",
        Dram = "DRAM",
    }
}

impl Level {
    /// How far it is from the core. Levels themselves are ordered by their spelling.
    pub fn distance(self) -> usize {
        Self::ALL
            .iter()
            .position(|&it| it == self)
            .unwrap_or(Self::ALL.len())
    }
    /// The cache that the system gives this `number`.
    pub fn cache(number: u32) -> Self {
        format!("L{number}").into()
    }
}

vocabulary! {
    /// One of the two things that work consists of.
    Amount {
        Flops = "flops",
        Bytes = "bytes",
    }
}

vocabulary! {
    /// What a reader of a node's work should know. The listed ones are reasons for an estimate.
    ///
    /// A profile stores the sentence, so rewording one makes stored profiles read it as `Other`.
    Note {
        TimedWhileCounted = "every call was counted, which slowed it, so its time is an upper bound; --exact times it in a run of its own",
        PartlyTimedWhileCounted = "some of its calls were timed only while counting slowed them, so its time is an upper bound; --exact times it in a run of its own",
        FewCallsCounted = "some of its call paths or ranks had only one call counted; --exact counts all",
        WorkVaries = "its work varies between calls, and only some were counted; --exact counts all",
        OneCallCounted = "only one call was counted; --exact counts all",
        LongCallsUncounted = "a few calls that were not counted took most of its time; --exact counts all",
        LongerCallsUncounted = "some calls took far longer than any that was counted, and may have done more work; --exact counts all",
        SomeCodeUncounted = "a small part of its own code ran too seldom to be counted; --exact counts all",
        ColdCaches = "the simulated caches had missed what ran before it, so its traffic may be too high; --exact simulates every call",
        ScaledByTime = "its calls differ in length, so the counts are scaled to the time that they took",
        SplitPasses = "its FLOPs and its bytes were counted on different launches, to avoid a replay",
        HalvesAsPairs = "each half-precision instruction counts as a pair, which overcounts code on single halves up to twofold",
    }
}
