//! One row of a comparison of times.

use kroof_core::profile::Kind;
use serde::Serialize;

use crate::diagnosis::Cause;

/// How a time changed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// Within the noise.
    NoDifference,
    /// Beyond the noise.
    Slower,
    /// Beyond the noise.
    Faster,
    /// It ran only after.
    New,
    /// It ran only before.
    Vanished,
}

/// One kernel, region or other label on both sides. Amounts are those of one run and one rank.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Change {
    /// The short form of the label.
    pub name: String,
    /// What Kokkos passed; empty for the root.
    pub label: String,
    /// Its label before, if an edit has changed that.
    pub label_before: Option<String>,
    /// The short form of that.
    pub name_before: Option<String>,
    /// What it stands for.
    pub kind: Kind,
    /// Whether the time includes the children. The root and regions are compared both ways.
    pub inclusive: bool,
    /// How it changed.
    pub verdict: Verdict,
    /// Whether there is no difference only because the runs are too few to tell one from noise.
    pub cannot_tell: bool,
    /// Its seconds before.
    pub before: f64,
    /// Its seconds after.
    pub after: f64,
    /// Whether those are estimates from typical calls, because interruptions blurred the sums.
    pub estimate: bool,
    /// Whether the profiles give them as estimates, as where only some calls were timed.
    pub scaled: bool,
    /// The fraction by which noise alone could change it in the direction that it did; null if that is not known.
    pub noise: Option<f64>,
    /// Its calls before and after.
    pub calls: [f64; 2],
    /// What the profiles show of why.
    pub causes: Vec<String>,
    /// The cause that `kroof explain` names, before and after; null unless both sides have one.
    pub diagnosis: Option<[Cause; 2]>,
    /// Whether it is a region or kernel with a real share of the run.
    #[serde(skip)]
    pub(super) is_gated: bool,
    /// The least and the most fraction by which it may be slower.
    #[serde(skip)]
    pub(super) bounds: [f64; 2],
}

impl Change {
    /// The fraction by which it is slower; negative if it is faster.
    pub fn slowdown(&self) -> f64 {
        self.after / self.before - 1.0
    }
}
