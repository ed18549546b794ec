//! The `memory` component's figures: peaks, Views and deep copies.

use kroof_core::profile::{DeepCopies, Memory, MemorySpace, Profile, TOOL_TIME, Views};

use crate::section::{Detail, Section};
use crate::table::{Column, Table};
use crate::units::{self, NOT_MEASURED};
use crate::view::View;

/// The terminal usually shows this many Views of a list.
const ROWS: usize = 8;

/// The overview, and then each list. It is empty without the `memory` component.
pub fn section(view: &View, detail: Detail) -> Section {
    let Some(memory) = &view.profile.memory else {
        return Section::default();
    };
    let mut section = overview(view.profile, memory);
    for space in &memory.spaces {
        section.append(lists(view, space, detail.rows(ROWS)));
    }
    section.append(copies(&memory.copies));
    section
}

fn bytes(bytes: u64) -> String {
    units::bytes(bytes as f64)
}

fn count(count: u64) -> String {
    units::count(count as f64)
}

fn overview(profile: &Profile, memory: &Memory) -> Section {
    let merged = profile.ranks.is_some();
    let numbers = [
        "Peak",
        "At the end",
        "Allocated",
        "Allocations",
        "Sum of peaks",
    ];
    let mut table = Table::of_numbers("Space", numbers);
    for space in &memory.spaces {
        let mut row = vec![space.name.clone()];
        row.extend([space.peak.bytes, space.live_bytes, space.allocated_bytes].map(bytes));
        row.push(count(space.allocations));
        row.extend(merged.then(|| bytes(space.summed_peak_bytes)));
        table.row(row);
    }
    let mut section = Section::from(table);
    let total = |name| (profile.tree.total(name)).map_or(NOT_MEASURED.into(), units::count);
    section.text(format!(
        "Peak RSS {}. Page faults: {} minor, {} major. Context switches: {} voluntary, {} involuntary.",
        (memory.peak_rss).map_or("not measured, for want of /proc".into(), bytes),
        total("minor_page_faults"),
        total("major_page_faults"),
        total("voluntary_context_switches"),
        total("involuntary_context_switches"),
    ));
    if merged {
        section.text("A peak is the largest of any one rank; all else is summed over the ranks.");
    }
    for space in &memory.spaces {
        if let Some(reason) = &space.estimate {
            section.text(format!("{} is an estimate: {reason}.", space.name));
        }
    }
    let live = memory.spaces.iter().flat_map(|space| &space.live);
    if memory.spaces.is_empty() {
        section.text("Kokkos reported no allocation.");
    } else if profile.complete && live.clone().all(|views| views.internal) {
        section.text("Every View was freed.");
    }
    let internal = live
        .filter(|views| views.internal)
        .fold(0, |sum, views| views.bytes.saturating_add(sum));
    if internal > 0 {
        let held = bytes(internal);
        section.text(format!(
            "At the end Kokkos still held {held} of its own buffers."
        ));
    }
    if memory.unmatched_frees > 0 {
        section.text(format!(
            "Kokkos freed {} that it had not reported allocating, as it does with buffers from its start-up; no figure includes such memory.",
            units::counted(memory.unmatched_frees, "block")
        ));
    }
    section.titled("Memory")
}

/// The Views of `space` at its peak, those left over, and those allocated again and again.
fn lists(view: &View, space: &MemorySpace, most: usize) -> Section {
    let peak = &space.peak;
    let rank = peak.rank.map(|rank| format!(" on rank {rank}"));
    let inside = (!peak.path.is_empty()).then(|| format!(", in {}", view.place(&peak.path)));
    // The report's other times leave kroof's out, so this one may lie beyond the run's end.
    let clock = (view.profile.tree.total(TOOL_TIME) > Some(0.0))
        .then(|| " (kroof's own time included)".into());
    let [rank, clock, inside] = [rank, clock, inside].map(Option::unwrap_or_default);
    let (size, time) = (bytes(peak.bytes), units::seconds(peak.seconds));
    let when = format!("The peak of {size} came{rank} after {time}{clock}{inside}.");

    let fate = if view.profile.complete {
        "never freed"
    } else {
        "alive when the profile was saved"
    };
    let mut live = space.live.clone();
    live.retain(|views| !views.internal);
    let advice = "Allocate these once, outside the loop, and reuse them.";
    let lists = [
        ("alive at the peak", "Views", &peak.views, Some(&*when)),
        (fate, "Views", &live, None),
        (
            "allocated again and again",
            "Times",
            &space.repeated,
            Some(advice),
        ),
    ];
    let filled = lists.into_iter().filter(|list| !list.2.is_empty());
    let sections = filled.map(|(title, counted, list, note)| {
        let mut section = Section::from(views(view, counted, list, most));
        note.into_iter().for_each(|note| section.text(note));
        section.titled(format!("{}: {title}", space.name))
    });
    sections.collect()
}

/// The `most` first of `list`, and the sum of the others.
fn views(view: &View, counted: &str, list: &[Views], most: usize) -> Table {
    let mut table = Table::new([
        Column::text("View"),
        Column::number("Total size"),
        Column::number(counted),
        Column::text("Allocated in"),
    ]);
    let mut others = Views::others();
    list.iter()
        .skip(most)
        .for_each(|views| others.absorb(views));
    for views in (list.iter().take(most)).chain((others.count > 0).then_some(&others)) {
        let label = match views.label.as_str() {
            "" => "(no label)",
            label => label,
        };
        let place = match &views.path[..] {
            _ if views.folded => String::new(),
            [] => "(top level)".into(),
            path => view.place(path),
        };
        table.row([label, &bytes(views.bytes), &count(views.count), &place]);
    }
    table
}

fn copies(directions: &[DeepCopies]) -> Section {
    let mut table = Table::of_numbers("Direction", ["Copies", "Size", "Rate"]);
    let mut notes = Vec::new();
    for copies in directions {
        let direction = match &copies.from {
            Some(from) => format!("{from} to {}", copies.to),
            None => format!("fill of {}", copies.to),
        };
        let size = match copies.strided_bytes {
            0 => bytes(copies.bytes),
            _ => format!("up to {}", bytes(copies.bytes)),
        };
        let rate = (copies.bytes_per_second).map_or(NOT_MEASURED.into(), units::bandwidth);
        table.row([&direction, &count(copies.calls), &size, &rate]);
        if let (Some(reason), Some(_)) = (&copies.reason, &copies.from) {
            let untimed = bytes(copies.bytes.saturating_sub(copies.timed_bytes));
            notes.push(format!(
                "{direction}: {untimed} are in no rate, since {reason}."
            ));
        }
        if copies.aliased_calls > 0 {
            let calls = units::counted(copies.aliased_calls, "more call");
            notes.push(format!(
                "{direction}: {calls} copied a View onto itself, which moves nothing."
            ));
        }
    }
    let mut section = Section::from(table);
    notes.into_iter().for_each(|note| section.text(note));
    section.titled("Deep copies")
}
