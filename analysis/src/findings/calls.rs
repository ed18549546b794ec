//! Findings from the length of single calls: too short, now and then far too long, or ever longer.

use kroof_core::profile::Node;

use super::evidence::{DOMINANT, Evidence, Finding, NOTABLE};
use super::overheads::median;
use crate::times::{is_on_device, per_call, self_seconds};
use crate::units;

/// A call is an outlier from this many medians on.
const OUTLIER_MEDIANS: f64 = 10.0;
/// A shorter call on the host may just have lost its core for a time slice or two.
const INTERRUPTION_SECONDS: f64 = 0.02;
/// Where a larger share of the calls is that long, they are a second kind of call.
const MOST_OUTLIERS: f64 = 0.05;

/// What [`median`] gives: a profile without percentiles has only the mean.
fn median_or_mean(node: &Node) -> &'static str {
    per_call(node)
        .and_then(|time| time.p50)
        .map_or("mean", |_| "median")
}

pub(super) fn launch_bound(run: &Evidence) -> Option<Finding> {
    let kernels = &run.overheads.short_kernels;
    let &(worst, _) = kernels.iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
    let launches: f64 = kernels.iter().map(|(node, _)| node.calls as f64).sum();
    let seconds: f64 = kernels.iter().map(|kernel| kernel.1).sum();
    let finding = run.finding("launch_bound", seconds, DOMINANT)?;
    // Launches that run ahead of a GPU busy with long kernels cost nothing.
    let on_device: f64 = kernels
        .iter()
        .filter(|(node, _)| is_on_device(node))
        .filter_map(|(node, _)| self_seconds(node))
        .sum();
    run.finding(finding.code, run.exposed(seconds) + on_device, DOMINANT)?;
    Some(Finding {
        title: format!("Launch-bound kernels, above all {}", worst.name),
        evidence: format!(
            "{} launches are so short that making them is much of their cost: {} is launched {} times, for a {} of {}.{}",
            units::count(launches),
            worst.name,
            units::count(worst.calls as f64),
            median_or_mean(worst),
            units::seconds(median(worst)?),
            run.idle_gpu()
        ),
        advice: "Fuse kernels, or give each launch more work, as by moving an outer loop into it."
            .into(),
        label: Some(worst.label.clone()),
        ..finding
    })
}

pub(super) fn slowing(run: &Evidence) -> Option<Finding> {
    let rows = run.tree();
    let kernels = rows
        .iter()
        .filter(|row| row.node.kind.is_kernel() && !row.node.folded);
    let slowing =
        kernels.filter_map(|row| Some((row.node, row.trend().filter(|it| it.is_slowing)?)));
    let (node, trend) = slowing.max_by(|a, b| a.1.excess.total_cmp(&b.1.excess))?;
    let [early, late] = [trend.early, trend.late].map(units::seconds);
    Some(Finding {
        title: format!("{} gets slower as the run goes on", node.name),
        evidence: format!(
            "A call takes {early} in the first quarter of its calls, and {late} in the last: {} as long.",
            units::ratio(trend.late / trend.early)
        ),
        advice: "If its work does not grow, look for data that loses its order (sort the particles or the mesh again now and then), values that become subnormal, or a list that is never emptied.".into(),
        label: Some(node.label.clone()),
        ..run.finding("slowing", trend.excess, NOTABLE / 2.0)?
    })
}

pub(super) fn outliers(run: &Evidence) -> Option<Finding> {
    // The calls of a slow rank have a finding of their own.
    let slow_on_one_rank = super::shares::rank_imbalance(run).and_then(|finding| finding.label);
    let is_candidate = |node: &&Node| {
        node.kind.is_kernel() && !node.folded && Some(&node.label) != slow_on_one_rank.as_ref()
    };
    let of_node = |node: &Node| {
        let (time, median) = (per_call(node)?, median(node)?);
        let longest = time
            .max
            .filter(|&max| max >= OUTLIER_MEDIANS * median && median > 0.0)?;
        let least = (OUTLIER_MEDIANS * median).max(longest / OUTLIER_MEDIANS);
        let (mut calls, mut slow, mut excess) = (0.0, 0.0, 0.0);
        for (seconds, count) in time.histogram.bins() {
            calls += count as f64;
            if seconds >= least {
                slow += count as f64;
                excess += (seconds.min(longest) - median) * count as f64;
            }
        }
        if time.histogram.is_empty() {
            (calls, slow, excess) = (node.calls as f64, 1.0, longest - median);
        }
        if slow > MOST_OUTLIERS * calls || !is_on_device(node) && longest < INTERRUPTION_SECONDS {
            return None;
        }
        Some(Finding {
            title: format!("Outlier calls of {}", node.name),
            evidence: format!(
                "{}{} of its {} {} took {} or more, where the {} is {}; the longest took {}.",
                if time.histogram.is_empty() {
                    "At least "
                } else {
                    ""
                },
                units::count(slow),
                units::count(calls),
                if calls < node.calls as f64 { "timed calls" } else { "calls" },
                units::seconds(least), median_or_mean(node), units::seconds(median),
                units::seconds(longest)
            ),
            advice: "Look for first-touch page faults, one-off work, or other jobs on the same cores; the trace component shows when they happen. If these calls do more work, give them a label of their own.".into(),
            label: Some(node.label.clone()),
            ..run.finding("outliers", excess, 2.0 * NOTABLE)?
        })
    };
    run.profile
        .tree
        .walk()
        .filter(is_candidate)
        .filter_map(of_node)
        .max_by(|a, b| a.seconds.total_cmp(&b.seconds))
}
