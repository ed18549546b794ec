//! `gpu_roofline`: each kernel's operations and bytes.

use kroof_core::component::{PerPath, Report, Unavailable};
use kroof_core::profile::{
    Amount, Device, GPU_TIME, Level, Metric, Node, Note, Precision, Source, Work,
};
use kroof_core::sampling::judge;
use kroof_cuda::cupti::Chip;

use super::ledger::Ledger;
use super::quantity::Quantity;
use super::tally::{OUTSIDE_KOKKOS, Series, Tally};
use super::times::is_cuda_kernel;

const TENSOR: &str = "fp64_tensor";
const LEVELS: [(&str, &str); 3] = [
    ("L1", "l1tex__t_bytes.sum"),
    ("L2", "lts__t_bytes.sum"),
    ("DRAM", "dram__bytes.sum"),
];
/// Half-precision FMAs are real if they are this share of a kernel's instructions. Those with
/// which the compiler loads constants were at most 1.3% in the kernels measured.
const REAL_FP16_SHARE: f64 = 0.1;

/// Counted calls whose time is off the mean by more than this share do not stand for the others.
const TYPICAL: f64 = 0.2;
/// In shorter kernels, counting itself changes the time by that much.
const LONG_SECONDS: f64 = 20e-6;

/// The counts that the roofline needs.
pub struct Roofline {
    pub quantities: Vec<Quantity>,
    /// Whether half-precision FMAs count; none to decide for each kernel.
    fp16: Option<bool>,
}

impl Roofline {
    pub fn on(chip: &Chip, fp16: &str) -> Result<Self, Unavailable> {
        let mut wanted = vec![
            Quantity::new(TENSOR, "sm__ops_path_tensor_src_fp64.sum"),
            Quantity::new("warp instructions", "smsp__inst_executed.sum"),
        ];
        wanted.extend(LEVELS.map(|(level, metric)| Quantity::new(level, metric)));
        // An instruction on halves works on a pair.
        for (precision, letter, lanes) in [("fp64", 'd', 1), ("fp32", 'f', 1), ("fp16", 'h', 2)] {
            let term = |flops, operation| {
                format!(
                    "{flops} * smsp__sass_thread_inst_executed_op_{letter}{operation}_pred_on.sum"
                )
            };
            wanted.push(Quantity::new(
                precision,
                &format!("{} + {}", term(lanes, "add"), term(lanes, "mul")),
            ));
            wanted.push(Quantity::new(
                &format!("{precision} fma"),
                &term(2 * lanes, "fma"),
            ));
        }
        let mut quantities = Vec::new();
        for quantity in wanted {
            // Many cards have no fp64 tensor cores, and those that share the host's memory no DRAM.
            let (optional, formula) = (
                [TENSOR, "DRAM"].contains(&quantity.name.as_str()),
                quantity.formula(),
            );
            match quantity.on(chip)? {
                Some(quantity) => quantities.push(quantity),
                None if optional => {}
                None => {
                    let remedy = "choose among its metrics with KROOF_CUPTI_METRICS instead";
                    return Err(Unavailable::new(
                        format!("this card cannot count {formula}"),
                        remedy,
                    ));
                }
            }
        }
        Ok(Self {
            quantities,
            fp16: (fp16 != "auto").then_some(fp16 == "on"),
        })
    }

    /// Its quantities are each tally's series from `first` on. The times are already in the report.
    pub fn report(
        &self,
        report: &mut Report,
        tallies: &PerPath<Tally>,
        first: usize,
        ledger: &Ledger,
    ) {
        let uncounted = Tally::default();
        for (path, node) in report.nodes().filter(|(_, node)| is_cuda_kernel(node)) {
            let tally = tallies.get(path).unwrap_or(&uncounted);
            let mut counts = Counts {
                roofline: self,
                by_time: None,
                launching_calls: ledger
                    .accounts
                    .get(path)
                    .map_or(0, |account| account.launching_calls),
                tally,
                series: tally.series.get(first..).unwrap_or_default(),
            };
            counts.by_time = counts.calls_by_time(node);
            node.work = Some(Box::new(counts.work(node)));
        }
        for row in ledger.outside_kernels() {
            if let Some(node) = report.child(row.parent, row.kind, &row.label) {
                let (reason, remedy) = OUTSIDE_KOKKOS;
                node.work = Some(Box::new(Work {
                    incomplete: Some(format!("{reason}; {remedy}")),
                    ..uncounted_work(node)
                }));
            }
        }
    }
}

fn uncounted_work(node: &Node) -> Work {
    let seconds = node.metrics.get(GPU_TIME).and_then(|time| time.exclusive);
    Work {
        device: Some(Device::Gpu),
        source: Some(Source::Cupti),
        seconds,
        ..Work::default()
    }
}

/// One kernel's samples.
struct Counts<'a> {
    roofline: &'a Roofline,
    tally: &'a Tally,
    series: &'a [Series],
    /// The calls that ran a GPU kernel; one over an empty range does not.
    launching_calls: u64,
    /// How many calls like the counted ones would take the kernel's time, where that is the better scale.
    by_time: Option<f64>,
}

