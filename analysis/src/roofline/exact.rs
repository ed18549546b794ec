//! Joins the two runs of `--exact`: the times of one, and the counts of the other.

use std::collections::HashMap;

use kroof_core::profile::{Execution, Node, Note, Profile, Source, Warning, Work};

use super::kernel::measured_and_native_seconds;
use crate::times::device_of;
use crate::units;

pub(crate) const RUNS_DIFFER: &str = "exact_runs_differ";
/// Runs whose allocations differ by more than this fraction solved problems of different sizes.
const SIZE_TOLERANCE: f64 = 0.01;

/// Gives each node of `timed` the work and the execution of the same node in `counted`. Its samples
/// stay its own.
///
/// Where the runs differ, the points are marked and `timed` gets a warning.
pub fn add_counts(timed: &mut Profile, counted: &Profile) {
    let mut differences = Vec::new();
    graft(&mut timed.tree, Some(&counted.tree), &mut differences);
    timed.code.absorb(&counted.code);
    if timed.latencies.is_none() {
        timed.latencies.clone_from(&counted.latencies);
    }
    let [first, second] = [&*timed, counted].map(|run| run.metadata.allocated_bytes as f64);
    if (first - second).abs() > SIZE_TOLERANCE * first {
        let difference = format!(
            "it allocated {} when timed and {} when counted",
            units::bytes(first),
            units::bytes(second)
        );
        timed.tree.walk_mut(|node| {
            node.work
                .iter_mut()
                .for_each(|work| mark(work, &difference))
        });
        differences.push(difference);
    }
    if !counted.complete && timed.complete {
        differences.insert(0, format!("the counted one ended by {}", counted.ended_by));
    }
    for component in counted
        .components
        .iter()
        .filter(|component| component.name.ends_with("_roofline"))
    {
        timed.components.retain(|own| own.name != component.name);
        timed.components.push(component.clone());
    }
    timed.metadata.settings.extend(
        counted
            .metadata
            .settings
            .iter()
            .filter(|(name, _)| name.contains("ROOFLINE") || name.contains("SIMULATE"))
            .map(|(name, value)| (name.clone(), value.clone())),
    );
    let is_new = |warning: &&Warning| timed.warnings.iter().all(|own| own.code != warning.code);
    let warnings: Vec<_> = counted.warnings.iter().filter(is_new).cloned().collect();
    timed.warnings.extend(warnings);

    if let Some(first) = differences.first() {
        let others = match differences.len() - 1 {
            0 => String::new(),
            others => format!(", and {others} more"),
        };
        timed.warnings.push(Warning {
            code: RUNS_DIFFER.into(),
            count: differences.len() as u64,
            message: format!(
                "The two runs of --exact differ ({first}{others}), so the points concerned are \
                 estimates. Make the program repeat itself, or count one run with KROOF_ROOFLINE_EXACT=1."
            ),
        });
    }
}

fn graft(timed: &mut Node, counted: Option<&Node>, differences: &mut Vec<String>) {
    let counted_calls = counted.map_or(0, |node| node.calls);
    let difference =
        (counted_calls != timed.calls).then(|| describe(&timed.name, timed.calls, counted_calls));
    let [_, seconds] = measured_and_native_seconds(timed).map(Some);
    let factor = timed.calls as f64 / counted_calls.max(1) as f64;
    timed.execution = counted.and_then(|node| node.execution.clone());
    (timed.execution.iter_mut()).for_each(|execution| scale_execution(execution, factor));
    timed.work = match (counted.and_then(|node| node.work.as_deref()), &difference) {
        (Some(work), None) => Some(Box::new(retimed(work, seconds))),
        (Some(work), Some(difference)) => {
            let mut work = retimed(work, seconds);
            scale(&mut work, factor);
            work.counted_calls = work.counted_calls.min(timed.calls);
            mark(&mut work, difference);
            Some(Box::new(work))
        }
        (None, Some(_)) if timed.kind.is_kernel() && counted_calls == 0 => Some(Box::new(Work {
            device: Some(device_of(timed)),
            seconds,
            incomplete: Some("the two runs differ: the counted one did not launch it".into()),
            ..Work::default()
        })),
        (None, _) => None,
    };

    // Counting may add fences of its own, and keeps device records from some launches.
    let matters = |node: &Node| node.kind.is_kernel() || node.work.is_some();
    differences.extend(difference.filter(|_| matters(timed)));

    let key = |node: &Node| (node.kind, node.label.clone(), node.backend.clone());
    let others = counted.map_or(&[][..], |node| &node.children);
    let mut unmatched: HashMap<_, &Node> = others.iter().map(|node| (key(node), node)).collect();
    for child in &mut timed.children {
        graft(child, unmatched.remove(&key(child)), differences);
    }
    let extra = others
        .iter()
        .filter(|node| unmatched.contains_key(&key(node)))
        .flat_map(Node::walk);
    differences.extend(
        extra
            .filter(|node| node.kind.is_kernel())
            .map(|node| describe(&node.name, 0, node.calls)),
    );
}

fn mark(work: &mut Work, difference: &str) {
    work.mark_estimate(format!("the two runs differ: {difference}"));
}

fn describe(name: &str, timed: u64, counted: u64) -> String {
    format!("{name} ran {timed} times when timed and {counted} when counted")
}

fn retimed(work: &Work, seconds: Option<f64>) -> Work {
    let mut work = Work {
        seconds,
        ..work.clone()
    };
    // This time is native. Counted instructions are then exact; other notes may still be doubts.
    work.notes
        .retain(|&note| ![Note::TimedWhileCounted, Note::PartlyTimedWhileCounted].contains(&note));
    work.estimate &= work.source != Some(Source::Instructions) && !work.notes.is_empty();
    work
}

fn scale(work: &mut Work, factor: f64) {
    let totals = [
        &mut work.flops,
        &mut work.fma_flops,
        &mut work.load_bytes,
        &mut work.store_bytes,
        &mut work.stack_bytes,
        &mut work.instructions,
    ];
    let amounts = totals
        .into_iter()
        .flatten()
        .chain(work.flops_by_precision.values_mut())
        .chain(work.flops_by_width.values_mut())
        .chain(work.bytes.values_mut());
    amounts.for_each(|amount| *amount *= factor);
}

fn scale_execution(execution: &mut Execution, factor: f64) {
    let amounts = [
        &mut execution.instructions,
        &mut execution.on_busiest_thread,
    ]
    .into_iter()
    .chain(&mut execution.by_thread)
    .chain(
        execution
            .views
            .values_mut()
            .map(|view| &mut view.swept_bytes),
    )
    .chain((execution.blocks.values_mut()).map(|block| &mut block.executions));
    amounts.for_each(|amount| *amount *= factor);
}
