//! The ranks of a merged profile, and the spread of time across them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::hotspots::Hotspot;
use super::node::Kind;

/// The ranks that a merged profile holds. Its calls and totals are their sums.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Ranks {
    /// How many ranks left a profile.
    pub count: u32,
    /// The ranks that were started and left none.
    pub missing: Vec<u32>,
    /// The rank that the others wait for; null if there is only one.
    pub slowest_rank: Option<u32>,
    /// The label in which that rank falls furthest behind.
    pub slowest_in: Option<String>,
    /// The seconds that it takes there, or in all kernels, beyond the mean rank.
    pub slowest_by: f64,
    /// How the ranks wait for each other in MPI, if their time was sampled.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiting: Option<Waiting>,
    /// The time in kernels.
    pub kernel_time: RankSpread,
    /// The self time of each label, over all of its places in the tree.
    pub labels: Vec<LabelSpread>,
    /// Each rank, in rising order.
    pub each: Vec<Rank>,
}

impl Ranks {
    /// The spread of the self time of one label.
    pub fn of_label(&self, kind: Kind, label: &str) -> Option<&RankSpread> {
        let entry = self
            .labels
            .iter()
            .find(|entry| entry.kind == kind && entry.label == label);
        entry.map(|entry| &entry.spread)
    }
}

/// The time in MPI, apart from the work.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Waiting {
    /// The time in MPI.
    pub in_mpi: RankSpread,
    /// The part of its mean that is waiting: in each label, all beyond the least of any rank.
    pub seconds: f64,
    /// Where the rank with the least time in MPI works longer than the mean rank, and by how much.
    pub for_code: Vec<Hotspot>,
}

/// One rank of a merged profile.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Rank {
    /// Its number.
    pub rank: u32,
    /// Its node's name.
    pub host: String,
    /// The wall time of its run, without kroof's own.
    pub seconds: f64,
    /// Its time in kernels.
    pub kernel_seconds: f64,
    /// Its time in MPI, if it was sampled.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mpi_seconds: Option<f64>,
    /// `finalize`, or how else it ended.
    pub ended_by: String,
}

/// How seconds are spread across the ranks. A rank that never made the call has 0.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RankSpread {
    /// How many ranks made the call.
    pub count: u32,
    /// The least of any rank.
    pub min: f64,
    /// The mean of all ranks.
    pub mean: f64,
    /// The most of any rank.
    pub max: f64,
    /// `max` over `mean`: 1 is even.
    pub imbalance: f64,
    /// The rank that has `max`.
    pub slowest_rank: u32,
}

impl RankSpread {
    /// The seconds that the slowest rank takes beyond the mean one.
    pub fn excess(&self) -> f64 {
        self.max - self.mean
    }
}

/// The spread of one label.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LabelSpread {
    /// What it stands for.
    pub kind: Kind,
    /// What Kokkos passed.
    pub label: String,
    /// Its self time on each rank.
    #[serde(flatten)]
    pub spread: RankSpread,
}
