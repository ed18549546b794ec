//! From a path's sums to the metrics of its node.

use super::attribution::Attribution;
use super::path_sums::{PathSums, Total};
use crate::formula::Formula;
use crate::plan::PlannedMetric;
use kroof_core::profile::Metric;

const SEPARATE_RUN: &str = "count events in a run without the roofline";

/// With less of its instructions on cores that count it, a metric has no value.
const LEAST_SEEN: f64 = 0.01;

/// The value of `planned` over `calls` calls, of which `sums` hold some or all.
pub(super) fn metric(
    attribution: &Attribution,
    planned: &PlannedMetric,
    sums: &PathSums,
    calls: u64,
) -> Metric {
    let mut metric = match &planned.formula {
        Ok(formula) => evaluate(attribution, formula, sums, calls),
        Err(problem) => return Metric::missing(&problem.reason, &problem.remedy),
    };
    let Some(unseen) = planned.unseen.as_ref().filter(|_| metric.mean.is_some()) else {
        return metric;
    };
    let place = format!(
        "on {} cores, which do not count it",
        unseen.kinds.join(" and ")
    );
    let remedy = "keep the program off those cores, as with taskset";
    let reason = match evaluate(attribution, &unseen.share, sums, calls).mean {
        Some(0.0) => return metric,
        Some(share) if share > 1.0 - LEAST_SEEN => {
            return Metric::missing(format!("it ran {place}"), remedy);
        }
        Some(share) => format!(
            "it leaves out the {:.0}% of the instructions that ran {place}",
            (100.0 * share).max(1.0)
        ),
        None => format!("it leaves out whatever ran {place}"),
    };
    metric.estimate = true;
    metric.add_reason(&reason);
    metric.remedy = Some(remedy.into());
    metric
}

fn evaluate(attribution: &Attribution, formula: &Formula, sums: &PathSums, calls: u64) -> Metric {
    let place = |event: usize| {
        let mut sets = attribution
            .plan
            .sets
            .iter()
            .zip(&attribution.layout.sets)
            .enumerate();
        sets.find_map(|(set, (planned, slots))| {
            Some((
                set,
                slots.counts.start + planned.events.iter().position(|&member| member == event)?,
            ))
        })
    };
    let total = |event| place(event).and_then(|(set, slot)| sums.total(set, slot, calls));
    let events = formula.events();
    if events
        .iter()
        .filter_map(|&event| place(event))
        .any(|(set, _)| attribution.broken[set])
    {
        return Metric::missing(
            "its counter was taken away, or PAPI was shut down, during the run",
            "use the perf component, which can share the counters with other tools",
        );
    }
    let Some(totals) = events
        .iter()
        .map(|&event| total(event))
        .collect::<Option<Vec<Total>>>()
    else {
        return never_ran(sums);
    };
    let Some(value) = formula.evaluate(&|event| Some(total(event)?.value)) else {
        return Metric::missing(
            "its divisor was counted as 0",
            "read the counts that it is made of",
        );
    };
    let mut metric = Metric::default();
    if formula.is_ratio() {
        metric.mean = Some(value.max(0.0));
    } else {
        metric.total = Some(value.max(0.0));
        metric.mean = Some(value.max(0.0) / calls as f64);
    }
    metric.coverage = totals
        .iter()
        .filter_map(|total| total.coverage)
        .min_by(f64::total_cmp);
    let counted_calls = sums.counted_calls();
    metric.measured_calls = (counted_calls < calls).then_some(counted_calls);
    if metric.coverage.is_some() {
        let rotated = events
            .iter()
            .filter_map(|&event| place(event))
            .any(|(set, _)| attribution.layout.sets[set].rotates);
        let (reason, remedy) = match (rotated, counted_calls < calls) {
            (true, _) => (
                "it was multiplexed: it took turns with other events, and is scaled",
                "count fewer events in one run",
            ),
            (_, true) if sums.disturbed => (
                "the calls that another component slowed were left out",
                SEPARATE_RUN,
            ),
            (_, true) => (
                "a sample of the calls was counted, to keep the cost down",
                "KROOF_COUNTER_OVERHEAD=100 counts every call",
            ),
            _ => (
                "the kernel counted it for only part of the time, and it is scaled",
                "stop other users of the counters",
            ),
        };
        metric.mark_estimate(reason);
        metric.remedy = Some(remedy.into());
    }
    if sums.inflated {
        metric.mark_estimate(
            "it includes the work of another component, which slowed code inside it",
        );
        metric.remedy.get_or_insert(SEPARATE_RUN.into());
    }
    if sums.guessed {
        metric.mark_estimate(
            "calls on several threads overlapped, and what cannot be told apart is shared equally",
        );
    }
    if value < 0.0 {
        metric.mark_estimate("its formula subtracts events, and came out below 0");
    }
    if let (Formula::Event(event), false) = (formula, metric.estimate)
        && let Some((_, slot)) = place(*event)
    {
        let extremes = sums.extremes[slot];
        (metric.min, metric.max) = (Some(extremes.min as f64), Some(extremes.max as f64));
        let variance = extremes.squares as f64 / calls as f64 - (value / calls as f64).powi(2);
        metric.stddev = Some(if extremes.min == extremes.max {
            0.0
        } else {
            variance.max(0.0).sqrt()
        });
    }
    metric
}

fn never_ran(sums: &PathSums) -> Metric {
    if sums.counted_calls() == 0 && sums.disturbed {
        return Metric::missing("another component slowed each of its calls", SEPARATE_RUN);
    }
    if sums.counted_calls() == 0 {
        return Metric::missing(
            "none of its calls ended",
            "let the kernel return instead of throwing",
        );
    }
    let mut metric = Metric::missing(
        "it never had a turn on the counters during these calls",
        "count fewer events in one run, or make the calls longer or more",
    );
    metric.coverage = Some(0.0);
    metric
}
