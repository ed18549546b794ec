//! Writes `gpu_time` and the GPU's summary into the profile.

use kroof_core::component::{PerPath, Report};
use kroof_core::profile::{
    GPU_TIME, GpuSummary, Kind, Metric, NATIVE_TIME, Node, TOOL_TIME, WALL_TIME,
};
use kroof_core::statistics::Statistics;

use rustc_hash::FxHashMap;

use super::attribution::{Account, Attribution, Named};
use super::session::SAMPLE_LAUNCHES;
use super::skipped::Times;
use super::vendor::{Site, Vendor};

const NANOSECOND: f64 = 1e-9;

/// When the GPU was watched, in nanoseconds.
pub struct Span {
    pub start: u64,
    /// None while records may still come.
    pub end: Option<u64>,
    /// The part in which counters were read.
    pub counting: u64,
}

/// The launches of each site, and the times of those whose counters were read, which get no record.
pub type CountedTimes = FxHashMap<Site, (u64, Option<Statistics>)>;

pub fn report(
    report: &mut Report,
    vendor: &Vendor,
    attribution: &Attribution,
    counted: &CountedTimes,
    span: &Span,
) {
    let run_seconds = report.measured_seconds();
    let (mut skipped, mut all_skipped) = (PerPath::<Times>::default(), Times::default());
    for (path, times) in attribution.skipped.estimates() {
        skipped.entry(path).add(times);
        all_skipped.add(times);
    }
    let summary = summary(attribution, (counted, all_skipped), span, run_seconds);
    let doubtful = span.end.is_none() || summary.dropped_records > 0;
    report.profile.gpu = Some(summary);

    let mut captured = Vec::new();
    for (path, node) in report.nodes() {
        let Some(account) = attribution.accounts.get(path) else {
            if vendor.runs(node) {
                // It asked nothing of the driver: its range was empty.
                node.metrics.insert(GPU_TIME.into(), Metric::of_total(0.0));
            }
            continue;
        };
        // The driver does some deep copies on the host, and those get no record.
        let on_host = account.copied && account.details == Default::default();
        if node.kind == Kind::DeepCopy && on_host && !doubtful {
            continue;
        }
        set_details(node, account);
        let times = counted
            .get(&Site::Kernel(path))
            .and_then(|it| it.1.as_ref());
        let unskipped = account.launching_calls - account.skipped_calls;
        match own_time(vendor, account, (unskipped, times), doubtful) {
            Some(mut time) => {
                skipped
                    .get(path)
                    .inspect(|it| add_skipped(&mut time, it, account.launching_calls));
                time.measured_calls = time.measured_calls.filter(|&calls| calls != node.calls);
                node.metrics.insert(GPU_TIME.into(), time);
            }
            None => captured.push(path),
        }
    }
    let (parts, others): (Vec<_>, _) = attribution
        .named
        .iter()
        .enumerate()
        .partition(|row| row.1.breakdown);
    add_named(report, vendor, others, counted, doubtful);
    report.sum_up(GPU_TIME);
    add_named(report, vendor, parts, counted, doubtful);
    for (path, idle) in (attribution.idle.nanoseconds(all_skipped.busy)).filter(|it| it.1 > 0.0) {
        if let Some(node) = report.node(path).filter(|_| !doubtful) {
            node.gpu.get_or_insert_default().idle_seconds = idle * NANOSECOND;
        }
    }
    for path in captured {
        let reason = "it was captured into a graph, and did not run here";
        report.set(
            path,
            GPU_TIME,
            Metric::missing(reason, "see the region that launches the graph"),
        );
    }
    // A host kernel is ranked by its wall time, even if it calls a GPU library.
    for (_, node) in report
        .nodes()
        .filter(|(_, node)| node.kind.is_kernel() && !vendor.runs(node))
    {
        node.metrics.remove(GPU_TIME);
    }
}

/// Where every call of a kernel was inspected, no other call shows what that added. It is nearly all
/// of their time on the host beyond their time on the GPU.
pub fn charge_counting(report: &mut Report, counted: &CountedTimes) {
    for site in counted.keys() {
        let &Site::Kernel(path) = site else { continue };
        let added = report.node(path).and_then(|node| {
            let total = |name| node.total(name).unwrap_or(0.0);
            let has_native = node.metrics.get(NATIVE_TIME)?.mean.is_some();
            (!has_native).then(|| total(WALL_TIME) - total(TOOL_TIME) - total(GPU_TIME))
        });
        report.charge_tool_time(path, added.unwrap_or(0.0));
    }
}

