//! What ran where, and how it was measured.

use std::collections::BTreeMap;

use kroof_analysis::report::overview;
use kroof_analysis::units::{counted, date};
use kroof_core::profile::{Profile, Status};

use super::markup::{blocks, columns, folded, heading, pairs};

pub(super) fn section(profile: &Profile) -> String {
    let (metadata, hardware) = (&profile.metadata, &profile.hardware);
    let started = (metadata.started > 0.0).then(|| date(metadata.started));
    let processor = format!("{} {}", hardware.cpu.model, hardware.cpu.vectors);
    let caches = hardware.cpu.caches.iter();
    let caches = caches.map(|cache| format!("L{} {} KiB", cache.level, cache.bytes / 1024));
    let threads = (metadata.threads).map(|threads| counted(threads.into(), "thread"));
    let gpu = hardware.gpu.as_ref().map(|gpu| gpu.model.clone());
    let timing = (metadata.timing.iter()).map(|(backend, how)| format!("{backend}: {how}"));
    let active = (profile.components.iter()).filter(|it| it.status == Status::Active);
    let facts = [
        ("Command", metadata.command.join(" ")),
        ("Started", started.unwrap_or_default()),
        ("Ended by", profile.ended_by.clone()),
        ("Run", metadata.run.clone()),
        ("Host", metadata.host.clone()),
        ("Processor", processor.trim().into()),
        ("Caches", list(caches)),
        ("Threads", threads.unwrap_or_default()),
        ("CPUs", hardware.placement.cpus.to_string()),
        ("GPU", gpu.unwrap_or_default()),
        ("Kernel timing", list(timing)),
        ("Active components", list(active.map(|it| it.name.clone()))),
        ("Kokkos", list(metadata.kokkos_version.clone())),
        ("kroof", metadata.kroof_version.clone()),
    ];
    columns([
        pairs("facts", facts),
        blocks(&overview::components(&profile.components).0)
            + &listed("Settings", &metadata.settings)
            + &listed("Declared by Kokkos and the program", &metadata.declared),
    ])
}

fn list(items: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(items).join(", ")
}

/// A list that opens on request where it is long.
fn listed(title: &'static str, values: &BTreeMap<String, String>) -> String {
    match values.len() {
        0 => String::new(),
        1..=6 => heading(title) + &pairs("facts", values),
        many => folded(&format!("{title} ({many})"), &pairs("facts", values)),
    }
}
