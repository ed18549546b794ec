//! Moving bytes that are used, about as fast as their memory level allows.

use crate::diagnosis::cause::Cause;
use crate::diagnosis::claim::{Claim, percent};
use crate::diagnosis::gpu::facts::{Facts, Rule};

pub(super) static RULE: Rule = Rule {
    cause: Cause::Bandwidth,
    decisive: 0.55,
    judge,
};

/// The cause is about one View if that has this part of the sectors.
const NEARLY_ALL: f64 = 0.9;

fn judge(facts: &Facts) -> Option<Claim> {
    let busy = &facts.busy;
    let levels = [("DRAM", busy.dram), ("L2", busy.l2), ("L1", busy.l1)];
    let (level, share) = levels.into_iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
    let has_nearly_all = |label: &String| {
        facts.sectors(|step| f64::from(step.view == Some(label)))
            > NEARLY_ALL * facts.sectors(|_| 1.0)
    };
    ( share >= busy.issue).then(|| Claim {
        share,
        left: share,
        evidence: vec![format!("It moves data through {level} at {} of the rate that this GPU can.", percent(share))],
        remedy: "Only moving fewer bytes helps much: fuse it with a kernel that uses the same Views, keep reused values in registers or scratch memory, or store less precision.".into(),
        view: facts.main_view(|step| step.access.taken).filter(has_nearly_all),
    })
}
