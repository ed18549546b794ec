//! The roofline from counters, once their formulas have passed a check on known kernels.
//!
//! As with counted instructions, a kernel's work is all that happens inside it, except nested kernels.
//! That of a region or a host copy is its own code alone.

use super::metered::Metered;
use super::settings::{Choices, OVERHEAD, combine};
use kroof_core::component::{Call, Context, Opened, PerPath, Report, Unavailable};
use kroof_core::profile::{
    Device, Kind, LEFT_OUT_TIME, Metric, Node, Precision, Source, TOOL_TIME, WALL_TIME, Work,
};
use kroof_core::settings::{ROOFLINE_EXACT, ROOFLINE_FILTER, SIMULATE_CACHE, Settings};
use kroof_core::{lock, lock_soon};
use kroof_counters::{EventPlan, Interface, Meter, Nesting, PlannedMetric, level};
use std::sync::{Arc, Mutex};

const PRECISIONS: [(&str, Precision); 2] =
    [("flops_dp", Precision::Fp64), ("flops_sp", Precision::Fp32)];

/// The roofline from counters, or why the settings or the machine do not allow it.
/// `source` is `auto`, `counters`, `perf` or `papi`.
pub(crate) fn open_roofline(context: &Context, source: &str) -> Opened {
    let settings = &context.settings;
    let (choices, plan) = checked_plan(settings, source)?;
    let mut notes = vec![format!(
        "counted through {}, with formulas that passed a check on known kernels",
        choices.interface.name()
    )];
    notes.extend(plan.notes());
    notes.extend(
        plan.problems()
            .iter()
            .map(|problem| format!("left out {problem}")),
    );
    let exact = settings.flag(&ROOFLINE_EXACT);
    let filter = settings.pattern(&ROOFLINE_FILTER);
    let overhead = if exact && !settings.is_set(&OVERHEAD) {
        1.0
    } else {
        choices.overhead()
    };
    let roofline = Roofline {
        source: match choices.interface {
            Interface::Perf => Source::Perf,
            Interface::Papi(_) => Source::Papi,
        },
        without_point: Arc::default(),
    };
    let without_point = roofline.without_point.clone();
    let wanted = move |call: &Call, nesting: Nesting| {
        let (is_counted, has_point) = if call.kind.is_kernel() && !call.space.backend.is_device() {
            let is_chosen = filter.as_ref().is_none_or(|it| it.is_match(call.label));
            (is_chosen || nesting.in_kernel, is_chosen)
        } else {
            let is_host_copy =
                (call.copy).is_some_and(|it| it.to_space == "Host" && it.from_space == "Host");
            let is_between_kernels = nesting.on_launching_thread && !nesting.in_kernel;
            (
                exact && filter.is_none() && is_between_kernels,
                call.kind == Kind::Region || is_host_copy,
            )
        };
        if is_counted && !has_point {
            lock(&without_point).entry(call.path);
        }
        is_counted
    };
    let meter = Meter::start(plan, overhead, wanted)?;
    Ok(Metered::new(meter, notes, move |meter, report| {
        roofline.write(meter, report)
    }))
}

/// What `kroof doctor` says of it.
pub(crate) fn check_roofline(settings: &Settings, source: &str) -> Result<String, Unavailable> {
    checked_plan(settings, source).map(|(choices, plan)| {
        format!(
            "{} passed a check on known kernels, through {}",
            passed(&plan).join(", "),
            choices.interface.name()
        )
    })
}

fn checked_plan<'a>(
    settings: &'a Settings,
    source: &str,
) -> Result<(Choices<'a>, EventPlan), Unavailable> {
    if settings.flag(&SIMULATE_CACHE) {
        return Err(Unavailable::new(
            "simulating the caches needs instruction counting",
            "ask for counters or for the simulation, not both",
        ));
    }
    if source == "auto" {
        kroof_counters::hardware_counters()?;
    }
    // Instruction counting gives bytes too, on every kind of core, so less is not worth choosing.
    let needs_all = source == "auto" && cfg!(target_arch = "x86_64");
    let mut problems = Vec::new();
    for choices in [Choices::perf(settings), Choices::papi(settings)] {
        if ["perf", "papi"].contains(&source) && source != choices.interface.name() {
            continue;
        }
        match plan_through(&choices, needs_all) {
            Ok(plan) => return Ok((choices, plan)),
            Err(problem) => problems.push(Unavailable::new(
                format!("{}: {}", choices.interface.name(), problem.reason),
                problem.remedy,
            )),
        }
    }
    Err(combine(&problems))
}

fn plan_through(choices: &Choices, needs_all: bool) -> Result<EventPlan, Unavailable> {
    let (groups, bad_file) = choices.groups();
    bad_file.map_or(Ok(()), Err)?;
    let mut plan = choices.checked_plan(&["flops", "traffic"], &groups)?;
    if passed(&plan).is_empty() {
        kroof_counters::hardware_counters()?;
    }
    plan.withdraw_failures();
    if needs_all && !plan.metrics().iter().all(PlannedMetric::counts_everywhere) {
        return Err(Unavailable::new(
            "one kind of core of this processor does not count FLOPs or bytes",
            "set KROOF_ROOFLINE_SOURCE=counters, and keep the program on the performance cores",
        ));
    }
    let passed = passed(&plan);
    let has = |metric: &str| passed.iter().any(|name| name == metric);
    let has_flops = has("flops") || PRECISIONS.iter().all(|(name, _)| has(name));
    let has_bytes = passed.iter().any(|name| level(name).is_some());
    if has_flops && (has_bytes || !needs_all) {
        return Ok(plan);
    }
    let mut problems = plan.problems();
    if problems.is_empty() {
        problems.push(Unavailable::new(
            "the groups `flops` and `traffic` lack metrics that the roofline needs",
            "define `flops`, or `flops_dp` and `flops_sp`, and `bytes_DRAM`",
        ));
    }
    Err(combine(&problems))
}

