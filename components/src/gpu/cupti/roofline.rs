//! `gpu_roofline`: the metrics that give a kernel's operations and bytes.

use kroof_core::component::{Report, Unavailable};
use kroof_core::profile::Precision::{self, Fp16, Fp32, Fp64, Fp64Tensor};
use kroof_core::profile::{GpuCounter, Note, Work};
use kroof_cuda::cupti::Chip;

use super::formulas::{self, Need};
use super::quantity::Quantity;
use crate::gpu::samples::Counted;
use crate::gpu::work::{self, Count, Totals};

/// Half-precision FMAs are real if they are this share of a kernel's instructions. Those with
/// which the compiler loads constants were at most 1.3% in the kernels measured.
const REAL_FP16_SHARE: f64 = 0.1;

/// The counts that the roofline needs.
#[derive(Clone, Default)]
pub struct Roofline {
    pub quantities: Vec<Quantity>,
    /// What each of them counts.
    counts: Vec<Count>,
    /// Whether half-precision FMAs count; none to decide for each kernel.
    fp16: Option<bool>,
}

impl Roofline {
    pub fn on(chip: &Chip, fp16: &str) -> Result<Self, Unavailable> {
        let mut roofline = Self {
            fp16: (fp16 != "auto").then_some(fp16 == "on"),
            ..Self::default()
        };
        for (count, formula, need) in formulas::all() {
            if let Some(quantity) = Quantity::on(chip, "", &formula) {
                roofline.quantities.push(Quantity {
                    is_deferred: need == Need::Deferred,
                    ..quantity
                });
                roofline.counts.push(count);
            } else if need == Need::Required {
                let remedy = "choose among its metrics with KROOF_CUPTI_METRICS instead";
                return Err(Unavailable::new(
                    format!("this GPU cannot count {formula}"),
                    remedy,
                ));
            }
        }
        Ok(roofline)
    }

    /// Whether a launch with these `values` of its quantities needs the deferred ones; none if they cannot tell.
    pub fn uses_tensor_cores(&self, values: &[Option<f64>]) -> Option<bool> {
        let of = |count| Some(values[self.counts.iter().position(|&it| it == count)?]);
        let Some((tensor, cycles)) = of(Count::Counter(GpuCounter::TensorCycles))
            .zip(of(Count::Counter(GpuCounter::Cycles)))
        else {
            return Some(false);
        };
        // The compiler loads constants with half-precision FMAs, which pass through the same pipe.
        let is_double = of(Count::Fused(Fp64Tensor)).flatten() > Some(0.0);
        match of(Count::Fused(Fp16)).flatten() {
            Some(flops) => Some(tensor? > flops / 16.0 + 0.01 * cycles? && !is_double),
            // They are counted in another pass, and may be real arithmetic that keeps the pipe busy.
            None => (is_double || tensor? <= 0.11 * cycles?).then_some(false),
        }
    }

    /// Its quantities are each kernel's series from `first` on.
    pub fn report(&self, report: &mut Report, counted: &Counted, first: usize) {
        work::report(report, counted, (first, &self.counts), |totals, work| {
            self.add_flops(totals, work);
        });
    }

    fn add_flops(&self, totals: &Totals, work: &mut Work) -> Option<()> {
        let plain = |precision| totals.of(Count::Plain(precision));
        let fused = |precision| totals.of(Count::Fused(precision));
        let fused_halves = fused(Fp16)?;
        let thread_instructions = 32.0 * totals.of(Count::Counter(GpuCounter::Instructions))?;
        let seem_real =
            plain(Fp16)? > 0.0 || fused_halves / 4.0 > REAL_FP16_SHARE * thread_instructions;
        let counts_halves = self.fp16.unwrap_or(seem_real);
        let mut parts = Vec::new();
        for of in [Fp64, Fp32, Fp16] {
            let is_real = of != Fp16 || counts_halves;
            parts.push((of, plain(of)?, if is_real { fused(of)? } else { 0.0 }));
        }
        let tensors = Precision::ALL.into_iter().filter(|it| it.is_tensor());
        let tensors = tensors.filter_map(|of| Some((of, 0.0, fused(of)?)));
        parts.extend(tensors.filter(|it| it.0 == Fp64Tensor || it.2 > 0.0));
        work.flops_by_precision = (parts.iter())
            .map(|&(of, plain, fused)| (of, plain + fused))
            .collect();
        let flops: f64 = work.flops_by_precision.values().sum();
        work.flops = Some(flops);
        work.fma_flops = Some(parts.iter().map(|part| part.2).sum());
        if !counts_halves && fused_halves > 0.01 * flops {
            work.note("a few half-precision FMAs are left out, since the compiler also loads constants with them; KROOF_GPU_FP16=on counts them");
        } else if work.flops_by_precision[&Fp16] > 0.01 * flops {
            work.mark_estimate(Note::HalvesAsPairs);
        }
        Some(())
    }
}
