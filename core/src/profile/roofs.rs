//! The measured limits of a processor or a GPU.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::hardware::CpuList;
use super::terms::{Device, Level, Precision};
use super::vocabulary::{Unlisted, stored_as_string};

/// Which roof of a device it is. Two names are equal if they are spelt the same.
#[derive(Debug, Clone, Copy)]
pub enum RoofName {
    /// The peak of a precision.
    Peak(Precision),
    /// What it reaches without fused multiply-adds.
    NoFma(Precision),
    /// What it reaches without vectors.
    Scalar(Precision),
    /// The bandwidth of a memory level.
    Level(Level),
    /// No roof: the bandwidth of a STREAM triad, which is drawn among them.
    Triad,
    /// An unlisted precision or level; the roof's kind tells which.
    Other(Unlisted),
}

impl RoofName {
    /// The bandwidth of main memory.
    pub const DRAM: Self = Self::Level(Level::Dram);

    /// The precision that a compute roof of this name limits.
    pub fn precision(self) -> Option<Precision> {
        match self {
            Self::Peak(of) | Self::NoFma(of) | Self::Scalar(of) => Some(of),
            Self::Other(name) => Some(Precision::Other(name)),
            Self::Level(_) | Self::Triad => None,
        }
    }

    /// Whether it holds only for code that leaves part of the machine unused.
    pub fn is_lower(self) -> bool {
        matches!(self, Self::NoFma(_) | Self::Scalar(_) | Self::Triad)
    }

    fn stem_and_suffix(self) -> (&'static str, &'static str) {
        match self {
            Self::Peak(precision) => (precision.as_str(), ""),
            Self::NoFma(precision) => (precision.as_str(), NO_FMA),
            Self::Scalar(precision) => (precision.as_str(), SCALAR),
            Self::Level(level) => (level.as_str(), ""),
            Self::Triad => (TRIAD, ""),
            Self::Other(name) => (name.0, ""),
        }
    }
}

const NO_FMA: &str = "_no_fma";
const SCALAR: &str = "_scalar";
const TRIAD: &str = "STREAM_triad";

impl From<&str> for RoofName {
    fn from(text: &str) -> Self {
        let before = |suffix| text.strip_suffix(suffix).map(Precision::from);
        (Precision::listed(text).map(Self::Peak))
            .or_else(|| Level::listed(text).map(Self::Level))
            .or_else(|| before(NO_FMA).map(Self::NoFma))
            .or_else(|| before(SCALAR).map(Self::Scalar))
            .or((text == TRIAD).then_some(Self::Triad))
            .unwrap_or_else(|| Self::Other(Unlisted::new(text)))
    }
}

impl fmt::Display for RoofName {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (stem, suffix) = self.stem_and_suffix();
        write!(out, "{stem}{suffix}")
    }
}

impl Ord for RoofName {
    fn cmp(&self, other: &Self) -> Ordering {
        self.stem_and_suffix().cmp(&other.stem_and_suffix())
    }
}

impl PartialEq for RoofName {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for RoofName {}

stored_as_string!(RoofName);

/// What a roof limits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RoofKind {
    /// Arithmetic, in FLOP/s.
    Compute,
    /// Traffic, in bytes/s.
    Bandwidth,
}

/// A plain loop over arrays, by what it does to each.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Streams {
    /// It only reads.
    Read,
    /// It updates one in place.
    Update,
    /// It reads one and updates another.
    Axpy,
    /// It reads two and writes a third.
    Triad,
    /// It reads one and writes another.
    Copy,
    /// It only writes.
    Fill,
}

/// The highest rate that a tuned kernel sustained.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Roof {
    /// Compute: `fp64`, `fp32`, `fp16`, `fp64_tensor`, and the lower roofs such as `fp64_no_fma`
    /// and `fp64_scalar`. Bandwidth: `L1`, `L2`, `L3`, `DRAM`.
    pub name: RoofName,
    /// Whose roof it is: `cpu` or `gpu`.
    pub device: Device,
    /// What it limits.
    pub kind: RoofKind,
    /// FLOP/s or bytes/s.
    pub value: f64,
    /// The model of the processor or GPU that it was measured on.
    #[serde(default)]
    pub hardware: String,
    /// The host threads that it was measured on; absent for a GPU.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub threads: Option<u32>,
    /// The CPUs that those threads were pinned to.
    #[serde(default, skip_serializing_if = "CpuList::is_empty")]
    pub cpus: CpuList,
    /// In the roofline of several ranks, `value` is one rank's: this part of what was measured.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub share: Option<f64>,
    /// The kernel and the working set that gave the value.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub method: String,
    /// For a host's DRAM: the part of `value` that a STREAM triad with ordinary stores typically
    /// reaches, in bytes loaded and stored. It tells what to expect of a plain loop.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub triad_fraction: Option<f64>,
    /// For a host's bandwidth: the same for each kind of plain loop. A roof without these was
    /// measured by release 0.1, and is its best trial.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub streams: BTreeMap<Streams, f64>,
    /// Other work was competing, so the true roof may be higher. Such a roof is never cached.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub contended: bool,
}

impl Roof {
    /// A roof of `hardware`, with no threads or method stated.
    pub fn new(
        name: impl Into<RoofName>,
        device: Device,
        kind: RoofKind,
        value: f64,
        hardware: &str,
    ) -> Self {
        Self {
            name: name.into(),
            device,
            kind,
            value,
            hardware: hardware.to_owned(),
            threads: None,
            cpus: CpuList::default(),
            share: None,
            method: String::new(),
            triad_fraction: None,
            streams: BTreeMap::new(),
            contended: false,
        }
    }

    /// The seconds that plain loops need for bytes that they only `read`, `update` in place, and only `write`.
    pub fn seconds_for(&self, [read, update, write]: [f64; 3]) -> f64 {
        // Reads overlap with the writes first, then with the updates.
        let beside_writes = read.min(2.0 * write);
        let triad = (beside_writes - write).max(0.0);
        let copy = beside_writes - 2.0 * triad;
        let axpy = (read - beside_writes).min(update);
        // Each with the bytes that one step names, and those that it moves: a line is fetched before it is written.
        let parts = [
            (Streams::Triad, triad, 3.0, 4.0),
            (Streams::Copy, copy, 2.0, 3.0),
            (Streams::Fill, write - triad - copy, 1.0, 2.0),
            (Streams::Axpy, axpy, 3.0, 3.0),
            (Streams::Update, update - axpy, 2.0, 2.0),
            (Streams::Read, read - beside_writes - axpy, 1.0, 1.0),
        ];
        let is_part = |fraction: &f64| (1e-3..1e3).contains(fraction);
        let as_traffic =
            (self.triad_fraction.filter(is_part)).map_or(1.0, |triad| (triad * 4.0 / 3.0).min(1.0));
        let bytes = |(pattern, steps, named, moved): (Streams, f64, f64, f64)| {
            let measured = self.streams.get(&pattern).copied().filter(is_part);
            steps * measured.map_or(moved / as_traffic, |fraction| named / fraction)
        };
        parts.into_iter().map(bytes).sum::<f64>() / self.value
    }

    /// Whether the value could be a measurement; a damaged file may hold any number.
    pub fn is_sound(&self) -> bool {
        (1.0..1e24).contains(&self.value)
    }
}
