//! What ran, where and when.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::origin::Origin;

/// What ran, where and when.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Metadata {
    /// The same for all ranks of one run, and for no other run.
    pub run: String,
    /// The MPI rank; 0 outside MPI, and null in a merged profile.
    pub rank: Option<u32>,
    /// How many ranks the launcher started; null without a launcher.
    pub ranks: Option<u32>,
    /// The rank among those on this node.
    pub local_rank: Option<u32>,
    /// How many ranks share this node.
    pub local_ranks: Option<u32>,
    /// The program and its arguments.
    pub command: Vec<String>,
    /// The node's name.
    pub host: String,
    /// The process id.
    pub pid: u32,
    /// In a forked worker, the id of the process that started the program.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub forked_from: Option<u32>,
    /// 0 for the process's first initialisation of Kokkos, 1 for its second, and so on.
    pub initialisation: u32,
    /// When Kokkos was initialised, in seconds since 1970 (UTC).
    pub started: f64,
    /// How long the process had run by then, to within 10 ms; absent after its first initialisation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seconds_before: Option<f64>,
    /// Null where Kokkos does not tell.
    pub kokkos_version: Option<String>,
    /// The release that wrote the profile.
    pub kroof_version: String,
    /// The threads that a host kernel runs on; null where no host kernel ran.
    pub threads: Option<u32>,
    /// How many threads raised Kokkos events.
    pub launching_threads: u32,
    /// The sum of all of Kokkos's allocations, which tells one size of problem from another.
    pub allocated_bytes: u64,
    /// For each back end that ran a kernel, how it was timed: `synchronous` (the launch returns when
    /// the kernel is done), `fenced`, `device` (see `gpu_time`), or `launch` (only the launch).
    pub timing: BTreeMap<String, String>,
    /// The kroof settings that were given.
    pub settings: BTreeMap<String, String>,
    /// What Kokkos and the program declared through `declare_metadata`.
    pub declared: BTreeMap<String, String>,
    /// The other tool that measured the run, in a profile from `kroof import`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub imported: Option<Origin>,
    /// For each label that Kokkos may give to several kernels, the places that launch it, as offsets in
    /// their modules. The kernels after the first have ` #2`, ` #3` and so on after the label.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub namesakes: BTreeMap<String, Vec<u64>>,
}

/// The label of the kernel at `place` among those that Kokkos gave one `label`.
pub fn namesake_label(label: &str, place: usize) -> String {
    match place {
        0 => label.into(),
        _ => format!("{label} #{}", place + 1),
    }
}
