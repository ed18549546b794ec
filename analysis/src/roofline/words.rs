//! How the table and the plot put the roofline into words.

use std::collections::BTreeSet;

use kroof_core::profile::{Device, Roof, RoofKind, Source};

use super::document::Roofline;
use crate::units::{counted, percent, significant};

/// A roof's value with its unit.
pub(super) fn roof_value(roof: &Roof) -> String {
    let unit = match roof.kind {
        RoofKind::Compute => "FLOP/s",
        RoofKind::Bandwidth => "B/s",
    };
    match roof.value {
        ..1e12 => format!("{} G{unit}", significant(roof.value / 1e9)),
        _ => format!("{} T{unit}", significant(roof.value / 1e12)),
    }
}

/// A roof's label, such as `fp64 no FMA: 41.0 GFLOP/s`.
pub fn describe_roof(roof: &Roof) -> String {
    format!(
        "{}: {}",
        roof.name
            .to_string()
            .replace("_no_fma", " no FMA")
            .replace('_', " "),
        roof_value(roof)
    )
}

/// What `roof` was measured on.
pub(super) fn measured_on(roof: &Roof) -> String {
    let hardware = match roof.hardware.trim() {
        "" => "unnamed hardware",
        name => name,
    };
    match roof.threads {
        Some(threads) => format!("{hardware}, {}", counted(threads.into(), "thread")),
        None => hardware.into(),
    }
}

impl Roofline {
    /// Whose roofs those of `device` are.
    pub fn describe_roofs(&self, device: Device) -> String {
        let place = match device {
            Device::Cpu => "Host",
            _ => "Device",
        };
        let mut text = match self.roofs_on(device).next() {
            None => format!("{place} roofs were not measured"),
            Some(roof) => format!("{place} roofs measured on {}", measured_on(roof)),
        };
        if self.roofs_on(device).any(|roof| roof.contended) {
            text += ", while other work competed";
        }
        if let Some(share) = self.roofs_on(device).find_map(|roof| roof.share) {
            text += &format!("; one rank's share ({})", percent(share));
        }
        if self.ranks > 1 {
            text += &format!("; points are the mean of {} ranks", self.ranks);
        }
        text
    }

    /// The kind of roofline that `device` has, and where its counts come from.
    pub fn describe_counts(&self, device: Device) -> String {
        let points = || self.points_on(device).filter(|point| point.has_counts());
        let sources: BTreeSet<Source> = points().filter_map(|point| point.source).collect();
        if points().next().is_none() {
            return "No work was counted.".into();
        }
        let kind = match points().find(|point| point.has_levels()) {
            Some(point) if point.simulated => {
                "Hierarchical roofline: simulated traffic at each memory level"
            }
            Some(_) => "Hierarchical roofline: counted traffic at each memory level",
            None if points().all(|point| point.bytes.is_empty()) => "No traffic was counted",
            None => "Cache-aware roofline: bytes are loads plus stores",
        };
        let name = |source| match source {
            Source::Instructions => "executed instructions",
            Source::Perf => "hardware counters (perf_event)",
            Source::Papi => "hardware counters (PAPI)",
            Source::Cupti => "hardware counters (CUPTI)",
            Source::Rocprof => "hardware counters (rocprofv3)",
            Source::Other(_) => source.as_str(),
        };
        let sources = sources
            .into_iter()
            .map(name)
            .collect::<Vec<_>>()
            .join(" and ");
        let launches = match points().all(|point| point.counted_calls >= point.calls) {
            true => "every launch",
            false => "a sample of launches",
        };
        format!("{kind}. Counts from {sources}, over {launches}.")
    }
}
