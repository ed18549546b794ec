//! Scales a kernel's samples to the operations, bytes and time of all its calls.

use kroof_core::component::Report;
use kroof_core::profile::{
    Amount, Device, GPU_TIME, GpuCounter, Inspection, Level, Metric, Node, Note, Precision, Work,
};
use kroof_core::sampling::judge;

use super::samples::{Counted, KernelSamples, Series};
use super::vendor::Vendor;

/// What one of the roofline's quantities counts.
#[derive(Clone, Copy, PartialEq)]
pub enum Count {
    Bytes(Level),
    /// The FLOPs of additions and multiplications.
    Plain(Precision),
    /// The FLOPs of fused multiply-adds and matrix products.
    Fused(Precision),
    Counter(GpuCounter),
}

/// Gives each kernel its work. Its series from `first` on are `counts`, and its time is in the report.
///
/// What the counts of arithmetic mean differs by vendor, so `add_flops` turns them into FLOPs.
pub fn report(
    report: &mut Report,
    counted: &Counted,
    (first, counts): (usize, &[Count]),
    add_flops: impl Fn(&Totals, &mut Work),
) {
    let vendor = counted.vendor;
    counted.each_kernel(report, |node, kernel, launching_calls| {
        let mut totals = Totals {
            vendor,
            counts,
            kernel,
            series: kernel.series.get(first..).unwrap_or_default(),
            launching_calls,
            by_time: None,
        };
        totals.by_time = totals.calls_by_time(node);
        let work = totals.work(node, &add_flops);
        let counter = |it| Some((it, totals.of(Count::Counter(it))?));
        let counters = GpuCounter::ALL.into_iter().filter_map(counter).collect();
        node.inspection = work.incomplete.is_none().then(|| {
            Box::new(Inspection {
                counters,
                ..Inspection::default()
            })
        });
        node.work = Some(Box::new(work));
    });
    counted.each_outside(report, |node, why| {
        node.work = Some(Box::new(Work {
            incomplete: Some(why.to_string()),
            ..uncounted_work(vendor, node)
        }));
    });
    counted.describe_code(report);
}

fn uncounted_work(vendor: &Vendor, node: &Node) -> Work {
    Work {
        device: Some(Device::Gpu),
        source: Some(vendor.source),
        seconds: node.metrics.get(GPU_TIME).and_then(|time| time.exclusive),
        ..Work::default()
    }
}

/// One kernel's counts, over all of its calls.
pub struct Totals<'a> {
    vendor: &'a Vendor,
    counts: &'a [Count],
    kernel: &'a KernelSamples,
    series: &'a [Series],
    /// The calls that ran a GPU kernel; one over an empty range does not.
    launching_calls: u64,
    /// How many calls like the counted ones would take the kernel's time, where that is the better scale.
    by_time: Option<f64>,
}

