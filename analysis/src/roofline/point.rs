//! One kernel on the roofline, as `roofline.json` has it.

use std::collections::BTreeMap;

use kroof_core::profile::{
    Device, Interval, Kind, Level, Note, Precision, RoofName, Source, Spread,
};
use serde::{Serialize, Serializer};

use crate::diagnosis::{Diagnosis, ViewUse};

/// A kernel with less of its FLOPs in vector instructions than this is scalar.
const SCALAR_BELOW: f64 = 0.1;

/// A kernel's work, time and limit. With several ranks, amounts are the mean of one rank.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Point {
    /// The short, readable form of the label.
    pub name: String,
    /// What Kokkos passed.
    pub label: String,
    /// For a region or the root, the point is its own code, outside any kernel.
    pub kind: Kind,
    /// Whose roofs it lies under.
    pub device: Device,
    /// Launches.
    pub calls: u64,
    /// Launches whose work was counted.
    pub counted_calls: u64,
    /// The native time, on which the rates rest: that of all calls, had counting disturbed none.
    /// If unknown it is 0, and null in JSON.
    #[serde(serialize_with = "null_if_unknown")]
    pub seconds: f64,
    /// The time of all calls in this run, as the call tree has it; likewise.
    #[serde(serialize_with = "null_if_unknown")]
    pub measured_seconds: f64,
    /// The call tree marks that time as an estimate.
    #[serde(skip)]
    pub time_is_estimate: bool,
    /// That time as a fraction of the run; likewise.
    #[serde(serialize_with = "null_if_unknown")]
    pub share_of_run: f64,
    /// Operations of all calls and precisions.
    pub flops: Option<f64>,
    /// Those operations by the compute roof that limits them.
    pub flops_by_precision: BTreeMap<Precision, f64>,
    /// The fraction of the FLOPs that vector instructions did.
    pub vector_fraction: Option<f64>,
    /// Traffic of all calls, by memory level.
    pub bytes: BTreeMap<Level, f64>,
    /// What counted the work.
    pub source: Option<Source>,
    /// The bytes by memory level come from a model of the caches.
    pub simulated: bool,
    /// The work or the time is an estimate; `notes` says why.
    pub estimate: bool,
    /// How the counted launches differed.
    pub spread: Option<Spread>,
    /// Where the true totals lie, if they are estimated from a sample that can tell.
    pub interval: Option<Interval>,
    /// Some work was not counted, so the amounts are lower bounds; `reason` says why.
    pub incomplete: bool,
    /// Why the work is missing or incomplete.
    pub reason: Option<String>,
    /// What to do about that.
    pub remedy: Option<String>,
    /// What else to know before trusting the point.
    pub notes: Vec<Note>,
    /// `flops` over `seconds`.
    pub flops_per_second: Option<f64>,
    /// The key of `bytes` that `bytes_per_second` and `intensity` use: the level that limits it,
    /// or else the one nearest the core.
    pub level: Option<Level>,
    /// That level's traffic over `seconds`.
    pub bytes_per_second: Option<f64>,
    /// FLOPs for each byte at that level.
    pub intensity: Option<f64>,
    /// The name of the roof that limits it.
    pub limited_by: Option<RoofName>,
    /// Always false: where the limit is not known, `limited_by` is null.
    pub inferred: bool,
    /// How much of that roof it reaches; under a host's bandwidth, of what its own mix of reads and
    /// writes can reach.
    pub fraction_of_roof: Option<f64>,
    /// Under the DRAM roof, its bandwidth over that of a STREAM triad on the same threads.
    pub fraction_of_triad: Option<f64>,
    /// Its mix of reads and writes is known, and `fraction_of_roof` allows for it.
    #[serde(skip)]
    pub has_mix: bool,
    /// It is faster than a roof allows, so the roof or the count is off.
    pub above_roof: bool,
    /// The fraction of the run that reaching that roof would save.
    pub possible_gain: Option<f64>,
    /// Why and where it is slow. Null where its code was neither counted nor sampled.
    pub diagnosis: Option<Diagnosis>,
    /// The Views that it reads and writes, by falling bytes.
    pub views: Vec<ViewUse>,
    /// How the ranks differ.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ranks: Option<AcrossRanks>,
}

