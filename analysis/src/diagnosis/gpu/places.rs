//! A GPU kernel's lines and Views, and what limits them.

use std::collections::{BTreeMap, BTreeSet};

use kroof_core::profile::{Addressing, GpuCounter, GpuOperation, Symbols};

use super::facts::{Facts, SECTOR_BYTES};
use super::samples::Step;
use super::waste::is_wasteful;
use crate::diagnosis::answer::{Line, Pattern, ViewUse};
use crate::diagnosis::claim::percent;
use crate::diagnosis::lines::summed;
use crate::diagnosis::notes::of_missing_file;

/// From this share on, time at none of the user's lines gets a note.
const NOTABLE: f64 = 0.3;

/// The lines by falling share of the warps' time, or the functions where there are none.
pub(super) fn lines(facts: &Facts) -> Vec<Line> {
    let steps = facts.samples.steps.iter();
    let mut lines = summed(
        steps.map(|step| (step.address, step.place.line.as_ref(), step.all())),
        facts.program,
    );
    let has_lines = lines.iter().any(|it| it.line.is_some());
    lines.retain(|it| it.line.is_some() || !has_lines);
    lines
}

/// Each View that it was given, by falling bytes; those of one of so many `ranks`.
pub(super) fn views(facts: &Facts, ranks: f64) -> Vec<ViewUse> {
    let given = facts.inspection.views.iter().map(|it| &it.label);
    let labels: BTreeSet<_> = given
        .filter(|it| !it.is_empty() && !it.starts_with("Kokkos::"))
        .collect();
    // One launch was counted by instruction, and the others may be larger or smaller.
    let all = facts
        .count(GpuCounter::GlobalSectors)
        .map(|it| it * facts.inspected.calls / facts.calls);
    let scale =
        all.map(|all| all / facts.sectors(|_| 1.0))
            .or((!facts.inspected.details.launch_varies).then_some(1.0));
    let view_use = |label: &String| {
        let steps = || {
            facts
                .samples
                .steps
                .iter()
                .filter(|it| it.view == Some(label) && it.access.taken > 0.0)
        };
        let bytes = |skipped| {
            let sectors = steps()
                .filter(|it| it.instruction.operation != skipped)
                .map(|it| it.access.needed);
            steps().next().and(scale).map(|scale| {
                (scale * sectors.sum::<f64>() * SECTOR_BYTES / ranks)
                    .round()
                    .abs()
            })
        };
        let mut patterns = BTreeMap::<_, f64>::new();
        steps().for_each(|step| {
            *patterns.entry(pattern(step, facts)).or_default() += step.access.taken
        });
        let most = patterns
            .into_iter()
            .max_by(|a, b| a.1.total_cmp(&b.1))
            .map(|it| it.0);
        ViewUse {
            label: label.clone(),
            bytes_read: bytes(GpuOperation::Store),
            bytes_written: bytes(GpuOperation::Load),
            pattern: most,
            stride: None,
            footprint: None,
        }
    };
    let mut uses: Vec<_> = labels.into_iter().map(view_use).collect();
    uses.sort_by(|a, b| b.bytes().total_cmp(&a.bytes()));
    uses
}

fn pattern(step: &Step, facts: &Facts) -> Pattern {
    match (is_wasteful(step), step.instruction.addressing) {
        (true, _) if facts.is_scattered(step) => Pattern::Irregular,
        (true, _) => Pattern::Strided,
        (false, Addressing::Uniform) => Pattern::Constant,
        (false, _) => Pattern::Contiguous,
    }
}

pub(super) fn notes(facts: &Facts, has_lines: bool) -> Vec<String> {
    let lineless = facts.samples.share(|step, _| step.place.line.is_none());
    let hottest = facts
        .samples
        .steps
        .iter()
        .max_by(|a, b| a.all().total_cmp(&b.all()));
    let of_code = hottest.and_then(|step| {
        let module = facts.program.module(step.address)?;
        Some(match module.symbols {
            _ if module.is_gpu_library() => return None,
            Some(Symbols::Lines) if has_lines && lineless < NOTABLE => return None,
            Some(Symbols::Lines) if has_lines => format!("{} of its warps' time is at no line of yours: in Kokkos's loop, reduction or scan, or in the compiler's mathematical routines.", percent(lineless)),
            Some(Symbols::Lines) if step.instruction.is_unoptimised => "With -G nothing is inlined, so its time is in Kokkos's functions and not at its lines.".into(),
            Some(Symbols::Lines) => "Its code is all Kokkos's, so it has no lines.".into(),
            Some(Symbols::Functions) if step.place.gpu.is_some() => format!("{} has no line tables for the GPU; compile it with nvcc's `-lineinfo`, which does not slow it, to see lines.", module.name()),
            Some(Symbols::Functions) => format!("{} holds no single cubin of it for this GPU, so its instructions were not judged; build for this GPU's Kokkos_ARCH, with `-lineinfo`.", module.name()),
            _ => of_missing_file(module),
        })
    });
    let is_functor_large = hottest
        .and_then(|it| it.place.symbol.as_ref())
        .is_some_and(|it| it.ends_with("launch_global_memory"));
    let is_long = facts.seconds_a_call > 20e-6;
    let notes = [
        (
            !facts.is_counted(),
            "Its counters were not read, so only its launch and its build were judged.",
        ),
        (
            facts.samples.is_empty() && is_long,
            "Its warps were not sampled, so it has no lines and few causes were judged. Kernels with 2% of the GPU's time are, from their third call on.",
        ),
        (
            facts.is_counted()
                && !facts.samples.is_empty()
                && facts.inspection.accesses.is_empty()
                && is_long,
            "Its accesses were not counted one by one, so strides and their rivals may not have been judged.",
        ),
        (
            is_functor_large,
            "Its functor is so large that Kokkos passes it in global memory, where its Views cannot be seen.",
        ),
        (
            !facts.has_roofs,
            "The GPU's roofs are not known, so few causes were judged and no gain is given; run `kroof explain` on the profile where the program ran.",
        ),
    ];
    of_code
        .into_iter()
        .chain(notes.into_iter().filter(|it| it.0).map(|it| it.1.into()))
        .collect()
}
