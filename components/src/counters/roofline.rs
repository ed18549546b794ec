//! The roofline from counters, once their formulas have passed a check on known kernels.

use super::metered::Metered;
use super::settings::{Choices, OVERHEAD, combine};
use kroof_core::component::{Call, Context, Opened, Report, Unavailable};
use kroof_core::profile::{Device, Kind, Level, Metric, Node, Precision, Source, WALL_TIME, Work};
use kroof_core::settings::{ROOFLINE_EXACT, ROOFLINE_FILTER, SIMULATE_CACHE, Settings};
use kroof_counters::{EventPlan, Interface, Meter, check_roofline_formulas};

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
    let passed = passed(&plan);
    let exact = settings.flag(&ROOFLINE_EXACT);
    let filter = settings.pattern(&ROOFLINE_FILTER);
    let overhead = if exact && !settings.is_set(&OVERHEAD) {
        1.0
    } else {
        choices.overhead()
    };
    let wanted = move |call: &Call| {
        let on_host = call.kind.is_kernel() && !call.space.backend.is_device();
        let is_host_copy = call
            .copy
            .is_some_and(|copy| copy.to_space == "Host" && copy.from_space == "Host");
        // A region's own work is what is left without its children, so they must all be counted.
        let around = exact && filter.is_none() && (call.kind == Kind::Region || is_host_copy);
        around
            || on_host
                && filter
                    .as_ref()
                    .is_none_or(|filter| filter.is_match(call.label))
    };
    let meter = Meter::start(plan, overhead, wanted)?;
    let roofline = Roofline {
        source: match choices.interface {
            Interface::Perf => Source::Perf,
            Interface::Papi(_) => Source::Papi,
        },
        passed,
    };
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
    // Instruction counting gives bytes too, so where it exists, FLOPs alone are not worth choosing.
    let needs_bytes = source == "auto" && cfg!(target_arch = "x86_64");
    let mut problems = Vec::new();
    for choices in [Choices::perf(settings), Choices::papi(settings)] {
        if ["perf", "papi"].contains(&source) && source != choices.interface.name() {
            continue;
        }
        match plan_through(&choices, needs_bytes) {
            Ok(plan) => return Ok((choices, plan)),
            Err(problem) => problems.push(Unavailable::new(
                format!("{}: {}", choices.interface.name(), problem.reason),
                problem.remedy,
            )),
        }
    }
    Err(combine(&problems))
}

fn plan_through(choices: &Choices, needs_bytes: bool) -> Result<EventPlan, Unavailable> {
    let (groups, bad_file) = choices.groups();
    bad_file.map_or(Ok(()), Err)?;
    let mut plan = choices.plan(&["flops", "traffic"], &groups)?;
    if passed(&plan).is_empty() {
        kroof_counters::hardware_counters()?;
    }
    check_roofline_formulas(&mut plan);
    let passed = passed(&plan);
    let has = |metric: &str| passed.iter().any(|name| name == metric);
    let has_flops = has("flops") || PRECISIONS.iter().all(|(name, _)| has(name));
    let has_bytes = passed.iter().any(|name| level(name).is_some());
    if has_flops && (has_bytes || !needs_bytes) {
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

/// The memory level whose traffic `metric` is.
fn level(metric: &str) -> Option<Level> {
    Level::listed(metric.strip_prefix("bytes_")?).filter(|&level| level != Level::Core)
}

struct Roofline {
    source: Source,
    /// The metrics that passed the check.
    passed: Vec<String>,
}

impl Roofline {
    fn write(&self, meter: &Meter, report: &mut Report) {
        let mut counted = Vec::new();
        meter.report(report, |_, name, values| {
            counted.extend(
                self.passed
                    .iter()
                    .find(|passed| *passed == name)
                    .zip(Some(values)),
            );
        });
        for (path, node) in report.nodes() {
            let metrics: Vec<_> = (counted.iter())
                .filter_map(|(name, values)| Some((name.as_str(), values.get(path)?)))
                .collect();
            if !metrics.is_empty() && node.kind != Kind::Root {
                node.work = Some(Box::new(self.work(node, &metrics)));
            }
        }
    }

    fn work(&self, node: &Node, metrics: &[(&str, &Metric)]) -> Work {
        let own = |name: &str| {
            metrics
                .iter()
                .find(|(known, _)| *known == name)?
                .1
                .exclusive
        };
        let time = node.metrics.get(WALL_TIME);
        let mut work = Work {
            device: Some(Device::Cpu),
            source: Some(self.source),
            counted_calls: metrics[0]
                .1
                .measured_calls
                .unwrap_or(node.calls - node.unfinished_calls.min(node.calls)),
            seconds: match node.kind {
                Kind::Region | Kind::DeepCopy => time
                    .and_then(|time| time.exclusive)
                    .map(|own| (own - node.unmeasured_seconds()).max(0.0)),
                _ => time.and_then(|time| time.total),
            },
            flops: own("flops"),
            ..Work::default()
        };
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
                if node.kind == Kind::Region && metric.exclusive != metric.total {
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
