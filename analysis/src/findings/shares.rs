//! Findings from the shares of the run: copies, fences, and waiting for a rank.

use kroof_core::profile::{Kind, Node};

use super::evidence::{DOMINANT, Evidence, Finding, NOTABLE};
use crate::times::wall_seconds;
use crate::units;

/// The label of `kind` that takes the longest, and the calls of all such labels.
fn longest<'a>(run: &'a Evidence, kind: Kind) -> Option<(&'a Node, f64)> {
    let nodes = (run.ranking.iter().map(|entry| &entry.node)).filter(move |node| node.kind == kind);
    let seconds = |node| wall_seconds(node).unwrap_or(0.0);
    Some((
        nodes
            .clone()
            .max_by(|a, b| seconds(a).total_cmp(&seconds(b)))?,
        nodes.map(|node| node.calls as f64).sum(),
    ))
}

pub(super) fn copies(run: &Evidence) -> Option<Finding> {
    let (worst, calls) = longest(run, Kind::DeepCopy)?;
    // On a GPU a deep copy first waits for the kernels before it, which is not its cost.
    let on_device = run
        .profile
        .gpu
        .iter()
        .flat_map(|gpu| gpu.copies.0.values())
        .map(|traffic| traffic.seconds)
        .sum::<f64>();
    let seconds = run
        .parts
        .copies
        .min(run.exposed(run.parts.copies) + on_device)
        .min((run.parts.copies - waits_for_kernels(run)).max(on_device));
    if only_launches_are_timed(run) {
        return None;
    }
    Some(Finding {
        title: "Deep copies take much of the run".into(),
        evidence: format!(
            "There are {} deep copies; the most time goes to {}, with {} in {}.",
            units::count(calls),
            worst.name,
            units::seconds(wall_seconds(worst)?),
            units::counted(worst.calls, "call")
        ),
        advice: "Swap Views instead of copying them, keep data on the device between steps, and copy only what is read.".into(),
        label: Some(worst.label.clone()),
        ..run.finding("copies", seconds, DOMINANT)?
    })
}

/// The time in the deep copies' own fences that the GPU's kernels can account for.
fn waits_for_kernels(run: &Evidence) -> f64 {
    let nodes = run.profile.tree.walk();
    let fences = nodes
        .filter(|node| node.kind == Kind::DeepCopy)
        .flat_map(|copy| &copy.children)
        .filter(|child| child.kind == Kind::Fence);
    let kernels = run
        .profile
        .gpu
        .as_ref()
        .map_or(0.0, |gpu| gpu.kernel_seconds);
    fences.filter_map(wall_seconds).sum::<f64>().min(kernels)
}

/// Then the kernels' time shows in whatever waits for them.
fn only_launches_are_timed(run: &Evidence) -> bool {
    run.profile
        .metadata
        .timing
        .values()
        .any(|timing| timing == "launch")
}

pub(super) fn fences(run: &Evidence) -> Option<Finding> {
    let (worst, calls) = longest(run, Kind::Fence).filter(|_| !only_launches_are_timed(run))?;
    let seconds = run.parts.fences + run.overheads.fence_gaps;
    // The GPU idles for the host's other work too, which is no fence's fault.
    let others =
        run.parts.outside - run.overheads.fence_gaps + run.parts.launches + run.parts.kernels;
    let exposed = run.exposed(seconds + others) - others;
    Some(Finding {
        title: "Fences take much of the run".into(),
        evidence: format!(
            "There are {} fences, above all `{}`, and their time is not that of running kernels.{}",
            units::count(calls),
            worst.name,
            run.idle_gpu()
        ),
        advice: "Kernels on one execution space run in order without a fence: keep only those before the host reads a result.".into(),
        label: Some(worst.label.clone()),
        ..run.finding("fences", exposed, DOMINANT)?
    })
}

pub(super) fn rank_imbalance(run: &Evidence) -> Option<Finding> {
    let ranks = run.profile.ranks.as_ref()?;
    let slowest = run.slowest_rank()?;
    let mut evidence = format!(
        "It takes {} longer than the mean of the {} ranks.",
        units::seconds(ranks.slowest_by),
        ranks.count
    );
    let mut labels = run.labels().into_iter();
    let awaited = ranks.waiting.as_ref().and_then(|it| it.for_code.first());
    if let Some((code, place)) = awaited.zip(run.awaited_code()) {
        let excess = units::seconds(code.seconds);
        evidence += &format!(
            " The others wait for it in MPI while it spends ~{excess} more than the mean in {place}."
        );
    } else if let Some(row) = labels.find(|row| Some(&row.node.label) == ranks.slowest_in.as_ref())
        && let Some(spread) = row.ranks
    {
        let [max, mean, min] = [spread.max, spread.mean, spread.min].map(units::seconds);
        evidence += &format!(
            " It spends {max} in {}, where the mean is {mean} and the least {min}.",
            row.node.name
        );
    }
    Some(Finding {
        title: format!("Rank imbalance: {slowest} is the slowest"),
        evidence,
        advice: "Even out the work between the ranks; if it is even, check that rank's node and binding.".into(),
        label: ranks.slowest_in.clone(),
        ..run.finding("rank_imbalance", ranks.slowest_by * run.ranks(), NOTABLE)?
    })
}
