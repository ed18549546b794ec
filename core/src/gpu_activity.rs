//! What the tracer of any GPU vendor delivers: driver calls as they are made, and records of the work.

use std::collections::BTreeMap;
use std::ffi::CStr;

use crate::profile::{GpuAccess, Launch, Stall};

/// A call into the driver that matters for attribution.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DriverCall {
    /// It launches one kernel.
    Kernel,
    /// It launches a graph.
    Graph,
    /// It copies or fills.
    Copy,
    /// From here on, launches on some stream go into a graph and do not run.
    BeginCapture,
    /// That ends.
    EndCapture,
}

/// One piece of work that a GPU did.
#[derive(Debug, Clone, Copy)]
pub struct Record<'a> {
    /// The number of the driver call that launched it.
    pub correlation: u32,
    /// The GPU's ordinal.
    pub device: u32,
    /// The tracer's number for the stream.
    pub stream: u32,
    /// Its start and end in nanoseconds on `CLOCK_MONOTONIC`; none if the tracer could not time it.
    pub interval: Option<(u64, u64)>,
    /// What it was.
    pub activity: Activity<'a>,
}

/// The kinds of work.
#[derive(Debug, Clone, Copy)]
#[allow(missing_docs, reason = "the fields are those of the profile format")]
pub enum Activity<'a> {
    /// A kernel, under its mangled name.
    Kernel { name: &'a CStr, launch: Launch },
    /// A copy or a fill.
    Copy { direction: &'static str, bytes: u64 },
}

/// What a driver call was given. Each part costs something to find, and may be missing.
pub trait CallDetails {
    /// The mangled name of the kernel that it launches.
    fn kernel(&self) -> Option<&CStr>;
    /// A number that is the same for launches of one kernel on one grid. It costs next to nothing.
    fn signature(&self) -> Option<u64>;
    /// That kernel's parameters, each with its offset.
    fn parameters(&self) -> Vec<(u32, &[u8])>;
    /// What it copies from the host.
    fn uploaded(&self) -> Option<&[u8]>;
}

/// What was sampled or counted of GPU code, by the mangled name of its function.
#[derive(Debug, Clone, Default)]
pub struct CodeCounts(pub BTreeMap<String, FunctionCounts>);

/// The same for one function, by offset.
#[derive(Debug, Clone, Default)]
pub struct FunctionCounts {
    /// Samples of its warps.
    pub stalls: BTreeMap<u64, BTreeMap<Stall, f32>>,
    /// The counts of its memory instructions.
    pub accesses: BTreeMap<u64, GpuAccess>,
}

impl CodeCounts {
    /// Those of the function called `name`.
    pub fn function(&mut self, name: &CStr) -> &mut FunctionCounts {
        self.0
            .entry(name.to_string_lossy().into_owned())
            .or_default()
    }
}

/// Receives what a tracer sees.
pub trait Listener: Send + Sync {
    /// The calling thread makes the driver call numbered `correlation`. Returns whether it awaits `launched`.
    fn call(&self, call: DriverCall, correlation: u32, details: &dyn CallDetails) -> bool;

    /// Its launch of a kernel or a graph has returned.
    fn launched(&self);

    /// A batch of work is done, and `dropped` records were lost since the last. On any thread.
    fn records(&self, records: &mut [Record], dropped: u64);
}
