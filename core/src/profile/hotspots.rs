//! Where the launching thread's time went, in the user's terms. The command derives it from the
//! [stacks](super::Stacks).

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::node::Kind;
use super::vocabulary::vocabulary;

vocabulary! {
    /// What a thread is doing.
    #[derive(Default)]
    Activity {
        #[default]
        Compute = "compute",
        Mpi = "mpi",
        Io = "io",
        /// The first touch of a page is part of it.
        Allocation = "allocation",
        ThreadWait = "thread_wait",
        GpuWait = "gpu_wait",
        Sleep = "sleep",
        Python = "python",
        /// In the operating system, for a call that is not known.
        System = "system",
    }
}

/// Part of the self time of a label.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Hotspot {
    /// That of the innermost open node.
    pub label: String,
    /// That node's kind.
    #[serde(default)]
    pub kind: Kind,
    /// What it did.
    #[serde(flatten)]
    pub spot: Spot,
    /// Its time, estimated from samples.
    pub seconds: f64,
}

/// A function, the user's line, and an activity.
#[derive(
    Debug, Clone, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(default)]
pub struct Spot {
    /// For a call into MPI or a runtime library, the one that the program called. Null without a symbol.
    pub function: Option<String>,
    /// The name of the executable or library that holds the function.
    pub module: Option<String>,
    /// The file of the nearest line of the user's; null without line tables.
    pub file: Option<String>,
    /// That line's number.
    pub line: Option<u32>,
    /// `compute`, `mpi`, `io`, `allocation`, `thread_wait`, `gpu_wait`, `sleep`, `python`, or `system`
    /// for time in the operating system whose call is not known.
    pub activity: Activity,
}
