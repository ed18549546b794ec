//! Subnormal operands and results, which many processors handle in microcode.
//!
//! The claim rests on the measured penalty, so it is never made where that is next to nothing, as on AMD's
//! Zen.

use kroof_core::profile::Operation::{FloatDivide, FloatFma, FloatMultiply, FloatSqrt};

use crate::diagnosis::cause::Cause;
use crate::diagnosis::claim::{Claim, Rule, percent};
use crate::diagnosis::facts::Facts;
use crate::diagnosis::listing::Step;

pub(super) static RULE: Rule = Rule {
    cause: Cause::Denormals,
    decisive: 0.4,
    judge,
};

fn judge(facts: &Facts) -> Option<Claim> {
    let is_slowed = |step: &&Step| {
        matches!(
            step.operation(),
            FloatMultiply | FloatFma | FloatDivide | FloatSqrt
        )
    };
    let slowed = || facts.listing.steps.iter().filter(is_slowed);
    let most: f64 = slowed().map(|step| step.subnormal).sum();
    let penalty = facts.host.latencies.subnormal;
    // A penalty of a cycle or two hides behind other work.
    let hurts = penalty > 4.0 * facts.host.latencies.cycle;
    // It is known only that a block met one. Its samples tell how many of its operations did.
    let mut start = 0;
    let of_block = |block: &[Step]| {
        let numbers = start..start + block.len();
        start = numbers.end;
        let costs = block
            .iter()
            .filter(is_slowed)
            .map(|step| step.subnormal * penalty * facts.scale);
        let issuing: f64 = block
            .iter()
            .map(|step| step.executions * facts.host.latencies.issue * facts.scale)
            .sum();
        let sampled = facts.working() * facts.times.by_step[numbers].iter().sum::<f64>();
        match facts.is_sampled() {
            true => costs.sum::<f64>().min(sampled - issuing).max(0.0),
            false => costs.fold(0.0, f64::max),
        }
    };
    let blocks = facts.listing.steps.split_inclusive(|step| step.ends_block);
    let share = (blocks.map(of_block).sum::<f64>())
        .min(facts.working() - facts.bounds.core() - facts.stalls().streaming);
    hurts.then(|| Claim {
        share,
        left: facts.least_for_work().max(facts.bounds.core()),
        evidence: vec![format!(
            "{} of its multiplications are in code that meets subnormal numbers, each of which costs this processor {:.0} cycles.",
            percent(most / slowed().map(|step| step.executions).sum::<f64>()),
            penalty / facts.host.latencies.cycle
        )],
        remedy: "Set tiny values to zero, or have each thread flush them (_MM_SET_FLUSH_ZERO_MODE and _MM_SET_DENORMALS_ZERO_MODE).".into(),
        view: None,
    })
}
