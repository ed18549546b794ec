//! Threads of a warp that meet in one bank of shared memory, which then serves them in turn.

use kroof_core::profile::{GpuCounter, Precision};

use crate::diagnosis::cause::Cause;
use crate::diagnosis::claim::{Claim, percent};
use crate::diagnosis::gpu::facts::{Facts, Rule};

pub(super) static RULE: Rule = Rule {
    cause: Cause::BankConflicts,
    decisive: 0.4,
    judge,
};

/// Shared memory serves so many bytes a cycle, if they lie in different banks.
const ROW_BYTES: f64 = 128.0;

fn judge(facts: &Facts) -> Option<Claim> {
    // Tensor cores read shared memory by themselves, in cycles that no instruction accounts for.
    let taken = facts
        .count(GpuCounter::SharedWavefronts)
        .filter(|_| !facts.busy.precision.is_some_and(Precision::is_tensor))?;
    let metered = facts
        .samples
        .steps
        .iter()
        .filter(|step| step.is_shared())
        .map(|step| step.access);
    let [all, least] = metered.fold([0.0; 2], |[all, least], it| {
        [all + it.taken, least + it.needed]
    });
    let needed = match all > 0.0 {
        true => taken * least / all,
        false => facts
            .count(GpuCounter::SharedInstructions)?
            .max(facts.count(GpuCounter::SharedBytes)? / ROW_BYTES),
    };
    let wasted = (taken - needed) / facts.cycles()?;
    let waiting = facts.samples.share(|step, _| step.is_shared()) * (1.0 - needed / taken);
    (taken > 1.5 * needed).then(|| Claim {
        share: wasted.max(waiting.min(3.0 * wasted)).min(facts.slack(facts.least_for_work())),
        left: (facts.busy.l1 - wasted).max(facts.busy.issue).max(facts.least_for_work()),
        evidence: vec![format!("Its accesses to scratch memory take {:.1} times the cycles that they need, and those repeats fill {} of its time.", taken / needed, percent(wasted))],
        remedy: "Pad the scratch View's rows by one element, or give it the layout in which neighbouring threads touch neighbouring elements.".into(),
        view: None,
    })
}
