//! Writes `gpu_time` and the GPU's summary into the profile.

use kroof_core::component::{PerPath, Report};
use kroof_core::profile::{GPU_TIME, GpuSummary, Kind, Metric, Node};
use kroof_core::statistics::Statistics;

use super::attribution::{Account, Attribution, Named};
use super::vendor::Vendor;

const NANOSECOND: f64 = 1e-9;

/// When the GPU was watched, in nanoseconds.
pub struct Span {
    pub start: u64,
    /// None while records may still come.
    pub end: Option<u64>,
    /// The part in which counters were read.
    pub counting: u64,
}

/// `counted` has the times of the calls whose counters were read, which get no activity record.
pub fn report(
    report: &mut Report,
    vendor: &Vendor,
    attribution: &Attribution,
    counted: &PerPath<Statistics>,
    span: &Span,
) {
    let run_seconds = report.measured_seconds();
    let summary = summary(attribution, counted, span, run_seconds);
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
        match own_time(vendor, account, counted.get(path), doubtful) {
            Some(mut time) => {
                time.measured_calls = time.measured_calls.filter(|&calls| calls != node.calls);
                node.metrics.insert(GPU_TIME.into(), time);
            }
            None => captured.push(path),
        }
    }
    let (parts, others): (Vec<_>, _) = attribution.named.iter().partition(|row| row.breakdown);
    add_named(report, vendor, others, doubtful);
    report.sum_up(GPU_TIME);
    add_named(report, vendor, parts, doubtful);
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

/// The reading of counters is taken out of the run, and the kernels that ran meanwhile are put back.
fn summary(
    attribution: &Attribution,
    counted: &PerPath<Statistics>,
    span: &Span,
    run_seconds: f64,
) -> GpuSummary {
    let counted: u64 = counted.iter().map(|(_, times)| times.sum()).sum();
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
    let mut summary = GpuSummary {
        seconds: (watched + counted) as f64 * NANOSECOND,
        busy_seconds: (attribution.busy.total() + counted) as f64 * NANOSECOND,
        idle_share: None,
        kernel_seconds: (attribution.kernel_nanoseconds + counted) as f64 * NANOSECOND,
        copies: attribution.copies.clone(),
        dropped_records: attribution.lost_records(span.end.is_some()),
    };
    summary.derive_idle_share();
    summary
}

/// A node's time is that of its kernels, as the vendors' profilers have it, or else that of its copies.
/// None where it only put work into a graph.
fn own_time(
    vendor: &Vendor,
    account: &Account,
    counted: Option<&Statistics>,
    doubtful: bool,
) -> Option<Metric> {
    let native = account.kernels.statistics();
    let Some(typical) = native.as_ref().or(counted) else {
        let copies = account.copies.statistics();
        return match (account.launching_calls, account.captured_calls) {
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
    let untimed = account.launching_calls.saturating_sub(timed);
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

fn add_named(report: &mut Report, vendor: &Vendor, rows: Vec<&Named>, doubtful: bool) {
    for row in rows {
        let times = match row.kind {
            Kind::GpuKernel => &row.account.kernels,
            _ => &row.account.copies,
        };
        let node = report.child(row.parent, row.kind, &row.label);
        let Some((calls, node)) = times.statistics().zip(node) else {
            continue;
        };
        let mut time = lower_bound_if(vendor, doubtful, calls.metric(NANOSECOND));
        // The Kokkos kernel keeps the self time, so that it is ranked, and ranked once.
        time.exclusive = row.breakdown.then_some(0.0);
        node.calls = calls.count();
        node.backend = Some(vendor.backend.as_str().into());
        node.metrics.insert(GPU_TIME.into(), time);
        set_details(node, &row.account);
    }
}
