//! Branches that follow no pattern, so that the processor often guesses wrong.

use kroof_core::profile::Operation;

use crate::diagnosis::cause::Cause;
use crate::diagnosis::claim::{Claim, Rule, percent};
use crate::diagnosis::facts::Facts;
use crate::units::count;

pub(super) static RULE: Rule = Rule {
    cause: Cause::BranchMisses,
    decisive: 0.45,
    judge,
};

/// The measured penalty is that of a branch whose condition is ready at once; most are not.
const USUAL_OVER_LEAST: f64 = 1.5;

fn judge(facts: &Facts) -> Option<Claim> {
    let bounds = &facts.bounds;
    let rest = bounds
        .issue
        .max(bounds.division)
        .max(bounds.chain_with_loads);
    let share = (USUAL_OVER_LEAST * bounds.branch_misses).min(facts.working() - rest);
    let misses: f64 = facts.work().map(|(_, step)| step.mispredictions()).sum();
    let branches = facts.count(|step| (step.operation() == Operation::Branch).into());
    Some(Claim {
        share,
        left: rest.max(facts.least_for_bytes()).min(1.0 - share / 2.0),
        evidence: vec![format!(
            "A simulated predictor misses {} of its branches, ~{} a call, which take ~{} of its time.",
            percent(misses / branches.max(misses)),
            count((misses / facts.totals.calls).round()),
            percent(share)
        )],
        remedy: "Compute both sides and select (Kokkos::min, a product with the condition, simd masks), or sort the data so that like cases come together.".into(),
        view: None,
    })
}