/// The metrics that can be counted, and that no check has failed.
fn passed(plan: &EventPlan) -> Vec<String> {
    let metrics = plan.metrics().iter();
    let sound = metrics.filter(|metric| metric.problem().is_none());
    sound.map(|metric| metric.name.clone()).collect()
}

struct Roofline {
    source: Source,
    /// The calls that are counted only to be taken out of the call around them.
    without_point: Arc<Mutex<PerPath<()>>>,
}

impl Roofline {
    fn write(&self, meter: &Meter, report: &mut Report) {
        let (mut counted, mut remarks) = (Vec::new(), Work::default());
        meter.report(report, |_, planned, values| {
            if planned.problem().is_none() {
                planned
                    .note
                    .iter()
                    .for_each(|note| remarks.note(note.as_str()));
                for doubt in &planned.doubts {
                    remarks.mark_estimate(format!("{}: {doubt}", planned.name));
                }
                counted.push((planned.name.clone(), values));
            }
        });
        let Some(((_, first), without_point)) = counted.first().zip(lock_soon(&self.without_point))
        else {
            return;
        };
        let times = times_like(first, report);
        for (path, node) in report.nodes() {
            let has_point = node.kind != Kind::Root && without_point.get(path).is_none();
            let metrics: Vec<_> = (counted.iter())
                .filter_map(|(name, values)| Some((name.as_str(), values.get(path)?)))
                .collect();
            if has_point && !metrics.is_empty() {
                let work = Work {
                    seconds: times.get(path).and_then(|time| time.exclusive),
                    ..remarks.clone()
                };
                node.work = Some(Box::new(self.complete(work, node, &metrics)));
            }
        }
    }

    /// Gives `work` the counts of `node`.
    fn complete(&self, work: Work, node: &Node, metrics: &[(&str, &Metric)]) -> Work {
        let own = |name: &str| {
            metrics
                .iter()
                .find(|(known, _)| *known == name)?
                .1
                .exclusive
        };
        let mut work = Work {
            device: Some(Device::Cpu),
            source: Some(self.source),
            counted_calls: metrics[0]
                .1
                .measured_calls
                .unwrap_or(node.calls - node.unfinished_calls.min(node.calls)),
            flops: own("flops"),
            ..work
        };
        if node.own(LEFT_OUT_TIME) > 0.0 {
            work.mark_estimate(
                "its counts take in what was left out of the profile, such as a graph or a pause",
            );
        }
        if let [Some(double), Some(single)] = PRECISIONS.map(|(name, _)| own(name)) {
            work.flops = Some(double + single);
            let roofs = PRECISIONS
                .map(|(_, roof)| roof)
                .into_iter()
                .zip([double, single]);
            work.flops_by_precision = roofs.filter(|(_, flops)| *flops > 0.0).collect();
        } else if work.flops.is_some() {
            work.note("this CPU's counters do not tell the precisions apart");
        }
        work.bytes = metrics
            .iter()
            .filter_map(|(name, metric)| Some((level(name)?, metric.exclusive?)))
            .collect();
        if !work.bytes.is_empty() {
            work.note("most CPUs count only reads for a thread, so bytes leave out write-backs and the intensity may be high");
        }
        for (name, metric) in metrics {
            let reason = format!("{name}: {}", metric.reason.as_deref().unwrap_or_default());
            if metric.exclusive.is_none() {
                work.incomplete.get_or_insert(format!(
                    "{reason}; {}",
                    metric.remedy.as_deref().unwrap_or_default()
                ));
            } else if let Some(why_estimated) = &metric.reason {
                work.mark_estimate(why_estimated.as_str());
                if metric.exclusive != metric.total {
                    work.note("its own work is a difference of estimates, which is rough where its kernels do most of the work");
                }
            }
        }
        if work.bytes.is_empty() {
            work.incomplete.get_or_insert(
                "no formula for bytes passed the check; `kroof list traffic` shows this CPU's"
                    .into(),
            );
        }
        work
    }
}

/// The times of just the calls that have `counts`, so that each `self` covers the same code as theirs.
fn times_like(counts: &PerPath<Metric>, report: &mut Report) -> PerPath<Metric> {
    let mut times = PerPath::default();
    for (path, node) in report.nodes() {
        let is_counted = counts.get(path).is_some_and(|count| count.total.is_some());
        if let Some(wall) = node.total(WALL_TIME).filter(|_| is_counted) {
            *times.entry(path) =
                Metric::of_total((wall - node.total(TOOL_TIME).unwrap_or(0.0)).max(0.0));
        }
    }
    report.derive_self_of(&mut times);
    times
}
