//! `cupti_metrics`: the user's metrics, for each kernel and summed up the tree.

use kroof_core::component::{PathId, Report, Unavailable};
use kroof_core::profile::Metric;
use kroof_core::settings::Settings;
use kroof_core::warnings::Warnings;
use kroof_cuda::cupti::Chip;

use super::quantity::Quantity;
use super::settings::METRIC_NAMES;
use crate::gpu::samples::{Counted, KernelSamples};
use crate::gpu::vendor::Vendor;

/// Each name costs milliseconds to check, and every few of them a pass.
const MAX_METRICS: usize = 256;

/// The metrics that were asked for.
#[derive(Clone, Default)]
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

    /// Warns of the unknown names, and fails if there is nothing to count.
    pub fn check(&self, warnings: &Warnings) -> Result<(), Unavailable> {
        // The first becomes the component's own reason if none is left.
        for (_, why) in self.unknown.iter().skip(usize::from(self.known.is_empty())) {
            warnings.add("unknown_metric", why.to_string());
        }
        match (self.known.is_empty(), self.unknown.first()) {
            (false, _) => Ok(()),
            (true, Some((_, why))) => Err(why.clone()),
            (true, None) => Err(Unavailable::new(
                "KROOF_CUPTI_METRICS names no metric",
                "set it, for example to dram__bytes.sum,gld_efficiency",
            )),
        }
    }

    /// The known metrics are the first of each kernel's series.
    pub fn report(&self, report: &mut Report, counted: &Counted) {
        for (index, quantity) in self.known.iter().enumerate() {
            counted.each_kernel(report, |node, kernel, _| {
                if !(kernel.driver_work && kernel.series.is_empty()) {
                    let metric = metric(counted.vendor, quantity, kernel, index);
                    node.metrics.insert(quantity.name.clone(), metric);
                }
            });
            counted.each_outside(report, |node, why| {
                let metric = Metric::missing(why.reason, why.remedy);
                node.metrics.insert(quantity.name.clone(), metric);
            });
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

fn metric(vendor: &Vendor, quantity: &Quantity, kernel: &KernelSamples, index: usize) -> Metric {
    let launches = kernel.schedule.launches();
    let series = kernel.series.get(index);
    let Some((series, total)) = series.zip(series.and_then(|series| series.total(launches))) else {
        let why = kernel.why_missing().explain(vendor);
        return Metric::missing(why.reason, why.remedy);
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
    if counted < launches && kernel.split {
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
