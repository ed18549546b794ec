//! Waiting for single loads: scattered ones, or ones that each need the last.

use kroof_core::profile::{Addressing, GpuOperation, Stall};

use crate::diagnosis::cause::Cause;
use crate::diagnosis::claim::{Claim, percent};
use crate::diagnosis::gpu::facts::{Facts, Rule};
use crate::diagnosis::gpu::samples::Step;

pub(super) static RULE: Rule = Rule {
    cause: Cause::MemoryLatency,
    decisive: 0.45,
    judge,
};

fn judge(facts: &Facts) -> Option<Claim> {
    scattered(facts)
        .into_iter()
        .chain(serial(facts))
        .max_by(|a, b| a.share.total_cmp(&b.share))
}

fn scattered(facts: &Facts) -> Option<Claim> {
    let waste = facts.waste(true)?;
    Some(Claim {
        share: waste.share,
        left: waste.left,
        evidence: vec![
            format!("{} accessed at scattered places, which come from loaded or hashed values: a warp takes {:.1} times the 32-byte sectors that it needs.", waste.subject(), waste.factor),
            format!("Waiting for them takes ~{} of its time.", percent(waste.share)),
        ],
        remedy: "Sort or renumber the data so that neighbouring threads touch neighbouring elements (Kokkos::BinSort, a space-filling curve).".into(),
        view: waste.view,
    })
}

fn serial(facts: &Facts) -> Option<Claim> {
    let is_load = |step: &Step| step.instruction.operation == GpuOperation::Load;
    let is_chased =
        |step: &Step| is_load(step) && step.instruction.addressing == Addressing::Indirect;
    let waiting = facts
        .samples
        .share(|step, why| why == Stall::LongScoreboard && is_load(step));
    let chased = facts
        .samples
        .share(|step, why| why == Stall::LongScoreboard && is_chased(step));
    let busiest = facts.busy.most();
    let (why, remedy) = match chased > waiting / 2.0 {
        true => (
            "Their addresses come from earlier loads, so they cannot overlap.",
            "Store the items in the order in which they are visited, or let each thread follow several chains at once.",
        ),
        false => (
            "Too few of them are under way at once.",
            "Let each thread issue several independent loads before it uses the first, by unrolling or by taking several elements; MemoryTraits<Restrict> lets the compiler move loads past stores.",
        ),
    };
    Some(Claim {
        share: waiting.min(facts.slack(busiest)),
        left: busiest.min(if chased > waiting / 2.0 {
            1.0 - waiting
        } else {
            1.0
        }),
        evidence: vec![
            format!(
                "Its warps wait for loads for {} of their time, while no unit is busy for more than {}.",
                percent(waiting),
                percent(busiest)
            ),
            why.into(),
        ],
        remedy: remedy.into(),
        view: facts
            .main_view(|step| f64::from(is_load(step)) * step.stalled(Stall::LongScoreboard)),
    })
}