impl Totals<'_> {
    fn series(&self, count: Count) -> Option<&Series> {
        let place = self.counts.iter().position(|&known| known == count)?;
        self.series.get(place)
    }

    /// None if it was not counted.
    pub fn of(&self, count: Count) -> Option<f64> {
        let series = self.series(count)?;
        let total = series.total(self.kernel.schedule.launches())?;
        Some(self.by_time.map_or(total, |calls| {
            let samples = series.samples.count() - self.kernel.empty_samples;
            calls * series.sum / samples.max(1) as f64
        }))
    }

    /// Where the counted calls are larger or smaller than the rest, scaling by calls would give a
    /// rate that no call had. Scaling by time keeps the rate that was measured.
    fn calls_by_time(&self, node: &Node) -> Option<f64> {
        self.kernel.times.as_ref()?;
        let bytes = &self.series(Count::Bytes(Level::L1))?.samples;
        let seconds = uncounted_work(self.vendor, node).seconds?;
        let launches = self.kernel.schedule.launches();
        let working = self.launching_calls.min(launches);
        let mean = seconds / working.max(1) as f64;
        let may_vary = bytes.count() < launches
            && (bytes.count() == 1 || bytes.spread(0, Amount::Bytes).is_some());
        if let Some(counted_mean) = self.kernel.unlike(mean).filter(|_| may_vary) {
            return Some(seconds / counted_mean);
        }
        (bytes.count() < launches && working < launches).then_some(working as f64)
    }

    fn work(&self, node: &Node, add_flops: impl Fn(&Self, &mut Work)) -> Work {
        let mut work = uncounted_work(self.vendor, node);
        if self.kernel.driver_work && self.series.is_empty() {
            work.flops = Some(0.0);
            work.incomplete = Some(
                "the driver did it as a fill or a copy, whose traffic counters do not see".into(),
            );
            return work;
        }
        let only_empty = |series: &Series| series.samples.count() == self.kernel.empty_samples;
        if self.launching_calls > 0
            && self.kernel.empty_samples > 0
            && self.series.iter().any(only_empty)
        {
            work.incomplete =
                Some("the calls that were counted had an empty range; --exact counts all".into());
            return work;
        }
        let needed = self
            .series
            .iter()
            .zip(self.counts)
            .filter(|it| !matches!(it.1, Count::Counter(_)));
        let samples = needed.map(|(series, _)| series.samples.count());
        work.counted_calls = samples.min().unwrap_or(0);
        let bytes = |level| Some((level, self.of(Count::Bytes(level))?));
        work.bytes = Level::ALL.into_iter().filter_map(bytes).collect();
        add_flops(self, &mut work);
        if work.counted_calls == 0 {
            work.incomplete = Some(self.kernel.why_missing().explain(self.vendor).to_string());
            return work;
        }
        // Counts of half precision may be no arithmetic at all.
        let arithmetic = (self.counts.iter().copied()).filter(
            |count| matches!(count, Count::Plain(of) | Count::Fused(of) if *of != Precision::Fp16),
        );
        let total = |count| self.of(count).unwrap_or(0.0);
        let largest = arithmetic.max_by(|&a, &b| total(a).total_cmp(&total(b)));
        let spread = |count, of| self.series(count)?.samples.spread(0, of);
        work.spread = (largest.and_then(|count| spread(count, Amount::Flops)))
            .or_else(|| spread(Count::Bytes(Level::L1), Amount::Bytes));

        let (launches, measured) = (self.kernel.schedule.launches(), work.seconds);
        let time = node.metrics.get(GPU_TIME);
        if time.is_some_and(|time| time.mean.is_some()) {
            judge(&mut work, launches, time, measured);
            // The mean of the other launches does not stand for counted ones that did other work.
            if work.spread.is_some() || self.by_time.is_some() || self.launching_calls < launches {
                work.seconds = measured;
            } else if let Some(time) = time.filter(|_| self.kernel.unsettled > 0) {
                match mean_without_slowest(time, self.kernel.unsettled) {
                    Some(mean) => work.seconds = Some(mean * launches as f64),
                    None => work.note("it was timed only just after counted launches, when memory can be a sixth slower; --exact times it in a run of its own"),
                }
            }
        }
        if self.by_time.is_some() {
            work.mark_estimate(Note::ScaledByTime);
        }
        if self.kernel.split {
            work.mark_estimate(Note::SplitPasses);
        }
        work
    }
}

/// The mean of the timed calls without the `slowest`, or at most half; none if that would be all.
fn mean_without_slowest(time: &Metric, slowest: u64) -> Option<f64> {
    let bins: Vec<_> = time.histogram.bins().collect();
    let calls = bins.iter().map(|bin| bin.1).sum::<u64>();
    let dropped = (slowest < calls).then(|| slowest.min(calls / 2))?;
    let (min, max) = (time.min?, time.max?);
    let (mut sum, mut left) = (time.mean? * calls as f64, dropped);
    for (seconds, count) in bins.into_iter().rev() {
        sum -= seconds.max(min).min(max) * count.min(left) as f64;
        left -= count.min(left);
    }
    Some((sum / (calls - dropped) as f64).max(min))
}

#[cfg(test)]
mod tests {
    use kroof_core::statistics::Statistics;

    use super::mean_without_slowest;

    #[test]
    fn launches_on_an_unsettled_gpu_are_left_out_of_the_mean() {
        let mut calls = Statistics::default();
        [1035; 14]
            .into_iter()
            .chain([1210; 3])
            .for_each(|time| calls.add(time));
        let time = calls.metric(1e-6);
        assert!((mean_without_slowest(&time, 3).unwrap() / 1035e-6 - 1.0).abs() < 0.01);
        assert_eq!(mean_without_slowest(&time, 17), None);
    }
}
