//! Code that was built for the debugger, or with Kokkos's bounds checks.

use kroof_core::profile::Stall;

use crate::diagnosis::cause::Cause;
use crate::diagnosis::claim::{Claim, percent};
use crate::diagnosis::gpu::facts::{Facts, Rule};
use crate::diagnosis::rules::unoptimised::{self, LEAST_IN_CHECKS};

pub(super) static RULE: Rule = Rule {
    cause: Cause::Unoptimised,
    decisive: 0.4,
    judge,
};

/// A debug build runs so many times the instructions that the work needs, at the most.
const MOST_BLOAT: f64 = 30.0;

fn judge(facts: &Facts) -> Option<Claim> {
    let samples = &facts.samples;
    let debugged = samples.share(|step, _| step.instruction.is_unoptimised);
    if debugged > 0.5 {
        return Some(Claim {
            share: debugged,
            // Most of its traffic is that of its own variables.
            left: 1.0 / MOST_BLOAT,
            evidence: vec!["It was compiled for the debugger, which switches off all optimisation of GPU code.".into()],
            remedy: "Build without nvcc's -G, which Kokkos_ENABLE_DEBUG may add; -lineinfo gives lines at no cost.".into(),
            view: None,
        });
    }
    let in_checks = samples
        .share(|step, why| why == Stall::Selected && unoptimised::is_check(step.place))
        / samples.stalled(&[Stall::Selected]);
    (in_checks >= LEAST_IN_CHECKS).then(|| Claim {
        share: (3.0 * in_checks).min(1.0) * facts.slack(facts.busy.dram),
        left: facts.least_for_work(),
        evidence: vec![format!(
            "Kokkos's checks of View indices make up {} of its instructions.",
            percent(in_checks)
        )],
        remedy: unoptimised::WITHOUT_CHECKS.into(),
        view: None,
    })
}