/// The reading of counters is taken out of the run, and the kernels that ran meanwhile are put back.
fn summary(
    attribution: &Attribution,
    (counted, skipped): (&CountedTimes, Times),
    span: &Span,
    run_seconds: f64,
) -> GpuSummary {
    let counted: u64 = counted
        .values()
        .flat_map(|it| &it.1)
        .map(Statistics::sum)
        .sum();
    let run = (run_seconds / NANOSECOND) as u64;
    let end = span
        .end
        .or(attribution.busy.last_end())
        .unwrap_or(span.start);
    let watched = end
        .saturating_sub(span.start)
        .min(run)
        .saturating_sub(span.counting)
        .max(attribution.busy.total());
    let busy = (attribution.busy.total() + skipped.busy as u64).min(watched);
    let kernels = attribution.kernel_nanoseconds + skipped.running as u64;
    let mut summary = GpuSummary {
        seconds: (watched + counted) as f64 * NANOSECOND,
        busy_seconds: (busy + counted) as f64 * NANOSECOND,
        idle_share: None,
        kernel_seconds: (kernels + counted) as f64 * NANOSECOND,
        copies: attribution.copies.clone(),
        dropped_records: attribution.lost_records(span.end.is_some()),
        skipped_launches: skipped.launches,
    };
    summary.derive_idle_share();
    summary
}

/// A node's time is that of its kernels, as the vendors' profilers have it, or else that of its copies.
/// None where it only put work into a graph.
fn own_time(
    vendor: &Vendor,
    account: &Account,
    (launching_calls, counted): (u64, Option<&Statistics>),
    doubtful: bool,
) -> Option<Metric> {
    let native = account.kernels.statistics();
    let Some(typical) = native.as_ref().or(counted) else {
        let copies = account.copies.statistics();
        return match (launching_calls, account.captured_calls) {
            (0, 0) if copies.is_some() => copies.map(|copies| {
                lower_bound_if(vendor, doubtful || account.untimed_fills, of_calls(&copies))
            }),
            (0, 1..) => None,
            (0, 0) if account.captured_copies && !account.copied => None,
            _ => Some(Metric::missing(
                format!("{} gave no time for any of its launches", vendor.tracer),
                "run with KROOF_FENCE=on and read wall_time",
            )),
        };
    };
    let parts = || native.iter().chain(counted);
    let timed: u64 = parts().map(Statistics::count).sum();
    let untimed = launching_calls.saturating_sub(timed);
    let mut time = of_calls(typical);
    let seconds = parts().map(Statistics::sum).sum::<u64>() as f64 * NANOSECOND;
    time.total = Some(seconds + untimed as f64 * time.mean?);
    if untimed > 0 {
        time.mark_estimate(
            "some launches have no time of their own, and are taken at the mean of the others",
        );
    }
    Some(time)
}

fn add_skipped(time: &mut Metric, skipped: &Times, calls: u64) {
    let Some(total) = &mut time.total else { return };
    *total += skipped.running * NANOSECOND;
    let mean = *total / calls.max(1) as f64;
    time.mean = (time.min.zip(time.max)).map(|(min, max)| mean.max(min).min(max));
    time.mark_estimate(
        "a sample of these short, steady launches was timed, and the others are taken at the mean of their neighbours",
    );
    time.remedy = Some(format!("{}=off times every launch", SAMPLE_LAUNCHES.name));
}

fn of_calls(calls: &Statistics) -> Metric {
    Metric {
        measured_calls: Some(calls.count()),
        ..calls.metric(NANOSECOND)
    }
}

fn lower_bound_if(vendor: &Vendor, doubtful: bool, mut time: Metric) -> Metric {
    if doubtful {
        time.mark_estimate(format!(
            "some of {}'s records are missing, so this is a lower bound",
            vendor.tracer
        ));
    }
    time
}

fn set_details(node: &mut Node, account: &Account) {
    node.gpu = (account.details != Default::default()).then(|| Box::new(account.details.clone()));
}

fn add_named(
    report: &mut Report,
    vendor: &Vendor,
    rows: Vec<(usize, &Named)>,
    counted: &CountedTimes,
    doubtful: bool,
) {
    for (place, row) in rows {
        let recorded = match row.kind {
            Kind::GpuKernel => row.account.kernels.statistics(),
            _ => row.account.copies.statistics(),
        };
        let (launches, times) = counted
            .get(&Site::Outside(place))
            .map_or((0, None), |it| (it.0, it.1.as_ref()));
        let calls = recorded.map_or(0, |it| it.count()).max(launches);
        let launching = if row.kind == Kind::GpuKernel {
            calls
        } else {
            0
        };
        let time =
            own_time(vendor, &row.account, (launching, times), doubtful).filter(|_| calls > 0);
        let Some((time, node)) =
            time.and_then(|it| Some((it, report.child(row.parent, row.kind, &row.label)?)))
        else {
            continue;
        };
        let mut time = lower_bound_if(vendor, doubtful, time);
        time.measured_calls = time.measured_calls.filter(|&it| it != calls);
        // The Kokkos kernel keeps the self time, so that it is ranked, and ranked once.
        time.exclusive = row.breakdown.then_some(0.0);
        node.calls = calls;
        node.backend = Some(vendor.backend.as_str().into());
        node.metrics.insert(GPU_TIME.into(), time);
        set_details(node, &row.account);
    }
}
