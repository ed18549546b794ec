//! `cupti_metrics`: the user's metrics, for each kernel and summed up the tree.

use kroof_core::component::{PathId, PerPath, Report, Unavailable};
use kroof_core::profile::Metric;
use kroof_core::settings::Settings;
use kroof_cuda::cupti::Chip;

use super::METRIC_NAMES;
use super::ledger::Ledger;
use super::quantity::Quantity;
use super::tally::{OUTSIDE_KOKKOS, Tally};
use super::times::is_cuda_kernel;

/// Each name costs milliseconds to check, and every few of them a pass.
const MAX_METRICS: usize = 256;

/// The metrics that were asked for.
#[derive(Default)]
pub struct Request {
    pub known: Vec<Quantity>,
    pub unknown: Vec<(String, Unavailable)>,
}

impl Request {
    pub fn resolve(settings: &Settings, chip: &Chip) -> Result<Self, Unavailable> {
        let names = settings.list(&METRIC_NAMES);
        if names.len() > MAX_METRICS {
            let reason = format!(
                "KROOF_CUPTI_METRICS has {} names, and the limit is {MAX_METRICS}",
                names.len()
            );
            return Err(Unavailable::new(reason, "spread them over several runs"));
        }
        let mut request = Self::default();
        for name in names {
            match Quantity::resolve(name, chip)? {
                Ok(quantity) => request.known.push(quantity),
                Err(why) => request.unknown.push((name.into(), why)),
            }
        }
        Ok(request)
    }

    /// Fails if there is nothing to count.
    pub fn usable(&self) -> Result<(), Unavailable> {
        match (self.known.is_empty(), self.unknown.first()) {
            (false, _) => Ok(()),
            (true, Some((_, why))) => Err(why.clone()),
            (true, None) => Err(Unavailable::new(
                "KROOF_CUPTI_METRICS names no metric",
                "set it, for example to dram__bytes.sum,gld_efficiency",
            )),
        }
    }

    /// The known metrics are the first of each tally's series.
    pub fn report(&self, report: &mut Report, tallies: &PerPath<Tally>, ledger: &Ledger) {
        let uncounted = Tally::default();
        for (index, quantity) in self.known.iter().enumerate() {
            for (path, node) in report.nodes().filter(|(_, node)| is_cuda_kernel(node)) {
                let tally = tallies.get(path).unwrap_or(&uncounted);
                if !(tally.driver_work && tally.series.is_empty()) {
                    node.metrics
                        .insert(quantity.name.clone(), metric(quantity, tally, index));
                }
            }
            for row in ledger.outside_kernels() {
                if let Some(node) = report.child(row.parent, row.kind, &row.label) {
                    let (reason, remedy) = OUTSIDE_KOKKOS;
                    node.metrics
                        .insert(quantity.name.clone(), Metric::missing(reason, remedy));
                }
            }
            if quantity.is_sum() {
                report.sum_up(&quantity.name);
            }
            for (_, node) in report.nodes() {
                node.metrics
                    .entry(quantity.name.clone())
                    .and_modify(|metric| metric.unit.clone_from(&quantity.unit));
            }
            if quantity.formula() != quantity.name {
                report.note(format!("{} = {}", quantity.name, quantity.formula()));
            }
        }
        for (name, why) in &self.unknown {
            report.set(
                PathId::ROOT,
                name,
                Metric::missing(&why.reason, &why.remedy),
            );
        }
    }
}

fn metric(quantity: &Quantity, tally: &Tally, index: usize) -> Metric {
    let launches = tally.schedule.launches();
    let Some((series, total)) = tally
        .series
        .get(index)
        .and_then(|series| Some((series, series.total(launches)?)))
    else {
        let (reason, remedy) = tally.why_missing();
        return Metric::missing(reason, remedy);
    };
    let counted = series.samples.count();
    let mut metric = Metric {
        total: quantity.is_sum().then_some(total),
        mean: Some(total / launches as f64),
        min: series.extremes.map(|extremes| extremes.0),
        max: series.extremes.map(|extremes| extremes.1),
        measured_calls: (counted < launches).then_some(counted),
        ..Metric::default()
    };
    if counted < launches && tally.split {
        metric.mark_estimate(
            "the passes were taken on different launches, which are taken to do the same work",
        );
    } else if counted < launches {
        metric.mark_estimate(
            "it is scaled from a sample of the launches; KROOF_CUPTI_EXACT=on counts them all",
        );
    }
    if series.unweighted && !quantity.is_sum() {
        metric
            .mark_estimate("the GPU kernels of a call are averaged without regard to their times");
    }
    metric
}
