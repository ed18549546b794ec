//! What, other than the code, can make two runs differ.

use std::collections::BTreeSet;

use kroof_core::profile::{Profile, Status};

use super::sample::Sample;
use crate::terminal::shorten;

const LONGEST_VALUE: usize = 120;

#[derive(Debug)]
pub(super) struct Conditions {
    pub program: String,
    /// The run's id and start.
    identity: (String, u64),
    /// Each condition's name in the plural, and its value; empty where the profile does not say.
    values: [(&'static str, String); 9],
    /// Why the profile does not hold the whole run.
    pub shortfall: Option<String>,
}

impl Conditions {
    pub fn of(profile: &Profile) -> Self {
        let (metadata, hardware) = (&profile.metadata, &profile.hardware);
        let active = profile
            .components
            .iter()
            .filter(|component| component.status == Status::Active);
        let timing = metadata
            .timing
            .iter()
            .map(|(backend, timing)| format!("{backend} {timing}"));
        let values = [
            ("machines", metadata.host.clone()),
            (
                "processors",
                format!("{} {}", hardware.cpu.model, hardware.cpu.signature)
                    .trim()
                    .into(),
            ),
            (
                "GPUs",
                hardware
                    .gpu
                    .as_ref()
                    .map_or("none".into(), |gpu| gpu.model.clone()),
            ),
            (
                "thread counts",
                metadata
                    .threads
                    .map(|threads| threads.to_string())
                    .unwrap_or_default(),
            ),
            (
                "rank counts",
                metadata
                    .ranks
                    .or(profile.ranks.as_ref().map(|ranks| ranks.count))
                    .unwrap_or(1)
                    .to_string(),
            ),
            (
                "arguments",
                metadata
                    .command
                    .get(1..)
                    .map(|words| format!("`{}`", words.join(" ")))
                    .unwrap_or_default(),
            ),
            (
                "Kokkos versions",
                metadata.kokkos_version.clone().unwrap_or_default(),
            ),
            (
                "back ends or their timing",
                timing.collect::<Vec<_>>().join(", "),
            ),
            (
                "components",
                Vec::from_iter(
                    active
                        .map(|component| component.name.as_str())
                        .collect::<BTreeSet<_>>(),
                )
                .join(", "),
            ),
        ];
        let missing = profile
            .ranks
            .as_ref()
            .filter(|ranks| !ranks.missing.is_empty());
        // A program that never finalizes Kokkos has still run to its end.
        let ending = (!profile.complete && profile.ended_by != "exit")
            .then(|| format!("is incomplete ({})", profile.ended_by));
        Self {
            program: profile.tree.name.clone(),
            identity: (metadata.run.clone(), metadata.started.to_bits()),
            values,
            shortfall: ending
                .or(missing.map(|ranks| format!("lacks {}", crate::units::ranks(&ranks.missing)))),
        }
    }
}

/// A sentence for each condition that differs between the sides, or among the repeats of one.
pub(super) fn differences(before: &[Sample], after: &[Sample]) -> Vec<String> {
    let mut sentences = Vec::new();
    for (index, (name, _)) in before[0].conditions.values.iter().enumerate() {
        let [before, after] = [before, after].map(|side| {
            side.iter()
                .map(|sample| sample.conditions.values[index].1.as_str())
                .filter(|value| !value.is_empty())
                .collect::<BTreeSet<_>>()
        });
        let spell = |values: &BTreeSet<&str>| {
            shorten(
                &Vec::from_iter(values.iter().copied()).join(" or "),
                LONGEST_VALUE,
            )
        };
        if before != after && !before.is_empty() && !after.is_empty() {
            sentences.push(format!(
                "The {name} differ: {} before, {} after.",
                spell(&before),
                spell(&after)
            ));
        } else if before.len().max(after.len()) > 1 {
            sentences.push(format!(
                "The {name} differ among the repeats: {}.",
                spell(&(&before | &after))
            ));
        }
    }
    let is_in_before = |sample: &Sample| {
        before
            .iter()
            .any(|other| other.conditions.identity == sample.conditions.identity)
    };
    if after
        .iter()
        .any(|sample| !sample.conditions.identity.0.is_empty() && is_in_before(sample))
    {
        sentences.push("One run is on both sides.".into());
    }
    sentences
}
