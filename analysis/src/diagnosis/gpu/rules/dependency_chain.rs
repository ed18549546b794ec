//! Arithmetic that waits for its own last result, with too few other warps to fill the gaps.

use kroof_core::profile::{GpuOperation, Stall};

use crate::diagnosis::cause::Cause;
use crate::diagnosis::claim::{Claim, percent};
use crate::diagnosis::gpu::busy::SCHEDULERS;
use crate::diagnosis::gpu::facts::{Facts, Rule};

pub(super) static RULE: Rule = Rule {
    cause: Cause::DependencyChain,
    decisive: 0.55,
    judge,
};

/// With fewer schedulers in use than this, it is more threads that are missing.
const LEAST_IN_USE: f64 = 0.7;

fn judge(facts: &Facts) -> Option<Claim> {
    let warps = facts.warps()?;
    // The latency of special functions and of doubles on small units is not fixed.
    let chained = facts.samples.share(|step, why| {
        why == Stall::Wait
            || why == Stall::ShortScoreboard && step.instruction.operation == GpuOperation::Plain
    });
    let issuing = facts.samples.stalled(&[Stall::Selected]);
    let is_spread = facts.in_use()? * (warps / SCHEDULERS).min(1.0) >= LEAST_IN_USE;
    (is_spread && chained > issuing && facts.lanes()? > 0.5).then(|| Claim {
        share: chained / (1.0 - issuing) * facts.slack(facts.busy.most()),
        left: facts.busy.most(),
        evidence: vec![
            format!("Its warps wait for their own last result for {} of their time.", percent(chained)),
            format!("A scheduler has {:.1} warps, too few to fill those gaps; no unit is busy for more than {}.", warps / SCHEDULERS, percent(facts.busy.most())),
        ],
        remedy: "Give each thread several independent values to work on at once, such as partial sums, or spread the work over more threads.".into(),
        view: None,
    })
}
