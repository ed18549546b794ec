//! The metrics behind each count of `gpu_roofline`. A formula's alternatives, for other chips, are parted by `|`.

use kroof_core::profile::{GpuCounter, Level, Precision};

use crate::gpu::work::Count;

/// How much a count is needed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Need {
    Required,
    /// Some chips lack it.
    Optional,
    /// Likewise; and it takes a pass of its own, so it is read only once a kernel has used tensor cores.
    Deferred,
}

/// All but the deferred ones fit in two passes on most chips: one for the hardware, and one for patched code.
pub fn all() -> Vec<(Count, String, Need)> {
    use {GpuCounter::*, Need::*, Precision::*};
    let sum = |prefix: &str, names: &[&str]| {
        Vec::from_iter(names.iter().map(|it| format!("{prefix}{it}.sum"))).join(" + ")
    };
    let plain = |name| sum("", &[name]);
    let mut all = vec![
        (
            Count::Counter(Instructions),
            plain("smsp__inst_executed"),
            Required,
        ),
        (Count::Bytes(Level::L1), plain("l1tex__t_bytes"), Required),
        (Count::Bytes(Level::L2), plain("lts__t_bytes"), Required),
        // A GPU that shares the host's memory has no DRAM.
        (Count::Bytes(Level::Dram), plain("dram__bytes"), Optional),
    ];
    // An instruction on halves works on a pair, and so do Blackwell's `fadd2` and its kin.
    for (precision, letter, lanes) in [(Fp64, 'd', 1), (Fp32, 'f', 1), (Fp16, 'h', 2)] {
        let formula = |flops: u32, operations: &[&str]| {
            let terms = |flops, pair| {
                let term = |it| {
                    format!(
                        "{flops} * smsp__sass_thread_inst_executed_op_{letter}{it}{pair}_pred_on.sum"
                    )
                };
                Vec::from_iter(operations.iter().map(term)).join(" + ")
            };
            let single = terms(flops, "");
            if precision == Fp32 {
                format!("{single} + {} | {single}", terms(2 * flops, "2"))
            } else {
                single
            }
        };
        all.push((
            Count::Plain(precision),
            formula(lanes, &["add", "mul"]),
            Required,
        ));
        all.push((
            Count::Fused(precision),
            formula(2 * lanes, &["fma"]),
            Required,
        ));
    }
    let tensor = |names: &[&str]| sum("sm__ops_path_tensor_src_", names);
    let halves = [
        &["fp16"][..],
        &["fp16_dst_fp16", "fp16_dst_fp32"],
        &["fp16_dst_fp16", "fp16_bf16_tf32_dst_fp32"],
    ];
    all.extend([
        (Count::Fused(Fp64Tensor), tensor(&["fp64"]), Optional),
        (
            Count::Fused(Tf32Tensor),
            tensor(&["tf32_dst_fp32"]),
            Deferred,
        ),
        (
            Count::Fused(Bf16Tensor),
            tensor(&["bf16_dst_fp32"]),
            Deferred,
        ),
        (
            Count::Fused(Fp16Tensor),
            halves.map(tensor).join(" | "),
            Deferred,
        ),
        (Count::Fused(Int8Tensor), tensor(&["int8"]), Deferred),
    ]);
    let patched = |names: &[&str]| sum("smsp__sass_", names);
    let arithmetic = |letter| {
        sum(
            &format!("smsp__sass_thread_inst_executed_op_{letter}"),
            &["add_pred_on", "mul_pred_on", "fma_pred_on"],
        )
    };
    let for_diagnoses = [
        (Nanoseconds, plain("gpu__time_duration")),
        (Cycles, plain("sm__cycles_elapsed")),
        (ActiveCycles, plain("sm__cycles_active")),
        (WarpCycles, plain("sm__warps_active")),
        (TensorCycles, plain("sm__pipe_tensor_cycles_active")),
        (SpecialInstructions, plain("sm__inst_executed_pipe_xu")),
        (ThreadInstructions, patched(&["thread_inst_executed"])),
        (Fp64Instructions, arithmetic('d')),
        (Fp32Instructions, arithmetic('f')),
        (GlobalInstructions, patched(&["inst_executed_op_global"])),
        (
            AtomicInstructions,
            sum("smsp__sass_inst_executed_op_global_", &["red", "atom"]),
        ),
        (GlobalBytes, patched(&["data_bytes_mem_global"])),
        (GlobalSectors, patched(&["sectors_mem_global"])),
        (GlobalLines, patched(&["l1tex_tags_mem_global"])),
        (LocalInstructions, patched(&["inst_executed_op_local"])),
        (LocalSectors, patched(&["sectors_mem_local"])),
        (SharedInstructions, patched(&["inst_executed_op_shared"])),
        (
            SharedAtomicInstructions,
            patched(&["inst_executed_op_shared_atom"]),
        ),
        (SharedBytes, patched(&["data_bytes_mem_shared"])),
        (
            SharedWavefronts,
            patched(&["l1tex_pipe_lsu_wavefronts_mem_shared"]),
        ),
    ];
    all.extend(
        for_diagnoses.map(|(counter, formula)| (Count::Counter(counter), formula, Optional)),
    );
    all
}

