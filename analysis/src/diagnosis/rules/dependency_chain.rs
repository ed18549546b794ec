//! Arithmetic that waits for its own last result, while the units stand idle.

use crate::diagnosis::cause::Cause;
use crate::diagnosis::claim::{Claim, Rule, percent};
use crate::diagnosis::facts::Facts;

pub(super) static RULE: Rule = Rule {
    cause: Cause::DependencyChain,
    decisive: 0.6,
    judge,
};

/// A chain that is not this much longer than issuing takes is not what limits.
pub(super) const CLEARLY_LONGER: f64 = 1.3;

fn judge(facts: &Facts) -> Option<Claim> {
    let bounds = &facts.bounds;
    let share = if bounds.chain >= bounds.chain_with_loads / 2.0 {
        bounds.chain_with_loads
    } else {
        bounds.chain
    };
    let is_scalar = facts.mix(|step| step.is_float() && step.instruction.lanes > 1)
        < facts.mix(|step| step.is_float()) / 2.0;
    // Independent scalar chains can also share a vector.
    let least = if is_scalar {
        bounds.issue / 2.0
    } else {
        bounds.issue
    };
    (share > CLEARLY_LONGER * bounds.issue && share > CLEARLY_LONGER.powi(2) * least).then(|| Claim {
        share,
        left: least.max(facts.least_for_bytes()),
        evidence: vec![format!(
            "Each step waits for the result of the one before. That chain alone takes ~{} of its time, and issuing its instructions only ~{}.",
            percent(share),
            percent(bounds.issue)
        )],
        remedy: "Work on several independent values at once: keep several partial sums, put the independent loop innermost, or use Kokkos::Experimental::simd.".into(),
        view: None,
    })
}
