//! Where an imported profile came from.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::vocabulary::vocabulary;

/// The tool whose results a profile was imported from.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Origin {
    /// `timemory`, `kernel-timer`, `space-time-stack` or `rocprofv3`.
    pub tool: String,
    /// What its files do not hold, and a sentence on what follows from that.
    pub lacks: BTreeMap<Lack, String>,
}

vocabulary! {
    /// Something that kroof records and another tool's files do not hold.
    Lack {
        /// Some or all of the statistics of single calls.
        Distribution = "distribution",
        /// What ran inside which region.
        Nesting = "nesting",
        Copies = "copies",
        /// Whether a kernel is a loop, a reduction or a scan.
        Patterns = "patterns",
        /// Nodes with a small share of the run.
        SmallNodes = "small_nodes",
        /// The time outside all regions and kernels.
        RunTime = "run_time",
        /// Everything but the GPU's kernels.
        Host = "host",
        /// Each rank's own figures, or its number.
        Ranks = "ranks",
    }
}
