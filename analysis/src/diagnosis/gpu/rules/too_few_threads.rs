//! A range that leaves most of the GPU empty.

use crate::diagnosis::cause::Cause;
use crate::diagnosis::claim::{Claim, percent};
use crate::diagnosis::gpu::facts::{Facts, Rule};
use crate::units::count;

pub(super) static RULE: Rule = Rule {
    cause: Cause::TooFewThreads,
    decisive: 0.45,
    judge,
};

/// From this part of the GPU's threads on, the range is not what is missing.
const ENOUGH: f64 = 0.3;

fn judge(facts: &Facts) -> Option<Claim> {
    let shape = facts.shape.as_ref()?;
    let (filled, spread) = (
        shape.filled(),
        (shape.blocks / shape.multiprocessors).min(1.0),
    );
    let is_few = (filled < ENOUGH || spread < 0.5) && shape.waves() < 0.75;
    let left = if facts.is_counted() {
        facts.busy.most()
    } else {
        spread
    }
    .max(filled.min(spread));
    is_few.then(|| Claim {
        share: facts.slack(left),
        left,
        evidence: vec![format!(
            "It launches {} blocks of {} threads on {} multiprocessors: {} of the threads that the GPU holds at once.",
            count(shape.blocks), count(shape.threads), count(shape.multiprocessors), percent(filled)
        )],
        remedy: "Make the inner loop parallel too, with MDRangePolicy, or with TeamPolicy and TeamThreadRange; or launch more teams, or several such kernels as one.".into(),
        view: None,
    })
}
