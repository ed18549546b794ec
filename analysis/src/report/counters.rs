//! Every metric that is not a time: hardware counters, GPU metrics, page faults.

use std::collections::{BTreeMap, BTreeSet};

use kroof_core::profile::{
    CPU_TIME, GPU_TIME, Kind, LEFT_OUT_TIME, Metric, NATIVE_TIME, Node, TOOL_TIME, WALL_TIME,
};
use unicode_width::UnicodeWidthStr;

use crate::section::{Detail, Section};
use crate::table::Table;
use crate::times::is_scope;
use crate::units::{self, NOT_MEASURED};
use crate::view::View;

const ROWS: usize = 10;
/// The columns that a table leaves to the names, and that a value needs.
const NAME_WIDTH: usize = 28;
const VALUE_WIDTH: usize = 14;
/// In a pipe, tables are split at this width.
const PIPE_WIDTH: usize = 160;

/// The `memory` component's metrics, which its own section sums up.
const OF_MEMORY: [&str; 7] = [
    "allocations",
    "allocated_bytes",
    "copied_bytes",
    "minor_page_faults",
    "major_page_faults",
    "voluntary_context_switches",
    "involuntary_context_switches",
];

fn counters(node: &Node, detail: Detail) -> impl Iterator<Item = (&String, &Metric)> {
    node.metrics.iter().filter(move |(name, _)| {
        let is_time = [
            WALL_TIME,
            CPU_TIME,
            GPU_TIME,
            NATIVE_TIME,
            TOOL_TIME,
            LEFT_OUT_TIME,
        ]
        .contains(&name.as_str());
        !is_time && (detail == Detail::All || !OF_MEMORY.contains(&name.as_str()))
    })
}

/// Its tables are split to fit in `width` columns.
pub(super) fn section(view: &View, detail: Detail, width: Option<usize>) -> Section {
    let labels = view.ranking.iter().map(|entry| &entry.node);
    let counted: Vec<&Node> = [&view.profile.tree]
        .into_iter()
        .chain(labels.filter(|node| node.kind != Kind::Root))
        .filter(|node| counters(node, detail).next().is_some())
        .collect();
    let rows = &counted[..counted.len().min(detail.rows(ROWS))];
    let metrics = || rows.iter().flat_map(|node| counters(node, detail));
    let mut headings = BTreeMap::new();
    for (name, metric) in metrics() {
        let heading = headings.entry(name).or_insert_with(|| name.clone());
        if let Some(unit) = &metric.unit {
            *heading = format!("{name} ({unit})");
        }
    }

    // Counters that do not fit side by side go in further tables.
    let room = width.unwrap_or(PIPE_WIDTH).saturating_sub(NAME_WIDTH);
    let (mut groups, mut used): (Vec<Vec<_>>, usize) = (Vec::new(), 0);
    for (name, heading) in headings {
        let width = heading.width().max(VALUE_WIDTH) + 2;
        used += width;
        match groups.last_mut() {
            Some(group) if used <= room => group.push((name, heading)),
            _ => {
                groups.push(vec![(name, heading)]);
                used = width;
            }
        }
    }
    let tables = groups.iter().map(|group| {
        let mut table = Table::of_numbers("Name", group.iter().map(|(_, heading)| heading));
        for node in rows {
            let name = if is_scope(node) {
                format!("{} (in all)", node.name)
            } else {
                node.name.clone()
            };
            let values: Vec<_> = group
                .iter()
                .map(|(name, _)| node.metrics.get(*name).map(value).unwrap_or_default())
                .collect();
            if values.iter().any(|value| !value.is_empty()) {
                table.row([name].into_iter().chain(values));
            }
        }
        table
    });
    let mut section = Section::from_iter(tables);
    section.rest(rows.len(), counted.len());
    add_footnotes(&mut section, metrics());
    section.titled("Counters")
}

/// The total, or a ratio's mean.
fn value(metric: &Metric) -> String {
    let Some(value) = metric.total.or(metric.mean) else {
        return NOT_MEASURED.into();
    };
    let coverage = metric
        .coverage
        .filter(|&coverage| coverage < 0.9995)
        .map(|coverage| format!(" ({})", units::percent(coverage)));
    units::about(metric.estimate, units::count(value)) + &coverage.unwrap_or_default()
}

/// Each reason once, with the counters that it applies to.
fn add_footnotes<'a>(
    section: &mut Section,
    metrics: impl Iterator<Item = (&'a String, &'a Metric)>,
) {
    let mut reasons: BTreeMap<String, BTreeSet<&str>> = BTreeMap::new();
    let mut has_estimate = false;
    for (name, metric) in metrics {
        has_estimate |= metric.estimate;
        if let Some(reason) = &metric.reason {
            let mut note = format!("{}.", reason.trim_end_matches('.'));
            note.extend(
                metric
                    .remedy
                    .iter()
                    .flat_map(|remedy| [" Remedy: ", remedy]),
            );
            reasons.entry(note).or_default().insert(name);
        }
    }
    if has_estimate {
        section.text("~ marks an estimate; in brackets is its coverage, the share of the time that was counted.");
    }
    for (reason, names) in reasons {
        section.item(
            "- ",
            format!("{}: {reason}", Vec::from_iter(names).join(", ")),
        );
    }
}
