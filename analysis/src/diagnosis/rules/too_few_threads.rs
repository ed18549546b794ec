//! A range that leaves some threads without any work.

use crate::diagnosis::cause::Cause;
use crate::diagnosis::claim::{Claim, Rule};
use crate::diagnosis::facts::Facts;

pub(super) static RULE: Rule = Rule {
    cause: Cause::TooFewThreads,
    decisive: 0.3,
    judge,
};

fn judge(facts: &Facts) -> Option<Claim> {
    let (used, size) = (facts.team.used, facts.team.size);
    let busy = used as f64 / size as f64;
    // More threads do not help a kernel that already takes all of the bandwidth.
    let left = busy.max(facts.least_for_bytes());
    (used < size).then(|| Claim {
        share: (1.0 - left) * facts.working(),
        left,
        evidence: vec![format!("Only {used} of the {size} threads get work.")],
        remedy: "Make the inner loop parallel too, with MDRangePolicy or TeamThreadRange, and launch it on the parallel execution space.".into(),
        view: None,
    })
}
