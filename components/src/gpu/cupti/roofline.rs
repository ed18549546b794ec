//! `gpu_roofline`: the metrics that give a kernel's operations and bytes.

use kroof_core::component::{Report, Unavailable};
use kroof_core::profile::Precision::{self, Fp16, Fp32, Fp64, Fp64Tensor};
use kroof_core::profile::{Level, Note, Work};
use kroof_cuda::cupti::Chip;

use super::quantity::Quantity;
use crate::gpu::samples::Counted;
use crate::gpu::work::{self, Count, Totals};

/// Many GPUs lack some of these.
const TENSOR: [(Precision, &str); 1] = [(Fp64Tensor, "sm__ops_path_tensor_src_fp64.sum")];
/// Each with the letter of its instructions, and their lanes: one on halves works on a pair.
const ORDINARY: [(Precision, char, u32); 3] = [(Fp64, 'd', 1), (Fp32, 'f', 1), (Fp16, 'h', 2)];
const OTHERS: [(Count, &str); 4] = [
    (Count::Instructions, "smsp__inst_executed.sum"),
    (Count::Bytes(Level::L1), "l1tex__t_bytes.sum"),
    (Count::Bytes(Level::L2), "lts__t_bytes.sum"),
    (Count::Bytes(Level::Dram), "dram__bytes.sum"),
];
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
        for (precision, metric) in TENSOR {
            roofline.add(chip, Count::Fused(precision), metric, true)?;
        }
        for (count, metric) in OTHERS {
            // A GPU that shares the host's memory has no DRAM.
            roofline.add(chip, count, metric, count == Count::Bytes(Level::Dram))?;
        }
        for (precision, letter, lanes) in ORDINARY {
            let term = |flops, operation| {
                format!(
                    "{flops} * smsp__sass_thread_inst_executed_op_{letter}{operation}_pred_on.sum"
                )
            };
            let plain = format!("{} + {}", term(lanes, "add"), term(lanes, "mul"));
            let fused = term(2 * lanes, "fma");
            roofline.add(chip, Count::Plain(precision), &plain, false)?;
            roofline.add(chip, Count::Fused(precision), &fused, false)?;
        }
        Ok(roofline)
    }

    fn add(
        &mut self,
        chip: &Chip,
        count: Count,
        formula: &str,
        optional: bool,
    ) -> kroof_cuda::Result<()> {
        let quantity = Quantity::new("", formula);
        let reason = format!("this GPU cannot count {}", quantity.formula());
        if let Some(quantity) = quantity.on(chip)? {
            self.quantities.push(quantity);
            self.counts.push(count);
        } else if !optional {
            let remedy = "choose among its metrics with KROOF_CUPTI_METRICS instead";
            return Err(Unavailable::new(reason, remedy));
        }
        Ok(())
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
        let thread_instructions = 32.0 * totals.of(Count::Instructions)?;
        let seem_real =
            plain(Fp16)? > 0.0 || fused_halves / 4.0 > REAL_FP16_SHARE * thread_instructions;
        let counts_halves = self.fp16.unwrap_or(seem_real);
        let mut parts = Vec::new();
        for (of, ..) in ORDINARY {
            let is_real = of != Fp16 || counts_halves;
            parts.push((of, plain(of)?, if is_real { fused(of)? } else { 0.0 }));
        }
        parts.extend((TENSOR.iter()).filter_map(|&(of, _)| Some((of, 0.0, fused(of)?))));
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
