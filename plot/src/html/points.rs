//! The roofline as the scripts draw it, with its figures already in words.

use kroof_analysis::roofline::{Point, Roofline, describe_roof};
use kroof_analysis::units::{NOT_MEASURED, bandwidth, percent, seconds, significant};
use kroof_core::profile::{Device, Level, Precision, Roof, RoofKind, RoofName};
use kroof_core::text::printable;
use serde::Serialize;

/// The name's heading, then those of [`Mark::cells`].
const HEADINGS: [&str; 8] = [
    "Kernel",
    "Share",
    "Time",
    "GFLOP/s",
    "FLOP/byte",
    "Limited by",
    "Of that roof",
    "Possible gain",
];

#[derive(Serialize)]
pub(super) struct DeviceRoofline {
    device: String,
    description: String,
    headings: [&'static str; 8],
    roofs: Vec<Line>,
    points: Vec<Mark>,
}

#[derive(Serialize)]
struct Line {
    name: RoofName,
    kind: RoofKind,
    value: f64,
    text: String,
    /// Whether it holds only for code that leaves part of the machine unused.
    lower: bool,
    /// Whether any kernel has work of its kind.
    used: bool,
}

#[derive(Serialize)]
struct Mark {
    name: String,
    label: String,
    share: f64,
    rate: Option<f64>,
    /// FLOPs for each byte, by memory level; empty if it has no place on logarithmic axes.
    intensities: Vec<(Level, f64)>,
    uncertain: bool,
    cells: [String; 7],
    facts: Vec<(String, String)>,
    notes: Vec<String>,
}

/// Each device on which work was counted, the GPU first.
pub(super) fn by_device(roofline: &Roofline) -> Vec<DeviceRoofline> {
    let is_counted = |device: &Device| {
        roofline
            .points_on(*device)
            .any(|point| point.flops.is_some() || !point.bytes.is_empty())
    };
    let of_device = |device: Device| DeviceRoofline {
        device: device.as_str().to_uppercase(),
        description: printable(&format!(
            "{}. {}",
            roofline.describe_roofs(device),
            roofline.describe_counts(device)
        )),
        headings: HEADINGS,
        roofs: roofline
            .roofs_on(device)
            .chain(&roofline.triad(device))
            .filter(|roof| roof.is_sound())
            .map(|roof| line(roof, roofline))
            .collect(),
        points: roofline.points_on(device).map(mark).collect(),
    };
    [Device::Gpu, Device::Cpu]
        .into_iter()
        .filter(is_counted)
        .map(of_device)
        .collect()
}

fn line(roof: &Roof, roofline: &Roofline) -> Line {
    let precision = roof.name.precision();
    let has_work = |point: &Point| match precision.and_then(|of| point.flops_by_precision.get(&of))
    {
        Some(&flops) => flops > 0.0,
        None => {
            precision == Some(Precision::Fp64)
                && point.flops_by_precision.is_empty()
                && point.flops > Some(0.0)
        }
    };
    let used = roof.kind == RoofKind::Bandwidth || roofline.points_on(roof.device).any(has_work);
    Line {
        name: roof.name,
        kind: roof.kind,
        value: roof.value,
        text: printable(&describe_roof(roof)),
        lower: roof.name.is_lower(),
        used,
    }
}

fn mark(point: &Point) -> Mark {
    let is_drawable = |value: &f64| (1e-30..1e30).contains(value);
    let rate = point.flops_per_second.filter(is_drawable);
    let intensity = |(level, bytes)| {
        Some((
            level,
            rate.and(point.flops)
                .map(|flops| flops / bytes)
                .filter(is_drawable)?,
        ))
    };
    let intensities: Vec<_> = point.traffic().filter_map(intensity).collect();
    let sign = match point {
        Point {
            incomplete: true, ..
        } => ">",
        Point { estimate: true, .. } => "~",
        _ => "",
    };
    let is_timed = point.seconds > 0.0;
    let part = |fraction| format!("{sign}{}", percent(fraction));
    let cells = [
        is_timed.then(|| percent(point.share_of_run)),
        is_timed.then(|| seconds(point.seconds)),
        point
            .flops_per_second
            .map(|rate| format!("{sign}{}", significant(rate / 1e9))),
        point.intensity.map(significant),
        point.limited_by.map(|roof| {
            printable(&roof.to_string()) + if point.inferred { " (inferred)" } else { "" }
        }),
        point.fraction_of_roof.map(part),
        point.possible_gain.map(part),
    ];
    let traffic = point.traffic().filter(|_| is_timed).map(|(level, bytes)| {
        let name = if level == Level::Core {
            "Loads and stores".into()
        } else {
            format!("{level} traffic")
        };
        (name, format!("{sign}{}", bandwidth(bytes / point.seconds)))
    });
    let mut facts: Vec<_> = traffic.collect();
    facts.extend(
        point
            .vector_fraction
            .map(|share| ("Vectorised".into(), percent(share))),
    );
    facts.push((
        "Launches".into(),
        format!("{}, of which {} counted", point.calls, point.counted_calls),
    ));

    let reason: Vec<_> = point
        .reason
        .iter()
        .chain(&point.remedy)
        .map(String::as_str)
        .collect();
    let reason = reason.join("; ");
    let remarks = [
        (!reason.is_empty(), reason.as_str()),
        (
            point.above_roof,
            "above its roof: the roof may have been measured under load",
        ),
        (
            point.is_as_fast_as_triad(),
            "already about as fast as a STREAM triad, so expect little of the gain",
        ),
        (point.flops == Some(0.0), "no floating-point work"),
        (
            point.inferred,
            match point.device {
                Device::Cpu => "the nearest roof above it; --simulate-cache finds the limit",
                _ => "the nearest roof above it; --exact counts its DRAM traffic",
            },
        ),
    ];
    let notes = remarks
        .into_iter()
        .filter(|remark| remark.0)
        .map(|remark| remark.1)
        .chain(point.notes.iter().map(|note| note.as_str()));
    Mark {
        name: printable(&point.title()),
        label: printable(&point.label),
        share: point.share_of_run,
        rate,
        intensities,
        uncertain: !sign.is_empty(),
        cells: cells.map(|cell| cell.unwrap_or_else(|| NOT_MEASURED.into())),
        facts,
        notes: notes.map(printable).collect(),
    }
}
