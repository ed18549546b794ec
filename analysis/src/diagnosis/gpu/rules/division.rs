//! Divisions and roots, each of which is an estimate and a run of arithmetic that refines it.

use kroof_core::profile::Stall;

use crate::diagnosis::cause::Cause;
use crate::diagnosis::claim::{Claim, percent};
use crate::diagnosis::gpu::facts::{Facts, Rule};

pub(super) static RULE: Rule = Rule {
    cause: Cause::Division,
    decisive: 0.4,
    judge,
};

fn judge(facts: &Facts) -> Option<Claim> {
    let steps = facts.samples.steps.iter();
    let dividing: f64 = steps
        .map(|step| step.stalled(Stall::Selected) * f64::from(step.instruction.division_length))
        .sum();
    let part = (dividing / facts.samples.stalled(&[Stall::Selected])).min(1.0);
    let share = part * facts.executing();
    (dividing > 0.0).then(|| Claim {
        share,
        left: (1.0 - share).max(facts.busy.dram).max(0.1),
        evidence: vec![format!("A GPU divides and takes roots in many steps, which make up ~{} of its instructions.", percent(part))],
        remedy: "Multiply by a reciprocal that is computed once, compare squares in place of roots, or use Kokkos::rsqrt. For indices, use MDRangePolicy or a compile-time divisor.".into(),
        view: None,
    })
}
