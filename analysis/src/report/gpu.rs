//! The GPU: how busy it was, its kernels and its copies.

use kroof_core::profile::GpuSummary;

use crate::section::{Detail, Section};
use crate::table::{Column, Table};
use crate::times::is_on_device;
use crate::units;
use crate::view::{Cell, Figure, View};

const ROWS: usize = 15;

/// How to read a GPU kernel's row in the call tree.
pub const KERNEL_TIMES: &str =
    "A GPU kernel's Total and Self are its time on the GPU; its Host time is that of its launches.";

/// Empty if nothing was timed on a GPU.
pub fn section(view: &View, detail: Detail) -> Section {
    let gpu = view.profile.gpu.as_ref();
    let parts = [
        gpu.map(activity),
        Some(kernels(view, detail)),
        Some(view.gpu_idle()),
        gpu.map(copies),
    ];
    Section::from_iter(parts.into_iter().flatten()).titled("GPU")
}

fn activity(gpu: &GpuSummary) -> Section {
    let about = |text| units::about(gpu.is_estimate(), text);
    let [busy, kernels] =
        [gpu.busy_seconds, gpu.kernel_seconds].map(|it| about(units::seconds(it)));
    let watched = units::seconds(gpu.seconds);
    let mut section = Section::default();
    section.text(match gpu.idle_share {
        Some(idle) => format!(
            "Idle for {} of the time: busy for {busy} of {watched}, with {kernels} of kernels.",
            about(units::percent(idle))
        ),
        None => format!(
            "Busy for at least {busy} of {watched}; the idle share is unknown, with {} dropped.",
            units::counted(gpu.dropped_records, "record")
        ),
    });
    if gpu.is_estimate() {
        section.text(format!(
            "{} short, steady launches were counted but not timed; KROOF_GPU_SAMPLE_LAUNCHES=off times them all.",
            units::count(gpu.skipped_launches as f64)
        ));
    }
    section
}

fn kernels(view: &View, detail: Detail) -> Section {
    let mut table = Table::new([
        Column::text("Kernel"),
        Figure::GpuTime.column(),
        Figure::Mean.column().optional(5),
        Column::number("Launch").optional(4),
        Column::number("Grid").optional(3),
        Column::number("Block").optional(2),
        Column::number("Registers").optional(1),
        Column::number("Shared").optional(0),
    ]);
    let mut rows = view.labels();
    rows.retain(|row| is_on_device(row.node));
    let (most, mut has_varied) = (detail.rows(ROWS), false);
    for row in rows.iter().take(most) {
        let launch = row.node.native_time().and_then(|time| time.mean);
        let mut cells = vec![
            row.title(),
            Figure::GpuTime.of(row).0,
            Figure::Mean.of(row).0,
            Cell::of(launch, false, units::seconds).0,
        ];
        if let Some(gpu) = &row.node.gpu
            && let Some(launch) = gpu.launch
        {
            has_varied |= gpu.launch_varies;
            cells.extend([
                units::shape(launch.grid) + if gpu.launch_varies { "*" } else { "" },
                units::shape(launch.block),
                launch.registers.to_string(),
                units::bytes(launch.shared_bytes.into()),
            ]);
        }
        table.row(cells);
    }
    let mut section = Section::from(table);
    section.rest(most, rows.len());
    if has_varied {
        section.text("* The shape varies; this is that of the longest launch.");
    }
    section
}

fn copies(gpu: &GpuSummary) -> Section {
    let mut table = Table::new([
        Column::text("Copies"),
        Column::number("Count").optional(0),
        Column::number("Bytes"),
        Figure::GpuTime.column().optional(1),
        Column::number("Rate").optional(2),
    ]);
    for (direction, traffic) in &gpu.copies.0 {
        table.row([
            direction.replace('_', " "),
            traffic.count.to_string(),
            units::bytes(traffic.bytes as f64),
            units::seconds(traffic.seconds),
            Cell::of(traffic.bytes_per_second(), false, units::bandwidth).0,
        ]);
    }
    table.into()
}