/// A kernel on the ranks that ran it.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct AcrossRanks {
    /// Their number.
    pub count: u32,
    /// A rank's measured time.
    pub seconds: Range,
    /// A rank's FLOP/s; known only from the ranks' own profiles.
    pub flops_per_second: Option<Range>,
    /// How much of its own share of the limiting roof a rank reaches; likewise.
    pub fraction_of_roof: Option<Range>,
    /// The largest time over the mean.
    pub imbalance: f64,
    /// The rank with the largest time.
    pub slowest_rank: u32,
}

/// The least, mean and greatest of some values.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Range {
    /// The least.
    pub min: f64,
    /// The mean.
    pub mean: f64,
    /// The greatest.
    pub max: f64,
}

/// A time or a share of time, which is 0 only where it was not measured.
pub(super) fn known(time: f64) -> Option<f64> {
    (time > 0.0).then_some(time)
}

fn null_if_unknown<S: Serializer>(time: &f64, serializer: S) -> Result<S::Ok, S::Error> {
    known(*time).serialize(serializer)
}

/// What makes nodes one point, within a run and between runs.
pub type Key<'a> = (&'a str, Device, Kind);

/// The key of a label. One label is one kernel, whichever pattern launches it.
pub(super) fn key(label: &str, device: Device, kind: Kind) -> Key<'_> {
    (
        label,
        device,
        if kind.is_kernel() {
            Kind::ParallelFor
        } else {
            kind
        },
    )
}

impl Point {
    /// Equal for the same kernel in two runs.
    pub fn key(&self) -> Key<'_> {
        key(&self.label, self.device, self.kind)
    }

    /// The name, and what it is where that is not a kernel.
    pub fn title(&self) -> String {
        match self.kind {
            Kind::DeepCopy => format!("{} (copy)", self.name),
            Kind::Fence => format!("{} (fence)", self.name),
            kind => crate::times::title(&self.name, kind),
        }
    }

    /// The traffic that is known, nearest the core first. `L1` stands in for `core`, its equal.
    pub fn traffic(&self) -> impl Iterator<Item = (Level, f64)> + '_ {
        let shown = |level: &Level| *level != Level::Core || !self.bytes.contains_key(&Level::L1);
        Level::ALL
            .into_iter()
            .filter(shown)
            .filter_map(|level| Some((level, *self.bytes.get(&level)?)))
    }

    /// Whether next to none of its FLOPs are in vector instructions.
    pub fn is_scalar(&self) -> bool {
        (self.vector_fraction).is_some_and(|fraction| fraction < SCALAR_BELOW)
    }

    /// Whether any of its work was counted.
    pub fn has_counts(&self) -> bool {
        self.flops.is_some() || !self.bytes.is_empty()
    }

    /// Whether any traffic beyond the core's own is known.
    pub fn has_levels(&self) -> bool {
        self.bytes.keys().any(|&level| level != Level::Core)
    }

    /// `amount` for each second, if the time is known.
    pub(super) fn rate(&self, amount: f64) -> Option<f64> {
        Some(amount / self.seconds).filter(|rate| rate.is_finite())
    }
}

impl Range {
    /// None of no values.
    pub(super) fn of(values: impl Iterator<Item = f64>) -> Option<Self> {
        let (mut count, mut sum, mut min, mut max) = (0.0, 0.0, f64::INFINITY, f64::NEG_INFINITY);
        for value in values {
            (count, sum, min, max) = (count + 1.0, sum + value, min.min(value), max.max(value));
        }
        (count > 0.0).then(|| Self {
            min,
            mean: (sum / count).max(min).min(max),
            max,
        })
    }
}
