//! A kernel so short that starting and ending it takes most of its time.

use crate::diagnosis::cause::Cause;
use crate::diagnosis::claim::Claim;
use crate::diagnosis::gpu::facts::{Facts, Rule};
use crate::units::seconds;

pub(super) static RULE: Rule = Rule {
    cause: Cause::LaunchOverhead,
    decisive: 0.5,
    judge,
};

/// About what an empty kernel takes on the GPU, and the least gap between two launches.
const EMPTY: f64 = 2e-6;
const GAP: f64 = 2e-6;

fn judge(facts: &Facts) -> Option<Claim> {
    let each = facts.seconds_a_call;
    let share = (each.min(EMPTY) + GAP) / (each + GAP);
    Some(Claim {
        share,
        left: facts.busy.most() * each / (each + GAP),
        evidence: vec![format!("A call takes {} on the GPU, where even an empty kernel takes about {}, and about as long again to launch.", seconds(each), seconds(EMPTY))],
        remedy: "Fuse it with its neighbours, move the loop around it into the kernel with MDRangePolicy or TeamPolicy, or launch many at once as a Kokkos Graph.".into(),
        view: None,
    })
}
