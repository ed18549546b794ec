//! The device: how busy it was, its kernels and its copies.

use kroof_core::profile::GPU_TIME;

use super::{Report, cell};
use crate::table::{Column, Table};
use crate::times::{is_on_device, per_call};
use crate::units;

const ROWS: usize = 15;

pub(super) fn section(report: &Report) -> String {
    let blocks = [activity(report), kernels(report), copies(report)];
    let text = blocks
        .into_iter()
        .filter(|block| !block.is_empty())
        .collect::<Vec<_>>()
        .join("\n");
    if text.is_empty() {
        text
    } else {
        report.terminal.heading("GPU") + &text
    }
}

fn activity(report: &Report) -> String {
    let Some(gpu) = &report.profile.gpu else {
        return String::new();
    };
    let [busy, watched, kernels] =
        [gpu.busy_seconds, gpu.seconds, gpu.kernel_seconds].map(units::seconds);
    report.line(&match gpu.idle_share {
        Some(idle) => format!(
            "Idle for {} of the time: busy for {busy} of {watched}, with {kernels} of kernels.",
            units::percent(idle)
        ),
        None => format!(
            "Busy for at least {busy} of {watched}; the idle share is unknown, with {} dropped.",
            units::counted(gpu.dropped_records, "record")
        ),
    })
}

fn kernels(report: &Report) -> String {
    let mut table = Table::new([
        Column::text("Kernel"),
        Column::number("GPU time"),
        Column::number("Each").optional(5),
        Column::number("Launch").optional(4),
        Column::number("Grid").optional(3),
        Column::number("Block").optional(2),
        Column::number("Registers").optional(1),
        Column::number("Shared").optional(0),
    ]);
    let on_device: Vec<_> = report
        .ranking
        .iter()
        .map(|entry| &entry.node)
        .filter(|node| is_on_device(node))
        .collect();
    let (rows, mut has_varied) = (report.rows(ROWS), false);
    for node in on_device.iter().take(rows) {
        let mut cells = vec![
            node.name.clone(),
            cell(node.total(GPU_TIME), units::seconds),
            cell(per_call(node).and_then(|time| time.mean), units::seconds),
            cell(
                node.native_time().and_then(|time| time.mean),
                units::seconds,
            ),
        ];
        if let Some((launch, varies)) = node
            .gpu
            .as_ref()
            .and_then(|gpu| Some((gpu.launch?, gpu.launch_varies)))
        {
            has_varied |= varies;
            let [grid, block] = [launch.grid, launch.block].map(|[x, y, z]| format!("{x}x{y}x{z}"));
            cells.extend([
                grid + if varies { "*" } else { "" },
                block,
                launch.registers.to_string(),
                units::bytes(launch.shared_bytes.into()),
            ]);
        }
        table.row(cells);
    }
    if table.is_empty() {
        return String::new();
    }
    let legend = if has_varied {
        report.line("* The shape varies; this is that of the longest launch.")
    } else {
        String::new()
    };
    table.render(&report.terminal) + &report.rest(rows, on_device.len()) + &legend
}

fn copies(report: &Report) -> String {
    let mut table = Table::new([
        Column::text("Copies"),
        Column::number("Count").optional(0),
        Column::number("Bytes"),
        Column::number("GPU time").optional(1),
        Column::number("Rate").optional(2),
    ]);
    for (direction, traffic) in report.profile.gpu.iter().flat_map(|gpu| &gpu.copies.0) {
        table.row([
            direction.replace('_', " "),
            traffic.count.to_string(),
            units::bytes(traffic.bytes as f64),
            units::seconds(traffic.seconds),
            cell(traffic.bytes_per_second(), units::bandwidth),
        ]);
    }
    if table.is_empty() {
        String::new()
    } else {
        table.render(&report.terminal)
    }
}