#[cfg(test)]
mod tests {
    use kroof_cuda::cupti::Chip;

    use super::super::{legacy, quantity::Quantity};
    use super::*;

    /// What a chip lacks because it has no such unit.
    fn is_absent(chip: &str, count: Count) -> bool {
        use Precision::*;
        let is_mobile = chip.ends_with('B');
        let without_tensors = ["TU116", "TU117"].contains(&chip);
        match count {
            Count::Bytes(Level::Dram) => is_mobile,
            Count::Fused(Fp64Tensor | Tf32Tensor | Bf16Tensor) => {
                chip.starts_with("GV") || chip.starts_with("TU")
            }
            Count::Fused(Int8Tensor) => chip.starts_with("GV") || without_tensors,
            Count::Fused(Fp16Tensor) | Count::Counter(GpuCounter::TensorCycles) => without_tensors,
            _ => false,
        }
    }

    /// The weights are those of Nsight Compute's roofline.
    #[test]
    fn blackwells_packed_instructions_weigh_twice_the_single_ones() {
        let fp32 = [Count::Plain(Precision::Fp32), Count::Fused(Precision::Fp32)];
        let ours = all().into_iter().filter(|it| fp32.contains(&it.0));
        let legacy = legacy::formula("flop_count_sp").unwrap().to_owned();
        for formulas in [ours.map(|it| it.1).collect(), vec![legacy]] {
            let newest = formulas.iter().filter_map(|it| it.split(" | ").next());
            let terms: Vec<_> = newest.flat_map(|it| Quantity::new("", it).terms).collect();
            let weights = ["fadd", "fmul", "ffma", "fadd2", "fmul2", "ffma2"].map(|name| {
                let is_named = |term: &&(f64, String)| term.1.contains(&format!("_{name}_"));
                terms
                    .iter()
                    .filter(is_named)
                    .map(|term| term.0)
                    .sum::<f64>()
            });
            assert_eq!(weights, [1.0, 1.0, 2.0, 2.0, 2.0, 4.0]);
        }
    }

    #[test]
    fn every_chip_from_volta_to_blackwell_has_every_metric_that_is_used() {
        let chips = Chip::all(&kroof_tests::nvperf_library()).unwrap();
        let names: Vec<_> = chips.iter().map(Chip::name).collect();
        for known in [
            "GV100", "TU102", "GA100", "GA102", "AD102", "GH100", "GB100", "GB202",
        ] {
            assert!(names.contains(&known), "{names:?}");
        }
        let mut missing = Vec::new();
        for chip in &chips {
            let (name, mut quantities) = (chip.name(), Vec::new());
            for (count, formula, need) in all() {
                match Quantity::on(chip, "", &formula) {
                    Some(quantity) => quantities.push((quantity, need)),
                    None if is_absent(name, count) => {}
                    None => missing.push(format!("{name}: {formula}")),
                }
            }
            let metrics = |quantities: &mut dyn Iterator<Item = &Quantity>| -> Option<usize> {
                let names: Vec<_> = quantities
                    .flat_map(|it| &it.terms)
                    .map(|it| it.1.as_str())
                    .collect();
                chip.passes(&names).unwrap()
            };
            let usual = metrics(
                &mut quantities
                    .iter()
                    .filter(|it| it.1 != Need::Deferred)
                    .map(|it| &it.0),
            );
            assert!(
                usual.is_some_and(|it| it <= 3)
                    && (usual == Some(2) || !["GA100", "GH100"].contains(&name)),
                "{name}: {usual:?}"
            );
            assert!(
                metrics(&mut quantities.iter().map(|it| &it.0)).is_some(),
                "{name}"
            );
            let has_pairs = quantities.iter().any(|it| it.0.formula().contains("ffma2"));
            assert!(has_pairs || name != "GB100");

            let mut old = Vec::new();
            for (old_name, formula) in legacy::all() {
                // Blackwell has no such cache for constants.
                let is_gone = name.ends_with('B') && formula.contains("dram")
                    || name.starts_with("GB") && formula.contains("imc_miss");
                match Quantity::on(chip, old_name, formula) {
                    Some(quantity) => old.push(quantity),
                    None if is_gone => {}
                    None => missing.push(format!("{name}: {old_name}")),
                }
            }
            assert!(
                metrics(&mut old.iter()).is_some(),
                "{name} refuses the suffix of a legacy name"
            );
        }
        assert!(missing.is_empty(), "{missing:#?}");
    }
}
