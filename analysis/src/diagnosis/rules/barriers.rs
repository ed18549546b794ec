//! Threads of a team that wait for each other at barriers.

use crate::diagnosis::cause::Cause;
use crate::diagnosis::claim::{Claim, Rule, percent};
use crate::diagnosis::facts::Facts;
use crate::diagnosis::roles::Role;

pub(super) static RULE: Rule = Rule {
    cause: Cause::Barriers,
    decisive: 0.35,
    judge,
};

fn judge(facts: &Facts) -> Option<Claim> {
    let spinning = facts.time_as(|role| role == Role::Barrier);
    if spinning == 0.0 || facts.team.size < 2 {
        return None;
    }
    // A barrier that lasts yields the processor, and then sleeps.
    let asleep = f64::from(!facts.may_wait()) * (facts.system()[1] + facts.team.mean_blocked());
    // Kokkos::Threads also waits in a barrier for the slowest thread, which is the fault of the uneven work.
    let uneven = 1.0 - 1.0 / (facts.team.size as f64 * facts.team.busiest);
    let share = (spinning + asleep - facts.team.preempted - uneven).min(1.0);
    Some(Claim {
        share,
        left: facts.least_for_work(),
        evidence: vec![format!("Its threads spend {} of their time in team barriers.", percent(share))],
        remedy: "Use teams of one thread on the host (Kokkos::AUTO), or do more work between barriers; team_reduce and team_broadcast hold one too.".into(),
        view: None,
    })
}
