//! What, other than the code, can make two runs differ.

use std::collections::{BTreeMap, BTreeSet};

use kroof_core::profile::{Profile, Status};

use super::document::{NAMES, list};
use crate::terminal::shorten;

const LONGEST_VALUE: usize = 120;
/// How many declared keys get a sentence.
const MOST_DECLARED: usize = 8;
/// A condition of its own.
const KOKKOS_VERSION: &str = "Kokkos Version";

#[derive(Debug, Clone)]
pub(super) struct Conditions {
    pub program: String,
    /// The run's id and start.
    identity: (String, u64),
    /// Each condition's name in the plural, and its value; empty where the profile does not say.
    values: [(&'static str, String); 9],
    /// What Kokkos and the program declared; none where another tool measured the run.
    declared: Option<BTreeMap<String, String>>,
    /// Why the profile does not hold the whole run.
    pub shortfall: Option<String>,
    /// Why a component that counts work did not, and the remedy.
    pub uncounted: Option<String>,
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
        // Other tools' files are silent on much, which is not to say that it was absent.
        let if_recorded = |value: String| match metadata.imported {
            Some(_) => String::new(),
            None => value,
        };
        let ranks = (metadata.ranks).or(profile.ranks.as_ref().map(|ranks| ranks.count));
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
                    .map_or(if_recorded("none".into()), |gpu| gpu.model.clone()),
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
                ranks.map_or(if_recorded("1".into()), |ranks| ranks.to_string()),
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
                if_recorded(
                    Vec::from_iter(
                        active
                            .map(|component| component.name.as_str())
                            .collect::<BTreeSet<_>>(),
                    )
                    .join(", "),
                ),
            ),
        ];
        let missing = profile
            .ranks
            .as_ref()
            .filter(|ranks| !ranks.missing.is_empty());
        // A program that never finalizes Kokkos has still run to its end.
        let ending = (!profile.complete && profile.ended_by != "exit")
            .then(|| format!("is incomplete ({})", profile.ended_by));
        let mut counting = profile
            .components
            .iter()
            .filter(|it| it.name.ends_with("_roofline"));
        let uncounted = counting
            .rfind(|it| it.name.starts_with("cpu") || profile.gpu.is_some())
            .and_then(|it| {
                let remedy = it
                    .remedy
                    .as_ref()
                    .map_or(String::new(), |it| format!("; {it}"));
                Some(format!("{}{remedy}", it.reason.as_ref()?))
            });
        Self {
            uncounted,
            program: profile.tree.name.clone(),
            identity: (metadata.run.clone(), metadata.started.to_bits()),
            values,
            declared: (metadata.imported.is_none()).then(|| metadata.declared.clone()),
            shortfall: ending
                .or(missing.map(|ranks| format!("lacks {}", crate::units::ranks(&ranks.missing)))),
        }
    }
}

/// A sentence for each condition that differs between the sides, or among the repeats of one.
pub(super) fn differences(sides: [&[&Conditions]; 2]) -> Vec<String> {
    let ([before, after], mut sentences) = (sides, Vec::new());
    for (index, (name, _)) in before[0].values.iter().enumerate() {
        let how = difference(sides, |run| {
            Some(&*run.values[index].1).filter(|it| !it.is_empty())
        });
        sentences.extend(how.map(|how| format!("The {name} differ{how}.")));
    }
    sentences.extend(declared(sides));
    let is_in_before = |run: &Conditions| before.iter().any(|other| other.identity == run.identity);
    if after
        .iter()
        .any(|run| !run.identity.0.is_empty() && is_in_before(run))
    {
        sentences.push("One run is on both sides.".into());
    }
    sentences
}

/// The same for declared metadata. The program's keys come before the many of Kokkos's build.
fn declared(sides: [&[&Conditions]; 2]) -> Vec<String> {
    let keys =
        (sides.into_iter().flatten()).flat_map(|run| run.declared.iter().flat_map(BTreeMap::keys));
    let keys: BTreeSet<_> = keys
        .filter(|&key| key != KOKKOS_VERSION)
        .map(|key| (key.starts_with("KOKKOS_"), key))
        .collect();
    let mut differing = keys.into_iter().filter_map(|(_, key)| {
        let value = |run| declared_value(run, key);
        Some((shorten(key, LONGEST_VALUE), difference(sides, value)?))
    });
    let spell = |(key, how)| format!("The declared values of {key} differ{how}.");
    let mut sentences: Vec<_> = differing.by_ref().take(MOST_DECLARED).map(spell).collect();
    let others = list(differing.map(|(key, _)| key), NAMES);
    sentences.extend((!others.is_empty()).then(|| format!("So do those of {others}.")));
    sentences
}

fn declared_value<'a>(run: &'a Conditions, key: &str) -> Option<&'a str> {
    Some(match run.declared.as_ref()?.get(key) {
        Some(value) if value.is_empty() => "(empty)",
        Some(value) => value,
        None => "(not declared)",
    })
}

/// How the runs differ in a `value`, as the end of a sentence. It is none where a run does not say.
fn difference<'a>(
    sides: [&[&'a Conditions]; 2],
    value: impl Fn(&'a Conditions) -> Option<&'a str>,
) -> Option<String> {
    let [before, after] =
        sides.map(|side| BTreeSet::from_iter(side.iter().filter_map(|run| value(run))));
    let spell = |values: &BTreeSet<&str>| {
        shorten(
            &Vec::from_iter(values.iter().copied()).join(" or "),
            LONGEST_VALUE,
        )
    };
    if before != after && !before.is_empty() && !after.is_empty() {
        Some(format!(
            ": {} before, {} after",
            spell(&before),
            spell(&after)
        ))
    } else {
        (before.len().max(after.len()) > 1)
            .then(|| format!(" among the repeats: {}", spell(&(&before | &after))))
    }
}
