//! The measured limits of a processor or a card.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::hardware::CpuList;

/// Where a kernel runs.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Device {
    /// The host's processors.
    #[default]
    Cpu,
    /// A card.
    Gpu,
}

impl Device {
    /// The name that JSON and CSV use.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Cpu => "cpu",
            Self::Gpu => "gpu",
        }
    }
}

/// What a roof limits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RoofKind {
    /// Arithmetic, in FLOP/s.
    Compute,
    /// Traffic, in bytes/s.
    Bandwidth,
}

/// The highest rate that a tuned kernel reached.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Roof {
    /// Compute: `fp64`, `fp32`, `fp16`, `fp64_tensor`, and the lower roofs such as `fp64_no_fma`
    /// and `fp64_scalar`. Bandwidth: `L1`, `L2`, `L3`, `DRAM`.
    pub name: String,
    /// Whose roof it is.
    pub device: Device,
    /// What it limits.
    pub kind: RoofKind,
    /// FLOP/s or bytes/s.
    pub value: f64,
    /// The model of the processor or card that it was measured on.
    #[serde(default)]
    pub hardware: String,
    /// The host threads that it was measured on; absent for a card.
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
    /// Other work was competing, so the true roof may be higher. Such a roof is never cached.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub contended: bool,
}

impl Roof {
    /// A roof of `hardware`, with no threads or method stated.
    pub fn new(name: &str, device: Device, kind: RoofKind, value: f64, hardware: &str) -> Self {
        Self {
            name: name.to_owned(),
            device,
            kind,
            value,
            hardware: hardware.to_owned(),
            threads: None,
            cpus: CpuList::default(),
            share: None,
            method: String::new(),
            triad_fraction: None,
            contended: false,
        }
    }

    /// Whether the value could be a measurement; a damaged file may hold any number.
    pub fn is_sound(&self) -> bool {
        (1.0..1e24).contains(&self.value)
    }
}
