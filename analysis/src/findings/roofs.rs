//! Findings from the roofline alone, where there is no diagnosis: a hot kernel that is scalar, or far below its roof.

use kroof_core::profile::{Device, Level, RoofKind};

use super::evidence::{Evidence, Finding, NOTABLE};
use crate::roofline::{Point, Roofline};
use crate::times::{is_slowed, per_call};
use crate::units;

/// A kernel that reaches less of its roof is far below it.
const FAR_BELOW: f64 = 0.25;
/// A kernel that reaches this much of a bandwidth roof gains little from vectors.
const NEAR: f64 = 0.5;
/// From this many FLOPs for each byte loaded or stored, arithmetic matters whatever the roofs are.
const DENSE: f64 = 0.25;

pub(super) fn of_kernels(run: &Evidence) -> Vec<Finding> {
    let Some(roofline) = &run.roofline else {
        return Vec::new();
    };
    let is_launch_bound = |point: &Point| {
        run.overheads
            .short_kernels
            .iter()
            .any(|(node, _)| node.label == point.label)
    };
    let hot = roofline
        .points
        .iter()
        .filter(|point| point.kind.is_kernel() && point.share_of_run >= NOTABLE);
    let judged = hot
        .filter(|point| !point.incomplete && point.diagnosis.is_none() && !is_launch_bound(point));
    judged
        .filter_map(|point| scalar_loop(run, point, roofline).or_else(|| below_roof(run, point)))
        .collect()
}

fn scalar_loop(run: &Evidence, point: &Point, roofline: &Roofline) -> Option<Finding> {
    let vectorised = point
        .vector_fraction
        .filter(|_| point.device == Device::Cpu && point.is_scalar())?;
    let intensity = point.flops? / point.bytes.get(&Level::Core)?;
    let limit = roofline
        .roofs_on(Device::Cpu)
        .find(|roof| Some(roof.name) == point.limited_by);
    let is_near_bandwidth = limit.is_some_and(|roof| roof.kind == RoofKind::Bandwidth)
        && point.fraction_of_roof >= Some(NEAR);
    let arithmetic_matters =
        intensity >= DENSE || limit.is_some_and(|roof| roof.kind == RoofKind::Compute);
    if !arithmetic_matters || is_near_bandwidth {
        return None;
    }
    Some(Finding {
        title: format!("{} is a scalar hot loop", point.name),
        evidence: format!(
            "Vector instructions do {} of its FLOPs, of which it has {} for each byte that it loads or stores.",
            point.qualified(units::percent(vectorised)),
            point.qualified(units::significant(intensity))
        ),
        advice: "Compile with -O3 and Kokkos_ARCH_NATIVE, and make the innermost loop's iterations independent and contiguous, or use Kokkos::Experimental::simd.".into(),
        label: Some(point.label.clone()),
        ..run.finding("scalar_loop", point.measured_seconds * run.ranks(), NOTABLE)?
    })
}

fn below_roof(run: &Evidence, point: &Point) -> Option<Finding> {
    let (roof, fraction) = (point.limited_by?, point.fraction_of_roof?);
    let node = &run
        .ranking
        .iter()
        .find(|entry| entry.node.kind.is_kernel() && entry.node.label == point.label)?
        .node;
    // A few interrupted calls pull the mean down, and say nothing of the kernel.
    let mean_over_median = per_call(node)
        .and_then(|time| Some(time.mean? / time.p50.filter(|&median| median > 0.0)?))
        .unwrap_or(1.0);
    if is_slowed(node) || fraction * mean_over_median.max(1.0) >= FAR_BELOW {
        return None;
    }
    let flops = point
        .flops_per_second
        .map(|rate| format!("{} GFLOP/s", units::significant(rate / 1e9)));
    let rates: Vec<_> = flops
        .into_iter()
        .chain(point.bytes_per_second.map(units::bandwidth))
        .map(|rate| point.qualified(rate))
        .collect();
    Some(Finding {
        title: format!("{} is far below its roof", point.name),
        evidence: format!(
            "At {} it reaches {} of the {roof} roof.",
            rates.join(" and "),
            point.qualified(units::percent(fraction)),
        ),
        advice: "Look for strided or indirect access, chains of dependent operations, divisions, atomics, and threads without work.".into(),
        label: Some(point.label.clone()),
        ..run.finding(
            "below_roof",
            point.measured_seconds * (1.0 - fraction) * run.ranks(),
            NOTABLE,
        )?
    })
}
