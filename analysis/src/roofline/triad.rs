//! The STREAM triad, as the yardstick for a plain loop over data in DRAM.
//!
//! The DRAM roof is that of the best pattern, which may be twice what such a loop can do. The triad
//! stands in where a kernel's own mix of reads and writes is not known.

use kroof_core::profile::{Device, Roof, RoofName};

use super::document::Roofline;
use super::point::Point;
use crate::units::percent;

/// A triad loads 16 bytes and stores 8, whose line is fetched first.
const TRAFFIC_PER_BYTE: f64 = 32.0 / 24.0;
/// A kernel with this much of the triad's bandwidth is as fast as it, within the noise.
const AS_FAST: f64 = 0.8;

/// The triad beneath `dram`, in bytes loaded and stored or `as_traffic` with memory.
pub(super) fn beneath(dram: &Roof, as_traffic: bool) -> Option<Roof> {
    let fraction = dram.triad_fraction? * if as_traffic { TRAFFIC_PER_BYTE } else { 1.0 };
    let triad = Roof {
        name: RoofName::Triad,
        value: dram.value * fraction.min(1.0),
        method: "no roof: what a plain loop over DRAM loads and stores".into(),
        triad_fraction: None,
        streams: Default::default(),
        ..dram.clone()
    };
    triad.is_sound().then_some(triad)
}

impl Roofline {
    /// The triad's bandwidth on `device`, counted as its points' bytes are.
    pub fn triad(&self, device: Device) -> Option<Roof> {
        let as_traffic = self.points_on(device).any(Point::has_levels);
        self.roofs_on(device)
            .find_map(|roof| beneath(roof, as_traffic))
    }

    /// What to expect of the host's DRAM roof, if it limits one of `points`.
    pub(super) fn expectation(&self, points: &[&Point]) -> Option<String> {
        let dram = (self.roofs_on(Device::Cpu)).find(|roof| roof.name == RoofName::DRAM)?;
        points.iter().find(|point| {
            point.device == Device::Cpu && point.limited_by == Some(dram.name) && !point.has_mix
        })?;
        let reach = match self.triad(Device::Cpu) {
            Some(triad) => format!("reaches {} of it here", percent(triad.value / dram.value)),
            None => "stays well below it".into(),
        };
        Some(format!(
            "that roof is the best of several patterns, and even a tuned STREAM triad {reach}. A loop \
             that streams from DRAM at about that rate gains only by moving fewer bytes."
        ))
    }
}

impl Point {
    /// Whether tuning its loop is unlikely to bring it nearer the DRAM roof than its gain suggests.
    pub fn is_as_fast_as_triad(&self) -> bool {
        !self.above_roof && !self.has_mix && self.fraction_of_triad >= Some(AS_FAST)
    }
}