impl Counts<'_> {
    fn series(&self, name: &str) -> Option<&Series> {
        self.series.get(
            self.roofline
                .quantities
                .iter()
                .position(|quantity| quantity.name == name)?,
        )
    }

    fn total(&self, name: &str) -> Option<f64> {
        let series = self.series(name)?;
        let total = series.total(self.tally.schedule.launches())?;
        Some(self.by_time.map_or(total, |calls| {
            let samples = series.samples.count() - self.tally.empty_samples;
            calls * series.sum / samples.max(1) as f64
        }))
    }

    /// Where the counted calls are larger or smaller than the rest, scaling by calls would give a
    /// rate that no call had. Scaling by time keeps the rate that was measured.
    fn calls_by_time(&self, node: &Node) -> Option<f64> {
        let (times, bytes) = (self.tally.times.as_ref()?, &self.series("L1")?.samples);
        let counted_mean = 1e-9 * times.sum() as f64 / times.count() as f64;
        let (seconds, launches) = (
            uncounted_work(node).seconds?,
            self.tally.schedule.launches(),
        );
        let working = self.launching_calls.min(launches);
        let mean = seconds / working.max(1) as f64;
        let may_vary = bytes.count() < launches
            && (bytes.count() == 1 || bytes.spread(0, Amount::Bytes).is_some());
        let untypical =
            counted_mean.max(mean) > LONG_SECONDS && (counted_mean / mean - 1.0).abs() > TYPICAL;
        if may_vary && untypical {
            return Some(seconds / counted_mean);
        }
        (bytes.count() < launches && working < launches).then_some(working as f64)
    }

    fn work(&self, node: &Node) -> Work {
        let mut work = uncounted_work(node);
        if self.tally.driver_work && self.series.is_empty() {
            work.flops = Some(0.0);
            work.incomplete = Some(
                "the driver did it as a fill or a copy, whose traffic counters do not see".into(),
            );
            return work;
        }
        let only_empty = |series: &Series| series.samples.count() == self.tally.empty_samples;
        if self.launching_calls > 0
            && self.tally.empty_samples > 0
            && self.series.iter().any(only_empty)
        {
            work.incomplete =
                Some("the calls that were counted had an empty range; --exact counts all".into());
            return work;
        }
        work.counted_calls = self
            .series
            .iter()
            .map(|series| series.samples.count())
            .min()
            .unwrap_or(0);
        work.bytes = LEVELS
            .iter()
            .filter_map(|(level, _)| Some((Level::from(*level), self.total(level)?)))
            .collect();
        self.add_flops(&mut work);
        if work.counted_calls == 0 {
            let (reason, remedy) = self.tally.why_missing();
            work.incomplete = Some(format!("{reason}; {remedy}"));
            return work;
        }
        let mut flops = ["fp64 fma", "fp64", "fp32 fma", "fp32", TENSOR];
        flops.sort_by(|a, b| {
            self.total(b)
                .unwrap_or(0.0)
                .total_cmp(&self.total(a).unwrap_or(0.0))
        });
        let spread = |quantity, name| self.series(quantity)?.samples.spread(0, name);
        work.spread = spread(flops[0], Amount::Flops).or_else(|| spread("L1", Amount::Bytes));

        let (launches, measured) = (self.tally.schedule.launches(), work.seconds);
        let time = node.metrics.get(GPU_TIME);
        if time.is_some_and(|time| time.mean.is_some()) {
            judge(&mut work, launches, time, measured);
            // The mean of the other launches does not stand for counted ones that did other work.
            if work.spread.is_some() || self.by_time.is_some() || self.launching_calls < launches {
                work.seconds = measured;
            } else if let Some(time) = time.filter(|_| self.tally.unsettled > 0) {
                match mean_without_slowest(time, self.tally.unsettled) {
                    Some(mean) => work.seconds = Some(mean * launches as f64),
                    None => work.note("it was timed only just after counted launches, when memory can be a sixth slower; --exact times it in a run of its own"),
                }
            }
        }
        if self.by_time.is_some() {
            work.mark_estimate(Note::ScaledByTime);
        }
        if self.tally.split {
            work.mark_estimate(Note::SplitPasses);
        }
        work
    }

    fn add_flops(&self, work: &mut Work) -> Option<()> {
        let parts = |precision| {
            Some((
                precision,
                self.total(precision)?,
                self.total(&format!("{precision} fma"))?,
            ))
        };
        let mut parts = [parts("fp64")?, parts("fp32")?, parts("fp16")?];
        let (_, plain_halves, fused_halves) = parts[2];
        let thread_instructions = 32.0 * self.total("warp instructions")?;
        let seem_real =
            plain_halves > 0.0 || fused_halves / 4.0 > REAL_FP16_SHARE * thread_instructions;
        let counts_halves = self.roofline.fp16.unwrap_or(seem_real);
        if !counts_halves {
            parts[2].2 = 0.0;
        }
        work.flops_by_precision = parts
            .iter()
            .map(|&(precision, plain, fused)| (precision.into(), plain + fused))
            .collect();
        work.flops_by_precision
            .extend(self.total(TENSOR).map(|flops| (TENSOR.into(), flops)));
        let flops: f64 = work.flops_by_precision.values().sum();
        work.flops = Some(flops);
        work.fma_flops =
            Some(parts.iter().map(|part| part.2).sum::<f64>() + self.total(TENSOR).unwrap_or(0.0));
        if !counts_halves && fused_halves > 0.01 * flops {
            work.note("a few half-precision FMAs are left out, since the compiler also loads constants with them; KROOF_GPU_FP16=on counts them");
        } else if work.flops_by_precision[&Precision::Fp16] > 0.01 * flops {
            work.mark_estimate(Note::HalvesAsPairs);
        }
        Some(())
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
    fn launches_on_an_unsettled_card_are_left_out_of_the_mean() {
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
