//! Memory on the host and the device, and the copies between them.

use kroof_analysis::memory_text::{Listing, listings};
use kroof_analysis::units::{NOT_MEASURED, bandwidth, bytes, count, counted, percent, seconds};
use kroof_core::profile::{MemorySpace, Profile, Traffic, Views};

use super::markup::{Bar, advice, bars, columns, heading, note, pairs, table};

pub(super) fn section(profile: &Profile) -> String {
    let body = |listing: &Listing| {
        table(&listing.columns, listing.rows.clone())
            + &listing
                .notes
                .iter()
                .map(|text| note(text))
                .collect::<String>()
    };
    let listings = listings(profile, Views::LISTED);
    let (Some(memory), [overview, details @ ..]) = (&profile.memory, &listings[..]) else {
        return advice(
            "Allocations were not recorded. To see them:",
            "kroof run -c memory -- ./app",
        );
    };
    body(overview)
        + &columns(memory.spaces.iter().map(history))
        + &details
            .iter()
            .map(|listing| heading(&listing.title) + &body(listing))
            .collect::<String>()
}

fn history(space: &MemorySpace) -> String {
    let (peak, step) = (&space.peak, space.peak.history.step_seconds);
    let bar = |(index, &level): (usize, &u64)| Bar {
        value: level as f64,
        text: format!(
            "{} after {}",
            bytes(level as f64),
            seconds(index as f64 * step)
        ),
        marked: false,
    };
    let steps: Vec<_> = peak.history.bytes.iter().enumerate().map(bar).collect();
    let rank = peak
        .rank
        .map(|rank| format!(", on rank {rank}"))
        .unwrap_or_default();
    let caption = format!("allocated, up to {}", bytes(peak.bytes as f64));
    heading(&format!("{} over elapsed time{rank}", space.name))
        + &bars(
            &steps,
            false,
            ["0 s", &caption, &seconds(steps.len() as f64 * step)],
        )
}

/// The card's activity; empty without one.
pub(super) fn device(profile: &Profile) -> String {
    let Some(gpu) = &profile.gpu else {
        return String::new();
    };
    let bound = if gpu.dropped_records > 0 { ">" } else { "" };
    let tiles = [
        ("Watched", seconds(gpu.seconds)),
        ("Busy", format!("{bound}{}", seconds(gpu.busy_seconds))),
        (
            "In kernels",
            format!("{bound}{}", seconds(gpu.kernel_seconds)),
        ),
        ("Idle", gpu.idle_share.map_or(NOT_MEASURED.into(), percent)),
    ];
    let remarks = [
        (gpu.dropped_records > 0).then(|| {
            format!(
                "With {} lost, the sums here are lower bounds, and the idle share is unknown.",
                counted(gpu.dropped_records, "record")
            )
        }),
        profile
            .ranks
            .as_ref()
            .map(|_| "These are sums over the ranks.".into()),
    ];
    let remarks: String = remarks.iter().flatten().map(|text| note(text)).collect();
    let row = |(direction, traffic): (&String, &Traffic)| {
        let rate = traffic
            .bytes_per_second()
            .map_or(NOT_MEASURED.into(), bandwidth);
        vec![
            direction.replace('_', " "),
            count(traffic.count as f64),
            bytes(traffic.bytes as f64),
            seconds(traffic.seconds),
            rate,
        ]
    };
    let headings = [
        ("Timed on the device", false),
        ("Copies", true),
        ("Size", true),
        ("Time", true),
        ("Rate", true),
    ];
    pairs("tiles", tiles) + &remarks + &table(&headings, gpu.copies.0.iter().map(row))
}
