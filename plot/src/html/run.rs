//! What ran where, how it was measured, and what was odd.

use std::collections::BTreeMap;

use kroof_analysis::units::{counted, date};
use kroof_core::profile::{ComponentStatus, Profile, Status, Warning};

use super::markup::{columns, heading, pairs, table};

pub(super) fn warnings(profile: &Profile) -> String {
    let row = |warning: &Warning| {
        vec![
            warning.code.clone(),
            warning.count.to_string(),
            warning.message.clone(),
        ]
    };
    table(
        &[("Kind", false), ("Times", true), ("What happened", false)],
        profile.warnings.iter().map(row),
    )
}

pub(super) fn section(profile: &Profile) -> String {
    let (metadata, hardware) = (&profile.metadata, &profile.hardware);
    let caches = hardware
        .cpu
        .caches
        .iter()
        .map(|cache| format!("L{} {} KiB", cache.level, cache.bytes / 1024));
    let timing = metadata
        .timing
        .iter()
        .map(|(backend, how)| format!("{backend}: {how}"));
    let facts = [
        ("Command", metadata.command.join(" ")),
        (
            "Started",
            if metadata.started > 0.0 {
                date(metadata.started)
            } else {
                String::new()
            },
        ),
        ("Ended by", profile.ended_by.clone()),
        ("Run", metadata.run.clone()),
        ("Host", metadata.host.clone()),
        (
            "Processor",
            [&*hardware.cpu.model, &hardware.cpu.vectors]
                .join(" ")
                .trim()
                .into(),
        ),
        ("Caches", caches.collect::<Vec<_>>().join(", ")),
        (
            "Threads",
            metadata
                .threads
                .map(|threads| counted(threads.into(), "thread"))
                .unwrap_or_default(),
        ),
        ("CPUs", hardware.placement.cpus.to_string()),
        (
            "GPU",
            hardware
                .gpu
                .as_ref()
                .map(|card| card.model.clone())
                .unwrap_or_default(),
        ),
        ("Kernel timing", timing.collect::<Vec<_>>().join(", ")),
        (
            "Kokkos",
            metadata.kokkos_version.clone().unwrap_or_default(),
        ),
        ("kroof", metadata.kroof_version.clone()),
    ];
    let components = table(
        &[("Component", false), ("State", false)],
        profile.components.iter().map(component),
    );
    columns([
        pairs("facts", facts),
        components
            + &folded("Settings", &metadata.settings)
            + &folded("Declared by Kokkos and the program", &metadata.declared),
    ])
}

fn component(component: &ComponentStatus) -> Vec<String> {
    let state = match component.status {
        Status::Active => "active",
        Status::Unavailable => "unavailable",
        Status::Failed => "failed",
    };
    let remarks = component
        .reason
        .iter()
        .chain(&component.remedy)
        .chain(&component.notes)
        .map(String::as_str);
    vec![
        component.name.clone(),
        [state]
            .into_iter()
            .chain(remarks)
            .collect::<Vec<_>>()
            .join("; "),
    ]
}

/// A list that opens on request where it is long.
fn folded(title: &'static str, values: &BTreeMap<String, String>) -> String {
    match values.len() {
        0 => String::new(),
        1..=6 => heading(title) + &pairs("facts", values),
        many => format!(
            "<details><summary>{title} ({many})</summary>{}</details>",
            pairs("facts", values)
        ),
    }
}
