//! Arithmetic that keeps its units busy.

use crate::diagnosis::cause::Cause;
use crate::diagnosis::claim::{Claim, percent};
use crate::diagnosis::gpu::facts::{Facts, Rule};

pub(super) static RULE: Rule = Rule {
    cause: Cause::ComputePeak,
    decisive: 0.6,
    judge,
};

fn judge(facts: &Facts) -> Option<Claim> {
    let (share, unit) = (facts.busy.arithmetic, facts.busy.precision?);
    (share >= facts.busy.dram).then(|| Claim {
        share,
        left: share,
        evidence: vec![format!(
            "It keeps the {unit} units busy for {} of its time.",
            percent(share)
        )],
        remedy: "Only doing less arithmetic helps much, or using less precision.".into(),
        view: None,
    })
}
