//! Findings from the length of single calls: too short, or now and then far too long.

use kroof_core::profile::{Kind, Node, Profile};

use super::{DOMINANT, Evidence, Finding, NOTABLE};
use crate::times::{
    is_on_device, is_scope, per_call, self_seconds, wall_seconds, wall_self_seconds,
};
use crate::units;

/// With fewer calls, their overhead cannot matter.
const MANY_CALLS: u64 = 100;
/// Up to this much time between two calls is what Kokkos takes to make them.
const GAP_SECONDS: f64 = 5e-6;
/// A call is an outlier from this many medians on.
const OUTLIER_MEDIANS: f64 = 10.0;
/// A shorter call on the host may just have lost its core for a time slice or two.
const INTERRUPTION_SECONDS: f64 = 0.02;
/// Where a larger share of the calls is that long, they are a second kind of call.
const MOST_OUTLIERS: f64 = 0.05;

/// The cost of making many short calls, of which a part lies between the calls.
#[derive(Default)]
pub(super) struct Overheads<'a> {
    /// Each kernel that is shorter than its launch warrants, and its host time with its gaps.
    pub short_kernels: Vec<(&'a Node, f64)>,
    /// The gaps before fences.
    pub fence_gaps: f64,
    /// All of those gaps, which are time in no kernel.
    pub gaps: f64,
}

impl<'a> Overheads<'a> {
    pub fn of(profile: &'a Profile) -> Self {
        let mut overheads = Self::default();
        let mut scopes = vec![&profile.tree];
        while let Some(scope) = scopes.pop() {
            scopes.extend(scope.children.iter().filter(|child| is_scope(child)));
            let timed = scope
                .children
                .iter()
                .filter(|child| child.kind != Kind::Section && wall_seconds(child).is_some());
            let gap = wall_self_seconds(scope).unwrap_or(0.0)
                / timed.clone().map(|child| child.calls as f64).sum::<f64>();
            for child in timed.filter(|child| child.calls >= MANY_CALLS) {
                let gaps = if gap <= GAP_SECONDS && !scope.folded {
                    gap * child.calls as f64
                } else {
                    0.0
                };
                if child.kind == Kind::Fence {
                    overheads.fence_gaps += gaps;
                } else if is_short_kernel(child, profile) {
                    overheads
                        .short_kernels
                        .push((child, gaps + wall_seconds(child).unwrap_or(0.0)));
                } else {
                    continue;
                }
                overheads.gaps += gaps;
            }
        }
        overheads
    }
}

fn median(node: &Node) -> Option<f64> {
    per_call(node).and_then(|time| time.p50.or(time.mean))
}

/// Whether a call of the kernel takes little more than an empty one does on its back end.
fn is_short_kernel(node: &Node, profile: &Profile) -> bool {
    let backend = node.backend.as_deref().unwrap_or_default();
    let limit = match (
        backend,
        profile.metadata.timing.get(backend).map(String::as_str),
    ) {
        _ if is_on_device(node) => 5e-6,
        (_, Some("launch" | "device")) => return false,
        (_, Some("fenced")) => 20e-6,
        ("serial", _) => 1e-6,
        _ if profile.metadata.threads == Some(1) => 2e-6,
        _ => 5e-6,
    };
    node.kind.is_kernel() && !node.folded && median(node).is_some_and(|median| median < limit)
}

pub(super) fn launch_bound(run: &Evidence) -> Option<Finding> {
    let kernels = &run.overheads.short_kernels;
    let &(worst, _) = kernels.iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
    let launches: f64 = kernels.iter().map(|(node, _)| node.calls as f64).sum();
    let seconds: f64 = kernels.iter().map(|kernel| kernel.1).sum();
    let finding = run.at_stake("launch_bound", seconds, DOMINANT)?;
    // Launches that run ahead of a GPU busy with long kernels cost nothing.
    let on_device: f64 = kernels
        .iter()
        .filter(|(node, _)| is_on_device(node))
        .filter_map(|(node, _)| self_seconds(node))
        .sum();
    run.at_stake(finding.code, run.exposed(seconds) + on_device, DOMINANT)?;
    Some(Finding {
        title: format!("Launch-bound kernels, above all {}", worst.name),
        evidence: format!(
            "{} launches are so short that making them is much of their cost: {} is launched {} times, for a median of {}.{}",
            units::count(launches),
            worst.name,
            units::count(worst.calls as f64),
            units::seconds(median(worst)?),
            run.idle_gpu()
        ),
        advice: "Fuse kernels, or give each launch more work, as by moving an outer loop into it.",
        label: Some(worst.label.clone()),
        ..finding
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
                "{}{} of its {} calls took {} or more, where the median is {}; the longest took {}.",
                if time.histogram.is_empty() {
                    "At least "
                } else {
                    ""
                },
                units::count(slow),
                units::count(calls),
                units::seconds(least),
                units::seconds(median),
                units::seconds(longest)
            ),
            advice: "Look for first-touch page faults, one-off work, or other jobs on the same cores; the trace component shows when they happen. If these calls do more work, give them a label of their own.",
            label: Some(node.label.clone()),
            ..run.at_stake("outliers", excess, 2.0 * NOTABLE)?
        })
    };
    run.profile
        .tree
        .walk()
        .filter(is_candidate)
        .filter_map(of_node)
        .max_by(|a, b| a.seconds.total_cmp(&b.seconds))
}
