//! The component that gives each node the events that the user named.
//!
//! Fences and sections have no counts of their own. Launches whose instructions the roofline counted are
//! left out. Where both components count one name, perf's is `perf:NAME`.

use super::metered::Metered;
use super::settings::{Choices, combine};
use kroof_core::component::{Context, Opened, PathId, Report};
use kroof_core::profile::{Kind, Metric};
use kroof_counters::{Meter, PlannedMetric};

pub(super) fn open(choices: &Choices, context: &Context) -> Opened {
    let name = choices.interface.name();
    let (groups, bad_file) = choices.groups();
    if let Some(problem) = bad_file {
        context
            .warnings
            .add("bad_event_groups", problem.to_string());
    }
    let plan = choices.checked_plan(&choices.events(), &groups)?;
    let problems = plan.problems();
    if plan
        .metrics()
        .iter()
        .all(|metric| metric.problem().is_some())
    {
        return Err(combine(&problems));
    }
    for problem in &problems {
        context.warnings.add(
            "event_unavailable",
            format!("{name} does not count {problem}"),
        );
    }
    let notes = plan.notes();
    // Kokkos fences inside kernels and copies, where reads would add to what is measured.
    let meter = Meter::start(plan, choices.overhead(), |call, _| call.kind != Kind::Fence)?;
    Ok(Metered::new(meter, notes, move |meter, report| {
        write(name, meter, report)
    }))
}

fn write(component: &str, meter: &Meter, report: &mut Report) {
    // A name may be taken already, as where `perf` and `papi` count the same group.
    let taken: Vec<String> = report
        .node(PathId::ROOT)
        .iter()
        .flat_map(|root| root.metrics.keys().cloned())
        .collect();
    meter.report(report, |report, planned, values| {
        let metric = &planned.name;
        let name = match taken.iter().any(|name| name == metric) {
            true => &format!("{component}:{metric}"),
            false => metric,
        };
        (values.iter())
            .for_each(|(path, value)| report.set(path, name, qualified(value.clone(), planned)));
    });
}

/// `value`, with what is known of its formula.
fn qualified(mut value: Metric, planned: &PlannedMetric) -> Metric {
    if value.mean.is_some() {
        let doubts = planned.failure.iter().chain(&planned.doubts);
        value.estimate |= doubts.clone().next().is_some();
        doubts
            .chain(&planned.note)
            .for_each(|text| value.add_reason(text));
    }
    value
}
