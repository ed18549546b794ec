//! The profile format: one JSON document for each initialisation of Kokkos in a process.
//!
//! A [`Profile`] holds the run's [`Metadata`] and a tree of [`Node`]s, each with its [`Metric`]s.
//! Units are seconds, bytes and counts. What was not measured is null or absent, with a reason close
//! by, and never 0. Fields may be added within a version; readers ignore those that they do not know.

mod absent;
mod code;
mod course;
mod execution;
mod gpu;
mod hardware;
mod histogram;
mod hotspots;
mod inspection;
mod instruction;
mod latencies;
mod memory;
mod metadata;
mod metric;
mod node;
mod origin;
mod ranks;
mod roofs;
mod samples;
mod stacks;
mod terms;
mod vocabulary;
mod work;

pub(crate) use absent::either;
pub use code::*;
pub use course::{Course, Stage};
pub use execution::*;
pub use gpu::*;
pub use hardware::*;
pub use histogram::Histogram;
pub use hotspots::*;
pub use inspection::*;
pub use instruction::*;
pub use latencies::*;
pub use memory::*;
pub use metadata::{Metadata, namesake_label};
pub use metric::*;
pub use node::{Kind, Node, absorb_part};
pub use origin::{Lack, Origin};
pub use ranks::*;
pub use roofs::*;
pub use samples::*;
pub use stacks::{Stacks, State};
pub use terms::*;
pub use vocabulary::Unlisted;
pub use work::{Bounds, Interval, Spread, Work};

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The value of [`Profile::format`].
pub const FORMAT: &str = "kroof-profile";
/// The version of the format that this release writes.
pub const VERSION: u32 = 1;
/// Regions nested deeper than this fold into one node.
pub const MAX_REGION_DEPTH: usize = 256;
/// No tree that kroof writes is deeper: regions, the folded node and nested launches beneath it.
pub const MAX_TREE_DEPTH: usize = MAX_REGION_DEPTH + 40;

/// One process's run, or the merged ranks of one run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Profile {
    /// Always `kroof-profile`.
    pub format: String,
    /// The version of the format.
    pub version: u32,
    /// Whether the program finalized Kokkos.
    pub complete: bool,
    /// `finalize`, `exit`, a signal's name such as `SIGTERM`, or `checkpoint` for a periodic save.
    pub ended_by: String,
    /// In an incomplete profile, the open regions and kernel of each thread, outermost first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub running: Vec<Vec<String>>,
    /// What ran, where and when.
    #[serde(default)]
    pub metadata: Metadata,
    /// The machine that ran it.
    #[serde(default)]
    pub hardware: Hardware,
    /// The machine's roofs, if they had been measured.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub roofs: Vec<Roof>,
    /// What single operations cost on the host's processor, if that had been measured.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub latencies: Option<Latencies>,
    /// Every component that was asked for, and whether it worked.
    #[serde(default)]
    pub components: Vec<ComponentStatus>,
    /// One entry for each kind of oddity.
    #[serde(default)]
    pub warnings: Vec<Warning>,
    /// Kokkos's allocations and copies, from the `memory` component.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub memory: Option<Memory>,
    /// The device's activity as a whole.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gpu: Option<GpuSummary>,
    /// In a merged profile, the ranks that it holds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ranks: Option<Ranks>,
    /// The seconds of the run that were not measured, by the reason.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub left_out: BTreeMap<Omission, f64>,
    /// Where the sampled time went, longest first. The command adds it to a profile with `samples`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hotspots: Vec<Hotspot>,
    /// The code that the nodes' `samples` and `execution` refer to.
    #[serde(default, skip_serializing_if = "absent::is_default")]
    pub code: Code,
    /// The call tree, with all host threads merged.
    pub tree: Node,
}

impl Profile {
    /// A complete profile that holds only `tree`.
    pub fn new(tree: Node) -> Self {
        Self {
            format: FORMAT.into(),
            version: VERSION,
            complete: true,
            ended_by: "finalize".into(),
            running: Vec::new(),
            metadata: Metadata::default(),
            hardware: Hardware::default(),
            roofs: Vec::new(),
            latencies: None,
            components: Vec::new(),
            warnings: Vec::new(),
            memory: None,
            gpu: None,
            ranks: None,
            left_out: BTreeMap::new(),
            hotspots: Vec::new(),
            code: Code::default(),
            tree,
        }
    }

    /// The format's JSON Schema.
    pub fn schema() -> serde_json::Value {
        schemars::schema_for!(Profile).to_value()
    }
}

/// Why part of a run was not measured.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Omission {
    /// It was outside the regions and calls that `KROOF_ONLY` chose.
    NotChosen,
    /// The program had called `pause_tools`. The time is an estimate.
    Paused,
    /// From the submission of a Kokkos Graph on the host to the next event.
    Graph,
}

impl Omission {
    /// In the order of their numbers.
    pub const ALL: [Self; 3] = [Self::NotChosen, Self::Paused, Self::Graph];
}

/// Whether a component worked, and if not, why and what to do.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ComponentStatus {
    /// Its name in `KROOF_COMPONENTS`.
    pub name: String,
    /// Whether it worked.
    pub status: Status,
    /// Why it did not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// What would make it work.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remedy: Option<String>,
    /// How it measured, where there is more than one way.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

/// The state of a component.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// It measured the whole run.
    Active,
    /// It could not start.
    Unavailable,
    /// It was switched off during the run.
    Failed,
}

/// A kind of oddity, and how often it happened.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Warning {
    /// A stable name for the kind.
    pub code: String,
    /// How often it happened.
    pub count: u64,
    /// What happened, and what to do.
    pub message: String,
}

impl Warning {
    /// The code which says that another tool stood before kroof, and may have held events back.
    pub const TOOL_IN_FRONT: &str = "tool_in_front";
    /// The code which says that forked workers ran side by side, and are added up.
    pub const FORKED_WORKERS: &str = "forked_workers";
}

impl Profile {
    /// Whether it has a warning with this `code`.
    pub fn warns_of(&self, code: &str) -> bool {
        self.warnings.iter().any(|it| it.code == code)
    }
}
