//! Findings about the time in no kernel: by its activity and function where it was sampled.

use kroof_core::profile::{Activity, Hotspot, Kind, Lack, Warning};

use super::evidence::{DOMINANT, Evidence, Finding, NOTABLE};
use super::shares::rank_imbalance;
use crate::hotspots::{self, sums};

pub(super) fn find(run: &Evidence) -> Vec<Finding> {
    // The kernels that such a tool holds back pass for the program's own code.
    if run.profile.warns_of(Warning::TOOL_IN_FRONT) {
        return Vec::new();
    }
    if run.own_code().is_empty() {
        // Only samples tell a parent's wait for its workers from serial code.
        let has_workers = run.profile.warns_of(Warning::FORKED_WORKERS);
        return unsampled(run)
            .filter(|_| !has_workers)
            .into_iter()
            .collect();
    }
    let threaded = run.threaded_regions();
    let is_serial = |it: &&Hotspot| {
        it.spot.activity != Activity::Compute || !threaded.contains(&it.label.as_str())
    };
    let functions: Vec<_> = run.own_code().iter().filter(is_serial).collect();
    let activities = sums(functions.iter().map(|it| (it.spot.activity, it.seconds)));
    let of_activity = |(activity, seconds)| {
        let functions: Vec<_> = functions
            .iter()
            .copied()
            .filter(|it| it.spot.activity == activity)
            .collect();
        sampled(run, activity, seconds, &functions)
    };
    activities.into_iter().filter_map(of_activity).collect()
}

fn region(run: &Evidence, kind: Kind, label: &str) -> String {
    match kind {
        Kind::Root => "in no region".into(),
        _ => format!("in the region {}", run.name(label)),
    }
}

/// Of the `all` seconds of one `activity`, which are those of its `functions`.
fn sampled(
    run: &Evidence,
    activity: Activity,
    all: f64,
    functions: &[&Hotspot],
) -> Option<Finding> {
    let worst = functions.first()?;
    let imbalance = rank_imbalance(run).map_or(0.0, |finding| finding.seconds * run.ranks());
    // What another finding explains is not found again.
    let (seconds, least) = match activity {
        Activity::Mpi => (all - imbalance, NOTABLE),
        Activity::Compute if run.parts.share(worst.seconds) < NOTABLE => {
            (all - run.overheads.gaps, DOMINANT)
        }
        Activity::Compute => (all - run.overheads.gaps, NOTABLE),
        _ => (all, NOTABLE),
    };
    let notable = functions
        .iter()
        .take(3)
        .filter(|it| it.seconds >= worst.seconds / 5.0);
    let spell = |it: &&Hotspot| {
        let (place, region) = (hotspots::place(&it.spot), region(run, it.kind, &it.label));
        format!("{} in {place}, {region}", run.share(it.seconds))
    };
    let title = match activity {
        Activity::Compute => "Much of the run is in no kernel".into(),
        _ => format!("Much of the run goes to {}", hotspots::noun(activity)),
    };
    let above_all = worst
        .spot
        .function
        .as_ref()
        .map(|function| format!(", above all in {function}"));
    Some(Finding {
        title: title + &above_all.unwrap_or_default(),
        evidence: format!(
            "{} of the run is {} outside kernels: {}.{}",
            run.share(all),
            hotspots::noun(activity),
            Vec::from_iter(notable.map(spell)).join("; "),
            run.idle_gpu()
        ),
        advice: hotspots::remedy(activity).into(),
        label: Some(worst.label.clone()),
        ..run.finding("outside_kernels", run.exposed(seconds), least)?
    })
}

fn unsampled(run: &Evidence) -> Option<Finding> {
    // The time may then be that of copies.
    if run.lacks(Lack::Copies) {
        return None;
    }
    let worst = (run.ranking.iter()).max_by(|a, b| a.outside.total_cmp(&b.outside))?;
    // What another finding explains is not found again.
    let is_kernel = |label: &String| {
        (run.ranking.iter()).any(|entry| entry.node.kind.is_kernel() && entry.node.label == *label)
    };
    let imbalance =
        rank_imbalance(run).filter(|finding| finding.label.as_ref().is_some_and(is_kernel));
    let waiting = imbalance.map_or(0.0, |finding| finding.seconds * run.ranks());
    let seconds = run.exposed(run.parts.outside - run.overheads.gaps - waiting);
    let place = region(run, worst.node.kind, &worst.node.label);
    let [all, there] = [run.parts.outside, worst.outside].map(|seconds| run.share(seconds));
    let explained = if seconds < 0.95 * run.parts.outside {
        " What lies between launches, waits for other ranks or overlaps GPU work is not counted in the possible gain."
    } else {
        ""
    };
    Some(Finding {
        title: "Much of the run is in no kernel".into(),
        evidence: format!("{all} of the run is in no kernel, copy or fence, and {there} is {place}.{explained}{}", run.idle_gpu()),
        advice: "That is serial code, I/O, MPI or another library. `kroof run -c samples` names its functions and lines.".into(),
        label: Some(worst.node.label.clone()),
        ..run.finding("outside_kernels", seconds, DOMINANT)?
    })
}
