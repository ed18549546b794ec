//! Threads of a warp that take different paths, which the warp then runs one after another.

use crate::diagnosis::cause::Cause;
use crate::diagnosis::claim::Claim;
use crate::diagnosis::gpu::facts::{Facts, Rule};
use crate::diagnosis::gpu::shape::WARP;

pub(super) static RULE: Rule = Rule {
    cause: Cause::Divergence,
    decisive: 0.4,
    judge,
};

fn judge(facts: &Facts) -> Option<Claim> {
    let lanes = facts.lanes()?;
    // A team that is smaller than a warp leaves lanes idle on any path.
    let used = (lanes / facts.shape.as_ref().map_or(1.0, |it| it.lanes())).min(1.0);
    Some(Claim {
        share: (1.0 - used) * facts.executing(),
        left: (used * facts.busy.issue.max(facts.busy.arithmetic)).max(facts.busy.dram),
        evidence: vec![format!("On average only {:.1} of a warp's {WARP} threads take part in an instruction.", WARP * lanes)],
        remedy: "Sort the work so that neighbouring threads take the same path and loop equally long, launch a kernel for each case, or share long loops among a ThreadVectorRange.".into(),
        view: None,
    })
}
