//! Scalar instructions, in a loop that takes as long as it takes to issue them.

use kroof_core::profile::Operation;

use super::dependency_chain::CLEARLY_LONGER;
use crate::diagnosis::cause::Cause;
use crate::diagnosis::claim::{Claim, Rule, percent};
use crate::diagnosis::facts::Facts;
use crate::diagnosis::listing::Step;

pub(super) static RULE: Rule = Rule {
    cause: Cause::NotVectorised,
    decisive: 0.5,
    judge,
};

const LEAST_SCALAR: f64 = 0.7;
const PAIR_BYTES: f64 = 16.0;
/// Real loops reach about this part of the rate that a core can issue at best.
const USUAL_EFFICIENCY: f64 = 0.75;

fn judge(facts: &Facts) -> Option<Claim> {
    let is_data = |step: &Step| {
        step.is_float() || step.access.is_some() && step.operation() != Operation::Call
    };
    let is_scalar = |step: &Step| is_data(step) && step.instruction.lanes <= 1;
    let scalars = facts.count(|step| is_scalar(step).into());
    let scalar = scalars / facts.count(|step| is_data(step).into());
    let element = facts
        .count(|step| f64::from(is_scalar(step)) * f64::from(step.instruction.element_bytes))
        / scalars;
    // A vector gains little where each lane must be loaded by itself.
    let apart = |step: &Step| {
        step.access
            .is_some_and(|it| it.stride.saturating_abs() > 32 || it.at_stride < it.traced / 2)
    };
    let gathered = facts.count(|step| apart(step).into()) / scalars;
    let lanes = 1.0 / (element / facts.host.vector_bytes + gathered).clamp(0.1, 0.8);
    let bounds = &facts.bounds;
    if bounds.chain > CLEARLY_LONGER * bounds.issue {
        return None;
    }
    // A complex number fills a short vector by itself, and its parts are then shuffled to meet.
    let is_pair = |step: &Step| step.instruction.lanes == 2;
    let shuffles =
        facts.count(|step| (step.operation() == Operation::Shuffle && is_pair(step)).into());
    let pairs = facts.count(|step| (step.is_float() && is_pair(step)).into());
    let is_pairwise = facts.host.vector_bytes > PAIR_BYTES
        && pairs > LEAST_SCALAR * facts.count(|step| step.is_float().into())
        && shuffles >= pairs / 2.0;
    let (how, lanes) = match is_pairwise {
        _ if scalar >= LEAST_SCALAR => (format!("{} of its arithmetic, loads and stores work on one value at a time", percent(scalar)), lanes),
        true => ("It works on one pair of values at a time, such as a complex number, and shuffles their parts".into(), facts.host.vector_bytes / PAIR_BYTES),
        false => return None,
    };
    Some(Claim {
        share: (bounds.issue / USUAL_EFFICIENCY).min(1.0),
        left: (1.0 / lanes).max(facts.least_for_bytes()),
        evidence: vec![format!("{how}, and issuing its instructions takes at least {} of its time.", percent(bounds.issue))],
        remedy: "Build with -O3 and Kokkos_ARCH_NATIVE, and make the innermost loop contiguous and free of branches and aliasing (ThreadVectorRange, MemoryTraits<Restrict>), or use Kokkos::Experimental::simd.".into(),
        view: None,
    })
}
