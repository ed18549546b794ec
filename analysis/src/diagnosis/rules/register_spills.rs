//! More live values than registers, so that they go to the stack and back.

use kroof_core::profile::{Operation, Storage};

use crate::diagnosis::cause::Cause;
use crate::diagnosis::claim::{Claim, Rule, percent};
use crate::diagnosis::facts::Facts;
use crate::diagnosis::listing::Step;

pub(super) static RULE: Rule = Rule {
    cause: Cause::RegisterSpills,
    decisive: 0.4,
    judge,
};

/// With less traffic to the stack for each instruction, it hides behind the arithmetic.
const LEAST_TRAFFIC: f64 = 0.55;

fn judge(facts: &Facts) -> Option<Claim> {
    let is_spill = |step: &Step| {
        step.touches(Storage::Frame)
            && !matches!(step.operation(), Operation::Call | Operation::Return)
    };
    // A core stores half as fast as it loads.
    let cost = |step: &Step| {
        f64::from(step.memory().loads > 0) + 2.0 * f64::from(step.memory().stores > 0)
    };
    let traffic = facts.count(|step| f64::from(is_spill(step)) * cost(step)) / facts.count(|_| 1.0);
    let in_core = facts.bounds.issue.max(facts.bounds.chain_with_loads);
    let is_copy =
        |step: &Step| step.operation() == Operation::Repeat && !step.touches(Storage::Data);
    let in_copies =
        f64::from(facts.is_sampled()) * facts.time_in(|number| is_copy(&facts.listing[number]));
    if in_copies > traffic {
        return Some(Claim {
            share: in_copies,
            left: facts.least_for_work(),
            evidence: vec![format!("{} of its time goes to copying or clearing blocks on the stack.", percent(in_copies))],
            remedy: "Pass large structures by reference, and do not copy or clear a local array for each element.".into(),
            view: None,
        });
    }
    (traffic >= LEAST_TRAFFIC).then(|| Claim {
        share: (2.0 * in_core).min(1.0) * traffic.min(1.0).sqrt(),
        left: (1.0 - traffic).max(0.25).max(facts.least_for_bytes()).max(facts.bounds.arithmetic),
        evidence: vec![format!("{} of its instructions load or store values on the stack: spilled registers, or local arrays.", percent(facts.mix(is_spill)))],
        remedy: "Keep fewer values alive at once: split the loop or the kernel, unroll less, and give local arrays constant bounds and indices.".into(),
        view: None,
    })
}
